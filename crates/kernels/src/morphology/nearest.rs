//! The distance transform of a box within a ball, one axis at a time: along x from the runs, then along y and z.
//!
//! It works on a few columns at a time, so that its memory follows the window's side and not its volume.

use super::Window;
use super::ball::Ball;
use super::stamps::TIE;
use crate::distance::Envelope;
use crate::ranking::Ranking;
use segtools_grid::{Index, Runs};
use std::ops::Range;

/// About how many voxels wait for the pass along z.
const WAITING_VOXELS: usize = 1 << 17;
const MOST_COLUMNS: usize = 32;

/// What a voxel's distance is measured to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// The nearest labelled voxel. Its label comes along: the smallest of several as near.
    AnyLabel,
    /// The nearest voxel of another value. The voxel's own label comes along. The background has the distance 0.
    OtherValue,
}

/// What is known of a voxel so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    /// The squared distance. Beyond the ball it may be infinite.
    pub square: f64,
    pub rank: u32,
}

impl Found {
    const NOTHING: Self = Self { square: f64::INFINITY, rank: 0 };

    #[inline]
    pub fn rank_if(self, condition: bool) -> u32 {
        if condition { self.rank } else { 0 }
    }
}

/// A voxel of a line that is the nearest way to a label for others.
#[derive(Clone, Copy)]
struct Site {
    place: usize,
    found: Found,
    /// The first voxel for which it is.
    nearest_from: f64,
}

#[derive(Default)]
pub(super) struct NearestFinder {
    /// One plane's columns, each along y.
    plane: Vec<Found>,
    /// The lines along z, by x and then y.
    waiting: Vec<Found>,
    lines: LineExtender,
}

fn columns_at_once(line_voxels: usize) -> usize {
    (WAITING_VOXELS / line_voxels.max(1)).clamp(1, MOST_COLUMNS)
}

impl NearestFinder {
    pub fn memory(shape: Index, window: Index) -> u64 {
        let of_column = shape[1] * window[0] + window[1];
        let columns = shape[2].min(columns_at_once(of_column as usize) as u64);
        size_of::<Found>() as u64 * columns * of_column + 96 * window[0].max(window[1])
    }

    /// Fills `result` with what `finish` makes of each of the box's voxels.
    pub fn find(
        &mut self,
        window: Window,
        ranking: &Ranking,
        ball: &Ball,
        target: Target,
        result: &mut [u32],
        finish: impl Fn(Found) -> u32,
    ) {
        let Window { runs, offset, dims: [depth, height, width] } = window;
        let within_reach = |axis: usize| {
            let reach = ball.reach()[axis] as usize;
            offset[axis].saturating_sub(reach)..(offset[axis] + window.dims[axis] + reach).min(runs.dims[axis])
        };
        let [planes, rows] = [0, 1].map(within_reach);
        let wanted_planes = offset[0] - planes.start..offset[0] - planes.start + depth;
        let wanted_rows = offset[1] - rows.start..offset[1] - rows.start + height;
        let at_once = columns_at_once(height * planes.len() + rows.len());
        for left in (0..width).step_by(at_once) {
            let columns = offset[2] + left..offset[2] + width.min(left + at_once);
            self.plane.resize(columns.len() * rows.len(), Found::default());
            self.waiting.resize(columns.len() * height * planes.len(), Found::default());
            for (plane, z) in planes.clone().enumerate() {
                for (row, y) in rows.clone().enumerate() {
                    let put = |x: usize, found| self.plane[(x - columns.start) * rows.len() + row] = found;
                    RowScan { runs, ranks: &ranking.of_runs, ball, target }.scan(runs.row(z, y), columns.clone(), put);
                }
                let lines_along_z = self.waiting.chunks_exact_mut(height * planes.len());
                for (line, along_z) in self.plane.chunks_exact(rows.len()).zip(lines_along_z) {
                    let put = |y: usize, found| along_z[y * planes.len() + plane] = found;
                    self.lines.extend(line, ball, 1, target, wanted_rows.clone(), put);
                }
            }
            for y in 0..height {
                for x in 0..columns.len() {
                    let line = &self.waiting[(x * height + y) * planes.len()..][..planes.len()];
                    let put = |z: usize, found| result[(z * height + y) * width + left + x] = finish(found);
                    self.lines.extend(line, ball, 0, target, wanted_planes.clone(), put);
                }
            }
        }
    }
}

/// The pass along x.
struct RowScan<'a> {
    runs: &'a Runs,
    ranks: &'a [u32],
    ball: &'a Ball,
    target: Target,
}

