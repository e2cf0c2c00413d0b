//! The faces that voxels of different labels share.

use crate::faces::{Stretch, for_each_touching};
use segtools_grid::Runs;
use std::ops::Range;

/// Some faces across one axis, between a label and another that lies after it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Contact {
    pub labels: [u64; 2],
    pub axis: usize,
    pub faces: u64,
}

/// Visits the faces after each voxel in the first `dims` of a box. What the box has beyond those is their halo.
pub fn between_labels(runs: &Runs, dims: [usize; 3], mut visit: impl FnMut(Contact)) {
    let width = dims[2] as i64;
    for z in 0..dims[0] {
        for y in 0..dims[1] {
            let row = runs.row(z, y);
            for run in row.clone().skip(1).filter(|&run| runs.ends[run - 1] == runs.starts[run]) {
                let labels = [runs.values[run - 1], runs.values[run]];
                if labels[0] != labels[1] {
                    visit(Contact { labels, axis: 2, faces: 1 });
                }
            }
            if y + 1 < runs.dims[1] {
                between_rows(runs, [row.clone(), runs.row(z, y + 1)], width, 1, &mut visit);
            }
            if z + 1 < runs.dims[0] {
                between_rows(runs, [row, runs.row(z + 1, y)], width, 0, &mut visit);
            }
        }
    }
}

fn between_rows(runs: &Runs, rows: [Range<usize>; 2], width: i64, axis: usize, visit: &mut impl FnMut(Contact)) {
    let [near, far] = rows;
    for_each_touching(runs, near, runs, far, 0, 0, |_, own, other| {
        let faces = Stretch { end: own.end.min(width), ..own }.overlap(&other, 0);
        if faces > 0 && own.value != other.value {
            visit(Contact { labels: [own.value, other.value], axis, faces });
        }
    });
}
