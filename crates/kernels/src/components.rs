//! Connected components of a graph with dense ids, as flat slices.

use petgraph::unionfind::UnionFind;
use segtools_base::{Result, ensure};
use segtools_system::pages;

/// Collects the edges of a graph whose nodes are `0..count`.
#[derive(Debug)]
pub struct Joiner(UnionFind<u32>);

/// Component `n` is `members[offsets[n]..offsets[n + 1]]`, ascending. Components are sorted by their first member.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Flat {
    pub offsets: Vec<u32>,
    pub members: Vec<u32>,
}

impl Joiner {
    /// A graph without edges.
    ///
    /// # Errors
    /// If the nodes cannot be numbered in 32 bits, where the union-find would wrap silently.
    pub fn new(count: u64) -> Result<Self> {
        ensure!(count < u64::from(u32::MAX), Memory, "{count} ids are to be joined, and the limit is 2^32 - 2");
        Ok(Self(UnionFind::new(count as usize)))
    }

    /// Adds an edge. Returns whether it joined two components.
    #[inline]
    pub fn join(&mut self, a: u32, b: u32) -> bool {
        self.0.union(a, b)
    }

    /// Sorts the nodes by component, in three passes and without an allocation for each.
    pub fn finish(self) -> Flat {
        let mut components = self.0.into_labeling();
        // Until it takes the members, this is working space.
        let mut members = pages::zeroed::<u32>(components.len());
        let count = number_components(&mut components, &mut members);
        // Counts go in two places up, so that placing the members leaves each start in its final place.
        let mut offsets = pages::zeroed::<u32>(count as usize + 2);
        for &component in &components {
            offsets[component as usize + 2] += 1;
        }
        for place in 2..offsets.len() {
            offsets[place] += offsets[place - 1];
        }
        for (node, &component) in (0..).zip(&components) {
            let next = &mut offsets[component as usize + 1];
            members[*next as usize] = node;
            *next += 1;
        }
        offsets.pop();
        Flat { offsets, members }
    }
}

/// Replaces each node's root by its component's number, in order of first member, and returns how many there are.
/// `numbers` starts as zeros, and gets each root's component plus one.
fn number_components(roots: &mut [u32], numbers: &mut [u32]) -> u32 {
    let mut count = 0;
    for root in roots {
        let number = &mut numbers[*root as usize];
        count += u32::from(*number == 0);
        *number = if *number == 0 { count } else { *number };
        *root = *number - 1;
    }
    count
}

impl Flat {
    /// The members of each component.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.offsets.windows(2).map(|bounds| &self.members[bounds[0] as usize..bounds[1] as usize])
    }
}
