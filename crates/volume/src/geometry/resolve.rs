//! From what is stated and what the user corrects to the axes that a command works with.

use super::naming::name_axes;
use super::{Geometry, Reference, Spacing, StatedAxis, kind_of_name, unit_name};
use crate::selection::Selection;
use segtools_base::{Result, bail, ensure, error, text};
use segtools_grid::{Axis, AxisKind, units};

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
    pub(crate) fn likely(what: String, flag: &'static str) -> Self {
        Self { what, flag: Some(flag), is_doubtful: false }
    }

    pub(crate) fn doubtful(what: String, flag: &'static str) -> Self {
        Self { what, flag: Some(flag), is_doubtful: true }
    }
}

/// An array's axes, with nothing left open.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// One for each of the array's axes.
    pub axes: Vec<Axis>,
    /// What their coordinates count from.
    pub reference: Reference,
    /// What had to be guessed.
    pub guesses: Vec<Guess>,
}

impl Geometry {
    /// The axes without corrections. What is not stated, or cannot be read, has its default.
    pub fn stored_axes(&self) -> Vec<Axis> {
        Draft::new(self, self.axes.clone()).into_axes()
    }

    /// Applies `--axes`, `--voxel-size`, `--unit` and `--origin`, and guesses what is still open.
    ///
    /// # Errors
    /// If one of them does not suit the axes, or a part of the metadata cannot be read and none of them replaces it.
    pub fn resolve(&self, selection: &Selection) -> Result<Resolved> {
        self.check_system(selection.coordinates.as_deref())?;
        let stated = match &selection.axes {
            Some(letters) => self.renamed(letters)?,
            None => self.axes.clone(),
        };
        let mut draft = Draft::new(self, stated);
        let mut reference = self.reference.clone();
        reference.is_unreadable = draft.is_unreadable(|spacing| spacing.step);
        draft.correct(selection)?;
        if !selection.ignores_faults {
            self.check_faults(&draft, selection)?;
        }
        let is_relocated = selection.voxel_size.is_some() || selection.origin.is_some() || selection.unit.is_some();
        reference.index_shape = reference.index_shape.filter(|_| !is_relocated).and_then(|shape| draft.in_space(shape));
        let mut guesses = Vec::from_iter(draft.guess_of_axes());
        guesses.extend(draft.guesses_of_coordinates(self, selection));
        guesses.extend(guess_of_reference(&reference, selection));
        Ok(Resolved { axes: draft.into_axes(), reference, guesses })
    }

    /// Whether the metadata, with these corrections, gives every voxel a place.
    pub(crate) fn is_usable(&self, selection: &Selection) -> bool {
        let has_size = |axis: &Axis| axis.kind != AxisKind::Space || axis.scale != 0.0;
        let strict = Selection { ignores_faults: false, ..selection.clone() };
        self.resolve(&strict).is_ok_and(|resolved| resolved.axes.iter().all(has_size))
    }

    fn check_system(&self, wanted: Option<&str>) -> Result<()> {
        let names = Vec::from_iter(self.reference.offered.iter().map(|system| system.name.as_str()));
        match wanted.filter(|wanted| !names.contains(wanted)) {
            None => Ok(()),
            Some(_) if names.is_empty() => bail!(Usage, "it has no named coordinate systems; leave out --coordinates"),
            Some(wanted) => {
                let names = text::join(names.iter().take(20), ", ");
                bail!(Usage, "it has no coordinate system '{wanted}'; --coordinates can be {names}")
            }
        }
    }

    /// Gives each axis the next of some letters. One that is said to be of another kind loses its coordinates.
    fn renamed(&self, letters: &str) -> Result<Vec<StatedAxis>> {
        let names: Vec<char> = letters.to_lowercase().chars().filter(|&letter| letter != ',').collect();
        let is_valid = |axis: usize| "tczyx".contains(names[axis]) && !names[..axis].contains(&names[axis]);
        ensure!(
            names.len() == self.axes.len() && (0..names.len()).all(is_valid),
            Usage,
            "--axes {letters} must name each of the {} axes with its own letter of t, c, z, y and x",
            self.axes.len()
        );
        let rename = |(axis, letter): (&StatedAxis, &char)| {
            let name = letter.to_string();
            let kind = kind_of_name(&name);
            let is_same_kind = axis.known_kind().is_none_or(|known| Some(known) == kind);
            let spacing = if is_same_kind { axis.spacing.clone() } else { Spacing::default() };
            StatedAxis { name: Some(name), kind, spacing, ..*axis }
        };
        Ok(self.axes.iter().zip(&names).map(rename).collect())
    }

