//! Choosing where to delete, and deleting on a cluster.

use super::inventory::{ChunkFolder, KeyedArray};
use super::{Deleted, Inventory, KeyFinder, delete};
use crate::folder::{read_json, write_json};
use crate::{Cluster, Engine, Monitor, Needs, Stage, Worker};
use segtools_base::encoding::{Put, damaged};
use segtools_base::{Result, ensure};
use segtools_system::files;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// What deleting a file is taken to cost where that cannot be measured.
const ASSUMED_SECONDS: f64 = 1e-4;

/// Where the user wants the deleting done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Strategy {
    #[default]
    Auto,
    Local,
    Distributed,
}

/// The estimates, and the one decision that covers both chunks and records.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The seconds that deleting here would take.
    pub local_seconds: f64,
    /// The seconds on the cluster, if there is one.
    pub distributed_seconds: Option<f64>,
    /// Whether the cluster does it.
    pub is_distributed: bool,
    /// Why, to follow "since".
    pub reason: String,
}

impl Decision {
    /// Measures the file system's rate, and decides.
    pub fn make(
        inventory: &Inventory,
        cluster: Option<&Cluster>,
        strategy: Strategy,
        monitor: &Monitor,
    ) -> Result<Self> {
        ensure!(
            strategy != Strategy::Distributed || cluster.is_some(),
            Usage,
            "--strategy distributed needs --cluster or --submit"
        );
        let _progress = monitor.stage("probe", None);
        let local_seconds = match delete::estimate_seconds(inventory) {
            Ok(seconds) => seconds,
            // A full disk is when deleting is needed most. Workers could not keep their records on it either.
            Err(cause) => {
                monitor.warn(format!("the estimate is a guess, since the probe failed: {cause}"));
                let reason = "nothing can be written there".to_owned();
                return Ok(Self { reason, ..Self::decide(inventory.files() as f64 * ASSUMED_SECONDS, None, strategy) });
            }
        };
        Ok(Self::decide(
            local_seconds,
            cluster.map(|cluster| (cluster.workers, cluster.startup(&inventory.root))),
            strategy,
        ))
    }

    fn decide(local_seconds: f64, cluster: Option<(usize, (f64, &str))>, strategy: Strategy) -> Self {
        let Some((workers, (startup, known))) = cluster else {
            return Self {
                local_seconds,
                distributed_seconds: None,
                is_distributed: false,
                reason: "there is no cluster".to_owned(),
            };
        };
        let distributed = startup + local_seconds / workers as f64;
        let is_distributed =
            strategy == Strategy::Distributed || strategy == Strategy::Auto && distributed < local_seconds;
        let reason = match strategy {
            Strategy::Auto if is_distributed => {
                format!("{workers} workers more than repay their start-up of {startup:.1} s ({known})")
            }
            Strategy::Auto => format!("{workers} workers would not repay their start-up of {startup:.1} s ({known})"),
            _ => "--strategy says so".to_owned(),
        };
        Self { local_seconds, distributed_seconds: Some(distributed), is_distributed, reason }
    }
}

/// What the workers of a cleanup need to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CleanupSpec {
    root: PathBuf,
    is_slow: bool,
    /// The files `NAME-TASK.json` in the work folder hold each task's [`Share`].
    name: String,
}

/// Paths are relative to the root.
#[derive(Default, Serialize, Deserialize)]
struct Share {
    /// Arrays, each with some chunks that share a folder.
    chunks: Vec<(PathBuf, Vec<u64>)>,
    records: Vec<PathBuf>,
}

/// Deletes shares of an inventory.
pub struct CleanupStage<'a> {
    /// What to delete.
    pub spec: &'a CleanupSpec,
    /// The work folder that holds the shares.
    pub work: &'a Path,
    /// Gives arrays' keys.
    pub find_keys: &'a KeyFinder<'a>,
    /// Says when to stop.
    pub monitor: &'a Monitor,
}

