//! OME-Zarr's transformations, and named coordinate systems.

use super::*;

fn linked(mut transform: Value, input: Value, output: Value) -> Value {
    transform["input"] = input;
    transform["output"] = output;
    transform
}

fn sequence(steps: &[Value]) -> Value {
    json!({"type": "sequence", "transformations": steps})
}

fn named(name: &str) -> Value {
    json!({"name": name})
}

/// The entry of `multiscales` in OME-Zarr 0.6, whose level leads to the system `physical`.
pub(super) fn entry_of_0_6(systems: &[(&str, Value)], links: Value) -> Value {
    let to_physical = sequence(&[scale(&[2.0, 0.5, 0.5]), translation(&[10.0, 20.0, 30.0])]);
    let to_physical = linked(to_physical, json!({"path": "s0"}), named("physical"));
    json!({
        "coordinateSystems": Vec::from_iter(systems.iter().map(|(name, axes)| json!({"name": name, "axes": axes}))),
        "datasets": [{"path": "s0", "coordinateTransformations": [to_physical]}],
        "coordinateTransformations": links,
    })
}

/// The entry of spatialdata, with a transformation to each of some systems.
pub(super) fn entry_of_spatialdata(transforms: &[(&str, &str, Value)]) -> Value {
    let system = |name: &str, letters: &str| json!({"name": name, "axes": axes(letters, Some("unit"))});
    let link = |(name, letters, transform): &(&str, &str, Value)| {
        linked(transform.clone(), system("yx", "yx"), system(name, letters))
    };
    json!({
        "axes": axes("yx", None),
        "datasets": [{"path": "s0", "coordinateTransformations": [scale(&[1.0; 2]), translation(&[0.0; 2])]}],
        "coordinateTransformations": Vec::from_iter(transforms.iter().map(link)),
    })
}

impl Sandbox {
    pub(super) fn save_entry(&self, name: &str, voxels: &Labels, version: &str, entry: Value) {
        self.save_plain(&format!("{name}/s0"), voxels, json!({}));
        self.save_group(name, json!({"version": version, "multiscales": [entry]}));
    }
}

pub(super) fn micrometres(letters: &str) -> Value {
    axes(letters, Some("micrometer"))
}

#[test]
fn version_0_6_has_its_axes_units_and_sequences() {
    let sandbox = Sandbox::new();
    sandbox.save_entry("in.zarr", &the_box(), "0.6", entry_of_0_6(&[("physical", micrometres("zyx"))], json!([])));
    for path in ["in.zarr", "in.zarr/s0"] {
        assert_eq!(sandbox.measured(path, SIZE_AND_PLACE), [12.0, 13.0, 21.5, 32.25]);
    }
    let info = sandbox.ok("info in.zarr");
    assert_eq!(
        json!([info["unit"][0], info["convention"], info["guesses"]]),
        json!(["micrometer", "OME-Zarr 0.6", null])
    );
}

#[test]
fn the_first_system_is_the_default_and_the_summary_says_so() {
    let sandbox = Sandbox::new();
    let to_stage = linked(scale(&[1000.0; 3]), named("physical"), named("stage"));
    let from_atlas = linked(translation(&[1.0, 2.0, 3.0]), named("atlas"), named("stage"));
    let nanometres = axes("zyx", Some("nanometer"));
    let systems = [("stage", nanometres.clone()), ("physical", micrometres("zyx")), ("atlas", nanometres)];
    sandbox.save_entry("in.zarr", &the_box(), "0.6", entry_of_0_6(&systems, json!([to_stage, from_atlas])));
    assert_eq!(sandbox.measured("in.zarr", SIZE_AND_PLACE), [12e9, 13e3, 21500.0, 32250.0]);
    assert_eq!(sandbox.measured("in.zarr --coordinates physical", SIZE_AND_PLACE), [12.0, 13.0, 21.5, 32.25]);
    assert_eq!(sandbox.measured("in.zarr --coordinates atlas", SIZE_AND_PLACE), [12e9, 12999.0, 21498.0, 32247.0]);
    let summary = sandbox.run("label in.zarr out.zarr").stdout;
    assert!(
        summary.contains("nanometer") && summary.contains("system is stage, and not physical or atlas"),
        "{summary}"
    );
    assert!(sandbox.ok("info in.zarr --coordinates stage")["guesses"].is_null());
    sandbox.refuses("label in.zarr other.zarr --coordinates stag", 2, "can be stage, physical, atlas");
    sandbox.refuses("label out.zarr/0 other.zarr --coordinates atlas", 2, "can be stage");
}

