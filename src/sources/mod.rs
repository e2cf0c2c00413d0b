//! Volumes that can be read a box at a time, as voxels or as runs of labels.
//!
//! Sources compose: one reads from another, with nothing stored between. Each has a *spec*, from which a worker
//! rebuilds it. Specs are stored in work folders and name their stages, so their JSON must never change.

pub(crate) mod aligned;
pub(crate) mod assembly;
pub(crate) mod cast;
pub(crate) mod confined;
pub(crate) mod correction;
pub(crate) mod distance;
pub(crate) mod downsample;
pub(crate) mod gaps;
pub(crate) mod halo;
pub(crate) mod id_map;
pub(crate) mod mask;
pub(crate) mod morphology;
pub(crate) mod pairing;
pub(crate) mod rebuild;
pub(crate) mod recorded;
pub(crate) mod resampled;
pub(crate) mod runs;
pub(crate) mod second_labels;
pub(crate) mod shapes;
pub(crate) mod sorted_rows;
pub(crate) mod surroundings;
pub(crate) mod threshold;
pub(crate) mod volume;
pub(crate) mod voxels;
pub(crate) mod window;

use segtools_grid::Index;
use segtools_volume::AxisMap;
use std::array::from_fn;

/// How a source's data lies together, which decides the shape and order of blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Locality {
    /// The smallest box worth reading.
    pub unit: Index,
    /// The time points and channels that are stored together.
    pub frames: [u64; 2],
    /// Blocks within one cell of this shape share data, and so are best done one after another.
    pub group: Index,
    /// How many units stay in memory for other blocks.
    pub shared_units: u64,
    /// How far beyond a box is read to compute it.
    pub halo: Index,
}

impl Locality {
    /// Units that have nothing to do with one another.
    pub fn of_units(unit: Index) -> Self {
        Self { unit, frames: [1, 1], group: unit, shared_units: 0, halo: [0; 3] }
    }

    /// The same where the data lies together in boxes of another volume, which a grid lies over by these maps.
    pub fn sharing(self, boxes: Index, to_other: &[AxisMap; 3]) -> Self {
        // Along an axis that the other lacks, all blocks share it.
        Self {
            group: from_fn(|axis| ((boxes[axis] as f64 / to_other[axis].scale().abs()).round() as u64).max(1)),
            ..self
        }
    }

    /// The same for blocks that are read from another source too.
    pub fn beside(self, other: Self) -> Self {
        Self {
            group: from_fn(|axis| self.group[axis].max(other.group[axis])),
            frames: from_fn(|slot| self.frames[slot].max(other.frames[slot])),
            ..self
        }
    }
}
