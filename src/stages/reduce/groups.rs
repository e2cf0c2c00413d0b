//! Grouping ids by any number of pairs, within the memory limit.
//!
//! Pairs that fit in memory go through the union-find. Of more, the first half is grouped, its groups stand in for
//! their ids in the second half, and that is grouped in turn. All the steps between are sorts.

use super::{Scratch, Sorter};
use crate::sources::sorted_rows::{RowWriter, SortedRows};
use segtools_base::Result;
use segtools_blockwise::Progress;
use segtools_kernels::components::Joiner;
use std::ops::Range;

/// A pair's two ids, and their places in the union-find and its result.
const BYTES_PER_PAIR: u64 = 2 * (size_of::<Node>() as u64 + 24);
/// More would no longer be found in the CPU's cache, and gain little.
const MOST_PAIRS_AT_ONCE: u64 = 1 << 23;

/// Each row is an id, its time point and channel, and another id of that frame.
pub(crate) type Links = SortedRows<4>;

/// Links each id to the smallest of its group, but for that one itself.
pub(crate) fn smallest_of_groups(pairs: &Links, scratch: &Scratch) -> Result<Links> {
    // Sorting has the other half.
    let at_once = (scratch.resources.usable() / 2 / BYTES_PER_PAIR).clamp(256, MOST_PAIRS_AT_ONCE);
    Grouper::new(pairs, at_once, scratch).group(pairs, 0..pairs.len())
}

/// An id, its time point and its channel.
type Node = [u64; 3];

struct Grouper {
    scratch: Scratch,
    at_once: u64,
    /// Counts the pairs that have been joined, or found to be in one group already.
    progress: Progress,
}

impl Grouper {
    fn new(pairs: &Links, at_once: u64, scratch: &Scratch) -> Self {
        let progress = scratch.monitor.stage("group", Some(pairs.len()));
        let scratch = Scratch { monitor: progress.inner_monitor(), ..scratch.clone() };
        Self { scratch, at_once, progress }
    }

    fn sorter(&self) -> Sorter<4> {
        Sorter::new(self.scratch.clone())
    }

    fn group(&self, pairs: &Links, places: Range<u64>) -> Result<Links> {
        let count = places.end - places.start;
        if count <= self.at_once {
            let links = self.group_in_memory(pairs, places)?;
            self.progress.advance(count)?;
            return Ok(links);
        }
        let middle = places.start.midpoint(places.end);
        let first = self.group(pairs, places.start..middle)?;
        let half_renamed = self.renamed_and_turned(pairs, middle..places.end, &first)?;
        let rest = self.renamed_and_turned(&half_renamed, 0..half_renamed.len(), &first)?;
        drop(half_renamed);
        self.progress.advance(places.end - middle - rest.len())?;
        let second = self.group(&rest, 0..rest.len())?;
        drop(rest);

        // The second half may have joined the first's groups to smaller ids.
        let mut by_smallest = self.sorter();
        first.for_each(0..first.len(), |[id, t, c, smallest]| by_smallest.push([smallest, t, c, id]))?;
        let by_smallest = by_smallest.into_rows_in_file()?;
        let mut all = self.sorter();
        rename(&by_smallest, 0..by_smallest.len(), &second, |[smallest, t, c, id]| all.push([id, t, c, smallest]))?;
        second.for_each(0..second.len(), |link| all.push(link))?;
        all.into_rows_in_file()
    }

    /// Some pairs with their first ids renamed, and sorted by their second. Those within a group are dropped.
    fn renamed_and_turned(&self, pairs: &Links, places: Range<u64>, names: &Links) -> Result<Links> {
        let mut turned = self.sorter();
        rename(
            pairs,
            places,
            names,
            |[id, t, c, other]| if id == other { Ok(()) } else { turned.push([other, t, c, id]) },
        )?;
        turned.into_rows_in_file()
    }

    fn group_in_memory(&self, pairs: &Links, places: Range<u64>) -> Result<Links> {
        let mut nodes: Vec<Node> = Vec::with_capacity(2 * (places.end - places.start) as usize);
        pairs.for_each(places.clone(), |[id, t, c, other]| {
            nodes.extend([[id, t, c], [other, t, c]]);
            Ok(())
        })?;
        nodes.sort_unstable();
        nodes.dedup();
        let mut joiner = Joiner::new(nodes.len() as u64)?;
        let number = |node: Node| nodes.partition_point(|&other| other < node) as u32;
        pairs.for_each(places, |[id, t, c, other]| {
            joiner.join(number([id, t, c]), number([other, t, c]));
            Ok(())
        })?;
        let mut smallest = vec![0; nodes.len()];
        for members in joiner.finish().iter() {
            members.iter().for_each(|&member| smallest[member as usize] = members[0]);
        }
        let mut links = RowWriter::new(self.scratch.file()?);
        for (&[id, t, c], smallest) in nodes.iter().zip(smallest) {
            let [smallest, ..] = nodes[smallest as usize];
            if smallest != id {
                links.push([id, t, c, smallest])?;
            }
        }
        links.finish()
    }
}

/// Visits some links, with what `names` links their first id to in its place.
fn rename(
    links: &Links,
    places: Range<u64>,
    names: &Links,
    mut visit: impl FnMut([u64; 4]) -> Result<()>,
) -> Result<()> {
    let mut finder = names.finder(2);
    links.for_each(places, |[id, t, c, other]| {
        let name = finder.find_row(&[id, t, c])?.map_or(id, |[.., name]| name);
        visit([name, t, c, other])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn halving_gives_the_groups_that_spreading_the_smallest_id_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let scratch = super::super::tests::scratch(16 << 20);
        for (count, span, at_once) in [(0, 5, 4), (40, 30, 1), (300, 200, 7), (300, 900, 16), (500, 100, 1000)] {
            let pair = |_| [random.u64(0..span) << 50, random.u64(0..2), 0, random.u64(0..span) << 50];
            let pairs = Vec::from_iter((0..count).map(pair));
            let mut smallest = BTreeMap::new();
            for _ in 0..count {
                for &[id, t, c, other] in &pairs {
                    let least = [id, other].map(|id| *smallest.entry([id, t, c]).or_insert(id)).into_iter().min();
                    smallest.extend([id, other].map(|id| ([id, t, c], least.unwrap())));
                }
            }
            let links = smallest.into_iter().map(|([id, t, c], smallest)| [id, t, c, smallest]);
            let expected = Vec::from_iter(links.filter(|link| link[0] != link[3]));

            let mut sorter = Sorter::new(scratch.clone());
            pairs.iter().for_each(|&pair| sorter.push(pair).unwrap());
            let pairs = sorter.into_rows().unwrap();
            let grouper = Grouper::new(&pairs, at_once, &scratch);
            let found = grouper.group(&pairs, 0..pairs.len()).unwrap();
            assert_eq!(grouper.progress.done(), pairs.len());
            let mut finder = found.finder(1);
            assert_eq!(Vec::from_iter((0..found.len()).map(|place| finder.row(place).unwrap())), expected);
        }
    }
}
