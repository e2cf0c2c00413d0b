//! Zstandard frames (RFC 8878) written straight from runs, and read back to runs, with no dense array between.
//!
//! A stretch of equal voxels is one *sequence*: the value's low bytes as literals, and a match that repeats the voxel
//! before. The high bytes are 0 in every voxel, so the match supplies those too. A stretch too short for a match is
//! all literals. Any zstd decoder reads the result. A general compressor spends its time searching for what the runs
//! already say, and libzstd's own interface for sequences rebuilds its tables for every block.

mod bits;
mod decode;
mod fse;
mod huffman;
mod sequences;
#[cfg(test)]
mod tests;
mod translate;

use huffman::Huffman;
use segtools_grid::Runs;
use sequences::{Sequence, Tables};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// An eight-byte content size follows, and the window is 128 KiB.
const FRAME_FLAGS: [u8; 2] = [0xc0, 7 << 3];
const FRAME_HEADER_BYTES: usize = 14;
/// What a block decodes to. It is under zstd's 128 KiB by enough that even literals alone fit with their headers.
const BLOCK_BYTES: usize = 124 << 10;
const MIN_MATCH: usize = 3;
/// Blocks share their entropy tables until they have this many literals, which still fit in the cache.
const GROUP_LITERALS: usize = 96 << 10;

/// What a frame is tuned for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tuning {
    /// Fitted tables and coded literals: the smaller frame.
    Size,
    /// Fixed tables, and whole voxels as plain literals: what [`RunCodec::decode`] and [`RunCodec::translate`] read.
    Reading,
}

/// Encodes and decodes chunks of labels, reusing its buffers.
#[derive(Default)]
pub struct RunCodec {
    sequences: Vec<Sequence>,
    literals: Vec<u8>,
    scratch: Vec<u8>,
}

impl RunCodec {
    /// Replaces `frame` by a chunk of extent `chunk` that has `runs` in its corner, with voxels of `size` bytes.
    pub fn encode(&mut self, runs: &Runs, chunk: [usize; 3], size: usize, tuning: Tuning, frame: &mut Vec<u8>) {
        let total = chunk.iter().product::<usize>() * size;
        frame.clear();
        frame.extend(MAGIC.iter().chain(&FRAME_FLAGS).chain(&(total as u64).to_le_bytes()));
        let [depth, height, _] = runs.dims;
        let all_bits = match tuning {
            Tuning::Size => runs.values.iter().fold(1, |all, value| all | value),
            Tuning::Reading => u64::MAX >> (64 - 8 * size),
        };

        let most = total.min(GROUP_LITERALS + BLOCK_BYTES) + 16;
        self.literals.resize(self.literals.len().max(most), 0);
        self.sequences.resize(self.sequences.len().max(most), Sequence::default());
        self.scratch.resize(2 * BLOCK_BYTES, 0);
        let voxel = Voxel {
            size,
            low_bytes: all_bits.ilog2() as usize / 8 + 1,
            repeat: u64::MAX / (u64::MAX >> (64 - 8 * size)),
        };
        let mut writer = FrameWriter {
            codec: self,
            frame,
            tuning,
            voxel,
            blocks: Vec::new(),
            unwritten: total,
            block_len: 0,
            has_sequences: false,
        };
        let (mut cursor, mut done) = (Cursor::default(), 0);
        for z in 0..depth {
            let mut y = 0;
            while y < height {
                // Whole rows that are sure to fit in the block take a loop without tests.
                let first = z * chunk[1] + y;
                let fitting =
                    ((done + cursor.room.saturating_sub(1) / size) / chunk[2]).saturating_sub(first).min(height - y);
                if fitting > 0 {
                    let bounds = &runs.rows[z * height + y..][..=fitting];
                    let RunCodec { sequences, literals, .. } = &mut *writer.codec;
                    (cursor, done) = voxel.append_rows(
                        (sequences, literals),
                        cursor,
                        runs,
                        bounds,
                        (first * chunk[2], chunk[2]),
                        done,
                    );
                    y += fitting;
                    continue;
                }
                for (start, end, value) in runs.slice(runs.row(z, y)) {
                    cursor = writer.put(cursor, 0, (first * chunk[2] + start as usize - done) * size);
                    cursor = writer.put(cursor, value, (end - start) as usize * size);
                    done = first * chunk[2] + end as usize;
                }
                y += 1;
            }
        }
        writer.put(cursor, 0, total - done * size);
    }
}

