//! Finding what a folder really holds. Links are listed as files, and never followed.

use super::{ChunkKeys, KeyFinder};
use crate::{Monitor, Progress, Resources};
use rayon::prelude::*;
use segtools_base::{Result, error};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use walkdir::WalkDir;

/// The chunks of one array that share a folder. Deletions within a folder wait for its lock.
pub(crate) struct ChunkFolder {
    pub array: Arc<KeyedArray>,
    pub chunks: Vec<u64>,
}

pub(crate) struct KeyedArray {
    pub path: PathBuf,
    pub keys: Box<dyn ChunkKeys>,
}

/// The files in a folder, sorted by the step that deletes them.
#[derive(Default)]
pub struct Inventory {
    pub(crate) root: PathBuf,
    pub(crate) is_slow: bool,
    pub(crate) chunk_folders: Vec<ChunkFolder>,
    pub(crate) records: Vec<PathBuf>,
    /// Files named like chunks that no array's keys reach.
    pub(crate) stray_chunks: Vec<PathBuf>,
    pub(crate) others: Vec<PathBuf>,
    /// Arrays' metadata and the files in the root, which are left for last.
    pub(crate) metadata_files: u64,
    pub(crate) folders: Vec<PathBuf>,
}

struct Walk<'a> {
    find_keys: &'a KeyFinder<'a>,
    progress: Progress,
    inventory: Mutex<Inventory>,
}

impl Inventory {
    /// Lists everything under `root`, many folders at once. `is_slow` says that its file system is across a network.
    pub fn take(root: &Path, is_slow: bool, find_keys: &KeyFinder, monitor: &Monitor) -> Result<Self> {
        let inventory = Mutex::new(Self { root: root.to_owned(), is_slow, ..Self::default() });
        let walk = Walk { find_keys, progress: monitor.stage("inventory", None), inventory };
        Resources::pool(super::delete::threads(is_slow, u64::MAX).min(if is_slow { 64 } else { 4 }))?
            .install(|| walk.visit(root, None, true))?;
        Ok(walk.inventory.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// The number of chunks that their arrays' keys reach.
    pub fn chunks(&self) -> u64 {
        self.chunk_folders.iter().map(|folder| folder.chunks.len() as u64).sum()
    }

    /// The number of files.
    pub fn files(&self) -> u64 {
        self.chunks() + (self.records.len() + self.stray_chunks.len() + self.others.len()) as u64 + self.metadata_files
    }
}

impl Walk<'_> {
    fn visit(&self, folder: &Path, mut array: Option<Arc<KeyedArray>>, is_root: bool) -> Result<()> {
        let is_metadata =
            |name: &str| matches!(name, "zarr.json" | ".zarray" | ".zattrs" | ".zgroup" | "attributes.json");
        if array.is_none() {
            array = (self.find_keys)(folder).map(|keys| Arc::new(KeyedArray { path: folder.to_owned(), keys }));
        }
        let mut found = Inventory::default();
        let mut chunks = Vec::new();
        for entry in WalkDir::new(folder).min_depth(1).max_depth(1).follow_root_links(false) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(cause) if cause.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => continue,
                Err(cause) => {
                    let reason = cause.io_error().map_or_else(|| cause.to_string(), ToString::to_string);
                    return Err(error!(Io, "cannot list {}: {reason}; check its permissions", folder.display()));
                }
            };
            let (is_folder, path) = (entry.file_type().is_dir(), entry.into_path());
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let chunk = |array: &Arc<KeyedArray>| array.keys.chunk(path.strip_prefix(&array.path).ok()?.to_str()?);
            if is_folder {
                found.folders.push(path);
            } else if let Some(chunk) = array.as_ref().and_then(chunk) {
                chunks.push(chunk);
            } else if name.trim_start_matches("c.").split('.').all(|index| index.parse::<u64>().is_ok()) {
                found.stray_chunks.push(path);
            } else if name.starts_with(crate::lease::PREFIX) {
                continue;
            } else if is_root || is_metadata(name) {
                found.metadata_files += 1;
            } else if name.ends_with(".records") {
                found.records.push(path);
            } else {
                found.others.push(path);
            }
        }
        found
            .chunk_folders
            .extend(array.clone().filter(|_| !chunks.is_empty()).map(|array| ChunkFolder { array, chunks }));
        self.progress.advance(found.files())?;
        found.folders.par_iter().try_for_each(|inner| self.visit(inner, array.clone(), false))?;

        let mut inventory = self.inventory.lock().unwrap_or_else(PoisonError::into_inner);
        inventory.chunk_folders.append(&mut found.chunk_folders);
        inventory.records.append(&mut found.records);
        inventory.stray_chunks.append(&mut found.stray_chunks);
        inventory.others.append(&mut found.others);
        inventory.folders.append(&mut found.folders);
        inventory.metadata_files += found.metadata_files;
        Ok(())
    }
}
