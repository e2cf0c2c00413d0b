//! `watershed` equals one flood of the whole volume, whatever the blocks.

use crate::oracle::{Terrain, binary, count};
use crate::support::*;
use ndarray::{ArrayD, Axis, Dimension, s, stack};
use segtools::{Neighbours, Watershed};
use std::fs;

/// Flat, or with plateaus, or with all heights different, or smooth.
fn random_heights(random: &mut fastrand::Rng, shape: &[usize]) -> Labels {
    match random.u8(0..6) {
        0 => zeros(shape) + 3,
        1 => random_boxes(random, shape, 9),
        2 => random_volume(random, shape, 0.9, 3),
        3 => random_volume(random, shape, 1.0, 120),
        4 => ArrayD::from_shape_simple_fn(shape, || random.u64(0..120)),
        _ => {
            let waves = Vec::from_iter(shape.iter().map(|_| random.f64()));
            let along = |at: &[usize]| at.iter().zip(&waves).map(|(&at, wave)| (at as f64 * wave).sin()).sum::<f64>();
            ArrayD::from_shape_fn(shape, |at| (40.0 + 12.0 * along(at.slice())) as u64)
        }
    }
}

/// Saves heights less 60 where the type allows that, and returns what was taken off.
fn save_heights(sandbox: &Sandbox, heights: &Labels, chunks: &[usize], dtype: &'static str) -> i64 {
    let lowering = if dtype.contains('u') { 0 } else { 60 };
    let bits = heights.mapv(|height| match (dtype, height as i64 - lowering) {
        ("<f4", value) => (value as f32).to_bits().into(),
        ("<f8", value) => (value as f64).to_bits(),
        (_, value) => value as u64,
    });
    sandbox.save("in.zarr", &bits, &Stored::v3(chunks).dtype(dtype));
    lowering
}

#[test]
fn any_shape_blocks_and_connectivity_give_the_plain_flood() {
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let Layout { shape, chunks, blocks } = Layout::random(random, 1400);
        let heights = random_heights(random, &shape);
        let sandbox = Sandbox::new();
        let lowering =
            save_heights(&sandbox, &heights, &chunks, random.choice(["|u1", "<i2", "<f4", "<f8", "<i8"]).unwrap());
        let connectivity = random.usize(1..=shape.len());
        let mut command =
            format!("watershed in.zarr out.zarr --connectivity {connectivity} --block-shape {}", list(&blocks));
        let mut terrain =
            Terrain { heights: heights.mapv(|height| height as f64), zones: zeros(&shape) + 1, connectivity };
        if random.u8(0..3) == 0 {
            terrain.zones = random_volume(random, &shape, 0.8, 1);
            sandbox.save("mask.zarr", &terrain.zones, &Stored::v3(&chunks));
            command += " --mask mask.zarr";
        }
        if random.u8(0..4) == 0 {
            terrain.zones *= &heights.mapv(|height| u64::from(height < 55));
            command += &format!(" --threshold-max {}", 55 - lowering);
        }
        if random.u8(0..3) == 0 {
            terrain.heights *= -1.0;
            command += " --from-peaks";
        }
        let seeds = if random.bool() {
            let depth = random.choice([0.0, 1.0, 2.5, 30.0, 1000.0]).unwrap();
            command += &format!(" --min-depth {depth}");
            terrain.deep_minima(depth)
        } else {
            let density = random.choice([0.004, 0.02, 0.2]).unwrap();
            let seeds = random_volume(random, &shape, density, 60_000);
            sandbox.save("seeds.zarr", &seeds, &Stored::v3(&chunks).dtype("<u2"));
            command += " --seeds seeds.zarr";
            seeds
        };
        let expected = terrain.watershed(&seeds);
        if count(&expected) == 0 {
            sandbox.fails(&command, 1, "no seed lies");
            continue;
        }
        let report = sandbox.ok(&command);
        assert_eq!(sandbox.load("out.zarr/0"), expected, "seed {seed}: {command}");
        assert!(report["objects"].is_null() || report["objects"] == count(&seeds), "seed {seed}");
    }
}

/// A corridor of 1s between walls of 0s, from a corner to the middle.
fn spiral(side: usize) -> Labels {
    let mut corridor = zeros(&[side, side]);
    for inset in (0..side / 2).step_by(2) {
        let far = side - 1 - inset;
        corridor.slice_mut(s![inset, inset.saturating_sub(2)..=far]).fill(1);
        corridor.slice_mut(s![inset..=far, far]).fill(1);
        corridor.slice_mut(s![far, inset..=far]).fill(1);
        corridor.slice_mut(s![(inset + 2).min(far)..=far, inset]).fill(1);
    }
    corridor
}

