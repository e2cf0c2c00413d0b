//! Work folders that release 0.1.0 really left behind. `tests/fixtures/make_format_1.py` made them.

use crate::support::{Sandbox, name_of};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where the folders were made. Their plans and keys hold absolute paths, so they work nowhere else.
const ROOT: &str = "/tmp/segtools-format-1";
const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.tar.xz");

struct Case {
    /// What finishes the run, but for the options that all cases share.
    command: &'static str,
    /// What `status` shows: each stage's name, and its finished and total tasks.
    stages: &'static str,
    /// Whether `status` shows that outputs were being published.
    published: bool,
    /// The report's `blocks.reused`.
    reused: u64,
    /// A stage whose stored work cannot be shown to be current, so that it must be done again.
    redone: Option<&'static str>,
}

impl Case {
    const fn new(command: &'static str, stages: &'static str, reused: u64) -> Self {
        Self { command, stages, published: false, reused, redone: None }
    }

    const fn published(self) -> Self {
        Self { published: true, ..self }
    }

    const fn redoing(self, stage: &'static str) -> Self {
        Self { redone: Some(stage), ..self }
    }

    fn is_merge(&self) -> bool {
        self.command.starts_with("merge")
    }

    fn full_command(&self) -> String {
        let work = if self.is_merge() { "" } else { "--work job --block-shape 4,4,4" };
        format!("{} {work} --threads 1 --memory 256M", self.command)
    }
}

/// Makes three tests of each case, which is named as in the archive.
macro_rules! cases {
    ($($name:ident: $case:expr,)+) => {$(
        mod $name {
            use super::*;

            #[test]
            fn is_shown_and_cleaned_up() {
                check_status_and_cleanup(&Unpacked::new(stringify!($name)).sandbox, &$case);
            }

            #[test]
            fn ends_in_the_release_s_result() {
                check_resume(&Unpacked::new(stringify!($name)).sandbox, &$case);
            }

            #[test]
            fn repeats_no_task() {
                check_records_are_reused(&Unpacked::new(stringify!($name)).sandbox, &$case);
            }
        }
    )+};
}

const LABEL: &str = "label in.zarr out.zarr --threshold 128";
const MASKED: &str = "label in.zarr out.zarr --threshold 128 --mask mask.zarr";
const HOLES: &str = "label in.zarr out.zarr --threshold 128 --fill-holes --table out.csv";
const MERGE: &str = "merge job out.zarr --min-size 2";
const DISTANCE: &str = "distance in.zarr out.zarr --threshold 128 --signed --max-distance 12nm";
const PYRAMID: &str = "pyramid in.zarr --num-levels 3";
const PLATE: Case = Case::new("label plate --labels-name cells --threshold 128", "fields 1/2", 1);
const FILTERING: &str = "measure 12/12, write 6/12";
const IN_WRITE: &str = "blocks 12/12, merge 1/1, write 6/12";

