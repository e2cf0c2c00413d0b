//! How sorted lists of pieces are stored.
//!
//! A piece is its key, its length and its bytes. Of the key, the first word is stored as its distance from that of the
//! piece before it in the page. The others are stored plus one, so that the largest, which stands for any, is short.
//! A page's *entry* is its first key, its last key, where it ends, and its number of pieces.
//!
//! In a block's record the pages come first, and then a directory of their entries. In a scratch file each page follows
//! its frame and its entry.

use super::Key;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::{RandomAccess, Record};
use segtools_grid::{Index, Region};
use std::ops::Range;

/// The pieces in a page, which is the least that is read of a list.
pub(super) const PAGE_PIECES: usize = 256;
/// A page of large pieces ends once it has this many bytes.
const PAGE_BYTES: usize = 1 << 16;

/// The entries of a directory that are read together.
const ENTRIES_AT_ONCE: u64 = 16;

/// The bytes of an entry, for keys of `words` words.
const fn entry_bytes(words: usize) -> u64 {
    16 * (words as u64 + 1)
}

#[inline]
fn is_full(pieces: usize, bytes: usize) -> bool {
    pieces == PAGE_PIECES || bytes >= PAGE_BYTES
}

fn put_entry<const N: usize>(into: &mut Vec<u8>, [first, last]: [[u64; N]; 2], end: u64, pieces: usize) {
    first.into_iter().chain(last).chain([end, pieces as u64]).for_each(|word| into.fixed(word));
}

#[inline]
fn put_piece<const N: usize>(into: &mut Vec<u8>, before: [u64; N], key: [u64; N], encode: impl FnOnce(&mut Vec<u8>)) {
    into.varint(key[0] - before[0]);
    key[1..].iter().for_each(|&word| into.varint(word.wrapping_add(1)));
    into.with_length(encode);
}

/// Appends a block's pieces to its record, and then their directory. Returns where that starts.
///
/// `sorted` has each piece's key, and the number by which `encode` knows it.
pub(crate) fn write_pieces<const N: usize>(
    sorted: &[([u64; N], u32)],
    encode: impl Fn(usize, &mut Vec<u8>),
    record: &mut Vec<u8>,
) -> u64 {
    let mut directory = Vec::new();
    let mut rest = sorted;
    while let Some(&(first, _)) = rest.first() {
        let page_start = record.len();
        let mut last = first;
        let mut pieces = 0;
        while let Some(&(key, number)) = rest.get(pieces).filter(|_| !is_full(pieces, record.len() - page_start)) {
            put_piece(record, last, key, |record| encode(number as usize, record));
            last = key;
            pieces += 1;
        }
        put_entry(&mut directory, [first, last], record.len() as u64, pieces);
        rest = &rest[pieces..];
    }
    let start = record.len() as u64;
    record.extend(directory);
    start
}

#[derive(Clone)]
pub(super) struct Page<'a, const N: usize> {
    pub file: &'a RandomAccess,
    /// Where it lies in the file.
    pub bytes: Range<u64>,
    /// Where the block starts whose pieces it has. `None` if they are encoded states.
    pub corner: Option<Index>,
    pub first: Key<N>,
    pub last: Key<N>,
    pub pieces: u32,
}

impl<const N: usize> Page<'_, N> {
    pub fn read(&self, into: &mut Vec<u8>) -> Result<()> {
        into.resize((self.bytes.end - self.bytes.start) as usize, 0);
        self.file.read(self.bytes.start, into)
    }
}

/// The pages of a list that have not been taken yet.
pub(crate) struct List<'a> {
    file: &'a RandomAccess,
    /// The part of the file that the list's offsets count in.
    holder: Range<u64>,
    /// The block whose pieces it has. `None` if they are encoded states.
    block: Option<Region>,
    /// From the next entry to the end of the directory, or of a list of states.
    entries: Range<u64>,
    /// Where the next page starts in a block's record.
    next_byte: u64,
    /// What has been read from the next entry on.
    ahead: Vec<u8>,
}

impl<'a> List<'a> {
    /// What [`write_pieces`] wrote to a block's record from the byte `start` on.
    pub fn recorded(record: Record<'a>, block: &Region, start: u64, directory: Range<u64>) -> Self {
        let (file, holder) = record.place();
        Self { file, holder, block: Some(*block), entries: directory, next_byte: start, ahead: Vec::new() }
    }

    /// What a [`ListWriter`] wrote to a scratch file.
    pub(super) fn spilled(file: &'a RandomAccess, bytes: Range<u64>) -> Self {
        Self { file, holder: 0..bytes.end, block: None, entries: bytes, next_byte: 0, ahead: Vec::new() }
    }

