//! `info --histogram`: how each channel's values are distributed, and that as text.

use crate::job::threshold::as_number;
use crate::options::Automatic;
use crate::sources::mask::Masks;
use crate::sources::voxels::VoxelSource;
use crate::stages::histogram::{Counted, Distribution};
use segtools_base::Result;
use segtools_base::text::{join, plural};
use segtools_blockwise::Engine;
use serde::Serialize;
use serde_json::Number;
use std::collections::BTreeMap;

const PERCENTS: [f64; 11] = [0.0, 0.1, 1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0, 99.9, 100.0];
/// The most columns that are drawn in the terminal, and their height in lines.
const COLUMNS: usize = 64;
const LINES: usize = 6;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The values of one channel, over all time points. NaN is left out.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ChannelHistogram {
    /// The channel's index in the image.
    pub channel: u64,
    /// Its name, if it has one.
    pub name: Option<String>,
    /// The number of values.
    pub voxels: u64,
    /// Where each bin starts, and where the last ends. There are none unless all values are finite.
    pub edges: Vec<f64>,
    /// The values in each of up to 256 bins.
    pub counts: Vec<u64>,
    /// By percent, such as `99.9`, the least value of the type that reaches NumPy's percentile, if that is finite.
    pub percentiles: BTreeMap<String, Option<Number>>,
    /// What `otsu`, `multiotsu` and `triangle` stand for as a threshold, if they find one.
    pub thresholds: BTreeMap<String, Option<Number>>,
}

impl ChannelHistogram {
    /// Reads a channel's voxels.
    pub(super) fn measure(voxels: &dyn VoxelSource, engine: &Engine) -> Result<Self> {
        let masks = Masks::default();
        let mut distribution = Distribution::measure(Counted { voxels, masks: &masks, block: None }, engine)?;
        let mut found = Self { voxels: distribution.voxels(), ..Self::default() };
        if let Some(shown) = distribution.shown_histogram()? {
            found.edges = shown.edges;
            found.counts = shown.counts;
        }
        for method in Automatic::NAMED {
            found.thresholds.insert(method.to_string(), distribution.threshold(method)?.ok().and_then(as_number));
        }
        if found.voxels > 0 {
            let values = distribution.percentiles(&PERCENTS)?.into_iter().map(as_number);
            found.percentiles = PERCENTS.iter().map(f64::to_string).zip(values).collect();
        }
        Ok(found)
    }

    pub(super) fn title(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("channel {}{name}: {}, counts on a log scale", self.channel, plural(self.voxels, "voxel"))
    }

    /// The height of each of at most `most` columns, from 0 to 1. Rare values would not show on a linear scale.
    pub(super) fn column_heights(&self, most: usize) -> Vec<f64> {
        let bins_per_column = self.counts.len().div_ceil(most).max(1);
        let columns = self.counts.chunks(bins_per_column).map(|bins| libm::log1p(bins.iter().sum::<u64>() as f64));
        let highest = columns.clone().fold(0.0, f64::max);
        columns.map(|height| height / highest).collect()
    }

    /// The least and the greatest value, as text.
    pub(super) fn ends(&self) -> [String; 2] {
        ["0", "100"].map(|percent| spell(self.percentiles.get(percent)))
    }

    pub(super) fn summary(&self) -> String {
        let mut lines = vec![self.title()];
        if !self.counts.is_empty() {
            lines.extend(self.drawing());
        }
        let percentile = |percent: &f64| format!("{percent}% {}", spell(self.percentiles.get(&percent.to_string())));
        let inner = &PERCENTS[1..PERCENTS.len() - 1];
        lines.push(format!("percentiles {}", join(inner.iter().map(percentile), ", ")));
        let thresholds = Automatic::NAMED.map(|method| method.to_string());
        let thresholds = thresholds.iter().map(|method| format!("{method} {}", spell(self.thresholds.get(method))));
        lines.push(format!("thresholds  {}", join(thresholds, ", ")));
        lines.join("\n")
    }

    fn drawing(&self) -> Vec<String> {
        let heights = self.column_heights(COLUMNS);
        let column_width = COLUMNS / heights.len();
        let line = |line: usize| {
            let eighths =
                |height: &f64| ((height * (8 * LINES) as f64).ceil() as usize).saturating_sub(8 * line).min(8);
            let cells = heights.iter().flat_map(|height| std::iter::repeat_n(EIGHTHS[eighths(height)], column_width));
            format!("  {}", String::from_iter(cells)).trim_end().to_owned()
        };
        let [least, greatest] = self.ends();
        let room = (heights.len() * column_width).saturating_sub(least.len() + 1);
        (0..LINES).rev().map(line).chain([format!("  {least} {greatest:>room$}")]).collect()
    }
}

fn spell(number: Option<&Option<Number>>) -> String {
    number.and_then(Option::as_ref).map_or("none".to_owned(), Number::to_string)
}
