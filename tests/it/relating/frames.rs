//! Nothing crosses time points, or a plate's fields.

use super::*;
use serde_json::json;

const FIRST: [u64; 8] = [1, 1, 2, 2, 3, 3, 1, 0];
const SECOND: [u64; 8] = [5, 5, 5, 6, 5, 5, 5, 5];

fn table(sandbox: &Sandbox, command: &str, names: &[&str]) -> Vec<String> {
    sandbox.ok(&format!("{command} out.csv --overwrite"));
    let rows = Rows::read(sandbox, "out.csv");
    let columns = Vec::from_iter(names.iter().map(|name| rows.column::<String>(name)));
    (0..rows.cells.len()).map(|row| list(&Vec::from_iter(columns.iter().map(|column| &column[row])))).collect()
}

/// Two time points of one row each.
fn movie() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, ids) in [("a.zarr", FIRST), ("b.zarr", SECOND)] {
        sandbox.save_image(name, &array(&[2, 1, 4], &ids), &Stored::v3(&[1, 1, 2]), "tyx", &[1.0; 3], &[0.0; 3]);
    }
    sandbox
}

/// The same as two fields.
fn plate() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate", 2);
    for field in 0..2 {
        for (name, ids) in [("", FIRST), ("/labels/a", FIRST), ("/labels/b", SECOND)] {
            let voxels = array(&[1, 4], &ids[4 * field..][..4]);
            sandbox.save_image(
                &format!("plate/A/1/{field}{name}"),
                &voxels,
                &Stored::v3(&[1, 2]),
                "yx",
                &[1.0; 2],
                &[0.0; 2],
            );
        }
    }
    sandbox
}

#[test]
fn each_has_its_own_rows() {
    for (sandbox, a, b, frame) in
        [(movie(), "a.zarr", "b.zarr", "t"), (plate(), "plate --labels-name a", "plate/labels/b", "field")]
    {
        let overlaps = table(&sandbox, &format!("overlap {a} {b}"), &["label_a", "label_b", frame, "fraction_b"]);
        assert_eq!(overlaps[2..], ["2,6,0,1.0", "1,5,1,0.25", "3,5,1,0.5"]);
        let parents =
            table(&sandbox, &format!("measure {a} --parent p={b} --children c={b}"), &["label", "p", "c_count"]);
        assert_eq!(parents, ["1,5,1", "2,5,1", "1,5,0", "3,5,1"]);
        assert_eq!(table(&sandbox, &format!("contacts {a}"), &["label_a", "label_b", frame]), ["1,2,0", "1,3,1"]);
    }
}

#[test]
fn a_table_s_pairs_are_merged_in_their_own() {
    let movie = movie();
    movie.ok("contacts a.zarr pairs.parquet --where t==1");
    movie.ok("relabel a.zarr out.zarr --merge pairs.parquet");
    assert_eq!(movie.load("out.zarr/0"), array(&[2, 1, 4], &[1, 1, 2, 2, 1, 1, 1, 0]));
    movie.write("map.csv", "label,v\n1,9\n");
    movie.ok("relabel a.zarr all.zarr --map map.csv");
    assert_eq!(movie.load("all.zarr/0"), array(&[2, 1, 4], &[9, 9, 2, 2, 3, 3, 9, 0]));

    let plate = plate();
    plate.ok("contacts plate pairs.csv --labels-name a --where label_b==2");
    plate.write("map.csv", "label,well,field,v\n3,A/1,1,0.5\n1,A/1,0,2\n");
    plate.ok("relabel plate --labels-name a --out-name merged --merge pairs.csv");
    plate.ok("relabel plate --labels-name a --out-name values --map map.csv");
    assert_eq!(plate.load("plate/A/1/0/labels/merged/0"), array(&[1, 4], &[1; 4]));
    assert_eq!(plate.load("plate/A/1/1/labels/merged/0"), array(&[1, 4], &FIRST[4..]));
    assert_eq!(plate.load("plate/A/1/0/labels/values/0")[[0, 0]], u64::from(2_f32.to_bits()));
}

