//! The largest matching of a graph with two sides.

const FREE: u32 = u32::MAX;

/// The most `edges` of which no two share a node.
///
/// They are sorted by their first node, and the nodes of each side are numbered from 0.
pub fn largest_matching(edges: &[[u32; 2]]) -> u64 {
    let count = |side: usize| edges.iter().map(|edge| edge[side] as usize + 1).max().unwrap_or(0);
    let mut starts = vec![0; count(0) + 1];
    edges.iter().for_each(|&[left, _]| starts[left as usize + 1] += 1);
    (1..starts.len()).for_each(|left| starts[left] += starts[left - 1]);
    let mut search = Search { edges, starts, partners: vec![FREE; count(1)], is_seen: Vec::new(), path: Vec::new() };
    let mut unmatched = Vec::from_iter(0..count(0) as u32);
    // In a round, no node is searched twice. One that finds no path at all shows that there is none.
    loop {
        let before = unmatched.len();
        search.is_seen.clear();
        search.is_seen.resize(search.partners.len(), false);
        unmatched.retain(|&left| !search.augment(left));
        if unmatched.len() == before {
            return (count(0) - unmatched.len()) as u64;
        }
    }
}

/// A node of the left side, and the edge by which a path leaves it.
struct Step {
    left: u32,
    edge: usize,
}

struct Search<'a> {
    edges: &'a [[u32; 2]],
    /// Where each left node's edges start.
    starts: Vec<usize>,
    /// Each right node's match.
    partners: Vec<u32>,
    is_seen: Vec<bool>,
    path: Vec<Step>,
}

impl Search<'_> {
    /// Matches a node by moving others on to further partners, if that can be done.
    fn augment(&mut self, first: u32) -> bool {
        self.path.clear();
        self.path.push(Step { left: first, edge: self.starts[first as usize] });
        while let Some(step) = self.path.last_mut() {
            if step.edge == self.starts[step.left as usize + 1] {
                self.path.pop();
                continue;
            }
            let right = self.edges[step.edge][1] as usize;
            if std::mem::replace(&mut self.is_seen[right], true) {
                step.edge += 1;
                continue;
            }
            let left = self.partners[right];
            if left == FREE {
                self.path.iter().for_each(|step| self.partners[self.edges[step.edge][1] as usize] = step.left);
                return true;
            }
            self.path.push(Step { left, edge: self.starts[left as usize] });
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn by_trying_all(edges: &[[u32; 2]]) -> u64 {
        let Some((&[left, right], rest)) = edges.split_first() else { return 0 };
        let others = Vec::from_iter(rest.iter().copied().filter(|edge| edge[0] != left && edge[1] != right));
        by_trying_all(rest).max(1 + by_trying_all(&others))
    }

    #[test]
    fn no_matching_is_larger() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let edges = (0..random.usize(0..14)).map(|_| [random.u32(0..6), random.u32(0..6)]);
            let edges = Vec::from_iter(BTreeSet::from_iter(edges));
            assert_eq!(largest_matching(&edges), by_trying_all(&edges), "{edges:?}");
        }
    }
}
