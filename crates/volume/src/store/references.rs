//! Kerchunk's reference files, versions 0 and 1.

use super::container::{self, Contents};
use super::templates::{Compiled, Templates};
use super::{Access, Node};
use crate::array::unravel;
use crate::json;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustc_hash::FxHashMap;
use segtools_base::{Error, Result, bail, ensure, error};
use segtools_system::{identity, paths};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// The most references that `gen` may make.
const MOST_GENERATED: u64 = 5_000_000;
/// The most bytes in all the keys and distinct URLs together.
const MOST_NAME_BYTES: usize = 1 << 30;

/// The root of the store that a reference file describes.
pub(super) fn open(file: &Node, access: &Access) -> Result<Node> {
    let document = json::read(file)?.ok_or_else(|| error!(Input, "{file} does not exist; check the path"))?;
    let references = parse(&document, file, access).map_err(|cause| cause.about(file))?;
    container::root(file, references.contents, Vec::from_iter(references.ambiguity))
}

fn parse<'a>(document: &Value, file: &'a Node, access: &'a Access) -> Result<References<'a>> {
    let version = &document["version"];
    let is_version_1 = *version == 1;
    ensure!(is_version_1 || version.is_null(), Input, "kerchunk version {version} is not supported");
    let templates = Templates::new(if is_version_1 { &document["templates"] } else { &Value::Null });
    let mut references = References::new(file, access);

    let listed = if is_version_1 { &document["refs"] } else { document };
    if let Some(listed) = listed.as_object() {
        for (key, value) in listed {
            references.add_listed(key, value, &templates)?;
        }
    }
    let generators = json::items(&document["gen"]).iter().map(|entry| Generator::parse(entry, &templates));
    let generators: Vec<_> = generators.collect::<Result<_>>()?;
    let count = generators.iter().map(Generator::count).fold(0, u64::saturating_add);
    ensure!(count <= MOST_GENERATED, Input, "'gen' makes more than {MOST_GENERATED} references; split the file");
    for generator in &generators {
        generator.generate(&mut references)?;
    }
    Ok(references)
}

/// The references of a file, as they are gathered.
struct References<'a> {
    file: &'a Node,
    access: &'a Access,
    contents: BTreeMap<String, Contents>,
    /// The files that are referred to, by URL.
    targets: FxHashMap<String, Node>,
    /// The root of each bucket or host, so that one client serves all its files.
    servers: FxHashMap<String, Node>,
    name_bytes: usize,
    /// A warning about the first path that could mean two files.
    ambiguity: Option<String>,
}

impl<'a> References<'a> {
    fn new(file: &'a Node, access: &'a Access) -> Self {
        Self {
            file,
            access,
            contents: BTreeMap::new(),
            targets: FxHashMap::default(),
            servers: FxHashMap::default(),
            name_bytes: 0,
            ambiguity: None,
        }
    }

    /// Adds an entry of `refs`: a reference, or the data itself.
    fn add_listed(&mut self, key: &str, value: &Value, templates: &Templates) -> Result<()> {
        let contents = match value {
            Value::Array(parts) => {
                let render = |part| templates.compile(part)?.render(&().into());
                let parts = parts.iter().map(render).collect::<Result<Vec<_>, _>>();
                self.refer(&parts.map_err(|cause| faulty_template(value, &cause))?)?
            }
            Value::String(text) => Contents::Inline(inline_bytes(key, text)?),
            other => Contents::Inline(other.to_string().into_bytes()),
        };
        self.insert(key.trim_start_matches('/').to_owned(), contents)
    }

    fn insert(&mut self, key: String, contents: Contents) -> Result<()> {
        self.name_bytes += key.len();
        ensure!(self.name_bytes <= MOST_NAME_BYTES, Input, "its keys and URLs take over 1 GiB; split the file");
        self.contents.insert(key, contents);
        Ok(())
    }

    /// What a URL refers to, alone or with an offset and a length.
    fn refer(&mut self, parts: &[String]) -> Result<Contents> {
        let malformed = || error!(Input, "the reference {:.200} is malformed; repair it", format!("{parts:?}"));
        let number = |text: &str| text.trim().parse().map_err(|_| malformed());
        match parts {
            [url] => Ok(Contents::Whole(self.target(url)?)),
            [url, start, len] => {
                Ok(Contents::Part { file: self.target(url)?, start: number(start)?, len: number(len)? })
            }
            _ => Err(malformed()),
        }
    }

    fn target(&mut self, url: &str) -> Result<Node> {
        if let Some(known) = self.targets.get(url) {
            return Ok(known.clone());
        }
        let target = self.resolve(url)?;
        self.name_bytes += url.len();
        self.targets.insert(url.to_owned(), target.clone());
        Ok(target)
    }

