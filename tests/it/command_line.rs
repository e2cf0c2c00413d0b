//! What every command does: messages, exit statuses, progress and cancellation.

use crate::support::*;
use serde_json::json;
use std::sync::{Arc, Mutex};

fn sandbox() -> Sandbox {
    Sandbox::with(&(zeros(&[4, 4, 4]) + 3), &Stored::v3(&[2, 2, 2]))
}

#[test]
fn wrong_options_are_refused_before_any_work() {
    let sandbox = sandbox();
    for (options, message) in [
        ("--connectivity 8", "6, 18 or 26"),
        ("--threshold high", "not a finite number"),
        ("--threshold nan", "not a finite number"),
        ("--threshold 5 --threshold-max 5", "less than"),
        ("--min-size 5kg", "not a size"),
        ("--min-size 5um3", "--voxel-size"),
        ("--min-size 5um2 --voxel-size 1,1,1 --unit um", "um3"),
        ("--min-size 9 --max-size 8", "more than"),
        ("--block-shape 2,2", "z,y,x"),
        ("--chunks 0,1,1", "at least 1"),
        ("--chunks 3,3,3 --shards 4,4,4", "multiple"),
        ("--roi 0:9,:,:", "0:4"),
        ("--roi 1,2,3", "not a range"),
        ("--channel Dapi", "no channel"),
        ("--level 1", "no level"),
        ("--axes yx", "--axes"),
        ("--dtype float32", "integer"),
        ("--codec rar", "zstd"),
        ("--threads 0", "--threads"),
        ("--memory lots", "8G"),
        ("--no-merge --work job", "cannot be used"),
        ("--frobnicate", "unexpected"),
    ] {
        sandbox.refuses(&format!("label in.zarr out.zarr {options}"), 2, message);
    }
    sandbox.refuses("label in.zarr --no-merge --work job --min-size 3", 2, "merge");
    sandbox.fails("label in.zarr out.zarr --memory 1M", 1, "pass --memory");
}

#[test]
fn bad_inputs_name_their_cause() {
    let sandbox = sandbox();
    let one = zeros(&[1, 1]) + 1;
    sandbox.write("plain/readme.txt", "");
    sandbox.write("broken.zarr/zarr.json", "{\"shape\": [");
    sandbox.write("group.zarr/.zgroup", "{}");
    sandbox.save("group.zarr/volumes/raw", &one, &Stored::v2(&[1, 1]));
    sandbox.save("text.zarr", &one, &Stored::v2(&[1, 1]).with("dtype", json!("<U7")));
    sandbox.save("codec.zarr", &one, &Stored::v2(&[1, 1]).with("compressor", json!({"id": "pcodec"})));
    sandbox.save("line.zarr", &(zeros(&[3]) + 1), &Stored::v2(&[3]));
    sandbox.save("zero.zarr", &one, &Stored::v2(&[1, 1]).with("chunks", json!([0, 1])));
    sandbox.save("vast.zarr", &one, &Stored::v2(&[1, 1]).with("shape", json!([u64::MAX, u64::MAX])));
    sandbox.save("heavy.zarr", &one, &Stored::v2(&[1, 1]).with("chunks", json!([1 << 21, 1 << 21])));
    for (input, message) in [
        ("missing.zarr", "does not exist"),
        ("plain", "not a Zarr array"),
        ("broken.zarr", "not valid JSON"),
        ("group.zarr", "volumes/raw"),
        ("text.zarr", "<U7"),
        ("codec.zarr", "pcodec"),
        ("line.zarr", "2 or 3 spatial axes"),
        ("zero.zarr", "chunks"),
        ("vast.zarr", "too large"),
        ("heavy.zarr", "too large"),
    ] {
        sandbox.refuses(&format!("label {input} out.zarr"), 1, message);
    }
}

#[test]
fn progress_and_warnings_go_to_stderr() {
    let sandbox = sandbox();
    // Workers that wait keep the stages from being over in an instant.
    let wait = for_shell("sleep 0.2", "ping -n 2 127.0.0.1");
    let loud = sandbox.run(&format!("label in.zarr a.zarr --threshold 0.5 --workers 1 --submit '{wait} && {{}}'"));
    assert!(loud.stdout.starts_with("1 object in ") && loud.stdout.contains("sizes are in voxels"));
    for activity in ["labelling", "writing"] {
        assert!(loud.stderr.contains(&format!("] {activity}: done in ")), "{}", loud.stderr);
    }
    for stage in ["list", "blocks", "merge", "write", "survey", "cleanup"] {
        assert!(!loud.stderr.contains(&format!("] {stage}: ")), "{}", loud.stderr);
    }
    let quiet = sandbox.run("label in.zarr b.zarr --threshold 0.5 --quiet");
    assert!(quiet.stdout.is_empty() && quiet.stderr.starts_with("warning: ") && quiet.stderr.lines().count() == 1);
}

#[test]
fn status_names_stages_for_the_reader_and_its_json_for_programs() {
    let sandbox = sandbox();
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 2,2,2");
    assert!(sandbox.run("status job").stdout.ends_with(" labelling 8 of 8\n"));
    assert_eq!(sandbox.ok("status job")["stages"][0]["name"], "blocks");
}

#[test]
fn info_describes_any_rank() {
    let voxels = array(&[5], &[3, 0xffff, 0, 0, 0]);
    let sandbox = Sandbox::with(&voxels, &Stored::v2(&[3]).dtype("<i2").with("fill_value", json!(4)));
    let info = sandbox.ok("info in.zarr --stats");
    assert_eq!(json!([info["shape"], info["dtype"], info["chunks"], info["unit"]]), json!([[5], "int16", [3], [null]]));
    assert_eq!(json!([info["min"], info["max"], info["mean"], info["nonzero"]]), json!([-1, 4, 2.0, 4]));
}

#[test]
fn the_demo_and_completions_work() {
    let sandbox = sandbox();
    let objects = sandbox.ok("demo")["objects"].clone();
    assert!(objects.as_u64().unwrap() > 10);
    assert_eq!(sandbox.ok("demo")["objects"], objects);
    assert_eq!(sandbox.ok("info segtools-demo/objects.zarr --stats")["max"], objects);
    sandbox.refuses("demo in.zarr", 1, "other files");
    assert!(sandbox.run("completions bash").stdout.contains("--multilabel"));
}

/// Notes the stages, and cancels when one of them starts.
pub struct CancelAt(pub &'static str, pub Mutex<Vec<String>>);

impl segtools::Observer for CancelAt {
    fn stage_started(&self, name: &str, _: Option<u64>) {
        self.1.lock().unwrap().push(name.to_owned());
    }

    fn is_cancelled(&self) -> bool {
        self.1.lock().unwrap().iter().any(|stage| stage == self.0)
    }
}

#[test]
fn an_observer_can_cancel_any_stage_and_the_run_resumes() {
    for stage in ["blocks", "merge", "write", "cleanup"] {
        let sandbox = sandbox();
        let label = segtools::Label::new().block_shape([2, 2, 2]);
        let run = |label: segtools::Label| label.run(sandbox.path("in.zarr"), sandbox.path("out.zarr"));
        let error = run(label.clone().observer(Arc::new(CancelAt(stage, Mutex::default())))).unwrap_err();
        assert_eq!(error.kind(), segtools::ErrorKind::Interrupted);
        assert_eq!(sandbox.path("out.zarr").exists(), stage == "cleanup");
        assert!(run(label).unwrap().blocks.reused >= 1, "{stage}");
        assert_eq!(sandbox.load("out.zarr/0"), zeros(&[4, 4, 4]) + 1);
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
    }
}
