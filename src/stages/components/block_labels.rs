//! The block stage: numbers each block's objects from 1, into the temporary array.

use super::record::{BlockRecord, BlockResult, RecordBuilder};
use super::temporary::Temporary;
use crate::sources::rebuild::{Named, Part, Rebuilder, from_json};
use crate::sources::runs::{RunLimit, RunSource};
use crate::stages::blocks::{self, BlockCounts};
use segtools_base::Result;
use segtools_blockwise::rehearsal::Cost;
use segtools_blockwise::{Engine, Needs, Patience, Record, Records, Stage, StageFolder, Worker};
use segtools_grid::Region;
use segtools_grid::{Connectivity, DataType, Grid, Index, Runs, Space};
use segtools_kernels::holes::HoleFinder;
use segtools_kernels::label::{Labeller, Objects};
use segtools_kernels::tiles;
use serde::{Deserialize, Serialize};
use std::path::Path;

const NAME: &str = "local";
/// A run, what labelling it takes, and its part of the record if it is an object of its own.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + Labeller::BYTES_PER_RUN + 12;

/// What makes an object.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grouping {
    /// Touching voxels of equal value.
    Connected(Connectivity),
    /// The voxels of one id in one tile.
    Tiles { tile: Index, min_iou: f64 },
    /// Pieces of background, and labels, which are turned from the first type into the second.
    Holes([DataType; 2]),
}

/// Which of a job's groupings this is. Each has its own stages and temporary array.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Pass {
    #[serde(rename = "blocks")]
    First,
    /// Filling the holes in the first one's result.
    #[serde(rename = "hole-blocks")]
    Holes,
}

impl Pass {
    /// The name of the block stage, and of the temporary array.
    pub(super) fn blocks_name(self) -> &'static str {
        match self {
            Self::First => "blocks",
            Self::Holes => "hole-blocks",
        }
    }

    pub(super) fn merge_name(self) -> &'static str {
        match self {
            Self::First => "merge",
            Self::Holes => "hole-merge",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BlockLabelsSpec {
    #[serde(rename = "name")]
    pub pass: Pass,
    pub source: Named,
    pub grouping: Grouping,
    pub space: Space,
    pub block_shape: Index,
}

impl BlockLabelsSpec {
    pub fn grid(&self) -> Grid {
        self.space.grid(self.block_shape)
    }
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: BlockLabelsSpec, rebuilder: &Rebuilder) -> Result<()> {
    let source = rebuilder.runs(&spec.source)?;
    let temporary = Temporary::open(&rebuilder.assignment.work, &spec)?;
    let stage = BlockLabelsStage { spec: &spec, source: &*source, temporary: &temporary };
    rebuilder.assignment.run(spec.pass.blocks_name(), &stage)
}

/// Every block's objects.
pub(crate) struct BlockLabels {
    pub(super) spec: BlockLabelsSpec,
    pub(super) records: Records,
    pub(super) temporary: Temporary,
}

impl BlockLabels {
    /// The result of an earlier block stage, if that is complete.
    pub fn load(work: &Path, pass: Pass) -> Result<Option<Self>> {
        let Some(folder) = StageFolder::named(work, pass.blocks_name())? else { return Ok(None) };
        let Some(stage) = folder.load()?.filter(|stage| stage.is_complete) else { return Ok(None) };
        let spec = from_json(&stage.spec[NAME])?;
        Ok(Some(Self { temporary: Temporary::open(work, &spec)?, spec, records: stage.records }))
    }

    /// Drops the blocks that a dry run leaves out.
    pub fn keep_those_to_run(&mut self, engine: &Engine) {
        let all = self.records.iter().map(|record| record.task()).collect();
        let kept = blocks::those_to_run(all, Cost::Contents, &self.spec.grid(), false, engine);
        let is_kept = |record: Record| kept.binary_search(&record.task()).is_ok();
        self.records.retain(&Vec::from_iter(self.records.iter().map(is_kept)));
    }

    pub fn space(&self) -> &Space {
        &self.spec.space
    }

    pub fn counts(&self) -> BlockCounts {
        BlockCounts::of(&self.records)
    }

    /// Runs the block stage.
    pub fn compute(
        pass: Pass,
        source: &dyn RunSource,
        grouping: Grouping,
        block_shape: Index,
        engine: &Engine,
    ) -> Result<Self> {
        let spec = BlockLabelsSpec {
            pass,
            source: source.spec(),
            grouping,
            space: source.space().clone(),
            block_shape: Temporary::fit_block(engine.work(), block_shape),
        };
        // A block of background may lie in a hole.
        let tasks = if let Grouping::Holes(_) = grouping {
            blocks::all(&spec.grid(), source.needs(block_shape).is_slow, engine)
        } else {
            blocks::tasks(source, &spec.grid(), engine)
        }?;
        let temporary = Temporary::create(engine.work(), &spec)?;
        let stage = BlockLabelsStage { spec: &spec, source, temporary: &temporary };
        let records = engine.run(pass.blocks_name(), &Named::new(NAME, &spec).0, &tasks, &stage)?;
        Ok(Self { spec, records, temporary })
    }
}

/// One thread's buffers for grouping the runs of blocks.
#[derive(Default)]
struct Grouper {
    runs: Runs,
    objects: Objects,
    /// Whatever else the grouping's merge needs.
    notes: Vec<u8>,
    labeller: Labeller,
    holes: HoleFinder,
    spare: Runs,
}

impl Grouper {
    /// Replaces each run's value by its object's number.
    fn group(&mut self, grouping: Grouping, region: &Region, shape: Index) {
        let Self { runs, objects, notes, labeller, holes, spare } = self;
        match grouping {
            Grouping::Connected(connectivity) => labeller.label(runs, connectivity, objects),
            Grouping::Tiles { tile, .. } => tiles::number_pieces(runs, region, tile, spare, objects, notes),
            Grouping::Holes(_) => {
                let borders = std::array::from_fn(|axis| {
                    [region.start[axis] == 0, region.end[axis] == shape[axis]].map(|is_at| is_at && shape[axis] > 1)
                });
                holes.find(runs, borders, objects, notes);
            }
        }
    }
}

struct BlockLabelsStage<'a> {
    spec: &'a BlockLabelsSpec,
    source: &'a dyn RunSource,
    temporary: &'a Temporary,
}

