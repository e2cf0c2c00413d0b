//! Short stand-ins for a box's labels, which sort as the labels do.

use crate::foreground::key;
use rustc_hash::FxHashMap;
use segtools_grid::{DataType, Runs};

/// The ranks of some runs' values, from 1. The background has the rank 0.
#[derive(Default)]
pub(crate) struct Ranking {
    /// The rank of each run.
    pub of_runs: Vec<u32>,
    /// The label of each rank less one.
    pub labels: Vec<u64>,
    ranks: FxHashMap<u64, u32>,
}

impl Ranking {
    /// What a run takes if every fourth has a label of its own.
    pub const BYTES_PER_RUN: u64 = 16;

    pub fn rank(&mut self, runs: &Runs, dtype: DataType) {
        self.ranks.clear();
        self.ranks.extend(runs.values.chunk_by(u64::eq).map(|same| (same[0], 0)));
        self.labels.clear();
        self.labels.extend(self.ranks.keys());
        self.labels.sort_unstable_by_key(|&label| key(dtype, label));
        for (&label, rank) in self.labels.iter().zip(1..) {
            self.ranks.insert(label, rank);
        }
        self.of_runs.clear();
        self.of_runs.extend(runs.values.iter().map(|label| self.ranks[label]));
    }

    /// The rank of a label, if the runs have it.
    pub fn find(&self, label: u64) -> Option<u32> {
        self.ranks.get(&label).copied()
    }

    pub fn label(&self, rank: u32) -> u64 {
        self.labels[rank as usize - 1]
    }
}
