//! `cleanup`: deleting a work folder.

use crate::builder::{self, Builder, Operands};
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::report::{Report, duration};
use crate::job::{guards, removal};
use crate::options::{ClusterOptions, RunOptions};
use segtools_base::text::plural;
use segtools_base::{ErrorKind, IoContext, Result, ensure, error};
use segtools_blockwise::cleanup::{Decision, Strategy};
use segtools_blockwise::{Marker, WorkFolder};
use segtools_macros::options;
use segtools_system::files::if_present;
use segtools_volume::store::Node;
use serde::Serialize;
use std::path::Path;
use std::time::Instant;

/// Deletes a work folder: the chunks by their keys and in parallel, then the block records, then whatever is left.
///
/// It refuses any folder that segtools did not mark as a work folder, and never follows a link.
#[options(Cleanup)]
pub struct CleanupOptions {
    /// Only report the plan, and remove nothing.
    #[arg(long)]
    estimate: bool,
    /// Also accept a single Zarr array or image, such as another tool's temporary array.
    #[arg(long)]
    force: bool,
    /// Where to delete: `local`, `distributed`, or `auto` (the default) for whichever is estimated to end sooner.
    #[arg(long, value_name = "auto|local|distributed")]
    strategy: Option<String>,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Builder<'_, CleanupOptions> {
    /// Deletes the folder `work`.
    ///
    /// # Errors
    /// If it is absent, a link, in use or not a work folder, if a file cannot be deleted, or if the observer cancels.
    pub fn run(&self, work: impl AsRef<Path>) -> Result<CleanupReport> {
        builder::report(self, Operands::only(work))
    }
}

/// How long deleting is expected to take.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// On this machine.
    pub local_seconds: f64,
    /// On the cluster; `None` without one.
    pub distributed_seconds: Option<f64>,
}

/// What [`Cleanup`] found and did. The counts of what was deleted are `None` if it only estimated.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CleanupReport {
    /// The files that were there.
    pub files: u64,
    /// `local` or `distributed`.
    pub strategy: String,
    /// Why that strategy was taken.
    pub reason: String,
    /// How long each strategy was expected to take.
    pub estimate: Estimate,
    /// Chunks deleted by their keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_by_key: Option<u64>,
    /// Files of block records deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_records: Option<u64>,
    /// Chunks that their keys did not reach, and the sweep deleted. This should be 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_by_sweep: Option<u64>,
    /// Metadata and all other files deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_others: Option<u64>,
    /// How long deleting took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Report for CleanupReport {
    fn summary(&self) -> String {
        let files = plural(self.files, "file");
        let local = duration(self.estimate.local_seconds);
        let distributed =
            self.estimate.distributed_seconds.map(|seconds| format!(", {} on the cluster", duration(seconds)));
        let outcome = match self.seconds {
            None => "nothing was removed".to_owned(),
            Some(seconds) => format!(
                "deleted {} by key, {}, {} by sweep and {} in {}",
                plural(self.deleted_by_key.unwrap_or(0), "chunk"),
                plural(self.deleted_records.unwrap_or(0), "record file"),
                plural(self.deleted_by_sweep.unwrap_or(0), "chunk"),
                plural(self.deleted_others.unwrap_or(0), "other file"),
                duration(seconds)
            ),
        };
        let estimate = format!("{files}: about {local} locally{}", distributed.unwrap_or_default());
        format!("{estimate}\nstrategy: {}, since {}\n{outcome}", self.strategy, self.reason)
    }
}

impl Command for CleanupOptions {
    const SIGNATURE: Signature = Signature {
        name: "cleanup",
        about: "Delete a work folder, quickly and with progress",
        examples: &["job --estimate", "job", "other_tool_tmp.zarr --force"],
        inputs: &[Operand::new("work", "WORK", "The folder to delete")],
        product: Product::Nothing,
    };

    type Report = CleanupReport;

    fn execute(&self, call: Call) -> Result<Finished<CleanupReport>> {
        let mut engine = call.settings.engine()?;
        let strategy = self.strategy.as_deref().map_or(Ok(Strategy::Auto), |name| serde_json::from_value(name.into()));
        let strategy = strategy.map_err(|_| error!(Usage, "--strategy is auto, local or distributed"))?;
        let work = guards::work_path(call.stored_input()?)?;
        if !self.estimate {
            WorkFolder::restore_marker(&work)?;
        }
        let is_work_folder = self.check_deletable(&work)?;
        let folder =
            (is_work_folder && !self.estimate).then(|| removal::claim_even_if_full(&work, &engine)).transpose()?;

        let inventory = removal::inventory(&work, &engine)?;
        let Decision { local_seconds, distributed_seconds, is_distributed, reason } =
            Decision::make(&inventory, engine.cluster.as_ref(), strategy, &engine.monitor)?;
        let mut report = CleanupReport {
            files: inventory.files(),
            strategy: if is_distributed { "distributed" } else { "local" }.to_owned(),
            reason,
            estimate: Estimate { local_seconds, distributed_seconds },
            ..CleanupReport::default()
        };
        if !self.estimate {
            let started = Instant::now();
            engine.folder = folder;
            let deleted = removal::delete_listed(&work, inventory, is_distributed, &mut engine)?;
            report.deleted_by_key = Some(deleted.by_key);
            report.deleted_records = Some(deleted.records);
            report.deleted_by_sweep = Some(deleted.by_sweep);
            report.deleted_others = Some(deleted.others);
            report.seconds = Some(started.elapsed().as_secs_f64());
        }
        Ok(report.into())
    }
}

impl CleanupOptions {
    /// Fails unless a folder may be deleted. Returns whether it is a work folder.
    fn check_deletable(&self, work: &Path) -> Result<bool> {
        let shown = work.display();
        let found = if_present(work.symlink_metadata()).cannot("read", work)?;
        let found = found.ok_or_else(|| error!(Input, "{shown} does not exist; check the path"))?;
        ensure!(!found.is_symlink(), Refused, "{shown} is a link, and cleanup follows none; name the folder itself");
        ensure!(found.is_dir(), Refused, "{shown} is a file, not a work folder");
        if WorkFolder::is_marked(work) || WorkFolder::is_remnant(work)? {
            // A damaged marker is still ours, but one from a newer version may mean things that are not known here.
            return match Marker::read(work) {
                Err(cause) if cause.kind() != ErrorKind::Input => Err(cause),
                _ => Ok(true),
            };
        }
        ensure!(
            self.force,
            Refused,
            "{shown} is not a segtools work folder (it has no {}); to delete a single Zarr array or image, pass --force",
            Marker::FILE
        );
        guards::check_replaceable(&Node::local(work, work)?, "delete")?;
        Ok(false)
    }
}
