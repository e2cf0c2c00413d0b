//! Runs tasks on this process's threads. Drivers and cluster workers both end up here.

use crate::records::RecordWriter;
use crate::{Outcome, Progress, Resources, Stage};
use segtools_base::{Error, ErrorKind, Result};
use segtools_system::syncing;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// Files are synced by this many threads, so that the disk can commit them together.
const SYNC_THREADS: usize = 8;

/// The most finished tasks that wait to be synced.
const MOST_WAITING: usize = 1024;

/// A killed run loses the tasks that ended this long before.
const GATHERING_TIME: Duration = Duration::from_secs(1);

/// The most tasks with large files that gather.
const MOST_LARGE_AT_ONCE: usize = 128;

/// A lone task gets a thread for so much of its memory, of which the threads themselves then take little.
const LONE_TASK_BYTES_PER_THREAD: u64 = 4 << 20;

/// A task's failure.
pub(crate) struct Failure {
    pub task: Option<u64>,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { task: None, error }
    }
}

/// What running some tasks took.
#[derive(Clone, Copy)]
pub(crate) struct Worked {
    /// The time in the tasks themselves, had the threads shared it evenly. Starting and syncing are left out.
    pub seconds: f64,
    pub at_once: usize,
}

/// Runs `tasks`, storing each one's record once its files are safe. Stops at the first failure.
pub(crate) fn run(
    name: &str,
    stage: &dyn Stage,
    tasks: &[u64],
    resources: Resources,
    writer: &RecordWriter,
    progress: &Progress,
) -> Result<Worked, Failure> {
    let needs = stage.needs();
    let (concurrency, memory) = resources.share(name, needs, tasks.len())?;
    // Threads that only wait for storage may be a few too many, but not those that compute.
    let wanted = resources.tasks_at_once(needs.is_slow);
    let threads_each = if needs.is_slow { wanted.div_ceil(concurrency) } else { wanted / concurrency };
    let runner = Runner { stage, writer, progress, resources, threads_each, nanoseconds: AtomicU64::new(0) };
    let too_large = runner.run(tasks, concurrency, memory)?;
    let mut seconds = runner.take_seconds() / concurrency as f64;
    if !too_large.is_empty() {
        let (_, memory_alone) = resources.share(name, needs, 1)?;
        resources.tidy();
        runner.run(&too_large, 1, memory_alone)?;
        seconds += runner.take_seconds();
    }
    Ok(Worked { seconds, at_once: concurrency })
}

/// The tasks that threads take in turn, and those that went wrong.
#[derive(Default)]
struct Queue<'a> {
    tasks: &'a [u64],
    next: AtomicUsize,
    /// The first failure, which stops all threads.
    failure: OnceLock<Failure>,
    /// The tasks that needed more than their share of memory.
    too_large: Mutex<Vec<u64>>,
}

impl Queue<'_> {
    fn take(&self) -> Option<u64> {
        if self.failure.get().is_some() {
            return None;
        }
        self.tasks.get(self.next.fetch_add(1, Relaxed)).copied()
    }

    fn fail(&self, task: Option<u64>, error: Error) {
        let _ = self.failure.set(Failure { task, error });
    }
}

/// A finished task whose files are not yet sure to be on the disk.
struct Unsynced {
    task: u64,
    outcome: Outcome,
}

struct Runner<'a> {
    stage: &'a dyn Stage,
    writer: &'a RecordWriter,
    progress: &'a Progress,
    resources: Resources,
    /// The threads that each task may work on.
    threads_each: usize,
    /// The time that all threads have spent in tasks.
    nanoseconds: AtomicU64,
}

impl Runner<'_> {
    fn take_seconds(&self) -> f64 {
        Duration::from_nanos(self.nanoseconds.swap(0, Relaxed)).as_secs_f64()
    }

    /// Runs `concurrency` tasks at a time, each with `memory`. Returns those that needed more.
    fn run(&self, tasks: &[u64], concurrency: usize, memory: u64) -> Result<Vec<u64>, Failure> {
        let queue = Queue { tasks, ..Queue::default() };
        let is_alone = concurrency <= 1;
        // A lone task, such as a merge, may spread over the pool's other threads.
        let for_lone_task = self.resources.threads.min((memory / LONE_TASK_BYTES_PER_THREAD) as usize).max(1);
        let pool = Resources::pool(if tasks.len() == 1 { for_lone_task } else { concurrency })?;
        let (sender, receiver) = mpsc::sync_channel(MOST_WAITING);
        pool.in_place_scope(|scope| {
            for sender in std::iter::repeat_n(sender, concurrency) {
                scope.spawn(|_| {
                    self.work(&queue, memory, is_alone, sender).unwrap_or_else(|error| queue.fail(None, error));
                });
            }
            self.commit(receiver).unwrap_or_else(|error| queue.fail(None, error));
        });
        match queue.failure.into_inner() {
            Some(failure) => Err(failure),
            None => Ok(queue.too_large.into_inner().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// Runs tasks on this thread until the queue has no more.
    fn work(&self, queue: &Queue, memory: u64, is_alone: bool, to_sync: mpsc::SyncSender<Unsynced>) -> Result<()> {
        let mut worker = self.stage.worker_on_threads(memory, self.threads_each)?;
        let mut outcome = Outcome::default();
        while let Some(task) = queue.take() {
            outcome.record.clear();
            outcome.unsynced.clear();
            let started = Instant::now();
            let result = worker(task, &mut outcome);
            self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
            match result {
                Err(error) if error.kind() == ErrorKind::Memory && !is_alone => {
                    queue.too_large.lock().unwrap_or_else(PoisonError::into_inner).push(task);
                    continue;
                }
                Err(error) => {
                    queue.fail(Some(task), self.resources.explain(error, self.stage.needs()));
                    break;
                }
                Ok(()) if outcome.unsynced.is_empty() => self.writer.append(task, &outcome.record)?,
                // Sending fails only after `commit` has, which reports why.
                Ok(()) => drop(to_sync.send(Unsynced { task, outcome: std::mem::take(&mut outcome) })),
            }
            self.progress.advance(1)?;
        }
        Ok(())
    }

    /// Syncs finished tasks' files in batches, while the workers go on, and then stores their records.
    fn commit(&self, finished: mpsc::Receiver<Unsynced>) -> Result<()> {
        let mut pool = None;
        while let Ok(first) = finished.recv() {
            // A sync holds up the workers' own writes, so files gather for a while first. Large ones go to the disk
            // meanwhile.
            let are_small = first.outcome.unsynced.len() >= 8;
            let deadline = Instant::now() + GATHERING_TIME;
            let later =
                std::iter::from_fn(|| finished.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok());
            let mut batch = Vec::new();
            for task in [first].into_iter().chain(later).take(if are_small { MOST_WAITING } else { MOST_LARGE_AT_ONCE })
            {
                task.outcome.unsynced.iter().filter(|_| !are_small).for_each(|path| syncing::start(path));
                batch.push(task);
            }
            if Instant::now() >= deadline || batch.len() == MOST_LARGE_AT_ONCE {
                // The workers may be far ahead.
                batch.extend(finished.try_iter().take(MOST_WAITING));
            }
            let paths: Vec<&PathBuf> = batch.iter().flat_map(|finished| &finished.outcome.unsynced).collect();
            let pool = match &mut pool {
                Some(pool) => pool,
                none => none.insert(Resources::pool(SYNC_THREADS)?),
            };
            pool.install(|| syncing::all(&paths, are_small))?;
            for Unsynced { task, outcome } in &batch {
                self.writer.append(*task, &outcome.record)?;
            }
        }
        Ok(())
    }
}
