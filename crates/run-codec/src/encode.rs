//! Writes a frame from runs, cutting it into blocks as it goes.

use crate::frame::{BLOCK_BYTES, GROUP_LITERALS, GroupWriter, SCRATCH_BYTES, frame_header};
use crate::huffman::Huffman;
use crate::sequences::{Sequence, Tables};
use crate::stretches::{Buffers, Cursor, Rows, VoxelFormat};
use crate::{RunCodec, Tuning};
use segtools_grid::{RowFinder, Runs};

impl RunCodec {
    /// Replaces `frame` by a chunk of extent `chunk` that has `runs` in its corner, with voxels of `size` bytes.
    pub fn encode(&mut self, runs: &Runs, chunk: [usize; 3], size: usize, tuning: Tuning, frame: &mut Vec<u8>) {
        let chunk_bytes = chunk.iter().product::<usize>() * size;
        frame.clear();
        frame.extend(frame_header(chunk_bytes));
        self.make_room(chunk_bytes);
        let format = match tuning {
            Tuning::Size => VoxelFormat::fitted(size, &runs.values),
            Tuning::Reading => VoxelFormat::whole(size),
        };
        let mut writer = FrameWriter {
            codec: self,
            frame,
            tuning,
            format,
            block_ends: Vec::new(),
            unwritten: chunk_bytes,
            block_len: 0,
            has_sequences: false,
        };
        writer.put_chunk(runs, chunk);
    }

    /// Makes the buffers hold a group of blocks.
    fn make_room(&mut self, chunk_bytes: usize) {
        let most = chunk_bytes.min(GROUP_LITERALS + BLOCK_BYTES) + 16;
        self.literals.resize(self.literals.len().max(most), 0);
        self.sequences.resize(self.sequences.len().max(most), Sequence::default());
        self.scratch.resize(SCRATCH_BYTES, 0);
    }

    #[inline(always)]
    fn buffers(&mut self) -> Buffers<'_> {
        Buffers { sequences: &mut self.sequences, literals: &mut self.literals }
    }
}

struct FrameWriter<'a> {
    codec: &'a mut RunCodec,
    frame: &'a mut Vec<u8>,
    tuning: Tuning,
    format: VoxelFormat,
    /// Where each block that waits to be written ends in the buffers.
    block_ends: Vec<Cursor>,
    /// The bytes that are in no finished block.
    unwritten: usize,
    /// The bytes that the current block decodes to; 0 before the first and after the last.
    block_len: usize,
    /// Whether an earlier block has set the match distance, which later ones then only repeat.
    has_sequences: bool,
}

impl FrameWriter<'_> {
    fn put_chunk(&mut self, runs: &Runs, chunk: [usize; 3]) {
        let [depth, height, _] = runs.dims;
        let [_, chunk_height, chunk_width] = chunk;
        let format = self.format;
        let mut row_finder = RowFinder::default();
        let mut cursor = Cursor::default();
        // The chunk's voxels that have been added so far.
        let mut added = 0;
        for z in 0..depth {
            let mut y = 0;
            while y < height {
                let row = z * chunk_height + y;
                let row_start = row * chunk_width;
                // Whole rows that are sure to fit in the block take a loop without tests.
                let block_end = added + cursor.room.saturating_sub(1) / format.size;
                let fitting = (block_end / chunk_width).saturating_sub(row).min(height - y);
                if fitting > 0 {
                    let bounds = &runs.rows[z * height + y..][..=fitting];
                    let rows = Rows {
                        runs,
                        first_run: bounds[0] as usize,
                        rows: row_finder.rows(bounds),
                        start: row_start,
                        stride: chunk_width,
                    };
                    cursor = format.append_rows(self.codec.buffers(), cursor, rows, &mut added);
                    y += fitting;
                    continue;
                }
                for (start, end, value) in runs.slice(runs.row(z, y)) {
                    cursor = self.put(cursor, 0, (row_start + start as usize - added) * format.size);
                    cursor = self.put(cursor, value, (end - start) as usize * format.size);
                    added = row_start + end as usize;
                }
                y += 1;
            }
        }
        let voxels: usize = chunk.iter().product();
        self.put(cursor, 0, (voxels - added) * format.size);
    }

    /// Adds a stretch of any length.
    #[inline(always)]
    fn put(&mut self, cursor: Cursor, value: u64, bytes: usize) -> Cursor {
        if bytes < cursor.room {
            self.format.append(&mut self.codec.buffers(), cursor, value, bytes)
        } else {
            self.put_across_blocks(cursor, value, bytes)
        }
    }

    #[cold]
    fn put_across_blocks(&mut self, mut cursor: Cursor, value: u64, mut bytes: usize) -> Cursor {
        if self.block_len == 0 && bytes > 0 {
            cursor = self.put_first_voxel(value);
            bytes -= self.format.size;
        }
        while self.block_len > 0 {
            let part = bytes.min(cursor.room);
            cursor = self.format.append(&mut self.codec.buffers(), cursor, value, part);
            bytes -= part;
            if cursor.room > 0 {
                break;
            }
            cursor = self.end_block(cursor);
        }
        cursor
    }

    /// The first voxel is all literals, since it has none before it to take its high bytes from.
    fn put_first_voxel(&mut self, value: u64) -> Cursor {
        let size = self.format.size;
        self.block_len = self.unwritten.min(BLOCK_BYTES);
        self.codec.literals[..8].copy_from_slice(&value.to_le_bytes());
        Cursor { sequences: 0, literals: size, pending: size, room: self.block_len - size }
    }

    /// Ends a full block, and returns the cursor at the start of the next.
    fn end_block(&mut self, mut cursor: Cursor) -> Cursor {
        self.block_ends.push(cursor);
        self.unwritten -= self.block_len;
        if cursor.literals >= GROUP_LITERALS || self.unwritten == 0 {
            self.write_group(cursor);
            cursor = Cursor::default();
        }
        self.block_len = self.unwritten.min(BLOCK_BYTES);
        Cursor { pending: 0, room: self.block_len, ..cursor }
    }

    /// Writes the blocks that wait, with one set of tables.
    fn write_group(&mut self, group_end: Cursor) {
        let RunCodec { sequences, literals, scratch } = &mut *self.codec;
        let is_fitted = self.tuning == Tuning::Size;
        let tables = if is_fitted { &Tables::fitted(&sequences[..group_end.sequences]) } else { Tables::fixed() };
        let huffman = if is_fitted { Huffman::fitted(&literals[..group_end.literals]) } else { None };
        let mut group = GroupWriter::new(huffman, scratch, self.frame);
        let mut has_tables = false;
        let mut start = Cursor::default();
        for (block, &end) in self.block_ends.iter().enumerate() {
            let sequences = &sequences[start.sequences..end.sequences];
            let distance = (!self.has_sequences).then_some(self.format.size);
            let is_last = self.unwritten == 0 && block + 1 == self.block_ends.len();
            group.write_block(&literals[start.literals..end.literals], is_last, |scratch, frame| {
                tables.write(sequences, has_tables, distance, scratch, frame);
            });
            has_tables |= !sequences.is_empty();
            self.has_sequences |= has_tables;
            start = end;
        }
        self.block_ends.clear();
    }
}
