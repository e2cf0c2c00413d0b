//! Deleting a work folder, or parts of one. Every job ends through here, and so does `cleanup`.

use crate::sources::rebuild::{Part, Rebuilder};
use segtools_base::Result;
use segtools_blockwise::cleanup::{self, ChunkKeys, CleanupSpec, CleanupStage, Decision, Deleted, Inventory, Strategy};
use segtools_blockwise::{Engine, Marker, StageFolder, WorkFolder};
use segtools_system::files::with_suffix;
use segtools_system::mounts::is_network_folder;
use segtools_volume::array::Document;
use segtools_volume::store::Node;
use std::path::Path;

pub(crate) fn part() -> Part {
    Part::stage("cleanup", work)
}

fn work(spec: CleanupSpec, Rebuilder { assignment, .. }: &Rebuilder) -> Result<()> {
    let stage = CleanupStage { spec: &spec, work: &assignment.work, find_keys: &keys_of, monitor: &assignment.monitor };
    assignment.run("delete", &stage)
}

/// Takes a work folder's lease. If there is no room even for that, it first deletes the chunks.
pub(crate) fn claim_even_if_full(work: &Path, engine: &Engine) -> Result<WorkFolder> {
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

fn keys_of(folder: &Path) -> Option<Box<dyn ChunkKeys>> {
    let node = Node::local(folder, folder).ok()?;
    Some(Box::new(ArrayKeys(Document::read(&node).ok()??.chunk_keys(&node).ok()?)))
}

pub(crate) fn inventory(folder: &Path, engine: &Engine) -> Result<Inventory> {
    Inventory::take(folder, is_network_folder(folder), &keys_of, &engine.monitor)
}

/// Deletes a folder by its inventory, which is the engine's work folder if it has one.
pub(crate) fn delete_listed(
    root: &Path,
    mut inventory: Inventory,
    is_distributed: bool,
    engine: &mut Engine,
) -> Result<Deleted> {
    let is_work_folder = engine.folder.is_some();
    let mut on_cluster = Deleted::default();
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
    if let Some(folder) = &mut folder {
        delete_annexes(folder, engine)?;
    }
    let keep =
        |name: &str| if is_work_folder { WorkFolder::is_own_file(name) } else { Document::FILES.contains(&name) };
    let deleted = cleanup::delete_contents(&inventory, &keep, &engine.monitor)?;
    drop(folder);
    if is_work_folder {
        WorkFolder::remove_emptied(root)?;
    } else {
        cleanup::delete_root(root, &[".zgroup", ".zattrs", ".zarray", "zarr.json"])?;
    }
    Ok(Deleted { by_key: deleted.by_key + on_cluster.by_key, records: deleted.records + on_cluster.records, ..deleted })
}

/// Deletes the engine's work folder, on its cluster if that is estimated to end sooner.
pub(crate) fn delete_work_folder(engine: &mut Engine) -> Result<()> {
    let Some(work) = engine.work().map(Path::to_owned) else { return Ok(()) };
    let inventory = inventory(&work, engine)?;
    // Without a cluster there is nothing to decide, so the probe is spared.
    let decision = engine
        .cluster
        .as_ref()
        .map(|cluster| Decision::make(&inventory, Some(cluster), Strategy::Auto, &engine.monitor));
    let is_distributed = decision.transpose()?.is_some_and(|decision| decision.is_distributed);
    delete_listed(&work, inventory, is_distributed, engine).map(drop)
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
    // On a share, an input's temporary file has a hidden name while it is open, and cannot be deleted yet.
    let keep = |name: &str| WorkFolder::is_own_file(name) || name.starts_with('.');
    cleanup::delete_contents(&inventory(folder.path(), engine)?, &keep, &engine.monitor).map(drop)
}

/// Deletes only the stages' plans and records.
pub(crate) fn drop_stages(folder: &mut WorkFolder, engine: &Engine) -> Result<()> {
    StageFolder::all(folder.path())?.iter().try_for_each(|stage| delete_folder(&stage.0, engine))
}

/// Deletes what publishing left in a work folder that is kept, such as a replaced output. Once the whole run
/// `has_ended`, what it published no longer counts as its own.
pub(crate) fn drop_staging(engine: &mut Engine, has_ended: bool) -> Result<()> {
    let Some(mut folder) = engine.folder.take() else { return Ok(()) };
    delete_annexes(&mut folder, engine)?;
    delete_folder(&folder.path().join("staging"), engine)?;
    if has_ended {
        folder.marker.publishing = serde_json::Value::Null;
    }
    folder.save()
}
