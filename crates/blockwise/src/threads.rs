//! Runs tasks on this process's threads. Drivers and cluster workers both end up here.

use crate::records::RecordWriter;
use crate::{Outcome, Progress, Resources, Stage};
use rayon::prelude::*;
use segtools_base::{Error, ErrorKind, Result};
use segtools_system::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// Files are synced by this many threads, so that the disk can commit them together.
const SYNC_THREADS: usize = 8;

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

/// Runs `tasks`, storing each one's record once its files are safe. Stops at the first failure.
pub(crate) fn run(
    name: &str,
    stage: &dyn Stage,
    tasks: &[u64],
    resources: Resources,
    writer: &RecordWriter,
    progress: &Progress,
) -> Result<(), Failure> {
    let (concurrency, memory) = resources.share(name, stage.needs(), tasks.len())?;
    let pass = Pass { stage, writer, progress, resources };
    let too_large = pass.run(tasks, concurrency, memory)?;
    if !too_large.is_empty() {
        pass.run(&too_large, 1, resources.share(name, stage.needs(), 1)?.1)?;
    }
    Ok(())
}

struct Pass<'a> {
    stage: &'a dyn Stage,
    writer: &'a RecordWriter,
    progress: &'a Progress,
    resources: Resources,
}

impl Pass<'_> {
    /// Returns the tasks that needed more than their share of memory.
    fn run(&self, tasks: &[u64], concurrency: usize, memory: u64) -> Result<Vec<u64>, Failure> {
        let (next, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
        let (failure, too_large) = (Mutex::new(None), Mutex::new(Vec::new()));
        let fail = |task, error| {
            stop.store(true, Relaxed);
            failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(Failure { task, error });
        };
        let work = |unsynced: mpsc::SyncSender<(u64, Outcome)>| -> Result<()> {
            let (mut worker, mut outcome) = (self.stage.worker(memory)?, Outcome::default());
            while !stop.load(Relaxed)
                && let Some(&task) = tasks.get(next.fetch_add(1, Relaxed))
            {
                outcome.record.clear();
                outcome.unsynced.clear();
                match worker(task, &mut outcome) {
                    Err(error) if error.kind() == ErrorKind::Memory && concurrency > 1 => {
                        too_large.lock().unwrap_or_else(PoisonError::into_inner).push(task);
                        continue;
                    }
                    Err(error) => {
                        fail(Some(task), self.resources.explain(error));
                        break;
                    }
                    Ok(()) if outcome.unsynced.is_empty() => self.writer.append(task, &outcome.record)?,
                    Ok(()) => drop(unsynced.send((task, std::mem::take(&mut outcome)))),
                }
                self.progress.advance(1)?;
            }
            Ok(())
        };
        // A lone task, such as a merge, may spread over the pool's other threads.
        let pool = Resources::pool(if tasks.len() == 1 { self.resources.threads } else { concurrency })?;
        let (sender, receiver) = mpsc::sync_channel(1024);
        pool.in_place_scope(|scope| {
            for sender in std::iter::repeat_n(sender, concurrency) {
                scope.spawn(|_| work(sender).unwrap_or_else(|error| fail(None, error)));
            }
            self.commit(receiver).unwrap_or_else(|error| fail(None, error));
        });
        match failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(failure) => Err(failure),
            None => Ok(too_large.into_inner().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// Syncs finished tasks' files in batches, while the workers go on, and then stores their records.
    fn commit(&self, finished: mpsc::Receiver<(u64, Outcome)>) -> Result<()> {
        let mut pool = None;
        while let Ok(first) = finished.recv() {
            // A sync of many small files holds up the workers' own writes, so those gather for a while first.
            let are_small = first.1.unsynced.len() >= 8;
            let deadline = Instant::now() + Duration::from_millis(if are_small { 1000 } else { 0 });
            let later =
                std::iter::from_fn(|| finished.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
            let batch: Vec<_> = [first].into_iter().chain(later.take(1024)).collect();
            let paths: Vec<&PathBuf> = batch.iter().flat_map(|(_, outcome)| &outcome.unsynced).collect();
            let pool = match &mut pool {
                Some(pool) => pool,
                none => none.insert(Resources::pool(SYNC_THREADS)?),
            };
            pool.install(|| sync(&paths, are_small))?;
            batch.iter().try_for_each(|(task, outcome)| self.writer.append(*task, &outcome.record))?;
        }
        Ok(())
    }
}

pub(crate) fn sync(paths: &[&PathBuf], are_small: bool) -> Result<()> {
    // One call for the whole file system is far cheaper than one for each of many small files. For large ones it is not,
    // since it also writes out the temporary chunks, which then cost more to delete.
    #[cfg(target_os = "linux")]
    if paths.len() >= if are_small { 32 } else { 256 } {
        use segtools_base::IoContext;
        let file = std::fs::File::open(paths[0]).cannot("write", paths[0])?;
        return rustix::fs::syncfs(file).map_err(std::io::Error::from).cannot("write", paths[0]);
    }
    let folders: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let all: Vec<&Path> = paths.iter().map(|path| path.as_path()).chain(folders).collect();
    all.into_par_iter().try_for_each(files::sync)
}
