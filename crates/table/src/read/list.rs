//! Plain lists: values with any separators between them, perhaps below a heading, with comments after `#`.

use super::text::{Text, is_spreadsheet_error};
use super::{Batch, MAX_CELL_BYTES, Position, too_long};
use crate::column::Cells;
use arrow_array::builder::StringBuilder;
use segtools_base::{Result, bail, ensure};

/// Enough of a line's start to recognise a spreadsheet's error or its `sep=`.
const START_BYTES: usize = 8;

/// What programs write in place of a value that is missing or no number.
const NO_NUMBERS: [&str; 11] = ["n/a", "n.a.", "na", "nan", "none", "null", "nil", "missing", "inf", "true", "false"];
/// Words that show a heading to be one.
const HEADING_WORDS: [&str; 6] = ["id", "ids", "label", "labels", "object", "objects"];

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, ',' | ';' | '|' | '[' | ']' | '"')
}

/// What has been seen of a line. It may be too long to hold.
#[derive(Default)]
struct Line {
    start: String,
    is_in_comment: bool,
    has_content: bool,
    /// Whether it is words above the list.
    is_heading: bool,
    has_heading_word: bool,
    has_digit: bool,
    has_number: bool,
    words: u64,
    delimiters: u64,
    cells: CellsSeen,
    /// Whether the last separator was a comma.
    is_after_comma: bool,
    /// Whether the words so far could be the groups of digits of one number, as in `12,500`.
    may_be_grouped: bool,
}

/// How far a line has shown itself to be a row of cells. Delimiters at its ends do not count.
#[derive(Clone, Copy, Default, PartialEq)]
enum CellsSeen {
    #[default]
    None,
    One,
    OneAndDelimiter,
    Several,
}

impl Line {
    #[inline]
    fn note(&mut self, letter: char) {
        if self.start.len() < START_BYTES {
            self.start.push(letter);
        }
        self.has_content |= !letter.is_whitespace();
        self.is_in_comment |= letter == '#';
        if self.is_in_comment {
            return;
        }
        self.delimiters += u64::from(matches!(letter, ',' | ';' | '|' | '\t'));
        self.cells = match (self.cells, letter) {
            (CellsSeen::One, ',' | ';' | '\t') => CellsSeen::OneAndDelimiter,
            (seen, ',' | ';' | '\t' | ' ') => seen,
            (CellsSeen::None | CellsSeen::One, _) => CellsSeen::One,
            (CellsSeen::OneAndDelimiter | CellsSeen::Several, _) => CellsSeen::Several,
        };
    }

    fn clear(&mut self) {
        let mut start = std::mem::take(&mut self.start);
        start.clear();
        *self = Self { start, ..Self::default() };
    }
}

/// What the lines with values have in common. If it is too much, they are the rows of a table.
#[derive(Default)]
struct Pattern {
    lines: u64,
    first_words: u64,
    first_delimiters: u64,
    words_vary: bool,
    delimiters_vary: bool,
    has_several_on_a_line: bool,
    has_line_of_several_numbers: bool,
}

impl Pattern {
    fn note(&mut self, line: &Line) {
        if self.lines == 0 {
            self.first_words = line.words;
            self.first_delimiters = line.delimiters;
        }
        self.lines += 1;
        self.words_vary |= line.words != self.first_words;
        self.delimiters_vary |= line.delimiters != self.first_delimiters;
        self.has_several_on_a_line |= line.words > 1;
        self.has_line_of_several_numbers |= line.words > 1 && !(line.may_be_grouped && line.delimiters < line.words);
    }

    /// Whether each line may as well be one number, with commas between its thousands.
    fn may_have_thousands(&self) -> bool {
        self.lines > 1 && self.has_several_on_a_line && !self.has_line_of_several_numbers
    }

    fn is_table(&self) -> bool {
        // Rows with as many delimiters are a table's even if some of their cells are empty.
        let is_regular = !self.words_vary || (!self.delimiters_vary && self.first_delimiters > 0);
        self.lines > 1 && is_regular && self.has_several_on_a_line
    }
}

/// A list's values, each as a row of one column.
pub(super) struct ListRows {
    text: Text,
    /// The name of that column.
    key: String,
    /// Whether the caller makes rows of the values on each line, so that they may be a table's.
    pub has_rows: bool,
    has_ended: bool,
    line_number: u64,
    line: Line,
    word: String,
    pattern: Pattern,
    /// The lines that are neither blank nor comments.
    lines_with_content: u64,
    /// The first heading that has a digit, or none of the usual words.
    pub doubtful_heading: Option<Position>,
    /// The batch that is being built.
    values: StringBuilder,
    positions: Vec<Position>,
}

