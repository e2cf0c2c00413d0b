//! Numbering the ids of a box as they come, without a table of them all.
//!
//! An id mostly comes again within a few rows or a plane. So only recent ones are remembered, in a table that stays in
//! the CPU's cache, and one that has been forgotten gets a second number.

use segtools_base::words::order;

const SLOT_BITS: u32 = 15;

/// Ids, or pairs of them, each with a value.
pub struct Recent<const N: usize, T> {
    /// In the order in which they came. Some may come several times.
    pub entries: Vec<([u64; N], T)>,
    /// The latest entry for each hash. It is checked before it is used, so none need ever be cleared.
    slots: Box<[u32; 1 << SLOT_BITS]>,
}

impl<const N: usize, T> Default for Recent<N, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: bytemuck::zeroed_box() }
    }
}

impl<const N: usize, T: Default> Recent<N, T> {
    /// What it takes beside its entries.
    pub const BYTES: u64 = 4 << SLOT_BITS;

    /// The place of an entry for these ids, which is added if none is remembered.
    #[inline]
    pub fn place(&mut self, ids: [u64; N]) -> usize {
        // The high bits of a product with the golden ratio spread any regular ids evenly.
        let hash = ids.iter().fold(0_u64, |hash, &id| (hash.rotate_left(26) ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let slot = &mut self.slots[(hash >> (64 - SLOT_BITS)) as usize];
        if self.entries.get(*slot as usize).is_none_or(|(known, _)| order(known, &ids).is_ne()) {
            *slot = self.entries.len() as u32;
            self.entries.push((ids, T::default()));
        }
        *slot as usize
    }
}
