//! The measuring stage: each block's pieces go to its record, sorted by id, and the reduction adds them up.
//!
//! A record is a header (the stamp, then where each section ends), the pieces, their directory, and for surfaces the
//! six faces.

mod seams;

use super::blocks::{self, BlockCounts};
use super::components::extract_faces;
use super::reduce::{Batch, List, Lists, Reducer, Reduction, Scratch, write_pieces};
use crate::sources::aligned::{Overlay, OverlaySpec};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunSource};
use segtools_base::Result;
use segtools_base::encoding::{Take, damaged, mix};
use segtools_blockwise::{Engine, Needs, Record, Records, Resources, Stage, Worker};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use segtools_kernels::faces;
use segtools_kernels::foreground::key;
use segtools_kernels::measure::{BlockMeasurer, MAX_BLOCK_EXTENT, Totals, Wanted};
use segtools_table::objects::ObjectKey;
use segtools_volume::SampleBuffers;
use serde::{Deserialize, Serialize};
use std::ops::Range;

const NAME: &str = "measure";
/// The sections, in order: pieces, directory, and the low and high face across z, y and x.
const SECTIONS: usize = 8;
const DIRECTORY: usize = 1;
const FACES: usize = 2;
const HEADER_BYTES: usize = 8 * (1 + SECTIONS);
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MeasureSpec {
    pub source: Named,
    pub space: Space,
    /// The type of the ids, which decides their order.
    pub dtype: DataType,
    pub block_shape: Index,
    pub wanted: Wanted,
    pub intensity: Option<OverlaySpec>,
    /// The intensity image's channels that are measured.
    pub channels: Vec<u64>,
}

impl MeasureSpec {
    /// Blocks are cut to the size at which their sums are sure to fit.
    fn grid(&self) -> Grid {
        self.space.grid(self.block_shape.map(|extent| extent.min(MAX_BLOCK_EXTENT)))
    }
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: MeasureSpec, rebuilder: &Rebuilder) -> Result<()> {
    let source = rebuilder.runs(&spec.source)?;
    let intensity = spec.intensity.as_ref().map(|image| Overlay::rebuild(image, rebuilder)).transpose()?;
    rebuilder.assignment.run(NAME, &MeasureStage { spec: &spec, source: &*source, intensity: intensity.as_deref() })
}

/// Every block's pieces.
pub(crate) struct Measured {
    grid: Grid,
    wanted: Wanted,
    blocks: Records,
    /// Pieces that hold only the pairs across seams.
    seams: Records,
}

/// Some objects that follow one another.
pub(crate) struct Objects<'a>(Batch<'a, Measured, 1>);

impl Measured {
    pub fn compute(
        spec: MeasureSpec,
        source: &dyn RunSource,
        intensity: Option<&Overlay>,
        engine: &Engine,
    ) -> Result<Self> {
        let tasks = blocks::tasks(source, &spec.grid(), engine)?;
        let stage = MeasureStage { spec: &spec, source, intensity };
        let blocks = engine.run(NAME, &Named::new(NAME, &spec).0, &tasks, &stage)?;
        let seams = if spec.wanted.pairs { seams::run(&spec, &blocks, &tasks, engine)? } else { Records::default() };
        Ok(Self { grid: spec.grid(), wanted: spec.wanted, blocks, seams })
    }

    pub fn blocks(&self) -> BlockCounts {
        BlockCounts::of(&self.blocks)
    }

    /// Has `map` work on several batches of objects at once, and hands its results to `consume` in order.
    /// It may take `bytes_per_object`.
    pub fn reduce<T: Send>(
        &self,
        engine: &Engine,
        bytes_per_object: u64,
        map: impl Fn(Objects) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let mut scratch = Scratch::of(engine);
        scratch.resources = scratch.resources.without(self.count() as u64 * Records::BYTES_PER_TASK / 2);
        let reducer = Reducer { reduction: self, scratch: &scratch, name: "table", bytes_per_key: bytes_per_object };
        reducer.run(self, |batch| map(Objects(batch)), consume)
    }
}

impl Objects<'_> {
    /// An upper bound on their number.
    pub fn most(&self) -> usize {
        self.0.weight() as usize
    }

    pub fn for_each(self, mut visit: impl FnMut(ObjectKey, &Totals) -> Result<()>) -> Result<()> {
        self.0.for_each(|key, totals| match totals.voxels {
            0 => Err(damaged()),
            _ => visit(ObjectKey { frame: key.frame, key: key.words[0] }, totals),
        })
    }
}

impl Lists for Measured {
    fn count(&self) -> usize {
        self.blocks.count() + self.seams.count()
    }

    fn open(&self, number: usize) -> Result<List<'_>> {
        let record = match number.checked_sub(self.blocks.count()) {
            None => self.blocks.at(number),
            Some(seam) => self.seams.at(seam),
        };
        let directory = section(record, DIRECTORY)?;
        Ok(List::recorded(record, &self.grid.region(record.task()), HEADER_BYTES as u64, directory))
    }
}

impl Reduction for Measured {
    type State = Totals;

