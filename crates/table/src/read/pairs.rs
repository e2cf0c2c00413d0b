//! Files of pairs of ids: a table with `label_a` and `label_b`, or any two columns.

use super::fields::FieldName;
use super::ids::{FrameColumns, ListedId, for_each_row, whole_in};
use super::{Batch, Position, TableReader, TableSource};
use segtools_base::{Error, Result, bail, error};

const NAMES: [&str; 2] = ["label_a", "label_b"];

/// Two ids in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListedPair {
    /// The first, with the frame that both are limited to.
    pub listed: ListedId,
    /// The second.
    pub other: i128,
    /// Where they are.
    pub position: Position,
}

/// Shows `visit` each pair of a file, in order. Returns warnings about the file as a whole.
///
/// # Errors
/// As [`for_each_id`](super::for_each_id), and if it does not say which two columns to take.
pub fn for_each_pair(
    source: TableSource,
    field: Option<FieldName>,
    visit: &mut dyn FnMut(ListedPair) -> Result<()>,
) -> Result<Vec<String>> {
    let mut reader = open(source)?;
    if reader.is_plain_list() {
        return for_each_line(reader, visit);
    }
    let places = find_columns(&reader).map_err(|cause| cause.about(source))?;
    let names = places.map(|place| reader.names()[place].clone());
    // Two columns are the ids, whatever their names.
    let frames = if reader.names().len() > 2 { FrameColumns::choose(&mut reader) } else { FrameColumns::default() };
    let columns = places.map(|place| reader.choose(place));
    let parse = |batch: &Batch, row: usize| {
        let listed = frames.limit(whole_in(batch, row, columns[0], &names[0])?, batch, row)?;
        Ok(ListedPair { listed, other: whole_in(batch, row, columns[1], &names[1])?, position: batch.positions[row] })
    };
    for_each_row(reader, field, parse, visit)
}

pub(super) fn open(source: TableSource) -> Result<TableReader> {
    Ok(TableReader::of(source, "file of pairs", NAMES[0])?.with_rows_in_lists())
}

fn find_columns(reader: &TableReader) -> Result<[usize; 2]> {
    match NAMES.map(|name| reader.find(name)) {
        [Some(first), Some(second)] => Ok([first, second]),
        _ if reader.names().len() == 2 => Ok([0, 1]),
        _ => bail!(Input, "it has neither the columns label_a and label_b, nor just two; name the ids' columns so"),
    }
}

/// A plain list has a pair on each line.
fn for_each_line(mut reader: TableReader, visit: &mut dyn FnMut(ListedPair) -> Result<()>) -> Result<Vec<String>> {
    let name = reader.name().to_owned();
    let column = reader.choose(0);
    let mut waiting = None;
    let mut last_complete = None;
    let parse = |batch: &Batch, row: usize| {
        let position = batch.positions[row];
        if last_complete == Some(position) {
            return Err(no_pair(position, "more than two values"));
        }
        let id = whole_in(batch, row, column, "ids")?;
        match waiting.take() {
            None => {
                waiting = Some((position, id));
                Ok(None)
            }
            Some((begun, _)) if begun != position => Err(no_pair(begun, "only one value")),
            Some((_, first)) => {
                last_complete = Some(position);
                Ok(Some(ListedPair { listed: ListedId { id: first, t: None, c: None }, other: id, position }))
            }
        }
    };
    let warnings = for_each_row(reader, None, parse, &mut |pair: Option<ListedPair>| pair.map_or(Ok(()), &mut *visit))?;
    waiting.map_or(Ok(warnings), |(position, _)| Err(no_pair(position, "only one value").about(name)))
}

fn no_pair(position: Position, problem: &str) -> Error {
    error!(Input, "{position} has {problem}; put two ids on each line, or name their columns label_a and label_b")
}
