//! Decompression with a limit on the result's size.

use super::Fault;
use segtools_base::{Result, ensure};
use serde_json::Value;
use std::io::Read;
use zarrs::array::codec::bytes_to_bytes::blosc;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Compressor {
    Zstd,
    Blosc,
    Gzip,
    Zlib,
    Bzip2,
    /// numcodecs' framing: the decoded length, then one block.
    Lz4,
    /// lz4-java's block stream, as N5 uses it.
    Lz4Stream,
    /// The xz format, or the older lzma one.
    Lzma,
}

impl Compressor {
    pub fn named(name: &str, configuration: &Value) -> Result<Option<Self>> {
        Ok(Some(match name {
            "zstd" => Self::Zstd,
            "blosc" => Self::Blosc,
            "gzip" => Self::Gzip,
            "zlib" => Self::Zlib,
            "bz2" => Self::Bzip2,
            "lz4" => Self::Lz4,
            "lzma" => {
                ensure!(
                    configuration["format"] != 3,
                    Input,
                    "raw lzma streams are not supported; store the array with zstd"
                );
                Self::Lzma
            }
            _ => return Ok(None),
        }))
    }

    /// Replaces `target` by what `source` decodes to, which must be at most `limit` bytes.
    pub fn decompress(
        self,
        source: &[u8],
        limit: usize,
        zstd: &mut Option<zstd::bulk::Decompressor<'static>>,
        target: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let too_long = || Fault::from(format!("it decodes to more than its size of {limit} bytes"));
        if source.is_empty() {
            return Err("it is empty".into());
        }
        target.clear();
        let stream: Box<dyn Read> = match self {
            Self::Zstd => {
                if zstd::zstd_safe::get_frame_content_size(source).is_ok_and(|len| len > Some(limit as u64)) {
                    return Err(too_long());
                }
                target.try_reserve_exact(limit)?;
                zstd.get_or_insert_default().decompress_to_buffer(source, target)?;
                return Ok(());
            }
            Self::Blosc => {
                // The header gives the compressed length. z5py writes more bytes after that.
                let stored = source
                    .get(12..16)
                    .and_then(|field| source.get(..u32::from_le_bytes(field.try_into().ok()?) as usize));
                let (stored, len) =
                    stored.zip(stored.and_then(blosc::blosc_validate)).ok_or("it is not valid blosc data")?;
                if len > limit {
                    return Err(too_long());
                }
                *target = Vec::new();
                *target = blosc::blosc_decompress_bytes(stored, len, 1)?;
                return Ok(());
            }
            Self::Lz4 => {
                let (len, block) = lz4_flex::block::uncompressed_size(source)?;
                if len > limit {
                    return Err(too_long());
                }
                target.resize(len, 0);
                let len = lz4_flex::block::decompress_into(block, target)?;
                target.truncate(len);
                return Ok(());
            }
            Self::Lz4Stream => {
                let mut rest = source;
                while let Some(header) = rest.split_off(..21).filter(|header| header.starts_with(b"LZ4Block")) {
                    let [stored, len] = [9, 13].map(|at| <u32 as segtools_grid::Scalar>::at(&header[at..], 0) as usize);
                    let (block, start) = (rest.split_off(..stored).ok_or("it is cut short")?, target.len());
                    if start + len.max(if header[8] & 0x20 == 0 { stored } else { 0 }) > limit {
                        return Err(too_long());
                    } else if header[8] & 0x20 == 0 {
                        target.extend(block);
                    } else {
                        target.resize(start + len, 0);
                        let len = lz4_flex::block::decompress_into(block, &mut target[start..])?;
                        target.truncate(start + len);
                    }
                }
                // z5py writes a bare block under the same name.
                if !source.starts_with(b"LZ4Block") {
                    target.resize(limit, 0);
                    let len = lz4_flex::block::decompress_into(source, target)?;
                    target.truncate(len);
                }
                return Ok(());
            }
            // Some writers put zlib streams under the name of gzip.
            Self::Gzip if source[0] == 0x1f => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Gzip | Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Lzma if source.starts_with(b"\xfd7zXZ") => Box::new(lzma_rust2::XzReader::new(source, true)),
            Self::Lzma => Box::new(lzma_rust2::LzmaReader::new_mem_limit(source, 128 << 10, None)?),
        };
        target.try_reserve_exact(limit + 1)?;
        if stream.take(limit as u64 + 1).read_to_end(target)? > limit { Err(too_long()) } else { Ok(()) }
    }
}
