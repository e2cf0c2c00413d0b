//! The range and mean of many voxels.

use crate::foreground::{bits_of, key};
use crate::sum::Sum;
use segtools_grid::{DataType, Scalar, with_scalar};

/// Statistics of the voxels seen so far. NaN counts as not 0, and is left out of the range and the mean.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The number of voxels.
    pub voxels: u64,
    /// The number that are not 0.
    pub nonzero: u64,
    /// The number that are not NaN.
    numbers: u64,
    sum: Sum,
    /// The smallest and largest [`key`].
    keys: Option<[u64; 2]>,
}

impl Summary {
    /// Adds voxels.
    pub fn add(&mut self, dtype: DataType, bytes: &[u8]) {
        *self = self.combined(&with_scalar!(dtype, T => Self::of::<T>(dtype, bytes)));
    }

    fn of<T: Scalar>(dtype: DataType, bytes: &[u8]) -> Self {
        let numbers = || T::all(bytes).filter(|voxel| !T::FLOAT || !voxel.to_f64().is_nan());
        let range = numbers().next().map(|first| {
            numbers().fold([first; 2], |[min, max], voxel| {
                [if voxel < min { voxel } else { min }, if voxel > max { voxel } else { max }]
            })
        });
        let sum = if T::FLOAT {
            numbers().fold(Sum::default(), |sum, voxel| sum + Sum(voxel.to_f64(), 0.0))
        } else {
            Sum::of_integer(numbers().map(T::to_i128).sum())
        };
        Self {
            voxels: T::all(bytes).len() as u64,
            nonzero: T::all(bytes).filter(|&voxel| voxel != T::default()).count() as u64,
            numbers: numbers().count() as u64,
            sum,
            keys: range.map(|range| range.map(|end| key(dtype, end.to_bits()))),
        }
    }

    /// Adds one value `count` times.
    pub fn add_repeated(&mut self, dtype: DataType, bits: u64, count: u64) {
        if count == 0 {
            return;
        }
        let mut one = Self::default();
        one.add(dtype, &bits.to_le_bytes()[..dtype.size()]);
        let repeated = Self {
            voxels: count,
            nonzero: one.nonzero * count,
            numbers: one.numbers * count,
            sum: one.sum * Sum::of_integer(count.into()),
            keys: one.keys,
        };
        *self = self.combined(&repeated);
    }

    /// The statistics of both sets of voxels.
    pub fn combined(&self, other: &Self) -> Self {
        let keys = match (self.keys, other.keys) {
            (Some([our_min, our_max]), Some([their_min, their_max])) => {
                Some([our_min.min(their_min), our_max.max(their_max)])
            }
            (ours, theirs) => ours.or(theirs),
        };
        Self {
            voxels: self.voxels + other.voxels,
            nonzero: self.nonzero + other.nonzero,
            numbers: self.numbers + other.numbers,
            sum: self.sum + other.sum,
            keys,
        }
    }

    /// The bits of the smallest and the largest value.
    pub fn range(&self, dtype: DataType) -> Option<[u64; 2]> {
        self.keys.map(|keys| keys.map(|key| bits_of(dtype, key)))
    }

    /// The mean, or NaN if there are no numbers.
    pub fn mean(&self) -> f64 {
        self.sum.value() / self.numbers as f64
    }
}
