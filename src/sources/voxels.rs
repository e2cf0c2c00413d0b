//! Sources of dense voxels, and transforms from one to another.

use super::Locality;
use super::rebuild::Named;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Grid, Index, Region, Space, Voxels};
use segtools_volume::Selection;
use segtools_volume::store::Access;
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::sync::Arc;

/// What a worker needs to rebuild a [`VoxelSource`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum VoxelSpec {
    Input(InputSpec),
    Written(WrittenSpec),
    Transformed(Box<TransformedSpec>),
}

/// A selected part of an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputSpec {
    /// An absolute path or a URL; `None` for an array in memory.
    pub path: Option<String>,
    pub selection: Selection,
    pub access: Access,
}

/// An array that an earlier stage wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WrittenSpec {
    pub location: String,
    pub array: ArraySpec,
    pub access: Access,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TransformedSpec {
    pub origin: VoxelSpec,
    pub operation: Named,
}

/// The boxes that a source will be asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    /// They are the cells of a grid of this shape,
    pub cell: Index,
    /// each with this much around it.
    pub halo: Index,
    /// Whether they are read through [`VoxelReader::read_layers`], and not whole.
    pub in_layers: bool,
}

impl Reading {
    pub fn whole(cell: Index) -> Self {
        Self { cell, halo: [0; 3], in_layers: false }
    }

    pub fn layers(cell: Index) -> Self {
        Self::whole(cell).by_layers()
    }

    pub fn by_layers(self) -> Self {
        Self { in_layers: true, ..self }
    }

    /// The largest box, in a volume of this space.
    pub fn shape(&self, space: &Space) -> Index {
        from_fn(|axis| (self.cell[axis] + 2 * self.halo[axis]).min(space.shape()[axis]))
    }

    /// The bytes of that box.
    pub fn bytes(&self, space: &Space, dtype: DataType) -> u64 {
        super::shapes::voxels(self.shape(space)).saturating_mul(dtype.size() as u64)
    }
}

/// Is given each layer of a box, with its place.
pub(crate) type LayerVisitor<'a> = dyn FnMut(&Region, Voxels) -> Result<()> + 'a;

/// Reads one box after another, and owns one thread's buffers.
pub(crate) trait VoxelReader {
    /// Reads a box that is not empty.
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>>;

    /// Reads it in layers along z, in order, where that takes less memory or stays in the CPU's cache.
    fn read_layers(&mut self, region: &Region, visit: &mut LayerVisitor) -> Result<()> {
        visit(region, self.read(region)?)
    }

    /// How many voxels had no defined value since this was last asked.
    fn take_undefined(&mut self) -> u64 {
        0
    }
}

pub(crate) type BoxedReader<'a> = Box<dyn VoxelReader + 'a>;
pub(crate) type SharedVoxels<'a> = Arc<dyn VoxelSource + 'a>;

/// A volume that can be read as dense boxes.
pub(crate) trait VoxelSource: Send + Sync {
    fn spec(&self) -> VoxelSpec;

    fn space(&self) -> &Space;

    fn dtype(&self) -> DataType;

    fn locality(&self) -> Locality;

    /// What a reader takes, with the voxels that it returns.
    fn needs(&self, reading: Reading) -> Needs;

    fn reader(&self, reading: Reading) -> BoxedReader<'_>;

    /// A number that changes when the stored data behind a box does.
    fn stamp(&self, region: &Region) -> Result<u64>;

    /// The bits of the value that all cells hold but the [`Self::occupied`] ones.
    fn fill(&self) -> u64;

    /// The cells of `grid` that may hold another value, ascending. `None` if that is unknown, or there are over `most`.
    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>>;

    /// Whether a box is already known to hold only the fill value.
    fn is_known_blank(&self, _region: &Region) -> bool {
        false
    }
}

/// Makes a [`VoxelSource`] of another. Each method answers for the result, as the source's of the same name does.
///
/// By default, a box of the result follows from the same box of the input, and every box has to be computed.
pub(crate) trait Transform: Send + Sync {
    fn spec(&self) -> Named;

    fn dtype(&self, input: DataType) -> DataType;

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs;

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a>;

    fn space(&self, input: &Space) -> Space {
        input.clone()
    }

    fn locality(&self, input: &dyn VoxelSource) -> Locality {
        input.locality()
    }

    fn stamp(&self, input: &dyn VoxelSource, region: &Region) -> Result<u64> {
        input.stamp(region)
    }

    fn fill(&self, _input: &dyn VoxelSource) -> u64 {
        0
    }

    fn occupied(&self, _input: &dyn VoxelSource, _grid: &Grid, _most: usize) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }
}

/// A source seen through a transform.
pub(crate) struct Transformed<'a, T> {
    input: SharedVoxels<'a>,
    transform: T,
    space: Space,
}

impl<'a, T: Transform + 'a> Transformed<'a, T> {
    pub fn share(input: SharedVoxels<'a>, transform: T) -> SharedVoxels<'a> {
        let space = transform.space(input.space());
        Arc::new(Self { input, transform, space })
    }
}

impl<T: Transform> VoxelSource for Transformed<'_, T> {
    fn spec(&self) -> VoxelSpec {
        VoxelSpec::Transformed(Box::new(TransformedSpec {
            origin: self.input.spec(),
            operation: self.transform.spec(),
        }))
    }

    fn space(&self) -> &Space {
        &self.space
    }

    fn dtype(&self) -> DataType {
        self.transform.dtype(self.input.dtype())
    }

    fn locality(&self) -> Locality {
        self.transform.locality(&*self.input)
    }

    fn needs(&self, reading: Reading) -> Needs {
        self.transform.needs(&*self.input, reading)
    }

    fn reader(&self, reading: Reading) -> BoxedReader<'_> {
        self.transform.reader(&*self.input, reading)
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.transform.stamp(&*self.input, region)
    }

    fn fill(&self) -> u64 {
        self.transform.fill(&*self.input)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        self.transform.occupied(&*self.input, grid, most)
    }
}

/// A reader that has `compute` fill in the bytes of each box.
pub(crate) fn computing_reader<'a>(
    dtype: DataType,
    compute: impl FnMut(&Region, &mut [u8]) -> Result<()> + 'a,
) -> BoxedReader<'a> {
    Box::new(ComputingReader { dtype, compute, result: Vec::new() })
}

struct ComputingReader<F> {
    dtype: DataType,
    compute: F,
    result: Vec<u8>,
}

impl<F: FnMut(&Region, &mut [u8]) -> Result<()>> VoxelReader for ComputingReader<F> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        self.result.resize(region.voxels() as usize * self.dtype.size(), 0);
        (self.compute)(region, &mut self.result)?;
        Ok(Voxels::packed(&self.result, self.dtype, region.dims()))
    }
}
