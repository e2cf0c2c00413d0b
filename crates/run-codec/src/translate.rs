//! Gives a frame other labels without decoding it. Its runs stay as they are, so only its literals change.

use super::decode::take_three;
use super::huffman::Huffman;
use super::{FRAME_HEADER_BYTES, GROUP_LITERALS, RunCodec, write_block};

impl RunCodec {
    /// Replaces `result` by a frame that was written with [`Tuning::Reading`](super::Tuning), with each value `v` other
    /// than 0 replaced by `ids[v - 1]`, which must fit in 32 bits. `None` if the frame is not such a one.
    pub fn translate(&mut self, frame: &[u8], ids: &[u64], result: &mut Vec<u8>) -> Option<()> {
        let (header, mut rest) = frame.split_at_checked(FRAME_HEADER_BYTES)?;
        result.clear();
        result.extend(header);
        let table = Vec::from_iter([0].into_iter().chain(ids.iter().map(|&id| id as u32)));
        self.scratch.resize(2 * super::BLOCK_BYTES, 0);
        let (mut literals, mut blocks) = (Vec::<u32>::new(), Vec::new());
        while !rest.is_empty() {
            let len = take_three(&mut rest)? >> 3;
            let mut block = rest.split_off(..len)?;
            let literal_len = Some(take_three(&mut block)? >> 4).filter(|&len| len <= super::BLOCK_BYTES)?;
            let (values, mut largest) = (block.split_off(..literal_len)?.as_chunks().0, 0);
            literals.extend(values.iter().map(|&value| u32::from_le_bytes(value) as usize).map(|value| {
                largest = largest.max(value);
                table[value.min(ids.len())]
            }));
            (largest <= ids.len()).then_some(())?;
            blocks.push((4 * values.len(), block));
            if 4 * literals.len() < 2 * GROUP_LITERALS && !rest.is_empty() {
                continue;
            }
            let (mut bytes, mut has_tree): (&[u8], _) = (bytemuck::cast_slice(&literals), false);
            let huffman = Huffman::fitted(bytes);
            for (place, &(len, sequences)) in blocks.iter().enumerate() {
                let (coding, is_last) = (
                    huffman.as_ref().map(|huffman| (huffman, &mut has_tree)),
                    rest.is_empty() && place + 1 == blocks.len(),
                );
                write_block(bytes.split_off(..len)?, coding, is_last, &mut self.scratch, result, |_, frame| {
                    frame.extend(sequences)
                });
            }
            literals.clear();
            blocks.clear();
        }
        Some(())
    }
}
