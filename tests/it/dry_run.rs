//! `--dry-run` against the run itself. How near its time comes is for the benchmarks.

use crate::server::Server;
use crate::support::*;
use ndarray::s;
use serde_json::{Value, json};

const SHAPE: [usize; 3] = [64, 96, 160];
const BLOCKS: &str = "--block-shape 16,16,16 --threads 2";

/// 240 chunks with 3,000 small boxes, of which many lie across the chunks' faces.
fn boxes() -> Sandbox {
    let mut random = fastrand::Rng::with_seed(0);
    let mut voxels = zeros(&SHAPE);
    for _ in 0..3000 {
        let [z, y, x] = SHAPE.map(|len| random.usize(0..len - 3));
        voxels.slice_mut(s![z..z + 3, y..y + 3, x..x + 3]).fill(random.u64(100..250));
    }
    Sandbox::with(&voxels, &Stored::v3(&[16; 3]))
}

#[track_caller]
fn assert_within(factor: f64, estimate: &Value, name: &str, real: u64) {
    let ratio = estimate[name].as_f64().unwrap() / real as f64;
    assert!((1.0 / factor..=factor).contains(&ratio), "{name} is {real}, and the estimate {estimate}");
}

#[test]
fn sizes_files_and_objects_are_near_the_real_ones() {
    let sandbox = boxes();
    let commands = [
        ("label in.zarr labels.zarr", "labels.zarr"),
        ("label in.zarr shards.zarr --shards 32,96,80 --threshold otsu", "shards.zarr"),
        ("measure labels.zarr objects.csv", "objects.csv"),
        ("measure labels.zarr objects.parquet --where voxels>27", "objects.parquet"),
        ("dilate labels.zarr grown.zarr --radius 1 --num-levels 3", "grown.zarr"),
        ("smooth in.zarr smooth.zarr --sigma 1", "smooth.zarr"),
        ("distance in.zarr distance.zarr", "distance.zarr"),
        ("label in.zarr labels.tif", "labels.tif"),
        ("split labels.zarr split.zarr", "split.zarr"),
    ];
    for (command, output) in commands {
        let command = format!("{command} {BLOCKS} --work job --keep-work");
        let dry = sandbox.ok(&format!("{command} --dry-run"));
        assert!(dry["sampled"].as_f64().unwrap() < 0.15, "{command}: {dry}");
        let estimate = &dry["estimate"];
        let report = sandbox.ok(&command);
        assert_within(2.0, estimate, "output_bytes", sandbox.bytes(output));
        assert_within(1.5, estimate, "output_files", sandbox.files(output).len() as u64);
        assert_within(2.0, estimate, "work_bytes", sandbox.bytes("job"));
        assert_within(2.0, estimate, "work_files", sandbox.files("job").len() as u64);
        match report["objects"].as_u64() {
            Some(objects) => assert_within(1.7, estimate, "objects", objects),
            None => assert!(estimate["objects"].is_null()),
        }
        sandbox.ok("cleanup job");
    }
}

#[test]
fn only_the_sample_is_read_even_with_a_halo() {
    let sandbox = boxes();
    let server = Server::start(&sandbox, 1);
    sandbox.ok(&format!("smooth {}/in.zarr out.zarr --sigma 2 {BLOCKS} --dry-run", server.url));
    assert_eq!(server.fetches()["in.zarr"].counts.len(), 16);
}

#[test]
fn empty_space_costs_nothing() {
    let mut voxels = zeros(&SHAPE);
    voxels.slice_mut(s![..16;2, ..;2, ..;2]).fill(1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[16; 3]));
    let estimate = sandbox.ok(&format!("label in.zarr out.zarr {BLOCKS} --dry-run"))["estimate"].take();
    assert_eq!(estimate["output_files"], 60 + 2);
}

#[test]
fn an_empty_volume_and_a_whole_tiff_are_estimated_too() {
    let sandbox = Sandbox::with(&array(&[2, 3], &[1, 0, 1, 0, 0, 0]), &Stored::v3(&[2, 3]));
    sandbox.save("empty.zarr", &zeros(&[0, 8, 8]), &Stored::v3(&[4; 3]));
    for command in ["label", "convert", "filter", "distance", "dilate --radius 1", "smooth --sigma 1"] {
        assert_eq!(sandbox.ok(&format!("{command} empty.zarr out.zarr --dry-run"))["estimate"]["output_files"], 2);
    }
    let estimate = sandbox.ok("label in.zarr out.tif --dry-run")["estimate"].take();
    sandbox.ok("label in.zarr out.tif");
    assert_eq!(estimate["output_bytes"], sandbox.bytes("out.tif"));
}

