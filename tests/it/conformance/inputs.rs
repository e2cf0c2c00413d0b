//! The volumes that the trials run on. Their values serve as intensities and as ids alike.

use crate::support::*;
use serde_json::json;
use std::fs;

pub const SHAPE: [usize; 3] = [12, 18, 20];
pub const VOXEL_SIZE: [f64; 3] = [2.0, 1.0, 1.0];
const CHUNKS: [usize; 3] = [4, 6, 8];

/// Boxes of a few values that overlap, with specks of background in them, and some chunks that are empty.
pub fn voxels(seed: u64, shape: [usize; 3]) -> Labels {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut voxels = zeros(&shape);
    for _ in 0..40 {
        let [z, y, x] = shape.map(|len| {
            let start = random.usize(0..len * 3 / 4);
            start..len.min(start + random.usize(1..=len / 3))
        });
        voxels.slice_mut(ndarray::s![z, y, x]).fill(random.u64(100..250));
    }
    voxels.mapv_inplace(|value| if random.u8(0..30) == 0 { 0 } else { value });
    voxels
}

pub fn save(sandbox: &Sandbox, name: &str, seed: u64) {
    sandbox.save_image(name, &voxels(seed, SHAPE), &Stored::v3(&CHUNKS), "zyx", &VOXEL_SIZE, &[0.0; 3]);
}

/// Gives an image other voxels, and leaves its group alone.
pub fn rewrite(sandbox: &Sandbox, name: &str, seed: u64) {
    let array = format!("{name}/s0");
    fs::remove_dir_all(sandbox.path(&array)).unwrap();
    sandbox.save(&array, &voxels(seed, SHAPE), &Stored::v3(&CHUNKS));
}

/// A sandbox with `pairs.txt`, which joins each even id to the next.
fn with_pairs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pairs.txt", String::from_iter((100..250).step_by(2).map(|id| format!("{id} {}\n", id + 1))));
    sandbox
}

/// `in.zarr` and `second.zarr`.
pub fn sample(seed: u64) -> Sandbox {
    let sandbox = with_pairs();
    save(&sandbox, "in.zarr", seed);
    save(&sandbox, "second.zarr", 100);
    sandbox
}

/// `in.zarr` is a plate, whose field `A/1/N` has the image of `sample(N)`.
pub fn plate(fields: u64) -> Sandbox {
    let sandbox = with_pairs();
    sandbox.save_plate("in.zarr", fields);
    (0..fields).for_each(|field| save(&sandbox, &format!("in.zarr/A/1/{field}"), field));
    save(&sandbox, "second.zarr", 100);
    sandbox
}

/// As [`sample`], but all of each volume's 64 chunks are stored.
pub fn dense() -> Sandbox {
    let sandbox = with_pairs();
    for (seed, name) in (0..).zip(["in.zarr", "second.zarr"]) {
        let voxels = voxels(seed, [8, 32, 32]).mapv(|value| value.max(1));
        sandbox.save_image(name, &voxels, &Stored::v3(&[2, 8, 8]), "zyx", &VOXEL_SIZE, &[0.0; 3]);
    }
    sandbox
}

/// As [`sample`], but each volume takes 10 MiB in planes. With `has_field`, the second is coarse instead.
pub fn planes(has_field: bool) -> Sandbox {
    let sandbox = with_pairs();
    let mut voxels = zeros(&[40, 256, 256]);
    voxels.slice_mut(ndarray::s![.., 8..;32, 8..;32]).fill(150);
    voxels.slice_mut(ndarray::s![.., 9..;32, 8..;32]).fill(201);
    let stored = Stored::v3(&[1, 256, 256]).dtype("<u4");
    sandbox.save_image("in.zarr", &voxels, &stored, "zyx", &VOXEL_SIZE, &[0.0; 3]);
    match has_field {
        true => save(&sandbox, "second.zarr", 100),
        false => sandbox.save_image("second.zarr", &voxels, &stored, "zyx", &VOXEL_SIZE, &[0.0; 3]),
    }
    sandbox
}

/// As [`sample`], but each volume takes 96 MiB. All chunks are links to one.
pub fn large() -> Sandbox {
    const CHUNK: [usize; 3] = [32, 64, 64];
    const COUNTS: [usize; 3] = [3, 8, 8];
    let sandbox = with_pairs();
    let shape = [0, 1, 2].map(|axis| CHUNK[axis] * COUNTS[axis]);
    let stored = Stored::v3(&CHUNK).dtype("<u4").keys("c", ".").with("shape", json!(shape));
    let mut chunk = zeros(&CHUNK);
    chunk.slice_mut(ndarray::s![..12, ..18, ..20]).assign(&voxels(0, SHAPE));
    for name in ["in.zarr", "second.zarr"] {
        sandbox.save_image(name, &chunk, &stored, "zyx", &VOXEL_SIZE, &[0.0; 3]);
        let file = |(z, y, x)| sandbox.path(&format!("{name}/s0/c.{z}.{y}.{x}"));
        for position in ndarray::indices(COUNTS).into_iter().skip(1) {
            fs::hard_link(file((0, 0, 0)), file(position)).unwrap();
        }
    }
    sandbox
}
