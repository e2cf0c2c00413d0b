//! Each check compares with a plain run. Whether that is right is for each operation's own tests.

use super::inputs::{self, SHAPE, sample};
use super::trial::{Made, Product, Trial, call, read_csv};
use crate::server::Server;
use crate::support::*;
use segtools::{ErrorKind, Observer};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

const SMALL_BLOCKS: &str = "--block-shape 4,6,8";
const WORKERS: &str = "--submit {} --workers 2";

fn plain(trial: &Trial, seed: u64) -> Made {
    trial.run(&sample(seed), "", "")
}

pub fn other_blocks_and_threads_give_the_same(trial: &Trial) {
    let expected = plain(trial, 0);
    assert_ne!(expected, plain(trial, 1), "the result must depend on the input");
    for (blocks, threads) in [("4,6,8", 1), ("5,7,3", 3), ("1,18,20", 2)] {
        let made = trial.run(&sample(0), &format!("--block-shape {blocks}"), &format!("--threads {threads}"));
        assert_eq!(made, expected, "blocks of {blocks}");
    }
}

pub fn workers_give_the_same(trial: &Trial) {
    assert_eq!(trial.run(&sample(0), SMALL_BLOCKS, WORKERS), plain(trial, 0));
}

struct Silent;

impl Observer for Silent {}

pub fn memory_gives_the_same(trial: &Trial) {
    let sandbox = sample(0);
    trial.prepare(&sandbox, SMALL_BLOCKS);
    let names = sandbox.names();
    let array = inputs::voxels(0, SHAPE).mapv(|value| value as u8);
    let placed = if trial.before.is_some() { "" } else { "--voxel-size 2,1,1 --unit nm --block-shape 5,7,3" };
    if trial.product == Product::InPlace {
        let refusal = call(&sandbox, &trial.reading("memory:0"), vec![(&array).into()], Arc::new(Silent)).unwrap_err();
        return assert!(refusal.to_string().contains("stored image"), "{refusal}");
    }
    let expected = Some(plain(trial, 0));
    for command in [trial.reading("./in.zarr"), format!("{} {placed}", trial.reading("memory:0"))] {
        assert_eq!(call(&sandbox, &command, vec![(&array).into()], Arc::new(Silent)).unwrap(), expected, "{command}");
        assert_eq!(sandbox.names(), names);
    }
}

/// Gathers a run's warnings.
#[derive(Default)]
struct Told(Mutex<String>);

impl Observer for Told {
    fn warning(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }
}

/// Each shared option changes a result in memory, leaves its trace, is refused, or is named in a warning.
pub fn in_memory_no_option_is_passed_over(trial: &Trial) {
    if trial.product == Product::InPlace {
        return memory_gives_the_same(trial);
    }
    let expected = Some(plain(trial, 0));
    let options = [
        "--chunks 4,4,4",
        "--shards 12,18,24",
        "--codec gzip",
        "--zarr-format 2",
        "--num-levels 2",
        "--dtype bool",
        "--roi 1:,:,:",
        "--level 1",
        "--channel 1",
        "--where voxels>40",
        "--max-size 9",
        "--table ./out.csv",
        "--labels-name cells",
        "--memory 1M",
        "--keep-work",
        "--keep-work --work ./kept",
        // Workers that are used fail at once.
        "--workers 1 --submit false&&{} --work ./job",
    ];
    for option in options {
        let sandbox = sample(0);
        trial.prepare(&sandbox, SMALL_BLOCKS);
        let names = sandbox.names();
        let told = Arc::new(Told::default());
        let made = call(&sandbox, &format!("{} {option}", trial.reading("./in.zarr")), Vec::new(), told.clone());
        let is_warned_of = told.0.lock().unwrap().contains(option.split(' ').next().unwrap());
        let has_effect = sandbox.names() != names || made.as_ref().is_ok_and(|made| *made != expected);
        assert!(made.is_err() || is_warned_of || has_effect, "{option} is passed over");
    }
}

