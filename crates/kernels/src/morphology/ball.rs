//! The voxels within a distance of one.

use segtools_grid::Index;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// A distance this close to the radius, relatively, is within it.
const TOLERANCE: f64 = 1e-9;

/// A ball on voxels that need not be cubes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ball {
    /// The distance from one voxel to the next along each axis.
    pub(super) steps: [f64; 3],
    radius: f64,
    reach: Index,
}

/// The voxels of a ball that share a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct BallRow {
    pub dz: isize,
    pub dy: isize,
    /// How far it goes to either side along x.
    pub half_width: usize,
}

impl Ball {
    /// A ball in a volume of a shape, whose voxels are `steps` apart.
    pub fn new(radius: f64, steps: [f64; 3], shape: Index) -> Self {
        let reach = |axis: usize| (radius * (1.0 + TOLERANCE) / steps[axis]) as u64;
        Self { steps, radius, reach: from_fn(|axis| reach(axis).min(shape[axis].saturating_sub(1))) }
    }

    /// The ball that has these radii in voxels. It does not leave its plane along an axis whose radius is 0.
    pub fn of_radii(radii: [f64; 3], shape: Index) -> Self {
        let largest = radii.into_iter().fold(0.0, f64::max);
        let steps = radii.map(|radius| if radius >= 0.5 { largest / radius } else { 1.0 });
        Self::new(largest, steps, from_fn(|axis| if radii[axis] >= 0.5 { shape[axis] } else { 1 }))
    }

    /// The same, with no more than a radius.
    pub(super) fn within(&self, radius: f64) -> Self {
        Self::new(self.radius.min(radius), self.steps, self.reach.map(|voxels| voxels + 1))
    }

    /// How many voxels it reaches along each axis, as far as the volume has any.
    pub fn reach(&self) -> Index {
        self.reach
    }

    /// The largest squared distance that is within it.
    pub(super) fn square(&self) -> f64 {
        (self.radius * (1.0 + TOLERANCE)).powi(2).min(f64::MAX)
    }

    /// The squared distance of some voxels along an axis.
    #[inline]
    pub(crate) fn square_along(&self, axis: usize, voxels: usize) -> f64 {
        (voxels as f64 * self.steps[axis]).powi(2)
    }

    pub(super) fn square_of(&self, row: BallRow, dx: usize) -> f64 {
        self.square_along(2, dx)
            + self.square_along(1, row.dy.unsigned_abs())
            + self.square_along(0, row.dz.unsigned_abs())
    }

    /// How far it goes to either side along x in a row. `None` if it does not reach the row.
    pub(crate) fn half_width(&self, dz: isize, dy: isize) -> Option<usize> {
        let [along_z, along_y, along_x] = self.reach.map(|voxels| voxels as usize);
        let is_reached = dz.unsigned_abs() <= along_z && dy.unsigned_abs() <= along_y;
        let row = BallRow { dz, dy, half_width: 0 };
        (0..=along_x).take_while(|&dx| is_reached && self.square_of(row, dx) <= self.square()).last()
    }

    /// Its rows in C order, unless its box has more than `most`, or it is wider than `widest`.
    pub(super) fn rows(&self, most: u64, widest: u64) -> Option<Vec<BallRow>> {
        let [along_z, along_y, along_x] = self.reach;
        if (2 * along_z + 1).saturating_mul(2 * along_y + 1) > most || along_x > widest {
            return None;
        }
        let both_ways = |reach: u64| -(reach as isize)..=reach as isize;
        let row_at = |dz, dy| Some(BallRow { dz, dy, half_width: self.half_width(dz, dy)? });
        Some(both_ways(along_z).flat_map(|dz| both_ways(along_y).filter_map(move |dy| row_at(dz, dy))).collect())
    }
}
