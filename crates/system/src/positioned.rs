//! Reading and writing at an offset, which several threads may do with one open file.
//!
//! On Windows both move the file's cursor, so nothing may count on that meanwhile.

use std::fs::File;
use std::io;

/// Fills `into` from `offset` on.
pub fn read(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
    io::Read::read_exact(&mut Place { file, offset }, into)
}

/// Writes all of `bytes` from `offset` on.
pub fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut Place { file, offset }, bytes)
}

/// A cursor of its own in a file.
pub struct Place<'a> {
    /// The file, which others may use too.
    pub file: &'a File,
    /// Where the next byte is.
    pub offset: u64,
}

impl io::Read for Place<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, into, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, into, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl io::Write for Place<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::write_at(self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_write(self.file, bytes, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rayon::prelude::*;

    #[test]
    fn threads_share_a_file() {
        let file = tempfile::tempfile().unwrap();
        (0..200_u8).into_par_iter().rev().for_each(|part| write(&file, 100 * u64::from(part), &[part; 100]).unwrap());
        (0..200_u8).into_par_iter().for_each(|part| {
            let mut bytes = [0; 100];
            read(&file, 100 * u64::from(part), &mut bytes).unwrap();
            assert_eq!(bytes, [part; 100]);
        });
        assert_eq!(read(&file, 19_999, &mut [0; 2]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