#[test]
fn scores_are_over_all() {
    let of_movie = movie().ok("compare a.zarr b.zarr");
    let of_plate = plate().ok("compare plate plate/labels/b --labels-name a");
    for score in ["vi_split", "vi_merge", "adapted_rand_error", "dice", "precision", "recall", "f1"] {
        assert!(is_close(of_plate[score].as_f64().unwrap(), of_movie[score].as_f64().unwrap()), "{score}");
    }
    // What the fields' scores are joined by stays out of the report.
    assert!(of_movie.get("tallies").is_none() && of_plate.get("tallies").is_none());
    assert_eq!(of_movie["worst_splits"][0], json!({"label": 5, "t": 1, "parts": 3, "vi": 0.75}));
    assert_eq!(of_plate["worst_splits"][0], json!({"label": 5, "well": "A/1", "field": "1", "parts": 3, "vi": 0.75}));
}

#[test]
fn a_plate_warns_of_the_rows_that_its_fields_pass_over() {
    let plate = plate();
    plate.write("of_one.csv", "label,well,field,v\n1,A/1,0,2\n0,A/1,1,7\n");
    plate.write("of_all.csv", "label_a,label_b\n1,2\n3,0\n");
    for workers in ["", "--submit {} --workers 2"] {
        let warnings = |flags: &str| {
            let outcome =
                plate.run(&format!("relabel plate --labels-name a --out-name new --overwrite {flags} {workers}"));
            assert_eq!(outcome.status, 0, "{}", outcome.stderr);
            Vec::from_iter(outcome.stderr.lines().filter(|line| line.contains("passed over")).map(str::to_owned))
        };
        let of_one = warnings("--map of_one.csv");
        assert!(matches!(&of_one[..], [only] if only.contains("A/1/1: ") && only.contains("line 3")), "{of_one:?}");
        let of_all = warnings("--merge of_all.csv");
        assert!(matches!(&of_all[..], [_, count] if count.contains("2 fields in all")), "{of_all:?}");
    }
}

#[test]
fn a_plate_s_sites_go_to_its_fields() {
    let plate = plate();
    let command = "contacts plate out.csv --labels-name a --with plate/labels/b --distance 0";
    plate.refuses(&format!("{command} --sites sites.zarr"), 2, "pass --out-name");
    assert_eq!(plate.ok(&format!("{command} --out-name sites"))["sites"], 2);
    assert_eq!(plate.load("plate/A/1/1/labels/sites/0"), array(&[1, 4], &[1, 1, 1, 0]));
    let report = plate.ok(&format!("{command} --overwrite"));
    assert_eq!([&report["sites"], &report["output"]], [&json!(null); 2]);
}

#[test]
fn a_volume_that_lacks_an_axis_applies_all_along_it() {
    let sandbox = Sandbox::new();
    let coarse = array(&[2, 2, 1, 2], &[1, 2, 1, 0, 3, 3, 0, 0]);
    sandbox.save_image(
        "a.zarr",
        &coarse,
        &Stored::v3(&[1, 1, 1, 2]),
        "tzyx",
        &[1.0, 5.0, 2.0, 2.0],
        &[0.0, 0.0, 0.5, 0.5],
    );
    // It is finer, and has its axes the other way round.
    let outline = array(&[4, 2], &[7, 7, 7, 0, 8, 8, 8, 8]);
    sandbox.save_image("b.zarr", &outline, &Stored::v3(&[3, 1]), "xy", &[1.0; 2], &[0.0; 2]);
    let rows = table(&sandbox, "overlap a.zarr b.zarr", &["t", "label_a", "label_b", "volume", "fraction_b"]);
    assert_eq!(rows, ["0,1,7,30.0,1.0", "0,2,8,20.0,0.5", "1,3,7,15.0,0.5", "1,3,8,20.0,0.5"]);
    let counts = table(&sandbox, "measure a.zarr --children b=b.zarr", &["t", "label", "b_count"]);
    assert_eq!(counts, ["0,1,1", "0,2,1", "1,3,2"]);
}
