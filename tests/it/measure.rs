//! `measure` and `--table`.

use crate::oracle::neighbours;
use crate::support::*;
use ndarray::{Dimension, s};
use segtools::{Measure, Measurement, Run};
use serde_json::json;
use std::collections::BTreeMap;

type Row = BTreeMap<String, String>;

fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<Row> {
    let outcome = sandbox.run(arguments);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let mut lines = outcome.stdout.lines().map(|line| line.split(',').map(str::to_owned).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    lines.map(|cells| header.iter().cloned().zip(cells).collect()).collect()
}

fn numbers<const N: usize>(row: &Row, columns: [&str; N]) -> [f64; N] {
    columns.map(|column| row[column].parse().unwrap())
}

const CENTROID: [&str; 3] = ["centroid_z", "centroid_y", "centroid_x"];

#[test]
fn sums_equal_a_plain_count_and_do_not_depend_on_blocks() {
    for seed in 0..60 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let shape = [random.usize(1..3), random.usize(1..9), random.usize(2..12), random.usize(2..40)];
        let top = random.choice([1, 5, 700]).unwrap();
        let labels = random_volume(random, &shape, 0.7, top);
        let image = random_volume(random, &shape[1..], 1.0, 60_000);
        let measure = Measure::new().properties("all").intensity(image.mapv(|value| value as u16));
        let table =
            measure.clone().block_shape([(); 3].map(|()| random.u64(1..7))).threads(3).to_table(&labels).unwrap();
        assert_eq!(table, measure.to_table(&labels).unwrap(), "seed {seed}");

        let mut expected = BTreeMap::<_, [u64; 4]>::new();
        for (at, &label) in labels.indexed_iter().filter(|(_, label)| **label != 0) {
            let same =
                neighbours(at.slice(), &shape, "czyx", 1).iter().filter(|next| labels[&next[..]] == label).count();
            let sums = expected.entry((at[0] as u64, i128::from(label))).or_default();
            sums.iter_mut()
                .zip([1, at[3] as u64, 6 - same as u64, image[&at.slice()[1..]]])
                .for_each(|(sum, added)| *sum += added);
        }
        assert_eq!(table.len(), expected.len());
        for (row, (key, [voxels, along_x, faces, brightness])) in table.rows().zip(expected) {
            assert_eq!(((row.c(), row.label()), row.voxels()), (key, Some(voxels)));
            assert_eq!(row.get("centroid_x"), Some(along_x as f64 / voxels as f64));
            assert_eq!(
                (row.get("surface_area_faces"), row.integer("intensity_sum")),
                (Some(faces as f64), Some(brightness.into()))
            );
        }
    }
}

#[test]
fn many_objects_come_out_in_order_across_batches() {
    let mut ids: Vec<u64> = (1..=150_000).flat_map(|id| [id, id]).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    let labels = array(&[300, 1000], &ids);
    let mut next = 1;
    let measure = Measure::new().properties("voxels").block_shape([100, 100]);
    let mut check = |row: segtools::Row| {
        assert_eq!((row.label(), row.voxels()), (std::mem::replace(&mut next, row.label() + 1), Some(2)))
    };
    measure.for_each_row(&labels, |row| Ok::<_, segtools::Error>(row).map(&mut check)).unwrap();
    let stopped = measure.for_each_row(&labels, |_| Err(Box::<dyn std::error::Error>::from("enough")));
    assert_eq!(stopped.unwrap_err().to_string(), "enough");
    assert_eq!(next, 150_001);
}

#[test]
fn huge_and_negative_ids_are_exact() {
    for (dtype, ids) in
        [("<u8", [7112614941, (1 << 53) + 1, u64::MAX].map(i128::from)), ("<i8", [i64::MIN, -1, 5].map(i128::from))]
    {
        let sandbox = Sandbox::with(
            &array(&[1, 3], &[ids[2] as u64, ids[0] as u64, ids[1] as u64]),
            &Stored::v3(&[1, 2]).dtype(dtype),
        );
        let found = rows(&sandbox, "measure in.zarr - --memory 40M");
        assert_eq!(Vec::from_iter(found.iter().map(|row| row["label"].parse::<i128>().unwrap())), ids);
        assert_eq!(rows(&sandbox, &format!("measure in.zarr - --where label=={}", ids[1])).len(), 1);
    }
}