/// How a chunk's voxels become literals.
#[derive(Clone, Copy)]
struct Voxel {
    size: usize,
    /// The bytes that may be other than 0.
    low_bytes: usize,
    /// Multiplying a voxel by this repeats it over eight bytes.
    repeat: u64,
}

impl Voxel {
    /// Adds a stretch that fits in the block, and may be empty, without a branch.
    #[inline(always)]
    fn append(
        self,
        (sequences, literals): (&mut [Sequence], &mut [u8]),
        cursor: Cursor,
        value: u64,
        bytes: usize,
    ) -> Cursor {
        let is_match = bytes >= self.low_bytes + MIN_MATCH;
        literals[cursor.literals..][..8].copy_from_slice(&value.wrapping_mul(self.repeat).to_le_bytes());
        let excess = bytes.wrapping_sub(self.low_bytes + MIN_MATCH) as u32;
        sequences[cursor.sequences] = Sequence { literals: (cursor.pending + self.low_bytes) as u32, excess };
        Cursor {
            sequences: cursor.sequences + usize::from(is_match),
            literals: cursor.literals + std::hint::select_unpredictable(is_match, self.low_bytes, bytes),
            pending: std::hint::select_unpredictable(is_match, 0, cursor.pending + bytes),
            room: cursor.room - bytes,
        }
    }

    /// Adds the rows whose runs lie between `bounds`. They start at the voxel `row_start`, `stride` apart, and `done`
    /// voxels have been added so far.
    #[inline(never)]
    fn append_rows(
        self,
        (sequences, literals): (&mut [Sequence], &mut [u8]),
        mut cursor: Cursor,
        runs: &Runs,
        bounds: &[u32],
        (mut row_start, stride): (usize, usize),
        mut done: usize,
    ) -> (Cursor, usize) {
        let (first, mut run) = (done, bounds[0] as usize);
        let end = bounds[bounds.len() - 1] as usize;
        let (starts, ends, values, room) = (&runs.starts[..end], &runs.ends[..end], &runs.values[..end], cursor.room);
        for &row_end in &bounds[1..] {
            while run < end.min(row_end as usize) {
                let (start, end) = (row_start + starts[run] as usize, row_start + ends[run] as usize);
                if start > done {
                    cursor = self.append((sequences, literals), cursor, 0, (start - done) * self.size);
                }
                cursor = self.append((sequences, literals), cursor, values[run], (end - start) * self.size);
                (done, run) = (end, run + 1);
            }
            row_start += stride;
        }
        (Cursor { room: room - (done - first) * self.size, ..cursor }, done)
    }
}

/// How far the buffers are filled. It is apart from the writer so that it can stay in registers.
#[derive(Clone, Copy, Default)]
struct Cursor {
    sequences: usize,
    literals: usize,
    /// The literals since the last sequence.
    pending: usize,
    /// The bytes left in the block; 0 before the first.
    room: usize,
}

struct FrameWriter<'a> {
    codec: &'a mut RunCodec,
    frame: &'a mut Vec<u8>,
    tuning: Tuning,
    voxel: Voxel,
    /// Where each block that waits to be written ends in the sequences and the literals.
    blocks: Vec<(usize, usize)>,
    /// The bytes that are in no finished block.
    unwritten: usize,
    block_len: usize,
    /// Whether an earlier block has set the match distance, which later ones then only repeat.
    has_sequences: bool,
}

