//! OME-Zarr's multiscale metadata, read leniently and in full precision.

use super::name_axes;
use crate::array::{Document, Format};
use crate::json;
use crate::store::Node;
use segtools_base::{Result, bail, ensure, error};
use segtools_grid::{Axis, AxisKind, Space, units};
use serde_json::Value;

/// An image: a group of arrays that hold the same voxels at falling resolution.
#[derive(Clone)]
pub struct Multiscale {
    /// The group.
    pub node: Node,
    /// The group's metadata.
    pub document: Document,
    /// The path of each level below the group, finest first. There is at least one.
    pub levels: Vec<String>,
}

impl Multiscale {
    /// The image that a group's metadata describes, if any.
    ///
    /// # Errors
    /// If its levels are missing or malformed.
    pub fn parse(node: &Node, document: &Document) -> Result<Option<Self>> {
        let Some(entries) = document.ome().get("multiscales") else { return Ok(None) };
        let datasets = json::items(&entries[0]["datasets"]);
        let paths = datasets.iter().map(|dataset| json::text(&dataset["path"]).filter(|path| leads_down(path)));
        let levels = paths.collect::<Option<Vec<_>>>().filter(|levels| !levels.is_empty());
        let levels = levels.ok_or_else(|| {
            error!(Input, "{node}: the multiscales metadata has no datasets with paths; repair it, or name an array")
        })?;
        Ok(Some(Self { node: node.clone(), document: document.clone(), levels }))
    }

    /// The image at a node, if there is one.
    ///
    /// # Errors
    /// If the metadata cannot be read, or is malformed.
    pub fn at(node: &Node) -> Result<Option<Self>> {
        let Some(document) = Document::read(node)? else { return Ok(None) };
        Self::parse(node, &document)
    }

    /// The image that lists an array as a level, and that level.
    ///
    /// # Errors
    /// If the metadata above the array cannot be read, or is malformed.
    pub fn holding(array: &Node) -> Result<Option<(Self, usize)>> {
        for group in std::iter::successors(array.parent(), Node::parent).take(3) {
            let Some(image) = Self::at(&group)? else { continue };
            let level = image.levels.iter().position(|path| group.child(path).to_string() == array.to_string());
            return Ok(level.map(|level| (image, level)));
        }
        Ok(None)
    }

    /// The entry of `multiscales` that is used.
    pub fn entry(&self) -> &Value {
        &self.document.ome()["multiscales"][0]
    }

    /// The description of each channel.
    pub fn channels(&self) -> Vec<Value> {
        let omero = self.document.ome().get("omero").unwrap_or(&self.document.attributes["omero"]);
        json::items(&omero["channels"]).to_vec()
    }

    /// A level's axes with only its own transformations, and not its group's.
    ///
    /// # Errors
    /// If those are malformed.
    pub fn own_transform(&self, level: usize, space: &Space) -> Result<Space> {
        let mut axes: Vec<_> = space.axes().iter().map(|axis| Axis::new(&axis.name, axis.kind, axis.len)).collect();
        for transform in self.level_transforms(level) {
            apply(transform, &mut axes)?;
        }
        axes.try_into()
    }

    fn level_transforms(&self, level: usize) -> &[Value] {
        json::items(&self.entry()["datasets"][level]["coordinateTransformations"])
    }

    /// Gives a level's axes their names, units and coordinates. Returns whether the metadata has coordinates.
    pub(super) fn place(&self, level: usize, axes: &mut Vec<Axis>) -> Result<bool> {
        let entry = self.entry();
        // Java lists an N5 dataset's axes in N5's own order, and Python in the reverse, which is ours.
        let is_reversed = self.document.format == Format::N5 && entry["axes"][0]["name"] == "x";
        if is_reversed {
            axes.reverse();
        }
        let listed = json::items(&entry["axes"]);
        if !listed.is_empty() {
            let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
            *axes = parse_axes(listed, &shape)?;
        }
        let of_level = self.level_transforms(level);
        let of_group = json::items(&entry["coordinateTransformations"]);
        for transform in of_level.iter().chain(of_group) {
            apply(transform, axes)?;
        }
        if is_reversed {
            axes.reverse();
        }
        Ok(!of_level.is_empty() || !of_group.is_empty())
    }
}

/// Whether a relative path leads to something below its folder.
fn leads_down(path: &str) -> bool {
    let leads_up = path.split('/').any(|part| part == "..");
    let stays = path.split('/').all(|part| matches!(part, "" | "."));
    !leads_up && !stays
}

/// The axes that an image lists, each as a name or as an object with a name, a type and a unit.
fn parse_axes(listed: &[Value], shape: &[u64]) -> Result<Vec<Axis>> {
    let rank = shape.len();
    ensure!(listed.len() == rank, Input, "the image lists {} axes, but its array has {rank}; repair it", listed.len());
    // An axis of a custom type is not spatial, whatever its place.
    let has_channels = listed.iter().any(|axis| axis["type"] == "channel");
    let custom_kind = if has_channels { AxisKind::Time } else { AxisKind::Channel };
    let mut axes = name_axes(shape, |axis| {
        let stated = &listed[axis];
        let name = json::text(stated).or_else(|| json::text(&stated["name"]));
        let kind = stated["type"].as_str().map(|kind| serde_json::from_value(kind.into()).unwrap_or(custom_kind));
        (name, kind)
    });
    for (axis, stated) in axes.iter_mut().zip(listed) {
        axis.unit = stated["unit"].as_str().and_then(unit_name);
    }
    Ok(axes)
}

/// The OME-Zarr name of a unit of length, and any other unit as it is.
pub(crate) fn unit_name(spelling: &str) -> Option<String> {
    (!spelling.is_empty()).then(|| units::length_name(spelling).unwrap_or(spelling).to_owned())
}

fn apply(transform: &Value, axes: &mut [Axis]) -> Result<()> {
    let kind = transform["type"].as_str().unwrap_or_default();
    let values = json::numbers(&transform[kind]).filter(|values| values.len() == axes.len());
    match (kind, values) {
        ("identity", _) => {}
        ("scale", Some(factors)) => {
            for (axis, factor) in axes.iter_mut().zip(factors) {
                axis.scale *= factor;
                axis.origin *= factor;
            }
        }
        ("translation", Some(shifts)) => {
            for (axis, shift) in axes.iter_mut().zip(shifts) {
                axis.origin += shift;
            }
        }
        _ => bail!(
            Input,
            "the coordinate transformation {transform} is not a scale or translation of {} axes; repair it",
            axes.len()
        ),
    }
    Ok(())
}
