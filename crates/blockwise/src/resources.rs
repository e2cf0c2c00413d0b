//! Threads and memory.

use crate::Needs;
use segtools_base::{Error, Result, error, text};
use segtools_system::{heap, memory, process};
use serde::{Deserialize, Serialize};

/// The program and its small allocations may take this much more than planned. A lone task leaves that unused,
/// but several seldom do.
const SLACK_BYTES: u64 = 5 << 20;
/// What a thread's stack and allocator arena take.
const THREAD_BYTES: u64 = 256 << 10;
/// With less, what the allocator keeps for each thread could pass the limit.
const TIGHT_BYTES_PER_THREAD: u64 = 512 << 20;
/// With less, so could what it keeps from one stage to the next.
const MODEST_BYTES_PER_THREAD: u64 = 1 << 30;
/// The least that a message asks for. With less, the next stage would often stop the run again.
const LEAST_ADVISED_BYTES: u64 = 64 << 20;
/// For the same reason it asks for three times what is needed, but for no more than this beyond it.
const MOST_ADVISED_MARGIN: u64 = 512 << 20;
/// Caches take a quarter of the memory each for the first volume, for the others, and for runs around blocks.
const MOST_SHARED_PART: f64 = 0.75;
/// How many tasks run for each thread, where they mostly wait for storage.
const TASKS_FOR_SLOW_STORAGE: usize = 4;
/// At least this many do then, whatever the threads.
const LEAST_SLOW_TASKS: usize = 16;

/// What one process may use.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Resources {
    /// The number of threads that compute.
    pub threads: usize,
    /// The ceiling on peak resident memory, in bytes.
    pub memory: u64,
    /// The part of that which is taken already.
    #[serde(skip)]
    taken: u64,
}

impl Resources {
    /// What the program, its libraries and its small allocations take.
    pub const BASE_BYTES: u64 = 14 << 20;

    /// The given limits, and for the others all the CPUs and half the memory that this process is allowed.
    pub fn or_detected(threads: Option<usize>, memory: Option<u64>) -> Self {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self { threads, memory: memory.unwrap_or_else(|| memory::allowed().unwrap_or(8 << 30) / 2), taken: 0 }
    }

    /// The resources of a part of this process, whose planned buffers may take `bytes`.
    pub fn with_usable(threads: usize, bytes: u64) -> Self {
        Self { threads, memory: bytes / 9 * 10 + Self::BASE_BYTES, taken: 0 }
    }

    /// Makes this process's allocator thrifty if the limit calls for that.
    pub(crate) fn adopt(&self) {
        if self.memory / (self.threads as u64) < TIGHT_BYTES_PER_THREAD {
            heap::share_between_threads();
        }
    }

    /// Frees for the next stage what the last one has used, if the limit calls for that.
    pub(crate) fn tidy(&self) {
        if self.memory / (self.threads as u64) < MODEST_BYTES_PER_THREAD {
            heap::release_unused();
        }
    }

    /// What is left once `bytes` more are taken.
    pub fn without(self, bytes: u64) -> Self {
        Self { taken: self.taken.saturating_add(bytes), ..self }
    }

    /// The error for a task that finds that it needs `bytes` more than it was given.
    pub fn shortfall(what: &str, bytes: u64) -> Error {
        Error::short_of_memory(what, bytes)
    }

    /// Restates a task's [`Self::shortfall`] in terms of `--memory`.
    pub(crate) fn explain(&self, error: Error, needs: Needs) -> Error {
        let Some(bytes) = error.missing_bytes() else { return error };
        // Estimates fall short, and the next stage may need a little more.
        let bytes = self.usable().saturating_add(self.with_shared_part(bytes.saturating_add(bytes / 2), needs));
        self.too_little(&error.to_string(), bytes, "another --block-shape with --restart")
    }

    /// The memory that leaves `bytes` for a task. What tasks share is a part of the memory, and so grows with it.
    fn with_shared_part(&self, bytes: u64, needs: Needs) -> u64 {
        let shared_part = (needs.shared as f64 / self.usable().max(1) as f64).min(MOST_SHARED_PART);
        (bytes as f64 / (1.0 - shared_part)) as u64
    }

