//! A second volume's voxels as a grid of their own, on which the first can be seen.

use super::{Aligned, AxisMap, covered_part};
use segtools_grid::{Index, Region, Space};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Voxels whose sizes differ by less than this part are as large.
const SIZE_TOLERANCE: f64 = 1e-9;

/// A grid of voxels over a first volume. It has that one's frames, and the names and units of its axes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lattice {
    /// Its axes.
    pub space: Space,
    /// Where its voxels lie in the first volume.
    pub to_first: [AxisMap; 3],
}

impl Lattice {
    /// Its voxels whose nearest are in the first volume, which has this shape.
    pub fn covered(&self, first: Index) -> Region {
        covered_part(&self.to_first, self.space.shape(), first)
    }

    /// Whether its ends meet those of the first volume along every axis, to within the larger voxel.
    pub fn has_extent_of(&self, first: Index) -> bool {
        (0..3).all(|axis| self.to_first[axis].joins_ends(self.space.shape()[axis], first[axis]))
    }

    /// Whether its voxels are smaller than those of the first volume, and any lie in that.
    pub fn is_finer(&self, first: Index) -> bool {
        let size: f64 = self.to_first.iter().map(|map| map.scale().abs()).product();
        size < 1.0 - SIZE_TOLERANCE && self.covered(first).voxels() > 0
    }
}

impl Aligned<'_> {
    /// Its own voxels: all of them, or with `is_cropped` those in the first volume, which has the axes `first`.
    pub fn own_lattice(&self, first: &Space, is_cropped: bool) -> Lattice {
        let mut lattice = Lattice { space: first.clone(), to_first: [AxisMap::SAME; 3] };
        // Along an axis that it lacks, it is repeated for each of the first's voxels.
        for (place, own) in self.volume.space.spatial().filter(|&(place, _)| self.maps[place].scale() != 0.0) {
            let back = self.maps[place].inverse();
            let inside = back.covered(own.len, first.shape()[place]);
            let kept = if is_cropped && !inside.is_empty() { inside } else { 0..own.len };
            let back = back.starting_at(kept.start);
            lattice.to_first[place] = back;
            lattice.space.edit(place + 2, |axis| {
                let scale = axis.scale * back.scale();
                axis.len = kept.end - kept.start;
                axis.origin += axis.scale * back.position_of(0.0);
                // The number as it is stated has been through no rounding.
                axis.scale = if (scale / own.scale - 1.0).abs() < SIZE_TOLERANCE { own.scale } else { scale };
            });
        }
        lattice
    }

    /// The same volume, read by the regions of a lattice.
    pub fn on(&self, lattice: &Lattice) -> Self {
        let maps = from_fn(|axis| lattice.to_first[axis].then(&self.maps[axis]));
        let first_shape = lattice.space.shape();
        Self {
            volume: self.volume.clone(),
            covered: covered_part(&maps, first_shape, self.volume.space.shape()),
            maps,
            guess: self.guess.clone(),
            first_shape,
            first_frame: self.first_frame,
        }
    }
}
