//! Choosing the shape of the blocks, which of them need work, and their order.

use crate::sources::Locality;
use crate::sources::runs::{RunSource, SharedRuns};
use crate::sources::shapes::{grow, voxels};
use crate::sources::voxels::{Reading, VoxelSource};
use segtools_base::Result;
use segtools_blockwise::rehearsal::Cost;
use segtools_blockwise::{Engine, Records, Resources};
use segtools_grid::{Grid, Index};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Looking at more files than this, one by one, would hold up a cluster's workers.
const MOST_FILES_STAMPED_BY_DRIVER: u64 = 100_000;
/// A block of this many voxels keeps its runs in the CPU's cache.
const USUAL_VOXELS: u64 = 1 << 21;
/// Smaller boxes are not worth a task each.
const LEAST_VOXELS: u64 = 1 << 15;
/// The most voxels in a block that is chosen.
const MOST_CHOSEN_VOXELS: u64 = 1 << 25;
/// The memory for each voxel of a block that has a run at about every fourth voxel.
const BYTES_PER_VOXEL: u64 = 12;
/// Beyond this many, blocks grow.
const MANY_BLOCKS: usize = 1 << 19;
/// A block is decoded at most this many times to write chunks of another shape.
const MOST_CUTS: u64 = 4;
/// Chunks that span frames are kept or rechunked for the next frame's block. So a block has no more than this many.
const MOST_CHUNKS_OF_FRAMES: u64 = 1 << 12;
/// More threads than this do not list a local disk faster.
const MOST_LISTING_THREADS: usize = 16;
/// Listing slow storage is mostly waiting, so this many threads do it.
const SLOW_LISTING_THREADS: usize = 32;

/// How many blocks a run had, and how many an earlier run had finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockCounts {
    /// The blocks that needed work. Those known to be background from the stored chunks alone are not counted.
    pub total: u64,
    /// Those that this run did.
    pub computed: u64,
    /// Those that an earlier run did.
    pub reused: u64,
}

impl BlockCounts {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            computed: self.computed + other.computed,
            reused: self.reused + other.reused,
        }
    }

    pub(crate) fn of(records: &Records) -> Self {
        let total = records.count() as u64;
        Self { total, computed: total - records.reused, reused: records.reused }
    }
}

/// The shape for the blocks of a source of runs. They hold whole `output_chunks` too, where that costs little.
pub(crate) fn for_runs(source: &dyn RunSource, output_chunks: Option<Index>, engine: &Engine) -> Result<Index> {
    let space = source.space();
    let locality = source.locality();
    let read = locality.unit;
    let resources = engine.task_resources();
    let share = resources.usable() / resources.threads as u64;
    let least = (resources.usable() / 32).min(USUAL_VOXELS);
    let most = (share / BYTES_PER_VOXEL).max(least).clamp(4096, MOST_CHOSEN_VOXELS);
    let most =
        if locality.frames == [1, 1] { most } else { most.min(voxels(read).saturating_mul(MOST_CHUNKS_OF_FRAMES)) };
    let both = output_chunks
        .map(|chunks| from_fn(|axis| chunks[axis].min(space.shape()[axis]).max(1).next_multiple_of(read[axis])));
    let unit = both.filter(|&both| voxels(both) <= most).unwrap_or(read);

    let grow_to = |target| {
        let block = grow(unit, space.shape(), target, most);
        output_chunks.map_or(block, |chunks| fit_to_output(block, chunks, space.shape(), engine))
    };
    let block = grow_to(USUAL_VOXELS);
    let many = MANY_BLOCKS.min(engine.most_tasks()).max(1);
    let count = space.grid(block).count();
    if count <= many as u64 || source.occupied(&space.grid(block), many)?.is_some() {
        return Ok(block);
    }
    let factor = count.div_ceil(many as u64).next_power_of_two();
    Ok(grow_to(voxels(block).saturating_mul(factor)))
}

/// A block of about as many voxels that few of the boxes cut which `chunks` are written in. Each decodes all of it.
fn fit_to_output(mut block: Index, chunks: Index, shape: Index, engine: &Engine) -> Index {
    let wanted_voxels = voxels(block);
    let piece_for = |block| piece_of_runs(block, chunks, engine);
    let cuts = |block: Index| -> Index { from_fn(|axis| block[axis].div_ceil(piece_for(block)[axis])) };
    while voxels(cuts(block)) > MOST_CUTS {
        let most_cut = (0..3).max_by_key(|&axis| cuts(block)[axis]).unwrap_or(0);
        block[most_cut] = block[most_cut].div_ceil(2);
    }
    let longest = |axis: usize| chunks[axis].min(shape[axis]);
    while 2 * voxels(block) <= wanted_voxels
        && let Some(axis) = (0..3).rev().filter(|&axis| block[axis] < longest(axis)).min_by_key(|&axis| block[axis])
    {
        block[axis] = longest(axis).min(2 * block[axis]);
    }
    block
}

/// The box to write runs in that come in blocks. Where whole blocks and whole `chunks` make too large a box, as cubes
/// and planes do, it cuts the blocks.
pub(crate) fn piece_of_runs(block: Index, chunks: Index, engine: &Engine) -> Index {
    let most = (engine.task_resources().usable() / (4 * BYTES_PER_VOXEL)).max(voxels(block));
    let piece_of = |counts: Index| from_fn(|axis| counts[axis] * chunks[axis]);
    let mut counts: Index = from_fn(|axis| block[axis].div_ceil(chunks[axis]));
    while voxels(piece_of(counts)) > most
        && let Some(count) = counts.iter_mut().max().filter(|count| **count > 1)
    {
        *count = count.div_ceil(2);
    }
    piece_of(counts)
}

