//! Which files make up a stack: one, a folder of planes, or those that match a pattern.

use crate::store::Node;
use segtools_base::{Result, bail, ensure};
use std::collections::BTreeMap;

const PLACEHOLDERS: [(&str, char); 5] = [("{t}", 't'), ("{c}", 'c'), ("{z}", 'z'), ("{row}", 'r'), ("{col}", 'k')];

/// Files in the C order of some axes: `t`, `c`, `z`, and `r` and `k` for the rows and columns of a grid of fields.
#[derive(Default)]
pub(super) struct Files {
    pub axes: Vec<(char, u64)>,
    pub nodes: Vec<Node>,
    pub channel_names: Vec<String>,
    pub warnings: Vec<String>,
}

fn is_tiff(name: &str) -> bool {
    !name.starts_with('.') && [".tif", ".tiff", ".btf", ".tf8"].iter().any(|end| name.to_lowercase().ends_with(end))
}

/// Text cut into stretches of digits and of other letters.
fn pieces(text: &str) -> Vec<&[u8]> {
    text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect()
}

/// Sorts numbers within names by their value.
fn natural(text: &str) -> Vec<(Option<u64>, Vec<u8>)> {
    pieces(text)
        .into_iter()
        .map(|piece| (str::from_utf8(piece).ok().and_then(|piece| piece.parse().ok()), piece.to_ascii_lowercase()))
        .collect()
}

/// The first number that evenly spaced ones leave out, written as they are.
fn gap(values: &[String]) -> Option<String> {
    let numbers = values.iter().map(|value| value.parse::<u64>().ok()).collect::<Option<Vec<_>>>()?;
    let step = numbers.windows(2).map(|pair| pair[1].abs_diff(pair[0])).min()?;
    let before = numbers.windows(2).position(|pair| pair[1].abs_diff(pair[0]) != step)?;
    Some(format!("{:0width$}", numbers[before].saturating_add(step), width = values[before].len()))
}

/// Whether a piece of the names follows a word for a channel, and has the same value in several.
fn is_channel_number(names: &[Vec<&[u8]>], place: usize) -> bool {
    let before = place.checked_sub(1).map(|before| String::from_utf8_lossy(names[0][before]).to_lowercase());
    let word = before
        .as_deref()
        .and_then(|text| text.split(|letter: char| !letter.is_alphabetic()).rfind(|word| !word.is_empty()));
    matches!(word, Some("c" | "ch" | "channel")) && names[1..].iter().any(|name| name.get(place) == names[0].get(place))
}

/// The values that make a pattern equal a name. A channel may be any text; the others are numbers.
fn capture(pattern: &str, name: &str, values: &BTreeMap<char, String>) -> Option<BTreeMap<char, String>> {
    let next = PLACEHOLDERS.iter().filter_map(|&(text, axis)| Some((pattern.find(text)?, text, axis))).min();
    let Some((at, text, axis)) = next else { return (pattern == name).then(|| values.clone()) };
    let rest = name.strip_prefix(&pattern[..at])?;
    let longest = rest.find(|letter: char| axis != 'c' && !letter.is_ascii_digit()).unwrap_or(rest.len());
    (1..=longest)
        .rev()
        .filter(|&len| rest.is_char_boundary(len) && values.get(&axis).is_none_or(|known| *known == rest[..len]))
        .find_map(|len| {
            let mut values = values.clone();
            values.insert(axis, rest[..len].to_owned());
            capture(&pattern[at + text.len()..], &rest[len..], &values)
        })
}

impl Files {
    pub fn is_pattern(node: &Node) -> bool {
        PLACEHOLDERS.iter().any(|(text, _)| node.to_string().contains(text))
            && node.local_path().is_none_or(|path| !path.exists())
    }