cases! {
    finished_blocks: Case::new(MERGE, "blocks 12/12", 12),
    finished_blocks_with_a_mask: Case::new(MERGE, "blocks 12/12", 12),
    label_in_blocks: Case::new(LABEL, "blocks 9/12", 9),
    label_with_a_mask_in_blocks: Case::new(MASKED, "blocks 6/12", 6),
    label_in_write: Case::new(LABEL, IN_WRITE, 12),
    label_in_holes: Case::new(HOLES, "blocks 12/12, merge 1/1, hole-blocks 6/12", 12),
    label_in_table:
        Case::new(HOLES, "blocks 12/12, merge 1/1, hole-blocks 12/12, hole-merge 1/1, write 12/12, measure 6/12", 12),
    // The release kept no stamp of the inputs with a published result, which may therefore be stale.
    label_after_publishing: Case::new(LABEL, "blocks 12/12, merge 1/1, write 12/12", 12).published().redoing("write"),
    merge_in_write: Case::new(MERGE, IN_WRITE, 12),
    measure_surface: Case::new("measure labels.zarr out.csv --properties all", "measure 9/12", 9),
    measure_intensity: Case::new("measure labels.zarr out.csv --intensity in.zarr", "measure 6/12", 6),
    // The release named this stage by a checksum of a list that it held in memory.
    filter_by_ids: Case::new("filter labels.zarr out.zarr --keep-ids ids.txt", FILTERING, 12).redoing("write"),
    filter_by_size: Case::new("filter labels.zarr out.zarr --min-size 50 --renumber", FILTERING, 12).redoing("write"),
    stitch_in_write: Case::new("stitch labels.zarr out.zarr --tile-shape 4,4,4", IN_WRITE, 12),
    fill_holes_in_write: Case::new("fill-holes labels.zarr out.zarr", IN_WRITE, 12),
    // The report counts the blocks of the last pass.
    distance_in_columns: Case::new(DISTANCE, "columns 3/6", 0),
    distance_in_write: Case::new(DISTANCE, "columns 6/6, write 1/2", 1),
    apply_field_in_write: Case::new("apply-field in.zarr field.zarr out.zarr --op divide", "write 9/12", 9),
    convert_in_write: Case::new("convert in.zarr out.zarr", "write 9/12", 9),
    convert_between_levels:
        Case::new("convert in.zarr out.zarr --num-levels 3", "write 12/12, level1 1/1, level2 0/1", 12),
    pyramid_in_a_level: Case::new(PYRAMID, "level1 1/2", 1),
    // The first level is a part of the image by now, and so not counted.
    pyramid_between_levels: Case::new(PYRAMID, "level1 2/2, level2 0/1", 0).published(),
    label_on_a_plate: PLATE,
    measure_on_a_plate: Case::new("measure plate out.csv --labels-name cells --intensity plate", "measure 1/2", 1),
}

/// A case's inputs, its work folder `job`, and under `expected` the results of an uninterrupted run of the release.
struct Unpacked {
    sandbox: Sandbox,
    /// Keeps other tests and test runs away. As the last field, it is dropped after the sandbox is deleted.
    _lock: File,
}

impl Unpacked {
    fn new(name: &str) -> Self {
        let root = Path::new(ROOT);
        fs::create_dir_all(root).unwrap();
        let lock = File::create(root.join(format!("{name}.lock"))).unwrap();
        lock.lock().unwrap();
        if root.join(name).exists() {
            fs::remove_dir_all(root.join(name)).unwrap();
        }
        let sandbox = Sandbox::at(root, name);
        // This also restores each file's time to the nanosecond, which the records' stamps depend on.
        let status = Command::new("tar").args(["-xJf", ARCHIVE, "-C", ROOT, name]).status().unwrap();
        assert!(status.success(), "tar cannot unpack {name}; it needs xz");
        Self { sandbox, _lock: lock }
    }
}

fn stages(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok("status job")["stages"].as_array().unwrap().clone()
}

fn check_status_and_cleanup(sandbox: &Sandbox, case: &Case) {
    let mut files = sandbox.snapshot();
    let status = sandbox.ok("status job");
    let command = if case.is_merge() { "label" } else { case.command.split(' ').next().unwrap() };
    assert_eq!(status["command"], command);
    assert_eq!(status["published"], case.published);
    assert_eq!(status["running"], json!(null));
    let describe = |stage: &Value| format!("{} {}/{}", stage["name"].as_str().unwrap(), stage["done"], stage["total"]);
    assert_eq!(Vec::from_iter(stages(sandbox).iter().map(describe)).join(", "), case.stages);

    sandbox.ok("cleanup job");
    files.retain(|path, _| !path.starts_with(sandbox.path("job")));
    assert!(sandbox.snapshot() == files, "the work folder must go, and nothing else");
}

fn check_resume(sandbox: &Sandbox, case: &Case) {
    let report = sandbox.ok(&case.full_command());
    assert_eq!(report["blocks"]["reused"], case.reused);
    check_results(sandbox);
    assert_eq!(sandbox.path("job").exists(), case.is_merge(), "only merge keeps its work folder");
}

