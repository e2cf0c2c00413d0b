//! `--where`: comparisons of columns with numbers, joined by `and`, `or`, `not` and brackets.
//!
//! A condition knows columns only by their headings, so it serves any kind of table.

mod parse;
#[cfg(test)]
mod tests;

use crate::column::{Cell, Kind};
use segtools_base::Result;
use std::cmp::Ordering;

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
    Compare { column: usize, operator: Operator, number: Number },
}

impl Expression {
    fn reads(&self, place: usize) -> bool {
        match self {
            Self::Any(parts) | Self::All(parts) => parts.iter().any(|part| part.reads(place)),
            Self::Not(inner) => inner.reads(place),
            Self::Compare { column, .. } => *column == place,
        }
    }

    fn holds<'a>(&self, cell: &impl Fn(usize) -> Cell<'a>) -> bool {
        match self {
            Self::Any(parts) => parts.iter().any(|part| part.holds(cell)),
            Self::All(parts) => parts.iter().all(|part| part.holds(cell)),
            Self::Not(inner) => !inner.holds(cell),
            Self::Compare { column, operator, number } => operator.accepts(number.order_of(cell(*column))),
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
    /// The operator that means the same once its two sides have changed places.
    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::Unequal => self,
        }
    }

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

/// What a column is compared with.
#[derive(Clone, Copy, Debug)]
struct Number {
    /// The number, if it was written as an integer. A float cannot tell large ids apart.
    exact: Option<i128>,
    value: f64,
    /// A float this close counts as equal.
    tolerance: f64,
}

impl Number {
    const FALSE: Self = Self { exact: Some(0), value: 0.0, tolerance: 0.0 };

    /// A length, area or volume. Scaling and converting round it, so it is compared a little loosely.
    fn physical(value: f64) -> Self {
        Self { exact: None, value, tolerance: value.abs() * 1e-9 }
    }

    /// Whether a cell is less than the number, equal or greater.
    fn order_of(&self, cell: Cell) -> Option<Ordering> {
        match cell {
            Cell::Float(float) if (float - self.value).abs() <= self.tolerance => Some(Ordering::Equal),
            Cell::Float(float) => float.partial_cmp(&self.value),
            Cell::Integer(integer) => self.order_of_integer(integer),
            Cell::Bool(truth) => self.order_of_integer(truth.into()),
            Cell::Null | Cell::Text(_) => None,
        }
    }

    fn order_of_integer(&self, integer: i128) -> Option<Ordering> {
        match self.exact {
            Some(exact) => Some(integer.cmp(&exact)),
            None => (integer as f64).partial_cmp(&self.value),
        }
    }
}
