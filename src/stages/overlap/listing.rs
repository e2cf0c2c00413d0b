//! One block's overlaps, and the lists that its record gets of them.

use super::Voxels;
use crate::sources::pairing::Side;
use crate::stages::reduce::Appendix;
use segtools_base::Result;
use segtools_blockwise::Resources;
use segtools_grid::{DataType, Region, Runs};
use segtools_kernels::foreground::key;
use segtools_kernels::pairs::{OverlapCounter, TooManyPairs};
use serde::{Deserialize, Serialize};

/// A list in each block's record.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Listing {
    /// The pairs, sorted by one side's ids.
    Pairs(Side),
    /// One side's objects.
    Sizes(Side),
}

/// What is kept of the overlaps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lookout {
    /// The types of the two volumes' ids.
    pub dtypes: [DataType; 2],
    pub listings: Vec<Listing>,
    /// Whether the background is listed as an object.
    pub with_background: bool,
}

impl Lookout {
    /// Whether it matters what the second volume has under the first's background.
    pub(super) fn needs_whole_second(&self) -> bool {
        self.with_background || self.listings.contains(&Listing::Sizes(Side::Second))
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct BlockOverlaps {
    pub(super) counter: OverlapCounter,
    /// Pairs in the form that sorts, with their places in the counter.
    pairs: Vec<([u64; 2], u32)>,
    /// Likewise the objects, with their places in `sizes`.
    objects: Vec<([u64; 1], u32)>,
    sizes: Vec<Voxels>,
}

impl BlockOverlaps {
    /// The bytes that each pair takes, here and encoded.
    pub const BYTES_PER_PAIR: u64 = OverlapCounter::BYTES_PER_PAIR + 128;

    /// Counts a block's overlaps within `memory` bytes.
    pub fn count(&mut self, block: &Region, sides: [&Runs; 2], lookout: &Lookout, memory: u64) -> Result<()> {
        let [first, second] = sides;
        let most = (memory / Self::BYTES_PER_PAIR) as usize;
        self.counter.reset();
        let mut counted = self.counter.add_objects(first, second, most);
        if lookout.needs_whole_second() {
            counted = counted.and_then(|()| self.counter.add_background(second, most));
        }
        counted.map_err(|TooManyPairs| {
            Resources::shortfall(&format!("the block at {:?}, with over {most} pairs,", block.start), 2 * memory)
        })
    }

    /// Adds the lists of what was counted to a record.
    pub fn write(&mut self, lookout: &Lookout, appendix: &mut Appendix) {
        let mut sorted_by = None;
        for &listing in &lookout.listings {
            let (Listing::Pairs(side) | Listing::Sizes(side)) = listing;
            if sorted_by.replace(side) != Some(side) {
                self.sort(side, lookout.dtypes);
            }
            match listing {
                Listing::Pairs(_) => self.write_pairs(lookout.with_background, appendix),
                Listing::Sizes(_) => self.write_sizes(side, lookout.with_background, appendix),
            }
        }
    }

    fn sort(&mut self, by: Side, [first, second]: [DataType; 2]) {
        let keys = self.counter.pairs().iter().map(|&([a, b], _)| by.leading([key(first, a), key(second, b)]));
        self.pairs.clear();
        self.pairs.extend(keys.zip(0..));
        // Ids that were numbered in C order are nearly sorted already, which the stable sort exploits.
        self.pairs.sort_by_key(|&(keys, _)| keys);
    }

    fn write_pairs(&self, with_background: bool, appendix: &mut Appendix) {
        let counted = self.counter.pairs();
        let is_listed = |&(_, place): &([u64; 2], u32)| with_background || !counted[place as usize].0.contains(&0);
        let listed = Vec::from_iter(self.pairs.iter().copied().filter(is_listed));
        appendix.add_list(&listed, |place, record| {
            let (_, voxels) = counted[place];
            Voxels { all: voxels, covered: voxels }.encode(record);
        });
    }

    fn write_sizes(&mut self, side: Side, with_background: bool, appendix: &mut Appendix) {
        let counted = self.counter.pairs();
        self.objects.clear();
        self.sizes.clear();
        for of_object in self.pairs.chunk_by(|a, b| a.0[0] == b.0[0]) {
            let ([key, _], first) = of_object[0];
            let [id, _] = side.leading(counted[first as usize].0);
            if id == 0 && !with_background {
                continue;
            }
            let mut size = Voxels::default();
            for (ids, voxels) in of_object.iter().map(|&(_, place)| counted[place as usize]) {
                let [_, other] = side.leading(ids);
                size.all += voxels;
                size.covered += if other != 0 { voxels } else { 0 };
            }
            self.objects.push(([key], self.sizes.len() as u32));
            self.sizes.push(size);
        }
        appendix.add_list(&self.objects, |place, record| self.sizes[place].encode(record));
    }
}
