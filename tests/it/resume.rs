//! Interrupted and damaged runs.

use crate::command_line::CancelAt;
use crate::oracle::{flood_fill, keep_sizes};
use crate::support::*;
use serde_json::json;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Instant;

const BLOCKS: &str = "label in.zarr --work job --no-merge --block-shape 4,4,4";
const LABEL: &str = "label in.zarr out.zarr --work job --block-shape 4,4,4";

/// 27 blocks, and their labels.
pub fn sample() -> (Sandbox, Labels) {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(5), &[12, 12, 12], 0.15, 1);
    (Sandbox::with(&voxels, &Stored::v3(&[4, 4, 4])), flood_fill(&voxels, "zyx", 3))
}

#[test]
fn after_a_damaged_chunk_is_repaired_only_the_rest_is_done() {
    for kept in [0, 32] {
        let (sandbox, expected) = sample();
        let whole = fs::read(sandbox.path("in.zarr/c/2/0/0")).unwrap();
        sandbox.write("in.zarr/c/2/0/0", &whole[..kept]);
        sandbox.fails(&format!("{LABEL} --threads 1"), 1, "in.zarr/c/2/0/0");
        assert_eq!(sandbox.ok("status job")["stages"], json!([{"name": "blocks", "done": 18, "total": 27}]));
        sandbox.fails("merge job out.zarr", 1, "incomplete");
        sandbox.write("in.zarr/c/2/0/0", whole);
        assert_eq!(sandbox.ok(LABEL)["blocks"], json!({"total": 27, "computed": 9, "reused": 18}));
        assert_eq!(sandbox.load("out.zarr/0"), expected);
    }
}

#[test]
fn blocks_whose_chunks_changed_are_redone() {
    let (sandbox, _) = sample();
    sandbox.ok(BLOCKS);
    sandbox.write("in.zarr/c/1/1/1", [1; 64]);
    fs::remove_file(sandbox.path("in.zarr/c/0/0/1")).unwrap();
    assert_eq!(sandbox.ok(BLOCKS)["blocks"], json!({"total": 26, "computed": 1, "reused": 25}));
    sandbox.ok("merge job out.zarr");
    assert_eq!(sandbox.load("out.zarr/0"), flood_fill(&sandbox.load("in.zarr"), "zyx", 3));
}

#[test]
fn other_options_are_refused_by_name_unless_restarting() {
    let (sandbox, _) = sample();
    sandbox.ok(BLOCKS);
    sandbox.refuses(&format!("{LABEL} --threshold 1"), 1, "--threshold was not given, and is now 1");
    sandbox.refuses(&format!("{LABEL} --connectivity 6"), 1, "--connectivity was 3");
    sandbox.refuses("label in.zarr out.zarr --work job --block-shape 6,6,6", 1, "--block-shape 4,4,4");
    sandbox.refuses("measure in.zarr out.csv --work job", 1, "the command was");
    assert_eq!(sandbox.ok("label in.zarr --no-merge --work job --threads 3 --memory 64M")["blocks"]["reused"], 27);
    assert_eq!(sandbox.ok(&format!("{LABEL} --connectivity 6 --restart"))["blocks"]["reused"], 0);
    assert_eq!(sandbox.load("out.zarr/0"), flood_fill(&sandbox.load("in.zarr"), "zyx", 1));
}

#[cfg(unix)]
#[test]
fn a_failed_write_marks_nothing_done_and_leaves_no_output() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(6), &[400, 400], 0.4, 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[400, 400]));
    let output = sandbox.run_on_full_disk("label in.zarr out.zarr", 16);
    assert!(output.status.code() == Some(1) && String::from_utf8(output.stderr).unwrap().contains("free some space"));
    assert_eq!(sandbox.names(), ["in.zarr", "out.zarr.work"]);
    assert_eq!(sandbox.ok("label in.zarr out.zarr")["blocks"]["reused"], 0);
    assert_eq!(sandbox.load("out.zarr/0"), flood_fill(&voxels, "yx", 2));
}

