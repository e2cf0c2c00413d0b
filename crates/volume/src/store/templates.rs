//! The Jinja templates in kerchunk's reference files.
//!
//! As in fsspec, a named template that has expressions of its own is called with keywords, and sees nothing else.

use crate::json;
use minijinja::value::{Kwargs, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The longest template, and the longest text that one may give.
const MOST_BYTES: usize = 4096;
/// The longest expression. It bounds how deeply minijinja recurses.
const MOST_EXPRESSION_BYTES: usize = 256;
/// The most work that rendering once may take. minijinja counts its steps, and the bytes that they make.
const FUEL: u64 = 4 * MOST_BYTES as u64;

/// The named templates of a reference file, which all its other texts can use.
pub(super) struct Templates {
    environment: Environment<'static>,
    /// Those whose names, such as `raw-data`, Jinja would read as something else. fsspec accepts them in URLs.
    oddly_named: FxHashMap<String, String>,
}

/// A text that is ready to be rendered many times.
pub(super) enum Compiled<'a> {
    Literal(String),
    Template(minijinja::Template<'a, 'a>),
}

impl Templates {
    /// Takes the `templates` of a reference file. A faulty one is an error only when it is used.
    pub fn new(named: &serde_json::Value) -> Self {
        let for_calls = Arc::new(environment());
        let mut templates = Self { environment: environment(), oddly_named: FxHashMap::default() };
        let Some(named) = named.as_object() else { return templates };
        for (name, text) in named {
            let Some(text) = json::text(text).filter(|text| text.len() <= MOST_BYTES) else { continue };
            if !is_identifier(name) {
                templates.oddly_named.insert(name.clone(), text);
            } else if has_expressions(&text) {
                let callable = Callable { source: text, environment: for_calls.clone() };
                templates.environment.add_global(name.clone(), Value::from_object(callable));
            } else {
                templates.environment.add_global(name.clone(), number_or_text(text));
            }
        }
        templates
    }

    /// Compiles a text or a number.
    pub fn compile(&self, source: &serde_json::Value) -> Result<Compiled<'_>, Error> {
        let source = json::text(source).ok_or_else(|| refusal("a text or a number is missing"))?;
        if !has_expressions(&source) {
            return Ok(Compiled::Literal(source));
        }
        check_source(&source)?;
        Ok(Compiled::Template(self.environment.get_template(&self.replace_odd_names(&source))?))
    }

    fn replace_odd_names(&self, source: &str) -> String {
        let mut replaced = String::new();
        for piece in source.split_inclusive("}}") {
            if let Some((before, expression)) = piece.split_once("{{")
                && let Some(text) = self.oddly_named.get(expression.trim_end_matches('}').trim())
            {
                replaced.extend([before, text]);
            } else {
                replaced.push_str(piece);
            }
        }
        replaced
    }
}

impl Compiled<'_> {
    /// The text for some variables, which hide named templates of the same names.
    pub fn render(&self, variables: &Value) -> Result<String, Error> {
        match self {
            Self::Literal(text) => Ok(text.clone()),
            Self::Template(template) => render(template, variables.clone()),
        }
    }
}

/// An environment in which a template's name is its source, so that each is compiled once, when it is first used.
fn environment() -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_loader(|source| check_source(source).map(|()| Some(source.to_owned())));
    environment
}

fn refusal(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason.into())
}

/// Refuses the parts of Jinja that kerchunk has no use for, and whose cost fuel does not bound well.
fn check_source(source: &str) -> Result<(), Error> {
    if source.len() > MOST_BYTES {
        return Err(refusal(format!("it is longer than {MOST_BYTES} bytes")));
    }
    // A loop would be run again for each of millions of references.
    if source.contains("{%") {
        return Err(refusal("statements are not supported"));
    }
    for after_braces in source.split("{{").skip(1) {
        let expression = after_braces.split("}}").next().unwrap_or_default();
        if expression.len() > MOST_EXPRESSION_BYTES {
            return Err(refusal(format!("an expression is longer than {MOST_EXPRESSION_BYTES} bytes")));
        }
        // `[1] * 99999999` is cheap to make, and takes minutes to print.
        if without_strings(expression).is_none_or(|code| may_make_collection(&code)) {
            return Err(refusal("an expression may hold only names, numbers, plain strings, arithmetic and calls"));
        }
    }
    Ok(())
}

/// What is outside the quotes of an expression. `None` if a string is left open, or has an escape.
fn without_strings(mut expression: &str) -> Option<String> {
    let mut code = String::new();
    while let Some(start) = expression.find(['"', '\'']) {
        let quote = &expression[start..=start];
        let (string, rest) = expression[start + 1..].split_once(quote)?;
        if string.contains('\\') {
            return None;
        }
        code.push_str(&expression[..start]);
        expression = rest;
    }
    Some(code + expression)
}

