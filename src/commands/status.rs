//! `status`: how far a run is.

use segtools_base::{Result, ensure, error};
use segtools_blockwise::{Marker, StageFolder, WorkFolder};
use serde::Serialize;
use std::path::Path;

/// Says how far the run in a work folder is, whether it is live or was interrupted. It changes nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Status {}

/// What [`Status`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatusReport {
    /// The command that the folder belongs to, such as `label`.
    pub command: Option<String>,
    /// Its input.
    pub input: Option<String>,
    /// The live process that uses the folder, if any.
    pub running: Option<String>,
    /// Whether the outputs were complete, so that only moving them into place and cleaning up can be left.
    pub published: bool,
    /// The stages that have begun, in order.
    pub stages: Vec<StageStatus>,
}

/// How far one stage is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageStatus {
    /// Its name, such as `blocks`.
    pub name: String,
    /// The tasks that have a result.
    pub done: u64,
    /// All its tasks.
    pub total: u64,
}

impl Status {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the work folder.
    ///
    /// # Errors
    /// If it is no work folder, or cannot be read.
    pub fn run(&self, work: impl AsRef<Path>) -> Result<StatusReport> {
        let (work, shown) = (work.as_ref(), work.as_ref().display());
        ensure!(work.is_dir(), Input, "{shown} does not exist; a run deletes its work folder when it succeeds");
        let marker = Marker::read(work)?.ok_or_else(|| error!(Input, "{shown} is not a segtools work folder"))?;
        let mut folders = StageFolder::all(work)?;
        folders.sort_by_cached_key(|(_, stage)| stage.0.join("tasks").metadata().and_then(|file| file.modified()).ok());
        let mut stages = Vec::new();
        for (name, folder) in folders {
            stages.extend(folder.load(false)?.map(|(_, total, records)| StageStatus {
                name,
                done: records.count() as u64,
                total,
            }));
        }
        let [command, input] = ["command", "input"].map(|key| marker.job["options"][key].as_str().map(str::to_owned));
        Ok(StatusReport {
            command,
            input,
            running: WorkFolder::holder(work)?,
            published: !marker.publishing.is_null(),
            stages,
        })
    }
}
