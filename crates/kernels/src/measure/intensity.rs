//! Sums of an image's values over an object.

use crate::foreground::{bits_of, key};
use crate::sum::Sum;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::{DataType, Index, Scalar};

/// One channel's sums over the voxels that the image covers.
#[derive(Clone, Copy, Debug)]
pub struct Intensity {
    voxels: u64,
    /// The smallest and largest [`key`].
    keys: [u64; 2],
    /// The values, their squares, and their products with z, y and x.
    sums: [Sum; 5],
}

impl Default for Intensity {
    fn default() -> Self {
        Self { voxels: 0, keys: [u64::MAX, 0], sums: [Sum::default(); 5] }
    }
}

impl Intensity {
    /// Adds a stretch of a row, whose first voxel is at `at`.
    #[inline]
    pub(super) fn add<T: Scalar>(&mut self, dtype: DataType, bytes: &[u8], at: Index) {
        let [sum, squares, along] = if T::SIZE <= 2 && !T::FLOAT {
            // A run is shorter than 2^17, so these fit.
            let add = |[sum, squares, along]: [i64; 3], (x, value): (i64, i64)| {
                [sum + value, squares + value * value, along + value * x]
            };
            (0..)
                .zip(T::all(bytes).map(|voxel| voxel.to_i128() as i64))
                .fold([0; 3], add)
                .map(|sum| Sum::of_integer(sum.into()))
        } else {
            (0..).zip(T::all(bytes)).fold([Sum::default(); 3], |[sum, squares, along], (x, voxel)| {
                let (value, x) = (voxel.to_f64(), f64::from(x));
                if T::FLOAT && T::SIZE <= 4 {
                    // These products are exact in f64.
                    return [sum + Sum(value, 0.0), squares + Sum(value * value, 0.0), along + Sum(value * x, 0.0)];
                }
                let value = if T::FLOAT { Sum(value, 0.0) } else { Sum::of_integer(voxel.to_i128()) };
                [sum + value, squares + value * value, along + value * Sum(x, 0.0)]
            })
        };
        let [z, y, x] = at.map(|index| sum * Sum(index as f64, 0.0));
        let widen = |[min, max]: [u64; 2], key: u64| [min.min(key), max.max(key)];
        let keys = T::all(bytes).map(|voxel| key(dtype, voxel.to_bits())).fold([u64::MAX, 0], widen);
        self.combine(&Self { voxels: (bytes.len() / T::SIZE) as u64, keys, sums: [sum, squares, z, y, x + along] });
    }

    #[inline]
    fn combine(&mut self, other: &Self) {
        self.voxels += other.voxels;
        self.keys = [self.keys[0].min(other.keys[0]), self.keys[1].max(other.keys[1])];
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, other)| *sum += other);
    }

    pub(super) fn encode(&self, record: &mut Vec<u8>) {
        [self.voxels, self.keys[0], self.keys[1]].into_iter().for_each(|number| record.varint(number));
        // Reversed, the zeros that end a round number's mantissa take no room.
        self.sums.iter().flat_map(|sum| [sum.0, sum.1]).for_each(|part| record.varint(part.to_bits().swap_bytes()));
    }

    pub(super) fn add_encoded(&mut self, take: &mut Take, voxel_limit: u64) -> Result<()> {
        let mut other =
            Self { voxels: take.below(voxel_limit)?, keys: [take.varint()?, take.varint()?], ..Self::default() };
        for sum in &mut other.sums {
            *sum = Sum(f64::from_bits(take.varint()?.swap_bytes()), f64::from_bits(take.varint()?.swap_bytes()));
        }
        self.combine(&other);
        Ok(())
    }

    /// The bits of the smallest and the largest value. `None` if there is none, or one is NaN.
    pub fn range(&self, dtype: DataType) -> Option<[u64; 2]> {
        let range = self.keys.map(|key| bits_of(dtype, key));
        (self.voxels > 0 && !range.iter().any(|&end| dtype.float(end).is_nan())).then_some(range)
    }

    /// The sum of the values.
    pub fn sum(&self) -> Sum {
        self.sums[0]
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.sum().value() / self.voxels as f64
    }

    /// The population standard deviation.
    pub fn deviation(&self) -> f64 {
        let spread = (self.sums[1] * Sum(self.voxels as f64, 0.0) - self.sum() * self.sum()).value();
        let is_flat = spread < 0.0 || self.keys[0] == self.keys[1] && spread.is_finite();
        if is_flat { 0.0 } else { spread.sqrt() / self.voxels as f64 }
    }

    /// The mean index along an axis, weighted by the values.
    pub fn weighted_mean(&self, axis: usize) -> f64 {
        self.sums[2 + axis].value() / self.sum().value()
    }
}
