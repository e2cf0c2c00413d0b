//! Reading tables a batch at a time, in bounded memory.
//!
//! [`TableReader`] is the one reader. It takes Parquet, delimited text with a header, and plain lists, and gives the
//! chosen columns as Arrow arrays. [`for_each_id`], [`for_each_mapping`], [`for_each_pair`] and [`StoredTable`] are
//! built on it.

mod delimited;
mod fields;
mod ids;
mod list;
mod maps;
mod memory;
mod number;
mod pairs;
mod parquet;
mod stored;
#[cfg(test)]
mod tests;
mod text;

pub use fields::{FieldName, first_unknown_field};
pub use ids::{ListedId, for_each_id};
pub use maps::{MapRequest, MapSummary, Mapping, for_each_mapping};
pub use memory::MemoryColumn;
pub use number::Value;
pub use pairs::{ListedPair, for_each_pair};
pub use stored::{StoredTable, TableFacts};

use self::parquet::ParquetRows;
use crate::column::Cells;
use delimited::{DelimitedRows, Header};
use list::ListRows;
use memory::MemoryRows;
use segtools_base::{Error, IoContext, Result, error};
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use text::Text;

/// About the most memory that reading a few columns takes, for any length of file, line or row group.
///
/// A Parquet file's footer and one page of each column are held whole. Writers keep pages near 1 MiB as a rule.
pub const READER_BYTES: u64 = 16 << 20;

/// The rows in a batch that keeps to [`READER_BYTES`].
pub const BATCH_ROWS: usize = 2048;

/// The longest cell in a chosen column. Other columns may hold anything.
const MAX_CELL_BYTES: usize = 1024;

/// Where a row is in its file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Position {
    /// The line of a text file on which the row starts.
    Line(u64),
    /// The row of a Parquet file, or of a table in memory.
    Row(u64),
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(line) => write!(formatter, "line {line}"),
            Self::Row(row) => write!(formatter, "row {row}"),
        }
    }
}

fn too_long(position: Position) -> Error {
    error!(Input, "{position} has a value of more than {MAX_CELL_BYTES} bytes; check its quotes and delimiters")
}

/// Some rows of the chosen columns.
#[derive(Debug)]
pub struct Batch {
    /// In the order in which they were chosen. Those of a text file are all text, and null where a row ends early.
    pub columns: Vec<Cells>,
    /// Where each row is.
    pub positions: Vec<Position>,
}

/// Where a table is.
#[derive(Clone, Copy, Debug)]
pub enum TableSource<'a> {
    /// In a file or a pipe.
    File(&'a Path),
    /// In columns that are all of one length.
    Memory(&'a [MemoryColumn<'a>]),
}

impl fmt::Display for TableSource<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Memory(_) => formatter.write_str("the table"),
        }
    }
}

/// An open table. Text is read in one pass, so it may come through a pipe. Errors name the file.
pub struct TableReader<'a> {
    /// What messages call it.
    name: String,
    names: Vec<String>,
    chosen: Vec<usize>,
    rows: Rows<'a>,
}

enum Rows<'a> {
    Delimited(Box<DelimitedRows>),
    List(Box<ListRows>),
    Parquet(Box<ParquetRows>),
    Memory(MemoryRows<'a>),
}

impl<'a> TableReader<'a> {
    /// As [`Self::open`], for a table that may be in memory.
    fn of(source: TableSource<'a>, role: &str, key: &str) -> Result<Self> {
        match source {
            TableSource::File(path) => Self::open(path, role, key),
            TableSource::Memory(columns) => {
                Ok(Self::new(source, Rows::Memory(MemoryRows { columns, rows_read: 0 }), key))
            }
        }
    }

