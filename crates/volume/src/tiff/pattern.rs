//! The files that match a pattern such as `img_{c}_{z}.tif`.

use super::axis::{self, Dimension, StackAxis};
use super::file::MOST_PAGES;
use super::numbering::{first_gap, natural_order};
use super::series::Series;
use crate::array::unravel;
use crate::store::Node;
use segtools_base::{Error, Result, ensure, error};
use std::collections::BTreeMap;

/// The dimensions that a pattern can name, the slowest first.
const DIMENSIONS: [Dimension; 5] =
    [Dimension::Time, Dimension::Channel, Dimension::Z, Dimension::Row, Dimension::Column];

/// What stands in a file's path in place of each placeholder.
type Captures = BTreeMap<Dimension, String>;

pub(super) fn placeholder(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Time => "{t}",
        Dimension::Channel => "{c}",
        Dimension::Z => "{z}",
        Dimension::Row => "{row}",
        Dimension::Column => "{col}",
    }
}

/// Whether a node's path has placeholders, and is not simply the name of a file.
pub(crate) fn is_pattern(node: &Node) -> bool {
    let location = node.to_string();
    let has_placeholder = DIMENSIONS.into_iter().any(|dimension| location.contains(placeholder(dimension)));
    has_placeholder && node.local_path().is_none_or(|path| !path.exists())
}

/// The files that match a pattern. There must be one for each combination of the placeholders' values.
pub(super) fn series(pattern: &Node) -> Result<Series> {
    let files = find_matches(pattern)?;
    ensure!(!files.is_empty(), Input, "no file matches {pattern}; check the pattern");
    let mut series = Series::default();
    let mut values = BTreeMap::new();
    for dimension in DIMENSIONS {
        let along = values_along(dimension, &files);
        if !along.is_empty() {
            series.axes.push(StackAxis::new(dimension, along.len() as u64));
            values.insert(dimension, along);
        }
    }
    let lens: Vec<u64> = series.axes.iter().map(|axis| axis.len).collect();
    for number in 0..axis::count(&series.axes) {
        let mut captures = Captures::new();
        for (axis, index) in series.axes.iter().zip(unravel(number, &lens)) {
            captures.insert(axis.dimension, values[&axis.dimension][index as usize].clone());
        }
        let file = files.get(&captures).ok_or_else(|| missing_plane(pattern, &captures))?;
        series.nodes.push(file.clone());
    }
    series.channel_names = values.remove(&Dimension::Channel).unwrap_or_default();
    Ok(series)
}

/// Walks down from the last folder without a placeholder, one part of the path at a time.
fn find_matches(pattern: &Node) -> Result<BTreeMap<Captures, Node>> {
    let mut parts = Vec::new();
    let mut root = pattern.clone();
    while is_pattern(&root)
        && let Some(parent) = root.parent()
    {
        parts.push(root.name().to_owned());
        root = parent;
    }
    let mut matches = BTreeMap::from([(Captures::new(), root)]);
    for part in parts.iter().rev() {
        for (captures, folder) in std::mem::take(&mut matches) {
            for entry in folder.all_entries(MOST_PAGES)? {
                if !entry.name.starts_with('.')
                    && let Some(captures) = capture(part, &entry.name, &captures)
                {
                    matches.insert(captures, folder.child(&entry.name));
                }
            }
        }
    }
    Ok(matches)
}

/// Adds the values that make a pattern equal a name to the `known` ones. A channel may be any text; the others are
/// numbers.
pub(super) fn capture(pattern: &str, name: &str, known: &Captures) -> Option<Captures> {
    let locate = |dimension| Some((pattern.find(placeholder(dimension))?, dimension));
    let Some((start, dimension)) = DIMENSIONS.into_iter().filter_map(locate).min() else {
        return (pattern == name).then(|| known.clone());
    };
    let name = name.strip_prefix(&pattern[..start])?;
    let rest_of_pattern = &pattern[start + placeholder(dimension).len()..];
    let longest = match dimension {
        Dimension::Channel => name.len(),
        _ => name.bytes().take_while(u8::is_ascii_digit).count(),
    };
    for len in (1..=longest).rev() {
        let Some((value, rest_of_name)) = name.split_at_checked(len) else { continue };
        if known.get(&dimension).is_some_and(|earlier| earlier != value) {
            continue;
        }
        let mut captures = known.clone();
        captures.insert(dimension, value.to_owned());
        if let Some(complete) = capture(rest_of_pattern, rest_of_name, &captures) {
            return Some(complete);
        }
    }
    None
}

/// The values of a placeholder, in order. A gap in their numbering is among them, so that its file is reported missing.
fn values_along(dimension: Dimension, files: &BTreeMap<Captures, Node>) -> Vec<String> {
    let mut values: Vec<String> = files.keys().filter_map(|captures| captures.get(&dimension).cloned()).collect();
    values.sort_unstable();
    values.dedup();
    values.sort_by_cached_key(|value| natural_order(value));
    // Channels are often numbered by their wavelength.
    if dimension != Dimension::Channel
        && let Some(missing) = first_gap(&values)
    {
        values.push(missing);
    }
    values
}

fn missing_plane(pattern: &Node, captures: &Captures) -> Error {
    let mut name = pattern.to_string();
    for (&dimension, value) in captures {
        name = name.replace(placeholder(dimension), value);
    }
    error!(Input, "the plane {name} is missing; restore it, or narrow the pattern")
}
