//! The worker's side of an attempt.

use super::{ATTEMPT_FILE, Attempt, OPEN_FILE, TASKS_FILE, WorkerFailure};
use crate::engine::StagePlan;
use crate::folder::{read_json, write_json};
use crate::records::RecordWriter;
use crate::threads;
use crate::{Marker, Monitor, Observer, Patience, Resources, Stage, StageFolder};
use segtools_base::encoding::damaged;
use segtools_base::{Error, IoContext, Result, ensure, error};
use segtools_system::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How an attempt's tasks are dealt out to its workers: in ranges, in turn.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Dealing {
    workers: usize,
    range_len: usize,
}

impl Dealing {
    /// Neighbours share chunks, above all those in a group, but many short ranges even out the work.
    pub fn new(tasks: usize, workers: usize, group_len: usize) -> Self {
        let longest = (tasks / workers / 4).clamp(1, group_len.max(64));
        let range_len = if group_len <= longest { longest - longest % group_len.max(1) } else { longest };
        Self { workers, range_len }
    }

    /// The worker that has the task at a place in the attempt's list.
    pub fn owner(&self, place: usize) -> usize {
        place / self.range_len.max(1) % self.workers.max(1)
    }
}

/// Where a worker that has done all its tasks names its file of records.
pub(super) fn done_file(attempt: &Path, worker: usize) -> PathBuf {
    attempt.join(format!("{worker}.done"))
}

/// Cancels a worker whose attempt has been closed.
struct Watch {
    open_file: PathBuf,
    inner: Option<Arc<dyn Observer>>,
    last_open: Mutex<Instant>,
}

impl Observer for Watch {
    fn note(&self, message: &str) {
        self.inner.iter().for_each(|inner| inner.note(message));
    }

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
    /// The driver's [`Stage::briefing`].
    pub briefing: Value,
    /// The driver's [`Engine::run_briefing`](crate::Engine::run_briefing).
    pub run_briefing: Value,
    /// How long to look for what earlier stages have stored.
    pub patience: Patience,
    done_file: PathBuf,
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
        let attempt = read_json::<Attempt>(&folder.join(ATTEMPT_FILE))?;
        let attempt =
            attempt.ok_or_else(|| error!(Input, "{} is gone, or not visible from this machine", folder.display()))?;
        if !folder.join(OPEN_FILE).exists() {
            return Ok(());
        }
        let report = |task: Option<u64>, error: &Error| {
            let failure = WorkerFailure { task, error: error.clone() };
            let _ = write_json(&folder.join(format!("{number}.failed")), &failure);
        };
        let assignment = Self::load(folder, number, attempt, observer).inspect_err(|error| report(None, error))?;
        open(&assignment).inspect_err(|error| report(*assignment.failed_task(), error))
    }

    fn load(folder: &Path, number: usize, attempt: Attempt, inner: Option<Arc<dyn Observer>>) -> Result<Self> {
        let Attempt { version, workers, dealing, resources, generation, briefing, run_briefing, patience, .. } =
            attempt;
        let ours = env!("CARGO_PKG_VERSION");
        ensure!(
            version == ours,
            Cluster,
            "the driver is segtools {version}, and this worker {ours}; install the same on all machines"
        );
        if number >= workers || !(1..=4096).contains(&resources.threads) {
            return Err(damaged());
        }
        // An attempt lies two levels below its stage, and that two levels below the work folder.
        let stage = StageFolder(folder.ancestors().nth(2).ok_or_else(damaged)?.to_owned());
        let work = folder.ancestors().nth(4).ok_or_else(damaged)?;
        let spec = read_spec(work, &stage)?;
        files::write_whole(&folder.join(format!("{number}.started")), b"")?;
        let watch = Watch { open_file: folder.join(OPEN_FILE), inner, last_open: Mutex::new(Instant::now()) };
        let monitor = Monitor::new(Some(Arc::new(watch)));
        Ok(Self {
            work: work.to_owned(),
            spec,
            resources,
            briefing,
            run_briefing,
            patience: Patience::new(patience, monitor.clone()),
            monitor,
            done_file: done_file(folder, number),
            stage,
            generation,
            tasks: read_own_tasks(&folder.join(TASKS_FILE), number, dealing)?,
            failed_task: Mutex::default(),
        })
    }

    fn failed_task(&self) -> MutexGuard<'_, Option<u64>> {
        self.failed_task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs this worker's tasks.
    pub fn run(&self, name: &str, stage: &dyn Stage) -> Result<()> {
        self.resources.adopt();
        let writer = RecordWriter::new(Some(self.stage.records_folder()), self.generation);
        let progress = self.monitor.stage(name, None);
        if let Err(failure) = threads::run(name, stage, &self.tasks, self.resources, &writer, &progress) {
            *self.failed_task() = failure.task;
            return Err(failure.error);
        }
        writer.sync()?;
        write_json(&self.done_file, &writer.name)
    }
}

/// What a stage's tasks do. Fails unless the stage lies in a work folder, and has the key of what it says.
fn read_spec(work: &Path, stage: &StageFolder) -> Result<Value> {
    Marker::read(work)?.ok_or_else(damaged)?;
    let plan: StagePlan = read_json(&stage.plan_file())?.ok_or_else(damaged)?;
    ensure!(stage.has_key_of(&plan.spec), Input, "{} is damaged; run the command again", stage.plan_file().display());
    Ok(plan.spec)
}

/// The tasks in an attempt's list that belong to one worker.
fn read_own_tasks(list: &Path, worker: usize, dealing: Dealing) -> Result<Vec<u64>> {
    let bytes = std::fs::read(list).cannot("read", list)?;
    let (tasks, _) = bytes.as_chunks();
    let own_places = (0..tasks.len()).filter(|&place| dealing.owner(place) == worker);
    Ok(own_places.map(|place| u64::from_le_bytes(tasks[place])).collect())
}
