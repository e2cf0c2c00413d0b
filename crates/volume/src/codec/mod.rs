//! Decoding a chunk into buffers that are reused, and never to more bytes than the chunk should have.
//!
//! Compressors and numcodecs' filters are driven from here. Checksums, blosc and any rarer codec are zarrs'.

mod compressors;
mod filters;

use crate::json;
pub(crate) use compressors::Compressor;
use filters::Filter;
use segtools_base::{Result, error};
use segtools_grid::{DataType, with_size};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;
use zarrs::array::{ArrayToBytesCodecTraits, BytesRepresentation, BytesToBytesCodecTraits, Codec, CodecChain};
use zarrs::array::{CodecOptions, FillValue};
use zarrs::metadata::v3::MetadataV3;

/// Why some bytes do not decode.
pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Buffers that one thread reuses from chunk to chunk.
#[derive(Default)]
pub(crate) struct DecodeBuffers {
    pub zstd: Option<zstd::bulk::Decompressor<'static>>,
    between: Vec<u8>,
}

enum Step {
    Decompress(Compressor),
    Filter(Filter),
    /// Reverses the bytes of each element of this size.
    Swap(usize),
    /// Checks and drops a checksum of four bytes.
    Checksum(Arc<dyn BytesToBytesCodecTraits>),
    /// A whole chain that only zarrs knows.
    Chain(CodecChain, Vec<NonZeroU64>, zarrs::array::DataType, FillValue),
}

/// Turns a chunk's stored bytes into little-endian voxels.
pub(crate) struct Decoder {
    /// The steps in the order of encoding, each with the most bytes that undoing it may give.
    steps: Vec<(Step, usize)>,
    decoded_len: usize,
    encoded_limit: usize,
    /// The codecs' names, for people.
    pub names: Vec<String>,
    /// The axes of a decoded chunk, from the slowest to the fastest. Transposing is left to whoever copies from it.
    pub order: Vec<usize>,
}

/// Options that keep zarrs on the calling thread.
pub(crate) fn serial() -> CodecOptions {
    CodecOptions::default().with_concurrent_target(1).with_chunk_concurrent_minimum(1)
}

/// zarrs' byte codec for a description.
pub(crate) fn zarrs_byte_codec(description: Value) -> Result<Arc<dyn BytesToBytesCodecTraits>> {
    let metadata = serde_json::from_value::<MetadataV3>(description.clone()).ok();
    match metadata.and_then(|metadata| Codec::from_metadata(&metadata).ok()) {
        Some(Codec::BytesToBytes(codec)) => Ok(codec),
        _ => Err(unsupported(&description)),
    }
}

fn name_of(codec: &Value) -> &str {
    let name = codec.as_str().or(codec["name"].as_str()).unwrap_or("without a name").trim_start_matches("numcodecs.");
    // imagecodecs' other codecs, such as delta and packbits, share only their names with numcodecs'.
    let is_same = |name: &&str| ["zlib", "gzip", "zstd", "blosc", "bz2", "lzma"].contains(name);
    name.strip_prefix("imagecodecs_").filter(is_same).unwrap_or(name)
}

fn unsupported(codec: &Value) -> segtools_base::Error {
    error!(Input, "the codec {} is not supported here; store the array with zstd, blosc or gzip", name_of(codec))
}

/// The type in one of NumPy's spellings, such as `<u2`, `|b1` or `uint16`, and whether it is big-endian.
pub(crate) fn parse_numpy_type(spelling: &str) -> Option<(DataType, bool)> {
    let bare = spelling.trim_start_matches(['<', '>', '|', '=']);
    let lettered = || DataType::from_kind(bare.chars().next()?, bare.get(1..)?.parse().ok()?);
    let dtype = bare.parse().ok().or_else(lettered).or((bare == "?").then_some(DataType::Bool))?;
    Some((dtype, spelling.starts_with('>')))
}

impl Decoder {
    /// A decoder for Zarr v3 codecs, and chunks whose size has been checked.
    pub fn new(codecs: &[Value], shape: &[u64], dtype: DataType, fill: u64) -> Result<Self> {
        let decoded_len = shape.iter().product::<u64>() as usize * dtype.size();
        let names = codecs.iter().map(|codec| name_of(codec).to_owned()).collect();
        let order = (0..shape.len()).collect();
        let mut decoder = Self { steps: Vec::new(), decoded_len, encoded_limit: decoded_len, names, order };
        if codecs.len() > 16 {
            return Err(error!(Input, "it has {} codecs, and the limit is 16", codecs.len()));
        }
        let mut element = dtype;
        for codec in codecs {
            if !decoder.add(codec, &mut element)? {
                let step = zarrs_chain(codecs, shape, dtype, fill).ok_or_else(|| unsupported(codec))?;
                decoder.steps = vec![(step, decoded_len)];
                decoder.order.sort_unstable();
                // Room for the index of a shard within the chunk.
                decoder.encoded_limit = decoded_len * 20 + 4096;
                break;
            }
        }
        Ok(decoder)
    }

