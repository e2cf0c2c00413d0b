//! What renames can do on a file system.

use segtools_base::{IoContext, Result};
use segtools_system::files;
use std::path::Path;
use std::{fs, io};
use tempfile::TempPath;

/// Renames a file, unless its new name is taken.
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let mut file = TempPath::try_from_path(from)?;
    file.disable_cleanup(true);
    match file.persist_noclobber(to) {
        // Some FUSE mounts have neither such a rename nor hard links.
        Err(_) if files::if_present(to.symlink_metadata())?.is_none() => fs::rename(from, to),
        Err(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Ok(()) => Ok(()),
    }
}

/// Whether a rename leads from one folder to another. Only trying tells, since mounts and quotas can forbid it.
/// The probe is named after the work folder's `id`, so that a rerun finds what a killed run left of it.
pub(super) fn can_rename(from: &Path, to: &Path, id: &str) -> Result<bool> {
    let name = format!(".{id}{}", files::PARTIAL_SUFFIX);
    if from.parent() == Some(to) || from == to {
        return Ok(is_same_device(from, to));
    }
    let source = from.join(&name);
    let target = to.join(&name);
    fs::create_dir_all(&source).cannot("write in", from)?;
    let renamed = fs::rename(&source, &target);
    let _ = fs::remove_dir(if renamed.is_ok() { &target } else { &source });
    match renamed {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => Ok(false),
        other => other.map(|()| true).cannot("write in", to),
    }
}

fn is_same_device(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    a.metadata().ok().map(|found| found.dev()) == b.metadata().ok().map(|found| found.dev())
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
}
