//! A block's Huffman-coded literals section (RFC 8878, sections 3.1.1.3.1 and 4.2).

use super::bits::BitWriter;
use super::fse::Fse;

const MAX_BITS: u32 = 11;
/// Fewer literals than this do not repay their headers.
const FEWEST_LITERALS: usize = 64;

/// Fewer than this fit in one disk block as they are, so a code would only cost time.
const FEWEST_FITTED: usize = 3072;

pub(super) struct Huffman {
    /// Each byte's code, and its length.
    codes: [(u16, u16); 256],
    description: Vec<u8>,
}

impl Huffman {
    /// A code for these literals, unless there are too few or it cannot be described.
    pub fn fitted(literals: &[u8]) -> Option<Self> {
        if literals.len() < FEWEST_FITTED {
            return None;
        }
        let (sample, is_partial) = super::sample(literals);
        let mut counts = [0_u32; 256];
        sample.for_each(|&byte| counts[byte as usize] += 1);
        let total: u32 = counts.iter().sum();
        // A description needs three symbols.
        let count = |byte: usize| counts[byte].max(u32::from(is_partial || byte < 3));
        let mut present: Vec<(u32, u8)> =
            (0..=255).map(|byte| (count(byte.into()), byte)).filter(|symbol| symbol.0 > 0).collect();
        present.sort_unstable();
        // Raising the rarest counts shortens the longest codes.
        let floors = (0..32).map(|doubling| (total >> MAX_BITS).max(1) << doubling);
        let depths = floors
            .map(|floor| depths(present.iter().map(|symbol| symbol.0.max(floor))))
            .find(|depths| depths[0] <= MAX_BITS)?;

        let (longest, mut weights) = (depths[0], [0_u8; 256]);
        let mut next_code = [0_u32; MAX_BITS as usize + 2];
        for (symbol, depth) in present.iter().zip(depths) {
            weights[symbol.1 as usize] = (longest + 1 - depth) as u8;
            next_code[(longest + 2 - depth) as usize] += 1 << (longest - depth);
        }
        (1..next_code.len()).for_each(|weight| next_code[weight] += next_code[weight - 1]);
        let codes = weights.map(|weight| {
            let Some(shift) = weight.checked_sub(1) else { return (0, 0) };
            let code = next_code[weight as usize] >> shift;
            next_code[weight as usize] += 1 << shift;
            (code as u16, longest as u16 - u16::from(shift))
        });
        let last = weights.iter().rposition(|&weight| weight > 0)?;
        Some(Self { codes, description: describe(&weights[..last])? })
    }

    /// Appends the section, unless it would be no smaller than the literals. `is_repeat` leaves out the description.
    pub fn write(&self, literals: &[u8], is_repeat: bool, scratch: &mut [u8], frame: &mut Vec<u8>) -> bool {
        if literals.len() < FEWEST_LITERALS {
            return false;
        }
        let mut len = 6;
        for (stream, literals) in literals.chunks(literals.len().div_ceil(4)).enumerate() {
            let mut bits = BitWriter::new(&mut scratch[len..]);
            let (odd, fives) = literals.as_rchunks::<5>();
            let mut add = |bytes: &[u8]| {
                bytes
                    .iter()
                    .rev()
                    .map(|&byte| self.codes[byte as usize])
                    .for_each(|(code, count)| bits.add(code.into(), count.into()));
                bits.flush();
            };
            fives.iter().rev().for_each(|five| add(five));
            add(odd);
            let stream_len = bits.close();
            if stream < 3 {
                scratch[2 * stream..][..2].copy_from_slice(&(stream_len as u16).to_le_bytes());
            }
            len += stream_len;
        }
        let description = if is_repeat { &[][..] } else { &self.description };
        // The description is left out of this test, since later blocks share it.
        if len >= literals.len() {
            return false;
        }
        let header =
            0b1110 | u64::from(is_repeat) | (literals.len() as u64) << 4 | ((description.len() + len) as u64) << 22;
        frame.extend(&header.to_le_bytes()[..5]);
        frame.extend(description);
        frame.extend(&scratch[..len]);
        true
    }
}

/// The code lengths of a Huffman tree over ascending counts. The first is the longest.
fn depths(counts: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut weights: Vec<u64> = counts.map(u64::from).collect();
    let leaves = weights.len();
    let mut parents = vec![0; 2 * leaves - 1];
    // Leaves and inner nodes each come in ascending order, so the lightest is at the front of one or the other.
    let (mut leaf, mut inner) = (0, leaves);
    for node in leaves..parents.len() {
        let mut weight = 0;
        for _ in 0..2 {
            let queue = if leaf < leaves && (inner == node || weights[leaf] <= weights[inner]) {
                &mut leaf
            } else {
                &mut inner
            };
            (parents[*queue], weight) = (node, weight + weights[*queue]);
            *queue += 1;
        }
        weights.push(weight);
    }
    let mut depths = vec![0; parents.len()];
    (0..parents.len() - 1).rev().for_each(|node| depths[node] = depths[parents[node]] + 1);
    depths.truncate(leaves);
    depths
}

/// Codes the weights of all symbols but the last, with two states that take turns.
fn describe(weights: &[u8]) -> Option<Vec<u8>> {
    let mut counts = [0; MAX_BITS as usize + 1];
    weights.iter().for_each(|&weight| counts[weight as usize] += 1);
    let table = Fse::new(&counts, 6);
    let mut description = vec![0];
    table.describe(&mut description);
    let (mut bytes, mut states) = ([0; 256], [None; 2]);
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
