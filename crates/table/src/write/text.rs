//! Rows as CSV or TSV.

use crate::{Table, Values};
use std::borrow::Cow;

/// After this many rows, room is made for the rest at once. Growing step by step would copy the text.
const SAMPLE_ROWS: usize = 256;

pub(super) fn header(table: &Table, delimiter: u8) -> Vec<u8> {
    let mut text = Vec::new();
    for column in &table.columns {
        text.extend_from_slice(quoted(&column.name, delimiter).as_bytes());
        text.push(delimiter);
    }
    end_line(&mut text);
    text
}

/// Floats get the fewest digits that read back exactly, and a null is an empty cell.
pub(super) fn rows(table: &Table, delimiter: u8) -> Vec<u8> {
    let mut text = Vec::new();
    let mut integers = itoa::Buffer::new();
    let mut floats = zmij::Buffer::new();
    let columns =
        Vec::from_iter(table.columns.iter().map(|column| (column.cells.values(), column.cells.array().nulls())));
    for row in 0..table.len() {
        if row == SAMPLE_ROWS {
            text.reserve(text.len() / SAMPLE_ROWS * table.len() / 4 * 5);
        }
        for (values, nulls) in &columns {
            let quoted_text;
            let cell = match values {
                _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => "",
                Values::Int(values) => integers.format(values[row]),
                Values::UInt(values) => integers.format(values[row]),
                Values::Float(values) => floats.format(values[row]),
                Values::Bool(truths) if truths.0.value(row) => "true",
                Values::Bool(_) => "false",
                Values::Text(texts) => {
                    quoted_text = quoted(texts.0.value(row), delimiter);
                    &quoted_text
                }
            };
            text.extend_from_slice(cell.as_bytes());
            text.push(delimiter);
        }
        end_line(&mut text);
    }
    text
}

/// The text, in quotes if it needs them.
fn quoted(cell: &str, delimiter: u8) -> Cow<'_, str> {
    let needs_quotes = cell.bytes().any(|byte| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r'));
    if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")).into() } else { cell.into() }
}

/// Replaces the delimiter after a line's last cell.
fn end_line(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}
