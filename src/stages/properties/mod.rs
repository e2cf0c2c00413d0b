//! The passes that take measurements. A block leaves each of its objects' states, and the reduction combines them.
//!
//! An object whose measurement is not finished then is *pending*. The next pass takes only those objects.
//!
//! A record is its stamp, where its directory starts, the states as pieces, and the directory.

mod pass;
mod scene;
mod states;
pub(crate) mod values;

use super::blocks;
use super::reduce::{Batch, BytesWriter, Checksums, List, Lists, ObjectBytes, Reducer, Scratch};
use crate::measurements::erased::SharedMeasurement;
use crate::measurements::groups::Group;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use pass::PropertyStage;
use scene::SceneSpec;
use segtools_base::Result;
use segtools_blockwise::{Engine, Records, StageFolder};
use segtools_grid::{DataType, Grid, Index};
use segtools_table::objects::ObjectKey;
use serde::{Deserialize, Serialize};
use states::Combining;
use std::path::{Path, PathBuf};

pub(crate) use scene::{Scene, SceneReader};

const NAME: &str = "properties";
const HEADER_BYTES: usize = 16;

/// A measurement that a table needs.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub measurement: SharedMeasurement,
    /// `None` for the caller's own, which no other process has.
    pub group: Option<Group>,
    /// The place of its first column among an object's extra values.
    pub first_slot: usize,
}

#[derive(Serialize, Deserialize)]
struct PropertySpec {
    scene: SceneSpec,
    dtype: DataType,
    block_shape: Index,
    groups: Vec<Group>,
    /// A random number for the caller's own measurements, since nothing tells whether an earlier run had the same.
    own: Option<u64>,
    pending: Option<PendingSpec>,
}

#[derive(Clone, Serialize, Deserialize)]
struct PendingSpec {
    /// Below the work folder.
    folder: PathBuf,
    checksums: Checksums,
}

/// The states that a pass begins with.
pub(crate) struct Pending {
    states: ObjectBytes,
    spec: PendingSpec,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: PropertySpec, rebuilder: &Rebuilder) -> Result<()> {
    let scene = Scene::rebuild(&spec.scene, rebuilder)?;
    let grid = scene.labels().space().grid(spec.block_shape);
    let work = &rebuilder.assignment.work;
    let open = |PendingSpec { folder, checksums }| ObjectBytes::open(&work.join(folder), grid.frames, checksums);
    let pending = spec.pending.map(open).transpose()?;
    let measurements = Vec::from_iter(spec.groups.iter().map(Group::measurement));
    let stage = PropertyStage { scene: &scene, measurements, dtype: spec.dtype, grid, pending: pending.as_ref() };
    rebuilder.assignment.run(NAME, &stage)
}

/// What is measured.
pub(crate) struct Survey<'a> {
    pub scene: Scene<'a>,
    /// The type of the ids.
    pub dtype: DataType,
    pub chosen: &'a [Chosen],
}

/// The records of one pass.
pub(crate) struct BlockStates {
    grid: Grid,
    records: Records,
    /// The stage's, below the work folder.
    folder: PathBuf,
}

/// What a pass has found.
pub(crate) struct PassResult {
    /// See [`values`].
    pub values: ObjectBytes,
    pub pending: Option<Pending>,
}

/// What became of one object.
struct Finished {
    object: ObjectKey,
    values: Vec<u8>,
    next_states: Vec<u8>,
}

impl Survey<'_> {
    /// Runs a pass as the stage `name`.
    pub fn run(
        &self,
        name: &str,
        pending: Option<&Pending>,
        block_shape: Index,
        engine: &Engine,
    ) -> Result<BlockStates> {
        let groups = Vec::from_iter(self.chosen.iter().filter_map(|chosen| chosen.group.clone()));
        let own = (groups.len() < self.chosen.len()).then(|| fastrand::u64(..));
        let spec = PropertySpec {
            scene: self.scene.spec(),
            dtype: self.dtype,
            block_shape,
            groups,
            own,
            pending: pending.map(|pending| pending.spec.clone()),
        };
        let description = Named::new(NAME, &spec).0;
        let grid = self.scene.labels().space().grid(block_shape);
        let tasks = blocks::tasks(self.scene.labels(), &grid, engine)?;
        let stage = PropertyStage {
            scene: &self.scene,
            measurements: self.chosen.iter().map(|chosen| chosen.measurement.clone()).collect(),
            dtype: self.dtype,
            grid,
            pending: pending.map(|pending| &pending.states),
        };
        let cluster = engine.cluster.as_ref().filter(|_| own.is_none());
        let records = engine.run_on(cluster, name, &description, &tasks, &stage)?;
        Ok(BlockStates { grid, records, folder: StageFolder::of(Path::new(""), name, &description).0 })
    }

    /// Combines each object's states, and finishes them.
    pub fn finish(&self, states: BlockStates, engine: &Engine) -> Result<PassResult> {
        let combining = Combining::new(self.chosen, self.scene.channels(), self.scene.labels().space());
        let finish_batch = |batch: Batch<Combining, 1>| {
            let mut all = Vec::new();
            batch.for_each(|key, slots| {
                let object = ObjectKey { frame: key.frame, key: key.words[0] };
                let mut finished = Finished { object, values: Vec::new(), next_states: Vec::new() };
                combining.finish(slots, &mut finished.values, &mut finished.next_states);
                all.push(finished);
                engine.monitor.check()
            })?;
            Ok(all)
        };
        let for_workers = engine.work().filter(|_| engine.cluster.is_some()).map(|work| work.join(&states.folder));
        let mut values = BytesWriter::new(states.grid.frames, None, engine)?;
        let mut pending = BytesWriter::new(states.grid.frames, for_workers.as_deref(), engine)?;
        let keep = |all: Vec<Finished>| {
            for finished in all {
                values.push(finished.object, &finished.values)?;
                pending.push(finished.object, &finished.next_states)?;
            }
            Ok(())
        };
        let scratch = Scratch::beside(states.count(), &[], engine);
        let bytes_per_key = size_of::<Finished>() as u64 + combining.result_bytes();
        Reducer { reduction: &combining, scratch: &scratch, name: "finish", bytes_per_key }.run(
            &states,
            finish_batch,
            keep,
        )?;

        let pending = pending.finish()?;
        let spec = PendingSpec { folder: states.folder, checksums: pending.checksums };
        let pending = (!pending.is_empty()).then_some(Pending { states: pending, spec });
        Ok(PassResult { values: values.finish()?, pending })
    }
}

impl Lists for BlockStates {
    fn count(&self) -> usize {
        self.records.count()
    }

    fn open(&self, number: usize) -> Result<List<'_>> {
        let record = self.records.at(number);
        let [_stamp, directory] = record.header()?;
        Ok(List::recorded(record, &self.grid.region(record.task()), HEADER_BYTES as u64, directory..record.size()))
    }
}
