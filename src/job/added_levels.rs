//! Levels that a run has added to an image. They are published one by one, so a resumed run meets them as inputs.

use super::output::Output;
use super::publishing::Publishing;
use super::resume::Request;
use super::{Job, Setup};
use crate::sources::rebuild::to_json;
use segtools_base::Result;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::store::Node;
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// Where the marker's job keeps an [`AddedLevel`] for each one's location.
const NOTE: &str = "added_levels";

#[derive(Serialize, Deserialize)]
struct AddedLevel {
    array: ArraySpec,
    files: u64,
}

impl Job<'_> {
    /// Notes how many files a level has, in the marker that publishing it will save.
    pub(super) fn note_level(&mut self, location: &str, array: &ArraySpec, files: u64) -> Result<()> {
        let notes = &mut self.folder()?.marker.job[NOTE];
        let mut levels = BTreeMap::<String, AddedLevel>::deserialize(&*notes).unwrap_or_default();
        levels.insert(location.to_owned(), AddedLevel { array: array.clone(), files });
        *notes = to_json(&levels);
        Ok(())
    }
}

impl Setup<'_> {
    /// Whether an interrupted run published this very level, and not another that had its name.
    pub fn has_published(&self, image: &Multiscale, level: &str) -> Result<bool> {
        let Some(marker) = self.marker_of_interrupted_run()? else { return Ok(false) };
        let request = Request { earlier: Publishing::deserialize(&marker.publishing).ok(), ..Request::default() };
        request.owns(&Output::level(image, level, Value::Null))
    }

    /// Whether any of an image's `levels` was added by an interrupted run, and has fewer files by now.
    pub fn has_lost_files(&self, image: &Node, levels: &[String]) -> Result<bool> {
        let noted = self.note_of_interrupted_run::<BTreeMap<String, AddedLevel>>(NOTE)?.unwrap_or_default();
        for node in levels.iter().map(|level| image.child(level)) {
            let Some(AddedLevel { array, files }) = noted.get(&node.to_string()) else { continue };
            let found = array.open(&node, |plain| plain)?.stored_cells(&array.files(), self.engine.most_tasks())?;
            if found.is_some_and(|found| (found.len() as u64) < *files) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
