//! The distribution of a volume's values: its histogram, percentiles and automatic thresholds.
//!
//! The first pass counts the values by their leading 16 bits, which is all there is to know of a type that has no
//! more. Wider ones take further passes, with bins where the answer lies.

mod count;
mod percentiles;

use crate::options::Automatic;
use segtools_base::{Result, error, text};
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::{Bound, bits_of, key};
use segtools_kernels::histogram::{Histogram, float_edges};
use segtools_kernels::tally::{Bins, KeyBins, Tally};

pub(crate) use count::{Counted, part};

/// What the name of each pass's stage begins with.
pub(crate) const NAME: &str = "histogram";
/// A pass tells this many more bits of a value.
const BITS_PER_PASS: u32 = 16;
/// scikit-image gives each integer a bin. These are the most, as a power of 2.
const MOST_INTEGER_BITS: u32 = 20;
/// `multiotsu` tries every pair of bins that have voxels.
const MOST_BINS_FOR_PAIRS: usize = 1 << 16;
/// A histogram for people has at most this many bins, as a power of 2.
const SHOWN_BITS: u32 = 8;

/// A result, or why these voxels have none. That is no failure of the run that read them.
pub(crate) type Answer<T> = Result<T>;

pub(crate) struct Distribution<'a> {
    counted: Counted<'a>,
    engine: &'a Engine,
    dtype: DataType,
    /// The first pass's bins, which cover the type,
    all: KeyBins,
    /// and what it found.
    first: Tally,
    passes: usize,
    /// The latest other pass, since several methods want the same one.
    latest: Option<(Bins, Vec<u64>)>,
}

/// A few bins from the least value to the greatest.
pub(crate) struct ShownHistogram {
    /// One more than the counts. Only for floats does the last bin hold its end.
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
}

impl<'a> Distribution<'a> {
    pub fn measure(counted: Counted<'a>, engine: &'a Engine) -> Result<Self> {
        let dtype = counted.voxels.dtype();
        let all = KeyBins::over([0, u64::MAX >> (64 - 8 * dtype.size())], BITS_PER_PASS);
        let first = counted.count(NAME, &Bins::Keys(vec![all]), engine)?;
        Ok(Self { counted, engine, dtype, all, first, passes: 1, latest: None })
    }

    /// The number of voxels that are not NaN.
    pub fn voxels(&self) -> u64 {
        self.first.counts.iter().sum()
    }

    fn value(&self, key: u64) -> f64 {
        self.dtype.float(bits_of(self.dtype, key))
    }

    fn key_range(&self) -> [u64; 2] {
        [self.first.least, self.first.greatest]
    }

    fn count(&mut self, bins: Bins) -> Result<Vec<u64>> {
        if self.all.shift == 0 {
            let mut tally = Tally::new(&bins);
            for (key, &times) in (0..).zip(&self.first.counts).filter(|(_, times)| **times > 0) {
                tally.add(&bins, self.dtype, &bits_of(self.dtype, key).to_le_bytes()[..self.dtype.size()], times);
            }
            return Ok(tally.counts);
        }
        if let Some((_, counts)) = self.latest.as_ref().filter(|(earlier, _)| *earlier == bins) {
            return Ok(counts.clone());
        }
        self.passes += 1;
        let counts = self.counted.count(&format!("{NAME}-{}", self.passes), &bins, self.engine)?.counts;
        self.latest = Some((bins, counts.clone()));
        Ok(counts)
    }

    /// The edges of NumPy's bins, unless the values have no finite range.
    fn float_edges(&self) -> Option<Vec<f64>> {
        let [least, greatest] = self.key_range().map(|key| self.value(key));
        Some(float_edges(self.dtype, least, greatest)).filter(|edges| edges.iter().all(|edge| edge.is_finite()))
    }

    /// `None` if there are no voxels, or some are infinite.
    pub fn shown_histogram(&mut self) -> Result<Option<ShownHistogram>> {
        if self.voxels() == 0 {
            return Ok(None);
        }
        if self.dtype.is_float() {
            let Some(edges) = self.float_edges() else { return Ok(None) };
            return Ok(Some(ShownHistogram { counts: self.count(Bins::Edges(edges.clone()))?, edges }));
        }
        let bins = KeyBins::over(self.key_range(), SHOWN_BITS);
        let starts = (0..bins.count()).map(|bin| self.value(bins.keys_of(bin)[0]));
        let edges = starts.chain([self.value(bins.last) + 1.0]).collect();
        Ok(Some(ShownHistogram { edges, counts: self.count(Bins::Keys(vec![bins]))? }))
    }

