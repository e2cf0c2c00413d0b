//! The box and the centroid of the voxels that have been seen of an object.

use segtools_grid::{Index, Region};
use std::array::from_fn;

pub(super) struct Sighting {
    pub bounds: Region,
    voxels: u64,
    /// The sum of their indices along each axis.
    sums: [u128; 3],
}

impl Sighting {
    pub fn new() -> Self {
        Self { bounds: Region { frame: [0, 0], start: [u64::MAX; 3], end: [0; 3] }, voxels: 0, sums: [0; 3] }
    }

    pub fn is_empty(&self) -> bool {
        self.voxels == 0
    }

    pub fn add_voxel(&mut self, voxel: Index) {
        self.add(&Self { bounds: Region::cell([0, 0], voxel, [1; 3]), voxels: 1, sums: voxel.map(u128::from) });
    }

    pub fn add(&mut self, other: &Self) {
        self.voxels += other.voxels;
        for axis in 0..3 {
            self.sums[axis] += other.sums[axis];
            self.bounds.start[axis] = self.bounds.start[axis].min(other.bounds.start[axis]);
            self.bounds.end[axis] = self.bounds.end[axis].max(other.bounds.end[axis]);
        }
    }

    pub fn centroid(&self) -> [f64; 3] {
        self.sums.map(|sum| sum as f64 / self.voxels as f64)
    }

    /// The position in its box that is nearest to another.
    pub fn nearest_in_bounds(&self, position: [f64; 3]) -> [f64; 3] {
        let Region { start, end, .. } = self.bounds;
        from_fn(|axis| position[axis].min(end[axis] as f64 - 1.0).max(start[axis] as f64))
    }
}
