//! Counting voxels by their values.

use crate::foreground::keying;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::{DataType, Scalar, with_scalar};
use serde::{Deserialize, Serialize};

/// A range of [`key`](crate::foreground::key)s, with both ends, cut into bins of `2^shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct KeyBins {
    pub first: u64,
    pub last: u64,
    pub shift: u32,
}

impl KeyBins {
    /// The finest bins of a range that are at most `2^bits`.
    pub fn over([first, last]: [u64; 2], bits: u32) -> Self {
        Self { first, last, shift: (u64::BITS - bits).saturating_sub((last - first).leading_zeros()) }
    }

    /// The number of bins.
    pub fn count(&self) -> usize {
        ((self.last - self.first) >> self.shift) as usize + 1
    }

    /// The first and the last key of a bin.
    pub fn keys_of(&self, bin: usize) -> [u64; 2] {
        let first = self.first + ((bin as u64) << self.shift);
        [first, self.last.min(first.saturating_add((1 << self.shift) - 1))]
    }
}

/// What is counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bins {
    /// The bins of some ranges, one range after another.
    Keys(Vec<KeyBins>),
    /// The values from each of these ascending edges to the next. The last bin has its end too.
    Edges(Vec<f64>),
}

impl Bins {
    /// The number of bins.
    pub fn count(&self) -> usize {
        match self {
            Self::Keys(ranges) => ranges.iter().map(KeyBins::count).sum(),
            Self::Edges(edges) => edges.len() - 1,
        }
    }
}

/// The voxels seen so far, but for NaN.
#[derive(Clone, Debug)]
pub struct Tally {
    /// How many are in each bin.
    pub counts: Vec<u64>,
    /// The least key of all; `u64::MAX` if there are none.
    pub least: u64,
    /// The greatest, or 0.
    pub greatest: u64,
}

impl Tally {
    /// One without voxels.
    pub fn new(bins: &Bins) -> Self {
        Self { counts: vec![0; bins.count()], least: u64::MAX, greatest: 0 }
    }

    /// Counts each of some voxels a number of `times`.
    pub fn add(&mut self, bins: &Bins, dtype: DataType, bytes: &[u8], times: u64) {
        with_scalar!(dtype, T => self.add_as::<T>(bins, dtype, bytes, times));
    }

    fn add_as<T: Scalar>(&mut self, bins: &Bins, dtype: DataType, bytes: &[u8], times: u64) {
        let numbers = || T::all(bytes).filter(|voxel| !T::FLOAT || !voxel.to_f64().is_nan());
        let key = keying(dtype);
        let keys = || numbers().map(|voxel| key(voxel.to_bits()));
        let widen = |[least, greatest]: [u64; 2], key: u64| [least.min(key), greatest.max(key)];
        [self.least, self.greatest] = keys().fold([self.least, self.greatest], widen);
        match bins {
            Bins::Keys(ranges) => {
                let mut rest = &mut self.counts[..];
                for range in ranges {
                    let counts = rest.split_off_mut(..range.count()).unwrap_or_default();
                    let inside = keys()
                        .map(|key| key.wrapping_sub(range.first))
                        .filter(|&past| past <= range.last - range.first);
                    inside.for_each(|past| counts[(past >> range.shift) as usize] += times);
                }
            }
            Bins::Edges(edges) => {
                let last = edges.len() - 2;
                let bins_per_unit = (last + 1) as f64 / (edges[last + 1] - edges[0]);
                for value in numbers().map(T::to_f64) {
                    // The edges are rounded, so this is only a good guess.
                    let mut bin = (((value - edges[0]) * bins_per_unit) as usize).min(last);
                    if value < edges[bin] || bin < last && value >= edges[bin + 1] {
                        bin = edges[1..=last].partition_point(|&edge| edge <= value);
                    }
                    self.counts[bin] += times;
                }
            }
        }
    }

    /// Appends the range and the bins that have voxels.
    pub fn put(&self, record: &mut Vec<u8>) {
        record.fixed(self.least);
        record.fixed(self.greatest);
        let mut before = 0;
        for (bin, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            record.varints([(bin - std::mem::replace(&mut before, bin)) as u64, count]);
        }
    }

    /// Adds what [`Self::put`] wrote.
    ///
    /// # Errors
    /// If that had other bins.
    pub fn add_put(&mut self, mut take: Take) -> Result<()> {
        self.least = self.least.min(take.fixed()?);
        self.greatest = self.greatest.max(take.fixed()?);
        let mut bin = 0;
        while !take.0.is_empty() {
            bin += take.below((self.counts.len() - bin) as u64)? as usize;
            self.counts[bin] += take.varint()?;
        }
        Ok(())
    }
}
