//! Which objects lie within a ball of each voxel.
//!
//! A ball is a set of rows. Each run is compared with the runs in those rows, 64 voxels at a time, with a bit for each.

use super::contact_totals::Near;
use crate::morphology::{Ball, Window};
use segtools_grid::{Index, Runs, Space};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

/// How near objects must come, and how that is measured.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reach {
    /// The voxels within reach of one.
    pub ball: Ball,
    /// The physical ball that holds it. The least distance of a pair within reach is found in this one.
    sought: Ball,
    /// Whether voxels have faces across z.
    is_solid: bool,
}

impl Reach {
    /// The reach that has these radii in voxels.
    pub fn new(radii: [f64; 3], space: &Space) -> Self {
        let ball = Ball::of_radii(radii, space.shape());
        let size = space.voxel_size();
        let radius = (0..3).map(|axis| radii[axis] * size[axis]).fold(0.0, f64::max);
        let shape = from_fn(|axis| if radii[axis] > 0.0 { space.shape()[axis] } else { 1 });
        Self { ball, sought: Ball::new(radius, size, shape), is_solid: space.ndim() == 3 }
    }

    /// What has to be read around a box. Whether a face is exposed takes one voxel.
    pub fn halo(&self) -> Index {
        from_fn(|axis| self.ball.reach()[axis].max(self.sought.reach()[axis]).max(1))
    }

    /// The bytes of a [`NearnessFinder`].
    pub fn memory(&self) -> u64 {
        let [along_z, along_y, _] = self.halo();
        (2 * along_z + 1).saturating_mul(2 * along_y + 1).saturating_mul(2 * size_of::<Cursor>() as u64)
    }

    fn row(&self, dz: isize, dy: isize) -> Option<NearRow> {
        let within = self.ball.half_width(dz, dy).map(|width| width as i64);
        let sought = self.sought.half_width(dz, dy).map(|width| width as i64).max(within)?;
        let square = self.sought.square_along(0, dz.unsigned_abs()) + self.sought.square_along(1, dy.unsigned_abs());
        Some(NearRow { dz, dy, within: within.unwrap_or(-1), sought, square })
    }
}

/// A row of the balls.
#[derive(Clone, Copy)]
struct NearRow {
    dz: isize,
    dy: isize,
    /// How far it is within reach to either side along x; -1 if not at all.
    within: i64,
    /// How far it is searched.
    sought: i64,
    /// The squared distance to its middle.
    square: f64,
}

/// The runs in such a row that the rest of a row may still be near.
struct Cursor {
    row: NearRow,
    runs: Range<usize>,
}

/// At most 64 voxels of a run.
struct Stretch {
    run: usize,
    /// Its row in the window.
    row: [usize; 2],
    columns: Range<i64>,
}

impl Stretch {
    /// The bits of its voxels in some columns.
    #[inline]
    fn bits(&self, start: i64, end: i64) -> u64 {
        let start = start.max(self.columns.start);
        let len = end.min(self.columns.end) - start;
        if len <= 0 { 0 } else { u64::MAX >> (64 - len) << (start - self.columns.start) }
    }
}

/// Another object that was found from a stretch.
struct Found {
    id: u64,
    least_square: f64,
    /// The voxels that have it within reach.
    within: u64,
}

/// How near some voxels of one object are to another.
pub(super) struct Nearness<'a> {
    pub own: u64,
    pub other: u64,
    found: &'a Found,
    /// The first voxel, in the box.
    first: [u64; 3],
    /// The voxels that have an exposed face before and after them, across each axis.
    exposed: &'a [[u64; 2]; 3],
}

impl Nearness<'_> {
    /// `side` is the own object's place in the pair.
    pub fn add_to(&self, near: &mut Near<u64>, side: usize) {
        near.least_square = near.least_square.min(self.found.least_square);
        near.is_within_reach |= self.found.within != 0;
        for (axis, &[before, after]) in self.exposed.iter().enumerate() {
            for (is_after, exposed) in [(false, before), (true, after)] {
                let voxels = exposed & self.found.within;
                if voxels != 0 {
                    let count = u64::from(voxels.count_ones());
                    let mut indices = self.first.map(|index| index * count);
                    indices[2] += sum_of_places(voxels);
                    near.exposed[side].add(axis, is_after, count, indices);
                }
            }
        }
    }
}

/// The sum of the places of the bits that are set.
fn sum_of_places(mut bits: u64) -> u64 {
    let mut sum = 0;
    while bits != 0 {
        sum += u64::from(bits.trailing_zeros());
        bits &= bits - 1;
    }
    sum
}

/// Works on one box after another with one reach, reusing its buffers.
pub struct NearnessFinder {
    reach: Reach,
    rows: Vec<NearRow>,
    cursors: Vec<Cursor>,
    found: Vec<Found>,
}

