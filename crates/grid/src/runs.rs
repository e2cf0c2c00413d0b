//! A box of labels as runs along x.

use std::ops::Range;

/// The stretches of equal, non-zero values in a box, row by row in C order. Everything else is 0.
///
/// The fields are parallel arrays, so that kernels can load several runs at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runs {
    /// The box's extent.
    pub dims: [usize; 3],
    /// Row `r` holds the runs `rows[r]..rows[r + 1]`.
    pub rows: Vec<u32>,
    /// Each run's first x.
    pub starts: Vec<u32>,
    /// One past each run's last x.
    pub ends: Vec<u32>,
    /// Each run's value, zero-extended.
    pub values: Vec<u64>,
}

impl Runs {
    /// The bytes that one run takes.
    pub const BYTES_PER_RUN: u64 = 16;

    /// Starts a new box, keeping the allocations. Its rows are then added in order.
    pub fn reset(&mut self, dims: [usize; 3]) {
        self.dims = dims;
        self.rows.clear();
        self.rows.push(0);
        self.truncate(0);
    }

    /// Makes this a box without runs.
    pub fn reset_empty(&mut self, dims: [usize; 3]) {
        self.reset(dims);
        self.rows.resize(self.row_count() + 1, 0);
    }

    /// Drops all runs from the `len`th on.
    pub fn truncate(&mut self, len: usize) {
        self.starts.truncate(len);
        self.ends.truncate(len);
        self.values.truncate(len);
    }

    /// The number of runs.
    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Whether the box is all background.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// The number of rows in the box.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.dims[0] * self.dims[1]
    }

    /// The `[z, y]` of every row, in order.
    #[inline]
    pub fn row_positions(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [depth, height, _] = self.dims;
        (0..depth).flat_map(move |z| (0..height).map(move |y| [z, y]))
    }

    /// The numbers of the runs in a row.
    #[inline]
    pub fn row(&self, z: usize, y: usize) -> Range<usize> {
        let row = z * self.dims[1] + y;
        self.rows[row] as usize..self.rows[row + 1] as usize
    }

    /// The start, end and value of some runs.
    #[inline]
    pub fn slice(&self, runs: Range<usize>) -> impl Iterator<Item = (u32, u32, u64)> {
        let bounds = self.starts[runs.clone()].iter().zip(&self.ends[runs.clone()]);
        bounds.zip(&self.values[runs]).map(|((&start, &end), &value)| (start, end, value))
    }

    /// The runs of a row that reach into `span`, cut to it and counted from its start.
    #[inline]
    pub fn clipped(&self, z: usize, y: usize, span: Range<u32>) -> impl Iterator<Item = (u32, u32, u64)> {
        let mut row = self.row(z, y);
        if span.start > 0 {
            // Counting a few runs has no branch to mispredict, as searching them has.
            let ends = &self.ends[row.clone()];
            let is_before = |end: &u32| *end <= span.start;
            row.start += if ends.len() <= 16 {
                ends.iter().filter(|end| is_before(end)).count()
            } else {
                ends.partition_point(is_before)
            };
        }
        let inside = self.slice(row).take_while(move |&(start, ..)| start < span.end);
        inside.map(move |(start, end, value)| (start.saturating_sub(span.start), end.min(span.end) - span.start, value))
    }

    /// Adds a run to the row being built.
    #[inline]
    pub fn push(&mut self, start: u32, end: u32, value: u64) {
        self.starts.push(start);
        self.ends.push(end);
        self.values.push(value);
    }

    /// Adds a run to the row being built, unless it is 0, and joins it to the one before where it continues that.
    #[inline]
    pub fn push_joined(&mut self, start: u32, end: u32, value: u64) {
        let len = self.len();
        let row_has_runs = self.rows.last() != Some(&(len as u32));
        if row_has_runs && self.ends[len - 1] == start && self.values[len - 1] == value {
            self.ends[len - 1] = end;
        } else if value != 0 {
            self.push(start, end, value);
        }
    }

    /// Ends the row being built.
    #[inline]
    pub fn end_row(&mut self) {
        self.rows.push(self.len() as u32);
    }

    /// Makes this a copy of the part of `other` that starts at `offset` and has the extent `dims`.
    pub fn copy_box(&mut self, other: &Self, offset: [usize; 3], dims: [usize; 3]) {
        self.reset(dims);
        for z in offset[0]..offset[0] + dims[0] {
            for y in offset[1]..offset[1] + dims[1] {
                let span = offset[2] as u32..(offset[2] + dims[2]) as u32;
                other.clipped(z, y, span).for_each(|(start, end, value)| self.push(start, end, value));
                self.end_row();
            }
        }
    }

    /// Replaces `parts` by the rows from `corner` on, of extent `[depth, height]`, cut along x at every `width` voxels.
    pub fn cut_rows(&self, corner: [usize; 2], [depth, height]: [usize; 2], width: usize, parts: &mut Vec<Self>) {
        parts.resize_with(self.dims[2].div_ceil(width), Self::default);
        for (place, part) in parts.iter_mut().enumerate() {
            part.reset([depth, height, width.min(self.dims[2] - place * width)]);
        }
        let width = width as u32;
        for z in corner[0]..corner[0] + depth {
            for y in corner[1]..corner[1] + height {
                for (mut start, end, value) in self.slice(self.row(z, y)) {
                    let mut place = start / width;
                    while start < end {
                        let left = place * width;
                        parts[place as usize].push(start - left, (end - left).min(width), value);
                        start = left + width;
                        place += 1;
                    }
                }
                parts.iter_mut().for_each(Self::end_row);
            }
        }
    }

    /// Replaces each value. Runs that become 0 are dropped.
    pub fn map_values(&mut self, mut map: impl FnMut(u64) -> u64) {
        let mut dropped = false;
        for value in &mut self.values {
            *value = map(*value);
            dropped |= *value == 0;
        }
        if !dropped {
            return;
        }
        let mut kept = 0;
        let mut run = 0;
        for row_end in &mut self.rows[1..] {
            while run < *row_end as usize {
                self.starts[kept] = self.starts[run];
                self.ends[kept] = self.ends[run];
                self.values[kept] = self.values[run];
                kept += usize::from(self.values[run] != 0);
                run += 1;
            }
            *row_end = kept as u32;
        }
        self.truncate(kept);
    }

    /// Writes the runs of a row over `row`, which is at least as long, and whose voxels are `N` bytes each and all 0.
    #[inline]
    pub fn paint_row<const N: usize>(&self, z: usize, y: usize, row: &mut [[u8; N]]) {
        const STORE: usize = 16;
        for (start, end, value) in self.slice(self.row(z, y)) {
            let start = start as usize;
            let end = end as usize;
            let bytes = value.to_le_bytes();
            let voxel = std::array::from_fn(|byte| bytes[byte]);
            if end + STORE > row.len() {
                row[start..end].fill(voxel);
                continue;
            }
            // Painting too much and then clearing the excess spares most runs a branch on their length.
            (start..end).step_by(STORE).for_each(|x| row[x..x + STORE].fill(voxel));
            row[end..end + STORE].fill([0; N]);
        }
    }
}
