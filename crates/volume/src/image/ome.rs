//! OME-Zarr's multiscale metadata, read leniently and in full precision.

use super::name_axes;
use crate::array::{Document, Format};
use crate::json;
use crate::store::Node;
use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, AxisKind, units};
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
        let Some(entry) = document.ome().get("multiscales") else { return Ok(None) };
        let inside = |path: &String| {
            !path.split('/').any(|part| part == "..") && node.child(path).to_string() != node.to_string()
        };
        let paths = json::items(&entry[0]["datasets"]).iter().map(|level| json::text(&level["path"]).filter(inside));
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
        Document::read(node)?.map_or(Ok(None), |document| Self::parse(node, &document))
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
    pub fn own_transform(&self, level: usize, space: &segtools_grid::Space) -> Result<segtools_grid::Space> {
        let mut axes = Vec::from_iter(space.axes().iter().map(|axis| Axis::new(&axis.name, axis.kind, axis.len)));
        json::items(&self.entry()["datasets"][level]["coordinateTransformations"])
            .iter()
            .try_for_each(|transform| apply(transform, &mut axes))?;
        axes.try_into()
    }

    /// Gives a level's axes their names, units and coordinates. Returns whether the metadata has coordinates.
    pub(super) fn place(&self, level: usize, axes: &mut Vec<Axis>) -> Result<bool> {
        let (entry, rank) = (self.entry(), axes.len());
        let listed = json::items(&entry["axes"]);
        // Java lists an N5 dataset's axes in N5's own order, and Python in the reverse, which is ours.
        let is_reversed = self.document.format == Format::N5 && entry["axes"][0]["name"] == "x";
        if !listed.is_empty() {
            ensure!(
                listed.len() == rank,
                Input,
                "the image lists {} axes, but its array has {rank}; repair it",
                listed.len()
            );
            let mut shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
            if is_reversed {
                shape.reverse();
            }
            *axes = name_axes(&shape, |axis| {
                let kind = listed[axis]["type"].as_str().and_then(|kind| serde_json::from_value(kind.into()).ok());
                // An axis of a custom type is not spatial, whatever its place.
                let custom = listed[axis]["type"].is_string().then(|| {
                    if listed.iter().any(|other| other["type"] == "channel") {
                        AxisKind::Time
                    } else {
                        AxisKind::Channel
                    }
                });
                (json::text(&listed[axis]).or_else(|| json::text(&listed[axis]["name"])), kind.or(custom))
            });
            for (axis, listed) in axes.iter_mut().zip(listed) {
                axis.unit = listed["unit"].as_str().and_then(unit_name);
            }
        }
        let lists = [&entry["datasets"][level], entry].map(|holder| json::items(&holder["coordinateTransformations"]));
        for transform in lists.into_iter().flatten() {
            apply(transform, axes)?;
        }
        if is_reversed {
            axes.reverse();
        }
        Ok(!lists[0].is_empty() || !lists[1].is_empty())
    }
}

/// The OME-Zarr name of a unit of length, and any other unit as it is.
pub(crate) fn unit_name(spelling: &str) -> Option<String> {
    (!spelling.is_empty()).then(|| units::length_name(spelling).unwrap_or(spelling).to_owned())
}

fn apply(transform: &Value, axes: &mut [Axis]) -> Result<()> {
    let kind = transform["type"].as_str().unwrap_or_default();
    match (kind, json::numbers(&transform[kind]).filter(|values| values.len() == axes.len())) {
        ("identity", _) => {}
        ("scale", Some(factors)) => {
            for (axis, factor) in axes.iter_mut().zip(factors) {
                axis.scale *= factor;
                axis.origin *= factor;
            }
        }
        ("translation", Some(shifts)) => axes.iter_mut().zip(shifts).for_each(|(axis, shift)| axis.origin += shift),
        _ => {
            return Err(error!(
                Input,
                "the coordinate transformation {transform} is not a scale or translation of {} axes; repair it",
                axes.len()
            ));
        }
    }
    Ok(())
}
