//! Workers through any command that waits for its job, such as `bsub -K` or `srun`.

use super::{Job, Launched, Launcher};
use rustix::process::{Pid, Signal, kill_process_group};
use segtools_grid::text::shell_quote;
use segtools_grid::{IoContext, Result};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Runs a shell command for each worker.
pub struct Submit {
    /// The command, with `{}` where the worker's own goes.
    pub template: String,
}

/// The submitting commands that have not ended, each in a process group of its own.
struct Waiting(Vec<Child>);

impl Launcher for Submit {
    fn launch(&self, job: &Job) -> Result<Box<dyn Launched>> {
        crate::records::allow_many_open_files();
        let mut waiting = Waiting(Vec::new());
        for worker in 0..job.workers {
            let own = format!("/bin/sh {} {worker}", shell_quote(&job.script().to_string_lossy()));
            let start = || {
                let log = File::options().append(true).create(true).open(job.log(worker))?;
                let mut shell = Command::new("/bin/sh");
                shell.arg("-c").arg(self.template.replace("{}", &own)).process_group(0);
                shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
            };
            let child = start().cannot("submit", &job.script()).inspect_err(|_| waiting.cancel())?;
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
