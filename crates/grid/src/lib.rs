//! Geometry: boxes, grids, axes and units, and the voxels or runs that fill a box.
//!
//! Every volume is seen as a set of *frames* (one for each time point and channel), each a 3D array indexed
//! `[z, y, x]`. Those three stand for the array's spatial axes in its own order; a 2D image has one plane.

mod connectivity;
mod dtype;
mod packed;
mod quantity;
mod region;
mod row_finder;
mod runs;
mod space;
pub mod units;
mod voxels;

pub use connectivity::Connectivity;
pub use dtype::{DataType, Scalar, with_one_nan};
#[doc(hidden)]
pub use half::f16;
pub use packed::PackedRuns;
pub use quantity::{LengthUnit, Quantity};
pub use region::{Frame, Grid, Index, Region};
pub use row_finder::RowFinder;
pub use runs::Runs;
pub use space::{Axis, AxisKind, Space};
pub use voxels::{Voxels, copy_strided};
