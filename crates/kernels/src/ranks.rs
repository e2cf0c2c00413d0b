//! Finds the values of given ranks among any number, exactly and in little memory.
//!
//! Values are counted one by one while few of them differ, and else in bins that grow as they must. A bin that holds
//! a wanted rank is the *window* of a further pass over the same values.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The most bins of a window. So each pass narrows one down by 11 bits or more.
const MOST_BINS: usize = 4096;

/// A number in a form that sorts as an integer. Unlike other such forms, it keeps the zeros that end a short number.
#[inline]
fn key_of(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value < 0.0 { -magnitude } else { magnitude }
}

fn value_of(key: i64) -> f64 {
    f64::from_bits(key.unsigned_abs()).copysign(key as f64)
}

#[derive(Clone, Copy, Debug)]
struct Bin {
    /// Its keys, without their last bits.
    number: i64,
    count: u64,
}

/// The counts of the values whose keys lie in a range.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Window {
    /// The first and the last key.
    keys: [i64; 2],
    /// How many values lie below it.
    below: u64,
    /// How many bits of a key its bin leaves out.
    shift: u32,
    /// Ascending.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    bins: Vec<Bin>,
    /// Keys that are not in the bins yet.
    #[serde(skip)]
    waiting: Vec<i64>,
}

impl Window {
    fn new(keys: [i64; 2]) -> Self {
        Self { keys, below: 0, shift: 0, bins: Vec::new(), waiting: Vec::new() }
    }

    #[inline]
    fn add(&mut self, values: &[f64]) {
        let [first, last] = self.keys;
        let keys = values.iter().map(|&value| key_of(value));
        self.below += keys.clone().filter(|&key| key < first).count() as u64;
        self.waiting.extend(keys.filter(|key| (first..=last).contains(key)));
        if self.waiting.len() > 2 * MOST_BINS {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.waiting.sort_unstable();
        let bin_of = |same: &[i64]| Bin { number: same[0] >> self.shift, count: same.len() as u64 };
        self.bins.extend(self.waiting.chunk_by(|a, b| a == b).map(bin_of));
        self.waiting.clear();
        self.tidy();
    }

    /// Sorts the bins, and widens them until they are few enough.
    fn tidy(&mut self) {
        self.bins.sort_by_key(|bin| bin.number);
        self.widen_to(self.shift);
        if self.bins.len() > MOST_BINS {
            // Two neighbours fall into one bin once all the bits in which they differ are left out.
            let bits_apart = |pair: &[Bin]| i64::BITS - (pair[0].number ^ pair[1].number).leading_zeros();
            let mut bits = Vec::from_iter(self.bins.windows(2).map(bits_apart));
            let (_, &mut more, _) = bits.select_nth_unstable(self.bins.len() - MOST_BINS - 1);
            self.widen_to(self.shift + more);
        }
    }

    fn widen_to(&mut self, shift: u32) {
        self.bins.iter_mut().for_each(|bin| bin.number >>= shift - self.shift);
        self.shift = shift;
        self.bins.dedup_by(|later, earlier| {
            let is_same = later.number == earlier.number;
            earlier.count += if is_same { later.count } else { 0 };
            is_same
        });
    }

    fn combine(&mut self, mut other: Self) {
        let shift = self.shift.max(other.shift);
        self.widen_to(shift);
        other.widen_to(shift);
        self.below += other.below;
        self.bins.append(&mut other.bins);
        self.tidy();
    }

    /// The first and the last key that the value of a rank may have, if it lies here.
    fn keys_at(&self, rank: u64) -> Option<[i64; 2]> {
        let mut passed = self.below;
        let reaches = |bin: &&Bin| {
            passed += bin.count;
            passed > rank
        };
        let first = self.bins.iter().find(reaches).filter(|_| rank >= self.below)?.number << self.shift;
        let last = first | ((1 << self.shift) - 1);
        Some([first.max(self.keys[0]), last.min(self.keys[1])])
    }
}

/// Bins as they are stored: each number as a step from the one before, without the zeros that end them all.
#[derive(Serialize, Deserialize)]
struct PackedBins {
    zeros: u32,
    steps_and_counts: Vec<[u64; 2]>,
}

fn pack<S: Serializer>(bins: &[Bin], serializer: S) -> Result<S::Ok, S::Error> {
    let zeros = bins.iter().fold(i64::MIN, |all, bin| all | bin.number).trailing_zeros();
    let mut before = 0;
    let step =
        |bin: &Bin| [bin.number.wrapping_sub(std::mem::replace(&mut before, bin.number)) as u64 >> zeros, bin.count];
    PackedBins { zeros, steps_and_counts: bins.iter().map(step).collect() }.serialize(serializer)
}

fn unpack<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Bin>, D::Error> {
    let PackedBins { zeros, steps_and_counts } = PackedBins::deserialize(deserializer)?;
    let mut number = 0_i64;
    let bin = |[step, count]: [u64; 2]| {
        number = number.wrapping_add(step.wrapping_shl(zeros) as i64);
        Bin { number, count }
    };
    Ok(steps_and_counts.into_iter().map(bin).collect())
}

/// What one pass has counted. The default begins the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankCounts {
    count: u64,
    has_nan: bool,
    windows: Vec<Window>,
}

