//! `preview`: slices through labels or an image, as a picture.
//!
//! `steps` takes these in turn: `inputs` opens the volumes, `place` or `search` finds the `view`, `slices` reads that
//! from one of the `levels`, and `figure` draws it.

mod axes;
mod caption;
mod figure;
mod ids;
mod inputs;
mod layout;
mod legend;
mod levels;
mod memory;
mod operands;
mod painting;
mod place;
mod scale_bar;
mod search;
mod sighting;
mod slices;
mod steps;
mod thresholds;
mod values;
mod view;

use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::report::Report;
use crate::options::{ForegroundOptions, RunOptions, SelectOptions, Setting, VolumePath};
use segtools_base::text::join;
use segtools_base::{Result, ensure, error};
use segtools_macros::options;
use serde::Serialize;
use std::path::Path;

/// Draws three slices through labels or an image, in true proportion and with a scale bar. A 2D image gives one.
#[options(Preview)]
pub struct PreviewOptions {
    /// An image to show in grey under the labels.
    #[arg(long)]
    image: Option<VolumePath>,
    /// Slice through this place: indices in the whole array, or coordinates such as `1.5um`. Default: the middle.
    #[arg(long, value_name = "Z,Y,X", allow_hyphen_values = true)]
    at: Option<Setting>,
    /// Find the object with this id, and show it from close by.
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    object: Option<Setting>,
    /// Draw only the objects' edges.
    #[arg(long)]
    outline: bool,
    /// Draw the input as an image. That is the default for floats that are not ids, and for a plate's field.
    #[arg(long)]
    grey: bool,
    /// Show the foreground that `label` would take at each of these, such as `100,128,otsu`, side by side.
    #[arg(long, value_name = "T,...", allow_hyphen_values = true)]
    threshold: Option<Setting>,
    /// Only voxels below this value are foreground.
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    threshold_max: Option<Setting>,
    /// Swap foreground and background. NaN stays background.
    #[arg(long)]
    invert: bool,
    /// Draw the input's `labels/NAME` over it. Default for a plate's field: its first labels.
    #[arg(long, value_name = "NAME")]
    labels_name: Option<String>,
    /// The image's channel, by index or name. Default: the first.
    #[arg(long, value_name = "INDEX|NAME", requires = "image")]
    image_channel: Option<Setting>,
    /// How the image is laid over the labels: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    align: Option<String>,
    /// Replace an existing picture.
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    run: RunOptions,
}

impl Builder<'_, PreviewOptions> {
    /// Writes a PNG of the first time point and channel.
    ///
    /// # Errors
    /// If an input cannot be read or aligned, the place or the object is not in it, or the picture may not be written.
    pub fn run<'i>(&self, labels: impl Into<Input<'i>>, picture: impl AsRef<Path>) -> Result<PreviewReport> {
        builder::report(self, Operands::to_path([labels.into()], picture))
    }
}

/// What [`Preview`] drew.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PreviewReport {
    /// The absolute path or URL of the picture.
    pub output: String,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
    /// The voxel that the slices go through, as `at` takes it.
    pub at: Vec<u64>,
    /// The level of the input that was read.
    pub level: usize,
    /// What the scale bar says, such as `500 nm`.
    pub scale_bar: String,
}

impl Report for PreviewReport {
    fn summary(&self) -> String {
        let Self { output, width, height, at, level, .. } = self;
        format!("level {level} at {}, as {width} x {height} pixels in {output}", join(at, ","))
    }
}

impl Command for PreviewOptions {
    const SIGNATURE: Signature = Signature {
        name: "preview",
        about: "Draw slices through labels or an image, or compare thresholds",
        examples: &[
            "mito.zarr mito.png --image em.zarr --outline",
            "mito.zarr one.png --object 17",
            "probabilities.zarr thresholds.png --threshold 100,128,160 --at 40,500,500",
        ],
        inputs: &[Operand::new("labels", "IN", "A volume of ids, an image, or a plate or one of its fields")],
        product: Product::Picture,
    };

    type Report = PreviewReport;

    fn execute(&self, call: Call) -> Result<Finished<PreviewReport>> {
        self.check_conflicts()?;
        Ok(steps::run(self, call.shortened())?.into())
    }
}

impl PreviewOptions {
    fn foreground(&self) -> ForegroundOptions {
        let Self { threshold, threshold_max, invert, .. } = self.clone();
        ForegroundOptions { threshold, threshold_max, invert }
    }

    fn has_threshold(&self) -> bool {
        self.threshold.is_some() || self.threshold_max.is_some() || self.invert
    }

    /// Whether the options take the input for an image.
    fn asks_for_values(&self) -> bool {
        self.grey || self.has_threshold()
    }

    /// Whether they make sense only for ids, unless there is a threshold.
    fn asks_for_ids(&self) -> bool {
        self.object.is_some() || self.outline || self.image.is_some() || self.labels_name.is_some()
    }

    fn object_id(&self) -> Result<Option<i128>> {
        let Some(Setting(text)) = &self.object else { return Ok(None) };
        // Tables give whole floats where a row has columns of both kinds.
        let id = text.trim().trim_end_matches(".0").parse();
        let id = id.map_err(|_| error!(Usage, "--object {text} is not an id; pass one whole number"))?;
        ensure!(id != 0, Usage, "--object 0 is the background; pass an object's id");
        Ok(Some(id))
    }

    fn check_conflicts(&self) -> Result<()> {
        ensure!(self.at.is_none() || self.object.is_none(), Usage, "--at and --object both pick the place; pass one");
        let names_labels = self.object.is_some() || self.labels_name.is_some();
        ensure!(
            !(names_labels && self.asks_for_values()),
            Usage,
            "--object and --labels-name are for labels, but --grey and --threshold for an image; pass one kind"
        );
        ensure!(
            !self.grey || self.has_threshold() || !self.asks_for_ids(),
            Usage,
            "--grey draws no objects, so --outline and --image have no use; leave them out, or pass --threshold"
        );
        Ok(())
    }
}
