//! What is measured.

use crate::{Filter, Input, Label, Measure, Merge};
use clap::{ArgAction, Args};
use derive_setters::Setters;

#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Measuring")]
#[setters(strip_option, into)]
#[setters(generate_delegates(ty = "Label", field = "measuring"), generate_delegates(ty = "Merge", field = "measuring"))]
#[setters(
    generate_delegates(ty = "Measure", field = "measuring"),
    generate_delegates(ty = "Filter", field = "measuring")
)]
pub(crate) struct TableOptions {
    /// Keep only the objects that match, such as `volume >= 50um3 and not touches_border`.
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// The image whose values are measured over each object. It may have another resolution.
    #[arg(long, value_name = "IMAGE")]
    pub intensity: Option<Input<'static>>,
    /// Measure only this channel of the image, by index or name.
    #[arg(long, value_name = "INDEX|NAME", action = ArgAction::Append)]
    #[setters(skip)]
    pub intensity_channel: Vec<String>,
    /// How a second volume is laid over the input: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    pub align: Option<String>,
}

/// Builder methods that may be called several times.
macro_rules! repeatable {
    ($($command:ty),+) => {$(
        impl $command {
            /// Measures only this channel of the image, by index or name. It may be called again for more.
            #[must_use]
            pub fn intensity_channel(mut self, channel: impl Into<super::Setting>) -> Self {
                self.measuring.intensity_channel.push(channel.into().0);
                self
            }
        }
    )+};
}

repeatable!(Label, Merge, Measure, Filter);

#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Measuring")]
#[setters(strip_option, into)]
#[setters(generate_delegates(ty = "Label", field = "table"), generate_delegates(ty = "Merge", field = "table"))]
pub(crate) struct ExtraTableOptions {
    /// Also write the result's table, as .csv, .tsv or .parquet.
    #[arg(long, value_name = "FILE")]
    pub table: Option<std::path::PathBuf>,
    /// The table's columns: any of voxels, volume, bbox, centroid, shape, surface and intensity, or all.
    #[arg(long, value_name = "LIST")]
    pub properties: Option<String>,
}
