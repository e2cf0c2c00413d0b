//! Workers through any command that waits for its job, such as `bsub -K` or `srun`.

use super::{ATTEMPT_FILE, Attempt, Job, Launched, Launcher, log_in};
use crate::folder::read_json;
use segtools_base::text::join;
use segtools_base::{IoContext, Result, error};
use segtools_system::process::allow_many_open_files;
use segtools_system::shell::{self, Running};
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

/// Runs a shell command for each worker.
pub struct Submit {
    /// The command, with `{}` where the worker's own goes.
    pub template: String,
}

/// The submitting commands that have not ended.
struct Waiting(Vec<Running>);

/// The words that run a job's script. A template or a scheduler may pass them through any number of shells, so a path
/// that would need quoting goes in hexadecimal, for [`run_script`].
fn plain_command(job: &Job) -> String {
    let script = job.script().to_string_lossy().into_owned();
    shell::plain_script_command(&script).unwrap_or_else(|| {
        let program = join(job.command.iter().map(|word| shell::quote_for_running(word)), " ");
        let digits = join(script.bytes().map(|byte| format!("{byte:02x}")), "");
        format!("{program} worker-script {digits}")
    })
}

/// Does what a worker's script does, whose path is given in hexadecimal, but needs no shell. It returns only if that
/// fails.
pub fn run_script(digits: &str, worker: usize) -> Result<()> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
    let bytes = bytes.ok_or_else(|| error!(Usage, "'{digits}' is not hexadecimal"))?;
    let script = String::from_utf8_lossy(&bytes);
    let folder = Path::new(&*script).parent().unwrap_or(".".as_ref());

    let command = read_json::<Attempt>(&folder.join(ATTEMPT_FILE))?.map(|attempt| attempt.command).unwrap_or_default();
    let gone = || error!(Cluster, "{} is gone, or this machine does not see it", folder.display());
    let (program, arguments) = command.split_first().ok_or_else(gone)?;
    let log = || open_log(folder, worker).cannot("write in", folder);
    let mut own = Command::new(program);
    own.args(arguments).arg("worker").arg(folder).arg(worker.to_string());
    own.stdout(log()?).stderr(log()?);
    Err(shell::become_program(&mut own)).cannot("run", program.as_ref())
}

fn open_log(attempt: &Path, worker: usize) -> io::Result<File> {
    File::options().append(true).create(true).open(log_in(attempt, worker))
}

impl Submit {
    fn submit(&self, job: &Job, worker: usize) -> io::Result<Running> {
        let command = self.template.replace("{}", &format!("{} {worker}", plain_command(job)));
        Running::start(&command, open_log(job.folder, worker)?)
    }
}

impl Launcher for Submit {
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>> {
        allow_many_open_files();
        let mut waiting = Waiting(Vec::new());
        for worker in 0..job.workers {
            let child = self.submit(job, worker).cannot("submit", &job.script()).inspect_err(|_| waiting.cancel())?;
            waiting.0.push(child);
        }
        Ok(Box::new(waiting))
    }
}

impl Launched for Waiting {
    fn is_alive(&mut self) -> Result<bool> {
        self.0.retain_mut(Running::is_alive);
        Ok(!self.0.is_empty())
    }

    fn cancel(&mut self) {
        self.0.iter_mut().for_each(Running::cancel);
    }
}
