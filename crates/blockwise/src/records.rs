//! The results of a stage's tasks.
//!
//! Each process appends to a file of its own, named `GENERATION-RANDOM.records`, since appends to a shared file are
//! not safe on NFS. A record is three little-endian `u64`s (task, length, checksum) and then its bytes. Readers stop
//! at the first record that is torn or damaged. Of several records for a task, one of the latest generation counts.

use crate::RandomAccess;
use rayon::prelude::*;
use segtools_base::encoding::{Checksum, checksum, damaged, mix};
use segtools_base::{IoContext, Result, error};
use segtools_system::files;
use segtools_system::process::allow_many_open_files;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

const HEADER_LEN: u64 = 24;
pub(crate) const EXTENSION: &str = ".records";

/// Where a record lies.
#[derive(Clone, Copy, Debug)]
struct Entry {
    task: u64,
    offset: u64,
    len: u32,
    file: u32,
    checksum: u64,
}

#[derive(Debug)]
struct RecordFile {
    name: String,
    generation: u64,
    contents: RandomAccess,
    /// How far it has been read.
    scanned: u64,
}

impl RecordFile {
    /// The records that have been added. `place` is this file's among all.
    fn scan(&mut self, place: u32) -> Result<Vec<Entry>> {
        let size = self.contents.size()?;
        let mut buffer = Vec::new();
        let mut entries = Vec::new();
        while let Some(entry) = read_entry(&self.contents, self.scanned, size, place, &mut buffer)? {
            self.scanned = entry.offset + u64::from(entry.len);
            entries.push(entry);
        }
        Ok(entries)
    }
}

/// One record for each finished task, in the order of the tasks. The bytes stay in their files until asked for.
#[derive(Debug, Default)]
pub struct Records {
    files: Vec<RecordFile>,
    entries: Vec<Entry>,
    /// How many records came from an earlier run.
    pub reused: u64,
}

/// A task's result.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    contents: &'a RandomAccess,
    entry: &'a Entry,
}

impl<'a> Record<'a> {
    /// The file that holds it, and where.
    pub fn place(&self) -> (&'a RandomAccess, Range<u64>) {
        (self.contents, self.entry.offset..self.entry.offset + self.size())
    }

    /// The task's number.
    pub fn task(&self) -> u64 {
        self.entry.task
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.entry.len.into()
    }

    /// Replaces `into` by some of the bytes. Fails if the record is shorter.
    pub fn read(&self, range: Range<u64>, into: &mut Vec<u8>) -> Result<()> {
        if range.start > range.end || range.end > self.size() {
            return Err(damaged());
        }
        into.resize((range.end - range.start) as usize, 0);
        self.read_into(range.start, into)
    }

    /// Fills `into` with the bytes from `start` on. Fails if the record is shorter.
    pub fn read_into(&self, start: u64, into: &mut [u8]) -> Result<()> {
        if start.saturating_add(into.len() as u64) > self.size() {
            return Err(damaged());
        }
        self.contents.read(self.entry.offset + start, into)
    }

    /// The `N` fixed-size numbers that the record begins with.
    pub fn header<const N: usize>(&self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        self.read_into(0, bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }
}

impl Records {
    /// The memory that each task takes in the driver: its entry here, and its place in the lists of tasks.
    pub const BYTES_PER_TASK: u64 = 96;

    /// The number of records.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The record at a place in the order of the tasks.
    pub fn at(&self, place: usize) -> Record<'_> {
        let entry = &self.entries[place];
        Record { contents: &self.files[entry.file as usize].contents, entry }
    }

