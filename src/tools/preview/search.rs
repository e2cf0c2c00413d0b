//! `--object`: finding where an id is, without reading more than it takes.
//!
//! The search begins at the coarsest level, and stops at the first block that holds the id. It then follows the object
//! into the neighbouring blocks, and to finer levels until it is large enough to be framed well.

use super::levels::{Level, Levels};
use super::sighting::Sighting;
use crate::sources::shapes::grow;
use crate::stages::blocks;
use rayon::ThreadPool;
use rayon::prelude::*;
use segtools_base::{Result, error};
use segtools_blockwise::{Engine, Needs, Progress};
use segtools_grid::{DataType, Grid, Index, Region, with_size};
use segtools_volume::ReadBuffers;
use std::array::from_fn;
use std::collections::BTreeSet;

const STAGE: &str = "search";
/// Small chunks are read together, in blocks of about this many voxels.
const BLOCK_VOXELS: u64 = 1 << 18;
/// An object that is this many voxels long in a level has nothing to gain from a finer one.
const LONG_ENOUGH: u64 = 256;

/// Where an object is, in the selected part of the finest level.
pub(super) struct Found {
    pub bounds: Region,
    /// One of its voxels, near its centre.
    pub place: Index,
}

pub(super) fn find(id: i128, levels: &Levels, engine: &Engine) -> Result<Found> {
    let volume = levels.finest().volume;
    let progress = engine.monitor.stage(STAGE, None);
    let mut found: Option<Found> = None;
    for level in levels.coarsest_first() {
        let Some(bits) = bits_of_id(id, level.volume.dtype()) else { continue };
        let search = Search::new(level, bits, engine, &progress)?;
        let mut parts = match &found {
            Some(coarser) => search.follow(search.grid.touching(&level.region_of(&coarser.bounds)).collect())?,
            None => Vec::new(),
        };
        if parts.is_empty() {
            parts = search.follow(search.first_block_with_id(engine)?.into_iter().collect())?;
        }
        found = search.locate(&parts)?;
        let is_long = |found: &Found| level.region_of(&found.bounds).shape().iter().any(|&len| len >= LONG_ENOUGH);
        if found.as_ref().is_some_and(is_long) {
            break;
        }
    }
    found.ok_or_else(|| {
        let is_part = volume.space.lens() != volume.uncropped.lens() || volume.space.frames() != [1, 1];
        let part = if is_part { " in the time point, channel and --roi that are drawn" } else { "" };
        error!(Input, "{} has no object {id}{part}; `segtools measure` lists the ids", volume.name())
    })
}

/// `None` if the type cannot hold the id.
fn bits_of_id(id: i128, dtype: DataType) -> Option<u64> {
    if !dtype.is_float() {
        return dtype.exact_bits(id);
    }
    Some(dtype.float_bits(id as f64)).filter(|&bits| dtype.float(bits) as i128 == id)
}

/// What one block holds of the object.
struct Part {
    block: u64,
    sighting: Sighting,
}

/// The search in one level, whose voxels all positions count.
struct Search<'a> {
    level: Level<'a>,
    /// The id's bits.
    bits: u64,
    grid: Grid,
    pool: ThreadPool,
    /// How many blocks there is memory to read at once.
    at_once: usize,
    progress: &'a Progress,
}

impl<'a> Search<'a> {
    fn new(level: Level<'a>, bits: u64, engine: &Engine, progress: &'a Progress) -> Result<Self> {
        let volume = level.volume;
        let block = grow(volume.read_unit(), volume.space.shape(), BLOCK_VOXELS, u64::MAX);
        let is_slow = volume.is_slow();
        let needs = Needs { per_task: volume.layer_memory(block), shared: volume.shared_memory(), is_slow };
        let (at_once, _) = engine.resources.share(STAGE, needs, usize::MAX)?;
        let pool = blocks::looking_pool(is_slow, engine.resources)?;
        Ok(Self { level, bits, grid: volume.space.grid(block), pool, at_once, progress })
    }

