//! Closing a file with a result, which dropping it discards.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

#[cfg(unix)]
pub(crate) fn checked(file: File) -> io::Result<()> {
    use std::os::fd::IntoRawFd;
    // SAFETY: the descriptor is open, and nothing else owns or uses it once it is taken out of the file.
    Ok(unsafe { rustix::io::try_close(file.into_raw_fd()) }?)
}

/// Windows reports a failed write when the file is synced, never when it is closed.
#[cfg(windows)]
pub(crate) fn checked(_file: File) -> io::Result<()> {
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};

    #[test]
    fn it_closes_as_dropping_does() {
        let closers: [fn(std::fs::File); 2] = [drop, |file| super::checked(file).unwrap()];
        for close in closers {
            let (mut reader, mut writer) = std::io::pipe().unwrap();
            let mut text = String::new();
            writer.write_all(b"all").unwrap();
            close(std::os::fd::OwnedFd::from(writer).into());
            reader.read_to_string(&mut text).unwrap();
            assert_eq!(text, "all");
        }
    }
}
