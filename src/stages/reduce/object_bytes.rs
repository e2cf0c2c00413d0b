//! Any bytes for each of any number of objects, which are written in any order and looked up by object.

use super::{NumberLookup, NumberWriter, ObjectNumbers, Scratch, Sorter};
use segtools_base::Result;
use segtools_base::encoding::{Checksum, mix};
use segtools_blockwise::{Engine, RandomAccess};
use segtools_grid::Frame;
use segtools_table::objects::ObjectKey;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The files in a folder that workers read.
const INDEX_FILE: &str = "object-index";
const BYTES_FILE: &str = "object-bytes";
/// So many bytes are written at a time.
const BUFFER_BYTES: usize = 1 << 16;
/// At least so many are read, since objects are mostly looked up in the order in which they were written.
const READ_AHEAD_BYTES: u64 = 4 << 10;

pub(crate) struct ObjectBytes {
    /// Where each object's bytes start, and their number.
    pub index: ObjectNumbers,
    bytes: RandomAccess,
    size: u64,
    pub checksums: Checksums,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Checksums {
    index: u64,
    all: u64,
}

impl ObjectBytes {
    /// Opens what was written to a folder.
    pub fn open(folder: &Path, frames: Frame, checksums: Checksums) -> Result<Self> {
        let index = ObjectNumbers::open(RandomAccess::open(&folder.join(INDEX_FILE))?, frames, checksums.index)?;
        let bytes = RandomAccess::open(&folder.join(BYTES_FILE))?;
        Ok(Self { index, size: bytes.size()?, bytes, checksums })
    }

    pub fn is_empty(&self) -> bool {
        self.index.rows().len() == 0
    }

    /// One thread's way to the bytes.
    pub fn lookup(&self) -> BytesLookup<'_> {
        BytesLookup { index: self.index.lookup(), all: self, held: Vec::new(), held_start: 0 }
    }
}

pub(crate) struct BytesLookup<'a> {
    index: NumberLookup<'a>,
    all: &'a ObjectBytes,
    /// The bytes that were read last, and where they start.
    held: Vec<u8>,
    held_start: u64,
}

impl BytesLookup<'_> {
    /// Empty for an object that has none.
    pub fn get(&mut self, object: ObjectKey) -> Result<&[u8]> {
        let [start, len] = self.index.get(object)?;
        if len == 0 {
            return Ok(&[]);
        }
        if start < self.held_start || start + len > self.held_start + self.held.len() as u64 {
            let ahead = READ_AHEAD_BYTES.min(self.all.size.saturating_sub(start));
            self.held.resize(len.max(ahead) as usize, 0);
            self.held_start = start;
            self.all.bytes.read(start, &mut self.held)?;
        }
        Ok(&self.held[(start - self.held_start) as usize..][..len as usize])
    }
}

pub(crate) struct BytesWriter {
    /// Each object's time point, channel and key, and where its bytes lie.
    places: Sorter<5>,
    index: NumberWriter,
    file: RandomAccess,
    written: u64,
    buffer: Vec<u8>,
    checksum: Checksum,
    is_shared: bool,
}

impl BytesWriter {
    /// With a `folder`, other machines can open the result.
    pub fn new(frames: Frame, folder: Option<&Path>, engine: &Engine) -> Result<Self> {
        let scratch = Scratch::of(engine);
        let file =
            |name: &str| folder.map_or_else(|| scratch.file(), |folder| RandomAccess::create(&folder.join(name)));
        Ok(Self {
            index: NumberWriter::in_file(frames, file(INDEX_FILE)?),
            file: file(BYTES_FILE)?,
            places: Sorter::new(scratch),
            written: 0,
            buffer: Vec::new(),
            checksum: Checksum::new(),
            is_shared: folder.is_some(),
        })
    }

    /// Each object may come once.
    pub fn push(&mut self, ObjectKey { frame: [t, c], key }: ObjectKey, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.places.push([t, c, key, self.written + self.buffer.len() as u64, bytes.len() as u64])?;
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write(self.written, &self.buffer)?;
        self.checksum.update(&self.buffer);
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<ObjectBytes> {
        self.flush()?;
        let mut index = self.index;
        self.places.for_each(|[t, c, key, start, len]| index.push(ObjectKey { frame: [t, c], key }, [start, len]))?;
        let index = index.finish()?;
        if self.is_shared {
            index.rows().sync()?;
            self.file.sync()?;
        }
        let of_index = index.rows().checksum();
        let checksums = Checksums { index: of_index, all: mix([of_index, self.checksum.digest()]) };
        Ok(ObjectBytes { index, bytes: self.file, size: self.written, checksums })
    }
}
