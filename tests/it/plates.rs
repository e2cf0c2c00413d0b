//! Resuming a run on a plate. The Python suite tries a real one.

use crate::support::*;
use serde_json::{Value, json};

const LABEL: &str = "label plate --labels-name cells --threads 1";

fn group(ome: Value) -> String {
    json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}).to_string()
}

/// A plate of three fields with one object each, whose run has failed on the second. That is repaired.
fn interrupted() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plate/zarr.json", group(json!({"plate": {"wells": [{"path": "A/1"}]}})));
    sandbox.write(
        "plate/A/1/zarr.json",
        group(json!({"well": {"images": [{"path": "0"}, {"path": "1"}, {"path": "2"}]}})),
    );
    for field in 0..3 {
        let voxels = array(&[1, 3], &[1, 0, 0]);
        let stored = Stored::v3(&[1, 3]);
        sandbox.save_image(&format!("plate/A/1/{field}"), &voxels, &stored, "yx", &[1.0; 2], &[0.0; 2]);
    }
    sandbox.write("plate/A/1/1/s0/c/0/0", "x");
    sandbox.fails(LABEL, 1, "A/1/1/s0/c/0/0");
    sandbox.write("plate/A/1/1/s0/c/0/0", [1, 0, 0]);
    sandbox
}

#[test]
fn finished_fields_are_reused_unless_their_chunks_changed() {
    let report = interrupted().ok(LABEL);
    assert_eq!([&report["objects"], &report["blocks"]["reused"]], [3, 1]);

    let sandbox = interrupted();
    sandbox.write("plate/A/1/0/s0/c/0/0", [1, 0, 1]);
    assert_eq!(sandbox.ok(LABEL)["objects"], 4);
    assert_eq!(sandbox.load("plate/A/1/0/labels/cells/0"), array(&[1, 3], &[1, 0, 2]));
    assert_eq!(sandbox.names(), ["plate"]);
}

#[test]
fn a_resume_replaces_only_its_own_labels() {
    let sandbox = interrupted();
    sandbox.refuses(&format!("{LABEL} --table t.csv --properties bogus"), 2, "bogus");
    sandbox.refuses(&format!("{LABEL} --restart"), 1, "--overwrite");
    sandbox.ok("label plate/A/1/2 plate/A/1/2/labels/cells --invert");
    sandbox.refuses(LABEL, 1, "A/1/2/labels/cells already exists");
    assert_eq!(sandbox.ok(&format!("{LABEL} --overwrite"))["blocks"]["reused"], 1);
    assert_eq!(sandbox.load("plate/A/1/2/labels/cells/0"), array(&[1, 3], &[1, 0, 0]));
}
