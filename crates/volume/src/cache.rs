//! Decoded chunks that several blocks need.

use rustc_hash::FxHashMap;
use segtools_base::Result;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A decoded chunk, or `None` if it is absent.
pub(crate) type Decoded = Option<Arc<Vec<u8>>>;

/// Each chunk is decoded by one thread while others wait for it, and is dropped once all of it has been read, or
/// when it is the least recently used and the cache is full.
#[derive(Default)]
pub(crate) struct ChunkCache {
    /// The most chunks to keep.
    pub capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: FxHashMap<[u64; 5], Entry>,
    by_last_use: BTreeMap<u64, [u64; 5]>,
    clock: u64,
}

struct Entry {
    chunk: Arc<OnceLock<Result<Decoded>>>,
    unread: u64,
    last_use: u64,
}

impl ChunkCache {
    /// The chunk at a position, of whose `total` wanted voxels the caller reads `reading`.
    pub fn get(
        &self,
        position: [u64; 5],
        reading: u64,
        total: u64,
        decode: impl FnOnce() -> Result<Decoded>,
    ) -> Result<Decoded> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.clock += 1;
        let mut entry = state.entries.remove(&position).unwrap_or_else(|| Entry {
            chunk: Arc::default(),
            unread: total,
            last_use: 0,
        });
        state.by_last_use.remove(&entry.last_use);
        entry.unread = entry.unread.saturating_sub(reading);
        entry.last_use = state.clock;
        let chunk = entry.chunk.clone();
        if entry.unread > 0 {
            state.by_last_use.insert(entry.last_use, position);
            state.entries.insert(position, entry);
        }
        while state.entries.len() > self.capacity.max(1)
            && let Some((_, oldest)) = state.by_last_use.pop_first()
        {
            state.entries.remove(&oldest);
        }
        drop(state);
        chunk.get_or_init(decode).clone()
    }
}
