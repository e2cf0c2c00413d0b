//! What a processor is free to choose does not reach a result. `.ci/checksums` compares whole systems.

use crate::support::*;
use segtools::Measure;

#[test]
fn arithmetic_stores_one_nan_in_volumes() {
    let infinities = [f32::INFINITY, f32::NEG_INFINITY].map(|value| u64::from(value.to_bits()));
    let sandbox = Sandbox::with(&array(&[2, 2], &infinities.repeat(2)), &Stored::v3(&[2, 2]).dtype("<f4"));
    sandbox.ok("apply-field in.zarr in.zarr difference.zarr --op subtract");
    sandbox.ok("smooth in.zarr smooth.zarr --sigma 1");
    sandbox.ok("convert in.zarr mean.zarr");
    sandbox.ok("pyramid mean.zarr --num-levels 2 --method mean");
    for result in ["difference.zarr/0", "smooth.zarr/0", "mean.zarr/1"] {
        assert!(sandbox.load(result).iter().all(|&bits| bits == u64::from(f32::NAN.to_bits())), "{result}");
    }
}

#[test]
fn and_in_tables() {
    let infinities = ndarray::arr2(&[[f64::INFINITY, f64::NEG_INFINITY]]);
    let table = Measure::new().intensity(infinities).to_table(ndarray::arr2(&[[1_u8, 1]])).unwrap();
    assert_eq!(table.rows().next().unwrap().get("intensity_mean").unwrap().to_bits(), f64::NAN.to_bits());
}
