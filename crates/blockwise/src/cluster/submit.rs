//! Workers through any command that waits for its job, such as `bsub -K` or `srun`.

use super::{Job, Launched, Launcher};
use rustix::process::{Pid, Signal, kill_process_group};
use segtools_base::text::{join, shell_quote};
use segtools_base::{IoContext, Result, error};
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Runs a shell command for each worker.
pub struct Submit {
    /// The command, with `{}` where the worker's own goes.
    pub template: String,
}

/// The submitting commands that have not ended, each in a process group of its own.
struct Waiting(Vec<Child>);

/// The words that run a job's script. A template or a scheduler may pass them through any number of shells, so a path
/// that would need quoting goes in hexadecimal, for [`run_script`].
fn plain_command(job: &Job) -> String {
    let script = job.script().to_string_lossy().into_owned();
    if shell_quote(&script) == script {
        return format!("/bin/sh {script}");
    }
    let digits = join(script.bytes().map(|byte| format!("{byte:02x}")), "");
    format!("{} worker-script {digits}", job.quoted_command())
}

/// Replaces this process by a worker's script, whose path is given in hexadecimal. It returns only if that fails.
pub fn run_script(digits: &str, worker: usize) -> Result<()> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
    let bytes = bytes.ok_or_else(|| error!(Usage, "'{digits}' is not hexadecimal"))?;
    let path = PathBuf::from(OsString::from_vec(bytes));
    Err(Command::new("/bin/sh").arg(&path).arg(worker.to_string()).exec()).cannot("run", &path)
}

impl Submit {
    fn submit(&self, job: &Job, worker: usize) -> std::io::Result<Child> {
        let command = self.template.replace("{}", &format!("{} {worker}", plain_command(job)));
        let log = File::options().append(true).create(true).open(job.log(worker))?;
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(command).process_group(0);
        shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
    }
}

impl Launcher for Submit {
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>> {
        crate::records::allow_many_open_files();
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
        self.0.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        Ok(!self.0.is_empty())
    }

    fn cancel(&mut self) {
        // A child that has not been waited for keeps its id, so this reaches no other process.
        for child in &self.0 {
            let _ = kill_process_group(Pid::from_child(child), Signal::TERM);
        }
    }
}
