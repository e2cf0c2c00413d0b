//! Chunks that several blocks need, decoded or as runs.

use rustc_hash::FxHashMap;
use segtools_base::Result;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// What keeping track of an entry takes. That outweighs a tiny chunk.
pub(crate) const BOOKKEEPING_BYTES: u64 = 256;

/// Each chunk is made by one thread while others wait for it, and is dropped once all of it has been read, or
/// when it is the least recently used and the cache is full.
pub struct ChunkCache<T, K = [u64; 5]> {
    /// The most that the kept chunks may weigh together. The latest is always kept.
    pub capacity: usize,
    state: Mutex<State<T, K>>,
}

struct State<T, K> {
    entries: FxHashMap<K, Entry<T>>,
    by_last_use: BTreeMap<u64, K>,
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

impl<T, K: Copy + Eq + Hash> State<T, K> {
    fn remove(&mut self, position: K) -> Option<Entry<T>> {
        let entry = self.entries.remove(&position)?;
        self.by_last_use.remove(&entry.last_use);
        self.weight -= entry.weight;
        Some(entry)
    }

    fn insert(&mut self, position: K, entry: Entry<T>, capacity: usize) {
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

impl<T: Clone, K: Copy + Eq + Hash> ChunkCache<T, K> {
    /// An empty cache.
    pub fn new(capacity: usize) -> Self {
        let state = State { entries: FxHashMap::default(), by_last_use: BTreeMap::new(), clock: 0, weight: 0 };
        Self { capacity, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State<T, K>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Drops the chunk at a position, if it is kept.
    pub fn forget(&self, position: K) {
        self.state().remove(position);
    }

    /// The chunk at a position, of whose `total` wanted parts the caller reads `reading`.
    ///
    /// # Errors
    /// If `make` fails, here or on a thread that was waited for. A later call tries anew.
    pub fn get(
        &self,
        position: K,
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
