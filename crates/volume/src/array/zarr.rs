//! Zarr v2 and v3 array metadata, read leniently. Version 2 is restated in version 3's terms.

use super::keyed::KeyedArray;
use super::shard::Sharding;
use super::{ChunkKeys, Format, Layout};
use crate::codec::{ByteOrder, Decoder, ElementType};
use crate::json;
use crate::store::{Entry, Node};
use segtools_base::{Error, Result, bail, ensure, error};
use segtools_grid::DataType;
use serde_json::{Value, json};
use zarrs::array::ChunkKeyEncoding;

/// The error for the value under a key of the metadata.
pub(super) fn malformed(key: &str, value: &Value) -> Error {
    let found = if value.is_null() { "missing".to_owned() } else { format!("{:.200}", value.to_string()) };
    error!(Input, "the metadata's '{key}' is malformed or unsupported ({found}); repair or restore it")
}

pub(super) fn extents(key: &str, value: &Value) -> Result<Vec<u64>> {
    json::extents(value).ok_or_else(|| malformed(key, value))
}

/// The shape of what one file holds: a shard, or else a chunk.
fn file_shape(metadata: &Value, format: Format, rank: usize) -> Result<Vec<u64>> {
    let grid = &metadata["chunk_grid"];
    let (key, stated) = match format {
        Format::Zarr2 => ("chunks", &metadata["chunks"]),
        _ if grid["name"] == "regular" => ("chunk_shape", &grid["configuration"]["chunk_shape"]),
        _ => return Err(malformed("chunk_grid", grid)),
    };
    let shape = extents(key, stated)?;
    if shape.len() != rank || shape.contains(&0) {
        return Err(malformed(key, stated));
    }
    Ok(shape)
}

pub(super) fn key_encoding(name: &str, separator: &str) -> Result<ChunkKeyEncoding> {
    let description = json!({"name": name, "configuration": {"separator": separator}});
    let metadata = serde_json::from_value(description.clone()).ok();
    let encoding = metadata.and_then(|metadata| ChunkKeyEncoding::from_metadata(&metadata).ok());
    encoding.ok_or_else(|| malformed("chunk_key_encoding", &description))
}

pub(super) fn chunk_keys(metadata: &Value, format: Format, node: &Node) -> Result<ChunkKeys> {
    let shape = extents("shape", &metadata["shape"])?;
    let file_shape = file_shape(metadata, format, shape.len())?;
    let counts: Vec<u64> = shape.iter().zip(&file_shape).map(|(len, file)| len.div_ceil(*file)).collect();
    let total = counts.iter().try_fold(1_u64, |total, &count| total.checked_mul(count.max(1)));
    ensure!(total.is_some(), Input, "the shape {shape:?} is too large: the limit is 2^62 voxels");
    if format == Format::Zarr2 {
        let separator = v2_separator(metadata["dimension_separator"].as_str(), shape.len(), node)?;
        let keys = ChunkKeys::new(key_encoding("v2", separator.unwrap_or("."))?, counts);
        return Ok(if separator.is_some() { keys } else { keys.with_unknown_separator() });
    }
    let encoding = &metadata["chunk_key_encoding"];
    let name = encoding.as_str().or(encoding["name"].as_str()).unwrap_or("default");
    let usual_separator = if name == "v2" { "." } else { "/" };
    let separator = encoding["configuration"]["separator"].as_str().unwrap_or(usual_separator);
    Ok(ChunkKeys::new(key_encoding(name, separator)?, counts))
}

/// The separator that the chunk files really have. With the wrong one, every chunk would read as absent.
/// `None` if it is not declared, and the store cannot list.
fn v2_separator<'a>(declared: Option<&'a str>, rank: usize, node: &Node) -> Result<Option<&'a str>> {
    // Object stores list a folder only whole, which for a flat array is every chunk.
    if declared.is_some() && node.local_path().is_none() {
        return Ok(declared);
    }
    if rank < 2 {
        return Ok(declared.or(Some(".")));
    }
    let mut found = None;
    let is_listed = node.try_list(|entry| {
        found = separator_shown_by(&entry, rank).or(found);
        // One file with the declared separator outweighs any with the other.
        let is_settled = found.is_some() && (declared.is_none() || found == declared);
        !is_settled
    })?;
    if let Some(declared) = declared
        && let Some(found) = found
        && declared != found
    {
        bail!(
            Input,
            "its dimension_separator is '{declared}', but its chunk files have the separator '{found}'; correct .zarray"
        );
    }
    Ok(declared.or(found).or(is_listed.then_some(".")))
}

/// The separator that an entry of an array's folder shows, if it is a chunk or a folder of chunks.
fn separator_shown_by(entry: &Entry, rank: usize) -> Option<&'static str> {
    let indices: Vec<u64> = entry.name.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    if entry.is_folder { (indices.len() == 1).then_some("/") } else { (indices.len() == rank).then_some(".") }
}

