//! N5 datasets. Their axes are reversed here, as Python's readers show them.

use super::keyed::{KeyedArray, damaged_chunk};
use super::zarr::{extents, key_encoding, malformed};
use super::{Array, ChunkBuffers, ChunkKeys, FileVisitor, Format, Layout, MAX_RANK, unravel};
use crate::codec::{ByteOrder, Compressor, Decoder, Fault, swap};
use crate::foreign::block_of_lists;
use crate::store::{Node, Span, Stamp};
use segtools_base::Result;
use serde_json::Value;
use std::ops::Range;

/// The mode of a block whose header also gives its number of elements. Mode 0 is the usual one.
const VARIABLE_LENGTH_MODE: u64 = 1;

pub(super) struct N5Array {
    files: KeyedArray,
    compressor: Option<Compressor>,
}

fn reversed_extents(attributes: &Value, key: &str) -> Result<Vec<u64>> {
    let mut lens = extents(key, &attributes[key])?;
    lens.reverse();
    Ok(lens)
}

fn layout(attributes: &Value) -> Result<Layout> {
    let shape = reversed_extents(attributes, "dimensions")?;
    let chunks = reversed_extents(attributes, "blockSize")?;
    let name = &attributes["dataType"];
    let dtype = name.as_str().and_then(|name| name.parse().ok()).ok_or_else(|| malformed("dataType", name))?;
    let codec = attributes["compression"]["type"].as_str().or(attributes["compressionType"].as_str()).unwrap_or("raw");
    let layout = Layout {
        format: Format::N5,
        order: (0..shape.len()).collect(),
        shape,
        chunks,
        shards: None,
        dtype,
        fill: 0,
        codecs: vec![codec.to_owned()],
    };
    layout.check()?;
    Ok(layout)
}

pub(super) fn chunk_keys(attributes: &Value) -> Result<ChunkKeys> {
    let counts = layout(attributes)?.file_counts();
    Ok(ChunkKeys::new(key_encoding("v2", "/")?, counts).reversed())
}

pub(super) fn open(attributes: &Value, node: &Node) -> Result<N5Array> {
    let layout = layout(attributes)?;
    let compressor = match layout.codecs[0].as_str() {
        "raw" => None,
        "gzip" => Some(Compressor::Gzip),
        "bzip2" => Some(Compressor::Bzip2),
        "xz" => Some(Compressor::Lzma),
        "lz4" => Some(Compressor::Lz4Stream),
        "blosc" => Some(Compressor::Blosc),
        "zstd" => Some(Compressor::Zstd),
        _ => return Err(malformed("compression", &attributes["compression"])),
    };
    let decoder = Decoder::new(&[], &layout.chunks, layout.dtype, 0)?;
    let files = KeyedArray { node: node.clone(), keys: chunk_keys(attributes)?, layout, decoder, sharding: None };
    Ok(N5Array { files, compressor })
}

/// Takes a big-endian number of `size` bytes off the front of a block.
fn take_number(block: &mut &[u8], size: usize) -> Result<u64, Fault> {
    let bytes = block.split_off(..size).ok_or("it is cut short")?;
    Ok(ByteOrder::Big.read(bytes))
}

/// Whether a block's header gives more elements than voxels.
fn holds_lists(mut block: &[u8]) -> Result<bool, Fault> {
    if take_number(&mut block, 2)? != VARIABLE_LENGTH_MODE {
        return Ok(false);
    }
    let mut voxels = 1_u64;
    for _ in 0..take_number(&mut block, 2)? {
        voxels = voxels.saturating_mul(take_number(&mut block, 4)?);
    }
    Ok(take_number(&mut block, 4)? > voxels)
}

impl N5Array {
    /// Decodes the block in `buffers.encoded`.
    fn decode_block(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<(), Fault> {
        let layout = self.layout();
        let mut block = &buffers.encoded[..];
        let shape = self.take_header(chunk, &mut block)?;
        let len = shape.iter().product::<u64>() as usize * layout.dtype.size();
        match self.compressor {
            Some(compressor) => compressor.decompress(block, len, &mut buffers.codecs.zstd, into)?,
            None => block.clone_into(into),
        }
        if into.len() != len {
            return Err(format!("it decodes to {} bytes, where {len} are expected", into.len()).into());
        }
        swap(into, layout.dtype.size());
        if shape != layout.chunks {
            self.pad(into, &shape, &mut buffers.encoded);
            std::mem::swap(into, &mut buffers.encoded);
        }
        Ok(())
    }

    /// Takes the header off a block, and returns the shape that it states.
    fn take_header(&self, chunk: &[u64], block: &mut &[u8]) -> Result<Vec<u64>, Fault> {
        let mode = take_number(block, 2)?;
        let rank = take_number(block, 2)?;
        let mut shape = Vec::new();
        for _ in 0..rank.min(MAX_RANK as u64 + 1) {
            shape.push(take_number(block, 4)?);
        }
        shape.reverse();
        if mode > VARIABLE_LENGTH_MODE || !self.suits(chunk, &shape) {
            return Err(format!("its header gives mode {mode} and the shape {shape:?}").into());
        }
        if mode == VARIABLE_LENGTH_MODE {
            take_number(block, 4)?;
        }
        Ok(shape)
    }

    /// Whether a block may have a shape: the usual one, or at the array's edge a smaller one that reaches that edge.
    fn suits(&self, chunk: &[u64], shape: &[u64]) -> bool {
        let layout = self.layout();
        let suits_along = |axis: usize| {
            let usual = layout.chunks[axis];
            let to_edge = layout.shape[axis] - chunk[axis] * usual;
            (usual.min(to_edge)..=usual).contains(&shape[axis])
        };
        shape.len() == chunk.len() && (0..chunk.len()).all(suits_along)
    }

    /// Replaces `padded` by a chunk of the usual shape, with the voxels of a smaller one in its corner.
    fn pad(&self, voxels: &[u8], shape: &[u64], padded: &mut Vec<u8>) {
        let layout = self.layout();
        let strides = layout.strides();
        padded.clear();
        padded.resize(layout.chunk_bytes() as usize, 0);
        let Some((&width, outer_shape)) = shape.split_last() else { return };
        for (number, row) in (0..).zip(voxels.chunks(width as usize * layout.dtype.size())) {
            let position = unravel(number, outer_shape);
            let start: usize = position.iter().zip(&strides).map(|(&index, stride)| index as usize * stride).sum();
            padded[start..][..row.len()].copy_from_slice(row);
        }
    }
}

impl Array for N5Array {
    fn layout(&self) -> &Layout {
        &self.files.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let file = self.files.file(chunk)?;
        let limit = 2 * self.layout().chunk_bytes() + (1 << 16);
        if !file.read(Span::Whole { limit }, &mut buffers.encoded)? {
            return Ok(false);
        }
        if holds_lists(&buffers.encoded).unwrap_or(false) {
            return Err(block_of_lists(&file));
        }
        self.decode_block(chunk, buffers, into).map_err(|cause| damaged_chunk(&file, &cause))?;
        Ok(true)
    }

    fn decode_memory(&self) -> u64 {
        self.files.decode_memory()
    }

    fn stamp(&self, file: &[u64]) -> Result<Option<Stamp>> {
        self.files.stamp(file)
    }

    fn is_slow(&self) -> bool {
        self.files.is_slow()
    }

    fn list(&self, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        self.files.list(bounds, visit)
    }

    fn lists_stamps(&self) -> bool {
        self.files.lists_stamps()
    }
}
