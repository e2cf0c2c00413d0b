//! `filter`.

use crate::support::*;
use parquet::data_type::Int64Type;
use parquet::file::writer::SerializedFileWriter;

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
fn the_largest_of_each_frame_are_kept_and_listed_under_their_new_ids() {
    let voxels = [[9, 9, 9, 4, 4, 7, 7, 2], [2, 2, 2, 9, 0, 7, 7, 4]];
    let sandbox = Sandbox::with(&array(&[2, 1, 8], voxels.as_flattened()), &Stored::v3(&[1, 1, 3]));
    let filter = "filter in.zarr out.zarr --overwrite --axes tyx --largest 2";
    assert_eq!(sandbox.ok(filter)["dropped"], 4);
    assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 1, 8], &[9, 9, 9, 4, 4, 0, 0, 0, 2, 2, 2, 0, 0, 7, 7, 0]));

    let properties = "--properties all,hull --intensity image.zarr";
    let image = array(&[2, 1, 8], &Vec::from_iter(1..=16));
    sandbox.save("image.zarr", &image, &Stored::v3(&[1, 1, 8]).with("dimension_names", ["t", "y", "x"].into()));
    let report = sandbox.ok(&format!("{filter} --drop-ids 9 --renumber --table kept.csv {properties}"));
    assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 1, 8], &[0, 0, 0, 2, 2, 3, 3, 0, 1, 1, 1, 0, 0, 3, 3, 0]));
    sandbox.ok(&format!("measure out.zarr measured.csv --axes tyx {properties}"));
    let read = |path| std::fs::read_to_string(path).unwrap();
    assert_eq!(read(report["table"].as_str().unwrap().into()), read(sandbox.path("measured.csv")));
    sandbox.refuses("filter in.zarr new.zarr --properties hull", 2, "pass --table");
    sandbox.refuses("filter in.zarr new.zarr --largest 0", 2, "1 or more");
}

#[test]
fn ids_may_stand_in_place_of_a_file_unless_one_has_that_name() {
    let sandbox = Sandbox::with(&array(&[1, 4], &[3, 5, 7, 8]), &Stored::v3(&[1, 3]));
    sandbox.ok("filter in.zarr out.zarr --keep-ids '3, 7,8' --drop-ids 8");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 4], &[3, 0, 7, 0]));
    sandbox.write("3,7", "5\n");
    sandbox.ok("filter in.zarr out.zarr --keep-ids 3,7 --overwrite");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 4], &[0, 5, 0, 0]));
    sandbox.refuses("filter in.zarr new.zarr --keep-ids 3,7.5", 1, "3,7.5");
}

#[test]
fn an_object_exactly_at_a_limit_passes() {
    let sandbox = Sandbox::with(&(zeros(&[10, 10, 10]) + 1), &Stored::v3(&[10, 10, 10]));
    let command =
        "filter in.zarr out.zarr --voxel-size 2,0.35,0.35 --unit um --where 'volume >= 245 and volume <= 245'";
    assert_eq!(sandbox.ok(command)["objects"], 1);
}

#[test]
fn an_id_file_that_is_empty_or_doubtful_says_so() {
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 2, 3]), &Stored::v2(&[1, 3]));
    for (text, warning) in [("", "ids.txt holds no ids"), ("unsure\n3", "ids.txt, line 1 is taken as a heading")] {
        sandbox.write("ids.txt", text);
        sandbox.fails("filter in.zarr out.zarr --keep-ids ids.txt --overwrite", 0, warning);
    }
    sandbox.write("ids.txt", "n/a\n3");
    sandbox.refuses("filter in.zarr new.zarr --keep-ids ids.txt", 1, "line 1: 'n/a' is not a whole number");
}

/// Its ids are in a dictionary.
fn parquet_of_ids() -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type("message ids { required int64 label; }").unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int64Type>().write_batch(&[1, 2, 3, 1, 2, 3], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn a_damaged_parquet_page_gives_only_our_error() {
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 2, 3]), &Stored::v2(&[1, 3]));
    let mut damaged = parquet_of_ids();
    // This is the first page's type, so the dictionary is no longer found.
    damaged[5] = 2;
    sandbox.write("ids.parquet", damaged);
    let outcome = sandbox.run("filter in.zarr out.zarr --keep-ids ids.parquet");
    assert_eq!((outcome.status, outcome.stderr.lines().count()), (1, 1), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("a page is damaged"), "{}", outcome.stderr);
}
