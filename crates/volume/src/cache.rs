//! Chunks that several blocks need, decoded or as runs.

use rustc_hash::FxHashMap;
use segtools_base::Result;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Each chunk is made by one thread while others wait for it, and is dropped once all of it has been read, or
/// when it is the least recently used and the cache is full.
pub struct ChunkCache<T> {
    /// The most that the kept chunks may weigh together. The latest is always kept.
    pub capacity: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    entries: FxHashMap<[u64; 5], Entry<T>>,
    by_last_use: BTreeMap<u64, [u64; 5]>,
    clock: u64,
    weight: usize,
}

struct Entry<T> {
    chunk: Arc<OnceLock<Result<T>>>,
    unread: u64,
    last_use: u64,
    /// 1 until the chunk is made.
    weight: usize,
}

impl<T> State<T> {
    fn remove(&mut self, position: [u64; 5]) -> Option<Entry<T>> {
        let entry = self.entries.remove(&position)?;
        self.by_last_use.remove(&entry.last_use);
        self.weight -= entry.weight;
        Some(entry)
    }

    fn insert(&mut self, position: [u64; 5], entry: Entry<T>, capacity: usize) {
        self.weight += entry.weight;
        self.by_last_use.insert(entry.last_use, position);
        self.entries.insert(position, entry);
        while self.weight > capacity
            && self.entries.len() > 1
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            self.remove(oldest);
        }
    }
}

impl<T: Clone> ChunkCache<T> {
    /// An empty cache.
    pub fn new(capacity: usize) -> Self {
        let state = State { entries: FxHashMap::default(), by_last_use: BTreeMap::new(), clock: 0, weight: 0 };
        Self { capacity, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Drops every chunk.
    pub fn clear(&self) {
        let mut state = self.state();
        state.entries.clear();
        state.by_last_use.clear();
        state.weight = 0;
    }

    /// The chunk at a position, of whose `total` wanted parts the caller reads `reading`.
    ///
    /// # Errors
    /// If `make` fails, here or on a thread that was waited for. A later call tries anew.
    pub fn get(
        &self,
        position: [u64; 5],
        reading: u64,
        total: u64,
        make: impl FnOnce() -> Result<T>,
        weigh: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let mut state = self.state();
        state.clock += 1;
        let fresh = || Entry { chunk: Arc::default(), unread: total, last_use: 0, weight: 1 };
        let mut entry = state.remove(position).unwrap_or_else(fresh);
        entry.unread = entry.unread.saturating_sub(reading);
        entry.last_use = state.clock;
        let chunk = entry.chunk.clone();
        if entry.unread > 0 {
            state.insert(position, entry, self.capacity);
        }
        drop(state);
        let make_and_weigh = || {
            let made = make();
            let mut state = self.state();
            if let Some((entry, made)) = state.remove(position).zip(made.as_ref().ok()) {
                state.insert(position, Entry { weight: weigh(made), ..entry }, self.capacity);
            }
            made
        };
        chunk.get_or_init(make_and_weigh).clone()
    }
}
