//! The metadata of arrays and images.

use super::{ArraySpec, Codec};
use crate::json;
use crate::store::Node;
use segtools_base::Result;
use segtools_grid::{AxisKind, DataType, Space};
use segtools_system::files;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The description of a codec in Zarr v3, and in v2.
pub(super) fn codec(codec: Codec, dtype: DataType) -> Option<(Value, Value)> {
    let (name, v3, v2) = match codec {
        Codec::None => return None,
        Codec::Zstd => ("zstd", json!({"level": 1, "checksum": false}), json!({"id": "zstd", "level": 1})),
        Codec::Gzip => ("gzip", json!({"level": 2}), json!({"id": "gzip", "level": 2})),
        Codec::Blosc => (
            "blosc",
            json!({"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": dtype.size(), "blocksize": 0}),
            json!({"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0}),
        ),
    };
    Some((json!({"name": name, "configuration": v3}), v2))
}

fn fill_value(dtype: DataType, bits: u64) -> Value {
    match (dtype.kind(), dtype.float(bits)) {
        ('b', _) => json!(bits != 0),
        ('u', _) => json!(bits),
        ('i', _) => json!(dtype.integer(bits) as i64),
        (_, number) if number.is_nan() => json!("NaN"),
        (_, number) if number.is_infinite() => json!(if number > 0.0 { "Infinity" } else { "-Infinity" }),
        (_, number) => json!(number),
    }
}

fn names(space: &Space) -> Vec<&str> {
    space.axes().iter().map(|axis| axis.name.as_str()).collect()
}

/// The contents of an array's `zarr.json` or `.zarray`.
pub(super) fn array(spec: &ArraySpec) -> Value {
    let ArraySpec { space, dtype, .. } = spec;
    let (chunks, fill) = (space.to_axes([1, 1], spec.chunks), fill_value(*dtype, spec.fill));
    let (compressor_v3, compressor_v2) = codec(spec.codec, *dtype).unzip();
    if spec.zarr_format == 2 {
        let dtype = format!("{}{}{}", if dtype.size() == 1 { '|' } else { '<' }, dtype.kind(), dtype.size());
        return json!({
            "zarr_format": 2, "shape": space.lens(), "chunks": chunks, "dtype": dtype, "fill_value": fill,
            "order": "C", "filters": null, "compressor": compressor_v2, "dimension_separator": "/",
        });
    }
    let bytes = json!({"name": "bytes", "configuration": {"endian": "little"}});
    let mut codecs = Vec::from_iter([bytes.clone()].into_iter().chain(compressor_v3));
    if spec.shards.is_some() {
        let index = json!([bytes, {"name": "crc32c"}]);
        let sharding = json!({"chunk_shape": chunks, "codecs": codecs, "index_codecs": index, "index_location": "end"});
        codecs = vec![json!({"name": "sharding_indexed", "configuration": sharding})];
    }
    json!({
        "zarr_format": 3, "node_type": "array", "shape": space.lens(), "data_type": dtype, "fill_value": fill,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": space.to_axes([1, 1], spec.files().cell)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": codecs, "dimension_names": names(space), "attributes": {},
    })
}

fn write_json(file: &Node, value: &Value, durable: bool) -> Result<()> {
    match file.write(format!("{value:#}\n").as_bytes())? {
        Some(path) if durable => files::sync(&path),
        _ => Ok(()),
    }
}

/// Writes an array's metadata, after which it opens. With `durable`, waits until that is on the disk.
///
/// # Errors
/// If storage fails.
pub fn write_array(node: &Node, spec: &ArraySpec, durable: bool) -> Result<()> {
    if spec.zarr_format == 2 {
        write_json(&node.child(".zattrs"), &json!({"_ARRAY_DIMENSIONS": names(&spec.space)}), durable)?;
    }
    write_json(&node.child(if spec.zarr_format == 2 { ".zarray" } else { "zarr.json" }), &array(spec), durable)
}

/// Whether a group holds a consolidated copy of the metadata below it, which hides whatever is added later.
pub fn is_consolidated(group: &Node) -> bool {
    let has_copy = |document: Value| document["consolidated_metadata"].is_object();
    group.child(".zmetadata").stamp().is_ok_and(|stamp| stamp.is_some())
        || json::read(&group.child("zarr.json")).is_ok_and(|document| document.is_some_and(has_copy))
}

/// Removes that copy.
///
/// # Errors
/// If storage fails, or the metadata there is malformed.
pub fn drop_consolidated(group: &Node) -> Result<()> {
    group.child(".zmetadata").remove()?;
    let (file, key) = (group.child("zarr.json"), "consolidated_metadata");
    let Some(Value::Object(mut document)) = json::read(&file)? else { return Ok(()) };
    document.shift_remove(key).filter(Value::is_object).map_or(Ok(()), |_| write_json(&file, &document.into(), true))
}

/// Changes a group's OME-Zarr attributes and leaves its others as they are. Makes the group if there is none.
///
/// # Errors
/// If storage fails, or the metadata there is malformed.
pub fn edit_group(node: &Node, zarr_format: u8, edit: impl FnOnce(&mut Value)) -> Result<()> {
    fn object<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
        if !parent[key].is_object() {
            parent[key] = json!({});
        }
        &mut parent[key]
    }
    drop_consolidated(node)?;
    let file = node.child(if zarr_format == 2 { ".zattrs" } else { "zarr.json" });
    let blank = || if zarr_format == 2 { json!({}) } else { json!({"zarr_format": 3, "node_type": "group"}) };
    let mut document = json::read(&file)?.unwrap_or_else(blank);
    if zarr_format == 2 {
        edit(&mut document);
        write_json(&file, &document, true)?;
        return write_json(&node.child(".zgroup"), &json!({"zarr_format": 2}), true);
    }
    let attributes = object(&mut document, "attributes");
    if attributes["multiscales"].is_array() && attributes["ome"].is_null() {
        edit(attributes);
    } else {
        let ome = object(attributes, "ome");
        ome["version"] = ome["version"].as_str().unwrap_or("0.5").into();
        edit(ome);
    }
    write_json(&file, &document, true)
}

/// What an image is, beside its levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageKind {
    /// Whether it holds labels.
    pub is_labels: bool,
    /// Whether it lies under the `labels/` of the image that it labels.
    pub has_source: bool,
    /// The `colors` and `properties` of its labels, if any.
    pub label_notes: Vec<(String, Value)>,
    /// OME-Zarr's description of each channel.
    pub channels: Vec<Value>,
}

