//! Rebuilds a stage from its plan, in a process that knows nothing else of the run.

use super::dense::Dense;
use super::kept::{Kept, KeptIds};
use super::local::{LocalLabels, LocalStage};
use super::mask::Mask;
use super::measure::MeasureStage;
use super::merge::MergeStage;
use super::relabelled::Relabelled;
use super::scan::Scan;
use super::second::{Second, SecondSpec};
use super::temporary::Temporary;
use super::write::{Content, ContentSpec, WriteStage};
use super::{RunSource, RunSpec, StageSpec};
use crate::Observer;
use crate::commands::cleanup::keys_of;
use crate::commands::plate::PlateStage;
use crate::session::from_json;
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::cleanup::CleanupStage;
use segtools_blockwise::cluster::Assignment;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// Does one worker's share of an attempt.
pub(crate) fn work(attempt: &Path, number: usize, observer: Option<Arc<dyn Observer>>) -> Result<()> {
    Assignment::work(attempt, number, observer, |job| match &from_json(&job.spec)? {
        StageSpec::Local(spec) => with_runs(&spec.source, job, &|source| {
            job.run(&spec.name, &LocalStage { spec, source, temporary: &Temporary::open(&job.work, spec)? })
        }),
        StageSpec::Merge(spec) => {
            let blocks = LocalLabels::load(&job.work, &spec.blocks.name)?
                .filter(|blocks| blocks.records.digest() == spec.records_digest);
            let (records, table_path) = (&blocks.ok_or_else(damaged)?.records, Some(spec.table_path(&job.work)));
            job.run(
                "merge",
                &MergeStage { spec, records, monitor: &job.monitor, table_path, in_memory: Mutex::default() },
            )
        }
        StageSpec::Measure(spec) => with_runs(&spec.source, job, &|source| {
            let intensity = spec.intensity.as_ref().map(|second| open_second(second, job)).transpose()?;
            job.run("measure", &MeasureStage { spec, source, intensity: intensity.as_ref() })
        }),
        StageSpec::Write(spec) => match &spec.content {
            ContentSpec::Runs(runs) => {
                with_runs(runs, job, &|source| job.run("write", &WriteStage::open(spec, Content::Runs(source))?))
            }
            ContentSpec::Voxels(dense) => {
                let dense = Dense::open(dense.origin.clone(), dense.operation.clone(), job.resources)?;
                job.run("write", &WriteStage::open(spec, Content::Voxels(&dense))?)
            }
        },
        StageSpec::Plate(spec) => {
            job.run("fields", &PlateStage::open(spec, &job.work, job.resources.threads, &job.monitor)?)
        }
        StageSpec::Cleanup(spec) => {
            job.run("delete", &CleanupStage { spec, work: &job.work, find_keys: &keys_of, monitor: &job.monitor })
        }
    })
}

fn open_second(spec: &SecondSpec, job: &Assignment) -> Result<Second<'static>> {
    Second::new(spec.clone(), spec.source.open()?, job.resources)
}

/// Opens a source for `then`, since some sources borrow others.
fn with_runs(spec: &RunSpec, job: &Assignment, then: &dyn Fn(&dyn RunSource) -> Result<()>) -> Result<()> {
    match spec {
        RunSpec::Scan(spec) => {
            let masks = spec
                .masks
                .iter()
                .map(|mask| Ok(Mask { second: open_second(&mask.second, job)?, rule: mask.rule.clone() }));
            then(&Scan::new((**spec).clone(), spec.source.open()?, masks.collect::<Result<_>>()?, job.resources))
        }
        RunSpec::Relabelled(spec) => then(&Relabelled::open((**spec).clone(), &job.work)?),
        RunSpec::Kept(spec) => with_runs(&spec.source, job, &|source| {
            let ids = KeptIds::load(&job.work, spec.checksum)?;
            let numbered = spec.renumber.then(|| ids.distinct());
            then(&Kept::new(source, spec.dtypes, &ids, numbered.as_deref()))
        }),
    }
}