    /// Names at once all the flags that are needed, so that following the advice is enough.
    fn check_faults(&self, draft: &Draft, selection: &Selection) -> Result<()> {
        let mut causes = Vec::new();
        let mut flags = Vec::new();
        if selection.axes.is_none()
            && let Some(cause) = &self.faults.axes
        {
            causes.push(cause.as_str());
            flags.push("--axes");
        }
        let lacks_step = draft.is_unreadable(|spacing| spacing.step);
        let lacks_origin = draft.is_unreadable(|spacing| spacing.origin) && selection.voxel_size.is_none();
        if lacks_step || lacks_origin {
            causes.extend(self.faults.coordinates.as_deref());
            flags.push(if lacks_step { "--voxel-size" } else { "--origin" });
        }
        if flags.is_empty() {
            return Ok(());
        }
        let other = self.faults.readable_system.as_ref().map(|name| format!(", or --coordinates {name}"));
        bail!(Input, "{}; pass {}{}", causes.join(", and "), flags.join(" and "), other.unwrap_or_default())
    }
}

/// Axes that are named, and whose coordinates may still have gaps.
struct Draft {
    stated: Vec<StatedAxis>,
    named: Vec<Axis>,
    /// Whether the geometry's list of spacings suits no set of the axes.
    has_unused_list: bool,
}

impl Draft {
    fn new(geometry: &Geometry, mut stated: Vec<StatedAxis>) -> Self {
        let listed = &geometry.listed;
        // A list for all the axes comes first, since a unit can tell an axis's kind.
        if listed.len() == stated.len() {
            stated.iter_mut().zip(listed).for_each(|(axis, spacing)| axis.spacing = spacing.clone());
        }
        let named = name_axes(&stated);
        let places_of =
            |kinds: &[AxisKind]| Vec::from_iter((0..named.len()).filter(|&at| kinds.contains(&named[at].kind)));
        let choices = [places_of(&[AxisKind::Space]), places_of(&[AxisKind::Space, AxisKind::Time])];
        let places = choices.into_iter().find(|places| places.len() == listed.len());
        let has_unused_list = places.is_none() && ![0, stated.len()].contains(&listed.len());
        for (place, spacing) in places.into_iter().flatten().zip(listed) {
            stated[place].spacing = spacing.clone();
        }
        for (axis, named) in stated.iter_mut().zip(&named) {
            if named.kind == AxisKind::Channel {
                axis.spacing = Spacing::default();
            } else if named.name == "z" && axis.spacing.step.is_none() && axis.spacing.unit.is_none() {
                axis.spacing = Spacing { origin: axis.spacing.origin, ..geometry.spare_z.clone() };
            }
            axis.spacing.unit = axis.spacing.unit.as_deref().and_then(unit_name);
        }
        Self { stated, named, has_unused_list }
    }

    /// The places of the spatial axes.
    fn spatial(&self) -> Vec<usize> {
        (0..self.named.len()).filter(|&place| self.named[place].kind == AxisKind::Space).collect()
    }

    /// The spatial ones of some lengths, which are given for all the axes or just for those.
    fn in_space(&self, lens: Vec<u64>) -> Option<Vec<u64>> {
        if lens.len() == self.named.len() {
            return Some(self.spatial().into_iter().map(|place| lens[place]).collect());
        }
        (lens.len() == self.spatial().len()).then_some(lens)
    }

    fn is_unreadable(&self, part: impl Fn(&Spacing) -> Option<f64>) -> bool {
        self.spatial()
            .into_iter()
            .any(|place| part(&self.stated[place].spacing).is_some_and(|number| !number.is_finite()))
    }

    fn correct(&mut self, selection: &Selection) -> Result<()> {
        let places = self.spatial();
        let count = places.len();
        let unit = selection.unit.as_deref().map(parse_unit).transpose()?;
        if let Some(sizes) = &selection.voxel_size {
            ensure!(
                [1, count].contains(&sizes.len()) && sizes.iter().all(|size| size.is_finite() && *size > 0.0),
                Usage,
                "--voxel-size needs one positive number for each of the {count} spatial axes, or one for all"
            );
        }
        if let Some(origin) = &selection.origin {
            ensure!(
                origin.len() == count && origin.iter().all(|number| number.is_finite()),
                Usage,
                "--origin needs one number for each of the {count} spatial axes"
            );
        }
        for (number, place) in places.into_iter().enumerate() {
            let spacing = &mut self.stated[place].spacing;
            if let Some(sizes) = &selection.voxel_size {
                spacing.step = Some(sizes[number % sizes.len()]);
                // With a new voxel size the unit describes that, and the origin stays where it was.
                if let Some((old_unit, unit)) = spacing.unit.as_deref().zip(unit) {
                    spacing.origin = spacing.origin.map(|at| units::convert(at, old_unit, unit, 1).unwrap_or(at));
                }
            }
            if let Some(unit) = unit {
                spacing.unit = Some(unit.to_owned());
            }
            if let Some(origin) = &selection.origin {
                spacing.origin = Some(origin[number]);
            }
        }
        Ok(())
    }

