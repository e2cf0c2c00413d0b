//! Finding the metadata of an array or a group, in any format.

use super::{Array, ChunkKeys, Format, n5, zarr};
use crate::json;
use crate::lanes::fetch_all;
use crate::store::Node;
use segtools_base::{Error, Result, error};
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
        let mut files = MetadataFiles { node, denial: None, fetched: Vec::new() };
        let found = match files.read("zarr.json")? {
            Some(metadata) => Some(Self::from_zarr3(metadata)),
            None => {
                files.fetch_the_others();
                Self::read_zarr2(&mut files)?
            }
        };
        let found = if found.is_some() { found } else { Self::read_n5(&mut files)? };
        let is_telling = |document: &Self| document.array.is_some() || !document.attributes.is_null();
        match files.denial {
            Some(denial) if !found.as_ref().is_some_and(is_telling) => Err(denial),
            _ => Ok(found),
        }
    }

    /// What the user should know about how the metadata at `node` was found.
    pub(crate) fn warnings(&self, node: &Node) -> Vec<String> {
        let mut warnings = node.warnings().to_vec();
        let attributes = node.child(".zattrs");
        let lacks_attributes = self.format == Format::Zarr2 && self.attributes.is_null();
        if lacks_attributes && attributes.stamp().is_err_and(|cause| cause.is_denied()) {
            warnings.push(format!("access to {attributes} is denied, so it is taken not to exist"));
        }
        warnings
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

    fn read_zarr2(files: &mut MetadataFiles) -> Result<Option<Self>> {
        let array = files.read(".zarray")?;
        let attributes = files.read(".zattrs")?;
        let exists = array.is_some() || attributes.is_some() || files.read(".zgroup")?.is_some();
        Ok(exists.then(|| Self::new(Format::Zarr2, array, attributes.unwrap_or_default())))
    }

    fn read_n5(files: &mut MetadataFiles) -> Result<Option<Self>> {
        let Some(attributes) = files.read("attributes.json")? else { return Ok(None) };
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

/// The metadata files of one node. A server that cannot be listed may deny access to those that it does not have, as S3
/// does. Such a denial is put aside, and counts only if no array or attributes are found.
struct MetadataFiles<'a> {
    node: &'a Node,
    denial: Option<Error>,
    /// Those that have been read ahead, with their names.
    fetched: Vec<(&'static str, Result<Option<Value>>)>,
}

impl MetadataFiles<'_> {
    /// Where each would take a request, reads all but `zarr.json` at once. Only those that are asked for can fail.
    fn fetch_the_others(&mut self) {
        if self.node.is_remote() {
            self.fetched = fetch_all(&Document::FILES[1..], |&name| (name, json::read(&self.node.child(name))));
        }
    }

    fn read(&mut self, name: &str) -> Result<Option<Value>> {
        let place = self.fetched.iter().position(|(fetched, _)| *fetched == name);
        match place.map_or_else(|| json::read(&self.node.child(name)), |place| self.fetched.remove(place).1) {
            Err(cause) if cause.is_denied() && self.may_deny_absent_files()? => {
                self.denial.get_or_insert(cause);
                Ok(None)
            }
            other => other,
        }
    }

    fn may_deny_absent_files(&self) -> Result<bool> {
        Ok(self.denial.is_some() || self.node.local_path().is_none() && !self.node.try_list(|_| false)?)
    }
}
