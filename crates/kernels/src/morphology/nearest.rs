//! The distance transform of a box within a ball, one axis at a time: along x from the runs, then along y and z.
//!
//! It works on a few columns at a time, so that its memory follows the window's side and not its volume.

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
    /// A voxel outside the runs' box has the label of the nearest one inside, and its square leaves out that to this.
    OtherValue,
}

/// What is sought, and for which voxels.
pub(super) struct Search<'a> {
    pub runs: &'a Runs,
    pub ranking: &'a Ranking,
    pub ball: &'a Ball,
    pub target: Target,
    /// Counted from the runs' box. They may lie outside that, as far as the ball reaches.
    pub wanted: [Range<isize>; 3],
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

    /// Tells `put` what is found for each wanted voxel, whose position it counts from the first of them.
    #[inline]
    pub fn find(&mut self, search: &Search, mut put: impl FnMut([usize; 3], Found)) {
        let Search { runs, ranking, ball, target, ref wanted } = *search;
        let within_reach = |axis: usize| {
            let reach = ball.reach()[axis] as isize;
            (wanted[axis].start - reach).max(0) as usize..runs.dims[axis].min((wanted[axis].end + reach) as usize)
        };
        let [planes, rows] = [0, 1].map(within_reach);
        let counted_from =
            |axis: usize, first: usize| wanted[axis].start - first as isize..wanted[axis].end - first as isize;
        let wanted_planes = counted_from(0, planes.start);
        let wanted_rows = counted_from(1, rows.start);
        let height = wanted_rows.len();
        let at_once = columns_at_once(height * planes.len() + rows.len());
        for left in wanted[2].clone().step_by(at_once) {
            let columns = left..wanted[2].end.min(left + at_once as isize);
            self.plane.resize(columns.len() * rows.len(), Found::default());
            self.waiting.resize(columns.len() * height * planes.len(), Found::default());
            for (plane, z) in planes.clone().enumerate() {
                for (row, y) in rows.clone().enumerate() {
                    let put = |x: usize, found| self.plane[x * rows.len() + row] = found;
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
                    let put = |z: usize, found| put([z, y, left.abs_diff(wanted[2].start) + x], found);
                    self.lines.extend(line, ball, 0, target, wanted_planes.clone(), put);
                }
            }
        }
    }
}

/// How far an index lies outside a line of `len` voxels.
#[inline]
pub(super) fn outside(index: isize, len: usize) -> usize {
    index.abs_diff(index.clamp(0, len as isize - 1))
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

    /// Gives `put` each of some columns of the row that has the runs `row`, counted from the first of them.
    #[inline]
    fn scan(&self, row: Range<usize>, columns: Range<isize>, mut put: impl FnMut(usize, Found)) {
        let Runs { starts, ends, dims, .. } = self.runs;
        // The first run that does not end before the voxel.
        let mut next = row.start
            + ends[row.clone()].partition_point(|&end| end as isize <= columns.start.min(dims[2] as isize - 1));
        for (number, column) in columns.enumerate() {
            let x = column.clamp(0, dims[2] as isize - 1) as usize;
            let beyond = column.abs_diff(x as isize);
            next += usize::from(next < row.end && ends[next] as usize <= x);
            let is_in_run = next < row.end && starts[next] as usize <= x;
            let found = match self.target {
                Target::AnyLabel if is_in_run => self.found(Some(beyond), self.ranks[next]),
                Target::OtherValue if is_in_run => {
                    let back = (starts[next] > 0).then(|| x + 1 - starts[next] as usize);
                    let on = ((ends[next] as usize) < dims[2]).then(|| ends[next] as usize - x);
                    let found = self.found(back.into_iter().chain(on).min().map(|to| to + beyond), self.ranks[next]);
                    Found { square: found.square - self.ball.square_along(2, beyond), ..found }
                }
                Target::OtherValue => Found::default(),
                Target::AnyLabel => {
                    let back = (next > row.start).then(|| (x + 1 - ends[next - 1] as usize, self.ranks[next - 1]));
                    let on = (next < row.end).then(|| (starts[next] as usize - x, self.ranks[next]));
                    let (voxels, rank) = back.into_iter().chain(on).min().unzip();
                    self.found(voxels.map(|to| to + beyond), rank.unwrap_or(0))
                }
            };
            put(number, found);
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
        wanted: Range<isize>,
        mut put: impl FnMut(usize, Found),
    ) {
        if ball.reach()[axis] == 0 {
            line[wanted.start as usize..wanted.end as usize]
                .iter()
                .enumerate()
                .for_each(|(place, &found)| put(place, found));
        } else if target == Target::AnyLabel {
            self.find_sites(line, ball, axis);
            let mut nearest = 0;
            for (number, place) in wanted.enumerate() {
                while self.sites.get(nearest + 1).is_some_and(|next| next.nearest_from <= place as f64) {
                    nearest += 1;
                }
                let through = |site: &Site| Found {
                    square: site.found.square + ball.square_along(axis, place.abs_diff(site.place as isize)),
                    ..site.found
                };
                put(number, self.sites.get(nearest).map_or(Found::NOTHING, through));
            }
        } else {
            let before = wanted.start.min(0).unsigned_abs();
            self.extend_within_labels(line, [before, (wanted.end - line.len() as isize).max(0) as usize], ball, axis);
            for (number, place) in wanted.enumerate() {
                let rank = line[place.clamp(0, line.len() as isize - 1) as usize].rank;
                let whole = self.squares[before.wrapping_add_signed(place)].abs();
                let square = whole - ball.square_along(axis, outside(place, line.len()));
                put(number, if rank == 0 { Found::default() } else { Found { square, rank } });
            }
        }
    }

    /// The envelope takes a change of sign as a change of value. The line is continued at its ends, by voxels that
    /// are near to nothing.
    fn extend_within_labels(&mut self, line: &[Found], [before, after]: [usize; 2], ball: &Ball, axis: usize) {
        let limit = ball.square();
        let mut sign = 1.0;
        let mut rank = line[0].rank;
        self.squares.clear();
        self.squares.resize(before, f64::INFINITY);
        self.squares.extend(line.iter().map(|found| {
            sign = if std::mem::replace(&mut rank, found.rank) == found.rank { sign } else { -sign };
            sign * if found.square <= limit { found.square } else { f64::INFINITY }
        }));
        self.squares.extend(std::iter::repeat_n(sign * f64::INFINITY, after));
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
