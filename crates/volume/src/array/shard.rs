//! Finding a chunk in a shard, whose index lists the offset and length of each.

use super::zarr::malformed;
use super::{ChunkBuffers, Layout, ravel};
use crate::cache::{BOOKKEEPING_BYTES, ChunkCache};
use crate::codec::Decoder;
use crate::json;
use crate::store::{Node, Span};
use segtools_base::{Result, ensure, error};
use segtools_grid::{DataType, Scalar};
use serde_json::Value;
use std::sync::Arc;

/// The offset and the length of a chunk that is absent.
const ABSENT: u64 = u64::MAX;
/// The memory for the indices that threads share.
const SHARED_INDEX_BYTES: usize = 256 << 10;

/// How an array's shards are laid out.
pub(super) struct Sharding {
    /// The chunks in a shard along each axis.
    counts: Vec<u64>,
    index_span: Span,
    index_decoder: Decoder,
    most_chunk_bytes: u64,
    /// The shards along each axis.
    shard_counts: Vec<u64>,
    /// The latest indices of stored shards, by the shards' numbers, so that not every thread has to fetch them.
    indices: ChunkCache<Arc<Vec<u8>>, u64>,
}

/// The decoded index of one shard.
pub(super) struct ShardIndex {
    shard: Vec<u64>,
    /// Empty if the shard is absent.
    entries: Arc<Vec<u8>>,
}

impl ShardIndex {
    pub fn is_stored(&self) -> bool {
        !self.entries.is_empty()
    }
}

impl Sharding {
    /// Takes the configuration of the `sharding_indexed` codec.
    pub fn new(configuration: &Value, layout: &Layout, most_chunk_bytes: u64) -> Result<Self> {
        let counts = layout.chunks_in_file();
        let index_shape = [&counts[..], &[2]].concat();
        let codecs = &configuration["index_codecs"];
        let index_decoder = Decoder::new(json::items(codecs), &index_shape, DataType::Uint64, ABSENT)?;
        let len = index_decoder.fixed_encoded_len().filter(|_| index_decoder.order.is_sorted());
        let len = len.ok_or_else(|| malformed("index_codecs", codecs))?;
        let is_at_start = configuration["index_location"] == "start";
        let index_span = if is_at_start { Span::Range { start: 0, len } } else { Span::Tail { len } };
        let indices = ChunkCache::new(SHARED_INDEX_BYTES);
        Ok(Self { counts, index_span, index_decoder, most_chunk_bytes, shard_counts: layout.file_counts(), indices })
    }

    /// The memory that decoding an index takes.
    pub fn memory(&self) -> u64 {
        self.index_decoder.memory()
    }

    /// The position of the shard that holds a chunk.
    pub fn shard_of(&self, chunk: &[u64]) -> Vec<u64> {
        chunk.iter().zip(&self.counts).map(|(index, count)| index / count).collect()
    }

    /// A chunk's bytes in its shard's `file`, unless it is absent.
    pub fn find(&self, chunk: &[u64], file: &Node, buffers: &mut ChunkBuffers) -> Result<Option<Span>> {
        let shard = self.shard_of(chunk);
        let index = match buffers.shard_index.take() {
            Some(last) if last.shard == shard => last,
            _ => self.index_of(shard, file, buffers)?,
        };
        let entries = &buffers.shard_index.insert(index).entries;
        if entries.is_empty() {
            return Ok(None);
        }
        let in_shard: Vec<u64> = chunk.iter().zip(&self.counts).map(|(index, count)| index % count).collect();
        let number = ravel(&in_shard, &self.counts) as usize;
        let start = u64::at(entries, 2 * number);
        let len = u64::at(entries, 2 * number + 1);
        if start == ABSENT && len == ABSENT {
            return Ok(None);
        }
        ensure!(
            len <= self.most_chunk_bytes,
            Input,
            "the index of shard {file} is damaged (a chunk of {len} bytes); restore it"
        );
        Ok(Some(Span::Range { start, len }))
    }

    /// Makes the next thread that comes to a shard read its index anew.
    pub fn forget(&self, shard: &[u64]) {
        self.indices.forget(ravel(shard, &self.shard_counts));
    }

    fn index_of(&self, shard: Vec<u64>, file: &Node, buffers: &mut ChunkBuffers) -> Result<ShardIndex> {
        let read = || self.read_index(file, buffers).map(Arc::new);
        let weight = |entries: &Arc<Vec<u8>>| entries.len() + BOOKKEEPING_BYTES as usize;
        let entries = self.indices.get(ravel(&shard, &self.shard_counts), 0, u64::MAX, read, weight)?;
        if entries.is_empty() {
            // It may yet appear.
            self.forget(&shard);
        }
        Ok(ShardIndex { shard, entries })
    }

    fn read_index(&self, file: &Node, buffers: &mut ChunkBuffers) -> Result<Vec<u8>> {
        let mut entries = Vec::new();
        if file.read(self.index_span, &mut buffers.encoded)? {
            let decoded = self.index_decoder.decode(&mut buffers.encoded, &mut buffers.codecs, &mut entries);
            decoded.map_err(|cause| error!(Input, "the index of shard {file} is damaged ({cause}); restore it"))?;
        }
        Ok(entries)
    }
}
