//! `distance`: the exact Euclidean distance transform.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::distance_passes::{Pass, Passes, Storage};
use crate::job::image::{Contents, ImageTarget};
use crate::job::report::ImageReport;
use crate::job::threshold::ChosenThreshold;
use crate::job::{Job, Operation, Setup, Stages};
use crate::options::{ForegroundOptions, ImageOptions, Setting};
use crate::sources::distance::{self, Distance as Wanted, NearDistance};
use crate::sources::halo::Stencil;
use crate::sources::mask::Masks;
use crate::sources::rebuild::Part;
use crate::sources::shapes;
use crate::sources::voxels::{Reading, SharedVoxels, VoxelSource};
use crate::stages::blocks;
use crate::stages::write::Content;
use segtools_base::{Result, error};
use segtools_blockwise::Engine;
use segtools_grid::{Index, Quantity, Space, units};
use segtools_macros::options;
use segtools_volume::write::ome::ImageKind;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Blocks grow until their halo makes them at most this many times as large,
const USUAL_HALO_OVERHEAD: f64 = 1.6;
/// or they have this many voxels.
const MOST_NEAR_VOXELS: u64 = 1 << 24;
/// With a larger halo, the passes are quicker.
const MOST_HALO_OVERHEAD: f64 = 3.0;

/// The physical distance from each foreground voxel to the nearest background, as
/// `scipy.ndimage.distance_transform_edt` gives it, in float32. With no background it is infinite.
#[options(Distance)]
pub struct DistanceOptions {
    /// Give the background its distance to the foreground, and the foreground its own as a negative number.
    #[arg(long)]
    signed: bool,
    /// Measure to the nearest voxel of another value, so that objects end where they touch.
    #[arg(long)]
    multilabel: bool,
    /// Clamp distances to this, which saves time: in the input's unit, or with one, such as `200nm`.
    #[arg(long, value_name = "D")]
    max_distance: Option<Setting>,
    #[command(flatten)]
    foreground: ForegroundOptions,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(DistanceOptions => ImageReport, input);

impl Operation for DistanceOptions {
    const SIGNATURE: Signature = Signature {
        name: "distance",
        about: "Compute the exact distance from the foreground to the background",
        examples: &[
            "probs.zarr depth.zarr --threshold 0.5 --signed --max-distance 200nm",
            "cells.zarr depth.zarr --multilabel",
        ],
        inputs: &[Operand::VOLUME],
        product: Product::Image,
    };

    type Report = ImageReport;

    fn parts() -> Vec<Part> {
        distance::parts()
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        let threshold = self.foreground.parse_beside(self.multilabel)?;
        let reads_ids = self.multilabel && threshold.is_unset();
        let input = if reads_ids { setup.open_labels()? } else { setup.open_input()? };
        let target = setup.plan_image(&input.template, Contents::Floats(ImageKind::default()))?;
        let max_distance = self.max_distance.as_ref().map(|limit| parse_limit(&limit.0, input.space())).transpose()?;
        setup.check_threshold(&threshold, &input);
        setup.blocks_depend_on_all(&threshold);
        setup.blocks_depend_on("signed", &self.signed);
        setup.blocks_depend_on("multilabel", &self.multilabel);
        setup.needs_work_folder();
        Ok(Box::new(move |job| {
            let voxels = input.voxels();
            let ChosenThreshold { threshold, found } = job.choose_threshold(&threshold, &voxels, &Masks::default())?;
            let distance = Wanted { threshold, is_signed: self.signed, is_multilabel: self.multilabel, max_distance };
            let report = write_distance(voxels, distance, &target, job)?;
            Ok(ImageReport { threshold: found.min, threshold_max: found.max, ..report })
        }))
    }
}

/// Whether and how the distance is computed in one go. Its default is how release 0.1.0 began every run.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Method {
    is_near: bool,
    storage: Storage,
}

fn write_distance(input: SharedVoxels, distance: Wanted, target: &ImageTarget, job: &mut Job) -> Result<ImageReport> {
    let space = input.space().clone();
    let given = job.given_block_shape(&space)?;
    let near = NearDistance::new(distance, &space).map(|near| near.over(input.clone()));
    let near_block = near.as_ref().and_then(|near| choose_near_block(&**near, given, target, &job.engine));
    let mut passes = Passes::plan(input, distance, target.array.chunks, given, &job.engine)?;
    let fresh = Method { is_near: near_block.is_some(), storage: passes.storage };
    let method = job.lasting_choice("distance", fresh)?;
    if let Some(near) = near.filter(|_| method.is_near) {
        job.warn_of_idle_workers(target);
        let block = job.block_shape(&space, |_| Ok(near_block.unwrap_or(passes.cell)))?;
        return Ok(job.write_image(Content::Voxels(&*near), block, target)?.report);
    }
    passes.cell = job.block_shape(&space, |_| Ok(passes.cell))?;
    passes.storage = method.storage;
    let Pass { mut source, mut piece } = passes.run_all_but_last(job)?;
    let cuts_chunks = |chunks: Index| {
        (0..3).any(|axis| piece[axis] < space.shape()[axis] && !piece[axis].is_multiple_of(chunks[axis]))
    };
    if target.stored_chunks().is_some_and(cuts_chunks) {
        source = passes.store("rows", Pass { source, piece }, job)?;
        piece = blocks::for_voxels(&*source, target.array.chunks, &job.engine);
    }
    Ok(job.write_image(Content::Voxels(&*source), piece, target)?.report)
}

/// The box to compute a limited distance in, unless its halo would cost more than the passes do.
fn choose_near_block(
    near: &dyn VoxelSource,
    given: Option<Index>,
    target: &ImageTarget,
    engine: &Engine,
) -> Option<Index> {
    let space = near.space();
    let resources = engine.task_resources();
    let fits = |block: Index, tasks: u64| {
        let needs = near.needs(Reading::whole(block));
        needs.shared.saturating_add(needs.per_task.saturating_mul(tasks)) <= resources.usable() / 4 * 3
    };
    let overhead = |block: Index| {
        let padded = Reading { halo: near.locality().halo, ..Reading::whole(block) }.shape(space);
        shapes::voxels(padded) as f64 / space.grid(block).cell_voxels() as f64
    };
    let chunks = target.stored_chunks().unwrap_or([1; 3]);
    let mut block = match given {
        Some(given) => from_fn(|axis| given[axis].next_multiple_of(chunks[axis])),
        None => blocks::for_voxels(near, chunks, engine),
    };
    while given.is_none() && overhead(block) > USUAL_HALO_OVERHEAD {
        let twice = 2 * shapes::voxels(block);
        let larger = shapes::grow(block, space.shape(), twice, twice);
        if larger == block || twice > MOST_NEAR_VOXELS || !fits(larger, resources.threads as u64) {
            break;
        }
        block = larger;
    }
    Some(block).filter(|&block| overhead(block) <= MOST_HALO_OVERHEAD && fits(block, 1))
}

/// A bare number is in the input's unit here, and not in voxels.
fn parse_limit(text: &str, space: &Space) -> Result<f64> {
    let length = Quantity::parse(text).filter(|length| length.number > 0.0).and_then(|length| match length.unit {
        None => Some(length.number),
        Some(unit) => units::convert(length.number, unit.name, space.unit()?, 1).filter(|_| unit.power == 1),
    });
    length.ok_or_else(|| {
        error!(Usage, "--max-distance {text} must be a positive length, and can have a unit only if the input has one")
    })
}
