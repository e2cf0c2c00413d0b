//! The grammar of conditions.

use super::operand::{Mismatch, Operand};
use super::term::{Arithmetic, Term, Value};
use super::{Expression, Heading, Operator};
use crate::column::Kind;
use segtools_base::{Error, Result, error, text};
use segtools_grid::{Quantity, units};

/// The deepest nesting of brackets, `not`, signs and powers.
const MAX_DEPTH: usize = 64;
/// How many characters an error shows on each side of the mistake.
const CONTEXT: usize = 60;
/// The signs of arithmetic. A column's name may hold them too, and so may a number.
const SIGNS: [char; 4] = ['+', '-', '*', '/'];
/// No name or number holds more of them.
const MOST_SIGNS_IN_WORD: usize = 16;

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

/// A word also ends after many signs, so that a long sum without spaces is not read to its end for each term.
fn end_of_word(text: &str) -> Option<usize> {
    let mut signs = 0;
    text.find(|letter: char| {
        signs += usize::from(SIGNS.contains(&letter));
        signs > MOST_SIGNS_IN_WORD || letter.is_whitespace() || is_operator(letter) || "()".contains(letter)
    })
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
            _ => end_of_word(rest),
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

    fn check_depth(&self, depth: usize) -> Result<()> {
        match depth {
            ..=MAX_DEPTH => Ok(()),
            _ => Err(self.error(&format!("the nesting is too deep; the limit is {MAX_DEPTH} levels"))),
        }
    }

    fn close_bracket(&mut self) -> Result<()> {
        if self.accept(")") { Ok(()) } else { Err(self.error("expected ')'")) }
    }

    fn single(&mut self, depth: usize) -> Result<Expression> {
        self.check_depth(depth)?;
        if self.accept("not") {
            return Ok(Expression::Not(Box::new(self.single(depth + 1)?)));
        }
        if self.peek() == "(" && !self.opens_arithmetic(depth) {
            self.skip();
            let inner = self.any(depth + 1)?;
            return self.close_bracket().map(|()| inner);
        }
        self.comparison(depth)
    }

    /// Whether the next bracket holds a value, and not a condition.
    fn opens_arithmetic(mut self, depth: usize) -> bool {
        self.primary(depth).is_ok() && self.peek().starts_with(|first| is_operator(first) || SIGNS.contains(&first))
    }

    fn comparison(&mut self, depth: usize) -> Result<Expression> {
        let left = self.sum(depth)?;
        let is_truth = matches!(left.term, Term::Column(column) if self.columns[column].kind == Kind::Bool);
        if is_truth && !self.peek().starts_with(is_operator) {
            let sides = [left.term, Term::Number(Value::Integer(0))];
            return Ok(Expression::Compare { sides, operator: Operator::Greater, tolerance: 0.0 });
        }
        let operator = self.operator()?;
        let right = self.sum(depth)?;
        left.check_against(&right, self.text).map_err(|mismatch| self.mismatched(mismatch))?;
        let tolerance = if left.is_physical || right.is_physical { units::TOLERANCE } else { 0.0 };
        Ok(Expression::Compare { sides: [left.term, right.term], operator, tolerance })
    }

    fn mismatched(&self, Mismatch { at, problem }: Mismatch) -> Error {
        Self { at, ..*self }.error(&problem)
    }

    /// Takes the next sign, if it is one of these.
    fn accept_sign(&mut self, signs: &[(&str, Arithmetic)]) -> Option<Arithmetic> {
        let token = self.peek();
        let &(sign, arithmetic) = signs.iter().find(|(sign, _)| token.starts_with(sign))?;
        self.at += sign.len();
        Some(arithmetic)
    }

    /// Reads operands with these signs between them.
    fn chain(
        &mut self,
        signs: &[(&str, Arithmetic)],
        mut operand: impl FnMut(&mut Self) -> Result<Operand>,
    ) -> Result<Operand> {
        let mut left = operand(self)?;
        while let Some(arithmetic) = self.accept_sign(signs) {
            let right = operand(self)?;
            left = self.join(left, arithmetic, right)?;
        }
        Ok(left)
    }

    fn join(&self, left: Operand, arithmetic: Arithmetic, right: Operand) -> Result<Operand> {
        left.then(arithmetic, right, self.text).map_err(|mismatch| self.mismatched(mismatch))
    }

    fn sum(&mut self, depth: usize) -> Result<Operand> {
        self.chain(&[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)], |parser| parser.product(depth))
    }

    fn product(&mut self, depth: usize) -> Result<Operand> {
        self.chain(&[("*", Arithmetic::Multiply), ("/", Arithmetic::Divide)], |parser| parser.factor(depth))
    }

    /// As in Python, `-a ** b` is `-(a ** b)`, and powers group from the right.
    fn factor(&mut self, depth: usize) -> Result<Operand> {
        self.check_depth(depth)?;
        if let Some(arithmetic) = self.accept_sign(&[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)]) {
            let zero = Operand::bare(Value::Integer(0), self.at - 1..self.at);
            let inner = self.factor(depth + 1)?;
            return self.join(zero, arithmetic, inner);
        }
        let base = self.primary(depth)?;
        let Some(raise) = self.accept_sign(&[("**", Arithmetic::Raise)]) else { return Ok(base) };
        let exponent = self.factor(depth + 1)?;
        self.join(base, raise, exponent)
    }

    /// Brackets, a column or a number. Of a word with signs in it, the longest start counts that is one of those two.
    fn primary(&mut self, depth: usize) -> Result<Operand> {
        let token = self.peek();
        let start = self.at;
        if self.accept("(") {
            let inner = self.sum(depth + 1)?;
            self.close_bracket()?;
            return Ok(Operand { span: start..self.at, ..inner });
        }
        let ends = token.match_indices(SIGNS).map(|(end, _)| end).chain([token.len()]);
        let ends = Vec::from_iter(ends.take(MOST_SIGNS_IN_WORD));
        for &end in ends.iter().rev() {
            if let Some(operand) = self.column_or_number(&token[..end])? {
                self.at += end;
                return Ok(operand);
            }
        }
        Err(self.unknown(if token.starts_with(['`', '"']) { token } else { &token[..ends[0]] }))
    }

    /// Numbers are given in the table's unit.
    fn column_or_number(&self, word: &str) -> Result<Option<Operand>> {
        let span = self.at..self.at + word.len();
        let exact = match word.to_lowercase().as_str() {
            "false" => Some(0),
            "true" => Some(1),
            digits => digits.parse().ok(),
        };
        if let Some(integer) = exact {
            return Ok(Some(Operand::bare(Value::Integer(integer), span)));
        }
        let name = word.strip_prefix(['`', '"']).map_or(Some(word), |quoted| quoted.strip_suffix(['`', '"']));
        if let Some(place) = self.columns.iter().position(|column| Some(column.name.as_str()) == name) {
            return Ok(Some(Operand::column(place, &self.columns[place], span)));
        }
        let Some(Quantity { number, unit }) = Quantity::parse(word) else { return Ok(None) };
        let Some(given) = unit else { return Ok(Some(Operand::bare(Value::Float(number), span))) };
        let converted = self.unit.and_then(|to| units::convert(number, given.name, to, given.power));
        let no_unit = || self.error("the volume has no unit of length; pass --voxel-size and --unit");
        Ok(Some(Operand::with_unit(converted.ok_or_else(no_unit)?, given.power, span)))
    }

    fn unknown(&self, word: &str) -> Error {
        if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return self.error("expected a number, such as 50 or 50um3");
        }
        let name = word.trim_matches(['`', '"']);
        let names = text::join(self.columns.iter().map(|column| &column.name), ", ");
        let problem = if matches!(word, "" | ")") {
            "expected a column or a number".to_owned()
        } else if name.starts_with("intensity") && !names.contains("intensity") {
            format!("there is no column '{name:.60}' without --intensity")
        } else if name.starts_with("intensity_p") {
            format!("there is no column '{name:.60}' without that number among the --percentiles")
        } else {
            format!("there is no column '{name:.60}'")
        };
        self.error(&format!("{problem}; the columns are {names}"))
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
}
