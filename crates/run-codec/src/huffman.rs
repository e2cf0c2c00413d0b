//! A block's Huffman-coded literals section (RFC 8878, sections 3.1.1.3.1 and 4.2).

use crate::bits::BitWriter;
use crate::fse::Fse;
use crate::sample::Sample;

const MAX_BITS: u32 = 11;
/// Fewer literals than this do not repay their headers.
const FEWEST_LITERALS: usize = 64;
/// Fewer than this fit in one disk block as they are, so a code would only cost time.
const FEWEST_FITTED: usize = 3072;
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
        let weights = fit_weights(&Sample::of(literals))?;
        let last = weights.iter().rposition(|&weight| weight > 0)?;
        Some(Self { codes: assign_codes(&weights), description: describe(&weights[..last])? })
    }

    /// Appends the section, unless it would be no smaller than the literals. `is_repeat` leaves out the description.
    pub fn write(&self, literals: &[u8], is_repeat: bool, scratch: &mut [u8], frame: &mut Vec<u8>) -> bool {
        if literals.len() < FEWEST_LITERALS {
            return false;
        }
        let mut len = JUMP_TABLE_BYTES;
        for (stream, literals) in literals.chunks(literals.len().div_ceil(4)).enumerate() {
            let stream_len = self.write_stream(literals, &mut scratch[len..]);
            if stream < 3 {
                scratch[2 * stream..][..2].copy_from_slice(&(stream_len as u16).to_le_bytes());
            }
            len += stream_len;
        }
        // The description is left out of this test, since later blocks share it.
        if len >= literals.len() {
            return false;
        }
        let description = if is_repeat { &[][..] } else { &self.description };
        let coded_len = (description.len() + len) as u64;
        let header = CODED_LITERALS | u64::from(is_repeat) | (literals.len() as u64) << 4 | coded_len << 22;
        frame.extend(&header.to_le_bytes()[..5]);
        frame.extend(description);
        frame.extend(&scratch[..len]);
        true
    }

    /// Writes literals from the last to the first, and returns the stream's length.
    #[inline]
    fn write_stream(&self, literals: &[u8], target: &mut [u8]) -> usize {
        let mut bits = BitWriter::new(target);
        let mut add = |bytes: &[u8]| {
            for &byte in bytes.iter().rev() {
                let code = self.codes[byte as usize];
                bits.add(code.bits.into(), code.len.into());
            }
            bits.flush();
        };
        // Five of the longest codes fit between two flushes.
        let (odd, fives) = literals.as_rchunks::<5>();
        for five in fives.iter().rev() {
            add(five);
        }
        add(odd);
        bits.close()
    }
}

/// Each byte's weight: 0 without a code, 1 for the longest codes, and one more for each bit less.
fn fit_weights(sample: &Sample<u8>) -> Option<[u8; 256]> {
    let mut counts = [0_u32; 256];
    sample.items().for_each(|&byte| counts[byte as usize] += 1);
    let mut present = Vec::new();
    for byte in 0..=u8::MAX {
        // A description needs three symbols.
        let needs_code = sample.is_partial() || byte < 3;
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
