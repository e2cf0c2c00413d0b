//! Pearson's coefficient of each pair of channels, over an object's voxels.

use super::run::Run;
use super::{Column, Measurement, Results};
use segtools_kernels::sum::Sum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Correlation {
    /// Each channel's name, after an underscore.
    pub(super) suffixes: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    voxels: u64,
    channels: Vec<Channel>,
    /// For each of the [`Correlation::pairs`].
    products: Vec<Sum>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Channel {
    values: Sum,
    squares: Sum,
    /// These tell a constant channel from one whose spread is lost in rounding.
    min: f64,
    max: f64,
}

impl Channel {
    const EMPTY: Self = Self { values: Sum(0.0, 0.0), squares: Sum(0.0, 0.0), min: f64::INFINITY, max: -f64::INFINITY };

    #[inline]
    fn of(value: f64) -> Self {
        Self { values: Sum(value, 0.0), squares: Sum::of_product(value, value), min: value, max: value }
    }

    #[inline]
    fn add(&mut self, other: Self) {
        self.values += other.values;
        self.squares += other.squares;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

impl Correlation {
    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let count = self.suffixes.len();
        (0..count).flat_map(move |a| (a + 1..count).map(move |b| [a, b]))
    }
}

impl Measurement for Correlation {
    type State = Sums;

    fn accumulate(&self, sums: &mut Sums, run: &Run) {
        if sums.channels.is_empty() {
            sums.channels = vec![Channel::EMPTY; self.suffixes.len()];
            sums.products = vec![Sum::default(); self.pairs().count()];
        }
        sums.voxels += run.channels().next().map_or(0, <[f64]>::len) as u64;
        let mut products = sums.products.iter_mut();
        let mut later = run.channels();
        for channel in &mut sums.channels {
            let ours = later.next().unwrap_or_default();
            ours.iter().for_each(|&value| channel.add(Channel::of(value)));
            for (theirs, product) in later.clone().zip(&mut products) {
                ours.iter().zip(theirs).for_each(|(&a, &b)| *product += Sum::of_product(a, b));
            }
        }
    }

    fn combine(&self, sums: &mut Sums, later: Sums) {
        sums.voxels += later.voxels;
        sums.channels.iter_mut().zip(later.channels).for_each(|(channel, later)| channel.add(later));
        sums.products.iter_mut().zip(later.products).for_each(|(product, later)| *product += later);
    }

    fn columns(&self) -> Vec<Column> {
        self.pairs().map(|[a, b]| Column::float(format!("pearson{}{}", self.suffixes[a], self.suffixes[b]))).collect()
    }

    fn finish(&self, sums: &Sums, results: &mut Results) -> Option<Sums> {
        let count = Sum::of_integer(sums.voxels.into());
        let centred = |product: Sum, a: Channel, b: Channel| (product * count - a.values * b.values).value();
        let spread = |channel: Channel| match channel.min < channel.max {
            true => centred(channel.squares, channel, channel).sqrt(),
            false => f64::NAN,
        };
        for ((pair, &product), value) in self.pairs().zip(&sums.products).zip(results.values.iter_mut()) {
            let [a, b] = pair.map(|channel| sums.channels[channel]);
            *value = (centred(product, a, b) / spread(a) / spread(b)).clamp(-1.0, 1.0);
        }
        None
    }
}
