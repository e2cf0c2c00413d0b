//! `smooth` and `label --smooth`. The Python suite compares their bits with SciPy's.

use crate::oracle::flood_fill;
use crate::support::*;
use ndarray::{ArrayD, Dimension};

/// The whole weighted sum for each voxel, without passes, and with the array mirrored at its ends.
fn gaussian(voxels: &Labels, sigma: &[f64]) -> ArrayD<f64> {
    let radii = Vec::from_iter(sigma.iter().map(|sigma| (4.0 * sigma + 0.5) as usize));
    let window = Vec::from_iter(radii.iter().map(|radius| 2 * radius + 1));
    ArrayD::from_shape_fn(voxels.shape(), |centre| {
        let mut sum = 0.0;
        let mut total = 0.0;
        for offset in ndarray::indices(&window[..]) {
            let mut weight = 1.0;
            let mut at = centre.slice().to_vec();
            for axis in (0..at.len()).filter(|&axis| radii[axis] > 0) {
                let step = offset[axis] as i64 - radii[axis] as i64;
                let period = 2 * voxels.shape()[axis] as i64;
                let index = (at[axis] as i64 + step).rem_euclid(period);
                at[axis] = index.min(period - 1 - index) as usize;
                weight *= (-0.5 * (step as f64 / sigma[axis]).powi(2)).exp();
            }
            sum += weight * voxels[&at[..]] as f64;
            total += weight;
        }
        sum / total
    })
}

fn floats(sandbox: &Sandbox, name: &str) -> ArrayD<f64> {
    sandbox.load(name).mapv(|bits| f32::from_bits(bits as u32).into())
}

#[test]
fn any_shape_chunks_and_sigma_give_the_weighted_sums_and_their_objects() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let shape = Vec::from_iter((0..random.usize(2..=3)).map(|_| random.usize(1..12)));
        let [chunks, blocks] = [(); 2].map(|()| Vec::from_iter(shape.iter().map(|_| random.usize(2..8))));
        let sigma = Vec::from_iter(shape.iter().map(|_| random.choice([0.0, 0.3, 0.7, 1.2]).unwrap()));
        // Sparse volumes have chunks that are not stored, and that smoothing reaches into.
        let density = random.choice([0.01, 0.4]).unwrap();
        let voxels = random_volume(&mut random, &shape, density, 255);
        let sandbox = Sandbox::with(&voxels, &Stored::v3(&chunks));
        let lengths = Vec::from_iter(sigma.iter().map(f64::to_string)).join(",");

        sandbox.ok(&format!("smooth in.zarr smooth.zarr --sigma {lengths} --block-shape {}", list(&blocks)));
        let smoothed = floats(&sandbox, "smooth.zarr/0");
        let errors = &smoothed - gaussian(&voxels, &sigma);
        assert!(errors.iter().all(|error| error.abs() < 1e-4), "seed {seed}");

        sandbox
            .ok(&format!("label in.zarr out.zarr --smooth {lengths} --threshold 2.5 --block-shape {}", list(&blocks)));
        let expected =
            flood_fill(&smoothed.mapv(|value| u64::from(value >= 2.5)), &"zyx"[3 - shape.len()..], shape.len());
        assert_eq!(sandbox.load("out.zarr/0"), expected, "seed {seed}");
    }
}

#[test]
fn a_physical_sigma_follows_each_axis_and_leaves_channels_apart() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(1), &[2, 5, 9, 9], 0.3, 255);
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[2, 4, 4, 4]), "czyx", &[1.0, 32.0, 16.0, 16.0], &[0.0; 4]);
    sandbox.ok("smooth in.zarr out.zarr --sigma 0.016um");
    let errors = floats(&sandbox, "out.zarr/0") - gaussian(&voxels, &[0.0, 0.5, 1.0, 1.0]);
    assert!(errors.iter().all(|error| error.abs() < 1e-4));
}

#[test]
fn a_sigma_that_makes_no_sense_is_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4, 4]) + 1), &Stored::v3(&[4, 4, 4]));
    for (sigma, message) in [
        ("-1", "negative"),
        ("1,-2,1", "negative"),
        ("1e9", "limit of 256 voxels"),
        ("nan", "not a length"),
        ("inf", "not a length"),
        ("wide", "not a length"),
        ("2um2", "not a length"),
        ("1,2", "one value for each spatial axis"),
        ("16nm", "--voxel-size"),
    ] {
        sandbox.refuses(&format!("smooth in.zarr out.zarr --sigma {sigma}"), 2, message);
        sandbox.refuses(&format!("label in.zarr out.zarr --threshold 1 --smooth {sigma}"), 2, message);
    }
    sandbox.refuses("smooth in.zarr out.zarr", 2, "--sigma");
    sandbox.refuses("smooth in.zarr out.zarr --sigma 1 --dtype uint8", 2, "float32");
    sandbox.refuses("label in.zarr out.zarr --smooth 1 --multilabel", 2, "--multilabel");
}

#[test]
fn another_sigma_is_not_resumed() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4, 4]) + 1), &Stored::v3(&[4, 4, 4]));
    sandbox.ok("label in.zarr --no-merge --work job --smooth 1");
    sandbox.refuses("label in.zarr out.zarr --work job --smooth 2", 1, "--smooth was");
    sandbox.refuses("label in.zarr out.zarr --work job", 1, "--smooth was");
}

#[test]
fn the_memory_that_a_wide_halo_asks_for_is_enough() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(2), &[2, 600, 600], 0.5, 255);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[2, 300, 300]).dtype("<u8"));
    for command in ["smooth in.zarr a.zarr --sigma 0,0,30", "label in.zarr b.zarr --threshold 60 --smooth 0,0,30"] {
        let refusal = sandbox.run(&format!("{command} --memory 17M")).stderr;
        let (_, remedy) = refusal.split_once("pass --memory ").expect(&refusal);
        sandbox.ok(&format!("{command} --memory {}", remedy.split(',').next().unwrap()));
    }
}
