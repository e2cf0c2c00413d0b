//! The radius of the largest ball in an object.

use super::run::Run;
use super::{Column, Context, Measurement, Results};

pub(super) struct Thickness;

impl Measurement for Thickness {
    /// The largest distance.
    type State = f64;

    fn accumulate(&self, largest: &mut f64, run: &Run) {
        *largest = run.distance.iter().copied().fold(*largest, f64::max);
    }

    fn combine(&self, largest: &mut f64, later: f64) {
        *largest = largest.max(later);
    }

    fn uses(&self) -> &[Context] {
        &[Context::Distance]
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::physical("inscribed_radius", 1)]
    }

    fn finish(&self, largest: &f64, results: &mut Results) -> Option<f64> {
        results.values[0] = *largest;
        None
    }
}
