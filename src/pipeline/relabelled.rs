//! The merged labels as a source of runs: the temporary array seen through the table.

use super::local::LocalLabels;
use super::merge::{self, MergeSpec, Merged};
use super::table::Table;
use super::temporary::{Chunks, Temporary};
use super::{ChunkReader, RunLimit, RunReader, RunSource, RunSpec};
use crate::options::SizeRange;
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::{Engine, Needs};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::write::{ArraySpec, Codec};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RelabelledSpec {
    pub merge: MergeSpec,
    /// Its digest keys whatever is made from these labels, so that a resumed run never mixes two numberings.
    pub merged: Merged,
}

pub(crate) struct Relabelled {
    pub spec: RelabelledSpec,
    temporary: Temporary,
    table: Table,
    is_slow: bool,
}

impl Relabelled {
    /// Merges the blocks' objects.
    pub fn merge(labels: LocalLabels, sizes: SizeRange, engine: &Engine) -> Result<Self> {
        let (merge, merged, table) = merge::merge(&labels, sizes, engine)?;
        let is_slow = engine.work().is_some_and(segtools_volume::store::is_network_folder);
        Ok(Self { spec: RelabelledSpec { merge, merged }, temporary: labels.temporary, table, is_slow })
    }

    /// The same labels, which must fit in `dtype`, with their holes filled.
    pub fn with_holes_filled(self, dtype: segtools_grid::DataType, engine: &Engine) -> Result<Self> {
        let grouping = super::local::Grouping::Holes([dtype; 2]);
        Self::merge(
            LocalLabels::compute("hole-blocks", &self, grouping, self.read_unit(), engine)?,
            SizeRange::ALL,
            engine,
        )
    }

    /// Opens what an earlier merge left in a work folder.
    pub fn open(spec: RelabelledSpec, work: &std::path::Path) -> Result<Self> {
        let table = Table {
            shape: spec.merged.shape,
            blob: segtools_blockwise::RandomAccess::open(&spec.merge.table_path(work))?,
        };
        Ok(Self {
            temporary: Temporary::open(work, &spec.merge.blocks)?,
            spec,
            table,
            is_slow: segtools_volume::store::is_network_folder(work),
        })
    }

    fn grid(&self) -> Grid {
        self.spec.merge.blocks.grid()
    }
}

struct Reader<'a> {
    source: &'a Relabelled,
    chunks: Chunks<'a>,
    limit: RunLimit,
    bytes: Vec<u8>,
    ids: Vec<u64>,
    whole: Runs,
    /// The parts of a box that lie in each of its blocks.
    parts: Vec<Runs>,
}

impl Reader<'_> {
    fn read_block(&mut self, block: u64, runs: &mut Runs) -> Result<()> {
        let Some(entry) = self.source.table.find(block)? else {
            runs.reset_empty(self.source.grid().region(block).dims());
            return Ok(());
        };
        self.source.table.read(&entry, &mut self.bytes, &mut self.ids)?;
        self.chunks.load(block, entry.chunk, self.limit, runs)?;
        if runs.values.iter().fold(0, |largest, &id| largest.max(id)) > self.ids.len() as u64 {
            return Err(damaged());
        }
        runs.map_values(|id| self.ids[id as usize - 1]);
        Ok(())
    }

    fn read(&mut self, region: &Region, runs: &mut Runs) -> Result<()> {
        let grid = self.source.grid();
        let cells = region.cells(grid.cell);
        let first = grid.number(region.frame, cells.start);
        if grid.region(first) == *region {
            return self.read_block(first, runs);
        }
        let (mut whole, mut parts) = (std::mem::take(&mut self.whole), std::mem::take(&mut self.parts));
        let [_, down, across] = cells.dims();
        parts.resize_with(down * across, Runs::default);
        runs.reset(region.dims());
        for layer in region.tiles([grid.cell[0], u64::MAX, u64::MAX]) {
            let mut held = runs.len();
            for (part, block) in parts.iter_mut().zip(grid.touching(&layer)) {
                self.read_block(block, &mut whole)?;
                let inside = grid.region(block).intersect(region);
                part.copy_box(&whole, inside.offset_in(&grid.region(block)), inside.dims());
                held += part.len();
                if held > self.limit.runs() {
                    return Err(self.limit.exceeded(region, 2 * held as u64));
                }
            }
            for (z, strip) in (0..layer.dims()[0]).flat_map(|z| parts.chunks(across).map(move |strip| (z, strip))) {
                for y in 0..strip[0].dims[1] {
                    let mut x = 0;
                    for part in strip {
                        part.slice(part.row(z, y))
                            .for_each(|(start, end, id)| runs.push_joined(x + start, x + end, id));
                        x += part.dims[2] as u32;
                    }
                    runs.end_row();
                }
            }
        }
        (self.whole, self.parts) = (whole, parts);
        Ok(())
    }
}

impl RunSource for Relabelled {
    fn spec(&self) -> RunSpec {
        RunSpec::Relabelled(Box::new(self.spec.clone()))
    }

    fn space(&self) -> &Space {
        &self.spec.merge.blocks.space
    }

    fn read_unit(&self) -> Index {
        self.grid().cell
    }

    fn needs(&self, shape: Index) -> Needs {
        let rows = |[depth, height, _]: Index| depth * height;
        let across = shape[2].div_ceil(self.grid().cell[2]) + 1;
        let per_task = Temporary::WORKING_BYTES + 4 * (rows(self.grid().cell) + across * rows(shape));
        Needs { per_task, shared: 0, is_slow: self.is_slow }
    }

    fn reader(&self, limit: RunLimit) -> RunReader<'_> {
        // A block's runs and its part of the box, its chunk, and its ids.
        let limit = limit.with_more_per_run(2 * Runs::BYTES_PER_RUN + 8);
        let (bytes, ids, whole, parts) = Default::default();
        let mut reader = Reader { source: self, chunks: self.temporary.chunks(), limit, bytes, ids, whole, parts };
        Box::new(move |region, runs| reader.read(region, runs))
    }

    fn chunk_reader(&self, array: &ArraySpec) -> Option<ChunkReader<'_>> {
        if (array.chunks, array.codec, array.dtype.size()) != (self.grid().cell, Codec::Zstd, 4) {
            return None;
        }
        let (mut chunks, mut bytes, mut ids) = (self.temporary.chunks(), Vec::new(), Vec::new());
        Some(Box::new(move |region, frame| {
            let block = self.grid().number(region.frame, region.cells(self.grid().cell).start);
            let Some(entry) = self.table.find(block)? else { return Ok(false) };
            self.table.read(&entry, &mut bytes, &mut ids)?;
            chunks.translate(block, entry.chunk, &ids, frame)?;
            Ok(ids.iter().any(|&id| id != 0))
        }))
    }

    fn stamp(&self, _: &Region) -> Result<u64> {
        Ok(self.spec.merged.digest)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let mut cells = BTreeSet::new();
        for place in 0..self.table.shape.blocks {
            let block = Some(self.table.entry(place)?.block)
                .filter(|&block| block < self.grid().count())
                .ok_or_else(damaged)?;
            cells.extend(grid.touching(&self.grid().region(block)));
            if cells.len() > most {
                return Ok(None);
            }
        }
        Ok(Some(cells.into_iter().collect()))
    }
}
