//! `connected_ids`.

use segtools::{ErrorKind, connected_ids};

#[test]
fn components_equal_repeated_joining_of_sets() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let top = random.choice([5, 60, 100_000, u64::MAX]).unwrap();
        let nodes: Vec<u64> = (0..random.usize(1..60)).map(|_| random.u64(0..=top)).collect();
        let edges: Vec<_> = (0..random.usize(0..40))
            .map(|_| (*random.choice(&nodes).unwrap(), *random.choice(&nodes).unwrap()))
            .collect();

        let mut sets: Vec<Vec<u64>> =
            std::collections::BTreeSet::from_iter(&nodes).into_iter().map(|&node| vec![node]).collect();
        for (a, b) in &edges {
            let mut joined: Vec<u64> =
                sets.extract_if(.., |set| set.contains(a) || set.contains(b)).flatten().collect();
            joined.sort();
            sets.push(joined);
        }
        sets.sort();
        assert_eq!(Vec::from_iter(connected_ids(&nodes, edges).unwrap().iter()), sets);
    }
}

#[test]
fn an_edge_must_join_nodes() {
    assert_eq!(connected_ids(&[1, 3], [(1, 2)]).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(connected_ids(&[], []).unwrap().offsets(), [0]);
}
