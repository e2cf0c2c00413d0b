//! Gives a frame other labels without decoding it. Its runs stay as they are, so only its literals change.
//!
//! One Huffman code serves the whole frame, so that each label's four codes are joined once, and not for every voxel.

use crate::RunCodec;
use crate::bits::BitWriter;
use crate::frame::{BLOCK_BYTES, FRAME_HEADER_BYTES, GroupWriter, PlainBlock, SCRATCH_BYTES};
use crate::huffman::{FEWEST_FITTED, Huffman, JoinedCodes, Literals};
use std::ops::Range;

/// The code is fitted to about this many voxels.
const SAMPLED_VOXELS: usize = 2048;

type Voxel = [u8; 4];

/// A voxel's [`JoinedCodes`] in one word, whose lowest byte is their length.
#[derive(Clone, Copy)]
struct VoxelCode(u64);

impl VoxelCode {
    fn new(JoinedCodes { bits, len }: JoinedCodes) -> Self {
        Self(bits << 8 | u64::from(len))
    }

    #[inline(always)]
    fn write(self, bits: &mut BitWriter) {
        bits.add_wide(self.0 >> 8, u32::from(self.0 as u8));
        bits.flush();
    }
}

/// A block's voxels with their new values. Each old one has been checked to have a new one.
#[derive(Clone, Copy)]
struct Translated<'a> {
    voxels: &'a [Voxel],
    ids: &'a [u64],
    /// For each old value.
    codes: &'a [VoxelCode],
}

fn new_voxel(ids: &[u64], old_value: u32) -> Voxel {
    let id = ids.get((old_value as usize).wrapping_sub(1)).copied().unwrap_or(0);
    (id as u32).to_le_bytes()
}

impl Translated<'_> {
    fn voxel(&self, place: usize) -> Voxel {
        new_voxel(self.ids, u32::from_le_bytes(self.voxels[place]))
    }
}

impl Literals for Translated<'_> {
    fn byte_count(&self) -> usize {
        size_of_val(self.voxels)
    }

    /// A stream may begin and end within a voxel, but is longer than one.
    #[inline]
    fn write_coded(&self, bytes: Range<usize>, huffman: &Huffman, bits: &mut BitWriter) {
        let whole = bytes.start.div_ceil(4)..bytes.end / 4;
        if !bytes.end.is_multiple_of(4) {
            self.voxel(whole.end).write_coded(0..bytes.end % 4, huffman, bits);
        }
        for &voxel in self.voxels[whole.clone()].iter().rev() {
            self.codes[u32::from_le_bytes(voxel) as usize].write(bits);
        }
        if !bytes.start.is_multiple_of(4) {
            self.voxel(whole.start - 1).write_coded(bytes.start % 4..4, huffman, bits);
        }
    }

    fn write_plain(&self, frame: &mut Vec<u8>) {
        frame.extend((0..self.voxels.len()).flat_map(|place| self.voxel(place)));
    }
}

impl RunCodec {
    /// The bytes that [`Self::translate`] takes for each id.
    pub const BYTES_PER_TRANSLATED_ID: u64 = size_of::<VoxelCode>() as u64;

    /// Replaces `result` by a frame that was written with [`Tuning::Reading`](crate::Tuning), with each value `v` other
    /// than 0 replaced by `ids[v - 1]`, which must fit in 32 bits. `None` if the frame is not such a one.
    pub fn translate(&mut self, frame: &[u8], ids: &[u64], result: &mut Vec<u8>) -> Option<()> {
        let (header, mut rest) = frame.split_at_checked(FRAME_HEADER_BYTES)?;
        let mut blocks = Vec::new();
        while !rest.is_empty() {
            blocks.push(PlainBlock::take(&mut rest).filter(|block| has_values_up_to(block, ids.len()))?);
        }
        let huffman = fit_code(&blocks, ids);
        let mut codes = Vec::new();
        if let Some(huffman) = &huffman {
            let values = [0].iter().chain(ids).map(|&id| id as u32);
            codes.extend(values.map(|value| VoxelCode::new(huffman.code_of(&value.to_le_bytes()))));
        }

        result.clear();
        result.extend(header);
        self.scratch.resize(SCRATCH_BYTES, 0);
        let mut group = GroupWriter::new(huffman, &mut self.scratch, result);
        for (place, block) in blocks.iter().enumerate() {
            let literals = Translated { voxels: voxels_of(block), ids, codes: &codes };
            group.write_block(&literals, place + 1 == blocks.len(), |_, frame| frame.extend(block.sequences));
        }
        Some(())
    }
}

fn voxels_of<'a>(block: &PlainBlock<'a>) -> &'a [Voxel] {
    block.literals.as_chunks().0
}

/// Whether a block's literals are whole voxels, none of which is greater than `most`.
fn has_values_up_to(block: &PlainBlock, most: usize) -> bool {
    let most = u32::try_from(most).unwrap_or(u32::MAX);
    // One test at the end keeps the loop free of branches.
    let any_greater = voxels_of(block).iter().fold(false, |any, &voxel| any | (u32::from_le_bytes(voxel) > most));
    block.literals.len() <= BLOCK_BYTES && block.literals.len().is_multiple_of(4) && !any_greater
}

/// A code for the new values of the blocks' voxels, unless there are too few.
fn fit_code(blocks: &[PlainBlock], ids: &[u64]) -> Option<Huffman> {
    let count: usize = blocks.iter().map(|block| voxels_of(block).len()).sum();
    if 4 * count < FEWEST_FITTED {
        return None;
    }
    // Runs and gaps take turns, so the step is odd.
    let step = (count / SAMPLED_VOXELS) | 1;
    let sampled = blocks.iter().flat_map(|block| voxels_of(block).iter().step_by(step));
    Huffman::fitted_to_sample(sampled.flat_map(|&voxel| new_voxel(ids, u32::from_le_bytes(voxel))), step > 1)
}