#[test]
fn it_refuses_what_the_run_would_and_leaves_earlier_work_alone() {
    let sandbox = boxes();
    sandbox.ok("label in.zarr --work job --no-merge --threshold 120");
    sandbox.ok("merge job out.zarr");
    sandbox.refuses("label in.zarr out.zarr --dry-run", 1, "--overwrite");
    sandbox.refuses("label in.zarr in.zarr --overwrite --dry-run", 1, "input");
    sandbox.refuses("label in.zarr other.zarr --work job --threshold 130 --dry-run", 1, "--restart");
    sandbox.refuses("label in.zarr other.zarr --threshold high --dry-run", 2, "--threshold");
    sandbox.refuses("label in.zarr other.zarr --memory 15M --dry-run", 1, "--memory");

    let before = sandbox.snapshot();
    sandbox.ok("label in.zarr out.zarr --work job --threshold 130 --restart --overwrite --dry-run");
    sandbox.ok("label in.zarr new/folder/out.zarr --dry-run");
    let shown = sandbox.run("measure out.zarr - --dry-run --quiet").stdout;
    assert!(shown.starts_with("dry run") && !shown.contains("label,"), "{shown}");
    assert!(before == sandbox.snapshot());
}

#[test]
fn it_warns_of_what_only_the_whole_run_would_run_into() {
    let sandbox = boxes();
    let outcome = sandbox.run(&format!("label in.zarr out.zarr --dtype uint8 {BLOCKS} --dry-run"));
    assert!(outcome.status == 0 && outcome.stderr.contains("pass a wider --dtype"), "{}", outcome.stderr);
    let outcome = sandbox.run(&format!("distance in.zarr out.zarr --signed {BLOCKS} --dry-run"));
    assert!(outcome.stderr.contains("may be far larger"), "{}", outcome.stderr);
    assert_eq!(
        sandbox.ok(&format!("filter in.zarr out.zarr --largest 3 {BLOCKS} --dry-run"))["estimate"]["objects"],
        3
    );

    // All chunks are one checkerboard, so that a million objects lie on the blocks' faces.
    let chunk = Labels::from_shape_fn(vec![4, 16, 16], |at| (at[0] + at[1] + at[2]) as u64 % 2);
    let stored = Stored::v3(&[4, 16, 16]).keys("c", ".").with("shape", json!([4 * 4096, 16, 16]));
    sandbox.save("board.zarr", &chunk, &stored);
    for z in 1..4096 {
        std::fs::hard_link(sandbox.path("board.zarr/c.0.0.0"), sandbox.path(&format!("board.zarr/c.{z}.0.0"))).unwrap();
    }
    let command = "label board.zarr out.zarr --connectivity 1 --block-shape 4,16,16 --threads 2 --memory 32M";
    let outcome = sandbox.run(&format!("{command} --dry-run"));
    assert!(outcome.status == 0 && outcome.stderr.contains("joining all the blocks needs"), "{}", outcome.stderr);
}

#[test]
fn the_memory_is_enough_for_the_run() {
    let sandbox = boxes();
    let command = "label in.zarr out.zarr --table out.csv --threads 2";
    let bytes = sandbox.ok(&format!("{command} --dry-run"))["estimate"]["peak_memory"].as_u64().unwrap();
    sandbox.ok_within(command, bytes.div_ceil(1 << 20));
}

#[test]
fn a_plate_is_estimated_from_some_of_its_fields() {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate.zarr", 24);
    for field in 0..24 {
        let voxels = array(&[2, 4], &[1, 0, 1, 0, 0, 0, 0, 0]);
        sandbox.save_image(
            &format!("plate.zarr/A/1/{field}"),
            &voxels,
            &Stored::v3(&[2, 4]),
            "yx",
            &[1.0; 2],
            &[0.0; 2],
        );
    }
    let estimate = segtools::Label::new().threads(2).estimate_plate(sandbox.path("plate.zarr"), "spots").unwrap();
    assert_eq!((estimate.objects, estimate.output_files), (Some(48), 24 * 3));
    assert_eq!(sandbox.names(), ["plate.zarr"]);
}
