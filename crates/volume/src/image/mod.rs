//! Finding the array that a path means, with its axes and coordinates.

mod ancestors;
mod conventions;
pub mod ome;
pub mod plate;

use crate::Selection;
use crate::array::{Array, Document, Format};
use crate::formats;
use crate::geometry::Geometry;
use crate::store::Node;
use ancestors::Ancestors;
use conventions::Described;
use ome::{Level, Multiscale};
use segtools_base::{Error, Result, ensure, error};
use serde_json::Value;
use std::sync::Arc;

/// The attribute in which an image or a level records how segtools made it.
pub(crate) const PROVENANCE: &str = "segtools";

/// An array with what is known of its axes. It may have any rank.
#[derive(Clone)]
pub struct Image {
    /// The voxels.
    pub array: Arc<dyn Array>,
    /// Where the array lies.
    pub node: Node,
    /// The array's own metadata, such as its codecs' settings. Null where its files hold that.
    pub description: Value,
    /// What the metadata says of the axes and coordinates.
    pub geometry: Geometry,
    /// The multiscale image that the array is a level of.
    pub multiscale: Option<Multiscale>,
    /// The number of levels that `--level` can choose from.
    pub level_count: usize,
    /// Whether a format other than OME-Zarr says that it holds ids.
    pub(crate) is_segmentation: bool,
    /// OME-Zarr's description of each channel, with its name under `label`.
    pub channels: Vec<Value>,
    /// What it records of how segtools made it, or null.
    pub provenance: Value,
    /// What the user should know about how the metadata was read.
    pub warnings: Vec<String>,
}

impl Image {
    /// An image of one level, with nothing more known of it.
    pub(crate) fn bare(array: Arc<dyn Array>, node: Node, geometry: Geometry) -> Self {
        Self {
            array,
            node,
            description: Value::Null,
            geometry,
            multiscale: None,
            level_count: 1,
            is_segmentation: false,
            channels: Vec::new(),
            provenance: Value::Null,
            warnings: Vec::new(),
        }
    }

    /// An array within a file, with its own attributes and those of the groups above it, from the nearest.
    pub(crate) fn attributed(array: Arc<dyn Array>, node: Node, attributes: Value, above: Vec<Value>) -> Result<Self> {
        let document_of = |attributes| Document::new(array.layout().format, None, attributes);
        let groups = std::iter::successors(node.parent(), Node::parent).zip(above.into_iter().map(document_of));
        let ancestors = Ancestors::known(groups.collect());
        let document = document_of(attributes);
        let shape = &array.layout().shape;
        let described = Described { node: &node, document: &document, ancestors: &ancestors, shape, level: None };
        let mut warnings = Vec::new();
        let geometry = described.read(None, &mut warnings)?;
        Ok(Self { warnings, ..Self::bare(array, node, geometry) })
    }

    /// Opens an array, or a level of an image.
    ///
    /// # Errors
    /// If there is neither at `node`, or the metadata is malformed or unsupported.
    pub fn open(node: &Node, level: usize) -> Result<Self> {
        Self::open_selected(node, &Selection { level, ..Default::default() })
    }

    /// The same, for a selection to be made from. Its `axes` decide the order of a TIFF's, and its
    /// `coordinates` the coordinate system, if the image has that.
    ///
    /// # Errors
    /// As [`Self::open`].
    pub fn open_selected(node: &Node, selection: &Selection) -> Result<Self> {
        let level = selection.level;
        let system = selection.coordinates.as_deref();
        if let Some(image) = formats::open_by_name(node, selection)? {
            return Ok(image);
        }
        let document = match Document::read(node) {
            // A server that cannot be listed denies access to whatever does not exist.
            Err(cause) if cause.is_denied() => {
                return formats::open_by_contents(node, selection, Some(&cause))?.ok_or(cause);
            }
            other => other?,
        };
        let Some(document) = document else {
            if let Some(level) = n5_level(node, level) {
                return Self::open(&level, 0);
            }
            return formats::open_by_contents(node, selection, None)?.ok_or_else(|| not_an_image(node, None));
        };
        if document.array.is_some() {
            ensure!(level == 0, Usage, "{node} is a single array, so it has no level {level}; name its image instead");
            let mut warnings = Vec::new();
            let ancestors = Ancestors::of(node);
            let level = Multiscale::holding_among(node, &ancestors, &mut warnings)?;
            return Self::describe(node.clone(), &ancestors, &document, level, system, warnings);
        }
        if let Some(multiscale) = Multiscale::parse(node, &document)? {
            check_level(node, level, multiscale.levels.len())?;
            let array = node.child(&multiscale.levels[level]);
            let missing =
                || error!(Input, "{node} lists the level {array}, but there is no array; try another --level");
            let document = Document::read(&array)?.ok_or_else(missing)?;
            let ancestors = Ancestors::of(&array);
            let level = Some(Level { image: multiscale, number: level });
            return Self::describe(array, &ancestors, &document, level, system, Vec::new());
        }
        if let Some(level) = n5_level(node, level) {
            return Self::open(&level, 0);
        }
        if document.ome()["plate"].is_object() {
            return Err(plate::not_one_image(node));
        }
        if !document.ome()["bioformats2raw.layout"].is_null() {
            let mut image = Self::open_selected(&node.child("0"), selection)?;
            if Document::read(&node.child("1"))?.is_some() {
                image.warnings.push(format!(
                    "{node} holds several series, of which this reads the first; name another as {}",
                    node.child("1")
                ));
            }
            return Ok(image);
        }
        Err(not_an_image(node, Some(&document)))
    }

