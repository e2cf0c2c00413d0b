//! Sections at the end of a block's record, so that one pass can leave several lists.
//!
//! The record ends with an entry for each section, the first one's last: where it starts, where its directory does if
//! it is a list, and where it ends.

use super::{List, Lists, write_pieces};
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::{Record, Records};
use segtools_grid::Grid;
use std::sync::Arc;

const ENTRY_BYTES: u64 = 24;

#[derive(Clone, Copy)]
struct Entry {
    start: u64,
    directory: u64,
    end: u64,
}

impl Entry {
    fn read(record: Record, section: usize) -> Result<Self> {
        let start = record.size().checked_sub(ENTRY_BYTES * (section as u64 + 1)).ok_or_else(damaged)?;
        let mut bytes = Vec::new();
        record.read(start..start + ENTRY_BYTES, &mut bytes)?;
        let mut take = Take(&bytes);
        Ok(Self { start: take.fixed()?, directory: take.fixed()?, end: take.fixed()? })
    }
}

/// Appends sections to a record.
pub(crate) struct Appendix<'a> {
    record: &'a mut Vec<u8>,
    entries: Vec<Entry>,
}

impl<'a> Appendix<'a> {
    pub fn new(record: &'a mut Vec<u8>) -> Self {
        Self { record, entries: Vec::new() }
    }

    /// Adds a list, as [`write_pieces`] takes it.
    pub fn add_list<const N: usize>(&mut self, sorted: &[([u64; N], u32)], encode: impl Fn(usize, &mut Vec<u8>)) {
        let start = self.record.len() as u64;
        let directory = write_pieces(sorted, encode, self.record);
        self.entries.push(Entry { start, directory, end: self.record.len() as u64 });
    }

    /// Adds any other bytes.
    pub fn add_bytes(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.record.len() as u64;
        write(self.record);
        let end = self.record.len() as u64;
        self.entries.push(Entry { start, directory: end, end });
    }

    pub fn finish(self) {
        for Entry { start, directory, end } in self.entries.into_iter().rev() {
            [start, directory, end].into_iter().for_each(|offset| self.record.fixed(offset));
        }
    }

    /// Replaces `into` by what [`Self::add_bytes`] wrote.
    pub fn read_bytes(record: Record, section: usize, into: &mut Vec<u8>) -> Result<()> {
        let Entry { start, end, .. } = Entry::read(record, section)?;
        record.read(start..end, into)
    }
}

/// The list that every record of a stage has in one section.
#[derive(Clone)]
pub(crate) struct Appended {
    pub grid: Grid,
    pub records: Arc<Records>,
    pub section: usize,
}

impl Lists for Vec<Appended> {
    fn count(&self) -> usize {
        self.iter().map(|stage| stage.records.count()).sum()
    }

    fn open(&self, mut number: usize) -> Result<List<'_>> {
        for Appended { grid, records, section } in self {
            if number < records.count() {
                let record = records.at(number);
                let Entry { start, directory, end } = Entry::read(record, *section)?;
                return Ok(List::recorded(record, &grid.region(record.task()), start, directory..end));
            }
            number -= records.count();
        }
        Err(damaged())
    }
}
