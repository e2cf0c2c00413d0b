//! Workers as Slurm job arrays.
//!
//! All of a work folder's jobs share one name, so they can be found and cancelled even if the driver died before it
//! learnt their ids. Accounting is not used: it may be off. Sites wrap Slurm's commands in scripts that print banners,
//! so only lines of the expected form are read.

use super::{Job, Launched, Launcher};
use crate::WorkFolder;
use segtools_base::text::join;
use segtools_base::{Error, Result, ensure, error};
use segtools_system::files;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Says that a work folder has had Slurm jobs, and lists any clusters that were named for them.
const USED_FILE: &str = "slurm";
/// Slurm's own default for `MaxArraySize`.
const USUAL_MAX_ARRAY_SIZE: usize = 1001;
/// How long the controller may fail to answer.
const PATIENCE: Duration = Duration::from_secs(600);
/// The seconds before each new try of a submission or a cancellation that got no answer.
const PAUSES: [u64; 3] = [1, 3, 10];
/// How Slurm says that its controller gave no answer, which is not a refusal.
const NO_ANSWER: [&str; 5] =
    ["timed out", "Unable to contact", "Zero Bytes were transmitted", "temporarily unavailable", "in standby mode"];

/// Submits with `sbatch`.
pub struct Slurm {
    /// More arguments for `sbatch`.
    pub arguments: Vec<String>,
}

/// All of a work folder's jobs.
struct Jobs {
    name: String,
    /// The clusters to ask. With none, it is the default one.
    clusters: BTreeSet<String>,
    used_file: PathBuf,
    /// The ids of those that are known to have been queued.
    ids: BTreeSet<u64>,
    /// When the controller last answered.
    answered: Instant,
}

impl Jobs {
    fn of(work: &WorkFolder) -> Self {
        Self {
            name: format!("segtools-{}", work.marker.id),
            clusters: BTreeSet::new(),
            used_file: work.path().join(USED_FILE),
            ids: BTreeSet::new(),
            answered: Instant::now(),
        }
    }

    /// Adds a list of clusters, and notes them for a later run that has to cancel the jobs.
    fn add_clusters(&mut self, list: &str) -> Result<()> {
        self.clusters.extend(cluster_names(list));
        files::write_whole(&self.used_file, join(&self.clusters, ",").as_bytes())
    }

    /// `squeue` or `scancel`, for just these jobs.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // Users set variables such as SQUEUE_STATES and SCANCEL_PARTITION, which could leave our jobs out.
        let prefix = format!("{}_", program.to_uppercase());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(&prefix)) {
            command.env_remove(name);
        }
        command.arg(format!("--name={}", self.name));
        if !self.clusters.is_empty() {
            command.arg(format!("--clusters={}", join(&self.clusters, ",")));
        }
        command
    }

    /// The lines of the queue that show these jobs, each cut to the id of its job or array.
    fn queued(&self) -> Result<Vec<String>> {
        let listed = call(self.command("squeue").args(["--all", "--noheader", "--format=%F %j"]))?;
        let ending = format!(" {}", self.name);
        Ok(listed.lines().filter_map(|line| Some(line.trim().strip_suffix(&ending)?.to_owned())).collect())
    }

    /// Runs `sbatch`. If that gets no answer the job may be queued all the same, so the queue is asked before a new
    /// try. A twin that slips through does no harm.
    fn submit(&mut self, sbatch: &mut Command, job: &Job) -> Result<()> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let cause = match call(sbatch) {
                Ok(printed) => return self.note_submitted(&printed),
                Err(cause) => cause,
            };
            let Some(seconds) = pauses.next().filter(|_| is_unanswered(&cause)) else { return Err(cause) };
            for _ in 0..10 * seconds {
                job.monitor.check()?;
                std::thread::sleep(Duration::from_millis(100));
            }
            let known = self.ids.len();
            self.ids.extend(self.queued().unwrap_or_default().iter().filter_map(|id| id.parse::<u64>().ok()));
            if self.ids.len() > known {
                return Ok(());
            }
        }
    }

    /// Takes the job's id, and any cluster, from what `sbatch` has printed.
    fn note_submitted(&mut self, printed: &str) -> Result<()> {
        for submitted in printed.lines().filter_map(|line| line.trim().strip_prefix("Submitted batch job ")) {
            let (id, cluster) = submitted.split_once(" on cluster ").unwrap_or((submitted, ""));
            self.ids.extend(id.parse::<u64>());
            if !cluster.is_empty() && !self.clusters.contains("all") {
                self.add_clusters(cluster)?;
            }
        }
        Ok(())
    }
}

