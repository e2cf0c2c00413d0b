//! The commands for another language: arguments as words, and volumes and tables in memory.
//!
//! A path `memory:N` stands for the caller's Nth array or table. A product whose path is left out is returned.

mod examples;
pub mod functions;
pub(crate) mod stubs;

use crate::arguments::{self, WithoutOutput};
use crate::builder::collect_rows;
use crate::input::{Arrays, Input, Place};
use crate::job::command::{Call, Destination, Product};
use crate::job::settings::OWN_COMMAND;
use crate::object::Object;
use crate::registry::{COMMANDS, Entry, OBJECTS, Outcome};
use clap::ArgMatches;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::Observer;
use segtools_blockwise::cluster::Launcher;
use segtools_grid::DataType;
use segtools_table::Table;
use segtools_table::read::MemoryColumn;
use segtools_volume::array::{Document, LentArray};
use segtools_volume::geometry::Geometry;
use segtools_volume::store::Node;
use std::sync::Arc;

pub use crate::activity::Activity;
pub use crate::object::ExtraProperties;
pub use crate::stages::paint::Painted;
pub use crate::worker::work;
pub use segtools_volume::array::BoxReader;
pub use segtools_volume::store::{KeyReader, Span};

/// What a command gave.
pub enum Returned {
    /// Its report, as JSON.
    Report(String),
    /// A table.
    Table(Table),
    /// A volume.
    Volume(Painted),
}

/// The names of the commands that work block by block.
pub fn operations() -> Vec<&'static str> {
    COMMANDS.iter().filter(|entry| entry.is_operation).map(|entry| entry.signature.name).collect()
}

/// An array in C order, by NumPy's name for its type. `axes` is a JSON list that gives for each axis its `len`, and
/// as far as they are known its `name`, `step`, `origin` and `unit`.
pub fn array<'a>(bytes: &'a [u8], dtype: &str, axes: &str) -> Result<Input<'a>> {
    let dtype: DataType = dtype.parse()?;
    let geometry = parse_axes(axes)?;
    let len = geometry.shape().into_iter().try_fold(dtype.size() as u64, u64::checked_mul);
    ensure!(len == Some(bytes.len() as u64), Usage, "the array's bytes do not suit its shape");
    Ok(Input(Place::Memory { bytes: bytes.into(), dtype, geometry: geometry.into() }))
}

/// An array that the caller reads, a box at a time. `chunks` is the shape that it decodes or computes as a whole, if
/// any. The rest is as for [`array()`].
pub fn lent_array(
    reader: Box<dyn BoxReader>,
    dtype: &str,
    axes: &str,
    chunks: Option<Vec<u64>>,
) -> Result<Input<'static>> {
    let geometry = parse_axes(axes)?;
    let array = LentArray::new(reader, geometry.shape(), chunks, dtype.parse()?)?;
    Ok(Input(Place::LentArray { array: array.into(), geometry: geometry.into() }))
}

/// The array or image under a key of a store that the caller reads.
pub fn lent_node(reader: Box<dyn KeyReader>, key: &str) -> Input<'static> {
    Input(Place::LentNode(Node::lent(reader).child(key)))
}

/// Whether there is an array under a key of such a store, whose type and codecs are supported.
pub fn can_decode(reader: Box<dyn KeyReader>, key: &str) -> bool {
    let node = Node::lent(reader).child(key);
    matches!(Document::read(&node), Ok(Some(document)) if document.open(&node).is_ok())
}

fn parse_axes(axes: &str) -> Result<Geometry> {
    let axes = serde_json::from_str(axes).map_err(|cause| error!(Usage, "the array's axes are malformed: {cause}"))?;
    Ok(Geometry::of(axes))
}

/// A table for an option that takes one. Each column is its name, its bytes and NumPy's name for its type.
pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, &'a [u8], &'a str)>) -> Result<Input<'a>> {
    let column = |(name, bytes, dtype): (&str, &'a [u8], &str)| {
        Ok(MemoryColumn { name: name.to_owned(), dtype: dtype.parse()?, bytes: bytes.into() })
    };
    let columns = columns.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    ensure!(
        columns.iter().all(|column| column.rows() == columns[0].rows()),
        Usage,
        "the table's columns differ in length"
    );
    Ok(Input(Place::Table(columns)))
}

/// Says how workers run the `segtools` command, since this process's program is another.
pub fn set_own_command(command: Vec<String>) {
    OWN_COMMAND.get_or_init(|| command);
}

/// What a call is given beside its words and arrays.
pub struct Caller {
    /// Who is told of progress.
    pub observer: Arc<dyn Observer>,
    /// What starts the workers.
    pub launcher: Option<Arc<dyn Launcher>>,
    /// Further columns for `measure`.
    pub extra_properties: Option<Arc<dyn ExtraProperties>>,
}

impl From<Arc<dyn Observer>> for Caller {
    fn from(observer: Arc<dyn Observer>) -> Self {
        Self { observer, launcher: None, extra_properties: None }
    }
}

/// Runs the command that the first word names.
pub fn call(words: Vec<String>, arrays: Vec<Input>, caller: Caller) -> Result<Returned> {
    let entry =
        words.first().and_then(|name| Entry::named(name)).ok_or_else(|| error!(Usage, "there is no such command"))?;
    let words = parse(entry, words)?;
    let run = |destination: Destination| run(entry, &words, arrays, caller, destination);
    let destination = match (arguments::output(&words), entry.signature.product) {
        (Some(path), _) => Destination::Path(path),
        (None, Product::Table) => return collect_rows(|rows| run(rows).map(drop)).map(Returned::Table),
        (None, Product::Image) if !arguments::has_flag_instead_of_output(&words) => Destination::Array(None),
        (None, Product::Image | Product::Picture | Product::Report | Product::Nothing) => Destination::Unnamed,
    };
    let outcome = run(destination)?;
    Ok(outcome.array.map_or_else(|| Returned::Report(outcome.report.to_string()), Returned::Volume))
}

/// Visits the objects that the words of `objects` ask for.
pub fn objects(
    words: Vec<String>,
    arrays: Vec<Input>,
    caller: Caller,
    visit: &mut dyn FnMut(Object) -> Result<()>,
) -> Result<()> {
    run(&OBJECTS, &parse(&OBJECTS, words)?, arrays, caller, Destination::Objects(visit)).map(drop)
}

fn parse(entry: &Entry, words: Vec<String>) -> Result<ArgMatches> {
    arguments::parser(entry, WithoutOutput::KeepInMemory).try_get_matches_from(words).map_err(first_paragraph)
}

fn run(
    entry: &Entry,
    words: &ArgMatches,
    arrays: Vec<Input>,
    caller: Caller,
    destination: Destination,
) -> Result<Outcome> {
    let command = (entry.parse)(words)?;
    let mut settings = command.settings();
    settings.run.observer = Some(caller.observer);
    settings.launcher = caller.launcher;
    settings.own.functions.extend(caller.extra_properties);
    let inputs = arguments::inputs(entry, words);
    command.run(Call { inputs, arrays: &Arrays(arrays), destination: destination.shortened(), settings })
}

/// The rest of the parser's message is about the shell.
fn first_paragraph(usage: clap::Error) -> segtools_base::Error {
    let message = usage.to_string();
    let paragraph = message.split("\n\n").next().unwrap_or_default();
    error!(Usage, "{}", paragraph.trim_start_matches("error: ").trim())
}
