//! A block of a volume whose ids are local to each tile.

use crate::faces::{extract, for_each_contact};
use crate::label::Objects;
use rustc_hash::FxHashMap;
use segtools_base::encoding::Put;
use segtools_grid::{Connectivity, Index, Region, Runs};
use std::collections::BTreeMap;

/// Gives each id in each tile a local id, in order of first voxel, and counts voxels beside the seams between tiles.
///
/// `notes` gets quadruples: an axis, the local id before the seam, the one after it, and a count. With both ids it is
/// their overlap; with one, and 0 for the other, it is that one's area on its plane.
pub fn number_pieces(
    runs: &mut Runs,
    block: &Region,
    tile: Index,
    spare: &mut Runs,
    objects: &mut Objects,
    notes: &mut Vec<u8>,
) {
    let (mut known, mut ids) = (FxHashMap::default(), Vec::new());
    spare.reset(runs.dims);
    for [z, y, _] in block.with(2, 0, 1).positions() {
        for (mut start, end, value) in
            runs.slice(runs.row((z - block.start[0]) as usize, (y - block.start[1]) as usize))
        {
            while start < end {
                let column = (block.start[2] + u64::from(start)) / tile[2];
                let cut = ((column + 1).saturating_mul(tile[2]) - block.start[2]).min(end.into()) as u32;
                let next = known.len() as u32 + 1;
                ids.push(*known.entry(([z / tile[0], y / tile[1], column], value)).or_insert(next));
                spare.push(std::mem::replace(&mut start, cut), cut, value);
            }
        }
        spare.end_row();
    }
    std::mem::swap(runs, spare);
    objects.assign(runs, known.len(), |run| ids[run]);

    let mut counts = BTreeMap::<[u64; 3], u64>::new();
    let (before, mut after) = (spare, Runs::default());
    for axis in 0..3 {
        for seam in
            (block.start[axis].div_ceil(tile[axis])..=block.end[axis] / tile[axis]).map(|number| number * tile[axis])
        {
            let index = (seam - block.start[axis]) as usize;
            for (side, index, plane) in [(1, index.wrapping_sub(1), &mut *before), (2, index, &mut after)] {
                if index < runs.dims[axis] {
                    extract(runs, axis, index, plane)
                } else {
                    plane.reset([0; 3])
                }
                for (start, end, id) in plane.slice(0..plane.len()) {
                    let mut key = [axis as u64, 0, 0];
                    key[side] = id;
                    *counts.entry(key).or_default() += u64::from(end - start);
                }
            }
            for_each_contact(before, &after, [0, 0], Connectivity::FACES, |a, b, _| {
                *counts.entry([axis as u64, a.value, b.value]).or_default() += a.overlap(&b, 0);
            });
        }
    }
    notes.clear();
    counts.into_iter().flat_map(|([axis, a, b], count)| [axis, a, b, count]).for_each(|number| notes.varint(number));
}
