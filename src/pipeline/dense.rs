//! A volume seen through an operation on dense voxels, for the write stage.

use super::scan::share_chunks;
use crate::input::Source;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Result, Voxels};
use segtools_kernels::downsample::{Method, downsample};
use segtools_volume::store::{Access, Node};
use segtools_volume::write::ArraySpec;
use segtools_volume::{ReadBuffers, Volume};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

/// Where voxels come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Input(Source),
    /// An array that an earlier stage wrote.
    Written {
        location: String,
        array: ArraySpec,
        access: Access,
    },
}

impl Origin {
    pub fn open(&self) -> Result<Volume<'static>> {
        match self {
            Self::Input(source) => source.open(),
            Self::Written { location, array, access } => array.open(&Node::at(location.as_ref(), access)?),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    Copy,
    /// Each voxel stands for this many along each axis.
    Downsample([f64; 3], Method),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DenseSpec {
    pub origin: Origin,
    pub operation: Operation,
}

pub(crate) struct Dense<'a> {
    pub spec: DenseSpec,
    pub volume: Volume<'a>,
    shared_bytes: u64,
}

#[derive(Default)]
pub(crate) struct DenseBuffers {
    read: ReadBuffers,
    result: Vec<u8>,
}

impl<'a> Dense<'a> {
    pub fn new(spec: DenseSpec, mut volume: Volume<'a>, resources: Resources) -> Self {
        Self { shared_bytes: share_chunks(&mut volume, resources, 4), spec, volume }
    }

    pub fn open(origin: Origin, operation: Operation, resources: Resources) -> Result<Self> {
        let volume = origin.open()?;
        Ok(Self::new(DenseSpec { origin, operation }, volume, resources))
    }

    fn factors(&self) -> [f64; 3] {
        if let Operation::Downsample(factors, _) = self.spec.operation { factors } else { [1.0; 3] }
    }

    /// The input's voxels behind one of the result's, along an axis.
    fn window(&self, axis: usize, index: u64) -> Range<u64> {
        let (factor, len) = (self.factors()[axis], self.volume.space.shape()[axis]);
        let start = ((index as f64 * factor) as u64).min(len - 1);
        start..(((index + 1) as f64 * factor) as u64).clamp(start + 1, len)
    }

    /// The input's voxels behind a region of the result.
    fn footprint(&self, region: &Region) -> Region {
        let start = from_fn(|axis| self.window(axis, region.start[axis]).start);
        Region { frame: region.frame, start, end: from_fn(|axis| self.window(axis, region.end[axis] - 1).end) }
    }

    /// The smallest box of the result that is worth making.
    pub fn read_unit(&self) -> Index {
        from_fn(|axis| (self.volume.read_unit()[axis] as f64 / self.factors()[axis]).ceil() as u64)
    }

    /// The boxes that a piece is downsampled in, so that its eightfold input is never in memory.
    fn tile(&self) -> Index {
        super::blocks::grow(self.read_unit(), self.volume.space.shape(), 1 << 17, 1 << 21)
    }

    fn scaled(&self, shape: Index) -> Index {
        from_fn(|axis| (shape[axis] as f64 * self.factors()[axis]).ceil() as u64)
    }

    pub fn needs(&self, piece: Index) -> Needs {
        let (volume, size) = (&self.volume, self.volume.dtype().size() as u64);
        let bytes = |shape: Index| volume.space.grid(shape).cell_voxels() * size;
        let (read, result) = match self.spec.operation {
            Operation::Copy => (piece, 0),
            Operation::Downsample(..) => {
                (self.scaled(from_fn(|axis| self.tile()[axis].min(piece[axis]))), bytes(piece))
            }
        };
        let shared =
            if volume.is_aligned(read) && volume.is_aligned(self.scaled(piece)) { 0 } else { self.shared_bytes };
        Needs { per_task: volume.decode_memory() + bytes(read) + result, shared, is_slow: volume.is_slow() }
    }

    pub fn read<'b>(&'b self, region: &Region, buffers: &'b mut DenseBuffers) -> Result<Voxels<'b>> {
        let (DenseBuffers { read, result }, dtype) = (buffers, self.volume.dtype());
        match self.spec.operation {
            Operation::Copy => return self.volume.read(region, read),
            Operation::Downsample(_, method) => {
                result.resize(region.voxels() as usize * dtype.size(), 0);
                for tile in region.tiles(self.tile()) {
                    let footprint = self.footprint(&tile);
                    let windows = from_fn(|axis| {
                        let windows = (tile.start[axis]..tile.end[axis]).map(|index| self.window(axis, index));
                        windows
                            .map(|window| {
                                (window.start - footprint.start[axis]) as usize
                                    ..(window.end - footprint.start[axis]) as usize
                            })
                            .collect()
                    });
                    downsample(
                        self.volume.read(&footprint, read)?,
                        &windows,
                        method,
                        result,
                        region.dims(),
                        tile.offset_in(region),
                    );
                }
            }
        }
        Ok(Voxels::packed(result, dtype, region.dims()))
    }

    pub fn stamp(&self, region: &Region) -> Result<u64> {
        self.volume.stamp(&self.footprint(region))
    }

    /// The cells of `grid` that may hold more than the fill value.
    pub fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let behind = self.volume.space.grid(self.scaled(grid.cell));
        let is_same_grid =
            self.factors().iter().all(|factor| factor.fract() == 0.0) && behind.counts() == grid.counts();
        if is_same_grid { self.volume.stored_cells(&behind, most) } else { Ok(None) }
    }
}