    fn first_block_with_id(&self, engine: &Engine) -> Result<Option<u64>> {
        let volume = self.level.volume;
        // Only where the id is the fill value can it be in a chunk that is not stored.
        let stored = match self.bits == volume.layout.fill {
            true => None,
            false => self.pool.install(|| volume.stored_cells(&self.grid, engine.most_tasks()))?,
        };
        let is_in_frame = |&block: &u64| self.grid.region(block).frame == self.level.frame;
        let mut blocks: Box<dyn Iterator<Item = u64>> = match stored {
            Some(stored) => Box::new(stored.into_iter().filter(is_in_frame)),
            None => Box::new(self.grid.touching(&self.level.selected())),
        };
        loop {
            let batch = Vec::from_iter(blocks.by_ref().take(self.at_once));
            if batch.is_empty() {
                return Ok(None);
            }
            if let Some(part) = self.parts_in(&batch)?.first() {
                return Ok(Some(part.block));
            }
        }
    }

    /// The object's parts in some blocks, and in all others that it reaches from there.
    fn follow(&self, mut waiting: Vec<u64>) -> Result<Vec<Part>> {
        let mut known = BTreeSet::from_iter(waiting.iter().copied());
        let mut parts = Vec::new();
        while !waiting.is_empty() {
            let batch = waiting.split_off(waiting.len().saturating_sub(self.at_once));
            for part in self.parts_in(&batch)? {
                let Region { start, end, .. } = part.sighting.bounds;
                let start = start.map(|index| index.saturating_sub(1));
                let reach = Region { frame: self.level.frame, start, end: end.map(|index| index + 1) };
                let neighbours = self.grid.touching(&reach.intersect(&self.level.selected()));
                waiting.extend(neighbours.filter(|&block| known.insert(block)));
                parts.push(part);
            }
        }
        // The order of reading depends on the threads, and the picture must not.
        parts.sort_by_key(|part| part.block);
        Ok(parts)
    }

    /// Reads some blocks at once.
    fn parts_in(&self, blocks: &[u64]) -> Result<Vec<Part>> {
        let part_in = |&block: &u64| {
            let mut sighting = Sighting::new();
            self.visit_voxels(block, |voxel| sighting.add_voxel(voxel))?;
            Ok((!sighting.is_empty()).then_some(Part { block, sighting }))
        };
        let parts: Vec<Option<Part>> = self.pool.install(|| blocks.par_iter().map(part_in).collect::<Result<_>>())?;
        self.progress.advance(blocks.len() as u64)?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// Visits the object's voxels in a block.
    fn visit_voxels(&self, block: u64, mut visit: impl FnMut(Index)) -> Result<()> {
        let volume = self.level.volume;
        let mut buffers = ReadBuffers::default();
        for layer in volume.layers(&self.grid.region(block).intersect(&self.level.selected())) {
            let voxels = volume.read(&layer, &mut buffers)?;
            let row_starts = layer.with(2, layer.start[2], layer.start[2] + 1).positions();
            with_size!(voxels.dtype.size(), N => {
                let wanted: [u8; N] = from_fn(|byte| self.bits.to_le_bytes()[byte]);
                for (row, [z, y, first_x]) in voxels.rows().zip(row_starts) {
                    let matches = (first_x..).zip(row.as_chunks::<N>().0).filter(|(_, voxel)| **voxel == wanted);
                    matches.for_each(|(x, _)| visit([z, y, x]));
                }
            });
        }
        Ok(())
    }

    /// The centroid may lie outside the object, so the place is the nearest voxel to it in the nearest part.
    fn locate(&self, parts: &[Part]) -> Result<Option<Found>> {
        let mut whole = Sighting::new();
        parts.iter().for_each(|part| whole.add(&part.sighting));
        let centroid = whole.centroid();
        let voxel_size = self.level.volume.space.voxel_size();
        let distance = |position: [f64; 3]| -> f64 {
            (0..3).map(|axis| ((position[axis] - centroid[axis]) * voxel_size[axis]).powi(2)).sum()
        };
        let distance_of_part = |part: &Part| distance(part.sighting.nearest_in_bounds(centroid));
        let nearest_part = parts.iter().min_by(|a, b| distance_of_part(a).total_cmp(&distance_of_part(b)));
        let Some(nearest_part) = nearest_part else { return Ok(None) };

        let mut nearest = nearest_part.sighting.bounds.start;
        let mut least_distance = f64::INFINITY;
        self.visit_voxels(nearest_part.block, |voxel| {
            let distance = distance(voxel.map(|index| index as f64));
            if distance < least_distance {
                least_distance = distance;
                nearest = voxel;
            }
        })?;
        let within = self.level.finest_in(&Region::cell(self.level.frame, nearest, [1; 3]));
        let place = from_fn(|axis| within.start[axis].midpoint(within.end[axis]));
        Ok(Some(Found { bounds: self.level.finest_in(&whole.bounds), place }))
    }
}
