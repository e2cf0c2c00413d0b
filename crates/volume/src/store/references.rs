//! Kerchunk's reference files, versions 0 and 1.

use super::packed::{self, Value};
use super::{Access, Node};
use crate::json;
use base64::Engine;
use rustc_hash::FxHashMap;
use segtools_base::{Result, ensure, error};
use serde_json::Value as Json;
use std::collections::BTreeMap;

/// The most references that `gen` may make.
const MOST_GENERATED: u64 = 5_000_000;
/// The longest text that a template may give, and its deepest nesting.
const MOST_RENDERED_BYTES: usize = 4096;
const MOST_DEPTH: u32 = 16;

type Names = FxHashMap<String, String>;

pub(super) fn open(file: &Node, access: &Access) -> Result<Node> {
    let document = json::read(file)?.ok_or_else(|| error!(Input, "{file} does not exist; check the path"))?;
    packed::root(file, parse(&document, file, access).map_err(|cause| cause.about(file))?)
}

fn parse(document: &Json, file: &Node, access: &Access) -> Result<BTreeMap<String, Value>> {
    let is_version_1 = document["version"] == 1;
    ensure!(
        is_version_1 || document["version"].is_null(),
        Input,
        "kerchunk version {} is not supported",
        document["version"]
    );
    let templates = document["templates"].as_object().filter(|_| is_version_1).into_iter().flatten();
    let mut names: Names = templates.filter_map(|(name, text)| Some((name.clone(), json::text(text)?))).collect();
    let mut targets = FxHashMap::<String, Node>::default();
    let mut refer = |parts: &[Json], names: &Names| {
        let malformed = || {
            error!(
                Input,
                "the reference {:.200} is malformed, or has a template that is not supported",
                Json::from(parts).to_string()
            )
        };
        let rendered = parts
            .iter()
            .map(|part| render(&json::text(part)?, names, 0))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(malformed)?;
        let (url, numbers) = rendered.split_first().ok_or_else(malformed)?;
        let target = match targets.get(url) {
            Some(known) => known.clone(),
            None => resolve(url, file, &targets, access)?,
        };
        targets.insert(url.clone(), target.clone());
        match numbers.iter().map(|number| number.trim().parse().ok()).collect::<Option<Vec<u64>>>().as_deref() {
            Some([]) => Ok(Value::Whole(target)),
            Some(&[start, len]) => {
                Ok(Value::Part { file: target, start, len, size: len, crc: None, is_deflated: false })
            }
            _ => Err(malformed()),
        }
    };
    let mut values = BTreeMap::new();
    for (key, value) in if is_version_1 { &document["refs"] } else { document }.as_object().into_iter().flatten() {
        let value = match (value, value.as_str().and_then(|text| text.strip_prefix("base64:"))) {
            (_, Some(coded)) => Value::Inline(
                base64::prelude::BASE64_STANDARD
                    .decode(coded)
                    .map_err(|cause| error!(Input, "{key} is not base64 ({cause})"))?,
            ),
            (Json::String(text), _) => Value::Inline(text.clone().into_bytes()),
            (Json::Array(parts), _) => refer(parts, &names)?,
            (other, _) => Value::Inline(other.to_string().into_bytes()),
        };
        values.insert(key.trim_start_matches('/').to_owned(), value);
    }
    for generator in json::items(&document["gen"]) {
        let malformed =
            || error!(Input, "an entry of 'gen' is malformed, or makes more than {MOST_GENERATED} references");
        let dimensions =
            generator["dimensions"].as_object().into_iter().flatten().map(|(name, range)| Some((name, steps(range)?)));
        let dimensions = dimensions.collect::<Option<Vec<_>>>().ok_or_else(malformed)?;
        let counts: Vec<u64> = dimensions.iter().map(|(_, steps)| steps.len() as u64).collect();
        let total = counts.iter().fold(1_u64, |total, &count| total.saturating_mul(count));
        let parts: Vec<Json> =
            ["url", "offset", "length"].iter().filter_map(|key| generator.get(key).cloned()).collect();
        for number in 0..Some(total)
            .filter(|total| total.saturating_add(values.len() as u64) <= MOST_GENERATED)
            .ok_or_else(malformed)?
        {
            for ((name, steps), place) in dimensions.iter().zip(crate::array::unravel(number, &counts)) {
                names.insert((*name).clone(), steps[place as usize].to_string());
            }
            values.insert(
                generator["key"].as_str().and_then(|key| render(key, &names, 0)).ok_or_else(malformed)?,
                refer(&parts, &names)?,
            );
        }
    }
    Ok(values)
}