    /// The bytes that planned buffers may take. A tenth is left for what the allocator wastes.
    pub fn usable(&self) -> u64 {
        self.memory.saturating_sub(Self::BASE_BYTES + self.taken) / 10 * 9
    }

    /// The error for `what`, which needs `bytes` of planned buffers. `remedy` is an alternative to more memory.
    pub fn too_little(&self, what: &str, bytes: u64, remedy: &str) -> Error {
        let needed =
            (bytes / 9 + 1).saturating_mul(10).saturating_add(Self::BASE_BYTES + self.taken + THREAD_BYTES * 2);
        let margin = needed.saturating_mul(2).min(MOST_ADVISED_MARGIN);
        let advised = text::size(needed.saturating_add(margin).max(LEAST_ADVISED_BYTES));
        let needed = text::size(needed);
        let or = if remedy.is_empty() { "" } else { ", or " };
        let limit = text::size(self.memory);
        error!(
            Memory,
            "{what} needs about {needed} of memory, and the limit is {limit}; pass --memory {advised}{or}{remedy}"
        )
    }

    /// Fails unless `bytes` of planned buffers fit.
    pub fn require(&self, what: &str, bytes: u64, remedy: &str) -> Result<()> {
        if bytes.saturating_add(THREAD_BYTES) <= self.usable() {
            Ok(())
        } else {
            Err(self.too_little(what, bytes, remedy))
        }
    }

    /// How many of a stage's tasks run at once, and the bytes that each may take. Fails if not even one fits.
    pub fn share(&self, stage: &str, needs: Needs, tasks: usize) -> Result<(usize, u64)> {
        let what = format!("one task of the stage '{stage}'");
        let remedy = "use smaller chunks or blocks";
        if self.require(&what, needs.shared.saturating_add(needs.per_task), remedy).is_err() {
            let bytes = self.with_shared_part(needs.per_task.saturating_add(THREAD_BYTES), needs);
            let least = needs.shared.saturating_add(needs.per_task);
            return Err(self.too_little(&what, bytes.max(least), remedy));
        }
        let for_one = self.usable() - needs.shared;
        let available = for_one.saturating_sub(SLACK_BYTES);
        let count = self
            .tasks_at_once(needs.is_slow)
            .min((available / (needs.per_task + THREAD_BYTES)) as usize)
            .min(tasks)
            .max(1);
        let each = if count == 1 { for_one } else { available / count as u64 };
        Ok((count, each - THREAD_BYTES))
    }

    /// How many tasks are worth running at once, if there is memory for them.
    pub fn tasks_at_once(&self, is_slow: bool) -> usize {
        if is_slow { (self.threads * TASKS_FOR_SLOW_STORAGE).max(LEAST_SLOW_TASKS) } else { self.threads }
    }

    /// Maps up to `at_once` items at a time on a pool, and consumes the results in order on this thread.
    pub fn map_in_order<T: Send, R: Send>(
        &self,
        items: impl Iterator<Item = T>,
        at_once: usize,
        map: impl Fn(T) -> Result<R> + Sync,
        mut consume: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let map = &map;
        // Every thread that has had an item keeps some of its memory.
        Self::pool(self.threads.min(at_once))?.in_place_scope_fifo(|scope| {
            let mut started = items.map(|item| {
                let (sender, receiver) = std::sync::mpsc::channel();
                scope.spawn_fifo(move |_| drop(sender.send(map(item))));
                receiver
            });
            let mut waiting = std::collections::VecDeque::from_iter(started.by_ref().take(at_once));
            // A sender is dropped unused only by a panic, which the scope passes on.
            while let Some(Ok(result)) = waiting.pop_front().map(|receiver| receiver.recv()) {
                consume(result?)?;
                waiting.extend(started.next());
            }
            Ok(())
        })
    }

    /// A pool of this many threads.
    pub fn pool(threads: usize) -> Result<rayon::ThreadPool> {
        // Each may hold a few files or connections, and macOS starts a program with a limit of 256.
        if threads >= 16 {
            process::allow_many_open_files();
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|cause| error!(Io, "cannot start {threads} threads: {cause}; pass a lower --threads"))
    }
}
