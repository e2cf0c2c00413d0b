//! A block's Huffman-coded literals section (RFC 8878, sections 3.1.1.3.1 and 4.2).

use crate::bits::BitWriter;
use crate::fse::Fse;
use crate::sample::Sample;
use std::ops::Range;

const MAX_BITS: u32 = 11;
/// Fewer literals than this do not repay their headers.
const FEWEST_LITERALS: usize = 64;
/// Fewer than this fit in one disk block as they are, so a code would only cost time.
pub(crate) const FEWEST_FITTED: usize = 3072;
/// The type of a section that is coded in four streams, and has a header of five bytes.
const CODED_LITERALS: u64 = 0b1110;
/// The lengths of the first three streams, in two bytes each.
const JUMP_TABLE_BYTES: usize = 6;
/// Up to this many weights are shorter when written plainly. Java's aircompressor also needs that for under six, since
/// it takes at least six from any coded description.
const MOST_PLAIN_WEIGHTS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Code {
    bits: u16,
    len: u16,
}

/// How often a byte occurs. These sort by count first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Frequency {
    count: u32,
    byte: u8,
}

/// A block's literals.
pub(crate) trait Literals {
    fn byte_count(&self) -> usize;

    /// Writes some of them from the last to the first.
    fn write_coded(&self, bytes: Range<usize>, huffman: &Huffman, bits: &mut BitWriter);

    fn write_plain(&self, frame: &mut Vec<u8>);
}

impl Literals for [u8] {
    fn byte_count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn write_coded(&self, bytes: Range<usize>, huffman: &Huffman, bits: &mut BitWriter) {
        let mut add = |bytes: &[u8]| {
            let code = huffman.code_of(bytes);
            bits.add_wide(code.bits, code.len);
            bits.flush();
        };
        // Five of the longest codes fit between two flushes.
        let (odd, fives) = self[bytes].as_rchunks::<5>();
        for five in fives.iter().rev() {
            add(five);
        }
        add(odd);
    }

    fn write_plain(&self, frame: &mut Vec<u8>) {
        frame.extend(self);
    }
}

/// The codes of a few bytes, from the last to the first.
#[derive(Clone, Copy)]
pub(crate) struct JoinedCodes {
    pub bits: u64,
    pub len: u32,
}

pub(crate) struct Huffman {
    /// For each byte.
    codes: [Code; 256],
    description: Vec<u8>,
}

impl Huffman {
    /// A code for these literals, unless there are too few or it cannot be described.
    pub fn fitted(literals: &[u8]) -> Option<Self> {
        if literals.len() < FEWEST_FITTED {
            return None;
        }
        let sample = Sample::of(literals);
        Self::fitted_to_sample(sample.items().copied(), sample.is_partial())
    }

    /// The same for a sample of them. One that `is_partial` gives every byte a code.
    pub fn fitted_to_sample(sample: impl Iterator<Item = u8>, is_partial: bool) -> Option<Self> {
        let weights = fit_weights(sample, is_partial)?;
        let last = weights.iter().rposition(|&weight| weight > 0)?;
        Some(Self { codes: assign_codes(&weights), description: describe(&weights[..last])? })
    }

    /// Appends the section, unless it would be no smaller than the literals. `is_repeat` leaves out the description.
    pub fn write(
        &self,
        literals: &(impl Literals + ?Sized),
        is_repeat: bool,
        scratch: &mut [u8],
        frame: &mut Vec<u8>,
    ) -> bool {
        let count = literals.byte_count();
        if count < FEWEST_LITERALS {
            return false;
        }
        let mut len = JUMP_TABLE_BYTES;
        let quarter = count.div_ceil(4);
        for stream in 0..4 {
            let mut bits = BitWriter::new(&mut scratch[len..]);
            literals.write_coded(stream * quarter..count.min((stream + 1) * quarter), self, &mut bits);
            let stream_len = bits.close();
            if stream < 3 {
                scratch[2 * stream..][..2].copy_from_slice(&(stream_len as u16).to_le_bytes());
            }
            len += stream_len;
        }
        // The description is left out of this test, since later blocks share it.
        if len >= count {
            return false;
        }
        let description = if is_repeat { &[][..] } else { &self.description };
        let coded_len = (description.len() + len) as u64;
        let header = CODED_LITERALS | u64::from(is_repeat) | (count as u64) << 4 | coded_len << 22;
        frame.extend(&header.to_le_bytes()[..5]);
        frame.extend(description);
        frame.extend(&scratch[..len]);
        true
    }

    /// For up to five bytes.
    #[inline(always)]
    pub fn code_of(&self, bytes: &[u8]) -> JoinedCodes {
        let mut joined = JoinedCodes { bits: 0, len: 0 };
        for &byte in bytes.iter().rev() {
            let code = self.codes[byte as usize];
            joined.bits |= u64::from(code.bits) << joined.len;
            joined.len += u32::from(code.len);
        }
        joined
    }
}

