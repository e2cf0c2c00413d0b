//! What a block's record has of its six sides: the low and the high one across z, y and x.
//!
//! After the pieces come six sections for each volume, with its labels as faces, and then six for each channel, with
//! the voxels that the image has of that side.

use super::{ContactSearch, PIECES};
use segtools_grid::Region;

pub(super) const SIDES: usize = 6;

/// The side of a block across an axis.
pub(super) fn side(axis: usize, is_high: bool) -> usize {
    2 * axis + usize::from(is_high)
}

/// The voxels of a block on one of its sides.
pub(super) fn plane(block: &Region, side: usize) -> Region {
    let axis = side / 2;
    let index = if side % 2 == 1 { block.end[axis] - 1 } else { block.start[axis] };
    block.with(axis, index, index + 1)
}

impl ContactSearch<'_> {
    pub(super) fn section_of_labels(&self, volume: usize, side: usize) -> usize {
        PIECES + 1 + SIDES * volume + side
    }

    /// `channel` is its place among those that are measured.
    pub(super) fn section_of_image(&self, channel: usize, side: usize) -> usize {
        self.section_of_labels(self.volumes.len() + channel, side)
    }
}