    /// The place of a task's record.
    pub fn find(&self, task: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&task, |entry| entry.task).ok()
    }

    /// Every record, in the order of the tasks.
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.count()).map(|place| self.at(place))
    }

    /// The bytes of all the records.
    pub fn size(&self) -> u64 {
        self.entries.iter().map(|entry| u64::from(entry.len)).sum()
    }

    /// A checksum of all the records.
    pub fn digest(&self) -> u64 {
        self.entries.iter().fold(0, |digest, entry| mix([digest, entry.checksum]))
    }

    /// A generation later than that of every file seen.
    pub(crate) fn next_generation(&self) -> u64 {
        self.files.iter().map(|file| file.generation.saturating_add(1)).max().unwrap_or(0)
    }

    /// Reads whatever has been added to the files of `first_generation` and later in a folder.
    pub(crate) fn scan(&mut self, folder: &Path, first_generation: u64) -> Result<()> {
        let names = files::names_in(folder)?;
        if names.len() > 200 {
            // A stage has a record file for each worker, and a thousand would exceed the usual limit.
            allow_many_open_files();
        }
        let is_wanted = |name: &&String| generation_of(name).is_some_and(|generation| generation >= first_generation);
        self.scan_files(folder, names.iter().filter(is_wanted))
    }

    /// Reads whatever has been added to some files in a folder. One that does not show yet is passed over.
    pub(crate) fn scan_files<'n>(&mut self, folder: &Path, names: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let known: BTreeMap<String, usize> = self.files.iter().map(|file| file.name.clone()).zip(0..).collect();
        let mut is_wanted = vec![false; self.files.len()];
        for name in names {
            let generation = generation_of(name).ok_or_else(damaged)?;
            // Opening anew is what makes NFS show another host's writes.
            let path = folder.join(name);
            let Some(opened) = files::if_present(File::open(&path)).cannot("read", &path)? else { continue };
            let contents = RandomAccess::File(opened, path);
            if let Some(&place) = known.get(name) {
                self.files[place].contents = contents;
                is_wanted[place] = true;
            } else {
                self.files.push(RecordFile { name: name.clone(), generation, contents, scanned: 0 });
                is_wanted.push(true);
            }
        }
        let mut wanted = Vec::from_iter((0..).zip(&mut self.files).filter(|(place, _)| is_wanted[*place as usize]));
        // Only a cluster's driver has so many files that they are worth the threads, and it calls this in its pool.
        let scan = |(place, file): &mut (u32, &mut RecordFile)| file.scan(*place);
        let added: Result<Vec<_>> = match rayon::current_thread_index() {
            Some(_) => wanted.par_iter_mut().map(scan).collect(),
            None => wanted.iter_mut().map(scan).collect(),
        };
        added?.into_iter().for_each(|entries| self.add(entries));
        self.settle();
        Ok(())
    }

    /// Takes over what a writer has stored.
    pub(crate) fn absorb(&mut self, writer: RecordWriter) {
        let Appended { len: scanned, mut entries } =
            writer.appended.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(contents)) = writer.contents.into_inner() {
            let file = self.files.len() as u32;
            entries.iter_mut().for_each(|entry| entry.file = file);
            self.add(entries);
            self.files.push(RecordFile { name: writer.name, generation: writer.generation, contents, scanned });
            self.settle();
        }
    }

    fn add(&mut self, entries: Vec<Entry>) {
        if self.entries.is_empty() { self.entries = entries } else { self.entries.extend(entries) }
    }

    /// Keeps those of an earlier run's records whose places pass.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut keep = keep.iter();
        self.entries.retain(|_| keep.next() == Some(&true));
        self.reused = self.count() as u64;
    }

    /// Sorts the entries by task, and keeps one of the latest generation for each.
    fn settle(&mut self) {
        let generation = |entry: &Entry| self.files[entry.file as usize].generation;
        // Most are in order already, which the stable sort exploits.
        self.entries.sort_by_key(|entry| (entry.task, Reverse(generation(entry)), entry.checksum));
        self.entries.dedup_by_key(|entry| entry.task);
    }
}

/// The generation in the name of a file of records. `None` for any other name.
fn generation_of(name: &str) -> Option<u64> {
    name.strip_suffix(EXTENSION)?.split('-').next()?.parse().ok()
}

