//! Where the voxels of one volume lie in another, along one axis.

use segtools_grid::{Axis, units};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Positions this close to halfway between two voxels count as halfway, whatever rounding did to them.
const TIE_TOLERANCE: f64 = 1e-7;
/// Scales this close to 1 differ from it only by rounding.
const SCALE_TOLERANCE: f64 = 1e-12;

/// Where the first volume's voxel `i` lies in the second: at `(i + offset) * scale + shift`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AxisMap {
    offset: u64,
    /// Negative where one of the two is flipped.
    scale: f64,
    shift: f64,
}

impl AxisMap {
    /// Each voxel lies at the one of the same index.
    pub(super) const SAME: Self = Self { offset: 0, scale: 1.0, shift: 0.0 };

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

    /// The way back, for a map that is not constant.
    pub fn inverse(&self) -> Self {
        Self { offset: 0, scale: 1.0 / self.scale, shift: -self.shift / self.scale - self.offset as f64 }
    }

    /// The same for a first volume that begins at this one's voxel `start`.
    pub(super) fn starting_at(self, start: u64) -> Self {
        Self { offset: self.offset + start, ..self }
    }

    /// This map, and then another.
    pub fn then(&self, next: &Self) -> Self {
        let scale = self.scale * next.scale;
        let scale = if (scale - 1.0).abs() < SCALE_TOLERANCE { 1.0 } else { scale };
        Self { offset: self.offset, scale, shift: next.position_of(self.shift) }
    }

    /// How far a step in the first volume moves in the second. It is 0 along an axis that one of them lacks.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The position of a voxel's centre, in the second volume's voxels.
    fn position(&self, index: u64) -> f64 {
        self.position_of(index as f64)
    }

    /// The same for any position.
    pub fn position_of(&self, position: f64) -> f64 {
        (position + self.offset as f64) * self.scale + self.shift
    }

    /// The same, but exactly a voxel's centre where only rounding sets it apart from one.
    pub fn snapped_position(&self, index: u64) -> f64 {
        let position = self.position(index);
        if (position - position.round()).abs() < TIE_TOLERANCE { position.round() } else { position }
    }

    /// The nearest voxel, ties upward. It may lie outside.
    pub fn nearest(&self, index: u64) -> i64 {
        self.nearest_to(index as f64)
    }

    /// The same for any position.
    pub fn nearest_to(&self, position: f64) -> i64 {
        (self.position_of(position) + (0.5 + TIE_TOLERANCE)).floor() as i64
    }

    /// Whether the outer edges of so many voxels of each volume meet, to within the larger voxel. Those of an image's
    /// levels do.
    pub fn joins_ends(&self, len: u64, second_len: u64) -> bool {
        let edges = [0.0, len as f64].map(|edge| self.position_of(edge - 0.5) + 0.5);
        let at_start = edges[0].min(edges[1]).abs();
        let at_end = (edges[0].max(edges[1]) - second_len as f64).abs();
        at_start.max(at_end) < self.scale.abs().max(1.0) * (1.0 - TIE_TOLERANCE)
    }

    /// The voxels whose nearest are some of the second volume's, were the first to go on at both ends. The map must
    /// not be constant.
    pub fn span(&self, second: Range<u64>) -> Range<i64> {
        let [start, end] = [second.start, second.end].map(|index| self.border_before(index as i64));
        start.min(end)..start.max(end)
    }

    /// The first voxel that lies across the border before one of the second volume's.
    fn border_before(&self, second: i64) -> i64 {
        let is_across = |index: i64| (self.nearest_to(index as f64) >= second) == (self.scale > 0.0);
        let estimate = self.inverse().position_of(second as f64 - 0.5 - TIE_TOLERANCE).ceil() as i64;
        (estimate.saturating_sub(1)..=estimate).find(|&index| is_across(index)).unwrap_or(estimate.saturating_add(1))
    }

    /// Whether the next voxel of the first volume is the next of the second.
    pub(super) fn is_in_step(&self) -> bool {
        self.scale == 1.0
    }

    /// The second volume's voxels that are nearest to some of the first's, which it covers.
    pub fn footprint(&self, indices: Range<u64>) -> Range<u64> {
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
