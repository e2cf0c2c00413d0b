//! Two numbers for each of any number of objects, which one reduction leaves for the next to look up.

use super::Scratch;
use crate::sources::sorted_rows::{Finder, RowWriter, SortedRows};
use segtools_base::Result;
use segtools_blockwise::{Engine, RandomAccess};
use segtools_grid::Frame;
use segtools_table::objects::ObjectKey;

/// The pages that a lookup keeps.
const PAGES: usize = 16;
/// It also keeps this many of the rows that it found. Small objects mostly lie in the same few large ones.
const KEPT_ROWS: usize = 1024;

/// Gives each of a volume's frames a number, in their order.
#[derive(Clone, Copy)]
pub(crate) struct FrameNumbers {
    channels: u64,
}

impl FrameNumbers {
    /// For so many time points and channels.
    pub fn new([_, channels]: Frame) -> Self {
        Self { channels: channels.max(1) }
    }

    #[inline]
    pub fn number(self, [t, c]: Frame) -> u64 {
        t * self.channels + c
    }

    pub fn frame(self, number: u64) -> Frame {
        [number / self.channels, number % self.channels]
    }
}

/// Each row is a frame's number, an id in the form that sorts, and the two numbers.
pub(crate) struct ObjectNumbers {
    rows: SortedRows<4>,
    frames: FrameNumbers,
}

impl ObjectNumbers {
    /// Opens a file whose rows have this checksum.
    pub fn open(file: RandomAccess, frames: Frame, checksum: u64) -> Result<Self> {
        Ok(Self { rows: SortedRows::open(file, checksum)?, frames: FrameNumbers::new(frames) })
    }

    pub fn rows(&self) -> &SortedRows<4> {
        &self.rows
    }

    /// The memory that it takes, with a lookup on each of some threads.
    pub fn bytes(&self, threads: usize) -> u64 {
        self.rows.bytes()
            + threads as u64 * (SortedRows::<4>::finder_bytes(PAGES) + size_of::<[[u64; 4]; KEPT_ROWS]>() as u64)
    }

    /// Visits each object in order.
    pub fn for_each(&self, mut visit: impl FnMut(ObjectKey, [u64; 2]) -> Result<()>) -> Result<()> {
        self.rows.for_each(0..self.rows.len(), |[frame, key, numbers @ ..]| {
            visit(ObjectKey { frame: self.frames.frame(frame), key }, numbers)
        })
    }

    /// One thread's way to the numbers.
    pub fn lookup(&self) -> NumberLookup<'_> {
        NumberLookup { finder: self.rows.finder(PAGES), frames: self.frames, kept: vec![[u64::MAX; 4]; KEPT_ROWS] }
    }
}

pub(crate) struct NumberLookup<'a> {
    finder: Finder<'a, 4>,
    frames: FrameNumbers,
    kept: Vec<[u64; 4]>,
}

impl NumberLookup<'_> {
    /// Zeros for an object that has none.
    #[inline]
    pub fn get(&mut self, object: ObjectKey) -> Result<[u64; 2]> {
        let frame = self.frames.number(object.frame);
        let kept = &mut self.kept[object.key as usize % KEPT_ROWS];
        if kept[0] != frame || kept[1] != object.key {
            *kept = self.finder.find_row(&[frame, object.key])?.unwrap_or([frame, object.key, 0, 0]);
        }
        Ok([kept[2], kept[3]])
    }
}

/// Takes objects in ascending order.
pub(crate) struct NumberWriter {
    rows: RowWriter<4>,
    frames: FrameNumbers,
}

impl NumberWriter {
    /// A job without a work folder has its records in memory, and these too.
    pub fn new(frames: Frame, engine: &Engine) -> Result<Self> {
        let storage = if engine.work().is_some() { Scratch::of(engine).file()? } else { RandomAccess::in_memory() };
        Ok(Self::in_file(frames, storage))
    }

    pub fn in_file(frames: Frame, file: RandomAccess) -> Self {
        Self { rows: RowWriter::new(file), frames: FrameNumbers::new(frames) }
    }

    #[inline]
    pub fn push(&mut self, object: ObjectKey, [first, second]: [u64; 2]) -> Result<()> {
        self.rows.push([self.frames.number(object.frame), object.key, first, second])
    }

    pub fn finish(self) -> Result<ObjectNumbers> {
        Ok(ObjectNumbers { rows: self.rows.finish()?, frames: self.frames })
    }
}
