//! Numbers as people type them, with or without a unit.

use crate::units;

/// A number, such as `100` or `0.5um3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    /// The number, which is finite.
    pub number: f64,
    /// The unit, if one was written.
    pub unit: Option<LengthUnit>,
}

/// A unit of length, area or volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LengthUnit {
    /// The full name of the unit of length, such as `micrometer`.
    pub name: &'static str,
    /// 1 for a length, 2 for an area and 3 for a volume.
    pub power: i32,
}

impl Quantity {
    /// `None` if the text does not start with a finite number, or goes on with anything but a unit.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        // The number is the longest start that reads as one, since an `e` may begin an exponent or a unit.
        let (number, rest) = (1..=text.len()).rev().find_map(|len| {
            let (number, rest) = text.split_at_checked(len)?;
            Some((number.parse::<f64>().ok()?, rest.trim()))
        })?;
        let unit = if rest.is_empty() { None } else { Some(LengthUnit::parse(rest)?) };
        number.is_finite().then_some(Self { number, unit })
    }
}

impl LengthUnit {
    fn parse(text: &str) -> Option<Self> {
        let length = text.trim_end_matches(['2', '²', '3', '³']);
        let power = match &text[length.len()..] {
            "" => 1,
            "2" | "²" => 2,
            "3" | "³" => 3,
            _ => return None,
        };
        Some(Self { name: units::length_name(length.trim_end_matches('^'))?, power })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_split_from_their_units() {
        let with_unit = |number, name, power| Some(Quantity { number, unit: Some(LengthUnit { name, power }) });
        assert_eq!(Quantity::parse(" -1e3 "), Some(Quantity { number: -1000.0, unit: None }));
        assert_eq!(Quantity::parse("16nm"), with_unit(16.0, "nanometer", 1));
        assert_eq!(Quantity::parse("20 µm²"), with_unit(20.0, "micrometer", 2));
        assert_eq!(Quantity::parse("1e7nm^3"), with_unit(1e7, "nanometer", 3));
        for text in ["", "um", "inf", "nan", "1e999um", "5um4", "5um23", "5 3", "5kg"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
