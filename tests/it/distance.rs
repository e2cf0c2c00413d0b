//! `distance` between labels, within a limit, and on wide volumes.

use crate::oracle::{binary, distance_to_other};
use crate::support::*;
use ndarray::{Zip, s};
use serde_json::json;

#[test]
fn any_shape_blocks_and_limit_give_the_plain_distance() {
    let mut ways = std::collections::BTreeSet::new();
    for seed in 0..80 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let layout = Layout::random(random, 1000);
        let size = layout.voxel_size(random);
        let labels = if random.bool() {
            random_boxes(random, &layout.shape, 3)
        } else {
            random_volume(random, &layout.shape, 0.9, 2)
        };
        let is_multilabel = random.u8(0..4) > 0;
        let is_signed = random.u8(0..3) == 0;
        let limit = random.choice([1.0, 1.75, 4.0, f64::INFINITY]).unwrap();
        let mut command = format!("distance in.zarr out.zarr --voxel-size {}", list(&size));
        for (is_given, flag) in [
            (is_multilabel, "--multilabel".to_owned()),
            (is_signed, "--signed".to_owned()),
            (limit.is_finite(), format!("--max-distance {limit}")),
            (random.u8(0..4) > 0, format!("--block-shape {}", list(&layout.blocks))),
        ] {
            command += &if is_given { format!(" {flag}") } else { String::new() };
        }
        let sandbox = Sandbox::with(&labels, &Stored::v3(&layout.chunks));
        ways.insert(sandbox.ok(&command)["seconds"].get("columns").is_some());

        let depths = distance_to_other(&if is_multilabel { labels.clone() } else { binary(&labels) }, &size);
        let expected = Zip::from(&depths).and(&labels).map_collect(|depth, &label| match (label, is_signed) {
            (0, false) => 0.0,
            (1.., true) => -depth.min(limit) as f32,
            _ => depth.min(limit) as f32,
        });
        assert_eq!(sandbox.load("out.zarr/0").mapv(|bits| f32::from_bits(bits as u32)), expected, "{command}, {seed}");
    }
    assert_eq!(ways.len(), 2, "both the passes and the halo must be tried");
}

#[test]
fn islands_of_chunks_give_the_same_as_a_whole_volume() {
    for seed in 0..12 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut labels = zeros(&[36, 54, 54]);
        for _ in 0..3 {
            // They end where chunks do, and some at the volume's border.
            let [z, y, x] = [(2, 17), (3, 17), (3, 17)].map(|(len, last)| {
                let first = random.choice([0, 1, 8, 9, last - 1]).unwrap();
                first * len..(first + random.usize(1..=2)) * len
            });
            labels.slice_mut(s![z, y, x]).fill(random.u64(1..3));
        }
        let sandbox = Sandbox::with(&labels, &Stored::v3(&[2, 3, 3]));
        sandbox.save("whole.zarr", &labels, &Stored::v3(&[36, 54, 54]));
        let flags = ["", "--multilabel --voxel-size 9,1,2", "--multilabel --block-shape 2,3,3"][seed as usize % 3];
        sandbox.ok(&format!("distance in.zarr out.zarr {flags}"));
        sandbox.ok(&format!("distance whole.zarr expected.zarr {flags}"));
        assert_eq!(sandbox.load("out.zarr/0"), sandbox.load("expected.zarr/0"), "seed {seed}");
    }
}

#[test]
fn thin_cells_share_their_files() {
    let labels = random_boxes(&mut fastrand::Rng::with_seed(1), &[4, 60, 60], 3);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[4, 30, 30]));
    sandbox.ok("distance in.zarr plain.zarr --signed");
    for (name, flags) in [("here", ""), ("workers", "--submit {} --workers 2")] {
        sandbox.ok(&format!("distance in.zarr {name}.zarr --signed --block-shape 1,2,2 --keep-work {flags}"));
        assert_eq!(sandbox.load(&format!("{name}.zarr/0")), sandbox.load("plain.zarr/0"));
    }
    assert!(sandbox.files("here.zarr.work").len() < 40);
}

#[test]
fn a_wide_and_nearly_empty_volume_takes_few_files() {
    let mut labels = zeros(&[4, 64, 64]);
    labels.slice_mut(s![.., 10..20, 10..30]).fill(1);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[4, 64, 64]).with("shape", json!([4, 8192, 8192])));
    sandbox.ok_within("distance in.zarr out.zarr --keep-work", 64);
    assert!(sandbox.files("out.zarr.work").len() < 60);
    sandbox.ok("convert out.zarr corner.zarr --roi :,:64,:64");
    sandbox.ok("distance in.zarr small.zarr --roi :,:64,:64");
    assert_eq!(sandbox.load("corner.zarr/0"), sandbox.load("small.zarr/0"));
}
