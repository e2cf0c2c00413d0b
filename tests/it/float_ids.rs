//! Floats that are whole numbers are ids, and `convert` changes a type only where the values stay.

use crate::support::*;
use ndarray::array;
use serde_json::json;

fn float32(shape: &[usize], values: &[f32]) -> Labels {
    array(shape, &Vec::from_iter(values.iter().map(|value| value.to_bits().into())))
}

/// `ints.zarr`, and the same ids as `in.zarr` in a float type. Some of its background is -0.
fn twins(dtype: &'static str, top: u64) -> Sandbox {
    let mut random = fastrand::Rng::with_seed(top);
    let ids = random_volume(&mut random, &[9, 10, 11], 0.8, 5).mapv(|id| if id == 5 { top } else { id });
    let floats = ids.mapv(|id| {
        let value = if id == 0 && random.bool() { -0.0 } else { id as f64 };
        match dtype {
            "<f2" => half::f16::from_f64(value).to_bits().into(),
            "<f4" => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    });
    let sandbox = Sandbox::with(&floats, &Stored::v3(&[4, 5, 6]).dtype(dtype));
    sandbox.save("ints.zarr", &ids, &Stored::v3(&[4, 5, 6]).dtype("<i8"));
    sandbox
}

#[test]
fn touching_objects_stay_apart() {
    let ids = float32(&[2, 5], &[5., 5., 7e4, 7e4, 7e4, 5., 5., 7e4, 7e4, 7e4]);
    let sandbox = Sandbox::with(&ids, &Stored::v2(&[2, 2]).dtype("<f4"));
    assert_eq!(sandbox.run("measure in.zarr - --properties voxels").stdout, "label,voxels\n5,4\n70000,6\n");
    let labelled = sandbox.run("label in.zarr out.zarr --multilabel");
    assert!(labelled.stdout.starts_with("2 objects") && !labelled.stderr.contains("warning"), "{}", labelled.stderr);
}

#[test]
fn every_command_gives_what_it_gives_for_integers() {
    for (dtype, top) in [("<f2", 2048), ("<f4", 1 << 40), ("<f8", (1 << 53) - 1)] {
        let sandbox = twins(dtype, top);
        sandbox.write("ids.txt", format!("2\n{top}\n"));
        for command in [
            "filter INPUT OUT --keep-ids ids.txt",
            "filter INPUT OUT --min-size 9 --renumber --dtype uint8 --roi 1:,2:,3: --block-shape 3,3,3",
            "fill-holes INPUT OUT --submit {} --workers 2",
            "stitch INPUT OUT --tile-shape 5,5,5",
            "label INPUT OUT --multilabel",
            "label ints.zarr OUT --mask INPUT --mask-ids 2,4",
            "convert INPUT OUT --dtype uint64 --chunks 9,2,2",
        ] {
            let [of_floats, of_integers] = ["in.zarr", "ints.zarr"].map(|input| {
                sandbox.ok(&command.replace("INPUT", input).replace("OUT", "out.zarr --overwrite"));
                (sandbox.load("out.zarr/0"), sandbox.ok("info out.zarr")["dtype"].clone())
            });
            assert_eq!(of_floats, of_integers, "{dtype}: {command}");
        }
        let [of_floats, of_integers] = ["in.zarr", "ints.zarr"].map(|input| {
            sandbox.ok(&format!("preview {input} out.png --overwrite"));
            let table = sandbox.run(&format!("measure {input} - --properties all")).stdout;
            (table, std::fs::read(sandbox.path("out.png")).unwrap())
        });
        assert!(of_floats == of_integers && of_floats.0.contains(&format!("\n{top},")), "{dtype}");
    }
}

#[test]
fn floats_that_go_under_an_image_s_labels_become_ids_with_its_levels() {
    let sandbox = twins("<f4", 70_000);
    sandbox.ok("convert ints.zarr image.zarr --num-levels 2");
    sandbox.ok("convert in.zarr image.zarr/labels/floats");
    sandbox.ok("convert ints.zarr image.zarr/labels/ints");
    for level in 0..2 {
        let [floats, ints] = ["floats", "ints"].map(|name| sandbox.load(&format!("image.zarr/labels/{name}/{level}")));
        assert_eq!(floats, ints);
    }
    sandbox.refuses("convert image.zarr/labels/ints out.zarr --dtype float32", 2, "cannot hold labels");

    sandbox.ok("convert in.zarr floats.zarr");
    sandbox.ok("pyramid floats.zarr --num-levels 2 --method mode");
    let coarse = sandbox.load("floats.zarr/1").mapv(|bits| f32::from_bits(bits as u32) as u64);
    assert_eq!(coarse, sandbox.load("image.zarr/labels/ints/1"));
}

#[test]
fn arrays_in_memory_may_be_floats() {
    let labels = array![[-3.0_f32, -3.0, 0.0], [7e4, 0.0, 2.0]];
    let kept = segtools::Filter::new().drop_id_list([2]).to_array::<i32>(&labels).unwrap();
    assert_eq!(kept, array![[-3, -3, 0], [70_000, 0, 0]].into_dyn());
    assert_eq!(segtools::Measure::new().to_table(&labels).unwrap().len(), 3);
    let error = segtools::Measure::new().to_table(array![[1.0, 2.0], [0.25, 1.0]]).unwrap_err().to_string();
    assert!(error.contains("holds 0.25 at y=1, x=0"), "{error}");
}

#[test]
fn what_is_no_id_is_told_with_its_place_in_the_whole_input() {
    for (value, shown) in [(2.5, "2.5"), (f32::NAN, "NaN"), (f32::NEG_INFINITY, "-inf"), (1e19, "1e19")] {
        let mut voxels = zeros(&[2, 5, 6, 7]) + u64::from(1_f32.to_bits());
        voxels[[1, 3, 4, 5]] = value.to_bits().into();
        let sandbox = Sandbox::with(&voxels, &Stored::v3(&[1, 2, 2, 2]).dtype("<f4"));
        sandbox.save("ones.zarr", &(zeros(&[2, 5, 6, 7]) + 1), &Stored::v3(&[1, 2, 2, 2]));
        for command in [
            "measure in.zarr a.csv",
            "filter in.zarr b.zarr",
            "fill-holes in.zarr c.zarr",
            "stitch in.zarr d.zarr --tile-shape 1,1,1",
            "label in.zarr e.zarr --multilabel",
            "label ones.zarr f.zarr --mask in.zarr --mask-ids 1",
            "convert in.zarr g.zarr --dtype uint8",
            "preview in.zarr h.png --outline",
        ] {
            let place = format!("in.zarr holds {shown} at c=1, z=3, y=4, x=5");
            sandbox.fails(&format!("{command} --channel 1 --roi 2:,1:,2:"), 1, &place);
        }
        let is_result = |name: &&String| name.len() < "in.zarr".len();
        assert_eq!(sandbox.names().iter().find(is_result), None);
    }
}

#[test]
fn a_fill_value_that_is_no_id_is_found_where_chunks_are_absent() {
    let stored = Stored::v3(&[1, 2]).dtype("<f4").with("fill_value", json!("NaN"));
    let sandbox = Sandbox::with(&float32(&[2, 2], &[1., 1., 0., 0.]), &stored);
    sandbox.fails("measure in.zarr out.csv --block-shape 1,2", 1, "holds NaN at y=1, x=0");
}

#[test]
fn probabilities_need_not_be_whole() {
    let sandbox = Sandbox::with(&float32(&[1, 4], &[0.7, 0.9, f32::NAN, 0.2]), &Stored::v3(&[1, 4]).dtype("<f4"));
    sandbox.save("ones.zarr", &(zeros(&[1, 4]) + 1), &Stored::v3(&[1, 4]));
    for (options, expected) in [
        ("in.zarr out.zarr", [1, 1, 0, 2]),
        ("in.zarr out.zarr --multilabel --threshold 0.5", [1, 2, 0, 0]),
        ("ones.zarr out.zarr --mask in.zarr", [1, 1, 0, 2]),
    ] {
        sandbox.ok(&format!("label {options} --overwrite"));
        assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 4], &expected), "{options}");
    }
    sandbox.refuses("label ones.zarr new.zarr --mask in.zarr --mask-ids 16777217", 2, "cannot hold");
}

