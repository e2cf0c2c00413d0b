//! Connected components of a graph that the caller brings.

use segtools_base::{Result, error};
use segtools_kernels::components::Joiner;
use segtools_system::pages;
use std::borrow::Cow;

/// Groups of connected ids, as two flat slices.
///
/// Component `n` is `members()[offsets()[n]..offsets()[n + 1]]`. The ids in a component ascend, and components are
/// sorted by their smallest id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Components {
    offsets: Vec<usize>,
    members: Vec<u64>,
}

impl Components {
    /// Where each component starts in [`Self::members`], and last where the final one ends.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// Every id, once, sorted by component.
    pub fn members(&self) -> &[u64] {
        &self.members
    }

    /// The number of components.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no components.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The ids of each component.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        self.offsets.windows(2).map(|bounds| &self.members[bounds[0]..bounds[1]])
    }

    /// The offsets and the members.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u64>) {
        (self.offsets, self.members)
    }
}

/// Groups `nodes` by the `edges` between them. Ids may be any numbers, in any order, and repeats count once.
///
/// ```
/// let components = segtools::connected_ids(&[10, 20, 30, 40], [(40, 10)])?;
/// assert_eq!(components.offsets(), [0, 2, 3, 4]);
/// assert_eq!(components.members(), [10, 40, 20, 30]);
/// # Ok::<(), segtools::Error>(())
/// ```
///
/// # Errors
/// If an edge names an id that is not among the nodes, or there are 2^32 - 1 nodes or more.
pub fn connected_ids(nodes: &[u64], edges: impl IntoIterator<Item = (u64, u64)>) -> Result<Components> {
    let mut nodes = Cow::Borrowed(nodes);
    if !nodes.is_sorted_by(|a, b| a < b) {
        nodes.to_mut().sort_unstable();
        nodes.to_mut().dedup();
    }
    let mut joiner = Joiner::new(nodes.len() as u64)?;
    let index = IdIndex::new(&nodes);
    let place =
        |id| index.place(id).ok_or_else(|| error!(Usage, "an edge has the id {id}, which is not a node; add it"));
    // Looking all ids up first lets the cache misses of different edges overlap.
    let edges = edges.into_iter().map(|(a, b)| Ok((place(a)?, place(b)?))).collect::<Result<Vec<_>>>()?;
    for (a, b) in edges {
        joiner.join(a, b);
    }
    let flat = joiner.finish();
    let mut offsets = pages::zeroed(flat.offsets.len());
    let mut members = pages::zeroed(flat.members.len());
    offsets.iter_mut().zip(flat.offsets).for_each(|(wide, offset)| *wide = offset as usize);
    members.iter_mut().zip(flat.members).for_each(|(id, member)| *id = nodes[member as usize]);
    Ok(Components { offsets, members })
}

/// Finds ids in an ascending list, in about constant time unless they are very unevenly spread.
struct IdIndex<'a> {
    ids: &'a [u64],
    /// Where the ids with each value of the high bits start. Empty if the ids have no gaps.
    buckets: Vec<u32>,
    shift: u32,
}

impl<'a> IdIndex<'a> {
    fn new(ids: &'a [u64]) -> Self {
        let span = ids.last().map_or(0, |last| last - ids[0]);
        if span < ids.len() as u64 || ids.is_empty() {
            return Self { ids, buckets: Vec::new(), shift: 0 };
        }
        let shift = (span / (ids.len() as u64 / 4 + 1)).ilog2();
        let mut buckets = vec![0; (span >> shift) as usize + 2];
        ids.iter().for_each(|id| buckets[((id - ids[0]) >> shift) as usize + 1] += 1);
        (1..buckets.len()).for_each(|bucket| buckets[bucket] += buckets[bucket - 1]);
        Self { ids, buckets, shift }
    }

    #[inline]
    fn place(&self, id: u64) -> Option<u32> {
        let offset = id.checked_sub(*self.ids.first()?)?;
        if self.buckets.is_empty() {
            return (offset < self.ids.len() as u64).then_some(offset as u32);
        }
        let &[start, end] = self.buckets.get((offset >> self.shift) as usize..)?.first_chunk()?;
        self.ids[start as usize..end as usize].binary_search(&id).ok().map(|place| start + place as u32)
    }
}
