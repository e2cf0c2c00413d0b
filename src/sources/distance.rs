//! The passes of the distance transform. Each must be read in boxes that span the volume along its axes.

use super::rebuild::{Named, Part};
use super::voxels::{BoxedReader, Reading, Transform, VoxelReader, VoxelSource, computing_reader};
use crate::options::Threshold;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Region, Runs, Scalar, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::distance::{Envelope, append_classes, count_steps, square_of_steps};
use segtools_kernels::scan::{Rule, append_runs};
use serde::{Deserialize, Serialize};

const STEPS: &str = "steps";
const PLANES: &str = "planes";
/// The rows whose runs are found at a time.
const ROWS_AT_ONCE: usize = 64;

pub(crate) fn parts() -> Vec<Part> {
    vec![Part::transform(STEPS, |pass: StepsPass, _| Ok(pass)), Part::transform(PLANES, |pass: PlanesPass, _| Ok(pass))]
}

/// Counts steps along z from the input's foreground, as int32.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StepsPass {
    pub threshold: Threshold,
    pub is_signed: bool,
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
            rule: Rule::Binary(self.threshold.foreground(input.dtype())),
            is_signed: self.is_signed,
            runs: Runs::default(),
            steps: Vec::new(),
        })
    }
}

struct StepsReader<'a> {
    input: BoxedReader<'a>,
    rule: Rule,
    is_signed: bool,
    runs: Runs,
    steps: Vec<i32>,
}

impl VoxelReader for StepsReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        let [_, height, width] = region.dims();
        self.steps.clear();
        self.steps.reserve_exact(region.voxels() as usize);
        self.input.read_layers(region, &mut |_, voxels| {
            for z in 0..voxels.dims[0] {
                for y in (0..height).step_by(ROWS_AT_ONCE) {
                    let rows = voxels.crop([z, y, 0], [1, (height - y).min(ROWS_AT_ONCE), width]);
                    self.runs.reset(rows.dims);
                    let _within_limit = append_runs(rows, self.rule, &mut self.runs, usize::MAX, Instructions::Best);
                    append_classes(&self.runs, self.is_signed, &mut self.steps);
                }
            }
            Ok(())
        })?;
        count_steps(&mut self.steps, height * width);
        Ok(Voxels::packed(bytemuck::cast_slice(&self.steps), DataType::Int32, region.dims()))
    }
}

/// Extends steps or squares within planes. It gives float64 squares, or after x the float32 result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PlanesPass {
    pub along_y: bool,
    pub along_x: bool,
    pub is_signed: bool,
    pub max_distance: Option<f64>,
}

/// One thread's buffers for a [`PlanesPass`].
#[derive(Default)]
struct PlaneBuffers {
    squares: Vec<f64>,
    envelope: Envelope,
}

impl PlanesPass {
    /// Writes the result for plane `z` of some voxels, which are `size` apart.
    fn extend(&self, voxels: Voxels, z: usize, size: [f64; 3], buffers: &mut PlaneBuffers, result: &mut [u8]) {
        let PlaneBuffers { squares, envelope } = buffers;
        let [_, height, width] = voxels.dims;
        squares.clear();
        squares.reserve_exact(height * width);
        for row in (0..height).map(|y| voxels.row(z, y)) {
            match voxels.dtype {
                DataType::Int32 => squares.extend(i32::all(row).map(|steps| square_of_steps(steps, size[0]))),
                _ => squares.extend(f64::all(row)),
            }
        }
        if self.along_y {
            envelope.extend_columns(squares, width, size[1]);
        }
        if !self.along_x {
            return result.copy_from_slice(bytemuck::cast_slice(squares));
        }
        squares.chunks_exact_mut(width).for_each(|line| envelope.extend_line(line, size[2]));
        // The signed distance is negative inside, where squares are positive.
        let sign = if self.is_signed { -1.0 } else { 1.0 };
        let limit = self.max_distance.unwrap_or(f64::INFINITY);
        for (voxel, square) in result.as_chunks_mut().0.iter_mut().zip(&*squares) {
            *voxel = (square.abs().sqrt().min(limit).copysign(sign * square) as f32).to_le_bytes();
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
        input.needs(reading.by_layers())
            + Needs { per_task: result + 8 * height * width + 96 * (height + width), ..Needs::default() }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        let dtype = self.dtype(input.dtype());
        let size = input.space().voxel_size();
        let mut reader = input.reader(reading.by_layers());
        let mut buffers = PlaneBuffers::default();
        computing_reader(dtype, move |region, result| {
            let [_, height, width] = region.dims();
            let mut planes = result.chunks_exact_mut(height * width * dtype.size());
            reader.read_layers(region, &mut |_, voxels| {
                for (z, plane) in (0..voxels.dims[0]).zip(&mut planes) {
                    self.extend(voxels, z, size, &mut buffers, plane);
                }
                Ok(())
            })
        })
    }
}
