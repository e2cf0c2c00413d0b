//! The columns of tables, with their order and their types.

use super::{sample, two_objects};
use crate::support::{Sandbox, Stored, zeros};
use parquet::basic::{ConvertedType, Type};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use serde_json::json;
use std::fs::{self, File};

// A column is NAME:TYPE, or only its name if it holds floats.
const SIZE: &str = "voxels:int volume";
const BBOX: &str =
    "bbox_min_z:int bbox_min_y:int bbox_min_x:int bbox_max_z:int bbox_max_y:int bbox_max_x:int touches_border:bool";
const CENTROID: &str = "centroid_z centroid_y centroid_x";
const SHAPE: &str = "axis_major_length axis_middle_length axis_minor_length equivalent_diameter extent \
                     radius_of_gyration axis_major_z axis_major_y axis_major_x";
const SURFACE: &str = "surface_area_faces surface_area sphericity";
const INTENSITY: &str = "intensity_min:int intensity_max:int intensity_mean intensity_std intensity_sum:int \
                         centroid_weighted_z centroid_weighted_y centroid_weighted_x";

fn describe(column: &ColumnDescriptor) -> String {
    let suffix = match (column.physical_type(), column.converted_type()) {
        (Type::DOUBLE, _) => "",
        (Type::BOOLEAN, _) => ":bool",
        (Type::INT64, ConvertedType::UINT_64) => ":uint",
        (Type::INT64, ConvertedType::NONE | ConvertedType::INT_64) => ":int",
        (Type::BYTE_ARRAY, ConvertedType::UTF8) => ":text",
        other => panic!("{} is {other:?}", column.name()),
    };
    assert_eq!(column.max_def_level(), 0, "{} may be null", column.name());
    format!("{}{suffix}", column.name())
}

fn open_parquet(sandbox: &Sandbox) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(sandbox.path("table.parquet")).unwrap()).unwrap()
}

/// Runs a command with each kind of file as its last argument.
#[track_caller]
fn writes(sandbox: &Sandbox, command: &str, groups: &[&str]) {
    let expected = Vec::from_iter(groups.iter().flat_map(|group| group.split_whitespace()));
    sandbox.ok(&format!("{command} table.parquet --overwrite"));
    let parquet = open_parquet(sandbox);
    let columns = parquet.metadata().file_metadata().schema_descr().columns();
    assert_eq!(Vec::from_iter(columns.iter().map(|column| describe(column))), expected, "{command}");

    let names = Vec::from_iter(columns.iter().map(|column| column.name()));
    for (file, separator) in [("table.csv", ","), ("table.tsv", "\t")] {
        let report = sandbox.ok(&format!("{command} {file} --overwrite"));
        let text = fs::read_to_string(sandbox.path(file)).unwrap();
        assert_eq!(text.lines().next().unwrap(), names.join(separator), "{command}");
        if command.starts_with("measure") {
            assert_eq!(report["columns"], json!(names), "{command}");
        }
    }
}

#[test]
fn the_default_columns() {
    let sandbox = sample();
    sandbox.ok("label in.zarr --no-merge --work job");
    for command in ["measure in.zarr", "label in.zarr out.zarr --table", "merge job out.zarr --table"] {
        writes(&sandbox, command, &["label:int", SIZE, BBOX, CENTROID, SHAPE]);
    }
    writes(&sandbox, "measure in.zarr --intensity in.zarr", &["label:int", SIZE, BBOX, CENTROID, SHAPE, INTENSITY]);
}

#[test]
fn each_group_of_properties() {
    let sandbox = sample();
    for (properties, columns) in [
        ("voxels", "voxels:int"),
        ("volume", "volume"),
        ("bbox", BBOX),
        ("centroid", CENTROID),
        ("shape", SHAPE),
        ("surface", SURFACE),
        ("intensity --intensity in.zarr", INTENSITY),
        ("volume,voxels", SIZE),
    ] {
        writes(&sandbox, &format!("measure in.zarr --properties {properties}"), &["label:int", columns]);
    }
    let all = ["label:int", SIZE, BBOX, CENTROID, SHAPE, SURFACE, INTENSITY];
    writes(&sandbox, "measure in.zarr --properties all --intensity in.zarr", &all);
}

