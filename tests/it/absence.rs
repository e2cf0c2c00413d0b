//! A file that an earlier stage stored is never read as the fill value. The Python suite tries stale caches.

use crate::support::*;
use segtools::{Observer, embedded};
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A volume of 4 x 4 x 4 chunks, most of which are absent.
fn sparse() -> Sandbox {
    let mut voxels = zeros(&[16, 16, 16]);
    voxels.slice_mut(ndarray::s![1..7, 2..6, 9..15]).fill(7);
    voxels.slice_mut(ndarray::s![12.., 12.., ..3]).fill(9);
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[4, 4, 4]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox
}

/// Deletes a chunk of an array as soon as the stage that wrote it has ended, or else when a later stage starts.
struct Thief {
    sandbox: Arc<Sandbox>,
    /// The stage at whose start the chunk goes.
    stage: &'static str,
    /// A part of the path of the array's chunks.
    array: &'static str,
    has_stolen: AtomicBool,
}

impl Observer for Thief {
    fn stage_started(&self, name: &str, _: Option<u64>) {
        if name == self.stage {
            let is_chunk = |file: &_| format!("{file:?}").contains(self.array) && format!("{file:?}").contains("/c/");
            if let Some(file) = self.sandbox.files("").into_iter().find(is_chunk)
                && !self.has_stolen.swap(true, Relaxed)
            {
                fs::remove_file(file).unwrap();
            }
        }
    }
}

/// Runs a command while a chunk is lost, which must be an error. Returns the sandbox.
fn lose_a_chunk(command: &str, stage: &'static str, array: &'static str) -> Arc<Sandbox> {
    let sandbox = Arc::new(sparse());
    let place =
        |word: &str| if word.ends_with(".zarr") { sandbox.path(word).display().to_string() } else { word.into() };
    let thief = Arc::new(Thief { sandbox: sandbox.clone(), stage, array, has_stolen: false.into() });
    let result = embedded::call(command.split(' ').map(place).collect(), Vec::new(), thief.clone(), None);
    assert!(thief.has_stolen.load(Relaxed), "{command} has no such stage or array");
    let message = result.err().unwrap_or_else(|| panic!("{command} missed the loss at {stage}")).to_string();
    assert!(message.contains(array) && message.contains("run the command again"), "{message}");
    assert!(!sandbox.path("out.zarr").exists());
    sandbox
}

#[test]
fn a_lost_chunk_of_the_stage_before_is_named_and_then_redone() {
    struct Loss(&'static str, &'static str, &'static str);
    let losses = [
        Loss("convert in.zarr out.zarr --num-levels 2", "level1", "/staging/"),
        Loss("convert in.zarr out.zarr --num-levels 2 --shards 8,8,8", "level1", "/staging/"),
        Loss("convert in.zarr out.zarr --num-levels 2 --zarr-format 3 --codec none", "level1", "/staging/"),
        Loss("label in.zarr out.zarr --num-levels 2 --block-shape 4,4,4", "level1", "/staging/"),
        Loss("distance in.zarr out.zarr --num-levels 2 --block-shape 4,4,4", "write", "/columns-"),
        // The first listing is of the input.
        Loss("convert in.zarr out.zarr --num-levels 2", "list", "/staging/"),
    ];
    for Loss(command, stage, array) in losses {
        let undisturbed = sparse();
        undisturbed.ok(command);
        let sandbox = lose_a_chunk(command, stage, array);
        sandbox.ok(command);
        for level in ["out.zarr/0", "out.zarr/1"] {
            assert_eq!(sandbox.load(level), undisturbed.load(level), "{command}");
        }
    }
}

#[test]
fn a_pyramid_does_not_build_on_a_level_that_has_lost_a_chunk() {
    let command = "pyramid in.zarr --num-levels 3";
    let undisturbed = sparse();
    undisturbed.ok(command);
    let sandbox = lose_a_chunk(command, "level2", "in.zarr/s1/");
    assert!(!sandbox.path("in.zarr/s2").exists());
    sandbox.ok(command);
    for level in ["in.zarr/s1", "in.zarr/s2"] {
        assert_eq!(sandbox.load(level), undisturbed.load(level));
    }
}

#[test]
fn many_files_are_listed_from_the_records() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(1), &[2, 60, 70], 0.02, 200);
    let stored = Stored::v3(&[1, 60, 70]).with("dimension_names", serde_json::json!(["t", "y", "x"]));
    let sandbox = Sandbox::with(&voxels, &stored);
    sandbox.ok("convert in.zarr whole.zarr --num-levels 2");
    sandbox.ok("convert in.zarr here.zarr --num-levels 2 --chunks 2,2 --block-shape 8,12");
    sandbox.ok("convert in.zarr there.zarr --num-levels 2 --chunks 2,2 --block-shape 8,12 --submit {} --workers 2");
    assert_eq!(sandbox.load("here.zarr/1"), sandbox.load("whole.zarr/1"));
    assert_eq!(sandbox.load("there.zarr/1"), sandbox.load("whole.zarr/1"));
}