/// The box that voxels are read in at a time: whole units of the source and whole output `chunks`, where those fit.
pub(crate) fn for_voxels(source: &dyn VoxelSource, chunks: Index, engine: &Engine) -> Index {
    let space = source.space();
    let read = source.locality().unit;
    let resources = engine.task_resources();
    let most = resources.usable() / resources.threads.min(4) as u64 / 3 / source.dtype().size() as u64;
    let both = from_fn(|axis| read[axis].min(space.shape()[axis]).max(1).next_multiple_of(chunks[axis]));
    let both_voxels = space.grid(both).cell_voxels();
    let unit = if both_voxels <= most { both } else { chunks };
    let piece = grow(unit, space.shape(), USUAL_VOXELS / 2, most.min(USUAL_VOXELS.max(both_voxels)));
    // A halo can take far more memory than the box itself.
    let needs = source.needs(Reading::whole(piece));
    let fits =
        source.locality().halo == [0; 3] || needs.shared.saturating_add(needs.per_task) <= resources.usable() / 4 * 3;
    if fits { piece } else { grow(chunks, space.shape(), LEAST_VOXELS, voxels(chunks).max(LEAST_VOXELS)) }
}

/// The cells of a grid that may hold runs.
pub(crate) fn tasks(source: &dyn RunSource, grid: &Grid, engine: &Engine) -> Result<Vec<u64>> {
    list(grid, source.needs(grid.cell).is_slow, engine, |most| source.occupied(grid, most))
}

/// The cells of a grid where any of some sources may hold runs, as [`RunSource::occupied`] gives them.
pub(crate) fn occupied_by_any(sources: &[SharedRuns], grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
    let mut cells = Vec::new();
    for source in sources {
        let Some(occupied) = source.occupied(grid, most)? else { return Ok(None) };
        cells.extend(occupied);
    }
    cells.sort();
    cells.dedup();
    Ok(Some(cells).filter(|cells| cells.len() <= most))
}

/// The cells that `occupied` finds, given the most that may be, or else all.
pub(crate) fn list(
    grid: &Grid,
    is_slow: bool,
    engine: &Engine,
    occupied: impl FnOnce(usize) -> Result<Option<Vec<u64>>> + Send,
) -> Result<Vec<u64>> {
    list_at_cost(Cost::Contents, grid, is_slow, engine, occupied)
}

/// The same for tasks whose cost a dry run has to know.
pub(crate) fn list_at_cost(
    cost: Cost,
    grid: &Grid,
    is_slow: bool,
    engine: &Engine,
    occupied: impl FnOnce(usize) -> Result<Option<Vec<u64>>> + Send,
) -> Result<Vec<u64>> {
    let most = engine.most_tasks();
    let found = listing(is_slow, engine, || occupied(most))?;
    let cells = found.map_or_else(|| engine.all_tasks(grid.count()), Ok)?;
    Ok(those_to_run(cells, cost, grid, is_slow, engine))
}

/// Every cell, whatever is stored.
pub(crate) fn all(grid: &Grid, is_slow: bool, engine: &Engine) -> Result<Vec<u64>> {
    Ok(those_to_run(engine.all_tasks(grid.count())?, Cost::Contents, grid, is_slow, engine))
}

/// All of a stage's cells; or, in a dry run, those of the sample.
pub(crate) fn those_to_run(cells: Vec<u64>, cost: Cost, grid: &Grid, is_slow: bool, engine: &Engine) -> Vec<u64> {
    match &engine.monitor.rehearsal {
        Some(rehearsal) => rehearsal.choose(grid, cells, cost, engine.resources.tasks_at_once(is_slow)),
        None => cells,
    }
}

/// Looks at what is stored, on as many threads as suit the storage.
pub(crate) fn listing<T: Send>(is_slow: bool, engine: &Engine, look: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let _progress = engine.monitor.stage("list", None);
    looking_pool(is_slow, engine.resources)?.install(look)
}

/// The threads for looking at many small files.
pub(crate) fn looking_pool(is_slow: bool, resources: Resources) -> Result<rayon::ThreadPool> {
    Resources::pool(if is_slow { SLOW_LISTING_THREADS } else { resources.threads.min(MOST_LISTING_THREADS) })
}

/// Whether a block has a neighbour on one of its sides: the low and the high one across z, y and x.
pub(super) fn has_neighbour(grid: &Grid, block: u64, side: usize) -> bool {
    let mut step = [0; 3];
    step[side / 2] = if side % 2 == 1 { 1 } else { -1 };
    grid.neighbour(block, step).is_some()
}

/// Puts the cells that share data next to each other: those of different frames, and those within a group.
/// Returns how many cells a group has.
pub(crate) fn schedule(tasks: &mut [u64], grid: &Grid, locality: Locality) -> usize {
    if locality.frames == [1, 1] && (0..3).all(|axis| locality.group[axis] <= grid.cell[axis]) {
        return 1;
    }
    let group = from_fn(|axis| locality.group[axis].max(grid.cell[axis]));
    tasks.sort_by_cached_key(|&task| {
        let region = grid.region(task);
        let frames = from_fn(|slot| region.frame[slot] / locality.frames[slot]);
        Grid { cell: group, ..*grid }.number(frames, region.cells(group).start)
    });
    let cells_along = |axis: usize| group[axis].min(grid.shape[axis]).div_ceil(grid.cell[axis]);
    (0..3).map(cells_along).chain(locality.frames).fold(1, u64::saturating_mul) as usize
}

/// Whether the workers of a cluster would wait too long while the driver looks at this many files.
pub(crate) fn are_too_many_for_driver(files: u64, engine: &Engine) -> bool {
    engine.cluster.is_some() && files > MOST_FILES_STAMPED_BY_DRIVER
}
