//! The shape and direction of the ellipse that has a 2D object's second moments.

use super::run::Run;
use super::{Column, Context, Measurement, Results};
use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_PI_4;

pub(super) struct Ellipse;

/// The sums of 1, y, x, y², x² and xy over an object's pixels. They may wrap, and are exact once centred.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Moments([i128; 6]);

impl Measurement for Ellipse {
    type State = Moments;

    fn accumulate(&self, moments: &mut Moments, run: &Run) {
        let [_, y, x] = run.first_voxel().map(i128::from);
        let len = i128::from(run.len);
        let sum_y = len * y;
        let sum_x = len * x + len * (len - 1) / 2;
        let sum_xx = (len * x).wrapping_mul(x + len - 1).wrapping_add((len - 1) * len * (2 * len - 1) / 6);
        self.combine(moments, Moments([len, sum_y, sum_x, sum_y.wrapping_mul(y), sum_xx, sum_x.wrapping_mul(y)]));
    }

    fn combine(&self, moments: &mut Moments, later: Moments) {
        moments.0.iter_mut().zip(later.0).for_each(|(sum, later)| *sum = sum.wrapping_add(later));
    }

    fn uses(&self) -> &[Context] {
        &[]
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::float("eccentricity"), Column::float("orientation")]
    }

    fn finish(&self, moments: &Moments, Results { values, voxel_size }: &mut Results) -> Option<Moments> {
        let [count, y, x, yy, xx, xy] = moments.0;
        // These are the covariances times the count squared, which changes neither column.
        let centred =
            |product: i128, a: i128, b: i128| count.wrapping_mul(product).wrapping_sub(a.wrapping_mul(b)) as f64;
        let along_y = centred(yy, y, y) * voxel_size[0].powi(2);
        let along_x = centred(xx, x, x) * voxel_size[1].powi(2);
        let mixed = centred(xy, x, y) * voxel_size[0] * voxel_size[1];

        // The two eigenvalues lie this far apart.
        let gap = libm::hypot(along_y - along_x, 2.0 * mixed);
        let largest = (along_y + along_x + gap) / 2.0;
        let eccentricity = if largest > 0.0 { (gap / largest).min(1.0).sqrt() } else { 0.0 };
        // A round object has no direction, and gets scikit-image's.
        let orientation = if gap > 0.0 { libm::atan2(2.0 * mixed, along_y - along_x) / 2.0 } else { -FRAC_PI_4 };
        values.copy_from_slice(&[eccentricity, orientation]);
        None
    }
}
