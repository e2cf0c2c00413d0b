//! OME-Zarr's multiscale images, read leniently.

use super::ancestors::Ancestors;
use super::conventions;
use crate::array::Document;
use crate::json;
use crate::store::Node;
use segtools_base::{Result, bail, error};
use segtools_grid::{Axis, Space};
use segtools_system::paths::stays_inside;
use serde_json::Value;

/// Where an output's free-form `metadata` names the coordinate system that it is in.
pub(crate) const SYSTEM_NOTE: &str = "coordinateSystem";
/// Where it gives that system's name in a scene, in which several images may each have one of the same name.
pub(crate) const SCENE_NOTE: &str = "coordinateSystemInScene";
/// Where an output on an object store names the run that wrote it.
pub const RUN_NOTE: &str = "run";
/// Where it says that its coordinates are only the indices of an array, and gives that array's spatial shape.
pub(crate) const INDEX_SHAPE_NOTE: &str = "indicesOfShape";
/// Where it keeps a rotation of its input that its coordinates leave out.
pub(crate) const ROTATION_NOTE: &str = "unappliedRotation";

/// An image: a group of arrays that hold the same voxels at falling resolution.
#[derive(Clone)]
pub struct Multiscale {
    /// The group.
    pub node: Node,
    /// The group's metadata.
    pub document: Document,
    /// Which of the group's `multiscales` this is.
    pub number: usize,
    /// The path of each level below the group, finest first. There is at least one.
    pub levels: Vec<String>,
}

/// One level of an image.
#[derive(Clone)]
pub struct Level {
    /// The image.
    pub image: Multiscale,
    /// 0 for the finest.
    pub number: usize,
}

impl Multiscale {
    /// The first image that a group's metadata describes, if any.
    ///
    /// # Errors
    /// If its levels are missing or malformed.
    pub fn parse(node: &Node, document: &Document) -> Result<Option<Self>> {
        if document.ome().get("multiscales").is_none() {
            return Ok(None);
        }
        let image = Self::parse_entry(node, document, 0).ok_or_else(|| {
            error!(Input, "{node}: the multiscales metadata has no datasets with paths; repair it, or name an array")
        })?;
        Ok(Some(image))
    }

    fn parse_entry(node: &Node, document: &Document, number: usize) -> Option<Self> {
        let datasets = json::items(&document.ome()["multiscales"][number]["datasets"]);
        let paths = datasets.iter().map(|dataset| json::text(&dataset["path"]).filter(|path| leads_down(path)));
        let levels = paths.collect::<Option<Vec<_>>>().filter(|levels| !levels.is_empty())?;
        Some(Self { node: node.clone(), document: document.clone(), number, levels })
    }

    /// The image at a node, if there is one.
    ///
    /// # Errors
    /// If the metadata cannot be read, or is malformed.
    pub fn at(node: &Node) -> Result<Option<Self>> {
        let Some(document) = Document::read(node)? else { return Ok(None) };
        Self::parse(node, &document)
    }

    /// The level of an image that an array is. Metadata that is forbidden or malformed only gets a warning.
    ///
    /// # Errors
    /// If storage fails otherwise.
    pub fn holding(array: &Node, warnings: &mut Vec<String>) -> Result<Option<Level>> {
        Self::holding_among(array, &Ancestors::of(array), warnings)
    }

    pub(super) fn holding_among(
        array: &Node,
        ancestors: &Ancestors,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Level>> {
        let mut groups = ancestors.groups(warnings).filter_map(Result::transpose);
        let found =
            groups.find(|group| group.as_ref().map_or(true, |group| group.document.ome().get("multiscales").is_some()));
        drop(groups);
        let Some(group) = found.transpose()? else { return Ok(None) };
        if let Err(cause) = Self::parse(&group.node, &group.document) {
            warnings.push(format!("the metadata above {array} is not used: {cause}"));
        }
        let count = json::items(&group.document.ome()["multiscales"]).len();
        let mut images = (0..count).filter_map(|number| Self::parse_entry(&group.node, &group.document, number));
        Ok(images.find_map(|image| {
            let number = image.levels.iter().position(|path| group.node.child(path).is_same(array))?;
            Some(Level { image, number })
        }))
    }

    /// Its entry of `multiscales`.
    pub fn entry(&self) -> &Value {
        &self.document.ome()["multiscales"][self.number]
    }

    /// The version of OME-Zarr that it states, or else an empty string.
    pub fn version(&self) -> &str {
        self.document.ome()["version"].as_str().or(self.entry()["version"].as_str()).unwrap_or_default()
    }

    /// The name of the coordinate system that its levels lead to. It has one from OME-Zarr 0.6 on.
    pub fn own_system(&self) -> Option<String> {
        let systems = self.entry()["coordinateSystems"].as_array()?;
        let output = &self.level_transforms(0)[0]["output"];
        json::text(output).or_else(|| json::text(&output["name"])).or_else(|| json::text(&systems.first()?["name"]))
    }

    /// The description of each channel.
    pub fn channels(&self) -> Vec<Value> {
        let omero = self.document.ome().get("omero").unwrap_or(&self.document.attributes["omero"]);
        json::items(&omero["channels"]).to_vec()
    }

    /// A level's transformations; null if it has none.
    pub fn level_transforms(&self, level: usize) -> &Value {
        &self.entry()["datasets"][level]["coordinateTransformations"]
    }

    /// A level's axes with only its own transformations, and not its group's.
    ///
    /// # Errors
    /// If those do more than scale and shift.
    pub fn own_transform(&self, level: usize, space: &Space) -> Result<Space> {
        let mapping = conventions::ome::of_level(self, level, space.axes().len());
        let is_in_order =
            mapping.coordinates.iter().map(|coordinate| coordinate.source).eq((0..space.axes().len()).map(Some));
        if mapping.fault.is_some() || !is_in_order {
            let cause = mapping.fault.unwrap_or_else(|| "its levels' transformations permute the axes".to_owned());
            bail!(Input, "{}: {cause}; write a new image with `segtools convert`", self.node);
        }
        let axes = space.axes().iter().zip(mapping.coordinates).map(|(axis, coordinate)| Axis {
            scale: coordinate.scale,
            origin: coordinate.shift,
            ..Axis::new(&axis.name, axis.kind, axis.len)
        });
        Vec::from_iter(axes).try_into()
    }
}

/// Whether a relative path leads to something below its folder.
fn leads_down(path: &str) -> bool {
    let stays = path.split('/').all(|part| matches!(part, "" | "."));
    stays_inside(path) && !stays
}
