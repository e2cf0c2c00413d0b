//! Surface area and perimeter, from how often lines of voxels leave an object.

use super::Totals;
use segtools_grid::Connectivity;
use std::array::from_fn;
use std::f64::consts::PI;

/// The directions that are tried, to find each step's share of the sphere or circle.
const SAMPLES: usize = 100_000;

/// How much surface each exit from an object stands for, along each of the 13 steps.
#[derive(Clone, Copy, Debug)]
pub struct Weights([f64; 13]);

impl Weights {
    /// For the area of the exposed voxel faces; in 2D, the length of the exposed edges.
    pub fn faces(voxel_size: [f64; 3], ndim: usize) -> Self {
        let lines = line_areas(voxel_size, ndim);
        let crosses_face = |step: usize| Connectivity::FACES.allows(Connectivity::STEPS[step]);
        Self(from_fn(|step| if crosses_face(step) { 2.0 * lines[step] } else { 0.0 }))
    }

    /// For Crofton's estimate of the smooth surface. Each step counts for the directions that are nearest to it.
    pub fn crofton(voxel_size: [f64; 3], ndim: usize) -> Self {
        let lines = line_areas(voxel_size, ndim);
        let steps = Connectivity::STEPS.map(|step| physical(step, voxel_size));
        let directions = steps.map(|step| step.map(|along| along / length(step)));
        let mut hits = [0.0; 13];
        for sample in 0..SAMPLES {
            let point = sample_direction(sample, ndim);
            let closeness =
                directions.map(|direction| (0..3).map(|axis| point[axis] * direction[axis]).sum::<f64>().abs());
            let usable = (0..13).filter(|&step| lines[step] > 0.0);
            let nearest = usable.max_by(|&a, &b| closeness[a].total_cmp(&closeness[b])).unwrap_or(0);
            hits[nearest] += 1.0;
        }
        // Mirror images have the same share.
        let unsigned = |step: usize| Connectivity::STEPS[step].map(i64::abs);
        Self(from_fn(|step| {
            let mirrors = || (0..13).filter(|&other| unsigned(other) == unsigned(step));
            let share = mirrors().map(|other| hits[other]).sum::<f64>() / (mirrors().count() * SAMPLES) as f64;
            share * lines[step] * if ndim == 3 { 4.0 } else { PI }
        }))
    }

    /// An object's surface.
    pub fn of(&self, totals: &Totals) -> f64 {
        self.0.iter().zip(totals.pairs).map(|(weight, pairs)| weight * totals.voxels.saturating_sub(pairs) as f64).sum()
    }
}

/// One of [`SAMPLES`] unit vectors that cover a hemisphere evenly, on a golden-angle spiral; in 2D, half a circle.
fn sample_direction(sample: usize, ndim: usize) -> [f64; 3] {
    let share = (sample as f64 + 0.5) / SAMPLES as f64;
    let z = if ndim == 3 { share } else { 0.0 };
    let angle = if ndim == 3 { sample as f64 * PI * (3.0 - 5_f64.sqrt()) } else { share * PI };
    let radius = (1.0 - z * z).sqrt();
    [z, libm::sin(angle) * radius, libm::cos(angle) * radius]
}

fn physical(step: [i64; 3], voxel_size: [f64; 3]) -> [f64; 3] {
    from_fn(|axis| step[axis] as f64 * voxel_size[axis])
}

fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|along| along * along).sum::<f64>().sqrt()
}

/// The cross-section that belongs to each line of voxels along each step; 0 for steps that leave a 2D image.
fn line_areas(voxel_size: [f64; 3], ndim: usize) -> [f64; 13] {
    let voxel: f64 = voxel_size.iter().product();
    Connectivity::STEPS
        .map(|step| if ndim == 2 && step[0] != 0 { 0.0 } else { voxel / length(physical(step, voxel_size)) })
}
