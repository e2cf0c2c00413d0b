//! The margin stage: what the coarser volume has beyond the finer, which belongs to its objects' sizes.
//!
//! It works on the coarser's own voxels, however much smaller the others are. Each counts as many of those as would lie
//! in it if their grid went on.

use super::listing::{BlockOverlaps, Lookout};
use crate::sources::pairing::{Coarser, Side};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunSource};
use crate::stages::blocks;
use crate::stages::reduce::{Appended, Appendix};
use segtools_base::encoding::Put;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::AxisMap;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

const NAME: &str = "margin";
/// A run, and the pair that it may be the only one of.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + BlockOverlaps::BYTES_PER_PAIR;

/// How the two volumes lie along one axis, in the finer's voxels.
#[derive(Clone, Serialize, Deserialize)]
struct Overhang {
    to_coarser: AxisMap,
    finer: Range<i64>,
    coarser: Range<i64>,
}

/// How many of the finer's voxels lie in some of the coarser's along an axis.
#[derive(Clone, Copy, Default)]
struct Weight {
    all: u64,
    /// Those that the finer has.
    inside: u64,
}

impl Overhang {
    /// There is none if both ends meet to within a voxel, as those of an image's levels do.
    fn new(to_coarser: AxisMap, finer_len: u64, coarser_len: u64) -> Self {
        let finer = 0..finer_len as i64;
        let has_none = to_coarser.joins_ends(finer_len, coarser_len);
        Self { to_coarser, coarser: if has_none { finer.clone() } else { to_coarser.span(0..coarser_len) }, finer }
    }

    fn weight(&self, voxels: Range<u64>) -> Weight {
        let span = self.to_coarser.span(voxels);
        let within = |range: &Range<i64>| (span.end.min(range.end) - span.start.max(range.start)).max(0) as u64;
        Weight { all: within(&self.coarser), inside: within(&self.finer) }
    }
}

/// The finer's voxels in a box of the coarser that lie beyond it.
fn beyond([z, y, x]: [Weight; 3]) -> u64 {
    z.all * y.all * x.all - z.inside * y.inside * x.inside
}

#[derive(Serialize, Deserialize)]
struct MarginSpec {
    source: Named,
    side: Side,
    overhangs: [Overhang; 3],
    block: Index,
    lookout: Lookout,
}

impl MarginSpec {
    fn weights(&self, region: &Region) -> [Weight; 3] {
        from_fn(|axis| self.overhangs[axis].weight(region.start[axis]..region.end[axis]))
    }
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: MarginSpec, rebuilder: &Rebuilder) -> Result<()> {
    rebuilder.assignment.run(NAME, &MarginStage { source: &*rebuilder.runs(&spec.source)?, spec: &spec })
}

/// Runs the stage, unless the finer volume, which has this shape, covers the coarser.
pub(super) fn run(
    suffix: &str,
    coarser: &Coarser,
    finer: Index,
    lookout: &Lookout,
    engine: &Engine,
) -> Result<Option<Appended>> {
    let source = &*coarser.labels;
    let whole = Region::whole([0, 0], source.space().shape());
    let overhangs = from_fn(|axis| Overhang::new(coarser.from_grid[axis], finer[axis], whole.end[axis]));
    let spec =
        MarginSpec { source: source.spec(), side: coarser.side, overhangs, block: [1; 3], lookout: lookout.clone() };
    let weights = spec.weights(&whole);
    let voxels = weights.iter().try_fold(1_u64, |product, weight| product.checked_mul(weight.all));
    ensure!(
        voxels.is_some_and(|voxels| voxels <= Space::MAX_VOXELS),
        Input,
        "the coarser volume spans more than 2^62 of the finer's voxels; check their voxel sizes, or pass --roi"
    );
    if beyond(weights) == 0 {
        return Ok(None);
    }
    let spec = MarginSpec { block: blocks::for_runs(source, None, engine)?, ..spec };
    let stage = MarginStage { spec: &spec, source };
    let grid = stage.grid();
    let mut tasks =
        if lookout.with_background { blocks::all(&grid, false, engine) } else { blocks::tasks(source, &grid, engine) }?;
    tasks.retain(|&task| beyond(spec.weights(&grid.region(task))) > 0);
    let records = engine.run(&format!("{NAME}{suffix}"), &Named::new(NAME, &spec).0, &tasks, &stage)?;
    Ok(Some(Appended { grid, records: Arc::new(records), section: 0 }))
}

struct MarginStage<'a> {
    spec: &'a MarginSpec,
    source: &'a dyn RunSource,
}

impl MarginStage<'_> {
    fn grid(&self) -> Grid {
        self.source.space().grid(self.spec.block)
    }

    fn count(&self, region: &Region, runs: &Runs, overlaps: &mut BlockOverlaps) {
        let MarginSpec { overhangs, side, .. } = self.spec;
        let weight = |axis: usize, voxels: Range<u64>| {
            overhangs[axis].weight(region.start[axis] + voxels.start..region.start[axis] + voxels.end)
        };
        let of_each =
            |axis: usize| Vec::from_iter((0..region.shape()[axis]).map(|index| weight(axis, index..index + 1)));
        let [planes, rows] = [0, 1].map(of_each);
        let before_columns = Vec::from_iter((0..=region.shape()[2]).map(|column| weight(2, 0..column)));
        let mut background = beyond(self.spec.weights(region));
        overlaps.counter.reset();
        for [z, y] in runs.row_positions() {
            for (start, end, id) in runs.slice(runs.row(z, y)) {
                let [from, to] = [start, end].map(|column| before_columns[column as usize]);
                let voxels =
                    beyond([planes[z], rows[y], Weight { all: to.all - from.all, inside: to.inside - from.inside }]);
                overlaps.counter.add(side.leading([id, 0]), voxels);
                background -= voxels;
            }
        }
        overlaps.counter.add([0, 0], background);
    }
}

impl Stage for MarginStage<'_> {
    fn needs(&self) -> Needs {
        let per_task = self.grid().cell_voxels().div_ceil(128) * BYTES_PER_RUN;
        self.source.needs(self.spec.block) + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let limit = RunLimit::new(memory, self.source.needs(self.spec.block).per_task, BYTES_PER_RUN);
        let mut read = self.source.reader(self.spec.block, limit);
        let mut runs = Runs::default();
        let mut overlaps = BlockOverlaps::default();
        Ok(Box::new(move |block, outcome| {
            let region = self.grid().region(block);
            outcome.record.fixed(self.source.stamp(&region)?);
            read(&region, &mut runs)?;
            self.count(&region, &runs, &mut overlaps);
            let mut appendix = Appendix::new(&mut outcome.record);
            overlaps.write(&self.spec.lookout, &mut appendix);
            appendix.finish();
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.source.stamp(&self.grid().region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.grid(), self.source.locality())
    }
}