    /// A record that is a copy of such a file, with one list.
    pub(super) fn sorted(record: Record<'a>) -> Self {
        let (file, holder) = record.place();
        Self { holder, ..Self::spilled(file, 0..record.size()) }
    }

    fn in_file(&self, bytes: Range<u64>) -> Result<Range<u64>> {
        let is_held = bytes.start <= bytes.end && bytes.end <= self.holder.end - self.holder.start;
        if is_held { Ok(self.holder.start + bytes.start..self.holder.start + bytes.end) } else { Err(damaged()) }
    }

    /// Takes the next page.
    pub(super) fn next_page<const N: usize>(&mut self) -> Result<Option<Page<'a, N>>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let has_states = self.block.is_none();
        let entry_end = self.entries.start + entry_bytes(N + usize::from(has_states));
        if self.ahead.is_empty() {
            // Only in a directory do entries follow one another.
            let end = if has_states { entry_end } else { self.entries.start + ENTRIES_AT_ONCE * entry_bytes(N) };
            let bytes = self.in_file(self.entries.start..end.min(self.entries.end))?;
            self.ahead.resize((bytes.end - bytes.start) as usize, 0);
            self.file.read(bytes.start, &mut self.ahead)?;
        }
        let mut entry = Take(&self.ahead);
        let frame = self.block.map_or_else(|| take_words(&mut entry), |block| Ok(block.frame))?;
        let first = Key { frame, words: take_words(&mut entry)? };
        let last = Key { frame, words: take_words(&mut entry)? };
        let [end, pieces] = take_words(&mut entry)?;
        self.ahead.drain(..(entry_end - self.entries.start) as usize);
        let start = if has_states { entry_end } else { self.next_byte };
        self.entries.start = if has_states { end } else { entry_end };
        self.next_byte = end;
        let corner = self.block.map(|block| block.start);
        Ok(Some(Page { file: self.file, bytes: self.in_file(start..end)?, corner, first, last, pieces: pieces as u32 }))
    }
}

fn take_words<const N: usize>(take: &mut Take) -> Result<[u64; N]> {
    let mut words = [0; N];
    for word in &mut words {
        *word = take.fixed()?;
    }
    Ok(words)
}

/// Takes the next piece of a page, and turns `key` from that of the piece before into its own.
#[inline]
pub(super) fn take_piece<'a, const N: usize>(page: &mut Take<'a>, key: &mut [u64; N]) -> Result<&'a [u8]> {
    key[0] = key[0].checked_add(page.varint()?).ok_or_else(damaged)?;
    for word in &mut key[1..] {
        *word = page.varint()?.wrapping_sub(1);
    }
    let len = page.below(1 << 32)?;
    page.bytes(len as usize)
}

/// Writes lists to a scratch file, one after another.
#[derive(Default)]
pub(super) struct ListWriter<const N: usize> {
    /// The first and the last key of the page being filled.
    keys: Option<[Key<N>; 2]>,
    page: Vec<u8>,
    pieces: usize,
    /// The bytes of the list so far.
    written: Range<u64>,
}

impl<const N: usize> ListWriter<N> {
    /// Adds a piece, whose key must be higher than the last.
    pub fn push(&mut self, file: &RandomAccess, key: Key<N>, encode: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if is_full(self.pieces, self.page.len()) || self.keys.is_some_and(|[first, _]| first.frame != key.frame) {
            self.end_page(file)?;
        }
        let [_, last] = self.keys.get_or_insert([key; 2]);
        put_piece(&mut self.page, last.words, key.words, encode);
        *last = key;
        self.pieces += 1;
        Ok(())
    }

    fn end_page(&mut self, file: &RandomAccess) -> Result<()> {
        let Some([first, last]) = self.keys.take() else { return Ok(()) };
        let end = self.written.end + entry_bytes(N + 1) + self.page.len() as u64;
        let mut bytes = Vec::with_capacity((end - self.written.end) as usize);
        first.frame.into_iter().for_each(|word| bytes.fixed(word));
        put_entry(&mut bytes, [first.words, last.words], end, self.pieces);
        bytes.append(&mut self.page);
        file.write(self.written.end, &bytes)?;
        self.written.end = end;
        self.pieces = 0;
        Ok(())
    }

    /// Ends a list, and returns where it lies.
    pub fn end_list(&mut self, file: &RandomAccess) -> Result<Range<u64>> {
        self.end_page(file)?;
        let next = self.written.end..self.written.end;
        Ok(std::mem::replace(&mut self.written, next))
    }
}
