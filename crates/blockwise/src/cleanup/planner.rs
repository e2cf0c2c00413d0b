//! Choosing where to delete, and deleting on a cluster.

use super::inventory::{ChunkFolder, KeyedArray};
use super::{Deleted, Inventory, KeyFinder, delete};
use crate::cluster::Startup;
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
                return Ok(Self { reason, ..Self::without_cluster(inventory.files() as f64 * ASSUMED_SECONDS) });
            }
        };
        Ok(match cluster {
            Some(cluster) => {
                Self::with_cluster(local_seconds, cluster.workers, cluster.startup(&inventory.root), strategy)
            }
            None => Self::without_cluster(local_seconds),
        })
    }

    fn without_cluster(local_seconds: f64) -> Self {
        let reason = "there is no cluster".to_owned();
        Self { local_seconds, distributed_seconds: None, is_distributed: false, reason }
    }

    fn with_cluster(local_seconds: f64, workers: usize, startup: Startup, strategy: Strategy) -> Self {
        let distributed_seconds = startup.seconds + local_seconds / workers as f64;
        let is_distributed = match strategy {
            Strategy::Auto => distributed_seconds < local_seconds,
            Strategy::Local => false,
            Strategy::Distributed => true,
        };
        let reason = if strategy == Strategy::Auto {
            let repay = if is_distributed { "more than repay" } else { "would not repay" };
            format!("{workers} workers {repay} their start-up of {:.1} s ({})", startup.seconds, startup.basis)
        } else {
            "--strategy says so".to_owned()
        };
        Self { local_seconds, distributed_seconds: Some(distributed_seconds), is_distributed, reason }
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

    /// The part of the inventory that a task deletes.
    fn read_share(&self, task: u64) -> Result<Inventory> {
        let share: Share = read_json(&self.share_file(task))?.ok_or_else(damaged)?;
        let mut inventory = Inventory { is_slow: self.spec.is_slow, ..Inventory::default() };
        for (path, chunks) in share.chunks {
            let path = self.under_root(&path)?;
            let array = match inventory.chunk_folders.last() {
                Some(last) if last.array.path == path => last.array.clone(),
                _ => {
                    let keys = (self.find_keys)(&path).ok_or_else(damaged)?;
                    Arc::new(KeyedArray { path, keys })
                }
            };
            inventory.chunk_folders.push(ChunkFolder { array, chunks });
        }
        for path in &share.records {
            inventory.records.push(self.under_root(path)?);
        }
        Ok(inventory)
    }

    /// Fails for a path that could lead out of the root.
    fn under_root(&self, relative: &Path) -> Result<PathBuf> {
        let stays_inside = relative.components().all(|part| matches!(part, Component::Normal(_)));
        if stays_inside { Ok(self.spec.root.join(relative)) } else { Err(damaged()) }
    }

    /// Deletes a task's share, and records how many chunks and files of records it had.
    fn delete(&self, task: u64, record: &mut Vec<u8>) -> Result<()> {
        let inventory = self.read_share(task)?;
        let progress = self.monitor.stage("cleanup", None);
        delete::chunks(&inventory, &progress)?;
        delete::files(&inventory, &inventory.records, &progress)?;
        // What was missing had been deleted by an earlier try of this task, so the counts are of the whole share.
        record.fixed(inventory.chunks());
        record.fixed(inventory.records.len() as u64);
        Ok(())
    }
}

impl Stage for CleanupStage<'_> {
    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn worker(&self, _: u64) -> Result<Worker<'_>> {
        Ok(Box::new(|task, outcome| self.delete(task, &mut outcome.record)))
    }
}

/// Has the engine's cluster delete an inventory's chunks and records, and takes them off the inventory.
pub fn delete_on_cluster(inventory: &mut Inventory, find_keys: &KeyFinder, engine: &Engine) -> Result<Deleted> {
    let Some((cluster, work)) = engine.cluster.as_ref().zip(engine.work()) else { return Ok(Deleted::default()) };
    let shares = deal_out(inventory, cluster.workers);
    let spec = CleanupSpec {
        root: inventory.root.clone(),
        is_slow: inventory.is_slow,
        name: format!("cleanup-{}", files::random_name()),
    };
    let stage = CleanupStage { spec: &spec, work, find_keys, monitor: &engine.monitor };
    for (task, share) in (0..).zip(&shares) {
        write_json(&stage.share_file(task), share)?;
    }
    let tasks = Vec::from_iter(0..shares.len() as u64);
    let mut deleted = Deleted::default();
    for record in engine.run("delete", &json!({"cleanup": spec}), &tasks, &stage)?.iter() {
        let [chunks, records] = record.header()?;
        deleted.by_key += chunks;
        deleted.records += records;
    }
    inventory.chunk_folders.clear();
    inventory.records.clear();
    Ok(deleted)
}

/// Cuts an inventory's chunks and records into about equal shares, at most one for each worker.
fn deal_out(inventory: &Inventory, workers: usize) -> Vec<Share> {
    let relative = |path: &Path| path.strip_prefix(&inventory.root).unwrap_or(path).to_owned();
    let count = workers.min(inventory.files().max(1) as usize);
    let chunks_per_share = (inventory.chunks() as usize).div_ceil(count).max(1);
    let mut shares: Vec<Share> = (0..count).map(|_| Share::default()).collect();
    let mut dealt = 0;
    for folder in &inventory.chunk_folders {
        for chunks in folder.chunks.chunks(chunks_per_share) {
            shares[dealt / chunks_per_share].chunks.push((relative(&folder.array.path), chunks.to_vec()));
            dealt += chunks.len();
        }
    }
    for (place, path) in inventory.records.iter().enumerate() {
        shares[place % count].records.push(relative(path));
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sooner_end_wins_unless_the_user_has_chosen() {
        let startup = Startup { seconds: 30.0, basis: "given" };
        let decide = |local_seconds, strategy| Decision::with_cluster(local_seconds, 10, startup, strategy);
        assert!(!decide(33.0, Strategy::Auto).is_distributed);
        assert!(decide(34.0, Strategy::Auto).is_distributed);
        assert!(decide(1.0, Strategy::Distributed).is_distributed);
        assert!(!decide(900.0, Strategy::Local).is_distributed);
        assert_eq!(decide(900.0, Strategy::Auto).distributed_seconds, Some(120.0));
    }
}
