//! A command's operands and flags as words, which the shell and the Python package both send.

use crate::job::command::{Operand, Product};
use crate::registry::Entry;
use clap::{Arg, ArgMatches, value_parser};
use std::path::PathBuf;

/// The id of the operand that names the product.
const OUTPUT: &str = "output";
/// The flags with which an operation that makes an image takes no output path.
pub(crate) const INSTEAD_OF_OUTPUT: [&str; 3] = ["no_merge", "labels_name", "out_name"];

/// What happens to a product whose path is left out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WithoutOutput {
    Refuse,
    KeepInMemory,
}

/// The parser of one command.
pub(crate) fn parser(entry: &Entry, without_output: WithoutOutput) -> clap::Command {
    let signature = entry.signature;
    let inputs = signature
        .inputs
        .iter()
        .map(|input| positional(input.name, input).default_value(input.default).required(input.default.is_none()));
    let output = signature.product.operand().map(|operand| positional(OUTPUT, &operand));
    let mut parser = (entry.add_flags)(clap::Command::new(signature.name).args(inputs).args(output));
    let is_required = match signature.product {
        Product::Image | Product::Table => without_output == WithoutOutput::Refuse,
        Product::Picture => true,
        Product::Report | Product::Nothing => false,
    };
    if is_required {
        let is_flag = |id: &&str| parser.get_arguments().any(|flag| flag.get_id() == id);
        let mut alternatives = Vec::from_iter(INSTEAD_OF_OUTPUT.into_iter().filter(is_flag));
        alternatives.retain(|_| signature.product == Product::Image);
        let require = |output: Arg| output.required(alternatives.is_empty()).required_unless_present_any(&alternatives);
        parser = parser.mut_args(|argument| if argument.get_id() == OUTPUT { require(argument) } else { argument });
    }
    parser.about(signature.about).after_help(examples(entry))
}

fn positional(id: &'static str, operand: &Operand) -> Arg {
    Arg::new(id).value_name(operand.value_name).help(operand.help).value_parser(value_parser!(PathBuf))
}

fn examples(entry: &Entry) -> String {
    let signature = entry.signature;
    let mut text = if signature.examples.len() == 1 { "Example:" } else { "Examples:" }.to_owned();
    for example in signature.examples {
        text += format!("\n  segtools {} {example}", signature.name).trim_end();
    }
    if signature.product == Product::Report {
        text += "\n\nWith --work, running an interrupted command again resumes it.";
    } else if entry.is_operation {
        text += "\n\nRunning an interrupted command again resumes it.";
    }
    text
}

/// The value of an operand or flag that is a path, if the command has that.
fn path<'a>(words: &'a ArgMatches, id: &str) -> Option<&'a PathBuf> {
    words.try_get_one(id).ok().flatten()
}

pub(crate) fn inputs(entry: &Entry, words: &ArgMatches) -> Vec<PathBuf> {
    entry.signature.inputs.iter().filter_map(|input| path(words, input.name).cloned()).collect()
}

pub(crate) fn output(words: &ArgMatches) -> Option<PathBuf> {
    path(words, OUTPUT).cloned()
}

/// Whether the flags say where an image goes, or that there is none.
pub(crate) fn has_flag_instead_of_output(words: &ArgMatches) -> bool {
    let is_given = |id: &str| words.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
    words.ids().any(|id| INSTEAD_OF_OUTPUT.contains(&id.as_str()) && is_given(id.as_str()))
}

/// Whether stdout carries a table, and so nothing else.
pub(crate) fn prints_table(entry: &Entry, words: &ArgMatches) -> bool {
    let id = if entry.signature.product == Product::Table { OUTPUT } else { "table" };
    path(words, id).is_some_and(|table| table.as_os_str() == "-")
}
