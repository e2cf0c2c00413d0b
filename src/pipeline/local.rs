//! The block stage: numbers each block's objects from 1, into the temporary array.

use super::record::{BlockRecord, BlockResult, RecordBuilder};
use super::temporary::Temporary;
use super::{RunLimit, RunSource, RunSpec, StageSpec, blocks};
use crate::session::{from_json, to_json};
use segtools_base::Result;
use segtools_blockwise::{Engine, Needs, Record, Records, Stage, StageFolder, Worker};
use segtools_grid::{Connectivity, DataType, Grid, Index, Runs, Space};
use segtools_kernels::holes::HoleFinder;
use segtools_kernels::label::{Labeller, Objects};
use segtools_kernels::tiles;
use serde::{Deserialize, Serialize};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LocalSpec {
    /// The stage's name, and the temporary array's.
    pub name: String,
    pub source: RunSpec,
    pub grouping: Grouping,
    pub space: Space,
    pub block_shape: Index,
}

impl LocalSpec {
    pub fn grid(&self) -> Grid {
        self.space.grid(self.block_shape)
    }
}

pub(crate) struct LocalStage<'a> {
    pub spec: &'a LocalSpec,
    pub source: &'a dyn RunSource,
    pub temporary: &'a Temporary,
}

/// Every block's objects.
pub(crate) struct LocalLabels {
    pub spec: LocalSpec,
    pub records: Records,
    pub temporary: Temporary,
}

impl LocalLabels {
    /// The result of an earlier block stage, if that is complete.
    pub fn load(work: &std::path::Path, name: &str) -> Result<Option<Self>> {
        let stage = StageFolder::all(work)?.into_iter().find(|stage| stage.0 == name);
        let Some((spec, _, records)) = stage.map(|stage| stage.1.load(true)).transpose()?.flatten() else {
            return Ok(None);
        };
        let StageSpec::Local(spec) = from_json(&spec)? else { return Ok(None) };
        Ok(Some(Self { temporary: Temporary::open(work, &spec)?, spec, records }))
    }

    /// Runs the block stage.
    pub fn compute(
        name: &str,
        source: &dyn RunSource,
        grouping: Grouping,
        block_shape: Index,
        engine: &Engine,
    ) -> Result<Self> {
        let spec = LocalSpec {
            name: name.to_owned(),
            source: source.spec(),
            grouping,
            space: source.space().clone(),
            block_shape: Temporary::fit_block(engine.work(), block_shape),
        };
        // A block of background may lie in a hole.
        let tasks = if let Grouping::Holes(_) = grouping {
            engine.all_tasks(spec.grid().count())
        } else {
            blocks::tasks(source, &spec.grid(), engine)
        }?;
        let temporary = Temporary::create(engine.work(), &spec)?;
        let stage = LocalStage { spec: &spec, source, temporary: &temporary };
        let records = engine.run(name, &to_json(&StageSpec::Local(spec.clone())), &tasks, &stage)?;
        Ok(Self { spec, records, temporary })
    }
}

impl LocalStage<'_> {
    /// The other groupings keep further runs beside each of the input's.
    fn bytes_per_run(&self) -> u64 {
        if let Grouping::Connected(_) = self.spec.grouping { BYTES_PER_RUN } else { 3 * BYTES_PER_RUN }
    }

    /// What a task takes beside its runs.
    fn fixed_needs(&self) -> Needs {
        let [depth, height, width] = self.spec.block_shape;
        let reading = self.source.needs(self.spec.block_shape);
        Needs {
            per_task: reading.per_task + 4 * depth * height + height * (width + 64) + Temporary::WORKING_BYTES,
            ..reading
        }
    }
}

impl Stage for LocalStage<'_> {
    fn needs(&self) -> Needs {
        let fixed = self.fixed_needs();
        // Enough for a run at every sixteenth voxel. A block that has more is done alone.
        Needs { per_task: fixed.per_task + self.spec.grid().cell_voxels().div_ceil(16) * BYTES_PER_RUN, ..fixed }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let grid = self.spec.grid();
        let mut read = self.source.reader(RunLimit::new(memory, self.fixed_needs().per_task, self.bytes_per_run()));
        let (mut holes, mut spare, mut notes) = (HoleFinder::default(), Runs::default(), Vec::new());
        let (mut runs, mut objects, mut labeller) = (Runs::default(), Objects::default(), Labeller::default());
        let (mut writer, mut builder) = (self.temporary.chunks(), RecordBuilder::default());
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            // Taken before reading, so that a change during the read shows later.
            let stamp = self.source.stamp(&region)?;
            read(&region, &mut runs)?;
            match self.spec.grouping {
                Grouping::Connected(connectivity) => labeller.label(&mut runs, connectivity, &mut objects),
                Grouping::Tiles { tile, .. } => {
                    tiles::number_pieces(&mut runs, &region, tile, &mut spare, &mut objects, &mut notes)
                }
                Grouping::Holes(_) => {
                    let borders = std::array::from_fn(|axis| {
                        [region.start[axis] == 0, region.end[axis] == grid.shape[axis]]
                            .map(|is_at| is_at && grid.shape[axis] > 1)
                    });
                    holes.find(&mut runs, borders, &mut objects, &mut notes);
                }
            }
            let chunk = writer.store(block, &runs)?;
            let result = BlockResult {
                stamp,
                chunk,
                runs: &runs,
                objects: &objects,
                link_all: matches!(self.spec.grouping, Grouping::Tiles { .. }),
                notes: &notes,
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

    fn schedule(&self, tasks: &mut [u64]) {
        blocks::schedule(tasks, &self.spec.grid(), self.source.frames_in_chunk(), self.source.read_unit());
    }
}
