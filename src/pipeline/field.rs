//! A coarse field, held whole, and interpolated one axis at a time.

use super::second::{Second, SecondSpec};
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_blockwise::Resources;
use segtools_grid::{Region, Scalar, Voxels, with_scalar};
use segtools_volume::ReadBuffers;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Arithmetic {
    Divide,
    Multiply,
    Subtract,
    Add,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FieldSpec {
    pub second: SecondSpec,
    pub arithmetic: Arithmetic,
}

pub(crate) struct Field<'a> {
    second: Second<'a>,
    arithmetic: Arithmetic,
    /// Every frame's voxels, in C order.
    values: Vec<f64>,
    pub stamp: u64,
}

impl<'a> Field<'a> {
    pub fn load(second: Second<'a>, arithmetic: Arithmetic, resources: Resources) -> Result<Self> {
        let (volume, mut values, mut stamp, mut buffers) =
            (&second.aligned.volume, Vec::new(), 0, ReadBuffers::default());
        let (count, shape) = (volume.space.lens().iter().product::<u64>(), volume.space.shape());
        ensure!(count > 0, Input, "the field {} has no voxels; check its path", volume.name());
        let needed = count.saturating_mul(8).saturating_add(volume.layer_memory(shape));
        resources.require(&format!("the field {}", volume.name()), needed, "use a coarser field")?;
        values.reserve_exact(count as usize);
        for frame in volume.space.whole_frames() {
            stamp = mix([stamp, volume.stamp(&frame)?]);
            for layer in volume.layers(&frame) {
                let voxels = volume.read(&layer, &mut buffers)?;
                with_scalar!(voxels.dtype, T => values.extend(voxels.rows().flat_map(T::all).map(Scalar::to_f64)));
            }
        }
        Ok(Self { second, arithmetic, values, stamp })
    }

    pub fn bytes(&self) -> u64 {
        8 * self.values.len() as u64
    }

    /// Writes the float32 result for a region's voxels into the box `outer`. Returns how many were divided by 0.
    pub fn apply(&self, voxels: Voxels, region: &Region, outer: &Region, result: &mut [u8]) -> u64 {
        let aligned = &self.second.aligned;
        let (space, [t, c]) = (&aligned.volume.space, aligned.frame(region.frame, None));
        let dims = space.shape().map(|len| len as usize);
        let values = &self.values[(t * space.frames()[1] + c) as usize * dims.iter().product::<usize>()..];
        // For each voxel along each axis: the field's voxels on either side, and the weight of the second.
        let [planes, rows, columns]: [Vec<(usize, usize, f64)>; 3] = from_fn(|axis| {
            let positions = (region.start[axis]..region.end[axis])
                .map(|index| aligned.maps[axis].snapped_position(index).clamp(0.0, (dims[axis] - 1) as f64));
            positions.map(|position| (position as usize, position.ceil() as usize, position.fract())).collect()
        });
        let between = |a: f64, b: f64, weight: f64| a + (b - a) * weight;
        let (used, [z0, y0, x0], [_, height, width]) =
            (columns[0].0..columns[columns.len() - 1].1 + 1, region.offset_in(outer), outer.dims());
        let (mut coarse, mut fine, mut zeros) = (vec![0.0; used.end], vec![0.0; columns.len()], 0);
        for ((z, plane), (y, row)) in
            planes.iter().enumerate().flat_map(|plane| rows.iter().enumerate().map(move |row| (plane, row)))
        {
            for x in used.clone() {
                let [near, far] =
                    [plane.0, plane.1].map(|z| [row.0, row.1].map(|y| values[(z * dims[1] + y) * dims[2] + x]));
                coarse[x] = between(between(near[0], near[1], row.2), between(far[0], far[1], row.2), plane.2);
            }
            fine.iter_mut()
                .zip(&columns)
                .for_each(|(value, &(a, b, weight))| *value = between(coarse[a], coarse[b], weight));
            if self.arithmetic == Arithmetic::Divide {
                zeros += fine.iter().filter(|&&value| value == 0.0).count() as u64;
            }
            let target = &mut result.as_chunks_mut::<4>().0[((z0 + z) * height + y0 + y) * width + x0..];
            with_scalar!(voxels.dtype, T => {
                let all = target.iter_mut().zip(T::all(voxels.row(z, y)).map(Scalar::to_f64).zip(&fine));
                let put = |target: &mut [u8; 4], value: f64| *target = (value as f32).to_le_bytes();
                match self.arithmetic {
                    Arithmetic::Divide => all.for_each(|(target, (voxel, &field))| put(target, if field == 0.0 { 0.0 } else { voxel / field })),
                    Arithmetic::Multiply => all.for_each(|(target, (voxel, field))| put(target, voxel * field)),
                    Arithmetic::Subtract => all.for_each(|(target, (voxel, field))| put(target, voxel - field)),
                    Arithmetic::Add => all.for_each(|(target, (voxel, field))| put(target, voxel + field)),
                }
            })
        }
        zeros
    }
}
