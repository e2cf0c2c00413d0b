//! The attributes of other tools, guesses where there are none, and channels.

use super::*;
use ndarray::Axis;

/// The box in two channels, which come last.
fn zyxc() -> Labels {
    ndarray::stack(Axis(3), &[the_box().view(), the_box().view()]).unwrap()
}

impl Sandbox {
    /// An N5 dataset without blocks. Its shape is in the array's order.
    fn save_n5(&self, name: &str, shape: &[usize], mut attributes: Value) {
        let dimensions = Vec::from_iter(shape.iter().rev());
        attributes["dimensions"] = json!(dimensions);
        attributes["blockSize"] = json!(dimensions);
        attributes["dataType"] = json!("uint8");
        attributes["compression"] = json!({"type": "raw"});
        self.write(&format!("{name}/attributes.json"), attributes.to_string());
    }
}

#[test]
fn a_guess_from_the_rank_is_in_the_summary_and_warned_of_where_the_last_axis_is_short() {
    let sandbox = Sandbox::new();
    sandbox.save_plain("box.zarr", &the_box(), json!({}));
    let outcome = sandbox.run("label box.zarr out.zarr");
    assert!(outcome.stdout.contains("the axes are taken as z, y, x") && !outcome.stderr.contains("warning"));
    sandbox.save_plain("zyxc.zarr", &zyxc(), json!({}));
    let warning = sandbox.warnings("label zyxc.zarr wrong.zarr");
    assert!(warning.contains("taken as c, z, y, x") && warning.contains("pass --axes"), "{warning}");
    let report = sandbox.ok("label zyxc.zarr right.zarr --axes zyxc");
    assert_eq!(json!([report["objects"], report["guesses"]]), json!([2, null]));
    assert_eq!(sandbox.ok("measure box.zarr table.csv --intensity box.zarr")["guesses"].as_array().unwrap().len(), 1);
}

#[test]
fn voxel_sizes_follow_the_axes_that_the_user_names() {
    let sandbox = Sandbox::new();
    for size in [json!([2, 0.5, 0.5]), json!([2, 0.5, 0.5, 1])] {
        sandbox.save_plain("in.zarr", &zyxc(), json!({"voxel_size": size}));
        assert_eq!(sandbox.measured("in.zarr --axes zyxc --channel 1", ["volume"]), [12.0]);
    }
}

#[test]
fn ilastik_s_axistags_name_the_axes() {
    let sandbox = Sandbox::new();
    let tag =
        |key, flags, resolution| json!({"key": key, "typeFlags": flags, "resolution": resolution, "description": ""});
    for (known, volume) in [(0.0, 24.0), (1.0, 12.0)] {
        let tags = [tag("z", 2, 2.0 * known), tag("y", 2, 0.5 * known), tag("x", 2, 0.5 * known), tag("c", 1, 0.0)];
        sandbox.save_plain("in.zarr", &zyxc(), json!({"axistags": json!({"axes": tags}).to_string()}));
        assert_eq!(Vec::from_iter(sandbox.rows("in.zarr").iter().map(|row| row["volume"])), [volume; 2]);
        assert_eq!(sandbox.warnings("info in.zarr"), "");
    }
    sandbox.save_plain("in.zarr", &zyxc(), json!({"axistags": "{\"axes\": ["}));
    sandbox.refuses("label in.zarr out.zarr", 1, "axistags do not describe its 4 axes; pass --axes");
    assert_eq!(sandbox.ok("label in.zarr out.zarr --axes zyxc")["objects"], 2);
}

#[test]
fn nothing_is_joined_across_time_that_funlib_or_a_unit_states() {
    let sandbox = Sandbox::new();
    let stated = [
        json!({"types": ["time", "space", "space"], "voxel_size": [5, 2, 3], "axis_names": ["d0", "d1", "d2"]}),
        json!({"types": ["time", "space", "space"], "voxel_size": [2, 3]}),
        json!({"voxel_size": [5, 2, 3], "units": ["s", "nm", "nm"]}),
    ];
    for attributes in stated {
        sandbox.save_plain("in.zarr", &the_box(), attributes);
        assert_eq!(sandbox.ok("label in.zarr out.zarr --overwrite")["objects"], 2);
        assert_eq!(Vec::from_iter(sandbox.rows("in.zarr").iter().map(|row| row["area"])), [72.0; 2]);
    }
    let types = ["time", "space", "space", "channel"];
    sandbox.save_plain("tyxc.zarr", &zyxc(), json!({"types": types, "voxel_size": [5, 2, 3]}));
    assert_eq!(sandbox.geometry("tyxc.zarr"), json!(["tyxc", [2.0, 3.0], [1.0, 1.5]]));
}