#[test]
fn a_plane_has_other_names() {
    let sandbox = Sandbox::with(&(zeros(&[2, 2]) + 1), &Stored::v3(&[2, 2]));
    let columns = [
        "label:int voxels:int area bbox_min_y:int bbox_min_x:int bbox_max_y:int bbox_max_x:int touches_border:bool",
        "centroid_y centroid_x axis_major_length axis_minor_length equivalent_diameter extent radius_of_gyration",
        "axis_major_y axis_major_x perimeter_edges perimeter circularity",
    ];
    writes(&sandbox, "measure in.zarr --properties all", &columns);
}

#[test]
fn frames_and_fields_follow_the_label() {
    let sandbox = sample();
    sandbox.save("frames.zarr", &(zeros(&[2, 2, 2, 2, 2]) + 1), &Stored::v3(&[1, 1, 2, 2, 2]));
    writes(&sandbox, "measure frames.zarr --axes tczyx --properties voxels", &["label:int t:int c:int voxels:int"]);
    let of_a_plate = ["label:int well:text field:text", SIZE, BBOX, CENTROID, SHAPE];
    writes(&sandbox, "label plate --labels-name cells --table", &of_a_plate);
    writes(&sandbox, "measure plate --labels-name cells", &of_a_plate);
}

#[test]
fn types_follow_the_volumes() {
    let sandbox = sample();
    sandbox.save("wide.zarr", &two_objects(), &Stored::v3(&[2, 2, 2]).dtype("<u8"));
    sandbox.save("floats.zarr", &two_objects(), &Stored::v3(&[2, 2, 2]).dtype("<f4"));
    let weighted = "centroid_weighted_z centroid_weighted_y centroid_weighted_x";
    let wide = "label:uint intensity_min:uint intensity_max:uint intensity_mean intensity_std intensity_sum";
    writes(&sandbox, "measure wide.zarr --properties intensity --intensity wide.zarr", &[wide, weighted]);
    let floats = "label:uint intensity_min intensity_max intensity_mean intensity_std intensity_sum";
    writes(&sandbox, "measure wide.zarr --properties intensity --intensity floats.zarr", &[floats, weighted]);
}

#[test]
fn each_channel_has_its_own_columns() {
    let sandbox = Sandbox::with(&(zeros(&[2, 2]) + 1), &Stored::v3(&[2, 2]));
    let stored = Stored::v3(&[1, 2, 2]).with("dimension_names", json!(["c", "y", "x"]));
    sandbox.save("raw.zarr", &(zeros(&[2, 2, 2]) + 1), &stored);
    let columns = [
        "label:int",
        "intensity_min_0:int intensity_max_0:int intensity_mean_0 intensity_std_0 intensity_sum_0:int",
        "centroid_weighted_y_0 centroid_weighted_x_0",
        "intensity_min_1:int intensity_max_1:int intensity_mean_1 intensity_std_1 intensity_sum_1:int",
        "centroid_weighted_y_1 centroid_weighted_x_1",
    ];
    writes(&sandbox, "measure in.zarr --properties intensity --intensity raw.zarr", &columns);
}

#[test]
fn cells_and_units_are_spelled_as_released() {
    let sandbox = sample();
    let printed = sandbox.run("measure in.zarr - --properties voxels,volume,bbox").stdout;
    assert_eq!(Vec::from_iter(printed.lines().skip(1)), ["1,2,4.0,0,0,0,1,1,2,true", "2,1,2.0,1,1,3,2,2,4,true"]);

    sandbox.ok("measure in.zarr table.parquet");
    let parquet = open_parquet(&sandbox);
    let metadata = parquet.metadata().file_metadata().key_value_metadata().unwrap();
    let value = |key: &str| metadata.iter().find(|entry| entry.key == key)?.value.as_deref();
    assert_eq!(value("unit"), Some("nanometer"));
    assert_eq!(value("voxel_size"), Some("[2.0,1.0,1.0]"));
}