impl FrameWriter<'_> {
    #[inline(always)]
    fn put(&mut self, cursor: Cursor, value: u64, bytes: usize) -> Cursor {
        if bytes < cursor.room {
            self.append(cursor, value, bytes)
        } else {
            self.put_across_blocks(cursor, value, bytes)
        }
    }

    #[inline(always)]
    fn append(&mut self, cursor: Cursor, value: u64, bytes: usize) -> Cursor {
        self.voxel.append((&mut self.codec.sequences, &mut self.codec.literals), cursor, value, bytes)
    }

    #[cold]
    fn put_across_blocks(&mut self, mut cursor: Cursor, value: u64, mut bytes: usize) -> Cursor {
        if self.block_len == 0 && bytes > 0 {
            // The first voxel has none before it to take its high bytes from.
            self.block_len = self.unwritten.min(BLOCK_BYTES);
            self.codec.literals[..8].copy_from_slice(&value.to_le_bytes());
            cursor = Cursor {
                sequences: 0,
                literals: self.voxel.size,
                pending: self.voxel.size,
                room: self.block_len - self.voxel.size,
            };
            bytes -= self.voxel.size;
        }
        while self.block_len > 0 {
            let part = bytes.min(cursor.room);
            (cursor, bytes) = (self.append(cursor, value, part), bytes - part);
            if cursor.room > 0 {
                break;
            }
            self.blocks.push((cursor.sequences, cursor.literals));
            self.unwritten -= self.block_len;
            if cursor.literals >= GROUP_LITERALS || self.unwritten == 0 {
                self.write_blocks(cursor);
                cursor = Cursor::default();
            }
            self.block_len = self.unwritten.min(BLOCK_BYTES);
            (cursor.pending, cursor.room) = (0, self.block_len);
        }
        cursor
    }

    fn write_blocks(&mut self, cursor: Cursor) {
        let RunCodec { sequences, literals, scratch } = &mut *self.codec;
        let fitted = (self.tuning == Tuning::Size).then(|| Tables::fitted(&sequences[..cursor.sequences]));
        let tables = fitted.as_ref().unwrap_or_else(|| Tables::fixed());
        let huffman = (self.tuning == Tuning::Size).then(|| Huffman::fitted(&literals[..cursor.literals])).flatten();
        let (mut has_tables, mut has_tree, mut from) = (false, false, (0, 0));
        for (block, &to) in self.blocks.iter().enumerate() {
            let (sequences, distance) = (&sequences[from.0..to.0], (!self.has_sequences).then_some(self.voxel.size));
            let (coding, is_last) = (
                huffman.as_ref().map(|huffman| (huffman, &mut has_tree)),
                self.unwritten == 0 && block + 1 == self.blocks.len(),
            );
            write_block(&literals[from.1..to.1], coding, is_last, scratch, self.frame, |scratch, frame| {
                tables.write(sequences, has_tables, distance, scratch, frame);
            });
            has_tables |= !sequences.is_empty();
            self.has_sequences |= has_tables;
            from = to;
        }
        self.blocks.clear();
    }
}

/// Appends a block. `coding` is a code for its literals, with whether an earlier block has described that.
fn write_block(
    literals: &[u8],
    coding: Option<(&Huffman, &mut bool)>,
    is_last: bool,
    scratch: &mut [u8],
    frame: &mut Vec<u8>,
    write_sequences: impl FnOnce(&mut [u8], &mut Vec<u8>),
) {
    let header_at = frame.len();
    frame.extend([0; 3]);
    match coding {
        Some((huffman, has_tree)) if huffman.write(literals, *has_tree, scratch, frame) => *has_tree = true,
        _ => {
            frame.extend(&((literals.len() as u32) << 4 | 0b1100).to_le_bytes()[..3]);
            frame.extend(literals);
        }
    }
    write_sequences(scratch, frame);
    let header = ((frame.len() - header_at - 3) as u32) << 3 | 0b100 | u32::from(is_last);
    frame[header_at..header_at + 3].copy_from_slice(&header.to_le_bytes()[..3]);
}

/// The items that a table is fitted to: all of a few, or an even sample of many. Also whether it is a sample, so that
/// the table must have room for what was not seen.
fn sample<T>(items: &[T]) -> (impl Iterator<Item = &T>, bool) {
    let step = (items.len() / 4096).max(1);
    (items.chunks(64).step_by(step).flatten(), step > 1)
}
