//! The groups of options that several commands share, as plain data.
//!
//! Each option is declared once, under `#[options]`. Its name is a flag, a Python keyword and a builder method of every
//! command that has the group, and its comment is the help of all three.

pub(crate) mod choices;
mod cluster;
mod connectivity;
mod foreground;
mod length;
mod masks;
mod output;
mod own;
mod plate;
mod relatives;
mod run;
mod select;
mod size;
mod table;
mod values;

pub(crate) use cluster::ClusterOptions;
pub(crate) use connectivity::parse_connectivity;
pub(crate) use foreground::{Automatic, ForegroundOptions, Limit, Threshold, ThresholdChoice};
pub(crate) use length::{RadiusOptions, length_in_unit, voxels_along_axes, whole_voxels_within};
pub(crate) use masks::{AlignOptions, MaskOptions};
pub(crate) use output::{OutputOptions, OverwriteOptions};
pub(crate) use own::OwnColumns;
pub(crate) use plate::{PlateInputOptions, PlateOutputOptions};
pub(crate) use relatives::RelativeOptions;
pub(crate) use run::{DryRunOptions, RunOptions, WorkOptions, check_block_shape};
pub(crate) use select::SelectOptions;
pub(crate) use size::{SizeOptions, SizeRange};
pub(crate) use table::{ExtraTableOptions, FinishingOptions, TableOptions};
pub use values::Setting;
pub(crate) use values::{GivenIds, IdFile, NamedVolume, TablePath, VolumePath, absolute_if_given, ids_as_text};

use segtools_macros::options;
use std::any::Any;

/// What `#[options]` declares.
pub(crate) trait Options: clap::Args + Any + Sync {
    /// These options, and every group in them.
    fn groups(&self) -> Vec<&dyn Any>;

    /// The group of a type, as given or else with its defaults.
    fn group<G: Any + Clone + Default>(&self) -> G {
        self.groups().into_iter().find_map(|group| group.downcast_ref()).cloned().unwrap_or_default()
    }
}

/// What every operation has that runs on its own input.
#[options]
pub(crate) struct JobOptions {
    #[command(flatten)]
    #[serde(skip)]
    pub plate: PlateInputOptions,
    #[command(flatten)]
    pub work: WorkOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub run: RunOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub dry_run: DryRunOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub cluster: ClusterOptions,
}

/// What every operation has that makes an image of an input.
#[options]
pub(crate) struct ImageOptions {
    #[command(flatten)]
    pub select: SelectOptions,
    #[command(flatten)]
    pub output: OutputOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub plate: PlateOutputOptions,
    #[command(flatten)]
    pub job: JobOptions,
}
