//! The measuring stage: each block's pieces go to its record, sorted by id, and [`reduce`] adds them up.
//!
//! A record is a header (the stamp, then where each section ends), the pieces, a directory of their *pages*, and for
//! surfaces the six faces. A piece is its id's distance from the one before, its length, and its sums.

pub(crate) mod reduce;
mod seams;

use super::record::extract_faces;
use super::second::{Second, SecondSpec};
use super::{RunLimit, RunSource, RunSpec, StageSpec, blocks};
use crate::session::to_json;
use segtools_base::Result;
use segtools_base::encoding::{Put, mix};
use segtools_blockwise::{Engine, Needs, Record, Records, Resources, Stage, Worker};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use segtools_kernels::faces;
use segtools_kernels::foreground::key;
use segtools_kernels::measure::{BlockMeasurer, MAX_BLOCK_EXTENT, Wanted};
use segtools_volume::SampleBuffers;
use serde::{Deserialize, Serialize};

/// The pieces in a page, which is the least that the reduction reads of a block.
const PAGE_PIECES: usize = 256;
/// The sections, in order: pieces, directory, and the low and high face across z, y and x.
const SECTIONS: usize = 8;
const HEADER_BYTES: usize = 8 * (1 + SECTIONS);
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MeasureSpec {
    pub source: RunSpec,
    pub space: Space,
    /// The type of the ids, which decides their order.
    pub dtype: DataType,
    pub block_shape: Index,
    pub wanted: Wanted,
    pub intensity: Option<SecondSpec>,
    /// The intensity image's channels that are measured.
    pub channels: Vec<u64>,
}

impl MeasureSpec {
    /// Blocks are cut to the size at which their sums are sure to fit.
    pub fn grid(&self) -> Grid {
        self.space.grid(self.block_shape.map(|extent| extent.min(MAX_BLOCK_EXTENT)))
    }
}

pub(crate) struct MeasureStage<'a> {
    pub spec: &'a MeasureSpec,
    pub source: &'a dyn RunSource,
    pub intensity: Option<&'a Second<'a>>,
}

/// Every block's pieces.
pub(crate) struct Measured {
    pub spec: MeasureSpec,
    pub blocks: Records,
    /// Pieces that hold only the pairs across seams.
    seams: Records,
}

impl Measured {
    pub fn compute(
        spec: MeasureSpec,
        source: &dyn RunSource,
        intensity: Option<&Second>,
        engine: &Engine,
    ) -> Result<Self> {
        let (tasks, stage) =
            (blocks::tasks(source, &spec.grid(), engine)?, MeasureStage { spec: &spec, source, intensity });
        let blocks = engine.run("measure", &to_json(&StageSpec::Measure(spec.clone())), &tasks, &stage)?;
        let seams = if spec.wanted.pairs { seams::run(&spec, &blocks, &tasks, engine)? } else { Records::default() };
        Ok(Self { spec, blocks, seams })
    }
}

/// Writes a record. `order` is a buffer.
fn write_record(
    stamp: u64,
    measurer: &BlockMeasurer,
    dtype: DataType,
    faces: &[Runs; 6],
    order: &mut Vec<(u64, u32)>,
    record: &mut Vec<u8>,
) {
    order.clear();
    order.extend(measurer.ids.iter().map(|&id| key(dtype, id)).zip(0..));
    // Ids that were numbered in C order are nearly sorted already, which the stable sort exploits.
    order.sort_by_key(|piece| piece.0);
    record.resize(HEADER_BYTES, 0);
    let mut directory = Vec::new();
    for page in order.chunks(PAGE_PIECES) {
        let mut previous = page[0].0;
        for &(key, place) in page {
            record.varint(key - std::mem::replace(&mut previous, key));
            record.with_length(|record| measurer.encode(place as usize, record));
        }
        [page[0].0, previous, record.len() as u64, page.len() as u64]
            .into_iter()
            .for_each(|field| directory.fixed(field));
    }
    let mut header = vec![stamp, record.len() as u64];
    record.extend(directory);
    header.push(record.len() as u64);
    for face in faces {
        faces::encode(face, record);
        header.push(record.len() as u64);
    }
    record[..HEADER_BYTES].copy_from_slice(bytemuck::cast_slice(&header));
}

/// Reads a section after the pieces.
fn read_section(record: Record, section: usize, into: &mut Vec<u8>) -> Result<()> {
    let header = record.header::<{ 1 + SECTIONS }>()?;
    record.read(header[section]..header[section + 1], into)
}

impl MeasureStage<'_> {
    fn fixed_needs(&self) -> Needs {
        let block = self.spec.grid().cell;
        let rows = Needs { per_task: 4 * block[0] * block[1] + (2 << 20), ..Needs::default() };
        self.source.needs(block) + self.intensity.map(|second| second.needs(block)).unwrap_or_default() + rows
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        let images = self
            .intensity
            .iter()
            .flat_map(|second| self.spec.channels.iter().map(|&channel| second.aligned.stamp(region, Some(channel))));
        images.into_iter().try_fold(self.source.stamp(region)?, |stamp, image| Ok(mix([stamp, image?])))
    }
}

impl Stage for MeasureStage<'_> {
    fn needs(&self) -> Needs {
        self.fixed_needs()
            + Needs { per_task: self.spec.grid().cell_voxels().div_ceil(8) * BYTES_PER_RUN, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let (grid, wanted, fixed) = (self.spec.grid(), self.spec.wanted, self.fixed_needs().per_task);
        // Buffers keep their largest size, so runs and pieces each have a share of their own.
        let (for_pieces, piece_bytes) = (memory.saturating_sub(fixed) / 2, BlockMeasurer::bytes_per_piece(wanted));
        let mut read = self.source.reader(RunLimit::new(memory, fixed, 2 * BYTES_PER_RUN));
        let (mut runs, mut measurer, mut samples) =
            (Runs::default(), BlockMeasurer::default(), SampleBuffers::default());
        let (mut faces, mut order) = Default::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            let stamp = self.stamp(&region)?;
            read(&region, &mut runs)?;
            measurer.reset(wanted);
            measurer.find_pieces(&runs, (for_pieces / piece_bytes) as usize).map_err(|pieces| {
                let what = format!("the block at {:?}, with about {pieces} objects,", region.start);
                Resources::shortfall(&what, 2 * (pieces * piece_bytes).saturating_sub(for_pieces))
            })?;
            measurer.add_geometry(&runs);
            if let Some(aligned) = self.intensity.map(|second| &second.aligned).filter(|_| !runs.is_empty()) {
                let covered = aligned.covered(&region);
                for (place, &channel) in self.spec.channels.iter().enumerate().filter(|_| covered.voxels() > 0) {
                    let voxels = aligned.read(&covered, Some(channel), &mut samples)?;
                    measurer.add_intensity(&runs, place, voxels, covered.offset_in(&region), region.start);
                }
            }
            if wanted.pairs {
                extract_faces(&runs, &grid, block, &mut faces);
            }
            write_record(stamp, &measurer, self.spec.dtype, &faces, &mut order, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.stamp(&self.spec.grid().region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) {
        blocks::schedule(tasks, &self.spec.grid(), self.source.frames_in_chunk(), self.source.read_unit());
    }
}
