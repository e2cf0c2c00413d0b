//! An object's states, one for each measurement: how they are stored, combined and finished.

use super::{Chosen, values};
use crate::measurements::Results;
use crate::measurements::erased::Slot;
use crate::stages::reduce::Reduction;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::{Index, Space};

/// What most objects' states take, and how much more for each channel. The reduction weighs larger ones by their size.
const USUAL_BYTES: u64 = 512;
const USUAL_BYTES_PER_CHANNEL: u64 = 256;
/// Finishing an object can take long, so small batches keep all threads busy.
const PIECES_IN_BATCH: u64 = 512;

pub(super) type Slots<'a> = Vec<Box<dyn Slot + 'a>>;

/// Appends each state after its length.
pub(super) fn encode(slots: &Slots, into: &mut Vec<u8>) {
    for slot in slots {
        into.with_length(|into| slot.encode(into));
    }
}

/// Adds what [`encode`] wrote.
pub(super) fn add_encoded(slots: &mut Slots, mut encoded: Take) -> Result<()> {
    for slot in slots {
        let len = encoded.below(1 << 32)?;
        slot.add_encoded(encoded.bytes(len as usize)?)?;
    }
    Ok(())
}

pub(super) struct Combining<'a> {
    chosen: &'a [Chosen],
    /// How many each has.
    columns: Vec<usize>,
    channels: u64,
    voxel_size: Vec<f64>,
}

impl<'a> Combining<'a> {
    pub fn new(chosen: &'a [Chosen], channels: usize, space: &Space) -> Self {
        Self {
            chosen,
            columns: chosen.iter().map(|chosen| chosen.measurement.columns().len()).collect(),
            channels: channels as u64,
            voxel_size: space.spatial_voxel_size(),
        }
    }

    /// About the memory of an object's encoded values.
    pub fn result_bytes(&self) -> u64 {
        20 * self.columns.iter().sum::<usize>() as u64
    }

    /// Appends the values that are final, and the states for a further pass if any measurement asks for one.
    pub fn finish(&self, slots: &Slots, final_values: &mut Vec<u8>, next_states: &mut Vec<u8>) {
        let mut cells = Vec::new();
        for ((slot, chosen), &columns) in slots.iter().zip(self.chosen).zip(&self.columns) {
            cells.clear();
            cells.resize(columns, f64::NAN);
            next_states.with_length(|next| {
                if slot.finish(&mut Results { values: &mut cells, voxel_size: &self.voxel_size }, next) {
                    values::encode(chosen.first_slot, &cells, final_values);
                }
            });
        }
        // Those are only the lengths of no states.
        if next_states.len() == slots.len() {
            next_states.clear();
        }
    }
}

impl<'a> Reduction for Combining<'a> {
    type State = Slots<'a>;

    const USUAL_PIECES: u64 = PIECES_IN_BATCH;

    fn encoded_bytes(&self) -> u64 {
        USUAL_BYTES + USUAL_BYTES_PER_CHANNEL * self.channels
    }

    fn reset(&self, slots: &mut Slots<'a>) {
        if slots.is_empty() {
            slots.extend(self.chosen.iter().map(|chosen| chosen.measurement.slot()));
        }
        slots.iter_mut().for_each(|slot| slot.clear());
    }

    fn add_piece(&self, slots: &mut Slots<'a>, piece: Take, _corner: Index) -> Result<()> {
        add_encoded(slots, piece)
    }

    fn encode(&self, slots: &Slots<'a>, into: &mut Vec<u8>) {
        encode(slots, into);
    }

    fn add_encoded(&self, slots: &mut Slots<'a>, encoded: Take) -> Result<()> {
        add_encoded(slots, encoded)
    }
}
