//! Which values are foreground.
//!
//! Every rule is reduced to one range of order-preserving integer keys, so that one vector loop serves all types.

use segtools_grid::DataType;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A number as the user wrote it. NumPy compares integers exactly, and floats after rounding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bound {
    /// Written without a point or exponent.
    Integer(i64),
    /// Likewise, and too large for an `i64`.
    Large(u64),
    /// Anything else.
    Float(f64),
}

impl std::str::FromStr for Bound {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.trim();
        if let Ok(integer) = text.parse() {
            return Ok(Self::Integer(integer));
        }
        if let Ok(large) = text.parse() {
            return Ok(Self::Large(large));
        }
        text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::Float).ok_or(())
    }
}

impl Bound {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Large(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Whether a voxel is at least this number. A float array rounds the number to its own type first.
    fn is_reached_by(self, dtype: DataType, bits: u64) -> bool {
        match self {
            _ if dtype.is_float() => dtype.float(bits) >= dtype.float(dtype.float_bits(self.to_f64())),
            Self::Integer(bound) => dtype.integer(bits) >= bound.into(),
            Self::Large(bound) => dtype.integer(bits) >= bound.into(),
            Self::Float(bound) => dtype.float(bits) >= bound,
        }
    }
}

/// A test of voxels of one type. NaN never passes.
#[derive(Clone, Copy, Debug)]
pub struct Foreground {
    pub(crate) dtype: DataType,
    /// The first key of the range; for integers, that key's bits.
    pub(crate) low: u64,
    /// The last key less the first.
    pub(crate) span: u64,
    /// Whether the foreground lies outside the range.
    pub(crate) outside: bool,
    /// The largest magnitude that is a number: the bits of infinity.
    pub(crate) infinity: u64,
}

impl Foreground {
    /// Passes every value but 0.
    pub fn nonzero(dtype: DataType) -> Self {
        Self::new(dtype, None, None, false)
    }

    /// Passes `min <= value < max`, or with neither `value != 0`. `invert` passes the other numbers.
    pub fn new(dtype: DataType, min: Option<Bound>, max: Option<Bound>, invert: bool) -> Self {
        let infinity = if dtype.is_float() { dtype.float_bits(f64::INFINITY) } else { 0 };
        let numbers = keys_of_numbers(dtype, infinity);
        let first_where = |holds: &dyn Fn(u64) -> bool| first_key_where(dtype, numbers.clone(), holds);
        let reaching = |bound: Bound| first_where(&|bits| bound.is_reached_by(dtype, bits));
        let has_bounds = min.is_some() || max.is_some();
        // Without bounds the range holds the zeros, and the foreground lies outside it.
        let keys = if has_bounds {
            min.map_or(numbers.start, reaching)..max.map_or(numbers.end, reaching)
        } else {
            reaching(Bound::Integer(0))..first_where(&|bits| dtype.float(bits) > 0.0)
        };
        let outside = if has_bounds { invert } else { !invert };
        if keys.is_empty() {
            // A span cannot be empty, so this takes what lies outside all keys.
            return Self { dtype, low: 0, span: all_bits(dtype), outside: !outside, infinity };
        }
        let low = if dtype.is_float() { keys.start as u64 } else { bits_of(dtype, keys.start as u64) };
        Self { dtype, low, span: (keys.end - 1 - keys.start) as u64, outside, infinity }
    }

