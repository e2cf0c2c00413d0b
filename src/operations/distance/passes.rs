//! The distance transform in passes along z, y and x. Each but the last leaves a temporary array for the next.

use crate::job::Job;
use crate::sources::confined::Confined;
use crate::sources::distance::Distance;
use crate::sources::shapes;
use crate::sources::voxels::{SharedVoxels, Transformed, VoxelSource};
use crate::stages::blocks;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_grid::{Index, Space};
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// The most memory that a task's lines are planned to take, however much there is.
const MOST_TASK_BYTES: u64 = 512 << 20;
/// What a voxel takes in a pass over lines, or over planes, as it is read and as it is written.
const LINE_BYTES: u64 = 16;
const PLANE_BYTES: u64 = 8;
/// Up to this many cells, or this many for each of the input's chunks, each is a file.
const FEW_CELLS: u64 = 256;
const CELLS_PER_CHUNK: u64 = 2;
/// A task that writes a shard is not widened beyond this.
const MOST_SHARD_VOXELS: u64 = 1 << 23;

/// How the temporary arrays are stored.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Storage {
    /// Whether each task writes one file. The cells of a wide volume are thin, and would be far too many files.
    is_sharded: bool,
    /// Whether there are no tasks where the input has no chunks.
    skips_empty: bool,
}

impl Storage {
    pub fn for_cells(cell: Index, input: &dyn VoxelSource) -> Self {
        let [cells, chunks] = [cell, input.locality().unit].map(|shape| input.space().grid(shape).count());
        Self { is_sharded: cells > FEW_CELLS.max(chunks.saturating_mul(CELLS_PER_CHUNK)), skips_empty: true }
    }
}

/// A source, and the only boxes that it can be read in.
pub(crate) struct Pass<'a> {
    pub source: SharedVoxels<'a>,
    pub piece: Index,
}

pub(crate) struct Passes<'a> {
    pub input: SharedVoxels<'a>,
    pub distance: Distance,
    /// The chunks of the temporary arrays.
    pub cell: Index,
    pub storage: Storage,
}

fn budget(engine: &Engine) -> u64 {
    let resources = engine.task_resources();
    (resources.usable() / resources.threads.min(4) as u64 / 2).min(MOST_TASK_BYTES)
}

impl<'a> Passes<'a> {
    /// Returns the last pass, which gives the distance.
    pub fn run_all_but_last(&self, job: &mut Job) -> Result<Pass<'a>> {
        let shape = self.input.space().shape().map(|len| len.max(1));
        let budget = budget(&job.engine);
        let mut source = self.input.clone();
        let columns = self.spanning(&[0], budget);
        let read = source.locality().unit;
        if (1..3).any(|axis| 2 * columns[axis] < read[axis].min(shape[axis])) {
            let piece = blocks::for_voxels(&*source, self.cell, &job.engine);
            source = self.store("rechunk", Pass { source, piece }, job)?;
        }
        source = self.store("columns", self.pass(self.distance.steps(source), columns), job)?;
        let has_whole_planes = plane_bytes(shape, self.cell[0]) <= budget;
        if !has_whole_planes {
            let along_y = Transformed::share(source, self.distance.planes(true, false));
            source = self.store("lines", self.pass(along_y, self.spanning(&[1], budget)), job)?;
        }
        let last = Transformed::share(source, self.distance.planes(has_whole_planes, true));
        Ok(self.pass(last, self.spanning(if has_whole_planes { &[1, 2] } else { &[2] }, budget)))
    }

    /// A task's box, which spans the volume along some axes.
    fn spanning(&self, axes: &[usize], budget: u64) -> Index {
        let shape = self.input.space().shape().map(|len| len.max(1));
        let least = from_fn(|axis| if axes.contains(&axis) { shape[axis] } else { self.cell[axis] });
        let most = (budget / LINE_BYTES).min(MOST_SHARD_VOXELS);
        let widens = self.storage.is_sharded && shapes::voxels(least) < most;
        if widens { shapes::grow(least, shape, most, most) } else { least }
    }

    fn pass(&self, source: SharedVoxels<'a>, piece: Index) -> Pass<'a> {
        // Every pass leaves the background 0, unless that gets distances too.
        let has_empty_background =
            !self.distance.is_signed && !self.distance.is_foreground(self.input.dtype(), self.input.fill());
        let is_confined = self.storage.skips_empty && has_empty_background;
        Pass { source: if is_confined { Confined::share(source, self.input.clone()) } else { source }, piece }
    }

    /// Stores a pass, as the stage `name`, so that it can be read in any box.
    pub fn store(&self, name: &str, Pass { source, piece }: Pass, job: &mut Job) -> Result<SharedVoxels<'static>> {
        let shards = self.storage.is_sharded.then(|| from_fn(|axis| piece[axis].next_multiple_of(self.cell[axis])));
        let array = ArraySpec { shards, ..ArraySpec::temporary(source.space(), source.dtype(), self.cell) };
        job.write_temporary(name, &*source, piece, array)
    }
}

fn plane_bytes(shape: Index, depth: u64) -> u64 {
    (shape[1] * shape[2]).saturating_mul(depth * PLANE_BYTES + 8)
}

/// The chunks of the temporary arrays: the output's, cut until a row of them along any axis fits the budget, and if
/// possible a whole layer of them.
pub(crate) fn choose_cell(space: &Space, chunks: Index, engine: &Engine) -> Index {
    let shape = space.shape().map(|len| len.max(1));
    let budget = budget(engine);
    let mut cell: Index = from_fn(|axis| chunks[axis].min(shape[axis]).min(512));
    cell = shapes::grow(cell, shape, 1 << 18, 1 << 21);
    let mut depth = cell[0];
    while depth > 2 && plane_bytes(shape, depth) > budget {
        depth = depth.div_ceil(2);
    }
    let long_axes = if plane_bytes(shape, depth) <= budget { 0..1 } else { 0..3 };
    cell[0] = if long_axes.len() == 1 { depth } else { cell[0] };
    for long in long_axes {
        let across = |cell: Index| (0..3).filter(|&axis| axis != long && cell[axis] > 1).max_by_key(|&axis| cell[axis]);
        let bytes = |cell: Index| (cell.iter().product::<u64>() / cell[long] * LINE_BYTES).saturating_mul(shape[long]);
        while let Some(axis) = across(cell).filter(|_| bytes(cell) > budget) {
            cell[axis] = cell[axis].div_ceil(2);
        }
    }
    cell
}
