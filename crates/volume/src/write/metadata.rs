//! The metadata of arrays and groups.

use super::{ArraySpec, Codec};
use crate::image::PROVENANCE;
use crate::json;
use crate::store::Node;
use segtools_base::Result;
use segtools_grid::DataType;
use segtools_system::syncing;
use serde_json::{Value, json};

pub(super) const ZSTD_LEVEL: i32 = 1;
pub(super) const GZIP_LEVEL: u32 = 2;
const BLOSC_LEVEL: u32 = 5;

/// The description of a codec in Zarr v3, unless it leaves the bytes as they are.
pub(super) fn v3_compressor(codec: Codec, dtype: DataType) -> Option<Value> {
    let configuration = match codec {
        Codec::None => return None,
        Codec::Zstd => json!({"level": ZSTD_LEVEL, "checksum": false}),
        Codec::Gzip => json!({"level": GZIP_LEVEL}),
        Codec::Blosc => json!({
            "cname": "lz4", "clevel": BLOSC_LEVEL, "shuffle": "shuffle", "typesize": dtype.size(), "blocksize": 0,
        }),
    };
    Some(json!({"name": codec, "configuration": configuration}))
}

fn v2_compressor(codec: Codec) -> Value {
    match codec {
        Codec::None => Value::Null,
        Codec::Zstd => json!({"id": "zstd", "level": ZSTD_LEVEL}),
        Codec::Gzip => json!({"id": "gzip", "level": GZIP_LEVEL}),
        Codec::Blosc => json!({"id": "blosc", "cname": "lz4", "clevel": BLOSC_LEVEL, "shuffle": 1, "blocksize": 0}),
    }
}

fn fill_value(dtype: DataType, bits: u64) -> Value {
    match dtype.kind() {
        'b' => json!(bits != 0),
        'u' => json!(bits),
        'i' => json!(dtype.integer(bits) as i64),
        _ => match dtype.float(bits) {
            f64::INFINITY => json!("Infinity"),
            f64::NEG_INFINITY => json!("-Infinity"),
            number if number.is_nan() => json!("NaN"),
            number => json!(number),
        },
    }
}

/// The contents of an array's `zarr.json` or `.zarray`.
pub(super) fn array(spec: &ArraySpec) -> Value {
    if spec.zarr_format == 2 { v2_array(spec) } else { v3_array(spec) }
}

fn v2_array(spec: &ArraySpec) -> Value {
    let ArraySpec { space, dtype, .. } = spec;
    let byte_order = if dtype.size() == 1 { '|' } else { '<' };
    json!({
        "zarr_format": 2,
        "shape": space.lens(),
        "chunks": space.to_axes([1, 1], spec.chunks),
        "dtype": format!("{byte_order}{}{}", dtype.kind(), dtype.size()),
        "fill_value": fill_value(*dtype, spec.fill),
        "order": "C",
        "filters": null,
        "compressor": v2_compressor(spec.codec),
        "dimension_separator": "/",
    })
}

fn v3_array(spec: &ArraySpec) -> Value {
    let ArraySpec { space, dtype, .. } = spec;
    let bytes = json!({"name": "bytes", "configuration": {"endian": "little"}});
    let mut codecs = vec![bytes.clone()];
    if let Some(compressor) = v3_compressor(spec.codec, *dtype) {
        codecs.push(compressor);
    }
    if spec.shards.is_some() {
        let sharding = json!({
            "chunk_shape": space.to_axes([1, 1], spec.chunks),
            "codecs": codecs,
            "index_codecs": [bytes, {"name": "crc32c"}],
            "index_location": "end",
        });
        codecs = vec![json!({"name": "sharding_indexed", "configuration": sharding})];
    }
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": space.lens(),
        "data_type": dtype,
        "fill_value": fill_value(*dtype, spec.fill),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": space.to_axes([1, 1], spec.files().cell)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": codecs,
        "dimension_names": space.names(),
        "attributes": {},
    })
}

fn write_json(file: &Node, value: &Value, durable: bool) -> Result<()> {
    match file.write(format!("{value:#}\n").as_bytes())? {
        Some(path) if durable => syncing::path(&path),
        _ => Ok(()),
    }
}

