//! The options that the job sees to for every command, and the engine that they describe.

use super::guesses::Guesses;
use super::plate::FieldRun;
use crate::options::{
    ClusterOptions, DryRunOptions, Options, OutputOptions, OverwriteOptions, OwnColumns, PlateInputOptions,
    PlateOutputOptions, RunOptions, SelectOptions, Setting, WorkOptions,
};
use segtools_base::{Result, bail, ensure, error, text};
use segtools_blockwise::cluster::{Launcher, Slurm, Submit};
use segtools_blockwise::{Cluster, Engine, Monitor, Resources};
use segtools_volume::Selection;
use segtools_volume::store::Access;
use std::sync::{Arc, OnceLock};

/// More threads than this are a mistake, and would exhaust the system.
const MOST_THREADS: usize = 4096;
const MOST_WORKERS: usize = 100_000;
/// What a worker may use by default. The login node's resources say nothing about the workers'.
const WORKER_THREADS: usize = 2;
const WORKER_MEMORY: u64 = 4 << 30;
/// The driver runs on a login node, which others use too.
const MOST_DRIVER_THREADS: usize = 8;

/// How this process's own program runs the `segtools` command, if it can.
pub(crate) static OWN_COMMAND: OnceLock<Vec<String>> = OnceLock::new();

/// A command's shared options, with the defaults for those that it does not have.
#[derive(Clone)]
pub(crate) struct Settings {
    pub selection: Selection,
    pub output: OutputOptions,
    pub overwrite: bool,
    pub is_dry_run: bool,
    pub labels_name: Option<String>,
    pub out_name: Option<String>,
    pub work: WorkOptions,
    pub run: RunOptions,
    pub cluster: ClusterOptions,
    pub own: OwnColumns,
    /// Starts workers through another language's executor.
    pub launcher: Option<Arc<dyn Launcher>>,
    /// The run adds to these, and the caller reads them afterwards.
    pub guesses: Guesses,
    /// Set for the run on one field of a plate.
    pub(super) field: Option<FieldRun>,
}

fn parse_size(flag: &str, size: Option<&Setting>) -> Result<Option<u64>> {
    size.map(|size| text::parse_size(&size.0).map_err(|cause| cause.about(flag))).transpose()
}

impl Settings {
    pub fn of(options: &impl Options) -> Self {
        Self {
            selection: options.group::<SelectOptions>().selection(),
            output: options.group(),
            overwrite: options.group::<OverwriteOptions>().overwrite,
            is_dry_run: options.group::<DryRunOptions>().dry_run,
            labels_name: options.group::<PlateInputOptions>().labels_name,
            out_name: options.group::<PlateOutputOptions>().out_name,
            work: options.group(),
            run: options.group(),
            cluster: options.group(),
            own: options.group(),
            launcher: None,
            guesses: Guesses::default(),
            field: None,
        }
    }

    pub fn access(&self) -> Access {
        Access { anonymous: self.run.anonymous }
    }

    pub fn engine(&self) -> Result<Engine> {
        if let Some(field) = &self.field {
            return Ok(Engine::new(field.resources, field.monitor.clone()));
        }
        let threads = self.run.threads;
        let is_valid = threads.is_none_or(|threads| (1..=MOST_THREADS).contains(&threads));
        ensure!(is_valid, Usage, "--threads must be from 1 to {MOST_THREADS}");
        let memory = parse_size("--memory", self.run.memory.as_ref())?;
        let merge_memory = parse_size("--merge-memory", self.cluster.merge_memory.as_ref())?;
        let monitor = Monitor::new(self.run.observer.clone());
        let Some(launcher) = self.launcher()? else {
            let has_workers = self.cluster.workers.is_some();
            ensure!(!has_workers, Usage, "--workers needs --cluster or --submit; on one machine, use --threads");
            ensure!(
                merge_memory.is_none(),
                Usage,
                "--merge-memory needs --cluster or --submit; on one machine, use --memory"
            );
            return Ok(Engine::new(Resources::or_detected(threads, memory), monitor));
        };
        let for_workers = Resources::or_detected(threads.or(Some(WORKER_THREADS)), memory.or(Some(WORKER_MEMORY)));
        let mut engine = Engine::new(Resources::or_detected(None, None), monitor);
        engine.resources.threads = engine.resources.threads.min(MOST_DRIVER_THREADS);
        engine.cluster = Some(self.cluster(launcher, for_workers)?);
        engine.merge_memory = merge_memory;
        Ok(engine)
    }

    fn launcher(&self) -> Result<Option<Arc<dyn Launcher>>> {
        let ClusterOptions { cluster, submit, cluster_arg, .. } = &self.cluster;
        ensure!(cluster.is_some() || cluster_arg.is_empty(), Usage, "--cluster-arg needs --cluster slurm");
        Ok(match (cluster.as_deref(), submit, &self.launcher) {
            (None, None, executor) => executor.clone(),
            (Some("slurm"), None, None) => Some(Arc::new(Slurm { arguments: cluster_arg.clone() })),
            (Some(other), None, None) => bail!(Usage, "--cluster knows only slurm; for {other}, use --submit"),
            (None, Some(template), None) => {
                ensure!(
                    template.contains("{}"),
                    Usage,
                    "--submit needs {{}} where the worker's command goes, as in 'srun {{}}'"
                );
                Some(Arc::new(Submit { template: template.clone() }))
            }
            _ => bail!(Usage, "give only one of --cluster, --submit and an executor"),
        })
    }

    fn cluster(&self, launcher: Arc<dyn Launcher>, resources: Resources) -> Result<Cluster> {
        let workers = self.cluster.workers.filter(|workers| (1..=MOST_WORKERS).contains(workers));
        let workers = workers.ok_or_else(|| error!(Usage, "a cluster needs --workers, from 1 to {MOST_WORKERS}"))?;
        let startup_seconds = self.cluster.cluster_startup;
        let is_valid = startup_seconds.is_none_or(|seconds| seconds >= 0.0);
        ensure!(is_valid, Usage, "--cluster-startup must be 0 or more seconds");
        let given = Some(&self.cluster.worker_command).filter(|command| !command.is_empty());
        let command = given.or(OWN_COMMAND.get()).cloned().unwrap_or_else(|| vec!["segtools".to_owned()]);
        Ok(Cluster { launcher, workers, resources, command, startup_seconds })
    }
}
