//! `pyramid`: adding coarser levels to an image, in place.

use crate::builder::{self, Builder, Operands};
use crate::job::command::{Operand, Product, Signature};
use crate::job::levels::{Level, coarser_array, halvings};
use crate::job::output::Output;
use crate::job::report::ImageReport;
use crate::job::{Job, OpenedInput, Operation, Setup, Stages};
use crate::options::{JobOptions, Setting};
use crate::sources::downsample::Downsample;
use crate::sources::voxels::{Transform, Transformed};
use crate::stages::blocks::BlockCounts;
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure, error};
use segtools_kernels::downsample::Method;
use segtools_macros::options;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::write::{ArraySpec, Codec, metadata};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// Adds coarser levels to an OME-Zarr image, each from the one before. Existing levels stay.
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
    /// If this is no OME-Zarr image that can be written, something else has a new level's name, or the observer cancels.
    pub fn run(&self, image: impl AsRef<Path>) -> Result<ImageReport> {
        builder::report(self, Operands::only(image))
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
        let first = setup.open_input()?;
        let mut image = multiscale_of(&first)?;
        let usual = if first.volume().kind().is_labels { Method::Mode } else { Method::Mean };
        let method = self.method.as_deref().map_or(Ok(usual), |name| serde_json::from_value(name.into()));
        let method = method.map_err(|_| error!(Usage, "--method is mode, mean or nearest"))?;
        setup.blocks_depend_on("input", &image.node.to_string());
        setup.blocks_depend_on("method", &method);
        if setup.settings.work.work.is_none() {
            setup.settings.work.work = Some(Output::beside_node(&image.node, ".pyramid.work")?);
        }
        let listed = image.levels.len();
        image.levels.truncate(count_current_levels(&image, setup)?);
        let last = setup.open_level(&image.node, image.levels.len() - 1)?;
        let count = self.num_levels.as_ref().map_or("auto", |count| &count.0);
        let levels = plan_levels(&image, &last, halvings(last.space(), image.levels.len(), count, method)?, method)?;
        let covers_stale = image.levels.len() + levels.len() >= listed;
        ensure!(
            covers_stale,
            Refused,
            "the image has changed since an interrupted run added levels; pass --num-levels {listed} to redo them"
        );
        levels.iter().for_each(|level| setup.add_output(&level.output));
        Ok(Box::new(move |job| {
            let blocks = add_levels(&image, &last, &levels, job)?;
            let report = ImageReport::new(first.space(), image.levels.len() + levels.len(), blocks);
            Ok(ImageReport { output: image.node.to_string(), ..report })
        }))
    }
}

fn multiscale_of(first: &OpenedInput) -> Result<Multiscale> {
    let stored = first.volume().image();
    let stored = stored.ok_or_else(|| error!(Usage, "this needs a stored image, not one in memory; pass its path"))?;
    let image = stored.multiscale.clone().filter(|found| found.entry()["axes"].is_array()).ok_or_else(|| {
        error!(Input, "{} is not an OME-Zarr image; make one with `segtools convert --num-levels auto`", stored.root())
    })?;
    ensure!(
        image.entry()["datasets"][image.levels.len() - 1]["coordinateTransformations"].is_array(),
        Input,
        "{} is older than OME-Zarr 0.4, and does not say how its levels lie; use `segtools convert --num-levels auto`",
        image.node
    );
    Ok(image)
}

/// The image as it was when the run first began. The work folder keeps this.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Base {
    levels: usize,
    /// Of the last of those levels, from which the new ones follow.
    stamp: Option<u64>,
}

/// All the levels, unless an interrupted run added some from voxels that have changed since.
fn count_current_levels(image: &Multiscale, setup: &mut Setup) -> Result<usize> {
    let listed = image.levels.len();
    let noted = setup.note_of_interrupted_run::<Base>("base")?.filter(|base| (1..listed).contains(&base.levels));
    let levels = noted.map_or(listed, |base| base.levels);
    let last = setup.open_level(&image.node, levels - 1)?;
    let metadata = last.volume().metadata_checksum();
    let now = Base { levels, stamp: last.volume().whole_stamp()?.map(|chunks| mix([metadata, chunks])) };
    setup.note("base", &noted.unwrap_or(now));
    Ok(if noted == Some(now) { listed } else { levels })
}

struct NewLevel {
    downsample: Downsample,
    array: ArraySpec,
    output: Output,
}

fn plan_levels(image: &Multiscale, last: &OpenedInput, levels: Vec<Level>, method: Method) -> Result<Vec<NewLevel>> {
    let existing = image.levels.len();
    let layout = &last.volume().layout;
    let mut array = ArraySpec {
        space: last.space().clone(),
        dtype: layout.dtype,
        fill: layout.fill,
        zarr_format: last.template.zarr_format,
        chunks: last.template.chunks,
        shards: last.template.shards,
        codec: layout.codecs.iter().find_map(|name| name.parse().ok()).unwrap_or(Codec::Zstd),
    };
    // A level's own transform leaves out the group's, which applies to the new levels too.
    let mut own = image.own_transform(existing - 1, last.space())?;
    let mut planned = Vec::new();
    for (number, level) in (existing..).zip(levels) {
        let downsample = Downsample { factors: level.factors, method };
        own = downsample.space(&own);
        array = coarser_array(&array, &level.space);
        let path = next_path(&image.levels[existing - 1], number + 1 - existing, number);
        ensure!(!image.levels.contains(&path), Refused, "{} lists a level {path} already; rename it", image.node);
        let output = Output::level(image, &path, metadata::dataset(&path, &own));
        planned.push(NewLevel { downsample, array: array.clone(), output });
    }
    Ok(planned)
}

fn add_levels(image: &Multiscale, last: &OpenedInput, levels: &[NewLevel], job: &mut Job) -> Result<BlockCounts> {
    let mut finer = last.voxels();
    let mut blocks = BlockCounts::default();
    for (number, level) in (image.levels.len()..).zip(levels) {
        let coarser = Transformed::share(finer, level.downsample);
        blocks =
            blocks.plus(job.write_level(&format!("level{number}"), &*coarser, &level.array, &level.output)?.blocks);
        finer = job.open_own_level(&image.node, number)?;
    }
    Ok(blocks)
}

/// The last level's path with its number raised, such as `s2` for `s1`; or else just the new level's number.
fn next_path(last: &str, steps: usize, number: usize) -> String {
    let stem = last.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let raised = last[stem.len()..]
        .parse::<usize>()
        .ok()
        .filter(|_| !stem.contains('/'))
        .and_then(|last| last.checked_add(steps));
    raised.map_or_else(|| number.to_string(), |raised| format!("{stem}{raised}"))
}
