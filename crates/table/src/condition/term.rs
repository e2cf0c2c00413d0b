//! The arithmetic on either side of a comparison.

use crate::column::Cell;
use std::cmp::Ordering;

/// Something that has a value in each row.
#[derive(Debug)]
pub(super) enum Term {
    Number(Value),
    /// The column at a place among the headings.
    Column(usize),
    /// A term, and what is done to it from left to right.
    Chain(Box<Term>, Vec<Step>),
}

#[derive(Debug)]
pub(super) struct Step {
    pub arithmetic: Arithmetic,
    pub term: Term,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Raise,
}

/// Integers stay exact as long as they can, since a float cannot tell large ids apart.
#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
}

impl Term {
    pub fn reads(&self, place: usize) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Column(column) => *column == place,
            Self::Chain(first, steps) => first.reads(place) || steps.iter().any(|step| step.term.reads(place)),
        }
    }

    pub fn value<'a>(&self, cell: &impl Fn(usize) -> Cell<'a>) -> Value {
        match self {
            Self::Number(value) => *value,
            Self::Column(column) => match cell(*column) {
                Cell::Integer(integer) => Value::Integer(integer),
                Cell::Bool(truth) => Value::Integer(truth.into()),
                Cell::Float(float) => Value::Float(float),
                Cell::Null | Cell::Text(_) => Value::Float(f64::NAN),
            },
            Self::Chain(first, steps) => {
                steps.iter().fold(first.value(cell), |value, step| step.arithmetic.apply(value, step.term.value(cell)))
            }
        }
    }

    /// The same, followed by another step.
    pub fn then(self, arithmetic: Arithmetic, term: Self) -> Self {
        let step = Step { arithmetic, term };
        match self {
            Self::Chain(first, mut steps) => {
                steps.push(step);
                Self::Chain(first, steps)
            }
            first => Self::Chain(Box::new(first), vec![step]),
        }
    }
}

impl Arithmetic {
    fn apply(self, left: Value, right: Value) -> Value {
        if let (Value::Integer(a), Value::Integer(b)) = (left, right)
            && let Some(exact) = self.of_integers(a, b)
        {
            return Value::Integer(exact);
        }
        let [a, b] = [left.float(), right.float()];
        Value::Float(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Raise => libm::pow(a, b),
        })
    }

    fn of_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => None,
            Self::Raise => a.checked_pow(b.try_into().ok()?),
        }
    }
}

impl Value {
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// Floats that differ by at most `tolerance` times their size are equal.
    pub fn order(self, other: Self, tolerance: f64) -> Option<Ordering> {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            return Some(a.cmp(&b));
        }
        let [a, b] = [self.float(), other.float()];
        if (a - b).abs() <= tolerance * a.abs().min(b.abs()) { Some(Ordering::Equal) } else { a.partial_cmp(&b) }
    }
}
