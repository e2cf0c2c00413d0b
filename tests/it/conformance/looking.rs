//! Every operation has a dry run, and records how to repeat it.

use super::inputs::{self, sample};
use super::trial::{Product, Trial};
use serde_json::Value;
use std::fs;

/// So many blocks that a dry run takes only some.
const SMALL_BLOCKS: &str = "--block-shape 4,6,8 --threads 2";
/// A worker that is started leaves a file.
const WATCHED_WORKERS: &str = "--submit 'echo >started && {}' --workers 2";

pub fn a_dry_run_leaves_no_trace_and_foresees_the_run(trial: &Trial) {
    let sandbox = sample(0);
    let command = trial.prepare(&sandbox, SMALL_BLOCKS);
    let before = sandbox.snapshot();
    let here = sandbox.ok(&format!("{command} --dry-run"));
    let on_workers = sandbox.ok(&format!("{command} --dry-run {WATCHED_WORKERS} --cluster-startup 1000"));
    assert!(before == sandbox.snapshot());
    assert!(here["estimate"]["seconds"].as_f64().unwrap() < 1000.0, "{here}");
    assert!(on_workers["estimate"]["seconds"].as_f64().unwrap() > 1000.0, "{on_workers}");

    // With few blocks it takes all, and then it is exact.
    let sandbox = sample(0);
    let command = trial.prepare(&sandbox, "");
    let files_before = sandbox.files("").len();
    let estimate = sandbox.ok(&format!("{command} --dry-run --threads 64"))["estimate"].take();
    let report = sandbox.ok(&format!("{command} --threads 64"));
    assert!(estimate["objects"].is_null() || estimate["objects"] == report["objects"], "{estimate} {report}");
    if trial.before.is_none() {
        assert_eq!(estimate["output_files"], sandbox.files("").len() - files_before);
    }

    if trial.before.is_none() && !command.contains("--sites") {
        let plate = inputs::plate(2);
        plate.ok("convert ./in.zarr --out-name copy");
        let before = plate.snapshot();
        let naming = trial.naming_on_plate();
        let on_plate = plate.ok(&format!("{} {naming} --dry-run", trial.reading("./in.zarr")));
        assert!(before == plate.snapshot());
        assert_eq!(on_plate["estimate"]["output_files"] == 0, trial.product == Product::Scores);
    }
}

pub fn the_record_repeats_the_run(trial: &Trial) {
    let sandbox = sample(0);
    let command = trial.prepare(&sandbox, "");
    let (record, place) = match trial.product {
        // Nothing is stored, so nothing has a record.
        Product::Scores => return assert!(sandbox.ok(&command)["output"].is_null()),
        Product::Table => {
            sandbox.ok(&command.replace("out.csv", "out.parquet"));
            (sandbox.ok("info out.parquet")["provenance"].take(), "out.csv")
        }
        Product::Image | Product::InPlace => {
            sandbox.ok(&command);
            (sandbox.ok(&format!("info {}", trial.result()))["provenance"].take(), "out.zarr")
        }
    };
    assert_eq!((&record["command"], &record["version"]), (&trial.operation.into(), &env!("CARGO_PKG_VERSION").into()));
    for made in ["out.zarr", "out.csv", "blocks", "in.zarr"].map(|name| sandbox.path(name)) {
        let _ = fs::remove_dir_all(&made).or_else(|_| fs::remove_file(&made));
    }
    inputs::save(&sandbox, "in.zarr", 0);
    sandbox.replay(&record, place);
    assert_eq!(trial.load(&sandbox, Value::Null), trial.run(&sample(0), "", ""));
}