#[test]
fn no_objects_give_only_a_header() {
    let sandbox = Sandbox::with(&zeros(&[4, 4]), &Stored::v3(&[2, 2]));
    assert_eq!(sandbox.ok("measure in.zarr out.tsv --properties voxels,volume")["objects"], 0);
    assert_eq!(std::fs::read_to_string(sandbox.path("out.tsv")).unwrap(), "label\tvoxels\tarea\n");
    assert_eq!(sandbox.names(), ["in.zarr", "out.tsv"]);
}

#[test]
fn a_large_cube_s_centroid_is_exact() {
    let mut labels = ndarray::Array3::<u8>::zeros([200; 3]);
    labels.slice_mut(s![100.., 100.., 100..]).fill(1);
    let table = Measure::new().block_shape([128; 3]).to_table(&labels).unwrap();
    let row = table.rows().next().unwrap();
    assert_eq!(
        (row.centroid(), row.bbox(), row.touches_border()),
        (Some(vec![149.5; 3]), Some(vec![100..200; 3]), Some(true))
    );
}

#[test]
fn thin_objects_have_a_minor_axis_of_zero() {
    let mut labels = zeros(&[90, 90, 90]);
    labels[[0, 5, 9]] = 1;
    (0..90).for_each(|at| labels[[at, at, 89 - at]] = 2);
    labels.slice_mut(s![3, 20..60, 10..33]).fill(3);
    let table = Measure::new().voxel_size([700.0, 30.1, 90.0]).block_shape([32; 3]).to_table(&labels).unwrap();
    assert_eq!(table.column("axis_minor_length"), Some(segtools::Values::Float(&[0.0; 3])));
    assert!(table.rows().all(|row| table.columns().all(|(name, _)| row.get(name).unwrap().is_finite())));
}

#[test]
fn block_borders_add_no_surface() {
    let mut labels = zeros(&[4, 4, 4]);
    labels.slice_mut(s![1..3, 1..3, 1..3]).fill(1);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[2, 2, 2]));
    let row = &rows(&sandbox, "measure in.zarr - --voxel-size 4,1,0.5 --properties all --block-shape 2,2,2")[0];
    assert_eq!(
        (numbers(row, ["volume", "surface_area_faces"]), numbers(row, CENTROID)),
        ([16.0, 52.0], [6.0, 1.5, 0.75])
    );
}

#[test]
fn crofton_s_surface_of_a_sphere_is_within_two_percent() {
    for (radius, depth) in [(20.0, 1.0), (20.0, 3.0), (33.3, 3.0)] {
        let inside = |(z, y, x): (usize, usize, usize)| {
            [z as f64 * depth, y as f64, x as f64].map(|at| (at - 35.2).powi(2)).iter().sum::<f64>() <= radius * radius
        };
        let ball = ndarray::Array3::from_shape_fn([72; 3], inside);
        let measure = Measure::new().properties("surface").block_shape([16; 3]).voxel_size([depth, 1.0, 1.0]);
        let area = measure.to_table(&ball).unwrap().rows().next().unwrap().get("surface_area").unwrap();
        assert!((area / (4.0 * std::f64::consts::PI * radius * radius) - 1.0).abs() < 0.02, "{radius} {depth} {area}");
    }
}

