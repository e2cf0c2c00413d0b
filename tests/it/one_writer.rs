//! Runs that meet at one local output, or in one image's list of labels.

use crate::support::*;
use serde_json::json;

/// `one.zarr` has one object, and `two.zarr` two.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("one.zarr", &array(&[1, 3], &[1, 0, 0]), &Stored::v3(&[1, 1]));
    sandbox.save("two.zarr", &array(&[1, 3], &[1, 0, 2]), &Stored::v3(&[1, 1]));
    sandbox
}

fn together(sandbox: &Sandbox, commands: &[String]) -> Vec<Outcome> {
    std::thread::scope(|scope| {
        let runs = Vec::from_iter(commands.iter().map(|command| scope.spawn(|| sandbox.run(command))));
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    })
}

fn count_rows(sandbox: &Sandbox, table: &str) -> usize {
    std::fs::read_to_string(sandbox.path(table)).unwrap().lines().count() - 1
}

#[test]
fn of_two_runs_at_once_one_writes_the_image_and_its_table() {
    let sandbox = sandbox();
    for trial in 0..10 {
        let command = |input| format!("label {input}.zarr {trial}.zarr --table {trial}.csv --work {input}{trial}");
        let outcomes = together(&sandbox, &["one", "two"].map(command));
        let objects = sandbox.load(&format!("{trial}.zarr/0")).into_iter().max().unwrap() as usize;
        assert_eq!(count_rows(&sandbox, &format!("{trial}.csv")), objects);
        let (winner, loser) = (&outcomes[objects - 1], &outcomes[2 - objects]);
        assert_eq!((winner.status, loser.status), (0, 1), "{} {}", winner.stderr, loser.stderr);
        assert!(loser.stderr.contains("already exists"), "{}", loser.stderr);
    }
}

#[test]
fn of_two_runs_at_once_one_writes_the_table() {
    let sandbox = sandbox();
    for trial in 0..20 {
        let command = |input| format!("measure {input}.zarr {trial}.csv --work {input}{trial}");
        let outcomes = together(&sandbox, &["one", "two"].map(command));
        let objects = count_rows(&sandbox, &format!("{trial}.csv"));
        assert_eq!((outcomes[objects - 1].status, outcomes[2 - objects].status), (0, 1));
    }
}

#[test]
fn overwrite_gives_up_only_what_was_there_at_the_start() {
    for (command, output) in [("label", "out.zarr"), ("measure", "out.csv")] {
        let sandbox = sandbox();
        let objects = || {
            if command == "label" { sandbox.load("out.zarr/0")[[0, 2]] as usize } else { count_rows(&sandbox, output) }
        };
        sandbox.ok(&format!("{command} one.zarr {output}"));
        let before = objects();
        let rival = format!("\"{PROGRAM}\" {command} two.zarr {output} --overwrite");
        let slow = format!("{command} one.zarr {output} --overwrite --work slow");
        sandbox.fails(&format!("{slow} --workers 1 --submit '{rival} && {{}}'"), 1, "run again with --overwrite");
        assert_eq!(objects(), 2);
        sandbox.ok(&slow);
        assert_eq!(objects(), before);
    }
}

#[test]
fn labels_that_are_written_at_once_are_all_listed() {
    let names = ["n0", "n1", "n2", "n3", "n4", "n5"];
    for trial in 0..8 {
        let sandbox = sandbox();
        let is_v2 = trial % 2 == 0;
        sandbox.ok(&format!("convert two.zarr im --zarr-format {}", if is_v2 { 2 } else { 3 }));
        for outcome in together(&sandbox, &names.map(|name| format!("label im im/labels/{name}"))) {
            assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        }
        let mut listed = match is_v2 {
            true => sandbox.json("im/labels/.zattrs")["labels"].take(),
            false => sandbox.json("im/labels/zarr.json")["attributes"]["ome"]["labels"].take(),
        };
        listed.as_array_mut().unwrap().sort_by_key(ToString::to_string);
        assert_eq!(listed, json!(names));
        assert!(sandbox.files("im").iter().all(|file| !name_of(file).contains("segtools")));
    }
}

#[test]
fn the_list_is_not_touched_while_another_run_has_it() {
    let sandbox = sandbox();
    sandbox.ok("convert two.zarr im");
    let lease = "im/labels/segtools-lease_0_1_1_0_node7";
    sandbox.write(lease, "");
    let mut run =
        sandbox.command("label im im/labels/late --quiet").stdout(std::process::Stdio::null()).spawn().unwrap();
    while !sandbox.path("im/labels/late").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    std::thread::sleep(std::time::Duration::from_millis(200));
    let group = json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": {"labels": ["early"]}}});
    sandbox.write("im/labels/zarr.json", group.to_string());
    std::fs::remove_file(sandbox.path(lease)).unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(sandbox.json("im/labels/zarr.json")["attributes"]["ome"]["labels"], json!(["early", "late"]));
}
