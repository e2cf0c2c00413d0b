//! `filter`.

use crate::support::*;

#[test]
fn every_test_applies_and_ids_and_type_stay() {
    let sandbox = Sandbox::with(&array(&[2, 4], &[300, 300, 7, 9, 300, 0, 7, 12]), &Stored::v2(&[1, 2]).dtype("<u2"));
    sandbox.write("keep.csv", "\u{feff}note;label\r\na;12.0\r\n\r\nb;300\r\nc;7\r\nd;55\r\n");
    sandbox.write("drop.txt", "7\n");
    for (options, expected) in [
        ("--keep-ids keep.csv --drop-ids drop.txt", [300, 300, 0, 0, 300, 0, 0, 12]),
        ("--keep-ids keep.csv --max-size 2 --renumber", [0, 0, 1, 0, 0, 0, 1, 2]),
        ("--min-size 2 --where 'intensity_mean < 100' --intensity in.zarr", [0, 0, 7, 0, 0, 0, 7, 0]),
    ] {
        sandbox.ok(&format!("filter in.zarr out.zarr --overwrite --block-shape 1,2 {options}"));
        assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 4], &expected));
        assert_eq!(sandbox.ok("info out.zarr")["dtype"], "uint16");
    }
    assert!(sandbox.run("filter in.zarr other.zarr --keep-ids keep.csv").stderr.contains("such as 55"));
    sandbox.fails("filter in.zarr narrow.zarr --dtype uint8", 1, "300");
    sandbox.write("bad.txt", "7\n8.5\n");
    sandbox.refuses("filter in.zarr bad.zarr --drop-ids bad.txt", 1, "line 2");
}

#[test]
fn a_measured_table_names_objects_in_their_frames() {
    let sandbox = Sandbox::with(&array(&[2, 1, 3], &[1, 1, 2, 1, 2, 2]), &Stored::v3(&[1, 1, 3]));
    for table in ["large.csv", "large.parquet"] {
        sandbox.ok(&format!("measure in.zarr {table} --axes tyx --where voxels>1"));
        sandbox.ok(&format!("filter in.zarr out.zarr --overwrite --axes tyx --keep-ids {table}"));
        assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 1, 3], &[1, 1, 0, 0, 2, 2]));
    }
    sandbox.write("channels.csv", "label,c\n1,0\n2,1\n");
    sandbox.ok("filter in.zarr second.zarr --axes cyx --channel 1 --drop-ids channels.csv");
    assert_eq!(sandbox.load("second.zarr/0"), array(&[1, 1, 3], &[1, 0, 0]));
}

#[test]
fn an_object_exactly_at_a_limit_passes() {
    let sandbox = Sandbox::with(&(zeros(&[10, 10, 10]) + 1), &Stored::v3(&[10, 10, 10]));
    let command =
        "filter in.zarr out.zarr --voxel-size 2,0.35,0.35 --unit um --where 'volume >= 245 and volume <= 245'";
    assert_eq!(sandbox.ok(command)["objects"], 1);
}
