//! A file that an earlier stage stored is never read as the fill value. The Python suite tries stale caches.

use crate::meddling::Moment::{self, End, Start};
use crate::meddling::meddle;
use crate::support::*;
use std::fs;
use std::path::PathBuf;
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

/// Runs a command while a chunk is lost, which must be an error. `array` is a part of the chunk's path.
fn lose_a_chunk(command: &str, moment: Moment<'static>, array: &'static str) -> Arc<Sandbox> {
    let sandbox = Arc::new(sparse());
    let has_stolen = AtomicBool::new(false);
    let steal = move |sandbox: &Sandbox, _| {
        let is_chunk = |file: &PathBuf| [array, "/c/"].iter().all(|part| with_slashes(file.display()).contains(part));
        if let Some(file) = sandbox.files("").into_iter().find(is_chunk)
            && !has_stolen.swap(true, Relaxed)
        {
            fs::remove_file(file).unwrap();
        }
    };
    let message = with_slashes(meddle(&sandbox, command, moment, steal).expect_err(command));
    assert!(message.contains(array) && message.contains("run the command again"), "{message}");
    assert!(!sandbox.path("out.zarr").exists());
    sandbox
}

#[test]
fn a_lost_chunk_of_the_stage_before_is_named_and_then_redone() {
    struct Loss(&'static str, Moment<'static>, &'static str);
    let losses = [
        Loss("convert in.zarr out.zarr --num-levels 2", Start("level1"), "/staging/"),
        Loss("convert in.zarr out.zarr --num-levels 2 --shards 8,8,8", Start("level1"), "/staging/"),
        Loss("convert in.zarr out.zarr --num-levels 2 --zarr-format 3 --codec none", Start("level1"), "/staging/"),
        Loss("label in.zarr out.zarr --num-levels 2 --block-shape 4,4,4", Start("level1"), "/staging/"),
        Loss("distance in.zarr out.zarr --num-levels 2 --block-shape 4,4,4", Start("write"), "/columns-"),
        // No later stage reads these.
        Loss("convert in.zarr out.zarr --num-levels 2", End("level1"), "/1/c/"),
        Loss("label in.zarr out.zarr --num-levels 2 --shards 8,8,8", End("level1"), "/1/c/"),
        // The first listing is of the input.
        Loss("convert in.zarr out.zarr --num-levels 2", Start("list"), "/staging/"),
    ];
    for Loss(command, moment, array) in losses {
        let undisturbed = sparse();
        undisturbed.ok(command);
        let sandbox = lose_a_chunk(command, moment, array);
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
    let sandbox = lose_a_chunk(command, Start("level2"), "in.zarr/s1/");
    assert!(!sandbox.path("in.zarr/s2").exists());
    sandbox.ok(command);
    for level in ["in.zarr/s1", "in.zarr/s2"] {
        assert_eq!(sandbox.load(level), undisturbed.load(level));
    }
}

#[test]
fn a_listed_chunk_that_vanishes_is_not_the_fill_value() {
    let sandbox = lose_a_chunk("label in.zarr out.zarr --block-shape 4,4,4", Start("blocks"), "in.zarr");
    sandbox.ok("label in.zarr out.zarr --block-shape 4,4,4");
}

#[test]
fn nor_is_one_behind_a_link_to_a_disk_that_is_gone() {
    for link in ["in.zarr/s0/c/0/0/2", "in.zarr/s0/c/0/0", "in.zarr/s0/c/0", "in.zarr/s0/c"] {
        let sandbox = sparse();
        fs::rename(sandbox.path(link), sandbox.path("unmounted")).unwrap();
        sandbox.link("disk", link, sandbox.path("unmounted").is_dir());
        sandbox.fails("label in.zarr out.zarr", 1, &format!("{link} is a link to something missing"));
        fs::rename(sandbox.path("unmounted"), sandbox.path("disk")).unwrap();
        assert_eq!(sandbox.ok("label in.zarr out.zarr")["objects"], 2);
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
