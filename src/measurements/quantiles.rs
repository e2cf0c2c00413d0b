//! The median and the percentiles of each channel, as NumPy gives them for the values in float64.

use super::run::Run;
use super::{Column, Measurement, Results};
use segtools_base::{Result, ensure};
use segtools_kernels::ranks::RankCounts;
use serde::{Deserialize, Serialize};

/// Each may need counts of its own, which must stay small.
const MOST_PERCENTILES: usize = 101;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Quantiles {
    percentiles: Vec<f64>,
    /// What each channel adds to its columns' names.
    pub(super) suffixes: Vec<String>,
}

impl Quantiles {
    pub(super) fn new(asked: &[f64], suffixes: &[String]) -> Result<Self> {
        ensure!(asked.len() <= MOST_PERCENTILES, Usage, "--percentiles takes at most {MOST_PERCENTILES} numbers");
        let mut percentiles = Vec::new();
        for percent in asked {
            ensure!((0.0..=100.0).contains(percent), Usage, "--percentiles must be from 0 to 100, not {percent}");
            if !percentiles.contains(percent) {
                percentiles.push(percent.abs());
            }
        }
        Ok(Self { percentiles, suffixes: suffixes.to_vec() })
    }

    pub(super) fn has_percentiles(&self) -> bool {
        !self.percentiles.is_empty()
    }

    /// Where the median and each percentile lie among so many sorted values.
    fn places(&self, count: u64) -> Vec<f64> {
        let last = count.saturating_sub(1) as f64;
        [50.0].iter().chain(&self.percentiles).map(|percent| last * (percent / 100.0)).collect()
    }
}

impl Measurement for Quantiles {
    /// For each channel.
    type State = Vec<RankCounts>;

    fn accumulate(&self, channels: &mut Self::State, run: &Run) {
        channels.resize_with(self.suffixes.len(), RankCounts::default);
        channels.iter_mut().zip(run.channels()).for_each(|(counts, values)| counts.add(values));
    }

    fn end_block(&self, channels: &mut Self::State) {
        channels.iter_mut().for_each(RankCounts::settle);
    }

    fn combine(&self, channels: &mut Self::State, later: Self::State) {
        channels.iter_mut().zip(later).for_each(|(counts, later)| counts.combine(later));
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for suffix in &self.suffixes {
            columns.push(Column::float(format!("intensity_median{suffix}")));
            columns
                .extend(self.percentiles.iter().map(|percent| Column::float(format!("intensity_p{percent}{suffix}"))));
        }
        columns
    }

    fn finish(&self, channels: &Self::State, results: &mut Results) -> Option<Self::State> {
        let mut next = Vec::new();
        let mut is_done = true;
        for (counts, cells) in channels.iter().zip(results.values.chunks_mut(1 + self.percentiles.len())) {
            let places = self.places(counts.count());
            let ranks = Vec::from_iter(places.iter().flat_map(|place| [place.floor() as u64, place.ceil() as u64]));
            let found = counts.find(&ranks);
            next.push(found.next);
            let Some(values) = found.values else {
                is_done = false;
                continue;
            };
            let (pairs, _) = values.as_chunks();
            cells[0] = f64::midpoint(values[0], values[1]);
            for column in 1..cells.len() {
                cells[column] = between(pairs[column], places[column].fract());
            }
        }
        (!is_done).then_some(next)
    }
}

/// NumPy interpolates from the nearer end.
fn between([low, high]: [f64; 2], share: f64) -> f64 {
    if share < 0.5 { low + (high - low) * share } else { high - (high - low) * (1.0 - share) }
}
