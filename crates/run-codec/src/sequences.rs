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
    /// Each short length's code, its number of extra bits, and those. Above them, each power of two has one code.
    short: [(u8, u8, u16); SHORT],
}

/// A length as it is written.
#[derive(Clone, Copy)]
struct Coded {
    code: u8,
    extra: u32,
    extra_bits: u32,
}

impl Codes {
    const fn new(direct: usize, extra_bits: &[u8]) -> Self {
        let mut codes = Self { ranges: [(0, 0); 64], count: direct + extra_bits.len(), short: [(0, 0, 0); SHORT] };
        let (mut code, mut least) = (0, 0);
        while code < codes.count {
            let bits = if code < direct { 0 } else { extra_bits[code - direct] };
            codes.ranges[code] = (least, bits);
            let mut length = least;
            least += 1 << bits;
            while length < least && length < SHORT as u32 {
                codes.short[length as usize] = (code as u8, bits, (length - codes.ranges[code].0) as u16);
                length += 1;
            }
            code += 1;
        }
        codes
    }

    #[inline(always)]
    fn code(&self, length: u32) -> Coded {
        if let Some(&(code, bits, extra)) = self.short.get(length as usize) {
            return Coded { code, extra: extra.into(), extra_bits: bits.into() };
        }
        let code = self.short[SHORT - 1].0 + (length / SHORT as u32).ilog2() as u8 + 1;
        let (least, bits) = self.ranges[code as usize % 64];
        Coded { code, extra: length - least, extra_bits: bits.into() }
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
            counts[0][LITERAL_CODES.code(sequence.literals).code as usize % 64] += 1;
            counts[1][MATCH_CODES.code(sequence.excess).code as usize % 64] += 1;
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
        if sequences.is_empty() {
            return;
        }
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

        // A repeated distance takes no bits, and its loop is compiled without them.
        let len = match offset_code {
            0 => self.write_bits(sequences, scratch, |_| {}),
            _ => self.write_bits(sequences, scratch, |bits| bits.add(offset_value - (1 << offset_code), offset_code)),
        };
        frame.extend(&scratch[..len]);
    }

    /// Writes the stream, which runs from the last sequence to the first, and returns its length.
    #[inline(never)]
    fn write_bits(&self, sequences: &[Sequence], target: &mut [u8], add_distance: impl Fn(&mut BitWriter)) -> usize {
        let Some((last, earlier)) = sequences.split_last() else { return 0 };
        let coded = |sequence: &Sequence| (LITERAL_CODES.code(sequence.literals), MATCH_CODES.code(sequence.excess));
        let add_extra_bits = |(literals, excess): (Coded, Coded), bits: &mut BitWriter| {
            bits.add(literals.extra, literals.extra_bits);
            bits.add(excess.extra, excess.extra_bits);
            add_distance(bits);
            bits.flush();
        };
        let (mut bits, last) = (BitWriter::new(target), coded(last));
        let (mut literal_state, mut match_state) = (self.literals.start(last.0.code), self.matches.start(last.1.code));
        add_extra_bits(last, &mut bits);
        for (literals, excess) in earlier.iter().rev().map(coded) {
            match_state = self.matches.encode(match_state, excess.code, &mut bits);
            literal_state = self.literals.encode(literal_state, literals.code, &mut bits);
            add_extra_bits((literals, excess), &mut bits);
        }
        self.matches.finish(match_state, &mut bits);
        self.literals.finish(literal_state, &mut bits);
        bits.close()
    }
}
