//! Gives a frame other labels without decoding it. Its runs stay as they are, so only its literals change.

use crate::RunCodec;
use crate::frame::{BLOCK_BYTES, FRAME_HEADER_BYTES, GROUP_LITERALS, GroupWriter, PlainBlock, SCRATCH_BYTES};
use crate::huffman::Huffman;

impl RunCodec {
    /// Replaces `result` by a frame that was written with [`Tuning::Reading`](crate::Tuning), with each value `v` other
    /// than 0 replaced by `ids[v - 1]`, which must fit in 32 bits. `None` if the frame is not such a one.
    pub fn translate(&mut self, frame: &[u8], ids: &[u64], result: &mut Vec<u8>) -> Option<()> {
        let (header, mut rest) = frame.split_at_checked(FRAME_HEADER_BYTES)?;
        result.clear();
        result.extend(header);
        self.scratch.resize(SCRATCH_BYTES, 0);
        let mut new_values = vec![0];
        new_values.extend(ids.iter().map(|&id| id as u32));

        let mut blocks = Vec::new();
        let mut literals = Vec::new();
        while !rest.is_empty() {
            let block = PlainBlock::take(&mut rest).filter(|block| block.literals.len() <= BLOCK_BYTES)?;
            append_translated(block.literals, &new_values, &mut literals)?;
            blocks.push(block);
            if size_of_val(&literals[..]) >= 2 * GROUP_LITERALS || rest.is_empty() {
                self.write_translated(&blocks, bytemuck::cast_slice(&literals), rest.is_empty(), result)?;
                blocks.clear();
                literals.clear();
            }
        }
        Some(())
    }

    /// Appends a group of blocks, with `literals` in place of their own.
    fn write_translated(
        &mut self,
        blocks: &[PlainBlock],
        mut literals: &[u8],
        ends_frame: bool,
        result: &mut Vec<u8>,
    ) -> Option<()> {
        let mut group = GroupWriter::new(Huffman::fitted(literals), &mut self.scratch, result);
        for (place, block) in blocks.iter().enumerate() {
            let own = literals.split_off(..block.literals.len())?;
            let is_last = ends_frame && place + 1 == blocks.len();
            group.write_block(own, is_last, |_, frame| frame.extend(block.sequences));
        }
        Some(())
    }
}

/// Appends the new value of each voxel. `None` if one has none.
fn append_translated(voxels: &[u8], new_values: &[u32], literals: &mut Vec<u32>) -> Option<()> {
    let last = new_values.len().checked_sub(1)?;
    // One test at the end keeps the loop free of branches.
    let mut largest = 0;
    literals.extend(voxels.as_chunks().0.iter().map(|&voxel| {
        let value = u32::from_le_bytes(voxel) as usize;
        largest = largest.max(value);
        new_values[value.min(last)]
    }));
    (largest <= last).then_some(())
}
