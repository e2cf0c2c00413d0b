//! The measuring stage: each block's pieces go to its record, sorted by id, and the reduction adds them up.
//!
//! A record is a header (the stamp, then where each section ends), the pieces, their directory, and for surfaces the
//! six faces. The overlaps with any other volumes on the same grid are appended, so that the labels are read once.

mod pass;
mod rows;
mod seams;

use super::blocks::{self, BlockCounts};
use super::overlap::{Lookout, Overlaps};
use super::reduce::{Appended, Batch, List, Lists, ObjectNumbers, Reducer, Reduction, Scratch, write_pieces};
use crate::sources::aligned::{Intensity, Overlay, OverlaySpec};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunSource, SharedRuns};
use pass::MeasureStage;
use segtools_base::Result;
use segtools_base::encoding::{Take, damaged};
use segtools_blockwise::{Engine, Record, Records, StageFolder};
use segtools_grid::{DataType, Grid, Index, Runs, Space};
use segtools_kernels::faces;
use segtools_kernels::foreground::key;
use segtools_kernels::measure::{BlockMeasurer, MAX_BLOCK_EXTENT, Totals, Wanted};
use segtools_table::objects::ObjectKey;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

pub(crate) use rows::ColumnsSpec;

const NAME: &str = "measure";
/// The sections, in order: pieces, directory, and the low and high face across z, y and x.
const SECTIONS: usize = 8;
const DIRECTORY: usize = 1;
const FACES: usize = 2;
const HEADER_BYTES: usize = 8 * (1 + SECTIONS);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct MeasureSpec {
    source: Named,
    space: Space,
    /// The type of the ids, which decides their order.
    dtype: DataType,
    block_shape: Index,
    wanted: Wanted,
    intensity: Option<OverlaySpec>,
    /// The intensity image's channels that are measured.
    channels: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companions: Vec<CompanionSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct CompanionSpec {
    labels: Named,
    lookout: Lookout,
}

/// Other labels on the same grid, whose overlaps with the objects are counted as those are measured.
pub(crate) struct Companion<'a> {
    pub labels: SharedRuns<'a>,
    pub lookout: Lookout,
}

/// What is measured.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub labels: &'a dyn RunSource,
    /// The type of the ids.
    pub dtype: DataType,
    pub wanted: Wanted,
    pub intensity: Option<&'a Intensity<'a>>,
    pub companions: &'a [Companion<'a>],
}

impl<'a> Subject<'a> {
    /// Only the count, the box and the centroid of each object.
    pub fn plain(labels: &'a dyn RunSource, dtype: DataType) -> Self {
        Self { labels, dtype, wanted: Wanted::default(), intensity: None, companions: &[] }
    }

    fn spec(&self, block_shape: Index) -> MeasureSpec {
        let companion = |Companion { labels, lookout }: &Companion| CompanionSpec {
            labels: labels.spec(),
            lookout: lookout.clone(),
        };
        MeasureSpec {
            source: self.labels.spec(),
            space: self.labels.space().clone(),
            dtype: self.dtype,
            block_shape,
            wanted: self.wanted,
            intensity: self.intensity.map(|intensity| intensity.overlay.spec.clone()),
            channels: self.intensity.map(|intensity| intensity.channels.clone()).unwrap_or_default(),
            companions: self.companions.iter().map(companion).collect(),
        }
    }
}

impl MeasureSpec {
    /// Blocks are cut to the size at which their sums are sure to fit.
    fn grid(&self) -> Grid {
        self.space.grid(self.block_shape.map(|extent| extent.min(MAX_BLOCK_EXTENT)))
    }
}

pub(super) fn parts() -> [Part; 2] {
    [Part::stage(NAME, work), rows::part()]
}

fn work(spec: MeasureSpec, rebuilder: &Rebuilder) -> Result<()> {
    let labels = rebuilder.runs(&spec.source)?;
    let overlay = spec.intensity.as_ref().map(|image| Overlay::rebuild(image, rebuilder)).transpose()?;
    let intensity = overlay.map(|overlay| Intensity { overlay, channels: spec.channels.clone() });
    let companion = |CompanionSpec { labels, lookout }: &CompanionSpec| {
        Ok(Companion { labels: rebuilder.runs(labels)?, lookout: lookout.clone() })
    };
    let companions = &spec.companions.iter().map(companion).collect::<Result<Vec<_>>>()?;
    let subject =
        Subject { labels: &*labels, dtype: spec.dtype, wanted: spec.wanted, intensity: intensity.as_ref(), companions };
    rebuilder.assignment.run(NAME, &MeasureStage { subject, grid: spec.grid() })
}

/// Every block's pieces.
pub(crate) struct Measured {
    grid: Grid,
    summing: Summing,
    /// The stage's folder, if there is a work folder.
    folder: Option<StageFolder>,
    blocks: Arc<Records>,
    /// Pieces that hold only the pairs across seams.
    seams: Records,
}

/// Some objects that follow one another.
pub(crate) struct Objects<'a>(Batch<'a, Summing, 1>);

impl Measured {
    /// Runs the stage, whose name ends in `suffix`.
    pub fn compute(suffix: &str, subject: Subject, block_shape: Index, engine: &Engine) -> Result<Self> {
        let spec = subject.spec(block_shape);
        let tasks = blocks::tasks(subject.labels, &spec.grid(), engine)?;
        let stage = MeasureStage { subject, grid: spec.grid() };
        let name = format!("{NAME}{suffix}");
        let description = Named::new(NAME, &spec).0;
        let folder = engine.work().map(|work| StageFolder::of(work, &name, &description));
        let blocks = Arc::new(engine.run(&name, &description, &tasks, &stage)?);
        let seams = if spec.wanted.pairs { seams::run(&spec, &blocks, &tasks, engine)? } else { Records::default() };
        Ok(Self { grid: spec.grid(), summing: Summing { wanted: spec.wanted }, folder, blocks, seams })
    }

    pub fn grid(&self) -> Grid {
        self.grid
    }

    pub fn blocks(&self) -> BlockCounts {
        BlockCounts::of(&self.blocks)
    }

    /// The overlaps with each of the subject's companions.
    pub fn overlaps(&self, companions: &[Companion]) -> Vec<Overlaps> {
        let mut section = 0;
        let of_companion = |Companion { lookout, .. }: &Companion| {
            let stage = Appended { grid: self.grid, records: self.blocks.clone(), section };
            section += lookout.listings.len();
            Overlaps::counted_by(stage, lookout.clone())
        };
        companions.iter().map(of_companion).collect()
    }

    /// Has `map` work on several batches of objects at once, and hands its results to `consume` in order.
    /// It may take `bytes_per_object`, and look objects up in `tables`.
    pub fn reduce<T: Send>(
        &self,
        engine: &Engine,
        tables: &[&ObjectNumbers],
        bytes_per_object: u64,
        map: impl Fn(Objects) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let scratch = Scratch::beside(self.count(), tables, engine);
        let reducer =
            Reducer { reduction: &self.summing, scratch: &scratch, name: "table", bytes_per_key: bytes_per_object };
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

/// Adds up the pieces of objects.
struct Summing {
    wanted: Wanted,
}

impl Reduction for Summing {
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
