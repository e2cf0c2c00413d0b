//! An array's axes and physical coordinates.

use crate::{Frame, Grid, Index, Region, units};
use segtools_base::{Result, ensure, error};
use serde::{Deserialize, Serialize};

/// What an axis measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum AxisKind {
    Time,
    Channel,
    Space,
}

/// One axis of an array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// Its name, such as `z`.
    pub name: String,
    /// What it measures.
    pub kind: AxisKind,
    /// The number of voxels.
    pub len: u64,
    /// The step from one voxel to the next. It is negative along a flipped axis.
    pub scale: f64,
    /// The coordinate of the first voxel's centre.
    pub origin: f64,
    /// The unit of `scale` and `origin`.
    pub unit: Option<String>,
}

impl Axis {
    /// An axis without coordinates.
    pub fn new(name: &str, kind: AxisKind, len: u64) -> Self {
        Self { name: name.to_owned(), kind, len, scale: 1.0, origin: 0.0, unit: None }
    }
}

/// The axes of a volume, in the array's own order: two or three in space, and at most one each of time and channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Axis>", into = "Vec<Axis>")]
pub struct Space {
    axes: Vec<Axis>,
    /// The array axis behind each of time, channel, z, y and x.
    slots: [Option<usize>; 5],
}

impl TryFrom<Vec<Axis>> for Space {
    type Error = segtools_base::Error;

    fn try_from(axes: Vec<Axis>) -> Result<Self> {
        let of_kind = |kind| (0..axes.len()).filter(|&axis| axes[axis].kind == kind).collect::<Vec<_>>();
        let [time, channel, space] = [AxisKind::Time, AxisKind::Channel, AxisKind::Space].map(of_kind);
        let names = axes.iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>();
        ensure!(
            (2..=3).contains(&space.len()) && time.len() <= 1 && channel.len() <= 1,
            Input,
            "the axes are [{}], but a volume has 2 or 3 spatial axes and at most one each of time and channel; \
             if they are misnamed, pass --axes",
            names.join(", ")
        );
        let repeated = (1..names.len()).any(|axis| names[..axis].contains(&names[axis]));
        ensure!(!repeated, Input, "the axes [{}] repeat a name; pass --axes", names.join(", "));
        let voxels = axes.iter().try_fold(1_u64, |product, axis| product.checked_mul(axis.len.max(1)));
        ensure!(voxels.is_some_and(|count| count <= Self::MAX_VOXELS), Input, "the shape has more than 2^62 voxels");
        let mut slots = [time.first().copied(), channel.first().copied(), None, None, None];
        for (slot, &axis) in slots[5 - space.len()..].iter_mut().zip(&space) {
            *slot = Some(axis);
        }
        Ok(Self { axes, slots })
    }
}

impl From<Space> for Vec<Axis> {
    fn from(space: Space) -> Self {
        space.axes
    }
}

impl Space {
    /// The most voxels in an array.
    pub const MAX_VOXELS: u64 = 1 << 62;

    /// The axes in the array's own order.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// Their names.
    pub fn names(&self) -> Vec<&str> {
        self.axes.iter().map(|axis| axis.name.as_str()).collect()
    }

    /// The axis behind slot 0 to 4: time, channel, z, y, x.
    pub fn slot(&self, slot: usize) -> Option<&Axis> {
        self.slots[slot].map(|axis| &self.axes[axis])
    }

    /// Changes the length or coordinates of the axis behind a slot, if there is one.
    pub fn edit(&mut self, slot: usize, change: impl FnOnce(&mut Axis)) {
        if let Some(axis) = self.slots[slot] {
            change(&mut self.axes[axis]);
        }
    }

    /// The same axes, with each spatial one in the slot where `other` has its namesake. Where the two share no name,
    /// they are matched in order. `None` if the names match only in part.
    pub fn with_slots_of(&self, other: &Self) -> Option<Self> {
        let namesake = |axis: &Axis| other.spatial().find(|(_, theirs)| theirs.name.eq_ignore_ascii_case(&axis.name));
        if self.spatial().all(|(_, axis)| namesake(axis).is_none()) {
            return Some(self.clone());
        }
        let mut slots = [self.slots[0], self.slots[1], None, None, None];
        for (place, axis) in self.spatial() {
            let new_place = match namesake(axis) {
                Some((theirs, _)) => theirs,
                // The axis that a 2D image lacks is z.
                None if other.ndim() < self.ndim() => 0,
                None => return None,
            };
            let slot = &mut slots[new_place + 2];
            if slot.is_some() {
                return None;
            }
            *slot = self.slots[place + 2];
        }
        Some(Self { axes: self.axes.clone(), slots })
    }

    /// The spatial axes, each with its place in `[z, y, x]`.
    pub fn spatial(&self) -> impl Iterator<Item = (usize, &Axis)> {
        (0..3).filter_map(|axis| Some((axis, self.slot(axis + 2)?)))
    }

    /// The number of spatial axes.
    pub fn ndim(&self) -> usize {
        self.spatial().count()
    }

