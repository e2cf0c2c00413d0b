//! Runs at half their size, for keeping many boxes in memory.

use crate::Runs;

/// A copy of [`Runs`] whose box is at most [`Self::WIDEST`] wide, and whose values fit in 32 bits.
#[derive(Debug)]
pub struct PackedRuns {
    dims: [usize; 3],
    rows: Vec<u32>,
    starts: Vec<u16>,
    ends: Vec<u16>,
    values: Vec<u32>,
}

impl PackedRuns {
    /// The greatest extent along x.
    pub const WIDEST: u64 = u16::MAX as u64;

    /// Copies runs that are within the limits.
    pub fn new(runs: &Runs) -> Self {
        debug_assert!(runs.dims[2] as u64 <= Self::WIDEST && runs.values.iter().all(|&value| value >> 32 == 0));
        let narrow = |places: &[u32]| places.iter().map(|&x| x as u16).collect();
        Self {
            dims: runs.dims,
            rows: runs.rows.clone(),
            starts: narrow(&runs.starts),
            ends: narrow(&runs.ends),
            values: runs.values.iter().map(|&value| value as u32).collect(),
        }
    }

    /// Replaces `runs` by these.
    pub fn unpack(&self, runs: &mut Runs) {
        runs.reset(self.dims);
        runs.rows.clone_from(&self.rows);
        runs.starts.extend(self.starts.iter().map(|&x| u32::from(x)));
        runs.ends.extend(self.ends.iter().map(|&x| u32::from(x)));
        runs.values.extend(self.values.iter().map(|&value| u64::from(value)));
    }
}