    /// The histogram that scikit-image makes.
    fn histogram(&mut self) -> Result<Answer<Histogram>> {
        let [least, greatest] = self.key_range().map(|key| self.value(key));
        if self.first.least == self.first.greatest || self.dtype.is_float() && least == greatest {
            return Ok(Err(error!(Input, "the image is constant, with the value {least}; pass a number")));
        }
        if self.dtype.is_float() {
            let Some(edges) = self.float_edges() else {
                return Ok(Err(error!(Input, "the values have no finite range; pass a number or a percentile")));
            };
            let counts = self.count(Bins::Edges(edges.clone()))?;
            return Ok(Ok(Histogram::of_floats(self.dtype, &edges, counts)));
        }
        let bins = KeyBins::over(self.key_range(), MOST_INTEGER_BITS);
        if bins.shift > 0 {
            return Ok(Err(error!(
                Input,
                "the values span over {} integers; pass a number or a percentile, or convert the image to float32",
                text::count(1 << MOST_INTEGER_BITS)
            )));
        }
        let centres = (bins.first..=bins.last).map(|key| self.value(key)).collect();
        Ok(Ok(Histogram { dtype: self.dtype, counts: self.count(Bins::Keys(vec![bins]))?, centres }))
    }

    /// The least value of the foreground that a method finds.
    pub fn threshold(&mut self, method: Automatic) -> Result<Answer<Bound>> {
        if self.voxels() == 0 {
            let place = if self.counted.masks.is_empty() { "in the input" } else { "inside the masks" };
            return Ok(Err(error!(Input, "there is no value {place} to choose by; check that, or pass a number")));
        }
        if let Automatic::Percentile(percent) = method {
            let bound = self.percentiles(&[percent])?[0];
            let unusable = || error!(Input, "that percentile is not finite; pass another, or a number");
            return Ok(Some(bound).filter(|bound| bound.to_f64().is_finite()).ok_or_else(unusable));
        }
        Ok(self.histogram()?.and_then(|histogram| {
            let bin = last_dark_bin(&histogram, method)?;
            Ok(self.bound(self.key_above(&histogram, bin)))
        }))
    }

    /// The key of the least value that is above a bin's centre.
    fn key_above(&self, histogram: &Histogram, bin: usize) -> u64 {
        if !self.dtype.is_float() {
            return self.first.least + bin as u64 + 1;
        }
        // Adding turns -0 into 0.
        key(self.dtype, self.dtype.float_bits(histogram.centres[bin] + 0.0)) + 1
    }

    /// The value that has a key, in as few digits as give the same threshold.
    fn bound(&self, key: u64) -> Bound {
        let bits = bits_of(self.dtype, key);
        if !self.dtype.is_float() {
            return i64::try_from(self.dtype.integer(bits)).map_or(Bound::Large(bits), Bound::Integer);
        }
        let value = self.dtype.float(bits);
        let short = (value as f32).to_string().parse().ok().filter(|&short| self.dtype.float_bits(short) == bits);
        Bound::Float(short.unwrap_or(value))
    }
}

fn last_dark_bin(histogram: &Histogram, method: Automatic) -> Answer<usize> {
    match (method, histogram.filled_bins().len()) {
        (_, ..2) => Err(error!(Input, "the image is all but constant; pass a number")),
        (Automatic::Multiotsu, 2) => Err(error!(Input, "the image has only two values; pass otsu")),
        (Automatic::Multiotsu, bins) if bins > MOST_BINS_FOR_PAIRS => Err(error!(
            Input,
            "the image has over {} values; pass otsu, or convert it to float32",
            text::count(MOST_BINS_FOR_PAIRS as u64)
        )),
        (Automatic::Multiotsu, _) => Ok(histogram.multiotsu()),
        (Automatic::Triangle, _) => Ok(histogram.triangle()),
        _ => Ok(histogram.otsu()),
    }
}
