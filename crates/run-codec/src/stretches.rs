//! Turns stretches of equal voxels into sequences and literals.

use crate::sequences::{MIN_MATCH, Sequence};
use segtools_grid::Runs;
use std::hint::select_unpredictable;

/// Where sequences and literals gather until their blocks are written.
pub(crate) struct Buffers<'a> {
    pub sequences: &'a mut [Sequence],
    pub literals: &'a mut [u8],
}

/// How far the [`Buffers`] are filled. It is passed by value so that it can stay in registers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    pub sequences: usize,
    pub literals: usize,
    /// The literals since the last sequence.
    pub pending: usize,
    /// The bytes left in the block; 0 before the first.
    pub room: usize,
}

/// Rows that follow one another in a plane of the chunk.
pub(crate) struct Rows<'a> {
    pub runs: &'a Runs,
    /// The first of their runs.
    pub first_run: usize,
    /// The row of each of their runs.
    pub rows: &'a [u32],
    /// The first row's place in the chunk's C order.
    pub start: usize,
    /// The voxels in each of the chunk's rows.
    pub stride: usize,
}

/// How a chunk's voxels become literals.
#[derive(Clone, Copy)]
pub(crate) struct VoxelFormat {
    pub size: usize,
    /// The bytes that may be other than 0.
    low_bytes: usize,
    /// Multiplying a voxel by this repeats it over eight bytes.
    repeat: u64,
}

impl VoxelFormat {
    /// For voxels of `size` bytes that may hold any value.
    pub fn whole(size: usize) -> Self {
        let largest = u64::MAX >> (64 - 8 * size);
        Self { size, low_bytes: size, repeat: u64::MAX / largest }
    }

    /// For voxels of `size` bytes that hold only these values and 0.
    pub fn fitted(size: usize, values: &[u64]) -> Self {
        let used_bits = values.iter().fold(1, |all, value| all | value);
        Self { low_bytes: used_bits.ilog2() as usize / 8 + 1, ..Self::whole(size) }
    }

    /// Adds a stretch that fits in the block, and may be empty, without a branch.
    #[inline(always)]
    pub fn append(self, buffers: &mut Buffers, cursor: Cursor, value: u64, bytes: usize) -> Cursor {
        let is_match = bytes >= self.low_bytes + MIN_MATCH;
        // Both are written in any case. The cursor moves on only over what counts.
        buffers.literals[cursor.literals..][..8].copy_from_slice(&value.wrapping_mul(self.repeat).to_le_bytes());
        let excess = bytes.wrapping_sub(self.low_bytes + MIN_MATCH) as u32;
        buffers.sequences[cursor.sequences] = Sequence { literals: (cursor.pending + self.low_bytes) as u32, excess };
        Cursor {
            sequences: cursor.sequences + usize::from(is_match),
            literals: cursor.literals + select_unpredictable(is_match, self.low_bytes, bytes),
            pending: select_unpredictable(is_match, 0, cursor.pending + bytes),
            room: cursor.room - bytes,
        }
    }

    /// Adds rows that fit in the block, up to the end of their last run. `added` counts the chunk's voxels so far.
    #[inline(never)]
    pub fn append_rows(self, mut buffers: Buffers, cursor: Cursor, rows: Rows, added: &mut usize) -> Cursor {
        if self.size != 4 || self.low_bytes != 4 {
            let append = |cursor, value, voxels| self.append(&mut buffers, cursor, value, voxels * self.size);
            return self.append_rows_with(append, cursor, rows, added);
        }
        // Every block of a labelling is stored like this. A stretch is then one voxel of literals, however long it is.
        let voxels = buffers.literals.as_chunks_mut::<4>().0;
        let mut count = cursor.literals / 4;
        let mut count_at_last_match = (cursor.literals - cursor.pending) / 4;
        let append = |cursor: Cursor, value: u64, len: usize| {
            voxels[count] = (value as u32).to_le_bytes();
            count += 1;
            let literals = 4 * (count - count_at_last_match) as u32;
            let excess = (4 * len as u32).wrapping_sub(4 + MIN_MATCH as u32);
            buffers.sequences[cursor.sequences] = Sequence { literals, excess };
            count_at_last_match = select_unpredictable(len > 1, count, count_at_last_match);
            Cursor { sequences: cursor.sequences + usize::from(len > 1), ..cursor }
        };
        let cursor = self.append_rows_with(append, cursor, rows, added);
        Cursor { literals: 4 * count, pending: 4 * (count - count_at_last_match), ..cursor }
    }

    /// `append` adds a stretch of a value, with a number of voxels that is not 0.
    #[inline(always)]
    fn append_rows_with(
        self,
        mut append: impl FnMut(Cursor, u64, usize) -> Cursor,
        mut cursor: Cursor,
        rows: Rows,
        added: &mut usize,
    ) -> Cursor {
        let Rows { runs, first_run, rows, start: first_row_start, stride } = rows;
        let starts = &runs.starts[first_run..][..rows.len()];
        let ends = &runs.ends[first_run..][..rows.len()];
        let values = &runs.values[first_run..][..rows.len()];
        let room_before = cursor.room;
        let mut done = *added;
        for run in 0..rows.len() {
            let row_start = first_row_start + rows[run] as usize * stride;
            let start = row_start + starts[run] as usize;
            let end = row_start + ends[run] as usize;
            if start > done {
                cursor = append(cursor, 0, start - done);
            }
            cursor = append(cursor, values[run], end - start);
            done = end;
        }
        // Working this out once lets the compiler drop it from the loop.
        cursor.room = room_before - (done - *added) * self.size;
        *added = done;
        cursor
    }
}
