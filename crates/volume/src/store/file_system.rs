//! The local file system as a store.

use super::{Entry, Listed, Span, Stamp, Store, Upload};
use segtools_base::encoding::mix;
use segtools_base::{IoContext, Result, bail, error};
use segtools_system::files::{PartialFile, is_absence, write_time};
use segtools_system::mounts::is_network_folder;
use segtools_system::{paths, positioned, removing};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub(super) struct FileSystem {
    root: PathBuf,
}

impl FileSystem {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    fn path(&self, key: &str) -> PathBuf {
        paths::of_key(&self.root, key)
    }
}

/// The result of looking at `path`, or `None` if nothing is there. A link to nothing is lost data, not absence.
fn unless_absent<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(cause) if is_absence(&cause) => {
            let deepest = path.ancestors().find_map(|place| Some((place, place.symlink_metadata().ok()?)));
            if let Some((link, _)) = deepest.filter(|(place, found)| found.is_symlink() && !place.exists()) {
                bail!(Input, "{} is a link to something missing; restore that", link.display());
            }
            Ok(None)
        }
        other => other.map(Some).cannot("read", path),
    }
}

impl Store for FileSystem {
    fn locate(&self, key: &str) -> String {
        self.path(key).display().to_string()
    }

    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        let path = self.path(key);
        let not_a_file = || error!(Input, "{} is a folder, where a file is expected", path.display());
        // Some systems open a folder, and some refuse to.
        let opened = unless_absent(File::open(&path), &path);
        let opened = opened.map_err(|cause| if path.is_dir() { not_a_file() } else { cause });
        let Some(file) = opened? else { return Ok(false) };
        let metadata = file.metadata().cannot("read", &path)?;
        if !metadata.is_file() {
            return Err(not_a_file());
        }
        let wanted = span.within(metadata.len()).map_err(|cause| cause.about(path.display()))?;
        into.resize((wanted.end - wanted.start) as usize, 0);
        positioned::read(&file, wanted.start, into).cannot("read", &path)?;
        Ok(true)
    }

    fn stamp(&self, key: &str) -> Result<Option<Stamp>> {
        let path = self.path(key);
        let metadata = unless_absent(fs::metadata(&path), &path)?;
        Ok(metadata.map(|file| {
            let [coarse, fine] = write_time(&file);
            mix([file.len(), coarse, fine])
        }))
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        let path = self.path(key);
        Ok(unless_absent(fs::metadata(&path), &path)?.filter(fs::Metadata::is_file).map(|file| file.len()))
    }

    fn list(&self, key: &str, visit: &mut dyn FnMut(Entry) -> bool) -> Result<Listed> {
        let path = self.path(key);
        let Some(entries) = unless_absent(fs::read_dir(&path), &path)? else { return Ok(Listed::Whole) };
        for entry in entries {
            let entry = entry.cannot("list", &path)?;
            let kind = entry.file_type().cannot("list", &path)?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            let name = entry.file_name().to_string_lossy().into_owned();
            if !visit(Entry { name, is_folder, stamp: None }) {
                break;
            }
        }
        Ok(Listed::Whole)
    }

    fn is_slow(&self, key: &str) -> bool {
        is_network_folder(&self.path(key))
    }

    fn local_path(&self, key: &str) -> Option<PathBuf> {
        Some(self.path(key))
    }

    fn is_writable(&self) -> bool {
        true
    }

    fn create(&self, key: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(PartialFile::create(&self.root, self.path(key))?))
    }

    fn create_in_place(&self, key: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(PartialFile::create_in_place(&self.root, self.path(key))?))
    }

    fn remove(&self, key: &str) -> Result<()> {
        let path = self.path(key);
        removing::patiently(|| fs::remove_file(&path)).map(drop).cannot("delete", &path)
    }
}

impl Upload for PartialFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        PartialFile::write(self, bytes)
    }

    fn commit(self: Box<Self>) -> Result<Option<PathBuf>> {
        PartialFile::commit(*self).map(Some)
    }
}
