//! `distance`: the exact Euclidean distance transform.

use crate::ImageReport;
use crate::input::Input;
use crate::options::{
    ClusterOptions, ForegroundOptions, OutputOptions, RunOptions, SelectOptions, Setting, Template, WorkOptions,
    split_unit,
};
use crate::pipeline::dense::{Dense, DenseSpec, Operation, Origin};
use crate::pipeline::distance::{PlanesPass, StepsPass};
use crate::pipeline::image::{dense_piece, write_image, write_temporary};
use crate::pipeline::write::Content;
use crate::session::{Output, Request, Session, describe_job, to_json};
use clap::Args;
use derive_setters::Setters;
use segtools_base::{Result, error};
use segtools_grid::{Index, Space, units};
use segtools_volume::write::ArraySpec;
use segtools_volume::write::metadata::ImageKind;
use serde_json::json;
use std::array::from_fn;
use std::path::Path;

/// The most memory that a task's lines are planned to take, however much there is.
const MOST_TASK_BYTES: u64 = 512 << 20;
/// What a voxel takes in a pass over lines, or over planes, as it is read and as it is written.
const LINE_BYTES: u64 = 16;
const PLANE_BYTES: u64 = 8;

/// The physical distance from each foreground voxel to the nearest background, as
/// `scipy.ndimage.distance_transform_edt` gives it, in float32. With no background it is infinite.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Distance {
    /// Give the background its distance to the foreground, and the foreground its own as a negative number.
    #[arg(long)]
    #[setters(generate)]
    signed: bool,
    /// Clamp distances to this: in the input's unit, or with one, such as `200nm`.
    #[arg(long, value_name = "D")]
    #[setters(generate, into)]
    max_distance: Option<Setting>,
    #[command(flatten)]
    pub(crate) foreground: ForegroundOptions,
    #[command(flatten)]
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    pub(crate) cluster: ClusterOptions,
}

impl Distance {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the distances to an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// If an option does not suit the input, the input cannot be read, the output may not be written, the job does
    /// not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, input: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<ImageReport> {
        let (input, threshold, mut session) =
            (input.into(), self.foreground.parse()?, Session::new(&self.run, &self.cluster)?);
        let (volume, source) = session.open(&input, &self.select.selection())?;
        let (space, outputs) =
            (volume.space.clone(), [Output::image(output.as_ref(), self.output.overwrite, &session.access)?]);
        let plan = self.output.image(
            &Template::of(&volume, &source),
            self.output.float_dtype()?,
            ImageKind::default(),
            &outputs[0],
        )?;
        let (max_distance, is_signed) =
            (self.max_distance.as_ref().map(|limit| parse_length(&limit.0, &space)).transpose()?, self.signed);
        self.work.given_block_shape(&space)?;
        threshold.warn_if_unsuited(volume.dtype(), &session.engine.monitor);
        let job = describe_job("distance", &source, &volume, &[to_json(&threshold), json!({"signed": is_signed})]);
        if let Some(report) = session.begin(Request {
            job,
            finishing: json!([self.output, max_distance]),
            outputs: &outputs,
            work: &self.work,
        })? {
            return Ok(report);
        }

        let (resources, shape, chunks) =
            (session.engine.task_resources(), space.shape().map(|len| len.max(1)), plan.array.chunks);
        let budget = (resources.usable() / resources.threads.min(4) as u64 / 2).min(MOST_TASK_BYTES);
        let cell = session.block_shape(&self.work, &space, |_| Ok(choose_cell(shape, chunks, budget)))?;
        let spanning =
            |axes: &[usize]| -> Index { from_fn(|axis| if axes.contains(&axis) { shape[axis] } else { cell[axis] }) };
        // Each pass but the last leaves a temporary array, which the next one reads.
        let hand_over = |session: &mut Session, name: &str, dense: &Dense, piece: Index, next: Operation| {
            let fill = if let Operation::Copy = dense.spec.operation { dense.volume.layout.fill } else { 0 };
            let array = ArraySpec { fill, ..ArraySpec::temporary(&space, dense.dtype(), cell) };
            Dense::open(write_temporary(session, name, Content::Voxels(dense), piece, array)?, next, resources)
        };
        let (steps, read) = (Operation::Steps(StepsPass { threshold, is_signed }), volume.read_unit());
        let splits_chunks = (1..3).any(|axis| 2 * cell[axis] < read[axis].min(shape[axis]));
        let operation = if splits_chunks { Operation::Copy } else { steps.clone() };
        let mut dense = Dense::new(DenseSpec { origin: Origin::Input(source), operation }, volume, resources);
        if splits_chunks {
            let piece = dense_piece(&dense, &ArraySpec::temporary(&space, dense.dtype(), cell), &session.engine);
            dense = hand_over(&mut session, "rechunk", &dense, piece, steps)?;
        }
        let along = |along_y, along_x| {
            Operation::Planes(PlanesPass {
                along_y,
                along_x,
                is_signed,
                max_distance: max_distance.filter(|_| along_x),
            })
        };
        let has_whole_planes = plane_bytes(shape, cell[0]) <= budget;
        dense = hand_over(&mut session, "columns", &dense, spanning(&[0]), along(true, has_whole_planes))?;
        if !has_whole_planes {
            dense = hand_over(&mut session, "lines", &dense, spanning(&[1]), along(false, true))?;
        }
        let mut piece = spanning(if has_whole_planes { &[1, 2] } else { &[2] });
        if (0..3).any(|axis| piece[axis] < shape[axis] && !piece[axis].is_multiple_of(chunks[axis])) {
            dense = hand_over(&mut session, "rows", &dense, piece, Operation::Copy)?;
            piece = dense_piece(&dense, &plan.array, &session.engine);
        }
        let (staged, written) = write_image(&mut session, Content::Voxels(&dense), piece, &plan, &outputs[0])?;
        ImageReport::finish(&mut session, &outputs[0], staged, &plan, written.blocks)
    }
}

fn plane_bytes(shape: Index, depth: u64) -> u64 {
    (shape[1] * shape[2]).saturating_mul(depth * PLANE_BYTES + 8)
}

/// The chunks of the temporary arrays: the output's, cut until a row of them along any axis fits the budget, and if
/// possible a whole layer of them.
fn choose_cell(shape: Index, chunks: Index, budget: u64) -> Index {
    let mut cell: Index = from_fn(|axis| chunks[axis].min(shape[axis]).min(512));
    cell = crate::pipeline::blocks::grow(cell, shape, 1 << 18, 1 << 21);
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

fn parse_length(text: &str, space: &Space) -> Result<f64> {
    let length = split_unit(text).filter(|(number, _)| *number > 0.0).and_then(|(number, unit)| match unit {
        None => Some(number),
        Some((unit, power)) => units::convert(number, unit, space.unit()?, 1).filter(|_| power == 1),
    });
    length.ok_or_else(|| {
        error!(Usage, "--max-distance {text} must be a positive length, and can have a unit only if the input has one")
    })
}
