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

/// Axes without coordinates, from the name and the kind that `stated` gives for each, as far as they are known.
/// A missing kind follows from the name, or else from the axis's place in `tczyx`.
pub(crate) fn name_axes(
    shape: &[u64],
    mut stated: impl FnMut(usize) -> (Option<String>, Option<AxisKind>),
) -> Vec<Axis> {
    let mut names = Vec::new();
    let mut kinds = Vec::new();
    for axis in 0..shape.len() {
        let (name, kind) = stated(axis);
        let name = name.filter(|name| !name.is_empty());
        kinds.push(kind.or_else(|| kind_of_name(name.as_deref()?)));
        names.push(name);
    }
    let mut axes = Vec::new();
    // Going backwards gives the last axes the first claim to being spatial.
    for axis in (0..shape.len()).rev() {
        let kind = kinds[axis].unwrap_or_else(|| unused_kind(&kinds));
        let name = names[axis].clone().unwrap_or_else(|| unused_name(kind, axis, &names));
        axes.push(Axis::new(&name, kind, shape[axis]));
        kinds[axis] = Some(kind);
        names[axis] = Some(name);
    }
    axes.reverse();
    axes
}

/// Axes with the lengths of some others, new names, and no coordinates.
pub(super) fn rename_axes(axes: &[Axis], names: &[String]) -> Vec<Axis> {
    let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
    name_axes(&shape, |axis| (Some(names[axis].clone()), None))
}

fn unused_kind(used: &[Option<AxisKind>]) -> AxisKind {
    let count = |kind| used.iter().filter(|&&other| other == Some(kind)).count();
    if count(AxisKind::Space) < 3 {
        AxisKind::Space
    } else if count(AxisKind::Channel) == 0 {
        AxisKind::Channel
    } else {
        AxisKind::Time
    }
}

fn unused_name(kind: AxisKind, axis: usize, used: &[Option<String>]) -> String {
    let usual: &[&str] = match kind {
        AxisKind::Space => &["x", "y", "z"],
        AxisKind::Channel => &["c"],
        AxisKind::Time => &["t"],
    };
    let is_used = |name: &str| used.iter().any(|other| other.as_deref() == Some(name));
    match usual.iter().find(|name| !is_used(name)) {
        Some(name) => name.to_string(),
        None => format!("dim_{axis}"),
    }
}

/// The axes as the array's own metadata names them.
pub(super) fn of_array(document: &Document, shape: &[u64]) -> Vec<Axis> {
    let attributes = &document.attributes;
    let n5_names = match document.format {
        Format::N5 => json::items(&attributes["axes"]).iter().rev().cloned().collect(),
        _ => Value::Null,
    };
    let zarr3_names = document.array.as_ref().map_or(&Value::Null, |array| &array["dimension_names"]);
    let candidates = [&n5_names, zarr3_names, &attributes["_ARRAY_DIMENSIONS"], &attributes["axis_names"]];
    let names = candidates.into_iter().map(json::items).find(|names| names.len() == shape.len());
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
