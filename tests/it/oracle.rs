//! The plainest versions of the operations, voxel by voxel.

use crate::support::{Labels, zeros};
use ndarray::{ArrayD, Dimension};
use std::collections::BTreeSet;

/// The positions that differ from `at` by one along at most `connectivity` of the spatial axes.
pub fn neighbours(at: &[usize], shape: &[usize], axes: &str, connectivity: usize) -> Vec<Vec<usize>> {
    let mut found = vec![(at.to_vec(), 0)];
    for (axis, _) in axes.char_indices().filter(|(_, name)| "zyx".contains(*name)) {
        for (position, moves) in found.clone().into_iter().filter(|(_, moves)| *moves < connectivity) {
            for index in [at[axis].wrapping_sub(1), at[axis] + 1].into_iter().filter(|&index| index < shape[axis]) {
                let mut moved = position.clone();
                moved[axis] = index;
                found.push((moved, moves + 1));
            }
        }
    }
    found.into_iter().skip(1).map(|(position, _)| position).collect()
}

/// Numbers the connected sets of equal, non-zero values in C order.
pub fn flood_fill(values: &Labels, axes: &str, connectivity: usize) -> Labels {
    let mut labels = zeros(values.shape());
    let mut count = 0;
    for (seed, &value) in values.indexed_iter() {
        if value == 0 || labels[&seed] != 0 {
            continue;
        }
        count += 1;
        labels[&seed] = count;
        let mut stack = vec![seed.slice().to_vec()];
        while let Some(at) = stack.pop() {
            for next in neighbours(&at, values.shape(), axes, connectivity) {
                if values[&next[..]] == value && labels[&next[..]] == 0 {
                    labels[&next[..]] = count;
                    stack.push(next);
                }
            }
        }
    }
    labels
}

/// Drops the objects whose size is out of range, and closes the gaps in the ids.
pub fn keep_sizes(labels: &Labels, sizes: std::ops::RangeInclusive<u64>) -> Labels {
    let mut ids = vec![0; count(labels) as usize + 1];
    labels.iter().for_each(|&label| ids[label as usize] += 1);
    let mut next = 0;
    for id in &mut ids[1..] {
        next += u64::from(sizes.contains(id));
        *id = if sizes.contains(id) { next } else { 0 };
    }
    ids[0] = 0;
    labels.mapv(|label| ids[label as usize])
}

pub fn count(labels: &Labels) -> u64 {
    labels.iter().copied().max().unwrap_or(0)
}

pub fn binary(values: &Labels) -> Labels {
    values.mapv(|value| u64::from(value != 0))
}

/// The names of the axes of an array that has only spatial ones.
pub fn spatial_axes(shape: &[usize]) -> &'static str {
    &"zyx"[3 - shape.len()..]
}

/// The distance from a voxel to every voxel, with that one's value.
pub fn distances<'a>(labels: &'a Labels, from: &'a [usize], size: &'a [f64]) -> impl Iterator<Item = (f64, u64)> {
    labels.indexed_iter().map(move |(to, &value)| {
        let squares = (0..from.len()).map(|axis| (from[axis].abs_diff(to[axis]) as f64 * size[axis]).powi(2));
        (squares.sum::<f64>().sqrt(), value)
    })
}

/// Each voxel's distance to the nearest one of another value.
pub fn distance_to_other(labels: &Labels, size: &[f64]) -> ArrayD<f64> {
    ArrayD::from_shape_fn(labels.shape(), |at| {
        let others = distances(labels, at.slice(), size).filter(|&(_, value)| value != labels[&at]);
        others.fold(f64::INFINITY, |least, (distance, _)| least.min(distance))
    })
}

/// Heights, and where water may go: it never passes from one zone to another, or into 0.
pub struct Terrain {
    pub heights: ArrayD<f64>,
    pub zones: Labels,
    pub connectivity: usize,
}

impl Terrain {
    fn reached_from(&self, at: &[usize]) -> impl Iterator<Item = Vec<usize>> {
        let shape = self.zones.shape();
        let zone = self.zones[at];
        neighbours(at, shape, spatial_axes(shape), self.connectivity)
            .into_iter()
            .filter(move |next| self.zones[&next[..]] == zone)
    }

    /// Floods in the order of the water's level, the steps taken at that level, and position.
    pub fn watershed(&self, seeds: &Labels) -> Labels {
        let mut levels = Vec::from_iter(self.heights.iter().copied());
        levels.sort_by(f64::total_cmp);
        let level_of = |at: &[usize]| levels.partition_point(|&level| level < self.heights[at]);
        let mut labels = seeds * binary(&self.zones);
        let seeded = labels.indexed_iter().filter(|(_, label)| **label != 0).map(|(at, _)| at.slice().to_vec());
        let mut queue = BTreeSet::from_iter(seeded.map(|at| (level_of(&at), 0, at)));
        while let Some((level, steps, at)) = queue.pop_first() {
            for next in self.reached_from(&at) {
                if labels[&next[..]] == 0 {
                    labels[&next[..]] = labels[&at[..]];
                    let rise = level_of(&next);
                    queue.insert(if rise > level { (rise, 0, next) } else { (level, steps + 1, next) });
                }
            }
        }
        labels
    }

    /// Numbers what is still a minimum once every basin is filled by `depth`.
    pub fn deep_minima(&self, depth: f64) -> Labels {
        let land = self.zones.indexed_iter().filter(|(_, zone)| **zone != 0).map(|(at, _)| at.slice().to_vec());
        let land = Vec::from_iter(land.map(|at| (Vec::from_iter(self.reached_from(&at)), at)));
        let mut filled = &self.heights + depth;
        let mut is_minimum = self.zones.clone();
        let settle = |change: &mut dyn FnMut(&[usize], &[usize]) -> bool| {
            let pairs = || land.iter().flat_map(|(around, at)| around.iter().map(move |next| (at, next)));
            while pairs().filter(|(at, next)| change(at, next)).count() > 0 {}
        };
        settle(&mut |at, next| {
            let drained = filled[next].max(self.heights[at]).min(filled[at]);
            std::mem::replace(&mut filled[at], drained) > drained
        });
        settle(&mut |at, next| {
            let drains = filled[next] < filled[at] || filled[next] == filled[at] && is_minimum[next] == 0;
            drains && std::mem::take(&mut is_minimum[at]) != 0
        });
        flood_fill(&is_minimum, spatial_axes(self.zones.shape()), self.connectivity)
    }
}
