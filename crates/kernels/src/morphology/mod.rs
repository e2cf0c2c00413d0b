//! Growing and shrinking labels by a ball.
//!
//! Each has a way whose cost follows the ball's cross-section (`stamps`, `edges`), and one whose cost does not depend
//! on the ball (`nearest`). They give the same result, so each box takes the cheaper. `by_tiles` is for a box whose
//! surroundings do not fit in memory.

mod ball;
mod bands;
mod between;
mod by_tiles;
mod edges;
mod nearest;
pub(crate) mod stamps;
#[cfg(test)]
mod tests;

use crate::Instructions;
use crate::ranking::Ranking;
use crate::scan::{Rule, append_runs};
use edges::EdgeEroder;
use nearest::{Found, NearestFinder, Search, Target};
use segtools_grid::{DataType, Index, Runs, Voxels};
use stamps::Stamper;
use std::ops::Range;

pub use ball::Ball;
pub use between::GapFinder;
pub use by_tiles::TiledBox;

/// The most voxels that are held densely, unless one plane has more.
const MOST_DENSE_VOXELS: usize = 1 << 21;

/// What the tables and margins of a small ball take.
const TABLE_BYTES: u64 = 1 << 20;

/// A box with the runs around it. Where they are cut short of a ball's reach, the array ends.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The runs of the box and its surroundings.
    pub runs: &'a Runs,
    /// Where the box starts among them.
    pub offset: [usize; 3],
    /// The box's extent.
    pub dims: [usize; 3],
}

impl Window<'_> {
    /// The box in layers of at most `voxels`, or of one plane.
    fn slabs(self, voxels: usize) -> impl Iterator<Item = Self> {
        let [depth, height, width] = self.dims;
        let slab_depth = (voxels / (height * width)).max(1);
        (0..depth).step_by(slab_depth).map(move |z| {
            let mut slab = self;
            slab.offset[0] += z;
            slab.dims[0] = slab_depth.min(depth - z);
            slab
        })
    }

    /// Where the box lies among the runs.
    fn ranges(&self) -> [Range<isize>; 3] {
        std::array::from_fn(|axis| self.offset[axis] as isize..(self.offset[axis] + self.dims[axis]) as isize)
    }
}

/// A result has more runs than were allowed.
#[derive(Debug)]
pub struct TooManyRuns;

/// Works on one box after another with one ball, reusing its buffers.
pub struct Morphologist {
    ball: Ball,
    /// The labels' type, which decides which of two is the smaller.
    dtype: DataType,
    instructions: Instructions,
    ranking: Ranking,
    stamper: Option<Stamper>,
    eroder: Option<EdgeEroder>,
    finder: NearestFinder,
    dense: Vec<u32>,
}

impl Morphologist {
    /// What it takes for each run of a window, at most.
    pub const BYTES_PER_RUN: u64 = Ranking::BYTES_PER_RUN;

    /// One for labels of a type.
    pub fn new(ball: Ball, dtype: DataType, instructions: Instructions) -> Self {
        Self {
            ball,
            dtype,
            instructions,
            ranking: Ranking::default(),
            stamper: Stamper::new(&ball),
            eroder: EdgeEroder::new(&ball),
            finder: NearestFinder::default(),
            dense: Vec::new(),
        }
    }

    /// What it takes beside that, for boxes of a shape in windows of another.
    pub fn memory(shape: Index, window: Index) -> u64 {
        let voxels = |shape: Index| shape.into_iter().fold(1, u64::saturating_mul);
        let dense = voxels(window).min(MOST_DENSE_VOXELS as u64).max(shape[1] * shape[2]);
        let edges = voxels([window[0], window[1], window[2] + 64]).min(4 * MOST_DENSE_VOXELS as u64);
        5 * dense + edges + NearestFinder::memory(shape, window) + TABLE_BYTES
    }

    /// Replaces `result` by the box, with the nearest label in the background within the ball of one.
    ///
    /// # Errors
    /// If it has more than `most` runs.
    pub fn dilate(&mut self, window: Window, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        self.whole_or_in_bands(Self::dilate_whole, window, most, result)
    }

