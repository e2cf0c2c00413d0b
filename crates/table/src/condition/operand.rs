//! A term while it is parsed, with what is known of its unit.

use super::Heading;
use super::term::{Arithmetic, Term, Value};
use crate::column::Cell;
use std::ops::Range;

pub(super) struct Operand {
    pub term: Term,
    /// Where it stands in the text.
    pub span: Range<usize>,
    /// The power of length in its unit. `None` for bare numbers, which suit any.
    pub power: Option<f64>,
    /// Whether it has a number that was written with a unit. Only such are checked; all else is in the table's unit.
    pub has_unit: bool,
    /// Whether a length, an area or a volume goes into it.
    pub is_physical: bool,
}

/// A unit that does not suit what it is added to or compared with.
pub(super) struct Mismatch {
    /// Where in the text.
    pub at: usize,
    pub problem: String,
}

impl Operand {
    pub fn bare(value: Value, span: Range<usize>) -> Self {
        Self { term: Term::Number(value), span, power: None, has_unit: false, is_physical: false }
    }

    /// `number` has been converted to the table's unit.
    pub fn with_unit(number: f64, power: i32, span: Range<usize>) -> Self {
        Self { power: Some(power.into()), has_unit: true, is_physical: true, ..Self::bare(Value::Float(number), span) }
    }

    pub fn column(place: usize, heading: &Heading, span: Range<usize>) -> Self {
        let power = Some(heading.power.into());
        Self { term: Term::Column(place), span, power, has_unit: false, is_physical: heading.power > 0 }
    }

    /// Fails unless the two can be added or compared.
    pub fn check_against(&self, other: &Self, text: &str) -> Result<(), Mismatch> {
        let [written, plain] = if other.has_unit { [other, self] } else { [self, other] };
        let Some((given, wanted)) = written.power.zip(plain.power).filter(|_| written.has_unit) else { return Ok(()) };
        if (given - wanted).abs() < 1e-9 {
            return Ok(());
        }
        let name = text[plain.span.clone()].trim_matches(['`', '"']);
        let problem = match wanted {
            0.0 => format!("{name:.60} has no unit"),
            1.0 => format!("{name:.60} takes a unit such as um"),
            2.0 | 3.0 => format!("{name:.60} takes a unit such as um{wanted}"),
            _ => format!("{name:.60} is no length, area or volume; use a bare number, in the table's unit"),
        };
        Err(Mismatch { at: written.span.start, problem })
    }

    pub fn then(self, arithmetic: Arithmetic, right: Self, text: &str) -> Result<Self, Mismatch> {
        let both = |combine: fn(f64, f64) -> f64| {
            self.power.or(right.power).map(|_| combine(self.power.unwrap_or(0.0), right.power.unwrap_or(0.0)))
        };
        let power = match arithmetic {
            Arithmetic::Add | Arithmetic::Subtract => {
                self.check_against(&right, text)?;
                self.power.or(right.power)
            }
            Arithmetic::Multiply => both(|a, b| a + b),
            Arithmetic::Divide => both(|a, b| a - b),
            // An exponent that reads a column gives NaN, which no unit suits.
            Arithmetic::Raise => self.power.map(|power| power * right.term.value(&|_| Cell::Null).float()),
        };
        Ok(Self {
            span: self.span.start..right.span.end,
            power,
            has_unit: self.has_unit || right.has_unit,
            is_physical: self.is_physical || right.is_physical,
            term: self.term.then(arithmetic, right.term),
        })
    }
}
