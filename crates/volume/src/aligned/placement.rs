//! What a second volume needs to know of the first: where that lies, and what the user has corrected of it.

use super::{Align, cannot_align};
use crate::geometry::{Reference, System};
use crate::{Selection, Volume};
use segtools_base::Result;
use segtools_grid::{Axis, Index, Space};
use serde::{Deserialize, Serialize};

/// Where a selected part lies in its whole volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub(super) whole: Space,
    /// Where the part starts in time, channel, z, y and x.
    pub(super) offset: [u64; 5],
    pub(super) shape: Index,
    /// The axes as they are stored, and what was asked of them.
    selected_from: (Vec<Axis>, Selection),
    #[serde(default, skip_serializing_if = "Reference::is_default")]
    pub(super) reference: Reference,
}

impl Placement {
    /// What the coordinates of an output count from, if it has the selected part's.
    pub fn reference_of_output(&self) -> Reference {
        let (_, asked) = &self.selected_from;
        let is_moved = asked.voxel_size.is_some() || asked.origin.is_some();
        let is_plain_crop = !self.reference.is_physical(&self.whole) && self.offset[2..] != [0; 3];
        let whole_shape = || self.whole.spatial().map(|(_, axis)| axis.len).collect();
        Reference {
            system: self.reference.system.clone().filter(|_| self.reference.is_placed && !is_moved),
            index_shape: self.reference.index_shape.clone().or_else(|| is_plain_crop.then(whole_shape)),
            ..Reference::default()
        }
    }

    /// The name that a second volume has for this one's coordinate system, unless that is its first anyway.
    ///
    /// # Errors
    /// If it cannot be placed in that system, and its own is known to be another.
    pub fn system_for(&self, second: &Volume, align: Align) -> Result<Option<String>> {
        let theirs = &second.reference;
        let counterpart = |ours: &System| {
            let linked = theirs.offered.iter().find(|system| system.id == ours.id);
            linked.or_else(|| theirs.offered.iter().find(|system| system.name == ours.name))
        };
        let (Some(ours), Some(their_first)) = (&self.reference.system, &theirs.system) else { return Ok(None) };
        if let Some(found) = counterpart(ours) {
            return Ok(Some(found.name.clone()).filter(|_| theirs.offered.len() > 1 && align == Align::Physical));
        }
        let shared = self.reference.offered.iter().find(|system| counterpart(system).is_some());
        let remedy = match shared {
            _ if align == Align::Extent => return Ok(None),
            Some(shared) => format!("pass --coordinates {}, which both have", shared.name),
            None if self.reference.is_placed && theirs.is_placed => EXTENT.to_owned(),
            None => return Ok(None),
        };
        let cause = format!("it is in the coordinate system {}, and the input in {}", their_first.name, ours.name);
        Err(cannot_align(second, &format!("{cause}; {remedy}")))
    }

    /// Those of the user's corrections that hold for a second volume too, because its metadata says the same as that
    /// which they correct.
    ///
    /// # Errors
    /// If its geometry is needed and cannot be read, and they do not replace it.
    pub fn corrections_for(&self, second: &Volume, align: Align) -> Result<Selection> {
        let mut corrections = self.shared_corrections(second);
        corrections.coordinates = second.selection().coordinates.clone();
        let geometry = second.backing.geometry();
        let (_, asked) = &self.selected_from;
        if let Some(cause) = &geometry.faults.axes {
            corrections.axes = asked.axes.clone().filter(|_| self.whole.axes().len() == geometry.axes.len());
            if corrections.axes.is_none() {
                return Err(cannot_align(second, &format!("{cause}; `segtools convert` it with --axes")));
            }
        }
        if geometry.is_usable(&corrections) {
            return Ok(corrections);
        }
        let cause = geometry
            .faults
            .coordinates
            .as_deref()
            .filter(|_| !geometry.stored_axes().iter().any(|axis| axis.scale == 0.0));
        let cause = cause.unwrap_or("its voxel size is 0");
        match align {
            Align::Extent => Ok(Selection { ignores_faults: true, ..corrections }),
            Align::Physical => Err(cannot_align(second, &format!("{cause}; {EXTENT}"))),
        }
    }

    fn shared_corrections(&self, second: &Volume) -> Selection {
        let (stored_axes, asked) = &self.selected_from;
        let mut corrections = Selection::default();
        let Ok(first) = Space::try_from(stored_axes.clone()) else { return corrections };
        let Ok(stored) = Space::try_from(second.selected_from.0.clone()) else { return corrections };
        let saved = second.as_saved(&stored);
        let space = if axis_names(&saved) == axis_names(&first) { &saved } else { &stored };
        let is_unreadable = second.reference.is_unreadable;
        // Of two voxel sizes that cannot be read, only the shapes tell whether they are the same.
        let is_alike =
            is_unreadable == self.reference.is_unreadable && (!is_unreadable || first.shape() == space.shape());
        if spatial_grid(&first) != spatial_grid(space) || !is_alike {
            return corrections;
        }
        // Of another shape, it may be the transposed array that the names are given to match.
        let may_be_transposed = first.lens() != space.lens() && self.whole.ndim() == space.ndim();
        if axis_names(&first) == axis_names(space) && !may_be_transposed {
            corrections.axes = asked.axes.as_ref().map(|letters| reorder(letters, &first, &saved));
        }
        let has_coordinates = space.has_coordinates() || second.reference.is_placed || is_unreadable;
        if has_coordinates && corrections.axes.is_some() == asked.axes.is_some() {
            corrections.voxel_size = asked.voxel_size.clone();
            corrections.unit = asked.unit.clone();
            corrections.origin = asked.origin.clone();
        }
        corrections
    }
}

const EXTENT: &str = "if they show the same region, pass --align extent";

/// The spatial axes, without their lengths.
fn spatial_grid(space: &Space) -> Vec<Axis> {
    space.spatial().map(|(_, axis)| Axis { len: 0, ..axis.clone() }).collect()
}

fn axis_names(space: &Space) -> Vec<&str> {
    space.axes().iter().map(|axis| axis.name.as_str()).collect()
}

/// The letters that `--axes` gives for the axes of `from`, in the order that `to` has those in.
fn reorder(letters: &str, from: &Space, to: &Space) -> String {
    let names = axis_names(from);
    let letter_of = |name| letters.replace(',', "").chars().nth(names.iter().position(|&other| other == name)?);
    if names == axis_names(to) {
        letters.to_owned()
    } else {
        axis_names(to).into_iter().filter_map(letter_of).collect()
    }
}

impl Volume<'_> {
    /// Its stored axes in the order that `--axes` names them in, which for a TIFF may be another.
    fn as_saved(&self, stored: &Space) -> Space {
        let order = self.image().map(|image| image.array.saved_order()).unwrap_or_default();
        let axes = Vec::from_iter(order.into_iter().map(|axis| stored.axes()[axis].clone()));
        Space::try_from(axes).unwrap_or_else(|_| stored.clone())
    }

    /// What aligning another volume with this one needs to know.
    pub fn placement(&self) -> Placement {
        Placement {
            whole: self.uncropped.clone(),
            offset: self.offset,
            shape: self.space.shape(),
            selected_from: self.selected_from.clone(),
            reference: self.reference.clone(),
        }
    }
}
