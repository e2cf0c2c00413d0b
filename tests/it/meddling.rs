//! Inputs and outputs that something else changes while a run goes on.

use crate::oracle::flood_fill;
use crate::resume::sample;
use crate::support::*;
use segtools::{Observer, embedded};
use std::fs;
use std::sync::{Arc, Mutex};

/// When to step into a run: at the start or the end of each stage of a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment<'a> {
    Start(&'a str),
    End(&'a str),
}

/// Is told how often the moment has come before.
type Action = dyn Fn(&Sandbox, usize) + Send + Sync;

struct Meddler {
    sandbox: Arc<Sandbox>,
    moment: Moment<'static>,
    action: Box<Action>,
    stage: Mutex<String>,
    times: Mutex<usize>,
    warnings: Mutex<String>,
}

impl Meddler {
    fn reach(&self, moment: Moment) {
        if moment == self.moment {
            let mut times = self.times.lock().unwrap();
            (self.action)(&self.sandbox, *times);
            *times += 1;
        }
    }
}

impl Observer for Meddler {
    fn stage_started(&self, name: &str, _: Option<u64>) {
        name.clone_into(&mut self.stage.lock().unwrap());
        self.reach(Moment::Start(name));
    }

    fn stage_ended(&self) {
        self.reach(Moment::End(&self.stage.lock().unwrap()));
    }

    fn warning(&self, message: &str) {
        self.warnings.lock().unwrap().push_str(message);
    }
}

/// Runs a command, and does something at a moment. Returns its warnings, or else its error.
pub fn meddle(
    sandbox: &Arc<Sandbox>,
    command: &str,
    moment: Moment<'static>,
    action: impl Fn(&Sandbox, usize) + Send + Sync + 'static,
) -> Result<String, String> {
    let is_path = |word: &str| word.ends_with(".zarr") || word.ends_with(".csv");
    let place = |word: &str| if is_path(word) { sandbox.path(word).display().to_string() } else { word.into() };
    let meddler = Arc::new(Meddler {
        sandbox: sandbox.clone(),
        moment,
        action: Box::new(action),
        stage: Mutex::default(),
        times: Mutex::default(),
        warnings: Mutex::default(),
    });
    let result = embedded::call(
        command.split(' ').map(place).collect(),
        Vec::new(),
        (meddler.clone() as Arc<dyn Observer>).into(),
    );
    assert!(*meddler.times.lock().unwrap() > 0, "{command} has no {moment:?}");
    result.map(|_| meddler.warnings.lock().unwrap().clone()).map_err(|cause| cause.to_string())
}

const LABEL: &str = "label in.zarr out.zarr --block-shape 4,4,4";

#[test]
fn an_input_that_changes_once_is_read_again() {
    let changes: [fn(&Sandbox); 2] = [
        |sandbox| sandbox.write("in.zarr/c/1/1/1", [1; 64]),
        |sandbox| fs::remove_file(sandbox.path("in.zarr/c/1/1/1")).unwrap(),
    ];
    for change in changes {
        let sandbox = Arc::new(sample().0);
        let once = move |sandbox: &Sandbox, times| {
            if times == 0 {
                change(sandbox);
            }
        };
        assert!(meddle(&sandbox, LABEL, Moment::Start("merge"), once).unwrap().contains("an input changed"));
        assert_eq!(sandbox.load("out.zarr/0"), flood_fill(&sandbox.load("in.zarr"), "zyx", 3));
        assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);
    }
}

#[test]
fn so_is_one_whose_metadata_changes() {
    let sandbox = Arc::new(Sandbox::new());
    let voxels = array(&[1, 1, 2], &[1, 0]);
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[1, 1, 2]), "zyx", &[1.0; 3], &[0.0; 3]);
    let shift = |sandbox: &Sandbox, _| sandbox.move_image("in.zarr", [0.0, 0.0, 5.0]);
    meddle(&sandbox, "convert in.zarr out.zarr", Moment::End("write"), shift).unwrap();
    assert_eq!(sandbox.ok("info out.zarr")["origin"][2], 5.0);
}

#[test]
fn an_input_that_keeps_changing_gives_no_result() {
    for (command, stage) in [(LABEL, "merge"), ("measure in.zarr out.csv --block-shape 4,4,4", "table")] {
        let sandbox = Arc::new(sample().0);
        let change = |sandbox: &Sandbox, times| sandbox.write(&format!("in.zarr/c/1/1/{times}"), [1; 64]);
        assert!(meddle(&sandbox, command, Moment::Start(stage), change).unwrap_err().contains("keeps changing"));
        assert!(!sandbox.path("out.zarr").exists() && !sandbox.path("out.csv").exists());
        assert_eq!(sandbox.ok(command)["blocks"]["computed"], 1);
    }
}

/// A plate of two fields of four voxels.
fn plate() -> Arc<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate.zarr", 2);
    for field in 0..2 {
        let voxels = array(&[1, 4], &[2, 4, 0, 0]);
        let stored = Stored::v3(&[1, 4]);
        sandbox.save_image(&format!("plate.zarr/A/1/{field}"), &voxels, &stored, "yx", &[1.0; 2], &[0.0; 2]);
    }
    Arc::new(sandbox)
}

#[test]
fn a_plate_does_not_pass_off_a_field_that_another_run_has_replaced() {
    let sandbox = plate();
    let command = "label plate.zarr --labels-name cells";
    let rival = |sandbox: &Sandbox, _| {
        sandbox.ok("label plate.zarr/A/1/0 plate.zarr/A/1/0/labels/cells --invert --overwrite");
    };
    assert!(meddle(&sandbox, command, Moment::End("fields"), rival).unwrap_err().contains("pass --overwrite"));
    assert_eq!(sandbox.load("plate.zarr/A/1/0/labels/cells/0"), array(&[1, 4], &[0, 0, 1, 1]));
    sandbox.ok(&format!("{command} --overwrite"));
    assert_eq!(sandbox.load("plate.zarr/A/1/0/labels/cells/0"), array(&[1, 4], &[1, 1, 0, 0]));
}

#[test]
fn a_finished_field_s_levels_follow_its_voxels_and_the_options() {
    struct Rerun {
        voxels: [u8; 4],
        options: &'static str,
        level: [u64; 2],
    }
    let reruns = [
        Rerun { voxels: [0, 0, 6, 8], options: "--method mean", level: [0, 7] },
        Rerun { voxels: [0, 0, 6, 8], options: "--method mean --restart", level: [0, 7] },
        Rerun { voxels: [2, 4, 0, 0], options: "--method mode --restart", level: [2, 0] },
    ];
    for Rerun { voxels, options, level } in reruns {
        let sandbox = plate();
        let command = "pyramid plate.zarr --num-levels 2 --threads 1";
        sandbox.write("plate.zarr/A/1/1/s0/c/0/0", "x");
        sandbox.fails(&format!("{command} --method mean"), 1, "A/1/1/s0/c/0/0");
        assert_eq!(sandbox.load("plate.zarr/A/1/0/s1"), array(&[1, 2], &[3, 0]));
        (0..2).for_each(|field| sandbox.write(&format!("plate.zarr/A/1/{field}/s0/c/0/0"), voxels));
        sandbox.ok(&format!("{command} {options}"));
        for field in 0..2 {
            assert_eq!(sandbox.load(&format!("plate.zarr/A/1/{field}/s1")), array(&[1, 2], &level), "{options}");
        }
        assert_eq!(sandbox.names(), ["plate.zarr"]);
    }
}
