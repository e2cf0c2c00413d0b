//! The measurements that a table can have, and the passes that take those which it needs.

use super::Job;
use crate::measurements::erased::SharedMeasurement;
use crate::measurements::groups::Group;
use crate::measurements::{Column, Context};
use crate::sources::aligned::Intensity;
use crate::sources::runs::SharedRuns;
use crate::sources::voxels::SharedVoxels;
use crate::stages::blocks;
use crate::stages::properties::{Chosen, PassResult, Scene, Survey};
use crate::stages::reduce::ObjectBytes;
use crate::stages::write::Content;
use segtools_base::{Result, bail};
use segtools_grid::{DataType, Index, Space};
use segtools_table::objects::{Extra, ObjectColumns};
use segtools_volume::write::ArraySpec;

/// A measurement that asks for more would probably never end.
const MOST_PASSES: usize = 64;

/// The groups that are measurements, and then the caller's own.
pub(super) struct Offered {
    pub groups: Vec<Group>,
    pub own: Vec<SharedMeasurement>,
}

impl Offered {
    /// What a table needs to know of each.
    pub fn describe(&self, space: &Space) -> Vec<Extra> {
        let own = |measurement: &SharedMeasurement| Extra::own(Column::headings(measurement.columns()));
        self.groups.iter().map(|group| group.describe(space)).chain(self.own.iter().map(own)).collect()
    }

    /// Those that a table shows or tests.
    pub fn choose(self, columns: &ObjectColumns) -> Properties {
        let of_groups = self.groups.into_iter().map(|group| (group.measurement(), Some(group)));
        let all = of_groups.chain(self.own.into_iter().map(|measurement| (measurement, None)));
        let choose = |(place, (measurement, group))| {
            Some(Chosen { measurement, group, first_slot: columns.first_slot_if_needed(place)? })
        };
        Properties(all.enumerate().filter_map(choose).collect())
    }
}

/// The measurements that are taken.
pub(super) struct Properties(Vec<Chosen>);

/// The labels that they are taken of.
pub(super) struct Labels<'a> {
    pub runs: SharedRuns<'a>,
    pub dtype: DataType,
    /// For temporary arrays on their grid.
    pub chunks: Index,
}

impl Properties {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn uses(&self, context: Context) -> bool {
        self.0.iter().any(|chosen| chosen.measurement.uses().contains(&context))
    }

    /// Returns the values that each pass has found.
    pub fn take<'a>(
        &self,
        labels: Labels<'a>,
        intensity: Option<&Intensity<'a>>,
        job: &mut Job,
    ) -> Result<Vec<ObjectBytes>> {
        let mut found = Vec::new();
        if self.is_empty() {
            return Ok(found);
        }
        let mut scene = Scene::new(labels.runs.clone(), self.uses(Context::Neighbours), job.engine.task_resources());
        scene.intensity = intensity.filter(|_| self.uses(Context::Intensity)).cloned();
        scene.distance = self.uses(Context::Distance).then(|| store_distance(&labels, job)).transpose()?;
        let survey = Survey { scene, dtype: labels.dtype, chosen: &self.0 };
        let mut left = None;
        for pass in 1..=MOST_PASSES {
            let name = if pass == 1 { "properties".to_owned() } else { format!("properties{pass}") };
            let run = |block, job: &Job| survey.run(&name, left.as_ref(), block, &job.engine);
            let states = job.in_blocks_of_its_own(&name, &*labels.runs, run)?;
            let PassResult { values, pending } = survey.finish(states, &job.engine)?;
            found.push(values);
            if pending.is_none() {
                return Ok(found);
            }
            left = pending;
        }
        bail!(Input, "a measurement has not finished after {MOST_PASSES} passes; see that nothing changes the input")
    }
}

/// The distance transform reads dense voxels in boxes of its own, so the labels are stored for it first.
fn store_distance<'a>(Labels { runs, dtype, chunks }: &Labels, job: &mut Job) -> Result<SharedVoxels<'a>> {
    // Only which ids are equal matters, so their bits count as unsigned.
    let bits = DataType::from_kind('u', dtype.size()).unwrap_or(DataType::Uint64);
    let array = ArraySpec::temporary(runs.space(), bits, *chunks);
    let piece = blocks::piece_of_runs(blocks::for_runs(&**runs, Some(*chunks), &job.engine)?, *chunks, &job.engine);
    let stored = job.write_temporary("objects", Content::Runs(&**runs), piece, array)?;
    job.store_depths(stored, *chunks)
}
