//! The tasks of a pass. A block's objects are measured one after another, so that only one has its states in memory.

use super::HEADER_BYTES;
use super::scene::{ListedRun, Scene, SceneReader, View};
use super::states::{self, Slots};
use crate::measurements::erased::SharedMeasurement;
use crate::sources::runs::RunLimit;
use crate::stages::blocks;
use crate::stages::reduce::{BytesLookup, ObjectBytes, write_pieces};
use segtools_base::Result;
use segtools_base::encoding::Take;
use segtools_blockwise::{Needs, Record, Resources, Stage, Worker};
use segtools_grid::{DataType, Grid, Region};
use segtools_kernels::foreground::key;
use segtools_table::objects::ObjectKey;

/// For one object's states, and for looking up those that it begins with.
const WORKING_BYTES: u64 = 2 << 20;
/// The pieces are held once by themselves and once in the record, and both buffers may have room to spare.
const COPIES_OF_PIECES: u64 = 3;
/// What keeping track of a piece takes.
const BYTES_PER_PIECE: u64 = 32;

pub(super) struct PropertyStage<'a> {
    pub scene: &'a Scene<'a>,
    pub measurements: Vec<SharedMeasurement>,
    /// The type of the ids.
    pub dtype: DataType,
    pub grid: Grid,
    /// After the first pass, the objects that are left and their states.
    pub pending: Option<&'a ObjectBytes>,
}

/// A block's encoded states, in the order of their objects.
#[derive(Default)]
struct Pieces {
    keys: Vec<([u64; 1], u32)>,
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Pieces {
    fn clear(&mut self) {
        self.keys.clear();
        self.bytes.clear();
        self.bounds = vec![0];
    }

    fn push(&mut self, key: u64, slots: &Slots) {
        self.keys.push(([key], self.keys.len() as u32));
        states::encode(slots, &mut self.bytes);
        self.bounds.push(self.bytes.len());
    }

    fn memory(&self) -> u64 {
        COPIES_OF_PIECES * self.bytes.len() as u64 + BYTES_PER_PIECE * self.keys.len() as u64
    }

    fn write(&self, stamp: u64, record: &mut Vec<u8>) {
        record.resize(HEADER_BYTES, 0);
        let copy =
            |piece: usize, record: &mut Vec<u8>| record.extend(&self.bytes[self.bounds[piece]..self.bounds[piece + 1]]);
        let directory = write_pieces(&self.keys, copy, record);
        record[..HEADER_BYTES].copy_from_slice(bytemuck::cast_slice(&[stamp, directory]));
    }
}

/// One thread's buffers.
struct Gatherer<'a> {
    dtype: DataType,
    /// What the pieces may take.
    memory: u64,
    slots: Slots<'a>,
    pending: Option<BytesLookup<'a>>,
    pieces: Pieces,
}

impl Gatherer<'_> {
    /// `runs` are sorted by object.
    fn measure(&mut self, block: &Region, runs: &[ListedRun], reader: &mut SceneReader) -> Result<()> {
        self.pieces.clear();
        let dtype = self.dtype;
        let object_of = |runs: &[ListedRun]| ObjectKey { frame: block.frame, key: key(dtype, runs[0].id) };
        let mut objects = runs.chunk_by(|a, b| a.id == b.id).peekable();
        // Nothing more is read of a block without an object to measure.
        while let Some(of_object) = objects.peek()
            && !self.begin(object_of(of_object))?
        {
            objects.next();
        }
        if objects.peek().is_none() {
            return Ok(());
        }
        let mut view = reader.view(block)?;
        let mut runs_done = 0;
        for of_object in objects {
            runs_done += of_object.len();
            let object = object_of(of_object);
            if self.begin(object)? {
                self.add_piece(object, of_object, &mut view);
            }
            if self.pieces.memory() > self.memory {
                let expected = self.pieces.memory() as f64 * runs.len() as f64 / runs_done as f64;
                let what = format!("measuring the block at {:?}", block.start);
                return Err(Resources::shortfall(&what, 2 * (expected as u64 - self.memory)));
            }
        }
        Ok(())
    }

    /// Gives the slots an object's first states. Returns false if it has been finished.
    fn begin(&mut self, object: ObjectKey) -> Result<bool> {
        let Some(pending) = &mut self.pending else {
            self.slots.iter_mut().for_each(|slot| slot.begin());
            return Ok(true);
        };
        let encoded = pending.get(object)?;
        if encoded.is_empty() {
            return Ok(false);
        }
        self.slots.iter_mut().for_each(|slot| slot.clear());
        states::add_encoded(&mut self.slots, Take(encoded)).map(|()| true)
    }

    fn add_piece(&mut self, object: ObjectKey, runs: &[ListedRun], view: &mut View) {
        for &listed in runs {
            let run = view.show(listed);
            self.slots.iter_mut().for_each(|slot| slot.accumulate(&run));
        }
        self.slots.iter_mut().for_each(|slot| slot.end_block());
        self.pieces.push(object.key, &self.slots);
    }
}

impl PropertyStage<'_> {
    fn fixed_needs(&self) -> Needs {
        let shared = self.pending.map_or(0, |pending| pending.index.bytes(0));
        self.scene.needs(self.grid.cell) + Needs { per_task: WORKING_BYTES, shared, is_slow: false }
    }
}

impl Stage for PropertyStage<'_> {
    fn needs(&self) -> Needs {
        let per_task = self.grid.planned_runs() * SceneReader::BYTES_PER_RUN;
        self.fixed_needs() + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        // Runs and pieces each have half of what is left.
        let fixed = self.fixed_needs().per_task;
        let mut reader =
            self.scene.reader(self.grid.cell, RunLimit::new(memory, fixed, 2 * SceneReader::BYTES_PER_RUN));
        let mut measurer = Gatherer {
            dtype: self.dtype,
            memory: memory.saturating_sub(fixed) / 2,
            slots: self.measurements.iter().map(|measurement| measurement.slot()).collect(),
            pending: self.pending.map(ObjectBytes::lookup),
            pieces: Pieces::default(),
        };
        let mut runs = Vec::new();
        Ok(Box::new(move |block, outcome| {
            let region = self.grid.region(block);
            let stamp = self.scene.stamp(&region)?;
            reader.list_runs(&region, &mut runs)?;
            runs.sort_by_key(|run| key(self.dtype, run.id));
            measurer.measure(&region, &runs, &mut reader)?;
            measurer.pieces.write(stamp, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.scene.stamp(&self.grid.region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.grid, self.scene.locality())
    }
}
