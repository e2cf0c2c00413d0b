//! How an object's extra values are kept until its row is made: each as its slot and its bits.

use segtools_base::Result;
use segtools_base::encoding::{Put, Take};

/// Appends the values of the slots from `first_slot` on.
pub(crate) fn encode(first_slot: usize, values: &[f64], into: &mut Vec<u8>) {
    for (slot, value) in (first_slot as u64..).zip(values) {
        into.varint(slot);
        into.fixed(value.to_bits());
    }
}

/// Puts each value in its slot.
pub(crate) fn decode(encoded: &[u8], slots: &mut [f64]) -> Result<()> {
    let mut take = Take(encoded);
    while !take.0.is_empty() {
        let slot = take.below(slots.len() as u64)?;
        slots[slot as usize] = f64::from_bits(take.fixed()?);
    }
    Ok(())
}
