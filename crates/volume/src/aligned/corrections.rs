//! Which of the user's corrections to the first volume hold for a second too.

use super::{Align, EXTENT, Placement, cannot_align};
use crate::geometry::Guess;
use crate::{Selection, Volume};
use segtools_base::Result;
use segtools_grid::{Axis, Space, units};

/// How to open a second volume.
#[derive(Default)]
pub struct Corrections {
    /// What to ask of it.
    pub selection: Selection,
    /// What that assumes.
    pub guess: Option<Guess>,
}

impl Placement {
    /// Those of the user's corrections that hold for a second volume too, because its metadata agrees with that which
    /// they correct.
    ///
    /// # Errors
    /// If its geometry is needed and cannot be read, and they do not replace it.
    pub fn corrections_for(&self, second: &Volume, align: Align) -> Result<Corrections> {
        let Corrections { mut selection, guess } = self.shared_corrections(second);
        selection.coordinates = second.selection().coordinates.clone();
        let geometry = second.backing.geometry();
        if let Some(cause) = &geometry.faults.axes {
            selection.axes = self.asked().axes.clone().filter(|_| self.whole.axes().len() == geometry.axes.len());
            if selection.axes.is_none() {
                return Err(cannot_align(second, &format!("{cause}; `segtools convert` it with --axes")));
            }
        }
        if geometry.is_usable(&selection) {
            return Ok(Corrections { selection, guess: guess.filter(|_| align == Align::Physical) });
        }
        let cause = geometry
            .faults
            .coordinates
            .as_deref()
            .filter(|_| !geometry.stored_axes().iter().any(|axis| axis.scale == 0.0));
        let cause = cause.unwrap_or("its voxel size is 0");
        match align {
            Align::Extent => {
                Ok(Corrections { selection: Selection { ignores_faults: true, ..selection }, guess: None })
            }
            Align::Physical => Err(cannot_align(second, &format!("{cause}; {EXTENT}"))),
        }
    }

    fn shared_corrections(&self, second: &Volume) -> Corrections {
        let Ok(first) = Space::try_from(self.selected_from.0.clone()) else { return Corrections::default() };
        let Ok(stored) = Space::try_from(second.selected_from.0.clone()) else { return Corrections::default() };
        let saved = second.as_saved(&stored);
        let space = if saved.names() == first.names() { &saved } else { &stored };
        let is_unreadable = second.reference.is_unreadable;
        // Of two voxel sizes that cannot be read, only the shapes tell whether they are the same.
        if is_unreadable != self.reference.is_unreadable || is_unreadable && first.shape() != space.shape() {
            return Corrections::default();
        }
        if spatial_grid(&first) != spatial_grid(space) {
            return self.corrections_across_grids(&first, second);
        }
        let asked = self.asked();
        let mut selection = Selection::default();
        // Of another shape, it may be the transposed array that the names are given to match.
        let may_be_transposed = first.lens() != space.lens() && self.whole.ndim() == space.ndim();
        if first.names() == space.names() && !may_be_transposed {
            selection.axes = asked.axes.as_ref().map(|letters| reorder(letters, &first, &saved));
        }
        let has_coordinates = space.has_coordinates() || second.reference.is_placed || is_unreadable;
        if has_coordinates && selection.axes.is_some() == asked.axes.is_some() {
            selection.voxel_size = asked.voxel_size.clone();
            selection.unit = asked.unit.clone();
            selection.origin = asked.origin.clone();
        }
        Corrections { selection, guess: None }
    }

