//! Coordinates in the attributes that tools wrote before OME-Zarr.

use super::axes::{kind_of_name, rename_axes};
use super::ome::unit_name;
use crate::array::{Document, Format};
use crate::json;
use crate::store::Node;
use segtools_grid::{Axis, AxisKind};
use serde_json::Value;

/// One convention's description, in the array's order, of every axis or only the spatial ones.
struct Coordinates {
    scale: Vec<f64>,
    origin: Vec<f64>,
    units: Vec<String>,
    names: Vec<String>,
}

impl Coordinates {
    /// Tries each convention. `factors` say how much the array is downsampled along each axis, if at all.
    fn find(attributes: &Value, factors: &[f64], is_n5: bool) -> Option<Self> {
        corner_convention(attributes, factors, is_n5)
            .or_else(|| transform_convention(attributes, is_n5))
            .or_else(|| viewer_convention(attributes, factors))
    }

    fn reversed(mut self) -> Self {
        self.scale.reverse();
        self.origin.reverse();
        self.units.reverse();
        self.names.reverse();
        self
    }

    /// Returns false if they do not suit the axes.
    fn apply(&self, axes: &mut Vec<Axis>) -> bool {
        if self.names.len() == axes.len() && self.names.iter().all(|name| kind_of_name(name).is_some()) {
            *axes = rename_axes(axes, &self.names);
        }
        let is_for_all = self.scale.len() == axes.len();
        let described: Vec<_> = axes.iter_mut().filter(|axis| is_for_all || axis.kind == AxisKind::Space).collect();
        if described.len() != self.scale.len() || self.origin.len() != self.scale.len() {
            return false;
        }
        for (index, axis) in described.into_iter().enumerate() {
            if axis.kind != AxisKind::Channel {
                axis.scale = self.scale[index];
                axis.origin = self.origin[index];
                axis.unit = self.units.get(index).and_then(|unit| unit_name(unit));
            }
        }
        true
    }
}

/// A unit for each of `count` axes, from a list or from one for all.
fn units(value: &Value, count: usize) -> Vec<String> {
    match value.as_str() {
        Some(unit) => vec![unit.to_owned(); count],
        None => json::texts(value).unwrap_or_default(),
    }
}

/// `voxel_size` or `resolution`, and `offset`, which is the first voxel's corner: funlib, daisy and Neuroglancer.
fn corner_convention(attributes: &Value, factors: &[f64], is_n5: bool) -> Option<Coordinates> {
    let size = json::numbers(attributes.get("voxel_size").unwrap_or(&attributes["resolution"]));
    let corner = json::numbers(&attributes["offset"]);
    let rank = size.as_ref().or(corner.as_ref())?.len();
    let scale = downsampled(&size.unwrap_or_else(|| vec![1.0; rank]), factors);
    let mut origin = corner.unwrap_or_else(|| vec![0.0; rank]);
    for (origin, scale) in origin.iter_mut().zip(&scale) {
        *origin += scale / 2.0;
    }
    let units = units(attributes.get("units").unwrap_or(&attributes["unit"]), rank);
    let names = json::texts(&attributes["axes"]).unwrap_or_default();
    let coordinates = Coordinates { scale, origin, units, names };
    Some(if is_n5 { coordinates.reversed() } else { coordinates })
}

/// COSEM's `transform`, which describes its own level in C order.
fn transform_convention(attributes: &Value, is_n5: bool) -> Option<Coordinates> {
    let transform = &attributes["transform"];
    let scale = json::numbers(&transform["scale"])?;
    let origin = json::numbers(&transform["translate"]).unwrap_or_else(|| vec![0.0; scale.len()]);
    let units = units(&transform["units"], scale.len());
    let names = json::texts(&transform["axes"]).unwrap_or_default();
    let is_x_first = transform["ordering"] == "F" || (is_n5 && names.first().is_some_and(|name| name == "x"));
    let coordinates = Coordinates { scale, origin, units, names };
    Some(if is_x_first { coordinates.reversed() } else { coordinates })
}

/// N5 Viewer's `pixelResolution`, which describes the finest level, x first.
fn viewer_convention(attributes: &Value, factors: &[f64]) -> Option<Coordinates> {
    let resolution = &attributes["pixelResolution"];
    let finest = json::numbers(resolution).or_else(|| json::numbers(&resolution["dimensions"]))?;
    let scale = downsampled(&finest, factors);
    let origin = scale.iter().zip(&finest).map(|(scale, finest)| (scale - finest) / 2.0).collect();
    let units = units(&resolution["unit"], scale.len());
    Some(Coordinates { scale, origin, units, names: Vec::new() }.reversed())
}

fn downsampled(finest: &[f64], factors: &[f64]) -> Vec<f64> {
    finest.iter().enumerate().map(|(axis, size)| size * factors.get(axis).unwrap_or(&1.0)).collect()
}

/// Gives axes the coordinates in the array's attributes, or else in its group's.
pub(super) fn place(node: &Node, document: &Document, axes: &mut Vec<Axis>, warnings: &mut Vec<String>) {
    let is_n5 = document.format == Format::N5;
    let factors = json::numbers(&document.attributes["downsamplingFactors"]);
    let coordinates = Coordinates::find(&document.attributes, factors.as_deref().unwrap_or_default(), is_n5)
        .or_else(|| find_in_group(node, factors, is_n5, warnings));
    if let Some(coordinates) = coordinates
        && !coordinates.apply(axes)
    {
        warnings.push(format!("the voxel size in the attributes of {node} does not suit its axes; pass --voxel-size"));
    }
}

/// The coordinates of an array named `s0`, `s1` and so on, from those that its group gives for the finest level.
fn find_in_group(
    array: &Node,
    own_factors: Option<Vec<f64>>,
    is_n5: bool,
    warnings: &mut Vec<String>,
) -> Option<Coordinates> {
    let Ok(Some(group)) = Document::read(&array.parent()?) else { return None };
    let attributes = &group.attributes;
    let level: usize = array.name().trim_start_matches('s').parse().unwrap_or(0);
    let factors_by_level = attributes.get("scales").unwrap_or(&attributes["downsamplingFactors"]);
    let factors = own_factors.or_else(|| json::numbers(&factors_by_level[level]));
    let coordinates = Coordinates::find(attributes, factors.as_deref().unwrap_or_default(), is_n5)?;
    if level > 0 && (factors.is_none() || !attributes["transform"].is_null()) {
        warnings
            .push(format!("{array} does not say how it was downsampled, so it has no voxel size; pass --voxel-size"));
        return None;
    }
    Some(coordinates)
}
