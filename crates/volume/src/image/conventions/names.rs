//! The names and kinds of axes, as an array's own metadata gives them.

use crate::array::{Document, Format};
use crate::geometry::Geometry;
use crate::json;
use serde_json::Value;

pub(super) fn read(document: &Document, geometry: &mut Geometry) {
    let attributes = &document.attributes;
    let n5_names = match document.format {
        Format::N5 => json::items(&attributes["axes"]).iter().rev().cloned().collect(),
        _ => Value::Null,
    };
    let zarr3_names = document.array.as_ref().map_or(&Value::Null, |array| &array["dimension_names"]);
    let of_tools = ["_ARRAY_DIMENSIONS", "axis_names", "DIMENSION_LABELS"].map(|key| &attributes[key]);
    for listed in [&n5_names, zarr3_names].into_iter().chain(of_tools) {
        let names = Vec::from_iter(json::items(listed).iter().map(json::text));
        if names.iter().any(Option::is_some) && geometry.set_names(names) {
            break;
        }
    }
    // funlib says here what each axis measures.
    let types = json::items(&attributes["types"]);
    if types.len() == geometry.axes.len() {
        for (axis, stated) in geometry.axes.iter_mut().zip(types) {
            axis.kind = serde_json::from_value(stated.clone()).ok();
        }
    }
}
