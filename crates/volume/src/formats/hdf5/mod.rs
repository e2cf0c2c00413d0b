//! HDF5, and netCDF-4, which is HDF5 with named dimensions.

pub(super) mod attributes;
mod chunked;
pub(super) mod dataset;
mod dimensions;
mod file;
mod filters;
mod index;
mod page;
mod trees;

use super::{FileFormat, Place};
use crate::image::Image;
use hdf5_reader::Dataset;
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::LinkTarget;
use rustc_hash::FxHashSet;
use segtools_base::text::join;
use segtools_base::{Error, Result, error};
use segtools_system::shell;
use serde_json::Value;
use std::collections::VecDeque;

pub(super) use file::File;

pub(super) const FORMAT: FileFormat = FileFormat {
    name: "HDF5",
    endings: &[".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4"],
    is_recognised: Some(file::has_signature),
    has_paths: true,
    open,
};

/// The most datasets that a message lists.
const MOST_LISTED: usize = 30;

/// A dataset that was found below a group.
struct Found {
    /// From the top of the file.
    path: Vec<String>,
    dataset: Dataset,
}

impl Found {
    fn is_volume(&self) -> bool {
        // netCDF gives each cell's two edges in a variable of rank 2.
        let is_bounds = self.dataset.name().ends_with("_bnds") || self.dataset.name().ends_with("_bounds");
        let has_planes = self.dataset.ndim() >= 2 && !self.dataset.shape().contains(&0);
        has_planes && dataset::element_type(self.dataset.dtype()).is_some() && !is_bounds
    }

    fn describe(&self, file: &File) -> String {
        let datatype = self.dataset.dtype();
        let contents = dataset::element_type(datatype)
            .map_or_else(|| dataset::other_contents(datatype).to_owned(), |element| element.dtype.to_string());
        let path = shell::quote(&file.node().child(&self.path.join("/")).to_string());
        format!("\n  {path} ({contents}, shape [{}])", join(self.dataset.shape(), ", "))
    }
}

pub(super) fn open(place: &Place, _level: usize) -> Result<Image> {
    let file = File::open(&place.file)?;
    let found = find(&file, &place.inside)?;
    let node = file.node().child(&found.path.join("/"));
    let array = dataset::open(&file, &found.dataset, &node)?;
    let above =
        (0..found.path.len()).rev().map(|depth| file.parse(|| file.parser.group(&found.path[..depth].join("/"))));
    let groups = above.collect::<Result<Vec<_>>>()?;
    let of_groups =
        file.parse(|| groups.iter().map(|group| Ok(attributes::to_json(&group.attributes()?))).collect())?;
    let mut own = file.parse(|| Ok(attributes::to_json(&found.dataset.attributes())))?;
    let scales = dimensions::scales(&file, &found.dataset, &groups)?;
    if own["DIMENSION_LABELS"].is_null() && !scales.is_empty() {
        own["_ARRAY_DIMENSIONS"] = scales.iter().map(|scale| Value::from(scale.as_ref().map(Dataset::name))).collect();
    }
    let mut image = Image::attributed(array, node, own, of_groups)?;
    dimensions::read_coordinates(&file, &scales, &mut image.geometry)?;
    image.channels = dimensions::channels(&file, &scales, &image.geometry)?;
    Ok(image)
}

/// The dataset at a path, or the one volume in the group there.
fn find(file: &File, path: &[String]) -> Result<Found> {
    let joined = path.join("/");
    if let Some(dataset) = file.find(|| file.parser.dataset(&joined))? {
        return Ok(Found { path: path.to_vec(), dataset });
    }
    let Some(group) = file.find(|| file.parser.group(&joined))? else { return Err(missing(file, path)?) };
    let (mut volumes, others): (Vec<_>, Vec<_>) =
        datasets_below(file, group, path)?.into_iter().partition(Found::is_volume);
    let node = file.node().child(&joined);
    match volumes.len() {
        1 => Ok(volumes.remove(0)),
        0 if others.is_empty() => {
            Err(error!(Input, "{node} holds no dataset of its own; links to other files are not followed"))
        }
        0 => {
            Err(error!(Input, "{node} holds no volume of numbers; name another file. It holds:{}", list(file, &others)))
        }
        _ => Err(error!(Input, "{node} holds several volumes; name one of them:{}", list(file, &volumes))),
    }
}

fn list(file: &File, datasets: &[Found]) -> String {
    let more = if datasets.len() > MOST_LISTED { "\n  ..." } else { "" };
    datasets.iter().take(MOST_LISTED).map(|found| found.describe(file)).collect::<String>() + more
}

/// The datasets in and below a group, each once, until there are more volumes than a message lists.
fn datasets_below(file: &File, group: Group, path: &[String]) -> Result<Vec<Found>> {
    let mut seen = FxHashSet::from_iter([group.address()]);
    let mut waiting = VecDeque::from([(path.to_vec(), group)]);
    let mut found = Vec::new();
    let mut volumes = 0;
    while volumes <= MOST_LISTED
        && let Some((path, group)) = waiting.pop_front()
    {
        let (groups, datasets) = file.parse(|| group.members())?;
        let path_to = |name: &str| [&path[..], &[name.to_owned()]].concat();
        for dataset in datasets.into_iter().filter(|dataset| seen.insert(dataset.address())) {
            let next = Found { path: path_to(dataset.name()), dataset };
            volumes += usize::from(next.is_volume());
            found.push(next);
        }
        let unseen = groups.into_iter().filter(|group| seen.insert(group.address()));
        waiting.extend(unseen.map(|group| (path_to(group.name()), group)));
    }
    Ok(found)
}

/// The error for a path that leads to nothing in this file.
fn missing(file: &File, path: &[String]) -> Result<Error> {
    let node = file.node().child(&path.join("/"));
    for (depth, name) in path.iter().enumerate() {
        let Some(group) = file.find(|| file.parser.group(&path[..depth].join("/")))? else { break };
        for message in &file.parse(|| file.parser.get_or_parse_header(group.address()))?.messages {
            if let HdfMessage::Link(link) = message
                && let LinkTarget::External { filename, path } = &link.target
                && link.name == *name
            {
                let path = path.trim_start_matches('/');
                return Ok(error!(
                    Input,
                    "{node} is a link to another file; name that in its place: {filename}/{path}"
                ));
            }
        }
    }
    let mut volumes = datasets_below(file, file.parse(|| file.parser.root_group())?, &[])?;
    volumes.retain(Found::is_volume);
    Ok(match volumes.is_empty() {
        true => error!(Input, "{node} does not exist, and the file holds no volume; check the path"),
        false => error!(Input, "{node} does not exist; name one of the file's volumes:{}", list(file, &volumes)),
    })
}
