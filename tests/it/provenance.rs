//! What outputs record of how they were made. That each operation's record repeats it is in `conformance`.

use crate::server::Server;
use crate::support::*;
use std::fs;

fn boxes() -> Sandbox {
    let sandbox = Sandbox::new();
    let voxels = random_volume(&mut fastrand::Rng::with_seed(0), &[10, 30, 30], 0.02, 200);
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[3, 10, 10]), "zyx", &[2.0, 1.0, 1.0], &[0.0; 3]);
    sandbox
}

/// The commands that `info` shows.
fn script_of(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let shown = sandbox.run(&format!("info {name}")).stdout;
    shown.lines().filter_map(|line| line.strip_prefix("  segtools ")).map(requoted).collect()
}

fn remove_all_but_the_input(sandbox: &Sandbox) {
    for name in sandbox.names().iter().filter(|name| *name != "in.zarr") {
        fs::remove_dir_all(sandbox.path(name)).or_else(|_| fs::remove_file(sandbox.path(name))).unwrap();
    }
}

#[test]
fn a_chain_is_repeated_from_its_last_record_alone() {
    let sandbox = boxes();
    sandbox.ok("smooth in.zarr 'my smooth.tif' --sigma 0.5nm --origin=-4,0,0");
    sandbox.ok("label 'my smooth.tif' labels.zarr --threshold otsu --zarr-format 2 --table sizes.parquet");
    sandbox.ok("measure labels.zarr large.parquet --where 'voxels > 1 and not touches_border' --parent it=labels.zarr");
    sandbox.ok("filter labels.zarr kept.zarr --keep-ids large.parquet --renumber");
    let expected = sandbox.load("kept.zarr/0");
    assert!(expected.iter().any(|&id| id > 1));
    let record = sandbox.json("kept.zarr/.zattrs")["segtools"].take();
    assert_eq!(record["options"]["renumber"], true);
    let script = script_of(&sandbox, "kept.zarr");
    assert_eq!(script.len(), 4, "{script:?}");

    remove_all_but_the_input(&sandbox);
    sandbox.replay(&record, "kept.zarr");
    assert_eq!(sandbox.load("kept.zarr/0"), expected);
    remove_all_but_the_input(&sandbox);
    script.iter().for_each(|command| drop(sandbox.ok(command)));
    assert_eq!(sandbox.load("kept.zarr/0"), expected);
}

#[test]
fn what_info_shows_holds_after_overwriting_and_for_inherited_levels() {
    let sandbox = boxes();
    sandbox.ok("convert in.zarr image.zarr");
    sandbox.ok("pyramid image.zarr --num-levels 2");
    sandbox.ok("label image.zarr image.zarr/labels/spots --threshold 100");
    sandbox.ok("filter image.zarr/labels/spots large.zarr --level 1 --where 'voxels >\n 0'");
    sandbox.ok("label image.zarr image.zarr/labels/spots --threshold 10 --overwrite");
    sandbox.ok("overlap image.zarr/labels/spots large.zarr pairs.parquet");
    let expected = fs::read(sandbox.path("pairs.parquet")).unwrap();
    let script = script_of(&sandbox, "pairs.parquet");
    remove_all_but_the_input(&sandbox);
    script.iter().for_each(|command| drop(sandbox.ok(command)));
    assert!(fs::read(sandbox.path("pairs.parquet")).unwrap() == expected, "{script:?}");
}

#[test]
fn no_credential_is_recorded() {
    let sandbox = boxes();
    let server = Server::start(&sandbox, 1);
    let url = format!("{}/in.zarr", server.url.replace("://", "://me:SECRET@"));
    sandbox.ok(&format!("label {url} labels.zarr --mask {url} --table labels.parquet --parent of={url}"));
    sandbox.ok("convert labels.zarr labels.tif");
    for file in sandbox.files("") {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("SECRET"), "{file:?}");
    }
    let record = sandbox.ok("info labels.tif")["provenance"]["inputs"][0]["record"].take();
    assert_eq!(record["inputs"][0]["path"], format!("{}/in.zarr", server.url));
    assert_eq!(record["options"]["parent"][0], format!("of={}/in.zarr", server.url));
}

#[test]
fn a_record_stops_growing_along_a_chain() {
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 0, 2]), &Stored::v3(&[1, 3]));
    sandbox.ok("convert in.zarr 10.zarr");
    sandbox.ok("convert in.zarr 11.zarr");
    let mut sizes = Vec::new();
    // Each step reads the two before it, which would double a record that held everything.
    for step in 12..52 {
        sandbox.ok(&format!("label {}.zarr {step}.zarr --mask {}.zarr", step - 1, step - 2));
        sizes.push(sandbox.json(&format!("{step}.zarr/zarr.json"))["attributes"]["segtools"].to_string().len());
    }
    assert!(sizes[10] < sizes[14] && sizes[30..].iter().all(|&size| size <= sizes[20]), "{sizes:?}");
    assert!(sandbox.run("info 51.zarr").stdout.contains("for the earlier steps: segtools info"));
}

#[test]
fn a_long_list_is_left_out_and_arrays_have_no_path() {
    let sandbox = Sandbox::new();
    let labels = ndarray::array![[1_u8, 0, 2]];
    segtools::Filter::new()
        .keep_id_list(2..100_000)
        .drop_id_list([1, 7])
        .run(&labels, sandbox.path("out.zarr"))
        .unwrap();
    let record = sandbox.ok("info out.zarr")["provenance"].take();
    assert!(record.to_string().len() < 1000 && record["inputs"][0]["path"].is_null(), "{record}");
    assert_eq!(record["options"]["drop_ids"], "1,7");
}

#[test]
fn a_field_records_the_command_for_its_plate() {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate.zarr", 1);
    sandbox.save_image(
        "plate.zarr/A/1/0",
        &array(&[1, 3], &[5, 0, 9]),
        &Stored::v3(&[1, 3]),
        "yx",
        &[1.0; 2],
        &[0.0; 2],
    );
    sandbox.ok("label plate.zarr --labels-name spots --threshold 6 --submit {} --workers 1");
    sandbox.ok("measure plate.zarr spots.parquet --labels-name spots --intensity plate.zarr");
    let record = sandbox.ok("info spots.parquet")["provenance"].take();
    sandbox.ok("measure plate.zarr expected.csv --labels-name spots --intensity plate.zarr");
    fs::remove_dir_all(sandbox.path("plate.zarr/A/1/0/labels")).unwrap();
    sandbox.replay(&record, "again.csv");
    assert_eq!(fs::read(sandbox.path("again.csv")).unwrap(), fs::read(sandbox.path("expected.csv")).unwrap());
}

#[test]
fn another_programs_attribute_of_that_name_is_passed_over() {
    let stored = Stored::v3(&[1, 3]).with("attributes", serde_json::json!({"segtools": ["not", "ours"]}));
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 0, 2]), &stored);
    sandbox.ok("label in.zarr out.zarr");
    assert!(sandbox.ok("info out.zarr")["provenance"]["inputs"][0]["record"].is_null());
    assert!(!sandbox.run("info in.zarr").stdout.contains("made by"));
}
