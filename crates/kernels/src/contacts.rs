//! The faces that voxels of different labels share.

use crate::faces::{for_each_touching, spanned};
use segtools_grid::Runs;
use std::ops::Range;

/// Some faces across one axis, between a label and another that lies after it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Contact {
    pub labels: [u64; 2],
    pub axis: usize,
    pub faces: u64,
    /// The voxel before the first face.
    pub first: [usize; 3],
    /// The axis along which the others follow.
    pub along: usize,
}

/// Visits the faces after each voxel in the first `dims` of a box. What the box has beyond those is their halo.
#[inline]
pub fn between_labels(runs: &Runs, dims: [usize; 3], mut visit: impl FnMut(Contact)) {
    let width = dims[2];
    for z in 0..dims[0] {
        for y in 0..dims[1] {
            let row = runs.row(z, y);
            for run in row.clone().skip(1).filter(|&run| runs.ends[run - 1] == runs.starts[run]) {
                let labels = [runs.values[run - 1], runs.values[run]];
                if labels[0] != labels[1] {
                    let first = [z, y, runs.starts[run] as usize - 1];
                    visit(Contact { labels, axis: 2, faces: 1, first, along: 2 });
                }
            }
            let line = |axis| Line { axis, first: [z, y, 0], along: 2, width };
            if y + 1 < runs.dims[1] {
                line(1).between([runs; 2], [row.clone(), runs.row(z, y + 1)], &mut visit);
            }
            if z + 1 < runs.dims[0] {
                line(0).between([runs; 2], [row, runs.row(z + 1, y)], &mut visit);
            }
        }
    }
}

/// Visits the faces between a box's plane across an axis, which has the index `plane`, and the plane after it.
#[inline]
pub fn between_faces(faces: [&Runs; 2], axis: usize, plane: usize, mut visit: impl FnMut(Contact)) {
    let [down, along] = spanned(axis);
    let [_, rows, width] = faces[0].dims;
    for row in 0..rows {
        let mut first = [0; 3];
        first[axis] = plane;
        first[down] = row;
        Line { axis, first, along, width }.between(faces, faces.map(|face| face.row(0, row)), &mut visit);
    }
}

/// The voxels before a line of faces across an axis.
struct Line {
    axis: usize,
    first: [usize; 3],
    along: usize,
    width: usize,
}

impl Line {
    /// Visits the faces between two rows: of those voxels, and of the ones after them.
    #[inline]
    fn between(self, runs: [&Runs; 2], [near, far]: [Range<usize>; 2], visit: &mut impl FnMut(Contact)) {
        let Self { axis, mut first, along, width } = self;
        for_each_touching(runs[0], near, runs[1], far, 0, 0, |_, own, other| {
            let start = own.start.max(other.start);
            let faces = own.end.min(other.end).min(width as i64) - start;
            if faces > 0 && own.value != other.value {
                first[along] = start as usize;
                visit(Contact { labels: [own.value, other.value], axis, faces: faces as u64, first, along });
            }
        });
    }
}
