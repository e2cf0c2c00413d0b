//! Exact, fast post-processing of segmentations that are too large for memory.
//!
//! The commands of the `segtools` program are [`Builder`]s here. Their methods set the options, under the flags' names,
//! and `run` does the work and returns a report.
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
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # let sample = ndarray::Array3::from_elem([4, 4, 4], 0.9_f32);
//! # segtools::Convert::new().voxel_size([100.0; 3]).unit("nm").run(&sample, "probs.zarr")?;
//! let report = segtools::Label::new().threshold(0.7).min_size("1e7nm3").memory("4G").run("probs.zarr", "mito.zarr")?;
//! println!("{:?} objects", report.objects);
//! # assert_eq!(report.objects, Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An [`Observer`] is told of progress and warnings, and can cancel a run.
//!
//! Later versions keep what is documented here, except clap's and serde's traits on the option structs, [`Input`],
//! [`Setting`] and [`Error`]: those serve the command and the work folder. A report's JSON is kept.

// A module imports only from those above it in this list. docs/architecture.md says what each is for.
mod activity;

mod components;

mod input;

mod measurements;

mod object;

mod options;

mod sources;

mod stages;

mod job;

mod builder;

mod operations;

mod tools;

mod registry;

mod worker;

mod arguments;

mod help;

mod progress;

#[doc(hidden)]
pub mod embedded;

#[doc(hidden)]
pub mod cli;

pub use builder::Builder;
pub use components::{Components, connected_ids};
pub use input::{Element, Input};
pub use job::dry_run::RunEstimate;
pub use job::report::{ImageReport, Seconds};
pub use measurements::run::Run;
pub use measurements::{Column, Measurement, Results};
pub use ndarray;
pub use object::Object;
pub use operations::custom_measurement::ObjectId;
pub use operations::objects::{ObjectIter, Objects, ObjectsOptions};
pub use options::Setting;
pub use options::choices::{Align, Arithmetic, Codec, Dtype, Method, Neighbours, Properties, Property, Roi, Strategy};
pub use registry::*;
pub use segtools_base::{Error, ErrorKind, Result};
pub use segtools_blockwise::Observer;
pub use segtools_table::{Row, Table, Texts, Truths, Values};
pub use serde_json::Number;
pub use stages::blocks::BlockCounts;
