//! The distance transform: in one go within a halo, or in passes. A pass must be read in boxes that span the volume
//! along its axes.

use super::halo::{Kernel, Padded, Stencil};
use super::rebuild::{Named, Part};
use super::shapes::voxels;
use super::voxels::{
    BoxedReader, Reading, SharedVoxels, Transform, Transformed, VoxelReader, VoxelSource, computing_reader,
};
use super::window::{Window, visit_inside};
use crate::options::Threshold;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Index, Region, Runs, Scalar, Space, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::distance::{Envelope, append_classes, count_steps, square_of_steps};
use segtools_kernels::foreground::Foreground;
use segtools_kernels::label_distance::{LabelStepper, extend_along_x, extend_along_y};
use segtools_kernels::scan::{Rule, append_runs};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::{Not, Range};

const STEPS: &str = "steps";
const PLANES: &str = "planes";
/// The rows whose runs are found at a time.
const ROWS_AT_ONCE: usize = 64;

pub(crate) fn parts() -> Vec<Part> {
    vec![
        Part::transform(STEPS, |pass: StepsPass, _| Ok(pass)),
        Part::transform(PLANES, |pass: PlanesPass, _| Ok(pass)),
        LabelStepsPass::part(),
        NearDistance::part(),
        Window::part(),
    ]
}

/// Which distance is wanted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Distance {
    pub threshold: Threshold,
    pub is_signed: bool,
    /// Whether it is to any other value, and not only between foreground and background.
    pub is_multilabel: bool,
    pub max_distance: Option<f64>,
}

impl Distance {
    /// The pass along z.
    pub fn steps(self, input: SharedVoxels) -> SharedVoxels {
        let pass = StepsPass { threshold: self.threshold, is_signed: self.is_signed };
        if self.is_multilabel { LabelStepsPass(pass).over(input) } else { Transformed::share(input, pass) }
    }

    pub fn planes(self, along_y: bool, along_x: bool) -> PlanesPass {
        let Self { is_signed, is_multilabel, max_distance, .. } = self;
        PlanesPass { along_y, along_x, is_signed, max_distance: max_distance.filter(|_| along_x), is_multilabel }
    }

    /// Whether a voxel with these bits is foreground.
    pub fn is_foreground(&self, dtype: DataType, bits: u64) -> bool {
        self.threshold.foreground(dtype).contains(bits) && !(self.is_multilabel && bits == 0)
    }
}

/// Counts steps along z from the input's foreground, as int32.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StepsPass {
    threshold: Threshold,
    is_signed: bool,
}

impl Transform for StepsPass {
    fn spec(&self) -> Named {
        Named::new(STEPS, self)
    }

    fn dtype(&self, _: DataType) -> DataType {
        DataType::Int32
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let [_, _, width] = reading.shape(input.space());
        let per_task = reading.bytes(input.space(), DataType::Int32) + 8 * ROWS_AT_ONCE as u64 * width;
        input.needs(reading.by_layers()) + Needs { per_task, ..Needs::default() }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        Box::new(StepsReader {
            input: input.reader(reading.by_layers()),
            foreground: self.threshold.foreground(input.dtype()),
            is_signed: self.is_signed,
            buffers: StepBuffers::default(),
        })
    }
}

/// One thread's buffers for counting steps.
#[derive(Default)]
struct StepBuffers {
    runs: Runs,
    of_labels: LabelStepper,
    steps: Vec<i32>,
}

impl StepBuffers {
    fn begin(&mut self, dims: [usize; 3]) {
        self.steps.clear();
        self.steps.reserve_exact(dims.iter().product());
    }

    fn add_layer(&mut self, voxels: Voxels, foreground: Foreground, is_signed: bool) {
        let [depth, height, width] = voxels.dims;
        for z in 0..depth {
            for y in (0..height).step_by(ROWS_AT_ONCE) {
                let rows = voxels.crop([z, y, 0], [1, (height - y).min(ROWS_AT_ONCE), width]);
                self.runs.reset(rows.dims);
                let rule = Rule::Binary(foreground);
                let _within_limit = append_runs(rows, rule, &mut self.runs, usize::MAX, Instructions::Best);
                append_classes(&self.runs, is_signed, &mut self.steps);
            }
        }
    }

