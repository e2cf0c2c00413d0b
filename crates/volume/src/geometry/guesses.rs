//! Saying what the metadata left open.

use super::draft::{Draft, DraftAxis};
use super::{Geometry, Reference, Spacing, kind_of_name};
use crate::selection::Selection;
use segtools_base::text;
use segtools_grid::{AxisKind, units};

/// A last axis of at most this length is more likely colours or classes than x.
const MOST_LIKELY_CHANNELS: u64 = 4;

/// Something that the metadata does not say, and that a result depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Guess {
    /// What is taken to be so.
    pub what: String,
    /// The flag that settles it, if there is one.
    pub flag: Option<&'static str>,
    /// Whether it is so likely to be wrong that it deserves a warning.
    pub is_doubtful: bool,
}

impl Guess {
    fn likely(what: String, flag: &'static str) -> Self {
        Self { what, flag: Some(flag), is_doubtful: false }
    }

    fn doubtful(what: String, flag: &'static str) -> Self {
        Self { what, flag: Some(flag), is_doubtful: true }
    }
}

/// Something that the metadata states, and that may well be wrong.
#[derive(Clone, Debug)]
pub(crate) enum Doubt {
    /// There is a step along z, but the planes are said to be channels.
    PlanesAreChannels,
    /// The planes are said to be colours. The flag would make them z.
    PlanesAreColours { flag: &'static str },
    /// This file of a series states another voxel size than the first.
    OtherVoxelSize(String),
}

impl Doubt {
    pub(super) fn is_settled_by(&self, selection: &Selection) -> bool {
        match self {
            Self::PlanesAreChannels | Self::PlanesAreColours { .. } => selection.axes.is_some(),
            Self::OtherVoxelSize(_) => selection.voxel_size.is_some(),
        }
    }

    pub(super) fn guess(&self) -> Guess {
        match self {
            Self::PlanesAreChannels => {
                Guess::doubtful("its planes are channels, as it says, though it has a spacing".to_owned(), "--axes zyx")
            }
            Self::PlanesAreColours { flag } => {
                Guess::doubtful("its colour planes are channels, and not planes along z".to_owned(), flag)
            }
            Self::OtherVoxelSize(file) => {
                let what = format!("the first file's voxel size holds for all, though {file} states another");
                Guess::doubtful(what, "--voxel-size")
            }
        }
    }
}

pub(super) fn of_axes(draft: &Draft) -> Option<Guess> {
    let is_guessed = |axis: &DraftAxis| axis.stated.known_kind().is_none();
    // Two axes can only be spatial.
    if draft.axes.len() <= 2 || !draft.axes.iter().any(is_guessed) {
        return None;
    }
    let what = format!("the axes are taken as {}", text::join(draft.axes.iter().map(describe), ", "));
    let is_short = |axis: &DraftAxis| axis.named.len <= MOST_LIKELY_CHANNELS;
    // In an example of a few voxels, a short last axis is no sign of anything.
    let is_tiny = draft.axes.iter().all(is_short);
    let last = draft.axes.last()?;
    if is_guessed(last) && is_short(last) && !is_tiny {
        let what = format!("{what}, but the last has a length of {} and may be channels", last.named.len);
        return Some(Guess::doubtful(what, "--axes"));
    }
    Some(Guess::likely(what, "--axes"))
}

/// An axis's name, and its kind where the name does not tell that.
fn describe(axis: &DraftAxis) -> String {
    let name = &axis.named.name;
    match axis.named.kind {
        _ if kind_of_name(name).is_some() => name.clone(),
        AxisKind::Time => format!("{name} (time)"),
        AxisKind::Channel => format!("{name} (channel)"),
        AxisKind::Space => format!("{name} (space)"),
    }
}

pub(super) fn of_coordinates(draft: &Draft, geometry: &Geometry, selection: &Selection) -> Vec<Guess> {
    let mut guesses = Vec::new();
    if selection.voxel_size.is_none() {
        guesses.extend(of_steps(draft, geometry).into_iter().map(|what| Guess::doubtful(what, "--voxel-size")));
    } else if draft.is_unreadable(|spacing| spacing.origin) {
        guesses.push(Guess::doubtful("its origin cannot be read, so that is 0".to_owned(), "--origin"));
    }
    let mut own_units = draft.spacings().filter_map(|spacing| spacing.unit.as_deref());
    let has_numbers = selection.voxel_size.is_some() || selection.origin.is_some();
    if has_numbers && own_units.any(|unit| Some(unit) != draft.unit()) {
        let units = text::join(draft.spacings().map(|spacing| spacing.unit.as_deref().unwrap_or("none")), ", ");
        guesses.push(Guess::doubtful(format!("the given numbers are in each axis's own unit: {units}"), "--unit"));
    }
    let mut units = draft.spacings().filter_map(|spacing| spacing.unit.as_deref());
    if let Some(common) = draft.unit()
        && let Some(other) = units.find(|unit| units::convert(1.0, unit, common, 1).is_none())
    {
        guesses.push(Guess::doubtful(format!("the unit {other} of one axis is taken as {common}"), "--unit"));
    }
    guesses
}

fn of_steps(draft: &Draft, geometry: &Geometry) -> Vec<String> {
    let mut guesses = Vec::new();
    let unsuited = draft.has_unused_list.then_some("the voxel size in its attributes does not suit its axes");
    let unused = geometry.faults.unused_size.as_deref().filter(|_| geometry.convention.is_none());
    guesses.extend(unsuited.or(unused).map(|cause| format!("{cause}, so sizes are in voxels")));

    let has_unit = draft.unit().is_some();
    let is_physical = has_unit || draft.spacings().filter_map(|spacing| spacing.step).any(|step| step != 1.0);
    // A format that demands a scale has 1 for an unknown one, and then no unit.
    let is_placeholder = |spacing: &Spacing| has_unit && spacing.unit.is_none() && spacing.step == Some(1.0);
    let mut unstated = Vec::new();
    for DraftAxis { stated, named } in draft.spatial() {
        if stated.is_uneven {
            guesses.push(format!("its coordinates along {} are not evenly spaced, so the step is 1", named.name));
        } else if is_physical && (stated.spacing.step.is_none() || is_placeholder(&stated.spacing)) {
            unstated.push(named.name.as_str());
        }
    }
    if !unstated.is_empty() {
        guesses.push(format!("it states no step along {}, so that is 1", unstated.join(" and ")));
    }
    guesses
}

pub(super) fn of_reference(reference: &Reference, selection: &Selection) -> Option<Guess> {
    if reference.index_shape.is_some() && selection.level > 0 {
        return Some(Guess::likely(
            "it has no voxel size, so sizes are in voxels of level 0".to_owned(),
            "--voxel-size",
        ));
    }
    let system =
        reference.system.as_ref().filter(|_| reference.offered.len() > 1 && selection.coordinates.is_none())?;
    let others = reference.offered.iter().filter(|other| *other != system).map(|other| &other.name).take(5);
    let what = format!("the coordinate system is {}, and not {}", system.name, text::join(others, " or "));
    Some(Guess::likely(what, "--coordinates"))
}
