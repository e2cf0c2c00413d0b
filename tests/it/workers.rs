//! Stages in other processes, through `--submit`. The Python suite tries a real Slurm.

use crate::resume::sample;
use crate::support::for_shell;
use std::fs;

const WORKERS: &str = "--submit {} --workers 3";

#[test]
fn workers_give_the_local_results_whatever_the_path() {
    let (sandbox, expected) = sample();
    let name = for_shell("a \"b\" $HOME `c` ;d%a é", "a %PATH% & ^b! (c) é");
    let work = format!("--work '{name}' --block-shape 4,4,4");
    sandbox.ok(&format!("label in.zarr out.zarr --mask in.zarr --table a.csv --merge-memory 100M {work} {WORKERS}"));
    assert_eq!(sandbox.load("out.zarr/0"), expected);
    sandbox.ok("measure out.zarr b.csv");
    assert_eq!(fs::read(sandbox.path("a.csv")).unwrap(), fs::read(sandbox.path("b.csv")).unwrap());
    for (output, options) in [("here.zarr", ""), ("there.zarr", WORKERS)] {
        sandbox.ok(&format!("filter out.zarr {output} --where 'surface_area < 30' --renumber {work} {options}"));
    }
    assert_eq!(sandbox.load("here.zarr/0"), sandbox.load("there.zarr/0"));
    assert_eq!(sandbox.names(), ["a.csv", "b.csv", "here.zarr", "in.zarr", "out.zarr", "there.zarr"]);
}

#[test]
fn a_path_stays_text_through_a_second_shell() {
    let (sandbox, expected) = sample();
    let templates: &[&str] = match cfg!(windows) {
        true => &["call {}", "cmd /s /c \"{}\""],
        false => &["eval {}", "sh -c \"{}\"", "sh -c '{}'"],
    };
    for template in templates {
        let mut command = sandbox.command("label in.zarr out.zarr --overwrite --quiet --workers 1");
        assert!(
            command
                .args(["--work", for_shell("a $(touch ran) 'b", "a & mkdir ran & b"), "--submit", template])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(sandbox.load("out.zarr/0"), expected);
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
    }
}

#[test]
fn lost_workers_are_replaced_and_twins_do_no_harm() {
    let (sandbox, expected) = sample();
    let twins = for_shell("mkdir lost || { {} & {}; wait; }", "if exist lost ({} | {}) else (mkdir lost)");
    let outcome = sandbox.run(&format!("label in.zarr out.zarr --block-shape 4,4,4 --workers 3 --submit '{twins}'"));
    assert!(outcome.status == 0 && outcome.stderr.contains("warning: block "), "{}", outcome.stderr);
    assert_eq!(sandbox.load("out.zarr/0"), expected);
}

#[test]
fn a_task_that_keeps_failing_is_named_with_its_log() {
    let (sandbox, _) = sample();
    sandbox.write("in.zarr/c/0/1/2", "x");
    let outcome = sandbox.run(&format!("label in.zarr out.zarr --block-shape 4,4,4 --quiet {WORKERS}"));
    let error = outcome.stderr.lines().last().unwrap();
    assert!(
        outcome.status == 1 && error.contains("failed 4 times: block 5 ") && error.contains("in.zarr/c/0/1/2"),
        "{error}"
    );
    assert!(fs::read_to_string(error.rsplit_once("the log is ").unwrap().1).unwrap().contains("damaged"));
}

#[test]
fn the_planner_weighs_the_start_up_and_workers_delete_by_key() {
    let (sandbox, _) = sample();
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 4,4,4");
    for (startup, strategy) in [("", "local"), ("--cluster-startup 0", "distributed")] {
        assert_eq!(sandbox.ok(&format!("cleanup job --estimate {WORKERS} {startup}"))["strategy"], strategy);
    }
    sandbox.refuses("cleanup job --strategy distributed", 2, "--cluster");
    for target in ["job", "in.zarr --force"] {
        let report = sandbox.ok(&format!("cleanup {target} --strategy distributed {WORKERS}"));
        assert_eq!([&report["deleted_by_key"], &report["deleted_by_sweep"]], [27, 0]);
    }
    assert!(sandbox.names().is_empty());
}
