//! Files of ids as people save them: a plain list, or a table with a `label` column.

use super::fields::{FieldName, FieldRule};
use super::number::whole_number;
use super::{BATCH_ROWS, Batch, Position, TableReader};
use crate::column::Cell;
use segtools_base::{Error, Result, bail, error};
use std::path::Path;

/// An id in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListedId {
    /// The id. The type holds any signed or unsigned one.
    pub id: i128,
    /// The time point that it is limited to, if any.
    pub t: Option<u64>,
    /// The channel that it is limited to, if any.
    pub c: Option<u64>,
}

/// Shows `visit` each id of a file, in order. Returns warnings about the file as a whole.
///
/// With a `field`, the table's `well` and `field` columns, where it has them, pick that field's rows.
///
/// # Errors
/// If the file is damaged or ambiguous, or lists several fields when none is given. Some of its ids may have been
/// visited by then. Errors from `visit` are returned as they are.
pub fn for_each_id(
    path: &Path,
    field: Option<FieldName>,
    visit: &mut dyn FnMut(ListedId) -> Result<()>,
) -> Result<Vec<String>> {
    let mut reader = TableReader::open(path, "id file", "label")?;
    let columns = IdColumns::choose(&mut reader).map_err(|cause| cause.about(path.display()))?;
    for_each_row(reader, field, |batch, row| columns.id(batch, row), visit)
}

/// Parses every row, and visits those of the field. Returns warnings about the file as a whole.
pub(super) fn for_each_row<T>(
    mut reader: TableReader,
    field: Option<FieldName>,
    mut parse: impl FnMut(&Batch, usize) -> Result<T>,
    visit: &mut dyn FnMut(T) -> Result<()>,
) -> Result<Vec<String>> {
    let mut fields = FieldRule::choose(&mut reader, field);
    let mut is_empty = true;
    while let Some(batch) = reader.next_batch(BATCH_ROWS)? {
        is_empty = false;
        for row in 0..batch.positions.len() {
            match (fields.admits(&batch, row), parse(&batch, row)) {
                (Ok(true), Ok(parsed)) => visit(parsed)?,
                (Ok(false), Ok(_)) => {}
                (Err(problem), _) | (_, Err(problem)) => return Err(reader.explain(problem)),
            }
        }
    }
    let name = reader.name();
    let skipped = reader.doubtful_heading().map(|line| format!("{name}, {line} is taken as a heading, not as ids"));
    Ok(skipped.into_iter().chain(is_empty.then(|| format!("{name} holds no ids"))).collect())
}

/// The places in a batch of the columns that name an object.
pub(super) struct IdColumns {
    pub label: usize,
    frames: FrameColumns,
}

impl IdColumns {
    pub fn choose(reader: &mut TableReader) -> Result<Self> {
        let Some(label) = reader.find("label") else {
            bail!(Input, "it has no 'label' column; name the column of ids so")
        };
        Ok(Self { label: reader.choose(label), frames: FrameColumns::choose(reader) })
    }

    #[inline]
    pub fn id(&self, batch: &Batch, row: usize) -> Result<ListedId> {
        self.frames.limit(whole_in(batch, row, self.label, "label")?, batch, row)
    }
}

/// The places in a batch of the time point and the channel, where the table has them.
#[derive(Default)]
pub(super) struct FrameColumns {
    t: Option<usize>,
    c: Option<usize>,
}

impl FrameColumns {
    pub fn choose(reader: &mut TableReader) -> Self {
        let mut choose = |name| reader.find(name).map(|place| reader.choose(place));
        Self { t: choose("t"), c: choose("c") }
    }

    /// An id in a row's frame.
    #[inline]
    pub fn limit(&self, id: i128, batch: &Batch, row: usize) -> Result<ListedId> {
        // A negative index wraps to one that no volume has.
        let index = |name, column: Option<usize>| {
            column.map(|column| Ok(whole_in(batch, row, column, name)? as u64)).transpose()
        };
        Ok(ListedId { id, t: index("t", self.t)?, c: index("c", self.c)? })
    }
}

/// The whole number in a row and a column, which has this name.
#[inline]
pub(super) fn whole_in(batch: &Batch, row: usize, column: usize, name: &str) -> Result<i128> {
    let position = batch.positions[row];
    match batch.columns[column].get(row) {
        Cell::Null | Cell::Text("") => Err(missing(position, name)),
        cell => whole_number(cell).map_err(|problem| unfit(position, cell, problem)),
    }
}

/// `problem` is the rest of a sentence about the cell.
pub(super) fn unfit(position: Position, cell: Cell, problem: &str) -> Error {
    error!(Input, "{position}: '{:.40}' {problem}", cell.to_string())
}

pub(super) fn missing(position: Position, column: &str) -> Error {
    error!(Input, "{position} has no value in the column '{column}'; fill it in, or remove the row")
}
