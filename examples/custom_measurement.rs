//! A measurement of one's own: the area of each object's largest cross-section.
//!
//! Run it with `cargo run --example custom_measurement -- LABELS`, or without an argument for a small sample.

use segtools::ndarray::Array3;
use segtools::{Input, Measure, Measurement, Run};
use std::collections::BTreeMap;

/// Counts an object's voxels in each plane.
struct VoxelsByPlane;

impl Measurement for VoxelsByPlane {
    type State = BTreeMap<u64, u64>;

    fn accumulate(&self, planes: &mut Self::State, run: &Run) {
        *planes.entry(run.start[0]).or_default() += run.len;
    }

    fn combine(&self, planes: &mut Self::State, later: Self::State) {
        later.into_iter().for_each(|(plane, voxels)| *planes.entry(plane).or_default() += voxels);
    }
}

fn main() -> segtools::Result<()> {
    let cones = || {
        Array3::from_shape_fn((8, 20, 20), |(z, y, x)| if y.abs_diff(10) + x % 10 <= z { 1 + x as u8 / 10 } else { 0 })
    };
    let labels = std::env::args().nth(1).map_or_else(|| Input::from(cones()), Input::from);
    for (object, planes) in Measure::new().custom(labels, &VoxelsByPlane)? {
        if let Some((plane, voxels)) = planes.into_iter().max_by_key(|&(_, voxels)| voxels) {
            println!("object {}: {voxels} voxels in plane {plane}", object.label);
        }
    }
    Ok(())
}
