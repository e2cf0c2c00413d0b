//! Getting what has been written onto the disk.
#![allow(unsafe_code)]

use rayon::prelude::*;
use segtools_base::{IoContext, Result};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Starts to write a file to the disk, where the system allows that, so that a later sync has less to wait for. That
/// sync reports any failure.
pub fn start(path: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = File::open(path) {
        use std::os::fd::AsRawFd;
        // SAFETY: the descriptor is open, and the call touches no memory of this process.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
    let _ = path;
}

/// Waits until the bytes of a file that is open for writing are on the disk.
pub fn open_file(file: &File) -> io::Result<()> {
    send(file, File::sync_data)?;
    empty_drive_cache(file);
    Ok(())
}

/// Waits until a file, or the entries of a folder, are on the disk.
pub fn path(path: &Path) -> Result<()> {
    send_path(path)?.inspect(empty_drive_cache);
    Ok(())
}

/// Waits until files of one file system, and their entries in their folders, are on the disk.
pub fn all(paths: &[&PathBuf], are_small: bool) -> Result<()> {
    // One call for the whole file system is far cheaper than one for each of many small files. For large ones it is
    // not, since it also writes out the temporary chunks, which then cost more to delete.
    let are_many = paths.len() >= if are_small { 32 } else { 256 };
    if are_many && whole_file_system(paths[0]).cannot("write", paths[0])? {
        return Ok(());
    }
    let folders: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let all: Vec<&Path> = paths.iter().map(|path| path.as_path()).chain(folders).collect();
    let any_file = all.into_par_iter().map(send_path).try_reduce(|| None, |one, other| Ok(one.or(other)))?;
    any_file.inspect(empty_drive_cache);
    Ok(())
}

/// Syncs the file system that holds a path. Returns whether the system can do that.
fn whole_file_system(path: &Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(path)?)?;
    let _ = path;
    Ok(cfg!(target_os = "linux"))
}

/// Sends a file or folder to the drive, and returns it if it had to be opened for that.
fn send_path(path: &Path) -> Result<Option<File>> {
    // Windows syncs only what is open for writing, which a folder cannot be. NTFS logs the changes of folders.
    if cfg!(windows) && path.is_dir() {
        return Ok(None);
    }
    let file = File::options().read(true).write(cfg!(windows)).open(path).cannot("write", path)?;
    send(&file, File::sync_all).cannot("write", path)?;
    Ok(Some(file))
}

/// Sends a file to the drive with `sync`, unless its file system cannot.
fn send(file: &File, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
    // On macOS, Rust's own calls also empty the drive's cache. That is too slow for each file, and shares refuse it.
    #[cfg(target_os = "macos")]
    let sync = {
        let _ = sync;
        |file: &File| rustix::fs::fsync(file).map_err(io::Error::from)
    };
    match sync(file) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}

/// Has the drive that holds a file store all that it has been sent, if it can. Only macOS needs to be told.
fn empty_drive_cache(file: &File) {
    if cfg!(target_os = "macos") {
        let _ = file.sync_all();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn a_file_is_synced_as_it_is_without() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        super::start(&path);
        assert!(!path.exists());
        assert!(super::path(&path).is_err());
        fs::write(&path, [7; 10_000]).unwrap();
        super::start(&path);
        super::path(&path).unwrap();
        super::path(folder.path()).unwrap();
        for count in [0, 1, 40] {
            super::all(&vec![&path; count], true).unwrap();
        }
        assert_eq!(fs::read(&path).unwrap(), [7; 10_000]);
    }
}
