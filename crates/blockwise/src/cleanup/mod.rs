//! Deleting a work folder, or an array, quickly and without ever leaving it.
//!
//! Chunks go first, by their keys and in parallel; then the block records; then a sweep takes the rest. Whatever
//! marks the folder as deletable goes last, so that an interrupted cleanup can be repeated.

mod delete;
mod inventory;
mod planner;

use crate::{Monitor, Progress};
use segtools_base::{IoContext, Result};
use segtools_system::files::{PARTIAL_SUFFIX, all_names_in, if_present};
use segtools_system::removing;
use std::fs;
use std::path::Path;

pub use inventory::Inventory;
pub use planner::{CleanupSpec, CleanupStage, Decision, Strategy, delete_on_cluster};

/// An array's own chunk-key encoding. Cleanup never builds a chunk's path itself.
pub trait ChunkKeys: Send + Sync {
    /// The key of a chunk file, relative to the array.
    fn key(&self, chunk: u64) -> String;
    /// The chunk whose key this is, if any.
    fn chunk(&self, key: &str) -> Option<u64>;
}

/// Gives the keys of the array in a folder, if it is one.
pub type KeyFinder<'a> = dyn Fn(&Path) -> Option<Box<dyn ChunkKeys>> + Sync + 'a;

/// What each step of a cleanup removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deleted {
    /// Chunks deleted by their keys.
    pub by_key: u64,
    /// Files of block records.
    pub records: u64,
    /// Chunks that their array's keys did not reach.
    pub by_sweep: u64,
    /// All other files.
    pub others: u64,
}

/// Deletes all that an inventory found, except the root and the files in it that `keep` names.
pub fn delete_contents(inventory: &Inventory, keep: &dyn Fn(&str) -> bool, monitor: &Monitor) -> Result<Deleted> {
    let progress = monitor.stage("cleanup", Some(inventory.files()));
    let by_key = delete::chunks(inventory, &progress)?;
    let deleted = delete_rest(inventory, keep, &progress)?;
    Ok(Deleted { by_key, ..deleted })
}

/// Deletes only the chunks that an inventory found.
pub fn delete_chunks(inventory: &Inventory, monitor: &Monitor) -> Result<u64> {
    delete::chunks(inventory, &monitor.stage("cleanup", Some(inventory.chunks())))
}

fn delete_rest(inventory: &Inventory, keep: &dyn Fn(&str) -> bool, progress: &Progress) -> Result<Deleted> {
    let records = delete::files(inventory, &inventory.records, progress)?;
    let by_sweep = delete::files(inventory, &inventory.stray_chunks, progress)?;
    let others = delete::files(inventory, &inventory.others, progress)?;
    delete::folders(inventory)?;
    // Only arrays' metadata is left by now, and whatever has appeared since the inventory.
    let root = &inventory.root;
    for name in all_names_in(root)?.iter().filter(|name| !keep(name)) {
        remove_tree(&root.join(name))?;
    }
    progress.advance(inventory.files().saturating_sub(progress.done()))?;
    Ok(Deleted { by_key: 0, records, by_sweep, others: others + inventory.metadata_files })
}

/// Deletes the files left in an emptied folder, with those in `last` at the end and in that order, and then the folder.
pub fn delete_root(root: &Path, last: &[&str]) -> Result<()> {
    let mut names = all_names_in(root)?;
    names.sort_by_key(|name| last.iter().position(|last| last == name));
    names.iter().try_for_each(|name| remove_tree(&root.join(name)))?;
    removing::patiently(|| fs::remove_dir(root)).cannot("delete", root).map(drop)
}

/// Deletes a file, a link or a small folder, if it exists. Links are not followed.
pub fn remove_tree(path: &Path) -> Result<()> {
    // remove_dir_all follows a link that it is given as the root.
    let removed = match if_present(path.symlink_metadata()).cannot("delete", path)? {
        Some(found) if found.is_dir() => removing::patiently(|| remove_dir_all::remove_dir_all(path)),
        Some(_) => removing::patiently(|| removing::file_or_link(path)),
        None => return Ok(()),
    };
    removed.cannot("delete", path).map(drop)
}

/// Deletes the unfinished files that killed writers left under a folder.
pub fn remove_partial_files(folder: &Path) -> Result<()> {
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_map(Result::ok);
    let mut partial = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(PARTIAL_SUFFIX));
    partial.try_for_each(|entry| remove_tree(entry.path()))
}
