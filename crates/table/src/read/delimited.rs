//! Text tables with a header: CSV, TSV and their kin, as people and spreadsheets save them.

use super::text::{Text, is_spreadsheet_error};
use super::{Batch, MAX_CELL_BYTES, Position, too_long};
use crate::column::Cells;
use arrow_array::builder::StringBuilder;
use csv_core::ReadFieldResult;
use segtools_base::{Result, ensure};

/// The header is looked for in this many lines, since a title or notes may come first.
const HEAD_LINES: usize = 51;
/// Those lines are held in memory, so they are cut off here. The widest table of objects has a far shorter header.
const HEAD_BYTES: usize = 1 << 20;
/// Of two that fit equally well, the earlier is taken.
const DELIMITERS: [u8; 5] = *b";\t|, ";

/// Whether a header's cell is a name. NumPy puts a `#` before its headers, and people a space for an underscore.
pub(super) fn is_named(cell: &str, name: &str) -> bool {
    let plain = |letter: u8| if letter == b' ' { b'_' } else { letter.to_ascii_lowercase() };
    cell.trim_start_matches(['#', ' ']).bytes().map(plain).eq(name.bytes().map(plain))
}

/// Whether a row with this first cell is a comment, or a spreadsheet's note of the delimiter.
fn starts_comment(cell: &str) -> bool {
    let names_delimiter = cell.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("sep="));
    names_delimiter || cell.starts_with('#') && !is_spreadsheet_error(cell)
}

/// Cuts text into rows and cells. It holds one cell at a time, so rows may be of any length.
struct Splitter {
    text: Text,
    csv: csv_core::Reader,
    /// Columns that are lined up with spaces have several between them, which make no empty cells.
    skips_empty_cells: bool,
    /// The start of the current cell.
    cell: [u8; MAX_CELL_BYTES],
    /// Takes the rest of a longer one.
    overflow: [u8; MAX_CELL_BYTES],
    /// The lines that have been skipped without the parser counting them.
    blank_lines: u64,
}

struct SplitCell<'a> {
    place: usize,
    /// Without the spaces and quotes around it.
    text: &'a str,
    is_cut_short: bool,
}

impl Splitter {
    fn new(text: Text, delimiter: u8) -> Self {
        Self {
            text,
            csv: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            skips_empty_cells: delimiter == b' ',
            cell: [0; MAX_CELL_BYTES],
            overflow: [0; MAX_CELL_BYTES],
            blank_lines: 0,
        }
    }

    /// Shows `visit` each cell of the next row, and returns the line on which the row starts; `None` at the end.
    fn next_row(&mut self, mut visit: impl FnMut(SplitCell)) -> Result<Option<u64>> {
        while self.text.peek()?.starts_with(b"\n") {
            self.text.consume(1);
            self.blank_lines += 1;
        }
        let line = self.csv.line() + self.blank_lines;
        let mut place = 0;
        let mut len = 0;
        loop {
            let room = if len < MAX_CELL_BYTES { &mut self.cell[len..] } else { &mut self.overflow[..] };
            let (outcome, read, written) = self.csv.read_field(self.text.peek()?, room);
            self.text.consume(read);
            len += written;
            let ends_row = match outcome {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => record_end,
            };
            let cell = String::from_utf8_lossy(&self.cell[..len.min(MAX_CELL_BYTES)]);
            let text = cell.trim().trim_matches('"');
            if !(self.skips_empty_cells && text.is_empty()) {
                visit(SplitCell { place, text, is_cut_short: len > MAX_CELL_BYTES });
                place += 1;
            }
            if ends_row {
                return Ok(Some(line));
            }
            len = 0;
        }
    }
}

pub(super) struct Header {
    delimiter: u8,
    line: u64,
    names: Vec<String>,
}

