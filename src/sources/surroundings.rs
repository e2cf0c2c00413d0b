//! Reading runs with a halo.
//!
//! The source is read in tiles, which threads share as runs. Those are far smaller than decoded chunks, so that many
//! more stay in memory, and none is scanned twice.

use super::Locality;
use super::assembly::{self, Assembler};
use super::halo::{locality_with, pad};
use super::runs::{RunLimit, RunReader, SharedRuns};
use super::shapes::{grow, voxels};
use super::voxels::Reading;
use segtools_base::Result;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_volume::ChunkCache;
use std::array::from_fn;
use std::sync::Arc;

/// Shared tiles take at most one part in this many of the memory,
const MEMORY_PART: u64 = 4;
/// and this much, however much there is.
const MOST_SHARED_BYTES: u64 = 1 << 30;
/// Smaller chunks are put together into a tile.
const LEAST_TILE_VOXELS: u64 = 1 << 18;
/// The order of the blocks is planned for a run at one in this many voxels.
const VOXELS_PER_RUN: u64 = 32;

pub(crate) struct Surroundings<'a> {
    pub source: SharedRuns<'a>,
    halo: Index,
    tiles: ChunkCache<Arc<Runs>>,
}

fn bytes_of(runs: &Arc<Runs>) -> usize {
    runs.len() * Runs::BYTES_PER_RUN as usize + 4 * runs.rows.len() + 256
}

impl<'a> Surroundings<'a> {
    pub fn new(source: SharedRuns<'a>, halo: Index, resources: Resources) -> Self {
        Self::one_of(1, source, halo, resources)
    }

    /// The same for one of `count` that share the memory.
    pub fn one_of(count: u64, source: SharedRuns<'a>, halo: Index, resources: Resources) -> Self {
        let bytes = (resources.usable() / MEMORY_PART).min(MOST_SHARED_BYTES) / count;
        Self { source, halo, tiles: ChunkCache::new(bytes as usize) }
    }

    /// A box with its halo.
    pub fn around(&self, region: &Region) -> Region {
        pad(region, self.halo, self.source.space().shape())
    }

    /// The largest shape of a cell with its halo.
    pub fn shape_around(&self, cell: Index) -> Index {
        Reading { halo: self.halo, ..Reading::whole(cell) }.shape(self.source.space())
    }

    fn tile(&self, cell: Index) -> Index {
        let unit = self.source.locality().unit;
        grow(from_fn(|axis| unit[axis].min(cell[axis])), cell, LEAST_TILE_VOXELS, u64::MAX)
    }

    pub fn locality(&self) -> Locality {
        let inner = self.source.locality();
        let unit_bytes = voxels(inner.unit).div_ceil(VOXELS_PER_RUN) * Runs::BYTES_PER_RUN;
        locality_with(Locality { shared_units: self.tiles.capacity as u64 / unit_bytes, ..inner }, self.halo)
    }

    /// What reading around the cells of a grid takes, beside the runs.
    pub fn needs(&self, cell: Index) -> Needs {
        let tile = self.tile(cell);
        let shape = self.shape_around(cell);
        let per_task = assembly::memory(tile, shape) + 4 * shape[0] * shape[1];
        self.source.needs(tile) + Needs { per_task, shared: self.shared_bytes(), is_slow: false }
    }

    /// What the kept tiles may take.
    pub fn shared_bytes(&self) -> u64 {
        self.tiles.capacity as u64
    }

    /// A reader that is given a cell, and gives the runs of the box [`Self::around`] it.
    pub fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        self.reader_counting(cell, limit, move |tile| self.around(tile).cells(cell).voxels())
    }

    /// The same for boxes that are about as large as a cell, and may lie anywhere.
    pub fn reader_of_any_box(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        self.reader_counting(cell, limit, |_| u64::MAX)
    }

    /// A tile is dropped once it has been read as often as `readers` says.
    fn reader_counting<'b>(
        &'b self,
        cell: Index,
        limit: RunLimit,
        readers: impl Fn(&Region) -> u64 + 'b,
    ) -> RunReader<'b> {
        let grid = self.source.space().grid(self.tile(cell));
        // A tile, and a layer's parts.
        let limit = limit.with_more_per_run(2 * Runs::BYTES_PER_RUN);
        let mut read = self.source.reader(grid.cell, limit);
        let mut assembler = Assembler::default();
        let mut scanned = Runs::default();
        Box::new(move |region, runs| {
            assembler.assemble(&grid, &self.around(region), limit, runs, |number, inside, part| {
                let tile = grid.region(number);
                let [depth, height, width] = grid.cell;
                // A clone has no spare room.
                let scan = || read(&tile, &mut scanned).map(|()| Arc::new(scanned.clone()));
                let whole = self.tiles.get([number, depth, height, width, 0], 1, readers(&tile), scan, bytes_of)?;
                part.copy_box(&whole, inside.offset_in(&tile), inside.dims());
                Ok(())
            })
        })
    }

    /// A tile that is kept as long as there is room. `version` tells apart several that are made of one.
    pub fn kept_tile(
        &self,
        grid: &Grid,
        number: u64,
        version: usize,
        make: impl FnOnce() -> Result<Runs>,
    ) -> Result<Arc<Runs>> {
        let [depth, height, width] = grid.cell;
        self.tiles.get(
            [number, depth, height, width, 1 + version as u64],
            1,
            u64::MAX,
            || make().map(Arc::new),
            bytes_of,
        )
    }

    /// A number that changes when the stored data in or around a box does.
    pub fn stamp(&self, region: &Region) -> Result<u64> {
        self.source.stamp(&self.around(region))
    }
}
