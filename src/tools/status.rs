//! `status`: how far a run is.

use crate::activity::Activity;
use crate::builder::{self, Builder, Operands};
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::report::Report;
use crate::options::RunOptions;
use segtools_base::text::{count, join};
use segtools_base::{Result, ensure, error};
use segtools_blockwise::{Marker, StageFolder, WorkFolder};
use segtools_macros::options;
use serde::Serialize;
use std::path::Path;

/// Says how far the run in a work folder is, whether it is live or was interrupted. It changes nothing.
#[options(Status)]
pub struct StatusOptions {
    #[command(flatten)]
    run: RunOptions,
}

impl Builder<'_, StatusOptions> {
    /// Reads the work folder.
    ///
    /// # Errors
    /// If it is no work folder, or cannot be read.
    pub fn run(&self, work: impl AsRef<Path>) -> Result<StatusReport> {
        builder::report(self, Operands::only(work))
    }
}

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

impl StageStatus {
    /// A folder of a later version may have stages that this one does not know.
    fn activity(&self) -> &str {
        Activity::find(&self.name).map_or(&self.name, |activity| activity.name)
    }
}

impl Report for StatusReport {
    const IS_ANSWER: bool = true;

    fn summary(&self) -> String {
        let job = join(self.command.iter().chain(&self.input), " of ");
        let is_complete = self.stages.iter().all(|stage| stage.done == stage.total);
        let state = match &self.running {
            Some(process) => &format!("running ({process})"),
            None if self.published => "the result is complete; run the command again, or `segtools cleanup`, to finish",
            None if is_complete => "not running; the stages below are complete",
            None => "not running; run the same command again to resume it",
        };
        let lines = self.stages.chunk_by(|a, b| a.activity() == b.activity()).map(|stages| {
            let done = count(stages.iter().map(|stage| stage.done).sum());
            let total = count(stages.iter().map(|stage| stage.total).sum());
            format!("{:>19} {done} of {total}", stages[0].activity())
        });
        join([job, state.to_owned()].into_iter().chain(lines), "\n")
    }
}

impl Command for StatusOptions {
    const SIGNATURE: Signature = Signature {
        name: "status",
        about: "Say how far the run in a work folder is",
        examples: &["mito.zarr.work"],
        inputs: &[Operand::new("work", "WORK", "The work folder")],
        product: Product::Nothing,
    };

    type Report = StatusReport;

    fn execute(&self, call: Call) -> Result<Finished<StatusReport>> {
        // The options are checked as everywhere, though none matters here.
        call.settings.engine()?;
        let work = call.stored_input()?;
        let shown = work.display();
        ensure!(work.is_dir(), Input, "{shown} does not exist; a run deletes its work folder when it succeeds");
        let marker = Marker::read(work)?.ok_or_else(|| error!(Input, "{shown} is not a segtools work folder"))?;
        let option = |name: &str| marker.job["options"][name].as_str().map(str::to_owned);
        let report = StatusReport {
            command: option("command"),
            input: option("input"),
            running: WorkFolder::holder(work)?,
            published: !marker.publishing.is_null(),
            stages: stages_in(work)?,
        };
        Ok(report.into())
    }
}

fn stages_in(work: &Path) -> Result<Vec<StageStatus>> {
    let mut folders = StageFolder::all(work)?;
    folders.sort_by_cached_key(|stage| stage.0.join("tasks").metadata().and_then(|file| file.modified()).ok());
    let mut stages = Vec::new();
    for folder in folders {
        if let Some(stored) = folder.load()? {
            stages.push(StageStatus {
                name: folder.name().to_owned(),
                done: stored.records.count() as u64,
                total: stored.tasks,
            });
        }
    }
    Ok(stages)
}