impl NearnessFinder {
    /// One for a reach.
    pub fn new(reach: Reach) -> Self {
        let both_ways = |axis: usize| -(reach.halo()[axis] as isize)..=reach.halo()[axis] as isize;
        let rows = both_ways(0).flat_map(|dz| both_ways(1).filter_map(move |dy| reach.row(dz, dy))).collect();
        Self { reach, rows, cursors: Vec::new(), found: Vec::new() }
    }

    /// Visits what is near the objects in a window's box: among `others`, or else among the window's other objects.
    pub(super) fn find(&mut self, window: Window, others: Option<&Runs>, mut visit: impl FnMut(&Nearness)) {
        let Window { runs, offset, dims } = window;
        let searched = others.unwrap_or(runs);
        if searched.is_empty() {
            return;
        }
        let left = offset[2] as i64;
        for (z, y) in (0..dims[0]).flat_map(|z| (0..dims[1]).map(move |y| (z, y))) {
            let row = [offset[0] + z, offset[1] + y];
            let own_runs = runs.row(row[0], row[1]);
            if own_runs.is_empty() {
                continue;
            }
            self.begin_row(searched, row);
            for run in own_runs {
                let own = runs.values[run];
                let end = i64::from(runs.ends[run]).min(left + dims[2] as i64);
                for start in (i64::from(runs.starts[run]).max(left)..end).step_by(64) {
                    let stretch = Stretch { run, row, columns: start..end.min(start + 64) };
                    self.search(searched, &stretch, if others.is_none() { own } else { 0 });
                    if self.found.is_empty() {
                        continue;
                    }
                    let exposed = &self.exposed(runs, &stretch);
                    let first = [z as u64, y as u64, (start - left) as u64];
                    self.found
                        .iter()
                        .for_each(|found| visit(&Nearness { own, other: found.id, found, first, exposed }));
                }
            }
        }
    }

    fn begin_row(&mut self, searched: &Runs, from: [usize; 2]) {
        let cursor = |&row: &NearRow| Cursor { row, runs: row_beside(searched, from, [row.dz, row.dy]) };
        self.cursors.clear();
        self.cursors.extend(self.rows.iter().map(cursor).filter(|cursor| !cursor.runs.is_empty()));
    }

    /// Finds the objects around a stretch, but for the one with the id `skipped`.
    #[inline]
    fn search(&mut self, searched: &Runs, stretch: &Stretch, skipped: u64) {
        let Range { start, end } = stretch.columns;
        self.found.clear();
        for Cursor { row, runs } in &mut self.cursors {
            let is_behind = |&&run_end: &&u32| i64::from(run_end) + row.sought <= start;
            runs.start += searched.ends[runs.clone()].iter().take_while(is_behind).count();
            for (other_start, other_end, id) in searched.slice(runs.clone()) {
                let [other_start, other_end] = [other_start, other_end].map(i64::from);
                if other_start >= end + row.sought {
                    break;
                }
                if id == skipped {
                    continue;
                }
                let place = self.found.iter().rposition(|found| found.id == id).unwrap_or_else(|| {
                    self.found.push(Found { id, least_square: f64::INFINITY, within: 0 });
                    self.found.len() - 1
                });
                let found = &mut self.found[place];
                let gap = (other_start + 1 - end).max(start + 1 - other_end).max(0);
                let square = row.square + self.reach.sought.square_along(2, gap as usize);
                found.least_square = found.least_square.min(square);
                if row.within >= 0 {
                    found.within |= stretch.bits(other_start - row.within, other_end + row.within);
                }
            }
        }
    }

    /// The voxels that have another value or the outside before and after them, across each axis.
    fn exposed(&self, runs: &Runs, stretch: &Stretch) -> [[u64; 2]; 3] {
        let id = runs.values[stretch.run];
        let towards = |step: [isize; 2]| {
            let beside = runs.slice(row_beside(runs, stretch.row, step)).filter(|&(.., value)| value == id);
            beside.fold(u64::MAX, |exposed, (start, end, _)| exposed & !stretch.bits(start.into(), end.into()))
        };
        let start = i64::from(runs.starts[stretch.run]);
        let end = i64::from(runs.ends[stretch.run]);
        [
            if self.reach.is_solid { [towards([-1, 0]), towards([1, 0])] } else { [0, 0] },
            [towards([0, -1]), towards([0, 1])],
            [stretch.bits(start, start + 1), stretch.bits(end - 1, end)],
        ]
    }
}

/// The runs in the row that is a step from another; none if that lies outside.
#[inline]
fn row_beside(runs: &Runs, [z, y]: [usize; 2], [dz, dy]: [isize; 2]) -> Range<usize> {
    let z = z.wrapping_add_signed(dz);
    let y = y.wrapping_add_signed(dy);
    if z < runs.dims[0] && y < runs.dims[1] { runs.row(z, y) } else { 0..0 }
}
