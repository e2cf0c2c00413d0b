//! Runs a stage on workers that a scheduler starts.
//!
//! An *attempt* is a folder that lists tasks and says how many workers share them. Workers leave records, and only
//! those are trusted: whatever the scheduler says, tasks without one go into the next attempt.

mod slurm;
mod submit;
mod watch;
mod worker;

use crate::folder::{read_json, write_json};
use crate::patience::LONGEST_CACHED;
use crate::{Engine, Monitor, Progress, Records, Resources, StageFolder, WorkFolder};
use segtools_base::text::{join, plural};
use segtools_base::{Error, ErrorKind, IoContext, Result, error};
use segtools_system::files::{self, names_in};
use segtools_system::shell::posix_quote;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use watch::wait_for_end;
use worker::Dealing;

pub use slurm::Slurm;
pub use submit::{Submit, run_script};
pub use worker::Assignment;

/// How often a task is tried.
const MOST_ATTEMPTS: usize = 4;
/// How long cancelled workers are waited for.
const SECONDS_TO_END: u64 = 20;
/// The folder, in that of a stage, that holds its attempts.
const ATTEMPTS_FOLDER: &str = "attempts";
/// Holds an [`Attempt`].
const ATTEMPT_FILE: &str = "attempt.json";
/// Lists an attempt's tasks, in eight bytes each.
const TASKS_FILE: &str = "tasks";
/// Workers stop once this file is gone from their attempt's folder.
const OPEN_FILE: &str = "open";
/// Holds the seconds that this work folder's last workers took to start.
const STARTUP_FILE: &str = "cluster-startup.json";

/// Starts workers somewhere.
pub trait Launcher: Send + Sync {
    /// Starts all of a job's workers, without waiting for them.
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>>;
}

/// Workers that have been started.
pub trait Launched {
    /// Whether any is still waiting or running.
    fn is_alive(&mut self) -> Result<bool>;
    /// Asks them all to end.
    fn cancel(&mut self);
}

/// Workers to start. Worker `n` runs `COMMAND worker FOLDER n`.
pub struct Job<'a> {
    /// The attempt's folder.
    pub folder: &'a Path,
    /// The number of workers.
    pub workers: usize,
    /// What each may use.
    pub resources: Resources,
    command: &'a [String],
    work: &'a WorkFolder,
    monitor: &'a Monitor,
    generation: u64,
    tasks: &'a [u64],
    dealing: Dealing,
}

impl Job<'_> {
    /// A shell script that runs the worker whose number is the sum of its argument and Slurm's array index, if asked.
    fn script(&self) -> PathBuf {
        self.folder.join("worker.sh")
    }

    /// Where a worker's messages go.
    pub fn log(&self, worker: usize) -> PathBuf {
        log_in(self.folder, worker)
    }

    /// Makes the attempt's folder, with all that its workers need.
    fn prepare(&self, assigning: &Assigning, patience: Duration) -> Result<()> {
        fs::create_dir_all(self.folder).cannot("create", self.folder)?;
        let attempt = Attempt {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            command: self.command.to_vec(),
            generation: self.generation,
            workers: self.workers,
            dealing: self.dealing,
            resources: self.resources,
            briefing: assigning.briefing.clone(),
            run_briefing: assigning.engine.run_briefing.clone(),
            patience,
        };
        write_json(&self.folder.join(ATTEMPT_FILE), &attempt)?;
        files::write_whole(&self.folder.join(TASKS_FILE), bytemuck::cast_slice(self.tasks))?;
        let folder = posix_quote(&self.folder.to_string_lossy());
        let command = join(self.command.iter().map(|word| posix_quote(word)), " ");
        let script = format!(
            "#!/bin/sh\n\
             number=$1\n\
             if [ \"${{2-}}\" = array ]; then number=$((number + SLURM_ARRAY_TASK_ID)); fi\n\
             exec {command} worker {folder} \"$number\" >>{folder}/\"$number\".log 2>&1\n"
        );
        files::write_whole(&self.script(), script.as_bytes())?;
        files::write_whole(&self.folder.join(OPEN_FILE), b"")
    }
}

fn log_in(attempt: &Path, worker: usize) -> PathBuf {
    attempt.join(format!("{worker}.log"))
}

/// What the workers of an attempt are told.
#[derive(Serialize, Deserialize)]
struct Attempt {
    version: String,
    /// The program that workers run, with any arguments.
    command: Vec<String>,
    generation: u64,
    workers: usize,
    #[serde(default)]
    dealing: Dealing,
    resources: Resources,
    #[serde(default)]
    briefing: Value,
    #[serde(default)]
    run_briefing: Value,
    /// For how much longer a cache may hide what earlier stages have stored.
    #[serde(default)]
    patience: Duration,
}

/// What a worker leaves in `NUMBER.failed`.
#[derive(Serialize, Deserialize)]
struct WorkerFailure {
    task: Option<u64>,
    error: Error,
}

/// Where and how stages run.
#[derive(Clone)]
pub struct Cluster {
    /// What starts the workers.
    pub launcher: Arc<dyn Launcher>,
    /// The most workers at a time.
    pub workers: usize,
    /// What each may use.
    pub resources: Resources,
    /// The program, and any arguments, that runs the `segtools` command on a worker.
    pub command: Vec<String>,
    /// The seconds that starting workers takes, if the user has said.
    pub startup_seconds: Option<f64>,
}

