//! Units of length.

/// Scaling and converting round a length, an area or a volume. Two that are this close, relatively, count as equal.
pub const TOLERANCE: f64 = 1e-9;

/// A unit that is `factor` times `10^exponent` metres long.
struct Unit {
    /// As in OME-Zarr.
    name: &'static str,
    /// Its other spellings.
    short: &'static [&'static str],
    factor: f64,
    exponent: i32,
}

static UNITS: [Unit; 11] = [
    Unit { name: "femtometer", short: &["fm"], factor: 1.0, exponent: -15 },
    Unit { name: "picometer", short: &["pm"], factor: 1.0, exponent: -12 },
    Unit { name: "angstrom", short: &["å", "a"], factor: 1.0, exponent: -10 },
    Unit { name: "nanometer", short: &["nm"], factor: 1.0, exponent: -9 },
    Unit { name: "micrometer", short: &["um", "µm", "μm", "micron"], factor: 1.0, exponent: -6 },
    Unit { name: "millimeter", short: &["mm"], factor: 1.0, exponent: -3 },
    Unit { name: "centimeter", short: &["cm"], factor: 1.0, exponent: -2 },
    Unit { name: "decimeter", short: &["dm"], factor: 1.0, exponent: -1 },
    Unit { name: "meter", short: &["m"], factor: 1.0, exponent: 0 },
    Unit { name: "kilometer", short: &["km"], factor: 1.0, exponent: 3 },
    Unit { name: "inch", short: &["in", "inches"], factor: 254.0, exponent: -4 },
];

fn find(spelling: &str) -> Option<&'static Unit> {
    let spelling = spelling.trim().to_lowercase().replace("metre", "meter");
    let singular = spelling.strip_suffix('s').filter(|stem| stem.len() > 3).unwrap_or(&spelling);
    UNITS
        .iter()
        .find(|unit| unit.name == singular || unit.short.contains(&singular) || unit.short.contains(&spelling.as_str()))
}

/// The OME-Zarr name of a unit of length, such as `micrometer` for `um`.
pub fn length_name(spelling: &str) -> Option<&'static str> {
    find(spelling).map(|unit| unit.name)
}

/// Converts a length (`power` 1), area or volume between units. `None` if they differ and either is unknown.
pub fn convert(value: f64, from: &str, to: &str, power: i32) -> Option<f64> {
    if from == to {
        return Some(value);
    }
    let from = find(from)?;
    let to = find(to)?;
    let value = value * libm::pow(from.factor / to.factor, power.into());
    // Positive powers of ten are exact, so dividing rounds once where multiplying by 1e-3 would round twice.
    let exponent = (from.exponent - to.exponent) * power;
    let scale = libm::pow(10.0, exponent.abs().into());
    Some(if exponent < 0 { value / scale } else { value * scale })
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
