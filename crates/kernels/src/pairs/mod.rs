//! What one block has of each pair of ids: the voxels and the faces that they share, and how near they come.

mod contact_counter;
mod contact_totals;
mod joint;
mod nearness;
mod overlap;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

pub use contact_counter::{ContactCounter, Meeting, Patch};
pub use contact_totals::{ContactTotals, ContactsWanted, Faces};
pub use joint::Joint;
pub use nearness::{NearnessFinder, Reach};
pub use overlap::OverlapCounter;

/// A block has more pairs than were allowed.
#[derive(Debug)]
pub struct TooManyPairs;

/// A value for each pair of ids, in the order in which they first came.
#[derive(Default)]
struct PairValues<T> {
    places: FxHashMap<[u64; 2], u32>,
    entries: Vec<([u64; 2], T)>,
}

impl<T: Default> PairValues<T> {
    fn clear(&mut self) {
        self.places.clear();
        self.entries.clear();
    }

    #[inline]
    fn place(&mut self, ids: [u64; 2]) -> usize {
        *self.places.entry(ids).or_insert_with(|| {
            self.entries.push((ids, T::default()));
            self.entries.len() as u32 - 1
        }) as usize
    }

    #[inline]
    fn of(&mut self, ids: [u64; 2]) -> &mut T {
        let place = self.place(ids);
        &mut self.entries[place].1
    }
}
