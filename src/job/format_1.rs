//! What the work folders of release 0.1.0 lack, and what stands in for it.

use super::fingerprint::{Watched, WatchedVolume};
use super::publishing::Publishing;
use segtools_blockwise::{Marker, WorkFolder};
use segtools_volume::Volume;
use segtools_volume::array::Document;
use serde_json::{Value, json};
use std::path::Path;
use std::time::SystemTime;

/// Whether a note's request is of the kind that cannot be computed any more. The job's options are then compared.
pub(super) fn is_unkeyed(note: &Publishing) -> bool {
    note.inputs.is_none()
}

/// Whether a marker that lacks an option agrees with this value. It does with the default of one that came later.
pub(super) fn may_be_missing(name: &str, value: &Value) -> bool {
    name == "metadata" || [json!(null), json!(false), json!(0), json!([])].contains(value)
}

/// Whether the metadata of an input of which a work folder has no fingerprint may be newer than the folder. For the
/// first input, the job's options and specs hold what matters.
pub(super) fn may_have_changed(input: &WatchedVolume, folder: &WorkFolder) -> bool {
    let is_first =
        matches!(input.held, Watched::First(_)) || folder.marker.job["options"]["input"] == json!(input.spec.path);
    !is_first && !is_older(input.volume(), began(folder.path()))
}

/// The earliest time at which a work folder is known to have been there.
pub(super) fn began(work: &Path) -> Option<SystemTime> {
    let created = work.metadata().and_then(|folder| folder.created());
    let marked = work.join(Marker::FILE).metadata().and_then(|marker| marker.modified());
    [created, marked].into_iter().flatten().min()
}

/// Whether a volume's metadata is known not to have been written since a time.
pub(super) fn is_older(volume: &Volume, time: Option<SystemTime>) -> bool {
    let Some(image) = volume.image() else { return false };
    [image.root(), &image.node].into_iter().all(|node| {
        let Some(folder) = node.local_path() else { return false };
        let mut written = Document::FILES.iter().filter_map(|name| folder.join(name).metadata().ok()?.modified().ok());
        written.all(|written| time.is_some_and(|time| written <= time))
    })
}
