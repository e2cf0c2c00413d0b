//! Small inputs with known answers, each a fault that users have met in tools of this kind.

use crate::oracle::flood_fill;
use crate::support::*;
use ndarray::s;
use serde_json::json;

#[test]
fn objects_join_across_seams_in_all_13_directions() {
    for step in (14..27).map(|number| [number / 9, number / 3 % 3, number % 3]) {
        let mut voxels = zeros(&[4, 4, 4]);
        voxels[step.map(|along| if along == 0 { 2 } else { 1 })] = 1;
        voxels[step.map(|along| if along == 2 { 2 } else { 1 })] = 1;
        let sandbox = Sandbox::with(&voxels, &Stored::v3(&[2, 2, 2]));
        let objects = [6, 18, 26].map(|connectivity| {
            sandbox.ok(&format!("label in.zarr {connectivity}.zarr --block-shape 2,2,2 --connectivity {connectivity}"))
                ["objects"]
                .clone()
        });
        let moves = step.iter().filter(|&&along| along != 1).count();
        assert_eq!(json!(objects), json!([[1, 1, 1], [2, 1, 1], [2, 2, 1]][moves - 1]), "{step:?}");
    }
}

#[test]
fn arms_that_meet_only_in_the_last_block_are_one_object() {
    let voxels = array(&[3, 5], &[1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[3, 2]));
    assert_eq!(sandbox.ok("label in.zarr out.zarr --block-shape 3,2")["objects"], 1);
    assert_eq!(sandbox.load("out.zarr/0"), voxels);
}

#[test]
fn a_type_too_narrow_is_an_error_that_gives_the_count() {
    let mut voxels = zeros(&[512, 512]);
    voxels.slice_mut(s![..;2, ..;2]).fill(1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[128, 128]));
    sandbox.fails("label in.zarr out.zarr --dtype uint16", 1, "65536");
    assert!(!sandbox.path("out.zarr").exists());
    let report = sandbox.ok("label in.zarr out.zarr");
    assert_eq!((&report["objects"], &report["blocks"]["computed"]), (&json!(65536), &json!(0)));
    assert_eq!(sandbox.load("out.zarr/0")[[510, 510]], 65536);
}

#[test]
fn tiny_chunks_are_not_the_unit_of_work() {
    let mut voxels = zeros(&[128; 3]);
    voxels[[70, 3, 127]] = 1;
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[2, 2, 2]));
    let report = sandbox.ok("label in.zarr out.zarr");
    assert_eq!((&report["objects"], &report["blocks"]["total"]), (&json!(1), &json!(1)));
    assert_eq!(sandbox.load("out.zarr/0"), voxels);
}

#[test]
fn absent_chunks_hold_the_fill_value() {
    let left = |one| array(&[2, 4], &[one, one, 0, 0, one, one, 0, 0]);
    for (voxels, stored, size) in [
        (left(1), Stored::v2(&[2, 2]).with("fill_value", json!(255)), 8),
        (left(1), Stored::v2(&[2, 2]).with("fill_value", json!(null)), 4),
        (left(1_f32.to_bits().into()), Stored::v3(&[2, 2]).dtype("<f4").with("fill_value", json!("NaN")), 4),
    ] {
        let sandbox = Sandbox::with(&voxels, &stored);
        assert_eq!(sandbox.ok("label in.zarr out.zarr --block-shape 2,2")["objects"], 1);
        assert_eq!(sandbox.load("out.zarr/0").sum(), size);
    }
}

#[test]
fn key_encodings_and_orders_read_as_the_plain_array() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(2), &[5, 7, 40], 0.2, 1);
    let v2 = Stored::v2(&[2, 3, 20]);
    let v3 = Stored::v3(&[2, 3, 20]);
    let nested = v2.clone().keys("", "/");
    for stored in
        [v3.clone().keys("c", "."), v3.clone().keys("", "."), v3.order(&[1, 2, 0]), v2.order(&[2, 1, 0]), nested]
    {
        let sandbox = Sandbox::with(&voxels, &stored);
        sandbox.ok("label in.zarr out.zarr");
        assert_eq!(sandbox.load("out.zarr/0"), flood_fill(&voxels, "zyx", 3));
    }
}

#[test]
fn thresholds_see_big_endian_values() {
    let sandbox = Sandbox::with(&array(&[1, 2], &[1, 256]), &Stored::v2(&[1, 2]).dtype(">u2"));
    for (options, expected) in
        [("--threshold 100", [0, 1]), ("--threshold 100 --invert", [1, 0]), ("--threshold-max 256", [1, 0])]
    {
        sandbox.ok(&format!("label in.zarr out.zarr --overwrite {options}"));
        assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 2], &expected));
    }
}

#[test]
fn nothing_connects_across_time_or_channels() {
    let mut voxels = zeros(&[2, 2, 1, 4, 4]);
    voxels.slice_mut(s![.., .., .., 1..3, 1..3]).fill(1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[2, 2, 1, 4, 4]));
    assert_eq!(sandbox.ok("label in.zarr all.zarr")["objects"], 4);
    assert_eq!(sandbox.ok("label in.zarr first.zarr --channel 0")["objects"], 2);
    assert_eq!(sandbox.load("first.zarr/0").shape(), [2, 1, 1, 4, 4]);
}

#[test]
fn coordinates_survive_unrounded_and_sizes_can_be_physical() {
    let sandbox = Sandbox::new();
    let scale = [0.1 + 0.2, 1.0 / 3.0, 10.0];
    let voxels = array(&[1, 2, 6], &[0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 0]);
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[1, 2, 2]), "zyx", &scale, &[1e-7, -2.5, 7.0]);
    assert_eq!(sandbox.ok("label in.zarr/s0 out.zarr --min-size 3nm3 --max-size 3e-9um3 --roi :,1:,:")["objects"], 1);
    let info = sandbox.ok("info out.zarr");
    assert_eq!((&info["voxel_size"], &info["origin"]), (&json!(scale), &json!([1e-7, -2.5 + scale[1], 7.0])));
    assert_eq!((&info["unit"], &info["axes"]), (&json!(vec!["nanometer"; 3]), &json!(["z", "y", "x"])));
    assert!(sandbox.json("out.zarr/zarr.json")["attributes"]["ome"]["image-label"].is_object());
}

#[test]
fn an_array_without_voxels_has_no_objects() {
    let sandbox = Sandbox::with(&zeros(&[0, 4, 4]), &Stored::v3(&[2, 2, 2]));
    assert_eq!(sandbox.ok("label in.zarr out.zarr")["objects"], 0);
}
