//! Having the disk work while the program goes on.
#![allow(unsafe_code)]

use std::path::Path;

/// Starts to write a file to the disk, where the system allows that, so that a later sync has less to wait for. That
/// sync reports any failure.
pub fn start(path: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = std::fs::File::open(path) {
        use std::os::fd::AsRawFd;
        // SAFETY: the descriptor is open, and the call touches no memory of this process.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
    let _ = path;
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn a_file_is_synced_as_it_is_without() {
        let path = std::env::temp_dir().join(crate::files::random_name());
        super::start(&path);
        assert!(!path.exists());
        fs::write(&path, [7; 10_000]).unwrap();
        super::start(&path);
        crate::files::sync(&path).unwrap();
        assert_eq!(fs::read(&path).unwrap(), [7; 10_000]);
        fs::remove_file(path).unwrap();
    }
}
