//! A volume seen through an operation on dense voxels, for the write stage.

use super::distance::{DistanceBuffers, PlanesPass, StepsPass};
use super::field::{Field, FieldSpec};
use super::scan::share_chunks;
use super::second::Second;
use crate::input::Source;
use segtools_base::Result;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{DataType, Grid, Index, Region, Voxels};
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
    Steps(StepsPass),
    Planes(PlanesPass),
    Field(Box<FieldSpec>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DenseSpec {
    pub origin: Origin,
    pub operation: Operation,
}

pub(crate) struct Dense<'a> {
    pub spec: DenseSpec,
    pub volume: Volume<'a>,
    /// What [`Operation::Field`] applies.
    pub field: Option<Field<'a>>,
    shared_bytes: u64,
}

#[derive(Default)]
pub(crate) struct DenseBuffers {
    read: ReadBuffers,
    result: Vec<u8>,
    distance: DistanceBuffers,
}

impl<'a> Dense<'a> {
    pub fn new(spec: DenseSpec, mut volume: Volume<'a>, resources: Resources) -> Self {
        Self { shared_bytes: share_chunks(&mut volume, resources, 4), spec, volume, field: None }
    }

    pub fn open(origin: Origin, operation: Operation, resources: Resources) -> Result<Self> {
        let volume = origin.open()?;
        let field = match &operation {
            Operation::Field(spec) => Some(Field::load(
                Second::new(spec.second.clone(), spec.second.source.open()?, resources)?,
                spec.arithmetic,
                resources,
            )?),
            _ => None,
        };
        Ok(Self { field, ..Self::new(DenseSpec { origin, operation }, volume, resources) })
    }

    /// The type of the result.
    pub fn dtype(&self) -> DataType {
        match &self.spec.operation {
            Operation::Copy | Operation::Downsample(..) => self.volume.dtype(),
            Operation::Steps(_) => DataType::Int32,
            Operation::Planes(pass) => pass.dtype(),
            Operation::Field(_) => DataType::Float32,
        }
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
        let (volume, [_, height, width]) =
            (&self.volume, from_fn(|axis| piece[axis].min(self.volume.space.shape()[axis])));
        let bytes = |shape: Index, dtype: DataType| volume.space.grid(shape).cell_voxels() * dtype.size() as u64;
        let (result, tile) =
            (bytes(piece, self.dtype()), self.scaled(from_fn(|axis| self.tile()[axis].min(piece[axis]))));
        let (read, per_task) = match self.spec.operation {
            Operation::Copy => (piece, volume.decode_memory() + result),
            Operation::Downsample(..) => (tile, volume.decode_memory() + bytes(tile, volume.dtype()) + result),
            Operation::Planes(_) => {
                (piece, volume.layer_memory(piece) + result + 8 * height * width + 96 * (height + width))
            }
            Operation::Steps(_) | Operation::Field(_) => (piece, volume.layer_memory(piece) + result + 512 * width),
        };
        let shared =
            if volume.is_aligned(read) && volume.is_aligned(self.scaled(piece)) { 0 } else { self.shared_bytes };
        Needs { per_task, shared: shared + self.field.as_ref().map_or(0, Field::bytes), is_slow: volume.is_slow() }
    }

    /// A region of the result, and the number of its voxels that had no defined value.
    pub fn read<'b>(&'b self, region: &Region, buffers: &'b mut DenseBuffers) -> Result<(Voxels<'b>, u64)> {
        let (DenseBuffers { read, result, distance }, dtype, mut undefined) = (buffers, self.dtype(), 0);
        if !matches!(self.spec.operation, Operation::Copy | Operation::Steps(_)) {
            result.resize(region.voxels() as usize * dtype.size(), 0);
        }
        match self.spec.operation {
            Operation::Copy => return Ok((self.volume.read(region, read)?, 0)),
            Operation::Steps(pass) => {
                return Ok((Voxels::packed(pass.run(&self.volume, region, read, distance)?, dtype, region.dims()), 0));
            }
            Operation::Planes(pass) => pass.run(&self.volume, region, read, distance, result)?,
            Operation::Field(_) => {
                for (layer, field) in self.volume.layers(region).zip(self.field.iter().cycle()) {
                    undefined += field.apply(self.volume.read(&layer, read)?, &layer, region, result);
                }
            }
            Operation::Downsample(_, method) => {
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
        Ok((Voxels::packed(result, dtype, region.dims()), undefined))
    }

    pub fn stamp(&self, region: &Region) -> Result<u64> {
        Ok(self.volume.stamp(&self.footprint(region))? ^ self.field.as_ref().map_or(0, |field| field.stamp))
    }

    /// The cells of `grid` that may hold more than the fill value.
    pub fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let behind = self.volume.space.grid(self.scaled(grid.cell));
        let is_same_grid =
            self.factors().iter().all(|factor| factor.fract() == 0.0) && behind.counts() == grid.counts();
        let keeps_fill = matches!(self.spec.operation, Operation::Copy | Operation::Downsample(..));
        if is_same_grid && keeps_fill { self.volume.stored_cells(&behind, most) } else { Ok(None) }
    }
}