    /// Where one volume is a level or a crop of the other, a wrong size or unit is wrong in both. Correcting just the
    /// first would pull them apart. `first` has its axes as they are stored.
    fn corrections_across_grids(&self, first: &Space, second: &Volume) -> Corrections {
        let asked = self.asked();
        let flags = match (&asked.voxel_size, &asked.unit) {
            (Some(_), _) => "--voxel-size",
            (None, Some(_)) => "--unit",
            (None, None) => return Corrections::default(),
        };
        let had_place = self.reference.indexed_axes.is_empty() && (self.reference.is_placed || first.has_coordinates());
        // With `--origin`, the user says where the first lies, whatever the second says.
        if !had_place || !second.reference.is_physical(&second.space) || asked.origin.is_some() {
            return Corrections::default();
        }
        let pairs = Vec::from_iter(spatial_axes(first).zip(spatial_axes(&second.space)));
        let are_comparable =
            [&self.whole, &second.space].iter().all(|other| spatial_names(other) == spatial_names(first))
                && pairs.iter().all(|(ours, theirs)| ours.unit == theirs.unit);
        let is_system_s_unit = asked.voxel_size.is_none() && self.reference.is_placed && second.reference.is_placed;
        let is_crop = pairs.iter().all(|(ours, theirs)| ours.scale == theirs.scale);
        let is_level = pairs.iter().all(|(ours, theirs)| have_one_extent(ours, theirs));
        if !are_comparable || !(is_system_s_unit || is_crop || is_level) {
            let what = format!("{flags} corrects only the input, so this is aligned by its own coordinates");
            let guess = Guess { what, flag: Some(flags), is_doubtful: true };
            return Corrections { selection: Selection::default(), guess: Some(guess) };
        }
        let mut selection = Selection { unit: asked.unit.clone(), ..Selection::default() };
        if asked.voxel_size.is_some() {
            let corrected = pairs.iter().zip(spatial_axes(&self.whole));
            let moved = Vec::from_iter(corrected.map(|((before, theirs), after)| moved_along(theirs, before, after)));
            selection.voxel_size = Some(moved.iter().map(|axis| axis.scale.abs()).collect());
            selection.origin = Some(moved.iter().map(|axis| axis.origin).collect());
            selection.unit = selection.unit.or_else(|| self.sole_unit());
        }
        let what = format!("its coordinates agree with the input's, so {flags} corrects them alike");
        Corrections { selection, guess: Some(Guess { what, flag: None, is_doubtful: false }) }
    }

    /// The unit of all the corrected spatial axes, if they have one and the same.
    fn sole_unit(&self) -> Option<String> {
        let unit = self.whole.unit().and_then(units::length_name)?;
        spatial_axes(&self.whole).all(|axis| axis.unit.as_deref() == Some(unit)).then(|| unit.to_owned())
    }
}

/// Whether both ends of two axes meet, to within the larger voxel.
fn have_one_extent(one: &Axis, other: &Axis) -> bool {
    let edges = |axis: &Axis| [-0.5, axis.len as f64 - 0.5].map(|index| axis.origin + index * axis.scale);
    let tolerance = one.scale.abs().max(other.scale.abs());
    edges(one).into_iter().zip(edges(other)).all(|(ours, theirs)| (ours - theirs).abs() < tolerance)
}

/// An axis that keeps its place on another while that goes from `before` to `after`.
fn moved_along(axis: &Axis, before: &Axis, after: &Axis) -> Axis {
    let ratio = after.scale / before.scale;
    Axis { scale: axis.scale * ratio, origin: after.origin + (axis.origin - before.origin) * ratio, ..axis.clone() }
}

fn spatial_axes(space: &Space) -> impl Iterator<Item = &Axis> {
    space.spatial().map(|(_, axis)| axis)
}

fn spatial_names(space: &Space) -> Vec<&str> {
    spatial_axes(space).map(|axis| axis.name.as_str()).collect()
}

/// The spatial axes, without their lengths.
fn spatial_grid(space: &Space) -> Vec<Axis> {
    spatial_axes(space).map(|axis| Axis { len: 0, ..axis.clone() }).collect()
}

/// The letters that `--axes` gives for the axes of `from`, in the order that `to` has those in.
fn reorder(letters: &str, from: &Space, to: &Space) -> String {
    let names = from.names();
    let letter_of = |name| letters.replace(',', "").chars().nth(names.iter().position(|&other| other == name)?);
    if names == to.names() { letters.to_owned() } else { to.names().into_iter().filter_map(letter_of).collect() }
}

impl Volume<'_> {
    /// Its stored axes in the order that `--axes` names them in, which for a TIFF may be another.
    fn as_saved(&self, stored: &Space) -> Space {
        let order = self.image().map(|image| image.array.saved_order()).unwrap_or_default();
        let axes = Vec::from_iter(order.into_iter().map(|axis| stored.axes()[axis].clone()));
        Space::try_from(axes).unwrap_or_else(|_| stored.clone())
    }
}