#[test]
fn fiji_s_hyperstacks_have_their_axes_and_calibration() {
    let sandbox = Sandbox::new();
    let calibrated = |[frames, slices, channels]: [u64; 3]| {
        json!({"numFrames": frames, "numSlices": slices, "numChannels": channels, "pixelUnit": "micron",
            "pixelWidth": 0.25, "pixelHeight": 0.5, "pixelDepth": 2, "xOrigin": -8, "yOrigin": 0, "zOrigin": 0})
    };
    sandbox.save_n5("in.n5/stack", &[6, 2, 16, 20], calibrated([1, 6, 2]));
    assert_eq!(sandbox.geometry("in.n5/stack"), json!(["zcyx", [2.0, 0.5, 0.25], [0.0, 0.0, 2.0]]));
    assert_eq!(sandbox.geometry("in.n5/stack --axes xcyz")[1], json!([2.0, 0.5, 0.25]));
    assert_eq!(sandbox.ok("info in.n5/stack")["unit"][0], "micrometer");
    sandbox.save_n5("in.n5/film", &[6, 16, 20], calibrated([6, 1, 1]));
    assert_eq!(sandbox.geometry("in.n5/film"), json!(["tyx", [0.5, 0.25], [0.0, 2.0]]));
    assert_eq!(sandbox.geometry("in.n5/film --axes zyx")[1], json!([2.0, 0.5, 0.25]));
    sandbox.save_n5("in.n5/cropped", &[5, 2, 16, 20], calibrated([1, 6, 2]));
    sandbox.refuses("info in.n5/cropped", 1, "pass --axes");
}

#[test]
fn the_viewers_centre_the_first_voxel_on_0_and_inherit_its_size() {
    let sandbox = Sandbox::new();
    let factors = json!([[1, 1, 1], [2, 2, 1]]);
    sandbox.write("bdv.n5/setup0/attributes.json", json!({"downsamplingFactors": factors}).to_string());
    let timepoint = json!({"multiScale": true, "resolution": [0.5, 0.5, 2]});
    sandbox.write("bdv.n5/setup0/timepoint0/attributes.json", timepoint.to_string());
    let root = json!({"scales": factors, "pixelResolution": {"unit": "um", "dimensions": [0.5, 0.5, 2]}});
    sandbox.write("viewer.n5/attributes.json", root.to_string());
    for (group, convention) in [("bdv.n5/setup0/timepoint0", "BigDataViewer"), ("viewer.n5/c0", "pixelResolution")] {
        sandbox.save_n5(&format!("{group}/s0"), &[6, 16, 20], json!({}));
        sandbox.save_n5(&format!("{group}/s1"), &[6, 8, 10], json!({}));
        assert_eq!(sandbox.geometry(&format!("{group}/s0")), json!(["zyx", [2.0, 0.5, 0.5], [0.0, 0.0, 0.0]]));
        assert_eq!(sandbox.geometry(&format!("{group} --level 1")), json!(["zyx", [2.0, 1.0, 1.0], [0.0, 0.25, 0.25]]));
        assert!(sandbox.run(&format!("info {group}")).stdout.contains(&format!("convention  {convention}")));
    }
    sandbox.save_plain("funlib.zarr", &the_box(), json!({"resolution": [2, 4, 4], "offset": [0, 8, 8]}));
    assert_eq!(sandbox.geometry("funlib.zarr")[2], json!([1.0, 10.0, 10.0]));
    assert!(sandbox.ok("info funlib.zarr")["convention"].as_str().unwrap().contains("corner"));
}

#[test]
fn a_step_that_is_not_stated_gets_a_warning_until_it_is_given() {
    let sandbox = Sandbox::new();
    let mut flat = axes("zyx", Some("micrometer"));
    flat[0]["unit"] = Value::Null;
    sandbox.save_transformed("flat.zarr", &the_box(), flat, json!([scale(&[1.0, 0.5, 0.5])]));
    sandbox.save_transformed("cyx.zarr", &the_box(), axes("cyx", Some("micrometer")), json!([scale(&[1.0, 0.5, 0.5])]));
    sandbox.save_plain("short.zarr", &the_box(), json!({"resolution": [0.5, 0.5]}));
    sandbox.save_plain("garbled.zarr", &the_box(), json!({"voxel_size": [2, "half", 0.5]}));
    for input in ["flat.zarr", "cyx.zarr --axes zyx", "short.zarr", "garbled.zarr"] {
        assert!(sandbox.warnings(&format!("measure {input} -")).contains("pass --voxel-size"), "{input}");
        assert_eq!(sandbox.measured(&format!("{input} --voxel-size 2,0.5,0.5"), ["volume"]), [12.0]);
        assert_eq!(sandbox.warnings(&format!("measure {input} - --voxel-size 2,0.5,0.5")), "", "{input}");
    }
}

