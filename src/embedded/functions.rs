//! Each command as a Python function: its parameters, their types and their help. The package builds its functions
//! from this when it is imported.

use super::examples::{self, Example};
use crate::arguments::{self, INSTEAD_OF_OUTPUT, WithoutOutput};
use crate::job::command::{Operand, Product};
use crate::options::{IdFile, NamedVolume, Setting, TablePath, VolumePath};
use crate::registry::{COMMANDS, Entry, OBJECTS};
use clap::{Arg, ArgAction};
use serde::Serialize;
use serde_json::Value;
use std::any::TypeId;
use std::path::PathBuf;

/// The annotation of a report.
pub(super) const REPORT: &str = "Report";

/// A command.
#[derive(Serialize)]
pub(super) struct Function {
    command: &'static str,
    pub(super) name: String,
    pub(super) about: &'static str,
    pub(super) inputs: Vec<Parameter>,
    pub(super) output: Option<Parameter>,
    pub(super) keywords: Vec<Parameter>,
    /// How many of the first keywords may be given by position too.
    pub(super) leading_keywords: usize,
    /// The result's annotation.
    pub(super) returns: String,
    /// The annotation of the product, if that is returned where it has no destination.
    #[serde(skip)]
    pub(super) product_in_memory: Option<&'static str>,
    result_help: &'static str,
    examples: Vec<Example>,
}

#[derive(Serialize)]
pub(super) struct Parameter {
    pub name: String,
    pub annotation: String,
    pub is_required: bool,
    pub default: Option<Value>,
    help: String,
    kind: Kind,
    /// Whether each item of a list is a flag of its own.
    is_repeated: bool,
    /// Whether it says where the product goes, or that there is none.
    #[serde(skip)]
    pub is_destination: bool,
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

/// Every command in the registry's order, and `objects`.
pub(super) fn all() -> Vec<Function> {
    COMMANDS.iter().map(Function::of).chain([Function::objects()]).collect()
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
        if signature.name == "measure" {
            let help = "Functions of each object's mask, or of its mask and intensities, as scikit-image takes them: a \
                        list, or a dict by name. Each gives a column, or `name-0` and so on for an array";
            keywords.push(Parameter::new("extra_properties", Kind::Text, "Functions", help));
        }
        let help =
            "Show no progress or notes on `sys.stderr`. Default: only when the inputs and the result are in memory";
        keywords.push(Parameter::new("quiet", Kind::Text, "bool", help));
        let help = "Is called as `progress(stage, done, total)` in place of the bar. `total` is None where it is not \
                    known. An exception in it stops the run";
        keywords.push(Parameter::new("progress", Kind::Text, "Progress", help));
        // A table on a plate is still returned, but an image goes to the fields.
        for keyword in &mut keywords {
            keyword.is_destination = signature.product == Product::Image && INSTEAD_OF_OUTPUT.contains(&&*keyword.name);
        }
        let output = |operand: Operand| Parameter {
            is_destination: true,
            ..Parameter::new(operand.name, Kind::Path, "Path", &format!("{}. Default: return it", operand.help))
        };
        let product_in_memory = match signature.product {
            Product::Image => Some("NDArray[Any]"),
            Product::Table => Some("pyarrow.Table"),
            Product::Picture | Product::Report | Product::Nothing => None,
        };
        let report = if signature.product == Product::Picture { "Picture" } else { REPORT };
        Self {
            command: signature.name,
            name: signature.name.replace('-', "_"),
            about: signature.about,
            inputs: signature.inputs.iter().map(Parameter::of_input).collect(),
            output: signature.product.operand().map(output),
            keywords,
            leading_keywords: 0,
            returns: product_in_memory.map_or(report.to_owned(), |product| format!("{report} | {product}")),
            product_in_memory,
            result_help: match signature.product {
                Product::Image => "The report as a dict; or, with nowhere to write, the result as a NumPy array",
                Product::Table => "The report as a dict; or, without `table`, a `pyarrow.Table`",
                Product::Picture => "The report as a dict, which a notebook shows as the picture. `.png` has its bytes",
                Product::Report | Product::Nothing => "The report as a dict",
            },
            examples: examples::of(entry),
        }
    }

    /// Its first arguments come in the order that scikit-image's users expect.
    fn objects() -> Self {
        const LEADING: [&str; 4] = ["intensity", "ids", "where", "margin"];
        let mut function = Self::of(&OBJECTS);
        let place = |keyword: &Parameter| LEADING.iter().position(|&name| name == keyword.name);
        function.keywords.sort_by_key(|keyword| place(keyword).unwrap_or(LEADING.len()));
        function.keywords[LEADING.len() - 1].default = Some(0.into());
        Self {
            leading_keywords: LEADING.len(),
            returns: "Iterator[Object]".to_owned(),
            result_help: "Each has scikit-image's `label`, `slice`, `image` and `image_intensity`; see `segtools.Object`",
            ..function
        }
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.inputs.iter().chain(&self.output).chain(&self.keywords)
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
            is_destination: false,
        }
    }

    fn of_input(input: &Operand) -> Self {
        let parameter = Self::new(input.name, Kind::Volume, "Source", input.help);
        Self { is_required: input.default.is_none(), default: input.default.map(Value::from), ..parameter }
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
