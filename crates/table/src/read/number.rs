//! Numbers as files hold them. One that may have been changed on the way is refused.

use crate::column::Cell;
use std::fmt;

/// Up to here, a float holds every whole number.
const EXACT_IN_FLOAT: u64 = 1 << 53;

const NOT_WHOLE: &str = "is not a whole number";
const THROUGH_FLOAT: &str = "went through a float, which may have changed it; save ids as integers";

/// What programs write in place of a value that is missing.
const EMPTY: [&str; 7] = ["", "na", "n/a", "n.a.", "#n/a", "null", "none"];

/// An id or a measurement.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value {
    /// A truth is 0 or 1.
    Integer(i128),
    Float(f64),
    Empty,
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Float(float) => write!(formatter, "{float:?}"),
            Self::Empty => formatter.write_str("nothing"),
        }
    }
}

/// A cell's value, or else what is wrong with it, as the rest of a sentence.
#[inline]
pub(super) fn value(cell: Cell) -> Result<Value, &'static str> {
    match cell {
        Cell::Null => Ok(Value::Empty),
        Cell::Integer(integer) => Ok(Value::Integer(integer)),
        Cell::Float(float) => Ok(Value::Float(float)),
        Cell::Bool(truth) => Ok(Value::Integer(truth.into())),
        Cell::Text(text) => {
            text.parse::<i64>().map(|small| Value::Integer(small.into())).or_else(|_| parse_value(text))
        }
    }
}

fn parse_value(text: &str) -> Result<Value, &'static str> {
    let text = text.trim().trim_matches(['\'', '"']);
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if let Ok(integer) = text.parse() {
        Ok(Value::Integer(integer))
    } else if let Ok(float) = text.parse() {
        Ok(Value::Float(float))
    } else if EMPTY.into_iter().any(is) {
        Ok(Value::Empty)
    } else if is("true") || is("false") {
        Ok(Value::Integer(is("true").into()))
    } else {
        let with_point = text.replacen(',', ".", 1).parse();
        with_point.map(Value::Float).map_err(|_| "is not a number; give the column plain numbers, or choose another")
    }
}

/// Whether a number's point or comma may as well stand after its thousands, as in `1.200`.
pub(super) fn may_be_thousands(text: &str) -> bool {
    let are_digits = |part: &str| part.bytes().all(|digit| digit.is_ascii_digit());
    text.trim_start_matches('-').split_once(['.', ',']).is_some_and(|(before, after)| {
        let has_groups = (1..=3).contains(&before.len()) && after.len() == 3 && !before.starts_with('0');
        has_groups && are_digits(before) && are_digits(after)
    })
}

/// A cell's whole number, or else what is wrong with it, as the rest of a sentence.
#[inline]
pub(super) fn whole_number(cell: Cell) -> Result<i128, &'static str> {
    match cell {
        Cell::Integer(integer) => Ok(integer),
        Cell::Text(text) => text.parse::<i64>().map(i128::from).or_else(|_| parse(text)),
        Cell::Float(float) if float.fract() != 0.0 => Err(NOT_WHOLE),
        Cell::Float(float) if float.abs() > EXACT_IN_FLOAT as f64 => Err(THROUGH_FLOAT),
        Cell::Float(float) => Ok(float as i128),
        Cell::Null | Cell::Bool(_) => Err(NOT_WHOLE),
    }
}

/// A spreadsheet may have written 12 as `12.0`, `12,0` or `1.2e1`.
fn parse(text: &str) -> Result<i128, &'static str> {
    let text = text.trim().trim_matches(['\'', '"']);
    let (whole, decimals) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let has_no_fraction = decimals.bytes().all(|digit| digit == b'0');
    match whole.parse::<i128>() {
        Ok(number) if has_no_fraction => match decimals.len() {
            3 if whole.len() <= 3 => Err("may be a number of thousands; write it without the separator"),
            1.. if number.unsigned_abs() > EXACT_IN_FLOAT.into() => Err(THROUGH_FLOAT),
            _ => Ok(number),
        },
        _ => parse_scientific(text),
    }
}

fn parse_scientific(text: &str) -> Result<i128, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| number.fract() == 0.0).ok_or(NOT_WHOLE)?;
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
    let size = number.abs();
    // 1.23E+11 is how a spreadsheet shows a long id that it has cut short.
    let is_cut_short = size >= 1e11 && size >= libm::pow(10.0, digits as f64);
    if is_cut_short || size > 9e15 { Err("has lost digits; save ids as integers") } else { Ok(number as i128) }
}
