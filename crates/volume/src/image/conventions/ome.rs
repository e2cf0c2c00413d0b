//! The axes and coordinates of OME-Zarr 0.1 to 0.6, and of spatialdata's dialect.

use super::systems::{Offer, Systems, is_link};
use super::transform::Mapping;
use crate::array::{Document, Format};
use crate::geometry::{Geometry, Reference, Spacing, StatedAxis, System};
use crate::image::ome::{INDEX_SHAPE_NOTE, Level, Multiscale, SYSTEM_NOTE};
use crate::json;
use segtools_base::Result;
use segtools_grid::AxisKind;
use serde_json::Value;

/// What spatialdata writes where there is no unit.
const NO_UNIT: &str = "unit";

/// Reads a level's geometry in the system with a name, or else in the first.
pub(super) fn read(
    level: &Level,
    wanted: Option<&str>,
    geometry: &mut Geometry,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let image = &level.image;
    let systems = Systems::of(image, warnings)?;
    let offers = systems.offers();
    let chosen = offers.iter().find(|offer| Some(offer.system.name.as_str()) == wanted).or(offers.first());
    let number = chosen.map_or(0, |offer| offer.number);
    let rank = geometry.axes.len();
    let own_axes = systems.axes_of(0)?;
    // Java lists an N5 dataset's axes in N5's own order, and Python in the reverse, which is ours.
    let is_reversed = image.document.format == Format::N5 && own_axes[0]["name"] == "x";
    if is_reversed {
        geometry.axes.reverse();
    }
    name_own_axes(&own_axes, geometry);
    let to_system = |level, number| systems.way_to(number, to_own_system(image, level, rank));
    if has_transforms(image, level.number) {
        let target_axes = if number == 0 { own_axes } else { systems.axes_of(number)? };
        place(to_system(level.number, number), &target_axes, geometry);
        let is_readable =
            |offer: &&Offer| offer.number != number && to_system(level.number, offer.number).fault.is_none();
        geometry.faults.readable_system = offers.iter().find(is_readable).map(|offer| offer.system.name.clone());
        geometry.convention = Some(format!("OME-Zarr {}", image.version()).trim().to_owned());
    }
    if is_reversed {
        geometry.axes.reverse();
    }
    geometry.reference = Reference {
        system: chosen.map(|offer| offer.system.clone()),
        is_placed: number > 0 || offers.len() > 1,
        offered: offers.into_iter().map(|offer| offer.system).collect(),
        ..Reference::default()
    };
    read_notes(image, &mut geometry.reference);
    if geometry.reference.is_placed || geometry.axes.iter().any(|axis| axis.spacing.unit.is_some()) {
        geometry.reference.index_shape = None;
    } else if geometry.reference.index_shape.is_none() && level.number > 0 && geometry.convention.is_some() {
        geometry.reference.index_shape = shape_if_plain(image, &to_system(0, number))?;
    }
    Ok(())
}

fn has_transforms(image: &Multiscale, level: usize) -> bool {
    let is_given =
        |transforms: &Value| !transforms.is_null() && transforms.as_array().is_none_or(|list| !list.is_empty());
    is_given(image.level_transforms(level)) || is_given(&image.entry()["coordinateTransformations"])
}

/// A level's own transformations, without its group's.
pub(crate) fn of_level(image: &Multiscale, level: usize, rank: usize) -> Mapping {
    Mapping::identity(rank).then_all(listed(image.level_transforms(level)))
}

fn to_own_system(image: &Multiscale, level: usize, rank: usize) -> Mapping {
    let of_group = listed(&image.entry()["coordinateTransformations"]).iter().filter(|transform| !is_link(transform));
    of_level(image, level, rank).then_all(of_group)
}

/// A list of transformations, or one that stands in its place.
fn listed(transforms: &Value) -> &[Value] {
    match transforms {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn name_own_axes(listed: &Value, geometry: &mut Geometry) {
    let rank = geometry.axes.len();
    let listed = json::items(listed);
    if listed.len() == rank {
        for (place, axis) in geometry.axes.iter_mut().enumerate() {
            describe(axis, listed, place);
        }
    } else if !listed.is_empty() {
        geometry.faults.axes = Some(format!("the image lists {} axes, but its array has {rank}", listed.len()));
    } else if geometry.axes.iter().all(|axis| axis.name.is_none()) {
        // Before version 0.3, every image has these five.
        geometry.set_names("tczyx".chars().map(|letter| Some(letter.to_string())).collect());
    }
}

/// Takes over one of a system's axes, which is a name or an object with a name, a type and a unit.
fn describe(axis: &mut StatedAxis, listed: &[Value], place: usize) {
    let stated = &listed[place];
    // An axis of a custom type is not spatial, whatever its place.
    let has_channels = listed.iter().any(|axis| axis["type"] == "channel");
    let custom_kind = if has_channels { AxisKind::Time } else { AxisKind::Channel };
    let kind = stated["type"].as_str().filter(|kind| !matches!(*kind, "" | "array"));
    axis.name = json::text(stated).or_else(|| json::text(&stated["name"]));
    axis.kind = kind.map(|kind| serde_json::from_value(kind.into()).unwrap_or(custom_kind));
    axis.spacing.unit = stated["unit"].as_str().filter(|unit| !["", NO_UNIT].contains(unit)).map(str::to_owned);
}

/// Gives each of the array's axes the coordinate that follows from it, and that coordinate's name and unit.
fn place(mapping: Mapping, target_axes: &Value, geometry: &mut Geometry) {
    let target_axes = json::items(target_axes);
    let is_named = target_axes.len() == mapping.rank();
    let mut fault = mapping.fault;
    for (source, axis) in geometry.axes.iter_mut().enumerate() {
        let places =
            Vec::from_iter((0..mapping.coordinates.len()).filter(|&at| mapping.coordinates[at].source == Some(source)));
        let [place] = places[..] else {
            let name = axis.name.as_deref().unwrap_or_default();
            fault.get_or_insert(format!("its coordinate transformations do not give the axis {name} one coordinate"));
            axis.spacing = Spacing { step: Some(f64::NAN), origin: Some(f64::NAN), unit: None };
            continue;
        };
        let coordinate = mapping.coordinates[place];
        if is_named && !coordinate.scale.is_nan() {
            describe(axis, target_axes, place);
        }
        axis.spacing.step = Some(coordinate.scale);
        axis.spacing.origin = Some(coordinate.shift);
    }
    geometry.faults.coordinates = fault.or_else(|| Some("its coordinates are too large".to_owned()));
}

/// Reads what segtools notes of an output's coordinates.
fn read_notes(image: &Multiscale, reference: &mut Reference) {
    let notes = &image.entry()["metadata"];
    reference.index_shape = json::extents(&notes[INDEX_SHAPE_NOTE]);
    let Some(name) = notes[SYSTEM_NOTE].as_str() else { return };
    if reference.system.is_none() {
        let system = System { name: name.to_owned(), id: format!("{}#{name}", image.node) };
        reference.offered = vec![system.clone()];
        reference.system = Some(system);
    }
    reference.is_placed = true;
}

/// The shape of the finest level, if that has no coordinates. A coarser one's scale is then only a ratio.
fn shape_if_plain(image: &Multiscale, finest: &Mapping) -> Result<Option<Vec<u64>>> {
    if !finest.coordinates.iter().all(|coordinate| coordinate.scale == 1.0 && coordinate.shift == 0.0) {
        return Ok(None);
    }
    let node = image.node.child(&image.levels[0]);
    let Some(document) = Document::read(&node)? else { return Ok(None) };
    Ok(Some(document.open(&node)?.layout().shape.clone()))
}
