//! Arithmetic on the shapes of boxes.

use segtools_grid::Index;
use std::array::from_fn;

/// Thinner blocks are made larger than usual, or their faces would be much of the volume.
const LEAST_DEPTH: u64 = 32;

pub(crate) fn voxels(shape: Index) -> u64 {
    shape.into_iter().fold(1, u64::saturating_mul)
}

/// A block of about `target` voxels and at most `most`, made of whole `unit`s where they fit in a volume of `shape`.
pub(crate) fn grow(unit: Index, shape: Index, target: u64, most: u64) -> Index {
    let shape = shape.map(|len| len.max(1));
    let mut block: Index = from_fn(|axis| unit[axis].min(shape[axis]));
    if voxels(block) > most {
        return shrink(block, target.min(most).max(1));
    }
    while let Some(axis) = (0..3).rev().filter(|&axis| block[axis] < shape[axis]).min_by_key(|&axis| block[axis]) {
        let mut larger = block;
        larger[axis] = shape[axis].min(2 * block[axis]);
        let limit = if block[axis] < LEAST_DEPTH { most } else { target.min(most) };
        if voxels(larger) > limit {
            break;
        }
        block = larger;
    }
    block
}

/// Whole rows and planes come out of a large chunk in order, so those are cut last.
pub(crate) fn shrink(mut block: Index, most: u64) -> Index {
    while voxels(block) > most {
        let longest = (0..3).max_by_key(|&axis| block[axis]).unwrap_or(0);
        let axis = (0..2).find(|&axis| block[axis] > LEAST_DEPTH).unwrap_or(longest);
        block[axis] = block[axis].div_ceil(2);
    }
    block
}
