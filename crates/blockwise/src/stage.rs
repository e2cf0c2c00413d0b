//! What the engine asks of an operation.

use crate::Record;
use segtools_base::Result;
use serde_json::Value;
use std::path::PathBuf;

/// What a stage takes to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The bytes that a task needs at least.
    pub per_task: u64,
    /// The bytes that all tasks in a process share.
    pub shared: u64,
    /// Whether tasks mostly wait for storage, so that more should run than there are threads.
    pub is_slow: bool,
}

impl std::ops::Add for Needs {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            per_task: self.per_task + other.per_task,
            shared: self.shared + other.shared,
            is_slow: self.is_slow || other.is_slow,
        }
    }
}

/// What a finished task leaves.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The task's result. Storing it marks the task as done.
    pub record: Vec<u8>,
    /// Files that must be on the disk before the task counts as done.
    pub unsynced: Vec<PathBuf>,
}

/// Runs tasks one after another on one thread, and owns that thread's buffers.
pub type Worker<'a> = Box<dyn FnMut(u64, &mut Outcome) -> Result<()> + 'a>;

/// A set of independent tasks, each named by a number.
///
/// A task may run more than once, even twice at the same time, and must give the same result each time.
pub trait Stage: Sync {
    /// What the stage takes to run.
    fn needs(&self) -> Needs;

    /// A worker that may use `memory` bytes. A task that turns out to need more fails with a memory error, and is
    /// tried again alone.
    fn worker(&self, memory: u64) -> Result<Worker<'_>>;

    /// The same where there are so few tasks that each may work on this many threads.
    fn worker_on_threads(&self, memory: u64, _threads: usize) -> Result<Worker<'_>> {
        self.worker(memory)
    }

    /// Whether an earlier run's result still holds.
    fn is_current(&self, _record: Record) -> Result<bool> {
        Ok(true)
    }

    /// What workers are told beside the spec. It changes no result, so it may differ from one run to the next.
    fn briefing(&self) -> Value {
        Value::Null
    }

    /// Reorders tasks so that those that read the same data run together. Returns about how many do.
    fn schedule(&self, _tasks: &mut [u64]) -> usize {
        1
    }
}
