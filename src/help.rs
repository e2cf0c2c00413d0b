//! The help: `-h` is one screen of what most runs need, and `--help` has everything.

use crate::registry::Entry;
use clap::{Arg, ArgAction, Command};
use segtools_base::text::join;
use std::ffi::OsString;

/// Commands that serve one purpose.
struct Task {
    title: &'static str,
    commands: &'static [Listed],
}

/// A command. Its `-h` has its own flags, those that are usual everywhere, and these of the shared groups.
struct Listed {
    name: &'static str,
    shared_flags: &'static [&'static str],
}

const fn listed(name: &'static str, shared_flags: &'static [&'static str]) -> Listed {
    Listed { name, shared_flags }
}

const TASKS: &[Task] = &[
    Task {
        title: "Look",
        commands: &[listed("demo", &[]), listed("info", &["level", "channel"]), listed("preview", &["channel"])],
    },
    Task {
        title: "Prepare images",
        commands: &[
            listed("convert", &["axes", "voxel-size", "unit", "chunks", "num-levels"]),
            listed("pyramid", &[]),
            listed("smooth", &["channel"]),
            listed("apply-field", &[]),
        ],
    },
    Task {
        title: "Find objects",
        commands: &[
            listed("label", &["threshold", "smooth", "mask", "min-size", "table", "channel"]),
            listed("merge", &["min-size", "max-size", "table"]),
            listed("watershed", &["mask"]),
            listed("split", &[]),
            listed("stitch", &[]),
        ],
    },
    Task {
        title: "Edit objects",
        commands: &[
            listed("filter", &["min-size", "max-size", "where"]),
            listed("relabel", &[]),
            listed("fill-holes", &[]),
            listed("dilate", &["mask"]),
            listed("erode", &[]),
            listed("opening", &[]),
            listed("closing", &[]),
        ],
    },
    Task {
        title: "Measure",
        commands: &[
            listed("measure", &["where", "intensity", "parent"]),
            listed("distance", &["threshold"]),
            listed("overlap", &[]),
            listed("contacts", &["where", "intensity"]),
            listed("compare", &[]),
        ],
    },
    Task { title: "Manage", commands: &[listed("status", &[]), listed("cleanup", &[]), listed("completions", &[])] },
];

/// What `-h` shows of any operation that has them, and of any other command.
const USUAL_FOR_OPERATIONS: &[&str] = &["overwrite", "dry-run", "memory"];
const USUAL_FOR_TOOLS: &[&str] = &["overwrite"];
/// The commands' own flags that few runs need.
const RARE_FLAGS: &[&str] =
    &["no-merge", "connectivity", "threshold-max", "invert", "grid", "image-channel", "align", "labels-name"];
const SHORT_EXAMPLES: usize = 2;
const SHORT_WIDTH: usize = 100;
const FULL_WIDTH: usize = 110;

/// Which help is shown, if any is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    Short,
    Full,
}

impl Help {
    /// A `-h` that is only some flag's value does no harm, since both parsers accept the same words.
    pub fn asked_by(words: &[OsString]) -> Self {
        let is_bare = words.len() < 2;
        if is_bare || words.iter().any(|word| word == "-h") { Self::Short } else { Self::Full }
    }

    /// Lays out the help of the program and of all its commands.
    pub fn lay_out(self, program: Command) -> Command {
        let flag = Arg::new("help").short('h').long("help").action(ArgAction::Help).global(true);
        let flag = flag.help("Print the options that most runs need (-h), or all (--help)").help_heading("Printing");
        let program = program.disable_help_flag(true).arg(flag);
        let head = "{about}\n\n{usage-heading} {usage}";
        match self {
            Self::Full => {
                let commands = describe_commands(&program);
                let options = heading(&program, "Options");
                let template = format!("{head}\n\n{commands}\n\n{options}\n{{options}}{{after-help}}");
                program.help_template(template).max_term_width(FULL_WIDTH)
            }
            Self::Short => {
                let commands = name_commands(&program);
                let more = "For a command's main options, see `segtools COMMAND -h`. For more, see `segtools --help`.";
                let template = format!("{head}\n\n{commands}{{after-help}}");
                let program = end_with(program.help_template(template).max_term_width(SHORT_WIDTH), more);
                program.mut_args(|flag| flag.hide(true)).mut_subcommands(shorten)
            }
        }
    }
}

/// A line for each task, with its commands' names.
fn name_commands(program: &Command) -> String {
    let literal = program.get_styles().get_literal();
    let mut text = heading(program, "Commands");
    for Task { title, commands } in TASKS {
        let names = commands.iter().map(|Listed { name, .. }| format!("{literal}{name}{literal:#}"));
        text += &format!("\n  {title:16}{}", join(names, ", "));
    }
    text
}

/// A paragraph for each task, with a line about each command.
fn describe_commands(program: &Command) -> String {
    let literal = program.get_styles().get_literal();
    let line = |Listed { name, .. }: &Listed| {
        let about = program.find_subcommand(name)?.get_about()?;
        Some(format!("  {literal}{name:13}{literal:#}{about}"))
    };
    let paragraph = |Task { title, commands }: &Task| {
        format!("{}\n{}", heading(program, title), join(commands.iter().filter_map(line), "\n"))
    };
    join(TASKS.iter().map(paragraph), "\n\n")
}

fn heading(program: &Command, title: &str) -> String {
    let style = program.get_styles().get_header();
    format!("{style}{title}:{style:#}")
}

/// Makes one screen of a command's help.
fn shorten(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let listing = TASKS.iter().flat_map(|task| task.commands).find(|listed| listed.name == name);
    let shared_flags = listing.map_or(&[][..], |listed| listed.shared_flags);
    let is_operation = Entry::named(&name).is_some_and(|entry| entry.is_operation);
    let usual_flags = if is_operation { USUAL_FOR_OPERATIONS } else { USUAL_FOR_TOOLS };
    let command = command.mut_args(|argument| {
        let Some(flag) = argument.get_long() else { return argument };
        let is_own = argument.get_help_heading().is_none();
        if usual_flags.contains(&flag) || shared_flags.contains(&flag) {
            with_first_sentence(argument).help_heading(None)
        } else if is_own && !RARE_FLAGS.contains(&flag) {
            argument
        } else {
            argument.hide(true)
        }
    });
    end_with(command, &format!("For all options, see `segtools {name} --help`."))
}

fn with_first_sentence(flag: Arg) -> Arg {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let first = help.split_once(". ").map_or(&*help, |(first, _)| first);
    flag.help(first.to_owned())
}

/// Keeps the first examples of what follows the options, and adds a last line.
fn end_with(command: Command, last_line: &str) -> Command {
    let ending = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let examples = ending.lines().take_while(|line| !line.is_empty()).take(1 + SHORT_EXAMPLES);
    let examples = join(examples, "\n");
    command.after_help(format!("{examples}\n\n{last_line}"))
}
