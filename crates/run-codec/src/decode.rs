//! Reads frames of 32-bit voxels that were written with [`Tuning::Reading`](super::Tuning), and no others.

use super::bits::BitReader;
use super::fse::{Fse, MAX_STATES};
use super::sequences::{Codes, LITERAL_CODES, MATCH_CODES, NEW_TABLES, Tables};
use super::{FRAME_FLAGS, MAGIC, MIN_MATCH, RunCodec};
use segtools_grid::Runs;
use std::sync::LazyLock;

#[derive(Clone, Copy, Default)]
struct State {
    least: u32,
    extra_bits: u8,
    state_bits: u8,
    next: u16,
}

struct Reading {
    states: [State; MAX_STATES],
    log: u8,
    description: Vec<u8>,
}

impl Reading {
    fn new(table: &Fse, codes: &Codes) -> Self {
        let mut reading = Self { states: [State::default(); _], log: table.log as u8, description: Vec::new() };
        for (state, (code, state_bits, next)) in reading.states.iter_mut().zip(table.transitions()) {
            let (least, extra_bits) = codes.ranges[code as usize];
            *state = State { least, extra_bits, state_bits, next };
        }
        table.describe(&mut reading.description);
        reading
    }
}

static READINGS: LazyLock<[Reading; 2]> = LazyLock::new(|| {
    [Reading::new(&Tables::fixed().literals, &LITERAL_CODES), Reading::new(&Tables::fixed().matches, &MATCH_CODES)]
});

pub(super) fn take_three(bytes: &mut &[u8]) -> Option<usize> {
    bytes.split_off(..3).map(|three| usize::from(three[0]) | usize::from(three[1]) << 8 | usize::from(three[2]) << 16)
}

impl RunCodec {
    /// Replaces `runs` by the corner of extent `dims` of a chunk, which must hold all its runs. A long run may come
    /// out in two parts. `None` if the frame is not one of ours.
    pub fn decode(frame: &[u8], chunk: [usize; 3], dims: [usize; 3], runs: &mut Runs) -> Option<()> {
        let voxels = chunk.iter().product::<usize>();
        let mut rest =
            frame.strip_prefix(&MAGIC)?.strip_prefix(&FRAME_FLAGS)?.strip_prefix(&(4 * voxels as u64).to_le_bytes())?;
        runs.reset(dims);
        let mut at = 0;
        while !rest.is_empty() {
            let len = take_three(&mut rest)? >> 3;
            let block = rest.split_off(..len)?;
            at = decode_block(block, &frame[..frame.len() - rest.len()], at, runs)
                .filter(|&at| at as usize <= voxels)?;
        }
        (at as usize == voxels).then_some(())?;
        split_into_rows(chunk, runs)
    }
}

/// Adds a block's runs, as places in the chunk's C order from `at` on. `frame` ends with the block.
fn decode_block(mut block: &[u8], frame: &[u8], mut at: u32, runs: &mut Runs) -> Option<u32> {
    let literal_count = take_three(&mut block)? >> 4;
    let literals = block.split_off(..literal_count)?;
    let count = match usize::from(*block.split_off_first()?) {
        count @ ..128 => count,
        255 => 0x7f00 + usize::from(u16::from_le_bytes(*block.split_off(..2)?.first_chunk()?)),
        high => (high - 128) << 8 | usize::from(*block.split_off_first()?),
    };
    let mut len = runs.len();
    let room = len + count + literal_count / 4 + 1;
    runs.starts.resize(room, 0);
    runs.ends.resize(room, 0);
    runs.values.resize(room, 0);
    let (starts, ends, values) = (&mut runs.starts[..room], &mut runs.ends[..room], &mut runs.values[..room]);
    let mut put = |value: u32, voxels: u32| {
        let end = at.checked_add(voxels)?;
        (*starts.get_mut(len)?, ends[len], values[len]) = (at, end, value.into());
        (at, len) = (end, len + usize::from(value != 0));
        Some(())
    };
    let voxel = |place: usize| Some(u32::from_le_bytes(*literals.get(place..)?.first_chunk()?));

    let mut next_literal = 0;
    if count > 0 {
        let [lengths, matches] = &*READINGS;
        let has_tables = *block.split_off_first()? == NEW_TABLES;
        let offset_bits =
            *block.get(if has_tables { lengths.description.len() } else { 0 }).filter(|&&code| code < 4)?;
        let mut bits = BitReader::new(frame)?;
        bits.refill()?;
        let mut states = [bits.take(lengths.log), bits.take(matches.log)];
        for _ in 0..count {
            bits.refill()?;
            let (length, matched) =
                (lengths.states[states[0] as usize % MAX_STATES], matches.states[states[1] as usize % MAX_STATES]);
            bits.take(offset_bits);
            let match_len = matched.least + bits.take(matched.extra_bits) + MIN_MATCH as u32;
            let mut literal_len = length.least + bits.take(length.extra_bits);
            states[0] = u32::from(length.next) + bits.take(length.state_bits);
            states[1] = u32::from(matched.next) + bits.take(matched.state_bits);
            while literal_len > 4 {
                put(voxel(next_literal)?, 1)?;
                (next_literal, literal_len) = (next_literal + 4, literal_len - 4);
            }
            put(voxel(next_literal)?, (literal_len + match_len) / 4)?;
            next_literal += literal_len as usize;
        }
    }
    (next_literal..literal_count).step_by(4).try_for_each(|place| put(voxel(place)?, 1))?;
    runs.truncate(len);
    Some(at)
}

/// Turns places in the chunk's C order into rows and x.
fn split_into_rows(chunk: [usize; 3], runs: &mut Runs) -> Option<()> {
    let ([depth, height, width], chunk_width) = (runs.dims, chunk[2] as u32);
    runs.rows.resize(chunk[0] * chunk[1] + 1, 0);
    let mut widest = 0;
    for (count, (start, end)) in (1..).zip(runs.starts.iter_mut().zip(&mut runs.ends)) {
        let row = *start / chunk_width;
        (*start, *end) = (*start - row * chunk_width, *end - row * chunk_width);
        widest = widest.max(*end);
        *runs.rows.get_mut(row as usize + 1)? = count;
    }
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