#[test]
fn a_level_s_transforms_combine_with_its_group_s() {
    let sandbox = Sandbox::new();
    let mut labels = zeros(&[3, 3, 3]);
    labels[[1, 1, 1]] = 1;
    sandbox.save_image("in.zarr", &labels, &Stored::v3(&[3, 3, 3]), "zyx", &[8.0, 4.0, 4.0], &[2.0, 1.0, 1.0]);
    let mut group = sandbox.json("in.zarr/zarr.json");
    group["attributes"]["ome"]["multiscales"][0]["coordinateTransformations"] =
        json!([{"type": "scale", "scale": [2, 2, 2]}]);
    sandbox.write("in.zarr/zarr.json", group.to_string());
    let row = &rows(&sandbox, "measure in.zarr - --where 'volume == 1.024e-6um3'")[0];
    assert_eq!((numbers(row, ["volume"]), numbers(row, CENTROID)), ([1024.0], [20.0, 10.0, 10.0]));
}

#[test]
fn conditions_pick_rows_and_errors_point_at_their_place() {
    let sandbox = Sandbox::with(&array(&[3, 5], &[1, 0, 0, 0, 4, 0, 2, 3, 3, 4, 0, 0, 0, 0, 4]), &Stored::v3(&[2, 2]));
    for (condition, labels) in [
        ("not touches_border", "23"),
        ("voxels>=2 and not touches_border", "3"),
        ("label == 1 or 1 < area and touches_border", "14"),
        ("(label == 1 or perimeter_edges > 4) and not (label != 1)", "1"),
    ] {
        let found = rows(&sandbox, &format!("measure in.zarr - --properties voxels --where '{condition}'"));
        assert_eq!(String::from_iter(found.iter().map(|row| row["label"].as_str())), labels);
    }
    let deep = format!("--where '{}voxels > 1'", "(".repeat(5000));
    for (options, message) in [
        ("--where 'voxels >> 3'", "voxels >> 3\n         ^"),
        ("--where 'volume > 3'", "no column 'volume'"),
        ("--where 'area > 3um2'", "no unit"),
        ("--where 'intensity_mean > 3'", "--intensity"),
        (&deep, "limit is 64"),
        ("--properties colour", "no property 'colour'"),
    ] {
        sandbox.refuses(&format!("measure in.zarr out.csv {options}"), 2, message);
    }
    sandbox.refuses("measure in.zarr out.xlsx", 2, ".parquet");
    sandbox.save("floats.zarr", &zeros(&[2, 2]), &Stored::v3(&[2, 2]).dtype("<f4"));
    sandbox.refuses("measure in.zarr out.csv --intensity floats.zarr", 1, "--align extent");
}

#[test]
fn label_and_merge_write_the_table_that_measure_would() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(4), &[6, 20, 20], 0.1, 200);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 8, 8]));
    let options = "--properties all --intensity in.zarr";
    sandbox.ok(&format!(
        "label in.zarr out.zarr --block-shape 4,8,8 --min-size 2 --work job --keep-work --table a.csv {options}"
    ));
    sandbox.ok(&format!("merge job again.zarr --min-size 2 --table b.csv {options}"));
    sandbox.ok(&format!("measure out.zarr c.csv {options}"));
    let [a, b, c] = ["a.csv", "b.csv", "c.csv"].map(|name| std::fs::read_to_string(sandbox.path(name)).unwrap());
    assert!(a.lines().count() > 5 && a == b && a == c);
    sandbox.refuses("label in.zarr new.zarr --table a.csv", 1, "--overwrite");
}

#[test]
fn a_custom_measurement_sees_every_run_in_order() {
    struct Starts;
    impl Measurement for Starts {
        type State = Vec<(Vec<u64>, u64)>;
        fn accumulate(&self, runs: &mut Self::State, run: &Run) {
            runs.push((run.start.to_vec(), run.len));
        }
        fn combine(&self, runs: &mut Self::State, later: Self::State) {
            runs.extend(later);
        }
    }
    let found =
        Measure::new().block_shape([1, 2]).threads(4).custom(array(&[2, 3], &[5, 5, 5, 0, 0, 5]), &Starts).unwrap();
    assert_eq!(Vec::from_iter(found.into_values()), [[(vec![0, 0], 2), (vec![0, 2], 1), (vec![1, 2], 1)]]);
}
