//! The command line: arguments, progress and printing, and nothing else.
//!
//! It is in the library so that the Python package can offer the same command. It is not public API.

use crate::arguments::{self, WithoutOutput};
use crate::embedded::stubs;
use crate::help::Help;
use crate::input::NO_ARRAYS;
use crate::job::command::{Call, Destination};
use crate::job::settings::OWN_COMMAND;
use crate::progress::Terminal;
use crate::registry::{COMMANDS, Entry};
use crate::worker;
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use segtools_base::{ErrorKind, Result, ensure, error};
use segtools_system::process::INTERRUPTED_STATUS;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

const ABOUT: &str = "Exact, fast post-processing of Zarr and OME-Zarr segmentations that are too large for memory";
const AFTER_HELP: &str = "Examples:
  segtools demo
  segtools label probs.zarr mito.zarr --threshold 0.7 --min-size 1e7nm3

Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted.";

#[derive(Args)]
struct Printing {
    /// Print one JSON object instead of the summary.
    #[arg(long, global = true, help_heading = "Printing")]
    json: bool,
    /// Print only warnings and errors.
    #[arg(long, short, global = true, help_heading = "Printing")]
    quiet: bool,
}

// The commands that serve the program itself, and are no part of the library.
#[derive(Subcommand)]
enum Service {
    /// Print a shell's completion script.
    #[command(
        after_help = "Example:\n  segtools completions bash > ~/.local/share/bash-completion/completions/segtools"
    )]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
    /// Do a share of a stage. The driver starts this on the cluster.
    #[command(hide = true)]
    Worker { attempt: PathBuf, number: usize },
    /// Run a worker's script, whose path is in hexadecimal.
    #[command(hide = true)]
    WorkerScript { path: String, number: usize },
    /// Print the Python package's type stubs.
    #[command(hide = true)]
    PythonStubs,
}

/// With the name of a command, it leaves the others out, since each takes a while to build.
fn parser(first_word: Option<&str>, help: Help) -> clap::Command {
    let entries = first_word.and_then(Entry::named).map_or(COMMANDS, std::slice::from_ref);
    let commands = entries.iter().map(|entry| arguments::parser(entry, WithoutOutput::Refuse));
    let program = clap::Command::new("segtools").bin_name("segtools").subcommands(commands);
    let program = Printing::augment_args(Service::augment_subcommands(program))
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .after_help(AFTER_HELP)
        .subcommand_required(true)
        .arg_required_else_help(true);
    help.lay_out(program)
}

/// Runs the command, and returns its exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = Vec::from_iter(words);
    let first_word = words.get(1).and_then(|word| word.to_str());
    let words = match parser(first_word, Help::asked_by(&words)).try_get_matches_from(words) {
        Ok(words) => words,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    if let Some(program) = std::env::current_exe().ok().and_then(|program| program.into_os_string().into_string().ok())
    {
        OWN_COMMAND.get_or_init(|| vec![program]);
    }
    let Err(error) = execute(&words) else { return 0 };
    let _ = writeln!(io::stderr(), "error: {error}");
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => INTERRUPTED_STATUS,
        _ => 1,
    }
}

fn execute(words: &ArgMatches) -> Result<()> {
    let misused = |usage| error!(Usage, "{usage}");
    let printing = Printing::from_arg_matches(words).map_err(misused)?;
    let terminal = Terminal::start(printing.quiet);
    terminal.cancel_on_signals();
    if let Some((name, own_words)) = words.subcommand()
        && let Some(entry) = Entry::named(name)
    {
        return run(entry, own_words, &printing, terminal);
    }
    match Service::from_arg_matches(words).map_err(misused)? {
        Service::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser(None, Help::Full), "segtools", &mut script);
            print(io::stdout(), &String::from_utf8_lossy(&script))
        }
        Service::Worker { attempt, number } => worker::work(&attempt, number, terminal),
        Service::WorkerScript { path, number } => segtools_blockwise::cluster::run_script(&path, number),
        Service::PythonStubs => print(io::stdout(), &stubs::text()),
    }
}

fn run(entry: &Entry, words: &ArgMatches, printing: &Printing, terminal: Arc<Terminal>) -> Result<()> {
    let command = (entry.parse)(words)?;
    let mut settings = command.settings();
    let prints_table = arguments::prints_table(entry, words) && !settings.is_dry_run;
    ensure!(
        !(prints_table && printing.json),
        Usage,
        "the table and --json cannot both go to stdout; name a file for the table"
    );
    settings.run.observer = Some(terminal);
    let outcome = command.run(Call {
        inputs: arguments::inputs(entry, words),
        arrays: &NO_ARRAYS,
        destination: arguments::output(words).map_or(Destination::Unnamed, Destination::Path),
        settings,
    })?;
    if printing.json {
        print(io::stdout(), &outcome.report.to_string())
    } else if printing.quiet && !outcome.is_answer {
        Ok(())
    } else if prints_table {
        print(io::stderr(), &outcome.summary)
    } else {
        print(io::stdout(), &outcome.summary)
    }
}

fn print(mut stream: impl Write, text: &str) -> Result<()> {
    match writeln!(stream, "{text}") {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(error!(Io, "cannot print: {cause}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        parser(None, Help::Short).debug_assert();
        parser(None, Help::Full).debug_assert();
    }
}
