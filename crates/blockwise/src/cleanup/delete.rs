//! Deleting many files at once.

use super::Inventory;
use super::inventory::KeyedArray;
use crate::{Progress, Resources};
use rayon::prelude::*;
use segtools_base::{IoContext, Result};
use segtools_system::files::{PARTIAL_SUFFIX, random_name};
use segtools_system::{paths, removing, syncing};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

/// Deleting is mostly waiting, so it takes many more threads than there are cores.
pub(super) fn threads(is_slow: bool, files: u64) -> usize {
    if is_slow { files.clamp(1, 128) as usize } else { (files / 64).clamp(2, 16) as usize }
}

/// Deletes the paths that each of `groups` gives, one thread to a group, and counts those that were there.
fn delete_groups<G: Sync, P: Iterator<Item = PathBuf>>(
    threads: usize,
    groups: &[G],
    paths: impl Fn(&G) -> P + Sync,
    progress: Option<&Progress>,
) -> Result<u64> {
    let delete_group = |group| {
        let mut count = 0;
        for path in paths(group) {
            let was_there = removing::patiently(|| removing::file_or_link(&path)).cannot("delete", &path)?;
            count += u64::from(was_there);
            if let Some(progress) = progress {
                progress.advance(1)?;
            }
        }
        Ok(count)
    };
    if groups.is_empty() {
        return Ok(0);
    }
    // Bridging hands the groups out in order, which keeps neighbouring threads in different folders.
    Resources::pool(threads.min(groups.len()))?.install(|| groups.iter().par_bridge().map(delete_group).sum())
}

/// Chunks in one folder, which one thread deletes.
struct Batch<'a> {
    /// How many batches of its folder come before it.
    round: usize,
    array: &'a KeyedArray,
    chunks: &'a [u64],
}

impl<'a> Batch<'a> {
    fn paths(&self) -> impl Iterator<Item = PathBuf> + use<'a> {
        let array = self.array;
        self.chunks.iter().map(move |&chunk| paths::of_key(&array.path, &array.keys.key(chunk)))
    }
}

/// Deletes the chunks by their keys.
pub(super) fn chunks(inventory: &Inventory, progress: &Progress) -> Result<u64> {
    let batch_len = if inventory.is_slow { 8 } else { 256 };
    let mut batches = Vec::new();
    for folder in &inventory.chunk_folders {
        for (round, chunks) in folder.chunks.chunks(batch_len).enumerate() {
            batches.push(Batch { round, array: &folder.array, chunks });
        }
    }
    // The folders take turns, since deletions within one wait for each other.
    batches.sort_by_key(|batch| batch.round);
    let threads = threads(inventory.is_slow, inventory.chunks());
    delete_groups(threads, &batches, Batch::paths, Some(progress))
}

/// Deletes some of an inventory's other files.
pub(super) fn files(inventory: &Inventory, paths: &[PathBuf], progress: &Progress) -> Result<u64> {
    let threads = threads(inventory.is_slow, paths.len() as u64);
    delete_groups(threads, paths, |path| std::iter::once(path.clone()), Some(progress))
}

/// Deletes the folders that are empty by now, deepest first. The sweep takes the others, and reports any failure.
pub(super) fn folders(inventory: &Inventory) -> Result<()> {
    let mut by_depth = BTreeMap::<usize, Vec<&PathBuf>>::new();
    for folder in &inventory.folders {
        by_depth.entry(folder.components().count()).or_default().push(folder);
    }
    let pool = Resources::pool(threads(inventory.is_slow, inventory.folders.len() as u64))?;
    for level in by_depth.values().rev() {
        pool.install(|| level.par_iter().with_max_len(1).for_each(|folder| drop(fs::remove_dir(folder))));
    }
    Ok(())
}

/// Estimates the seconds that deleting an inventory's files takes, by deleting probe files of its own in the same way.
/// They lie in a folder of their own under the root.
pub(super) fn estimate_seconds(inventory: &Inventory) -> Result<f64> {
    let threads = threads(inventory.is_slow, inventory.files());
    let files_per_thread = (inventory.files() as usize / 50).clamp(3 * threads, 4000) / threads;
    let root = inventory.root.join(format!("probe-{}{PARTIAL_SUFFIX}", random_name()));
    let folder_count = threads.min(inventory.chunk_folders.len()).max(1);
    let probe_folders: Vec<PathBuf> = (0..folder_count).map(|folder| root.join(folder.to_string())).collect();
    let paths_of = |thread: usize| {
        let folder = &probe_folders[thread % folder_count];
        (0..files_per_thread).map(|file| folder.join(format!("{thread}.{file}"))).collect()
    };
    let groups: Vec<Vec<PathBuf>> = (0..threads).map(paths_of).collect();
    // A file whose blocks are on the disk costs several times as much to delete as one still in memory.
    let needs_sync = !inventory.is_slow && inventory.files() > 10_000;
    let seconds_per_file = time_probe(&groups, needs_sync);

    // The probe goes, even if it failed.
    let probe = Inventory { is_slow: inventory.is_slow, folders: probe_folders, ..Inventory::default() };
    folders(&probe).and(super::remove_tree(&root))?;
    let entries = inventory.files() + inventory.folders.len() as u64;
    Ok(seconds_per_file? * entries as f64)
}

/// Makes groups of files and deletes them, one thread to a group. Returns the seconds of deleting for each file.
fn time_probe(groups: &[Vec<PathBuf>], needs_sync: bool) -> Result<f64> {
    let create = |path: &PathBuf| {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::write(path, [1; 512])
    };
    let pool = Resources::pool(groups.len())?;
    pool.install(|| groups.par_iter().flatten().try_for_each(|path| create(path).cannot("create", path)))?;
    if needs_sync {
        pool.install(|| syncing::all(&Vec::from_iter(groups.iter().flatten()), true))?;
    }
    let started = Instant::now();
    let deleted = delete_groups(groups.len(), groups, |paths| paths.clone().into_iter(), None)?;
    Ok(started.elapsed().as_secs_f64() / deleted.max(1) as f64)
}