    fn resolve(&mut self, url: &str) -> Result<Node> {
        if let Some(server) = server_of(url) {
            if !self.servers.contains_key(server) {
                // Opening the whole URL checks it, and its root is the server.
                let root = Node::plain(url.as_ref(), self.access)?.store_root();
                self.servers.insert(server.to_owned(), root);
            }
            return Ok(self.servers[server].child(&url[server.len()..]));
        }
        // A relative path counts from the reference file, unless it leads somewhere only from the current folder.
        let is_relative = !Path::new(url).has_root() && !url.contains("://");
        if is_relative && let Some(folder) = self.file.parent() {
            let beside = folder.child(url);
            if !Path::new(url).exists() {
                return Ok(beside);
            }
            if beside.stamp()?.is_some() {
                self.note_ambiguity(url, &beside)?;
                return Ok(beside);
            }
        }
        Node::plain(url.as_ref(), self.access)
    }

    /// Notes that a path leads somewhere from the current folder too, unless that is the same file.
    fn note_ambiguity(&mut self, url: &str, chosen: &Node) -> Result<()> {
        let other = paths::absolute(url.as_ref())?;
        let is_same = chosen.local_path().is_some_and(|path| identity::is_same(&path, &other));
        if !is_same && self.ambiguity.is_none() {
            self.ambiguity = Some(format!(
                "{} refers to {url}, which is read from beside it, as {chosen}; fsspec would read {} from the current \
                 folder. Write absolute paths in the references to choose",
                self.file,
                other.display()
            ));
        }
        Ok(())
    }
}

/// The beginning of a URL, such as `s3://bucket/`, if the rest is a key just as it is written.
fn server_of(url: &str) -> Option<&str> {
    let (third_slash, _) = url.match_indices('/').nth(2)?;
    let server = &url[..=third_slash];
    let is_remote = paths::Url::parse(server.as_ref()).is_some_and(|url| url.scheme != "file");
    (is_remote && !url.contains('%')).then_some(server)
}

fn inline_bytes(key: &str, text: &str) -> Result<Vec<u8>> {
    let Some(encoded) = text.strip_prefix("base64:") else { return Ok(text.into()) };
    BASE64_STANDARD.decode(encoded).map_err(|cause| error!(Input, "{key} is not base64 ({cause})"))
}

fn faulty_template(entry: &Value, cause: &minijinja::Error) -> Error {
    let cause = cause.detail().map_or_else(|| cause.kind().to_string(), str::to_owned);
    error!(Input, "cannot fill in the templates of {:.200} ({cause:.200}); repair them", entry.to_string())
}

/// An entry of `gen`, which makes a reference for each combination of its dimensions' values.
struct Generator<'a> {
    entry: &'a Value,
    key: Compiled<'a>,
    /// The URL, and perhaps the offset and the length.
    parts: Vec<Compiled<'a>>,
    dimensions: Vec<Dimension>,
}

impl<'a> Generator<'a> {
    fn parse(entry: &'a Value, templates: &'a Templates) -> Result<Self> {
        let compile = |text| templates.compile(text).map_err(|cause| faulty_template(entry, &cause));
        let mut parts = Vec::new();
        for name in ["url", "offset", "length"] {
            if let Some(part) = entry.get(name) {
                parts.push(compile(part)?);
            }
        }
        let mut dimensions = Vec::new();
        if let Some(described) = entry["dimensions"].as_object() {
            for (name, values) in described {
                let Some(values) = Steps::parse(values) else {
                    bail!(Input, "the dimension {name:.50} in 'gen' is not a list or a range of integers; repair it");
                };
                dimensions.push(Dimension { name: name.as_str().into(), values });
            }
        }
        Ok(Self { entry, key: compile(&entry["key"])?, parts, dimensions })
    }

    fn count(&self) -> u64 {
        self.dimensions.iter().map(|dimension| dimension.values.len()).fold(1, u64::saturating_mul)
    }

    fn generate(&self, references: &mut References) -> Result<()> {
        let lens: Vec<u64> = self.dimensions.iter().map(|dimension| dimension.values.len()).collect();
        for number in 0..self.count() {
            let variables = self.variables(&unravel(number, &lens));
            let render = |text: &Compiled| text.render(&variables).map_err(|cause| faulty_template(self.entry, &cause));
            let parts: Vec<String> = self.parts.iter().map(render).collect::<Result<_>>()?;
            let contents = references.refer(&parts)?;
            references.insert(render(&self.key)?, contents)?;
        }
        Ok(())
    }

