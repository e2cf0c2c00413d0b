//! Automatic thresholds and `info --histogram`. The Python suite compares their values with scikit-image's.

use crate::support::*;
use ndarray::{Axis, stack};
use serde_json::json;

fn speckles() -> Labels {
    let mut voxels = random_volume(&mut fastrand::Rng::with_seed(1), &[12, 12], 0.6, 200);
    // A chunk that is not stored counts too.
    voxels.slice_mut(ndarray::s![..4, ..4]).fill(0);
    voxels[[9, 9]] = 200;
    voxels
}

#[test]
fn the_reported_number_repeats_the_run() {
    let sandbox = Sandbox::with(&speckles(), &Stored::v3(&[4, 4]));
    for command in ["label", "label --smooth 1", "distance", "watershed --min-depth 9"] {
        for (flag, field, method) in [("threshold", "threshold", "otsu"), ("threshold-max", "threshold_max", "80%")] {
            let report = sandbox.ok(&format!("{command} in.zarr found.zarr --overwrite --{flag} {method}"));
            let number = report[field].as_number().unwrap();
            let repeated = sandbox.ok(&format!("{command} in.zarr given.zarr --overwrite --{flag} {number}"));
            assert_eq!(sandbox.load("found.zarr/0"), sandbox.load("given.zarr/0"), "{command} {method}");
            assert!(repeated.get(field).is_none());
        }
    }
    assert!(sandbox.run("label in.zarr shown.zarr --threshold 100%").stdout.contains("chosen: --threshold 200"));
}

#[test]
fn a_percentile_is_of_the_voxels_inside_the_masks() {
    let voxels = speckles();
    let mask = random_boxes(&mut fastrand::Rng::with_seed(2), &[12, 12], 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 4]).dtype("<u8"));
    sandbox.save("mask.zarr", &mask, &Stored::v3(&[4, 4]));
    for (flags, passes) in
        [("", [true, true]), ("--mask mask.zarr", [false, true]), ("--exclude-mask mask.zarr", [true, false])]
    {
        let mut values = Vec::from_iter(voxels.iter().zip(&mask).filter(|it| passes[*it.1 as usize]).map(|it| *it.0));
        values.sort_unstable();
        let place = (values.len() - 1) as f64 * 0.75;
        let [low, high] = [place.floor(), place.ceil()].map(|rank| values[rank as usize] as f64);
        let report =
            sandbox.ok(&format!("label in.zarr out.zarr --overwrite --threshold 75% --block-shape 4,4 {flags}"));
        assert_eq!(report["threshold"], (low + (high - low) * place.fract()).ceil() as u64, "{flags}");
    }
}

#[test]
fn a_resumed_run_does_not_count_again() {
    let sandbox = Sandbox::with(&speckles(), &Stored::v3(&[4, 4]));
    let command = "label in.zarr --no-merge --work job --smooth 1 --threshold otsu";
    let first = sandbox.ok(command);
    let files = sandbox.files("job");
    assert_eq!(sandbox.ok(&format!("{command} --memory 99M"))["threshold"], first["threshold"]);
    assert_eq!(sandbox.files("job"), files, "a task that is done again leaves a new file of records");
    sandbox.refuses(&command.replace("otsu", "triangle"), 1, "--threshold was \"otsu\"");
}

#[test]
fn what_has_no_threshold_is_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4]) + 7), &Stored::v3(&[4, 4]));
    sandbox.save("two.zarr", &array(&[1, 2], &[1, 1 << 40]), &Stored::v3(&[1, 2]).dtype("<u8"));
    for (number, (arguments, status, message)) in [
        ("in.zarr --threshold otsu", 1, "constant, with the value 7"),
        ("in.zarr --threshold triangle --smooth 1", 1, "constant"),
        ("in.zarr --threshold otsu --exclude-mask in.zarr", 1, "no value inside the masks"),
        ("two.zarr --threshold otsu", 1, "convert the image to float32"),
        ("in.zarr --threshold 10% --threshold-max 90%", 2, "nothing is foreground"),
        ("in.zarr --threshold 101%", 2, "0% to 100%"),
        ("in.zarr --threshold li", 2, "otsu, multiotsu"),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.fails(&format!("label {arguments} {number}.zarr"), status, message);
    }
    // The remedy must work at once, though the failed run has counted.
    sandbox.ok("label in.zarr 0.zarr --threshold 5");
}

#[test]
fn info_shows_each_channel_and_draws_it() {
    let voxels = stack![Axis(0), speckles(), zeros(&[12, 12]) + 5];
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[2, 4, 4]), "cyx", &[1.0; 3], &[0.0; 3]);
    let report = sandbox.ok("info in.zarr --plot plot.png");
    let [speckled, constant] = &report["histogram"].as_array().unwrap()[..] else { panic!("{report}") };
    let counts = (0..=200).map(|value| speckles().iter().filter(|&&voxel| voxel == value).count());
    assert_eq!(speckled["counts"], json!(Vec::from_iter(counts)));
    assert_eq!(speckled["edges"][201], 201.0);
    let labelled = sandbox.ok("label in.zarr out.zarr --channel 0 --threshold triangle");
    assert_eq!(speckled["thresholds"]["triangle"], labelled["threshold"]);
    assert_eq!([&constant["thresholds"]["otsu"], &constant["percentiles"]["50"]], [&json!(null), &json!(5)]);
    assert_eq!(sandbox.ok("info in.zarr --histogram --channel 1")["histogram"], json!([constant]));

    assert!(sandbox.run("info in.zarr --histogram").stdout.contains('█'));
    assert!(std::fs::read(sandbox.path("plot.png")).unwrap().starts_with(b"\x89PNG"));
    sandbox.refuses("info in.zarr --plot plot.png", 1, "--overwrite");
    sandbox.refuses("info in.zarr --plot plot.jpg", 2, ".png");
}