    fn encoded_bytes(&self) -> u64 {
        64 + 64 * u64::from(self.wanted.moments || self.wanted.pairs) + 100 * self.wanted.channels as u64
    }

    #[inline]
    fn reset(&self, totals: &mut Totals) {
        totals.reset(self.wanted);
    }

    #[inline]
    fn add_piece(&self, totals: &mut Totals, piece: Take, corner: Index) -> Result<()> {
        totals.add_piece(piece, corner, self.wanted)
    }

    fn encode(&self, totals: &Totals, into: &mut Vec<u8>) {
        totals.encode(self.wanted, into);
    }

    fn add_encoded(&self, totals: &mut Totals, encoded: Take) -> Result<()> {
        totals.add_encoded(encoded, self.wanted)
    }
}

/// Where a section after the pieces lies in a record.
fn section(record: Record, section: usize) -> Result<Range<u64>> {
    let header = record.header::<{ 1 + SECTIONS }>()?;
    Ok(header[section]..header[section + 1])
}

/// Builds records, reusing its buffers.
#[derive(Default)]
struct RecordBuilder {
    measurer: BlockMeasurer,
    faces: [Runs; 6],
    sorted: Vec<([u64; 1], u32)>,
}

impl RecordBuilder {
    fn build(&mut self, stamp: u64, dtype: DataType, record: &mut Vec<u8>) {
        self.sorted.clear();
        self.sorted.extend(self.measurer.ids.iter().map(|&id| [key(dtype, id)]).zip(0..));
        // Ids that were numbered in C order are nearly sorted already, which the stable sort exploits.
        self.sorted.sort_by_key(|&([key], _)| key);
        record.resize(HEADER_BYTES, 0);
        let directory_start = write_pieces(&self.sorted, |piece, record| self.measurer.encode(piece, record), record);
        let mut header = vec![stamp, directory_start, record.len() as u64];
        for face in &self.faces {
            faces::encode(face, record);
            header.push(record.len() as u64);
        }
        record[..HEADER_BYTES].copy_from_slice(bytemuck::cast_slice(&header));
    }
}

struct MeasureStage<'a> {
    spec: &'a MeasureSpec,
    source: &'a dyn RunSource,
    intensity: Option<&'a Overlay<'a>>,
}

impl MeasureStage<'_> {
    fn fixed_needs(&self) -> Needs {
        let block = self.spec.grid().cell;
        let rows = Needs { per_task: 4 * block[0] * block[1] + (2 << 20), ..Needs::default() };
        self.source.needs(block) + self.intensity.map(|image| image.needs(block)).unwrap_or_default() + rows
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        let mut stamp = self.source.stamp(region)?;
        if let Some(image) = self.intensity {
            for &channel in &self.spec.channels {
                stamp = mix([stamp, image.aligned.stamp(region, Some(channel))?]);
            }
        }
        Ok(stamp)
    }

    fn add_intensity(
        &self,
        region: &Region,
        runs: &Runs,
        samples: &mut SampleBuffers,
        measurer: &mut BlockMeasurer,
    ) -> Result<()> {
        let Some(Overlay { aligned, .. }) = self.intensity else { return Ok(()) };
        let covered = aligned.covered(region);
        if runs.is_empty() || covered.voxels() == 0 {
            return Ok(());
        }
        for (place, &channel) in self.spec.channels.iter().enumerate() {
            let voxels = aligned.read(&covered, Some(channel), samples)?;
            measurer.add_intensity(runs, place, voxels, covered.offset_in(region), region.start);
        }
        Ok(())
    }
}

impl Stage for MeasureStage<'_> {
    fn needs(&self) -> Needs {
        self.fixed_needs()
            + Needs { per_task: self.spec.grid().cell_voxels().div_ceil(8) * BYTES_PER_RUN, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let grid = self.spec.grid();
        let wanted = self.spec.wanted;
        let fixed = self.fixed_needs().per_task;
        // Buffers keep their largest size, so runs and pieces each have a share of their own.
        let for_pieces = memory.saturating_sub(fixed) / 2;
        let piece_bytes = BlockMeasurer::bytes_per_piece(wanted);
        let mut read = self.source.reader(grid.cell, RunLimit::new(memory, fixed, 2 * BYTES_PER_RUN));
        let mut runs = Runs::default();
        let mut samples = SampleBuffers::default();
        let mut builder = RecordBuilder::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            let stamp = self.stamp(&region)?;
            read(&region, &mut runs)?;
            let measurer = &mut builder.measurer;
            measurer.reset(wanted);
            measurer.find_pieces(&runs, (for_pieces / piece_bytes) as usize).map_err(|pieces| {
                let what = format!("the block at {:?}, with about {pieces} objects,", region.start);
                Resources::shortfall(&what, 2 * (pieces * piece_bytes).saturating_sub(for_pieces))
            })?;
            measurer.add_geometry(&runs);
            self.add_intensity(&region, &runs, &mut samples, measurer)?;
            if wanted.pairs {
                extract_faces(&runs, &grid, block, &mut builder.faces);
            }
            builder.build(stamp, self.spec.dtype, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.stamp(&self.spec.grid().region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) {
        blocks::schedule(tasks, &self.spec.grid(), self.source.locality());
    }
}
