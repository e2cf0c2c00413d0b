//! What a task of the write stage leaves.
//!
//! It is three `u64`s: the stamp of what was read, the number of files stored, and the number of undefined voxels. The
//! stored files' numbers follow as varints, ascending. Release 0.1.0 left those out.

use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_blockwise::Record;

pub(super) struct WriteRecord {
    pub stamp: u64,
    pub file_count: u64,
    pub undefined: u64,
    /// `None` in a record of 0.1.0 that has files.
    pub files: Option<Vec<u64>>,
}

impl WriteRecord {
    pub fn put(stamp: u64, undefined: u64, files: &mut [u64], record: &mut Vec<u8>) {
        files.sort_unstable();
        [stamp, files.len() as u64, undefined].into_iter().for_each(|number| record.fixed(number));
        files.iter().for_each(|&file| record.varint(file));
    }

    pub fn read(record: Record) -> Result<Self> {
        let mut bytes = Vec::new();
        record.read(0..record.size(), &mut bytes)?;
        let mut rest = Take(&bytes);
        let stamp = rest.fixed()?;
        let file_count = rest.fixed()?;
        let undefined = rest.fixed()?;
        let has_numbers = file_count == 0 || !rest.0.is_empty();
        let files = has_numbers.then(|| (0..file_count).map(|_| rest.varint()).collect()).transpose()?;
        Ok(Self { stamp, file_count, undefined, files })
    }
}
