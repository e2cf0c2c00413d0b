//! Finding what a folder really holds. Links are listed as files, and never followed.

use super::{ChunkKeys, KeyFinder};
use crate::{Monitor, Progress, Resources};
use rayon::prelude::*;
use segtools_base::{Result, error};
use segtools_system::paths;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use walkdir::{DirEntry, WalkDir};

/// The files that describe an array or a group.
const METADATA_NAMES: [&str; 5] = ["zarr.json", ".zarray", ".zattrs", ".zgroup", "attributes.json"];

/// The chunks of one array that share a folder. Deletions within a folder wait for its lock.
pub(crate) struct ChunkFolder {
    pub array: Arc<KeyedArray>,
    pub chunks: Vec<u64>,
}

/// An array, and the keys of its chunks.
pub(crate) struct KeyedArray {
    pub path: PathBuf,
    pub keys: Box<dyn ChunkKeys>,
}

impl KeyedArray {
    /// The chunk that a file holds, if the array's keys reach it.
    fn chunk_at(&self, file: &Path) -> Option<u64> {
        self.keys.chunk(&paths::key_of(&self.path, file)?)
    }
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
        // The stage's name is a released key of the reports' `seconds`.
        let walk = Walk { find_keys, progress: monitor.stage("survey", None), inventory };
        let threads = if is_slow { 64 } else { 4 };
        Resources::pool(threads)?.install(|| walk.visit(root, None, true))?;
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

    /// Adds a file that no array's keys reach.
    fn add_file(&mut self, path: PathBuf, is_in_root: bool) {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if name.starts_with(crate::lease::PREFIX) {
            return;
        }
        let is_named_like_chunk = name.trim_start_matches("c.").split('.').all(|index| index.parse::<u64>().is_ok());
        if is_named_like_chunk {
            self.stray_chunks.push(path);
        } else if is_in_root || METADATA_NAMES.contains(&name) {
            self.metadata_files += 1;
        } else if name.ends_with(crate::records::EXTENSION) {
            self.records.push(path);
        } else {
            self.others.push(path);
        }
    }

    fn absorb(&mut self, other: Self) {
        self.chunk_folders.extend(other.chunk_folders);
        self.records.extend(other.records);
        self.stray_chunks.extend(other.stray_chunks);
        self.others.extend(other.others);
        self.folders.extend(other.folders);
        self.metadata_files += other.metadata_files;
    }
}

impl Walk<'_> {
    /// Adds all that is under `folder`, which may lie in an `array`.
    fn visit(&self, folder: &Path, mut array: Option<Arc<KeyedArray>>, is_root: bool) -> Result<()> {
        if array.is_none() {
            array = (self.find_keys)(folder).map(|keys| Arc::new(KeyedArray { path: folder.to_owned(), keys }));
        }
        let mut found = Inventory::default();
        let mut chunks = Vec::new();
        for entry in WalkDir::new(folder).min_depth(1).max_depth(1).follow_root_links(false) {
            let Some(entry) = unless_gone(entry, folder)? else { continue };
            if entry.file_type().is_dir() {
                found.folders.push(entry.into_path());
            } else if let Some(chunk) = array.as_ref().and_then(|array| array.chunk_at(entry.path())) {
                chunks.push(chunk);
            } else {
                found.add_file(entry.into_path(), is_root);
            }
        }
        if let Some(array) = &array
            && !chunks.is_empty()
        {
            found.chunk_folders.push(ChunkFolder { array: array.clone(), chunks });
        }
        self.progress.advance(found.files())?;
        found.folders.par_iter().try_for_each(|inner| self.visit(inner, array.clone(), false))?;
        self.inventory.lock().unwrap_or_else(PoisonError::into_inner).absorb(found);
        Ok(())
    }
}

/// `None` for an entry that was deleted while its folder was listed.
fn unless_gone(entry: Result<DirEntry, walkdir::Error>, folder: &Path) -> Result<Option<DirEntry>> {
    match entry {
        Ok(entry) => Ok(Some(entry)),
        Err(cause) if cause.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => Ok(None),
        Err(cause) => {
            let reason = cause.io_error().map_or_else(|| cause.to_string(), ToString::to_string);
            Err(error!(Io, "cannot list {}: {reason}; check its permissions", folder.display()))
        }
    }
}
