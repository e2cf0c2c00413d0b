//! Exact, fast post-processing of segmentations that are too large for memory.
//!
//! Each command of the `segtools` program is a struct here. Its methods set the options, under the flags' names, and
//! `run` does the work and returns a report.
//!
//! ```
//! use ndarray::array;
//!
//! let probabilities = array![[0.9_f32, 0.8, 0.0, 0.0], [0.0, 0.1, 0.0, 0.7]];
//! let labels = segtools::Label::new().threshold(0.5).to_array::<u32>(&probabilities)?;
//! assert_eq!(labels, array![[1, 1, 0, 0], [0, 0, 0, 2]].into_dyn());
//! # Ok::<(), segtools::Error>(())
//! ```
//!
//! From disk to disk, in bounded memory:
//!
//! ```no_run
//! let report = segtools::Label::new().threshold(0.7).min_size("1e7nm3").memory("4G").run("probs.zarr", "mito.zarr")?;
//! println!("{:?} objects", report.objects);
//! # Ok::<(), segtools::Error>(())
//! ```
//!
//! An [`Observer`] is told of progress and warnings, and can cancel a run.
//!
//! Later versions keep what is documented here, except clap's and serde's traits on the option structs, [`Input`],
//! [`Setting`] and [`Error`]: those serve the command and the work folder. A report's JSON is kept.

#[doc(hidden)]
pub mod cli;
mod commands;
mod components;
mod input;
mod options;
mod pipeline;
mod session;
mod table;

pub use commands::apply_field::ApplyField;
pub use commands::cleanup::{Cleanup, CleanupReport, Estimate};
pub use commands::convert::{Convert, ImageReport};
pub use commands::custom::{Measurement, ObjectId, Run};
pub use commands::distance::Distance;
pub use commands::filter::{Filter, FilterReport};
pub use commands::info::{Info, InfoReport, Statistics};
pub use commands::label::{Label, LabelReport};
pub use commands::measure::{Measure, MeasureReport};
pub use commands::merge::Merge;
pub use commands::preview::{Preview, PreviewReport};
pub use commands::pyramid::Pyramid;
pub use commands::regroup::{FillHoles, FillHolesReport, Stitch, StitchReport};
pub use commands::status::{StageStatus, Status, StatusReport};
pub use components::{Components, connected_ids};
pub use input::{Element, Input};
pub use ndarray;
pub use options::Setting;
pub use segtools_base::{Error, ErrorKind, Result};
pub use segtools_blockwise::Observer;
pub use serde_json::Number;
pub use session::{BlockCounts, Seconds};
pub use table::{Row, Table, Truths, Values};
