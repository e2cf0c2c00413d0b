//! `cleanup`.

use crate::support::*;
use serde_json::json;

fn ones() -> Labels {
    zeros(&[4, 6, 6]) + 1
}

#[test]
fn every_chunk_is_deleted_by_its_key() {
    let v2 = Stored::v2(&[2, 2, 2]);
    let v3 = Stored::v3(&[2, 2, 2]);
    let unreadable = v2.clone().with("compressor", json!({"id": "unheard-of"}));
    for stored in [v2.clone().keys("", "/"), v2, v3.clone().keys("c", "."), v3, unreadable] {
        let sandbox = Sandbox::with(&ones(), &stored);
        sandbox.refuses("cleanup in.zarr", 1, "--force");
        let report = sandbox.ok("cleanup in.zarr --force");
        assert_eq!([&report["files"], &report["deleted_by_key"], &report["deleted_by_sweep"]], [19, 18, 0]);
        assert!(sandbox.names().is_empty());
    }
}

#[test]
fn chunks_that_no_key_reaches_are_counted_as_swept() {
    let sandbox = Sandbox::with(&ones(), &Stored::v3(&[2, 2, 2]));
    sandbox.write("in.zarr/c/9/0/0", "left from a larger shape");
    sandbox.write("in.zarr/c/.DS_Store", "");
    let report = sandbox.ok("cleanup in.zarr --force");
    assert_eq!([&report["deleted_by_key"], &report["deleted_by_sweep"]], [18, 1]);
}

#[test]
fn an_estimate_removes_nothing() {
    let sandbox = Sandbox::with(&ones(), &Stored::v3(&[2, 2, 2]));
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 2,2,2");
    let before = sandbox.snapshot();
    let report = sandbox.ok("cleanup job --estimate");
    assert!(before == sandbox.snapshot());
    assert_eq!((&report["files"], &report["strategy"]), (&json!(sandbox.files("job").len()), &json!("local")));
    assert!(
        report["estimate"]["local_seconds"].as_f64().unwrap() > 0.0
            && report["estimate"]["distributed_seconds"].is_null()
    );
    let report = sandbox.ok("cleanup job");
    assert_eq!([&report["deleted_by_key"], &report["deleted_records"], &report["deleted_by_sweep"]], [18, 1, 0]);
}

#[cfg(unix)]
#[test]
fn a_full_disk_can_be_cleaned_up() {
    let sandbox = Sandbox::with(&ones(), &Stored::v3(&[2, 2, 2]));
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 2,2,2");
    assert!(sandbox.run_on_full_disk("cleanup job", 0).status.success());
    assert_eq!(sandbox.names(), ["in.zarr"]);
}

#[test]
fn links_are_never_followed() {
    let sandbox = Sandbox::with(&ones(), &Stored::v3(&[2, 2, 2]));
    let input = sandbox.snapshot();
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 2,2,2");
    sandbox.link("job", "link", true);
    for command in ["cleanup link", "cleanup link/", "cleanup link --force"] {
        sandbox.refuses(command, 1, "is a link");
    }
    segtools_system::removing::file_or_link(&sandbox.path("link")).unwrap();
    std::fs::remove_dir_all(sandbox.path("job/blocks.zarr/c/1")).unwrap();
    for (target, link) in
        [("in.zarr/c/1", "job/blocks.zarr/c/1"), ("in.zarr", "job/input"), ("in.zarr/zarr.json", "job/stages/file")]
    {
        sandbox.link(target, link, sandbox.path(target).is_dir());
    }
    sandbox.ok("cleanup job");
    assert!(input == sandbox.snapshot());
}

#[test]
fn force_admits_only_an_array_or_a_bare_image() {
    let sandbox = Sandbox::new();
    sandbox.write("papers/thesis.tex", "years of work");
    sandbox.write("group.zarr/.zgroup", r#"{"zarr_format": 2}"#);
    sandbox.save("group.zarr/raw", &ones(), &Stored::v2(&[4, 6, 6]));
    sandbox.save_image("image.zarr", &ones(), &Stored::v3(&[4, 6, 6]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox.write("image.zarr/notes.txt", "mine");
    for target in ["papers", "papers/thesis.tex", "group.zarr", "image.zarr", ".", "missing"] {
        sandbox.refuses(&format!("cleanup {target} --force"), 1, "error");
    }
    std::fs::remove_file(sandbox.path("image.zarr/notes.txt")).unwrap();
    assert_eq!(sandbox.ok("cleanup image.zarr --force")["deleted_by_key"], 1);
}
