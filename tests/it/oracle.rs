//! The plainest versions of the operations, voxel by voxel.

use crate::support::{Labels, zeros};
use ndarray::Dimension;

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
