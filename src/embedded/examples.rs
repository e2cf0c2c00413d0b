//! A command's examples, taken apart by its own parser, so that another language can write them as calls.

use crate::arguments::{self, WithoutOutput};
use crate::registry::Entry;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Example {
    operands: Vec<String>,
    flags: Vec<GivenFlag>,
}

#[derive(Serialize)]
struct GivenFlag {
    /// Without its dashes.
    name: String,
    values: Vec<String>,
}

/// A command's examples. The package's tests check that none is lost here.
pub(super) fn of(entry: &Entry) -> Vec<Example> {
    let parser = arguments::parser(entry, WithoutOutput::KeepInMemory).no_binary_name(true);
    entry.signature.examples.iter().filter_map(|text| Example::parse(text, &parser)).collect()
}

impl Example {
    fn parse(text: &str, parser: &clap::Command) -> Option<Self> {
        // A function's report needs no asking for.
        let words = shlex::split(text)?.into_iter().filter(|word| word != "--json");
        let words = parser.clone().try_get_matches_from(words).ok()?;
        let is_given = |argument: &&Arg| words.value_source(id_of(argument)) == Some(ValueSource::CommandLine);
        let mut given = Vec::from_iter(parser.get_arguments().filter(is_given));
        given.sort_by_key(|argument| words.index_of(id_of(argument)));

        let mut example = Self { operands: Vec::new(), flags: Vec::new() };
        for argument in given {
            let values = values_of(argument, &words);
            match argument.get_long() {
                Some(name) => example.flags.push(GivenFlag { name: name.to_owned(), values }),
                None => example.operands.extend(values),
            }
        }
        Some(example)
    }
}

fn id_of(argument: &Arg) -> &str {
    argument.get_id().as_str()
}

fn values_of(argument: &Arg, words: &ArgMatches) -> Vec<String> {
    let values = words.get_raw(id_of(argument)).into_iter().flatten();
    values.map(|value| value.to_string_lossy().into_owned()).collect()
}
