//! `cleanup`: deleting a work folder. Every other command ends through here too.

use crate::options::{ClusterOptions, RunOptions};
use crate::session::guards;
use clap::Args;
use derive_setters::Setters;
use segtools_base::{IoContext, Result, ensure, error};
use segtools_blockwise::cleanup::{self, ChunkKeys, Decision, Deleted, Inventory, Strategy};
use segtools_blockwise::{Engine, Marker, WorkFolder};
use segtools_system::files::{if_present, with_suffix};
use segtools_volume::array::Document;
use segtools_volume::store::{Node, is_network_folder};
use serde::Serialize;
use std::path::Path;
use std::time::Instant;

/// Deletes a work folder: the chunks by their keys and in parallel, then the block records, then whatever is left.
///
/// It refuses any folder that segtools did not mark as a work folder, and never follows a link.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Cleanup {
    /// Only report the plan, and remove nothing.
    #[arg(long)]
    #[setters(generate)]
    estimate: bool,
    /// Also accept a single Zarr array or image, such as another tool's temporary array.
    #[arg(long)]
    #[setters(generate)]
    force: bool,
    /// Where to delete: `local`, `distributed`, or `auto` (the default) for whichever is estimated to end sooner.
    #[arg(long, value_name = "auto|local|distributed")]
    #[setters(generate, into)]
    strategy: Option<String>,
    #[command(flatten)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    pub(crate) cluster: ClusterOptions,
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

impl Cleanup {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Deletes the folder `work`.
    ///
    /// # Errors
    /// If it is absent, a link, in use or not a work folder, if a file cannot be deleted, or if the observer cancels.
    pub fn run(&self, work: impl AsRef<Path>) -> Result<CleanupReport> {
        let mut engine = self.cluster.engine(&self.run)?;
        let strategy = self.strategy.as_deref().map_or(Ok(Strategy::Auto), |name| serde_json::from_value(name.into()));
        let strategy = strategy.map_err(|_| error!(Usage, "--strategy is auto, local or distributed"))?;
        let work = guards::work_path(work.as_ref())?;
        let shown = work.display();
        let found = if_present(work.symlink_metadata()).cannot("read", &work)?;
        let found = found.ok_or_else(|| error!(Input, "{shown} does not exist; check the path"))?;
        ensure!(!found.is_symlink(), Refused, "{shown} is a link, and cleanup follows none; name the folder itself");
        ensure!(found.is_dir(), Refused, "{shown} is a file, not a work folder");
        let is_work_folder = WorkFolder::is_marked(&work) || WorkFolder::is_remnant(&work)?;
        if is_work_folder {
            // A damaged marker is still ours, but one from a newer version may mean things that are not known here.
            Marker::read(&work)
                .err()
                .filter(|cause| cause.kind() != segtools_base::ErrorKind::Input)
                .map_or(Ok(()), Err)?;
        } else {
            ensure!(
                self.force,
                Refused,
                "{shown} is not a segtools work folder (it has no {}); to delete a single Zarr array or image, pass --force",
                Marker::FILE
            );
            guards::check_replaceable(&Node::local(&work, &work)?, "delete")?;
        }
        let folder = (is_work_folder && !self.estimate).then(|| claim_even_if_full(&work, &engine)).transpose()?;

        let inventory = inventory(&work, &engine)?;
        let Decision { local_seconds, distributed_seconds, is_distributed, reason } =
            Decision::make(&inventory, engine.cluster.as_ref(), strategy, &engine.monitor)?;
        let report = CleanupReport {
            files: inventory.files(),
            strategy: if is_distributed { "distributed" } else { "local" }.to_owned(),
            reason,
            estimate: Estimate { local_seconds, distributed_seconds },
            ..CleanupReport::default()
        };
        if self.estimate {
            return Ok(report);
        }
        let started = Instant::now();
        engine.folder = folder;
        let Deleted { by_key, records, by_sweep, others } =
            delete_surveyed(&work, inventory, is_distributed, &mut engine)?;
        Ok(CleanupReport {
            deleted_by_key: Some(by_key),
            deleted_records: Some(records),
            deleted_by_sweep: Some(by_sweep),
            deleted_others: Some(others),
            seconds: Some(started.elapsed().as_secs_f64()),
            ..report
        })
    }
}

/// Takes a work folder's lease. If there is no room even for that, it first deletes the chunks.
fn claim_even_if_full(work: &Path, engine: &Engine) -> Result<WorkFolder> {
    WorkFolder::claim(work, true).or_else(|cause| {
        if cause.kind() != segtools_base::ErrorKind::Io || WorkFolder::holder(work)?.is_some() {
            return Err(cause);
        }
        cleanup::delete_chunks(&inventory(work, engine)?, &engine.monitor)?;
        WorkFolder::claim(work, true)
    })
}

