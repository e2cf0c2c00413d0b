//! The headers of a frame and of its blocks (RFC 8878, section 3.1.1).

use crate::huffman::{Huffman, Literals};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// An eight-byte content size follows, and the window is 128 KiB.
const FRAME_FLAGS: [u8; 2] = [0xc0, 7 << 3];
pub(crate) const FRAME_HEADER_BYTES: usize = 14;

/// What a block decodes to. It is under zstd's 128 KiB by enough that even literals alone fit with their headers.
pub(crate) const BLOCK_BYTES: usize = 124 << 10;
/// Room for the longest bit stream of a block.
pub(crate) const SCRATCH_BYTES: usize = 2 * BLOCK_BYTES;
/// Blocks share their entropy tables until they have this many literals, which still fit in the cache.
pub(crate) const GROUP_LITERALS: usize = 96 << 10;

/// The type of a block that has a literals section and a sequences section.
const COMPRESSED_BLOCK: u32 = 0b100;
/// The type of a literals section that is not coded, and has a header of three bytes.
const PLAIN_LITERALS: u32 = 0b1100;

/// The header of a frame that decodes to `content_bytes`.
pub(crate) fn frame_header(content_bytes: usize) -> [u8; FRAME_HEADER_BYTES] {
    let mut header = [0; FRAME_HEADER_BYTES];
    header[..4].copy_from_slice(&MAGIC);
    header[4..6].copy_from_slice(&FRAME_FLAGS);
    header[6..].copy_from_slice(&(content_bytes as u64).to_le_bytes());
    header
}

/// Appends a group of blocks whose literals share a code.
pub(crate) struct GroupWriter<'a> {
    /// `None` leaves the literals plain.
    huffman: Option<Huffman>,
    /// Whether an earlier block has described the code.
    is_described: bool,
    scratch: &'a mut [u8],
    frame: &'a mut Vec<u8>,
}

impl<'a> GroupWriter<'a> {
    pub fn new(huffman: Option<Huffman>, scratch: &'a mut [u8], frame: &'a mut Vec<u8>) -> Self {
        Self { huffman, is_described: false, scratch, frame }
    }

    /// Appends a block. `write_sequences` gets the scratch space, and the frame to append its section to.
    pub fn write_block(
        &mut self,
        literals: &(impl Literals + ?Sized),
        is_last: bool,
        write_sequences: impl FnOnce(&mut [u8], &mut Vec<u8>),
    ) {
        let header_at = self.frame.len();
        self.frame.extend([0; 3]);
        self.write_literals(literals);
        write_sequences(self.scratch, self.frame);
        let len = (self.frame.len() - header_at - 3) as u32;
        let header = len << 3 | COMPRESSED_BLOCK | u32::from(is_last);
        self.frame[header_at..header_at + 3].copy_from_slice(&header.to_le_bytes()[..3]);
    }

    fn write_literals(&mut self, literals: &(impl Literals + ?Sized)) {
        if let Some(huffman) = &self.huffman
            && huffman.write(literals, self.is_described, self.scratch, self.frame)
        {
            self.is_described = true;
            return;
        }
        let header = (literals.byte_count() as u32) << 4 | PLAIN_LITERALS;
        self.frame.extend(&header.to_le_bytes()[..3]);
        literals.write_plain(self.frame);
    }
}

/// A block whose literals are plain.
pub(crate) struct PlainBlock<'a> {
    pub literals: &'a [u8],
    /// The sequences section.
    pub sequences: &'a [u8],
}

impl<'a> PlainBlock<'a> {
    /// Takes the next block off the rest of a frame.
    pub fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let len = take_header(rest)? >> 3;
        let mut block = rest.split_off(..len)?;
        let literal_bytes = take_header(&mut block)? >> 4;
        let (literals, sequences) = block.split_at_checked(literal_bytes)?;
        Some(Self { literals, sequences })
    }
}

/// Takes a little-endian number of three bytes.
fn take_header(bytes: &mut &[u8]) -> Option<usize> {
    let header = bytes.split_off(..3)?;
    Some(usize::from(header[0]) | usize::from(header[1]) << 8 | usize::from(header[2]) << 16)
}
