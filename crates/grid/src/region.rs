//! Boxes of voxels, and regular grids of them.

use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// A position or a size along `[z, y, x]`.
pub type Index = [u64; 3];

/// A `[time, channel]` position.
pub type Frame = [u64; 2];

/// A box of voxels in one frame. The end is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The frame that holds the box.
    pub frame: Frame,
    /// The first voxel.
    pub start: Index,
    /// One past the last voxel.
    pub end: Index,
}

impl Region {
    /// The whole of a frame.
    pub fn whole(frame: Frame, shape: Index) -> Self {
        Self { frame, start: [0; 3], end: shape }
    }

    /// The extent along each axis.
    pub fn shape(&self) -> Index {
        from_fn(|axis| self.end[axis].saturating_sub(self.start[axis]))
    }

    /// The extent along each axis, for a box that is held in memory.
    pub fn dims(&self) -> [usize; 3] {
        self.shape().map(|extent| extent as usize)
    }

    /// The number of voxels.
    pub fn voxels(&self) -> u64 {
        self.shape().iter().product()
    }

    /// The part that `other` covers too, which may be empty.
    pub fn intersect(&self, other: &Self) -> Self {
        let start = from_fn(|axis| self.start[axis].max(other.start[axis]));
        let end = from_fn(|axis| self.end[axis].min(other.end[axis]));
        Self { frame: self.frame, start, end }
    }

    /// Where this box starts, counted from the start of `outer`.
    pub fn offset_in(&self, outer: &Self) -> [usize; 3] {
        from_fn(|axis| (self.start[axis] - outer.start[axis]) as usize)
    }

    /// The box with another range along one axis.
    pub fn with(mut self, axis: usize, start: u64, end: u64) -> Self {
        self.start[axis] = start;
        self.end[axis] = end;
        self
    }

    /// The positions of the cells of shape `cell` that the box touches, as a box.
    pub fn cells(&self, cell: Index) -> Self {
        if self.voxels() == 0 {
            return Self::whole(self.frame, [0; 3]);
        }
        let start = from_fn(|axis| self.start[axis] / cell[axis]);
        let end = from_fn(|axis| self.end[axis].div_ceil(cell[axis]));
        Self { frame: self.frame, start, end }
    }

    /// Every position in the box, in C order.
    pub fn positions(self) -> impl Iterator<Item = Index> {
        let along = move |axis: usize| self.start[axis]..self.end[axis];
        along(0).flat_map(move |z| along(1).flat_map(move |y| along(2).map(move |x| [z, y, x])))
    }

    /// The position that has a number in that order.
    pub fn position(&self, number: u64) -> Index {
        let [_, height, width] = self.shape();
        let offsets = [number / width / height, number / width % height, number % width];
        from_fn(|axis| self.start[axis] + offsets[axis])
    }

    /// The box cut at every multiple of `cell`, in C order.
    pub fn tiles(self, cell: Index) -> impl Iterator<Item = Self> {
        self.cells(cell).positions().map(move |position| Self::cell(self.frame, position, cell).intersect(&self))
    }

    /// The uncropped cell of shape `cell` at a grid position.
    pub fn cell(frame: Frame, position: Index, cell: Index) -> Self {
        let start = from_fn(|axis| position[axis] * cell[axis]);
        Self { frame, start, end: from_fn(|axis| start[axis].saturating_add(cell[axis])) }
    }
}

/// A volume cut into equal cells, numbered in the C order of time, channel, z, y and x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    /// The number of time points and channels.
    pub frames: Frame,
    /// The size of a frame.
    pub shape: Index,
    /// The size of a cell. The last along an axis may be cut short.
    pub cell: Index,
}

impl Grid {
    /// The number of cells along each spatial axis.
    pub fn counts(&self) -> Index {
        from_fn(|axis| self.shape[axis].div_ceil(self.cell[axis]))
    }

    /// The number of cells in all frames.
    pub fn count(&self) -> u64 {
        self.counts().iter().chain(&self.frames).product()
    }

    /// The number of voxels in a cell that is not cut short.
    pub fn cell_voxels(&self) -> u64 {
        (0..3).map(|axis| self.cell[axis].min(self.shape[axis])).product()
    }

    /// The runs that memory is planned for in a cell: one at every eighth voxel.
    pub fn planned_runs(&self) -> u64 {
        self.cell_voxels().div_ceil(8)
    }

    /// A cell's number.
    pub fn number(&self, frame: Frame, position: Index) -> u64 {
        let counts = self.counts();
        (0..3).fold(frame[0] * self.frames[1] + frame[1], |number, axis| number * counts[axis] + position[axis])
    }

    /// The frame and grid position of a cell.
    pub fn locate(&self, mut number: u64) -> (Frame, Index) {
        let counts = self.counts();
        let mut position = [0; 3];
        for axis in (0..3).rev() {
            position[axis] = number % counts[axis];
            number /= counts[axis];
        }
        ([number / self.frames[1], number % self.frames[1]], position)
    }

    /// The voxels of a cell that lie in the volume.
    pub fn region(&self, number: u64) -> Region {
        let (frame, position) = self.locate(number);
        Region::cell(frame, position, self.cell).intersect(&Region::whole(frame, self.shape))
    }

    /// The numbers of the cells that a box touches, ascending.
    pub fn touching(self, region: &Region) -> impl Iterator<Item = u64> + use<> {
        let frame = region.frame;
        region.cells(self.cell).positions().map(move |position| self.number(frame, position))
    }

    /// The cell one `step` away, if there is one.
    pub fn neighbour(&self, number: u64, step: [i64; 3]) -> Option<u64> {
        let (frame, mut position) = self.locate(number);
        let counts = self.counts();
        for axis in 0..3 {
            position[axis] = position[axis].checked_add_signed(step[axis]).filter(|&moved| moved < counts[axis])?;
        }
        Some(self.number(frame, position))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_cover_the_volume_once() {
        let grid = Grid { frames: [2, 3], shape: [5, 4, 7], cell: [2, 4, 3] };
        assert_eq!((0..grid.count()).map(|number| grid.region(number).voxels()).sum::<u64>(), 6 * 5 * 4 * 7);
        for number in 0..grid.count() {
            assert_eq!(grid.touching(&grid.region(number)).collect::<Vec<_>>(), [number]);
        }
        assert_eq!(grid.neighbour(0, [1, 0, 1]), Some(4));
        assert_eq!(grid.neighbour(2, [0, 0, 1]), None);
    }
}