impl RowScan<'_> {
    /// What is found `voxels` away, if there is anything.
    #[inline]
    fn found(&self, voxels: Option<usize>, rank: u32) -> Found {
        let voxels = voxels.filter(|&voxels| voxels as u64 <= self.ball.reach()[2]);
        Found { square: voxels.map_or(f64::INFINITY, |voxels| self.ball.square_along(2, voxels)), rank }
    }

    /// Gives `put` each of some columns of the row that has the runs `row`.
    #[inline]
    fn scan(&self, row: Range<usize>, columns: Range<usize>, mut put: impl FnMut(usize, Found)) {
        let Runs { starts, ends, dims, .. } = self.runs;
        // The first run that does not end before the voxel.
        let mut next = row.start + ends[row.clone()].partition_point(|&end| end as usize <= columns.start);
        for x in columns {
            next += usize::from(next < row.end && ends[next] as usize <= x);
            let is_in_run = next < row.end && starts[next] as usize <= x;
            let found = match self.target {
                Target::AnyLabel if is_in_run => Found { square: 0.0, rank: self.ranks[next] },
                Target::OtherValue if is_in_run => {
                    let back = (starts[next] > 0).then(|| x + 1 - starts[next] as usize);
                    let on = ((ends[next] as usize) < dims[2]).then(|| ends[next] as usize - x);
                    self.found(back.into_iter().chain(on).min(), self.ranks[next])
                }
                Target::OtherValue => Found::default(),
                Target::AnyLabel => {
                    let back = (next > row.start).then(|| (x + 1 - ends[next - 1] as usize, self.ranks[next - 1]));
                    let on = (next < row.end).then(|| (starts[next] as usize - x, self.ranks[next]));
                    let (voxels, rank) = back.into_iter().chain(on).min().unzip();
                    self.found(voxels, rank.unwrap_or(0))
                }
            };
            put(x, found);
        }
    }
}

/// The passes along y and z.
#[derive(Default)]
struct LineExtender {
    envelope: Envelope,
    squares: Vec<f64>,
    sites: Vec<Site>,
}

impl LineExtender {
    /// Gives `put` the `wanted` voxels of a line along an axis, counted from the first of them.
    #[inline]
    fn extend(
        &mut self,
        line: &[Found],
        ball: &Ball,
        axis: usize,
        target: Target,
        wanted: Range<usize>,
        mut put: impl FnMut(usize, Found),
    ) {
        if ball.reach()[axis] == 0 {
            line[wanted].iter().enumerate().for_each(|(place, &found)| put(place, found));
        } else if target == Target::AnyLabel {
            self.find_sites(line, ball, axis);
            let mut nearest = 0;
            for (number, place) in wanted.enumerate() {
                while self.sites.get(nearest + 1).is_some_and(|next| next.nearest_from <= place as f64) {
                    nearest += 1;
                }
                let through = |site: &Site| Found {
                    square: site.found.square + ball.square_along(axis, place.abs_diff(site.place)),
                    ..site.found
                };
                put(number, self.sites.get(nearest).map_or(Found::NOTHING, through));
            }
        } else {
            self.extend_within_labels(line, ball, axis);
            for (number, place) in wanted.enumerate() {
                put(number, Found { square: self.squares[place].abs(), ..line[place] });
            }
        }
    }

    /// The envelope takes a change of sign as a change of value.
    fn extend_within_labels(&mut self, line: &[Found], ball: &Ball, axis: usize) {
        let limit = ball.square();
        let mut sign = 1.0;
        let mut rank = line[0].rank;
        self.squares.clear();
        self.squares.extend(line.iter().map(|found| {
            sign = if std::mem::replace(&mut rank, found.rank) == found.rank { sign } else { -sign };
            sign * if found.square <= limit { found.square } else { f64::INFINITY }
        }));
        self.envelope.extend_line(&mut self.squares, ball.steps[axis]);
    }

    fn find_sites(&mut self, line: &[Found], ball: &Ball, axis: usize) {
        let limit = ball.square();
        let step_squared = ball.square_along(axis, 1);
        self.sites.clear();
        for (place, &found) in line.iter().enumerate().filter(|(_, found)| found.square <= limit) {
            let mut nearest_from = f64::NEG_INFINITY;
            while let Some(last) = self.sites.last() {
                nearest_from = first_won(last, place, found, step_squared);
                if nearest_from > last.nearest_from {
                    break;
                }
                self.sites.pop();
            }
            self.sites.push(Site { place, found, nearest_from });
        }
    }
}

/// The first voxel of a line that goes to what is `found` at a `place`, and not to an earlier site.
#[inline]
fn first_won(earlier: &Site, place: usize, found: Found, step_squared: f64) -> f64 {
    let per_square = 0.5 / (step_squared * (place - earlier.place) as f64);
    let crossing = 0.5 * (place + earlier.place) as f64 + (found.square - earlier.found.square) * per_square;
    // A voxel this near the crossing is as far from both, and goes to the smaller label.
    let doubt = 0.5 * TIE * (found.square + earlier.found.square) * per_square;
    let floor = |number: f64| (number.clamp(-1.0, u32::MAX.into()) + 1.0) as i64 as f64 - 1.0;
    let last_kept = floor(crossing + doubt);
    let is_tie = last_kept >= crossing - doubt;
    last_kept + f64::from(!(is_tie && found.rank < earlier.found.rank))
}
