//! Listing a published output in the metadata above it, which other runs may be changing at the same time.

use segtools_base::{ErrorKind, Result};
use segtools_blockwise::Lease;
use segtools_system::files::{PARTIAL_SUFFIX, names_in};
use segtools_volume::array::{Document, Format};
use segtools_volume::image::ome::Multiscale;
use segtools_volume::store::Node;
use segtools_volume::write::metadata::{drop_consolidated, edit_group};
use segtools_volume::write::ome::VERSION_WITH_SYSTEMS;
use serde_json::{Value, json};
use std::path::Path;
use std::time::{Duration, Instant};

/// Longer than the lease of a run that was killed on another machine lasts.
const LEASE_PATIENCE: Duration = Duration::from_secs(180);

pub(super) fn zarr_format(image: &Multiscale) -> u8 {
    if image.document.format == Format::Zarr2 { 2 } else { 3 }
}

/// Adds a level to an image's `datasets`. `is_repeated` says that a run may have been killed while it did the same.
pub(super) fn list_level(image: &Multiscale, dataset: &Value, is_repeated: bool) -> Result<()> {
    if is_repeated {
        remove_unfinished_metadata(&image.node)?;
    }
    let add = |ome: &mut Value| {
        if let Some(Value::Array(datasets)) = ome.pointer_mut("/multiscales/0/datasets") {
            match datasets.iter_mut().find(|listed| listed["path"] == dataset["path"]) {
                Some(redone) => *redone = dataset.clone(),
                None => datasets.push(dataset.clone()),
            }
        }
    };
    image.node.transact(|group| edit_group(group, zarr_format(image), add))
}

/// Adds a name to an image's list of labels, or without `is_listed` takes it off. No other run's name is lost.
pub(super) fn list_labels(image: &Multiscale, name: &str, is_listed: bool, is_repeated: bool) -> Result<()> {
    let labels = image.node.child("labels");
    let _lease = labels.local_path().map(|folder| wait_for_lease(&folder)).transpose()?;
    if is_repeated {
        remove_unfinished_metadata(&labels)?;
        remove_unfinished_metadata(&image.node)?;
    }
    let change = |ome: &mut Value| {
        let mut names = ome["labels"].as_array().cloned().unwrap_or_default();
        names.retain(|listed| is_listed || listed != name);
        if is_listed && !names.contains(&json!(name)) {
            names.push(json!(name));
        }
        if image.own_system().is_some() && ome["labels"].is_null() {
            ome["version"] = VERSION_WITH_SYSTEMS.into();
        }
        ome["labels"] = names.into();
    };
    image.node.transact(drop_consolidated)?;
    labels.transact(|group| edit_group(group, zarr_format(image), change))
}

fn wait_for_lease(folder: &Path) -> Result<Lease> {
    let started = Instant::now();
    loop {
        match Lease::take(folder) {
            Err(cause) if cause.kind() == ErrorKind::Refused && started.elapsed() < LEASE_PATIENCE => {
                // The more runs are waiting, the longer it takes, and the further they have to spread out.
                std::thread::sleep(started.elapsed().min(Duration::from_secs(2)).mul_f64(fastrand::f64()));
            }
            other => return other,
        }
    }
}

/// Removes what a run left of a group's metadata when it was killed while writing that.
fn remove_unfinished_metadata(group: &Node) -> Result<()> {
    let Some(folder) = group.local_path() else { return Ok(()) };
    let is_unfinished =
        |name: &&String| name.ends_with(PARTIAL_SUFFIX) && Document::FILES.iter().any(|file| name.starts_with(file));
    names_in(&folder)?.iter().filter(is_unfinished).try_for_each(|name| group.child(name).remove())
}
