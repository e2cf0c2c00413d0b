//! The voxels that lie between two sets of labels.

use super::nearest::{Found, NearestFinder, Search, Target};
use super::{Ball, TooManyRuns, Window, append_ranks};
use crate::Instructions;
use crate::ranking::Ranking;
use segtools_grid::{DataType, Index, Runs, Voxels};

/// The most voxels whose distances are held, unless one plane has more.
const MOST_DENSE_VOXELS: usize = 1 << 19;

/// Works on one box after another, reusing its buffers.
#[derive(Default)]
pub struct GapFinder {
    rankings: [Ranking; 2],
    finder: NearestFinder,
    distances: Vec<f64>,
    is_between: Vec<u8>,
}

impl GapFinder {
    /// What it takes for each run of a window, at most.
    pub const BYTES_PER_RUN: u64 = Ranking::BYTES_PER_RUN;

    /// What it takes beside that, for boxes of a shape in windows of another.
    pub fn memory(shape: Index, window: Index) -> u64 {
        let plane = shape[1] * shape[2];
        9 * plane.saturating_mul(shape[0]).min(MOST_DENSE_VOXELS as u64).max(plane)
            + NearestFinder::memory(shape, window)
    }

    /// Replaces `result` by 1 where the distances to both windows' labels add up to at most the ball's radius.
    ///
    /// # Errors
    /// If it has more than `most` runs.
    pub fn find(
        &mut self,
        ball: &Ball,
        windows: [Window; 2],
        most: usize,
        result: &mut Runs,
    ) -> Result<(), TooManyRuns> {
        let dims = windows[0].dims;
        if windows.iter().any(|window| window.runs.is_empty()) {
            result.reset_empty(dims);
            return Ok(());
        }
        for (ranking, window) in self.rankings.iter_mut().zip(windows) {
            ranking.rank(window.runs, DataType::Uint64);
        }
        result.reset(dims);
        let radius = ball.square().sqrt();
        let [first, second] = windows.map(|window| window.slabs(MOST_DENSE_VOXELS));
        for slabs in first.zip(second).map(<[Window; 2]>::from) {
            let dims @ [_, height, width] = slabs[0].dims;
            self.distances.clear();
            self.distances.resize(dims.iter().product(), 0.0);
            for (slab, ranking) in slabs.into_iter().zip(&self.rankings) {
                let search = Search { runs: slab.runs, ranking, ball, target: Target::AnyLabel, wanted: slab.ranges() };
                let add = |[z, y, x]: [usize; 3], found: Found| {
                    self.distances[(z * height + y) * width + x] += found.square.sqrt();
                };
                self.finder.find(&search, add);
            }
            self.is_between.clear();
            self.is_between.extend(self.distances.iter().map(|&sum| u8::from(sum <= radius)));
            append_ranks(Voxels::packed(&self.is_between, DataType::Uint8, dims), most, Instructions::Best, result)?;
        }
        Ok(())
    }
}
