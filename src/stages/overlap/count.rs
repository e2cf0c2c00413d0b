//! The overlap stage: reads a block of both volumes, and counts. A record is a stamp, and the lists.

use super::listing::{BlockOverlaps, Listing, Lookout};
use super::{Overlaps, margin};
use crate::sources::pairing::{Pairing, Side};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunSource, SharedRuns};
use crate::stages::blocks;
use crate::stages::reduce::{Appended, Appendix};
use segtools_base::Result;
use segtools_base::encoding::{Put, mix};
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Index, Region, Runs};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What counting takes beside the pairs, which is mostly its table of recent ones.
const COUNTER_BYTES: u64 = 256 << 10;

const NAME: &str = "overlap";
/// A run of each volume.
const BYTES_PER_RUN: u64 = 2 * Runs::BYTES_PER_RUN;

/// Which voxels are counted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Those of the objects whose sizes are listed, also where the other volume does not reach.
    Objects,
    /// The same with all of the background.
    Everything,
    /// Those of the objects, where both volumes reach.
    Shared,
}

#[derive(Serialize, Deserialize)]
struct CountSpec {
    sides: [Named; 2],
    finer: Side,
    block: Index,
    /// The first voxel that is counted in each frame, and the one past the last.
    bounds: [Index; 2],
    lookout: Lookout,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: CountSpec, rebuilder: &Rebuilder) -> Result<()> {
    let sides = [rebuilder.runs(&spec.sides[0])?, rebuilder.runs(&spec.sides[1])?];
    rebuilder.assignment.run(NAME, &CountStage { spec: &spec, sides: &sides })
}

/// Two volumes whose overlaps are to be counted.
pub(crate) struct Counting<'a, 'b> {
    pairing: &'b Pairing<'a>,
    first: SharedRuns<'a>,
    sides: [SharedRuns<'a>; 2],
    lookout: Lookout,
    extent: Extent,
}

impl<'a, 'b> Counting<'a, 'b> {
    pub fn new(
        first: SharedRuns<'a>,
        pairing: &'b Pairing<'a>,
        lookout: Lookout,
        extent: Extent,
        engine: &Engine,
    ) -> Self {
        Self { sides: pairing.sides(first.clone(), engine.task_resources()), pairing, first, lookout, extent }
    }

    /// The volume that the blocks should suit.
    pub fn finer(&self) -> &dyn RunSource {
        &*self.sides[self.pairing.finer as usize]
    }

    /// Runs the stages, whose names end in `suffix`.
    pub fn run(&self, suffix: &str, block: Index, engine: &Engine) -> Result<Overlaps> {
        let Self { pairing, sides, lookout, .. } = self;
        let whole = Region::whole([0, 0], pairing.space().shape());
        let counted = if self.extent == Extent::Shared { pairing.shared() } else { whole };
        let spec = CountSpec {
            sides: sides.each_ref().map(|side| side.spec()),
            finer: pairing.finer,
            block,
            bounds: [counted.start, counted.end],
            lookout: lookout.clone(),
        };
        let stage = CountStage { spec: &spec, sides };
        let tasks = self.tasks(&stage, engine)?;
        let records = engine.run(&format!("{NAME}{suffix}"), &Named::new(NAME, &spec).0, &tasks, &stage)?;
        let mut stages = vec![Appended { grid: stage.grid(), records: Arc::new(records), section: 0 }];

        let coarser = pairing.coarser(self.first.clone());
        let is_cut_off = pairing.is_cropped && coarser.side == Side::Second;
        if self.extent != Extent::Shared && !is_cut_off && lookout.listings.contains(&Listing::Sizes(coarser.side)) {
            stages.extend(margin::run(suffix, &coarser, whole.end, lookout, engine)?);
        }
        Ok(Overlaps { lookout: lookout.clone(), stages })
    }

    fn tasks(&self, stage: &CountStage, engine: &Engine) -> Result<Vec<u64>> {
        let grid = stage.grid();
        let occupied = |most| match self.extent {
            Extent::Everything => Ok(None),
            _ if self.lookout.needs_whole_second() => blocks::occupied_by_any(&self.sides, &grid, most),
            _ => self.sides[0].occupied(&grid, most),
        };
        let mut tasks = blocks::list(&grid, stage.fixed_needs().is_slow, engine, occupied)?;
        tasks.retain(|&task| stage.region(task).voxels() > 0);
        Ok(tasks)
    }
}

struct CountStage<'a> {
    spec: &'a CountSpec,
    sides: &'a [SharedRuns<'a>; 2],
}

impl CountStage<'_> {
    fn grid(&self) -> Grid {
        self.sides[0].space().grid(self.spec.block)
    }

    /// The part of a block that is counted.
    fn region(&self, block: u64) -> Region {
        let [start, end] = self.spec.bounds;
        self.grid().region(block).intersect(&Region { frame: [0, 0], start, end })
    }

    fn fixed_needs(&self) -> Needs {
        let block = self.spec.block;
        let rows = Needs { per_task: 8 * block[0] * block[1] + COUNTER_BYTES, ..Needs::default() };
        self.sides[0].needs(block) + self.sides[1].needs(block) + rows
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        Ok(mix([self.sides[0].stamp(region)?, self.sides[1].stamp(region)?]))
    }
}

impl Stage for CountStage<'_> {
    fn needs(&self) -> Needs {
        // Enough for a run at every sixteenth voxel. A block that has more is done alone.
        let per_task = self.grid().cell_voxels().div_ceil(16) * 2 * BYTES_PER_RUN;
        self.fixed_needs() + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let lookout = &self.spec.lookout;
        let fixed = self.fixed_needs().per_task;
        // Buffers keep their largest size, so runs and pairs each have a share of their own.
        let for_pairs = memory.saturating_sub(fixed) / 2;
        let limit = RunLimit::new(memory, fixed, 2 * BYTES_PER_RUN);
        let [mut read_first, mut read_second] = self.sides.each_ref().map(|side| side.reader(self.spec.block, limit));
        let mut first = Runs::default();
        let mut second = Runs::default();
        let mut overlaps = BlockOverlaps::default();
        Ok(Box::new(move |block, outcome| {
            let region = self.region(block);
            outcome.record.fixed(self.stamp(&region)?);
            read_first(&region, &mut first)?;
            match first.is_empty() && !lookout.needs_whole_second() {
                true => second.reset_empty(region.dims()),
                false => read_second(&region, &mut second)?,
            }
            overlaps.count(&region, [&first, &second], lookout, for_pairs)?;
            let mut appendix = Appendix::new(&mut outcome.record);
            overlaps.write(lookout, &mut appendix);
            appendix.finish();
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.stamp(&self.region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        let [finer, coarser] = self.spec.finer.leading(self.sides.each_ref());
        blocks::schedule(tasks, &self.grid(), finer.locality().beside(coarser.locality()))
    }
}
