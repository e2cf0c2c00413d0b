//! Numbers and sizes as people read and type them.

use crate::{Result, error};
use std::fmt::Display;

/// A count with thousands separators: `3,619`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (place, digit) in digits.chars().enumerate() {
        if place > 0 && (digits.len() - place).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A count and a noun that takes an `s` in the plural: `1 object`, `3,619 objects`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Values with a separator between them.
pub fn join(values: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(separator)
}

/// A size that `--memory` accepts, rounded up: `256M`, `12G`.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..0x10_0000 => format!("{}K", bytes.div_ceil(1 << 10)),
        0x10_0000..0x2_0000_0000 => format!("{}M", bytes.div_ceil(1 << 20)),
        _ => format!("{}G", bytes.div_ceil(1 << 30)),
    }
}

/// Reads a size such as `500M`, `8G` or `1.5GiB`. Prefixes are powers of 1024, and a bare number is bytes.
///
/// # Errors
/// If the text is not a positive size.
pub fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(|letter: char| letter.is_alphabetic());
    let not_a_size = || error!(Usage, "'{text}' is not a size; write it as 500M or 8G");
    let unit: u64 = match &lower[number.len()..] {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        "t" | "tb" | "tib" => 1 << 40,
        _ => return Err(not_a_size()),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| not_a_size())? * unit as f64;
    if (1.0..1e18).contains(&bytes) { Ok(bytes as u64) } else { Err(not_a_size()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts() {
        assert_eq!(parse_size("1.5 GiB").unwrap(), 3 << 29);
        assert_eq!(parse_size(&size(256 << 20)).unwrap(), 256 << 20);
        for bad in ["", "G", "-1G", "0", "8X", "nan"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
        assert_eq!([count(999), count(1000), count(1234567)], ["999", "1,000", "1,234,567"]);
    }
}
