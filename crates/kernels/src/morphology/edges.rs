//! Erosion by a small ball, on bits.
//!
//! A ball holds two values if and only if it holds an *edge*: two neighbours that differ. It is enough to look along a
//! tree that spans the ball: its axis along z, from there along y, and from there along x. So erosion is a union of
//! shifted planes of edges, at 64 voxels a step.

use super::ball::{Ball, BallRow};
use super::{MOST_DENSE_VOXELS, TooManyRuns, Window};
use crate::faces::for_each_touching;
use segtools_grid::Runs;
use std::ops::Range;

const MOST_ROWS: u64 = 4096;
const WIDEST: u64 = 256;

pub(super) struct EdgeEroder {
    /// The widest first.
    rows: Vec<BallRow>,
    /// For z, y and x, whether each voxel differs from the next. Each row ends in spare bits, for shifts to run into.
    edges: [Vec<u64>; 3],
    /// The voxels of one plane that have an edge in their ball.
    lost: Vec<u64>,
    spare: Vec<u64>,
}

impl EdgeEroder {
    /// `None` if the ball is too large.
    pub fn new(ball: &Ball) -> Option<Self> {
        let mut rows = ball.rows(MOST_ROWS, WIDEST)?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.half_width));
        Some(Self { rows, edges: Default::default(), lost: Vec::new(), spare: Vec::new() })
    }

    fn words_in_row(&self, runs: &Runs) -> usize {
        (runs.dims[2] + self.rows[0].half_width + 1).div_ceil(64)
    }

    /// Whether the bits fit.
    pub fn suits(&self, window: Window) -> bool {
        3 * 8 * self.words_in_row(window.runs) * window.runs.row_count() <= 4 * MOST_DENSE_VOXELS
    }

    /// Appends the box's rows to `result`.
    pub fn erode(&mut self, window: Window, most: usize, result: &mut Runs) -> Result<(), TooManyRuns> {
        let Window { runs, offset, dims } = window;
        let words = self.words_in_row(runs);
        self.find_edges(runs, words);
        let columns = offset[2]..offset[2] + dims[2];
        for z in offset[0]..offset[0] + dims[0] {
            self.find_lost(window, z, words);
            for (y, lost) in (offset[1]..).zip(self.lost.chunks_exact(words)) {
                for (start, end, value) in runs.slice(runs.row(z, y)) {
                    let mut rest = columns.start.max(start as usize)..columns.end.min(end as usize);
                    while let Some(first) = find_bit(lost, rest.clone(), false) {
                        rest.start = find_bit(lost, first..rest.end, true).unwrap_or(rest.end);
                        result.push((first - offset[2]) as u32, (rest.start - offset[2]) as u32, value);
                    }
                }
                result.end_row();
            }
            if result.len() > most {
                return Err(TooManyRuns);
            }
        }
        Ok(())
    }

    /// Along z and y, two voxels of background count as an edge too. A label's ball never holds only that edge.
    fn find_edges(&mut self, runs: &Runs, words: usize) {
        let [depth, height, width] = runs.dims;
        for (edges, initial) in self.edges.iter_mut().zip([u64::MAX, u64::MAX, 0]) {
            edges.clear();
            edges.resize(runs.row_count() * words, initial);
        }
        let [along_z, along_y, along_x] = &mut self.edges;
        for (row, [z, y]) in runs.row_positions().enumerate() {
            let bits = row * words..(row + 1) * words;
            for (start, end, _) in runs.slice(runs.row(z, y)) {
                for x in [start as usize, end as usize].into_iter().filter(|&x| 0 < x && x < width) {
                    along_x[bits.start + (x - 1) / 64] |= 1 << ((x - 1) % 64);
                }
            }
            let clear_where_equal = |next: Range<usize>, edges: &mut [u64]| {
                for_each_touching(runs, runs.row(z, y), runs, next, 0, 0, |_, ours, theirs| {
                    if ours.value == theirs.value {
                        clear_bits(edges, ours.start.max(theirs.start) as usize..ours.end.min(theirs.end) as usize);
                    }
                });
            };
            if y + 1 < height {
                clear_where_equal(runs.row(z, y + 1), &mut along_y[bits.clone()]);
            }
            if z + 1 < depth {
                clear_where_equal(runs.row(z + 1, y), &mut along_z[bits]);
            }
        }
    }

    fn find_lost(&mut self, window: Window, z: usize, words: usize) {
        let Self { rows, edges: [along_z, along_y, along_x], lost, spare } = self;
        let [depth, height, _] = window.runs.dims.map(|len| len as isize);
        let first_row = window.offset[1] as isize;
        let end_row = first_row + window.dims[1] as isize;
        // Adds the edges at an offset, of those planes and rows below `ends` that have any.
        let add = |lost: &mut [u64], edges: &[u64], [dz, dy]: [isize; 2], ends: [isize; 2]| {
            let plane = z as isize + dz;
            let from = (first_row + dy).max(0)..(end_row + dy).min(ends[1]);
            if (0..ends[0]).contains(&plane) && !from.is_empty() {
                let edges = &edges[(plane * height + from.start) as usize * words..][..from.len() * words];
                let lost = &mut lost[(from.start - dy - first_row) as usize * words..];
                lost.iter_mut().zip(edges).for_each(|(lost, edge)| *lost |= edge);
            }
        };
        lost.clear();
        lost.resize(window.dims[1] * words, 0);
        // The widest rows come first, so that they are spread the most often.
        let mut waiting = rows.iter().peekable();
        for half_width in (1..=rows[0].half_width).rev() {
            while let Some(row) = waiting.next_if(|row| row.half_width == half_width) {
                add(lost, along_x, [row.dz, row.dy], [depth, height]);
            }
            // An edge is noted at the first of its voxels, so it reaches one further forwards than backwards.
            spread(lost, half_width > 1, spare);
        }
        // Each row but the middle one has an edge of the tree on its side towards the middle.
        let inwards = |step: isize| step - isize::from(step > 0);
        for &BallRow { dz, dy, .. } in rows.iter() {
            if dy != 0 {
                add(lost, along_y, [dz, inwards(dy)], [depth, height - 1]);
            } else if dz != 0 {
                add(lost, along_z, [inwards(dz), 0], [depth - 1, height]);
            }
        }
    }
}

/// Sets the bit after each one that is set, and perhaps the one before.
fn spread(bits: &mut [u64], is_both_ways: bool, spare: &mut Vec<u64>) {
    spare.clear();
    spare.push(0);
    spare.extend_from_slice(bits);
    spare.push(0);
    let backwards = if is_both_ways { u64::MAX } else { 0 };
    for (word, near) in bits.iter_mut().zip(spare.windows(3)) {
        *word |= near[1] << 1 | near[0] >> 63 | (near[1] >> 1 | near[2] << 63) & backwards;
    }
}

#[inline]
fn clear_bits(words: &mut [u64], mut bits: Range<usize>) {
    while !bits.is_empty() {
        let count = bits.len().min(64 - bits.start % 64);
        words[bits.start / 64] &= !(u64::MAX >> (64 - count) << (bits.start % 64));
        bits.start += count;
    }
}

/// The first of some bits that is set, or that is not.
#[inline]
fn find_bit(words: &[u64], mut bits: Range<usize>, is_set: bool) -> Option<usize> {
    while !bits.is_empty() {
        let word = words[bits.start / 64];
        let wanted = if is_set { word } else { !word } >> (bits.start % 64);
        if wanted != 0 {
            return Some(bits.start + wanted.trailing_zeros() as usize).filter(|&bit| bit < bits.end);
        }
        bits.start += 64 - bits.start % 64;
    }
    None
}