#[test]
fn a_spiral_that_crosses_the_seams_many_times_is_followed() {
    let corridor = spiral(47);
    let mut seeds = zeros(&[47, 47]);
    seeds[[0, 0]] = 9;
    seeds[[22, 22]] = 4;
    // Walls that the flood may not enter, and walls that it enters last.
    let walled = Terrain { heights: ArrayD::zeros(vec![47, 47]), zones: corridor.clone(), connectivity: 1 };
    let open =
        Terrain { heights: corridor.mapv(|is_in| -(is_in as f64)), zones: &corridor + 1 - &corridor, connectivity: 1 };
    let sandbox = Sandbox::with(&corridor, &Stored::v3(&[5, 4]));
    sandbox.save("seeds.zarr", &seeds, &Stored::v3(&[5, 4]));
    for (terrain, flags) in [(&walled, "--threshold 1"), (&open, "--from-peaks --submit {} --workers 2")] {
        let report =
            sandbox.ok(&format!("watershed in.zarr out.zarr --seeds seeds.zarr --overwrite --block-shape 5,4 {flags}"));
        assert_eq!(sandbox.load("out.zarr/0"), terrain.watershed(&seeds));
        assert!(report["rounds"].as_u64().unwrap() > 100);
    }
    sandbox.ok("watershed in.zarr one.zarr --min-depth 0 --threshold 1 --block-shape 5,4");
    assert_eq!(sandbox.load("one.zarr/0"), corridor);
}

/// Enough blocks for later rounds to be stages of their own.
fn many_blocks() -> (Sandbox, Labels) {
    let heights = random_volume(&mut fastrand::Rng::with_seed(4), &[10, 15, 15], 1.0, 40);
    let terrain = Terrain { heights: heights.mapv(|height| height as f64), zones: binary(&heights), connectivity: 1 };
    (Sandbox::with(&heights, &Stored::v3(&[2, 3, 3])), terrain.watershed(&terrain.deep_minima(12.0)))
}

const IN_MANY_BLOCKS: &str = "watershed in.zarr out.zarr --min-depth 12 --block-shape 2,3,3 --keep-work --overwrite";

#[test]
fn workers_do_the_later_rounds_too() {
    let (sandbox, expected) = many_blocks();
    let report = sandbox.ok(&format!("{IN_MANY_BLOCKS} --submit {{}} --workers 2"));
    assert!(["minima-3", "flood-3", "links-1"].iter().all(|stage| report["seconds"].get(stage).is_some()));
    assert_eq!(sandbox.load("out.zarr/0"), expected);
}

#[test]
fn lost_and_damaged_files_are_made_again() {
    let (sandbox, expected) = many_blocks();
    sandbox.ok(IN_MANY_BLOCKS);
    assert_eq!(sandbox.ok(IN_MANY_BLOCKS)["blocks"]["computed"], 0);
    for folder in ["minima-costs", "flood-costs", "origins", "owners"] {
        let files = sandbox.files(&format!("out.zarr.work/{folder}"));
        files.iter().step_by(7).for_each(|file| fs::remove_file(file).unwrap());
        files.iter().skip(3).step_by(7).for_each(|file| fs::write(file, b"damaged").unwrap());
    }
    assert_ne!(sandbox.ok(IN_MANY_BLOCKS)["blocks"]["computed"], 0);
    assert_eq!(sandbox.load("out.zarr/0"), expected);
}

#[test]
fn nothing_crosses_time_and_nan_stays_dry() {
    let frame = ndarray::array![[1.0_f32, 5.0, f32::NAN, 0.0, f32::INFINITY, f32::NEG_INFINITY]];
    let heights = stack![Axis(0), frame, frame];
    let basins = Watershed::new().axes("tyx").min_depth(1).block_shape([1, 2]).to_array::<u32>(&heights).unwrap();
    assert_eq!(basins, ndarray::array![[[1, 1, 0, 2, 3, 3]], [[4, 4, 0, 5, 6, 6]]].into_dyn());
}

#[test]
fn corners_join_in_any_rank() {
    let heights = ndarray::array![[0_u8, 9], [9, 0]];
    let largest = |neighbours| {
        Watershed::new().min_depth(1).neighbours(neighbours).to_array::<u32>(&heights).unwrap().into_iter().max()
    };
    assert_eq!([Neighbours::Faces, Neighbours::Corners].map(largest), [Some(2), Some(1)]);
}

#[test]
fn seeds_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4]) + 1), &Stored::v3(&[4, 4]));
    sandbox.save("seeds.zarr", &(zeros(&[4, 4]) + 300), &Stored::v3(&[4, 4]).dtype("<u2"));
    sandbox.refuses("watershed in.zarr out.zarr", 2, "--seeds LABELS, or --min-depth");
    sandbox.refuses("watershed in.zarr out.zarr --seeds seeds.zarr --min-depth 1", 2, "only one");
    for depth in ["-1", "nan", "2nm"] {
        sandbox.refuses(&format!("watershed in.zarr out.zarr --min-depth {depth}"), 2, "0 or more");
    }
    sandbox.fails("watershed in.zarr a.zarr --seeds seeds.zarr --exclude-mask in.zarr", 1, "no seed lies");
    sandbox.fails("watershed in.zarr b.zarr --seeds seeds.zarr --dtype uint8", 1, "cannot hold the id 300");
    assert!(!sandbox.path("a.zarr").exists() && !sandbox.path("b.zarr").exists());
}
