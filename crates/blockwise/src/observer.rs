//! Progress, warnings and cancellation.

use crate::rehearsal::Rehearsal;
use segtools_base::{Error, Result};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// Watches a run, and can stop it. Its methods may be called from any thread, and should return quickly.
pub trait Observer: Send + Sync {
    /// A stage begins. It has `total` steps, if that is known. Stages follow one another.
    fn stage_started(&self, _name: &str, _total: Option<u64>) {}

    /// The current stage has done `steps` more steps.
    fn advanced(&self, _steps: u64) {}

    /// The current stage has ended, well or not.
    fn stage_ended(&self) {}

    /// Something is probably not what the user wants, but the run goes on.
    fn warning(&self, _message: &str) {}

    /// Something is worth knowing about how the work is done.
    fn note(&self, _message: &str) {}

    /// Return true to stop the run soon. Its finished work is kept, so that it can be resumed.
    fn is_cancelled(&self) -> bool {
        false
    }
}

struct Silent;

impl Observer for Silent {}

/// Passes on everything but stages.
struct WithoutStages(Arc<dyn Observer>);

impl Observer for WithoutStages {
    fn warning(&self, message: &str) {
        self.0.warning(message);
    }

    fn note(&self, message: &str) {
        self.0.note(message);
    }

    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// An observer, and the time that each stage took.
#[derive(Clone)]
pub struct Monitor {
    observer: Arc<dyn Observer>,
    seconds: Arc<Mutex<Vec<(String, f64)>>>,
    /// What is dropped when the current stage ends.
    kept: Arc<Mutex<Vec<Arc<dyn Send + Sync>>>>,
    /// Set in a dry run.
    pub rehearsal: Option<Arc<Rehearsal>>,
}

impl Monitor {
    /// A monitor that reports to `observer`, if there is one.
    pub fn new(observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            observer: observer.unwrap_or_else(|| Arc::new(Silent)),
            seconds: Arc::default(),
            kept: Arc::default(),
            rehearsal: None,
        }
    }

    /// Starts a stage, which ends when the result is dropped.
    pub fn stage(&self, name: &str, total: Option<u64>) -> Progress {
        self.observer.stage_started(name, total);
        Progress {
            monitor: self.clone(),
            name: name.to_owned(),
            started: Instant::now(),
            done: AtomicU64::new(0),
            grows: false,
        }
    }

    /// The same for a stage that has no tasks, but whose time follows the number of blocks.
    pub fn growing_stage(&self, name: &str, total: Option<u64>) -> Progress {
        let mut progress = self.stage(name, total);
        progress.grows = true;
        progress
    }

    /// Passes on a warning, unless it comes of a dry run's sample, which may lack what the whole has.
    pub fn warn(&self, message: impl AsRef<str>) {
        if self.rehearsal.as_ref().is_none_or(|rehearsal| !rehearsal.is_partial()) {
            self.observer.warning(message.as_ref());
        }
    }

    /// Keeps something that tasks share until the current stage ends, also while no task has it.
    pub fn keep_for_stage(&self, shared: Arc<dyn Send + Sync>) {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).push(shared);
    }

    /// Passes on a note.
    pub fn note(&self, message: &str) {
        self.observer.note(message);
    }

    /// Fails if the run has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.observer.is_cancelled() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// The seconds spent in each stage so far, in order.
    pub fn seconds(&self) -> Vec<(String, f64)> {
        self.seconds.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// A stage under way.
pub struct Progress {
    monitor: Monitor,
    name: String,
    started: Instant,
    done: AtomicU64,
    /// Whether a dry run scales its time.
    grows: bool,
}

impl Progress {
    /// Counts finished steps. Fails if the run has been cancelled.
    pub fn advance(&self, steps: u64) -> Result<()> {
        if steps > 0 {
            self.done.fetch_add(steps, Ordering::Relaxed);
            self.monitor.observer.advanced(steps);
        }
        self.monitor.check()
    }

    /// Passes on a warning.
    pub fn warn(&self, message: String) {
        self.monitor.warn(message);
    }

    /// A monitor for work that is a part of this stage. Its own stages are neither shown nor timed.
    pub fn inner_monitor(&self) -> Monitor {
        Monitor::new(Some(Arc::new(WithoutStages(self.monitor.observer.clone()))))
    }

    /// The steps counted so far.
    pub fn done(&self) -> u64 {
        self.done.load(Ordering::Relaxed)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.monitor.kept.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.monitor.observer.stage_ended();
        let elapsed = self.started.elapsed().as_secs_f64();
        if let Some(rehearsal) = self.monitor.rehearsal.as_ref().filter(|_| self.grows) {
            rehearsal.add_seconds(elapsed * (rehearsal.drawn_factor() - 1.0));
        }
        let mut seconds = self.monitor.seconds.lock().unwrap_or_else(PoisonError::into_inner);
        match seconds.iter_mut().find(|(name, _)| *name == self.name) {
            Some((_, total)) => *total += elapsed,
            None => seconds.push((std::mem::take(&mut self.name), elapsed)),
        }
    }
}

impl std::fmt::Debug for dyn Observer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Observer")
    }
}