    /// The TIFF files that a node stands for, if any.
    pub fn find(node: &Node) -> Result<Option<Self>> {
        if Self::is_pattern(node) {
            return Self::matching(node).map(Some);
        }
        let mut names = Vec::from_iter(
            node.entries(1 << 22)?
                .into_iter()
                .filter(|entry| !entry.is_folder && is_tiff(&entry.name))
                .map(|entry| entry.name),
        );
        if names.is_empty() {
            return Ok(is_tiff(node.name()).then(|| Self { nodes: vec![node.clone()], ..Self::default() }));
        }
        names.sort_by_cached_key(|name| natural(name));
        let split: Vec<_> = names.iter().map(|name| pieces(name)).collect();
        let varying = Vec::from_iter(
            (0..split[0].len()).filter(|&place| split.iter().any(|other| other.get(place) != Some(&split[0][place]))),
        );
        if let [place] = varying[..]
            && let Some(missing) = gap(&Vec::from_iter(
                split.iter().map(|name| String::from_utf8_lossy(name.get(place).unwrap_or(&&[][..])).into_owned()),
            ))
        {
            let name = String::from_utf8_lossy(
                &[&split[0][..place].concat(), missing.as_bytes(), &split[0][place + 1..].concat()].concat(),
            )
            .into_owned();
            bail!(Input, "the plane {} is missing; restore it, or rename the others", node.child(&name));
        }
        let mut warnings = Vec::new();
        if varying.len() > 1 || split.iter().any(|name| name.len() != split[0].len()) {
            let (example, pattern) = (format!("{} and {}", names[0], names[1]), "a pattern such as img_{c}_{z}.tif");
            ensure!(
                !varying.iter().any(|&place| is_channel_number(&split, place)),
                Input,
                "{node} holds several channels, as in {example}; use {pattern}"
            );
            warnings.push(format!(
                "the names in {node} differ in more than a number, as {example} do, so a missing or stray plane goes \
                 unnoticed; they are stacked along z, unless you use {pattern}"
            ));
        }
        let axes = Vec::from_iter((names.len() > 1).then_some(('z', names.len() as u64)));
        Ok(Some(Self { axes, nodes: names.iter().map(|name| node.child(name)).collect(), warnings, ..Self::default() }))
    }

    fn matching(pattern: &Node) -> Result<Self> {
        let (mut parts, mut root) = (Vec::new(), pattern.clone());
        while let Some(parent) = root.parent().filter(|_| Self::is_pattern(&root)) {
            parts.insert(0, std::mem::replace(&mut root, parent).name().to_owned());
        }
        let mut found = vec![(root, BTreeMap::new())];
        for part in &parts {
            for (folder, values) in std::mem::take(&mut found) {
                let entries = folder.entries(1 << 22)?.into_iter().filter(|entry| !entry.name.starts_with('.'));
                found.extend(
                    entries.filter_map(|entry| Some((folder.child(&entry.name), capture(part, &entry.name, &values)?))),
                );
            }
        }
        ensure!(!found.is_empty(), Input, "no file matches {pattern}; check the pattern");
        let mut labels = Vec::new();
        for (text, axis) in PLACEHOLDERS.into_iter().filter(|(_, axis)| found[0].1.contains_key(axis)) {
            let mut values = Vec::from_iter(found.iter().map(|(_, values)| values[&axis].clone()));
            values.sort_by_cached_key(|value| (natural(value), value.clone()));
            values.dedup();
            // Channels are often numbered by their wavelength.
            if let Some(missing) = gap(&values).filter(|_| axis != 'c') {
                values.push(missing);
            }
            labels.push((text, axis, values));
        }
        let counts = Vec::from_iter(labels.iter().map(|(.., values)| values.len() as u64));
        let by_values: BTreeMap<_, _> = found.into_iter().map(|(node, values)| (values, node)).collect();
        let nodes = (0..counts.iter().fold(1_u64, |total, &count| total.saturating_mul(count))).map(|number| {
            let chosen = Vec::from_iter(
                labels
                    .iter()
                    .zip(crate::array::unravel(number, &counts))
                    .map(|((text, axis, values), at)| (text, *axis, &values[at as usize])),
            );
            by_values.get(&chosen.iter().map(|&(_, axis, value)| (axis, value.clone())).collect()).cloned().ok_or_else(
                || {
                    let name =
                        chosen.iter().fold(pattern.to_string(), |name, (text, _, value)| name.replace(**text, value));
                    segtools_base::error!(Input, "the plane {name} is missing; restore it, or narrow the pattern")
                },
            )
        });
        let channel_names = labels.iter().find(|label| label.1 == 'c').map(|label| label.2.clone()).unwrap_or_default();
        Ok(Self {
            nodes: nodes.collect::<Result<_>>()?,
            axes: labels.iter().zip(&counts).map(|(label, &count)| (label.1, count)).collect(),
            channel_names,
            warnings: Vec::new(),
        })
    }
}
