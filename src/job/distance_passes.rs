//! The distance transform in passes along z, y and x. Each but the last leaves a temporary array for the next.

use super::Job;
use crate::sources::confined::Confined;
use crate::sources::distance::Distance;
use crate::sources::halo::Stencil;
use crate::sources::shapes;
use crate::sources::voxels::{Reading, SharedVoxels, Transformed};
use crate::sources::window::Window;
use crate::stages::blocks;
use crate::stages::write::Content;
use segtools_base::{Result, text};
use segtools_blockwise::Engine;
use segtools_grid::{Grid, Index};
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
    /// Whether nothing is computed where the input has no chunks.
    skips_empty: bool,
}

/// A source, and the only boxes that it can be read in.
pub(crate) struct Pass<'a> {
    pub source: SharedVoxels<'a>,
    pub piece: Index,
}

pub(crate) struct Passes<'a> {
    input: SharedVoxels<'a>,
    distance: Distance,
    /// Along each axis, a length that no stretch of foreground exceeds, if that is far less than the volume's.
    longest: [Option<u64>; 3],
    /// The chunks of the temporary arrays.
    pub cell: Index,
    pub storage: Storage,
}

fn budget(engine: &Engine) -> u64 {
    let resources = engine.task_resources();
    (resources.usable() / resources.threads.min(4) as u64 / 2).min(MOST_TASK_BYTES)
}

impl<'a> Passes<'a> {
    /// Plans them for a result in some `chunks`. A `given` cell is the user's.
    pub fn plan(
        input: SharedVoxels<'a>,
        distance: Distance,
        chunks: Index,
        given: Option<Index>,
        engine: &Engine,
    ) -> Result<Self> {
        let read = input.space().grid(input.locality().unit);
        let storage = Storage { is_sharded: false, skips_empty: true };
        let mut passes = Self { input, distance, longest: [None; 3], cell: chunks, storage };
        if passes.is_confined() {
            let input = &passes.input;
            let is_slow = input.needs(Reading::whole([1; 3])).is_slow;
            let stored = blocks::listing(is_slow, engine, || input.occupied(&read, engine.most_tasks()))?;
            let longest = |axis| Some(longest_row(stored.as_ref()?, &read, axis) * read.cell[axis]);
            passes.longest = from_fn(|axis| longest(axis).filter(|len| len.saturating_mul(4) < read.shape[axis]));
        }
        passes.cell = given.unwrap_or_else(|| choose_cell(passes.lines(), chunks, budget(engine)));
        let cells = Grid { cell: passes.cell, ..read }.count();
        passes.storage.is_sharded = cells > FEW_CELLS.max(read.count().saturating_mul(CELLS_PER_CHUNK));
        Ok(passes)
    }

    /// Whether empty space is skipped. Every pass leaves the background 0, unless that gets distances too.
    fn is_confined(&self) -> bool {
        let is_fill_foreground = self.distance.is_foreground(self.input.dtype(), self.input.fill());
        self.storage.skips_empty && !self.distance.is_signed && !is_fill_foreground
    }

    /// The stretches' length along an axis, if a task takes only a part of each line, with as much to either side.
    fn window(&self, axis: usize) -> Option<u64> {
        self.longest[axis].filter(|_| self.is_confined())
    }

    /// The length of the lines that a task computes.
    fn lines(&self) -> Index {
        from_fn(|axis| self.window(axis).map_or(self.input.space().shape()[axis].max(1), |len| 3 * len))
    }

