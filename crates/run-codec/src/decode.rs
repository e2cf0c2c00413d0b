//! Reads frames of 32-bit voxels that were written with [`Tuning::Reading`](crate::Tuning), and no others.

use crate::RunCodec;
use crate::bits::BitReader;
use crate::frame::{PlainBlock, frame_header};
use crate::fse::{Fse, MAX_STATES};
use crate::sequences::{Codes, LITERAL_CODES, MATCH_CODES, MIN_MATCH, NEW_TABLES, Tables, take_count};
use segtools_grid::Runs;
use std::sync::LazyLock;

const VOXEL_BYTES: usize = 4;

impl RunCodec {
    /// Replaces `runs` by the corner of extent `dims` of a chunk, which must hold all its runs. A long run may come
    /// out in two parts. `None` if the frame is not one of ours.
    pub fn decode(frame: &[u8], chunk: [usize; 3], dims: [usize; 3], runs: &mut Runs) -> Option<()> {
        let voxels = chunk.iter().product::<usize>();
        let mut rest = frame.strip_prefix(&frame_header(VOXEL_BYTES * voxels))?;
        runs.reset(dims);
        let mut decoded = 0;
        while !rest.is_empty() {
            let block = PlainBlock::take(&mut rest)?;
            decoded = decode_block(block, &frame[..frame.len() - rest.len()], decoded, runs)?;
            if decoded as usize > voxels {
                return None;
            }
        }
        if decoded as usize != voxels {
            return None;
        }
        split_into_rows(chunk, runs)
    }
}

/// What a state says about a length, and about the next state.
#[derive(Clone, Copy, Default)]
struct State {
    least_length: u32,
    extra_bits: u8,
    state_bits: u8,
    least_next_state: u16,
}

/// An entropy table, laid out for reading lengths.
struct LengthTable {
    states: [State; MAX_STATES],
    log: u8,
    description_len: usize,
}

static LITERAL_TABLE: LazyLock<LengthTable> =
    LazyLock::new(|| LengthTable::new(&Tables::fixed().literals, &LITERAL_CODES));
static MATCH_TABLE: LazyLock<LengthTable> = LazyLock::new(|| LengthTable::new(&Tables::fixed().matches, &MATCH_CODES));

impl LengthTable {
    fn new(table: &Fse, codes: &Codes) -> Self {
        let mut states = [State::default(); MAX_STATES];
        for (state, transition) in states.iter_mut().zip(table.transitions()) {
            let range = codes.ranges[transition.symbol as usize];
            *state = State {
                least_length: range.least,
                extra_bits: range.extra_bits,
                state_bits: transition.bits,
                least_next_state: transition.least_next_state,
            };
        }
        let mut description = Vec::new();
        table.describe(&mut description);
        Self { states, log: table.log as u8, description_len: description.len() }
    }
}

/// Adds runs to arrays that have room for them, as places in the chunk's C order.
struct RunWriter<'a> {
    starts: &'a mut [u32],
    ends: &'a mut [u32],
    values: &'a mut [u64],
    len: usize,
    /// The place of the next voxel.
    at: u32,
}

impl<'a> RunWriter<'a> {
    /// Makes room for `most` more runs.
    #[inline(always)]
    fn new(runs: &'a mut Runs, most: usize, at: u32) -> Self {
        let len = runs.len();
        let room = len + most;
        runs.starts.resize(room, 0);
        runs.ends.resize(room, 0);
        runs.values.resize(room, 0);
        Self {
            starts: &mut runs.starts[..room],
            ends: &mut runs.ends[..room],
            values: &mut runs.values[..room],
            len,
            at,
        }
    }

    /// Adds `count` times the voxel at `place` in `literals`. A run of 0 is written over by the next.
    #[inline(always)]
    fn put(&mut self, literals: &[u8], place: usize, count: u32) -> Option<()> {
        let value = u32::from_le_bytes(*literals.get(place..)?.first_chunk()?);
        let end = self.at.checked_add(count)?;
        *self.starts.get_mut(self.len)? = self.at;
        self.ends[self.len] = end;
        self.values[self.len] = value.into();
        self.at = end;
        self.len += usize::from(value != 0);
        Some(())
    }
}

