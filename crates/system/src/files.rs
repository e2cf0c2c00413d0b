//! Writing local files so that a reader never sees half of one.

use crate::{renaming, syncing};
use segtools_base::{IoContext, Result};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

/// How the name of a file that is still being written ends.
pub const PARTIAL_SUFFIX: &str = ".segtools-part";

/// A name that no other process, on any host, will choose.
pub fn random_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// `path` with `suffix` added to its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Turns "not found" into `None`, and keeps every other error.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether an error says that nothing is at a path, or that nothing can be.
pub fn is_absence(cause: &io::Error) -> bool {
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => true,
        // Windows allows no name with the `*` or `?` of a pattern.
        io::ErrorKind::InvalidFilename => cfg!(windows),
        _ => false,
    }
}

/// Whether a path leads to a pipe or a device, whose bytes can be read only once.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file()) || path.starts_with("/dev/stdin")
}

/// When a file was last written, as two numbers that are only compared.
pub fn write_time(file: &fs::Metadata) -> [u64; 2] {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        [file.mtime() as u64, file.mtime_nsec() as u64]
    }
    #[cfg(windows)]
    {
        use std::os::windows::fs::MetadataExt;
        [file.last_write_time(), 0]
    }
}

/// Whether a system or its file manager puts this name in folders unasked. On exFAT disks and many shares, macOS may
/// give every file a companion `._NAME`.
pub fn is_system_litter(name: &str) -> bool {
    const NAMES: [&str; 7] =
        [".DS_Store", ".AppleDouble", "Thumbs.db", "ehthumbs.db", "desktop.ini", ".directory", "@eaDir"];
    NAMES.contains(&name) || name.starts_with("._")
}

/// The names in a folder, sorted, without the systems' litter; none if it is absent. Fails if it cannot be read.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = all_names_in(folder)?;
    names.retain(|name| !is_system_litter(name));
    Ok(names)
}

/// The same with the litter.
pub fn all_names_in(folder: &Path) -> Result<Vec<String>> {
    let Some(entries) = if_present(fs::read_dir(folder)).cannot("list", folder)? else { return Ok(Vec::new()) };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>().cannot("list", folder)?;
    names.sort_unstable();
    Ok(names)
}

/// Makes the folders between `root` and `path`, but never `root`: a late worker must not revive a deleted folder.
pub fn create_parents_below(root: &Path, path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|parent| *parent != root && parent.starts_with(root)) else {
        return Ok(());
    };
    let mut created = fs::create_dir(parent);
    if created.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        created = create_parents_below(root, parent).and_then(|()| fs::create_dir(parent));
    }
    match created {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

/// A file under a temporary name. It takes its real name in [`Self::commit`], and is deleted if dropped before.
#[derive(Debug)]
pub struct PartialFile {
    /// The open file.
    pub file: File,
    /// `None` once it is committed.
    temporary: Option<PathBuf>,
    target: PathBuf,
    /// The bytes written since the last early sync began.
    unsynced: usize,
    /// The last early sync.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl PartialFile {
    /// Starts the file `target`, making any missing folders below `root`.
    pub fn create(root: &Path, target: PathBuf) -> Result<Self> {
        let temporary = with_suffix(&target, &format!(".{}{PARTIAL_SUFFIX}", random_name()));
        Self::create_as(root, temporary, target)
    }

    /// The same under the real name at once, for a file that nothing reads or trusts before it is recorded elsewhere.
    pub fn create_in_place(root: &Path, target: PathBuf) -> Result<Self> {
        Self::create_as(root, target.clone(), target)
    }

    fn create_as(root: &Path, temporary: PathBuf, target: PathBuf) -> Result<Self> {
        // Only a file under its real name may be there already.
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true).create_new(temporary != target);
        let mut opened = options.open(&temporary);
        if opened.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            opened = create_parents_below(root, &target).and_then(|()| options.open(&temporary));
        }
        let file = opened.cannot("create", &target)?;
        Ok(Self { file, temporary: Some(temporary), target, unsynced: 0, syncing: None })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // A file that keeps growing is synced meanwhile, so that its last sync has little left to wait for.
        if self.unsynced >= 4 << 20 && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.end_early_sync()?;
            let start = |file: File| std::thread::Builder::new().spawn(move || syncing::open_file(&file));
            self.syncing = self.file.try_clone().and_then(start).ok();
            self.unsynced = 0;
        }
        self.unsynced += bytes.len();
        self.file.write_all(bytes).cannot("write", &self.target)
    }

    fn end_early_sync(&mut self) -> Result<()> {
        if let Some(thread) = self.syncing.take()
            && let Ok(synced) = thread.join()
        {
            synced.cannot("write", &self.target)?;
        }
        Ok(())
    }

    /// Gives the file its real name, and returns that.
    pub fn commit(mut self) -> Result<PathBuf> {
        self.end_early_sync()?;
        // Network file systems may report a failed write only now.
        self.file.try_clone().and_then(crate::close::checked).cannot("write", &self.target)?;
        if let Some(temporary) = self.temporary.as_ref().filter(|temporary| **temporary != self.target) {
            renaming::rename(temporary, &self.target).cannot("write", &self.target)?;
        }
        self.temporary = None;
        Ok(std::mem::take(&mut self.target))
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

/// Writes a small file whole, in a folder that exists.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut partial = PartialFile::create(path.parent().unwrap_or(path), path.to_owned())?;
    partial.write(bytes)?;
    partial.commit().map(drop)
}