    /// The steps of a box, once all its layers have been added.
    fn finish(&mut self, dims: [usize; 3]) -> Voxels<'_> {
        count_steps(&mut self.steps, dims[1] * dims[2]);
        Voxels::packed(bytemuck::cast_slice(&self.steps), DataType::Int32, dims)
    }

    /// The steps of a box that is at hand as a whole.
    fn count(&mut self, voxels: Voxels, distance: &Distance) -> Voxels<'_> {
        let foreground = distance.threshold.foreground(voxels.dtype);
        if distance.is_multilabel {
            self.of_labels.count(voxels, foreground, distance.is_signed, &mut self.steps);
            return Voxels::packed(bytemuck::cast_slice(&self.steps), DataType::Int32, voxels.dims);
        }
        self.begin(voxels.dims);
        self.add_layer(voxels, foreground, distance.is_signed);
        self.finish(voxels.dims)
    }
}

struct StepsReader<'a> {
    input: BoxedReader<'a>,
    foreground: Foreground,
    is_signed: bool,
    buffers: StepBuffers,
}

impl VoxelReader for StepsReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        self.buffers.begin(region.dims());
        self.input.read_layers(region, &mut |_, voxels| {
            self.buffers.add_layer(voxels, self.foreground, self.is_signed);
            Ok(())
        })?;
        Ok(self.buffers.finish(region.dims()))
    }
}

/// The same to any other value. It looks at the neighbours within planes too, for the later passes.
#[derive(Serialize, Deserialize)]
struct LabelStepsPass(StepsPass);

impl Stencil for LabelStepsPass {
    const NAME: &str = "label_steps";

    fn halo(&self) -> Index {
        [0, 1, 1]
    }

    fn dtype(&self, _: DataType) -> DataType {
        DataType::Int32
    }

    fn fill(&self, _: DataType, _: u64) -> Option<u64> {
        None
    }

    fn memory(&self, [depth, height, width]: Index) -> u64 {
        (5 * depth + 12) * (height + 2) * (width + 2)
    }

    fn kernel(&self) -> Kernel<'_> {
        let StepsPass { threshold, is_signed } = self.0;
        let distance = Distance { threshold, is_signed, is_multilabel: true, max_distance: None };
        let mut buffers = StepBuffers::default();
        let mut plane = Vec::new();
        Box::new(move |padded, visit| {
            visit_inside(Padded { voxels: buffers.count(padded.voxels, &distance), ..padded }, &mut plane, visit)
        })
    }
}

/// Extends steps or squares within planes. It gives float64 squares, or after x the float32 result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PlanesPass {
    along_y: bool,
    along_x: bool,
    is_signed: bool,
    max_distance: Option<f64>,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_multilabel: bool,
}

/// One thread's buffers for a [`PlanesPass`].
#[derive(Default)]
struct PlaneBuffers {
    steps: Vec<i32>,
    squares: Vec<f64>,
    line: Vec<f64>,
    envelope: Envelope,
}

impl PlaneBuffers {
    fn memory(height: u64, width: u64, is_multilabel: bool) -> u64 {
        (8 + 4 * u64::from(is_multilabel)) * height * width + 96 * (height + width)
    }
}

/// The part of a plane whose result is wanted. It has as many rows as the result.
struct Wanted {
    first_row: usize,
    columns: Range<usize>,
}

impl PlanesPass {
    /// Leaves in the buffers the squares of plane `z` of some voxels, which are `size` apart.
    fn extend_columns(&self, voxels: Voxels, z: usize, size: [f64; 3], buffers: &mut PlaneBuffers) {
        let PlaneBuffers { steps, squares, envelope, .. } = buffers;
        let [_, height, width] = voxels.dims;
        let rows = (0..height).map(|y| voxels.row(z, y));
        if self.is_multilabel && self.along_y {
            steps.clear();
            steps.reserve_exact(height * width);
            rows.for_each(|row| steps.extend(i32::all(row)));
            return extend_along_y(steps, width, [size[0], size[1]], envelope, squares);
        }
        squares.clear();
        squares.reserve_exact(height * width);
        for row in rows {
            match voxels.dtype {
                DataType::Int32 => squares.extend(i32::all(row).map(|steps| square_of_steps(steps, size[0]))),
                _ => squares.extend(f64::all(row)),
            }
        }
        if self.along_y {
            envelope.extend_columns(squares, width, size[1]);
        }
    }

    /// Writes the distances in a part of that plane, which is `width` wide and whose voxels are `size` apart along x.
    fn extend_rows(&self, wanted: Wanted, width: usize, size: f64, buffers: &mut PlaneBuffers, result: &mut [u8]) {
        let PlaneBuffers { squares, line: spare, envelope, .. } = buffers;
        // The signed distance is negative inside, where squares are positive.
        let sign = if self.is_signed { -1.0 } else { 1.0 };
        let limit = self.max_distance.unwrap_or(f64::INFINITY);
        let lines = squares.chunks_exact_mut(width).skip(wanted.first_row);
        for (line, result) in lines.zip(result.as_chunks_mut().0.chunks_exact_mut(wanted.columns.len())) {
            match self.is_multilabel {
                true => extend_along_x(line, size, envelope, spare),
                false => envelope.extend_line(line, size),
            }
            for (voxel, square) in result.iter_mut().zip(&line[wanted.columns.clone()]) {
                *voxel = (square.abs().sqrt().min(limit).copysign(sign * square) as f32).to_le_bytes();
            }
        }
    }
}

