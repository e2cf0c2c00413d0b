//! The attributes that tools wrote before OME-Zarr. They may stand on a group above, and describe its finest level.

use crate::array::{Document, Format};
use crate::geometry::{Faults, Geometry, Spacing, kind_of_name};
use crate::image::ancestors::Ancestors;
use crate::json;
use crate::store::Node;
use segtools_base::Result;
use serde_json::Value;

/// The attributes that are meant to give a voxel size.
const SIZE_KEYS: [&str; 3] = ["voxel_size", "resolution", "pixelResolution"];

/// One convention's description, of every axis or only of some.
struct Coordinates {
    convention: &'static str,
    spacings: Vec<Spacing>,
    names: Vec<String>,
}

impl Coordinates {
    fn new(convention: &'static str, scale: &[f64], origin: &[f64], units: &Value) -> Option<Self> {
        let unit = |axis: usize| json::text(if units.is_array() { &units[axis] } else { units });
        let spacing = |axis| Spacing { step: Some(scale[axis]), origin: Some(origin[axis]), unit: unit(axis) };
        let spacings = (scale.len() == origin.len()).then(|| (0..scale.len()).map(spacing).collect())?;
        Some(Self { convention, spacings, names: Vec::new() })
    }

    fn named(self, names: &Value) -> Self {
        Self { names: json::texts(names).unwrap_or_default(), ..self }
    }

    fn reversed_if(mut self, is_x_first: bool) -> Self {
        if is_x_first {
            self.spacings.reverse();
            self.names.reverse();
        }
        self
    }

    fn put_in(self, geometry: &mut Geometry) {
        if self.names.iter().all(|name| kind_of_name(name).is_some()) {
            geometry.set_names(self.names.into_iter().map(Some).collect());
        }
        geometry.listed = self.spacings;
        geometry.convention = Some(self.convention.to_owned());
    }
}

/// An array, as one of its group's levels.
struct Level {
    /// How much it is downsampled along each axis, where that is stated.
    factors: Option<Vec<f64>>,
    /// The N of its name `sN`, or else 0.
    number: usize,
    is_n5: bool,
    /// Whether it lies in `setupN/timepointN`.
    is_big_data_viewer: bool,
}

pub(super) fn read(
    node: &Node,
    document: &Document,
    ancestors: &Ancestors,
    geometry: &mut Geometry,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let numbered = |node: &Node, stem: &str| node.name().strip_prefix(stem)?.parse::<usize>().ok();
    let folders = ancestors.nodes().iter().zip(["timepoint", "setup"]);
    let mut level = Level {
        factors: json::numbers(&document.attributes["downsamplingFactors"]),
        number: node.name().trim_start_matches('s').parse().unwrap_or(0),
        is_n5: document.format == Format::N5,
        is_big_data_viewer: folders.filter(|(folder, stem)| numbered(folder, stem).is_some()).count() == 2,
    };
    if let Some(coordinates) = level.find(&document.attributes, &mut geometry.faults) {
        coordinates.put_in(geometry);
        return Ok(());
    }
    // The viewers let groups further up describe everything below them.
    let depth = if level.is_n5 || numbered(node, "s").is_some() { usize::MAX } else { 1 };
    let groups = ancestors.read(depth, warnings)?;
    let factors_in =
        |group: &Value| json::numbers(&group.get("scales").unwrap_or(&group["downsamplingFactors"])[level.number]);
    level.factors = level.factors.or_else(|| groups.iter().find_map(|group| factors_in(&group.document.attributes)));
    for group in &groups {
        let attributes = &group.document.attributes;
        let found = match group.is_parent || level.is_big_data_viewer {
            true => level.find(attributes, &mut geometry.faults),
            false => level.pixel_resolution(attributes),
        };
        let Some(coordinates) = found else { continue };
        if level.number > 0 && (level.factors.is_none() || !attributes["transform"].is_null()) {
            geometry.faults.unused_size = Some("it does not say how it was downsampled".to_owned());
            break;
        }
        if !attributes["affineTransform"].is_null() {
            warnings.push(format!("the affineTransform of {} is for display, and is not applied", group.node));
        }
        coordinates.put_in(geometry);
        break;
    }
    Ok(())
}

