//! A plate's tables, in which each field has ids of its own.

use super::delimited::is_named;
use super::ids::missing;
use super::number::whole_number;
use super::{BATCH_ROWS, Batch, Position, TableReader, TableSource, pairs};
use crate::column::Cell;
use segtools_base::{Result, ensure};
use std::collections::HashSet;
use std::path::Path;

/// One image of a plate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldName<'a> {
    /// The well's path, such as `A/1`.
    pub well: &'a str,
    /// The image's name in the well, such as `0`.
    pub field: &'a str,
}

/// The first row of a plate's table that is of none of the `fields`.
///
/// # Errors
/// If the file is damaged.
pub fn first_unknown_field(path: &Path, is_of_pairs: bool, fields: &[FieldName]) -> Result<Option<Position>> {
    let mut reader =
        if is_of_pairs { pairs::open(TableSource::File(path)) } else { TableReader::open(path, "id file", "label") }?;
    let columns = FieldColumns::choose(&mut reader);
    if columns.well.is_none() && columns.field.is_none() {
        return Ok(None);
    }
    let mut known = HashSet::new();
    while let Some(batch) = reader.next_batch(BATCH_ROWS)? {
        for (row, &position) in batch.positions.iter().enumerate() {
            let spelling = [columns.well, columns.field]
                .map(|column| column.map(|column| batch.columns[column].get(row).to_string()));
            // An empty cell is an error once the ids are read.
            let is_of = |&field: &FieldName| columns.is_of(field, &batch, row).unwrap_or(true);
            if known.insert(spelling) && !fields.iter().any(is_of) {
                return Ok(Some(position));
            }
        }
    }
    Ok(None)
}

/// The places in a batch of the columns that name a plate's field, where the table has them.
pub(super) struct FieldColumns {
    well: Option<usize>,
    field: Option<usize>,
}

impl FieldColumns {
    fn choose(reader: &mut TableReader) -> Self {
        let exact = |name: &str| reader.names().iter().position(|found| found == name);
        let in_any_case = |name: &str| exact(name).or(reader.names().iter().position(|found| is_named(found, name)));
        let [well, field] = ["well", "field"].map(in_any_case).map(|place| place.map(|place| reader.choose(place)));
        Self { well, field }
    }

    fn is_of(&self, wanted: FieldName, batch: &Batch, row: usize) -> Result<bool> {
        let matches = |title, column: Option<usize>, name| match column.map(|column| batch.columns[column].get(row)) {
            None => Ok(true),
            Some(Cell::Null | Cell::Text("")) => Err(missing(batch.positions[row], title)),
            Some(cell) => Ok(is_name(cell, name)),
        };
        let is_in_well = matches("well", self.well, wanted.well)?;
        let is_in_field = matches("field", self.field, wanted.field)?;
        Ok(is_in_well && is_in_field)
    }
}

/// What is done about a plate's table, in which each field has ids of its own.
pub(super) enum FieldRule<'a> {
    /// The table names no fields.
    TakeAll,
    /// Takes the rows of one field.
    Pick { wanted: FieldName<'a>, columns: FieldColumns },
    /// Fails at a row whose field is not the first row's.
    RequireOne { well: usize, field: usize, first: Option<[String; 2]> },
}

impl<'a> FieldRule<'a> {
    pub fn choose(reader: &mut TableReader, wanted: Option<FieldName<'a>>) -> Self {
        if let Some(wanted) = wanted {
            return Self::Pick { wanted, columns: FieldColumns::choose(reader) };
        }
        let exact = |name: &str| reader.names().iter().position(|found| found == name);
        match ["well", "field"].map(exact) {
            [Some(well), Some(field)] => {
                Self::RequireOne { well: reader.choose(well), field: reader.choose(field), first: None }
            }
            _ => Self::TakeAll,
        }
    }

    #[inline]
    pub fn admits(&mut self, batch: &Batch, row: usize) -> Result<bool> {
        let position = batch.positions[row];
        let cell = |column: usize| batch.columns[column].get(row);
        match self {
            Self::TakeAll => Ok(true),
            Self::Pick { wanted, columns } => columns.is_of(*wanted, batch, row),
            Self::RequireOne { well, field, first } => {
                let cells = [cell(*well), cell(*field)];
                // A line that was added by hand may end after the id.
                if matches!(position, Position::Line(_)) && cells.contains(&Cell::Null) {
                    return Ok(true);
                }
                let names = cells.map(|cell| cell.to_string());
                ensure!(
                    *first.get_or_insert_with(|| names.clone()) == names,
                    Input,
                    "it lists objects of several wells or fields, from {position} on; save only this field's rows"
                );
                Ok(true)
            }
        }
    }
}

/// Whether a cell holds a name. One that looks like a number may have become one, as `00` becomes `0.0`.
fn is_name(cell: Cell, name: &str) -> bool {
    cell == Cell::Text(name) || name.parse().is_ok_and(|number: i128| whole_number(cell) == Ok(number))
}