    /// Opens a file, which errors call by its `role`, such as "id file".
    ///
    /// The header of a text file is the first row that names the column `key`. Text without such a row is a plain
    /// list of that column's values.
    pub fn open(path: &Path, role: &str, key: &str) -> Result<Self> {
        let action = format!("read the {role}");
        let mut file = File::open(path).cannot(&action, path)?;
        let mut start = Vec::new();
        Read::by_ref(&mut file).take(4).read_to_end(&mut start).cannot(&action, path)?;
        let rows = if start == b"PAR1" {
            let file = seekable(file, &start).cannot(&action, path)?;
            ParquetRows::open(file).map(|rows| Rows::Parquet(Box::new(rows)))
        } else {
            open_text(Text::new(io::Cursor::new(start).chain(file)), key)
        };
        let rows = rows.map_err(|cause| cause.about(path.display()))?;
        Ok(Self::new(TableSource::File(path), rows, key))
    }

    fn new(source: TableSource, rows: Rows<'a>, key: &str) -> Self {
        let names = match &rows {
            Rows::Delimited(rows) => rows.names().to_vec(),
            Rows::List(_) => vec![key.to_owned()],
            Rows::Parquet(rows) => rows.names(),
            Rows::Memory(rows) => rows.columns.iter().map(|column| column.name.clone()).collect(),
        };
        Self { name: source.to_string(), names, chosen: Vec::new(), rows }
    }

    /// The same for a caller that makes rows of the values on each line of a plain list.
    fn with_rows_in_lists(mut self) -> Self {
        if let Rows::List(rows) = &mut self.rows {
            rows.has_rows = true;
        }
        self
    }

    fn is_plain_list(&self) -> bool {
        matches!(self.rows, Rows::List(_))
    }

    fn name(&self) -> &str {
        &self.name
    }

    /// The columns' names, as the file spells them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The place of a column. People type the headers of text files, so there its name may be in any case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let is_text = matches!(self.rows, Rows::Delimited(_) | Rows::List(_));
        let in_any_case = || self.names.iter().position(|found| is_text && delimited::is_named(found, name));
        self.names.iter().position(|found| found == name).or_else(in_any_case)
    }

    /// Has the column at a place read, and returns its place in each batch. Choose all before reading any.
    pub fn choose(&mut self, column: usize) -> usize {
        self.chosen.push(column);
        self.chosen.len() - 1
    }

    /// The next rows, at least one and at most `most`; `None` at the end.
    ///
    /// # Errors
    /// If the file is damaged or ambiguous, which may show only at its end.
    pub fn next_batch(&mut self, most: usize) -> Result<Option<Batch>> {
        let most = most.max(1);
        let batch = match &mut self.rows {
            Rows::Delimited(rows) => rows.read(&self.chosen, most),
            Rows::List(rows) => rows.read(self.chosen.len(), most),
            Rows::Parquet(rows) => rows.read(&self.chosen, most),
            Rows::Memory(rows) => Ok(rows.read(&self.chosen, most)),
        };
        let batch = batch.map_err(|cause| cause.about(&self.name))?;
        Ok(Some(batch).filter(|batch| !batch.positions.is_empty()))
    }

    /// The first line of a plain list that was passed over as a heading, and may be something else.
    pub fn doubtful_heading(&self) -> Option<Position> {
        match &self.rows {
            Rows::List(rows) => rows.doubtful_heading,
            Rows::Delimited(_) | Rows::Parquet(_) | Rows::Memory(_) => None,
        }
    }

    /// The error to report for a `problem` with a value.
    ///
    /// What looks like a list may turn out to be a table without a header, and then that is the better explanation.
    pub fn explain(mut self, problem: Error) -> Error {
        while self.is_plain_list() {
            match self.next_batch(BATCH_ROWS) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(cause) => return cause,
            }
        }
        problem.about(&self.name)
    }
}

fn open_text(mut text: Text, key: &str) -> Result<Rows<'static>> {
    Ok(match Header::find(&mut text, key)? {
        Some(header) => Rows::Delimited(Box::new(DelimitedRows::new(text, header)?)),
        None => Rows::List(Box::new(ListRows::new(text, key))),
    })
}

/// Parquet is read from its end, so a pipe, of which `start` was read already, is copied to a temporary file.
fn seekable(mut file: File, start: &[u8]) -> io::Result<File> {
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    copy.write_all(start)?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}