pub(super) fn open(metadata: &Value, format: Format, node: &Node) -> Result<KeyedArray> {
    check_is_supported(metadata, format)?;
    let shape = extents("shape", &metadata["shape"])?;
    let file_shape = file_shape(metadata, format, shape.len())?;
    let Encoding { dtype, codecs } =
        if format == Format::Zarr2 { v2_encoding(metadata, shape.len())? } else { v3_encoding(metadata)? };
    let fill_value = &metadata["fill_value"];
    let fill = fill_bits(fill_value, dtype).ok_or_else(|| malformed("fill_value", fill_value))?;
    let mut layout =
        Layout { format, shape, chunks: file_shape, shards: None, dtype, fill, codecs: Vec::new(), order: Vec::new() };

    let shard_configuration = match &codecs[..] {
        [only] if only["name"] == "sharding_indexed" => Some(&only["configuration"]),
        _ => None,
    };
    let mut chunk_codecs = &codecs[..];
    if let Some(configuration) = shard_configuration {
        layout.shards = Some(layout.chunks);
        layout.chunks = extents("chunk_shape", &configuration["chunk_shape"])?;
        chunk_codecs = json::items(&configuration["codecs"]);
    }
    layout.check()?;
    let decoder = Decoder::new(chunk_codecs, &layout.chunks, dtype, fill)?;
    layout.codecs = decoder.names.clone();
    layout.order = decoder.order.clone();
    let sharding = match shard_configuration {
        Some(configuration) => Some(Sharding::new(configuration, &layout, decoder.max_encoded_len())?),
        None => None,
    };
    Ok(KeyedArray { node: node.clone(), keys: chunk_keys(metadata, format, node)?, layout, decoder, sharding })
}

fn check_is_supported(metadata: &Value, format: Format) -> Result<()> {
    let version = &metadata["zarr_format"];
    let expected = if format == Format::Zarr2 { 2.0 } else { 3.0 };
    if version.as_f64().is_some_and(|version| version != expected) {
        return Err(malformed("zarr_format", version));
    }
    let transformers = &metadata["storage_transformers"];
    if !json::items(transformers).is_empty() {
        return Err(malformed("storage_transformers", transformers));
    }
    Ok(())
}

/// The voxels' type, and the Zarr v3 codecs that turn them into a file.
struct Encoding {
    dtype: DataType,
    codecs: Vec<Value>,
}

fn unsupported_type(found: &Value) -> Error {
    let found = found.as_str().or(found["name"].as_str()).map_or_else(|| found.to_string(), str::to_owned);
    error!(Input, "the element type {found:.100} is not supported; a volume holds booleans, integers or floats")
}

fn v3_encoding(metadata: &Value) -> Result<Encoding> {
    let codecs = metadata["codecs"].as_array().ok_or_else(|| malformed("codecs", &metadata["codecs"]))?;
    let stated = &metadata["data_type"];
    let name = stated.as_str().or(stated["name"].as_str());
    let dtype = name.and_then(|name| name.parse().ok()).ok_or_else(|| unsupported_type(stated))?;
    Ok(Encoding { dtype, codecs: codecs.clone() })
}

fn v2_encoding(metadata: &Value, rank: usize) -> Result<Encoding> {
    let stated = &metadata["dtype"];
    let element = stated.as_str().and_then(ElementType::parse).ok_or_else(|| unsupported_type(stated))?;
    let mut codecs = Vec::new();
    match metadata["order"].as_str() {
        None | Some("C") => {}
        Some("F") => {
            let order: Vec<usize> = (0..rank).rev().collect();
            codecs.push(json!({"name": "transpose", "configuration": {"order": order}}));
        }
        _ => return Err(malformed("order", &metadata["order"])),
    }
    let endian = if element.byte_order == ByteOrder::Big { "big" } else { "little" };
    codecs.push(json!({"name": "bytes", "configuration": {"endian": endian}}));
    for filter in json::items(&metadata["filters"]) {
        codecs.push(restate_codec(filter)?);
    }
    if !metadata["compressor"].is_null() {
        codecs.push(restate_codec(&metadata["compressor"])?);
    }
    Ok(Encoding { dtype: element.dtype, codecs })
}

/// A filter or compressor of version 2 as a codec of version 3.
fn restate_codec(codec: &Value) -> Result<Value> {
    let id = codec["id"].as_str().ok_or_else(|| malformed("compressor", codec))?;
    Ok(json!({"name": format!("numcodecs.{id}"), "configuration": codec}))
}

/// The bits of a fill value, in any of the spellings that writers use. Null is 0.
fn fill_bits(value: &Value, dtype: DataType) -> Option<u64> {
    let text = match value {
        Value::Null => return Some(0),
        Value::Bool(truth) => return Some(dtype.integer_bits(i128::from(*truth))),
        other => json::text(other)?.to_lowercase(),
    };
    if let Some(digits) = text.strip_prefix("0x") {
        let bits = u64::from_str_radix(digits, 16).ok()?;
        let fits = dtype.size() == 8 || bits >> (8 * dtype.size()) == 0;
        return fits.then_some(bits);
    }
    if dtype.is_float() {
        return Some(dtype.float_bits(text.parse().ok()?));
    }
    let whole = || text.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| number as i128);
    let truth = || text.parse::<bool>().ok().map(i128::from);
    let integer = text.parse().ok().or_else(whole).or_else(truth)?;
    dtype.exact_bits(integer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fill_values_in_many_spellings() {
        let bits = |value: Value, dtype| fill_bits(&value, dtype);
        assert_eq!(bits(json!(255.0), DataType::Uint8), Some(255));
        assert_eq!(bits(json!("-1"), DataType::Int16), Some(0xffff));
        assert_eq!(bits(json!(u64::MAX), DataType::Uint64), Some(u64::MAX));
        assert_eq!(bits(json!("-Infinity"), DataType::Float32), Some(0xff80_0000));
        assert_eq!(bits(json!("0x7fc00001"), DataType::Float32), Some(0x7fc0_0001));
        assert_eq!(bits(json!(true), DataType::Bool), Some(1));
        assert_eq!(bits(json!(256), DataType::Uint8), None);
        assert_eq!(bits(json!("NaN"), DataType::Uint8), None);
    }
}
