//! Finding the metadata of an array or a group, in any format.

use super::{Array, ChunkKeys, Format, n5, zarr};
use crate::json;
use crate::store::Node;
use segtools_base::{Error, ErrorKind, Result, error};
use serde_json::Value;
use std::sync::Arc;

/// The metadata of an array or a group.
#[derive(Clone, Debug)]
pub struct Document {
    /// How it is stored.
    pub format: Format,
    /// The array's own description; `None` for a group.
    pub array: Option<Value>,
    /// The user attributes.
    pub attributes: Value,
    /// A field of Zarr v3 that is not known here, and does not say that it may be passed over.
    pub unknown_field: Option<String>,
}

/// The fields of Zarr v3's arrays and groups.
const KNOWN_FIELDS: [&str; 12] = [
    "zarr_format",
    "node_type",
    "attributes",
    "shape",
    "data_type",
    "chunk_grid",
    "chunk_key_encoding",
    "fill_value",
    "codecs",
    "storage_transformers",
    "dimension_names",
    "consolidated_metadata",
];

impl Document {
    /// The files that make a folder an array or a group.
    pub const FILES: [&str; 5] = ["zarr.json", ".zarray", ".zgroup", ".zattrs", "attributes.json"];

    /// Reads the metadata at a node, if there is any.
    ///
    /// # Errors
    /// If a metadata file cannot be read or parsed.
    pub fn read(node: &Node) -> Result<Option<Self>> {
        let mut is_known_group = false;
        match json::read(&node.child("zarr.json")) {
            Ok(Some(metadata)) => return Ok(Some(Self::from_zarr3(metadata))),
            Ok(None) => {}
            Err(cause) if is_zarr2_on_guarded_server(node, &cause) => {
                // Asking such a server for the `.zarray` of a group would fail in the same way.
                is_known_group = node.child(".zgroup").is_visible();
            }
            Err(cause) => return Err(cause),
        }
        match Self::read_zarr2(node, is_known_group)? {
            Some(document) => Ok(Some(document)),
            None => Self::read_n5(node),
        }
    }

    fn from_zarr3(mut metadata: Value) -> Self {
        let attributes = metadata.get_mut("attributes").map(Value::take).unwrap_or_default();
        let is_array = metadata["node_type"] != "group";
        let is_binding = |(name, value): &(&String, &Value)| {
            !KNOWN_FIELDS.contains(&name.as_str()) && value["must_understand"] != false
        };
        let unknown_field = metadata.as_object().into_iter().flatten().find(is_binding).map(|(name, _)| name.clone());
        Self { unknown_field, ..Self::new(Format::Zarr3, is_array.then_some(metadata), attributes) }
    }

    pub(crate) fn new(format: Format, array: Option<Value>, attributes: Value) -> Self {
        Self { format, array, attributes, unknown_field: None }
    }

    /// Fails if there is a field that may change what the data means, as the specification demands.
    pub(crate) fn check_understood(&self, node: &Node) -> Result<()> {
        let Some(field) = &self.unknown_field else { return Ok(()) };
        Err(error!(
            Input,
            "{} has the field '{field:.100}', which segtools does not know and which may change what the data means; \
             if it does not, move it under 'attributes'",
            node.child("zarr.json")
        ))
    }

    fn read_zarr2(node: &Node, is_known_group: bool) -> Result<Option<Self>> {
        let array = if is_known_group { None } else { json::read(&node.child(".zarray"))? };
        let attributes = json::read(&node.child(".zattrs"))?;
        let exists = array.is_some() || attributes.is_some() || json::read(&node.child(".zgroup"))?.is_some();
        Ok(exists.then(|| Self::new(Format::Zarr2, array, attributes.unwrap_or_default())))
    }

    fn read_n5(node: &Node) -> Result<Option<Self>> {
        let Some(attributes) = json::read(&node.child("attributes.json"))? else { return Ok(None) };
        let is_array = attributes.get("dimensions").is_some();
        Ok(Some(Self::new(Format::N5, is_array.then(|| attributes.clone()), attributes)))
    }

    /// The attributes of OME-Zarr, which 0.5 keeps under a key of their own.
    pub fn ome(&self) -> &Value {
        self.attributes.get("ome").filter(|ome| ome.is_object()).unwrap_or(&self.attributes)
    }

    /// The array's chunk keys, which can be known even where its codecs or type are not supported.
    ///
    /// # Errors
    /// If this is a group, or the metadata is malformed.
    pub fn chunk_keys(&self, node: &Node) -> Result<ChunkKeys> {
        let description = self.description(node)?;
        let keys = if self.format == Format::N5 {
            n5::chunk_keys(description)
        } else {
            zarr::chunk_keys(description, self.format, node)
        };
        keys.map_err(|cause| cause.about(node))
    }

    /// Opens the array that this document describes.
    ///
    /// # Errors
    /// If this is a group, or the metadata is malformed or unsupported.
    pub fn open(&self, node: &Node) -> Result<Arc<dyn Array>> {
        let description = self.description(node)?;
        self.check_understood(node)?;
        crate::foreign::check_attributes(node, &self.attributes)?;
        let about_node = |cause: Error| cause.about(node);
        if self.format == Format::N5 {
            Ok(Arc::new(n5::open(description, node).map_err(about_node)?))
        } else {
            Ok(Arc::new(zarr::open(description, self.format, node).map_err(about_node)?))
        }
    }

    fn description(&self, node: &Node) -> Result<&Value> {
        self.array.as_ref().ok_or_else(|| error!(Input, "{node} is a group, where an array is expected"))
    }
}

/// Whether reading `zarr.json` failed only because a server answers "forbidden" for files that it does not have.
fn is_zarr2_on_guarded_server(node: &Node, cause: &Error) -> bool {
    cause.kind() == ErrorKind::Io && node.local_path().is_none() && node.child(".zattrs").is_visible()
}
