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
    /// The smallest and the largest [`key`].
    min_key: u64,
    max_key: u64,
    values: Sum,
    squares: Sum,
    /// The values' products with z, y and x.
    weighted: [Sum; 3],
}

impl Default for Intensity {
    fn default() -> Self {
        let zero = Sum::default();
        Self { voxels: 0, min_key: u64::MAX, max_key: 0, values: zero, squares: zero, weighted: [zero; 3] }
    }
}

/// The sums over a stretch of a row.
#[derive(Default)]
struct StretchSums {
    values: Sum,
    squares: Sum,
    /// The values' products with their place in the stretch.
    weighted: Sum,
}

impl StretchSums {
    /// For integers of at most 16 bits. A run is shorter than 2^17, so their sums fit in 64.
    #[inline]
    fn of_small_integers<T: Scalar>(bytes: &[u8]) -> Self {
        let mut values = 0_i64;
        let mut squares = 0_i64;
        let mut weighted = 0_i64;
        for (x, voxel) in (0..).zip(T::all(bytes)) {
            let value = voxel.to_i128() as i64;
            values += value;
            squares += value * value;
            weighted += value * x;
        }
        let exact = |sum: i64| Sum::of_integer(sum.into());
        Self { values: exact(values), squares: exact(squares), weighted: exact(weighted) }
    }

    #[inline]
    fn of_any<T: Scalar>(bytes: &[u8]) -> Self {
        let mut sums = Self::default();
        for (x, voxel) in (0..).zip(T::all(bytes)) {
            let x = f64::from(x);
            if T::FLOAT && T::SIZE <= 4 {
                // These products are exact in f64.
                let value = voxel.to_f64();
                sums.values += Sum(value, 0.0);
                sums.squares += Sum(value * value, 0.0);
                sums.weighted += Sum(value * x, 0.0);
            } else {
                let value = Sum::of_voxel(voxel);
                sums.values += value;
                sums.squares += value * value;
                sums.weighted += value * Sum(x, 0.0);
            }
        }
        sums
    }
}

impl Intensity {
    /// Adds a stretch of a row, whose first voxel is at `at`.
    #[inline]
    pub(super) fn add<T: Scalar>(&mut self, dtype: DataType, bytes: &[u8], at: Index) {
        let is_small = T::SIZE <= 2 && !T::FLOAT;
        let sums = if is_small { StretchSums::of_small_integers::<T>(bytes) } else { StretchSums::of_any::<T>(bytes) };
        let mut weighted = at.map(|index| sums.values * Sum(index as f64, 0.0));
        weighted[2] += sums.weighted;
        let widen = |[min, max]: [u64; 2], key: u64| [min.min(key), max.max(key)];
        let [min_key, max_key] = T::all(bytes).map(|voxel| key(dtype, voxel.to_bits())).fold([u64::MAX, 0], widen);
        let voxels = (bytes.len() / T::SIZE) as u64;
        self.combine(&Self { voxels, min_key, max_key, values: sums.values, squares: sums.squares, weighted });
    }

    #[inline]
    fn combine(&mut self, other: &Self) {
        self.voxels += other.voxels;
        self.min_key = self.min_key.min(other.min_key);
        self.max_key = self.max_key.max(other.max_key);
        self.values += other.values;
        self.squares += other.squares;
        for axis in 0..3 {
            self.weighted[axis] += other.weighted[axis];
        }
    }

    pub(super) fn encode(&self, record: &mut Vec<u8>) {
        record.varints([self.voxels, self.min_key, self.max_key]);
        self.values.encode(record);
        self.squares.encode(record);
        for sum in self.weighted {
            sum.encode(record);
        }
    }

    /// Adds what [`Self::encode`] wrote, which must count fewer voxels than `voxel_limit`.
    pub(super) fn add_encoded(&mut self, take: &mut Take, voxel_limit: u64) -> Result<()> {
        self.combine(&Self {
            voxels: take.below(voxel_limit)?,
            min_key: take.varint()?,
            max_key: take.varint()?,
            values: Sum::decode(take)?,
            squares: Sum::decode(take)?,
            weighted: [Sum::decode(take)?, Sum::decode(take)?, Sum::decode(take)?],
        });
        Ok(())
    }

    /// The bits of the smallest and the largest value. `None` if there is none, or one is NaN.
    pub fn range(&self, dtype: DataType) -> Option<[u64; 2]> {
        let range = [self.min_key, self.max_key].map(|key| bits_of(dtype, key));
        (self.voxels > 0 && !range.iter().any(|&end| dtype.float(end).is_nan())).then_some(range)
    }

    /// The sum of the values.
    pub fn sum(&self) -> Sum {
        self.values
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.sum().value() / self.voxels as f64
    }

    /// The population standard deviation.
    pub fn deviation(&self) -> f64 {
        let spread = (self.squares * Sum(self.voxels as f64, 0.0) - self.sum() * self.sum()).value();
        let is_flat = spread < 0.0 || self.min_key == self.max_key && spread.is_finite();
        if is_flat { 0.0 } else { spread.sqrt() / self.voxels as f64 }
    }

    /// The mean index along an axis, weighted by the values.
    pub fn weighted_mean(&self, axis: usize) -> f64 {
        self.weighted[axis].value() / self.sum().value()
    }
}
