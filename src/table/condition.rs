//! `--where`: comparisons of columns with numbers, joined by `and`, `or`, `not` and brackets.

use super::Kind;
use super::columns::{Definition, Object};
use crate::options::split_unit;
use segtools_base::{Error, Result, error};
use segtools_grid::units;
use std::cmp::Ordering;

/// The deepest nesting of brackets and `not`.
const MAX_DEPTH: usize = 64;
/// A value this close, relatively, to a number that was converted from another unit counts as equal to it.
const TOLERANCE: f64 = 1e-9;

pub(crate) enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    /// A column, by its place among all, and which orderings of it and the number pass: less, equal, greater, none.
    Compare(usize, Number, [bool; 4]),
}

#[derive(Clone, Copy)]
pub(crate) struct Number {
    exact: Option<i128>,
    value: f64,
    tolerance: f64,
}

impl Condition {
    pub fn parse(text: &str, columns: &[Definition], unit: Option<&str>) -> Result<Self> {
        let mut parser = Parser { text, at: 0, columns, unit };
        let condition = parser.any(0)?;
        match parser.peek() {
            "" => Ok(condition),
            _ => Err(parser.error("expected 'and', 'or' or the end")),
        }
    }

    /// The places of the columns that it reads.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Any(parts) | Self::All(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Not(inner) => inner.columns(),
            Self::Compare(column, ..) => vec![*column],
        }
    }

    pub fn holds(&self, columns: &[Definition], object: &Object) -> bool {
        match self {
            Self::Any(parts) => parts.iter().any(|part| part.holds(columns, object)),
            Self::All(parts) => parts.iter().all(|part| part.holds(columns, object)),
            Self::Not(inner) => !inner.holds(columns, object),
            Self::Compare(column, number, passing) => {
                let bits = (columns[*column].formula)(object);
                let integer =
                    if columns[*column].kind == Kind::Int { i128::from(bits as i64) } else { i128::from(bits) };
                let ordering = match (columns[*column].kind, number.exact) {
                    (Kind::Float, _) if (f64::from_bits(bits) - number.value).abs() <= number.tolerance => {
                        Some(Ordering::Equal)
                    }
                    (Kind::Float, _) => f64::from_bits(bits).partial_cmp(&number.value),
                    (_, Some(exact)) => Some(integer.cmp(&exact)),
                    (_, None) => (integer as f64).partial_cmp(&number.value),
                };
                passing[ordering.map_or(3, |ordering| (ordering as i8 + 1) as usize)]
            }
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    columns: &'a [Definition],
    unit: Option<&'a str>,
}

fn is_operator(letter: char) -> bool {
    "<>=!".contains(letter)
}

impl<'a> Parser<'a> {
    /// The next token: a bracket, an operator, a quoted name, or a word. Empty at the end.
    fn peek(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        let len = match rest.chars().next() {
            Some('(' | ')') => Some(1),
            Some(quote @ ('`' | '"')) => rest[1..].find(quote).map(|end| end + 2),
            Some(first) if is_operator(first) => rest.find(|letter| !is_operator(letter)),
            _ => rest.find(|letter: char| letter.is_whitespace() || is_operator(letter) || "()".contains(letter)),
        };
        &rest[..len.unwrap_or(rest.len())]
    }

    fn accept(&mut self, word: &str) -> bool {
        let is_next = self.peek().eq_ignore_ascii_case(word);
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    /// An error that points at the current token.
    fn error(&self, problem: &str) -> Error {
        let place = self.text[..self.at].chars().count();
        let shown: String = self
            .text
            .chars()
            .skip(place.saturating_sub(60))
            .take(120)
            .map(|letter| if letter.is_control() { ' ' } else { letter })
            .collect();
        error!(Usage, "--where, at character {}: {problem}\n  {shown}\n  {}^", place + 1, " ".repeat(place.min(60)))
    }

    fn any(&mut self, depth: usize) -> Result<Condition> {
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.accept("or") {
            let mut parts = vec![self.single(depth)?];
            while self.accept("and") {
                parts.push(self.single(depth)?);
            }
            alternatives.push(Condition::All(parts));
        }
        Ok(Condition::Any(alternatives))
    }

    fn single(&mut self, depth: usize) -> Result<Condition> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("the nesting is too deep; the limit is {MAX_DEPTH} levels")));
        }
        if self.accept("not") {
            return Ok(Condition::Not(Box::new(self.single(depth + 1)?)));
        }
        if self.accept("(") {
            let inner = self.any(depth + 1)?;
            return if self.accept(")") { Ok(inner) } else { Err(self.error("expected ')'")) };
        }
        if self.peek().starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            // A number's unit is checked against its column, so a number that comes first is read last.
            let number_at = self.at;
            self.at += self.peek().len();
            let [less, equal, greater, unordered] = self.operator()?;
            let column = self.column()?;
            let end = std::mem::replace(&mut self.at, number_at);
            let number = self.number(column)?;
            self.at = end;
            return Ok(Condition::Compare(column, number, [greater, equal, less, unordered]));
        }
        let column = self.column()?;
        if self.columns[column].kind == Kind::Bool && !self.peek().starts_with(is_operator) {
            return Ok(Condition::Compare(
                column,
                Number { exact: Some(0), value: 0.0, tolerance: 0.0 },
                [false, false, true, false],
            ));
        }
        let passing = self.operator()?;
        Ok(Condition::Compare(column, self.number(column)?, passing))
    }

    fn column(&mut self) -> Result<usize> {
        let token = self.peek();
        let name = token.trim_matches(['`', '"']);
        let Some(column) = self.columns.iter().position(|column| column.name == name) else {
            let names = segtools_base::text::join(self.columns.iter().map(|column| &column.name), ", ");
            let hint =
                if name.starts_with("intensity") && !names.contains("intensity") { " without --intensity" } else { "" };
            let problem = if matches!(token, "" | ")") {
                "expected a column".to_owned()
            } else {
                format!("there is no column '{name:.60}'{hint}")
            };
            return Err(self.error(&format!("{problem}; the columns are {names}")));
        };
        self.at += token.len();
        Ok(column)
    }

    fn operator(&mut self) -> Result<[bool; 4]> {
        let token = self.peek();
        if !["<", "<=", ">", ">=", "==", "=", "!="].contains(&token) {
            return Err(self.error("expected <, <=, >, >=, == or !="));
        }
        self.at += token.len();
        Ok(if token == "!=" {
            [true, false, true, true]
        } else {
            [token.contains('<'), token.contains('='), token.contains('>'), false]
        })
    }

    fn number(&mut self, column: usize) -> Result<Number> {
        let (token, Definition { name, power, .. }) = (self.peek(), &self.columns[column]);
        let truth = token.to_lowercase().parse::<bool>().ok().map(|truth| (f64::from(u8::from(truth)), None));
        let (value, unit) =
            truth.or_else(|| split_unit(token)).ok_or_else(|| self.error("expected a number, such as 50 or 50um3"))?;
        let number = match unit {
            None if *power > 0 => Number { exact: None, value, tolerance: value.abs() * TOLERANCE },
            None => Number { exact: token.parse().ok(), value, tolerance: 0.0 },
            Some((_, given)) if given != *power => {
                let expected =
                    ["has no unit", "takes a unit such as um", "takes a unit such as um2", "takes a unit such as um3"];
                return Err(self.error(&format!("{name} {}", expected[*power as usize])));
            }
            Some((from, _)) => {
                let value = self.unit.and_then(|to| units::convert(value, from, to, *power));
                let value = value
                    .ok_or_else(|| self.error("the volume has no unit of length; pass --voxel-size and --unit"))?;
                Number { exact: None, value, tolerance: value.abs() * TOLERANCE }
            }
        };
        self.at += token.len();
        Ok(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use segtools_grid::{Axis, AxisKind, DataType, Space};

    #[test]
    fn any_text_parses_or_is_an_error() {
        let space = Space::try_from(Vec::from(["y", "x"].map(|name| Axis::new(name, AxisKind::Space, 3)))).unwrap();
        let columns = super::super::columns::all(&space, DataType::Uint8, None);
        let words = [
            "(",
            ")",
            "not ",
            " and ",
            " or ",
            "area",
            "touches_border",
            "<",
            "=",
            "!",
            "5",
            "-",
            "e",
            "µm²",
            "`",
            "\"",
            " ",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let texts =
            (0..20_000).map(|_| String::from_iter((0..random.usize(0..7)).map(|_| words[random.usize(..words.len())])));
        let parsed = texts.filter(|text| Condition::parse(text, &columns, Some("nanometer")).is_ok()).count();
        assert!((50..5000).contains(&parsed), "{parsed}");
    }
}
