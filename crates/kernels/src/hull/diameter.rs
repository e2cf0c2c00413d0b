//! The largest distance between the centres of some voxels' faces.

use super::Point;
use std::array::from_fn;

/// The most voxels that are compared with another group's one by one.
const GROUP_LEN: usize = 16;

/// Voxels that lie close together, and their box.
struct Group<'a> {
    points: &'a [Point],
    min: Point,
    max: Point,
}

/// Reorders the points.
pub(super) fn of(points: &mut [Point], voxel_size: [f64; 3]) -> f64 {
    let mut groups = Vec::new();
    split(points, &mut groups);
    let between = |a: &Point, b: &Point| squared_reach(from_fn(|axis| (a[axis] - b[axis]).abs()), voxel_size);
    // The groups' first points come close to the answer, which lets most pairs of groups be passed over.
    let mut largest = 0.0_f64;
    for is_thorough in [false, true] {
        for (place, ours) in groups.iter().enumerate() {
            for theirs in &groups[place..] {
                if !is_thorough {
                    largest = largest.max(between(&ours.points[0], &theirs.points[0]));
                } else if squared_reach(ours.farthest_from(theirs), voxel_size) > largest {
                    for a in ours.points {
                        largest = theirs.points.iter().map(|b| between(a, b)).fold(largest, f64::max);
                    }
                }
            }
        }
    }
    largest.sqrt()
}

/// For two voxels so many steps apart. Their farthest faces are opposite ones, which adds a step along one axis.
#[inline]
fn squared_reach(steps: Point, voxel_size: [f64; 3]) -> f64 {
    let lengths: [f64; 3] = from_fn(|axis| steps[axis] as f64 * voxel_size[axis]);
    let gains: [f64; 3] = from_fn(|axis| (2.0 * lengths[axis] + voxel_size[axis]) * voxel_size[axis]);
    lengths.iter().map(|length| length * length).sum::<f64>() + gains[0].max(gains[1]).max(gains[2])
}

impl Group<'_> {
    /// The most steps along each axis between a voxel of each.
    #[inline]
    fn farthest_from(&self, other: &Self) -> Point {
        from_fn(|axis| (self.max[axis] - other.min[axis]).max(other.max[axis] - self.min[axis]))
    }
}

/// Halves the points along their longest axis, until the parts are small.
fn split<'a>(points: &'a mut [Point], groups: &mut Vec<Group<'a>>) {
    let along = |axis: usize| points.iter().map(move |point| point[axis]);
    let min: Point = from_fn(|axis| along(axis).min().unwrap_or(0));
    let max: Point = from_fn(|axis| along(axis).max().unwrap_or(0));
    if points.len() <= GROUP_LEN {
        groups.extend((!points.is_empty()).then_some(Group { points, min, max }));
        return;
    }
    let longest = (0..3).max_by_key(|&axis| max[axis] - min[axis]).unwrap_or(0);
    let middle = points.len() / 2;
    points.select_nth_unstable_by_key(middle, |point| point[longest]);
    let (low, high) = points.split_at_mut(middle);
    split(low, groups);
    split(high, groups);
}