    fn variables(&self, position: &[u64]) -> minijinja::Value {
        let indexed = self.dimensions.iter().zip(position);
        minijinja::Value::from_pairs(
            indexed.map(|(Dimension { name, values }, &index)| (name.clone(), values.get(index))),
        )
    }
}

struct Dimension {
    name: minijinja::Value,
    values: Steps,
}

/// The values along a dimension. A range is never spelled out, since it may be absurdly long.
enum Steps {
    Listed(Vec<i64>),
    Range { start: i64, step: u64, len: u64 },
}

impl Steps {
    fn parse(values: &Value) -> Option<Self> {
        if let Some(listed) = values.as_array() {
            return listed.iter().map(Value::as_i64).collect::<Option<_>>().map(Self::Listed);
        }
        let start = values["start"].as_i64().unwrap_or(0);
        let stop = values["stop"].as_i64()?.max(start);
        let step = u64::try_from(values["step"].as_i64().unwrap_or(1)).ok().filter(|&step| step > 0)?;
        Some(Self::Range { start, step, len: stop.abs_diff(start).div_ceil(step) })
    }

    fn len(&self) -> u64 {
        match self {
            Self::Listed(values) => values.len() as u64,
            Self::Range { len, .. } => *len,
        }
    }

    fn get(&self, index: u64) -> i64 {
        match self {
            Self::Listed(values) => values[index as usize],
            Self::Range { start, step, .. } => start.saturating_add_unsigned(index * step),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Each key with what it refers to, for a reference file in `/data`.
    fn listing(document: &Value) -> Result<Vec<String>> {
        let file = Node::on_disk(&paths::absolute("/data/refs.json".as_ref())?)?;
        let shown = |file: Node| if file.is_remote() { file.to_string() } else { format!("/{}", file.key) };
        let describe = |(key, contents)| match contents {
            Contents::Inline(bytes) => format!("{key}: {}", String::from_utf8_lossy(&bytes)),
            Contents::Whole(file) => format!("{key}: {}", shown(file)),
            Contents::Part { file, start, len } => format!("{key}: {} {start} {len}", shown(file)),
            Contents::Zipped(_) => unreachable!(),
        };
        Ok(parse(document, &file, &Access::default())?.contents.into_iter().map(describe).collect())
    }

    fn with_dimensions(dimensions: Value) -> Value {
        json!({"version": 1, "gen": [{"key": "{{i}}", "url": "raw", "dimensions": dimensions}]})
    }

    #[test]
    fn listed_and_generated_references() {
        let document = json!({
            "version": 1,
            "templates": {"u": "raw", "f": "{{c}}.bin"},
            "refs": {"/a": "text", "b": "base64:aGk=", "c": ["{{u}}", 3, "4"], "d": ["{{f(c='x')}}"], "e": {"k": 1}},
            "gen": [{
                "key": "g/{{i}}.{{j}}", "url": "{{u}}_{{j}}", "offset": "{{(i + 1) * 1000}}", "length": 8,
                "dimensions": {"i": {"start": 1, "stop": 4, "step": 2}, "j": [7, -2]},
            }],
        });
        let expected = [
            "a: text",
            "b: hi",
            "c: /data/raw 3 4",
            "d: /data/x.bin",
            "e: {\"k\":1}",
            "g/1.-2: /data/raw_-2 2000 8",
            "g/1.7: /data/raw_7 2000 8",
            "g/3.-2: /data/raw_-2 4000 8",
            "g/3.7: /data/raw_7 4000 8",
        ];
        assert_eq!(listing(&document).unwrap(), expected);
    }

    #[test]
    fn absurd_ranges_are_refused_before_anything_is_made() {
        let endless = json!({"start": i64::MIN, "stop": i64::MAX});
        for dimensions in [json!({"i": endless}), json!({"i": {"stop": 5000}, "j": {"stop": 5000}})] {
            assert!(listing(&with_dimensions(dimensions)).unwrap_err().to_string().contains("more than"));
        }
        assert!(listing(&with_dimensions(json!({"i": {"stop": 5, "step": 0}}))).is_err());
        assert!(listing(&with_dimensions(json!({"i": endless, "j": []}))).unwrap().is_empty());
    }

    #[test]
    fn faulty_references_are_named() {
        let error = |reference| listing(&json!({"version": 1, "refs": {"a": reference}})).unwrap_err().to_string();
        assert!(error(json!(["{{unknown}}/raw"])).contains("{{unknown}}/raw"));
        assert!(error(json!(["raw", "{{7 / 2}}", 1])).contains("3.5"));
        assert!(error(json!(["raw", 1])).contains("malformed"));
        assert!(error(json!([null])).contains("null"));
    }
}
