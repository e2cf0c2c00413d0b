//! Runs a stage: finds what an earlier run finished, and hands the rest to an executor.

use crate::cluster::Assigning;
use crate::folder::{read_json, write_json};
use crate::patience::LONGEST_CACHED;
use crate::records::RecordWriter;
use crate::rehearsal::{Stored, Workers};
use crate::threads::Worked;
use crate::{Cluster, Monitor, Needs, Patience, Records, Resources, Stage, WorkFolder, cleanup, threads};
use rayon::prelude::*;
use segtools_base::encoding::checksum;
use segtools_base::{IoContext, Result, error};
use segtools_system::files::{if_present, names_in};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

/// What a stage's folder says about it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StagePlan {
    /// What a task does, as the operation describes it.
    pub spec: Value,
    /// The number of tasks.
    pub tasks: u64,
    /// A checksum of the tasks' numbers, which are in the file `tasks`.
    pub tasks_checksum: u64,
    /// Whether every task had a current record when the stage last ran.
    pub is_complete: bool,
}

/// What a stage's folder holds.
pub struct StoredStage {
    /// What a task does.
    pub spec: Value,
    /// The number of tasks.
    pub tasks: u64,
    /// The records of those that are done.
    pub records: Records,
    /// Whether the stage last ran to its end, and every record is still there.
    pub is_complete: bool,
}

/// The folder of one stage with one description: `stages/NAME-KEY`.
#[derive(Clone, Debug)]
pub struct StageFolder(pub PathBuf);

impl StageFolder {
    /// A name for a description. Results are reused only under the same key.
    pub fn key(spec: &Value) -> String {
        format!("{:016x}", checksum(spec.to_string().as_bytes()))
    }

    /// The folder that a stage has in a work folder.
    pub fn of(work: &Path, name: &str, spec: &Value) -> Self {
        Self(work.join("stages").join(format!("{name}-{}", Self::key(spec))))
    }

    /// Every stage in a work folder.
    pub fn all(work: &Path) -> Result<Vec<Self>> {
        let stages = work.join("stages");
        let folders = names_in(&stages)?.into_iter().filter(|folder| folder.contains('-'));
        Ok(folders.map(|folder| Self(stages.join(folder))).collect())
    }

    /// The stage in a work folder that has a name.
    pub fn named(work: &Path, name: &str) -> Result<Option<Self>> {
        Ok(Self::all(work)?.into_iter().find(|stage| stage.name() == name))
    }

    /// The stage's name.
    pub fn name(&self) -> &str {
        let folder = self.0.file_name().and_then(|folder| folder.to_str()).unwrap_or_default();
        folder.rsplit_once('-').map_or(folder, |(name, _key)| name)
    }

    /// What the stage's tasks do, unless its plan is missing or damaged.
    pub fn spec(&self) -> Option<Value> {
        let plan = read_json::<StagePlan>(&self.plan_file()).ok()??;
        self.has_key_of(&plan.spec).then_some(plan.spec)
    }

    /// Whether this is the folder for a description, which shows that the description is undamaged.
    pub(crate) fn has_key_of(&self, spec: &Value) -> bool {
        self.0.to_string_lossy().ends_with(&Self::key(spec))
    }

    /// Whether any of the stage's tasks has been done.
    pub fn has_records(&self) -> Result<bool> {
        Ok(!names_in(&self.records_folder())?.is_empty())
    }

    pub(crate) fn plan_file(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub(crate) fn records_folder(&self) -> PathBuf {
        self.0.join("records")
    }

    /// The tasks that the stage had when it last ran.
    pub fn tasks(&self) -> Result<Vec<u64>> {
        let path = self.0.join("tasks");
        let bytes = if_present(fs::read(&path)).cannot("read", &path)?.unwrap_or_default();
        Ok(bytes.as_chunks().0.iter().map(|&task| u64::from_le_bytes(task)).collect())
    }

    /// Reads the folder, unless the stage has no plan yet.
    pub fn load(&self) -> Result<Option<StoredStage>> {
        let Some(plan) = read_json::<StagePlan>(&self.plan_file())? else { return Ok(None) };
        let tasks = self.tasks()?;
        let mut records = Records::default();
        records.scan(&self.records_folder(), 0)?;
        records.retain(&Vec::from_iter(records.iter().map(|record| tasks.binary_search(&record.task()).is_ok())));
        let is_complete = plan.is_complete
            && self.has_key_of(&plan.spec)
            && checksum(bytemuck::cast_slice(&tasks)) == plan.tasks_checksum
            && records.count() == tasks.len();
        Ok(Some(StoredStage { spec: plan.spec, tasks: plan.tasks, records, is_complete }))
    }
}

/// Runs the stages of one operation.
pub struct Engine {
    /// What this process may use.
    pub resources: Resources,
    /// Who is told of progress.
    pub monitor: Monitor,
    /// Where results are kept. Without one they stay in memory.
    pub folder: Option<WorkFolder>,
    /// Where stages run, if not here. It needs a work folder.
    pub cluster: Option<Cluster>,
    /// The memory of a job that merges, if the user has said.
    pub merge_memory: Option<u64>,
    /// What the workers of every stage are told, as they are the stage's own [`Stage::briefing`].
    pub run_briefing: Value,
}

impl Engine {
    /// An engine that runs on this process's threads, and has no work folder yet.
    pub fn new(resources: Resources, monitor: Monitor) -> Self {
        resources.adopt();
        Self { resources, monitor, folder: None, cluster: None, merge_memory: None, run_briefing: Value::Null }
    }

