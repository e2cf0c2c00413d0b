//! `distance`: the exact Euclidean distance transform.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::{Contents, ImageTarget};
use crate::job::report::ImageReport;
use crate::job::{Job, Operation, Setup, Stages};
use crate::options::{ForegroundOptions, ImageOptions, Setting};
use crate::sources::distance::{self, PlanesPass, StepsPass};
use crate::sources::rebuild::Part;
use crate::sources::shapes;
use crate::sources::voxels::{SharedVoxels, Transformed};
use crate::stages::blocks;
use crate::stages::write::Content;
use segtools_base::{Result, error};
use segtools_grid::{Index, Quantity, Space, units};
use segtools_macros::options;
use segtools_volume::write::ArraySpec;
use segtools_volume::write::ome::ImageKind;
use std::array::from_fn;

/// The most memory that a task's lines are planned to take, however much there is.
const MOST_TASK_BYTES: u64 = 512 << 20;
/// What a voxel takes in a pass over lines, or over planes, as it is read and as it is written.
const LINE_BYTES: u64 = 16;
const PLANE_BYTES: u64 = 8;

/// The physical distance from each foreground voxel to the nearest background, as
/// `scipy.ndimage.distance_transform_edt` gives it, in float32. With no background it is infinite.
#[options(Distance)]
pub struct DistanceOptions {
    /// Give the background its distance to the foreground, and the foreground its own as a negative number.
    #[arg(long)]
    signed: bool,
    /// Clamp distances to this: in the input's unit, or with one, such as `200nm`.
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
        examples: &["probs.zarr depth.zarr --threshold 0.5 --signed --max-distance 200nm"],
        inputs: &[Operand::VOLUME],
        product: Product::Image,
    };

    type Report = ImageReport;

    fn parts() -> Vec<Part> {
        distance::parts()
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        let threshold = self.foreground.parse()?;
        let input = setup.open_input()?;
        let target = setup.plan_image(&input.template, Contents::Floats(ImageKind::default()))?;
        let max_distance = self.max_distance.as_ref().map(|limit| parse_limit(&limit.0, input.space())).transpose()?;
        threshold.warn_if_unsuited(input.dtype(), &setup.engine.monitor);
        setup.blocks_depend_on_all(&threshold);
        setup.blocks_depend_on("signed", &self.signed);
        setup.needs_work_folder();
        let steps = StepsPass { threshold, is_signed: self.signed };
        Ok(Box::new(move |job| run_passes(input.voxels(), steps, max_distance, &target, job)))
    }
}

/// Each pass but the last leaves a temporary array, which the next one reads.
fn run_passes(
    mut source: SharedVoxels,
    steps: StepsPass,
    max_distance: Option<f64>,
    target: &ImageTarget,
    job: &mut Job,
) -> Result<ImageReport> {
    let space = source.space().clone();
    let shape = space.shape().map(|len| len.max(1));
    let chunks = target.array.chunks;
    let resources = job.engine.task_resources();
    let budget = (resources.usable() / resources.threads.min(4) as u64 / 2).min(MOST_TASK_BYTES);
    let cell = job.block_shape(&space, |_| Ok(choose_cell(shape, chunks, budget)))?;
    let spanning =
        |axes: &[usize]| -> Index { from_fn(|axis| if axes.contains(&axis) { shape[axis] } else { cell[axis] }) };
    let store = |job: &mut Job, name: &str, source: SharedVoxels, piece: Index| {
        job.write_temporary(name, &*source, piece, ArraySpec::temporary(&space, source.dtype(), cell))
    };
    let is_signed = steps.is_signed;
    let along =
        |along_y, along_x| PlanesPass { along_y, along_x, is_signed, max_distance: max_distance.filter(|_| along_x) };

    let read = source.locality().unit;
    let splits_chunks = (1..3).any(|axis| 2 * cell[axis] < read[axis].min(shape[axis]));
    if splits_chunks {
        let piece = blocks::for_voxels(&*source, cell, &job.engine);
        source = store(job, "rechunk", source, piece)?;
    }
    source = store(job, "columns", Transformed::share(source, steps), spanning(&[0]))?;
    let has_whole_planes = plane_bytes(shape, cell[0]) <= budget;
    if !has_whole_planes {
        source = store(job, "lines", Transformed::share(source, along(true, false)), spanning(&[1]))?;
    }
    source = Transformed::share(source, along(has_whole_planes, true));
    let mut piece = spanning(if has_whole_planes { &[1, 2] } else { &[2] });
    let cuts_chunks =
        |chunks: Index| (0..3).any(|axis| piece[axis] < shape[axis] && !piece[axis].is_multiple_of(chunks[axis]));
    if target.stored_chunks().is_some_and(cuts_chunks) {
        source = store(job, "rows", source, piece)?;
        piece = blocks::for_voxels(&*source, chunks, &job.engine);
    }
    Ok(job.write_image(Content::Voxels(&*source), piece, target)?.report)
}

fn plane_bytes(shape: Index, depth: u64) -> u64 {
    (shape[1] * shape[2]).saturating_mul(depth * PLANE_BYTES + 8)
}

/// The chunks of the temporary arrays: the output's, cut until a row of them along any axis fits the budget, and if
/// possible a whole layer of them.
fn choose_cell(shape: Index, chunks: Index, budget: u64) -> Index {
    let mut cell: Index = from_fn(|axis| chunks[axis].min(shape[axis]).min(512));
    cell = shapes::grow(cell, shape, 1 << 18, 1 << 21);
    let mut depth = cell[0];
    while depth > 2 && plane_bytes(shape, depth) > budget {
        depth = depth.div_ceil(2);
    }
    let long_axes = if plane_bytes(shape, depth) <= budget { 0..1 } else { 0..3 };
    cell[0] = if long_axes.len() == 1 { depth } else { cell[0] };
    for long in long_axes {
        let across = |cell: Index| (0..3).filter(|&axis| axis != long && cell[axis] > 1).max_by_key(|&axis| cell[axis]);
        let bytes = |cell: Index| (cell.iter().product::<u64>() / cell[long] * LINE_BYTES).saturating_mul(shape[long]);
        while let Some(axis) = across(cell).filter(|_| bytes(cell) > budget) {
            cell[axis] = cell[axis].div_ceil(2);
        }
    }
    cell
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