impl Header {
    /// The first row with a cell that is just `key`, under the delimiter that gives it the most cells.
    pub fn find(text: &mut Text, key: &str) -> Result<Option<Self>> {
        let head = text.head(HEAD_LINES, HEAD_BYTES)?;
        let mut best: Option<Self> = None;
        for delimiter in DELIMITERS {
            // Where there are other delimiters, spaces part the words of a sentence.
            if delimiter == b' ' && head.contains([',', ';', '\t']) {
                continue;
            }
            if let Some(header) = Self::find_with(head, delimiter, key)?
                && best.as_ref().is_none_or(|best| header.names.len() > best.names.len())
            {
                best = Some(header);
            }
        }
        Ok(best)
    }

    fn find_with(head: &str, delimiter: u8, key: &str) -> Result<Option<Self>> {
        // A line above the header may hold a great many cells, so the names are only kept in a second pass.
        let mut splitter = Splitter::new(Text::of(head), delimiter);
        let mut rows_above = 0;
        let line = loop {
            let mut has_key = false;
            let mut is_comment = false;
            let row = splitter.next_row(|cell| {
                has_key |= is_named(cell.text, key);
                is_comment |= delimiter == b' ' && cell.place == 0 && starts_comment(cell.text);
            })?;
            match row {
                None => return Ok(None),
                Some(line) if has_key && !is_comment => break line,
                Some(_) => rows_above += 1,
            }
        };
        let mut splitter = Splitter::new(Text::of(head), delimiter);
        for _ in 0..rows_above {
            splitter.next_row(|_| {})?;
        }
        let mut names = Vec::new();
        splitter.next_row(|cell| names.push(cell.text.to_owned()))?;
        Ok(Some(Self { delimiter, line, names }))
    }
}

/// What the cells of a row show about it.
#[derive(Default)]
struct RowTraits {
    cells: usize,
    has_content: bool,
    is_comment: bool,
    differs_from_header: bool,
    is_wider_than_header: bool,
    has_long_value: bool,
}

impl RowTraits {
    fn note(&mut self, cell: &SplitCell, names: &[String]) {
        self.cells += 1;
        self.has_content |= !cell.text.is_empty();
        self.is_comment |= cell.place == 0 && starts_comment(cell.text);
        self.differs_from_header =
            self.differs_from_header || names.get(cell.place).is_none_or(|name| name != cell.text);
        self.is_wider_than_header |= cell.place >= names.len() && !cell.text.is_empty();
    }

    /// Tables that were joined repeat their header.
    fn holds_values(&self, names: &[String]) -> bool {
        self.has_content && !self.is_comment && (self.differs_from_header || self.cells != names.len())
    }
}

/// The rows below a header.
pub(super) struct DelimitedRows {
    splitter: Splitter,
    names: Vec<String>,
}

impl DelimitedRows {
    pub fn new(text: Text, header: Header) -> Result<Self> {
        let mut splitter = Splitter::new(text, header.delimiter);
        while splitter.next_row(|_| {})?.is_some_and(|line| line < header.line) {}
        Ok(Self { splitter, names: header.names })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn read(&mut self, chosen: &[usize], most: usize) -> Result<Batch> {
        let mut columns = Vec::from_iter(chosen.iter().map(|_| StringBuilder::new()));
        let mut positions = Vec::new();
        let mut values = vec![String::new(); chosen.len()];
        while positions.len() < most {
            let mut row = RowTraits::default();
            let line = self.splitter.next_row(|cell| {
                row.note(&cell, &self.names);
                for (value, _) in values.iter_mut().zip(chosen).filter(|(_, place)| **place == cell.place) {
                    cell.text.clone_into(value);
                    row.has_long_value |= cell.is_cut_short;
                }
            })?;
            let Some(position) = line.map(Position::Line) else { break };
            if !row.holds_values(&self.names) {
                continue;
            }
            ensure!(
                !row.is_wider_than_header,
                Input,
                "{position} has more cells than the header; give every column a name"
            );
            if row.has_long_value {
                return Err(too_long(position));
            }
            for ((column, value), &place) in columns.iter_mut().zip(&values).zip(chosen) {
                column.append_option((place < row.cells).then_some(value));
            }
            positions.push(position);
        }
        Ok(Batch { columns: columns.iter_mut().map(|column| Cells::Text(column.finish())).collect(), positions })
    }
}