/// The record at `at` in a file of `size` bytes, unless it is torn or damaged.
fn read_entry(contents: &RandomAccess, at: u64, size: u64, file: u32, buffer: &mut Vec<u8>) -> Result<Option<Entry>> {
    let offset = at + HEADER_LEN;
    if offset > size {
        return Ok(None);
    }
    let mut header = [0_u64; 3];
    contents.read(at, bytemuck::cast_slice_mut(&mut header))?;
    let [task, len, checksum] = header;
    if len > (size - offset).min(u32::MAX.into()) {
        return Ok(None);
    }
    let mut found = Checksum::new();
    for start in (0..len).step_by(1 << 20) {
        buffer.resize((len - start).min(1 << 20) as usize, 0);
        contents.read(offset + start, buffer)?;
        found.update(buffer);
    }
    let is_whole = mix([task, len, found.digest()]) == checksum;
    Ok(is_whole.then_some(Entry { task, offset, len: len as u32, file, checksum }))
}

/// Appends records to a new file, from any thread.
pub(crate) struct RecordWriter {
    /// `None` keeps the records in memory.
    folder: Option<PathBuf>,
    pub name: String,
    generation: u64,
    /// Made for the first record.
    contents: OnceLock<Result<RandomAccess>>,
    appended: Mutex<Appended>,
}

#[derive(Default)]
struct Appended {
    /// The file's length.
    len: u64,
    entries: Vec<Entry>,
}

impl RecordWriter {
    pub fn new(folder: Option<PathBuf>, generation: u64) -> Self {
        let name = format!("{generation}-{}{EXTENSION}", files::random_name());
        Self { folder, name, generation, contents: OnceLock::new(), appended: Mutex::default() }
    }

    /// Sends the records to the file server, where the driver looks for them.
    pub fn sync(&self) -> Result<()> {
        if let Some(Ok(contents)) = self.contents.get() { contents.sync() } else { Ok(()) }
    }

    pub fn append(&self, task: u64, record: &[u8]) -> Result<()> {
        let contents = self.contents.get_or_init(|| self.create()).as_ref().map_err(Clone::clone)?;
        let len = u32::try_from(record.len())
            .map_err(|_| error!(Usage, "a block's result exceeds 4 GiB; use a smaller --block-shape"))?;
        let checksum = mix([task, len.into(), checksum(record)]);
        // Held while writing, so that a killed process leaves no gap before a whole record.
        let mut appended = self.appended.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = appended.len + HEADER_LEN;
        contents.write(appended.len, bytemuck::cast_slice(&[task, len.into(), checksum]))?;
        contents.write(offset, record)?;
        appended.len = offset + u64::from(len);
        appended.entries.push(Entry { task, offset, len, file: 0, checksum });
        Ok(())
    }

    fn create(&self) -> Result<RandomAccess> {
        let Some(folder) = &self.folder else { return Ok(RandomAccess::in_memory()) };
        let path = folder.join(&self.name);
        let file = File::options().read(true).write(true).create_new(true).open(&path).cannot("create", &path)?;
        Ok(RandomAccess::File(file, path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn contents(folder: &Path) -> Vec<(u64, Vec<u8>)> {
        let mut records = Records::default();
        records.scan(folder, 0).unwrap();
        let read = |record: Record| {
            let mut bytes = Vec::new();
            record.read(0..record.size(), &mut bytes).unwrap();
            (record.task(), bytes)
        };
        records.iter().map(read).collect()
    }

    #[test]
    fn the_latest_generation_counts() {
        let folder = tempfile::tempdir().unwrap();
        for (generation, task, bytes) in [(10, 7, b"new"), (2, 7, b"old"), (2, 3, b"one")] {
            RecordWriter::new(Some(folder.path().into()), generation).append(task, bytes).unwrap();
        }
        assert_eq!(contents(folder.path()), [(3, b"one".to_vec()), (7, b"new".to_vec())]);
    }

    #[test]
    fn a_damaged_file_gives_only_records_that_were_written() {
        let folder = tempfile::tempdir().unwrap();
        let writer = RecordWriter::new(Some(folder.path().into()), 0);
        let written: Vec<_> = (0..6).map(|task| (task, vec![task as u8; task as usize * 3])).collect();
        for (task, bytes) in &written {
            writer.append(*task, bytes).unwrap();
        }
        let path = folder.path().join(&writer.name);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&whole[..at], &flipped] {
                fs::write(&path, damaged).unwrap();
                let found = contents(folder.path());
                assert!(found.len() < written.len() && written.starts_with(&found));
            }
        }
    }
}
