//! Paths as each system's users write them.

use crate::resume::sample;
use crate::support::*;
use std::process::Stdio;
use std::time::Duration;

const AWKWARD: &str = "Données de Zoë (2) & 細胞";

#[test]
fn the_demo_and_its_steps_run_among_spaces_and_accents() {
    let sandbox = Sandbox::new();
    let mut tables = Vec::new();
    for folder in ["plain", AWKWARD] {
        sandbox.ok(&format!("demo '{folder}'"));
        sandbox.ok(&format!("label '{folder}/probabilities.zarr' '{folder}/é é.zarr' --threshold 128"));
        sandbox.ok(&format!("measure '{folder}/é é.zarr' '{folder}/é é.csv'"));
        tables.push(std::fs::read_to_string(sandbox.path(&format!("{folder}/é é.csv"))).unwrap());
    }
    assert!(tables[0].lines().count() > 10);
    assert_eq!(tables[0], tables[1]);
}

#[test]
fn a_run_that_is_killed_there_resumes() {
    let (sandbox, expected) = sample();
    let output = format!("{AWKWARD}/out.zarr");
    let label = format!("label in.zarr '{output}' --block-shape 4,4,4");
    // The first stage's worker leaves a file, and then holds the run up until that is gone.
    let hold = for_shell(
        "echo >held && while test -e held; do sleep 0.1; done",
        "echo >held && for /l %n in (1,1,600) do @if exist held ping -n 2 127.0.0.1",
    );
    let mut command = sandbox.command(&format!("{label} --workers 1 --submit '{{}} && {hold}'"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.path("held").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().and(child.wait()).unwrap();
    segtools_system::removing::patiently(|| std::fs::remove_file(sandbox.path("held"))).unwrap();

    assert!(!sandbox.path(&output).exists());
    assert_eq!(sandbox.ok(&label)["blocks"]["reused"], 27);
    assert_eq!(sandbox.load(&format!("{output}/0")), expected);
    assert!(!sandbox.path(&format!("{output}.work")).exists());
}

/// Windows has a limit of 260 letters, unless a program asks for more.
#[test]
fn a_path_may_be_long() {
    let (sandbox, expected) = sample();
    let folder = ["a folder with a long name"; 14].join("/");
    sandbox.ok(&format!("convert in.zarr '{folder}/in.tif'"));
    for flags in ["", "--overwrite --submit {} --workers 2"] {
        let table = format!("--table '{folder}/out.parquet'");
        sandbox.ok(&format!("label '{folder}/in.tif' '{folder}/out.zarr' {table} --block-shape 4,4,4 {flags}"));
        assert_eq!(sandbox.load(&format!("{folder}/out.zarr/0")), expected);
    }
    assert_eq!(sandbox.path(&folder).read_dir().unwrap().count(), 3);
}

/// The sandbox's folder, however it is spelled, holds the same files, and its input is still guarded.
fn check_spellings(spell: impl Fn(&str) -> Vec<String>) {
    let (sandbox, expected) = sample();
    for folder in spell(sandbox.path("").to_str().unwrap()) {
        let report = sandbox.ok(&format!("label '{folder}in.zarr' '{folder}out.zarr' --overwrite --block-shape 4,4,4"));
        assert_eq!(sandbox.load("out.zarr/0"), expected, "{report}");
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
        sandbox.refuses(&format!("label in.zarr '{folder}in.zarr' --overwrite"), 1, "is or contains the input");
        sandbox.refuses(&format!("label '{folder}in.zarr' new.zarr --work in.zarr/job"), 1, "lies in the input");
    }
}

#[cfg(unix)]
#[test]
fn every_spelling_of_a_folder_leads_to_it() {
    check_spellings(|folder| vec![format!("file://{folder}"), format!("/{folder}./"), format!("{folder}new/../")]);
}

#[cfg(windows)]
#[test]
fn every_spelling_of_a_folder_leads_to_it() {
    check_spellings(|folder| {
        let forward = folder.replace('\\', "/");
        vec![
            folder.to_owned(),
            folder.to_lowercase(),
            folder[2..].to_owned(),
            folder[..2].to_owned(),
            format!(r"\\?\{folder}"),
            format!("file:///{forward}"),
            forward.replace('/', "//"),
            forward,
        ]
    });
}

#[cfg(windows)]
#[test]
#[ignore = "needs the right to use the drive's administrative share"]
fn a_share_leads_to_the_same_files_as_its_drive() {
    check_spellings(|folder| {
        let share = format!(r"localhost\{}", folder.replacen(':', "$", 1));
        vec![format!(r"\\{share}"), format!(r"\\?\UNC\{share}"), format!("file://{}", share.replace('\\', "/"))]
    });
}

#[test]
fn what_macos_and_windows_drop_in_a_work_folder_does_no_harm() {
    let (sandbox, expected) = sample();
    sandbox.write("job/.DS_Store", "");
    let label = "label in.zarr out.zarr --block-shape 4,4,4 --work job --overwrite";
    sandbox.ok(&format!("{label} --keep-work"));
    let entries = Vec::from_iter(walkdir::WalkDir::new(sandbox.path("job")).min_depth(1));
    for path in entries.into_iter().map(|entry| entry.unwrap().into_path()) {
        for name in [format!("._{}", name_of(&path)), "Thumbs.db".to_owned()] {
            std::fs::write(path.with_file_name(name), "litter").unwrap();
        }
    }
    sandbox.ok("status job");
    assert_eq!(sandbox.ok(label)["blocks"]["reused"], 27);
    assert_eq!(sandbox.load("out.zarr/0"), expected);
    assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
}
