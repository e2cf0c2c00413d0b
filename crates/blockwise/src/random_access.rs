//! Bytes that are read and written by offset: in a file, or in memory for runs without a work folder.

use segtools_base::encoding::damaged;
use segtools_base::{IoContext, Result};
use segtools_system::{positioned, syncing};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

/// Bytes that several threads may read and write at once.
#[derive(Debug)]
pub enum RandomAccess {
    /// An open file, and its path for messages.
    File(File, PathBuf),
    /// A buffer that grows as needed.
    Memory(RwLock<Vec<u8>>),
}

impl RandomAccess {
    /// Opens a file for reading.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::File(File::open(path).cannot("read", path)?, path.to_owned()))
    }

    /// Makes an empty file, in place of any of that name. A process that has that open goes on reading it.
    pub fn create(path: &Path) -> Result<Self> {
        segtools_system::files::if_present(std::fs::remove_file(path)).cannot("replace", path)?;
        let file = File::options().read(true).write(true).create_new(true).open(path).cannot("create", path)?;
        Ok(Self::File(file, path.to_owned()))
    }

    /// Waits until a file's bytes are on the disk, where other machines see them.
    pub fn sync(&self) -> Result<()> {
        match self {
            Self::File(file, path) => syncing::open_file(file).cannot("write", path),
            Self::Memory(_) => Ok(()),
        }
    }

    /// Where the file is, unless the bytes are in memory.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(_, path) => Some(path),
            Self::Memory(_) => None,
        }
    }

    /// An empty buffer.
    pub fn in_memory() -> Self {
        Self::Memory(RwLock::default())
    }

    /// The number of bytes.
    pub fn size(&self) -> Result<u64> {
        match self {
            Self::File(file, path) => Ok(file.metadata().cannot("read", path)?.len()),
            Self::Memory(bytes) => Ok(bytes.read().unwrap_or_else(PoisonError::into_inner).len() as u64),
        }
    }

    /// Fills `into` from `offset` on.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        match self {
            Self::File(file, path) => match positioned::read(file, offset, into) {
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(damaged().about(path.display())),
                other => other.cannot("read", path),
            },
            Self::Memory(bytes) => {
                let bytes = bytes.read().unwrap_or_else(PoisonError::into_inner);
                into.copy_from_slice(bytes.get(offset as usize..offset as usize + into.len()).ok_or_else(damaged)?);
                Ok(())
            }
        }
    }

    /// Writes `bytes` from `offset` on.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        match self {
            Self::File(file, path) => positioned::write(file, offset, bytes).cannot("write", path),
            Self::Memory(all) => {
                let mut all = all.write().unwrap_or_else(PoisonError::into_inner);
                let len = all.len().max(offset as usize + bytes.len());
                all.resize(len, 0);
                all[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                Ok(())
            }
        }
    }
}