impl Transform for PlanesPass {
    fn spec(&self) -> Named {
        Named::new(PLANES, self)
    }

    fn dtype(&self, _: DataType) -> DataType {
        if self.along_x { DataType::Float32 } else { DataType::Float64 }
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let [_, height, width] = reading.shape(input.space());
        let result = reading.bytes(input.space(), self.dtype(input.dtype()));
        let per_task = result + PlaneBuffers::memory(height, width, self.is_multilabel);
        input.needs(reading.by_layers()) + Needs { per_task, ..Needs::default() }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        let dtype = self.dtype(input.dtype());
        let size = input.space().voxel_size();
        let mut reader = input.reader(reading.by_layers());
        let envelope = Envelope::within(self.max_distance.unwrap_or(f64::INFINITY));
        let mut buffers = PlaneBuffers { envelope, ..PlaneBuffers::default() };
        computing_reader(dtype, move |region, result| {
            let [_, height, width] = region.dims();
            let mut planes = result.chunks_exact_mut(height * width * dtype.size());
            reader.read_layers(region, &mut |_, voxels| {
                for (z, plane) in (0..voxels.dims[0]).zip(&mut planes) {
                    self.extend_columns(voxels, z, size, &mut buffers);
                    let whole = Wanted { first_row: 0, columns: 0..width };
                    match self.along_x {
                        true => self.extend_rows(whole, width, size[2], &mut buffers, plane),
                        false => plane.copy_from_slice(bytemuck::cast_slice(&buffers.squares)),
                    }
                }
                Ok(())
            })
        })
    }
}

/// All the passes at once, on a box with as much around it as the largest distance reaches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct NearDistance {
    distance: Distance,
    size: [f64; 3],
    /// The volume's.
    shape: Index,
}

impl NearDistance {
    /// `None` unless the distance has a limit.
    pub fn new(distance: Distance, space: &Space) -> Option<Self> {
        distance.max_distance.map(|_| Self { distance, size: space.voxel_size(), shape: space.shape() })
    }

    fn limit(&self) -> f64 {
        self.distance.max_distance.unwrap_or(f64::INFINITY)
    }

    /// The largest shape of a box with its halo.
    fn padded(&self, shape: Index) -> Index {
        from_fn(|axis| (shape[axis] + 2 * self.halo()[axis]).min(self.shape[axis]))
    }
}

impl Stencil for NearDistance {
    const NAME: &str = "near_distance";

    fn halo(&self) -> Index {
        from_fn(|axis| ((self.limit() / self.size[axis]) as u64).min(self.shape[axis].saturating_sub(1)))
    }

    fn dtype(&self, _: DataType) -> DataType {
        DataType::Float32
    }

    fn fill(&self, input: DataType, fill: u64) -> Option<u64> {
        let value = match (self.distance.is_foreground(input, fill), self.distance.is_signed) {
            (true, true) => -self.limit(),
            (false, false) => 0.0,
            _ => self.limit(),
        };
        Some(DataType::Float32.float_bits(value))
    }

    fn memory(&self, shape: Index) -> u64 {
        let padded = self.padded(shape);
        let [_, height, width] = padded;
        voxels(padded).saturating_mul(5) + 12 * height * width + PlaneBuffers::memory(height, width, true)
    }

    fn kernel(&self) -> Kernel<'_> {
        let pass = self.distance.planes(true, true);
        let mut step_buffers = StepBuffers::default();
        let mut buffers = PlaneBuffers { envelope: Envelope::within(self.limit()), ..PlaneBuffers::default() };
        let mut plane = Vec::new();
        Box::new(move |padded, visit| {
            let steps = step_buffers.count(padded.voxels, &self.distance);
            let along = |axis: usize| padded.offset[axis]..padded.offset[axis] + padded.dims[axis];
            plane.resize(4 * padded.dims[1] * padded.dims[2], 0);
            along(0).enumerate().try_for_each(|(number, z)| {
                pass.extend_columns(steps, z, self.size, &mut buffers);
                let wanted = Wanted { first_row: padded.offset[1], columns: along(2) };
                pass.extend_rows(wanted, steps.dims[2], self.size[2], &mut buffers, &mut plane);
                visit(number, &plane)
            })
        })
    }
}
