//! Numbers as bytes and bits.

use segtools_grid::with_size;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The unsigned number in up to eight bytes.
    pub fn read(self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, shift_in),
            Self::Big => bytes.iter().fold(0, shift_in),
        }
    }

    /// Appends the lowest `size` bytes of a number.
    pub fn write(self, number: u64, size: usize, target: &mut Vec<u8>) {
        match self {
            Self::Little => target.extend(&number.to_le_bytes()[..size]),
            Self::Big => target.extend(&number.to_be_bytes()[8 - size..]),
        }
    }
}

/// Reverses the bytes of each element.
pub(crate) fn swap(bytes: &mut [u8], size: usize) {
    with_size!(size, N => bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|element| element.reverse()));
}

/// Appends a byte of 0 or 1 for each bit, the highest bit first.
pub(crate) fn unpack_bits(packed: &[u8], target: &mut Vec<u8>) {
    target.extend(packed.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1)));
}

/// The CRC-32 that zip and numcodecs use.
pub(crate) fn crc32(bytes: &[u8]) -> u32 {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    checksum.sum()
}
