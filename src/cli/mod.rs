//! The command line: arguments, progress and printing, and nothing else.
//!
//! It is in the library so that the Python package can offer the same command. It is not public API.

mod arguments;
pub mod embedded;
mod progress;
mod summary;

use crate::commands::demo;
use crate::{ErrorKind, Observer, Result};
use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use progress::Terminal;
use serde_json::Value;
use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

/// What a command has to say, for people and for programs.
struct Printed {
    text: String,
    json: Value,
}

impl Printed {
    fn new<R: serde::Serialize>(report: &R, text: impl FnOnce(&R) -> String) -> Self {
        Self { text: text(report), json: crate::session::to_json(report) }
    }
}

/// Runs the command, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    if let Some(program) = std::env::current_exe().ok().and_then(|program| program.into_os_string().into_string().ok())
    {
        crate::options::OWN_COMMAND.get_or_init(|| vec![program]);
    }
    let terminal = Terminal::start(arguments.quiet);
    terminal.cancel_on_signals();
    let is_text_wanted = !arguments.quiet
        || matches!(arguments.command, Command::Info { .. } | Command::Status { .. } | Command::Completions { .. });
    let prints_table = arguments.command.prints_table();
    let printed = match prints_table && arguments.json {
        true => Err(segtools_base::error!(
            Usage,
            "the table and --json cannot both go to stdout; name a file for the table"
        )),
        false => execute(arguments.command, &[], terminal.clone()),
    };
    let mut stream: Box<dyn Write> = if prints_table { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    let printed = printed.and_then(|Printed { text, json }| {
        let text = if arguments.json && !json.is_null() {
            json.to_string()
        } else if is_text_wanted {
            text
        } else {
            String::new()
        };
        match if text.is_empty() { Ok(()) } else { writeln!(stream, "{text}") } {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(segtools_base::error!(Io, "cannot print: {cause}"))
            }
            _ => Ok(()),
        }
    });
    let Err(error) = printed else { return 0 };
    let _ = writeln!(io::stderr(), "error: {error}");
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => 130,
        _ => 1,
    }
}

fn execute(command: Command, arrays: &[crate::Input], observer: Arc<dyn Observer>) -> Result<Printed> {
    let open = |path| embedded::resolve(path, arrays);
    Ok(match command {
        Command::Label { input, output, labels_name, options, .. } => {
            let label = options.observer(observer);
            let report = match (output, labels_name) {
                (Some(output), _) => label.run(open(input), output)?,
                (_, Some(name)) => label.run_plate(input, &name)?,
                _ => label.run_blocks(open(input))?,
            };
            Printed::new(&report, summary::label)
        }
        Command::Merge { work, output, options } => {
            Printed::new(&options.observer(observer).run(work, output)?, summary::label)
        }
        Command::Convert { input, output, options } => {
            Printed::new(&options.observer(observer).run(open(input), output)?, summary::image)
        }
        Command::FillHoles { labels, output, options } => {
            Printed::new(&options.observer(observer).run(open(labels), output)?, summary::fill_holes)
        }
        Command::Stitch { labels, output, options } => {
            Printed::new(&options.observer(observer).run(open(labels), output)?, summary::stitch)
        }
        Command::Distance { input, output, options } => {
            Printed::new(&options.observer(observer).run(open(input), output)?, summary::image)
        }
        Command::ApplyField { input, field, output, options } => {
            Printed::new(&options.observer(observer).run(open(input), open(field), output)?, summary::image)
        }
        Command::Pyramid { image, options } => Printed::new(&options.observer(observer).run(image)?, summary::image),
        Command::Measure { labels, table, labels_name: Some(name), options } => {
            Printed::new(&options.observer(observer).run_plate(labels, &name, table)?, summary::measure)
        }
        Command::Measure { labels, table, options, .. } => {
            Printed::new(&options.observer(observer).run(open(labels), table)?, summary::measure)
        }
        Command::Filter { labels, output, options } => {
            Printed::new(&options.observer(observer).run(open(labels), output)?, summary::filter)
        }
        Command::Preview { labels, picture, options } => {
            Printed::new(&options.observer(observer).run(open(labels), picture)?, |report| {
                format!("{} x {} pixels in {}", report.width, report.height, report.output)
            })
        }
        Command::Cleanup { work, options } => Printed::new(&options.observer(observer).run(work)?, summary::cleanup),
        Command::Status { work, options } => {
            options.engine()?;
            Printed::new(&crate::Status::new().run(work)?, summary::status)
        }
        Command::WorkerScript { path, number } => {
            segtools_blockwise::cluster::run_script(&path, number)?;
            Printed { text: String::new(), json: Value::Null }
        }
        Command::Worker { attempt, number } => {
            crate::pipeline::worker::work(&attempt, number, Some(observer))?;
            Printed { text: String::new(), json: Value::Null }
        }
        Command::Info { path, options } => Printed::new(&options.observer(observer).run(path)?, summary::info),
        Command::Demo { folder, options } => {
            Printed::new(&demo::run(&folder, &options.observer(observer))?, |report| summary::demo(report, &folder))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "segtools", &mut script);
            Printed { text: String::from_utf8_lossy(&script).into_owned(), json: Value::Null }
        }
    })
}