#[test]
fn every_transformation_that_keeps_the_axes_apart_is_followed() {
    let part = |axes: &[usize], transform| json!({"inputAxes": axes, "outputAxes": axes, "transformation": transform});
    let parts = [part(&[0], scale(&[3.0])), part(&[1, 2], translation(&[1.0, 2.0]))];
    let quarter_turn = [[1.0, 0.0, 0.0], [0.0, 6e-17, -1.0], [0.0, 1.0, 6e-17]];
    let swap_and_double = json!([[1, 0, 0, 1], [0, 0, 2, 0], [0, 1, 0, 0]]);
    let cases = [
        (json!({"type": "identity"}), [12.0, 13.0, 21.5, 32.25]),
        (json!({"type": "mapAxis", "mapAxis": [2, 0, 1]}), [12.0, 32.25, 13.0, 21.5]),
        (json!({"type": "rotation", "rotation": quarter_turn}), [12.0, 13.0, -32.25, 21.5]),
        (json!({"type": "affine", "affine": swap_and_double}), [24.0, 14.0, 64.5, 21.5]),
        (
            json!({"type": "affine", "affine": [[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]}),
            [12.0, 14.0, 21.5, 32.25],
        ),
        (
            json!({"type": "bijection", "forward": scale(&[2.0; 3]), "inverse": scale(&[0.5; 3])}),
            [96.0, 26.0, 43.0, 64.5],
        ),
        (json!({"type": "byDimension", "transformations": parts}), [36.0, 39.0, 22.5, 34.25]),
        (sequence(&[translation(&[1.0; 3]), sequence(&[scale(&[2.0, 1.0, 1.0])])]), [24.0, 28.0, 22.5, 33.25]),
    ];
    for (transform, expected) in cases {
        let sandbox = Sandbox::new();
        let link = linked(transform.clone(), named("physical"), named("world"));
        let systems = [("world", micrometres("zyx")), ("physical", micrometres("zyx"))];
        sandbox.save_entry("in.zarr", &the_box(), "0.6", entry_of_0_6(&systems, json!([link])));
        assert_eq!(sandbox.measured("in.zarr", SIZE_AND_PLACE), expected, "{transform}");
    }
}

#[test]
fn spatialdata_s_transformations_are_alternatives() {
    let sandbox = Sandbox::new();
    let save = |name, transforms: &[_]| {
        sandbox.save_entry(name, &the_rectangle(), "0.5-dev", entry_of_spatialdata(transforms))
    };
    save("two", &[("global", "yx", scale(&[2.0; 2])), ("microns", "yx", scale(&[0.25; 2]))]);
    save("seq", &[("global", "yx", sequence(&[scale(&[2.0; 2]), translation(&[1.0, 8.0])]))]);
    save("aff", &[("global", "xy", json!({"type": "affine", "affine": [[0, 2, 8], [2, 0, 1]]}))]);
    save("map", &[("global", "yx", json!({"type": "mapAxis", "mapAxis": {"y": "x", "x": "y"}}))]);
    let columns = ["area", "centroid_y", "centroid_x"];
    assert_eq!(sandbox.measured("two", columns), [48.0, 6.0, 9.0]);
    assert_eq!(sandbox.measured("two --coordinates microns", columns), [0.75, 0.75, 1.125]);
    assert_eq!(sandbox.measured("seq", columns), [48.0, 7.0, 17.0]);
    assert_eq!(sandbox.measured("aff", columns), [48.0, 7.0, 17.0]);
    assert_eq!(sandbox.measured("map", columns), [12.0, 4.5, 3.0]);
    assert_eq!(sandbox.ok("info two")["unit"], json!([null, null]));
}

#[test]
fn second_volumes_are_aligned_in_the_first_s_system() {
    let sandbox = Sandbox::new();
    let columns = Labels::from_shape_fn(vec![16, 20], |at| at[1] as u64);
    let identity = json!({"type": "identity"});
    let save =
        |name, voxels, transforms: &[_]| sandbox.save_entry(name, voxels, "0.5-dev", entry_of_spatialdata(transforms));
    let rectangle = the_rectangle();
    save("shifted", &rectangle, &[("global", "yx", translation(&[1.0, 8.0]))]);
    save("image", &columns, &[("global", "yx", identity.clone())]);
    save("both", &columns, &[("other", "yx", translation(&[0.0, 2.0])), ("global", "yx", identity.clone())]);
    save("apart", &columns, &[("other", "yx", identity)]);
    let mean = |arguments: &str| sandbox.measured(arguments, ["intensity_mean"])[0];
    assert_eq!(mean("shifted --intensity image"), 12.5);
    assert_eq!(mean("shifted --intensity both"), 12.5);
    sandbox.save_transformed("raw", &columns, micrometres("yx"), json!([scale(&[2.0; 2])]));
    save("unmoved", &rectangle, &[("global", "yx", scale(&[1.0; 2]))]);
    assert_eq!(mean("unmoved --intensity raw"), 4.5);
    sandbox.refuses("measure shifted - --intensity apart", 1, "--align extent");
    assert_eq!(mean("shifted --intensity apart --align extent"), 4.5);
    sandbox.refuses("label both out.zarr --mask shifted", 1, "pass --coordinates global");
    sandbox.ok("label both out.zarr --mask shifted --coordinates global");
    // The output lies in that system too, though its own coordinates are the identity.
    assert_eq!(sandbox.measured("out.zarr --intensity both", ["centroid_x", "intensity_mean"]), [12.5, 12.5]);
    assert_eq!(mean("out.zarr --intensity shifted"), 1.0);
}

#[test]
fn images_of_a_scene_are_aligned_by_its_transformations() {
    let sandbox = Sandbox::new();
    let entry = entry_of_0_6(&[("physical", micrometres("zyx"))], json!([]));
    let columns = Labels::from_shape_fn(vec![6, 16, 20], |at| at[2] as u64);
    sandbox.save_entry("scene.zarr/cells", &the_box(), "0.6", entry.clone());
    sandbox.save_entry("scene.zarr/stain", &columns, "0.6", entry);
    let save_scene = |transform| {
        let end = |path| json!({"path": path, "name": "physical"});
        let links = [linked(transform, end("cells"), end("stain"))];
        sandbox.save_group("scene.zarr", json!({"version": "0.6", "scene": {"coordinateTransformations": links}}));
    };
    save_scene(translation(&[0.0, 0.0, 1.5]));
    let measure = "scene.zarr/cells --intensity scene.zarr/stain";
    assert_eq!(sandbox.measured(measure, ["centroid_x", "intensity_mean"]), [32.25, 7.5]);
    let in_stain = format!("{measure} --coordinates stain/physical");
    assert_eq!(sandbox.measured(&in_stain, ["centroid_x", "intensity_mean"]), [33.75, 7.5]);
    // Both images call their system `physical`, so an output must know whose it is in.
    for output in ["out.zarr", "scene.zarr/cells/labels/found"] {
        for flags in ["", "--coordinates stain/physical"] {
            sandbox.ok(&format!("label scene.zarr/cells {output} --overwrite {flags}"));
            let mean =
                |image| sandbox.measured(&format!("{output} --intensity scene.zarr/{image}"), ["intensity_mean"]);
            assert_eq!(["stain", "cells"].map(mean), [[7.5], [1.0]], "{output} {flags}");
        }
    }
    let by_another_writer = entry_of_0_6(&[("physical", micrometres("zyx"))], json!([]));
    sandbox.save_entry("scene.zarr/cells/labels/given", &the_box(), "0.6", by_another_writer);
    let given = "scene.zarr/cells/labels/given --intensity scene.zarr/stain";
    assert_eq!(sandbox.measured(given, ["intensity_mean"]), [7.5]);
    sandbox.ok("convert scene.zarr/cells cells.zarr");
    sandbox.refuses("measure out.zarr - --intensity cells.zarr", 1, "cells/physical, and the input in stain/physical");

    save_scene(json!({"type": "affine", "affine": [[1, 0, 0, 0], [0, 1, 0.2, 0], [0, 0, 1, 0]]}));
    sandbox.refuses(&format!("measure {measure} -"), 1, "rotation or shear");
    assert_eq!(sandbox.measured(&format!("{measure} --align extent"), ["intensity_mean"]), [4.5]);
}

#[test]
fn a_rotation_is_refused_by_name_and_each_remedy_works() {
    let sandbox = Sandbox::new();
    let turn = json!({"type": "rotation", "rotation": [[1, 0, 0], [0, 0.6, -0.8], [0, 0.8, 0.6]]});
    let systems = [("world", micrometres("zyx")), ("physical", micrometres("zyx"))];
    let links = json!([linked(turn, named("physical"), named("world"))]);
    sandbox.save_entry("in.zarr", &the_box(), "0.6", entry_of_0_6(&systems, links));
    for command in ["info in.zarr", "label in.zarr/s0 out.zarr"] {
        sandbox.refuses(command, 1, "rotation or shear");
        sandbox.refuses(command, 1, "pass --voxel-size, or --coordinates physical");
    }
    assert_eq!(sandbox.measured("in.zarr --coordinates physical", ["volume"]), [12.0]);
    let sized = "in.zarr --voxel-size 2,0.5,0.5";
    assert_eq!(sandbox.measured(sized, SIZE_AND_PLACE), [12.0, 3.0, 1.5, 2.25]);
    assert!(sandbox.warnings(&format!("info {sized}")).contains("origin cannot be read"));
    assert_eq!(sandbox.warnings(&format!("info {sized} --origin -1,0,0 --coordinates world")), "");
    assert_eq!(sandbox.measured(&format!("{sized} --intensity in.zarr"), ["intensity_mean"]), [1.0]);
    // Labels without coordinates take those of the image's own system.
    sandbox.save_plain("plain.zarr", &the_box(), json!({}));
    sandbox.ok("label plain.zarr in.zarr/labels/cells");
    assert_eq!(sandbox.measured("in.zarr/labels/cells --intensity in.zarr", ["volume", "intensity_mean"]), [12.0, 1.0]);
    assert_eq!(sandbox.ok("pyramid in.zarr --num-levels 2")["levels"], 2);
    assert_eq!(
        sandbox.geometry("in.zarr --level 1 --coordinates physical"),
        json!(["zyx", [4.0, 1.0, 1.0], [11.0, 20.25, 30.25]])
    );
}

#[test]
fn the_flags_that_an_error_names_get_past_what_cannot_be_read() {
    let size = scale(&[2.0, 0.5, 0.5]);
    let shift = translation(&[10.0, 20.0, 30.0]);
    let cases = [
        ("zyx", json!([{"type": "scale", "scale": [2, "NaN", 0.5]}, shift]), "--voxel-size"),
        ("zyx", json!([{"type": "scale", "path": "sizes"}, shift]), "--voxel-size"),
        ("zyx", json!([scale(&[0.0, 0.5, 0.5]), shift]), "--voxel-size"),
        ("zyx", json!([size, {"type": "translation", "translation": [1, 2]}]), "--origin"),
        ("czyx", json!([size, shift]), "--axes"),
        ("czyx", json!([scale(&[1.0, 2.0, 0.5, 0.5]), shift]), "--axes and --voxel-size"),
    ];
    for (letters, transforms, flags) in cases {
        let sandbox = Sandbox::new();
        sandbox.save_transformed("in.zarr", &the_box(), micrometres(letters), transforms);
        sandbox.refuses("measure in.zarr -", 1, &format!("; pass {flags}\n"));
        let given = flags.replace("and ", "").replace("--axes", "--axes zyx");
        let given = given.replace("--voxel-size", "--voxel-size 2,0.5,0.5").replace("--origin", "--origin 10,20,30");
        assert_eq!(sandbox.measured(&format!("in.zarr {given}"), SIZE_AND_PLACE), [12.0, 13.0, 21.5, 32.25], "{flags}");
    }
}

#[test]
fn one_voxel_size_serves_all_axes_and_an_origin_decides_the_blocks() {
    let sandbox = Sandbox::with(&the_box(), &Stored::v3(&[4; 3]));
    assert_eq!(sandbox.measured("in.zarr --voxel-size 2 --origin -3,0,1", SIZE_AND_PLACE), [192.0, 0.0, 6.0, 10.0]);
    sandbox.refuses("info in.zarr --origin 1,2", 2, "each of the 3 spatial axes");
    sandbox.refuses("info in.zarr --coordinates world", 2, "leave out --coordinates");
    sandbox.ok("label in.zarr --no-merge --work job --origin 1,2,3");
    sandbox.fails("label in.zarr out.zarr --work job", 1, "--origin was");
    sandbox.ok("merge job out.zarr");
    assert_eq!(sandbox.geometry("out.zarr"), json!(["zyx", [1.0, 1.0, 1.0], [1.0, 2.0, 3.0]]));
}

#[test]
fn versions_before_0_4_and_later_entries_are_read() {
    let sandbox = Sandbox::new();
    let voxels = zeros(&[2, 2, 3, 5, 4]) + 1;
    sandbox.save("old.zarr/0", &voxels, &Stored::v2(&[1, 1, 3, 5, 4]));
    for entry in [json!({"version": "0.1"}), json!({"version": "0.3", "axes": ["t", "c", "z", "y", "x"]})] {
        let mut entry = entry;
        entry["datasets"] = json!([{"path": "0"}]);
        sandbox.write("old.zarr/.zattrs", json!({"multiscales": [entry]}).to_string());
        let report = sandbox.ok("label old.zarr out.zarr --overwrite");
        assert_eq!(json!([report["objects"], report["guesses"]]), json!([4, null]));
    }
    let level = |path, size| json!({"path": path, "coordinateTransformations": [scale(&[size; 3])]});
    let entry = |path, size| json!({"axes": micrometres("zyx"), "datasets": [level(path, size)]});
    sandbox.save_plain("two.zarr/b", &the_box(), json!({}));
    sandbox.save_group("two.zarr", json!({"version": "0.5", "multiscales": [entry("a", 1.0), entry("b", 2.0)]}));
    assert_eq!(sandbox.measured("two.zarr/b", ["volume"]), [192.0]);
}
