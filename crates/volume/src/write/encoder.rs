//! Turning runs or voxels into a chunk's stored bytes.

use super::{ArraySpec, Codec, metadata};
use crate::codec::{serial, zarrs_byte_codec};
use segtools_base::{Result, error};
use segtools_grid::{DataType, Runs, Voxels, with_size};
use segtools_run_codec::{RunCodec, Tuning};
use std::sync::Arc;
use zarrs::array::BytesToBytesCodecTraits;

enum Compression {
    None,
    /// Driven directly, since zarrs makes a new context and buffer for each chunk.
    Zstd(zstd::bulk::Compressor<'static>, RunCodec),
    Other(Arc<dyn BytesToBytesCodecTraits>),
}

/// Encodes one array's chunks on one thread, reusing its buffers.
pub struct Encoder {
    compression: Compression,
    dtype: DataType,
    fill: u64,
    chunk: [usize; 3],
    dense: Vec<u8>,
    encoded: Vec<u8>,
}

fn failed(cause: impl std::fmt::Display) -> segtools_base::Error {
    error!(Io, "cannot compress a chunk: {cause}; try smaller --chunks or another --codec")
}

impl Encoder {
    /// The most memory that an encoder for an array takes.
    pub fn memory(spec: &ArraySpec) -> u64 {
        2 * spec.chunks.iter().product::<u64>() * spec.dtype.size() as u64 + (2 << 20)
    }

    /// The same, for an encoder that is given only runs, without the bytes that follow their number.
    pub fn memory_for_runs(spec: &ArraySpec) -> u64 {
        if spec.codec == Codec::Zstd { 3 << 20 } else { Self::memory(spec) }
    }

    /// An encoder for an array.
    ///
    /// # Errors
    /// If the codec cannot be set up.
    pub fn new(spec: &ArraySpec) -> Result<Self> {
        let compression = match (spec.codec, metadata::codec(spec.codec, spec.dtype)) {
            (Codec::Zstd, _) => Compression::Zstd(zstd::bulk::Compressor::new(1).map_err(failed)?, RunCodec::default()),
            (_, Some((description, _))) => Compression::Other(zarrs_byte_codec(description)?),
            (_, None) => Compression::None,
        };
        let chunk = spec.chunks.map(|extent| extent as usize);
        Ok(Self { compression, dtype: spec.dtype, fill: spec.fill, chunk, dense: Vec::new(), encoded: Vec::new() })
    }

    /// Encodes a chunk, which may be cut short by the array's border, for a fill value of 0. `None` if it has no runs.
    ///
    /// # Errors
    /// If the codec fails.
    pub fn encode_runs(&mut self, runs: &Runs) -> Result<Option<&[u8]>> {
        let (chunk, size, [depth, height, _]) = (self.chunk, self.dtype.size(), runs.dims);
        if runs.is_empty() {
            return Ok(None);
        }
        if let Compression::Zstd(_, codec) = &mut self.compression {
            codec.encode(runs, chunk, size, Tuning::Size, &mut self.encoded);
            return Ok(Some(&self.encoded));
        }
        self.dense.clear();
        self.dense.resize(chunk.iter().product::<usize>() * size, 0);
        with_size!(size, N => for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            runs.paint_row(z, y, &mut self.dense.as_chunks_mut::<N>().0[(z * chunk[1] + y) * chunk[2]..]);
        });
        compress(&mut self.compression, &self.dense, &mut self.encoded).map(Some)
    }

    /// Encodes a chunk, which may be cut short by the array's border. `None` if it holds only the fill value.
    ///
    /// # Errors
    /// If the codec fails.
    pub fn encode_voxels<'a>(&'a mut self, voxels: Voxels<'a>) -> Result<Option<&'a [u8]>> {
        let fill = &self.fill.to_le_bytes()[..self.dtype.size()];
        // A row that equals itself shifted by one voxel holds one value.
        if voxels.rows().all(|row| row.starts_with(fill) && row[fill.len()..] == row[..row.len() - fill.len()]) {
            return Ok(None);
        }
        let dense = voxels.contiguous().filter(|_| voxels.dims == self.chunk).unwrap_or_else(|| {
            if voxels.dims != self.chunk {
                self.dense.clear();
            }
            self.dense.resize(self.chunk.iter().product::<usize>() * fill.len(), 0);
            voxels.copy_into(&mut self.dense, self.chunk, [0; 3]);
            &self.dense
        });
        compress(&mut self.compression, dense, &mut self.encoded).map(Some)
    }
}

fn compress<'a>(compression: &mut Compression, dense: &'a [u8], encoded: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    match compression {
        Compression::None => return Ok(dense),
        Compression::Zstd(compressor, _) => {
            encoded.clear();
            encoded.reserve(zstd::zstd_safe::compress_bound(dense.len()));
            compressor.compress_to_buffer(dense, encoded).map_err(failed)?;
        }
        Compression::Other(codec) => {
            *encoded = Vec::new();
            *encoded = codec.encode(dense.into(), &serial()).map_err(failed)?.into_owned();
        }
    }
    Ok(encoded)
}
