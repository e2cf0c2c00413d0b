//! The merge for stitching: joins the ids of neighbouring tiles that are each other's best match.

use super::merge::Blocks;
use super::numbering::Placer;
use super::record::RecordedObjects;
use super::seams::SeamWalker;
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

/// The voxels of one id in one tile and one block.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    tile: u64,
    id: u64,
    /// The place of its first voxel in the array's C order.
    first: u64,
    number: u32,
}

/// The voxels of one id in one tile.
#[derive(Clone, Copy, Default)]
struct Object {
    /// That of its first piece.
    number: u32,
    first: u64,
}

/// Two objects before and after a seam across an axis, or with [`NONE`] one object's side of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Meeting {
    axis: u8,
    before: u32,
    after: u32,
}

impl Meeting {
    fn side_before(self) -> Self {
        Self { after: NONE, ..self }
    }

    fn side_after(self) -> Self {
        Self { before: NONE, ..self }
    }
}

/// An object on the other side of a seam.
#[derive(Clone, Copy)]
struct Match {
    other: Object,
    overlap: u64,
    union: u64,
}

impl Match {
    /// By IoU, compared exactly. A tie goes to the earlier first voxel.
    fn is_better_than(&self, rival: &Self) -> bool {
        let ours = u128::from(self.overlap) * u128::from(rival.union);
        let theirs = u128::from(rival.overlap) * u128::from(self.union);
        ours > theirs || ours == theirs && self.other.first < rival.other.first
    }
}

/// Joins the pieces that belong together. Returns how many joins there were across seams.
pub(super) fn join(blocks: &Blocks, tile: Index, min_iou: f64, joiner: &mut Joiner) -> Result<u64> {
    let objects = join_within_tiles(blocks, tile, joiner)?;
    let best = best_matches(&count_meetings(blocks, tile, &objects)?, &objects);
    let mut joined = 0;
    for (side, ours) in best.iter().filter(|(side, _)| side.after == NONE) {
        let theirs = best.get(&Meeting { axis: side.axis, before: NONE, after: ours.other.number });
        let is_mutual = theirs.is_some_and(|theirs| theirs.other.number == side.before);
        if is_mutual && ours.overlap as f64 / ours.union as f64 >= min_iou {
            joined += u64::from(joiner.join(side.before, ours.other.number));
        }
    }
    Ok(joined)
}

/// Joins the pieces of one id in one tile. Returns each piece's object.
fn join_within_tiles(blocks: &Blocks, tile: Index, joiner: &mut Joiner) -> Result<Vec<Object>> {
    let tiles = blocks.space.grid(tile);
    let mut pieces = vec![Piece::default(); blocks.linked_count() as usize];
    let of_each_block = blocks.split(&mut pieces).into_par_iter().enumerate();
    of_each_block.try_for_each_init(RecordedObjects::default, |recorded, (place, pieces)| {
        blocks.record(place)?.read_objects(recorded)?;
        let region = blocks.grid.region(blocks.number(place));
        let placer = Placer::new(blocks, place);
        for ((piece, number), linked) in pieces.iter_mut().zip(blocks.linked[place] as u32..).zip(&recorded.linked) {
            let first = recorded.firsts[linked.object];
            let position = std::array::from_fn(|axis| (region.start[axis] + placer.offsets(first)[axis]) / tile[axis]);
            let tile = tiles.number(region.frame, position);
            *piece = Piece { tile, id: linked.value, first: placer.place(first), number };
        }
        Ok::<_, Error>(())
    })?;
    pieces.par_sort_unstable();
    let mut objects = vec![Object::default(); pieces.len()];
    for same in pieces.chunk_by(|a, b| a.tile == b.tile && a.id == b.id) {
        let object = Object { number: same[0].number, first: same[0].first };
        for piece in same {
            joiner.join(object.number, piece.number);
            objects[piece.number as usize] = object;
        }
    }
    Ok(objects)
}

/// The voxel faces of each meeting, and of each side.
fn count_meetings(blocks: &Blocks, tile: Index, objects: &[Object]) -> Result<FxHashMap<Meeting, u64>> {
    let object_of = |piece: u32| objects.get(piece as usize).map_or(NONE, |object| object.number);
    let meeting =
        |axis: u8, before: u32, after: u32| Meeting { axis, before: object_of(before), after: object_of(after) };
    let counts = Mutex::new(FxHashMap::default());
    (0..blocks.count()).into_par_iter().try_for_each_init(SeamWalker::default, |walker, place| {
        let record = blocks.record(place)?;
        let mut notes = Vec::new();
        record.read_notes(&mut notes)?;
        let mut found = Vec::new();
        // The block's task noted the seams within it.
        let mut take = Take(&notes);
        let number = |id: u64| if id == 0 { NONE } else { (blocks.linked[place] + id - 1) as u32 };
        while !take.0.is_empty() {
            let axis = take.below(3)? as u8;
            let before = number(take.below(record.linked as u64 + 1)?);
            let after = number(take.below(record.linked as u64 + 1)?);
            found.push((meeting(axis, before, after), take.below(1 << 32)?));
        }
        let end = blocks.grid.region(blocks.number(place)).end;
        walker.walk(blocks, place, Connectivity::FACES, |before, after, axis, faces| {
            if end[axis].is_multiple_of(tile[axis]) {
                found.push((meeting(axis as u8, before.number, after.number), faces));
            }
        })?;
        let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
        for (meeting, faces) in found {
            *counts.entry(meeting).or_default() += faces;
        }
        Ok::<_, Error>(())
    })?;
    Ok(counts.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// The best match for each side of each object.
fn best_matches(counts: &FxHashMap<Meeting, u64>, objects: &[Object]) -> FxHashMap<Meeting, Match> {
    let area = |side: Meeting| counts.get(&side).copied().unwrap_or(0);
    let mut best = FxHashMap::default();
    for (meeting, &overlap) in counts.iter().filter(|(meeting, _)| meeting.before != NONE && meeting.after != NONE) {
        let union = (area(meeting.side_before()) + area(meeting.side_after())).saturating_sub(overlap);
        for (side, other) in [(meeting.side_before(), meeting.after), (meeting.side_after(), meeting.before)] {
            let candidate = Match { other: objects[other as usize], overlap, union };
            let known = best.entry(side).or_insert(candidate);
            if candidate.is_better_than(known) {
                *known = candidate;
            }
        }
    }
    best
}
