//! Damaged metadata gives an error or a result, and never a panic.

use super::systems::{entry_of_0_6, entry_of_spatialdata, micrometres};
use super::*;
use segtools::{Info, Measure};

/// Files that together describe the array at a path, for each reader.
struct Sample {
    path: &'static str,
    files: Vec<(&'static str, Value)>,
}

fn samples() -> Vec<Sample> {
    let group = |ome: Value| json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}});
    let image = |entry: Value| {
        group(json!({"version": "0.6", "multiscales": [entry], "omero": {"channels": [{"label": "a"}]}}))
    };
    let array = |shape: &[u64], attributes: Value| {
        json!({"zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "uint8", "fill_value": 1,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}}, "attributes": attributes,
            "chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]})
    };
    let cube = |attributes| array(&[2, 3, 5], attributes);
    let n5 =
        json!({"dimensions": [5, 3, 2], "blockSize": [5, 3, 2], "dataType": "uint8", "compression": {"type": "raw"}});
    let steps = json!([
        {"type": "mapAxis", "mapAxis": [1, 0, 2]},
        {"type": "projectAxis", "createdOutputs": [0]},
        {"type": "projectAxis", "droppedInputs": [0]},
        {"type": "affine", "affine": [[0, 2, 0, 1], [2, 0, 0, 1], [0, 0, -1, 0]]},
        {"type": "byDimension", "transformations": [
            {"inputAxes": [1], "outputAxes": [1], "transformation": scale(&[2.0])},
        ]},
    ]);
    let link = json!({"type": "sequence", "transformations": steps, "input": "physical", "output": {"name": "world"}});
    let systems = [("world", micrometres("zyx")), ("physical", micrometres("zyx"))];
    let in_scene = json!({"type": "rotation", "rotation": [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
        "input": {"name": "stage"}, "output": {"path": "a", "name": "world"}});
    let scene = json!({"coordinateSystems": [{"name": "stage", "axes": micrometres("zyx")}],
        "coordinateTransformations": [in_scene]});
    let flat = entry_of_spatialdata(&[("global", "xy", json!({"type": "mapAxis", "mapAxis": {"x": "y", "y": "x"}}))]);
    let level = |path, size| json!({"path": path, "coordinateTransformations": [scale(&[size; 3])]});
    let levels = json!({"axes": axes("zyx", None), "datasets": [level("s0", 1.0), level("s1", 2.0)],
        "metadata": {"indicesOfShape": [4, 6, 9]}});
    let funlib = json!({"voxel_size": [1, 2, 3], "offset": [0, 0, 4], "units": ["s", "nm", "nm"],
        "types": ["time", "space", "space"], "axis_names": ["t", "y", "x"]});
    let tags = json!({"axes": [{"key": "y", "typeFlags": 2, "resolution": 2}, {"key": "x", "typeFlags": 2},
        {"key": "c", "typeFlags": 1}]});
    let fiji =
        json!({"numSlices": 2, "numChannels": 1, "pixelWidth": 2, "pixelDepth": 3, "xOrigin": 1, "pixelUnit": "um"});
    let cosem = json!({"transform": {"axes": ["z", "y", "x"], "scale": [1, 2, 3], "translate": [0, 0, 1],
        "units": ["nm", "nm", "nm"]}});
    let v2 = json!({"zarr_format": 2, "shape": [2, 3, 5], "chunks": [2, 3, 5], "dtype": "<u2", "fill_value": 7,
        "order": "C", "compressor": {"id": "zlib", "level": 1}, "filters": [{"id": "delta", "dtype": "<u2"}]});
    let plain = |attributes| Sample { path: "a", files: vec![("a/zarr.json", cube(attributes))] };
    vec![
        Sample {
            path: "a",
            files: vec![
                ("zarr.json", group(json!({"scene": scene}))),
                ("a/zarr.json", image(entry_of_0_6(&systems, json!([link])))),
                ("a/s0/zarr.json", cube(json!({}))),
            ],
        },
        Sample {
            path: "a/s0",
            files: vec![("a/zarr.json", image(flat)), ("a/s0/zarr.json", array(&[3, 5], json!({})))],
        },
        Sample {
            path: "a/s1",
            files: vec![
                ("a/zarr.json", image(levels)),
                ("a/s0/zarr.json", cube(json!({}))),
                ("a/s1/zarr.json", cube(json!({}))),
            ],
        },
        Sample {
            path: "setup0/timepoint0/s1",
            files: vec![
                ("attributes.json", json!({"pixelResolution": {"dimensions": [1, 2, 3], "unit": "um"}})),
                ("setup0/attributes.json", json!({"downsamplingFactors": [[1, 1, 1], [2, 2, 1]]})),
                ("setup0/timepoint0/attributes.json", json!({"resolution": [1, 2, 3]})),
                ("setup0/timepoint0/s1/attributes.json", n5),
            ],
        },
        Sample {
            path: "a",
            files: vec![
                ("a/.zarray", v2),
                ("a/.zattrs", json!({"_ARRAY_DIMENSIONS": ["z", "y", "x"], "scale_factor": 2})),
            ],
        },
        plain(funlib),
        plain(json!({"axistags": tags, "axis_units": {"y": "um"}})),
        plain(fiji),
        plain(cosem),
    ]
}

/// Replaces, drops or repeats one value somewhere in a document.
fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.u8(0..12) > 0 {
        return damage(children.swap_remove(random.usize(0..children.len())), random);
    }
    let replacements = json!([
        null,
        true,
        0,
        1,
        -1,
        7,
        0.5,
        1e308,
        -1e-320,
        u64::MAX,
        "",
        "NaN",
        "x",
        "..",
        "é",
        [],
        {},
        [[]],
        [null]
    ]);
    match value.as_array_mut().filter(|items| !items.is_empty()).zip(Some(random.u8(0..3))) {
        Some((items, 0)) => drop(items.pop()),
        Some((items, 1)) => items.push(items[0].clone()),
        _ => *value = random.choice(replacements.as_array().unwrap()).unwrap().clone(),
    }
}

#[test]
fn every_reader_takes_damaged_metadata_calmly() {
    for (number, sample) in samples().into_iter().enumerate() {
        let sandbox = Sandbox::new();
        let path = sandbox.path(&format!("in.zarr/{}", sample.path));
        let mut refused = 0;
        for seed in 0..400 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut files = sample.files.clone();
            // The first round shows that the sample itself is sound.
            for _ in 0..seed.min(1 + seed % 3) {
                let file = random.usize(0..files.len());
                damage(&mut files[file].1, random);
            }
            files.iter().for_each(|(name, value)| sandbox.write(&format!("in.zarr/{name}"), value.to_string()));
            let Ok(info) = Info::new().run(&path) else {
                assert!(seed > 0, "sample {number}");
                refused += 1;
                continue;
            };
            assert!(info.voxel_size.iter().chain(&info.origin).all(|number| number.is_finite()), "{number}, {seed}");
            if seed % 4 > 0 || info.shape.iter().any(|&len| len > 100) {
                continue;
            }
            let measure = Measure::new().threads(1).intensity(&path);
            for name in &info.coordinate_systems {
                let _ = measure.clone().coordinates(name).to_table(&path);
            }
            assert!(measure.to_table(&path).is_ok() || seed > 0, "sample {number}");
        }
        assert!((20..380).contains(&refused), "sample {number} was refused {refused} times");
    }
}
