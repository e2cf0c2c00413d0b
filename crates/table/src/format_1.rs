//! A table as release 0.1.0 kept it in a plate's work folder: JSON of its columns, its axes and its unit.

use crate::Table;
use crate::column::{Cells, Column, Kind};
use crate::table::Scale;
use segtools_grid::Space;
use serde_json::Value;

/// The table of a volume in this space. `None` if `stored` is no such table.
pub fn read(stored: &Value, space: &Space) -> Option<Table> {
    let columns: Vec<Column> = stored[0].as_array()?.iter().map(column).collect::<Option<_>>()?;
    let rows = columns.first()?.cells.array().len();
    let is_whole = columns.iter().all(|column| column.cells.array().len() == rows);
    is_whole.then(|| Table { columns, scale: Scale::of(space) })
}

fn column(stored: &Value) -> Option<Column> {
    let kind = match stored["kind"].as_str()? {
        "Int" => Kind::Int,
        "UInt" => Kind::UInt,
        "Float" => Kind::Float,
        "Bool" => Kind::Bool,
        _ => return None,
    };
    let bits = stored["cells"].as_array()?.iter().map(Value::as_u64).collect::<Option<_>>()?;
    Some(Column::required(stored["name"].as_str()?, Cells::from_bits(kind, bits)))
}
