//! Units of length.

/// Each unit's OME-Zarr name, short spellings, and size as a factor times a power of ten of a metre.
const UNITS: [(&str, &[&str], f64, i32); 11] = [
    ("femtometer", &["fm"], 1.0, -15),
    ("picometer", &["pm"], 1.0, -12),
    ("angstrom", &["å", "a"], 1.0, -10),
    ("nanometer", &["nm"], 1.0, -9),
    ("micrometer", &["um", "µm", "μm", "micron"], 1.0, -6),
    ("millimeter", &["mm"], 1.0, -3),
    ("centimeter", &["cm"], 1.0, -2),
    ("decimeter", &["dm"], 1.0, -1),
    ("meter", &["m"], 1.0, 0),
    ("kilometer", &["km"], 1.0, 3),
    ("inch", &["in", "inches"], 254.0, -4),
];

fn find(spelling: &str) -> Option<(&'static str, f64, i32)> {
    let spelling = spelling.trim().to_lowercase().replace("metre", "meter");
    let singular = spelling.strip_suffix('s').filter(|stem| stem.len() > 3).unwrap_or(&spelling);
    let matches =
        |name: &str, short: &[&str]| name == singular || short.contains(&singular) || short.contains(&&*spelling);
    UNITS.iter().find(|unit| matches(unit.0, unit.1)).map(|unit| (unit.0, unit.2, unit.3))
}

/// The OME-Zarr name of a unit of length, such as `micrometer` for `um`.
pub fn length_name(spelling: &str) -> Option<&'static str> {
    find(spelling).map(|unit| unit.0)
}

/// Converts a length (`power` 1), area or volume between units. `None` if they differ and either is unknown.
pub fn convert(value: f64, from: &str, to: &str, power: i32) -> Option<f64> {
    if from == to {
        return Some(value);
    }
    let (from, to) = (find(from)?, find(to)?);
    let value = value * (from.1 / to.1).powi(power);
    // Positive powers of ten are exact, so dividing rounds once where multiplying by 1e-3 would round twice.
    let exponent = (from.2 - to.2) * power;
    Some(if exponent < 0 { value / 10_f64.powi(-exponent) } else { value * 10_f64.powi(exponent) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_and_conversions() {
        for spelling in ["um", "µm", "microns", "Micrometres"] {
            assert_eq!(length_name(spelling), Some("micrometer"));
        }
        assert_eq!(length_name("ms"), None);
        assert_eq!(convert(0.5, "um", "nanometer", 3), Some(5e8));
        assert_eq!(convert(8.0, "nm", "um", 1), Some(0.008));
        assert_eq!(convert(1.0, "pixel", "um", 1), None);
    }
}
