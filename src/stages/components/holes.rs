//! The merge for filling holes: joins background across seams, and maps each hole to the label around it.

use super::final_ids::FinalIdWriter;
use super::merge::Blocks;
use super::record::RecordedObjects;
use super::seams::SeamWalker;
use crate::sources::cast::convert_id;
use rayon::prelude::*;
use segtools_base::encoding::{Take, damaged};
use segtools_base::{Error, Result};
use segtools_grid::{Connectivity, DataType};
use segtools_kernels::components::Joiner;
use segtools_kernels::holes::Around;
use std::sync::{Mutex, PoisonError};

/// What a block's task noted.
struct Notes {
    /// What is around each piece of background. Those have the first local ids.
    around: Vec<Around>,
    /// The labels, which have the remaining ones.
    labels: Vec<u64>,
    objects: RecordedObjects,
}

impl Notes {
    fn read(blocks: &Blocks, place: usize) -> Result<Self> {
        let record = blocks.record(place)?;
        let mut bytes = Vec::new();
        record.read_notes(&mut bytes)?;
        let mut objects = RecordedObjects::default();
        record.read_linked(&mut objects)?;
        let mut take = Take(&bytes);
        let pieces = take.below(record.objects as u64 + 1)?;
        let around: Vec<_> = (0..pieces).map(|_| Around::decode(&mut take)).collect::<Result<_>>()?;
        let labels = (around.len()..record.objects).map(|_| take.varint()).collect::<Result<_>>()?;
        Ok(Self { around, labels, objects })
    }
}

/// A piece of background, and a linked object that it touches across a seam.
#[derive(Clone, Copy, PartialEq)]
struct Contact {
    piece: u32,
    other: u32,
    /// 0 if the other is background too.
    label: u64,
}

/// All blocks' linked objects: which are joined, and what is around each.
struct Surroundings {
    joiner: Joiner,
    around: Vec<Around>,
}

fn is_hole(around: &Around) -> bool {
    matches!(around, Around::Only(_))
}

/// Writes the final ids, with labels turned from one type into another. Returns the number of holes.
pub(super) fn fill(blocks: &Blocks, dtypes: [DataType; 2], final_ids: &FinalIdWriter) -> Result<u64> {
    let Surroundings { joiner, mut around } = walk_seams(blocks)?;
    let mut spanning = 0;
    for members in joiner.finish().iter() {
        let whole = members.iter().fold(Around::Nothing, |whole, &member| whole.and(around[member as usize]));
        members.iter().for_each(|&member| around[member as usize] = whole);
        spanning += u64::from(is_hole(&whole));
    }
    let inner = (0..blocks.count()).into_par_iter().map(|place| fill_block(blocks, place, &around, dtypes, final_ids));
    Ok(spanning + inner.sum::<Result<u64>>()?)
}

fn walk_seams(blocks: &Blocks) -> Result<Surroundings> {
    let count = blocks.linked_count();
    let shared =
        Mutex::new(Surroundings { joiner: Joiner::new(count)?, around: vec![Around::Nothing; count as usize] });
    (0..blocks.count()).into_par_iter().try_for_each_init(SeamWalker::default, |walker, place| {
        let notes = Notes::read(blocks, place)?;
        let mut contacts = Vec::new();
        walker.walk(blocks, place, Connectivity::FACES, |a, b, _, _| {
            let [piece, other] = if a.value == 0 { [a, b] } else { [b, a] };
            let contact = Contact { piece: piece.number, other: other.number, label: other.value };
            if piece.value == 0 && contacts.last() != Some(&contact) {
                contacts.push(contact);
            }
        })?;
        let Surroundings { joiner, around } = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        for (known, linked) in around[blocks.linked[place] as usize..].iter_mut().zip(&notes.objects.linked) {
            *known = known.and(notes.around.get(linked.object).copied().unwrap_or(Around::Open));
        }
        for Contact { piece, other, label } in contacts {
            if label == 0 {
                joiner.join(piece, other);
            } else {
                around[piece as usize] = around[piece as usize].and(Around::Only(label));
            }
        }
        Ok::<_, Error>(())
    })?;
    Ok(shared.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Writes a block's final ids, given what is around all linked objects. Returns the holes that lie within it.
fn fill_block(
    blocks: &Blocks,
    place: usize,
    around_linked: &[Around],
    dtypes: [DataType; 2],
    final_ids: &FinalIdWriter,
) -> Result<u64> {
    let Notes { mut around, labels, objects } = Notes::read(blocks, place)?;
    let mut holes = around.iter().filter(|piece| is_hole(piece)).count();
    for (&whole, linked) in around_linked[blocks.linked[place] as usize..].iter().zip(&objects.linked) {
        if let Some(piece) = around.get_mut(linked.object) {
            holes = holes.checked_sub(is_hole(piece).into()).ok_or_else(damaged)?;
            *piece = whole;
        }
    }
    let fills = around.iter().map(|piece| if let Around::Only(label) = piece { *label } else { 0 });
    let ids = fills.chain(labels).map(|label| convert_id(label, dtypes));
    final_ids.write(place, &blocks.record(place)?, &ids.collect::<Result<Vec<_>>>()?, &mut Vec::new())?;
    Ok(holes as u64)
}