/// A relative path counts from the reference file if it leads somewhere from there, and else from the current folder.
fn resolve(url: &str, file: &Node, known: &FxHashMap<String, Node>, access: &Access) -> Result<Node> {
    if url.starts_with('/') || url.contains("://") {
        // One client serves all the files of a bucket or host.
        let base = url
            .match_indices('/')
            .nth(2)
            .map(|(at, _)| &url[..=at])
            .filter(|base| base.contains("://") && !base.starts_with("file") && !url.contains('%'));
        let sibling = base.and_then(|base| Some((base, known.iter().find(|(other, _)| other.starts_with(base))?.1)));
        return sibling.map_or_else(
            || Node::plain(url.as_ref(), access),
            |(base, node)| Ok(Node { key: String::new(), ..node.clone() }.child(&url[base.len()..])),
        );
    }
    match file.parent().map(|folder| folder.child(url)) {
        Some(beside) if beside.stamp()?.is_some() || !std::path::Path::new(url).exists() => Ok(beside),
        _ => Node::plain(url.as_ref(), access),
    }
}

fn steps(range: &Json) -> Option<Vec<i64>> {
    if let Some(listed) = range.as_array() {
        return listed.iter().map(Json::as_i64).collect();
    }
    let (start, stop) = (range["start"].as_i64().unwrap_or(0), range["stop"].as_i64()?);
    let steps =
        (start..stop).step_by(usize::try_from(range["step"].as_i64().unwrap_or(1)).ok().filter(|&step| step > 0)?);
    (steps.size_hint().0 as u64 <= MOST_GENERATED).then(|| steps.collect())
}

/// The part of Jinja that kerchunk's specification uses: names, integer arithmetic, and calls of other templates.
fn render(mut text: &str, names: &Names, depth: u32) -> Option<String> {
    let mut rendered = String::new();
    while let Some((before, rest)) =
        text.split_once("{{").filter(|_| depth < MOST_DEPTH && rendered.len() < MOST_RENDERED_BYTES)
    {
        let (expression, after) = rest.split_once("}}")?;
        rendered += before;
        rendered += &evaluate(expression.trim(), names, depth + 1)?;
        text = after;
    }
    (!text.contains("{{") && rendered.len() < MOST_RENDERED_BYTES).then(|| rendered + text)
}

fn evaluate(expression: &str, names: &Names, depth: u32) -> Option<String> {
    (depth < MOST_DEPTH && expression.len() < 256).then_some(())?;
    let quoted =
        |quote: char| expression.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    if let Some(text) = names.get(expression).map(String::as_str).or(quoted('\'')).or(quoted('"')) {
        return Some(text.to_owned());
    }
    let number = |part: &str| evaluate(part.trim(), names, depth + 1)?.parse::<i64>().ok();
    let is_outside = |at: usize| expression[..at].matches('(').count() == expression[..at].matches(')').count();
    for operators in [&["+", "-"][..], &["*", "//", "%"]] {
        let found = operators
            .iter()
            .flat_map(|operator| expression.match_indices(operator))
            .filter(|&(at, _)| at > 0 && is_outside(at));
        if let Some((at, operator)) = found.max() {
            let apply = [
                i64::checked_add,
                i64::checked_sub,
                i64::checked_mul,
                i64::checked_div_euclid,
                i64::checked_rem_euclid,
            ];
            let apply = apply[["+", "-", "*", "//", "%"].iter().position(|known| *known == operator)?];
            return Some(apply(number(&expression[..at])?, number(&expression[at + operator.len()..])?)?.to_string());
        }
    }
    match expression.strip_suffix(')').and_then(|call| call.split_once('(')) {
        None => Some(expression.parse::<i64>().ok()?.to_string()),
        Some(("", inner)) => evaluate(inner.trim(), names, depth + 1),
        Some((template, arguments)) => {
            let argument = |argument: &str| {
                argument
                    .split_once('=')
                    .and_then(|(name, value)| Some((name.trim().to_owned(), evaluate(value.trim(), names, depth + 1)?)))
            };
            render(names.get(template.trim())?, &arguments.split(',').map(argument).collect::<Option<_>>()?, depth + 1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_render_and_nonsense_does_not_panic() {
        let names = Names::from_iter(
            [("u", "server/path"), ("f", "{{c}}"), ("i", "4")].map(|(name, text)| (name.into(), text.into())),
        );
        let text = "{{u}}_{{ f(c='a-b') }}_{{(i + 1) * 1000 - 9 // 2 % 3}}";
        assert_eq!(render(text, &names, 0).unwrap(), "server/path_a-b_4999");
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let damaged = text.chars().map(|letter| {
                if random.u8(0..20) == 0 {
                    random.choice("(){}/é0f'".chars().collect::<Vec<_>>()).unwrap()
                } else {
                    letter
                }
            });
            assert!(render(&String::from_iter(damaged), &names, 0).is_none_or(|rendered| rendered.len() < 200));
        }
    }
}
