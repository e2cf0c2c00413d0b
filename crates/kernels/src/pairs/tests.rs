use super::*;
use crate::testing::{random_block, runs_of};
use std::collections::BTreeMap;

fn two_blocks(random: &mut fastrand::Rng) -> ([usize; 3], [Vec<u64>; 2]) {
    let (dims, first) = random_block(random, [3, 3, 90], &[0, 1, 2, u64::MAX]);
    let (_, pattern) = random_block(random, [3, 3, 90], &[0, 1, 7]);
    let second = pattern.into_iter().cycle().take(first.len()).collect();
    (dims, [first, second])
}

#[test]
fn overlaps_are_those_of_a_count_voxel_by_voxel() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut counter = OverlapCounter::default();
    for _ in 0..300 {
        let (dims, [first, second]) = two_blocks(&mut random);
        let mut expected = BTreeMap::new();
        first.iter().zip(&second).for_each(|(&a, &b)| *expected.entry([a, b]).or_insert(0) += 1);
        counter.reset();
        counter.add_objects(&runs_of(dims, &first), &runs_of(dims, &second), usize::MAX).unwrap();
        counter.add_background(&runs_of(dims, &second), usize::MAX).unwrap();
        assert_eq!(BTreeMap::from_iter(counter.pairs().iter().copied()), expected);
    }
}

#[test]
fn joined_boxes_have_both_ids_at_every_voxel() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let (dims, [first, second]) = two_blocks(&mut random);
        let mut joint = Joint::default();
        let mut joined = runs_of(dims, &first);
        joint.join([&runs_of(dims, &first), &runs_of(dims, &second)], &mut joined);
        let mut found = vec![[0, 0]; first.len()];
        for ([z, y], row) in joined.row_positions().zip(found.chunks_mut(dims[2])) {
            for (start, end, value) in joined.slice(joined.row(z, y)) {
                row[start as usize..end as usize].fill(joint.ids(value));
            }
        }
        assert_eq!(found, Vec::from_iter(first.iter().zip(&second).map(|(&a, &b)| [a, b])));
    }
}