impl ListRows {
    pub fn new(text: Text, key: &str) -> Self {
        Self {
            text,
            key: key.to_owned(),
            has_rows: false,
            has_ended: false,
            line_number: 1,
            line: Line::default(),
            word: String::new(),
            pattern: Pattern::default(),
            lines_with_content: 0,
            doubtful_heading: None,
            values: StringBuilder::new(),
            positions: Vec::new(),
        }
    }

    /// `copies` is how often the one column was chosen.
    pub fn read(&mut self, copies: usize, most: usize) -> Result<Batch> {
        while self.positions.len() < most && !self.has_ended {
            match self.text.next_letter()? {
                Some('\n') => self.end_line()?,
                Some(letter) => self.add_letter(letter)?,
                None => self.end_list()?,
            }
        }
        let columns = vec![Cells::Text(self.values.finish()); copies];
        Ok(Batch { columns, positions: std::mem::take(&mut self.positions) })
    }

    #[inline]
    fn add_letter(&mut self, letter: char) -> Result<()> {
        self.line.note(letter);
        if self.line.is_in_comment || is_separator(letter) {
            self.end_word()?;
            self.line.is_after_comma = letter == ',';
            return Ok(());
        }
        if self.word.len() <= MAX_CELL_BYTES {
            self.word.push(letter);
        }
        Ok(())
    }

    fn end_word(&mut self) -> Result<()> {
        if self.word.is_empty() {
            return Ok(());
        }
        if self.pattern.lines == 0 && self.line.words == 0 {
            let stands_for_value = NO_NUMBERS.iter().any(|word| self.word.eq_ignore_ascii_case(word));
            self.line.is_heading = self.word.starts_with(char::is_alphabetic) && !stands_for_value;
        }
        let line = &mut self.line;
        if line.is_heading {
            let lowercase = self.word.to_lowercase();
            let mut parts = lowercase.split(|letter: char| !letter.is_alphabetic());
            line.has_heading_word |= parts.any(|part| HEADING_WORDS.contains(&part));
            line.has_number |= self.word.starts_with(|letter: char| letter.is_ascii_digit());
            line.has_digit |= self.word.contains(|letter: char| letter.is_ascii_digit());
        }
        line.may_be_grouped = match line.words {
            0 => self.word.trim_start_matches('-').len() <= 3,
            _ => line.may_be_grouped && line.is_after_comma && self.word.len() == 3,
        };
        line.words += 1;
        if !self.line.is_heading {
            let position = Position::Line(self.line_number);
            if self.word.len() > MAX_CELL_BYTES {
                return Err(too_long(position));
            }
            self.values.append_value(&self.word);
            self.positions.push(position);
        }
        self.word.clear();
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        if is_spreadsheet_error(&self.line.start) {
            // It stands where a value should, so it is passed on as one.
            self.word.extend(self.line.start.split(is_separator).next());
        }
        self.end_word()?;
        let line = &self.line;
        let names_columns = self.has_rows && line.words > 1 && !line.has_number;
        if line.is_heading && line.cells == CellsSeen::Several && !line.start.starts_with("sep=") && !self.has_rows {
            bail!(
                Input,
                "line {} is the header of a table without a '{}' column; name the column of ids so",
                self.line_number,
                self.key
            );
        }
        if line.is_heading
            && (line.has_digit || !line.has_heading_word)
            && !names_columns
            && !line.start.starts_with("sep=")
        {
            self.doubtful_heading.get_or_insert(Position::Line(self.line_number));
        }
        if !line.is_heading && line.words > 0 {
            self.pattern.note(line);
        }
        self.lines_with_content += u64::from(line.has_content && !line.start.starts_with('#'));
        self.line.clear();
        self.line_number += 1;
        Ok(())
    }

    fn end_list(&mut self) -> Result<()> {
        self.has_ended = true;
        self.end_line()?;
        ensure!(
            self.has_rows || !self.pattern.is_table(),
            Input,
            "it has several columns and no header; name the column of ids '{}', or put one id on each line",
            self.key
        );
        ensure!(
            self.has_rows || !self.pattern.may_have_thousands(),
            Input,
            "its commas may separate ids, or the thousands of one; put one id on each line, without commas"
        );
        // A heading alone is an empty list, but more text than that is some other kind of file.
        ensure!(self.pattern.lines > 0 || self.lines_with_content <= 1, Input, "it holds no ids");
        Ok(())
    }
}
