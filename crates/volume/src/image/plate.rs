//! High-content screening plates.

use crate::array::Document;
use crate::json;
use crate::store::Node;
use rayon::prelude::*;
use segtools_base::text::{count, join, plural};
use segtools_base::{Error, Result, ensure, error};
use segtools_system::paths::stays_inside;
use serde_json::Value;

/// The most fields that a message names.
const MOST_NAMED: usize = 8;

/// One image of a plate.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its well's path, such as `B/03`.
    pub well: String,
    /// Its path in the well, such as `0`.
    pub name: String,
}

impl Field {
    /// Its path in the plate.
    pub fn path(&self) -> String {
        format!("{}/{}", self.well, self.name)
    }
}

/// Whether there is a plate at a node. What cannot be read is none, and fails when it is opened as an image.
pub fn is_plate(node: &Node) -> bool {
    Document::read(node).ok().flatten().is_some_and(|document| document.ome()["plate"].is_object())
}

/// Every field of a plate, in the order of its metadata. There is at least one.
///
/// # Errors
/// If this is no plate, or a well that it lists is missing.
pub fn fields(plate: &Node, warn: &dyn Fn(String)) -> Result<Vec<Field>> {
    let not_a_plate = || {
        error!(
            Input,
            "{plate} is not an HCS plate; --labels-name and --out-name are for OME-Zarr plates, which \
             `segtools convert` makes of an instrument's files"
        )
    };
    let mut fields = Vec::new();
    let wells = listed_paths(plate, "plate", "wells")?.ok_or_else(not_a_plate)?;
    let listed: Vec<_> = wells.par_iter().map(|well| listed_paths(&plate.child(well), "well", "images")).collect();
    for (well, listed) in wells.into_iter().zip(listed) {
        let names = match listed? {
            Some(names) => names,
            None => unlisted_fields(&plate.child(&well), warn)?,
        };
        fields.extend(names.into_iter().map(|name| Field { well: well.clone(), name }));
    }
    ensure!(!fields.is_empty(), Input, "the plate {plate} has no fields");
    Ok(fields)
}

/// Says what to do with a plate that was given in place of an image.
pub(super) fn not_one_image(plate: &Node) -> Error {
    let fields = match fields(plate, &drop) {
        Ok(fields) => fields,
        Err(cause) => return cause,
    };
    let mut named = join(fields.iter().take(MOST_NAMED).map(Field::path), ", ");
    if fields.len() > MOST_NAMED {
        named += &format!(" and {} more", count((fields.len() - MOST_NAMED) as u64));
    }
    error!(
        Input,
        "{plate} is an HCS plate with {}: {named}\n  \
         for one field, give its path, as in {}\n  \
         commands that can work on all fields take --labels-name or --out-name",
        plural(fields.len() as u64, "field"),
        plate.child(&fields[0].path())
    )
}

/// The paths in a list of a plate or a well, if the group has such a list.
fn listed_paths(group: &Node, kind: &str, list: &str) -> Result<Option<Vec<String>>> {
    let Some(document) = Document::read(group)? else { return Ok(None) };
    let Some(entries) = document.ome()[kind][list].as_array() else { return Ok(None) };
    let path = |entry: &Value| {
        let path = json::text(&entry["path"]).filter(|path| stays_inside(path));
        path.ok_or_else(|| error!(Input, "the {kind} {group} lists {entry}, which has no path within it; repair that"))
    };
    entries.iter().map(path).collect::<Result<_>>().map(Some)
}

/// The images in a well that has no metadata to list them.
fn unlisted_fields(well: &Node, warn: &dyn Fn(String)) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in well.entries(usize::MAX)?.into_iter().filter(|entry| entry.is_folder) {
        let document = Document::read(&well.child(&entry.name))?;
        if document.is_some_and(|document| document.ome()["multiscales"].is_array()) {
            names.push(entry.name);
        }
    }
    ensure!(
        !names.is_empty(),
        Input,
        "the plate lists the well {well}, but no metadata or images are to be found there; restore the well, or \
         remove it from \"wells\" in the plate's metadata"
    );
    // Shorter numbers come first.
    names.sort_by_key(String::len);
    warn(format!(
        "the well {well} has no metadata that lists its fields, so its images are taken: {}",
        names.join(", ")
    ));
    Ok(names)
}
