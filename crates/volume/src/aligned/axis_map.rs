//! Where the voxels of one volume lie in another, along one axis.

use segtools_grid::{Axis, units};
use std::ops::Range;

/// Positions this close to halfway between two voxels count as halfway, whatever rounding did to them.
const TIE_TOLERANCE: f64 = 1e-7;

/// Where the first volume's voxel `i` lies in the second: at `(i + offset) * scale + shift`.
#[derive(Clone, Copy, Debug)]
pub struct AxisMap {
    offset: u64,
    /// Negative where one of the two is flipped.
    scale: f64,
    shift: f64,
}

impl AxisMap {
    /// Along an axis that one of them lacks: every voxel lies at the second volume's only one.
    pub(super) fn constant(offset: u64) -> Self {
        Self { offset, scale: 0.0, shift: 0.0 }
    }

    /// By physical coordinates. `None` if the units cannot be converted.
    pub(super) fn by_coordinates(first: &Axis, second: &Axis, offset: u64) -> Option<Self> {
        let in_second_unit = |length: f64| match (&first.unit, &second.unit) {
            (Some(from), Some(to)) => units::convert(length, from, to, 1),
            _ => Some(length),
        };
        let scale = in_second_unit(first.scale)? / second.scale;
        let shift = (in_second_unit(first.origin)? - second.origin) / second.scale;
        Some(Self { offset, scale, shift })
    }

    /// So that the outer edges of the two axes meet.
    pub(super) fn stretched(first: &Axis, second: &Axis, offset: u64) -> Self {
        let scale = second.len as f64 / first.len as f64;
        Self { offset, scale, shift: (scale - 1.0) / 2.0 }
    }

    /// The position of a voxel's centre, in the second volume's voxels.
    fn position(&self, index: u64) -> f64 {
        (index + self.offset) as f64 * self.scale + self.shift
    }

    /// The same, but exactly a voxel's centre where only rounding sets it apart from one.
    pub fn snapped_position(&self, index: u64) -> f64 {
        let position = self.position(index);
        if (position - position.round()).abs() < TIE_TOLERANCE { position.round() } else { position }
    }

    /// The nearest voxel, ties upward. It may lie outside.
    pub fn nearest(&self, index: u64) -> i64 {
        (self.position(index) + (0.5 + TIE_TOLERANCE)).floor() as i64
    }

    /// Whether the next voxel of the first volume is the next of the second.
    pub(super) fn is_in_step(&self) -> bool {
        self.scale == 1.0
    }

    /// The second volume's voxels that are nearest to some of the first's, which it covers.
    pub(super) fn footprint(&self, indices: Range<u64>) -> Range<u64> {
        let first = self.nearest(indices.start) as u64;
        let last = self.nearest(indices.end - 1) as u64;
        first.min(last)..first.max(last) + 1
    }

    /// Those of `len` voxels whose nearest is among the `second_len` of the second volume.
    pub(super) fn covered(&self, len: u64, second_len: u64) -> Range<u64> {
        let end = second_len as i64;
        if self.scale < 0.0 {
            self.first_where(len, |nearest| nearest < end)..self.first_where(len, |nearest| nearest < 0)
        } else {
            self.first_where(len, |nearest| nearest >= 0)..self.first_where(len, |nearest| nearest >= end)
        }
    }

    /// The first of `len` voxels whose nearest passes a test, as those of all later ones do.
    fn first_where(&self, len: u64, passes: impl Fn(i64) -> bool) -> u64 {
        let mut range = 0..len;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if passes(self.nearest(middle)) { range.end = middle } else { range.start = middle + 1 }
        }
        range.start
    }
}
