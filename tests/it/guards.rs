//! What `--overwrite` and `--work` refuse.

use crate::support::*;
use serde_json::json;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save_image(
        "data/in.zarr",
        &array(&[2, 3], &[1, 0, 2, 0, 0, 2]),
        &Stored::v3(&[2, 2]),
        "yx",
        &[1.0; 2],
        &[0.0; 2],
    );
    sandbox
}

#[test]
fn an_output_never_touches_an_input() {
    let sandbox = sandbox();
    for output in
        ["data/in.zarr", "data/in.zarr/s0", "data/in.zarr/s0/c", "data/in.zarr/new", "data", "x/../data/in.zarr/"]
    {
        for input in ["data/in.zarr", "data/in.zarr/s0"] {
            sandbox.refuses(&format!("label {input} {output} --overwrite"), 1, "error");
        }
    }
}

#[test]
fn nor_does_it_through_a_link() {
    let sandbox = sandbox();
    sandbox.link("data/in.zarr", "alias.zarr", true);
    for input in ["data/in.zarr", "data/in.zarr/s0"] {
        sandbox.refuses(&format!("label {input} alias.zarr --overwrite"), 1, "error");
    }
}

/// The Python suite has a disk that ignores case on Linux too.
#[test]
fn nor_under_a_name_in_another_case() {
    let sandbox = sandbox();
    sandbox.ok("label data/in.zarr image.zarr");
    let commands = [
        ("label data/in.zarr data/IN.zarr --overwrite", "is or contains the input"),
        ("label data/in.zarr DATA/in.zarr/new", "lies inside the input"),
        ("label data/in.zarr a.zarr --work A.zarr", "holds the output"),
        ("label data/in.zarr b.zarr --table B.zarr/t.csv", "overlap"),
    ];
    let ignores_case = sandbox.path("DATA").exists();
    for (command, refusal) in commands {
        if ignores_case { sandbox.refuses(command, 1, refusal) } else { drop(sandbox.ok(command)) }
    }
    if ignores_case {
        sandbox.refuses("label image.zarr data/in.zarr/S0 --overwrite", 1, "is level 0 of the image");
    }
    assert_eq!(sandbox.load("data/in.zarr/s0"), array(&[2, 3], &[1, 0, 2, 0, 0, 2]));
}

#[test]
fn overwrite_replaces_only_an_array_or_a_bare_image() {
    let sandbox = sandbox();
    let voxels = array(&[1, 1], &[7]);
    sandbox.write("group.zarr/zarr.json", json!({"zarr_format": 3, "node_type": "group"}).to_string());
    sandbox.save("group.zarr/raw", &voxels, &Stored::v3(&[1, 1]));
    sandbox.write("papers/thesis.tex", "years of work");
    sandbox.ok("label data/in.zarr image.zarr");
    sandbox.ok("label data/in.zarr rich.zarr");
    sandbox.save("rich.zarr/extra", &voxels, &Stored::v3(&[1, 1]));
    sandbox.save("group.zarr/noted", &voxels, &Stored::v2(&[1, 1]));
    sandbox.write("group.zarr/noted/analysis/results.csv", "mine");
    for output in ["group.zarr", "group.zarr/noted", "papers", "papers/thesis.tex", "rich.zarr", "image.zarr/0"] {
        sandbox.refuses(&format!("label data/in.zarr {output} --overwrite"), 1, "error");
    }
    sandbox.write("image.zarr/results.partial", "mine");
    sandbox.refuses("label data/in.zarr image.zarr --overwrite", 1, "results.partial");
    std::fs::rename(sandbox.path("image.zarr/results.partial"), sandbox.path("image.zarr/0/zarr.1f.partial")).unwrap();
    for output in ["image.zarr", "group.zarr/raw"] {
        sandbox.refuses(&format!("label data/in.zarr {output}"), 1, "--overwrite");
        sandbox.ok(&format!("label data/in.zarr {output} --overwrite --threshold 2"));
        assert_eq!(sandbox.load(&format!("{output}/0")), array(&[2, 3], &[0, 0, 1, 0, 0, 1]));
    }
    assert_eq!(sandbox.names(), ["data", "group.zarr", "image.zarr", "papers", "rich.zarr"]);
}

#[test]
fn overwrite_is_not_stopped_by_what_other_tools_drop() {
    let sandbox = sandbox();
    sandbox.write("out.zarr/.snakemake_timestamp", "");
    sandbox.ok("label data/in.zarr out.zarr --overwrite");
    let clean = sandbox.files("out.zarr");
    for name in
        [".snakemake_timestamp", "0/.snakemake_timestamp", "_SUCCESS", "0/@eaDir/index", "zarr.json:Zone.Identifier"]
    {
        sandbox.write(&format!("out.zarr/{name}"), "");
    }
    sandbox.refuses("label data/in.zarr out.zarr", 1, "--overwrite");
    sandbox.ok("label data/in.zarr out.zarr --overwrite");
    assert_eq!(sandbox.files("out.zarr"), clean);
    sandbox.write("out.zarr/.notes", "mine");
    sandbox.refuses("label data/in.zarr out.zarr --overwrite", 1, ".notes");
}

#[test]
fn a_failed_run_leaves_the_old_output() {
    let sandbox = sandbox();
    sandbox.ok("label data/in.zarr out.zarr");
    sandbox.write("data/in.zarr/s0/c/0/1", "x");
    sandbox.fails("label data/in.zarr out.zarr --overwrite", 1, "s0/c/0/1");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 3], &[1, 0, 2, 0, 0, 2]));
}

#[test]
fn a_work_folder_holds_nothing_else() {
    let sandbox = sandbox();
    sandbox.write("papers/thesis.tex", "years of work");
    sandbox.write("taken.zarr.work/mine", "");
    for work in ["papers", "papers/thesis.tex", "data", "data/in.zarr/tmp", "out.zarr", "out.zarr/tmp", "."] {
        sandbox.refuses(&format!("label data/in.zarr out.zarr --restart --work {work}"), 1, "work");
    }
    sandbox.refuses("label data/in.zarr job/out.zarr --work job", 1, "holds the output");
    sandbox.refuses("label data/in.zarr taken.zarr", 1, "not a segtools work folder");
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.ok("label data/in.zarr out.zarr --work empty");
    assert!(!sandbox.path("empty").exists());
}

#[test]
fn work_for_an_output_in_a_group_lies_beside_the_group() {
    let sandbox = sandbox();
    let report = sandbox.ok("label data/in.zarr data/in.zarr/labels/cells --keep-work");
    let work = std::path::Path::new(report["work"].as_str().unwrap());
    assert!(work.is_dir() && work.parent() == Some(&sandbox.path("data")));
    sandbox.refuses("label data/in.zarr data/in.zarr/labels/cells --keep-work", 1, "--overwrite");
}

#[test]
fn a_work_folder_on_another_file_system_leaves_nothing_behind() {
    let sandbox = sandbox();
    let elsewhere = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    for _ in 0..2 {
        sandbox.ok(&format!(
            "label data/in.zarr out.zarr --overwrite --work '{}'",
            elsewhere.path().join("job").display()
        ));
    }
    assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 3], &[1, 0, 2, 0, 0, 2]));
    assert_eq!(sandbox.names(), ["data", "out.zarr"]);
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}
