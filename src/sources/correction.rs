//! An image corrected by a coarse field, which is held whole and interpolated one axis at a time.

use super::aligned::{Overlay, OverlaySpec};
use super::rebuild::{Named, Part};
use super::voxels::{BoxedReader, Reading, Transform, VoxelReader, VoxelSource};
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{DataType, Region, Scalar, Voxels, with_one_nan, with_scalar};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::sync::{Arc, Mutex, PoisonError};

const NAME: &str = "field";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Arithmetic {
    Divide,
    Multiply,
    Subtract,
    Add,
}

impl Arithmetic {
    /// Writes a row of the result, from those of the image and the field.
    fn apply(self, image: impl Iterator<Item = f64>, field: &[f64], result: &mut [[u8; 4]]) {
        let all = result.iter_mut().zip(image.zip(field));
        let put = |target: &mut [u8; 4], value: f64| *target = with_one_nan(value as f32).to_le_bytes();
        let divide = |voxel: f64, field: f64| if field == 0.0 { 0.0 } else { voxel / field };
        match self {
            Self::Divide => all.for_each(|(target, (voxel, &field))| put(target, divide(voxel, field))),
            Self::Multiply => all.for_each(|(target, (voxel, field))| put(target, voxel * field)),
            Self::Subtract => all.for_each(|(target, (voxel, field))| put(target, voxel - field)),
            Self::Add => all.for_each(|(target, (voxel, field))| put(target, voxel + field)),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct CorrectionSpec {
    #[serde(rename = "second")]
    field: OverlaySpec,
    arithmetic: Arithmetic,
}

pub(crate) struct Correction<'a> {
    field: Arc<Overlay<'a>>,
    arithmetic: Arithmetic,
    /// Every frame's voxels, in C order.
    values: Vec<f64>,
    stamp: u64,
}

/// Where one of the image's voxels lies between two of the field's, along an axis.
#[derive(Clone, Copy)]
struct Between {
    low: usize,
    high: usize,
    /// The weight of the high one.
    weight: f64,
}

impl Between {
    #[inline]
    fn interpolate(&self, value: impl Fn(usize) -> f64) -> f64 {
        value(self.low) + (value(self.high) - value(self.low)) * self.weight
    }
}

impl<'a> Correction<'a> {
    pub fn part() -> Part {
        Part::transform(NAME, |spec: CorrectionSpec, rebuilder| {
            Correction::load(Overlay::rebuild(&spec.field, rebuilder)?, spec.arithmetic)
        })
    }

    pub fn check_fits(field: &Overlay, resources: Resources) -> Result<()> {
        let volume = field.volume();
        let count = volume.space.lens().iter().product::<u64>();
        ensure!(count > 0, Input, "the field {} has no voxels; check its path", volume.name());
        // The image's blocks need as much again, or the next message would ask for more.
        let needed = count.saturating_mul(16).saturating_add(volume.decode_memory());
        if count.saturating_mul(8).saturating_add(volume.decode_memory() + volume.shared_memory()) < resources.usable()
        {
            return Ok(());
        }
        Err(resources.too_little(&format!("the field {}", volume.name()), needed, "use a coarser field"))
    }

    pub fn load(field: Arc<Overlay<'a>>, arithmetic: Arithmetic) -> Result<Self> {
        let volume = field.volume();
        let mut stamp = 0;
        for frame in volume.space.whole_frames() {
            stamp = mix([stamp, volume.stamp(&frame)?]);
        }
        let each_voxel = volume.space.grid([1; 3]);
        let values = Mutex::new(vec![0.0; each_voxel.count() as usize]);
        volume.read_all(|region, voxels| {
            let mut values = values.lock().unwrap_or_else(PoisonError::into_inner);
            let row_starts = region.with(2, region.start[2], region.start[2] + 1).positions();
            for (start, row) in row_starts.zip(voxels.rows()) {
                let targets = &mut values[each_voxel.number(region.frame, start) as usize..];
                with_scalar!(voxels.dtype, T => for (target, voxel) in targets.iter_mut().zip(T::all(row)) {
                    *target = Scalar::to_f64(voxel);
                });
            }
        })?;
        let values = values.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Self { field, arithmetic, values, stamp })
    }

    /// Writes the float32 result for a region's voxels. Returns how many were divided by 0.
    fn apply(&self, voxels: Voxels, region: &Region, result: &mut [u8]) -> u64 {
        let aligned = &self.field.aligned;
        let space = &aligned.volume.space;
        let [t, c] = aligned.frame(region.frame, None);
        let dims = space.shape().map(|len| len as usize);
        let values = &self.values[(t * space.frames()[1] + c) as usize * dims.iter().product::<usize>()..];
        let [planes, rows, columns]: [Vec<Between>; 3] = from_fn(|axis| {
            let position = |index| aligned.maps[axis].snapped_position(index).clamp(0.0, (dims[axis] - 1) as f64);
            let between = |at: f64| Between { low: at as usize, high: at.ceil() as usize, weight: at.fract() };
            (region.start[axis]..region.end[axis]).map(position).map(between).collect()
        });
        let ends = [columns[0], columns[columns.len() - 1]];
        let used = ends[0].low.min(ends[1].low)..ends[0].high.max(ends[1].high) + 1;
        let mut coarse = vec![0.0; used.end];
        let mut fine = vec![0.0; columns.len()];
        let mut targets = result.as_chunks_mut::<4>().0.chunks_mut(columns.len());
        let mut zeros = 0;
        for (z, plane) in planes.iter().enumerate() {
            for ((y, row), target) in rows.iter().enumerate().zip(&mut targets) {
                for x in used.clone() {
                    coarse[x] = plane.interpolate(|z| row.interpolate(|y| values[(z * dims[1] + y) * dims[2] + x]));
                }
                fine.iter_mut().zip(&columns).for_each(|(value, column)| *value = column.interpolate(|x| coarse[x]));
                if self.arithmetic == Arithmetic::Divide {
                    zeros += fine.iter().filter(|&&value| value == 0.0).count() as u64;
                }
                let image = voxels.row(z, y);
                with_scalar!(voxels.dtype, T => self.arithmetic.apply(T::all(image).map(Scalar::to_f64), &fine, target));
            }
        }
        zeros
    }
}

impl Transform for Correction<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &CorrectionSpec { field: self.field.spec.clone(), arithmetic: self.arithmetic })
    }

    fn dtype(&self, _: DataType) -> DataType {
        DataType::Float32
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let [_, _, width] = reading.shape(input.space());
        let per_task = reading.bytes(input.space(), DataType::Float32) + 512 * width;
        input.needs(reading.by_layers()) + Needs { per_task, shared: 8 * self.values.len() as u64, is_slow: false }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        Box::new(CorrectionReader {
            correction: self,
            input: input.reader(reading.by_layers()),
            result: Vec::new(),
            undefined: 0,
        })
    }

    fn stamp(&self, input: &dyn VoxelSource, region: &Region) -> Result<u64> {
        Ok(input.stamp(region)? ^ self.stamp)
    }
}

struct CorrectionReader<'a> {
    correction: &'a Correction<'a>,
    input: BoxedReader<'a>,
    result: Vec<u8>,
    undefined: u64,
}

impl VoxelReader for CorrectionReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        self.result.resize(4 * region.voxels() as usize, 0);
        let mut rest = &mut self.result[..];
        self.input.read_layers(region, &mut |layer, voxels| {
            let part = rest.split_off_mut(..4 * layer.voxels() as usize).unwrap_or_default();
            self.undefined += self.correction.apply(voxels, layer, part);
            Ok(())
        })?;
        Ok(Voxels::packed(&self.result, DataType::Float32, region.dims()))
    }

    fn take_undefined(&mut self) -> u64 {
        std::mem::take(&mut self.undefined)
    }
}
