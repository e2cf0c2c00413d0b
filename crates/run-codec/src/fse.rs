//! Finite state entropy tables (RFC 8878, section 4.1).

use crate::bits::BitWriter;

const MAX_LOG: u32 = 9;
pub(crate) const MAX_STATES: usize = 1 << MAX_LOG;
const MAX_SYMBOLS: usize = 64;

#[derive(Clone, Copy, Default)]
struct Symbol {
    /// Added to a state, the upper half of this is how many bits the symbol takes from it.
    bits_offset: u32,
    /// Added to what is left of the state, this is a place in `states`.
    states_offset: u32,
    /// Where the symbol's own states begin in `states`.
    first_state: u32,
}

pub(crate) struct Fse {
    /// There are `2^log` states.
    pub log: u32,
    /// Each symbol's share of the states.
    shares: Vec<u32>,
    /// The symbol of each state.
    spread: [u8; MAX_STATES],
    /// Each symbol's states, ascending, plus the table's size.
    states: [u16; MAX_STATES],
    symbols: [Symbol; MAX_SYMBOLS],
}

/// A reader's view of a state.
pub(crate) struct Transition {
    pub symbol: u8,
    /// How many bits to read. Added to `least_next_state`, they give the next state.
    pub bits: u8,
    pub least_next_state: u16,
}

impl Fse {
    /// A table of `2^log` states, for symbols that occur this often. There may be no more symbols than states.
    pub fn new(counts: &[u32], log: u32) -> Self {
        let size = 1 << log;
        let shares = share_out(counts, size as u32);
        let mut table = Self { log, shares, spread: [0; _], states: [0; _], symbols: [Symbol::default(); _] };
        let mut next_place = [0; MAX_SYMBOLS];
        let mut state = 0;
        let mut first_state = 0_u32;
        for (symbol, &share) in table.shares.iter().enumerate().filter(|(_, share)| **share > 0) {
            for _ in 0..share {
                table.spread[state] = symbol as u8;
                state = (state + size / 2 + size / 8 + 3) % size;
            }
            let most_bits = log - (share - 1).max(1).ilog2();
            let bits_offset = (most_bits << 16) - (share << most_bits);
            table.symbols[symbol] = Symbol { bits_offset, states_offset: first_state.wrapping_sub(share), first_state };
            next_place[symbol] = first_state as usize;
            first_state += share;
        }
        for (state, &symbol) in table.spread[..size].iter().enumerate() {
            table.states[next_place[symbol as usize]] = (size + state) as u16;
            next_place[symbol as usize] += 1;
        }
        table
    }

    /// Appends the table's description.
    pub fn describe(&self, target: &mut Vec<u8>) {
        let mut bytes = [0; 128];
        let mut bits = BitWriter::new(&mut bytes);
        bits.add(self.log - 5, 4);
        let mut left = 1_u32 << self.log;
        let mut shares = &self.shares[..];
        while let Some(&share) = shares.split_off_first() {
            // A value from 0 to left + 1. The lowest ones take a bit less.
            let value = share + 1;
            let width = (left + 1).ilog2() + 1;
            let short_values = (1 << width) - 1 - (left + 1);
            match value {
                _ if value < short_values => bits.add(value, width - 1),
                _ if value < 1 << (width - 1) => bits.add(value, width),
                _ => bits.add(value + short_values, width),
            }
            left -= share;
            if share == 0 {
                // The zeros that follow are counted in threes.
                let zeros = shares.iter().take_while(|&&share| share == 0).count();
                for _ in 0..zeros / 3 {
                    bits.add(3, 2);
                }
                bits.add(zeros as u32 % 3, 2);
                shares = &shares[zeros..];
            }
            bits.flush();
        }
        let len = bits.pad();
        target.extend(&bytes[..len]);
    }

    /// The state to start from, for the last symbol of a stream.
    #[inline]
    pub fn start(&self, symbol: u8) -> u32 {
        self.states[self.symbols[symbol as usize % MAX_SYMBOLS].first_state as usize].into()
    }

    /// Encodes the symbol before those that led to `state`, and returns the next state.
    #[inline(always)]
    pub fn encode(&self, state: u32, symbol: u8, bits: &mut BitWriter) -> u32 {
        let symbol = self.symbols[symbol as usize % MAX_SYMBOLS];
        let count = (state + symbol.bits_offset) >> 16;
        let kept = state >> count;
        bits.add(state - (kept << count), count);
        self.states[kept.wrapping_add(symbol.states_offset) as usize % MAX_STATES].into()
    }

    /// Writes the state that a reader starts from.
    #[inline]
    pub fn finish(&self, state: u32, bits: &mut BitWriter) {
        bits.add(state - (1 << self.log), self.log);
    }

    /// The transition from each state.
    pub fn transitions(&self) -> impl Iterator<Item = Transition> {
        let mut ranks = self.shares.clone();
        self.spread[..1 << self.log].iter().map(move |&symbol| {
            let rank = ranks[symbol as usize];
            ranks[symbol as usize] += 1;
            let bits = self.log - rank.ilog2();
            Transition { symbol, bits: bits as u8, least_next_state: ((rank << bits) - (1 << self.log)) as u16 }
        })
    }
}

/// Shares out the states in proportion to the counts, with at least one for each symbol that occurs.
fn share_out(counts: &[u32], states: u32) -> Vec<u32> {
    let occurring = |counts: &[u32]| counts.iter().filter(|&&count| count > 0).count();
    let mut counts = counts.to_vec();
    // With two symbols at least, every symbol has a state that takes a bit, which the end of a stream relies on.
    if occurring(&counts) < 2 {
        counts[0] += 1;
        counts[1] += 1;
    }
    while counts.last() == Some(&0) {
        counts.pop();
    }
    let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
    let spare = u64::from(states) - occurring(&counts) as u64;
    let share = |&count: &u32| u32::from(count > 0) + (u64::from(count) * spare / total) as u32;
    let mut shares: Vec<u32> = counts.iter().map(share).collect();
    let commonest = (0..counts.len()).max_by_key(|&symbol| counts[symbol]).unwrap_or(0);
    shares[commonest] += states - shares.iter().sum::<u32>();
    shares
}