    /// Returns the last pass, which gives the distance.
    pub fn run_all_but_last(&self, job: &mut Job) -> Result<Pass<'a>> {
        if self.distance.is_signed || self.distance.is_foreground(self.input.dtype(), self.input.fill()) {
            let voxels = self.input.space().lens().iter().product::<u64>();
            job.doubt_sample(format!(
                "distances reach beyond the sample, so the output may be far larger than estimated, up to {}",
                text::size(voxels.saturating_mul(size_of::<f32>() as u64))
            ));
        }
        let budget = budget(&job.engine);
        let mut source = self.input.clone();
        let columns = self.piece(&[0], budget);
        let read = source.locality().unit;
        if (1..3).any(|axis| 2 * columns[axis] < read[axis].min(source.space().shape()[axis])) {
            let piece = blocks::for_voxels(&*source, self.cell, &job.engine);
            source = self.store("rechunk", Pass { source, piece }, job)?;
        }
        source = self.store("columns", self.along(&[0], self.distance.steps(source), budget), job)?;
        let has_whole_planes = plane_bytes(self.lines(), self.cell[0]) <= budget;
        if !has_whole_planes {
            let along_y = Transformed::share(source, self.distance.planes(true, false));
            source = self.store("lines", self.along(&[1], along_y, budget), job)?;
        }
        let last = Transformed::share(source, self.distance.planes(has_whole_planes, true));
        Ok(self.along(if has_whole_planes { &[1, 2] } else { &[2] }, last, budget))
    }

    /// A task's box in a pass along some axes.
    fn piece(&self, axes: &[usize], budget: u64) -> Index {
        let shape = self.input.space().shape().map(|len| len.max(1));
        let least = from_fn(|axis| match (axes.contains(&axis), self.window(axis)) {
            (true, None) => shape[axis],
            (true, Some(len)) => len.next_multiple_of(self.cell[axis]),
            (false, _) => self.cell[axis],
        });
        let windows = axes.iter().filter_map(|&axis| self.window(axis)).count();
        let most = (budget / LINE_BYTES).min(MOST_SHARD_VOXELS) / 3_u64.pow(windows as u32);
        let widens = self.storage.is_sharded && shapes::voxels(least) < most;
        if widens { shapes::grow(least, shape, most, most) } else { least }
    }

    fn along(&self, axes: &[usize], source: SharedVoxels<'a>, budget: u64) -> Pass<'a> {
        let halo = from_fn(|axis| self.window(axis).filter(|_| axes.contains(&axis)).unwrap_or(0));
        let source = if halo == [0; 3] { source } else { Window { halo, dtype: source.dtype() }.over(source) };
        Pass { source: self.confine(source), piece: self.piece(axes, budget) }
    }

    fn confine(&self, source: SharedVoxels<'a>) -> SharedVoxels<'a> {
        if self.is_confined() { Confined::share(source, self.input.clone()) } else { source }
    }

    /// Stores a pass, as the stage `name`, so that it can be read in any box.
    pub fn store(&self, name: &str, Pass { source, piece }: Pass, job: &mut Job) -> Result<SharedVoxels<'a>> {
        let shards = self.storage.is_sharded.then(|| from_fn(|axis| piece[axis].next_multiple_of(self.cell[axis])));
        let array = ArraySpec { shards, ..ArraySpec::temporary(source.space(), source.dtype(), self.cell) };
        Ok(self.confine(job.write_temporary(name, Content::Voxels(&*source), piece, array)?))
    }
}

impl Job<'_> {
    /// Stores each voxel's distance to another value, in about these `chunks`.
    pub fn store_depths<'a>(&mut self, labels: SharedVoxels<'a>, chunks: Index) -> Result<SharedVoxels<'a>> {
        let given = self.given_block_shape(labels.space())?;
        let distance = Distance { is_multilabel: true, ..Distance::default() };
        let mut passes = Passes::plan(labels, distance, chunks, given, &self.engine)?;
        if let Some(earlier) = self.lasting_choice("distance", Some((passes.cell, passes.storage)))? {
            (passes.cell, passes.storage) = earlier;
        }
        let last = passes.run_all_but_last(self)?;
        passes.store("depths", last, self)
    }
}

/// The most of some ascending cells that follow one another along an axis, and at least 1.
fn longest_row(cells: &[u64], grid: &Grid, axis: usize) -> u64 {
    let next = |cell: u64, way: i64| {
        let neighbour = grid.neighbour(cell, from_fn(|along| if along == axis { way } else { 0 }));
        neighbour.filter(|neighbour| cells.binary_search(neighbour).is_ok())
    };
    let firsts = cells.iter().copied().filter(|&cell| next(cell, -1).is_none());
    firsts.map(|first| std::iter::successors(Some(first), |&cell| next(cell, 1)).count() as u64).max().unwrap_or(1)
}

fn plane_bytes(shape: Index, depth: u64) -> u64 {
    (shape[1] * shape[2]).saturating_mul(depth * PLANE_BYTES + 8)
}

/// The chunks of the temporary arrays: the output's, cut until a row of them along any axis fits the budget, and if
/// possible a whole layer of them.
fn choose_cell(shape: Index, chunks: Index, budget: u64) -> Index {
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
