//! `dilate`, `erode`, `opening` and `closing` equal their definitions.

use crate::oracle::{binary, distances};
use crate::support::*;
use ndarray::{ArrayD, Dimension, Zip, s};
use serde_json::json;

fn dilate(labels: &Labels, radius: f64, size: &[f64]) -> Labels {
    ArrayD::from_shape_fn(labels.shape(), |at| {
        let near = distances(labels, at.slice(), size).filter(|&(distance, value)| distance <= radius && value != 0);
        near.min_by(|one, other| one.partial_cmp(other).unwrap()).map_or(0, |(_, value)| value)
    })
}

fn erode(labels: &Labels, radius: f64, size: &[f64]) -> Labels {
    ArrayD::from_shape_fn(labels.shape(), |at| {
        let stays =
            distances(labels, at.slice(), size).all(|(distance, value)| distance > radius || value == labels[&at]);
        if stays { labels[&at] } else { 0 }
    })
}

#[test]
fn any_shape_blocks_and_radius_give_the_plain_result() {
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let layout = Layout::random(random, 1000);
        let size = layout.voxel_size(random);
        // Many are wider than a block.
        let radius = random.choice([0.0, 1.0, 1.5, 2.0, 3.25, 7.0, 1e6]).unwrap();
        let labels = match random.u8(0..8) {
            0 => zeros(&layout.shape) + 7,
            1 | 2 => random_volume(random, &layout.shape, 0.05, 200),
            _ => random_boxes(random, &layout.shape, 4),
        };
        let mask = random_boxes(random, &layout.shape, 1);
        let stored = Stored::v3(&layout.chunks).dtype(random.choice(["|u1", "<i4", "<u8"]).unwrap());
        let sandbox = Sandbox::with(&labels, &stored);
        sandbox.save("mask.zarr", &mask, &stored);

        let grown = dilate(&labels, radius, &size);
        let shrunk = erode(&labels, radius, &size);
        let added_to =
            |more: &Labels| Zip::from(&labels).and(more).map_collect(|&own, &more| if own == 0 { more } else { own });
        let reopened = dilate(&shrunk, radius, &size);
        for (command, expected) in [
            ("dilate --mask mask.zarr", added_to(&(&grown * binary(&mask)))),
            ("opening", Zip::from(&labels).and(&reopened).map_collect(|&own, &back| if own == back { own } else { 0 })),
            ("closing", added_to(&erode(&grown, radius, &size))),
            ("dilate", grown),
            ("erode", shrunk),
        ] {
            sandbox.ok(&format!(
                "{command} in.zarr out.zarr --overwrite --radius {radius}nm --voxel-size {} --unit nm --block-shape {}",
                list(&size),
                list(&layout.blocks)
            ));
            assert_eq!(sandbox.load("out.zarr/0"), expected, "{command}, seed {seed}");
        }
    }
}

#[test]
fn surroundings_that_do_not_fit_are_read_by_tiles() {
    let mut labels = zeros(&[600, 1500]);
    labels.slice_mut(s![.., ..700]).assign(&random_volume(&mut fastrand::Rng::with_seed(1), &[600, 700], 0.9, 200));
    labels.slice_mut(s![100.., 800..]).fill(9);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[150, 150]));
    for command in ["dilate", "closing", "opening"] {
        sandbox.ok(&format!("{command} in.zarr expected.zarr --radius 220 --overwrite"));
        sandbox.ok_within(&format!("{command} in.zarr out.zarr --radius 220 --overwrite --block-shape 150,150"), 32);
        assert_eq!(sandbox.load("out.zarr/0"), sandbox.load("expected.zarr/0"), "{command}");
    }
}

#[test]
fn a_bare_radius_counts_voxels_whatever_their_size() {
    let mut labels = zeros(&[5, 5, 5]);
    labels[[2, 2, 2]] = 3;
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &labels, &Stored::v3(&[2, 2, 2]), "zyx", &[40.0, 4.0, 4.0], &[0.0; 3]);
    sandbox.ok("dilate in.zarr out.zarr --radius 2");
    assert_eq!(sandbox.load("out.zarr/0"), dilate(&labels, 2.0, &[1.0; 3]));
    sandbox.ok("dilate in.zarr flat.zarr --radius 0,2,2");
    assert_eq!(sandbox.load("flat.zarr/0"), dilate(&labels, 2.0, &[9.0, 1.0, 1.0]));
}

#[test]
fn empty_space_is_skipped() {
    let mut labels = zeros(&[8, 8, 8]);
    labels.slice_mut(s![5.., 5.., 5..]).fill(1);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[8, 8, 8]).with("shape", json!([100_000, 100_000, 100_000])));
    for (command, blocks) in [
        ("dilate --radius 2", 8),
        ("closing --radius 2", 8),
        ("erode --radius 1", 1),
        ("opening --radius 1", 1),
        ("distance --multilabel --max-distance 1", 8),
        ("distance", 1),
        ("split", 1),
        ("watershed --threshold 1 --min-depth 0", 1),
        ("watershed --mask in.zarr --seeds in.zarr", 1),
    ] {
        let report = sandbox.ok(&format!("{command} in.zarr out.zarr --overwrite --chunks 8,8,8 --block-shape 8,8,8"));
        assert_eq!(report["blocks"]["total"], blocks, "{command}");
    }
}

#[test]
fn a_radius_that_makes_no_sense_is_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4, 4]) + 1), &Stored::v3(&[4, 4, 4]));
    for command in ["dilate", "erode", "opening", "closing"] {
        for (radius, message) in [("-1", "negative"), ("nan", "not a length"), ("30nm", "--voxel-size")] {
            sandbox.refuses(&format!("{command} in.zarr out.zarr --radius {radius}"), 2, message);
        }
        sandbox.refuses(&format!("{command} in.zarr out.zarr"), 2, "--radius");
    }
}
