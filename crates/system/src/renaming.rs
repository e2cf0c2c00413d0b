//! Renames that behave alike on every system.

use crate::files::{PARTIAL_SUFFIX, if_present};
use crate::{identity, removing};
use segtools_base::{IoContext, Result};
use std::path::Path;
use std::{fs, io};
use tempfile::TempPath;

/// Renames a file or folder. A file replaces a file, and a folder replaces only an empty folder.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    // Windows would let a folder replace a file, but not an empty folder.
    if cfg!(windows) && from.is_dir() {
        if_present(fs::remove_dir(to))?;
    }
    removing::retry(|| fs::rename(from, to), removing::may_be_held_open)
}

/// Renames a file, unless its new name is taken.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let mut file = TempPath::try_from_path(from)?;
    file.disable_cleanup(true);
    match file.persist_noclobber(to) {
        // Some FUSE mounts have neither such a rename nor hard links.
        Err(_) if if_present(to.symlink_metadata())?.is_none() => rename(from, to),
        Err(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Ok(()) => Ok(()),
    }
}

/// Whether a rename leads from one folder to another. Only trying tells, since mounts and quotas can forbid it.
/// The probe is named after the work folder's `id`, so that a rerun finds what a killed run left of it.
pub fn can_rename(from: &Path, to: &Path, id: &str) -> Result<bool> {
    let name = format!(".{id}{PARTIAL_SUFFIX}");
    if from.parent() == Some(to) || identity::is_same(from, to) {
        return Ok(identity::is_on_same_device(from, to));
    }
    let source = from.join(&name);
    let target = to.join(&name);
    fs::create_dir_all(&source).cannot("write in", from)?;
    let renamed = rename(&source, &target);
    let _ = fs::remove_dir(if renamed.is_ok() { &target } else { &source });
    match renamed {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => Ok(false),
        other => other.map(|()| true).cannot("write in", to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_taken_stays_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, target] = ["first", "second", "target"].map(|name| folder.path().join(name));
        fs::write(&first, "1").unwrap();
        fs::write(&second, "2").unwrap();
        rename_new(&first, &target).unwrap();
        assert_eq!(rename_new(&second, &target).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read_to_string(&target).unwrap(), "1");
        assert!(second.exists() && !first.exists());
    }

    #[test]
    fn a_folder_replaces_only_an_empty_folder() {
        let folder = tempfile::tempdir().unwrap();
        let [source, empty, full] = ["source", "empty", "full"].map(|name| folder.path().join(name));
        [&source, &empty, &full].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        let file = full.join("file");
        fs::write(&file, "kept").unwrap();
        assert_eq!(rename(&source, &full).unwrap_err().kind(), io::ErrorKind::DirectoryNotEmpty);
        assert!(rename(&source, &file).is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept");
        rename(&source, &empty).unwrap();
        assert!(!source.exists());
    }

    #[cfg(windows)]
    #[test]
    fn a_file_that_a_program_holds_is_waited_for() {
        use std::os::windows::fs::OpenOptionsExt;
        let folder = tempfile::tempdir().unwrap();
        let [source, target] = ["source", "target"].map(|name| folder.path().join(name));
        let held = fs::File::options().write(true).create_new(true).share_mode(0).open(&source).unwrap();
        assert!(rename(&source, &target).unwrap_err().to_string().contains("close any program"));
        std::thread::spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            drop(held);
        });
        rename(&source, &target).unwrap();
    }
}
