//! A source that is known to hold its fill value wherever another one does.

use super::Locality;
use super::voxels::{BoxedReader, Reading, SharedVoxels, VoxelSource, VoxelSpec};
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Grid, Region, Space};
use std::sync::Arc;

/// It only saves tasks, so workers and specs know nothing of it.
pub(crate) struct Confined<'a> {
    source: SharedVoxels<'a>,
    to: SharedVoxels<'a>,
}

impl<'a> Confined<'a> {
    pub fn share(source: SharedVoxels<'a>, to: SharedVoxels<'a>) -> SharedVoxels<'a> {
        Arc::new(Self { source, to })
    }
}

impl VoxelSource for Confined<'_> {
    fn spec(&self) -> VoxelSpec {
        self.source.spec()
    }

    fn space(&self) -> &Space {
        self.source.space()
    }

    fn dtype(&self) -> DataType {
        self.source.dtype()
    }

    fn locality(&self) -> Locality {
        self.source.locality()
    }

    fn needs(&self, reading: Reading) -> Needs {
        self.source.needs(reading)
    }

    fn reader(&self, reading: Reading) -> BoxedReader<'_> {
        self.source.reader(reading)
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.source.stamp(region)
    }

    fn fill(&self) -> u64 {
        self.source.fill()
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        self.to.occupied(grid, most)
    }
}
