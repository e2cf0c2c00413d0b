//! An array whose chunks or shards are files in a store.

use super::shard::Sharding;
use super::{Array, ChunkBuffers, ChunkKeys, FileVisitor, Layout};
use crate::codec::{Decoder, Fault};
use crate::store::{Node, Span, Stamp};
use segtools_base::{Error, Result, ensure, error};
use std::ops::Range;

pub(super) struct KeyedArray {
    pub node: Node,
    pub layout: Layout,
    pub keys: ChunkKeys,
    pub decoder: Decoder,
    pub sharding: Option<Sharding>,
}

/// Where a chunk's stored bytes would be.
struct ChunkLocation {
    file: Node,
    span: Span,
}

pub(super) fn damaged_chunk(file: &Node, cause: &Fault) -> Error {
    error!(Input, "chunk {file} is damaged ({cause}); restore it, and run the command again")
}

impl KeyedArray {
    pub fn file(&self, position: &[u64]) -> Result<Node> {
        self.keys.file(&self.node, position)
    }

    /// `None` if a shard's index says that the chunk is absent.
    fn locate(&self, chunk: &[u64], buffers: &mut ChunkBuffers) -> Result<Option<ChunkLocation>> {
        let Some(sharding) = &self.sharding else {
            let limit = self.decoder.max_encoded_len();
            let is_gzip = self.layout.codecs.last().is_some_and(|codec| codec == "gzip");
            let span = if is_gzip { Span::WholeGzip { limit } } else { Span::Whole { limit } };
            return Ok(Some(ChunkLocation { file: self.file(chunk)?, span }));
        };
        let file = self.file(&sharding.shard_of(chunk))?;
        let span = sharding.find(chunk, &file, buffers)?;
        Ok(span.map(|span| ChunkLocation { file, span }))
    }

    fn read(&self, file: &Node, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        let present = file.read(span, into)?;
        ensure!(present || self.sharding.is_none(), Input, "shard {file} vanished while it was being read");
        Ok(present)
    }
}

impl Array for KeyedArray {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let Some(ChunkLocation { file, span }) = self.locate(chunk, buffers)? else { return Ok(false) };
        if !self.read(&file, span, &mut buffers.encoded)? {
            return Ok(false);
        }
        let decoded = self.decoder.decode(&mut buffers.encoded, &mut buffers.codecs, into);
        decoded.map_err(|cause| damaged_chunk(&file, &cause))?;
        Ok(true)
    }

    fn decode_memory(&self) -> u64 {
        self.decoder.memory() + self.sharding.as_ref().map_or(0, Sharding::memory)
    }

    fn stamp(&self, file: &[u64]) -> Result<Option<Stamp>> {
        let stamp = self.file(file)?.stamp();
        // What is read after a stamp must not be older than that.
        self.sharding.iter().for_each(|sharding| sharding.forget(file));
        stamp
    }

    fn is_slow(&self) -> bool {
        self.node.is_slow()
    }

    fn list(&self, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        // One flat folder can only be listed whole, which does not pay for a modest crop of a huge array.
        let wanted: u64 = bounds.iter().map(|bounds| bounds.end - bounds.start).product();
        let all: u64 = self.layout.file_counts().iter().product();
        let is_modest_crop = wanted < (1 << 16) && wanted < all / 64;
        if is_modest_crop && !self.keys.are_nested() {
            return Ok(false);
        }
        self.keys.list(&self.node, bounds, visit)
    }

    fn lists_stamps(&self) -> bool {
        self.node.is_in_bucket()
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
        let Some(ChunkLocation { file, span }) = self.locate(chunk, buffers)? else { return Ok(false) };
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