/// Adds a block's runs from the place `at` on, and returns the place after them. `frame` ends with the block.
fn decode_block(mut block: PlainBlock, frame: &[u8], at: u32, runs: &mut Runs) -> Option<u32> {
    let count = take_count(&mut block.sequences)?;
    let mut writer = RunWriter::new(runs, count + block.literals.len() / VOXEL_BYTES + 1, at);
    let used_literals = if count > 0 { decode_sequences(&block, count, frame, &mut writer)? } else { 0 };
    for place in (used_literals..block.literals.len()).step_by(VOXEL_BYTES) {
        writer.put(block.literals, place, 1)?;
    }
    let RunWriter { len, at, .. } = writer;
    runs.truncate(len);
    Some(at)
}

/// Adds the runs of a block's sequences, whose count has been taken off. Returns how many literals they used.
#[inline(always)]
fn decode_sequences(block: &PlainBlock, count: usize, frame: &[u8], writer: &mut RunWriter) -> Option<usize> {
    let literal_table = &*LITERAL_TABLE;
    let match_table = &*MATCH_TABLE;
    let (&modes, tables) = block.sequences.split_first()?;
    let offset_code_at = if modes == NEW_TABLES { literal_table.description_len } else { 0 };
    let offset_bits = *tables.get(offset_code_at).filter(|&&code| code < 4)?;

    let mut bits = BitReader::new(frame)?;
    bits.refill()?;
    let mut literal_state = bits.take(literal_table.log);
    let mut match_state = bits.take(match_table.log);
    let mut next_literal = 0;
    for _ in 0..count {
        bits.refill()?;
        let literal = literal_table.states[literal_state as usize % MAX_STATES];
        let matched = match_table.states[match_state as usize % MAX_STATES];
        // The distance is always one voxel.
        bits.take(offset_bits);
        let match_len = matched.least_length + bits.take(matched.extra_bits) + MIN_MATCH as u32;
        let mut literal_len = literal.least_length + bits.take(literal.extra_bits);
        literal_state = u32::from(literal.least_next_state) + bits.take(literal.state_bits);
        match_state = u32::from(matched.least_next_state) + bits.take(matched.state_bits);
        // The match repeats only the last of the literal voxels.
        while literal_len > VOXEL_BYTES as u32 {
            writer.put(block.literals, next_literal, 1)?;
            next_literal += VOXEL_BYTES;
            literal_len -= VOXEL_BYTES as u32;
        }
        writer.put(block.literals, next_literal, (literal_len + match_len) / VOXEL_BYTES as u32)?;
        next_literal += literal_len as usize;
    }
    Some(next_literal)
}

/// Turns places in the chunk's C order into rows and x. `None` if a run lies outside the box of `runs`.
fn split_into_rows(chunk: [usize; 3], runs: &mut Runs) -> Option<()> {
    let [depth, height, width] = runs.dims;
    let chunk_width = chunk[2] as u32;
    runs.rows.resize(chunk[0] * chunk[1] + 1, 0);
    let mut widest = 0;
    for (count, (start, end)) in (1..).zip(runs.starts.iter_mut().zip(&mut runs.ends)) {
        let row = *start / chunk_width;
        *start -= row * chunk_width;
        *end -= row * chunk_width;
        widest = widest.max(*end);
        *runs.rows.get_mut(row as usize + 1)? = count;
    }
    // Keep the rows of the box. One without runs ends where the row before it does.
    let mut count = 0;
    for z in 0..depth {
        for y in 0..height {
            count = count.max(runs.rows[z * chunk[1] + y + 1]);
            runs.rows[z * height + y + 1] = count;
        }
    }
    runs.rows.truncate(depth * height + 1);
    (widest as usize <= width && count as usize == runs.len()).then_some(())
}
