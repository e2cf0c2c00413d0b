//! Transforms in which each voxel follows from those around it.
//!
//! A [`Stencil`] brings a halo and a kernel. [`Halo`] reads each box with that much around it, and sees to the memory,
//! the stamps, the order of the blocks and the skipping of empty space.

use super::Locality;
use super::rebuild::{Named, Part};
use super::voxels::{
    BoxedReader, LayerVisitor, Reading, SharedVoxels, Transform, Transformed, VoxelReader, VoxelSource,
};
use rustc_hash::FxHashSet;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Grid, Index, Region, Voxels};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::array::from_fn;

/// A box with its halo. Where the halo is cut short, the array ends.
pub(crate) struct Padded<'a> {
    pub voxels: Voxels<'a>,
    /// Where the box starts in `voxels`.
    pub offset: [usize; 3],
    /// The box's extent.
    pub dims: [usize; 3],
}

/// Is given each plane of a result, in order: its z in the box, and its packed voxels.
pub(crate) type PlaneVisitor<'a> = dyn FnMut(usize, &[u8]) -> Result<()> + 'a;

/// Computes one box after another, and owns one thread's buffers.
pub(crate) type Kernel<'a> = Box<dyn FnMut(Padded, &mut PlaneVisitor) -> Result<()> + 'a>;

/// A rule for each voxel from those around it. The value is its own spec.
pub(crate) trait Stencil: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name that work folders know it by.
    const NAME: &str;

    /// How far the rule reaches along each axis.
    fn halo(&self) -> Index;

    /// The result's type.
    fn dtype(&self, input: DataType) -> DataType;

    /// The result's bits where all voxels within reach have the bits `fill`. `None` if such boxes must be computed too.
    fn fill(&self, input: DataType, fill: u64) -> Option<u64>;

    /// The bytes of a kernel's buffers for boxes of a shape.
    fn memory(&self, shape: Index) -> u64;

    fn kernel(&self) -> Kernel<'_>;

    /// The source that this makes of another.
    fn over(self, input: SharedVoxels<'_>) -> SharedVoxels<'_> {
        Transformed::share(input, Halo(self))
    }

    /// What lets workers rebuild that.
    fn part() -> Part {
        Part::transform(Self::NAME, |stencil: Self, _| Ok(Halo(stencil)))
    }
}

struct Halo<S>(S);

/// A box with a halo, as far as that lies in a volume of `shape`.
pub(crate) fn pad(region: &Region, halo: Index, shape: Index) -> Region {
    Region {
        frame: region.frame,
        start: from_fn(|axis| region.start[axis].saturating_sub(halo[axis])),
        end: from_fn(|axis| (region.end[axis] + halo[axis]).min(shape[axis])),
    }
}

/// The locality of a source that reads another with a halo.
pub(crate) fn locality_with(inner: Locality, halo: Index) -> Locality {
    // A box that is thinner than its halo would mostly compute its neighbours' voxels.
    let unit: Index = from_fn(|axis| (2 * halo[axis]).max(1).next_multiple_of(inner.unit[axis]));
    // Blocks go down a column, as wide as lets the layers that they share stay in memory.
    let reach: Index = from_fn(|axis| halo[axis].div_ceil(inner.unit[axis]));
    let side = (inner.shared_units / (2 * reach[0] + 1)).isqrt();
    let across =
        |axis: usize| (side.saturating_sub(2 * reach[axis]) * inner.unit[axis]).max(1).next_multiple_of(unit[axis]);
    Locality {
        unit,
        group: [u64::MAX, across(1), across(2)],
        halo: from_fn(|axis| inner.halo[axis] + halo[axis]),
        ..inner
    }
}

/// The cells that have any of some `cells` in their halo, ascending. `None` if they are more than `most`.
pub(crate) fn within_reach(cells: &[u64], grid: &Grid, halo: Index, most: usize) -> Option<Vec<u64>> {
    let mut reached = FxHashSet::default();
    for &cell in cells {
        reached.extend(grid.touching(&pad(&grid.region(cell), halo, grid.shape)));
        if reached.len() > most {
            return None;
        }
    }
    let mut reached = Vec::from_iter(reached);
    reached.sort_unstable();
    Some(reached)
}

impl<S: Stencil> Halo<S> {
    fn input_reading(&self, reading: Reading) -> Reading {
        let halo = self.0.halo();
        Reading { halo: from_fn(|axis| reading.halo[axis] + halo[axis]), ..Reading::whole(reading.cell) }
    }
}

impl<S: Stencil> Transform for Halo<S> {
    fn spec(&self) -> Named {
        Named::new(S::NAME, &self.0)
    }

    fn dtype(&self, input: DataType) -> DataType {
        self.0.dtype(input)
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let result = if reading.in_layers { 0 } else { reading.bytes(input.space(), self.dtype(input.dtype())) };
        let own = Needs { per_task: self.0.memory(reading.shape(input.space())) + result, ..Needs::default() };
        input.needs(self.input_reading(reading)) + own
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        Box::new(HaloReader {
            input: input.reader(self.input_reading(reading)),
            kernel: self.0.kernel(),
            halo: self.0.halo(),
            shape: input.space().shape(),
            dtype: self.dtype(input.dtype()),
            result: Vec::new(),
        })
    }

    fn locality(&self, input: &dyn VoxelSource) -> Locality {
        locality_with(input.locality(), self.0.halo())
    }

    fn stamp(&self, input: &dyn VoxelSource, region: &Region) -> Result<u64> {
        input.stamp(&pad(region, self.0.halo(), input.space().shape()))
    }

    fn fill(&self, input: &dyn VoxelSource) -> u64 {
        self.0.fill(input.dtype(), input.fill()).unwrap_or(0)
    }

    fn occupied(&self, input: &dyn VoxelSource, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        if self.0.fill(input.dtype(), input.fill()).is_none() {
            return Ok(None);
        }
        Ok(input.occupied(grid, most)?.and_then(|stored| within_reach(&stored, grid, self.0.halo(), most)))
    }
}

struct HaloReader<'a> {
    input: BoxedReader<'a>,
    kernel: Kernel<'a>,
    halo: Index,
    /// The volume's.
    shape: Index,
    dtype: DataType,
    result: Vec<u8>,
}

impl HaloReader<'_> {
    fn compute(&mut self, region: &Region, visit: &mut PlaneVisitor) -> Result<()> {
        let outer = pad(region, self.halo, self.shape);
        let padded = Padded { voxels: self.input.read(&outer)?, offset: region.offset_in(&outer), dims: region.dims() };
        (self.kernel)(padded, visit)
    }
}

impl VoxelReader for HaloReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        let mut result = std::mem::take(&mut self.result);
        result.clear();
        result.reserve_exact(region.voxels() as usize * self.dtype.size());
        self.compute(region, &mut |_, plane| {
            result.extend_from_slice(plane);
            Ok(())
        })?;
        self.result = result;
        Ok(Voxels::packed(&self.result, self.dtype, region.dims()))
    }

    fn read_layers(&mut self, region: &Region, visit: &mut LayerVisitor) -> Result<()> {
        let dtype = self.dtype;
        self.compute(region, &mut |z, plane| {
            let z = region.start[0] + z as u64;
            let layer = region.with(0, z, z + 1);
            visit(&layer, Voxels::packed(plane, dtype, layer.dims()))
        })
    }

    fn take_undefined(&mut self) -> u64 {
        self.input.take_undefined()
    }
}