/// Writes an array's metadata, after which it opens. With `durable`, waits until that is on the disk.
///
/// # Errors
/// If storage fails.
pub fn write_array(node: &Node, spec: &ArraySpec, durable: bool) -> Result<()> {
    write_recorded_array(node, spec, &Value::Null, durable)
}

/// The same with a record of how the array was made.
///
/// # Errors
/// If storage fails.
pub fn write_recorded_array(node: &Node, spec: &ArraySpec, provenance: &Value, durable: bool) -> Result<()> {
    let mut document = array(spec);
    if spec.zarr_format == 2 {
        let mut attributes = json!({"_ARRAY_DIMENSIONS": spec.space.names()});
        add_provenance(&mut attributes, provenance);
        write_json(&node.child(".zattrs"), &attributes, durable)?;
        return write_json(&node.child(".zarray"), &document, durable);
    }
    add_provenance(&mut document["attributes"], provenance);
    write_json(&node.child("zarr.json"), &document, durable)
}

fn add_provenance(attributes: &mut Value, provenance: &Value) {
    if !provenance.is_null() {
        attributes[PROVENANCE] = provenance.clone();
    }
}

/// Whether a group holds a consolidated copy of the metadata below it, which hides whatever is added later.
pub fn is_consolidated(group: &Node) -> bool {
    let has_copy = |document: Value| document["consolidated_metadata"].is_object();
    group.child(".zmetadata").is_visible()
        || json::read(&group.child("zarr.json")).is_ok_and(|document| document.is_some_and(has_copy))
}

/// Removes that copy.
///
/// # Errors
/// If storage fails, or the metadata there is malformed.
pub fn drop_consolidated(group: &Node) -> Result<()> {
    group.child(".zmetadata").remove()?;
    let file = group.child("zarr.json");
    let Some(Value::Object(mut document)) = json::read(&file)? else { return Ok(()) };
    if let Some(Value::Object(_)) = document.shift_remove("consolidated_metadata") {
        write_json(&file, &document.into(), true)?;
    }
    Ok(())
}

/// Changes a group's OME-Zarr attributes and leaves its others as they are. Makes the group if there is none.
///
/// # Errors
/// If storage fails, or the metadata there is malformed.
pub fn edit_group(node: &Node, zarr_format: u8, edit: impl FnOnce(&mut Value)) -> Result<()> {
    edit_recorded_group(node, zarr_format, &Value::Null, edit)
}

/// The same with a record of how the group was made, which goes beside those attributes.
pub(super) fn edit_recorded_group(
    node: &Node,
    zarr_format: u8,
    provenance: &Value,
    edit: impl FnOnce(&mut Value),
) -> Result<()> {
    drop_consolidated(node)?;
    if zarr_format == 2 { edit_v2_group(node, provenance, edit) } else { edit_v3_group(node, provenance, edit) }
}

fn edit_v2_group(node: &Node, provenance: &Value, edit: impl FnOnce(&mut Value)) -> Result<()> {
    let file = node.child(".zattrs");
    let mut attributes = json::read(&file)?.unwrap_or_else(|| json!({}));
    edit(&mut attributes);
    add_provenance(&mut attributes, provenance);
    write_json(&file, &attributes, true)?;
    write_json(&node.child(".zgroup"), &json!({"zarr_format": 2}), true)
}

fn edit_v3_group(node: &Node, provenance: &Value, edit: impl FnOnce(&mut Value)) -> Result<()> {
    let file = node.child("zarr.json");
    let mut document = json::read(&file)?.unwrap_or_else(|| json!({"zarr_format": 3, "node_type": "group"}));
    let attributes = object_under(&mut document, "attributes");
    // An image that has its metadata where OME-Zarr 0.4 put it keeps it there.
    if attributes["multiscales"].is_array() && attributes["ome"].is_null() {
        edit(attributes);
    } else {
        let ome = object_under(attributes, "ome");
        ome["version"] = ome["version"].as_str().unwrap_or("0.5").into();
        edit(ome);
    }
    add_provenance(attributes, provenance);
    write_json(&file, &document, true)
}

/// The object under a key, which is made if there is none.
fn object_under<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent[key].is_object() {
        parent[key] = json!({});
    }
    &mut parent[key]
}