/// Compares every table and array under `expected` with the one that was just made.
fn check_results(sandbox: &Sandbox) {
    let mut compared = 0;
    for file in sandbox.files("expected") {
        let name = file.strip_prefix(sandbox.path("expected")).unwrap().to_str().unwrap();
        if name.ends_with(".csv") {
            assert_eq!(fs::read_to_string(sandbox.path(name)).unwrap(), fs::read_to_string(&file).unwrap());
            compared += 1;
        } else if let Some(node) = name.strip_suffix("/zarr.json") {
            let expected = sandbox.json(&format!("expected/{name}"));
            let made = sandbox.json(name);
            assert_eq!(made["data_type"], expected["data_type"], "{node}");
            let levels = "/attributes/ome/multiscales/0/datasets";
            assert_eq!(made.pointer(levels), expected.pointer(levels), "{node}");
            if expected["node_type"] == "array" {
                assert_eq!(sandbox.load(node), sandbox.load(&format!("expected/{node}")), "{node}");
                compared += 1;
            }
        }
    }
    assert!(compared > 0);
}

/// A report counts only one stage's blocks. This looks at all: a task that is done again gets a second record, and a
/// stage whose key has changed loses its records.
fn check_records_are_reused(sandbox: &Sandbox, case: &Case) {
    let earlier_stages = stages(sandbox);
    let earlier_files = record_files(sandbox);
    let keep_work = if case.is_merge() { "" } else { "--keep-work" };
    sandbox.ok(&format!("{} {keep_work}", case.full_command()));

    let files = record_files(sandbox);
    for earlier in earlier_files.iter().filter(|file| case.redone != Some(&stage_name(file))) {
        // A stage's records may move to a folder with another key.
        let is_same = |file: &PathBuf| stage_name(file) == stage_name(earlier) && name_of(file) == name_of(earlier);
        assert!(files.iter().any(is_same), "{} was discarded", earlier.display());
    }
    for stage in earlier_stages.iter().filter(|stage| case.redone != stage["name"].as_str()) {
        let of_stage = files.iter().filter(|file| stage["name"] == stage_name(file));
        let records: usize = of_stage.map(|file| count_records(file)).sum();
        assert_eq!(stage["total"], records, "the records of {}", stage["name"]);
    }
}

fn record_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    sandbox.files("job/stages").into_iter().filter(|file| name_of(file).ends_with(".records")).collect()
}

/// The NAME in `stages/NAME-KEY/records/FILE`.
fn stage_name(record_file: &Path) -> String {
    let folder = name_of(record_file.ancestors().nth(2).unwrap());
    folder.rsplit_once('-').unwrap().0.to_owned()
}

/// A record is its task, length and checksum, of 8 bytes each, and then that many bytes.
fn count_records(file: &Path) -> usize {
    let bytes = fs::read(file).unwrap();
    let mut count = 0;
    let mut start = 0;
    while start < bytes.len() {
        let length = u64::from_le_bytes(bytes[start + 8..start + 16].try_into().unwrap());
        start += 24 + length as usize;
        count += 1;
    }
    count
}

/// A field's own work folder is gone afterwards, so a chunk is spoilt unnoticeably to show that it is not read again.
#[test]
fn the_finished_blocks_of_an_unfinished_field_are_reused() {
    let unpacked = Unpacked::new("label_on_a_plate");
    let sandbox = &unpacked.sandbox;
    let chunk = sandbox.path("plate/A/1/1/0/c.0.0.0");
    let voxels = fs::read(&chunk).unwrap();
    let modified = chunk.metadata().unwrap().modified().unwrap();
    fs::write(&chunk, vec![255; voxels.len()]).unwrap();
    File::open(&chunk).unwrap().set_modified(modified).unwrap();

    sandbox.ok(&PLATE.full_command());
    fs::write(&chunk, voxels).unwrap();
    check_results(sandbox);
}

#[test]
fn finished_blocks_merge_without_their_input_and_mask() {
    let unpacked = Unpacked::new("finished_blocks_with_a_mask");
    let sandbox = &unpacked.sandbox;
    fs::remove_dir_all(sandbox.path("in.zarr")).unwrap();
    fs::remove_dir_all(sandbox.path("mask.zarr")).unwrap();
    sandbox.ok(MERGE);
    check_results(sandbox);
}
