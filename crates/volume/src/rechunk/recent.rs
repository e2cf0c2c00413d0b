//! A map that forgets its oldest entries.

use rustc_hash::FxHashMap;

/// The entries are in two generations, of which the older is dropped whole.
pub(super) struct Recent<T> {
    newer: FxHashMap<u64, T>,
    older: FxHashMap<u64, T>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { newer: FxHashMap::default(), older: FxHashMap::default() }
    }
}

impl<T> Recent<T> {
    pub fn get(&self, key: u64) -> Option<&T> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    /// Adds an entry, and keeps at least the latest `kept`. Returns whether that has ended a generation.
    pub fn insert(&mut self, key: u64, value: T, kept: usize) -> bool {
        self.newer.insert(key, value);
        let is_full = self.newer.len() >= kept;
        if is_full {
            self.older = std::mem::take(&mut self.newer);
        }
        is_full
    }
}
