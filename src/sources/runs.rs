//! Sources of labels, which travel as runs along x.

use super::Locality;
use super::rebuild::Named;
use segtools_base::{Error, Result};
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::write::ArraySpec;
use std::sync::Arc;

/// Reads the runs of one box after another, and owns one thread's buffers.
pub(crate) type RunReader<'a> = Box<dyn FnMut(&Region, &mut Runs) -> Result<()> + 'a>;

/// Replaces a buffer by the stored bytes of one chunk after another. Returns false for a chunk without runs.
pub(crate) type ChunkReader<'a> = Box<dyn FnMut(&Region, &mut Vec<u8>) -> Result<bool> + 'a>;

pub(crate) type SharedRuns<'a> = Arc<dyn RunSource + 'a>;

/// A volume of labels that can be read as runs.
pub(crate) trait RunSource: Send + Sync {
    /// What a worker needs to rebuild it.
    fn spec(&self) -> Named;

    fn space(&self) -> &Space;

    fn locality(&self) -> Locality;

    /// What reading the cells of a grid takes, beside the runs.
    fn needs(&self, cell: Index) -> Needs;

    /// A reader of such cells. It fails with a memory error where one has more runs than `limit` allows.
    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_>;

    /// A reader of an array's chunks, if this source can make those without going through runs. It fails with a
    /// memory error where one takes more than `memory`.
    fn chunk_reader(&self, _array: &ArraySpec, _memory: u64) -> Option<ChunkReader<'_>> {
        None
    }

    /// A number that changes when the stored data behind a box does.
    fn stamp(&self, region: &Region) -> Result<u64>;

    /// The cells of `grid` that may hold runs, ascending. `None` if that is unknown, or there are more than `most`.
    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>>;
}

/// How many runs a task has memory for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunLimit {
    /// The task's memory.
    memory: u64,
    /// The part of that which is not for runs.
    fixed: u64,
    bytes_per_run: u64,
}

impl RunLimit {
    pub fn new(memory: u64, fixed: u64, bytes_per_run: u64) -> Self {
        Self { memory, fixed, bytes_per_run }
    }

    /// The limit for a reader that holds `bytes` more for each run.
    pub fn with_more_per_run(self, bytes: u64) -> Self {
        Self { bytes_per_run: self.bytes_per_run + bytes, ..self }
    }

    /// This limit with half of the memory, and one with the other half for runs that take `bytes_per_run`.
    pub fn shared_with(self, bytes_per_run: u64) -> [Self; 2] {
        [self.bytes_per_run, bytes_per_run].map(|bytes| Self { bytes_per_run: 2 * bytes, ..self })
    }

    pub fn runs(&self) -> usize {
        (self.memory.saturating_sub(self.fixed) / self.bytes_per_run) as usize
    }

    /// The error for a box that has about `runs` runs. It asks for room for the most that a box can have, since a later
    /// one may have more than this.
    pub fn exceeded(&self, region: &Region, runs: u64) -> Error {
        let more = (runs.max(region.voxels()) * self.bytes_per_run + self.fixed).saturating_sub(self.memory);
        Resources::shortfall(&format!("the very fragmented block at {:?}", region.start), more)
    }
}