/// Whether code has the brackets of a list or a map, or a comma that is not between the keywords of a call.
fn may_make_collection(code: &str) -> bool {
    let is_keyword_argument = |text: &str| {
        text.split_once('=').is_some_and(|(name, value)| is_identifier(name.trim()) && !value.starts_with('='))
    };
    code.contains(['[', '{']) || !code.split(',').skip(1).all(is_keyword_argument)
}

fn render(template: &minijinja::Template, variables: Value) -> Result<String, Error> {
    let text = template.render(variables)?;
    if text.len() > MOST_BYTES {
        return Err(refusal(format!("it gives more than {MOST_BYTES} bytes")));
    }
    Ok(text)
}

fn has_expressions(text: &str) -> bool {
    text.contains("{{")
}

fn is_identifier(name: &str) -> bool {
    let is_keyword = ["not", "none", "true", "false"].contains(&name.to_lowercase().as_str());
    let starts_with_digit = name.starts_with(|first: char| first.is_ascii_digit());
    !is_keyword && !starts_with_digit && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Text that spells a whole number is that number, so that `n * 2` doubles it and does not repeat it.
fn number_or_text(text: String) -> Value {
    match text.parse::<i64>() {
        Ok(number) if number.to_string() == text => Value::from(number),
        _ => Value::from(text),
    }
}

/// A named template that is called, as in `{{ f(c='text') }}`.
#[derive(Debug)]
struct Callable {
    source: String,
    environment: Arc<Environment<'static>>,
}

impl Object for Callable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, _: &mut State, arguments: &[Value]) -> Result<Value, Error> {
        let (keywords,): (Kwargs,) = from_args(arguments)?;
        for name in keywords.args() {
            // A template that was handed another could call itself without end.
            if !matches!(keywords.peek::<Value>(name)?.kind(), ValueKind::String | ValueKind::Number) {
                return Err(refusal(format!("the argument {name} is not a text or a number")));
            }
        }
        let template = self.environment.get_template(&self.source)?;
        render(&template, keywords.into()).map(number_or_text)
    }

    fn render(self: &Arc<Self>, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn rendered(source: &str) -> Result<String, Error> {
        let templates = Templates::new(&json!({
            "u": "server/a&b<c>", "raw-data": "raw", "n": "5", "padded": "007", "i": "hidden",
            "f": "{{c}}", "outer": "{{u}}", "again": "{{g(g=g)}}", "broken": "{{ 1 +",
        }));
        templates.compile(&json!(source))?.render(&Value::from_pairs([("i", 4)]))
    }

    #[test]
    fn names_calls_and_arithmetic() {
        for (source, expected) in [
            ("{{u}}/{{i}}.html", "server/a&b<c>/4.html"),
            ("{{ f(c='a-b') }}_{{f(c=i + 1) * 2}}", "a-b_10"),
            ("{{(i + 1) * 1000 - 9 // 2 % 3}}", "4999"),
            ("{{f(c='[1, 2]', d=\"it's\")}}", "[1, 2]"),
            ("{{ -7 // 2 }} {{ -7 % 3 }} {{i * 3000000000}}", "-4 2 12000000000"),
            ("{{n * 2}} {{padded}}", "10 007"),
            ("{{ raw-data }}/{{i}}", "raw/4"),
            ("no {% expressions {#", "no {% expressions {#"),
        ] {
            assert_eq!(rendered(source).unwrap(), expected);
        }
    }

    #[test]
    fn mistakes_are_errors() {
        for source in
            ["{{j}}", "{{j + 1}}", "{{f(c=j)}}", "{{f(1)}}", "{{outer()}}", "{{broken()}}", "{{i // 0}}", "{{i"]
        {
            assert!(rendered(source).is_err(), "{source}");
        }
    }

    #[test]
    fn absurd_templates_are_errors() {
        for source in [
            "{{again(g=again)}}",
            "{{u * 5000000}}",
            "{{u * 400}}",
            "{{[1] * 99999999}}",
            "{{([1] * 99999999) ~ ''}}",
            "{{((((1,) * 99,) * 99,) * 99,) * 99}}",
            "{{(((((1,) * 99,) * 99,) * 99,) * 99) ~ ''}}",
            "{{9 ** 9 ** 99}}",
            "{% for a in u %}{{a}}{% endfor %}",
            &format!("{{{{{}1}}}}", "(".repeat(250)),
            &format!("{{{{{}j}}}}", "-".repeat(250)),
            &format!("{{{{{}j}}}}", "i+".repeat(125)),
            "{{'}}' ~ [1] * 99999999}}",
            &format!("{{{{{}j}}}}", "i+".repeat(2040)),
            &format!("{{{{{}j}}}}", "-".repeat(4000)),
            &"{{i}}".repeat(1000),
        ] {
            assert!(rendered(source).is_err(), "{source:.50}");
        }
    }
}
