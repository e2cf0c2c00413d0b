//! Finding what touches across the borders between blocks, from their recorded faces.

use super::merge::Blocks;
use super::record::RecordedObjects;
use rayon::prelude::*;
use segtools_base::Result;
use segtools_grid::{Connectivity, Grid, Runs};
use segtools_kernels::components::Joiner;
use segtools_kernels::faces::{for_each_contact, spanned};
use std::sync::{Mutex, PoisonError};

/// A thread gathers up to this many edges before it takes its turn at the union-find.
const EDGES_AT_ONCE: usize = 1 << 15;

/// The border between a block and one that follows it in C order.
#[derive(Clone, Copy)]
pub(crate) struct Seam {
    pub neighbour: u64,
    /// The axis that it crosses: the first along which the blocks differ. The block has its high face there.
    pub axis: usize,
    /// Where the neighbour's low face starts, in the rows and columns of that face.
    pub offset: [i64; 2],
}

/// The seams through which a block's voxels can touch later blocks', sorted by axis.
pub(crate) fn seams_of(grid: Grid, block: u64, connectivity: Connectivity) -> impl Iterator<Item = Seam> {
    Connectivity::STEPS.into_iter().filter(move |&step| connectivity.allows(step)).filter_map(move |step| {
        let axis = step.iter().position(|&along| along != 0)?;
        let offset = spanned(axis).map(|along| step[along] * grid.cell[along] as i64);
        Some(Seam { neighbour: grid.neighbour(block, step)?, axis, offset })
    })
}

/// A linked object: its number among all blocks', and its value.
#[derive(Clone, Copy)]
pub(crate) struct Linked {
    pub number: u32,
    pub value: u64,
}

/// One thread's buffers for walking seams.
#[derive(Default)]
pub(crate) struct SeamWalker {
    bytes: Vec<u8>,
    faces: [Runs; 2],
    objects: [RecordedObjects; 2],
}

impl SeamWalker {
    /// Calls `visit` for each two runs that touch across the seams of the block at `place`, with the axis crossed and
    /// the number of voxel faces that they share.
    pub fn walk(
        &mut self,
        blocks: &Blocks,
        place: usize,
        connectivity: Connectivity,
        mut visit: impl FnMut(Linked, Linked, usize, u64),
    ) -> Result<()> {
        let [near, far] = &mut self.faces;
        let [ours, theirs] = &mut self.objects;
        let record = blocks.record(place)?;
        record.read_linked(ours)?;
        let mut loaded_axis = None;
        for seam in seams_of(blocks.grid, record.block(), connectivity) {
            let Some(other_place) = blocks.find(seam.neighbour) else { continue };
            if loaded_axis.replace(seam.axis) != Some(seam.axis) {
                record.read_face(&blocks.grid, seam.axis, true, &mut self.bytes, near)?;
            }
            if !reaches(near, seam.offset) {
                continue;
            }
            let other = blocks.record(other_place)?;
            other.read_face(&blocks.grid, seam.axis, false, &mut self.bytes, far)?;
            // Most neighbours that share only an edge or a corner touch nothing.
            let is_diagonal = seam.offset != [0, 0];
            if is_diagonal && !touches(near, far, seam.offset, connectivity) {
                continue;
            }
            other.read_linked(theirs)?;
            let linked = |place: usize, objects: &RecordedObjects, id: u64| Linked {
                number: (blocks.linked[place] + id - 1) as u32,
                value: objects.linked[id as usize - 1].value,
            };
            for_each_contact(near, far, seam.offset, connectivity, |a, b, row_step| {
                let shared = if row_step == 0 { a.overlap(&b, 0) } else { 0 };
                visit(linked(place, ours, a.value), linked(other_place, theirs, b.value), seam.axis, shared);
            });
        }
        Ok(())
    }
}

fn touches(near: &Runs, far: &Runs, offset: [i64; 2], connectivity: Connectivity) -> bool {
    let mut any = false;
    for_each_contact(near, far, offset, connectivity, |_, _, _| any = true);
    any
}

/// Whether a face may have a run on the side where a neighbour at `offset` lies.
pub(crate) fn reaches(face: &Runs, offset: [i64; 2]) -> bool {
    let [_, rows, columns] = face.dims;
    let runs = match offset[0].signum() {
        0 => 0..face.len(),
        sign => face.row(0, if sign < 0 { 0 } else { rows - 1 }),
    };
    face.slice(runs)
        .any(|(start, end, _)| offset[1] == 0 || if offset[1] < 0 { start == 0 } else { end as usize == columns })
}

/// Joins the linked objects that touch and have the same value.
pub(super) fn join_equal_values(blocks: &Blocks, connectivity: Connectivity) -> Result<Joiner> {
    let joiner = Mutex::new(Joiner::new(blocks.linked_count())?);
    (0..blocks.count()).into_par_iter().try_for_each_init(SeamWalker::default, |walker, place| {
        let mut edges = Vec::new();
        let join_all = |edges: &mut Vec<[u32; 2]>| {
            let mut joiner = joiner.lock().unwrap_or_else(PoisonError::into_inner);
            for [a, b] in edges.drain(..) {
                joiner.join(a, b);
            }
        };
        // The same two objects meet in row after row. A small table of recent edges drops most repeats.
        let mut recent = [[0, 0]; 256];
        walker.walk(blocks, place, connectivity, |a, b, _, _| {
            let edge = [a.number, b.number];
            let slot = (a.number ^ b.number << 3) as usize % recent.len();
            if a.value == b.value && std::mem::replace(&mut recent[slot], edge) != edge {
                edges.push(edge);
                if edges.len() == EDGES_AT_ONCE {
                    join_all(&mut edges);
                }
            }
        })?;
        join_all(&mut edges);
        Ok::<_, segtools_base::Error>(())
    })?;
    Ok(joiner.into_inner().unwrap_or_else(PoisonError::into_inner))
}
