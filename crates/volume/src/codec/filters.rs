//! numcodecs' filters, which treat a chunk as a flat list of elements.

use super::{Fault, parse_numpy_type};
use segtools_base::{Result, error};
use segtools_grid::DataType;
use serde_json::Value;

/// A type and whether it is big-endian.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element(DataType, bool);

impl Element {
    fn read(self, bytes: &[u8]) -> u64 {
        let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.1 { bytes.iter().fold(0, shift_in) } else { bytes.iter().rev().fold(0, shift_in) }
    }

    fn write(self, bits: u64, target: &mut Vec<u8>) {
        let size = self.0.size();
        if self.1 { target.extend(&bits.to_be_bytes()[8 - size..]) } else { target.extend(&bits.to_le_bytes()[..size]) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    /// Only the type changes.
    Cast,
    /// Each element is the difference from the one before.
    Delta,
    /// Each element is `(value - offset) * scale`.
    Scaled { scale: f64, offset: f64 },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Filter {
    Elements {
        arithmetic: Arithmetic,
        decoded: Element,
        encoded: Element,
    },
    /// The first bytes of all elements of this size, then all their second bytes, and so on.
    Shuffle(usize),
    /// A count of unused bits, then eight booleans to a byte.
    PackBits,
    /// A CRC-32 of the rest, at the start or the end.
    Crc32 {
        at_end: bool,
    },
}

impl Filter {
    /// The filter that has a name. `element` is the type of its input, and becomes the type of its output.
    pub fn named(name: &str, configuration: &Value, element: &mut DataType) -> Result<Option<Self>> {
        let malformed = || error!(Input, "the {name} filter's settings are malformed ({configuration})");
        let number = |key: &str| configuration[key].as_f64().ok_or_else(malformed);
        let (arithmetic, keys) = match name {
            "delta" => (Arithmetic::Delta, ["dtype", "astype"]),
            "quantize" => (Arithmetic::Cast, ["dtype", "astype"]),
            "astype" => (Arithmetic::Cast, ["decode_dtype", "encode_dtype"]),
            "fixedscaleoffset" => {
                (Arithmetic::Scaled { scale: number("scale")?, offset: number("offset")? }, ["dtype", "astype"])
            }
            "shuffle" => {
                return Ok(Some(Self::Shuffle(configuration["elementsize"].as_u64().unwrap_or(4).max(1) as usize)));
            }
            // Zarr v3 has another codec of this name, which zarrs decodes. Its settings are about padding and bits.
            "packbits" if configuration.as_object().is_some_and(|settings| settings.keys().all(|key| key == "id")) => {
                return Ok(Some(Self::PackBits));
            }
            "crc32" => return Ok(Some(Self::Crc32 { at_end: configuration["location"] == "end" })),
            _ => return Ok(None),
        };
        let typed = |key: &str, default: Element| match configuration[key].as_str() {
            None => Ok(default),
            Some(spelling) => parse_numpy_type(spelling).map(|(dtype, big)| Element(dtype, big)).ok_or_else(malformed),
        };
        let decoded = typed(keys[0], Element(*element, false))?;
        let encoded = typed(keys[1], decoded)?;
        *element = encoded.0;
        Ok(Some(Self::Elements { arithmetic, decoded, encoded }))
    }

    pub fn encoded_len(&self, decoded_len: usize) -> usize {
        match self {
            Self::Elements { decoded, encoded, .. } => decoded_len / decoded.0.size() * encoded.0.size(),
            Self::Shuffle(_) => decoded_len,
            Self::PackBits => decoded_len.div_ceil(8) + 1,
            Self::Crc32 { .. } => decoded_len + 4,
        }
    }

    /// Replaces `target` by what `source` decodes to, which must be at most `limit` bytes.
    pub fn undo(&self, source: &[u8], limit: usize, target: &mut Vec<u8>) -> Result<(), Fault> {
        if source.len() > self.encoded_len(limit) {
            return Err(format!("it decodes to more than its size of {limit} bytes").into());
        }
        target.clear();
        match *self {
            Self::Elements { arithmetic, decoded, encoded } => {
                let mut previous = 0;
                for element in source.chunks_exact(encoded.0.size()) {
                    previous = arithmetic.undo(encoded.read(element), encoded.0, decoded.0, previous);
                    decoded.write(previous, target);
                }
            }
            Self::Shuffle(size) => {
                let count = source.len() / size;
                target.extend((0..count).flat_map(|element| (0..size).map(move |byte| source[byte * count + element])));
                target.extend(&source[count * size..]);
            }
            Self::PackBits => {
                let (unused, packed) = source.split_first().ok_or("it is empty")?;
                target.extend(packed.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1)));
                target.truncate(target.len().saturating_sub(usize::from(*unused)));
            }
            Self::Crc32 { at_end } => {
                let parts =
                    if at_end { source.split_last_chunk() } else { source.split_first_chunk().map(|(a, b)| (b, a)) };
                let (data, stored) = parts.ok_or("it is cut short")?;
                let mut checksum = flate2::Crc::new();
                checksum.update(data);
                if checksum.sum() != u32::from_le_bytes(*stored) {
                    return Err("its checksum is wrong".into());
                }
                target.extend(data);
            }
        }
        Ok(())
    }
}

impl Arithmetic {
    /// The bits of a decoded element, from the bits of the encoded one and of the decoded one before.
    fn undo(self, bits: u64, from: DataType, to: DataType, previous: u64) -> u64 {
        let cast = if from.is_float() { to.float_bits(from.float(bits)) } else { to.integer_bits(from.integer(bits)) };
        match self {
            Self::Cast => cast,
            Self::Delta if to.is_float() => to.float_bits(to.float(previous) + to.float(cast)),
            Self::Delta => to.integer_bits(to.integer(previous) + to.integer(cast)),
            Self::Scaled { scale, offset } => {
                // NumPy computes in the stored type if that is a float, and else in float64.
                let round = |value: f64| if from.is_float() { from.float(from.float_bits(value)) } else { value };
                to.float_bits(round(round(from.float(bits) / round(scale)) + round(offset)))
            }
        }
    }
}
