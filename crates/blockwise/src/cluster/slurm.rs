//! Workers as Slurm job arrays.
//!
//! All of a work folder's jobs share one name, so they can be found and cancelled even if the driver died before it
//! learnt their ids. Accounting is not used: it may be off.

use super::{Job, Launched, Launcher};
use crate::WorkFolder;
use segtools_base::{Result, ensure, error};
use segtools_system::files;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Says that a work folder has had Slurm jobs.
const USED_FILE: &str = "slurm";
/// Slurm's own default for `MaxArraySize`.
const USUAL_MAX_ARRAY_SIZE: usize = 1001;
/// How long the controller may fail to answer.
const PATIENCE: Duration = Duration::from_secs(600);

/// Submits with `sbatch`.
pub struct Slurm {
    /// More arguments for `sbatch`.
    pub arguments: Vec<String>,
}

/// All of a work folder's jobs.
struct Jobs {
    name: String,
    /// When the controller last answered.
    answered: Instant,
}

impl Jobs {
    fn of(work: &WorkFolder) -> Self {
        Self { name: format!("segtools-{}", work.marker.id), answered: Instant::now() }
    }

    /// The argument that picks them in `squeue` and `scancel`.
    fn filter(&self) -> String {
        format!("--name={}", self.name)
    }
}

/// Runs one of Slurm's commands, and returns what it prints.
fn call(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|cause| {
        error!(Cluster, "cannot run {program}: {cause}; run this on a Slurm login node, or use --submit")
    })?;
    ensure!(output.status.success(), Cluster, "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The most tasks in one array; 0 if arrays are switched off.
fn max_array_size() -> usize {
    let configuration = call(Command::new("scontrol").args(["show", "config"])).unwrap_or_default();
    let setting = |name: &str| {
        let value = configuration.split_once(name)?.1.trim_start_matches([' ', '=']);
        value.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    setting("MaxArraySize").unwrap_or(USUAL_MAX_ARRAY_SIZE).min(setting("max_array_tasks").unwrap_or(usize::MAX))
}

impl Launcher for Slurm {
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>> {
        files::write_whole(&job.work.path().join(USED_FILE), b"")?;
        let mut jobs = Jobs::of(job.work);
        let max_array_size = max_array_size();
        for first in (0..job.workers).step_by(max_array_size.max(1)) {
            let array_size = (max_array_size > 0).then(|| max_array_size.min(job.workers - first));
            call(&mut self.sbatch(job, &jobs.name, first, array_size)).inspect_err(|_| jobs.cancel())?;
        }
        Ok(Box::new(jobs))
    }
}

impl Slurm {
    /// The command that submits an array of workers from `first` on, or without `array_size` only that one.
    fn sbatch(&self, job: &Job, name: &str, first: usize, array_size: Option<usize>) -> Command {
        let mut sbatch = Command::new("sbatch");
        sbatch.arg(format!("--cpus-per-task={}", job.resources.threads)).args(["--ntasks=1", "--open-mode=append"]);
        // Slurm refuses --mem together with its alternatives.
        if !self.arguments.iter().any(|argument| argument.starts_with("--mem-per")) {
            sbatch.arg(format!("--mem={}M", job.resources.memory.div_ceil(1 << 20)));
        }
        // Slurm's own messages, such as a time limit, join the worker's. Its patterns cannot quote every path.
        let log_name = if first == 0 && array_size.is_some() { "%a.log".to_owned() } else { format!("{first}+%a.log") };
        let is_quotable = !job.folder.to_string_lossy().contains(['%', '\\']);
        sbatch.arg("--output").arg(if is_quotable { job.folder.join(log_name) } else { "/dev/null".into() });
        sbatch.args(&self.arguments).arg(format!("--job-name={name}"));
        if let Some(size) = array_size {
            sbatch.arg(format!("--array=0-{}", size - 1));
        }
        sbatch.arg(job.script()).arg(first.to_string());
        if array_size.is_some() {
            sbatch.arg("array");
        }
        sbatch
    }
}

impl Launched for Jobs {
    fn is_alive(&mut self) -> Result<bool> {
        let mut squeue = Command::new("squeue");
        // Users set these to change what squeue shows, and could hide our jobs.
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("SQUEUE_") {
                squeue.env_remove(name);
            }
        }
        match call(squeue.args(["--all", "--noheader", "--format=%i", &self.filter()])) {
            Err(cause) if self.answered.elapsed() > PATIENCE => Err(cause),
            Err(_) => Ok(true),
            Ok(listed) => {
                self.answered = Instant::now();
                Ok(!listed.trim().is_empty())
            }
        }
    }

    fn cancel(&mut self) {
        let _ = call(Command::new("scancel").arg(self.filter()));
    }
}

/// Cancels whatever jobs a work folder still has.
pub(super) fn cancel_strays(work: &WorkFolder) {
    if work.path().join(USED_FILE).exists() {
        Jobs::of(work).cancel();
    }
}