/// Each byte's weight: 0 without a code, 1 for the longest codes, and one more for each bit less.
fn fit_weights(sample: impl Iterator<Item = u8>, is_partial: bool) -> Option<[u8; 256]> {
    let mut counts = [0_u32; 256];
    sample.for_each(|byte| counts[byte as usize] += 1);
    let mut present = Vec::new();
    for byte in 0..=u8::MAX {
        // A description needs three symbols.
        let needs_code = is_partial || byte < 3;
        let count = counts[byte as usize].max(needs_code.into());
        if count > 0 {
            present.push(Frequency { count, byte });
        }
    }
    present.sort_unstable();

    // Raising the rarest counts shortens the longest codes.
    let first_floor = (counts.iter().sum::<u32>() >> MAX_BITS).max(1);
    let depths_above = |floor: u32| depths(present.iter().map(|symbol| symbol.count.max(floor)));
    let depths = (0..32).map(|doubling| depths_above(first_floor << doubling)).find(|depths| depths[0] <= MAX_BITS)?;
    let mut weights = [0; 256];
    for (symbol, depth) in present.iter().zip(&depths) {
        weights[symbol.byte as usize] = (depths[0] + 1 - depth) as u8;
    }
    Some(weights)
}

/// The codes that a reader derives from the weights: ascending by weight, and then by byte.
fn assign_codes(weights: &[u8; 256]) -> [Code; 256] {
    // For each weight, its next code, padded to the longest length.
    let mut next_code = [0_u32; MAX_BITS as usize + 2];
    for &weight in weights.iter().filter(|&&weight| weight > 0) {
        next_code[weight as usize + 1] += 1 << (weight - 1);
    }
    for weight in 1..next_code.len() {
        next_code[weight] += next_code[weight - 1];
    }
    // Together the codes fill the whole range of the longest.
    let longest = next_code[next_code.len() - 1].ilog2() as u16;
    weights.map(|weight| {
        let Some(padding) = weight.checked_sub(1) else { return Code::default() };
        let bits = next_code[weight as usize] >> padding;
        next_code[weight as usize] += 1 << padding;
        Code { bits: bits as u16, len: longest - u16::from(padding) }
    })
}

/// The code lengths of a Huffman tree over ascending counts. The first is the longest.
fn depths(counts: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut weights: Vec<u64> = counts.map(u64::from).collect();
    let leaves = weights.len();
    let mut parents = vec![0; 2 * leaves - 1];
    // Leaves and inner nodes each come in ascending order, so the lightest is at the front of one or the other.
    let mut leaf = 0;
    let mut inner = leaves;
    for node in leaves..parents.len() {
        let mut weight = 0;
        for _ in 0..2 {
            let takes_leaf = leaf < leaves && (inner == node || weights[leaf] <= weights[inner]);
            let lightest = if takes_leaf { &mut leaf } else { &mut inner };
            parents[*lightest] = node;
            weight += weights[*lightest];
            *lightest += 1;
        }
        weights.push(weight);
    }
    let mut depths = vec![0; parents.len()];
    for node in (0..parents.len() - 1).rev() {
        depths[node] = depths[parents[node]] + 1;
    }
    depths.truncate(leaves);
    depths
}

/// Writes the weights of all symbols but the last.
fn describe(weights: &[u8]) -> Option<Vec<u8>> {
    if weights.len() <= MOST_PLAIN_WEIGHTS { Some(describe_plainly(weights)) } else { describe_coded(weights) }
}

/// Their number plus 127, and then four bits for each.
fn describe_plainly(weights: &[u8]) -> Vec<u8> {
    let pairs = weights.chunks(2).map(|pair| pair[0] << 4 | pair.get(1).unwrap_or(&0));
    std::iter::once(127 + weights.len() as u8).chain(pairs).collect()
}

/// Codes them with two states that take turns.
fn describe_coded(weights: &[u8]) -> Option<Vec<u8>> {
    let mut counts = [0; MAX_BITS as usize + 1];
    for &weight in weights {
        counts[weight as usize] += 1;
    }
    let table = Fse::new(&counts, 6);
    // The first byte will hold the length of the rest.
    let mut description = vec![0];
    table.describe(&mut description);
    let mut bytes = [0; 256];
    let mut states = [None; 2];
    let mut bits = BitWriter::new(&mut bytes);
    for (place, &weight) in weights.iter().enumerate().rev() {
        let state = &mut states[place % 2];
        *state = Some(state.map_or(table.start(weight), |state| table.encode(state, weight, &mut bits)));
        bits.flush();
    }
    table.finish(states[1]?, &mut bits);
    table.finish(states[0]?, &mut bits);
    let len = bits.close();
    description.extend(&bytes[..len]);
    description[0] = u8::try_from(description.len() - 1).ok().filter(|&len| len < 128)?;
    Some(description)
}