#[test]
fn a_plate_warns_once_of_what_its_fields_do_not_state() {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate.zarr", 3);
    for (field, unit) in [json!("micrometer"), Value::Null, Value::Null].into_iter().enumerate() {
        let mut stated = axes("zyx", Some("micrometer"));
        stated[0]["unit"] = unit;
        let transforms = json!([scale(&[1.0, 0.5, 0.5])]);
        sandbox.save_transformed(&format!("plate.zarr/A/1/{field}"), &the_box(), stated, transforms);
    }
    let warnings = sandbox.warnings("label plate.zarr --out-name cells");
    assert!(warnings.lines().count() == 1 && warnings.contains("A/1/1: it states no step along z"), "{warnings}");
    let report = sandbox.ok("label plate.zarr --out-name large --voxel-size 2,0.5,0.5 --min-size 12um3");
    assert_eq!(json!([report["objects"], report["guesses"]]), json!([3, null]));
}

#[test]
fn xarray_s_encodings_get_a_warning_and_the_stored_values_count() {
    let sandbox = Sandbox::new();
    for (name, value) in [("scale_factor", 0.01), ("add_offset", 5.0), ("_FillValue", 9999.0), ("missing_value", 1.0)] {
        sandbox.save_plain("in.zarr", &the_box(), json!({name: value}));
        assert!(sandbox.warnings("info in.zarr").contains(name));
        assert_eq!(sandbox.ok("info in.zarr --stats")["max"], 1);
    }
    sandbox.save_plain("in.zarr", &the_box(), json!({"scale_factor": 1, "_FillValue": "AAAAAAAA+H8="}));
    assert_eq!(sandbox.warnings("info in.zarr"), "");
}

#[test]
fn an_unknown_field_of_zarr_v3_is_refused_unless_it_may_be_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &the_box(), &Stored::v3(&[4; 3]), "zyx", &[1.0; 3], &[0.0; 3]);
    for file in ["in.zarr/zarr.json", "in.zarr/s0/zarr.json"] {
        let mut metadata = sandbox.json(file);
        for binding in [json!(1), json!({"name": "shift"}), json!({"must_understand": true})] {
            metadata["novelty"] = binding;
            sandbox.write(file, metadata.to_string());
            sandbox.refuses("label in.zarr out.zarr", 1, "'novelty'");
            sandbox.refuses("info in.zarr/s0", 1, "'novelty'");
        }
        metadata["novelty"] = json!({"must_understand": false});
        sandbox.write(file, metadata.to_string());
        sandbox.ok("info in.zarr");
    }
}

#[test]
fn a_channel_is_a_plain_index_or_else_a_name() {
    let sandbox = Sandbox::new();
    let voxels = Labels::from_shape_fn(vec![3, 4, 5], |at| 100 * (1 + at[0] as u64));
    sandbox.save_transformed("in.zarr", &voxels, axes("cyx", None), json!([scale(&[1.0; 3])]));
    sandbox.save_plain("all.zarr", &(zeros(&[4, 5]) + 1), json!({}));
    let name_channels = |names: [&str; 3]| {
        let mut metadata = sandbox.json("in.zarr/zarr.json");
        metadata["attributes"]["ome"]["omero"] = json!({"channels": names.map(|name| json!({"label": name}))});
        sandbox.write("in.zarr/zarr.json", metadata.to_string());
    };
    let value_of = |channel: &str| {
        let value = sandbox.ok(&format!("info in.zarr --stats --channel {channel}"))["max"].as_f64().unwrap();
        let measure = format!("all.zarr --intensity in.zarr --intensity-channel {channel}");
        assert_eq!(sandbox.measured(&measure, ["intensity_mean"]), [value]);
        value
    };
    name_channels(["01", "02", "03"]);
    assert_eq!(["01", "name:02", "1"].map(value_of), [100.0, 200.0, 200.0]);
    sandbox.refuses("info in.zarr --channel 00", 2, "no channel '00'");
    name_channels(["1", "2", "name:x"]);
    assert_eq!(["1", "name:1", "name:x"].map(value_of), [200.0, 100.0, 300.0]);
    for command in
        ["label in.zarr out.zarr --channel 1", "measure all.zarr - --intensity in.zarr --intensity-channel 1"]
    {
        assert!(sandbox.warnings(command).contains("write name:1"));
    }
    name_channels(["DAPI", "GFP", "RFP"]);
    assert_eq!(["01", "name:RFP"].map(value_of), [200.0, 300.0]);
}
