//! The vocabulary that the other segtools crates share.
//!
//! Every volume is seen as a set of *frames* (one for each time point and channel), each a 3D array indexed
//! `[z, y, x]`. Those three stand for the array's spatial axes in its own order; a 2D image has one plane.

#[cfg(any(target_endian = "big", not(unix), not(target_pointer_width = "64")))]
compile_error!("segtools needs a 64-bit, little-endian Unix system");

mod close;
mod connectivity;
mod dtype;
mod error;
pub mod files;
mod packed;
pub mod pages;
mod region;
mod runs;
mod space;
pub mod text;
pub mod units;
mod voxels;
pub mod wire;

pub use connectivity::Connectivity;
pub use dtype::{DataType, Scalar};
pub use error::{Error, ErrorKind, IoContext, Result};
#[doc(hidden)]
pub use half::f16;
pub use packed::PackedRuns;
pub use region::{Frame, Grid, Index, Region};
pub use runs::Runs;
pub use space::{Axis, AxisKind, Space};
pub use voxels::{Voxels, copy_strided};
