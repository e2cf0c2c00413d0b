//! A block's sequences section (RFC 8878, section 3.1.1.3.2).

use super::bits::BitWriter;
use super::fse::Fse;
use std::sync::LazyLock;

#[derive(Clone, Copy, Default)]
pub(super) struct Sequence {
    pub literals: u32,
    /// The match's length beyond the least.
    pub excess: u32,
}

const SHORT: usize = 4096;

/// How lengths are split into a code and extra bits. The first `direct` codes have none.
pub(super) struct Codes {
    /// Each code's least length and number of extra bits.
    pub ranges: [(u32, u8); 64],
    count: usize,
    /// The codes of the short lengths. Above those, each power of two has one.
    short: [u8; SHORT],
}

impl Codes {
    const fn new(direct: usize, extra_bits: &[u8]) -> Self {
        let mut codes = Self { ranges: [(0, 0); 64], count: direct + extra_bits.len(), short: [0; SHORT] };
        let (mut code, mut least) = (0, 0);
        while code < codes.count {
            let bits = if code < direct { 0 } else { extra_bits[code - direct] };
            codes.ranges[code] = (least, bits);
            let mut length = least;
            least += 1 << bits;
            while length < least && length < SHORT as u32 {
                codes.short[length as usize] = code as u8;
                length += 1;
            }
            code += 1;
        }
        codes
    }

    #[inline(always)]
    fn code(&self, length: u32) -> u8 {
        self.short
            .get(length as usize)
            .copied()
            .unwrap_or_else(|| self.short[SHORT - 1] + (length / SHORT as u32).ilog2() as u8 + 1)
    }

    #[inline(always)]
    fn add_extra_bits(&self, length: u32, code: u8, bits: &mut BitWriter) {
        let (least, count) = self.ranges[code as usize % 64];
        bits.add(length - least, count.into());
    }
}

pub(super) static LITERAL_CODES: Codes =
    Codes::new(16, &[1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);
pub(super) static MATCH_CODES: Codes =
    Codes::new(32, &[1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);

/// The modes byte: tables for the lengths follow, or are the last block's. The distance has one code.
pub(super) const NEW_TABLES: u8 = 0b10_01_10_00;
pub(super) const SAME_TABLES: u8 = 0b11_01_11_00;

pub(super) struct Tables {
    pub literals: Fse,
    pub matches: Fse,
}

impl Tables {
    pub fn fitted(sequences: &[Sequence]) -> Self {
        let (sample, is_partial) = super::sample(sequences);
        let mut counts = [&LITERAL_CODES, &MATCH_CODES]
            .map(|codes| std::array::from_fn::<u32, 64, _>(|code| (is_partial && code < codes.count).into()));
        sample.for_each(|sequence| {
            counts[0][LITERAL_CODES.code(sequence.literals) as usize % 64] += 1;
            counts[1][MATCH_CODES.code(sequence.excess) as usize % 64] += 1;
        });
        let log = sequences.len().max(1).ilog2().saturating_sub(3).clamp(6, 9);
        Self { literals: Fse::new(&counts[0], log), matches: Fse::new(&counts[1], log) }
    }

    /// Tables that suit whole 32-bit voxels as literals. Work folders depend on them, so they must never change.
    pub fn fixed() -> &'static Self {
        static FIXED: LazyLock<Tables> = LazyLock::new(|| {
            let literals = (0..LITERAL_CODES.count).map(|code| match code {
                4 => 700,
                8 => 200,
                12 => 20,
                _ => 1,
            });
            let matches = (0..MATCH_CODES.count).map(|code| match code {
                1 | 5 => 40,
                ..32 if code % 4 == 1 => 22,
                32 | 34 | 36..=45 => 16,
                _ => 1,
            });
            Tables { literals: Fse::new(&Vec::from_iter(literals), 9), matches: Fse::new(&Vec::from_iter(matches), 9) }
        });
        &FIXED
    }

    /// Appends the section. `distance` is the match distance, or `None` to repeat the last one.
    pub fn write(
        &self,
        sequences: &[Sequence],
        is_repeat: bool,
        distance: Option<usize>,
        scratch: &mut [u8],
        frame: &mut Vec<u8>,
    ) {
        match sequences.len() {
            count @ ..128 => frame.push(count as u8),
            count @ ..0x7f00 => frame.extend((count as u16 | 0x8000).to_be_bytes()),
            count => frame.extend([255].iter().chain(&((count - 0x7f00) as u16).to_le_bytes())),
        }
        let Some((last, earlier)) = sequences.split_last() else { return };
        let offset_value = distance.map_or(1, |distance| distance as u32 + 3);
        let offset_code = offset_value.ilog2();
        frame.push(if is_repeat { SAME_TABLES } else { NEW_TABLES });
        if !is_repeat {
            self.literals.describe(frame);
        }
        frame.push(offset_code as u8);
        if !is_repeat {
            self.matches.describe(frame);
        }

        let codes = |sequence: &Sequence| (LITERAL_CODES.code(sequence.literals), MATCH_CODES.code(sequence.excess));
        let add_extra_bits = |sequence: &Sequence, codes: (u8, u8), bits: &mut BitWriter| {
            LITERAL_CODES.add_extra_bits(sequence.literals, codes.0, bits);
            MATCH_CODES.add_extra_bits(sequence.excess, codes.1, bits);
            bits.add(offset_value - (1 << offset_code), offset_code);
            bits.flush();
        };
        let mut bits = BitWriter::new(scratch);
        let (mut literal_state, mut match_state) =
            (self.literals.start(codes(last).0), self.matches.start(codes(last).1));
        add_extra_bits(last, codes(last), &mut bits);
        for sequence in earlier.iter().rev() {
            let codes = codes(sequence);
            match_state = self.matches.encode(match_state, codes.1, &mut bits);
            literal_state = self.literals.encode(literal_state, codes.0, &mut bits);
            add_extra_bits(sequence, codes, &mut bits);
        }
        self.matches.finish(match_state, &mut bits);
        self.literals.finish(literal_state, &mut bits);
        let len = bits.close();
        frame.extend(&scratch[..len]);
    }
}
