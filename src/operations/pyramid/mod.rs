//! `pyramid`: adding coarser levels to an image, in place.

mod growth;
mod labels;

use crate::builder::{self, Builder, Operands};
use crate::job::command::{Operand, Product, Signature};
use crate::job::dry_run::RunEstimate;
use crate::job::levels::halvings;
use crate::job::output::Output;
use crate::job::report::ImageReport;
use crate::job::{OpenedInput, Operation, Setup, Stages};
use crate::options::{JobOptions, Setting};
use crate::stages::blocks::BlockCounts;
use growth::Growth;
use segtools_base::{Result, ensure, error};
use segtools_kernels::downsample::Method;
use segtools_macros::options;
use segtools_volume::image::ome::Multiscale;
use std::path::Path;

/// Adds coarser levels to an OME-Zarr image, each from the one before. Existing levels stay, and the
/// image's labels get as many.
#[options(Pyramid)]
pub struct PyramidOptions {
    /// The number of levels in the end, or `auto` (the default) to stop when no axis is over 256.
    #[arg(long, value_name = "N|auto")]
    num_levels: Option<Setting>,
    /// `mode`, `mean` or `nearest`. Default: mode for label images, else mean.
    #[arg(long, value_name = "mode|mean|nearest")]
    method: Option<String>,
    #[command(flatten)]
    job: JobOptions,
}

impl Builder<'_, PyramidOptions> {
    /// Adds the levels, to an image or to every field of a plate. Each is listed only once it is complete.
    ///
    /// # Errors
    /// If this is no OME-Zarr image that can be written, something else has a new level's name, or the observer
    /// cancels.
    pub fn run(&self, image: impl AsRef<Path>) -> Result<ImageReport> {
        builder::report(self, Operands::only(image))
    }

    /// What [`Self::run`] would take, from a sample of the blocks. Nothing is written.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn estimate(&self, image: impl AsRef<Path>) -> Result<RunEstimate> {
        builder::estimate(self, Operands::only(image))
    }
}

impl Operation for PyramidOptions {
    const SIGNATURE: Signature = Signature {
        name: "pyramid",
        about: "Add coarser levels to an image, in place",
        examples: &["mito.zarr", "em.zarr --num-levels 5 --method nearest"],
        inputs: &[Operand::new("image", "IMAGE", "An OME-Zarr image, or a plate")],
        product: Product::Nothing,
    };

    type Report = ImageReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        // New levels follow from the last one's own transformation, wherever the group's puts it.
        setup.settings.selection.ignores_faults = true;
        let first = setup.open_input()?;
        let image = multiscale_of(&first)?;
        let usual = if first.volume().kind().is_labels { Method::Mode } else { Method::Mean };
        let method = self.method.as_deref().map_or(Ok(usual), |name| serde_json::from_value(name.into()));
        let method = method.map_err(|_| error!(Usage, "--method is mode, mean or nearest"))?;
        setup.blocks_depend_on("input", &image.node.to_string());
        setup.blocks_depend_on("method", &method);
        if setup.settings.work.work.is_none() {
            setup.settings.work.work = Some(Output::beside_node(&image.node, ".pyramid.work")?);
        }
        let mut growth = Growth::open(image, "", setup)?;
        let count = self.num_levels.as_ref().map_or("auto", |count| &count.0);
        let levels = halvings(growth.last.space(), growth.image.levels.len(), count, method)?;
        growth.plan(levels, method, setup)?;
        let labels = labels::plan(&growth, method, setup)?;
        Ok(Box::new(move |job| {
            let mut blocks = BlockCounts::default();
            for growth in [&growth].into_iter().chain(&labels) {
                job.begin_unrelated_stages();
                blocks = blocks.plus(growth.add_levels(job)?);
            }
            let report = ImageReport::new(first.space(), growth.count(), blocks);
            Ok(ImageReport { output: growth.image.node.to_string(), ..report })
        }))
    }
}

fn multiscale_of(first: &OpenedInput) -> Result<Multiscale> {
    let stored = first.volume().image_at_path();
    let stored = stored.ok_or_else(|| error!(Usage, "this needs a stored image, not one in memory; pass its path"))?;
    let image = stored.multiscale.clone().ok_or_else(|| {
        error!(Input, "{} is not an OME-Zarr image; make one with `segtools convert --num-levels auto`", stored.root())
    })?;
    ensure!(image.number == 0, Input, "{} is not of the first image in its group; `segtools convert` it", stored.node);
    Ok(image)
}
