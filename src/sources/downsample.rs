//! A coarser level of a source.

use super::rebuild::{Named, Part};
use super::voxels::{BoxedReader, Reading, Transform, VoxelSource, computing_reader};
use super::{Locality, shapes};
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Grid, Index, Region, Space};
use segtools_kernels::downsample::{Method, downsample};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

const NAME: &str = "downsample";

/// Each voxel stands for `factors` of the input's along each axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Downsample {
    pub factors: [f64; 3],
    pub method: Method,
}

#[derive(Serialize, Deserialize)]
struct DownsampleSpec(
    [f64; 3],
    Method,
    /// Whether a window's edge is ever rounded. Release 0.1.0 rounded down, so its work is told apart by this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    bool,
);

impl Downsample {
    pub fn part() -> Part {
        Part::transform(NAME, |DownsampleSpec(factors, method, _), _| Ok(Self { factors, method }))
    }

    fn has_whole_factors(&self) -> bool {
        self.factors.iter().all(|factor| factor.fract() == 0.0)
    }

    /// The input's voxels behind one of the result's, along an axis.
    fn window(&self, input: &dyn VoxelSource, axis: usize, index: u64) -> Range<u64> {
        let len = input.space().shape()[axis];
        let scaled = |index: u64| (index as f64 * self.factors[axis]).round() as u64;
        let start = scaled(index).min(len - 1);
        start..scaled(index + 1).clamp(start + 1, len)
    }

    /// The input's voxels behind a region of the result.
    fn footprint(&self, input: &dyn VoxelSource, region: &Region) -> Region {
        Region {
            frame: region.frame,
            start: from_fn(|axis| self.window(input, axis, region.start[axis]).start),
            end: from_fn(|axis| self.window(input, axis, region.end[axis] - 1).end),
        }
    }

    /// The shape of the input behind a shape of the result.
    fn scaled(&self, shape: Index) -> Index {
        from_fn(|axis| (shape[axis] as f64 * self.factors[axis]).ceil() as u64)
    }

    /// The boxes that a region is downsampled in, so that its eightfold input is never in memory.
    fn tile(&self, input: &dyn VoxelSource) -> Index {
        shapes::grow(self.locality(input).unit, input.space().shape(), 1 << 17, 1 << 21)
    }

    fn input_reading(&self, input: &dyn VoxelSource, reading: Reading) -> Reading {
        let tile = self.tile(input);
        let shape = reading.shape(input.space());
        Reading::whole(self.scaled(from_fn(|axis| tile[axis].min(shape[axis]).max(1))))
    }
}

impl Transform for Downsample {
    fn spec(&self) -> Named {
        Named::new(NAME, &DownsampleSpec(self.factors, self.method, !self.has_whole_factors()))
    }

    fn dtype(&self, input: DataType) -> DataType {
        input
    }

    fn space(&self, input: &Space) -> Space {
        let mut space = input.clone();
        for (axis, factor) in self.factors.into_iter().enumerate().filter(|&(_, factor)| factor > 1.0) {
            space.edit(axis + 2, |axis| {
                if self.method != Method::Nearest {
                    axis.origin += axis.scale * (factor - 1.0) / 2.0;
                }
                axis.len = (axis.len as f64 / factor).ceil() as u64;
                axis.scale *= factor;
            });
        }
        space
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let tiles = input.needs(self.input_reading(input, reading));
        let regions = input.needs(Reading::whole(self.scaled(reading.cell)));
        Needs {
            per_task: tiles.per_task + reading.bytes(input.space(), input.dtype()),
            shared: tiles.shared.max(regions.shared),
            ..tiles
        }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        let mut reader = input.reader(self.input_reading(input, reading));
        let tile = self.tile(input);
        computing_reader(input.dtype(), move |region, result| {
            for tile in region.tiles(tile) {
                let footprint = self.footprint(input, &tile);
                let windows = from_fn(|axis| {
                    let within = |index: u64| (index - footprint.start[axis]) as usize;
                    let windows = (tile.start[axis]..tile.end[axis]).map(|index| self.window(input, axis, index));
                    windows.map(|window| within(window.start)..within(window.end)).collect()
                });
                downsample(
                    reader.read(&footprint)?,
                    &windows,
                    self.method,
                    result,
                    region.dims(),
                    tile.offset_in(region),
                );
            }
            Ok(())
        })
    }

    fn locality(&self, input: &dyn VoxelSource) -> Locality {
        let inner = input.locality();
        let reduced = |shape: Index| from_fn(|axis| (shape[axis] as f64 / self.factors[axis]).ceil() as u64);
        Locality { unit: reduced(inner.unit), group: reduced(inner.group), ..inner }
    }

    fn stamp(&self, input: &dyn VoxelSource, region: &Region) -> Result<u64> {
        input.stamp(&self.footprint(input, region))
    }

    fn fill(&self, input: &dyn VoxelSource) -> u64 {
        input.fill()
    }

    fn occupied(&self, input: &dyn VoxelSource, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let behind = input.space().grid(self.scaled(grid.cell));
        let is_same_grid = self.has_whole_factors() && behind.counts() == grid.counts();
        if is_same_grid { input.occupied(&behind, most) } else { Ok(None) }
    }
}
