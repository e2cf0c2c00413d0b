//! Labels an array, measures its objects, and keeps the large ones that lie inside.
//!
//! Run it with `cargo run --example regionprops`. Paths of Zarr arrays work wherever it passes an array.

use segtools::ndarray::Array3;
use segtools::{Filter, Label, Measure};

fn main() -> segtools::Result<()> {
    #[allow(clippy::disallowed_methods)] // A sample need not have the same bits on every system.
    let wave = |index: usize, period: f32| (index as f32 / period).sin();
    let image = Array3::from_shape_fn((40, 60, 60), |(z, y, x)| wave(z, 4.0) * wave(y, 5.0) * wave(x + y / 3, 5.0));

    let labels = Label::new().threshold(0.6).to_array::<u32>(&image)?;
    let measure = Measure::new().voxel_size([2.0, 0.5, 0.5]).unit("um").intensity(image).properties("all");
    let table = measure.to_table(&labels)?;
    for row in table.rows() {
        let volume = row.volume().unwrap_or_default();
        let mean = row.get("intensity_mean").unwrap_or_default();
        println!(
            "object {:>2}: {volume:>6.1} um3, mean {mean:.3}, at {:.1?}",
            row.label(),
            row.centroid().unwrap_or_default()
        );
    }

    let filter = Filter::new().min_size(100).condition("not touches_border").renumber(true);
    let kept = filter.to_array::<u32>(&labels)?;
    println!("{} of {} objects are kept", kept.iter().max().unwrap_or(&0), table.len());
    Ok(())
}
