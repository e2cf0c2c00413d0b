//! Each command as a Python function: its parameters, their types and their help. The package builds its functions
//! from this when it is imported.

use crate::arguments::{self, WithoutOutput};
use crate::job::command::{Operand, Product};
use crate::options::{IdFile, NamedVolume, Setting, TablePath, VolumePath};
use crate::registry::{COMMANDS, Entry};
use clap::{Arg, ArgAction};
use serde::Serialize;
use std::any::TypeId;
use std::path::PathBuf;

/// A command.
#[derive(Serialize)]
pub(super) struct Function {
    command: &'static str,
    pub(super) name: String,
    pub(super) about: &'static str,
    pub(super) inputs: Vec<Parameter>,
    pub(super) output: Option<Parameter>,
    pub(super) keywords: Vec<Parameter>,
    /// The result's annotation.
    pub(super) returns: &'static str,
    result_help: &'static str,
}

#[derive(Serialize)]
pub(super) struct Parameter {
    pub name: String,
    pub annotation: String,
    pub is_required: bool,
    pub default: Option<&'static str>,
    help: String,
    kind: Kind,
    /// Whether each item of a list is a flag of its own.
    is_repeated: bool,
}

/// How a value becomes a word.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Volume,
    Named,
    Path,
    Ids,
    Table,
    Dtype,
    Text,
}

/// Every command, in the registry's order.
pub(super) fn all() -> Vec<Function> {
    COMMANDS.iter().map(Function::of).collect()
}

/// Every command, as JSON.
pub fn as_json() -> String {
    serde_json::json!(all()).to_string()
}

impl Function {
    fn of(entry: &Entry) -> Self {
        let signature = entry.signature;
        let parser = arguments::parser(entry, WithoutOutput::KeepInMemory);
        let flags = parser.get_arguments().filter(|flag| !flag.is_positional() && !flag.is_hide_set());
        let mut keywords: Vec<Parameter> = flags.map(Parameter::of_flag).collect();
        if keywords.iter().any(|keyword| keyword.name == "workers") {
            let help = "A `dask.distributed.Client` or `concurrent.futures.Executor` whose workers see the same files";
            keywords.push(Parameter::new("executor", Kind::Text, "Any", help));
        }
        let help = "Show no progress. Default: only when the inputs and the result are in memory";
        keywords.push(Parameter::new("quiet", Kind::Text, "bool", help));
        let output = |operand: Operand| Parameter {
            is_required: signature.product == Product::Picture,
            ..Parameter::new(operand.name, Kind::Path, "Path", operand.help)
        };
        let has_result_in_memory = matches!(signature.product, Product::Image | Product::Table);
        Self {
            command: signature.name,
            name: signature.name.replace('-', "_"),
            about: signature.about,
            inputs: signature.inputs.iter().map(Parameter::of_input).collect(),
            output: signature.product.operand().map(output),
            keywords,
            returns: if has_result_in_memory { "Any" } else { "Report" },
            result_help: match signature.product {
                Product::Image => "The report as a dict; or, with nowhere to write, the result as a NumPy array",
                Product::Table => "The report as a dict; or, without `table`, a `pyarrow.Table`",
                Product::Picture | Product::Report | Product::Nothing => "The report as a dict",
            },
        }
    }
}

impl Parameter {
    fn new(name: &str, kind: Kind, annotation: &str, help: &str) -> Self {
        Self {
            name: name.to_owned(),
            annotation: annotation.to_owned(),
            is_required: false,
            default: None,
            help: help.to_owned(),
            kind,
            is_repeated: false,
        }
    }

    fn of_input(input: &Operand) -> Self {
        let parameter = Self::new(input.name, Kind::Volume, "Source", input.help);
        Self { is_required: input.default.is_none(), default: input.default, ..parameter }
    }

    fn of_flag(flag: &Arg) -> Self {
        let name = match flag.get_long().unwrap_or_default() {
            // Python has this word for itself.
            "with" => "with_".to_owned(),
            other => other.replace('-', "_"),
        };
        let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
        let kind = kind_of(flag);
        let is_list = flag.get_value_delimiter().is_some();
        let is_repeated = matches!(flag.get_action(), ArgAction::Append) && !is_list;
        let item = annotation_of_item(flag, kind);
        let annotation = match (is_list, is_repeated) {
            (true, _) => format!("Sequence[{item}]"),
            (_, true) if !matches!(kind, Kind::Named) => format!("{item} | Sequence[{item}]"),
            _ => item.to_owned(),
        };
        Self { is_required: flag.is_required_set(), is_repeated, ..Self::new(&name, kind, &annotation, &help) }
    }
}

fn holds<T: 'static>(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<T>()
}

fn kind_of(flag: &Arg) -> Kind {
    if holds::<VolumePath>(flag) {
        Kind::Volume
    } else if holds::<NamedVolume>(flag) {
        Kind::Named
    } else if holds::<TablePath>(flag) {
        Kind::Table
    } else if holds::<IdFile>(flag) {
        Kind::Ids
    } else if holds::<PathBuf>(flag) {
        Kind::Path
    } else if flag.get_id() == "dtype" {
        Kind::Dtype
    } else {
        Kind::Text
    }
}

/// The aliases are those of the package's `_types`.
fn annotation_of_item(flag: &Arg, kind: Kind) -> &'static str {
    match kind {
        Kind::Volume => "Source",
        Kind::Named => "Named",
        Kind::Table => "Table",
        Kind::Path => "Path",
        Kind::Ids => "Ids",
        Kind::Dtype => "Any",
        Kind::Text if holds::<bool>(flag) => "bool",
        Kind::Text if holds::<Setting>(flag) => "Setting",
        Kind::Text if holds::<String>(flag) => "Text",
        Kind::Text if holds::<f64>(flag) => "float",
        Kind::Text => "int",
    }
}
