//! Deleting many files at once.

use super::Inventory;
use crate::{Progress, Resources};
use rayon::prelude::*;
use segtools_base::{IoContext, Result};
use segtools_system::files::{PARTIAL_SUFFIX, random_name};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Deleting is mostly waiting, so it takes many more threads than there are cores.
pub(super) fn threads(is_slow: bool, files: u64) -> usize {
    if is_slow { files.clamp(1, 128) as usize } else { (files / 64).clamp(2, 16) as usize }
}

/// Deletes something, waiting out the passing refusals of network file systems. Returns whether it was there.
pub(super) fn retrying(delete: impl Fn() -> io::Result<()>) -> io::Result<bool> {
    use ErrorKind::{DirectoryNotEmpty, NotFound, ResourceBusy, StaleNetworkFileHandle};
    let mut pauses = [10, 50, 200, 800].map(Duration::from_millis).into_iter();
    loop {
        let Err(cause) = delete() else { return Ok(true) };
        match (cause.kind(), pauses.next()) {
            (NotFound, _) => return Ok(false),
            (ResourceBusy | StaleNetworkFileHandle | DirectoryNotEmpty, Some(pause)) => std::thread::sleep(pause),
            _ => return Err(cause),
        }
    }
}

/// Deletes the paths that each of `groups` gives, one thread to a group, and counts those that were there.
fn delete_groups<G: Sync, P: Iterator<Item = PathBuf>>(
    threads: usize,
    groups: &[G],
    paths: impl Fn(&G) -> P + Sync,
    progress: Option<&Progress>,
) -> Result<u64> {
    let delete_group = |group| {
        paths(group).try_fold(0, |count, path| {
            let was_there = retrying(|| fs::remove_file(&path)).cannot("delete", &path)?;
            progress.map_or(Ok(()), |progress| progress.advance(1))?;
            Ok(count + u64::from(was_there))
        })
    };
    if groups.is_empty() {
        return Ok(0);
    }
    // Bridging hands the groups out in order, which keeps neighbouring threads in different folders.
    Resources::pool(threads.min(groups.len()))?.install(|| groups.iter().par_bridge().map(delete_group).sum())
}

/// Deletes the chunks by their keys.
pub(super) fn chunks(inventory: &Inventory, progress: &Progress) -> Result<u64> {
    let batch = if inventory.is_slow { 8 } else { 256 };
    let batches = inventory.chunk_folders.iter().flat_map(|folder| {
        folder.chunks.chunks(batch).enumerate().map(move |(round, chunks)| (round, &folder.array, chunks))
    });
    let mut batches: Vec<_> = batches.collect();
    batches.sort_by_key(|&(round, ..)| round);
    let threads = threads(inventory.is_slow, inventory.chunks());
    delete_groups(
        threads,
        &batches,
        |&(_, array, chunks)| chunks.iter().map(|&chunk| array.path.join(array.keys.key(chunk))),
        Some(progress),
    )
}

pub(super) fn files(inventory: &Inventory, paths: &[PathBuf], progress: &Progress) -> Result<u64> {
    delete_groups(
        threads(inventory.is_slow, paths.len() as u64),
        paths,
        |path| [path.clone()].into_iter(),
        Some(progress),
    )
}

/// Deletes the folders that are empty by now, deepest first. The sweep takes the others, and reports any failure.
pub(super) fn folders(inventory: &Inventory) -> Result<()> {
    let mut folders: Vec<_> = inventory.folders.iter().map(|folder| (folder.components().count(), folder)).collect();
    folders.sort_unstable_by(|a, b| b.cmp(a));
    let pool = Resources::pool(threads(inventory.is_slow, folders.len() as u64))?;
    for level in folders.chunk_by(|a, b| a.0 == b.0) {
        pool.install(|| level.par_iter().with_max_len(1).for_each(|(_, folder)| drop(fs::remove_dir(folder))));
    }
    Ok(())
}

/// Estimates the seconds that deleting an inventory's files takes, by deleting probe files of its own in the same way.
/// They lie in a folder of their own under the root.
pub(super) fn estimate_seconds(inventory: &Inventory) -> Result<f64> {
    let threads = threads(inventory.is_slow, inventory.files());
    let count = (inventory.files() as usize / 50).clamp(3 * threads, 4000);
    let (folders, root) = (
        threads.min(inventory.chunk_folders.len()).max(1),
        inventory.root.join(format!("probe-{}{PARTIAL_SUFFIX}", random_name())),
    );
    let paths_of = |thread: usize| {
        (0..count / threads).map(|file| root.join(format!("{}/{thread}.{file}", thread % folders))).collect()
    };
    let groups: Vec<Vec<PathBuf>> = (0..threads).map(paths_of).collect();
    let measure = || {
        let create =
            |path: &PathBuf| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, [1; 512]));
        let pool = Resources::pool(threads)?;
        pool.install(|| groups.par_iter().flatten().try_for_each(|path| create(path).cannot("create", path)))?;
        // A file whose blocks are on the disk costs several times as much to delete as one still in memory.
        if !inventory.is_slow && inventory.files() > 10_000 {
            pool.install(|| crate::threads::sync(&Vec::from_iter(groups.iter().flatten()), true))?;
        }
        let started = Instant::now();
        let deleted = delete_groups(threads, &groups, |paths| paths.clone().into_iter(), None)?;
        Ok(started.elapsed().as_secs_f64() / deleted.max(1) as f64
            * (inventory.files() + inventory.folders.len() as u64) as f64)
    };
    let seconds = measure();
    let emptied = Inventory {
        is_slow: inventory.is_slow,
        folders: Vec::from_iter((0..folders).map(|folder| root.join(folder.to_string()))),
        ..Inventory::default()
    };
    self::folders(&emptied).and(super::remove_tree(&root)).and(seconds)
}
