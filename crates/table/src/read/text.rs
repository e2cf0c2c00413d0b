//! A text file as a stream of letters, in which every line ends with `\n`.

use encoding_rs::{Decoder, UTF_8};
use segtools_base::{Result, ensure, error};
use std::io::{self, Read};

/// How much of the file is decoded at once.
const PIECE_BYTES: u64 = 64 << 10;

/// What old programs put at a file's end, and new ones at its start. Joining files leaves both in the middle.
const FILE_MARKS: [char; 2] = ['\u{1a}', '\u{feff}'];

/// Whether text starts with what a spreadsheet shows for a failed formula, which is no comment.
pub(super) fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"].iter().any(|error| text.starts_with(error))
}

pub(super) struct Text {
    input: Box<dyn Read + Send>,
    decoder: Decoder,
    has_ended: bool,
    /// Whether the last letter was `\r`, so that a `\n` belongs to the same line end.
    is_after_return: bool,
    letters: String,
    /// The bytes of `letters` that have been consumed.
    consumed: usize,
}

impl Text {
    pub fn new(input: impl Read + Send + 'static) -> Self {
        Self {
            input: Box::new(input),
            decoder: UTF_8.new_decoder(),
            has_ended: false,
            is_after_return: false,
            letters: String::new(),
            consumed: 0,
        }
    }

    /// A stream of letters that have been through another.
    pub fn of(letters: &str) -> Self {
        Self { letters: letters.to_owned(), has_ended: true, ..Self::new(io::empty()) }
    }

    /// The first `lines` lines, or as many whole ones as there are in about `bytes`. They are not consumed.
    pub fn head(&mut self, lines: usize, bytes: usize) -> Result<&str> {
        let end_of_lines = |letters: &str| letters.match_indices('\n').nth(lines - 1).map(|(end, _)| end);
        while !self.has_ended && self.letters.len() < bytes && end_of_lines(&self.letters).is_none() {
            self.decode_piece()?;
        }
        let end_of_whole_lines = if self.has_ended { Some(self.letters.len()) } else { self.letters.rfind('\n') };
        Ok(&self.letters[..end_of_lines(&self.letters).or(end_of_whole_lines).unwrap_or(0)])
    }

    /// Some of the bytes that come next; none only at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8]> {
        while self.consumed == self.letters.len() && !self.has_ended {
            self.letters.clear();
            self.consumed = 0;
            self.decode_piece()?;
        }
        Ok(&self.letters.as_bytes()[self.consumed..])
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    #[inline]
    pub fn next_letter(&mut self) -> Result<Option<char>> {
        self.peek()?;
        let letter = self.letters[self.consumed..].chars().next();
        self.consume(letter.map_or(0, char::len_utf8));
        Ok(letter)
    }

    fn decode_piece(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        let read = self.input.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes);
        read.map_err(|cause| error!(Io, "cannot read it: {cause}"))?;
        self.has_ended = (bytes.len() as u64) < PIECE_BYTES;

        let room = self.decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is small");
        let mut piece = String::with_capacity(room);
        // With that much room the decoder takes every byte.
        let _ = self.decoder.decode_to_string(&bytes, &mut piece, self.has_ended);
        ensure!(!piece.contains('\0'), Input, "this is not a text file; save the ids as CSV");

        for letter in piece.chars().filter(|letter| !FILE_MARKS.contains(letter)) {
            match letter {
                '\n' if self.is_after_return => {}
                '\r' => self.letters.push('\n'),
                _ => self.letters.push(letter),
            }
            self.is_after_return = letter == '\r';
        }
        Ok(())
    }
}
