//! What OME-XML has no place for: an origin, a flip, and axes in another order. Our files keep it in an annotation, so
//! that they align with what they were made from. The record of how they were made goes there too.

use crate::geometry::{Geometry, Reference};
use segtools_grid::{Axis, AxisKind, Space};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const ELEMENT: &str = "SegtoolsCoordinates";
pub(crate) const ATTRIBUTE: &str = "Json";

#[derive(Serialize, Deserialize)]
struct Note {
    /// The spatial ones.
    axes: Vec<Axis>,
    reference: Reference,
    #[serde(default)]
    provenance: Value,
}

pub(crate) fn text(space: &Space, reference: &Reference, provenance: &Value) -> String {
    let axes = space.spatial().map(|(_, axis)| axis.clone()).collect();
    // A named system has no meaning outside OME-Zarr.
    let reference = Reference { system: None, ..reference.clone() };
    serde_json::to_string(&Note { axes, reference, provenance: provenance.clone() }).unwrap_or_default()
}

pub(super) fn provenance(text: &str) -> Value {
    serde_json::from_str(text).map_or(Value::Null, |note: Note| note.provenance)
}

/// Whether the file holds a volume whose z has a length of 1.
pub(super) fn is_of_one_plane(text: &str) -> bool {
    serde_json::from_str(text).is_ok_and(|Note { axes, .. }| axes.len() == 3 && axes[0].len == 1)
}

/// Puts the noted axes in place of the spatial ones, unless another program has changed their lengths or sizes since.
pub(super) fn apply(text: &str, geometry: &mut Geometry) {
    let Ok(Note { mut axes, mut reference, .. }) = serde_json::from_str(text) else { return };
    let own = Vec::from_iter(geometry.axes.iter_mut().filter(|axis| axis.may_be_spatial()));
    // With `--axes` or in a series, a single plane has no axis for z.
    if own.len() == 2 && is_of_one_plane(text) {
        axes.remove(0);
        reference.index_shape = reference.index_shape.and_then(|shape| Some(shape.get(1..)?.to_vec()));
    }
    let is_same = own.len() == axes.len()
        && own.iter().zip(&axes).all(|(own, noted)| {
            let has_size = own.spacing.step.is_none_or(|step| step == noted.scale.abs());
            own.len == noted.len && noted.kind == AxisKind::Space && has_size
        });
    if !is_same {
        return;
    }
    own.into_iter().zip(Geometry::known(&axes).axes).for_each(|(own, noted)| *own = noted);
    let has_coordinates = axes.iter().any(|axis| *axis != Axis::new(&axis.name, axis.kind, axis.len));
    geometry.convention = has_coordinates.then(|| "OME-XML".to_owned());
    geometry.reference = reference;
    geometry.lacks_origin = false;
}
