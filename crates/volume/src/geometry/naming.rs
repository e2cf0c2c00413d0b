//! Naming axes, and telling space from time and channels.

use super::StatedAxis;
use segtools_grid::{Axis, AxisKind};

const UNITS_OF_TIME: [&str; 12] =
    ["ns", "us", "ms", "s", "sec", "min", "h", "microsecond", "millisecond", "second", "minute", "hour"];

/// The kind of axis that a name usually stands for.
pub(crate) fn kind_of_name(name: &str) -> Option<AxisKind> {
    match name.to_lowercase().as_str() {
        "t" | "time" | "times" | "timepoint" | "timepoints" | "frame" | "frames" => Some(AxisKind::Time),
        "c" | "ch" | "channel" | "channels" | "band" | "rgb" | "s" => Some(AxisKind::Channel),
        "z" | "y" | "x" => Some(AxisKind::Space),
        // funlib marks the axes that are not spatial so.
        other => other.ends_with('^').then_some(AxisKind::Channel),
    }
}

impl StatedAxis {
    /// Whether nothing says that it is time or channels.
    pub(crate) fn may_be_spatial(&self) -> bool {
        self.known_kind().is_none_or(|kind| kind == AxisKind::Space)
    }

    /// Its kind, if that is stated, or follows from its name or its unit.
    pub(super) fn known_kind(&self) -> Option<AxisKind> {
        let is_timed = self.spacing.unit.as_deref().is_some_and(|unit| UNITS_OF_TIME.contains(&unit));
        self.kind.or_else(|| kind_of_name(self.name.as_deref()?)).or(is_timed.then_some(AxisKind::Time))
    }
}

/// Axes without coordinates. A kind or a name that is not known follows from the axis's place in `tczyx`.
pub(super) fn name_axes(stated: &[StatedAxis]) -> Vec<Axis> {
    let mut names = Vec::from_iter(stated.iter().map(|axis| axis.name.clone().filter(|name| !name.is_empty())));
    let mut kinds = Vec::from_iter(stated.iter().map(StatedAxis::known_kind));
    let mut axes = Vec::new();
    // Going backwards gives the last axes the first claim to being spatial.
    for axis in (0..stated.len()).rev() {
        let kind = kinds[axis].unwrap_or_else(|| unused_kind(&kinds));
        let name = names[axis].clone().unwrap_or_else(|| unused_name(kind, axis, &names));
        axes.push(Axis::new(&name, kind, stated[axis].len));
        kinds[axis] = Some(kind);
        names[axis] = Some(name);
    }
    axes.reverse();
    axes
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unnamed_axes_follow_tczyx() {
        let describe = |names: &[&str]| {
            let stated = names.iter().map(|&name| StatedAxis { name: Some(name.to_owned()), ..StatedAxis::default() });
            let axes = name_axes(&Vec::from_iter(stated));
            axes.iter().map(|axis| format!("{}:{:?}", axis.name, axis.kind)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(describe(&["", "", "", "", ""]), "t:Time c:Channel z:Space y:Space x:Space");
        assert_eq!(describe(&["time", "lat", "lon"]), "time:Time lat:Space lon:Space");
        assert_eq!(describe(&["", "", "c"]), "y:Space x:Space c:Channel");
    }
}
