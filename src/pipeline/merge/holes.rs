//! The merge for filling holes: joins background across seams, and maps each hole to the label around it.

use super::Blocks;
use super::seams::SeamWalker;
use crate::pipeline::record::RecordedObjects;
use crate::pipeline::table::TableWriter;
use rayon::prelude::*;
use segtools_base::encoding::{Take, damaged};
use segtools_base::{Error, Result, ensure};
use segtools_grid::{Connectivity, DataType};
use segtools_kernels::components::Joiner;
use segtools_kernels::holes::Around;
use std::sync::{Mutex, PoisonError};

/// What is around each of a block's pieces of background, and its labels, which follow those in its local ids.
fn read_notes(blocks: &Blocks, place: usize) -> Result<(Vec<Around>, Vec<u64>, RecordedObjects)> {
    let (record, mut notes, mut objects) = (blocks.record(place)?, Vec::new(), RecordedObjects::default());
    record.read_notes(&mut notes)?;
    record.read_linked(&mut objects)?;
    let mut take = Take(&notes);
    let around: Vec<_> =
        (0..take.below(record.objects as u64 + 1)?).map(|_| Around::decode(&mut take)).collect::<Result<_>>()?;
    let labels = (around.len()..record.objects).map(|_| take.varint()).collect::<Result<_>>()?;
    Ok((around, labels, objects))
}

/// Writes the table, with labels turned from one type into another. Returns the number of holes.
pub(super) fn fill(blocks: &Blocks, [from, to]: [DataType; 2], table: &TableWriter) -> Result<u64> {
    let count = blocks.linked_count();
    let shared = Mutex::new((Joiner::new(count)?, vec![Around::Nothing; count as usize]));
    (0..blocks.count()).into_par_iter().try_for_each_init(SeamWalker::default, |walker, place| {
        let ((own, _, objects), mut contacts) = (read_notes(blocks, place)?, Vec::new());
        walker.walk(blocks, place, Connectivity::FACES, |a, b, _, _| {
            let (piece, other) = if a.value == 0 { (a, b) } else { (b, a) };
            let contact = (piece.number, other.number, other.value);
            if piece.value == 0 && contacts.last() != Some(&contact) {
                contacts.push(contact);
            }
        })?;
        let (joiner, around) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        for (known, &(object, _)) in around[blocks.linked[place] as usize..].iter_mut().zip(&objects.linked) {
            *known = known.and(own.get(object as usize).copied().unwrap_or(Around::Open));
        }
        for (piece, other, label) in contacts {
            if label == 0 {
                joiner.join(piece, other);
            } else {
                around[piece as usize] = around[piece as usize].and(Around::Only(label))
            }
        }
        Ok::<_, Error>(())
    })?;
    let (joiner, mut around) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut spanning = 0;
    for members in joiner.finish().iter() {
        let whole = members.iter().fold(Around::Nothing, |whole, &member| whole.and(around[member as usize]));
        members.iter().for_each(|&member| around[member as usize] = whole);
        spanning += u64::from(matches!(whole, Around::Only(_)));
    }
    let inner = (0..blocks.count()).into_par_iter().map(|place| {
        let (mut own, labels, objects) = read_notes(blocks, place)?;
        let is_hole = |around: &&Around| matches!(around, Around::Only(_));
        let mut holes = own.iter().filter(is_hole).count();
        for (&whole, &(object, _)) in around[blocks.linked[place] as usize..].iter().zip(&objects.linked) {
            let before = own.get_mut(object as usize).map(|piece| std::mem::replace(piece, whole));
            holes = holes.checked_sub(before.iter().filter(is_hole).count()).ok_or_else(damaged)?;
        }
        let fills = own.iter().map(|around| if let Around::Only(label) = around { *label } else { 0 });
        let ids = fills.chain(labels).map(|label| from.integer(label)).map(|id| {
            ensure!(
                to.integer(to.integer_bits(id)) == id,
                Refused,
                "{to} cannot hold the id {id}; pass a wider --dtype, or none"
            );
            Ok(to.integer_bits(id))
        });
        table.write(place, &blocks.record(place)?, &ids.collect::<Result<Vec<_>>>()?, &mut Vec::new())?;
        Ok(holes as u64)
    });
    Ok(spanning + inner.sum::<Result<u64>>()?)
}
