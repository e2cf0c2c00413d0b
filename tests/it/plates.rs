//! Plates: resuming, and tables as lists of ids. The Python suite tries a real one.

use crate::support::*;

const LABEL: &str = "label plate --labels-name cells --threads 1";

/// A plate of three fields with one object each, whose run has failed on the second. That is repaired.
fn interrupted() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate", 3);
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
fn a_plate_in_place_of_an_image_names_its_first_fields() {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate", 10);
    sandbox.refuses("info plate", 1, "plate is an HCS plate with 10 fields: A/1/0, A/1/1, ");
    sandbox.refuses("info plate", 1, "A/1/7 and 2 more\n  for one field, give its path, as in ");
    sandbox.refuses(
        "label plate out.zarr",
        1,
        "/plate/A/1/0\n  commands that can work on all fields take --labels-name",
    );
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

#[test]
fn a_finished_field_whose_metadata_changed_is_redone() {
    let sandbox = interrupted();
    let metadata = std::fs::read_to_string(sandbox.path("plate/A/1/0/zarr.json")).unwrap();
    sandbox.write("plate/A/1/0/zarr.json", metadata.replace("[1.0,1.0]", "[1.0,5.0]"));
    assert_eq!(sandbox.ok(LABEL)["blocks"]["reused"], 0);
    assert_eq!(sandbox.ok("info plate/A/1/0/labels/cells")["voxel_size"][1], 5.0);
}

#[test]
fn a_plate_s_table_names_the_objects_of_each_field() {
    let sandbox = interrupted();
    sandbox.write("plate/A/1/2/s0/c/0/0", [1, 0, 1]);
    sandbox.ok(LABEL);
    for table in ["right.csv", "right.parquet"] {
        sandbox.ok(&format!("measure plate {table} --labels-name cells --where centroid_x>1"));
        let report =
            sandbox.ok(&format!("filter plate --labels-name cells --out-name left --drop-ids {table} --overwrite"));
        assert_eq!([&report["objects"], &report["dropped"]], [3, 1]);
        assert_eq!(sandbox.load("plate/A/1/2/labels/left/0"), array(&[1, 3], &[1, 0, 0]));
    }
    sandbox.write("typo.csv", "well,field,label\nA/1,0,1\nA1,1,1\n");
    let filter = "filter plate --labels-name cells --out-name kept --keep-ids";
    #[cfg(unix)]
    sandbox.refuses(&format!("{filter} /dev/stdin"), 2, "save the ids to a file");
    sandbox.fails(&format!("{filter} typo.csv"), 0, "line 3: the plate has no such well or field");
    sandbox.refuses("filter plate out.zarr --labels-name cells", 2, "--out-name");
    sandbox.refuses("filter plate --labels-name cells --out-name cells --overwrite", 1, "input");
}

#[test]
fn an_image_that_covers_a_part_of_one_field_does_not_split_the_table() {
    let sandbox = interrupted();
    sandbox.write("plate/A/1/1/s0/c/0/0", [1, 0, 1]);
    sandbox.ok(LABEL);
    sandbox.save_plate("stain", 3);
    for (field, values) in [&[5, 0, 0][..], &[6, 0], &[7, 0, 0]].into_iter().enumerate() {
        let shape = [1, values.len()];
        let name = format!("stain/A/1/{field}");
        sandbox.save_image(&name, &array(&shape, values), &Stored::v3(&shape), "yx", &[1.0; 2], &[0.0; 2]);
    }
    sandbox.ok("measure plate out.csv --labels-name cells --intensity stain --properties intensity");
    let table = std::fs::read_to_string(sandbox.path("out.csv")).unwrap();
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
    let column = rows[0].iter().position(|&name| name == "intensity_max").unwrap();
    let greatest = rows[1..].iter().map(|row| row[column].parse().ok().filter(|value: &f64| !value.is_nan()));
    assert_eq!(Vec::from_iter(greatest), [Some(5.0), Some(6.0), None, Some(7.0)]);
}

#[test]
fn no_field_is_begun_unless_all_can_be_opened() {
    interrupted().refuses("fill-holes plate --labels-name cells --out-name filled", 1, "labels/cells");
}