pub fn each_field_of_a_plate_gives_the_same(trial: &Trial) {
    if trial.before.is_some() {
        // What comes before is told of the plate, and does this part too.
        return inputs::plate(2).refuses(&format!("{} --out-name made", trial.reading("")), 2, "--out-name");
    }
    if trial.product == Product::Scores {
        return scores_of_a_plate_add_up(trial);
    }
    for flags in ["", WORKERS] {
        let sandbox = inputs::plate(2);
        let naming = trial.naming_on_plate();
        if !naming.is_empty() {
            sandbox.ok("convert ./in.zarr --out-name copy");
        }
        sandbox.ok(&format!("{} {naming} {flags}", trial.reading("./in.zarr")));
        for field in 0..2 {
            assert_eq!(load_field(trial, &sandbox, field), plain(trial, field), "field {field} {flags}");
        }
        assert!(!sandbox.names().iter().any(|name| name.ends_with(".work")));
    }
}

fn scores_of_a_plate_add_up(trial: &Trial) {
    let matched = |report: Value| report["matched"].as_u64().unwrap();
    let expected: u64 = (0..2).map(|field| matched(sample(field).ok(&trial.reading("./in.zarr")))).sum();
    let sandbox = inputs::plate(2);
    sandbox.ok("convert ./in.zarr --out-name copy");
    let names = sandbox.names();
    for flags in ["", WORKERS] {
        assert_eq!(
            matched(sandbox.ok(&format!("{} --labels-name copy {flags}", trial.reading("./in.zarr")))),
            expected
        );
        assert_eq!(sandbox.names(), names);
    }
}

fn load_field(trial: &Trial, sandbox: &Sandbox, field: u64) -> Made {
    match trial.product {
        Product::Image => Made::Voxels(sandbox.load(&format!("in.zarr/A/1/{field}/labels/made/0"))),
        Product::InPlace => Made::Voxels(sandbox.load(&format!("in.zarr/A/1/{field}/s2"))),
        Product::Scores => unreachable!("a plate has one report"),
        Product::Table => {
            let mut rows = read_csv(sandbox, "out.csv");
            let ids = rows[0].iter().take_while(|name| name.starts_with("label")).count();
            assert_eq!(rows[0][ids..ids + 2], ["well", "field"]);
            rows.retain(|row| row[ids + 1] == "field" || row[ids + 1] == field.to_string());
            Made::Rows(rows.iter().map(|row| [&row[..ids], &row[ids + 2..]].concat()).collect())
        }
    }
}

pub fn a_killed_run_resumes_to_the_same(trial: &Trial) {
    let whole = sample(0);
    let command = trial.prepare(&whole, SMALL_BLOCKS);
    let started = Instant::now();
    let report = whole.ok(&command);
    let duration = started.elapsed();
    let expected = trial.load(&whole, report);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..std::env::var("SEGTOOLS_KILLS").map_or(6, |count| count.parse().unwrap()) {
        let sandbox = sample(0);
        trial.prepare(&sandbox, SMALL_BLOCKS);
        let mut child = sandbox.command(&command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(random.f64()));
        child.kill().and(child.wait()).unwrap();

        let is_published = sandbox.path(trial.result()).exists();
        assert!(!is_published || trial.load(&sandbox, Value::Null) == expected);
        // A run that left nothing behind had ended, and would refuse to replace its result.
        let report = (!is_published || sandbox.names() != whole.names()).then(|| sandbox.ok(&command));
        assert_eq!(trial.load(&sandbox, report.unwrap_or_default()), expected);
        assert_eq!(sandbox.names(), whole.names(), "{:?}", sandbox.files("out.zarr.work"));
        let is_litter = |file: &PathBuf| name_of(file).ends_with("-part") && !file.starts_with(sandbox.path("blocks"));
        assert_eq!(sandbox.files("").into_iter().find(is_litter), None);
    }
}

/// Cancels a run once a stage has done its first step.
struct CancelInStage {
    stages_left: AtomicUsize,
    is_cancelled: AtomicBool,
}

impl Observer for CancelInStage {
    fn stage_started(&self, _: &str, total: Option<u64>) {
        if total.is_some_and(|total| total > 0) {
            let _ = self.stages_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        }
    }

