//! Where the stages run.

use super::{RunOptions, Setting};
use clap::{ArgAction, Args};
use derive_setters::Setters;
use segtools_base::{Result, bail, ensure, error, text};
use segtools_blockwise::cluster::{Launcher, Slurm, Submit};
use segtools_blockwise::{Cluster, Engine, Resources};
use std::sync::{Arc, OnceLock};

/// What a worker may use by default. The login node's resources say nothing about the workers'.
const WORKER_THREADS: usize = 2;
const WORKER_MEMORY: u64 = 4 << 30;
/// The driver runs on a login node, which others use too.
const MOST_DRIVER_THREADS: usize = 8;
const MOST_WORKERS: usize = 100_000;

/// How this process's own program runs the `segtools` command, if it can.
pub(crate) static OWN_COMMAND: OnceLock<Vec<String>> = OnceLock::new();

#[derive(Args, Clone, Debug, Default, Setters)]
#[command(next_help_heading = "Cluster")]
#[setters(strip_option)]
#[setters(generate_delegates(ty = "crate::Label", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Merge", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Measure", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Filter", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Cleanup", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Convert", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Pyramid", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Stitch", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::FillHoles", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::Distance", field = "cluster"))]
#[setters(generate_delegates(ty = "crate::ApplyField", field = "cluster"))]
pub(crate) struct ClusterOptions {
    /// Run the stages as job arrays on this scheduler: `slurm`. Threads and memory are then each worker's, by default
    /// 2 and 4G.
    #[arg(long, value_name = "slurm")]
    #[setters(into)]
    pub cluster: Option<String>,
    /// Start each worker with this command, which must wait for its job, such as `bsub -K -n 2 {}` or `srun {}`.
    #[arg(long, value_name = "TEMPLATE")]
    #[setters(into)]
    pub submit: Option<String>,
    /// The number of workers.
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// Arguments for sbatch, such as `--partition=short`. Repeatable.
    #[arg(long, value_name = "ARG", action = ArgAction::Append, allow_hyphen_values = true)]
    #[setters(into)]
    pub cluster_arg: Vec<String>,
    /// Run the merge as a job with this much memory. Default: as a job only when it is large.
    #[arg(long, value_name = "SIZE")]
    #[setters(into)]
    pub merge_memory: Option<Setting>,
    /// The seconds that workers take to start, for planning the cleanup. Default: as measured by this run, else 30.
    #[arg(long, value_name = "SECONDS")]
    pub cluster_startup: Option<f64>,
    /// The program, and any first arguments, that runs the `segtools` command on a worker. Default: `segtools`.
    #[arg(skip)]
    #[setters(into)]
    pub worker_command: Vec<String>,
    #[arg(skip)]
    #[setters(skip)]
    pub launcher: Option<Arc<dyn Launcher>>,
}

impl ClusterOptions {
    /// The engine for these options.
    pub(crate) fn engine(&self, run: &RunOptions) -> Result<Engine> {
        let mut engine = run.engine()?;
        let merge_memory = self.merge_memory.as_ref().map(|size| text::parse_size(&size.0)).transpose();
        engine.merge_memory = merge_memory.map_err(|cause| cause.about("--merge-memory"))?;
        ensure!(self.cluster.is_some() || self.cluster_arg.is_empty(), Usage, "--cluster-arg needs --cluster slurm");
        let launcher: Arc<dyn Launcher> = match (self.cluster.as_deref(), &self.submit, &self.launcher) {
            (None, None, None) => {
                ensure!(
                    self.workers.is_none(),
                    Usage,
                    "--workers needs --cluster or --submit; on one machine, use --threads"
                );
                ensure!(
                    self.merge_memory.is_none(),
                    Usage,
                    "--merge-memory needs --cluster or --submit; on one machine, use --memory"
                );
                return Ok(engine);
            }
            (Some("slurm"), None, None) => Arc::new(Slurm { arguments: self.cluster_arg.clone() }),
            (Some(other), None, None) => bail!(Usage, "--cluster knows only slurm; for {other}, use --submit"),
            (None, Some(template), None) if template.contains("{}") => Arc::new(Submit { template: template.clone() }),
            (None, Some(_), None) => {
                bail!(Usage, "--submit needs {{}} where the worker's command goes, as in 'srun {{}}'")
            }
            (None, None, Some(launcher)) => launcher.clone(),
            _ => bail!(Usage, "give only one of --cluster, --submit and an executor"),
        };
        let workers = self.workers.filter(|workers| (1..=MOST_WORKERS).contains(workers));
        let workers = workers.ok_or_else(|| error!(Usage, "a cluster needs --workers, from 1 to {MOST_WORKERS}"))?;
        ensure!(
            self.cluster_startup.is_none_or(|seconds| seconds >= 0.0),
            Usage,
            "--cluster-startup must be 0 or more seconds"
        );
        let memory = if run.memory.is_some() { engine.resources.memory } else { WORKER_MEMORY };
        let resources = Resources::or_detected(Some(run.threads.unwrap_or(WORKER_THREADS)), Some(memory));
        let given = Some(&self.worker_command).filter(|command| !command.is_empty());
        let command = given.or(OWN_COMMAND.get()).cloned().unwrap_or_else(|| vec!["segtools".to_owned()]);
        engine.cluster = Some(Cluster { launcher, workers, resources, command, startup_seconds: self.cluster_startup });
        engine.resources = Resources::or_detected(None, None);
        engine.resources.threads = engine.resources.threads.min(MOST_DRIVER_THREADS);
        Ok(engine)
    }
}