#[test]
fn a_run_interrupted_while_writing_can_take_another_size() {
    let (sandbox, expected) = sample();
    let label = segtools::Label::new()
        .block_shape([4, 4, 4])
        .work(sandbox.path("job"))
        .observer(Arc::new(CancelAt("write", Mutex::default())));
    label.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap_err();
    assert!(!sandbox.files("job/staging").is_empty());
    assert_eq!(sandbox.ok(&format!("{LABEL} --min-size 400"))["blocks"]["reused"], 27);
    assert_eq!(sandbox.load("out.zarr/0"), keep_sizes(&expected, 400..=u64::MAX));
}

#[test]
fn a_published_output_is_replaced_only_by_the_same_request() {
    let (sandbox, _) = sample();
    let label = segtools::Label::new().observer(Arc::new(CancelAt("cleanup", Mutex::default())));
    label.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap_err();
    sandbox.refuses("label in.zarr out.zarr --min-size 5", 1, "--overwrite");
    sandbox.ok("label in.zarr out.zarr");
}

#[test]
fn a_published_output_is_redone_when_its_file_of_ids_changed() {
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 2, 3]), &Stored::v3(&[1, 3]));
    sandbox.write("ids.txt", "1");
    let observer = Arc::new(CancelAt("cleanup", Mutex::default()));
    let filter = segtools::Filter::new().keep_ids(sandbox.path("ids.txt")).observer(observer);
    filter.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap_err();
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 3], &[1, 0, 0]));
    sandbox.write("ids.txt", "2 3");
    sandbox.ok("filter in.zarr out.zarr --keep-ids ids.txt");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 3], &[0, 2, 3]));
}

#[test]
fn a_rerun_with_too_little_memory_keeps_the_finished_blocks() {
    let sandbox = Sandbox::with(&(zeros(&[32, 32, 64]) + 1), &Stored::v3(&[32, 32, 32]));
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 32,32,32");
    sandbox.write("in.zarr/c/0/0/1", [2; 32 * 32 * 32]);
    sandbox.fails("label in.zarr --no-merge --work job --memory 15M", 1, "pass --memory");
    assert_eq!(sandbox.ok("label in.zarr --no-merge --work job")["blocks"]["reused"], 1);
}

#[test]
fn an_array_in_memory_discards_no_other_job() {
    let (sandbox, voxels) = sample();
    sandbox.ok(BLOCKS);
    let error = segtools::Label::new().work(sandbox.path("job")).run(&voxels, sandbox.path("out.zarr")).unwrap_err();
    assert_eq!(error.kind(), segtools::ErrorKind::Refused);
    assert_eq!(sandbox.ok(BLOCKS)["blocks"]["reused"], 27);
}

#[test]
fn coarser_levels_lose_the_chunks_of_data_that_is_gone() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4, 4]) + 9), &Stored::v3(&[4, 4, 4]));
    let convert = segtools::Convert::new().num_levels(3).observer(Arc::new(CancelAt("level2", Mutex::default())));
    convert.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap_err();
    sandbox.write("in.zarr/c/0/0/0", [0; 64]);
    sandbox.ok("convert in.zarr out.zarr --num-levels 3");
    assert_eq!(sandbox.load("out.zarr/1"), zeros(&[2, 2, 2]));
}

/// An image of 8 voxels, whose `pyramid` of 3 levels was interrupted once it had added `s1`.
fn half_a_pyramid() -> Sandbox {
    let sandbox = Sandbox::new();
    let voxels = array(&[1, 8], &[2, 4, 0, 0, 0, 0, 0, 0]);
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[1, 8]), "yx", &[1.0; 2], &[0.0; 2]);
    let observer = Arc::new(CancelAt("level2", Mutex::default()));
    segtools::Pyramid::new().num_levels(3).observer(observer).run(sandbox.path("in.zarr")).unwrap_err();
    assert_eq!(sandbox.load("in.zarr/s1"), array(&[1, 4], &[3, 0, 0, 0]));
    sandbox
}

