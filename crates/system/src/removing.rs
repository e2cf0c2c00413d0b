//! Deleting what something else may hold for a moment.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

/// Deletes something, waiting out passing refusals. Returns whether it was there.
pub fn patiently(delete: impl Fn() -> io::Result<()>) -> io::Result<bool> {
    // Network file systems keep a deleted file for a while, as some disks of Windows do.
    let is_passing = |cause: &io::Error| {
        use ErrorKind::{DirectoryNotEmpty, ResourceBusy, StaleNetworkFileHandle};
        matches!(cause.kind(), ResourceBusy | StaleNetworkFileHandle | DirectoryNotEmpty) || may_be_held_open(cause)
    };
    Ok(crate::files::if_present(retry(delete, is_passing))?.is_some())
}

/// Deletes a file or a link.
pub fn file_or_link(path: &Path) -> io::Result<()> {
    let removed = std::fs::remove_file(path);
    // To Windows, a link to a folder is a folder.
    if cfg!(windows) && removed.is_err() && path.is_symlink() { std::fs::remove_dir(path) } else { removed }
}

/// Whether Windows may have refused because a program has the file open, or one in the folder. Virus scanners and
/// the search index open new files for a moment.
pub(crate) fn may_be_held_open(cause: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    const DELETE_PENDING: i32 = 303;
    cfg!(windows) && matches!(cause.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION | DELETE_PENDING))
}

/// Tries again for a while as long as a failure may pass.
pub(crate) fn retry(change: impl Fn() -> io::Result<()>, is_passing: impl Fn(&io::Error) -> bool) -> io::Result<()> {
    let milliseconds: &[u64] = if cfg!(windows) { &[10, 50, 200, 800, 1000, 2000] } else { &[10, 50, 200, 800] };
    for &pause in milliseconds {
        match change() {
            Err(cause) if is_passing(&cause) => std::thread::sleep(Duration::from_millis(pause)),
            other => return other,
        }
    }
    change().map_err(|cause| match may_be_held_open(&cause) {
        true => io::Error::new(cause.kind(), format!("{cause}; close any program that has it open, and run again")),
        false => cause,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn only_a_passing_refusal_is_tried_again() {
        let tries = Cell::new(0);
        let failing_twice = |kind: ErrorKind| {
            tries.set(0);
            patiently(|| if tries.replace(tries.get() + 1) < 2 { Err(kind.into()) } else { Ok(()) })
        };
        assert!(failing_twice(ErrorKind::ResourceBusy).unwrap());
        assert!(!failing_twice(ErrorKind::NotFound).unwrap());
        assert!(failing_twice(ErrorKind::ReadOnlyFilesystem).is_err());
        assert_eq!(tries.get(), 1);
    }
}