    /// Adds the next codec, whose input has elements of type `element`. Returns false for one that is not known here.
    fn add(&mut self, codec: &Value, element: &mut DataType) -> Result<bool> {
        let (name, configuration, len) = (name_of(codec), &codec["configuration"], self.encoded_limit);
        let (step, encoded_limit) = match name {
            "transpose" if self.steps.is_empty() => {
                let order = json::extents(&configuration["order"]).unwrap_or_default();
                let rank = self.order.len();
                if order.len() != rank || !(0..rank as u64).all(|axis| order.contains(&axis)) {
                    return Err(error!(Input, "the transpose order {} is malformed", configuration["order"]));
                }
                self.order = order.iter().map(|&axis| self.order[axis as usize]).collect();
                return Ok(true);
            }
            "bytes" | "endian" if configuration["endian"] == "big" && element.size() > 1 => {
                (Step::Swap(element.size()), len)
            }
            // Rounding loses bits when writing, and leaves nothing to undo.
            "bytes" | "endian" | "bitround" => return Ok(true),
            "crc32c" | "adler32" | "fletcher32" => {
                let location = configuration["location"].as_str().filter(|_| name != "fletcher32");
                let description = match (name, location) {
                    ("crc32c", _) if location != Some("start") => json!({"name": name}),
                    (_, None) => json!({"name": format!("numcodecs.{name}"), "configuration": {}}),
                    (_, Some(location)) => {
                        json!({"name": format!("numcodecs.{name}"), "configuration": {"location": location}})
                    }
                };
                (Step::Checksum(zarrs_byte_codec(description)?), len + 4)
            }
            _ => match (Compressor::named(name, configuration)?, Filter::named(name, configuration, element)?) {
                (Some(compressor), _) => (Step::Decompress(compressor), len + len / 2 + (1 << 16)),
                (_, Some(filter)) => {
                    let encoded_limit = filter.encoded_len(len);
                    (Step::Filter(filter), encoded_limit)
                }
                _ => return Ok(false),
            },
        };
        if encoded_limit > 16 * self.decoded_len + (1 << 24) {
            return Err(unsupported(codec));
        }
        self.steps.push((step, len));
        self.encoded_limit = encoded_limit;
        Ok(true)
    }

    /// The most bytes that a stored chunk can have.
    pub fn max_encoded_len(&self) -> u64 {
        self.encoded_limit as u64
    }

    /// The size of every stored chunk, if they all have the same.
    pub fn fixed_encoded_len(&self) -> Option<u64> {
        let is_fixed = self.steps.iter().all(|step| matches!(step.0, Step::Swap(_) | Step::Checksum(_)));
        is_fixed.then_some(self.max_encoded_len())
    }

    /// Whether chunks are stored as plain voxels, in either byte order.
    pub fn is_plain(&self) -> bool {
        self.steps.iter().all(|step| matches!(step.0, Step::Swap(_)))
    }

    /// Converts some whole voxels of a plain chunk.
    pub fn make_little_endian(&self, bytes: &mut [u8]) {
        if let [(Step::Swap(size), _)] = self.steps[..] {
            swap(bytes, size);
        }
    }

    /// The most memory that decoding takes, counting stored bytes that did not compress.
    pub fn memory(&self) -> u64 {
        let largest = self.steps.iter().map(|step| step.1).fold(self.decoded_len, usize::max);
        let buffers = match self.steps[..] {
            [] | [(Step::Decompress(_) | Step::Swap(_), _)] => 2,
            _ => 3,
        };
        buffers * largest as u64
    }

    /// Decodes `encoded`, which is used up, to `into`.
    pub fn decode(&self, encoded: &mut Vec<u8>, buffers: &mut DecodeBuffers, into: &mut Vec<u8>) -> Result<(), Fault> {
        // `into` is large already, so the first step that needs a target writes there.
        let mut is_in_target = false;
        for (step, limit) in self.steps.iter().rev() {
            let (source, target) =
                if is_in_target { (&mut *into, &mut buffers.between) } else { (&mut *encoded, &mut *into) };
            match step {
                Step::Swap(size) => {
                    swap(source, *size);
                    continue;
                }
                Step::Decompress(compressor) => compressor.decompress(source, *limit, &mut buffers.zstd, target)?,
                Step::Filter(filter) => filter.undo(source, *limit, target)?,
                Step::Checksum(codec) => {
                    let decoded =
                        codec.decode(Cow::Borrowed(source), &BytesRepresentation::UnboundedSize, &serial())?;
                    *target = decoded.into_owned();
                }
                Step::Chain(chain, shape, dtype, fill) => {
                    let decoded = chain.decode(Cow::Borrowed(source), shape, dtype, fill, &serial())?;
                    *target = decoded.into_fixed()?.into_owned();
                }
            }
            if std::mem::replace(&mut is_in_target, true) {
                std::mem::swap(into, &mut buffers.between);
            }
        }
        if !is_in_target {
            std::mem::swap(into, encoded);
        }
        if into.len() != self.decoded_len {
            return Err(format!("it decodes to {} bytes, where {} are expected", into.len(), self.decoded_len).into());
        }
        Ok(())
    }
}

fn zarrs_chain(codecs: &[Value], shape: &[u64], dtype: DataType, fill: u64) -> Option<Step> {
    let codecs: Vec<MetadataV3> = serde_json::from_value(codecs.into()).ok()?;
    let zarrs_type = zarrs::array::DataType::from_metadata(&MetadataV3::new(dtype.to_string())).ok()?;
    let shape = shape.iter().map(|&len| NonZeroU64::new(len)).collect::<Option<_>>()?;
    let fill = FillValue::new(fill.to_le_bytes()[..dtype.size()].to_vec());
    Some(Step::Chain(CodecChain::from_metadata(&codecs).ok()?, shape, zarrs_type, fill))
}

/// Reverses the bytes of each element.
pub(crate) fn swap(bytes: &mut [u8], size: usize) {
    with_size!(size, N => bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|element| element.reverse()));
}
