//! An array whose chunks or shards are files in a store.

use super::{Array, ChunkBuffers, ChunkKeys, FileVisitor, Layout, ravel};
use crate::codec::Decoder;
use crate::json;
use crate::store::{Node, Span, Stamp};
use segtools_base::{Result, ensure, error};
use segtools_grid::{DataType, Scalar};
use serde_json::Value;
use std::ops::Range;

pub(super) struct KeyedArray {
    pub node: Node,
    pub layout: Layout,
    pub keys: ChunkKeys,
    pub decoder: Decoder,
    pub index: Option<ShardIndex>,
}

/// How a shard lists the offset and length of each of its chunks.
pub(super) struct ShardIndex {
    decoder: Decoder,
    span: Span,
    counts: Vec<u64>,
}

impl ShardIndex {
    pub fn new(sharding: &Value, layout: &Layout) -> Result<Self> {
        let counts = layout.chunks_in_file();
        let shape = [&counts[..], &[2]].concat();
        let decoder = Decoder::new(json::items(&sharding["index_codecs"]), &shape, DataType::Uint64, u64::MAX)?;
        let len = decoder.fixed_encoded_len().filter(|_| decoder.order.is_sorted());
        let len = len.ok_or_else(|| super::zarr::malformed("index_codecs", &sharding["index_codecs"]))?;
        let span =
            if sharding["index_location"] == "start" { Span::Range { start: 0, len } } else { Span::Tail { len } };
        Ok(Self { decoder, span, counts })
    }
}

impl KeyedArray {
    pub fn file(&self, position: &[u64]) -> Result<Node> {
        self.keys.file(&self.node, position)
    }

    /// The file that would hold a chunk, and the chunk's bytes in it. `None` if a shard's index says it is absent.
    fn locate(&self, chunk: &[u64], buffers: &mut ChunkBuffers) -> Result<Option<(Node, Span)>> {
        let limit = self.decoder.max_encoded_len();
        let Some(index) = &self.index else { return Ok(Some((self.file(chunk)?, Span::Whole { limit }))) };
        let (shard, inner): (Vec<u64>, Vec<u64>) =
            chunk.iter().zip(&index.counts).map(|(at, count)| (at / count, at % count)).unzip();
        let file = self.file(&shard)?;
        let entries = match buffers.shard.take() {
            Some((known, entries)) if known == shard => entries,
            _ => {
                let mut entries = Vec::new();
                if file.read(index.span, &mut buffers.encoded)? {
                    let decoded = index.decoder.decode(&mut buffers.encoded, &mut buffers.codecs, &mut entries);
                    decoded
                        .map_err(|cause| error!(Input, "the index of shard {file} is damaged ({cause}); restore it"))?;
                }
                entries
            }
        };
        let entries = &buffers.shard.insert((shard, entries)).1;
        if entries.is_empty() {
            return Ok(None);
        }
        let entry = 2 * ravel(&inner, &index.counts) as usize;
        let (start, len) = (u64::at(entries, entry), u64::at(entries, entry + 1));
        if (start, len) == (u64::MAX, u64::MAX) {
            return Ok(None);
        }
        ensure!(len <= limit, Input, "the index of shard {file} is damaged (a chunk of {len} bytes); restore it");
        Ok(Some((file, Span::Range { start, len })))
    }

    fn read(&self, file: &Node, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        let present = file.read(span, into)?;
        ensure!(present || self.index.is_none(), Input, "shard {file} vanished while it was being read");
        Ok(present)
    }
}

impl Array for KeyedArray {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let Some((file, span)) = self.locate(chunk, buffers)? else { return Ok(false) };
        if !self.read(&file, span, &mut buffers.encoded)? {
            return Ok(false);
        }
        let decoded = self.decoder.decode(&mut buffers.encoded, &mut buffers.codecs, into);
        decoded.map_err(|cause| {
            error!(Input, "chunk {file} is damaged ({cause}); restore it, and run the command again")
        })?;
        Ok(true)
    }

    fn decode_memory(&self) -> u64 {
        self.decoder.memory() + self.index.as_ref().map_or(0, |index| index.decoder.memory())
    }

    fn stamp(&self, file: &[u64]) -> Result<Option<Stamp>> {
        self.file(file)?.stamp()
    }

    fn is_slow(&self) -> bool {
        self.node.is_slow()
    }

    fn list(&self, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        // One flat folder can only be listed whole, which does not pay for a modest crop of a huge array.
        let wanted: u64 = bounds.iter().map(|bounds| bounds.end - bounds.start).product();
        let is_modest_crop = wanted < 1 << 16 && wanted < self.layout.file_counts().iter().product::<u64>() / 64;
        if is_modest_crop && !self.keys.are_nested() {
            return Ok(false);
        }
        self.keys.list(&self.node, bounds, visit)
    }

    fn is_plain(&self) -> bool {
        self.decoder.is_plain()
    }

    fn read_plain(
        &self,
        chunk: &[u64],
        bytes: Range<u64>,
        buffers: &mut ChunkBuffers,
        into: &mut Vec<u8>,
    ) -> Result<bool> {
        let Some((file, span)) = self.locate(chunk, buffers)? else { return Ok(false) };
        let mut start = bytes.start;
        if let Span::Range { start: chunk_start, len } = span {
            ensure!(len == self.layout.chunk_bytes(), Input, "a chunk in shard {file} has the wrong size; restore it");
            start = start.saturating_add(chunk_start);
        }
        let present = self.read(&file, Span::Range { start, len: bytes.end - bytes.start }, into)?;
        self.decoder.make_little_endian(into);
        Ok(present)
    }
}