fn cluster_names(list: &str) -> impl Iterator<Item = String> {
    list.split(',').filter(|name| !name.is_empty()).map(str::to_owned)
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

fn is_unanswered(failure: &Error) -> bool {
    let message = failure.to_string();
    NO_ANSWER.iter().any(|words| message.contains(words))
}

/// The most tasks in one array on a cluster, or on the default one; 0 if arrays are switched off.
fn max_array_size(cluster: Option<&String>) -> usize {
    let mut scontrol = Command::new("scontrol");
    scontrol.args(cluster.map(|cluster| format!("--clusters={cluster}"))).args(["show", "config"]);
    max_array_size_in(&call(&mut scontrol).unwrap_or_default())
}

fn max_array_size_in(configuration: &str) -> usize {
    let setting = |name: &str| {
        let mut settings = configuration.lines().filter_map(|line| line.split_once('='));
        settings.rfind(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
    };
    let mut parameters = setting("SchedulerParameters").split(',');
    let most_tasks = parameters.find_map(|parameter| parameter.strip_prefix("max_array_tasks=")?.parse().ok());
    setting("MaxArraySize").parse().unwrap_or(USUAL_MAX_ARRAY_SIZE).min(most_tasks.unwrap_or(usize::MAX))
}

impl Launcher for Slurm {
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>> {
        let mut jobs = Jobs::of(job.work);
        jobs.add_clusters(
            &self.named_clusters().or_else(|| std::env::var("SBATCH_CLUSTERS").ok()).unwrap_or_default(),
        )?;
        let sizes = jobs.clusters.iter().map(|cluster| max_array_size(Some(cluster)));
        let max_array_size = sizes.min().unwrap_or_else(|| max_array_size(None));
        for first in (0..job.workers).step_by(max_array_size.max(1)) {
            let array_size = (max_array_size > 0).then(|| max_array_size.min(job.workers - first));
            let mut sbatch = self.sbatch(job, &jobs.name, first, array_size);
            jobs.submit(&mut sbatch, job).inspect_err(|_| jobs.cancel())?;
        }
        Ok(Box::new(jobs))
    }
}

impl Slurm {
    /// The list that the arguments give as `--clusters`, in any of its spellings. The last one counts.
    fn named_clusters(&self) -> Option<String> {
        let value_at = |(place, argument): (usize, &String)| match argument.split_once('=') {
            Some(("--clusters" | "--cluster", list)) => Some(list.to_owned()),
            _ if matches!(argument.as_str(), "--clusters" | "--cluster" | "-M") => {
                self.arguments.get(place + 1).cloned()
            }
            _ => argument.strip_prefix("-M").map(|list| list.trim().to_owned()),
        };
        self.arguments.iter().enumerate().rev().find_map(value_at)
    }

    /// The command that submits an array of workers from `first` on, or without `array_size` only that one.
    fn sbatch(&self, job: &Job, name: &str, first: usize, array_size: Option<usize>) -> Command {
        let mut sbatch = Command::new("sbatch");
        // Other such variables, as for the account, are the user's way to choose. These would change what is run.
        sbatch.env_remove("SBATCH_WAIT").env_remove("SBATCH_ARRAY_INX");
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
        match self.queued() {
            Err(cause) if self.answered.elapsed() > PATIENCE => Err(cause),
            Err(_) => Ok(true),
            Ok(queued) => {
                self.answered = Instant::now();
                Ok(!queued.is_empty())
            }
        }
    }

    fn cancel(&mut self) {
        let mut pauses = PAUSES.into_iter();
        while call(&mut self.command("scancel")).is_err_and(|cause| is_unanswered(&cause))
            && let Some(seconds) = pauses.next()
        {
            std::thread::sleep(Duration::from_secs(seconds));
        }
    }
}

/// Cancels whatever jobs a work folder still has.
pub(super) fn cancel_strays(work: &WorkFolder) {
    let mut jobs = Jobs::of(work);
    if let Ok(clusters) = std::fs::read_to_string(&jobs.used_file) {
        jobs.clusters.extend(cluster_names(&clusters));
        jobs.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_are_found_in_every_spelling() {
        let named = |words: &str| Slurm { arguments: words.split(' ').map(str::to_owned).collect() }.named_clusters();
        for words in ["--clusters=a,b", "--cluster=a,b", "--clusters a,b", "-M a,b -t 5", "-Ma,b", "-Mc --clusters=a,b"]
        {
            assert_eq!(named(words).as_deref(), Some("a,b"), "{words}");
        }
        assert_eq!(named("--cluster-constraint=fast --mem=4M"), None);
    }

    #[test]
    fn a_banner_is_no_setting() {
        let banner = "News: MaxArraySize = 7 from Monday, and max_array_tasks=2\n";
        assert_eq!(max_array_size_in(banner), USUAL_MAX_ARRAY_SIZE);
        assert_eq!(max_array_size_in(&format!("{banner}MaxArraySize    = 50\n")), 50);
        assert_eq!(
            max_array_size_in("MaxArraySize = 50\nSchedulerParameters = defer,max_array_tasks=9,bf_continue"),
            9
        );
    }
}