    /// Sorts one value for each array axis into the five slots.
    pub fn to_slots<T: Copy>(&self, values: &[T], missing: T) -> [T; 5] {
        self.slots.map(|axis| axis.map_or(missing, |axis| values[axis]))
    }

    /// One value for each array axis, from those for time and channel and those for space.
    pub fn to_axes<T: Copy>(&self, [t, c]: [T; 2], [z, y, x]: [T; 3]) -> Vec<T> {
        let mut values = vec![x; self.axes.len()];
        for (axis, value) in self.slots.into_iter().zip([t, c, z, y, x]) {
            if let Some(axis) = axis {
                values[axis] = value;
            }
        }
        values
    }

    /// The length of each array axis.
    pub fn lens(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The number of time points and channels.
    pub fn frames(&self) -> Frame {
        [0, 1].map(|slot| self.slot(slot).map_or(1, |axis| axis.len))
    }

    /// The size of a frame.
    pub fn shape(&self) -> Index {
        [2, 3, 4].map(|slot| self.slot(slot).map_or(1, |axis| axis.len))
    }

    /// The volume cut into cells.
    pub fn grid(&self, cell: Index) -> Grid {
        Grid { frames: self.frames(), shape: self.shape(), cell }
    }

    /// Each frame as a whole, in order; none if the volume is empty.
    pub fn whole_frames(&self) -> impl Iterator<Item = Region> + use<> {
        let frames = self.grid(self.shape().map(|len| len.max(1)));
        (0..frames.count()).map(move |frame| frames.region(frame))
    }

    /// How far a step in each slot moves in the C order of the array's own axes.
    pub fn strides(&self) -> [u64; 5] {
        let lens = self.lens();
        let strides: Vec<u64> = (0..lens.len()).map(|axis| lens[axis + 1..].iter().product()).collect();
        self.to_slots(&strides, 0)
    }

    /// Whether there is any voxel size, origin or unit.
    pub fn has_coordinates(&self) -> bool {
        self.spatial().any(|(_, axis)| axis.scale != 1.0 || axis.origin != 0.0 || axis.unit.is_some())
    }

    /// The unit of measurements: that of the last spatial axis that has one.
    pub fn unit(&self) -> Option<&str> {
        self.spatial().filter_map(|(_, axis)| axis.unit.as_deref()).last()
    }

    /// The voxel size in [`Self::unit`]. It is 1 along the z of a 2D image.
    pub fn voxel_size(&self) -> [f64; 3] {
        self.steps().map(f64::abs)
    }

    /// The same, but negative along a flipped axis.
    pub fn steps(&self) -> [f64; 3] {
        self.in_common_unit(1.0, |axis| axis.scale)
    }

    /// The same axes in the order of OME-Zarr: time, channel, and then space.
    pub fn in_ome_order(&self) -> Self {
        let axes = Vec::from_iter((0..5).filter_map(|slot| self.slot(slot).cloned()));
        let mut places = 0..;
        Self { axes, slots: self.slots.map(|axis| axis.and_then(|_| places.next())) }
    }

    /// The voxel size along each spatial axis, of which a 2D image has two.
    pub fn spatial_voxel_size(&self) -> Vec<f64> {
        self.voxel_size()[3 - self.ndim()..].to_vec()
    }

    /// The same, unless sizes are in voxels.
    pub fn stated_voxel_size(&self) -> Option<Vec<f64>> {
        let is_stated = self.unit().is_some() || self.voxel_size() != [1.0; 3];
        is_stated.then(|| self.spatial_voxel_size())
    }

    /// The first voxel's centre in [`Self::unit`].
    pub fn origin(&self) -> [f64; 3] {
        self.in_common_unit(0.0, |axis| axis.origin)
    }

    fn in_common_unit(&self, missing: f64, value: impl Fn(&Axis) -> f64) -> [f64; 3] {
        [2, 3, 4].map(|slot| {
            let Some(axis) = self.slot(slot) else { return missing };
            let (Some(from), Some(to)) = (&axis.unit, self.unit()) else { return value(axis) };
            units::convert(value(axis), from, to, 1).unwrap_or(value(axis))
        })
    }

    /// Spreads an option's list, one value for each spatial axis, over `[z, y, x]`.
    ///
    /// # Errors
    /// If the list has another length.
    pub fn spatial_list<T: Copy>(&self, flag: &str, list: &[T], missing: T) -> Result<[T; 3]> {
        match (list, self.ndim()) {
            (&[z, y, x], 3) => Ok([z, y, x]),
            (&[y, x], 2) => Ok([missing, y, x]),
            _ => {
                let names = self.spatial().map(|(_, axis)| axis.name.as_str()).collect::<Vec<_>>().join(",");
                Err(error!(Usage, "{flag} needs one value for each spatial axis ({names}), but has {}", list.len()))
            }
        }
    }

    /// An option's shape, such as `--chunks`.
    ///
    /// # Errors
    /// If the list has another length, or holds a 0.
    pub fn spatial_shape(&self, flag: &str, list: &[u64]) -> Result<Index> {
        ensure!(!list.contains(&0), Usage, "{flag} holds a 0; every extent must be at least 1");
        self.spatial_list(flag, list, 1)
    }
}