    fn guess_of_axes(&self) -> Option<Guess> {
        let is_guessed = |axis: &StatedAxis| axis.known_kind().is_none();
        // Two axes can only be spatial.
        if self.stated.len() <= 2 || !self.stated.iter().any(is_guessed) {
            return None;
        }
        let kinds = self.named.iter().map(|axis| match (kind_of_name(&axis.name), axis.kind) {
            (Some(_), _) => axis.name.clone(),
            (None, kind) => format!("{} ({})", axis.name, format!("{kind:?}").to_lowercase()),
        });
        let what = format!("the axes are taken as {}", text::join(kinds, ", "));
        let is_short = |axis: &StatedAxis| axis.len <= MOST_LIKELY_CHANNELS;
        // In an example of a few voxels, a short last axis is no sign of anything.
        let is_tiny = self.stated.iter().all(is_short);
        let last = self.stated.last().filter(|last| is_guessed(last) && is_short(last) && !is_tiny);
        Some(match last {
            Some(last) => {
                Guess::doubtful(format!("{what}, but the last has {} and may be channels", last.len), "--axes")
            }
            None => Guess::likely(what, "--axes"),
        })
    }

    fn guesses_of_coordinates(&self, geometry: &Geometry, selection: &Selection) -> Vec<Guess> {
        let mut guesses = Vec::new();
        let is_sized = selection.voxel_size.is_some();
        let unsuited = self.has_unused_list.then_some("the voxel size in its attributes does not suit its axes");
        let unused = geometry.faults.unused_size.as_deref().filter(|_| geometry.convention.is_none());
        if let Some(cause) = unsuited.or(unused).filter(|_| !is_sized) {
            guesses.push(Guess::doubtful(format!("{cause}, so sizes are in voxels"), "--voxel-size"));
        }
        let unstated = self.unstated_steps();
        if !unstated.is_empty() && !is_sized {
            let what = format!("it states no step along {}, so that is 1", unstated.join(" and "));
            guesses.push(Guess::doubtful(what, "--voxel-size"));
        }
        for place in self.spatial().into_iter().filter(|&place| self.stated[place].is_uneven && !is_sized) {
            let what =
                format!("its coordinates along {} are not evenly spaced, so they are not used", self.named[place].name);
            guesses.push(Guess::doubtful(what, "--voxel-size"));
        }
        if is_sized && self.is_unreadable(|spacing| spacing.origin) {
            guesses.push(Guess::doubtful("its origin cannot be read, so that is 0".to_owned(), "--origin"));
        }
        let units = Vec::from_iter(self.spatial().into_iter().filter_map(|at| self.stated[at].spacing.unit.as_deref()));
        if let Some(&common) = units.last()
            && let Some(other) = units.iter().find(|unit| units::convert(1.0, unit, common, 1).is_none())
        {
            guesses.push(Guess::doubtful(format!("the unit {other} of one axis is taken as {common}"), "--unit"));
        }
        guesses
    }

    /// The spatial axes without a step, where sizes are not just in voxels.
    fn unstated_steps(&self) -> Vec<&str> {
        let spacing = |place: &usize| &self.stated[*place].spacing;
        let places = self.spatial();
        let has_unit = places.iter().any(|place| spacing(place).unit.is_some());
        let has_size = places.iter().any(|place| spacing(place).step.is_some_and(|step| step != 1.0));
        // A format that demands a scale has 1 for an unknown one, and then no unit.
        let is_placeholder = |spacing: &Spacing| has_unit && spacing.unit.is_none() && spacing.step == Some(1.0);
        let unstated = places.iter().filter(|place| spacing(place).step.is_none() || is_placeholder(spacing(place)));
        unstated.filter(|_| has_unit || has_size).map(|&place| self.named[place].name.as_str()).collect()
    }

    fn into_axes(self) -> Vec<Axis> {
        let known = |number: Option<f64>| number.filter(|number| number.is_finite());
        let complete = |(named, stated): (Axis, StatedAxis)| Axis {
            scale: known(stated.spacing.step).unwrap_or(1.0),
            origin: known(stated.spacing.origin).unwrap_or(0.0),
            unit: stated.spacing.unit,
            ..named
        };
        self.named.into_iter().zip(self.stated).map(complete).collect()
    }
}

fn parse_unit(spelling: &str) -> Result<&'static str> {
    let unit = units::length_name(spelling);
    unit.ok_or_else(|| error!(Usage, "--unit {spelling} is not a unit of length; use nm, um, mm or m"))
}

fn guess_of_reference(reference: &Reference, selection: &Selection) -> Option<Guess> {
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