    fn describe(
        node: Node,
        ancestors: &Ancestors,
        document: &Document,
        level: Option<Level>,
        system: Option<&str>,
        mut warnings: Vec<String>,
    ) -> Result<Self> {
        let array = document.open(&node)?;
        warnings.extend(document.warnings(&node));
        if let Some(Level { image, .. }) = &level {
            image.document.check_understood(&image.node)?;
        }
        let described =
            Described { node: &node, document, ancestors, shape: &array.layout().shape, level: level.as_ref() };
        let geometry = described.read(system, &mut warnings)?;
        let multiscale = level.map(|level| level.image);
        let channels = multiscale.as_ref().map(Multiscale::channels).unwrap_or_default();
        let description = document.array.clone().unwrap_or_default();
        let level_count = multiscale.as_ref().map_or(1, |multiscale| multiscale.levels.len());
        // A level that was added later has a record of its own.
        let of_image = || multiscale.as_ref()?.document.attributes.get(PROVENANCE);
        let provenance = document.attributes.get(PROVENANCE).or_else(of_image).cloned().unwrap_or_default();
        Ok(Self {
            description,
            multiscale,
            level_count,
            channels,
            provenance,
            warnings,
            ..Self::bare(array, node, geometry)
        })
    }

    /// The image's group, or else the array.
    pub fn root(&self) -> &Node {
        self.multiscale.as_ref().map_or(&self.node, |multiscale| &multiscale.node)
    }

    /// Whether the metadata says that this is a label image.
    pub fn is_labels(&self) -> bool {
        self.multiscale.as_ref().map_or(self.is_segmentation, |multiscale| {
            let is_under_labels = multiscale.node.parent().is_some_and(|parent| parent.name() == "labels");
            !multiscale.document.ome()["image-label"].is_null()
                || is_under_labels && !self.array.layout().dtype.is_float()
        })
    }

    /// The name of each channel, empty where it has none.
    pub fn channel_names(&self) -> Vec<String> {
        self.channels.iter().map(|channel| crate::json::text(&channel["label"]).unwrap_or_default()).collect()
    }

    /// The Zarr version that an output made from this image has by default.
    pub fn zarr_format(&self) -> u8 {
        if self.array.layout().format == Format::Zarr2 { 2 } else { 3 }
    }
}

/// Fails unless an image with `count` levels has a level.
pub(crate) fn check_level(image: &Node, level: usize, count: usize) -> Result<()> {
    let last = count.saturating_sub(1);
    ensure!(level <= last, Usage, "{image} has no level {level}; --level can be 0 to {last}");
    Ok(())
}

/// A channel as OME-Zarr describes it. An empty name is none.
pub(crate) fn describe_channel(name: &str, colour: Option<String>) -> Value {
    let label = (!name.is_empty()).then(|| ("label", name.to_owned()));
    Value::from_iter(label.into_iter().chain(colour.map(|colour| ("color", colour))))
}

/// A level of an N5 multiscale group, which is just a folder of datasets named `s0`, `s1` and so on.
fn n5_level(group: &Node, level: usize) -> Option<Node> {
    let first = Document::read(&group.child("s0")).ok()??;
    (first.format == Format::N5 && first.array.is_some()).then(|| group.child(&format!("s{level}")))
}

/// Says what is at a node that is no array or image, and lists those below it.
fn not_an_image(node: &Node, group: Option<&Document>) -> Error {
    if let Some(error) = crate::foreign::explain(node).filter(|_| group.is_none()) {
        return error;
    }
    let mut found = Vec::new();
    find_images(node, "", &mut 500, &mut found);
    let is_absent = match node.local_path() {
        Some(path) => !path.exists(),
        None => group.is_none() && node.entries(1).is_ok_and(|entries| entries.is_empty()),
    };
    let what = match group {
        Some(_) => "is a group, not an array or image",
        None if is_absent => return error!(Input, "{node} does not exist (no such array or image); check the path"),
        None => "is not a Zarr array or image (it has no zarr.json, .zarray or .zgroup)",
    };
    match found.len() {
        0 => error!(Input, "{node} {what}, and holds none; check the path"),
        count => {
            found.truncate(30);
            let more = if count > found.len() { "\n  ..." } else { "" };
            error!(Input, "{node} {what}; name one of those under it:\n  {}{more}", found.join("\n  "))
        }
    }
}

/// Collects the arrays and images below a folder, looking into at most `budget` folders.
fn find_images(root: &Node, below: &str, budget: &mut usize, found: &mut Vec<String>) {
    for entry in root.child(below).entries(200).unwrap_or_default().iter().filter(|entry| entry.is_folder) {
        if *budget == 0 {
            return;
        }
        *budget -= 1;
        let path = format!("{below}{}", entry.name);
        match Document::read(&root.child(&path)).ok().flatten() {
            Some(document) if document.array.is_some() => found.push(format!("{path} (array)")),
            Some(document) if document.ome()["multiscales"].is_array() => found.push(format!("{path} (image)")),
            _ if path.matches('/').count() < 4 => find_images(root, &(path + "/"), budget, found),
            _ => {}
        }
    }
}