#[test]
fn restarting_a_pyramid_discards_the_levels_that_it_had_added() {
    let sandbox = half_a_pyramid();
    sandbox.write("in.zarr/s0/c/0/0", [0, 0, 0, 0, 8, 8, 8, 8]);
    sandbox.ok("pyramid in.zarr --num-levels 3 --restart");
    assert_eq!(sandbox.load("in.zarr/s1"), array(&[1, 4], &[0, 0, 8, 8]));
    assert_eq!(sandbox.load("in.zarr/s2"), array(&[1, 2], &[0, 8]));

    let sandbox = half_a_pyramid();
    sandbox.ok("pyramid in.zarr --num-levels 3 --method mode --restart");
    assert_eq!(sandbox.load("in.zarr/s1"), array(&[1, 4], &[2, 0, 0, 0]));
}

#[test]
fn an_image_that_was_written_anew_keeps_its_own_levels() {
    let sandbox = half_a_pyramid();
    sandbox.save("new.zarr", &array(&[1, 8], &[0, 0, 0, 0, 8, 8, 8, 8]), &Stored::v3(&[1, 8]));
    sandbox.ok("convert new.zarr in.zarr --num-levels 2 --overwrite --work other");
    sandbox.refuses("pyramid in.zarr --num-levels 3", 1, "pass --restart");
    sandbox.ok("pyramid in.zarr --num-levels 3 --restart");
    assert_eq!(sandbox.load("in.zarr/2"), array(&[1, 2], &[0, 8]));
}

#[test]
fn a_lost_temporary_chunk_is_named_and_then_redone() {
    let (sandbox, expected) = sample();
    sandbox.ok(BLOCKS);
    fs::remove_file(sandbox.path("job/blocks.zarr/c/1/2/0")).unwrap();
    sandbox.fails("merge job out.zarr", 1, "blocks.zarr/c/1/2/0");
    assert!(!sandbox.path("out.zarr").exists());
    assert_eq!(sandbox.ok(LABEL)["blocks"]["computed"], 1);
    assert_eq!(sandbox.load("out.zarr/0"), expected);
}

/// Cuts one file of the folder `job` short, overwrites its end, or changes a digit. Returns which file it was.
fn damage_a_file(sandbox: &Sandbox, seed: u64) -> PathBuf {
    let mut random = fastrand::Rng::with_seed(seed);
    // Most files are chunks, so most seeds leave those out.
    let files = sandbox
        .files("job")
        .into_iter()
        .filter(|file| seed.is_multiple_of(8) || !with_slashes(file.display()).contains("/c/"));
    let file = random.choice(Vec::from_iter(files)).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    let at = random.usize(0..bytes.len());
    match seed % 4 {
        0 => bytes.truncate(at),
        1 => random.fill(&mut bytes[at..]),
        _ => {
            if let Some(digit) = bytes[at..].iter_mut().find(|byte| byte.is_ascii_digit()) {
                *digit = random.u8(b'0'..=b'9');
            }
        }
    }
    fs::write(&file, bytes).unwrap();
    file
}

#[test]
fn damage_to_any_file_gives_a_redo_or_an_error_whose_remedy_works() {
    for seed in 0..80 {
        let (sandbox, expected) = sample();
        sandbox.ok("label in.zarr first.zarr --work job --block-shape 4,4,4 --keep-work");
        let file = damage_a_file(&sandbox, seed);
        let attempt = |command: &str| {
            let outcome = sandbox.run(command);
            assert!(
                outcome.status == 0 || outcome.status == 1 && outcome.stderr.contains("error: "),
                "seed {seed}: {}",
                outcome.stderr
            );
            assert!(
                !sandbox.path("out.zarr").exists() || sandbox.load("out.zarr/0") == expected,
                "seed {seed}: {file:?}"
            );
            outcome
        };
        attempt("status job");
        attempt("merge job out.zarr");

        let label = format!("{LABEL} --overwrite");
        let mut outcome = attempt(&label);
        if outcome.status != 0 && outcome.stderr.contains("--restart") {
            outcome = attempt(&format!("{label} --restart"));
        } else if outcome.status != 0 && outcome.stderr.contains("again") {
            outcome = attempt(&label);
        }
        assert_eq!(outcome.status, 0, "seed {seed}: no recovery from damage to {file:?}: {}", outcome.stderr);
        assert_eq!(sandbox.load("out.zarr/0"), expected, "seed {seed}: {file:?}");
        assert!(!sandbox.path("job").exists(), "seed {seed}: {file:?}");
    }
}

