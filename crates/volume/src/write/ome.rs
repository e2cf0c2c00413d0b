//! The OME-Zarr metadata of images.

use super::ArraySpec;
use super::metadata::{edit_group, edit_recorded_group, write_array};
use crate::acquisition::{Acquisition, Well};
use crate::geometry::Reference;
use crate::image::ome::{INDEX_SHAPE_NOTE, ROTATION_NOTE, RUN_NOTE, SCENE_NOTE, SYSTEM_NOTE};
use crate::image::plate::Field;
use crate::json;
use crate::store::Node;
use rayon::prelude::*;
use segtools_base::Result;
use segtools_grid::{Axis, AxisKind, DataType, Space};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

/// The first version with named coordinate systems.
pub const VERSION_WITH_SYSTEMS: &str = "0.6";
/// The system that levels lead to where a flip follows.
const UNFLIPPED_SYSTEM: &str = "unflipped";

/// What an image is, beside its levels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageKind {
    /// Whether it holds labels.
    pub is_labels: bool,
    /// Whether it lies under the `labels/` of the image that it labels.
    pub has_source: bool,
    /// The `colors` and `properties` of its labels, if any.
    pub label_notes: Vec<(String, Value)>,
    /// OME-Zarr's description of each channel.
    pub channels: Vec<Value>,
    /// What its coordinates count from.
    pub reference: Reference,
    /// The name of its coordinate system, if it is to be OME-Zarr 0.6.
    pub system: Option<String>,
    /// A name for the run that writes it, where nothing else would tell its metadata from another run's.
    pub run: Option<String>,
    /// The record of how it was made, or null.
    pub provenance: Value,
}

impl ImageKind {
    /// A label image.
    pub fn labels() -> Self {
        Self { is_labels: true, ..Self::default() }
    }
}