#[test]
fn convert_changes_the_type_where_the_values_fit() {
    let stored = Stored::v2(&[1, 2]).dtype("<u2").with("fill_value", json!(9));
    let sandbox = Sandbox::with(&array(&[2, 4], &[1, 255, 0, 0, 3, 4, 256, 6]), &stored);
    sandbox.ok("convert in.zarr narrow.zarr --dtype uint8 --roi :1,:");
    assert_eq!(sandbox.ok("info narrow.zarr")["dtype"], "uint8");
    assert_eq!(sandbox.load("narrow.zarr/0"), array(&[1, 4], &[1, 255, 9, 9]));
    sandbox.ok("convert in.zarr floats.zarr --dtype float32");
    assert_eq!(sandbox.load("floats.zarr/0"), float32(&[2, 4], &[1., 255., 9., 9., 3., 4., 256., 6.]));
    sandbox.fails("convert in.zarr out.zarr --dtype uint8", 1, "holds 256 at y=1, x=2, which does not fit in uint8");
    assert!(!sandbox.path("out.zarr").exists());
}

#[test]
fn wider_ids_stay_within_the_memory_limit() {
    let one = u64::from(half::f16::ONE.to_bits());
    let sandbox = Sandbox::with(&(zeros(&[2, 8, 8]) + one), &Stored::v3(&[2, 8, 8]).dtype("<f2"));
    let mut metadata = sandbox.json("in.zarr/zarr.json");
    metadata["shape"] = json!([32, 1024, 1024]);
    metadata["chunk_grid"]["configuration"]["chunk_shape"] = json!([32, 256, 256]);
    metadata["fill_value"] = json!(1.0);
    sandbox.write("large.zarr/zarr.json", metadata.to_string());
    assert_eq!(sandbox.ok_within("measure large.zarr out.csv", 64)["objects"], 1);
    sandbox.ok_within("convert large.zarr out.zarr --dtype uint64", 96);
}