impl ImageKind {
    /// A label image.
    pub fn labels() -> Self {
        Self { is_labels: true, ..Self::default() }
    }
}

/// The entry of `datasets` for a level.
pub fn dataset(path: &str, space: &Space) -> Value {
    let (scale, translation): (Vec<_>, Vec<_>) = space.axes().iter().map(|axis| (axis.scale, axis.origin)).unzip();
    let transforms = json!([{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]);
    json!({"path": path, "coordinateTransformations": transforms})
}

/// Writes the metadata of an image's levels, named `0`, `1` and so on, and last that of the image.
///
/// # Errors
/// If storage fails.
pub fn write_image(node: &Node, name: &str, levels: &[ArraySpec], kind: &ImageKind) -> Result<()> {
    let mut datasets = Vec::new();
    for (level, spec) in levels.iter().enumerate() {
        write_array(&node.child(&level.to_string()), spec, true)?;
        datasets.push(dataset(&level.to_string(), &spec.space));
    }
    let Some(ArraySpec { space, zarr_format, dtype, .. }) = levels.first() else { return Ok(()) };
    let axes = space.axes().iter().map(|axis| match axis.unit.as_ref().filter(|_| axis.kind != AxisKind::Channel) {
        Some(unit) => json!({"name": axis.name, "type": axis.kind, "unit": unit}),
        None => json!({"name": axis.name, "type": axis.kind}),
    });
    let versioned = |mut object: Value| {
        if *zarr_format == 2 {
            object["version"] = json!("0.4");
        }
        object
    };
    edit_group(node, *zarr_format, |ome| {
        ome["multiscales"] =
            json!([versioned(json!({"name": name, "axes": Vec::from_iter(axes), "datasets": datasets}))]);
        if kind.is_labels {
            ome["image-label"] =
                versioned(if kind.has_source { json!({"source": {"image": "../../"}}) } else { json!({}) });
            kind.label_notes.iter().for_each(|(name, list)| ome["image-label"][name] = list.clone());
        }
        if !kind.channels.is_empty() {
            ome["omero"] =
                json!({"channels": Vec::from_iter(kind.channels.iter().map(|given| channel(given, *dtype)))});
        }
    })
}

/// A channel's description, with the colour and window that OME-Zarr demands.
fn channel(given: &Value, dtype: DataType) -> Value {
    let mut channel = if given.is_object() { given.clone() } else { json!({}) };
    channel["color"] = given["color"].as_str().unwrap_or("FFFFFF").into();
    let top = if dtype.is_float() { 1.0 } else { dtype.max_id() as f64 };
    let window = [("min", 0.0), ("max", top), ("start", 0.0), ("end", top)].map(|(key, usual)| {
        let number = json::text(&given["window"][key]).and_then(|text| text.parse::<f64>().ok());
        (key, number.filter(|number| number.is_finite()).unwrap_or(usual))
    });
    channel["window"] = Value::from_iter(window);
    channel
}
