//! Choosing the shape of the blocks, and which of them need work.

use super::RunSource;
use crate::options::WorkOptions;
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::{Grid, Index, Space};
use std::array::from_fn;

/// A block of this many voxels keeps its runs in the CPU's cache.
const USUAL_VOXELS: u64 = 1 << 21;
/// The most voxels in a block that is chosen.
const MOST_CHOSEN_VOXELS: u64 = 1 << 25;
/// The most voxels in any block, since positions in it have 32 bits.
const MOST_VOXELS: u64 = 1 << 30;
/// Thinner blocks are made larger than usual, or their faces would be much of the volume.
const LEAST_DEPTH: u64 = 32;
/// The memory for each voxel of a block that has a run at about every fourth voxel.
const BYTES_PER_VOXEL: u64 = 12;
/// Beyond this many, blocks grow.
const MANY_BLOCKS: usize = 1 << 19;

fn voxels(shape: Index) -> u64 {
    shape.iter().fold(1, |product, &len| product.saturating_mul(len))
}

pub(crate) fn check_shape(shape: Index) -> Result<()> {
    ensure!((1..=MOST_VOXELS).contains(&voxels(shape)), Usage, "--block-shape is too large: the limit is 2^30 voxels");
    Ok(())
}

impl WorkOptions {
    /// `--block-shape`, cut to the volume.
    pub(crate) fn given_block_shape(&self, space: &Space) -> Result<Option<Index>> {
        if self.block_shape.is_empty() {
            return Ok(None);
        }
        let given = space.spatial_shape("--block-shape", &self.block_shape)?;
        let shape = from_fn(|axis| given[axis].min(space.shape()[axis]).max(1));
        check_shape(shape).map(|()| Some(shape))
    }
}

/// A block of about `target` voxels and at most `most`, made of whole `unit`s where they fit.
pub(crate) fn grow(unit: Index, shape: Index, target: u64, most: u64) -> Index {
    let shape = shape.map(|len| len.max(1));
    let mut block: Index = from_fn(|axis| unit[axis].min(shape[axis]));
    if voxels(block) > most {
        // Whole rows and planes come out of a large chunk in order, so those are cut last.
        while voxels(block) > target.min(most).max(1) {
            let axis =
                (0..2).find(|&axis| block[axis] > LEAST_DEPTH).or((0..3).max_by_key(|&axis| block[axis])).unwrap_or(0);
            block[axis] = block[axis].div_ceil(2);
        }
        return block;
    }
    while let Some(axis) = (0..3).rev().filter(|&axis| block[axis] < shape[axis]).min_by_key(|&axis| block[axis]) {
        let mut larger = block;
        larger[axis] = shape[axis].min(2 * block[axis]);
        if voxels(larger) > if block[axis] < LEAST_DEPTH { most } else { target.min(most) } {
            break;
        }
        block = larger;
    }
    block
}

/// The shape for a source's blocks. They hold whole `output_chunks` too, where that costs little.
pub(crate) fn choose(source: &dyn RunSource, output_chunks: Option<Index>, engine: &Engine) -> Result<Index> {
    let (space, read) = (source.space(), source.read_unit());
    let resources = engine.task_resources();
    let share = resources.usable() / resources.threads as u64;
    let most =
        (share / BYTES_PER_VOXEL).max((resources.usable() / 32).min(USUAL_VOXELS)).clamp(4096, MOST_CHOSEN_VOXELS);
    let both = output_chunks
        .map(|chunks| from_fn(|axis| chunks[axis].min(space.shape()[axis]).max(1).next_multiple_of(read[axis])));
    let unit = both.filter(|&both| voxels(both) <= most).unwrap_or(read);

    let mut block = grow(unit, space.shape(), USUAL_VOXELS, most);
    let many = MANY_BLOCKS.min(engine.most_tasks()).max(1);
    let count = space.grid(block).count();
    if count > many as u64 && source.occupied(&space.grid(block), many)?.is_none() {
        block = grow(
            unit,
            space.shape(),
            voxels(block).saturating_mul(count.div_ceil(many as u64).next_power_of_two()),
            most,
        );
    }
    Ok(block)
}

/// The cells of a grid that may hold runs.
pub(crate) fn tasks(source: &dyn RunSource, grid: &Grid, engine: &Engine) -> Result<Vec<u64>> {
    list(grid, source.needs(grid.cell).is_slow, engine, |most| source.occupied(grid, most))
}

/// The cells that `occupied` finds, given the most that may be, or else all.
pub(crate) fn list(
    grid: &Grid,
    is_slow: bool,
    engine: &Engine,
    occupied: impl FnOnce(usize) -> Result<Option<Vec<u64>>> + Send,
) -> Result<Vec<u64>> {
    let (_progress, most) = (engine.monitor.stage("list", None), engine.most_tasks());
    let pool = segtools_blockwise::Resources::pool(if is_slow { 32 } else { engine.resources.threads })?;
    pool.install(|| occupied(most))?.map_or_else(|| engine.all_tasks(grid.count()), Ok)
}

/// Puts the cells that share chunks next to each other: those of different frames, and those within a large chunk.
pub(crate) fn schedule(tasks: &mut [u64], grid: &Grid, frames_in_chunk: [u64; 2], chunk: Index) {
    if frames_in_chunk == [1, 1] && (0..3).all(|axis| chunk[axis] <= grid.cell[axis]) {
        return;
    }
    tasks.sort_by_cached_key(|&task| {
        let region = grid.region(task);
        let frames: [u64; 2] = from_fn(|slot| region.frame[slot] / frames_in_chunk[slot]);
        (frames, region.cells(from_fn(|axis| chunk[axis].max(grid.cell[axis]))).start)
    });
}