    /// Tests a voxel, given as its zero-extended bits.
    #[inline]
    pub fn contains(&self, bits: u64) -> bool {
        let is_float = self.dtype.is_float();
        let key = if is_float { key(self.dtype, bits) } else { bits };
        let is_number = !is_float || bits & !sign_bit(self.dtype) <= self.infinity;
        let is_in_range = key.wrapping_sub(self.low) & all_bits(self.dtype) <= self.span;
        is_number && is_in_range != self.outside
    }
}

/// The keys of all values but NaN. The end may be 2^64.
fn keys_of_numbers(dtype: DataType, infinity: u64) -> Range<u128> {
    if dtype.is_float() {
        let minus_infinity = infinity | sign_bit(dtype);
        u128::from(key(dtype, minus_infinity))..u128::from(key(dtype, infinity)) + 1
    } else {
        0..u128::from(all_bits(dtype)) + 1
    }
}

/// Bisects `keys` for the first whose voxel passes a test that all later ones pass too. Their end if there is none.
fn first_key_where(dtype: DataType, mut keys: Range<u128>, holds: &dyn Fn(u64) -> bool) -> u128 {
    while !keys.is_empty() {
        let middle = keys.start.midpoint(keys.end);
        if holds(bits_of(dtype, middle as u64)) {
            keys.end = middle;
        } else {
            keys.start = middle + 1;
        }
    }
    keys.start
}

#[inline]
fn all_bits(dtype: DataType) -> u64 {
    u64::MAX >> (64 - 8 * dtype.size())
}

#[inline]
fn sign_bit(dtype: DataType) -> u64 {
    if dtype.is_float() || dtype.is_signed() { 1 << (8 * dtype.size() - 1) } else { 0 }
}

/// An integer that sorts as the voxel's value does.
#[inline]
pub fn key(dtype: DataType, bits: u64) -> u64 {
    keying(dtype)(bits)
}

/// [`key`] for a loop over many voxels.
#[inline]
pub(crate) fn keying(dtype: DataType) -> impl Fn(u64) -> u64 + Copy {
    let sign = sign_bit(dtype);
    let flipped_if_negative = if dtype.is_float() { all_bits(dtype) } else { sign };
    move |bits| bits ^ if bits & sign != 0 { flipped_if_negative } else { sign }
}

/// The voxel that has a [`key`].
#[inline]
pub fn bits_of(dtype: DataType, key: u64) -> u64 {
    let is_negative_float = dtype.is_float() && key & sign_bit(dtype) == 0;
    key ^ if is_negative_float { all_bits(dtype) } else { sign_bit(dtype) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_16_bit_values(dtype: DataType, min: Option<f64>, max: Option<f64>, invert: bool) {
        let foreground = Foreground::new(dtype, min.map(Bound::Float), max.map(Bound::Float), invert);
        let rounded = |bound: f64| if dtype.is_float() { half::f16::from_f64(bound).to_f64() } else { bound };
        for bits in (0..=0xffff).step_by(3).chain([0x7c00, 0xfc00, 0x8000, 1]) {
            let value = dtype.float(bits);
            let inside = match (min, max) {
                (None, None) => value != 0.0,
                _ => min.is_none_or(|min| value >= rounded(min)) && max.is_none_or(|max| value < rounded(max)),
            };
            assert_eq!(foreground.contains(bits), !value.is_nan() && inside != invert, "{value} {min:?} {max:?}");
        }
    }

    #[test]
    fn every_16_bit_value_is_compared_as_a_number() {
        let bounds = [None, Some(-3.5), Some(0.0), Some(0.5), Some(7.0), Some(1e9), Some(-1e9)];
        for dtype in [DataType::Uint16, DataType::Int16, DataType::Float16] {
            for min in bounds {
                for max in bounds {
                    check_16_bit_values(dtype, min, max, false);
                    check_16_bit_values(dtype, min, max, true);
                }
            }
        }
    }

    #[test]
    fn bounds_are_rounded_as_numpy_rounds_them() {
        let at_least = |dtype, bound| Foreground::new(dtype, Some(bound), None, false);
        assert!(at_least(DataType::Float32, Bound::Float(0.7)).contains(u64::from(0.7_f32.to_bits())));
        let odd = (1_u64 << 53) + 1;
        assert!(at_least(DataType::Uint64, Bound::Large(odd)).contains(odd));
        assert!(!at_least(DataType::Uint64, Bound::Large(odd)).contains(odd - 1));
    }
}