impl BlockLabelsStage<'_> {
    /// The other groupings keep further runs beside each of the input's.
    fn bytes_per_run(&self) -> u64 {
        if let Grouping::Connected(_) = self.spec.grouping { BYTES_PER_RUN } else { 3 * BYTES_PER_RUN }
    }

    /// What a task takes beside its runs.
    fn fixed_needs(&self) -> Needs {
        let [depth, height, width] = self.spec.block_shape;
        let reading = self.source.needs(self.spec.block_shape);
        Needs {
            per_task: reading.per_task
                + 4 * depth * height
                + Labeller::memory(height, width)
                + Temporary::WORKING_BYTES,
            ..reading
        }
    }
}

impl Stage for BlockLabelsStage<'_> {
    fn needs(&self) -> Needs {
        let fixed = self.fixed_needs();
        // Enough for a run at every sixteenth voxel. A block that has more is done alone.
        Needs { per_task: fixed.per_task + self.spec.grid().cell_voxels().div_ceil(16) * BYTES_PER_RUN, ..fixed }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let grid = self.spec.grid();
        let limit = RunLimit::new(memory, self.fixed_needs().per_task, self.bytes_per_run());
        let mut read = self.source.reader(grid.cell, limit);
        let mut grouper = Grouper::default();
        let mut chunks = self.temporary.chunks(Patience::default());
        let mut builder = RecordBuilder::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            // Taken before reading, so that a change during the read shows later.
            let stamp = self.source.stamp(&region)?;
            read(&region, &mut grouper.runs)?;
            grouper.group(self.spec.grouping, &region, grid.shape);
            let result = BlockResult {
                stamp,
                chunk: chunks.store(block, &grouper.runs)?,
                runs: &grouper.runs,
                objects: &grouper.objects,
                link_all: matches!(self.spec.grouping, Grouping::Tiles { .. }),
                notes: &grouper.notes,
            };
            builder.build(result, &grid, block, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok(record) = BlockRecord::open(record) else { return Ok(false) };
        let region = self.spec.grid().region(record.block());
        Ok(record.stamp == self.source.stamp(&region)? && self.temporary.holds(record.block(), record.chunk)?)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.spec.grid(), self.source.locality())
    }
}
