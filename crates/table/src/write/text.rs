//! Rows as CSV or TSV.

use crate::Table;
use crate::column::Cells;
use arrow_array::Array;

pub(super) fn header(table: &Table, delimiter: u8) -> Vec<u8> {
    let mut text = Vec::new();
    for column in &table.columns {
        push_text(&mut text, &column.name, delimiter);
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
    for row in 0..table.len() {
        for column in &table.columns {
            match &column.cells {
                Cells::Int(array) if array.is_valid(row) => text.extend(integers.format(array.value(row)).as_bytes()),
                Cells::UInt(array) if array.is_valid(row) => text.extend(integers.format(array.value(row)).as_bytes()),
                Cells::Float(array) if array.is_valid(row) => text.extend(floats.format(array.value(row)).as_bytes()),
                Cells::Bool(array) if array.is_valid(row) => {
                    text.extend_from_slice(if array.value(row) { b"true" } else { b"false" })
                }
                Cells::Text(array) if array.is_valid(row) => push_text(&mut text, array.value(row), delimiter),
                _ => {}
            }
            text.push(delimiter);
        }
        end_line(&mut text);
    }
    text
}

fn push_text(text: &mut Vec<u8>, cell: &str, delimiter: u8) {
    let needs_quotes = cell.bytes().any(|byte| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r'));
    if needs_quotes {
        text.extend(format!("\"{}\"", cell.replace('"', "\"\"")).as_bytes());
    } else {
        text.extend(cell.as_bytes());
    }
}

/// Replaces the delimiter after a line's last cell.
fn end_line(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}
