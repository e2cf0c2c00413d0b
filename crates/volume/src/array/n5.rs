//! N5 datasets. Their axes are reversed here, as Python's readers show them.

use super::keyed::KeyedArray;
use super::zarr::{extents, key_encoding, malformed};
use super::{Array, ChunkBuffers, ChunkKeys, FileVisitor, Format, Layout, unravel};
use crate::codec::{Compressor, Decoder, Fault, swap};
use crate::store::{Node, Span, Stamp};
use segtools_base::{Result, error};
use serde_json::{Value, json};
use std::ops::Range;

pub(super) struct N5Array {
    files: KeyedArray,
    compressor: Option<Compressor>,
}

fn layout(attributes: &Value) -> Result<Layout> {
    let [shape, chunks] = ["dimensions", "blockSize"]
        .map(|field| extents(field, &attributes[field]).map(|list| Vec::from_iter(list.into_iter().rev())));
    let (shape, chunks, name) = (shape?, chunks?, &attributes["dataType"]);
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
    layout.check().map(|()| layout)
}

pub(super) fn chunk_keys(attributes: &Value) -> Result<ChunkKeys> {
    Ok(ChunkKeys::new(
        key_encoding(json!({"name": "v2", "configuration": {"separator": "/"}}))?,
        true,
        layout(attributes)?.file_counts(),
    ))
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
    Ok(N5Array {
        files: KeyedArray { node: node.clone(), keys: chunk_keys(attributes)?, layout, decoder, index: None },
        compressor,
    })
}

impl N5Array {
    /// A block states its own shape, which at the array's edge may be less than the usual one.
    fn unpack(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<(), Fault> {
        let (layout, mut rest) = (self.layout(), &buffers.encoded[..]);
        let mut number = |len: usize| {
            rest.split_off(..len).map(|bytes| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
        };
        let (mode, rank) = number(2).zip(number(2)).ok_or("it is cut short")?;
        let mut shape = (0..rank.min(33)).map(|_| number(4)).collect::<Option<Vec<_>>>().ok_or("it is cut short")?;
        shape.reverse();
        let suits = |axis: usize| {
            (layout.chunks[axis].min(layout.shape[axis] - chunk[axis] * layout.chunks[axis])..=layout.chunks[axis])
                .contains(&shape[axis])
        };
        if mode > 1 || mode == 1 && number(4).is_none() || shape.len() != chunk.len() || !(0..chunk.len()).all(suits) {
            return Err(format!("its header gives mode {mode} and the shape {shape:?}").into());
        }
        let (size, len) = (layout.dtype.size(), shape.iter().product::<u64>() as usize * layout.dtype.size());
        match self.compressor {
            Some(compressor) => compressor.decompress(rest, len, &mut buffers.codecs.zstd, into)?,
            None => rest.clone_into(into),
        }
        if into.len() != len {
            return Err(format!("it decodes to {} bytes, where {len} are expected", into.len()).into());
        }
        swap(into, size);
        if let Some((&width, outer)) = shape.split_last().filter(|_| shape != layout.chunks) {
            let strides = layout.strides();
            buffers.encoded.clear();
            buffers.encoded.resize(layout.chunk_bytes() as usize, 0);
            for (number, row) in (0..).zip(into.chunks(width as usize * size)) {
                let start: usize =
                    unravel(number, outer).iter().zip(&strides).map(|(&at, stride)| at as usize * stride).sum();
                buffers.encoded[start..][..row.len()].copy_from_slice(row);
            }
            std::mem::swap(into, &mut buffers.encoded);
        }
        Ok(())
    }
}

impl Array for N5Array {
    fn layout(&self) -> &Layout {
        &self.files.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let file = self.files.file(chunk)?;
        if !file.read(Span::Whole { limit: 2 * self.layout().chunk_bytes() + (1 << 16) }, &mut buffers.encoded)? {
            return Ok(false);
        }
        let unpacked = self.unpack(chunk, buffers, into);
        unpacked
            .map(|()| true)
            .map_err(|cause| error!(Input, "chunk {file} is damaged ({cause}); restore it, and run the command again"))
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
}
