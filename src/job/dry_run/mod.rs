//! `--dry-run`: the job is checked as ever, and its own stages then run on a sample of the blocks, in a scratch folder.
//!
//! [`Rehearsal`] chooses the sample and adds up time and memory. Nothing is published, and no worker is started.

mod disk;
mod objects;
mod report;
mod table;

use super::command::Call;
use super::output::Output;
use super::report::OperationReport;
use super::resume::Request;
use super::{Job, Operation, Setup, checksum_of, removal};
use crate::sources::rebuild::to_json;
use objects::ObjectScale;
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure, text};
use segtools_blockwise::rehearsal::{Forecast, Rehearsal};
use segtools_blockwise::{Resources, WorkFolder};
use segtools_grid::{DataType, Space};
use segtools_system::files::random_name;
use segtools_system::memory::Resident;
use segtools_volume::store::Node;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use objects::Ids;
pub(crate) use report::DryRunReport;
pub use report::RunEstimate;

/// The folder, in the scratch folder, that takes the outputs.
const OUTPUTS: &str = "outputs";
/// Some block outside the sample takes more memory than any in it, and so does the allocator after a long run.
const MEMORY_MARGIN: f64 = 1.5;
/// No cache holds more than this for each voxel of the inputs.
const CACHED_BYTES_PER_VOXEL: f64 = 8.0;

/// What a job knows in a dry run.
pub(super) struct DryRun {
    pub rehearsal: Arc<Rehearsal>,
    /// Whether the report has a number of objects.
    pub counts_objects: bool,
    /// Is known once the sample's objects have been looked at.
    pub objects: Option<ObjectScale>,
    /// The type that the user has asked for, if the objects are written.
    pub fixed_dtype: Option<DataType>,
    /// The most objects that the options allow.
    most_objects: u64,
    /// What to warn of, unless the sample is the whole.
    doubts: Vec<String>,
    memory_before: Option<Resident>,
}

pub(super) fn check_destination(call: &Call) -> Result<()> {
    let is_stored = call.destination.is_stored();
    ensure!(is_stored, Usage, "--dry-run is for a result that is stored; name the output, which it will not write");
    Ok(())
}

/// The dry run of an operation on one volume.
pub(super) fn of_volume<O: Operation>(operation: &O, call: Call) -> Result<DryRunReport> {
    let mut setup = Setup::new(<O as Operation>::SIGNATURE.name, call.shortened())?;
    let stages = operation.plan(&mut setup)?;
    setup.record(operation);
    let work = setup.work_folder()?;
    if let Some(work) = &work {
        setup.check_places(work, checksum_of(operation))?;
    }
    let mut job = setup.rehearse::<O>(work.as_deref())?;
    let objects = to_json(&stages(&mut job)?)["objects"].as_u64();
    job.estimate(objects)
}

impl<'a> Setup<'a> {
    /// Begins a dry run of a job whose places have been checked. Its real work folder is only looked at.
    pub(super) fn rehearse<O: Operation>(mut self, work: Option<&Path>) -> Result<Job<'a>> {
        if let Some(work) = work {
            self.check_resumable(work)?;
        }
        // There, the scratch folder is on the same disk as the real one, and needs no other folder to be made.
        let holder = work.and_then(|work| work.ancestors().skip(1).find(|folder| folder.is_dir()));
        let holder = holder.map_or_else(std::env::temp_dir, Path::to_owned);
        let scratch = holder.join(format!("segtools-dry-run-{}.work", random_name()));
        let rehearsal = Arc::new(Rehearsal::default());
        if let Some(first) = self.inputs.volumes.first().map(|first| first.volume()) {
            let (rehearsal, shape) = (rehearsal.clone(), first.space.shape());
            // In the whole run, the chunks around a block are decoded for their own blocks anyway.
            first.pretend_absent(move |region| rehearsal.leaves_out(shape, region));
        }
        self.engine.monitor.rehearsal = Some(rehearsal.clone());
        self.engine.folder = Some(WorkFolder::claim(&scratch, false)?);
        let mut job = Job::new(self, Request::default());
        job.dry_run = Some(DryRun {
            rehearsal,
            counts_objects: <O as Operation>::Report::COUNTS.contains(&"objects"),
            objects: None,
            fixed_dtype: None,
            most_objects: u64::MAX,
            doubts: Vec::new(),
            memory_before: Resident::measure(),
        });
        Ok(job)
    }
}

