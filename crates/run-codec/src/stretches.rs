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
    /// Where the first row's runs start, and where each row's end.
    pub bounds: &'a [u32],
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
    pub fn append_rows(self, mut buffers: Buffers, mut cursor: Cursor, rows: Rows, added: &mut usize) -> Cursor {
        let Rows { runs, bounds, start: mut row_start, stride } = rows;
        let run_count = bounds[bounds.len() - 1] as usize;
        let starts = &runs.starts[..run_count];
        let ends = &runs.ends[..run_count];
        let values = &runs.values[..run_count];
        let room_before = cursor.room;
        let mut done = *added;
        let mut run = bounds[0] as usize;
        for &row_end in &bounds[1..] {
            while run < run_count.min(row_end as usize) {
                let start = row_start + starts[run] as usize;
                let end = row_start + ends[run] as usize;
                if start > done {
                    cursor = self.append(&mut buffers, cursor, 0, (start - done) * self.size);
                }
                cursor = self.append(&mut buffers, cursor, values[run], (end - start) * self.size);
                done = end;
                run += 1;
            }
            row_start += stride;
        }
        // Working this out once lets the compiler drop it from the loop.
        cursor.room = room_before - (done - *added) * self.size;
        *added = done;
        cursor
    }
}
