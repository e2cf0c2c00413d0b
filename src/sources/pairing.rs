//! Two volumes of labels on one grid: that of the one with the smaller voxels.

use super::aligned::Overlay;
use super::resampled::Resampled;
use super::runs::SharedRuns;
use super::second_labels::SecondLabels;
use segtools_blockwise::Resources;
use segtools_grid::{DataType, Region, Space};
use segtools_volume::{AxisMap, Lattice};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One of two volumes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Side {
    First,
    Second,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::First, Self::Second];

    /// Puts what is given for the first and the second volume in the order of this one and the other, or back.
    #[inline]
    pub fn leading<T>(self, [first, second]: [T; 2]) -> [T; 2] {
        if self == Self::First { [first, second] } else { [second, first] }
    }
}

/// How a second volume of labels goes with a first.
pub(crate) struct Pairing<'a> {
    /// The second, on the first's grid.
    pub overlay: Arc<Overlay<'a>>,
    first_space: Space,
    /// The second's own grid.
    pub lattice: Lattice,
    /// The volume whose grid the two are compared on. It is the first if their voxels are as large.
    pub finer: Side,
    /// Whether the first is a crop, which then limits the second too.
    pub is_cropped: bool,
}

/// The volume whose grid is not used, on its own.
pub(crate) struct Coarser<'a> {
    pub side: Side,
    pub labels: SharedRuns<'a>,
    /// Where the voxels of the grid that is used lie in it.
    pub from_grid: [AxisMap; 3],
}

impl<'a> Pairing<'a> {
    pub fn new(overlay: Arc<Overlay<'a>>, first_space: &Space) -> Self {
        let is_cropped = overlay.spec.alignment.first.is_cropped();
        let lattice = overlay.aligned.own_lattice(first_space, is_cropped);
        let finer = if lattice.is_finer(first_space.shape()) { Side::Second } else { Side::First };
        Self { overlay, first_space: first_space.clone(), lattice, finer, is_cropped }
    }

    /// The grid that the two are compared on.
    pub fn space(&self) -> &Space {
        if self.finer == Side::First { &self.first_space } else { &self.lattice.space }
    }

    /// The part of each frame of that grid which both cover.
    pub fn shared(&self) -> Region {
        match self.finer {
            Side::First => self.overlay.aligned.covered(&Region::whole([0, 0], self.first_space.shape())),
            Side::Second => self.lattice.covered(self.first_space.shape()),
        }
    }

    /// Whether their ends meet along every axis, to within the larger voxel.
    pub fn have_one_extent(&self) -> bool {
        self.lattice.has_extent_of(self.first_space.shape())
    }

    /// The type of the second's ids.
    pub fn second_dtype(&self) -> DataType {
        self.second_on_first_grid().dtype()
    }

    pub fn second_on_first_grid(&self) -> SecondLabels<'a> {
        SecondLabels { overlay: self.overlay.clone(), space: self.first_space.clone() }
    }

    pub fn second_on_own_grid(&self) -> SecondLabels<'a> {
        SecondLabels { overlay: self.overlay.on(&self.lattice), space: self.lattice.space.clone() }
    }

    /// Both on the grid that they are compared on.
    pub fn sides(&self, first: SharedRuns<'a>, resources: Resources) -> [SharedRuns<'a>; 2] {
        match self.finer {
            Side::First => [first, Arc::new(self.second_on_first_grid())],
            Side::Second => {
                [Arc::new(Resampled::new(first, self.lattice.clone(), resources)), Arc::new(self.second_on_own_grid())]
            }
        }
    }

    /// Another second volume, on that grid.
    pub fn on_grid(&self, other: &Arc<Overlay<'a>>) -> Arc<Overlay<'a>> {
        if self.finer == Side::First { other.clone() } else { other.on(&self.lattice) }
    }

    /// Where the first's voxels lie on the second's own grid.
    pub fn to_second(&self) -> [AxisMap; 3] {
        self.lattice.to_first.map(|map| map.inverse())
    }

    pub fn coarser(&self, first: SharedRuns<'a>) -> Coarser<'a> {
        match self.finer {
            Side::First => {
                Coarser { side: Side::Second, labels: Arc::new(self.second_on_own_grid()), from_grid: self.to_second() }
            }
            Side::Second => Coarser { side: Side::First, labels: first, from_grid: self.lattice.to_first },
        }
    }
}