/// The entry of `datasets` for a level. In OME-Zarr 0.6 it names the system that it leads to.
pub fn dataset(path: &str, space: &Space, system: Option<&str>) -> Value {
    let scale: Vec<f64> = space.axes().iter().map(|axis| axis.scale).collect();
    let translation: Vec<f64> = space.axes().iter().map(|axis| axis.origin).collect();
    let mut transforms =
        json!([{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]);
    if let Some(name) = system {
        transforms = json!([{
            "type": "sequence",
            "input": {"path": path},
            "output": {"name": name},
            "transformations": transforms,
        }]);
    }
    json!({"path": path, "coordinateTransformations": transforms})
}

/// The entry of `multiscales` for levels that are named `0`, `1` and so on.
fn multiscale(name: &str, finest: &Space, levels: &[ArraySpec], kind: &ImageKind) -> Value {
    // The levels' scales must grow, which negative ones do not. So several share one flip, which comes after them.
    let is_flipped = levels.len() > 1 && finest.axes().iter().any(|axis| axis.scale < 0.0);
    let system = kind.system.as_deref();
    let own_system = system.map(|name| if is_flipped { UNFLIPPED_SYSTEM } else { name });
    let describe_level = |(number, level): (usize, &ArraySpec)| {
        let space = if is_flipped { unflipped(&level.space) } else { level.space.clone() };
        dataset(&number.to_string(), &space, own_system)
    };
    let axes = Vec::from_iter(finest.axes().iter().map(describe_axis));
    let mut entry = json!({"name": name});
    match system {
        None => entry["axes"] = axes.into(),
        Some(name) => {
            let names = [name].into_iter().chain(is_flipped.then_some(UNFLIPPED_SYSTEM));
            entry["coordinateSystems"] = names.map(|name| json!({"name": name, "axes": axes})).collect();
        }
    }
    entry["datasets"] = levels.iter().enumerate().map(describe_level).collect();
    if is_flipped {
        let mut flip =
            json!({"type": "scale", "scale": Vec::from_iter(finest.axes().iter().map(|axis| axis.scale.signum()))});
        if let Some(name) = system {
            flip["input"] = json!({"name": UNFLIPPED_SYSTEM});
            flip["output"] = json!({"name": name});
        }
        entry["coordinateTransformations"] = json!([flip]);
    }
    let mut notes = notes(&kind.reference);
    notes.extend(kind.run.as_ref().map(|run| (RUN_NOTE.to_owned(), json!(run))));
    if !notes.is_empty() {
        entry["metadata"] = notes.into();
    }
    entry
}

/// The same axes, with the coordinates of the flipped ones negated.
fn unflipped(space: &Space) -> Space {
    let mut space = space.clone();
    for slot in 0..5 {
        space.edit(slot, |axis| {
            if axis.scale < 0.0 {
                axis.scale = -axis.scale;
                axis.origin = 0.0 - axis.origin;
            }
        });
    }
    space
}

/// What a later run must know to align the image with another, and OME-Zarr has no field for.
fn notes(reference: &Reference) -> Map<String, Value> {
    let system = reference.system.as_ref().map(|system| (SYSTEM_NOTE.to_owned(), json!(system.name)));
    let shape = reference.index_shape.as_ref().map(|shape| (INDEX_SHAPE_NOTE.to_owned(), json!(shape)));
    let in_scene = reference.system.as_ref().and_then(|system| system.in_scene.as_ref());
    let in_scene = in_scene.map(|name| (SCENE_NOTE.to_owned(), json!(name)));
    let rotation = reference.rotation.as_ref().map(|rotation| (ROTATION_NOTE.to_owned(), json!(rotation)));
    system.into_iter().chain(in_scene).chain(shape).chain(rotation).collect()
}

/// Writes the metadata of an image's levels, named `0`, `1` and so on, and last that of the image.
///
/// # Errors
/// If storage fails.
pub fn write_image(node: &Node, name: &str, levels: &[ArraySpec], kind: &ImageKind) -> Result<()> {
    for (level, spec) in levels.iter().enumerate() {
        write_array(&node.child(&level.to_string()), spec, true)?;
    }
    let Some(finest) = levels.first() else { return Ok(()) };
    let entry = with_version(multiscale(name, &finest.space, levels, kind), finest.zarr_format);
    edit_recorded_group(node, finest.zarr_format, &kind.provenance, |ome| {
        if kind.system.is_some() {
            ome["version"] = VERSION_WITH_SYSTEMS.into();
        }
        ome["multiscales"] = json!([entry]);
        if kind.is_labels {
            ome["image-label"] = describe_labels(kind, finest.zarr_format);
        }
        if !kind.channels.is_empty() {
            let channels: Vec<Value> =
                kind.channels.iter().map(|given| describe_channel(given, finest.dtype)).collect();
            ome["omero"] = json!({"channels": channels});
        }
    })
}

/// Writes the metadata of a plate's wells and rows, and last that of the plate.
///
/// # Errors
/// If storage fails.
pub fn write_plate(
    node: &Node,
    name: &str,
    plate: &Acquisition,
    fields: &[Field],
    zarr_format: u8,
    run: Option<&str>,
) -> Result<()> {
    let wells = Vec::from_iter(fields.chunk_by(|a, b| a.well == b.well));
    let write_well = |fields: &&[Field]| {
        let images = Vec::from_iter(fields.iter().map(|field| json!({"path": field.name})));
        let description = with_version(json!({"images": images}), zarr_format);
        edit_group(&node.child(&fields[0].well), zarr_format, |ome| ome["well"] = description)
    };
    wells.par_iter().try_for_each(write_well)?;
    for row in BTreeSet::from_iter(plate.wells().map(|well| well.row_name())) {
        edit_group(&node.child(&row), zarr_format, |_| {})?;
    }
    let last = plate.last_well();
    let rows = (0..=last.row).map(|row| json!({"name": Well { row, ..last }.row_name()}));
    let columns = (0..=last.column).map(|column| json!({"name": Well { column, ..last }.column_name()}));
    let describe = |well: Well| json!({"path": well.to_string(), "rowIndex": well.row, "columnIndex": well.column});
    let description = json!({
        "version": "0.5",
        "name": name,
        "rows": Vec::from_iter(rows),
        "columns": Vec::from_iter(columns),
        "wells": Vec::from_iter(plate.wells().map(describe)),
        "field_count": wells.iter().map(|fields| fields.len()).max(),
    });
    edit_group(node, zarr_format, |ome| {
        ome["plate"] = with_version(description, zarr_format);
        if let Some(run) = run {
            ome[RUN_NOTE] = run.into();
        }
    })
}

/// OME-Zarr 0.4, which goes with Zarr v2, states its version in each object. 0.5 states it once, and in a plate.
fn with_version(mut object: Value, zarr_format: u8) -> Value {
    if zarr_format == 2 {
        object["version"] = json!("0.4");
    }
    object
}

fn describe_axis(axis: &Axis) -> Value {
    let mut description = json!({"name": axis.name, "type": axis.kind});
    if axis.kind != AxisKind::Channel
        && let Some(unit) = &axis.unit
    {
        description["unit"] = json!(unit);
    }
    description
}

fn describe_labels(kind: &ImageKind, zarr_format: u8) -> Value {
    let source = if kind.has_source { json!({"source": {"image": "../../"}}) } else { json!({}) };
    let mut description = with_version(source, zarr_format);
    for (name, notes) in &kind.label_notes {
        description[name] = notes.clone();
    }
    description
}

/// A channel's description, with the colour and window that OME-Zarr demands.
fn describe_channel(given: &Value, dtype: DataType) -> Value {
    let mut channel = if given.is_object() { given.clone() } else { json!({}) };
    channel["color"] = colour(&given["color"]).into();
    let top = if dtype.is_float() { 1.0 } else { dtype.max_id() as f64 };
    let bound = |key: &str, default: f64| {
        let number = json::text(&given["window"][key]).and_then(|text| text.parse::<f64>().ok());
        number.filter(|number| number.is_finite()).unwrap_or(default)
    };
    channel["window"] = json!({
        "min": bound("min", 0.0),
        "max": bound("max", top),
        "start": bound("start", 0.0),
        "end": bound("end", top),
    });
    channel
}

/// Six hexadecimal digits. Some writers put `#` before them, or an opacity after.
fn colour(given: &Value) -> &str {
    let digits = given.as_str().and_then(|colour| colour.trim_start_matches('#').get(..6));
    digits.filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())).unwrap_or("FFFFFF")
}
