//! The worker's side of an attempt.

use super::{Attempt, OPEN_FILE, WorkerFailure};
use crate::engine::StagePlan;
use crate::folder::{read_json, write_json};
use crate::records::RecordWriter;
use crate::threads::{self, Failure};
use crate::{Marker, Monitor, Observer, Resources, Stage, StageFolder};
use segtools_base::{IoContext, Result, ensure, error};
use segtools_system::files;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The length of the ranges of tasks that are dealt out in turn. Neighbours share chunks, but many short ranges even
/// out the work.
fn range_len(tasks: usize, workers: usize) -> usize {
    (tasks / workers / 4).clamp(1, 64)
}

/// The worker that has the task at a place in an attempt's list.
pub(super) fn owner(place: usize, tasks: usize, workers: usize) -> usize {
    place / range_len(tasks, workers) % workers
}

/// Cancels a worker whose attempt has been closed.
struct Watch {
    open_file: PathBuf,
    inner: Option<Arc<dyn Observer>>,
    last_open: Mutex<Instant>,
}

impl Observer for Watch {
    fn is_cancelled(&self) -> bool {
        let mut last_open = self.last_open.lock().unwrap_or_else(PoisonError::into_inner);
        if last_open.elapsed() > Duration::from_secs(1) {
            if !self.open_file.exists() {
                return true;
            }
            *last_open = Instant::now();
        }
        self.inner.as_ref().is_some_and(|inner| inner.is_cancelled())
    }
}

/// One worker's share of an attempt.
pub struct Assignment {
    /// The work folder.
    pub work: PathBuf,
    /// What the stage's tasks do.
    pub spec: Value,
    /// What this worker may use.
    pub resources: Resources,
    /// Says when to stop.
    pub monitor: Monitor,
    stage: StageFolder,
    generation: u64,
    tasks: Vec<u64>,
    failed_task: Mutex<Option<u64>>,
}

impl Assignment {
    /// Does a worker's share. `open` makes the stage from the assignment's `spec`, and passes it to [`Self::run`].
    /// A worker whose attempt is over has nothing to do.
    pub fn work(
        folder: &Path,
        number: usize,
        observer: Option<Arc<dyn Observer>>,
        open: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let attempt = read_json::<Attempt>(&folder.join("attempt.json"))?;
        let attempt =
            attempt.ok_or_else(|| error!(Input, "{} is gone, or not visible from this machine", folder.display()))?;
        if !folder.join(OPEN_FILE).exists() {
            return Ok(());
        }
        let mut failed_task = None;
        let outcome = Self::load(folder, number, attempt, observer).and_then(|assignment| {
            open(&assignment)
                .inspect_err(|_| failed_task = *assignment.failed_task.lock().unwrap_or_else(PoisonError::into_inner))
        });
        outcome.inspect_err(|error| {
            let _ = write_json(
                &folder.join(format!("{number}.failed")),
                &WorkerFailure { task: failed_task, error: error.clone() },
            );
        })
    }

    fn load(folder: &Path, number: usize, attempt: Attempt, inner: Option<Arc<dyn Observer>>) -> Result<Self> {
        let (Attempt { version, workers, resources, generation, .. }, ours) = (attempt, env!("CARGO_PKG_VERSION"));
        ensure!(
            version == ours,
            Cluster,
            "the driver is segtools {version}, and this worker {ours}; install the same on all machines"
        );
        let (stage, work) = (folder.ancestors().nth(2), folder.ancestors().nth(4));
        let (stage, work) = stage
            .zip(work)
            .filter(|_| number < workers && (1..=4096).contains(&resources.threads))
            .ok_or_else(segtools_base::encoding::damaged)?;
        let stage = StageFolder(stage.to_owned());
        let plan = Marker::read(work)?
            .and(read_json::<StagePlan>(&stage.plan_file())?)
            .ok_or_else(segtools_base::encoding::damaged)?;
        ensure!(
            stage.has_key_of(&plan.spec),
            Input,
            "{} is damaged; run the command again",
            stage.plan_file().display()
        );
        files::write_whole(&folder.join(format!("{number}.started")), b"")?;
        let list = std::fs::read(folder.join("tasks")).cannot("read", &folder.join("tasks"))?;
        let all = list.as_chunks().0;
        let tasks = (0..all.len())
            .filter(|&place| owner(place, all.len(), workers) == number)
            .map(|place| u64::from_le_bytes(all[place]));
        let watch = Watch { open_file: folder.join(OPEN_FILE), inner, last_open: Mutex::new(Instant::now()) };
        let monitor = Monitor::new(Some(Arc::new(watch)));
        Ok(Self {
            work: work.to_owned(),
            spec: plan.spec,
            resources,
            monitor,
            stage,
            generation,
            tasks: tasks.collect(),
            failed_task: Mutex::default(),
        })
    }

    /// Runs this worker's tasks.
    pub fn run(&self, name: &str, stage: &dyn Stage) -> Result<()> {
        let writer = RecordWriter::new(Some(self.stage.records_folder()), self.generation);
        let progress = self.monitor.stage(name, None);
        threads::run(name, stage, &self.tasks, self.resources, &writer, &progress).map_err(
            |Failure { task, error }| {
                *self.failed_task.lock().unwrap_or_else(PoisonError::into_inner) = task;
                error
            },
        )?;
        writer.sync()
    }
}
