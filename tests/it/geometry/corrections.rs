//! The user's corrections, and what they do to a second volume.

use super::systems::{entry_of_spatialdata, micrometres};
use super::*;

const MEAN: [&str; 1] = ["intensity_mean"];

/// Labels of the columns 12 to 15, and an image that holds each pixel's column. Their pixels are 1 long.
fn labels_and_columns(unit: Option<&str>) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut labels = zeros(&[16, 20]);
    labels.slice_mut(s![2..6, 12..16]).fill(1);
    let columns = Labels::from_shape_fn(vec![16, 20], |at| at[1] as u64);
    sandbox.save_transformed("labels.zarr", &labels, axes("yx", unit), json!([scale(&[1.0; 2])]));
    sandbox.save_transformed("image.zarr", &columns, axes("yx", unit), json!([scale(&[1.0; 2])]));
    sandbox
}

#[test]
fn no_size_or_unit_pulls_a_level_or_a_crop_from_its_image() {
    for unit in [None, Some("micrometer")] {
        let sandbox = labels_and_columns(unit);
        sandbox.ok("pyramid labels.zarr --num-levels 2 --method mode");
        sandbox.ok("label labels.zarr coarse.zarr --level 1");
        sandbox.ok("label labels.zarr crop.zarr --roi 1:9,10:");
        sandbox.ok("label labels.zarr corner.zarr --roi :9,:18");
        sandbox.ok("convert image.zarr image_corner.zarr --roi :8,:17");
        let firsts =
            [("labels.zarr --level 1", 14.0), ("coarse.zarr", 14.0), ("crop.zarr", 13.5), ("corner.zarr", 13.5)];
        for (first, mean) in firsts {
            for flags in ["", "--unit nm", "--voxel-size 0.3", "--voxel-size 5,0.7 --unit nm"] {
                for image in ["image.zarr", "image_corner.zarr"] {
                    let arguments = format!("{first} --intensity {image} {flags}");
                    // Nothing shows that a level of the one and a crop of the other have their size from one source.
                    if unit.is_some() && !flags.is_empty() && mean == 14.0 && image == "image_corner.zarr" {
                        let outcome = sandbox.run(&format!("measure {arguments} -"));
                        assert!(outcome.stderr.contains("corrects only the input"), "{arguments}");
                    } else {
                        assert_eq!(sandbox.measured(&arguments, MEAN), [mean], "{unit:?} {arguments}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_stored_crop_without_coordinates_lies_where_the_crop_does() {
    let sandbox = labels_and_columns(None);
    sandbox.ok("label labels.zarr crop.zarr --roi 1:9,10:");
    for crop in ["crop.zarr", "labels.zarr --roi 1:9,10:"] {
        assert_eq!(sandbox.measured(&format!("{crop} --voxel-size 0.5"), ["centroid_y", "centroid_x"]), [1.75, 6.75]);
    }
}

#[test]
fn a_correction_that_leaves_out_the_second_volume_says_so() {
    let sandbox = labels_and_columns(Some("micrometer"));
    sandbox.save_transformed("wide.zarr", &zeros(&[16, 20]), micrometres("yx"), json!([scale(&[4.0; 2])]));
    let measure = "measure labels.zarr - --intensity wide.zarr";
    assert!(sandbox.warnings(&format!("{measure} --voxel-size 4")).contains("corrects only the input"));
    assert_eq!(sandbox.warnings(&format!("{measure} --voxel-size 4 --origin 0,0")), "");
    assert_eq!(sandbox.warnings(&format!("{measure} --voxel-size 4 --align extent")), "");
}

#[test]
fn a_unit_holds_for_all_that_is_in_one_named_system() {
    let sandbox = Sandbox::new();
    let placed = |transform| entry_of_spatialdata(&[("global", "yx", transform)]);
    let columns = Labels::from_shape_fn(vec![16, 20], |at| at[1] as u64);
    sandbox.save_entry("image.zarr", &columns, "0.5", placed(json!({"type": "identity"})));
    sandbox.save_entry("shifted.zarr", &the_rectangle(), "0.5", placed(translation(&[1.0, 8.0])));
    sandbox.save_entry("scaled.zarr", &the_rectangle(), "0.5", placed(scale(&[2.0; 2])));
    for flags in ["--unit um", "--unit um --voxel-size 0.25"] {
        assert_eq!(sandbox.measured(&format!("shifted.zarr --intensity image.zarr {flags}"), MEAN), [12.5]);
    }
    assert_eq!(sandbox.measured("scaled.zarr --intensity image.zarr --unit um", MEAN), [9.0]);
}

#[test]
fn a_voxel_size_keeps_a_flip() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &the_box(), &Stored::v3(&[4; 3]), "zyx", &[2.0, -0.5, 0.5], &[10.0, 20.0, 30.0]);
    assert_eq!(sandbox.measured("in.zarr --voxel-size 2,1,0.5", SIZE_AND_PLACE), [24.0, 13.0, 17.0, 32.25]);
}

#[test]
fn where_units_differ_one_size_is_one_length_and_a_list_gets_a_warning() {
    let sandbox = Sandbox::new();
    let mut listed = axes("zyx", Some("nanometer"));
    listed[0]["unit"] = "micrometer".into();
    sandbox.save_transformed("in.zarr", &the_box(), listed, json!([scale(&[2.0, 500.0, 500.0])]));
    assert_eq!(sandbox.measured("in.zarr --voxel-size 10", ["volume"]), [24_000.0]);
    let measure = "measure in.zarr - --voxel-size 20,10,10";
    assert!(sandbox.warnings(measure).contains("each axis's own unit: micrometer, nanometer, nanometer"));
    assert_eq!(sandbox.warnings(&format!("{measure} --unit nm")), "");
}

#[test]
fn labels_that_will_not_lie_on_their_image_get_a_warning_whose_advice_works() {
    let sandbox = labels_and_columns(Some("micrometer"));
    let label = "label labels.zarr image.zarr/labels/cells --overwrite";
    assert_eq!(sandbox.warnings(&format!("{label} --voxel-size 1000 --unit nm")), "");
    for flags in ["--unit nm", "--voxel-size 0.5", "--origin 0,3"] {
        let warning = sandbox.warnings(&format!("{label} {flags}"));
        let advice = warning.rsplit_once("pass ").unwrap().1.trim();
        assert_eq!(sandbox.measured(&format!("image.zarr/labels/cells --intensity image.zarr {advice}"), MEAN), [13.5]);
    }
}
