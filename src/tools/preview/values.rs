//! How an image's values are distributed in the slices, which gives its contrast and its histogram.

use super::slices::Slice;
use crate::tools::picture::Colour;

/// Of more pixels than this, only some are looked at.
const MOST_SAMPLES: usize = 1 << 18;
pub(super) const MOST_BYTES: u64 = (MOST_SAMPLES * size_of::<f64>()) as u64;
/// So many of the darkest pixels are black, and of the brightest white, so that outliers do not dim the rest.
const SATURATED_SHARE: f64 = 0.002;
const MOST_BINS: f64 = 64.0;

/// A sample of the finite values.
pub(super) struct Values {
    ascending: Vec<f64>,
    are_integers: bool,
}

/// The values that are drawn as black and as white.
#[derive(Clone, Copy)]
pub(super) struct Contrast {
    black: f64,
    white: f64,
}

impl Contrast {
    /// NaN is black.
    pub fn grey(&self, value: f64) -> Colour {
        [(255.0 * (value - self.black) / (self.white - self.black)).round() as u8; 3]
    }
}

#[derive(Default)]
pub(super) struct Histogram {
    /// Where each bin starts, and where the last ends.
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
}

impl Values {
    pub fn of(slices: &[Slice]) -> Self {
        let pixels: usize = slices.iter().map(|slice| slice.width() * slice.height()).sum();
        // An even step would keep to the same few columns of most images.
        let step = pixels.div_ceil(MOST_SAMPLES) | 1;
        let values = slices.iter().flat_map(|slice| slice.all_bits().map(|bits| slice.dtype.float(bits)));
        let mut ascending = Vec::from_iter(values.step_by(step).filter(|value| value.is_finite()));
        ascending.sort_unstable_by(f64::total_cmp);
        Self { ascending, are_integers: slices.iter().all(|slice| !slice.dtype.is_float()) }
    }

    pub fn contrast(&self) -> Contrast {
        let Some(last) = self.ascending.len().checked_sub(1) else { return Contrast { black: 0.0, white: 1.0 } };
        let without =
            |outliers: usize| Contrast { black: self.ascending[outliers], white: self.ascending[last - outliers] };
        // In a sparse image the outliers are all there is to see.
        let candidates = [without((last as f64 * SATURATED_SHARE) as usize), without(0)];
        // A constant image is grey, unless it is 0.
        let of_constant = Contrast { black: 0.0, white: 2.0 * self.ascending[0] };
        candidates.into_iter().find(|contrast| contrast.black < contrast.white).unwrap_or(of_constant)
    }

    pub fn histogram(&self) -> Histogram {
        let (Some(&least), Some(&greatest)) = (self.ascending.first(), self.ascending.last()) else {
            return Histogram::default();
        };
        // Bins of integers must all hold equally many, or the bars would make a comb.
        let is_in_steps = self.are_integers || least == greatest;
        let range = greatest - least + if is_in_steps { 1.0 } else { 0.0 };
        let bin_width = if is_in_steps { (range / MOST_BINS).ceil() } else { range / MOST_BINS };
        let bins = (range / bin_width).ceil().min(MOST_BINS) as usize;
        let mut counts = vec![0; bins];
        for value in &self.ascending {
            counts[(((value - least) / bin_width) as usize).min(bins - 1)] += 1;
        }
        Histogram { edges: (0..=bins).map(|bin| least + bin as f64 * bin_width).collect(), counts }
    }
}
