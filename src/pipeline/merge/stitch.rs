//! The merge for stitching: joins the ids of neighbouring tiles that are each other's best match.

use super::Blocks;
use super::numbering::Placer;
use super::seams::SeamWalker;
use crate::pipeline::record::RecordedObjects;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use segtools_base::encoding::Take;
use segtools_base::{Error, Result};
use segtools_grid::{Connectivity, Index};
use segtools_kernels::components::Joiner;
use std::sync::{Mutex, PoisonError};

/// The memory that a piece takes, with its counts on a few seams.
pub(super) const BYTES_PER_PIECE: u64 = 160;
/// Stands for the other side in the count of one side's area.
const NONE: u32 = u32::MAX;

/// Returns the joined pieces, and how many joins there were across seams.
pub(super) fn join(blocks: &Blocks, tile: Index, min_iou: f64) -> Result<(Joiner, u64)> {
    let (mut joiner, tiles) = (Joiner::new(blocks.linked_count())?, blocks.space.grid(tile));
    // Each piece's tile, id, first voxel and number.
    let mut pieces = vec![(0, 0, 0, 0); blocks.linked_count() as usize];
    blocks.split(&mut pieces).into_par_iter().enumerate().try_for_each_init(
        RecordedObjects::default,
        |objects, (place, pieces)| {
            blocks.record(place)?.read_objects(objects)?;
            let (region, placer) = (blocks.grid.region(blocks.number(place)), Placer::new(blocks, place));
            for ((piece, number), &(object, id)) in
                pieces.iter_mut().zip(blocks.linked[place] as u32..).zip(&objects.linked)
            {
                let first = objects.firsts[object as usize];
                let position =
                    std::array::from_fn(|axis| (region.start[axis] + placer.offsets(first)[axis]) / tile[axis]);
                *piece = (tiles.number(region.frame, position), id, placer.place(first), number);
            }
            Ok::<_, Error>(())
        },
    )?;
    pieces.par_sort_unstable();
    // The pieces of one id in one tile are one object, named after its first piece.
    let mut objects = vec![(0, 0); pieces.len()];
    for same in pieces.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        for piece in same {
            joiner.join(same[0].3, piece.3);
            objects[piece.3 as usize] = (same[0].3, same[0].2);
        }
    }
    drop(pieces);

    let counts = Mutex::new(FxHashMap::<(u8, u32, u32), u64>::default());
    (0..blocks.count()).into_par_iter().try_for_each_init(
        <(SeamWalker, Vec<u8>)>::default,
        |(walker, notes), place| {
            let (record, end, mut found) =
                (blocks.record(place)?, blocks.grid.region(blocks.number(place)).end, Vec::new());
            record.read_notes(notes)?;
            let mut take = Take(notes);
            while !take.0.is_empty() {
                let axis = take.below(3)? as u8;
                let mut piece = || {
                    take.below(record.linked as u64 + 1)
                        .map(|id| if id == 0 { NONE } else { (blocks.linked[place] + id - 1) as u32 })
                };
                found.push((axis, piece()?, piece()?, take.below(1 << 32)?));
            }
            walker.walk(blocks, place, Connectivity::FACES, |a, b, axis, shared| {
                found.extend(end[axis].is_multiple_of(tile[axis]).then_some((axis as u8, a.number, b.number, shared)));
            })?;
            let (mut counts, object) = (counts.lock().unwrap_or_else(PoisonError::into_inner), |piece: u32| {
                objects.get(piece as usize).map_or(NONE, |object| object.0)
            });
            found
                .into_iter()
                .for_each(|(axis, a, b, count)| *counts.entry((axis, object(a), object(b))).or_default() += count);
            Ok::<_, Error>(())
        },
    )?;
    let counts = counts.into_inner().unwrap_or_else(PoisonError::into_inner);

    // For each side of each object: the other object, their overlap and their union. Fractions compare exactly.
    let mut best = FxHashMap::<(u8, u32, u32), (u32, u128, u128)>::default();
    for (&(axis, a, b), &overlap) in counts.iter().filter(|(key, _)| key.1 != NONE && key.2 != NONE) {
        let area = |key| u128::from(counts.get(&key).copied().unwrap_or(0));
        let (overlap, union) =
            (u128::from(overlap), (area((axis, a, NONE)) + area((axis, NONE, b))).saturating_sub(overlap.into()));
        for (side, other) in [((axis, a, NONE), b), ((axis, NONE, b), a)] {
            let known = best.entry(side).or_insert((other, overlap, union));
            if (overlap * known.2, objects[known.0 as usize].1) > (known.1 * union, objects[other as usize].1) {
                *known = (other, overlap, union);
            }
        }
    }
    let mut joined = 0;
    for (&(axis, a, _), &(b, overlap, union)) in best.iter().filter(|(side, _)| side.2 == NONE) {
        if best.get(&(axis, NONE, b)).is_some_and(|theirs| theirs.0 == a) && overlap as f64 / union as f64 >= min_iou {
            joined += u64::from(joiner.join(a, b));
        }
    }
    Ok((joiner, joined))
}
