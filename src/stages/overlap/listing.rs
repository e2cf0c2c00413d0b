//! One block's overlaps, and the lists that its record gets of them.

use super::Voxels;
use crate::sources::pairing::Side;
use crate::stages::reduce::Appendix;
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::words::order;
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
    lister: Lister,
}

impl BlockOverlaps {
    /// The bytes that each pair takes, here and encoded.
    pub const BYTES_PER_PAIR: u64 = OverlapCounter::BYTES_PER_PAIR + 160;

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
        let counted = self.counter.pairs();
        for &listing in &lookout.listings {
            match listing {
                Listing::Pairs(side) => self.lister.write_pairs(counted, side, lookout, appendix),
                Listing::Sizes(side) => self.lister.write_sizes(counted, side, lookout, appendix),
            }
        }
    }
}

/// Pairs of ids with their voxels, ascending.
type Counted = [([u64; 2], u64)];

#[derive(Default)]
struct Lister {
    /// Pairs in the form that sorts, with their places among the counted.
    pairs: Vec<([u64; 2], u32)>,
    /// Likewise the objects, with their places in `sizes`.
    objects: Vec<([u64; 1], u32)>,
    sizes: Vec<Voxels>,
    /// The same places by id, for the side whose ids come in no order.
    places: FxHashMap<u64, usize>,
}

impl Lister {
    fn write_pairs(&mut self, counted: &Counted, by: Side, lookout: &Lookout, appendix: &mut Appendix) {
        let [first, second] = lookout.dtypes;
        self.pairs.clear();
        for (&([a, b], _), place) in counted.iter().zip(0..) {
            if lookout.with_background || a != 0 && b != 0 {
                self.pairs.push((by.leading([key(first, a), key(second, b)]), place));
            }
        }
        self.pairs.sort_by(|a, b| order(&a.0, &b.0));
        appendix.add_list(&self.pairs, |place, record| {
            let (_, voxels) = counted[place];
            Voxels { all: voxels, covered: voxels }.encode(record);
        });
    }

    fn write_sizes(&mut self, counted: &Counted, side: Side, lookout: &Lookout, appendix: &mut Appendix) {
        let dtype = lookout.dtypes[side as usize];
        self.objects.clear();
        self.sizes.clear();
        self.places.clear();
        for &(ids, voxels) in counted {
            let [id, other] = side.leading(ids);
            if id == 0 && !lookout.with_background {
                continue;
            }
            let key = key(dtype, id);
            let next = self.sizes.len();
            let place = match side {
                Side::First => next - usize::from(self.objects.last().is_some_and(|&([last], _)| last == key)),
                Side::Second => *self.places.entry(id).or_insert(next),
            };
            if place == next {
                self.objects.push(([key], next as u32));
                self.sizes.push(Voxels::default());
            }
            self.sizes[place].all += voxels;
            self.sizes[place].covered += if other != 0 { voxels } else { 0 };
        }
        self.objects.sort_by_key(|&([key], _)| key);
        appendix.add_list(&self.objects, |place, record| self.sizes[place].encode(record));
    }
}