#[test]
fn two_runs_cannot_share_a_folder() {
    struct Intruder(Arc<Sandbox>);
    impl segtools::Observer for Intruder {
        fn stage_started(&self, name: &str, _: Option<u64>) {
            if name == "merge" {
                self.0.fails(LABEL, 1, "in use");
                self.0.fails("cleanup job", 1, "in use");
                assert!(self.0.ok("status job")["running"].is_string());
            }
        }
    }
    let (sandbox, expected) = sample();
    let sandbox = Arc::new(sandbox);
    let label = segtools::Label::new()
        .block_shape([4, 4, 4])
        .work(sandbox.path("job"))
        .observer(Arc::new(Intruder(sandbox.clone())));
    assert!(label.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap().seconds.contains_key("merge"));
    assert_eq!(sandbox.load("out.zarr/0"), expected);
}

#[test]
fn a_rerun_finishes_a_cleanup_that_had_parked_its_marker() {
    for is_folder_gone in [false, true] {
        let (sandbox, expected) = sample();
        let label = segtools::Label::new().observer(Arc::new(CancelAt("cleanup", Mutex::default())));
        label.run(sandbox.path("in.zarr"), sandbox.path("out.zarr")).unwrap_err();
        let work = sandbox.path("out.zarr.work");
        fs::rename(work.join("segtools-work.json"), sandbox.path("out.zarr.work.segtools-done")).unwrap();
        fs::remove_dir_all(&work).unwrap();
        if !is_folder_gone {
            fs::create_dir(&work).unwrap();
        }
        sandbox.ok("label in.zarr out.zarr");
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
        assert_eq!(sandbox.load("out.zarr/0"), expected);
    }
}

/// `SEGTOOLS_KILLS=100` runs the full test.
#[test]
fn killed_at_any_moment_it_resumes_to_the_exact_result() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(7), &[24, 32, 32], 0.15, 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 4, 8]));
    let expected = flood_fill(&voxels, "zyx", 3);
    let command = "label in.zarr out.zarr --block-shape 4,4,8 --table out.csv --quiet";
    let started = Instant::now();
    sandbox.ok(command);
    let whole_run = started.elapsed();
    let table = fs::read(sandbox.path("out.csv")).unwrap();
    let names_at_the_end = ["in.zarr", "out.csv", "out.zarr"];
    for seed in 0..std::env::var("SEGTOOLS_KILLS").map_or(16, |count| count.parse().unwrap()) {
        fs::remove_dir_all(sandbox.path("out.zarr")).and(fs::remove_file(sandbox.path("out.csv"))).unwrap();
        let mut child = sandbox.command(command).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_run.mul_f64(1.1 * fastrand::Rng::with_seed(seed).f64()));
        child.kill().and(child.wait()).unwrap();
        let is_published = sandbox.path("out.zarr").exists();
        let is_marked = sandbox.path("out.zarr.work/segtools-work.json").exists();
        assert!(!is_published || sandbox.load("out.zarr/0") == expected, "seed {seed}");
        // A run that left only its results had ended, and would refuse to replace them.
        if sandbox.names() != names_at_the_end {
            let stages = if is_marked && !is_published {
                sandbox.ok("status out.zarr.work")["stages"].clone()
            } else {
                json!([])
            };
            let done = stages
                .as_array()
                .unwrap()
                .iter()
                .find(|stage| stage["name"] == "blocks")
                .map_or(0, |stage| stage["done"].as_u64().unwrap());
            assert!(sandbox.ok(command)["blocks"]["reused"].as_u64().unwrap() >= done, "seed {seed}");
        }
        assert!(
            sandbox.load("out.zarr/0") == expected && fs::read(sandbox.path("out.csv")).unwrap() == table,
            "seed {seed}"
        );
        assert_eq!(sandbox.names(), names_at_the_end);
        assert!(sandbox.files("out.zarr").iter().all(|file| !name_of(file).contains("part")));
    }
}
