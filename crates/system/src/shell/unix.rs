//! The shell is `/bin/sh`.

use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub use super::{posix_quote as quote_for_pasting, posix_quote as quote_for_running};

/// A shell command, in a process group of its own.
pub struct Running(Child);

impl Running {
    /// Starts a command, with all its output going to `log`.
    pub fn start(line: &str, log: File) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(line).process_group(0);
        shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn().map(Self)
    }

    /// Whether the shell has not ended.
    pub fn is_alive(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Asks the shell, and all that it started, to end.
    pub fn cancel(&mut self) {
        // A child that has not been waited for keeps its id, so this reaches no other process.
        if self.is_alive() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::TERM);
        }
    }
}

/// The words that run a POSIX script, if there are any that need no quotes.
pub fn plain_script_command(script: &str) -> Option<String> {
    (super::posix_quote(script) == script).then(|| format!("/bin/sh {script}"))
}

/// Replaces this process by a program. It returns only if that fails.
pub fn become_program(program: &mut Command) -> io::Error {
    program.exec()
}