impl Level {
    /// Tries each convention.
    fn find(&self, attributes: &Value, faults: &mut Faults) -> Option<Coordinates> {
        let found = self
            .big_data_viewer(attributes)
            .or_else(|| self.size_and_corner(attributes))
            .or_else(|| self.transform(attributes))
            .or_else(|| self.pixel_resolution(attributes));
        let has_transform = !attributes["transform"]["scale"].is_null();
        let stated =
            SIZE_KEYS.into_iter().find(|key| !attributes[key].is_null()).or(has_transform.then_some("transform"));
        if found.is_none()
            && let Some(key) = stated
        {
            faults.unused_size = Some(format!("the attribute {key} cannot be read"));
        }
        found
    }

    fn downsampled(&self, finest: &[f64]) -> Vec<f64> {
        let factors = self.factors.iter().flatten().chain(std::iter::repeat(&1.0));
        finest.iter().zip(factors).map(|(size, factor)| size * factor).collect()
    }

    /// A voxel size that describes the finest level, x first, whose first voxel is centred on 0.
    fn centred(&self, convention: &'static str, finest: &[f64], units: &Value) -> Option<Coordinates> {
        let scale = self.downsampled(finest);
        let origin = Vec::from_iter(scale.iter().zip(finest).map(|(scale, finest)| (scale - finest) / 2.0));
        Some(Coordinates::new(convention, &scale, &origin, units)?.reversed_if(true))
    }

    fn big_data_viewer(&self, attributes: &Value) -> Option<Coordinates> {
        let finest = json::numbers(&attributes["resolution"]).filter(|_| self.is_big_data_viewer)?;
        self.centred("BigDataViewer's resolution (the first voxel's centre is 0)", &finest, units_in(attributes))
    }

    /// N5 Viewer's.
    fn pixel_resolution(&self, attributes: &Value) -> Option<Coordinates> {
        let resolution = &attributes["pixelResolution"];
        let finest = json::numbers(resolution).or_else(|| json::numbers(&resolution["dimensions"]))?;
        self.centred("pixelResolution (the first voxel's centre is 0)", &finest, &resolution["unit"])
    }

    /// That of funlib, daisy and Neuroglancer.
    fn size_and_corner(&self, attributes: &Value) -> Option<Coordinates> {
        let stated_size = attributes.get("voxel_size").unwrap_or(&attributes["resolution"]);
        let stated_corner = &attributes["offset"];
        let rank = stated_size.as_array().or(stated_corner.as_array())?.len();
        let scale = self.downsampled(&numbers_or(stated_size, 1.0, rank)?);
        let corner = if stated_corner.is_array() { json::numbers(stated_corner)? } else { vec![0.0; rank] };
        let origin = Vec::from_iter(corner.iter().zip(&scale).map(|(corner, scale)| corner + scale / 2.0));
        let convention = "voxel_size or resolution, and offset (the first voxel's corner)";
        let coordinates = Coordinates::new(convention, &scale, &origin, units_in(attributes))?;
        (corner.len() == rank).then(|| coordinates.named(&attributes["axes"]).reversed_if(self.is_n5))
    }

    /// COSEM's, which describes its own level in C order.
    fn transform(&self, attributes: &Value) -> Option<Coordinates> {
        let transform = &attributes["transform"];
        let scale = json::numbers(&transform["scale"])?;
        let origin = numbers_or(&transform["translate"], 0.0, scale.len())?;
        let is_x_first = transform["ordering"] == "F" || (self.is_n5 && transform["axes"][0] == "x");
        let convention = "transform (translate is the first voxel's centre)";
        let coordinates = Coordinates::new(convention, &scale, &origin, &transform["units"])?;
        Some(coordinates.named(&transform["axes"]).reversed_if(is_x_first))
    }
}

fn units_in(attributes: &Value) -> &Value {
    attributes.get("units").unwrap_or(&attributes["unit"])
}

/// A list of numbers, or a default for each axis if it is missing. `None` if it is malformed.
fn numbers_or(list: &Value, default: f64, rank: usize) -> Option<Vec<f64>> {
    if list.is_null() { Some(vec![default; rank]) } else { json::numbers(list) }
}
