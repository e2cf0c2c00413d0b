//! Zarr v2 and v3 array metadata, read leniently. Version 2 is restated in version 3's terms.

use super::keyed::{KeyedArray, ShardIndex};
use super::{ChunkKeys, Format, Layout};
use crate::codec::{Decoder, parse_numpy_type};
use crate::json;
use crate::store::Node;
use segtools_base::{Error, Result, bail, ensure, error};
use segtools_grid::DataType;
use serde_json::{Value, json};
use zarrs::array::ChunkKeyEncoding;

pub(super) fn malformed(field: &str, value: &Value) -> Error {
    let found = if value.is_null() { "missing".to_owned() } else { format!("{:.200}", value.to_string()) };
    error!(Input, "the metadata's '{field}' is malformed or unsupported ({found}); repair or restore it")
}

pub(super) fn extents(field: &str, value: &Value) -> Result<Vec<u64>> {
    json::extents(value).ok_or_else(|| malformed(field, value))
}

/// The array's shape, and the shape of what one file holds.
fn shapes(metadata: &Value, format: Format) -> Result<(Vec<u64>, Vec<u64>)> {
    let shape = extents("shape", &metadata["shape"])?;
    let (field, files) = match (format, &metadata["chunk_grid"]) {
        (Format::Zarr2, _) => ("chunks", &metadata["chunks"]),
        (_, grid) if grid["name"] == "regular" => ("chunk_shape", &grid["configuration"]["chunk_shape"]),
        (_, grid) => return Err(malformed("chunk_grid", grid)),
    };
    let suits = |files: &Vec<u64>| files.len() == shape.len() && !files.contains(&0);
    let files = json::extents(files).filter(suits).ok_or_else(|| malformed(field, files))?;
    Ok((shape, files))
}

pub(super) fn key_encoding(description: Value) -> Result<ChunkKeyEncoding> {
    let encoding = serde_json::from_value(description.clone()).ok();
    let encoding = encoding.and_then(|encoding| ChunkKeyEncoding::from_metadata(&encoding).ok());
    encoding.ok_or_else(|| malformed("chunk_key_encoding", &description))
}

pub(super) fn chunk_keys(metadata: &Value, format: Format, node: &Node) -> Result<ChunkKeys> {
    let (shape, files) = shapes(metadata, format)?;
    let counts: Vec<u64> = shape.iter().zip(&files).map(|(len, file)| len.div_ceil(*file)).collect();
    let total = counts.iter().try_fold(1_u64, |total, &count| total.checked_mul(count.max(1)));
    ensure!(total.is_some(), Input, "the shape {shape:?} is too large: the limit is 2^62 voxels");
    let (name, separator) = match (format, &metadata["chunk_key_encoding"]) {
        (Format::Zarr2, _) => ("v2", v2_separator(&metadata["dimension_separator"], shape.len(), node)?),
        (_, encoding) => {
            let name = encoding.as_str().or(encoding["name"].as_str()).unwrap_or("default");
            let usual = if name == "v2" { "." } else { "/" };
            (name, encoding["configuration"]["separator"].as_str().or(Some(usual)))
        }
    };
    let encoding = key_encoding(json!({"name": name, "configuration": {"separator": separator.unwrap_or(".")}}))?;
    let mut keys = ChunkKeys::new(encoding, false, counts);
    keys.doubt = separator.is_none().then(Default::default);
    Ok(keys)
}

/// The separator that the chunk files really have. With the wrong one, every chunk would read as absent.
/// `None` if it is not declared, and the store cannot list.
fn v2_separator<'a>(declared: &'a Value, rank: usize, node: &Node) -> Result<Option<&'a str>> {
    // Object stores list a folder only whole, which for a flat array is every chunk.
    if let Some(declared) = declared.as_str().filter(|_| node.local_path().is_none()) {
        return Ok(Some(declared));
    }
    let mut found = None;
    let listed = rank < 2
        || node.list(|entry| {
            let indices = entry.name.split('.').map(|part| part.parse::<u64>().ok()).collect::<Option<Vec<_>>>();
            found = match indices.map(|indices| indices.len()) {
                Some(1) if entry.is_folder => Some("/"),
                Some(count) if count == rank && !entry.is_folder => Some("."),
                _ => found,
            };
            found.is_none() || declared.as_str().is_some_and(|declared| found != Some(declared))
        })?;
    match (declared.as_str(), found) {
        (Some(declared), Some(found)) if declared != found => bail!(
            Input,
            "its dimension_separator is '{declared}', but its chunk files have the separator '{found}'; correct .zarray"
        ),
        (declared, found) => Ok(declared.or(found).or(listed.then_some("."))),
    }
}

