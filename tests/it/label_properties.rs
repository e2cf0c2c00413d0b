//! `label` equals a flood fill, whatever the layout.

use crate::oracle::{count, flood_fill, keep_sizes};
use crate::support::*;
use ndarray::Slice;
use segtools::Label;
use serde_json::json;

#[test]
fn any_shape_chunks_blocks_and_threads_give_the_flood_fill() {
    for seed in 0..160 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let axes = random.choice(["zyx", "zyx", "zyx", "yx", "czyx", "tczyx", "tyx", "yxc", "zcyx", "ztycx"]).unwrap();
        let is_spatial = |axis: usize| "zyx".contains(&axes[axis..=axis]);
        let spatial: Vec<usize> = (0..axes.len()).filter(|&axis| is_spatial(axis)).collect();
        let longest = |axis: usize| {
            if !is_spatial(axis) {
                3
            } else if axes[axis..].starts_with('x') && seed % 4 == 0 {
                150
            } else {
                13
            }
        };
        let shape: Vec<usize> = (0..axes.len()).map(|axis| random.usize(1..=longest(axis))).collect();
        let cell = |random: &mut fastrand::Rng, len: usize| random.usize(len.div_ceil(4)..=len + 1);
        let chunks: Vec<usize> = shape.iter().map(|&len| cell(random, len)).collect();
        let density = random.choice([0.0, 0.03, 0.15, 0.3, 0.6, 1.0]).unwrap();
        let mut voxels = random_volume(random, &shape, density, 3);
        let dtype = random.choice(["|u1", "<u2", ">i4", "<u8"]).unwrap();
        let sandbox =
            Sandbox::with(&voxels, &if random.bool() { Stored::v3(&chunks) } else { Stored::v2(&chunks) }.dtype(dtype));

        let connectivity = random.usize(1..=spatial.len());
        let multilabel = random.bool();
        let threshold = random.u64(1..3);
        let mut command =
            format!("label in.zarr out.zarr --axes {axes} --connectivity {connectivity} --threshold {threshold}");
        command += &format!(" --threads {}{}", random.usize(1..5), if multilabel { " --multilabel" } else { "" });
        for (flag, chance) in [("block-shape", 0.9), ("chunks", 0.3)] {
            if random.f64() < chance {
                command += &format!(
                    " --{flag} {}",
                    list(&Vec::from_iter(spatial.iter().map(|&axis| cell(random, shape[axis]))))
                );
            }
        }
        if random.u8(0..4) == 0 {
            let mut ranges = Vec::new();
            for &axis in &spatial {
                let start = random.usize(0..=shape[axis] / 2).min(shape[axis] - 1);
                let end = random.usize(start + 1..=shape[axis]);
                voxels.slice_axis_inplace(ndarray::Axis(axis), Slice::from(start..end));
                ranges.push(format!("{start}:{end}"));
            }
            command += &format!(" --roi {}", ranges.join(","));
        }
        let sizes = if random.bool() { 0..=u64::MAX } else { random.u64(1..4)..=random.u64(4..60) };
        command += &format!(" --min-size {} --max-size {}", sizes.start(), sizes.end());

        let foreground = voxels.mapv(|value| {
            if value < threshold {
                0
            } else if multilabel {
                value
            } else {
                1
            }
        });
        let expected = keep_sizes(&flood_fill(&foreground, axes, connectivity), sizes);
        assert_eq!(sandbox.ok(&command)["objects"], json!(count(&expected)), "seed {seed}: {command}");
        assert_eq!(sandbox.load("out.zarr/0"), expected, "seed {seed}: {command}");
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
    }
}

#[test]
fn arrays_in_memory_give_the_flood_fill() {
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let axes = random.choice(["zyx", "zyx", "czyx", "zyxc"]).unwrap();
        let shape: Vec<usize> = axes.chars().map(|axis| random.usize(1..if axis == 'c' { 3 } else { 12 })).collect();
        let density = random.f64();
        let mut voxels = random_volume(random, &shape, density, 2);
        if random.bool() {
            voxels.invert_axis(ndarray::Axis(1));
        }
        let connectivity = random.u8(1..=3);
        let block = [(); 3].map(|()| random.u64(1..6));
        let label = Label::new().multilabel(true).axes(axes).connectivity(connectivity).block_shape(block).threads(2);
        assert_eq!(
            label.to_array::<u64>(&voxels).unwrap(),
            flood_fill(&voxels, axes, connectivity.into()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_very_wide_array_in_memory_gives_the_flood_fill() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(0), &[2, 140_000], 0.7, 1);
    for label in [Label::new(), Label::new().block_shape([2, 140_000])] {
        assert_eq!(label.to_array::<u64>(&voxels).unwrap(), flood_fill(&voxels, "yx", 2));
    }
}

#[test]
fn every_codec_type_and_sharding_stores_the_same_labels() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(1), &[9, 20, 21], 0.04, 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 8, 8]));
    let expected = flood_fill(&voxels, "zyx", 3);
    for codec in ["zstd", "blosc", "gzip", "none"] {
        for layout in [
            "",
            "--shards 8,8,16",
            "--dtype uint8",
            "--dtype int16 --zarr-format 2",
            "--dtype uint64 --shards 8,16,16",
            "--chunks 3,5,7 --shards 6,5,21",
        ] {
            sandbox.ok(&format!("label in.zarr out.zarr --overwrite --block-shape 4,8,8 --codec {codec} {layout}"));
            assert_eq!(sandbox.load("out.zarr/0"), expected, "{codec} {layout}");
        }
    }
}