impl CleanupStage<'_> {
    fn share_file(&self, task: u64) -> PathBuf {
        self.work.join(format!("{}-{task}.json", self.spec.name))
    }

    fn delete(&self, task: u64) -> Result<[u64; 2]> {
        let share: Share = read_json(&self.share_file(task))?.ok_or_else(damaged)?;
        let inside = |path: &PathBuf| {
            path.components().all(|part| matches!(part, Component::Normal(_))).then(|| self.spec.root.join(path))
        };
        let mut inventory = Inventory { is_slow: self.spec.is_slow, ..Inventory::default() };
        for (path, chunks) in share.chunks {
            let path = inside(&path).ok_or_else(damaged)?;
            let known =
                inventory.chunk_folders.last().map(|folder| folder.array.clone()).filter(|array| array.path == path);
            let array = known
                .or_else(|| Some(Arc::new(KeyedArray { keys: (self.find_keys)(&path)?, path })))
                .ok_or_else(damaged)?;
            inventory.chunk_folders.push(ChunkFolder { array, chunks });
        }
        let records = share.records.iter().map(inside).collect::<Option<Vec<_>>>().ok_or_else(damaged)?;
        let progress = self.monitor.stage("cleanup", None);
        // What is missing now was deleted by an earlier try of this task, so the counts are of the whole share.
        delete::chunks(&inventory, &progress)?;
        delete::files(&inventory, &records, &progress)?;
        Ok([inventory.chunks(), records.len() as u64])
    }
}

impl Stage for CleanupStage<'_> {
    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn worker(&self, _: u64) -> Result<Worker<'_>> {
        Ok(Box::new(|task, outcome| {
            self.delete(task).map(|counts| counts.into_iter().for_each(|count| outcome.record.fixed(count)))
        }))
    }
}

/// Has the engine's cluster delete an inventory's chunks and records, and takes them off the inventory.
pub fn delete_on_cluster(inventory: &mut Inventory, find_keys: &KeyFinder, engine: &Engine) -> Result<Deleted> {
    let Some((cluster, work)) = engine.cluster.as_ref().zip(engine.work()) else { return Ok(Deleted::default()) };
    let relative = |path: &Path| path.strip_prefix(&inventory.root).unwrap_or(path).to_owned();
    let mut shares: Vec<Share> =
        (0..cluster.workers.min(inventory.files().max(1) as usize)).map(|_| Share::default()).collect();
    let (count, each) = (shares.len(), inventory.chunks().div_ceil(shares.len() as u64).max(1) as usize);
    let mut dealt = 0;
    for (array, chunks) in inventory
        .chunk_folders
        .iter()
        .flat_map(|folder| folder.chunks.chunks(each).map(|chunks| (&folder.array, chunks)))
    {
        shares[dealt / each].chunks.push((relative(&array.path), chunks.to_vec()));
        dealt += chunks.len();
    }
    inventory.records.iter().enumerate().for_each(|(place, path)| shares[place % count].records.push(relative(path)));

    let spec = CleanupSpec {
        root: inventory.root.clone(),
        is_slow: inventory.is_slow,
        name: format!("cleanup-{}", files::random_name()),
    };
    let stage = CleanupStage { spec: &spec, work, find_keys, monitor: &engine.monitor };
    (0..).zip(&shares).try_for_each(|(task, share)| write_json(&stage.share_file(task), share))?;
    let mut deleted = Deleted::default();
    for record in engine.run("delete", &json!({"cleanup": spec}), &Vec::from_iter(0..count as u64), &stage)?.iter() {
        let [chunks, records] = record.header()?;
        (deleted.by_key, deleted.records) = (deleted.by_key + chunks, deleted.records + records);
    }
    inventory.chunk_folders.clear();
    inventory.records.clear();
    Ok(deleted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sooner_end_wins_unless_the_user_has_chosen() {
        let decide = |local, strategy| Decision::decide(local, Some((10, (30.0, "given"))), strategy);
        assert!(!decide(33.0, Strategy::Auto).is_distributed && decide(34.0, Strategy::Auto).is_distributed);
        assert!(decide(1.0, Strategy::Distributed).is_distributed && !decide(900.0, Strategy::Local).is_distributed);
        assert_eq!(decide(900.0, Strategy::Auto).distributed_seconds, Some(120.0));
    }
}
