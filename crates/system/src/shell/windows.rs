//! The shell is `cmd.exe`, but people paste into PowerShell too.

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject};
use std::fs::File;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

/// A shell command, in a job object of its own.
pub struct Running(Box<dyn ChildWrapper>);

impl Running {
    /// Starts a command, with all its output going to `log`.
    pub fn start(line: &str, log: File) -> io::Result<Self> {
        let mut shell = Command::new("cmd.exe");
        // With /s, the shell drops the outer quotes and leaves the rest as it is.
        shell.raw_arg(format!("/d /s /c \"{line}\""));
        shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        CommandWrap::from(shell).wrap(JobObject).spawn().map(Self)
    }

    /// Whether the shell has not ended.
    pub fn is_alive(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Ends the shell, and all that it started.
    pub fn cancel(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// A program's path or a flag as one word of `cmd.exe`.
pub fn quote_for_running(text: &str) -> String {
    if super::is_plain(text, r"_-.:\") {
        return text.to_owned();
    }
    // A program takes a backslash before a quote for an escape.
    let last_backslashes = &text[text.trim_end_matches('\\').len()..];
    format!("\"{text}{last_backslashes}\"")
}

/// One word of PowerShell that stands for exactly this text. It suits `cmd.exe` too, unless it is in single quotes.
pub fn quote_for_pasting(text: &str) -> String {
    const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
    if super::is_plain(text, r"_-.:\/") {
        return text.to_owned();
    }
    if !text.contains(['$', '`', '%', '"', '“', '”', '„']) {
        return quote_for_running(text);
    }
    let doubled = |letter: char| std::iter::repeat_n(letter, if SINGLE_QUOTES.contains(&letter) { 2 } else { 1 });
    format!("'{}'", String::from_iter(text.chars().flat_map(doubled)))
}

/// Windows runs no POSIX script.
pub fn plain_script_command(_script: &str) -> Option<String> {
    None
}

/// Runs a program, and ends this process with its status. It returns only if that fails.
pub fn become_program(program: &mut Command) -> io::Error {
    match program.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(cause) => cause,
    }
}

#[cfg(test)]
mod tests {
    use super::quote_for_pasting;

    #[test]
    fn a_word_stays_text() {
        assert_eq!(quote_for_pasting(r"C:\data\in.zarr"), r"C:\data\in.zarr");
        assert_eq!(quote_for_pasting(r"C:\my data\"), r#""C:\my data\\""#);
        assert_eq!(quote_for_pasting("4,4,4"), r#""4,4,4""#);
        assert_eq!(quote_for_pasting("$(it's)"), "'$(it''s)'");
    }
}
