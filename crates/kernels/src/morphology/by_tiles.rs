//! Growing or shrinking a box from one tile of its surroundings at a time, so that no ball is too large for the memory.

use super::TooManyRuns;
use super::ball::Ball;
use super::nearest::{Found, NearestFinder, Search, Target, outside};
use super::stamps::TIE;
use crate::Instructions;
use crate::foreground::key;
use crate::ranking::Ranking;
use crate::scan::{Rule, append_runs};
use segtools_grid::{DataType, Index, Runs, Voxels};
use std::array::from_fn;

/// A box whose result is being put together. It saves most work if the tiles come from the nearest on.
pub struct TiledBox {
    /// As far as a tile can still change anything.
    ball: Ball,
    dtype: DataType,
    dims: [usize; 3],
    /// The result so far.
    labels: Vec<u64>,
    /// The squared distance to each voxel's label. Empty where the labels shrink.
    squares: Vec<f64>,
    is_done: bool,
    /// The box's label, if it began with only one.
    only_label: Option<u64>,
    ranking: Ranking,
    finder: NearestFinder,
}

fn only_label(runs: &Runs) -> Option<u64> {
    runs.values.first().copied().filter(|&first| runs.values.iter().all(|&label| label == first))
}

impl TiledBox {
    /// What it takes for a box and tiles of a shape, beside the tiles' runs.
    pub fn memory(shape: Index) -> u64 {
        // Two lists, and as much as one again for the gaps that they leave in the heap.
        24 * shape.iter().product::<u64>() + NearestFinder::memory(shape, shape)
    }

    /// Begins with a box's own labels, which have a type.
    pub fn new(own: &Runs, ball: Ball, dtype: DataType, grows: bool) -> Self {
        let mut labels = vec![0_u64; own.dims.iter().product()];
        for (row, [z, y]) in labels.chunks_exact_mut(own.dims[2]).zip(own.row_positions()) {
            own.slice(own.row(z, y)).for_each(|(start, end, label)| row[start as usize..end as usize].fill(label));
        }
        let square_of = |&label: &u64| if label == 0 { f64::INFINITY } else { 0.0 };
        let squares = if grows { labels.iter().map(square_of).collect() } else { Vec::new() };
        let (ranking, finder) = Default::default();
        Self {
            ball,
            dtype,
            dims: own.dims,
            labels,
            squares,
            only_label: only_label(own),
            is_done: !grows && own.is_empty(),
            ranking,
            finder,
        }
    }

    /// Whether a tile can change anything. Its `start` is counted from the box's.
    pub fn is_reached_from(&self, start: [isize; 3], dims: [usize; 3]) -> bool {
        let gaps = self.gaps(start, dims);
        let is_near = (0..3).all(|axis| gaps[axis] as u64 <= self.ball.reach()[axis]);
        !self.is_done && is_near && self.square_to(start, dims) <= self.ball.square()
    }

    /// The squared distance to a tile.
    pub fn square_to(&self, start: [isize; 3], dims: [usize; 3]) -> f64 {
        (0..3).map(|axis| self.ball.square_along(axis, self.gaps(start, dims)[axis])).sum()
    }

    fn gaps(&self, start: [isize; 3], dims: [usize; 3]) -> [usize; 3] {
        let after = |axis: usize| start[axis] + 1 - self.dims[axis] as isize;
        from_fn(|axis| after(axis).max(1 - start[axis] - dims[axis] as isize).max(0) as usize)
    }

    /// Takes account of a tile that the box [is reached from](Self::is_reached_from). Its own is one of them.
    pub fn add(&mut self, tile: &Runs, start: [isize; 3]) {
        let Self { ball, dtype, dims, labels, squares, ranking, finder, only_label: ours, .. } = self;
        let grows = !squares.is_empty();
        let voxels = || tile.slice(0..tile.len()).map(|(start, end, _)| (end - start) as usize).sum::<usize>();
        let is_all_ours =
            || ours.is_some() && only_label(tile) == *ours && voxels() == tile.dims.iter().product::<usize>();
        let changes_nothing = if grows { tile.is_empty() } else { is_all_ours() };
        if changes_nothing {
            return;
        }
        ranking.rank(tile, *dtype);
        let wanted = from_fn(|axis| {
            let reach = ball.reach()[axis] as isize;
            (-start[axis]).max(-reach)..(dims[axis] as isize - start[axis]).min(tile.dims[axis] as isize + reach)
        });
        let target = if grows { Target::AnyLabel } else { Target::OtherValue };
        let search = Search { runs: tile, ranking, ball, target, wanted };
        let limit = ball.square();
        let label_of = |found: Found| if found.rank == 0 { 0 } else { ranking.label(found.rank) };
        finder.find(&search, |at, found| {
            let at: [isize; 3] = from_fn(|axis| search.wanted[axis].start + at[axis] as isize);
            let voxel = (0..3).fold(0, |voxel, axis| voxel * dims[axis] + (at[axis] + start[axis]) as usize);
            if !grows {
                let to_tile: f64 = (0..3).map(|axis| ball.square_along(axis, outside(at[axis], tile.dims[axis]))).sum();
                let further = if label_of(found) == labels[voxel] { found.square } else { 0.0 };
                labels[voxel] *= u64::from(to_tile + further > limit);
            } else if found.square <= limit && found.square <= squares[voxel] * (1.0 + TIE) {
                let is_nearer = found.square < squares[voxel] * (1.0 - TIE);
                if is_nearer || key(*dtype, label_of(found)) < key(*dtype, labels[voxel]) {
                    labels[voxel] = label_of(found);
                    squares[voxel] = found.square;
                }
            }
        });
        if grows {
            self.ball = ball.within(squares.iter().copied().fold(0.0, f64::max).sqrt());
        } else {
            self.is_done = labels.iter().all(|&label| label == 0);
        }
    }

    /// Replaces `result` by the box.
    ///
    /// # Errors
    /// If it has more than `most` runs.
    pub fn finish(self, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        let voxels = Voxels::packed(bytemuck::cast_slice(&self.labels), DataType::Uint64, self.dims);
        result.reset(self.dims);
        if append_runs(voxels, Rule::Values, result, most, Instructions::Best) { Ok(()) } else { Err(TooManyRuns) }
    }
}
