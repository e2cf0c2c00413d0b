//! A command's options as a record gives them: by the flags' names, and as the words of a command line.

use super::place_of;
use crate::input::Arrays;
use clap::Arg;
use serde_json::{Map, Value};
use std::any::TypeId;
use std::path::PathBuf;

/// A longer value, such as a list of thousands of ids, is left out.
const MOST_VALUE_BYTES: usize = 4096;
/// The flags that change only how the work is done. Those that are not in the options' JSON need no entry here.
const WITHOUT_EFFECT: [&str; 1] = ["block_shape"];

pub(super) struct Spelling {
    pub options: Map<String, Value>,
    pub flags: Vec<String>,
}

impl Spelling {
    /// The options that differ from their defaults. `given` has values that replace or add to those of `operation`.
    pub fn of(parser: clap::Command, operation: Value, given: Map<String, Value>) -> Self {
        let mut values = Map::new();
        flatten(operation, &mut values);
        values.extend(given);
        let mut spelling = Self { options: Map::new(), flags: Vec::new() };
        for flag in parser.get_arguments().filter(|flag| !WITHOUT_EFFECT.contains(&flag.get_id().as_str())) {
            if let Some(value) = values.remove(flag.get_id().as_str()).filter(|value| !is_default(value, flag)) {
                spelling.add(flag, value);
            }
        }
        spelling
    }

    fn add(&mut self, flag: &Arg, value: Value) {
        let long = flag.get_long().unwrap_or_default();
        let is_output = flag.get_value_parser().type_id() == TypeId::of::<PathBuf>();
        let mut value = if is_output { place_of(text_of(&value).as_ref()).into() } else { cleaned(value) };
        if flag.get_id() == "condition" {
            // It may have been typed over several lines, and is shown in one.
            value = text_of(&value).replace(char::is_whitespace, " ").into();
        }
        let bytes = value.to_string().len();
        if bytes > MOST_VALUE_BYTES {
            value = format!("({bytes} characters, left out)").into();
        }
        match (&value, flag.get_value_delimiter()) {
            (Value::Bool(_), _) => self.flags.push(format!("--{long}")),
            (Value::Array(items), Some(_)) => {
                self.add_words(long, Vec::from_iter(items.iter().map(text_of)).join(","));
            }
            (Value::Array(items), None) => items.iter().for_each(|item| self.add_words(long, text_of(item))),
            (single, _) => self.add_words(long, text_of(single)),
        }
        self.options.insert(long.replace('-', "_"), value);
    }

    fn add_words(&mut self, long: &str, value: String) {
        match value.starts_with('-') {
            true => self.flags.push(format!("--{long}={value}")),
            false => self.flags.extend([format!("--{long}"), value]),
        }
    }
}

/// Groups of options are objects in the JSON, and no option is one.
fn flatten(group: Value, into: &mut Map<String, Value>) {
    let Value::Object(fields) = group else { return };
    for (name, value) in fields {
        if value.is_object() { flatten(value, into) } else { drop(into.insert(name, value)) }
    }
}

fn is_default(value: &Value, flag: &Arg) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        other => flag.get_default_values().iter().any(|default| *default == *text_of(other)),
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A value with all its text shareable, and with named volumes as they are typed.
fn cleaned(value: Value) -> Value {
    match value {
        Value::String(text) => shareable(&text).into(),
        Value::Array(items) => items.into_iter().map(cleaned).collect(),
        Value::Object(named) => {
            let [name, volume] = ["name", "volume"].map(|key| named.get(key).map(text_of).unwrap_or_default());
            format!("{name}={}", shareable(&volume)).into()
        }
        other => other,
    }
}

/// A path or other text, without what a URL may hold of a secret: its user, password, query and fragment.
pub(super) fn shareable(text: &str) -> String {
    if Arrays::number(text.as_ref()).is_some() {
        return "(in memory)".to_owned();
    }
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    // In a bucket, # is a letter like any other.
    let ends: &[char] = if scheme.to_lowercase().starts_with("http") { &['?', '#'] } else { &['?'] };
    let rest = rest.split(ends).next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::shareable;

    #[test]
    fn only_urls_lose_their_secrets() {
        assert_eq!(shareable("https://me:p@ss@host:80/a@b.zarr?sig=x/y#z"), "https://host:80/a@b.zarr");
        assert_eq!(shareable("s3://key:secret@bucket/run#2.zarr?X-Amz-Signature=1"), "s3://bucket/run#2.zarr");
        assert_eq!(shareable("/data/me@lab/what?.zarr"), "/data/me@lab/what?.zarr");
    }
}
