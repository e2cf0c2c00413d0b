//! Keeping many requests to slow storage under way at once, also for one task.
//!
//! A *lane* is a spare set of buffers. A thread with several things to fetch borrows the lanes that are free, and
//! starts a thread on each. Starting one takes far less time than a request does.

use segtools_base::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The lanes that are free.
pub(crate) struct Lanes<B>(Mutex<Vec<B>>);

/// A lane in use, which goes back when this is dropped.
struct Borrowed<'a, B: Default> {
    lanes: &'a Lanes<B>,
    buffers: B,
}

impl<B: Default> Drop for Borrowed<'_, B> {
    fn drop(&mut self) {
        self.lanes.free().push(std::mem::take(&mut self.buffers));
    }
}

impl<B> Lanes<B> {
    fn free(&self) -> MutexGuard<'_, Vec<B>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<B: Default + Send> Lanes<B> {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new((0..count).map(|_| B::default()).collect()))
    }

    /// Visits the numbers `0..count` in no particular order: on this thread with its `own` buffers, and on any lanes
    /// that are or become free.
    pub fn for_each(
        &self,
        count: usize,
        own: &mut B,
        visit: impl Fn(usize, &mut B) -> Result<()> + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let failure = OnceLock::new();
        let take = || Some(next.fetch_add(1, Relaxed)).filter(|&number| number < count && failure.get().is_none());
        let work = |number, buffers: &mut B| visit(number, buffers).unwrap_or_else(|cause| drop(failure.set(cause)));
        std::thread::scope(|scope| {
            let mut helpers = 0;
            while let Some(number) = take() {
                while number + helpers + 1 < count
                    && let Some(mut lane) = self.borrow()
                {
                    helpers += 1;
                    let help = move || std::iter::from_fn(take).for_each(|number| work(number, lane.buffers()));
                    // Without that thread, the others do its share.
                    let _ = std::thread::Builder::new().spawn_scoped(scope, help);
                }
                work(number, own);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn borrow(&self) -> Option<Borrowed<'_, B>> {
        let buffers = self.free().pop()?;
        Some(Borrowed { lanes: self, buffers })
    }
}

impl<B: Default> Borrowed<'_, B> {
    fn buffers(&mut self) -> &mut B {
        &mut self.buffers
    }
}

/// Something of each of a few things on slow storage, all fetched at once.
pub(crate) fn fetch_all<T: Sync, R: Send>(things: &[T], fetch: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let fetched = Mutex::new(BTreeMap::new());
    let fetch_one = |place: usize, _: &mut ()| {
        let result = fetch(&things[place]);
        fetched.lock().unwrap_or_else(PoisonError::into_inner).insert(place, result);
        Ok(())
    };
    // No visit fails.
    let _ = Lanes::new(things.len()).for_each(things.len(), &mut (), fetch_one);
    fetched.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use segtools_base::error;
    use std::sync::Barrier;

    #[test]
    fn all_lanes_work_at_once_and_come_back() {
        let lanes = Lanes::<Vec<usize>>::new(3);
        let all_under_way = Barrier::new(4);
        let mut visited = Vec::new();
        let visit = |number, visited: &mut Vec<usize>| {
            all_under_way.wait();
            visited.push(number);
            Ok(())
        };
        lanes.for_each(12, &mut visited, visit).unwrap();
        visited.extend(lanes.free().concat());
        visited.sort();
        assert_eq!(visited, Vec::from_iter(0..12));

        let fail_once = |number, _: &mut _| if number == 7 { Err(error!(Io, "lost")) } else { Ok(()) };
        assert_eq!(lanes.for_each(12, &mut visited, fail_once).unwrap_err().to_string(), "lost");
        assert_eq!(lanes.free().len(), 3);
    }
}
