//! A measurement of one's own, as a column of the table: the area of each object's largest cross-section.
//!
//! Run it with `cargo run --example custom_measurement -- LABELS`, or without an argument for a small sample.

use segtools::ndarray::Array3;
use segtools::{Column, Input, Measure, Measurement, Results, Run};
use std::collections::BTreeMap;

struct LargestSection;

impl Measurement for LargestSection {
    /// The object's voxels in each plane.
    type State = BTreeMap<u64, u64>;

    fn accumulate(&self, planes: &mut Self::State, run: &Run) {
        *planes.entry(run.start[0]).or_default() += run.len;
    }

    fn combine(&self, planes: &mut Self::State, later: Self::State) {
        later.into_iter().for_each(|(plane, voxels)| *planes.entry(plane).or_default() += voxels);
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::physical("largest_section", 2)]
    }

    fn finish(&self, planes: &Self::State, results: &mut Results) -> Option<Self::State> {
        let voxels = planes.values().copied().max().unwrap_or(0);
        results.values[0] = voxels as f64 * results.voxel_size[1..].iter().product::<f64>();
        None
    }
}

fn main() -> segtools::Result<()> {
    let cones = || {
        Array3::from_shape_fn((8, 20, 20), |(z, y, x)| if y.abs_diff(10) + x % 10 <= z { 1 + x as u8 / 10 } else { 0 })
    };
    let labels = std::env::args().nth(1).map_or_else(|| Input::from(cones()), Input::from);
    Measure::new().measurement(LargestSection).for_each_row(labels, |row| {
        println!("object {}: {:?}", row.label(), row.get("largest_section"));
        Ok(())
    })
}