    fn dilate_whole(&mut self, window: Window, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        if window.runs.is_empty() {
            result.reset_empty(window.dims);
            return Ok(());
        }
        self.ranking.rank(window.runs, self.dtype);
        result.reset(window.dims);
        if let Some(stamper) = self.stamper.as_mut().filter(|stamper| stamper.suits(window, &self.ranking)) {
            let mut emit = |plane: Voxels| append_ranks(plane, most, self.instructions, result);
            stamper.dilate(window, &self.ranking, &mut self.dense, self.instructions, &mut emit)?;
        } else {
            let limit = self.ball.square();
            self.by_slabs(window, Target::AnyLabel, most, result, |found| found.rank_if(found.square <= limit))?;
        }
        result.map_values(|rank| self.ranking.label(rank as u32));
        Ok(())
    }

    /// Replaces `result` by the box's voxels whose whole ball has their value.
    ///
    /// # Errors
    /// If it has more than `most` runs.
    pub fn erode(&mut self, window: Window, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        self.whole_or_in_bands(Self::erode_whole, window, most, result)
    }

    fn erode_whole(&mut self, window: Window, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        if window.runs.is_empty() {
            result.reset_empty(window.dims);
            return Ok(());
        }
        result.reset(window.dims);
        if let Some(eroder) = self.eroder.as_mut().filter(|eroder| eroder.suits(window)) {
            return eroder.erode(window, most, result);
        }
        self.ranking.rank(window.runs, self.dtype);
        let limit = self.ball.square();
        self.by_slabs(window, Target::OtherValue, most, result, |found| found.rank_if(found.square > limit))?;
        result.map_values(|rank| self.ranking.label(rank as u32));
        Ok(())
    }

    fn whole_or_in_bands(
        &mut self,
        change: fn(&mut Self, Window, usize, &mut Runs) -> Result<(), TooManyRuns>,
        window: Window,
        most: usize,
        result: &mut Runs,
    ) -> Result<(), TooManyRuns> {
        let reach = self.ball.reach().map(|voxels| voxels as usize);
        let Some(height) = bands::band_height(window, reach) else { return change(self, window, most, result) };
        bands::change_in_bands(window, height, reach[1], most, result, |band, most, result| {
            change(self, band, most, result)
        })
    }

    /// Appends the runs of the ranks that `choose` gives the box's voxels.
    fn by_slabs(
        &mut self,
        window: Window,
        target: Target,
        most: usize,
        result: &mut Runs,
        choose: impl Fn(Found) -> u32,
    ) -> Result<(), TooManyRuns> {
        let [_, height, width] = window.dims;
        for slab in window.slabs(MOST_DENSE_VOXELS) {
            self.dense.resize(slab.dims.iter().product(), 0);
            let wanted = slab.ranges();
            let search = Search { runs: slab.runs, ranking: &self.ranking, ball: &self.ball, target, wanted };
            self.finder.find(&search, |[z, y, x], found| self.dense[(z * height + y) * width + x] = choose(found));
            let ranks = Voxels::packed(bytemuck::cast_slice(&self.dense), DataType::Uint32, slab.dims);
            append_ranks(ranks, most, self.instructions, result)?;
        }
        Ok(())
    }
}

fn append_ranks(ranks: Voxels, most: usize, instructions: Instructions, result: &mut Runs) -> Result<(), TooManyRuns> {
    if append_runs(ranks, Rule::Values, result, most, instructions) { Ok(()) } else { Err(TooManyRuns) }
}

/// Replaces `result` by the runs of `over`, with those of `under` in its background.
pub fn lay_over(over: &Runs, under: &Runs, result: &mut Runs) {
    result.reset(over.dims);
    for [z, y] in over.row_positions() {
        let mut below = under.row(z, y);
        let mut gap_start = 0;
        let width = over.dims[2] as u32;
        for (start, end, value) in over.slice(over.row(z, y)).chain([(width, width, 0)]) {
            below.start += under.ends[below.clone()].iter().take_while(|&&end| end <= gap_start).count();
            let in_gap = under.slice(below.clone()).take_while(|run| run.0 < start && gap_start < start);
            in_gap.for_each(|(from, to, value)| result.push_joined(from.max(gap_start), to.min(start), value));
            result.push_joined(start, end, value);
            gap_start = end;
        }
        result.end_row();
    }
}