pub(super) fn open(metadata: &Value, format: Format, node: &Node) -> Result<KeyedArray> {
    let version = &metadata["zarr_format"];
    if version.as_f64().is_some_and(|version| version != if format == Format::Zarr2 { 2.0 } else { 3.0 }) {
        return Err(malformed("zarr_format", version));
    }
    let transformers = &metadata["storage_transformers"];
    if !json::items(transformers).is_empty() {
        return Err(malformed("storage_transformers", transformers));
    }
    let (shape, files) = shapes(metadata, format)?;
    let (dtype, mut codecs) =
        if format == Format::Zarr2 { v2_codecs(metadata, shape.len())? } else { v3_codecs(metadata)? };
    let fill =
        fill_bits(&metadata["fill_value"], dtype).ok_or_else(|| malformed("fill_value", &metadata["fill_value"]))?;

    let (mut chunks, mut shards, mut sharding) = (files, None, None);
    if let [only] = &codecs[..]
        && only["name"] == "sharding_indexed"
    {
        let configuration = only["configuration"].clone();
        shards = Some(std::mem::replace(&mut chunks, extents("chunk_shape", &configuration["chunk_shape"])?));
        codecs = json::items(&configuration["codecs"]).to_vec();
        sharding = Some(configuration);
    }
    let mut layout = Layout { format, shape, chunks, shards, dtype, fill, codecs: Vec::new(), order: Vec::new() };
    layout.check()?;
    let decoder = Decoder::new(&codecs, &layout.chunks, dtype, fill)?;
    (layout.codecs, layout.order) = (decoder.names.clone(), decoder.order.clone());
    let index = sharding.map(|sharding| ShardIndex::new(&sharding, &layout)).transpose()?;
    Ok(KeyedArray { node: node.clone(), keys: chunk_keys(metadata, format, node)?, layout, decoder, index })
}

fn unsupported_type(found: &Value) -> Error {
    let found = found.as_str().or(found["name"].as_str()).map_or_else(|| found.to_string(), str::to_owned);
    error!(Input, "the element type {found:.100} is not supported; a volume holds booleans, integers or floats")
}

fn v3_codecs(metadata: &Value) -> Result<(DataType, Vec<Value>)> {
    let name = &metadata["data_type"];
    let dtype = name.as_str().or(name["name"].as_str()).and_then(|name| name.parse().ok());
    let codecs = metadata["codecs"].as_array().ok_or_else(|| malformed("codecs", &metadata["codecs"]))?;
    Ok((dtype.ok_or_else(|| unsupported_type(name))?, codecs.clone()))
}

fn v2_codecs(metadata: &Value, rank: usize) -> Result<(DataType, Vec<Value>)> {
    let spelling = &metadata["dtype"];
    let (dtype, big_endian) = spelling.as_str().and_then(parse_numpy_type).ok_or_else(|| unsupported_type(spelling))?;
    let mut codecs = Vec::new();
    match metadata["order"].as_str() {
        None | Some("C") => {}
        Some("F") => {
            codecs.push(json!({"name": "transpose", "configuration": {"order": Vec::from_iter((0..rank).rev())}}))
        }
        _ => return Err(malformed("order", &metadata["order"])),
    }
    codecs.push(json!({"name": "bytes", "configuration": {"endian": if big_endian { "big" } else { "little" }}}));
    let (filters, compressor) = (&metadata["filters"], &metadata["compressor"]);
    for codec in json::items(filters).iter().chain(Some(compressor).filter(|compressor| !compressor.is_null())) {
        let id = codec["id"].as_str().ok_or_else(|| malformed("compressor", codec))?;
        codecs.push(json!({"name": format!("numcodecs.{id}"), "configuration": codec}));
    }
    Ok((dtype, codecs))
}

/// The bits of a fill value, in any of the spellings that writers use. Null is 0.
fn fill_bits(value: &Value, dtype: DataType) -> Option<u64> {
    let text = match value {
        Value::Null => return Some(0),
        Value::Bool(truth) => return Some(dtype.integer_bits(i128::from(*truth))),
        other => json::text(other)?.to_lowercase(),
    };
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16)
            .ok()
            .filter(|&bits| dtype.size() == 8 || bits >> (8 * dtype.size()) == 0);
    }
    if dtype.is_float() {
        return Some(dtype.float_bits(text.parse().ok()?));
    }
    let whole = || text.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| number as i128);
    let truth = || text.parse::<bool>().ok().map(i128::from);
    let integer = text.parse().ok().or_else(whole).or_else(truth)?;
    Some(dtype.integer_bits(integer)).filter(|&bits| dtype.integer(bits) == integer)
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