/// The stage that an attempt belongs to, and where its progress goes.
pub(crate) struct Assigning<'a> {
    pub name: &'a str,
    pub engine: &'a Engine,
    pub briefing: Value,
    /// As [`Stage::schedule`](crate::Stage::schedule) returns it.
    pub group_len: usize,
    pub work: &'a WorkFolder,
    pub stage: &'a StageFolder,
    pub progress: &'a Progress,
}

/// How long starting workers takes.
#[derive(Clone, Copy)]
pub(crate) struct Startup {
    pub seconds: f64,
    /// How that is known: "given", "measured" or "assumed".
    pub basis: &'static str,
}

impl Cluster {
    /// The start-up time that is assumed where none has been given or measured.
    pub const DEFAULT_STARTUP_SECONDS: f64 = 30.0;

    /// How long starting workers for a work folder takes.
    pub(crate) fn startup(&self, work: &Path) -> Startup {
        if let Some(seconds) = self.startup_seconds {
            return Startup { seconds, basis: "given" };
        }
        match read_json(&work.join(STARTUP_FILE)) {
            Ok(Some(seconds)) => Startup { seconds, basis: "measured" },
            _ => Startup { seconds: Self::DEFAULT_STARTUP_SECONDS, basis: "assumed" },
        }
    }

    /// Runs tasks until each has a record, or has been tried too often.
    pub(crate) fn run(&self, assigning: &Assigning, mut pending: Vec<u64>, records: &mut Records) -> Result<()> {
        let generation = records.next_generation();
        let started = Instant::now();
        let mut tries = 0;
        loop {
            let name = format!("{generation}-{tries}-{}", files::random_name());
            let workers = self.workers.min(pending.len());
            let job = Job {
                folder: &assigning.stage.0.join(ATTEMPTS_FOLDER).join(name),
                workers,
                dealing: Dealing::new(pending.len(), workers, assigning.group_len),
                resources: self.resources,
                command: &self.command,
                work: assigning.work,
                monitor: &assigning.engine.monitor,
                generation,
                tasks: &pending,
            };
            job.prepare(assigning, LONGEST_CACHED.saturating_sub(started.elapsed()))?;
            self.attempt(assigning, &job, records)?;
            let Some(place) = pending.iter().position(|&task| records.find(task).is_none()) else { return Ok(()) };
            tries += 1;
            let failure = describe_failure(&job, job.dealing.owner(place), pending[place]);
            // The same memory would not be enough the next time either.
            if failure.kind() == ErrorKind::Memory {
                return Err(failure);
            }
            if tries == MOST_ATTEMPTS {
                return Err(error!(Cluster, "the stage '{}' failed {tries} times: {failure}", assigning.name));
            }
            pending.retain(|&task| records.find(task).is_none());
            assigning.progress.warn(format!("{failure}; submitting {} again", plural(pending.len() as u64, "task")));
        }
    }

    /// Starts a job's workers, collects their records, and sees that they end.
    fn attempt(&self, assigning: &Assigning, job: &Job, records: &mut Records) -> Result<()> {
        let mut launched = self.launcher.launch(job).inspect_err(|_| close(job.folder))?;
        let watched = watch::follow(assigning, job, &mut *launched, records);
        close(job.folder);
        // Finished workers end by themselves in a moment. Any others are not needed, or not wanted.
        if !wait_for_end(&mut *launched, if watched.is_ok() { 2 } else { 0 }) {
            launched.cancel();
            if !wait_for_end(&mut *launched, SECONDS_TO_END) {
                job.monitor.warn(format!("some workers have not ended {SECONDS_TO_END} s after they were cancelled"));
            }
        }
        watched
    }
}

/// Says why a worker left a task undone.
fn describe_failure(job: &Job, worker: usize, undone: u64) -> Error {
    let log = job.log(worker);
    let failure = match read_json(&job.folder.join(format!("{worker}.failed"))) {
        Ok(Some(failure)) => failure,
        _ => WorkerFailure { task: None, error: silent_end(&log) },
    };
    let task = failure.task.unwrap_or(undone);
    let cause = failure.error;
    Error::new(cause.kind(), format!("block {task} was not done: {cause}; the log is {}", log.display()))
}

/// The error for a worker that reported none, with the last line of its log.
fn silent_end(log: &Path) -> Error {
    let text = fs::read_to_string(log).unwrap_or_default();
    let last = text.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(" after '{line:.300}'"));
    error!(Cluster, "its worker was killed, cancelled or never started{}", last.unwrap_or_default())
}

/// Tells an attempt's workers to stop.
fn close(attempt: &Path) {
    let _ = fs::remove_file(attempt.join(OPEN_FILE));
}

/// Stops any workers that a dead driver left running for a work folder.
pub(crate) fn stop_strays(work: &WorkFolder) -> Result<()> {
    for stage in StageFolder::all(work.path()).unwrap_or_default() {
        let attempts = stage.0.join(ATTEMPTS_FOLDER);
        for name in names_in(&attempts).unwrap_or_default() {
            let attempt = attempts.join(name);
            // A link must not lead this out of the work folder.
            let real_work = work.path().canonicalize().cannot("read", work.path())?;
            if attempt.canonicalize().is_ok_and(|attempt| attempt.starts_with(&real_work)) {
                close(&attempt);
            }
        }
    }
    slurm::cancel_strays(work);
    Ok(())
}

impl std::fmt::Debug for dyn Launcher {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Launcher")
    }
}
