//! High-content screening plates.

use crate::array::Document;
use crate::json;
use crate::store::Node;
use segtools_base::{Result, ensure, error};
use serde_json::Value;

/// One image of a plate.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its well's path, such as `B/03`.
    pub well: String,
    /// Its path in the well, such as `0`.
    pub name: String,
}

impl Field {
    /// Its path in the plate.
    pub fn path(&self) -> String {
        format!("{}/{}", self.well, self.name)
    }
}

/// Whether there is a plate at a node. What cannot be read is none, and fails when it is opened as an image.
pub fn is_plate(node: &Node) -> bool {
    Document::read(node).ok().flatten().is_some_and(|document| document.ome()["plate"].is_object())
}

/// Every field of a plate, in the order of its metadata. There is at least one.
///
/// # Errors
/// If this is no plate, or a well that it lists is missing.
pub fn fields(plate: &Node) -> Result<Vec<Field>> {
    let paths = |group: &Node, kind: &str, list: &str| {
        let path = |entry: &Value| json::text(&entry["path"]).filter(|path| !path.split('/').any(|part| part == ".."));
        let listed = Document::read(group)?
            .and_then(|document| document.ome()[kind][list].as_array()?.iter().map(path).collect::<Option<Vec<_>>>());
        listed.ok_or_else(|| error!(Input, "{group} is not an HCS {kind}; --labels-name and --out-name are for plates"))
    };
    let mut fields = Vec::new();
    for well in paths(plate, "plate", "wells")? {
        fields.extend(
            paths(&plate.child(&well), "well", "images")?.into_iter().map(|name| Field { well: well.clone(), name }),
        );
    }
    ensure!(!fields.is_empty(), Input, "the plate {plate} has no fields");
    Ok(fields)
}
