//! Where the stages run.

use super::Setting;
use clap::ArgAction;
use segtools_macros::options;

#[options]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterOptions {
    /// Run the stages as job arrays on this scheduler: `slurm`. Threads and memory are then each worker's, by default
    /// 2 and 4G.
    #[arg(long, value_name = "slurm")]
    pub cluster: Option<String>,
    /// Start each worker with this command, which must wait for its job, such as `bsub -K -n 2 {}` or `srun {}`.
    #[arg(long, value_name = "TEMPLATE")]
    pub submit: Option<String>,
    /// The number of workers.
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// Arguments for sbatch, such as `--partition=short`. Repeatable.
    #[arg(long, value_name = "ARG", action = ArgAction::Append, allow_hyphen_values = true)]
    pub cluster_arg: Vec<String>,
    /// Run the merge as a job with this much memory. Default: as a job only when it is large.
    #[arg(long, value_name = "SIZE")]
    pub merge_memory: Option<Setting>,
    /// The seconds that workers take to start, for planning the cleanup. Default: as measured by this run, else 30.
    #[arg(long, value_name = "SECONDS")]
    pub cluster_startup: Option<f64>,
    /// The program, and any first arguments, that runs the `segtools` command on a worker. Default: `segtools`.
    #[arg(skip)]
    pub worker_command: Vec<String>,
}
