//! Element types.

use half::f16;
use segtools_base::{Error, Result, error};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// The type of a volume's voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DataType {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Float16,
    Float32,
    Float64,
}

/// How a type is named and stored.
struct Description {
    dtype: DataType,
    /// As in Zarr v3.
    name: &'static str,
    /// NumPy's letter.
    kind: char,
    size: usize,
}

/// In the order of [`DataType`].
const TYPES: [Description; 12] = [
    Description { dtype: DataType::Bool, name: "bool", kind: 'b', size: 1 },
    Description { dtype: DataType::Uint8, name: "uint8", kind: 'u', size: 1 },
    Description { dtype: DataType::Uint16, name: "uint16", kind: 'u', size: 2 },
    Description { dtype: DataType::Uint32, name: "uint32", kind: 'u', size: 4 },
    Description { dtype: DataType::Uint64, name: "uint64", kind: 'u', size: 8 },
    Description { dtype: DataType::Int8, name: "int8", kind: 'i', size: 1 },
    Description { dtype: DataType::Int16, name: "int16", kind: 'i', size: 2 },
    Description { dtype: DataType::Int32, name: "int32", kind: 'i', size: 4 },
    Description { dtype: DataType::Int64, name: "int64", kind: 'i', size: 8 },
    Description { dtype: DataType::Float16, name: "float16", kind: 'f', size: 2 },
    Description { dtype: DataType::Float32, name: "float32", kind: 'f', size: 4 },
    Description { dtype: DataType::Float64, name: "float64", kind: 'f', size: 8 },
];

impl DataType {
    /// The type of a NumPy kind letter and a size in bytes.
    pub fn from_kind(kind: char, size: usize) -> Option<Self> {
        TYPES.iter().find(|entry| entry.kind == kind && entry.size == size).map(|entry| entry.dtype)
    }

    /// NumPy's letter for the kind: `b`, `u`, `i` or `f`.
    #[inline]
    pub fn kind(self) -> char {
        TYPES[self as usize].kind
    }

    /// Bytes for each voxel.
    #[inline]
    pub fn size(self) -> usize {
        TYPES[self as usize].size
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        self.kind() == 'f'
    }

    /// Whether this is a signed integer type.
    #[inline]
    pub fn is_signed(self) -> bool {
        self.kind() == 'i'
    }

    /// The largest id up to which the type holds every id exactly.
    pub fn max_id(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::Float16 => 1 << 11,
            Self::Float32 => 1 << 24,
            Self::Float64 => 1 << 53,
            _ => u64::MAX >> (64 - 8 * self.size() + usize::from(self.is_signed())),
        }
    }

    /// The integer that a voxel's zero-extended bits stand for.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        if self.is_signed() { i128::from((bits << unused) as i64 >> unused) } else { i128::from(bits) }
    }

    /// The number that a voxel's zero-extended bits stand for.
    #[inline]
    pub fn float(self, bits: u64) -> f64 {
        match self {
            Self::Float16 => f16::from_bits(bits as u16).to_f64(),
            Self::Float32 => f64::from(f32::from_bits(bits as u32)),
            Self::Float64 => f64::from_bits(bits),
            _ => self.integer(bits) as f64,
        }
    }

    /// The zero-extended bits of an integer, which wraps if it does not fit.
    pub fn integer_bits(self, value: i128) -> u64 {
        if self.is_float() {
            self.float_bits(value as f64)
        } else {
            value as u64 & (u64::MAX >> (64 - 8 * self.size()))
        }
    }

    /// The same for an integer type, and `None` if the value does not fit.
    #[inline]
    pub fn exact_bits(self, value: i128) -> Option<u64> {
        let bits = self.integer_bits(value);
        (self.integer(bits) == value).then_some(bits)
    }

    /// The zero-extended bits of a number, cast as NumPy casts.
    pub fn float_bits(self, value: f64) -> u64 {
        match self {
            Self::Float16 => u64::from(f16::from_f64(value).to_bits()),
            Self::Float32 => u64::from((value as f32).to_bits()),
            Self::Float64 => value.to_bits(),
            _ => self.integer_bits(value as i128),
        }
    }
}

