//! Coordinates in the attributes that tools wrote before OME-Zarr.

use super::axes::kind_of_name;
use super::name_axes;
use super::ome::unit_name;
use crate::array::Document;
use crate::json;
use crate::store::Node;
use segtools_grid::{Axis, AxisKind};
use serde_json::Value;

/// One convention's description, in the array's order, of every axis or only the spatial ones.
struct Placement {
    scale: Vec<f64>,
    origin: Vec<f64>,
    units: Vec<String>,
    names: Vec<String>,
}

impl Placement {
    fn reversed_if(mut self, reverse: bool) -> Self {
        if reverse {
            self.scale.reverse();
            self.origin.reverse();
            self.units.reverse();
            self.names.reverse();
        }
        self
    }
}

fn units(value: &Value, count: usize) -> Vec<String> {
    json::texts(value).or_else(|| Some(vec![value.as_str()?.to_owned(); count])).unwrap_or_default()
}

/// `voxel_size` or `resolution`, and `offset`, which is the first voxel's corner: funlib, daisy and Neuroglancer.
fn corner_convention(attributes: &Value, factors: &[f64]) -> Option<Placement> {
    let [size, offset] = [attributes.get("voxel_size").or(attributes.get("resolution")), attributes.get("offset")];
    let offset = offset.and_then(json::numbers);
    let size = size.and_then(json::numbers).or_else(|| Some(vec![1.0; offset.as_ref()?.len()]))?;
    let offset = offset.unwrap_or_else(|| vec![0.0; size.len()]);
    let scale = downsampled(&size, factors);
    let origin = offset.iter().zip(scale.iter().chain([&0.0])).map(|(corner, scale)| corner + scale / 2.0).collect();
    let units = units(attributes.get("units").unwrap_or(&attributes["unit"]), scale.len());
    Some(Placement { scale, origin, units, names: json::texts(&attributes["axes"]).unwrap_or_default() })
}

/// COSEM's `transform`, which describes its own level in C order.
fn transform_convention(attributes: &Value, is_n5: bool) -> Option<Placement> {
    let transform = &attributes["transform"];
    let scale = json::numbers(&transform["scale"])?;
    let origin = json::numbers(&transform["translate"]).unwrap_or_else(|| vec![0.0; scale.len()]);
    let names = json::texts(&transform["axes"]).unwrap_or_default();
    let is_x_first = transform["ordering"] == "F" || is_n5 && names.first().is_some_and(|name| name == "x");
    Some(Placement { units: units(&transform["units"], scale.len()), scale, origin, names }.reversed_if(is_x_first))
}

/// N5 Viewer's `pixelResolution`, which describes the finest level, x first.
fn viewer_convention(attributes: &Value, factors: &[f64]) -> Option<Placement> {
    let resolution = &attributes["pixelResolution"];
    let finest = json::numbers(resolution).or_else(|| json::numbers(&resolution["dimensions"]))?;
    let scale = downsampled(&finest, factors);
    let origin = scale.iter().zip(&finest).map(|(scale, finest)| (scale - finest) / 2.0).collect();
    Some(
        Placement { units: units(&resolution["unit"], scale.len()), scale, origin, names: Vec::new() }
            .reversed_if(true),
    )
}

fn downsampled(finest: &[f64], factors: &[f64]) -> Vec<f64> {
    finest.iter().enumerate().map(|(axis, size)| size * factors.get(axis).unwrap_or(&1.0)).collect()
}

/// Gives axes the coordinates in the array's attributes, or else in its group's.
pub(super) fn place(node: &Node, document: &Document, axes: &mut Vec<Axis>, warnings: &mut Vec<String>) {
    let is_n5 = document.format == crate::array::Format::N5;
    let find = |attributes: &Value, factors: &[f64]| {
        corner_convention(attributes, factors)
            .map(|placement| placement.reversed_if(is_n5))
            .or_else(|| transform_convention(attributes, is_n5))
            .or_else(|| viewer_convention(attributes, factors))
    };
    let factors = json::numbers(&document.attributes["downsamplingFactors"]);
    let placement = find(&document.attributes, factors.as_deref().unwrap_or_default()).or_else(|| {
        let group = Document::read(&node.parent()?).ok()??.attributes;
        let level: usize = node.name().trim_start_matches('s').parse().unwrap_or(0);
        let listed = || json::numbers(&group.get("scales").unwrap_or(&group["downsamplingFactors"])[level]);
        let factors = factors.clone().or_else(listed);
        let placement = find(&group, factors.as_deref().unwrap_or_default())?;
        if level > 0 && (factors.is_none() || !group["transform"].is_null()) {
            warnings.push(format!(
                "{node} does not say how it was downsampled, so it has no voxel size; pass --voxel-size"
            ));
            return None;
        }
        Some(placement)
    });
    if let Some(placement) = placement
        && !apply(placement, axes)
    {
        warnings.push(format!("the voxel size in the attributes of {node} does not suit its axes; pass --voxel-size"));
    }
}

fn apply(Placement { scale, origin, units, names }: Placement, axes: &mut Vec<Axis>) -> bool {
    if names.len() == axes.len() && names.iter().all(|name| kind_of_name(name).is_some()) {
        let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
        *axes = name_axes(&shape, |axis| (Some(names[axis].clone()), None));
    }
    let is_for_all = scale.len() == axes.len();
    let targets: Vec<_> = axes.iter_mut().filter(|axis| is_for_all || axis.kind == AxisKind::Space).collect();
    if targets.len() != scale.len() || origin.len() != scale.len() {
        return false;
    }
    for (place, axis) in targets.into_iter().enumerate().filter(|(_, axis)| axis.kind != AxisKind::Channel) {
        (axis.scale, axis.origin) = (scale[place], origin[place]);
        axis.unit = units.get(place).and_then(|unit| unit_name(unit));
    }
    true
}
