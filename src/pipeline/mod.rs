//! The stages that commands are made of.
//!
//! Labels travel as runs. A [`RunSource`] gives the runs of any box; [`local`] numbers each block's objects into the
//! temporary array; [`merge`] maps those numbers to final ids; [`relabelled`] is the result as a source again; and
//! [`write`] stores any source.

pub(crate) mod blocks;
pub(crate) mod dense;
pub(crate) mod distance;
pub(crate) mod field;
pub(crate) mod image;
pub(crate) mod kept;
pub(crate) mod local;
pub(crate) mod mask;
pub(crate) mod measure;
pub(crate) mod merge;
pub(crate) mod paint;
pub(crate) mod record;
pub(crate) mod relabelled;
pub(crate) mod scan;
pub(crate) mod second;
pub(crate) mod table;
pub(crate) mod temporary;
pub(crate) mod worker;
pub(crate) mod write;

use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};

/// Reads the runs of one box after another, and owns one thread's buffers.
pub(crate) type RunReader<'a> = Box<dyn FnMut(&Region, &mut Runs) -> Result<()> + 'a>;

/// Replaces a buffer by the stored bytes of one chunk after another. Returns false for a chunk without runs.
pub(crate) type ChunkReader<'a> = Box<dyn FnMut(&Region, &mut Vec<u8>) -> Result<bool> + 'a>;

/// What another process needs to open a [`RunSource`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunSpec {
    Scan(Box<scan::ScanSpec>),
    Kept(Box<kept::KeptSpec>),
    Relabelled(Box<relabelled::RelabelledSpec>),
}

/// A volume of labels that can be read as runs.
pub(crate) trait RunSource: Sync {
    fn spec(&self) -> RunSpec;

    fn space(&self) -> &Space;

    /// The smallest box worth reading.
    fn read_unit(&self) -> Index;

    /// What reading boxes of this shape takes, beside the runs.
    fn needs(&self, shape: Index) -> Needs;

    /// A reader that fails with a memory error where a box has more runs than `limit` allows.
    fn reader(&self, limit: RunLimit) -> RunReader<'_>;

    /// A reader of an array's chunks, if this source can make those without going through runs.
    fn chunk_reader(&self, _array: &ArraySpec) -> Option<ChunkReader<'_>> {
        None
    }

    /// A number that changes when the stored data behind a box does.
    fn stamp(&self, region: &Region) -> Result<u64>;

    /// The cells of `grid` that may hold runs, ascending. `None` if that is unknown, or there are more than `most`.
    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>>;

    /// The time points and channels that are stored together.
    fn frames_in_chunk(&self) -> [u64; 2] {
        [1, 1]
    }
}

/// How many runs a task has memory for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunLimit {
    /// The task's memory, and the part of it that is not for runs.
    memory: u64,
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

    pub fn runs(&self) -> usize {
        (self.memory.saturating_sub(self.fixed) / self.bytes_per_run) as usize
    }

    /// The error for a box that has about `runs` runs.
    pub fn exceeded(&self, region: &Region, runs: u64) -> segtools_base::Error {
        let more = (runs * self.bytes_per_run + self.fixed).saturating_sub(self.memory);
        segtools_blockwise::Resources::shortfall(&format!("the very fragmented block at {:?}", region.start), more)
    }
}

/// What a stage's tasks do, as its plan records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant)]
pub(crate) enum StageSpec {
    Local(local::LocalSpec),
    Merge(merge::MergeSpec),
    Write(write::WriteSpec),
    Plate(crate::commands::plate::PlateSpec),
    Cleanup(segtools_blockwise::cleanup::CleanupSpec),
    Measure(measure::MeasureSpec),
}