    fn advanced(&self, _: u64) {
        self.is_cancelled.store(self.stages_left.load(Relaxed) == 0, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

/// A sample whose run has stopped in a stage, counted from 1. `None` if there are fewer.
fn stopped_in(trial: &Trial, stage: usize) -> Option<Sandbox> {
    let sandbox = sample(0);
    let observer = CancelInStage { stages_left: stage.into(), is_cancelled: false.into() };
    let command = format!("{} --threads 1", trial.prepare(&sandbox, SMALL_BLOCKS));
    let error = call(&sandbox, &command, Vec::new(), Arc::new(observer)).err()?;
    assert_eq!(error.kind(), ErrorKind::Interrupted, "{error}");
    Some(sandbox)
}

pub fn a_changed_input_is_never_reused(trial: &Trial) {
    let changes: [fn(&Sandbox); 3] = [
        |sandbox| inputs::rewrite(sandbox, "in.zarr", 1),
        |sandbox| inputs::rewrite(sandbox, "second.zarr", 2),
        |sandbox| sandbox.move_image("second.zarr", [2.0, 3.0, 0.0]),
    ];
    let reads_second = trial.reading("").contains("second.zarr");
    for (number, change) in changes.into_iter().take(if reads_second { 3 } else { 1 }).enumerate() {
        let fresh = sample(0);
        change(&fresh);
        let expected = trial.run(&fresh, "", "");
        assert_ne!(expected, plain(trial, 0), "change {number} must matter");
        let mut stage = 1;
        while let Some(sandbox) = stopped_in(trial, stage) {
            change(&sandbox);
            assert_eq!(trial.run(&sandbox, SMALL_BLOCKS, ""), expected, "change {number} in stage {stage}");
            assert_eq!(sandbox.names(), fresh.names());
            stage += 1;
        }
        assert!(stage > 1, "the run never stopped");
    }
}

pub fn peak_memory_is_within_the_limit(trial: &Trial) {
    let sandbox = inputs::large();
    if trial.operation == "apply-field" {
        // A field is coarse.
        sandbox.save_image(
            "second.zarr",
            &inputs::voxels(1, SHAPE),
            &Stored::v3(&SHAPE),
            "zyx",
            &[16.0, 29.0, 26.0],
            &[0.0; 3],
        );
    }
    let command = trial.prepare(&sandbox, "");
    sandbox.ok_within(&format!("{command} --threads 64"), 48);
}

/// Runs a trial on volumes that a server has. `blocks` are flags for whichever reads them.
fn run_served(trial: &Trial, sandbox: &Sandbox, server: &Server, blocks: &str, flags: &str) {
    let served = |command: &str| {
        let at_server =
            |command: String, name| command.replace(&format!("./{name}"), &format!("{}/{name}", server.url));
        ["in.zarr", "second.zarr"].into_iter().fold(command.to_owned(), at_server)
    };
    let command = trial.prepare_with(blocks, |before| drop(sandbox.ok(&served(before))));
    sandbox.ok(&format!("{} {flags}", served(&command)));
}

pub fn chunks_across_the_blocks_are_decoded_few_times(trial: &Trial) {
    if trial.product == Product::InPlace {
        // It writes where it reads, which a web server does not allow. `convert --num-levels` has the same stage.
        return chunks_across_the_blocks_are_decoded_few_times(&Trial::image("convert", "--num-levels 2"));
    }
    let sandbox = inputs::planes(trial.operation == "apply-field");
    let server = Server::start(&sandbox, 1);
    let has_own_chunks = trial.reading("").contains("--chunks");
    let chunks = if trial.product == Product::Image && !has_own_chunks { "--chunks 40,32,32" } else { "" };
    // Each plane lies across 64 blocks.
    run_served(trial, &sandbox, &server, "--block-shape 40,32,32 --memory 48M", chunks);
    // Floods read their input in every round.
    let most = if ["watershed", "split"].contains(&trial.operation) { 16 } else { 3 };
    assert!(server.fetches().contains_key("in.zarr"));
    for (volume, fetches) in server.fetches() {
        let count = fetches.counts.values().max().unwrap();
        assert!(*count <= most, "a chunk of {volume} was fetched {count} times");
    }
}

pub fn slow_storage_gets_many_requests_at_once(trial: &Trial) {
    const AT_ONCE: usize = 16;
    if trial.product == Product::InPlace {
        return slow_storage_gets_many_requests_at_once(&Trial::image("convert", "--num-levels 2"));
    }
    let sandbox = inputs::dense();
    let server = Server::start(&sandbox, AT_ONCE);
    run_served(trial, &sandbox, &server, "--threads 1 --memory 1G", "");
    assert!(server.fetches().contains_key("in.zarr"));
    for (volume, fetches) in server.fetches() {
        assert!(fetches.together >= AT_ONCE, "{volume} got {} requests at once", fetches.together);
    }
}
