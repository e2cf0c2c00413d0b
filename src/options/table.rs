//! What is measured.

use super::{RelativeOptions, Setting, SizeOptions, VolumePath};
use clap::ArgAction;
use segtools_macros::options;
use std::path::PathBuf;

#[options]
#[command(next_help_heading = "Measuring")]
pub(crate) struct TableOptions {
    /// Keep only the objects that match, such as `volume >= 50um3 and surface_area / volume < 2`.
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// The image whose values are measured over each object. It may have another resolution.
    #[arg(long, value_name = "IMAGE")]
    pub intensity: Option<VolumePath>,
    /// Measure only this channel of the image, by index or name. Repeatable.
    #[arg(long, value_name = "INDEX|NAME", action = ArgAction::Append)]
    pub intensity_channel: Vec<Setting>,
    /// Add these percentiles of the image's values, beside their median: `5,95` gives `intensity_p5` and `intensity_p95`.
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set, allow_hyphen_values = true)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub percentiles: Vec<f64>,
    /// How a second volume is laid over the input: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    pub align: Option<String>,
}

#[options]
#[command(next_help_heading = "Measuring")]
pub(crate) struct ExtraTableOptions {
    /// Also write the result's table, as .csv, .tsv or .parquet.
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "crate::options::absolute_if_given")]
    pub table: Option<PathBuf>,
    /// The table's groups of columns, as `measure` takes them.
    #[arg(long, value_name = "LIST")]
    pub properties: Option<String>,
}

/// What `label` and `merge` do after the blocks.
#[options]
pub(crate) struct FinishingOptions {
    /// Fill each hole with the label around it, after the size filter.
    #[arg(long)]
    pub fill_holes: bool,
    #[command(flatten)]
    pub size: SizeOptions,
    #[command(flatten)]
    pub table: ExtraTableOptions,
    #[command(flatten)]
    pub measuring: TableOptions,
    #[command(flatten)]
    pub relatives: RelativeOptions,
}