    /// An engine with the same resources and monitor, and no work folder or cluster.
    pub fn detached(&self) -> Self {
        Self::new(self.resources, self.monitor.clone())
    }

    /// The work folder's path.
    pub fn work(&self) -> Option<&Path> {
        self.folder.as_ref().map(WorkFolder::path)
    }

    /// Where files go that have no name, and so need no cleanup.
    pub fn scratch_folder(&self) -> PathBuf {
        self.work().map_or_else(std::env::temp_dir, Path::to_owned)
    }

    /// What the process that runs a stage's tasks may use.
    pub fn task_resources(&self) -> Resources {
        self.cluster.as_ref().map_or(self.resources, |cluster| cluster.resources)
    }

    /// How long to look for what this run's tasks have stored.
    pub fn patience(&self) -> Patience {
        match self.cluster {
            Some(_) => Patience::new(LONGEST_CACHED, self.monitor.clone()),
            None => Patience::default(),
        }
    }

    /// Whether workers would be done sooner with what takes this process so many seconds.
    pub fn are_workers_worth(&self, seconds: f64) -> bool {
        let is_worth = |(cluster, work): (&Cluster, _)| cluster.workers > 1 && seconds > cluster.startup(work).seconds;
        self.cluster.as_ref().zip(self.work()).is_some_and(is_worth)
    }

    /// The most tasks that a stage can have within the memory limit.
    pub fn most_tasks(&self) -> usize {
        (self.resources.usable() / 2 / Records::BYTES_PER_TASK) as usize
    }

    /// All the tasks `0..count`. Fails if there are too many to keep track of.
    pub fn all_tasks(&self, count: u64) -> Result<Vec<u64>> {
        let what = format!("keeping track of {} blocks", segtools_base::text::count(count));
        self.resources.require(
            &what,
            count.saturating_mul(2 * Records::BYTES_PER_TASK),
            "use a larger --block-shape",
        )?;
        Ok((0..count).collect())
    }

    /// Runs those of the ascending `tasks` that have no current record, and returns the records of all.
    ///
    /// `spec` describes the stage to other processes and later runs. Records made under another are discarded.
    pub fn run(&self, name: &str, spec: &Value, tasks: &[u64], stage: &dyn Stage) -> Result<Records> {
        self.run_on(self.cluster.as_ref(), name, spec, tasks, stage)
    }

    /// Likewise, always on this process's threads.
    pub fn run_here(&self, name: &str, spec: &Value, tasks: &[u64], stage: &dyn Stage) -> Result<Records> {
        self.run_on(None, name, spec, tasks, stage)
    }

