//! Exact percentiles: each pass narrows down the bin that holds a rank.

use super::{BITS_PER_PASS, Distribution};
use segtools_base::{Result, error};
use segtools_kernels::foreground::{Bound, bits_of, key};
use segtools_kernels::tally::{Bins, KeyBins};

/// Where a voxel of some rank is known to lie.
#[derive(Clone, Copy)]
struct Sought {
    /// The first and the last key that it may have.
    keys: [u64; 2],
    /// Its rank among the voxels that have those keys.
    rank: u64,
}

impl Sought {
    /// Moves on to the bin that holds it, given the counts in its keys' bins.
    fn narrow(&mut self, bins: KeyBins, counts: &[u64]) -> Result<()> {
        for (bin, &count) in counts.iter().enumerate() {
            if self.rank < count {
                self.keys = bins.keys_of(bin);
                return Ok(());
            }
            self.rank -= count;
        }
        Err(error!(Input, "the input changed while it was being read; run the command again"))
    }
}

impl Distribution<'_> {
    /// For each of NumPy's percentiles, the least value of the type that reaches it. There must be voxels.
    pub fn percentiles(&mut self, percents: &[f64]) -> Result<Vec<Bound>> {
        let last = self.voxels() - 1;
        let places = Vec::from_iter(percents.iter().map(|percent| last as f64 * (percent / 100.0)));
        let ranks = places.iter().flat_map(|place| [place.floor(), place.ceil()]).map(|rank| (rank as u64).min(last));
        let keys = self.keys_at(ranks)?;
        let pairs = keys.as_chunks().0.iter().zip(&places);
        Ok(pairs.map(|(&pair, place)| self.bound(self.key_between(pair, place.fract()))).collect())
    }

    /// The keys of the voxels that have some ranks.
    fn keys_at(&mut self, ranks: impl Iterator<Item = u64>) -> Result<Vec<u64>> {
        let mut all = Vec::from_iter(ranks.map(|rank| Sought { keys: [0; 2], rank }));
        for sought in &mut all {
            sought.narrow(self.all, &self.first.counts)?;
            sought.keys = [sought.keys[0].max(self.first.least), sought.keys[1].min(self.first.greatest)];
        }
        loop {
            let open = all.iter().filter(|sought| sought.keys[0] < sought.keys[1]);
            let mut ranges = Vec::from_iter(open.map(|sought| KeyBins::over(sought.keys, BITS_PER_PASS)));
            ranges.dedup();
            if ranges.is_empty() {
                return Ok(all.iter().map(|sought| sought.keys[0]).collect());
            }
            let counts = self.count(Bins::Keys(ranges.clone()))?;
            let mut rest = &counts[..];
            for range in ranges {
                let of_range = rest.split_off(..range.count()).unwrap_or_default();
                let mut inside = all.iter_mut().filter(|sought| sought.keys == [range.first, range.last]);
                inside.try_for_each(|sought| sought.narrow(range, of_range))?;
            }
        }
    }

    /// The key of NumPy's interpolation between two values, rounded up for integers.
    fn key_between(&self, [low, high]: [u64; 2], share: f64) -> u64 {
        if low == high {
            return low;
        }
        let dtype = self.dtype;
        let round = |number: f64| if dtype.is_float() { dtype.float(dtype.float_bits(number)) } else { number };
        let gap = round(self.value(high) - self.value(low));
        let value = match share < 0.5 {
            true => self.value(low) + round(gap * round(share)),
            false => self.value(high) - round(gap * round(1.0 - share)),
        };
        if dtype.is_float() {
            return key(dtype, dtype.float_bits(value)).clamp(low, high);
        }
        let [least, greatest] = [low, high].map(|key| dtype.integer(bits_of(dtype, key)));
        key(dtype, dtype.integer_bits((value.ceil() as i128).clamp(least, greatest)))
    }
}
