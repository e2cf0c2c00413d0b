//! The pieces stage: what each block has of each piece, and of the faces between them.

use crate::sources::halo::pad;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunSource};
use crate::stages::blocks;
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged, mix};
use segtools_blockwise::{Engine, Needs, Record, Records, Stage, Worker};
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_kernels::contacts::{self, Contact};
use serde::{Deserialize, Serialize};

const NAME: &str = "pieces";
/// A run of the pieces and one of the objects, and the sightings that they may give.
const BYTES_PER_RUN: u64 = 2 * Runs::BYTES_PER_RUN + 32;

/// What a block has of a piece.
#[derive(Clone, Copy)]
pub(super) enum Sighting {
    Voxels {
        /// The first of them, by its number in the whole array.
        first: u64,
        count: u64,
    },
    /// Faces across an axis that it shares with a piece, which may be another object's.
    Faces { other: u64, axis: usize, count: u64 },
}

#[derive(Serialize, Deserialize)]
struct SurveySpec {
    objects: Named,
    pieces: Named,
    block: Index,
    counts_faces: bool,
}

/// Objects, and the pieces that their voxels fall into.
#[derive(Clone, Copy)]
pub(crate) struct Pieces<'a> {
    pub objects: &'a dyn RunSource,
    pub pieces: &'a dyn RunSource,
    pub block: Index,
}

pub(crate) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: SurveySpec, rebuilder: &Rebuilder) -> Result<()> {
    let objects = rebuilder.runs(&spec.objects)?;
    let pieces = rebuilder.runs(&spec.pieces)?;
    let sources = Pieces { objects: &*objects, pieces: &*pieces, block: spec.block };
    rebuilder.assignment.run(NAME, &SurveyStage { sources, counts_faces: spec.counts_faces })
}

impl Pieces<'_> {
    pub(super) fn grid(&self) -> Grid {
        self.pieces.space().grid(self.block)
    }

    /// Runs the stage.
    pub(super) fn survey(self, counts_faces: bool, engine: &Engine) -> Result<Records> {
        let spec =
            SurveySpec { objects: self.objects.spec(), pieces: self.pieces.spec(), block: self.block, counts_faces };
        let tasks = blocks::tasks(self.pieces, &self.grid(), engine)?;
        engine.run(NAME, &Named::new(NAME, &spec).0, &tasks, &SurveyStage { sources: self, counts_faces })
    }
}

/// A record is a stamp, and then for each sighting its object, its piece, and three numbers.
fn put(object: u64, piece: u64, sighting: Sighting, record: &mut Vec<u8>) {
    record.varints([object, piece]);
    record.varints(match sighting {
        Sighting::Voxels { first, count } => [0, first, count],
        Sighting::Faces { other, axis, count } => [1 + axis as u64, other, count],
    });
}

/// Calls `visit` with the object and the piece of each sighting in a record.
pub(super) fn read_sightings(record: Record, mut visit: impl FnMut(u64, u64, Sighting) -> Result<()>) -> Result<()> {
    let mut bytes = Vec::new();
    record.read(8..record.size(), &mut bytes)?;
    let mut take = Take(&bytes);
    while !take.0.is_empty() {
        let object = take.varint()?;
        let piece = take.varint()?;
        let sighting = match take.below(4)? as usize {
            0 => Sighting::Voxels { first: take.varint()?, count: take.varint()? },
            kind => Sighting::Faces { other: take.varint()?, axis: kind - 1, count: take.varint()? },
        };
        visit(object, piece, sighting)?;
    }
    Ok(())
}

struct Seen {
    object: u64,
    first: u64,
    voxels: u64,
}

struct SurveyStage<'a> {
    sources: Pieces<'a>,
    counts_faces: bool,
}

impl SurveyStage<'_> {
    /// The largest box of pieces that is read.
    fn reach(&self) -> Index {
        self.sources.block.map(|len| len + u64::from(self.counts_faces))
    }

    fn fixed_needs(&self) -> Needs {
        let [depth, height, _] = self.reach();
        let rows = Needs { per_task: 8 * depth * height, ..Needs::default() };
        self.sources.objects.needs(self.sources.block) + self.sources.pieces.needs(self.reach()) + rows
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        Ok(mix([self.sources.objects.stamp(region)?, self.sources.pieces.stamp(region)?]))
    }

    /// Sums up each piece in a region. The runs of the pieces may reach beyond it.
    fn see(&self, region: &Region, objects: &Runs, pieces: &Runs) -> Result<FxHashMap<u64, Seen>> {
        let strides = self.sources.pieces.space().strides();
        let number = |[z, y, x]: [u64; 3]| {
            let [t, c] = region.frame;
            let place = [t, c, region.start[0] + z, region.start[1] + y, region.start[2] + x];
            place.into_iter().zip(strides).map(|(index, stride)| index * stride).sum()
        };
        let width = objects.dims[2] as u32;
        let mut seen = FxHashMap::default();
        for [z, y] in objects.row_positions() {
            let mut of_objects = objects.slice(objects.row(z, y)).peekable();
            for (start, end, piece) in pieces.slice(pieces.row(z, y)).take_while(|&(start, ..)| start < width) {
                while of_objects.next_if(|&(_, object_end, _)| object_end <= start).is_some() {}
                let &(_, _, object) = of_objects.peek().ok_or_else(damaged)?;
                let first_sight = || Seen { object, first: number([z as u64, y as u64, start.into()]), voxels: 0 };
                seen.entry(piece).or_insert_with(first_sight).voxels += u64::from(end.min(width) - start);
            }
        }
        Ok(seen)
    }
}

impl Stage for SurveyStage<'_> {
    fn needs(&self) -> Needs {
        // A block that has more runs is done alone.
        let per_task = self.sources.grid().planned_runs() * BYTES_PER_RUN;
        self.fixed_needs() + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let grid = self.sources.grid();
        let limit = RunLimit::new(memory, self.fixed_needs().per_task, BYTES_PER_RUN);
        let mut read_objects = self.sources.objects.reader(grid.cell, limit);
        let mut read_pieces = self.sources.pieces.reader(self.reach(), limit);
        let mut objects = Runs::default();
        let mut pieces = Runs::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            let record = &mut outcome.record;
            record.fixed(self.stamp(&region)?);
            read_objects(&region, &mut objects)?;
            let end = pad(&region, [self.counts_faces.into(); 3], grid.shape).end;
            read_pieces(&Region { end, ..region }, &mut pieces)?;
            let seen = self.see(&region, &objects, &pieces)?;
            for (&piece, &Seen { object, first, voxels }) in &seen {
                put(object, piece, Sighting::Voxels { first, count: voxels }, record);
            }
            let mut faces_between: FxHashMap<_, u64> = FxHashMap::default();
            if self.counts_faces {
                contacts::between_labels(&pieces, region.dims(), |Contact { labels, axis, faces, .. }| {
                    *faces_between.entry((labels, axis)).or_default() += faces;
                });
            }
            for (([piece, other], axis), count) in faces_between {
                put(seen[&piece].object, piece, Sighting::Faces { other, axis, count }, record);
            }
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok([stamp]) = record.header() else { return Ok(false) };
        Ok(stamp == self.stamp(&self.sources.grid().region(record.task()))?)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.sources.grid(), self.sources.objects.locality())
    }
}
