//! The table from each block's local ids to final ones.
//!
//! It begins with an entry of six `u64`s for each block that has objects, ascending, and then has each block's ids.
//! A reader finds a block's by offset, so that no process holds the whole table.

use super::record::BlockRecord;
use super::temporary::StoredChunk;
use segtools_base::Result;
use segtools_base::encoding::{checksum, damaged, mix};
use segtools_blockwise::RandomAccess;
use segtools_grid::with_size;
use serde::{Deserialize, Serialize};

const ENTRY_BYTES: u64 = 48;

/// What a reader must know about a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FinalIdsShape {
    pub blocks: u64,
    /// The bytes of each id: 4 or 8.
    pub width: u64,
    /// The bytes in all.
    pub len: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub block: u64,
    offset: u64,
    pub count: u64,
    pub chunk: StoredChunk,
    checksum: u64,
}

pub(crate) struct FinalIds {
    pub shape: FinalIdsShape,
    pub contents: RandomAccess,
}

impl FinalIds {
    pub fn entry(&self, place: u64) -> Result<Entry> {
        let mut fields = [0_u64; 6];
        self.contents.read(place * ENTRY_BYTES, bytemuck::cast_slice_mut(&mut fields))?;
        let [block, offset, count, len, chunk_checksum, checksum] = fields;
        Ok(Entry { block, offset, count, chunk: StoredChunk { len, checksum: chunk_checksum }, checksum })
    }

    /// A block's entry, unless it has no objects.
    pub fn find(&self, block: u64) -> Result<Option<Entry>> {
        let mut places = 0..self.shape.blocks;
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            let entry = self.entry(middle)?;
            match entry.block.cmp(&block) {
                std::cmp::Ordering::Equal => return Ok(Some(entry)),
                std::cmp::Ordering::Less => places.start = middle + 1,
                std::cmp::Ordering::Greater => places.end = middle,
            }
        }
        Ok(None)
    }

    /// Replaces `ids` by a block's final ids, by local id less one.
    pub fn read(&self, entry: &Entry, bytes: &mut Vec<u8>, ids: &mut Vec<u64>) -> Result<()> {
        let len = entry.count.checked_mul(self.shape.width).filter(|&len| len <= self.shape.len).ok_or_else(damaged)?;
        bytes.resize(len as usize, 0);
        self.contents.read(entry.offset, bytes)?;
        if entry.checksum != mix([entry.block, checksum(bytes)]) {
            return Err(damaged());
        }
        ids.clear();
        match self.shape.width {
            4 => ids.extend(bytes.as_chunks().0.iter().map(|&id| u64::from(u32::from_le_bytes(id)))),
            _ => ids.extend(bytes.as_chunks().0.iter().map(|&id| u64::from_le_bytes(id))),
        }
        Ok(())
    }

    /// A checksum of the whole table, through those in its entries.
    pub fn digest(&self) -> Result<u64> {
        (0..self.shape.blocks).try_fold(0, |digest, place| {
            self.entry(place)
                .map(|entry| mix([digest, entry.block, entry.checksum, entry.chunk.len, entry.chunk.checksum]))
        })
    }
}

/// Writes a table, from any thread. Blocks are named by their place among those with objects.
pub(crate) struct FinalIdWriter {
    pub final_ids: FinalIds,
    offsets: Vec<u64>,
}

impl FinalIdWriter {
    /// A table for blocks with these numbers of objects, and ids up to `largest`.
    pub fn new(contents: RandomAccess, counts: impl ExactSizeIterator<Item = u64>, largest: u64) -> Self {
        let blocks = counts.len() as u64;
        let width = if largest <= u32::MAX.into() { 4 } else { 8 };
        let mut offsets = vec![blocks * ENTRY_BYTES];
        counts.for_each(|count| offsets.push(offsets[offsets.len() - 1] + count * width));
        Self {
            final_ids: FinalIds { shape: FinalIdsShape { blocks, width, len: offsets[offsets.len() - 1] }, contents },
            offsets,
        }
    }

    /// Stores a block's ids. They may be read back and stored again.
    pub fn write(&self, place: usize, record: &BlockRecord, ids: &[u64], bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clear();
        with_size!(self.final_ids.shape.width, N => {
            bytes.resize(ids.len() * N, 0);
            bytes.as_chunks_mut::<N>().0.iter_mut().zip(ids).for_each(|(slot, id)| slot.copy_from_slice(&id.to_le_bytes()[..N]));
        });
        let block = record.block();
        let offset = self.offsets[place];
        let chunk = record.chunk;
        let entry = [block, offset, ids.len() as u64, chunk.len, chunk.checksum, mix([block, checksum(bytes)])];
        self.final_ids.contents.write(offset, bytes)?;
        self.final_ids.contents.write(place as u64 * ENTRY_BYTES, bytemuck::cast_slice(&entry))
    }
}
