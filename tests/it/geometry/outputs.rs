//! What keeps an output valid OME-Zarr.

use super::systems::{entry_of_0_6, micrometres};
use super::*;

#[test]
fn channels_stay_last_with_a_warning_or_go_first_with_ome_axes() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(0), &[7, 9, 2], 0.5, 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 4, 2]));
    for command in ["label", "smooth --sigma 1", "distance", "fill-holes", "filter --min-size 1"] {
        let run =
            |out: &str| sandbox.warnings(&format!("{command} in.zarr {out} --axes yxc --num-levels 2 --overwrite"));
        assert!(run("kept.zarr").contains("not be valid OME-Zarr") && run("kept.zarr").contains("pass --ome-axes"));
        assert_eq!(run("ome.zarr --ome-axes"), "");
        assert_eq!(sandbox.geometry("ome.zarr")[0], "cyx");
        for level in 0..2 {
            let kept = sandbox.load(&format!("kept.zarr/{level}"));
            assert_eq!(sandbox.load(&format!("ome.zarr/{level}")), kept.permuted_axes(vec![2, 0, 1]), "{command}");
        }
    }
}

#[test]
fn pyramid_gives_an_image_s_labels_its_levels() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &the_box(), &Stored::v3(&[4; 3]), "zyx", &[2.0, 0.5, 0.5], &[0.0; 3]);
    sandbox.ok("label in.zarr in.zarr/labels/cells");
    // These have no voxel size to tell them which axes to halve, and those are coarser.
    sandbox.save_transformed("in.zarr/labels/plain", &(the_box() * 7), axes("zyx", None), json!([scale(&[1.0; 3])]));
    sandbox.ok("convert in.zarr in.zarr.crop --roi :,:8,:8");
    std::fs::rename(sandbox.path("in.zarr.crop"), sandbox.path("in.zarr/labels/part")).unwrap();
    sandbox.save_group("in.zarr/labels", json!({"version": "0.5", "labels": ["cells", "plain", "part"]}));
    let warning = sandbox.warnings("pyramid in.zarr/labels/cells --num-levels 2");
    assert_eq!(sandbox.warnings(warning.split('`').nth(1).unwrap().strip_prefix("segtools ").unwrap()), "");
    assert_eq!(sandbox.warnings("pyramid in.zarr --num-levels 4"), "");
    for name in ["cells", "plain", "part"] {
        assert_eq!(sandbox.ok(&format!("info in.zarr/labels/{name}"))["levels"], 4);
    }
    for level in 1..4 {
        let of = |image: &str| sandbox.geometry(&format!("{image} --level {level}"));
        assert_eq!(of("in.zarr/labels/cells"), of("in.zarr"));
        let cells = sandbox.load(&format!("in.zarr/labels/cells/{level}"));
        assert_eq!(sandbox.load(&format!("in.zarr/labels/plain/s{level}")), cells * 7);
    }
    assert_eq!(sandbox.load("in.zarr/labels/cells/1").sum(), 2);
    assert_eq!(sandbox.names(), ["in.zarr"]);
    sandbox.save_group("in.zarr/labels", json!({"version": "0.5", "labels": ["cells", "gone"]}));
    assert!(sandbox.warnings("pyramid in.zarr --num-levels 5").contains("gone gets no new levels"));
    assert_eq!(sandbox.ok("info in.zarr/labels/cells")["levels"], 5);
}

#[test]
fn the_levels_of_labels_under_an_image_follow_their_own_voxel_size() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &the_box(), &Stored::v3(&[4; 3]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox.ok("pyramid in.zarr --num-levels 2");
    sandbox.ok("label in.zarr in.zarr/labels/cells --voxel-size 4");
    assert_eq!(sandbox.geometry("in.zarr/labels/cells --level 1"), json!(["zyx", [8.0, 8.0, 8.0], [2.0, 2.0, 2.0]]));
}

#[test]
fn labels_and_levels_of_a_0_6_image_are_0_6() {
    let sandbox = Sandbox::new();
    sandbox.save_entry("in.zarr", &the_box(), "0.6", entry_of_0_6(&[("physical", micrometres("zyx"))], json!([])));
    sandbox.ok("label in.zarr in.zarr/labels/cells");
    sandbox.ok("pyramid in.zarr --num-levels 2");
    for group in ["in.zarr", "in.zarr/labels", "in.zarr/labels/cells"] {
        assert_eq!(sandbox.json(&format!("{group}/zarr.json"))["attributes"]["ome"]["version"], "0.6");
    }
    for image in ["in.zarr", "in.zarr/labels/cells"] {
        let entry = &sandbox.json(&format!("{image}/zarr.json"))["attributes"]["ome"]["multiscales"][0];
        assert_eq!(entry["datasets"][1]["coordinateTransformations"][0]["output"], json!({"name": "physical"}));
        assert_eq!(
            sandbox.geometry(&format!("{image} --level 1")),
            json!(["zyx", [2.0, 1.0, 1.0], [10.0, 20.25, 30.25]])
        );
    }
}