/// A result of arithmetic as it is stored. Which of the many NaNs that gives depends on the processor, so all become
/// the same one.
#[inline(always)]
pub fn with_one_nan<T: Scalar>(value: T) -> T {
    let is_nan = value.partial_cmp(&value).is_none();
    // The compiler may take one NaN for another, but leaves their bits alone.
    let bits = if is_nan { T::from_f64(f64::NAN).to_bits() } else { value.to_bits() };
    T::at(&bits.to_le_bytes(), 0)
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(TYPES[*self as usize].name)
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = TYPES.iter().find(|entry| entry.name == name).map(|entry| entry.dtype);
        found.ok_or_else(|| {
            error!(
                Usage,
                "the element type {name} is not supported; use bool, (u)int8 to (u)int64 or float16 to float64"
            )
        })
    }
}

/// A Rust number that voxels are read as. Booleans are read as `u8`.
pub trait Scalar: Copy + PartialOrd + Default + Send + Sync + 'static {
    /// Bytes for each voxel.
    const SIZE: usize;
    /// Whether this is a floating-point type.
    const FLOAT: bool;

    /// Reads the voxels in `bytes`, which need not be aligned.
    fn all(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self>;
    /// Reads the voxel at `index`.
    fn at(bytes: &[u8], index: usize) -> Self;
    /// Writes the voxel to `bytes`, which has its size.
    fn put(self, bytes: &mut [u8]);
    /// The zero-extended bits.
    #[inline]
    fn to_bits(self) -> u64 {
        let mut bytes = [0; 8];
        self.put(&mut bytes[..Self::SIZE]);
        u64::from_le_bytes(bytes)
    }
    /// The nearest `f32`.
    fn to_f32(self) -> f32;
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
    /// The exact value of an integer type.
    fn to_i128(self) -> i128;
    /// The nearest value, saturating.
    fn from_f64(value: f64) -> Self;
    /// The value of an integer that fits.
    fn from_i128(value: i128) -> Self;
}

macro_rules! scalars {
    ($($type:ty, $float:literal, $widen:expr, $narrow:expr;)+) => {$(
        impl Scalar for $type {
            const SIZE: usize = size_of::<$type>();
            const FLOAT: bool = $float;

            #[inline]
            fn all(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self> {
                bytes.as_chunks().0.iter().map(|&voxel| Self::from_le_bytes(voxel))
            }
            #[inline]
            fn at(bytes: &[u8], index: usize) -> Self {
                Self::from_le_bytes(bytes.as_chunks().0[index])
            }
            #[inline]
            fn put(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
            #[inline]
            fn to_f32(self) -> f32 {
                $widen(self) as f32
            }
            #[inline]
            fn to_f64(self) -> f64 {
                $widen(self) as f64
            }
            #[inline]
            fn to_i128(self) -> i128 {
                $widen(self) as i128
            }
            #[inline]
            fn from_f64(value: f64) -> Self {
                $narrow(value as _)
            }
            #[inline]
            fn from_i128(value: i128) -> Self {
                $narrow(value as _)
            }
        }
    )+};
    ($($type:ty: $float:literal),+) => {
        scalars!($($type, $float, std::convert::identity::<$type>, std::convert::identity::<$type>;)+);
    };
}

scalars!(u8: false, u16: false, u32: false, u64: false, i8: false, i16: false, i32: false, i64: false);
scalars!(f32: true, f64: true);
scalars!(f16, true, f16::to_f32, f16::from_f64;);

/// Evaluates `$body` with `$T` standing for the [`Scalar`] of a [`DataType`].
#[macro_export]
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_scalar!(@arms $dtype, $T, $body, Bool u8, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64, Int8 i8,
            Int16 i16, Int32 i32, Int64 i64, Float16 $crate::f16, Float32 f32, Float64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),+) => {
        match $dtype {
            $($crate::DataType::$variant => {
                type $T = $type;
                $body
            })+
        }
    };
}

/// Evaluates `$body` with the constant `$N` set to a voxel's size in bytes.
#[macro_export]
macro_rules! with_size {
    ($size:expr, $N:ident => $body:expr) => {
        $crate::with_size!(@arms $size, $N, $body, 1 => 1, 2 => 2, 4 => 4, _ => 8)
    };
    (@arms $size:expr, $N:ident, $body:expr, $($pattern:pat => $value:literal),+) => {
        match $size {
            $($pattern => {
                const $N: usize = $value;
                $body
            })+
        }
    };
}
