//! The temporary Zarr array of block-local ids. Each block is one chunk.

use super::block_labels::BlockLabelsSpec;
use crate::sources::runs::RunLimit;
use rustc_hash::FxHashMap;
use segtools_base::encoding::{checksum, damaged};
use segtools_base::{ErrorKind, IoContext, Result, ensure};
use segtools_blockwise::Patience;
use segtools_grid::{DataType, Grid, Index, PackedRuns, Runs};
use segtools_run_codec::{RunCodec, Tuning};
use segtools_volume::store::{Node, Span};
use segtools_volume::write::{ArraySpec, ArrayWriter, metadata};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// What a block's chunk must be. Without this, a lost chunk would read as background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct StoredChunk {
    /// 0 for a block without objects, which has no chunk.
    pub len: u64,
    pub checksum: u64,
}

impl StoredChunk {
    pub fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len() as u64, checksum: checksum(bytes) }
    }

    /// Replaces `bytes` by a chunk's file, or fails. `patience` is for one that another machine has stored.
    pub fn fetch(self, file: &Node, patience: &Patience, bytes: &mut Vec<u8>) -> Result<()> {
        ensure!(
            patience.until(file.to_string().as_ref(), || self.read(file, bytes))?,
            Input,
            "the temporary chunk {file} is missing or damaged; run the command that made it again, to redo it"
        );
        Ok(())
    }

    /// Replaces `bytes` by a chunk's file. Returns whether that is as recorded.
    pub fn read(self, file: &Node, bytes: &mut Vec<u8>) -> Result<bool> {
        bytes.clear();
        if self.len == 0 {
            return Ok(true);
        }
        match file.read(Span::Whole { limit: self.len }, bytes) {
            Err(cause) if cause.kind() != ErrorKind::Input => Err(cause),
            _ => Ok(bytes.len() as u64 == self.len && checksum(bytes) == self.checksum),
        }
    }
}

pub(crate) struct Temporary {
    grid: Grid,
    place: Place,
}

enum Place {
    Array(Box<ArrayWriter>),
    /// For a run without a work folder. Nothing else reads these blocks, so they are not encoded.
    Memory(Mutex<FxHashMap<u64, Arc<PackedRuns>>>),
}

impl Temporary {
    /// What writing or reading takes, beside the runs and their encoded bytes.
    pub const WORKING_BYTES: u64 = 3 << 20;

    /// The shape nearest to `block` that can be kept in a work folder, or else in memory.
    pub fn fit_block(work: Option<&Path>, block: Index) -> Index {
        if work.is_some() { block } else { [block[0], block[1], block[2].min(PackedRuns::WIDEST)] }
    }

    /// Makes the array in a work folder, or else in memory.
    pub(super) fn create(work: Option<&Path>, spec: &BlockLabelsSpec) -> Result<Self> {
        let Some(work) = work else { return Ok(Self { grid: spec.grid(), place: Place::Memory(Mutex::default()) }) };
        let (node, array) = Self::describe(work, spec)?;
        let path = std::path::PathBuf::from(node.to_string());
        std::fs::create_dir_all(&path).cannot("create", &path)?;
        metadata::write_array(&node, &array, false)?;
        Self::open(work, spec)
    }

    pub(super) fn open(work: &Path, spec: &BlockLabelsSpec) -> Result<Self> {
        let (node, array) = Self::describe(work, spec)?;
        Ok(Self { grid: spec.grid(), place: Place::Array(Box::new(ArrayWriter::new(array, node)?)) })
    }

    fn describe(work: &Path, spec: &BlockLabelsSpec) -> Result<(Node, ArraySpec)> {
        crate::options::check_block_shape(spec.block_shape)?;
        let path = work.join(format!("{}.zarr", spec.pass.blocks_name()));
        Ok((Node::local(&path, &path)?, ArraySpec::temporary(&spec.space, DataType::Uint32, spec.block_shape)))
    }

    fn chunk_shape(&self) -> [usize; 3] {
        self.grid.cell.map(|len| len as usize)
    }

    /// Whether a block's chunk is as recorded.
    pub fn holds(&self, block: u64, expected: StoredChunk) -> Result<bool> {
        let Place::Array(array) = &self.place else { return Ok(false) };
        expected.read(&array.file(&self.grid.region(block)), &mut Vec::new())
    }

    /// `patience` is for chunks that other machines have stored.
    pub fn chunks(&self, patience: Patience) -> Chunks<'_> {
        Chunks { temporary: self, patience, codec: RunCodec::default(), bytes: Vec::new() }
    }
}

/// One thread's access to the array.
pub(crate) struct Chunks<'a> {
    temporary: &'a Temporary,
    patience: Patience,
    codec: RunCodec,
    bytes: Vec<u8>,
}

impl Chunks<'_> {
    pub fn store(&mut self, block: u64, runs: &Runs) -> Result<StoredChunk> {
        let file = match &self.temporary.place {
            Place::Array(array) => array.file(&self.temporary.grid.region(block)),
            Place::Memory(blocks) => {
                let packed = Arc::new(PackedRuns::new(runs));
                blocks.lock().unwrap_or_else(PoisonError::into_inner).insert(block, packed);
                return Ok(StoredChunk::default());
            }
        };
        self.bytes.clear();
        if runs.is_empty() {
            file.remove()?;
        } else {
            self.codec.encode(runs, self.temporary.chunk_shape(), 4, Tuning::Reading, &mut self.bytes);
            // It is not synced: after a crash the checksum tells whether it survived.
            file.write(&self.bytes)?;
        }
        Ok(StoredChunk::of(&self.bytes))
    }

    fn fetch(&mut self, block: u64, expected: StoredChunk) -> Result<()> {
        let Temporary { grid, place: Place::Array(array) } = self.temporary else { return Err(damaged()) };
        expected.fetch(&array.file(&grid.region(block)), &self.patience, &mut self.bytes)
    }

    /// Replaces `frame` by a block's chunk with each local id replaced by its final one, which must fit in 32 bits.
    pub fn translate(&mut self, block: u64, expected: StoredChunk, ids: &[u64], frame: &mut Vec<u8>) -> Result<()> {
        self.fetch(block, expected)?;
        self.codec.translate(&self.bytes, ids, frame).ok_or_else(damaged)
    }

    /// Replaces `runs` by those of a block that has objects.
    pub fn load(&mut self, block: u64, expected: StoredChunk, limit: RunLimit, runs: &mut Runs) -> Result<()> {
        let temporary = self.temporary;
        let region = temporary.grid.region(block);
        if let Place::Memory(blocks) = &temporary.place {
            let packed = blocks.lock().unwrap_or_else(PoisonError::into_inner).get(&block).cloned();
            packed.ok_or_else(damaged)?.unpack(runs);
        } else if expected.len == 0 {
            runs.reset_empty(region.dims());
        } else {
            self.fetch(block, expected)?;
            RunCodec::decode(&self.bytes, temporary.chunk_shape(), region.dims(), runs).ok_or_else(damaged)?;
        }
        if runs.len() > limit.runs() { Err(limit.exceeded(&region, runs.len() as u64)) } else { Ok(()) }
    }
}
