//! Sums with twice the precision of `f64`.

use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::Scalar;
use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Mul, Sub};

/// The sum of two `f64`s, the second far smaller. Sums of integers are exact up to about 2^100, and those of floats
/// are so nearly exact that the order of the terms does not show once they are rounded to `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum(pub f64, pub f64);

impl Sum {
    /// An integer of up to 106 bits, exactly.
    #[inline]
    pub fn of_integer(value: i128) -> Self {
        match i64::try_from(value) {
            Ok(small) if small.unsigned_abs() < 1 << 53 => Self(small as f64, 0.0),
            _ => Self(value as f64, (value - value as f64 as i128) as f64),
        }
    }

    /// A voxel's value, exactly.
    #[inline]
    pub fn of_voxel<T: Scalar>(voxel: T) -> Self {
        if T::FLOAT || T::SIZE <= 4 { Self(voxel.to_f64(), 0.0) } else { Self::of_integer(voxel.to_i128()) }
    }

    /// The exact product.
    #[inline]
    pub fn of_product(a: f64, b: f64) -> Self {
        Self(a * b, libm::fma(a, b, -(a * b)))
    }

    /// The nearest `f64`.
    #[inline]
    pub fn value(self) -> f64 {
        if self.0.is_finite() { self.0 + self.1 } else { self.0 }
    }

    /// The bytes of each part are reversed, so that the zeros that end a round number's mantissa take no room.
    #[inline]
    pub(crate) fn encode(self, record: &mut Vec<u8>) {
        record.varint(self.0.to_bits().swap_bytes());
        record.varint(self.1.to_bits().swap_bytes());
    }

    #[inline]
    pub(crate) fn decode(take: &mut Take) -> Result<Self> {
        let large = f64::from_bits(take.varint()?.swap_bytes());
        let small = f64::from_bits(take.varint()?.swap_bytes());
        Ok(Self(large, small))
    }

    fn normalised(self) -> Self {
        if self.0.is_finite() { Self(self.0, 0.0) + Self(self.1, 0.0) } else { self }
    }
}

impl Add for Sum {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let rounded = self.0 + other.0;
        let other_part = rounded - self.0;
        let lost = (self.0 - (rounded - other_part)) + (other.0 - other_part);
        Self(rounded, self.1 + (other.1 + lost))
    }
}

impl AddAssign for Sum {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Sum {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self(-other.0, -other.1)
    }
}

impl Mul for Sum {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let a = self.normalised();
        let b = other.normalised();
        let Self(rounded, lost) = Self::of_product(a.0, b.0);
        Self(rounded, lost + (a.0 * b.1 + a.1 * b.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost_to_cancellation() {
        let large = Sum::of_integer((1 << 90) + 1);
        assert_eq!((large + Sum(0.5, 0.0) - Sum::of_integer(1 << 90)).value(), 1.5);
        let odd = Sum::of_integer((1 << 40) + 1);
        assert_eq!((odd * odd - Sum::of_integer((1 << 80) + (1 << 41))).value(), 1.0);
    }
}