struct ArrayKeys(segtools_volume::array::ChunkKeys);

impl ChunkKeys for ArrayKeys {
    fn key(&self, chunk: u64) -> String {
        self.0.key_of_number(chunk)
    }

    fn chunk(&self, key: &str) -> Option<u64> {
        self.0.number_of_key(key)
    }
}

pub(crate) fn keys_of(folder: &Path) -> Option<Box<dyn ChunkKeys>> {
    let node = Node::local(folder, folder).ok()?;
    Some(Box::new(ArrayKeys(Document::read(&node).ok()??.chunk_keys(&node).ok()?)))
}

fn inventory(folder: &Path, engine: &Engine) -> Result<Inventory> {
    Inventory::take(folder, is_network_folder(folder), &keys_of, &engine.monitor)
}

/// Deletes a surveyed folder, which is the engine's work folder if it has one.
fn delete_surveyed(
    root: &Path,
    mut inventory: Inventory,
    is_distributed: bool,
    engine: &mut Engine,
) -> Result<Deleted> {
    let (is_work_folder, mut on_cluster) = (engine.folder.is_some(), Deleted::default());
    if is_distributed {
        // Workers need a work folder, which another tool's array is not.
        if !is_work_folder {
            engine.folder = Some(WorkFolder::claim(&with_suffix(root, ".cleanup.work"), true)?);
        }
        on_cluster = cleanup::delete_on_cluster(&mut inventory, &keys_of, engine)?;
        if let Some(own) = engine.folder.take_if(|_| !is_work_folder).map(|folder| folder.path().to_owned()) {
            delete_folder(&own, engine)?;
        }
    }
    let mut folder = engine.folder.take();
    folder.iter_mut().try_for_each(|folder| delete_annexes(folder, engine))?;
    let keep =
        |name: &str| if is_work_folder { WorkFolder::is_own_file(name) } else { Document::FILES.contains(&name) };
    let deleted = cleanup::delete_contents(&inventory, &keep, &engine.monitor)?;
    drop(folder);
    cleanup::delete_root(root, &[".zgroup", ".zattrs", ".zarray", "zarr.json", Marker::FILE])?;
    Ok(Deleted { by_key: deleted.by_key + on_cluster.by_key, records: deleted.records + on_cluster.records, ..deleted })
}

/// Deletes the engine's work folder, on its cluster if that is estimated to end sooner.
pub(crate) fn delete_work_folder(engine: &mut Engine) -> Result<Deleted> {
    let Some(work) = engine.work().map(Path::to_owned) else { return Ok(Deleted::default()) };
    let inventory = inventory(&work, engine)?;
    // Without a cluster there is nothing to decide, so the probe is spared.
    let plan = engine
        .cluster
        .as_ref()
        .map(|cluster| Decision::make(&inventory, Some(cluster), Strategy::Auto, &engine.monitor));
    delete_surveyed(&work, inventory, plan.transpose()?.is_some_and(|plan| plan.is_distributed), engine)
}

/// Deletes a folder that belongs to this run, if it exists.
pub(crate) fn delete_folder(folder: &Path, engine: &Engine) -> Result<()> {
    if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return cleanup::remove_tree(folder);
    }
    cleanup::delete_contents(&inventory(folder, engine)?, &|name| name == Marker::FILE, &engine.monitor)?;
    cleanup::delete_root(folder, &[Marker::FILE])
}

fn delete_annexes(folder: &mut WorkFolder, engine: &Engine) -> Result<()> {
    for annex in std::mem::take(&mut folder.marker.annexes) {
        if !annex.is_symlink()
            && Marker::read(&annex).ok().flatten().is_some_and(|marker| marker.id == folder.marker.id)
        {
            delete_folder(&annex, engine)?;
        }
    }
    Ok(())
}

/// Deletes all that a work folder holds, and keeps the folder.
pub(crate) fn empty(folder: &mut WorkFolder, engine: &Engine) -> Result<()> {
    delete_annexes(folder, engine)?;
    cleanup::delete_contents(&inventory(folder.path(), engine)?, &WorkFolder::is_own_file, &engine.monitor).map(drop)
}

/// Deletes what publishing left in a work folder that is kept, such as a replaced output.
pub(crate) fn drop_staging(engine: &mut Engine) -> Result<()> {
    let Some(mut folder) = engine.folder.take() else { return Ok(()) };
    delete_annexes(&mut folder, engine)?;
    delete_folder(&folder.path().join("staging"), engine)?;
    folder.marker.publishing = serde_json::Value::Null;
    folder.save()
}
