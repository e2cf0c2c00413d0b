//! The way for a ball so large that the runs around a box do not fit: reading them a tile at a time.

use super::{Change, Morphing};
use crate::sources::assembly::{self, Assembler};
use crate::sources::halo::pad;
use crate::sources::runs::{RunLimit, RunReader};
use crate::sources::shapes::grow;
use crate::sources::surroundings::Surroundings;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_kernels::morphology::{TiledBox, TooManyRuns};
use std::array::from_fn;
use std::sync::Arc;

pub(super) const MOST_TILE_VOXELS: u64 = 1 << 21;
/// A tile has a voxel for this many bytes that kept tiles may take, so that it shrinks with the memory.
const SHARED_BYTES_PER_VOXEL: u64 = 32;

pub(super) struct TileReader<'a> {
    labels: &'a Surroundings<'a>,
    morphing: &'a Morphing,
    grid: Grid,
    limit: RunLimit,
    read_labels: RunReader<'a>,
}

/// Near a cube, and of whole chunks where those are smaller.
pub(super) fn tile_shape(labels: &Surroundings, morphing: &Morphing) -> Index {
    let shape = labels.source.space().shape();
    let most = (labels.shared_bytes() / SHARED_BYTES_PER_VOXEL / morphing.change.steps().len() as u64)
        .clamp(1 << 12, MOST_TILE_VOXELS);
    let cube = grow([1; 3], shape, most, most);
    grow(from_fn(|axis| labels.source.locality().unit[axis].min(cube[axis])), shape, most, most)
}

impl<'a> TileReader<'a> {
    /// What reading the cells of a grid takes, beside the runs.
    pub fn needs(labels: &Surroundings, morphing: &Morphing, cell: Index) -> Needs {
        let tile = tile_shape(labels, morphing);
        let per_task = morphing.change.steps().len() as u64 * TiledBox::memory(tile) + assembly::memory(tile, cell);
        labels.source.needs(tile) + Needs { per_task, shared: labels.shared_bytes(), is_slow: false }
    }

    pub fn new(labels: &'a Surroundings<'a>, morphing: &'a Morphing, limit: RunLimit) -> Self {
        let grid = labels.source.space().grid(tile_shape(labels, morphing));
        // A tile that is being made, its copy, and one that the cache has dropped while it is in use.
        let limit = limit.with_more_per_run(3 * Runs::BYTES_PER_RUN);
        Self { labels, morphing, grid, limit, read_labels: labels.source.reader(grid.cell, limit) }
    }

    /// Replaces `runs` by a region's after some of the steps.
    pub fn read(&mut self, steps: usize, region: &Region, runs: &mut Runs) -> Result<()> {
        let Self { grid, limit, .. } = *self;
        Assembler::default().assemble(&grid, region, limit, runs, |number, inside, part| {
            let whole = self.tile(steps, number)?;
            part.copy_box(&whole, inside.offset_in(&grid.region(number)), inside.dims());
            Ok(())
        })
    }

    /// A tile after some of the steps.
    fn tile(&mut self, steps: usize, number: u64) -> Result<Arc<Runs>> {
        let Self { labels, grid, .. } = *self;
        labels.kept_tile(&grid, number, steps, || {
            let mut runs = Runs::default();
            match steps.checked_sub(1) {
                None => (self.read_labels)(&grid.region(number), &mut runs)?,
                Some(step) => self.take_step(step, number, &mut runs)?,
            }
            // A clone has no spare room.
            Ok(runs.clone())
        })
    }

    fn take_step(&mut self, step: usize, number: u64, runs: &mut Runs) -> Result<()> {
        let Self { grid, limit, morphing, .. } = *self;
        let region = grid.region(number);
        let grows = morphing.change.steps()[step] == Change::Dilate;
        let mut tiled = TiledBox::new(&*self.tile(step, number)?, morphing.ball, morphing.dtypes[0], grows);
        let start_of =
            |tile: u64| from_fn(|axis| grid.region(tile).start[axis].wrapping_sub(region.start[axis]) as isize);
        let dims_of = |tile: u64| grid.region(tile).dims();
        let mut around = Vec::from_iter(grid.touching(&pad(&region, morphing.ball.reach(), grid.shape)));
        // The bits of a float that is not negative sort as it does.
        around.sort_by_cached_key(|&tile| tiled.square_to(start_of(tile), dims_of(tile)).to_bits());
        for tile in around {
            if tiled.is_reached_from(start_of(tile), dims_of(tile)) {
                tiled.add(&*self.tile(step, tile)?, start_of(tile));
            }
        }
        tiled.finish(limit.runs(), runs).map_err(|TooManyRuns| limit.exceeded(&region, 2 * limit.runs() as u64))
    }
}
