//! A block's sequences section (RFC 8878, section 3.1.1.3.2).

use crate::bits::BitWriter;
use crate::fse::Fse;
use crate::sample::Sample;
use std::sync::LazyLock;

/// The bytes of the shortest match.
pub(crate) const MIN_MATCH: usize = 3;
/// Lengths below this find their code in a table. Above them, each power of two has one code.
const SHORT: usize = 4096;
/// Room for the codes of either kind of length.
const MAX_CODES: usize = 64;
/// The least numbers of sequences that are written in two bytes, and in three.
const TWO_BYTE_COUNT: usize = 128;
const THREE_BYTE_COUNT: usize = 0x7f00;

/// Some literals, and then a match.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sequence {
    pub literals: u32,
    /// The match's length beyond [`MIN_MATCH`].
    pub excess: u32,
}

/// How lengths are split into a code and extra bits.
pub(crate) struct Codes {
    /// For each code.
    pub ranges: [LengthRange; MAX_CODES],
    count: usize,
    short: [ShortLength; SHORT],
}

/// The lengths that share a code.
#[derive(Clone, Copy)]
pub(crate) struct LengthRange {
    pub least: u32,
    pub extra_bits: u8,
}

/// A [`Coded`] length in four bytes.
#[derive(Clone, Copy)]
struct ShortLength {
    code: u8,
    extra_bits: u8,
    extra: u16,
}

/// A length as it is written.
#[derive(Clone, Copy)]
struct Coded {
    code: u8,
    extra: u32,
    extra_bits: u32,
}

impl Codes {
    /// The first `direct` codes have no extra bits, and the others have `extra_bits`.
    const fn new(direct: usize, extra_bits: &[u8]) -> Self {
        let count = direct + extra_bits.len();
        let mut ranges = [LengthRange { least: 0, extra_bits: 0 }; MAX_CODES];
        let mut short = [ShortLength { code: 0, extra_bits: 0, extra: 0 }; SHORT];
        let mut code = 0;
        let mut least = 0;
        while code < count {
            let extra_bits = if code < direct { 0 } else { extra_bits[code - direct] };
            ranges[code] = LengthRange { least: least as u32, extra_bits };
            let mut extra = 0;
            while extra < 1 << extra_bits && least + extra < SHORT {
                short[least + extra] = ShortLength { code: code as u8, extra_bits, extra: extra as u16 };
                extra += 1;
            }
            least += 1 << extra_bits;
            code += 1;
        }
        Self { ranges, count, short }
    }

    #[inline(always)]
    fn code(&self, length: u32) -> Coded {
        if let Some(short) = self.short.get(length as usize) {
            return Coded { code: short.code, extra: short.extra.into(), extra_bits: short.extra_bits.into() };
        }
        let code = self.short[SHORT - 1].code + (length / SHORT as u32).ilog2() as u8 + 1;
        let range = self.ranges[code as usize % MAX_CODES];
        Coded { code, extra: length - range.least, extra_bits: range.extra_bits.into() }
    }

    /// `count` for each code.
    fn counts_from(&self, count: u32) -> [u32; MAX_CODES] {
        std::array::from_fn(|code| if code < self.count { count } else { 0 })
    }
}

/// A sequence as it is written.
#[derive(Clone, Copy)]
struct CodedSequence {
    literals: Coded,
    excess: Coded,
}

impl Sequence {
    #[inline(always)]
    fn coded(&self) -> CodedSequence {
        CodedSequence { literals: LITERAL_CODES.code(self.literals), excess: MATCH_CODES.code(self.excess) }
    }
}

pub(crate) static LITERAL_CODES: Codes =
    Codes::new(16, &[1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);
pub(crate) static MATCH_CODES: Codes =
    Codes::new(32, &[1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);

/// The modes byte: tables for the lengths follow, or are the last block's. The distance has one code.
pub(crate) const NEW_TABLES: u8 = 0b10_01_10_00;
const SAME_TABLES: u8 = 0b11_01_11_00;

/// The entropy tables for the codes of the two lengths.
pub(crate) struct Tables {
    pub literals: Fse,
    pub matches: Fse,
}

impl Tables {
    pub fn fitted(sequences: &[Sequence]) -> Self {
        let sample = Sample::of(sequences);
        let mut literal_counts = LITERAL_CODES.counts_from(sample.is_partial().into());
        let mut match_counts = MATCH_CODES.counts_from(sample.is_partial().into());
        sample.items().map(Sequence::coded).for_each(|coded| {
            literal_counts[coded.literals.code as usize % MAX_CODES] += 1;
            match_counts[coded.excess.code as usize % MAX_CODES] += 1;
        });
        let log = sequences.len().max(1).ilog2().saturating_sub(3).clamp(6, 9);
        Self { literals: Fse::new(&literal_counts, log), matches: Fse::new(&match_counts, log) }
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
        put_count(sequences.len(), frame);
        if sequences.is_empty() {
            return;
        }
        // The values 1 to 3 name earlier distances.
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
        let add_extra_bits = |coded: CodedSequence, bits: &mut BitWriter| {
            bits.add(coded.literals.extra, coded.literals.extra_bits);
            bits.add(coded.excess.extra, coded.excess.extra_bits);
            add_distance(bits);
            bits.flush();
        };
        let mut bits = BitWriter::new(target);
        let last = last.coded();
        let mut literal_state = self.literals.start(last.literals.code);
        let mut match_state = self.matches.start(last.excess.code);
        add_extra_bits(last, &mut bits);
        for sequence in earlier.iter().rev() {
            let coded = sequence.coded();
            match_state = self.matches.encode(match_state, coded.excess.code, &mut bits);
            literal_state = self.literals.encode(literal_state, coded.literals.code, &mut bits);
            add_extra_bits(coded, &mut bits);
        }
        self.matches.finish(match_state, &mut bits);
        self.literals.finish(literal_state, &mut bits);
        bits.close()
    }
}

/// Appends the number of sequences, with which the section begins.
fn put_count(count: usize, frame: &mut Vec<u8>) {
    match count {
        ..TWO_BYTE_COUNT => frame.push(count as u8),
        TWO_BYTE_COUNT..THREE_BYTE_COUNT => frame.extend((count as u16 | 0x8000).to_be_bytes()),
        _ => {
            frame.push(255);
            frame.extend(((count - THREE_BYTE_COUNT) as u16).to_le_bytes());
        }
    }
}

/// Takes what [`put_count`] wrote.
pub(crate) fn take_count(section: &mut &[u8]) -> Option<usize> {
    Some(match usize::from(*section.split_off_first()?) {
        count @ ..TWO_BYTE_COUNT => count,
        255 => THREE_BYTE_COUNT + usize::from(u16::from_le_bytes(*section.split_off(..2)?.first_chunk()?)),
        high => (high & 0x7f) << 8 | usize::from(*section.split_off_first()?),
    })
}
