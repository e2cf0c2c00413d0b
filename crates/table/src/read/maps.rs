//! Maps: tables that give a value for each `label`.

use super::fields::FieldName;
use super::ids::{IdColumns, ListedId, for_each_row, missing, unfit};
use super::number::{Value, may_be_thousands, value, whole_number};
use super::{Batch, Position, TableReader, TableSource};
use crate::column::Cell;
use segtools_base::{Error, Result, bail, text};

/// The columns that name an object, and so hold no values.
const NAMING: [&str; 5] = ["label", "t", "c", "well", "field"];

/// A row of a map.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// The id that it is for.
    pub listed: ListedId,
    /// What that becomes.
    pub value: Value,
    /// Where it is.
    pub position: Position,
}

/// What a whole map has shown about its column of values.
#[derive(Debug, Default)]
pub struct MapSummary {
    /// The column's name.
    pub column: String,
    /// Whether it holds measurements, and not ids.
    pub is_of_floats: bool,
    /// What is wrong with the first value that can be no id.
    pub no_id: Option<Error>,
    /// What the user should know about the file.
    pub warnings: Vec<String>,
}

/// What the cells so far say of a column's type. A text file states none.
#[derive(Default)]
struct Evidence {
    has_integer: bool,
    has_float: bool,
    no_id: Option<Error>,
    /// Whether an id is written as a float, as happens to all numbers in some tools.
    has_float_label: bool,
    first_empty: Option<Position>,
    points: MarkUse,
    commas: MarkUse,
}

/// How a point or a comma is used in a column's numbers.
#[derive(Default)]
struct MarkUse {
    /// The first value such as `1.200`, where it may stand after the thousands.
    first_doubtful: Option<Position>,
    /// Whether it stands before decimals somewhere, as in `0.5`.
    is_decimal: bool,
}

impl Evidence {
    #[inline]
    fn note(&mut self, label: Cell, cell: Cell, value: Value, position: Position) {
        match value {
            Value::Integer(_) => self.has_integer = true,
            Value::Empty => drop(self.first_empty.get_or_insert(position)),
            Value::Float(_) => {
                self.has_float = true;
                if self.no_id.is_none() {
                    self.no_id = whole_number(cell).err().map(|problem| unfit(position, cell, problem));
                }
                self.has_float_label |= matches!(label, Cell::Text(text) if text.contains(['.', ',']));
                let Cell::Text(text) = cell else { return };
                let mark = if text.contains(',') { &mut self.commas } else { &mut self.points };
                let is_doubtful = may_be_thousands(text);
                mark.first_doubtful = mark.first_doubtful.or(is_doubtful.then_some(position));
                mark.is_decimal |= !is_doubtful && text.contains(['.', ',']);
            }
        }
    }

    /// The first value whose mark the others do not explain. A point is decimal unless something speaks against it.
    fn first_ambiguous(&self, takes_floats: bool) -> Option<Position> {
        let Self { points, commas, has_integer, .. } = self;
        let doubts_points = commas.is_decimal || *has_integer && !points.is_decimal && !takes_floats;
        commas.first_doubtful.filter(|_| !commas.is_decimal).or(points.first_doubtful.filter(|_| doubts_points))
    }

    fn conclude(self, column: String, takes_floats: bool) -> Result<MapSummary> {
        if let Some(position) = self.first_ambiguous(takes_floats) {
            bail!(
                Input,
                "{position}: the value may be a number of thousands; write it without the separator, or with a fourth \
                 decimal"
            );
        }
        let is_of_floats = self.has_float && (self.no_id.is_some() || !self.has_float_label);
        let no_id = self.no_id.or(self.first_empty.map(|position| missing(position, &column)));
        Ok(MapSummary { column, is_of_floats, no_id, warnings: Vec::new() })
    }
}

/// Which values of a map are read.
#[derive(Clone, Copy, Debug)]
pub struct MapRequest<'a> {
    /// The column's name, which a table with only one such column does not need.
    pub column: Option<&'a str>,
    /// Whether they are wanted as floats, whatever they look like.
    pub takes_floats: bool,
    /// The field of a plate whose rows are wanted.
    pub field: Option<FieldName<'a>>,
}

/// Shows `visit` each row of a map, in order.
///
/// # Errors
/// As [`for_each_id`](super::for_each_id), and if the column is missing or holds something else than numbers.
pub fn for_each_mapping(
    source: TableSource,
    request: MapRequest,
    visit: &mut dyn FnMut(Mapping) -> Result<()>,
) -> Result<MapSummary> {
    let mut reader = TableReader::of(source, "map", "label")?;
    let ids = IdColumns::choose(&mut reader).map_err(|cause| cause.about(source))?;
    let place = find_values(&reader, request.column).map_err(|cause| cause.about(source))?;
    let column = reader.names()[place].clone();
    let values = reader.choose(place);
    let mut evidence = Evidence::default();
    // The other fields' rows are evidence too, so that all of a plate's fields get one type.
    let parse = |batch: &Batch, row: usize| {
        let position = batch.positions[row];
        let listed = ids.id(batch, row)?;
        let cell = batch.columns[values].get(row);
        let value = value(cell).map_err(|problem| unfit(position, cell, problem))?;
        evidence.note(batch.columns[ids.label].get(row), cell, value, position);
        Ok(Mapping { listed, value, position })
    };
    let warnings = for_each_row(reader, request.field, parse, visit)?;
    let summary = evidence.conclude(column, request.takes_floats).map_err(|cause| cause.about(source))?;
    Ok(MapSummary { warnings, ..summary })
}

fn find_values(reader: &TableReader, column: Option<&str>) -> Result<usize> {
    let names = reader.names();
    let is_of_values =
        |&place: &usize| !names[place].is_empty() && NAMING.iter().all(|name| reader.find(name) != Some(place));
    let others = Vec::from_iter((0..names.len()).filter(is_of_values));
    let listed = text::join(others.iter().map(|&place| &names[place]), ", ");
    match (column.and_then(|name| reader.find(name)), column, &others[..]) {
        (Some(place), ..) | (None, None, &[place]) => Ok(place),
        (None, _, []) => bail!(Input, "it has no column of values; give it a header such as label,value"),
        (None, Some(name), _) => bail!(Input, "it has no column '{name}'; --column takes one of {listed:.400}"),
        (None, None, _) => bail!(Usage, "it has several columns of values; pass --column with one of {listed:.400}"),
    }
}
