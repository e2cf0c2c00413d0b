//! `--where`: comparisons of arithmetic on columns and numbers, joined by `and`, `or`, `not` and brackets.
//!
//! A condition knows columns only by their headings, so it serves any kind of table.

mod operand;
mod parse;
mod term;
#[cfg(test)]
mod tests;

use crate::column::{Cell, Kind};
use segtools_base::Result;
use std::cmp::Ordering;
use term::Term;

/// What a condition knows of a column.
#[derive(Clone, Debug)]
pub struct Heading {
    /// The column's name.
    pub name: String,
    /// The type of its values.
    pub kind: Kind,
    /// The power of length in its unit, from 0 to 3.
    pub power: i32,
}

impl Heading {
    pub(crate) fn exact(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind, power: 0 }
    }

    pub(crate) fn float(name: impl Into<String>, power: i32) -> Self {
        Self { name: name.into(), kind: Kind::Float, power }
    }
}

/// A test of a row.
#[derive(Debug)]
pub struct Condition(Expression);

impl Condition {
    /// `unit` is the table's unit of length.
    ///
    /// # Errors
    /// If the text is malformed, names an unknown column, or has a unit that does not suit its column.
    pub fn parse(text: &str, columns: &[Heading], unit: Option<&str>) -> Result<Self> {
        parse::parse(text, columns, unit).map(Self)
    }

    /// Whether it reads the column at a place among the headings.
    pub fn reads(&self, column: usize) -> bool {
        self.0.reads(column)
    }

    /// Whether a row passes. `cell` gives the row's value in the column at a place.
    pub fn holds<'a>(&self, cell: &impl Fn(usize) -> Cell<'a>) -> bool {
        self.0.holds(cell)
    }
}

#[derive(Debug)]
enum Expression {
    Any(Vec<Expression>),
    All(Vec<Expression>),
    Not(Box<Expression>),
    /// Floats that differ by at most `tolerance` times their size are equal.
    Compare {
        sides: [Term; 2],
        operator: Operator,
        tolerance: f64,
    },
}

impl Expression {
    fn reads(&self, place: usize) -> bool {
        match self {
            Self::Any(parts) | Self::All(parts) => parts.iter().any(|part| part.reads(place)),
            Self::Not(inner) => inner.reads(place),
            Self::Compare { sides, .. } => sides.iter().any(|side| side.reads(place)),
        }
    }

    fn holds<'a>(&self, cell: &impl Fn(usize) -> Cell<'a>) -> bool {
        match self {
            Self::Any(parts) => parts.iter().any(|part| part.holds(cell)),
            Self::All(parts) => parts.iter().all(|part| part.holds(cell)),
            Self::Not(inner) => !inner.holds(cell),
            Self::Compare { sides: [left, right], operator, tolerance } => {
                operator.accepts(left.value(cell).order(right.value(cell), *tolerance))
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
}

impl Operator {
    /// A value without an order, such as NaN, passes only `!=`.
    fn accepts(self, ordering: Option<Ordering>) -> bool {
        match self {
            Self::Less => ordering.is_some_and(Ordering::is_lt),
            Self::AtMost => ordering.is_some_and(Ordering::is_le),
            Self::Greater => ordering.is_some_and(Ordering::is_gt),
            Self::AtLeast => ordering.is_some_and(Ordering::is_ge),
            Self::Equal => ordering == Some(Ordering::Equal),
            Self::Unequal => ordering != Some(Ordering::Equal),
        }
    }
}
