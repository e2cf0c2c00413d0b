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
    cut_at_tiles(runs, block, tile, spare, objects);
    let mut seams = SeamCounter { before: spare, after: Runs::default(), counts: BTreeMap::new() };
    for axis in 0..3 {
        for seam in block.start[axis].div_ceil(tile[axis])..=block.end[axis] / tile[axis] {
            seams.add(runs, axis, (seam * tile[axis] - block.start[axis]) as usize);
        }
    }
    notes.clear();
    for (Contact { axis, before, after }, count) in seams.counts {
        notes.varints([axis as u64, before, after, count]);
    }
}

/// An id in one tile.
#[derive(PartialEq, Eq, Hash)]
struct Piece {
    tile: Index,
    id: u64,
}

/// Cuts the runs at the seams along x, and gives them their pieces' local ids.
fn cut_at_tiles(runs: &mut Runs, block: &Region, tile: Index, spare: &mut Runs, objects: &mut Objects) {
    let mut known = FxHashMap::default();
    let mut local_ids = Vec::new();
    spare.reset(runs.dims);
    for [z, y] in runs.row_positions() {
        let tile_z = (block.start[0] + z as u64) / tile[0];
        let tile_y = (block.start[1] + y as u64) / tile[1];
        for (mut start, end, id) in runs.slice(runs.row(z, y)) {
            while start < end {
                let tile_x = (block.start[2] + u64::from(start)) / tile[2];
                let tile_end = (tile_x + 1).saturating_mul(tile[2]) - block.start[2];
                let cut = tile_end.min(end.into()) as u32;
                let next = known.len() as u32 + 1;
                local_ids.push(*known.entry(Piece { tile: [tile_z, tile_y, tile_x], id }).or_insert(next));
                spare.push(start, cut, id);
                start = cut;
            }
        }
        spare.end_row();
    }
    std::mem::swap(runs, spare);
    objects.assign(runs, known.len(), |run| local_ids[run]);
}

/// The local ids on the two sides of a seam across an axis. 0 stands for anything.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Contact {
    axis: usize,
    before: u64,
    after: u64,
}

struct SeamCounter<'a> {
    /// The planes on the two sides of the current seam.
    before: &'a mut Runs,
    after: Runs,
    counts: BTreeMap<Contact, u64>,
}

impl SeamCounter<'_> {
    /// Counts the voxels beside the seam that lies just before `index` along `axis`.
    fn add(&mut self, runs: &Runs, axis: usize, index: usize) {
        extract_if_inside(runs, axis, index.wrapping_sub(1), self.before);
        extract_if_inside(runs, axis, index, &mut self.after);
        let mut count =
            |before, after, voxels| *self.counts.entry(Contact { axis, before, after }).or_default() += voxels;
        for (start, end, id) in self.before.slice(0..self.before.len()) {
            count(id, 0, u64::from(end - start));
        }
        for (start, end, id) in self.after.slice(0..self.after.len()) {
            count(0, id, u64::from(end - start));
        }
        for_each_contact(self.before, &self.after, [0, 0], Connectivity::FACES, |before, after, _| {
            count(before.value, after.value, before.overlap(&after, 0));
        });
    }
}

/// Copies the plane at `index` along `axis`, or empties `plane` if that lies outside the block.
fn extract_if_inside(runs: &Runs, axis: usize, index: usize, plane: &mut Runs) {
    if index < runs.dims[axis] {
        extract(runs, axis, index, plane);
    } else {
        plane.reset([0; 3]);
    }
}
