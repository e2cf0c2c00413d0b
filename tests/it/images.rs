//! Outputs' layouts, `pyramid` and `convert`.

use crate::support::*;
use ndarray::Slice;
use serde_json::json;

#[test]
fn nested_chunks_are_found_without_a_declared_separator() {
    let stored = Stored::v2(&[2, 2]).keys("", "/");
    let sandbox = Sandbox::with(&(zeros(&[4, 4]) + 1), &stored.clone().with("dimension_separator", json!(null)));
    assert_eq!(sandbox.ok("label in.zarr out.zarr")["objects"], 1);
    sandbox.save("wrong.zarr", &(zeros(&[4, 4]) + 1), &stored.with("dimension_separator", json!(".")));
    sandbox.refuses("label wrong.zarr other.zarr", 1, "dimension_separator");
}

#[test]
fn each_shard_has_one_writer() {
    let sandbox = Sandbox::with(&(zeros(&[8; 3]) + 1), &Stored::v3(&[2; 3]));
    for _ in 0..50 {
        sandbox.ok("label in.zarr out.zarr --overwrite --shards 4,4,4 --chunks 2,2,2 --block-shape 2,2,2 --threads 8");
        assert_eq!(sandbox.load("out.zarr/0").sum(), 512);
    }
}

#[test]
fn labels_under_an_image_are_listed_once_and_have_its_levels() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &(zeros(&[5, 8]) + 1), &Stored::v3(&[2, 2]), "yx", &[1.0; 2], &[0.0; 2]);
    sandbox.ok("pyramid in.zarr --num-levels 2");
    let group = |labels| json!({"zarr_format": 3, "node_type": "group", "attributes": {"mine": 1, "ome": {"version": "0.5", "labels": labels}}});
    sandbox.write("in.zarr/labels/zarr.json", group(json!(["nuclei"])).to_string());
    for overwrite in ["", "--overwrite"] {
        sandbox.ok(&format!("label in.zarr in.zarr/labels/cells {overwrite}"));
        assert_eq!(sandbox.json("in.zarr/labels/zarr.json"), group(json!(["nuclei", "cells"])));
    }
    assert_eq!(sandbox.load("in.zarr/labels/cells/1"), zeros(&[3, 4]) + 1);
    for options in ["--roi 0:2,:", "--level 1", "--zarr-format 2"] {
        sandbox.refuses(&format!("label in.zarr in.zarr/labels/other {options}"), 2, "image");
    }
}

#[test]
fn a_mode_s_ties_go_to_the_smallest_value() {
    let sandbox = Sandbox::new();
    sandbox.save_image(
        "in.zarr",
        &array(&[2, 5], &[9, 1, 9, 2, 3, 1, 1, 2, 9, 3]),
        &Stored::v3(&[2, 2]),
        "yx",
        &[1.0; 2],
        &[0.0; 2],
    );
    sandbox.ok("pyramid in.zarr --method mode --num-levels 2");
    assert_eq!(sandbox.load("in.zarr/s1"), array(&[1, 3], &[1, 2, 3]));
}

#[test]
fn levels_move_to_the_window_s_centre_and_grow_more_isotropic() {
    let sandbox = Sandbox::new();
    sandbox.save_image(
        "in.zarr",
        &zeros(&[4, 8, 8]),
        &Stored::v3(&[2, 2, 2]),
        "zyx",
        &[2.0, 0.5, 0.5],
        &[10.0, 0.0, 0.0],
    );
    sandbox.ok("convert in.zarr out.zarr --num-levels 3");
    for levels in [2, 3, 3] {
        assert_eq!(sandbox.ok(&format!("pyramid in.zarr --num-levels {levels}"))["levels"], levels);
    }
    for image in ["in.zarr", "out.zarr"] {
        let [first, second] = [1, 2].map(|level| sandbox.ok(&format!("info {image} --level {level}")));
        assert_eq!(json!([first["voxel_size"], first["origin"]]), json!([[2.0, 1.0, 1.0], [10.0, 0.25, 0.25]]));
        assert_eq!(json!([second["voxel_size"], second["origin"]]), json!([[2.0, 2.0, 2.0], [10.0, 0.75, 0.75]]));
    }
    sandbox.write("in.zarr/s3/mine", "");
    sandbox.refuses("pyramid in.zarr --num-levels 4", 1, "in the way");
    assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
}

#[test]
fn every_method_equals_a_plain_window() {
    for seed in 0..30 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        let shape = [(); 3].map(|()| random.usize(1..12));
        let chunks = [(); 3].map(|()| random.usize(2..7));
        let voxels = random_volume(random, &[shape[0], shape[1], shape[2] + 1 + 70 * (seed as usize % 2)], 0.8, 4);
        let method = ["mode", "mean", "nearest"][seed as usize % 3];
        sandbox.save_image("in.zarr", &voxels, &Stored::v3(&chunks).dtype("<u2"), "zyx", &[1.0; 3], &[0.0; 3]);
        sandbox.ok(&format!(
            "pyramid in.zarr --num-levels 2 --method {method} --block-shape 2,3,40{}",
            [" --submit {} --workers 2", ""][usize::from(seed > 0)]
        ));
        let expected = Labels::from_shape_fn(Vec::from_iter(voxels.shape().iter().map(|len| len.div_ceil(2))), |at| {
            let window =
                voxels.slice_each_axis(|axis| Slice::from(2 * at[axis.axis.0]..axis.len.min(2 * at[axis.axis.0] + 2)));
            match method {
                "mode" => {
                    (0..=4).rev().max_by_key(|&value| window.iter().filter(|&&other| other == value).count()).unwrap()
                }
                "mean" => (window.sum() as f64 / window.len() as f64).round_ties_even() as u64,
                _ => window[[0, 0, 0]],
            }
        });
        assert_eq!(sandbox.load("in.zarr/s1"), expected, "seed {seed}");
    }
}

#[test]
fn planes_become_cubes_through_a_temporary_array_when_memory_is_short() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(1), &[20, 200, 200], 0.5, u64::MAX);
    let sandbox = Sandbox::with(&voxels, &Stored::v2(&[1, 200, 200]).dtype("<u8"));
    for (memory, has_two_passes) in [("1G", false), ("26M", true)] {
        let report = sandbox.ok(&format!(
            "convert in.zarr out.zarr --overwrite --chunks 20,32,32 --shards 20,64,96 --threads 2 --memory {memory}"
        ));
        assert_eq!(report["seconds"]["rechunk"].is_number(), has_two_passes);
        assert_eq!(sandbox.load("out.zarr/0"), voxels);
    }
}

#[test]
fn convert_moves_channels_to_the_front() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(2), &[5, 6, 3], 0.9, 200);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 4, 3]));
    sandbox.ok("convert in.zarr out.zarr --axes yxc");
    assert_eq!(sandbox.load("out.zarr/0"), voxels.permuted_axes(vec![2, 0, 1]));
}