    /// Likewise, on a given cluster or else here.
    pub fn run_on(
        &self,
        cluster: Option<&Cluster>,
        name: &str,
        spec: &Value,
        tasks: &[u64],
        stage: &dyn Stage,
    ) -> Result<Records> {
        let tasks_bytes = bytemuck::cast_slice(tasks);
        let mut plan = StagePlan {
            spec: spec.clone(),
            tasks: tasks.len() as u64,
            tasks_checksum: checksum(tasks_bytes),
            is_complete: false,
        };
        let mut records = Records::default();
        let folder = self.work().map(|work| StageFolder::of(work, name, spec));
        if let Some(folder) = &folder {
            self.discard(name, folder)?;
            fs::create_dir_all(folder.records_folder()).cannot("create", &folder.0)?;
            write_json(&folder.plan_file(), &plan)?;
            segtools_system::files::write_whole(&folder.0.join("tasks"), tasks_bytes)?;
            records.scan(&folder.records_folder(), 0)?;
            self.drop_outdated(&mut records, tasks, stage)?;
        }
        let mut pending: Vec<u64> = tasks.iter().copied().filter(|&task| records.find(task).is_none()).collect();
        let group_len = stage.schedule(&mut pending);

        let progress = self.monitor.stage(name, Some(pending.len() as u64));
        if let Some(cluster) = cluster.filter(|_| !pending.is_empty() && self.monitor.rehearsal.is_none()) {
            let unusable = || error!(Usage, "a cluster needs a work folder; write the result to a path");
            let (work, stage_folder) = self.folder.as_ref().zip(folder.as_ref()).ok_or_else(unusable)?;
            // What cannot fit is refused now, and not after a wait in the queue.
            cluster.resources.share(name, stage.needs(), 1)?;
            let assigning = Assigning {
                name,
                engine: self,
                briefing: stage.briefing(),
                group_len,
                work,
                stage: stage_folder,
                progress: &progress,
            };
            cluster.run(&assigning, pending, &mut records)?;
        } else if !pending.is_empty() {
            let resources = self.resources_here(cluster).without(tasks.len() as u64 * Records::BYTES_PER_TASK);
            let writer = RecordWriter::new(folder.as_ref().map(StageFolder::records_folder), records.next_generation());
            resources.tidy();
            let worked = threads::run(name, stage, &pending, resources, &writer, &progress);
            self.note_rehearsed(folder.as_ref(), cluster, tasks.len(), stage, worked.map_err(|failure| failure.error)?);
            drop(pending);
            records.absorb(writer);
            resources.tidy();
        }
        if records.count() != tasks.len() {
            return Err(error!(Io, "the records of the stage '{name}' are incomplete; run the command again"));
        }
        if let Some((folder, work)) = folder.as_ref().zip(self.folder.as_ref()) {
            work.lease.check()?;
            plan.is_complete = true;
            write_json(&folder.plan_file(), &plan)?;
        }
        Ok(records)
    }

    /// What tasks may use in this process. In a dry run they stand in for a worker's, as far as this machine can.
    fn resources_here(&self, cluster: Option<&Cluster>) -> Resources {
        let mut resources = self.resources;
        if let Some(Cluster { resources: of_worker, .. }) = cluster {
            resources.threads = resources.threads.min(of_worker.threads);
            resources.memory = resources.memory.min(of_worker.memory);
        }
        resources
    }

    /// Tells a dry run what a stage's sample took.
    fn note_rehearsed(
        &self,
        folder: Option<&StageFolder>,
        cluster: Option<&Cluster>,
        tasks: usize,
        stage: &dyn Stage,
        worked: Worked,
    ) {
        let Some((rehearsal, folder)) = self.monitor.rehearsal.as_ref().zip(folder) else { return };
        let workers = cluster.map(|cluster| Workers {
            count: cluster.workers,
            speed: cluster.resources.threads as f64 / self.resources_here(Some(cluster)).threads as f64,
            startup_seconds: cluster.startup(&self.scratch_folder()).seconds,
        });
        rehearsal.note_stage(tasks, stage.needs(), worked, workers);
        // Each worker has a file of records, a log, and a file that says that it is done.
        let most_files = workers.map_or(0.0, |workers| 3.0 * workers.count as f64);
        rehearsal.note_stored(Stored { path: folder.0.clone(), factor: rehearsal.work_factor(), most_files });
    }

    /// Deletes the records of a stage, other than those in `keep`.
    fn discard(&self, name: &str, keep: &StageFolder) -> Result<()> {
        let all = self.work().map(StageFolder::all).transpose()?.unwrap_or_default();
        let mut outdated = all.iter().filter(|folder| folder.name() == name && keep.0 != folder.0);
        outdated.try_for_each(|folder| cleanup::remove_tree(&folder.0))
    }

    fn drop_outdated(&self, records: &mut Records, tasks: &[u64], stage: &dyn Stage) -> Result<()> {
        if records.count() == 0 {
            return Ok(());
        }
        let progress = self.monitor.stage("check", Some(records.count() as u64));
        let is_current = |place| {
            let record = records.at(place);
            progress.advance(1)?;
            Ok(tasks.binary_search(&record.task()).is_ok() && stage.is_current(record)?)
        };
        // Checking is mostly waiting for storage, and reads no more than a task writes.
        let needs = Needs { per_task: stage.needs().per_task, shared: 0, is_slow: true };
        let threads = self.resources.share("check", needs, records.count()).map_or(1, |(threads, _)| threads);
        let pool = Resources::pool(threads)?;
        let keep = pool.install(|| (0..records.count()).into_par_iter().map(is_current).collect::<Result<Vec<_>>>())?;
        records.retain(&keep);
        Ok(())
    }
}
