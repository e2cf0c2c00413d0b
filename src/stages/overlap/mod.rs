//! Overlaps: the voxels that the ids of two volumes share.
//!
//! Each block leaves lists of its pairs and of its objects' sizes, and the reduction adds those up. [`count`] is the
//! stage that reads both volumes, and [`margin`] the one for what the coarser has beyond the finer.

mod count;
mod listing;
mod margin;
pub(crate) mod scores;

use super::blocks::BlockCounts;
use super::reduce::{Appended, Batch, Key, NumberWriter, ObjectNumbers, Reducer, Reduction, Scratch};
use crate::sources::pairing::Side;
use crate::sources::rebuild::Part;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::Engine;
use segtools_grid::Index;
use segtools_table::objects::ObjectKey;
use segtools_table::pairs::{Overlap, PairKey};

pub(crate) use count::{Counting, Extent};
pub(crate) use listing::{BlockOverlaps, Listing, Lookout};

pub(super) fn parts() -> [Part; 2] {
    [count::part(), margin::part()]
}

/// The voxels of a pair or of an object.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Voxels {
    pub all: u64,
    /// Those where the other volume is not background.
    pub covered: u64,
}

impl Voxels {
    #[inline]
    fn encode(&self, into: &mut Vec<u8>) {
        into.varints([self.all, self.all - self.covered]);
    }
}

struct Adding;

impl Reduction for Adding {
    type State = Voxels;

    fn encoded_bytes(&self) -> u64 {
        24
    }

    #[inline]
    fn reset(&self, voxels: &mut Voxels) {
        *voxels = Voxels::default();
    }

    #[inline]
    fn add_piece(&self, voxels: &mut Voxels, piece: Take, _: Index) -> Result<()> {
        self.add_encoded(voxels, piece)
    }

    fn encode(&self, voxels: &Voxels, into: &mut Vec<u8>) {
        voxels.encode(into);
    }

    #[inline(always)]
    fn add_encoded(&self, voxels: &mut Voxels, mut encoded: Take) -> Result<()> {
        let all = encoded.varint()?;
        let uncovered = encoded.varint()?;
        voxels.all = voxels.all.checked_add(all).ok_or_else(damaged)?;
        voxels.covered += all.checked_sub(uncovered).ok_or_else(damaged)?;
        Ok(())
    }
}

/// Every block's lists.
pub(crate) struct Overlaps {
    lookout: Lookout,
    /// The stages that have them, each with the section of its first list.
    stages: Vec<Appended>,
}

/// Some pairs that follow one another.
pub(crate) struct Pairs<'a>(Batch<'a, Adding, 2>);

impl Pairs<'_> {
    /// An upper bound on their number.
    pub fn most(&self) -> usize {
        self.0.weight() as usize
    }

    /// Visits each with its voxels. The id by which they are sorted comes first.
    #[inline]
    fn for_each(self, mut visit: impl FnMut(PairKey, u64) -> Result<()>) -> Result<()> {
        self.0.for_each(|key, voxels| visit(PairKey { frame: key.frame, keys: key.words }, voxels.all))
    }

    /// The same with the size of the first object, or of both, which `sizes` has in that order.
    #[inline]
    pub fn for_each_sized<const N: usize>(
        self,
        sizes: [&ObjectNumbers; N],
        mut visit: impl FnMut(PairKey, u64, [Voxels; N]) -> Result<()>,
    ) -> Result<()> {
        let mut lookups = sizes.map(ObjectNumbers::lookup);
        self.for_each(|pair, voxels| {
            let mut sizes = [Voxels::default(); N];
            for side in 0..N {
                let [all, covered] = lookups[side].get(ObjectKey { frame: pair.frame, key: pair.keys[side] })?;
                if all < voxels {
                    return Err(damaged());
                }
                sizes[side] = Voxels { all, covered };
            }
            visit(pair, voxels, sizes)
        })
    }
}

/// What two objects of these sizes have in common.
#[inline]
pub(crate) fn overlap_of(voxels: u64, [first, second]: [Voxels; 2]) -> Overlap {
    Overlap { voxels, sizes: [first.all, second.all] }
}

impl Overlaps {
    /// What another stage has counted as it went.
    pub fn counted_by(stage: Appended, lookout: Lookout) -> Self {
        Self { lookout, stages: vec![stage] }
    }

    pub fn blocks(&self) -> BlockCounts {
        self.stages.iter().map(|stage| BlockCounts::of(&stage.records)).fold(BlockCounts::default(), BlockCounts::plus)
    }

    fn lists(&self, listing: Listing) -> Result<Vec<Appended>> {
        let place = self.lookout.listings.iter().position(|&listed| listed == listing).ok_or_else(damaged)?;
        Ok(self.stages.iter().map(|stage| Appended { section: stage.section + place, ..stage.clone() }).collect())
    }

    /// What reducing them may use, beside some tables that are looked up.
    pub fn scratch(&self, tables: &[&ObjectNumbers], engine: &Engine) -> Scratch {
        Scratch::beside(self.stages.iter().map(|stage| stage.records.count()).sum(), tables, engine)
    }

    /// Has `map` work on several batches of pairs at once, and hands its results to `consume` in the order of one
    /// side's ids. It may take `bytes_per_pair`.
    pub fn reduce<T: Send>(
        &self,
        by: Side,
        scratch: &Scratch,
        bytes_per_pair: u64,
        map: impl Fn(Pairs) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let reducer = Reducer { reduction: &Adding, scratch, name: "pairs", bytes_per_key: bytes_per_pair };
        reducer.run(&self.lists(Listing::Pairs(by))?, |batch| map(Pairs(batch)), consume)
    }

    /// Visits each pair with its voxels, in that order and on this thread.
    pub fn for_each_pair(
        &self,
        by: Side,
        scratch: &Scratch,
        mut visit: impl FnMut(PairKey, u64) -> Result<()>,
    ) -> Result<()> {
        let reducer = Reducer { reduction: &Adding, scratch, name: "pairs", bytes_per_key: 0 };
        let visit = |key: Key<2>, voxels: Voxels| visit(PairKey { frame: key.frame, keys: key.words }, voxels.all);
        reducer.for_each(&self.lists(Listing::Pairs(by))?, visit)
    }

    /// All the voxels of each of one side's objects, and those that the other covers.
    pub fn sizes(&self, side: Side, engine: &Engine) -> Result<ObjectNumbers> {
        let mut writer = NumberWriter::new(self.stages[0].grid.frames, engine)?;
        let scratch = &self.scratch(&[], engine);
        let reducer = Reducer { reduction: &Adding, scratch, name: "sizes", bytes_per_key: 0 };
        reducer.for_each(&self.lists(Listing::Sizes(side))?, |Key { frame, words: [key] }, voxels| {
            writer.push(ObjectKey { frame, key }, [voxels.all, voxels.covered])
        })?;
        writer.finish()
    }

    pub fn both_sizes(&self, engine: &Engine) -> Result<[ObjectNumbers; 2]> {
        Ok([self.sizes(Side::First, engine)?, self.sizes(Side::Second, engine)?])
    }
}
