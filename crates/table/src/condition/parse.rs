//! The grammar of conditions.

use super::{Expression, Heading, Number, Operator};
use crate::column::Kind;
use segtools_base::{Error, Result, error, text};
use segtools_grid::{Quantity, units};

/// The deepest nesting of brackets and `not`.
const MAX_DEPTH: usize = 64;
/// How many characters an error shows on each side of the mistake.
const CONTEXT: usize = 60;

pub(super) fn parse(text: &str, columns: &[Heading], unit: Option<&str>) -> Result<Expression> {
    let mut parser = Parser { text, at: 0, columns, unit };
    let expression = parser.any(0)?;
    match parser.peek() {
        "" => Ok(expression),
        _ => Err(parser.error("expected 'and', 'or' or the end")),
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    columns: &'a [Heading],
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

    fn skip(&mut self) {
        let token = self.peek();
        self.at += token.len();
    }

    fn accept(&mut self, word: &str) -> bool {
        let is_next = self.peek().eq_ignore_ascii_case(word);
        if is_next {
            self.skip();
        }
        is_next
    }

    /// An error that points at the current token.
    fn error(&self, problem: &str) -> Error {
        let place = self.text[..self.at].chars().count();
        let near = self.text.chars().skip(place.saturating_sub(CONTEXT)).take(2 * CONTEXT);
        let shown = String::from_iter(near.map(|letter| if letter.is_control() { ' ' } else { letter }));
        let indent = " ".repeat(place.min(CONTEXT));
        error!(Usage, "--where, at character {}: {problem}\n  {shown}\n  {indent}^", place + 1)
    }

    fn any(&mut self, depth: usize) -> Result<Expression> {
        let mut alternatives = vec![self.all(depth)?];
        while self.accept("or") {
            alternatives.push(self.all(depth)?);
        }
        Ok(Expression::Any(alternatives))
    }

    fn all(&mut self, depth: usize) -> Result<Expression> {
        let mut parts = vec![self.single(depth)?];
        while self.accept("and") {
            parts.push(self.single(depth)?);
        }
        Ok(Expression::All(parts))
    }

    fn single(&mut self, depth: usize) -> Result<Expression> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("the nesting is too deep; the limit is {MAX_DEPTH} levels")));
        }
        if self.accept("not") {
            return Ok(Expression::Not(Box::new(self.single(depth + 1)?)));
        }
        if self.accept("(") {
            let inner = self.any(depth + 1)?;
            return if self.accept(")") { Ok(inner) } else { Err(self.error("expected ')'")) };
        }
        let starts_with_number = self.peek().starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first));
        if starts_with_number { self.number_first() } else { self.column_first() }
    }

    fn column_first(&mut self) -> Result<Expression> {
        let column = self.column()?;
        if self.columns[column].kind == Kind::Bool && !self.peek().starts_with(is_operator) {
            return Ok(Expression::Compare { column, operator: Operator::Greater, number: Number::FALSE });
        }
        let operator = self.operator()?;
        Ok(Expression::Compare { column, operator, number: self.number(column)? })
    }

    /// A number's unit is checked against its column, so a number that comes first is read last.
    fn number_first(&mut self) -> Result<Expression> {
        let mut at_number = *self;
        self.skip();
        let operator = self.operator()?.mirrored();
        let column = self.column()?;
        Ok(Expression::Compare { column, operator, number: at_number.number(column)? })
    }

    fn column(&mut self) -> Result<usize> {
        let token = self.peek();
        let name = token.trim_matches(['`', '"']);
        if let Some(column) = self.columns.iter().position(|column| column.name == name) {
            self.skip();
            return Ok(column);
        }
        let names = text::join(self.columns.iter().map(|column| &column.name), ", ");
        let problem = if matches!(token, "" | ")") {
            "expected a column".to_owned()
        } else if name.starts_with("intensity") && !names.contains("intensity") {
            format!("there is no column '{name:.60}' without --intensity")
        } else {
            format!("there is no column '{name:.60}'")
        };
        Err(self.error(&format!("{problem}; the columns are {names}")))
    }

    fn operator(&mut self) -> Result<Operator> {
        let operator = match self.peek() {
            "<" => Operator::Less,
            "<=" => Operator::AtMost,
            ">" => Operator::Greater,
            ">=" => Operator::AtLeast,
            "==" | "=" => Operator::Equal,
            "!=" => Operator::Unequal,
            _ => return Err(self.error("expected <, <=, >, >=, == or !=")),
        };
        self.skip();
        Ok(operator)
    }

    /// Reads what a column is compared with, in the column's unit.
    fn number(&mut self, column: usize) -> Result<Number> {
        let token = self.peek();
        let heading = &self.columns[column];
        let quantity = match token.to_lowercase().as_str() {
            "false" => Quantity { number: 0.0, unit: None },
            "true" => Quantity { number: 1.0, unit: None },
            _ => Quantity::parse(token).ok_or_else(|| self.error("expected a number, such as 50 or 50um3"))?,
        };
        let number = match quantity.unit {
            None if heading.power > 0 => Number::physical(quantity.number),
            None => Number { exact: token.parse().ok(), value: quantity.number, tolerance: 0.0 },
            Some(given) if given.power != heading.power => return Err(self.error(&expected_unit(heading))),
            Some(given) => {
                match self.unit.and_then(|to| units::convert(quantity.number, given.name, to, given.power)) {
                    Some(converted) => Number::physical(converted),
                    None => return Err(self.error("the volume has no unit of length; pass --voxel-size and --unit")),
                }
            }
        };
        self.skip();
        Ok(number)
    }
}

fn expected_unit(Heading { name, power, .. }: &Heading) -> String {
    match power {
        0 => format!("{name} has no unit"),
        1 => format!("{name} takes a unit such as um"),
        _ => format!("{name} takes a unit such as um{power}"),
    }
}
