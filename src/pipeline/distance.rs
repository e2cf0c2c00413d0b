//! The passes of the distance transform, as operations on boxes that span the volume along their axes.

use crate::options::Threshold;
use segtools_base::Result;
use segtools_grid::{DataType, Region, Runs, Scalar};
use segtools_kernels::Instructions;
use segtools_kernels::distance::{Envelope, append_classes, count_steps, square_of_steps};
use segtools_kernels::scan::{Rule, append_runs};
use segtools_volume::{ReadBuffers, Volume};
use serde::{Deserialize, Serialize};

/// Counts steps along z from the input's foreground, as int32.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StepsPass {
    pub threshold: Threshold,
    pub is_signed: bool,
}

/// Extends steps or squares within planes. It gives float64 squares, or after x the float32 result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PlanesPass {
    pub along_y: bool,
    pub along_x: bool,
    pub is_signed: bool,
    pub max_distance: Option<f64>,
}

#[derive(Default)]
pub(crate) struct DistanceBuffers {
    runs: Runs,
    steps: Vec<i32>,
    plane: Vec<f64>,
    envelope: Envelope,
}

impl StepsPass {
    pub fn run<'b>(
        &self,
        volume: &Volume,
        region: &Region,
        read: &mut ReadBuffers,
        buffers: &'b mut DistanceBuffers,
    ) -> Result<&'b [u8]> {
        let (DistanceBuffers { runs, steps, .. }, [_, height, width]) = (buffers, region.dims());
        let rule = Rule::Binary(self.threshold.foreground(volume.dtype()));
        steps.clear();
        steps.reserve_exact(region.voxels() as usize);
        for layer in volume.layers(region) {
            let voxels = volume.read(&layer, read)?;
            for (z, y) in (0..voxels.dims[0]).flat_map(|z| (0..height).step_by(64).map(move |y| (z, y))) {
                let rows = voxels.crop([z, y, 0], [1, (height - y).min(64), width]);
                runs.reset(rows.dims);
                let _within_limit = append_runs(rows, rule, runs, usize::MAX, Instructions::Best);
                append_classes(runs, self.is_signed, steps);
            }
        }
        count_steps(steps, height * width);
        Ok(bytemuck::cast_slice(steps))
    }
}

impl PlanesPass {
    pub fn dtype(&self) -> DataType {
        if self.along_x { DataType::Float32 } else { DataType::Float64 }
    }

    pub fn run(
        &self,
        volume: &Volume,
        region: &Region,
        read: &mut ReadBuffers,
        buffers: &mut DistanceBuffers,
        result: &mut [u8],
    ) -> Result<()> {
        let (DistanceBuffers { plane, envelope, .. }, [_, height, width], size) =
            (buffers, region.dims(), volume.space.voxel_size());
        let (mut results, limit) =
            (result.chunks_exact_mut(height * width * self.dtype().size()), self.max_distance.unwrap_or(f64::INFINITY));
        for layer in volume.layers(region) {
            let voxels = volume.read(&layer, read)?;
            for (z, result) in (0..voxels.dims[0]).zip(&mut results) {
                plane.clear();
                plane.reserve_exact(height * width);
                for row in (0..height).map(|y| voxels.row(z, y)) {
                    match voxels.dtype {
                        DataType::Int32 => plane.extend(i32::all(row).map(|steps| square_of_steps(steps, size[0]))),
                        _ => plane.extend(f64::all(row)),
                    }
                }
                if self.along_y {
                    envelope.extend_columns(plane, width, size[1]);
                }
                if !self.along_x {
                    result.copy_from_slice(bytemuck::cast_slice(plane));
                    continue;
                }
                plane.chunks_exact_mut(width).for_each(|line| envelope.extend_line(line, size[2]));
                // The signed distance is negative inside, where squares are positive.
                let sign = if self.is_signed { -1.0 } else { 1.0 };
                for (voxel, square) in result.as_chunks_mut().0.iter_mut().zip(&*plane) {
                    *voxel = (square.abs().sqrt().min(limit).copysign(sign * square) as f32).to_le_bytes();
                }
            }
        }
        Ok(())
    }
}
