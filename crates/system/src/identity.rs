//! Whether two paths lead to one place, which their names do not tell: a disk may ignore case, and a folder may be
//! mounted twice, or have both a drive letter and a share's name. The paths are absolute, and need not exist.

use file_id::FileId;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

/// What tells a file or folder from every other.
#[derive(PartialEq)]
struct Identity {
    device: u64,
    number: u128,
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        Some(match file_id::get_file_id(path).ok()? {
            FileId::Inode { device_id, inode_number } => Self { device: device_id, number: inode_number.into() },
            FileId::LowRes { volume_serial_number, file_index } => {
                Self { device: volume_serial_number.into(), number: file_index.into() }
            }
            FileId::HighRes { volume_serial_number, file_id } => Self { device: volume_serial_number, number: file_id },
        })
    }

    /// A drive or share that cannot number a file gives it all zeros or all ones.
    fn is_unique(&self) -> bool {
        ![0, u64::MAX.into(), u128::MAX].contains(&self.number)
    }
}

/// Whether `inner` is `outer`, or lies below it.
pub fn contains(outer: &Path, inner: &Path) -> bool {
    inner.ancestors().any(|place| is_same(outer, place))
}

/// Whether two paths lead to one file or folder, or will once that is made.
pub fn is_same(a: &Path, b: &Path) -> bool {
    a == b || is_one_file(a, b) || is_one_entry(a, b)
}

/// Whether two folders that exist lie on one file system.
pub(crate) fn is_on_same_device(a: &Path, b: &Path) -> bool {
    Identity::of(a).map(|found| found.device) == Identity::of(b).map(|found| found.device)
}

fn is_one_file(a: &Path, b: &Path) -> bool {
    Identity::of(a).is_some_and(|found| found.is_unique() && Some(found) == Identity::of(b))
}

/// Whether they are one name in one folder. This is for what does not exist yet, and for the mounts that give each
/// spelling a number of its own.
fn is_one_entry(a: &Path, b: &Path) -> bool {
    let (Some(folder), Some(name)) = (a.parent(), a.file_name()) else { return false };
    let (Some(other_folder), Some(other_name)) = (b.parent(), b.file_name()) else { return false };
    let upper_case = |name: &OsStr| name.to_string_lossy().to_uppercase();
    upper_case(name) == upper_case(other_name)
        && is_same(folder, other_folder)
        && (name == other_name || ignores_case(folder))
}

/// Whether a folder takes names that differ only in case for one. The nearest folder that holds a name with letters
/// shows that, so nothing needs to be written.
fn ignores_case(folder: &Path) -> bool {
    let try_in = |folder: &Path| {
        let names = || Some(fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name()));
        let respelled = names()?.find_map(|name| in_other_case(name.to_str()?))?;
        let is_found = folder.join(&respelled).symlink_metadata().is_ok();
        Some(is_found && !names()?.any(|name| name == *respelled))
    };
    folder.ancestors().find_map(try_in).unwrap_or(true)
}

fn in_other_case(name: &str) -> Option<String> {
    [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_another_case_are_the_same_if_the_disk_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::create_dir_all(path("in/empty")).unwrap();
        let is_ignored = path("IN").exists();
        for (outer, inner) in [("in", "IN"), ("IN", "in/a/b"), ("new", "NEW/a"), ("in/empty/é", "in/empty/É")] {
            assert_eq!(contains(&path(outer), &path(inner)), is_ignored, "{outer} {inner}");
        }
        assert!(contains(&path("new"), &path("new/a")));
        assert!(!contains(&path("new/a"), &path("new")));
        assert!(!contains(&path("in"), &path("in2/a")));
        assert!(!is_same(&path("in/a"), &path("a")));

        // Where both spellings can exist, they are two.
        fs::create_dir_all(path("IN")).unwrap();
        assert_eq!(is_same(&path("in"), &path("IN")), is_ignored);
    }

    #[test]
    fn a_file_is_the_same_under_another_name() {
        let folder = tempfile::tempdir().unwrap();
        let [file, alias, copy] = ["file", "alias", "copy"].map(|name| folder.path().join(name));
        fs::write(&file, "1").unwrap();
        fs::hard_link(&file, &alias).unwrap();
        fs::copy(&file, &copy).unwrap();
        assert!(is_same(&file, &alias));
        assert!(!is_same(&file, &copy));
    }
}
