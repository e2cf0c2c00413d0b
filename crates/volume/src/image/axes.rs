//! Naming axes, and telling space from time and channels.

use crate::array::{Document, Format};
use crate::json;
use segtools_grid::{Axis, AxisKind};
use serde_json::Value;

/// The kind of axis that a name usually stands for.
pub(super) fn kind_of_name(name: &str) -> Option<AxisKind> {
    match name.to_lowercase().as_str() {
        "t" | "time" | "timepoint" | "frame" => Some(AxisKind::Time),
        "c" | "ch" | "channel" | "channels" | "band" | "rgb" | "s" => Some(AxisKind::Channel),
        "z" | "y" | "x" => Some(AxisKind::Space),
        // funlib marks the axes that are not spatial so.
        other => other.ends_with('^').then_some(AxisKind::Channel),
    }
}

/// Axes without coordinates. Those whose kind is not given follow from their name, or else from their place in `tczyx`.
pub(crate) fn name_axes(
    shape: &[u64],
    mut named: impl FnMut(usize) -> (Option<String>, Option<AxisKind>),
) -> Vec<Axis> {
    let given: Vec<_> = (0..shape.len())
        .map(&mut named)
        .map(|(name, kind)| (name.filter(|name| !name.is_empty()), kind))
        .map(|(name, kind)| (kind.or_else(|| kind_of_name(name.as_deref()?)), name))
        .collect();
    let mut kinds: Vec<AxisKind> = given.iter().filter_map(|(kind, _)| *kind).collect();
    let mut names: Vec<String> = given.iter().filter_map(|(_, name)| name.clone()).collect();
    let mut axes = Vec::new();
    for (axis, (kind, name)) in given.into_iter().enumerate().rev() {
        let kind = kind.unwrap_or_else(|| {
            let count = |wanted| kinds.iter().filter(|&&kind| kind == wanted).count();
            let free = match (count(AxisKind::Space), count(AxisKind::Channel)) {
                (..3, _) => AxisKind::Space,
                (_, 0) => AxisKind::Channel,
                _ => AxisKind::Time,
            };
            kinds.push(free);
            free
        });
        let name = name.unwrap_or_else(|| {
            let usual: &[&str] = match kind {
                AxisKind::Space => &["x", "y", "z"],
                AxisKind::Channel => &["c"],
                AxisKind::Time => &["t"],
            };
            let free = usual.iter().find(|usual| !names.iter().any(|name| name == *usual));
            names.push(free.map_or_else(|| format!("dim_{axis}"), |name| (*name).to_owned()));
            names[names.len() - 1].clone()
        });
        axes.push(Axis::new(&name, kind, shape[axis]));
    }
    axes.reverse();
    axes
}

/// The axes as the array's own metadata names them.
pub(super) fn of_array(document: &Document, shape: &[u64]) -> Vec<Axis> {
    let (array, attributes) = (document.array.as_ref(), &document.attributes);
    let n5_names = attributes["axes"].as_array().filter(|_| document.format == Format::N5);
    let n5_names = n5_names.map(|names| Value::from_iter(names.iter().rev().cloned()));
    let lists = [
        n5_names.as_ref(),
        array.and_then(|array| array.get("dimension_names")),
        attributes.get("_ARRAY_DIMENSIONS"),
        attributes.get("axis_names"),
    ];
    let names = lists.into_iter().flatten().map(json::items).find(|names| names.len() == shape.len());
    name_axes(shape, |axis| (names.and_then(|names| json::text(&names[axis])), None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unnamed_axes_follow_tczyx() {
        let describe = |names: &[&str]| {
            let axes = name_axes(&vec![1; names.len()], |axis| (Some(names[axis].to_owned()), None));
            axes.iter().map(|axis| format!("{}:{:?}", axis.name, axis.kind)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(describe(&["", "", "", "", ""]), "t:Time c:Channel z:Space y:Space x:Space");
        assert_eq!(describe(&["time", "lat", "lon"]), "time:Time lat:Space lon:Space");
        assert_eq!(describe(&["", "", "c"]), "y:Space x:Space c:Channel");
    }
}
