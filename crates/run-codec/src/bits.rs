//! zstd's bit streams: written forwards from the lowest bit, and read backwards.

pub(crate) struct BitWriter<'a> {
    target: &'a mut [u8],
    /// The whole bytes written.
    len: usize,
    /// The bits after those, and how many they are.
    held: u64,
    count: u32,
}

impl<'a> BitWriter<'a> {
    /// The target needs eight bytes to spare.
    #[inline]
    pub fn new(target: &'a mut [u8]) -> Self {
        Self { target, len: 0, held: 0, count: 0 }
    }

    /// Adds a value that has no bits beyond `count`. At most 56 bits may be added between flushes.
    #[inline(always)]
    pub fn add(&mut self, value: u32, count: u32) {
        self.add_wide(value.into(), count);
    }

    /// The same for more than 32 bits.
    #[inline(always)]
    pub fn add_wide(&mut self, value: u64, count: u32) {
        self.held |= value << self.count;
        self.count += count;
    }

    /// Writes out the bits held, and keeps those that fill no whole byte.
    #[inline(always)]
    pub fn flush(&mut self) {
        self.target[self.len..self.len + 8].copy_from_slice(&self.held.to_le_bytes());
        self.len += self.count as usize / 8;
        self.held >>= self.count & !7;
        self.count &= 7;
    }

    /// Pads to a whole byte, and returns the length.
    #[inline]
    pub fn pad(mut self) -> usize {
        self.flush();
        self.len + usize::from(self.count > 0)
    }

    /// Marks the end for a backward reader, and returns the length.
    #[inline]
    pub fn close(mut self) -> usize {
        self.flush();
        self.add(1, 1);
        self.pad()
    }
}

pub(crate) struct BitReader<'a> {
    /// Ends with the stream, which at least eight other bytes precede.
    bytes: &'a [u8],
    /// The number of bits before the reading position.
    position: usize,
    /// The bits just before that, from the highest down.
    held: u64,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        // The highest set bit of the last byte marks the end.
        let (last, earlier) = bytes.split_last()?;
        let position = 8 * earlier.len() + last.checked_ilog2()? as usize;
        Some(Self { bytes, position, held: 0 })
    }

    /// Makes 56 bits available.
    #[inline(always)]
    pub fn refill(&mut self) -> Option<()> {
        let end = self.position.div_ceil(8);
        self.held = u64::from_le_bytes(*self.bytes.get(..end)?.last_chunk()?) << (8 * end - self.position);
        Some(())
    }

    #[inline(always)]
    pub fn take(&mut self, count: u8) -> u32 {
        let value = (self.held >> 1 >> (63 - count)) as u32;
        self.held <<= count;
        self.position -= usize::from(count);
        value
    }
}