impl Job<'_> {
    pub(super) fn rehearsal(&self) -> Option<&Rehearsal> {
        self.engine.monitor.rehearsal.as_deref()
    }

    /// Says that the next stage builds on no earlier one's blocks, so that a dry run can sample it afresh.
    pub fn begin_unrelated_stages(&self) {
        self.rehearsal().inspect(|rehearsal| rehearsal.forget_sample());
    }

    /// Tells a dry run that there will be no more objects than this.
    pub fn expect_at_most(&mut self, objects: u64) {
        self.dry_run.iter_mut().for_each(|dry_run| dry_run.most_objects = objects);
    }

    /// Has a dry run warn of something that a sample cannot show.
    pub fn doubt_sample(&mut self, doubt: String) {
        if let Some(dry_run) = &mut self.dry_run {
            dry_run.doubts.push(doubt);
        }
    }

    /// Runs stages that no later one builds on, so that a dry run's sample is afterwards as it was.
    pub(super) fn aside<T>(&mut self, stages: impl FnOnce(&mut Self) -> T) -> T {
        match self.engine.monitor.rehearsal.clone() {
            Some(rehearsal) => rehearsal.aside(|| stages(self)),
            None => stages(self),
        }
    }

    /// Where a dry run writes in place of an output.
    pub(super) fn stand_in_for(&mut self, output: &Output, key: &str) -> Result<Node> {
        output.staging_in(&self.folder()?.path().join(OUTPUTS), key, &self.engine)
    }

    /// Ends a dry run whose sample has some `objects`.
    pub(super) fn estimate(mut self, objects: Option<u64>) -> Result<DryRunReport> {
        let scratch = self.folder()?.path().to_owned();
        let dry_run = self.dry_run.as_ref().ok_or_else(damaged)?;
        let forecast = dry_run.rehearsal.forecast();
        let sampled = 1.0 / dry_run.rehearsal.drawn_factor();
        let usage = disk::Usage::of(&scratch, &forecast.stored, dry_run.rehearsal.factor())?;
        let objects = objects.zip(dry_run.objects).map(|(sampled, scale)| scale.whole(sampled).round() as u64);
        let objects = objects.map(|objects| objects.min(dry_run.most_objects));
        let peak_memory = self.peak_memory(&forecast, dry_run.memory_before);

        self.engine.monitor.rehearsal = None;
        self.warn_of_shortage(&forecast);
        dry_run.doubts.iter().filter(|_| sampled < 1.0).for_each(|doubt| self.warn(doubt));
        if let Some((objects, dtype)) =
            objects.zip(dry_run.fixed_dtype).filter(|(count, dtype)| *count > dtype.max_id())
        {
            let objects = text::count(objects);
            self.warn(format!("about {objects} objects may need more ids than {dtype} holds; pass a wider --dtype"));
        }
        let workers = self.engine.cluster.take().map(|cluster| cluster.workers);
        let deleting = Instant::now();
        removal::delete_work_folder(&mut self.engine)?;
        let files_left_out = (usage.work.files - usage.found_files).max(0.0);
        let cleanup_seconds = deleting.elapsed().as_secs_f64() / usage.found_files * files_left_out;
        let seconds = self.seconds();
        let extra_seconds = forecast.extra_seconds.max(0.0) + cleanup_seconds / workers.unwrap_or(1) as f64;
        let estimate = RunEstimate {
            seconds: seconds["total"] + extra_seconds,
            peak_memory,
            output_bytes: usage.output.bytes.round() as u64,
            output_files: usage.output.files.round() as u64,
            work_bytes: usage.work.bytes.round() as u64,
            work_files: usage.work.files.round() as u64,
            objects,
        };
        Ok(DryRunReport { estimate, sampled, workers, seconds })
    }

    /// On a cluster, a large merge gets a job of its own size.
    fn warn_of_shortage(&self, forecast: &Forecast) {
        let (flag, limit) = match self.engine.cluster {
            Some(_) => ("--merge-memory", self.engine.merge_memory),
            None => ("--memory", Some(self.engine.resources.memory)),
        };
        let Some(limit) = limit.filter(|_| forecast.needed_bytes > 0.0) else { return };
        let resources = Resources::or_detected(Some(1), Some(limit));
        if let Err(shortage) = resources.require("joining all the blocks", forecast.needed_bytes as u64, "") {
            self.warn(shortage.to_string().replace("--memory", flag));
        }
    }

    fn peak_memory(&self, forecast: &Forecast, before: Option<Resident>) -> u64 {
        // A peak that has not risen is that of the program which called this.
        let risen = before.zip(Resident::measure()).filter(|(before, after)| after.peak > before.peak);
        let measured = risen.map_or(0, |(before, after)| after.peak.saturating_sub(before.now));
        let voxels = |space: &Space| space.lens().iter().map(|&len| len as f64).product::<f64>();
        let input_voxels: f64 = self.inputs.volumes.iter().map(|input| voxels(&input.volume().space)).sum();
        let cached = (forecast.cache_bytes as f64).min(input_voxels * CACHED_BYTES_PER_VOXEL);
        let bytes = measured.max(forecast.task_bytes) as f64 * MEMORY_MARGIN + cached + forecast.growing_bytes;
        (Resources::BASE_BYTES + bytes as u64).min(self.engine.task_resources().memory)
    }
}
