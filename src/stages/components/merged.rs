//! The merged labels as a source of runs: the temporary array seen through the table.

use super::block_labels::{BlockLabels, Grouping, Pass};
use super::final_ids::FinalIds;
use super::merge::{self, MergeResult, MergeSpec};
use super::temporary::{Chunks, Temporary};
use crate::options::SizeRange;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{ChunkReader, RunLimit, RunReader, RunSource, SharedRuns};
use crate::sources::shapes::voxels;
use crate::sources::{Locality, assembly};
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::RandomAccess;
use segtools_blockwise::{Engine, Needs, Patience, Resources};
use segtools_grid::DataType;
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_run_codec::RunCodec;
use segtools_system::mounts::is_network_folder;
use segtools_volume::write::{ArraySpec, Codec};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "relabelled";

#[derive(Clone, Debug, Serialize, Deserialize)]
struct MergedLabelsSpec {
    merge: MergeSpec,
    /// Its digest keys whatever is made from these labels, so that a resumed run never mixes two numberings.
    merged: MergeResult,
}

pub(crate) struct MergedLabels {
    spec: MergedLabelsSpec,
    temporary: Temporary,
    final_ids: FinalIds,
    is_slow: bool,
    patience: Patience,
}

pub(super) fn part() -> Part {
    Part::runs(NAME, rebuild)
}

fn rebuild(spec: MergedLabelsSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let work = &rebuilder.assignment.work;
    let patience = rebuilder.assignment.patience.clone();
    let ids_path = spec.merge.ids_path(work);
    patience.wait_for(&ids_path)?;
    let final_ids = FinalIds { shape: spec.merged.shape, contents: RandomAccess::open(&ids_path)? };
    let temporary = Temporary::open(work, &spec.merge.blocks)?;
    Ok(Arc::new(MergedLabels { spec, temporary, final_ids, is_slow: is_network_folder(work), patience }))
}

impl MergedLabels {
    /// Merges the blocks' objects, and keeps those of some sizes.
    pub fn merge(labels: BlockLabels, sizes: SizeRange, engine: &Engine) -> Result<Self> {
        let merge = MergeSpec { blocks: labels.spec.clone(), records_digest: labels.records.digest(), sizes };
        let (merged, final_ids) = merge::merge(&merge, &labels, engine)?;
        let is_slow = engine.work().is_some_and(is_network_folder);
        let spec = MergedLabelsSpec { merge, merged };
        Ok(Self { spec, temporary: labels.temporary, final_ids, is_slow, patience: engine.patience() })
    }

    /// The blocks whose merge fills the holes in these labels, which must fit in `dtype`.
    pub fn find_holes(&self, dtype: DataType, block: Index, engine: &Engine) -> Result<BlockLabels> {
        BlockLabels::compute(Pass::Holes, self, Grouping::Holes([dtype; 2]), block, engine)
    }

    /// The number of objects, unless holes were filled.
    pub fn objects(&self) -> u64 {
        self.spec.merged.objects
    }

    /// The number of joins across tiles, or of holes filled.
    pub fn changes(&self) -> u64 {
        self.spec.merged.changes
    }

    pub fn block_shape(&self) -> Index {
        self.grid().cell
    }

    fn grid(&self) -> Grid {
        self.spec.merge.blocks.grid()
    }
}

struct Reader<'a> {
    source: &'a MergedLabels,
    chunks: Chunks<'a>,
    limit: RunLimit,
    bytes: Vec<u8>,
    ids: Vec<u64>,
}

impl Reader<'_> {
    fn read_block(&mut self, block: u64, runs: &mut Runs) -> Result<()> {
        let Some(entry) = self.source.final_ids.find(block)? else {
            runs.reset_empty(self.source.grid().region(block).dims());
            return Ok(());
        };
        // A run takes from 4 to 16 bytes of a chunk. One that is sure not to fit is not even read.
        if entry.count.max(entry.chunk.len / 16) > self.limit.runs() as u64 {
            return Err(self.limit.exceeded(&self.source.grid().region(block), entry.count.max(entry.chunk.len / 4)));
        }
        self.source.final_ids.read(&entry, &mut self.bytes, &mut self.ids)?;
        self.chunks.load(block, entry.chunk, self.limit, runs)?;
        if runs.values.iter().fold(0, |largest, &id| largest.max(id)) > self.ids.len() as u64 {
            return Err(damaged());
        }
        runs.map_values(|id| self.ids[id as usize - 1]);
        Ok(())
    }
}

impl RunSource for MergedLabels {
    fn spec(&self) -> Named {
        Named::new(NAME, &self.spec)
    }

    fn space(&self) -> &Space {
        &self.spec.merge.blocks.space
    }

    fn locality(&self) -> Locality {
        Locality::of_units(self.block_shape())
    }

    fn needs(&self, shape: Index) -> Needs {
        let per_task = Temporary::WORKING_BYTES + assembly::memory(self.grid().cell, shape);
        Needs { per_task, shared: 0, is_slow: self.is_slow }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        // A block's runs and its part of the box, its chunk, and its ids.
        let per_run = 2 * Runs::BYTES_PER_RUN + 8;
        let [limit, of_block] = match voxels(cell) < voxels(self.block_shape()) {
            true => limit.with_more_per_run(Runs::BYTES_PER_RUN).shared_with(per_run),
            false => [limit.with_more_per_run(per_run); 2],
        };
        let mut reader = Reader {
            source: self,
            chunks: self.temporary.chunks(self.patience.clone()),
            limit: of_block,
            bytes: Vec::new(),
            ids: Vec::new(),
        };
        assembly::reader_of_blocks(self.grid(), limit, move |block, runs| reader.read_block(block, runs))
    }

    fn chunk_reader(&self, array: &ArraySpec, memory: u64) -> Option<ChunkReader<'_>> {
        if array.chunks != self.block_shape() || array.codec != Codec::Zstd || array.dtype.size() != 4 {
            return None;
        }
        let mut chunks = self.temporary.chunks(self.patience.clone());
        let mut bytes = Vec::new();
        let mut ids = Vec::new();
        Some(Box::new(move |region, frame| {
            let block = self.grid().number(region.frame, region.cells(self.grid().cell).start);
            let Some(entry) = self.final_ids.find(block)? else { return Ok(false) };
            // Buffers keep their largest size, so the ids and the two chunks each have half of the memory.
            let for_ids = entry.count * (self.final_ids.shape.width + 8 + RunCodec::BYTES_PER_TRANSLATED_ID);
            let needed = 2 * for_ids.max(2 * entry.chunk.len) + Temporary::WORKING_BYTES;
            if needed > memory {
                return Err(Resources::shortfall(&format!("the very fragmented block at {:?}", region.start), needed));
            }
            self.final_ids.read(&entry, &mut bytes, &mut ids)?;
            chunks.translate(block, entry.chunk, &ids, frame)?;
            Ok(ids.iter().any(|&id| id != 0))
        }))
    }

    fn stamp(&self, _: &Region) -> Result<u64> {
        Ok(self.spec.merged.digest)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let blocks = (0..self.final_ids.shape.blocks).map(|place| Ok(self.final_ids.entry(place)?.block));
        assembly::cells_touching(&self.grid(), blocks, grid, most)
    }
}
