//! Metadata files as other tools write them.

use crate::store::{Node, Span};
use segtools_base::{Result, ensure, error};
use serde_json::Value;

/// The largest metadata file that is read.
const MAX_METADATA_BYTES: u64 = 256 << 20;

/// Reads the JSON object in a file, if there is such a file.
pub(crate) fn read(file: &Node) -> Result<Option<Value>> {
    let mut bytes = Vec::new();
    if !file.read(Span::Whole { limit: MAX_METADATA_BYTES }, &mut bytes)? {
        return Ok(None);
    }
    parse(&bytes).map(Some).map_err(|cause| cause.about(file))
}

/// Parses a JSON object, allowing a byte-order mark and Python's bare `NaN` and `Infinity`.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, Input, "the metadata is not valid JSON (it is not UTF-8); repair or restore the file");
    // Where quoting does not help, the first error has the right line and column.
    let parsed =
        serde_json::from_str(&text).or_else(|cause| serde_json::from_str(&quote_non_finite(&text)).or(Err(cause)));
    match parsed {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(error!(Input, "the metadata is not a JSON object; repair or restore the file")),
        Err(cause) => Err(error!(Input, "the metadata is not valid JSON ({cause}); repair or restore the file")),
    }
}

/// Turns each bare `NaN` and `Infinity` into a string.
fn quote_non_finite(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut is_in_string = false;
    let mut rest = text.chars();
    loop {
        let bare_word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.as_str().starts_with(word));
        if !is_in_string && let Some(word) = bare_word {
            quoted.extend(["\"", word, "\""]);
            rest = rest.as_str()[word.len()..].chars();
            continue;
        }
        let Some(character) = rest.next() else { return quoted };
        quoted.push(character);
        if character == '"' {
            is_in_string = !is_in_string;
        } else if character == '\\'
            && let Some(escaped) = rest.next()
        {
            quoted.push(escaped);
        }
    }
}

/// A list of whole numbers, which some writers give as `64.0`.
pub(crate) fn extents(value: &Value) -> Option<Vec<u64>> {
    let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0 && number < 9e15).then_some(number as u64);
    value.as_array()?.iter().map(|item| item.as_u64().or_else(|| whole(item.as_f64()?))).collect()
}

/// A finite number, which some writers put in quotes.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// A list of finite numbers.
pub(crate) fn numbers(value: &Value) -> Option<Vec<f64>> {
    value.as_array()?.iter().map(number).collect()
}

/// A number where one may be left out. NaN if something else stands there.
pub(crate) fn stated_number(value: &Value) -> Option<f64> {
    (!value.is_null()).then(|| number(value).unwrap_or(f64::NAN))
}

/// A string, or a number where a writer left out the quotes.
pub(crate) fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// A list of strings.
pub(crate) fn texts(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(text).collect()
}

/// The items of a list; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_and_windows_json_is_read() {
        let parsed = parse(b"\xef\xbb\xbf{\"a\": NaN, \"b\": [-Infinity], \"c\": \"\\\" NaN\"}").unwrap();
        assert_eq!(parsed, serde_json::json!({"a": "NaN", "b": ["-Infinity"], "c": "\" NaN"}));
        assert!(parse(b"{\"a\": \"\\").is_err());
        assert!(parse(b"{\"unit\": \"\xb5m\"}").is_err());
    }
}