impl Default for RankCounts {
    fn default() -> Self {
        Self::over([[i64::MIN, i64::MAX]])
    }
}

/// What a pass has found out.
pub struct Found {
    /// The value of each rank, if all are known now.
    pub values: Option<Vec<f64>>,
    /// What another pass would begin with.
    pub next: RankCounts,
}

impl RankCounts {
    fn over(windows: impl IntoIterator<Item = [i64; 2]>) -> Self {
        Self { count: 0, has_nan: false, windows: windows.into_iter().map(Window::new).collect() }
    }

    /// Counts more values. [`Self::settle`] must follow the last.
    #[inline]
    pub fn add(&mut self, values: &[f64]) {
        self.count += values.len() as u64;
        self.has_nan |= values.iter().any(|value| value.is_nan());
        self.windows.iter_mut().for_each(|window| window.add(values));
    }

    /// Puts all that was added into bins.
    pub fn settle(&mut self) {
        self.windows.iter_mut().for_each(Window::settle);
    }

    /// Adds the counts of other values in the same pass.
    pub fn combine(&mut self, other: Self) {
        self.count += other.count;
        self.has_nan |= other.has_nan;
        self.windows.iter_mut().zip(other.windows).for_each(|(ours, theirs)| ours.combine(theirs));
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Looks for the values of some ranks, which count from 0. All are NaN if a value is, or if there is none.
    pub fn find(&self, ranks: &[u64]) -> Found {
        if self.has_nan || self.count == 0 {
            return Found { values: Some(vec![f64::NAN; ranks.len()]), next: Self::over([]) };
        }
        let keys_at = |&rank: &u64| self.windows.iter().find_map(|window| window.keys_at(rank));
        // Only values that changed between two passes can leave a rank in no window.
        let Some(mut keys) = ranks.iter().map(keys_at).collect::<Option<Vec<_>>>() else {
            return Found { values: None, next: Self::default() };
        };
        let values = keys.iter().map(|&[first, last]| (first == last).then(|| value_of(first))).collect();
        keys.sort_unstable();
        keys.dedup();
        Found { values, next: Self::over(keys) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_those_of_a_sort_after_few_passes() {
        let mut random = fastrand::Rng::with_seed(1);
        let kinds: [fn(&mut fastrand::Rng) -> f64; 4] = [
            |random| random.i16(..).into(),
            |random| (random.f32() - 0.5).into(),
            |random| f64::from_bits(random.u64(0..0x7ff << 52)).copysign(random.f64() - 0.5),
            |random| if random.u8(..) < 9 { random.f64() * 1e300 } else { 1.0 + random.f64() * 1e-9 },
        ];
        for (kind, len) in kinds.into_iter().flat_map(|kind| [(kind, 1), (kind, 300), (kind, 150_000)]) {
            let mut values = Vec::from_iter((0..len).map(|_| kind(&mut random)));
            let ranks = [0, len / 2, len - 1, random.u64(0..len)];
            let mut start = RankCounts::default();
            let found = (0..6).find_map(|_| {
                let mut all = start.clone();
                for part in values.chunks(random.usize(1..40_000)) {
                    let mut counts = start.clone();
                    part.chunks(100).for_each(|run| counts.add(run));
                    counts.settle();
                    all.combine(counts);
                    assert!(all.windows.iter().all(|window| window.bins.len() <= MOST_BINS));
                }
                let Found { values, next } = all.find(&ranks);
                start = next;
                values
            });
            values.sort_by(f64::total_cmp);
            assert_eq!(found.unwrap(), ranks.map(|rank| values[rank as usize]));
        }
    }
}
