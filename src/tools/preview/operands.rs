//! Which volumes a path stands for, where it is a plate, a plate's field, or an image with labels.

use super::PreviewOptions;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::Monitor;
use segtools_volume::array::Document;
use segtools_volume::image::plate::{fields, is_plate};
use segtools_volume::store::{Access, Node};
use std::path::{Path, PathBuf};

/// The volumes to draw.
pub(super) struct Volumes {
    pub input: PathBuf,
    /// What goes under the input, in grey.
    pub image: Option<PathBuf>,
    /// Whether the input is known to be an image, and not ids.
    pub is_image: bool,
    /// Whether the user has named the image, and the input is labels of that.
    pub is_named_by_image: bool,
    /// What the caption says of them.
    pub caption: Vec<String>,
}

impl Volumes {
    /// Just what the user has named.
    pub fn plain(path: &Path, options: &PreviewOptions) -> Self {
        let image = options.image.as_ref().map(|image| image.0.clone());
        Self { input: path.to_owned(), image, is_image: false, is_named_by_image: false, caption: Vec::new() }
    }

    /// The same for a path in storage, where a plate stands for its first field, and a field brings its labels.
    pub fn find(path: &Path, options: &PreviewOptions, access: &Access, monitor: &Monitor) -> Result<Self> {
        let mut volumes = Self::plain(path, options);
        let mut node = Node::at(path, access)?;
        let is_first_field = is_plate(&node);
        if is_first_field {
            let field = first_field(&node, monitor)?;
            volumes.input = path.join(&field);
            node = node.child(&field);
        }
        let field = field_path(&node).filter(|_| is_first_field || is_in_well(&node));
        if let Some(field) = &field {
            volumes.caption.push(format!("field {field}"));
            if let Some(image) = &mut volumes.image
                && Node::at(image, access).is_ok_and(|node| is_plate(&node))
            {
                image.push(field);
            }
        }

        // With another image under it, a field is taken for ids.
        volumes.is_image = field.is_some() && options.image.is_none();
        let labels_name = match &options.labels_name {
            Some(name) => Some(check_name(name, &node)?),
            None if volumes.is_image && !options.asks_for_values() => first_labels(&node, monitor)?,
            None => None,
        };
        if let Some(name) = labels_name {
            let labels = volumes.input.join("labels").join(&name);
            let named = std::mem::replace(&mut volumes.input, labels);
            volumes.is_named_by_image = volumes.image.is_none();
            volumes.image.get_or_insert(named);
            volumes.is_image = false;
            volumes.caption.push(format!("labels {name}"));
        }
        Ok(volumes)
    }
}

fn first_field(plate: &Node, monitor: &Monitor) -> Result<String> {
    let fields = fields(plate, &|warning| monitor.warn(warning))?;
    let first = fields.first().ok_or_else(|| error!(Input, "the plate {plate} has no fields"))?.path();
    if let [_, .., last] = &fields[..] {
        let other = plate.child(&last.path());
        let count = fields.len();
        monitor.note(&format!("drawing {first}, the first of {count} fields; for another, name it, as in {other}"));
    }
    Ok(first)
}

/// The last three parts of a node's path, such as `B/03/0`.
fn field_path(field: &Node) -> Option<String> {
    let well = field.parent()?;
    Some(format!("{}/{}/{}", well.parent()?.name(), well.name(), field.name()))
}

fn is_in_well(node: &Node) -> bool {
    let above = node.parent().and_then(|parent| Document::read(&parent).ok().flatten());
    above.is_some_and(|document| document.ome()["well"].is_object())
}

fn listed_labels(image: &Node) -> Result<Vec<String>> {
    let Some(document) = Document::read(&image.child("labels"))? else { return Ok(Vec::new()) };
    let names = document.ome()["labels"].as_array().into_iter().flatten();
    Ok(names.filter_map(|name| name.as_str().map(str::to_owned)).collect())
}

fn first_labels(field: &Node, monitor: &Monitor) -> Result<Option<String>> {
    let names = listed_labels(field)?;
    if let [first, _, ..] = &names[..] {
        monitor.note(&format!("drawing the labels {first}; --labels-name can be {}", names.join(", ")));
    }
    Ok(names.into_iter().next())
}

fn check_name(name: &str, image: &Node) -> Result<String> {
    // Not every writer lists the labels that it adds.
    if Document::read(&image.child("labels").child(name))?.is_some() {
        return Ok(name.to_owned());
    }
    let names = listed_labels(image)?;
    ensure!(!names.is_empty(), Input, "{image} has no labels; leave out --labels-name");
    Err(error!(Input, "{image} has no labels '{name}'; --labels-name can be {}", names.join(", ")))
}
