//! The write stage: stores a source as a Zarr array. A task owns whole chunks or shards.

use super::{RunLimit, RunSource, RunSpec, StageSpec, blocks};
use crate::session::{Output, Session, to_json};
use rustc_hash::FxHashMap;
use segtools_blockwise::{Engine, Needs, Outcome, Record, Records, Stage, StageFolder, Worker};
use segtools_grid::wire::{Put, checksum};
use segtools_grid::{Grid, Index, Region, Result, Runs};
use segtools_volume::store::Node;
use segtools_volume::write::metadata::{self, ImageKind};
use segtools_volume::write::{ArraySpec, ArrayWriter, Encoder, FileWriter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::array::from_fn;

/// A run, and its share of an encoded chunk.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WriteSpec {
    pub source: RunSpec,
    pub array: ArraySpec,
    /// The folder that workers may write in, and the array's path below it.
    pub root: String,
    pub path: String,
    /// The box that is read at a time: whole chunks.
    pub piece: Index,
}

impl WriteSpec {
    /// The tasks' boxes: whole files.
    fn grid(&self) -> Grid {
        let file = self.array.files().cell;
        self.array.space.grid(from_fn(|axis| self.piece[axis].next_multiple_of(file[axis])))
    }
}

pub(crate) struct WriteStage<'a> {
    pub spec: &'a WriteSpec,
    pub source: &'a dyn RunSource,
    pub writer: ArrayWriter,
}

/// Writes a label image to the output's staging folder, complete with its metadata.
pub(crate) fn write_labels(
    session: &mut Session,
    source: &dyn RunSource,
    block: Index,
    array: ArraySpec,
    output: &Output,
) -> Result<(Node, Records)> {
    let piece = from_fn(|axis| block[axis].next_multiple_of(array.chunks[axis]));
    let mut spec = WriteSpec { source: source.spec(), array, root: String::new(), path: "0".to_owned(), piece };
    let tasks = blocks::tasks(source, &spec.grid(), &session.engine)?;
    // A task that is no longer listed would leave its files behind, so the list is a part of the key.
    let key = StageFolder::key(&json!([spec, checksum(bytemuck::cast_slice(&tasks))]));
    let staged = session.staging(output, &key)?;
    spec.root = staged.to_string();
    let records = run(&spec, source, &tasks, &staged, &session.engine)?;
    let kind = ImageKind { is_labels: true, has_source: output.labels_of.is_some(), channels: Vec::new() };
    metadata::write_image(&staged, output.name(), &[spec.array], &kind)?;
    Ok((staged, records))
}

fn run(spec: &WriteSpec, source: &dyn RunSource, tasks: &[u64], root: &Node, engine: &Engine) -> Result<Records> {
    let (array, description) = (root.child(&spec.path), to_json(&StageSpec::Write(spec.clone())));
    let is_resumed = engine.work().is_some_and(|work| StageFolder::of(work, "write", &description).0.exists());
    let stage = WriteStage::open(spec, source)?;
    let records = engine.run("write", &description, tasks, &stage)?;
    if let Some(path) = array.local_path().filter(|_| is_resumed || engine.cluster.is_some()) {
        segtools_blockwise::cleanup::remove_partial_files(&path)?;
    }
    Ok(records)
}

/// The files of one task, each open until its last chunk has come.
struct OpenFiles<'a> {
    writer: &'a ArrayWriter,
    open: FxHashMap<Index, (FileWriter<'a>, u64)>,
    stored: u64,
}

impl OpenFiles<'_> {
    fn add(&mut self, chunk: &Region, encoded: Option<&[u8]>, outcome: &mut Outcome) -> Result<()> {
        let files = self.writer.spec.files();
        let position = chunk.cells(files.cell).start;
        let (mut file, voxels_left) = self
            .open
            .remove(&position)
            .unwrap_or_else(|| (self.writer.begin(chunk), files.region(files.number(chunk.frame, position)).voxels()));
        encoded.map_or(Ok(()), |encoded| file.add(chunk.start, encoded))?;
        if voxels_left > chunk.voxels() {
            self.open.insert(position, (file, voxels_left - chunk.voxels()));
            return Ok(());
        }
        self.stored += u64::from(file.has_chunks());
        outcome.unsynced.extend(file.finish()?);
        Ok(())
    }
}

impl<'a> WriteStage<'a> {
    pub fn open(spec: &'a WriteSpec, source: &'a dyn RunSource) -> Result<Self> {
        let root = Node::local(spec.root.as_ref(), spec.root.as_ref())?;
        Ok(Self { spec, source, writer: ArrayWriter::new(spec.array.clone(), root.child(&spec.path))? })
    }

    fn fixed_needs(&self) -> Needs {
        let (reading, [depth, height, _]) = (self.source.needs(self.spec.piece), self.spec.piece);
        let per_task =
            reading.per_task + 4 * depth * height + Encoder::memory_for_runs(&self.spec.array) + self.writer.memory();
        Needs { per_task, is_slow: reading.is_slow || self.writer.is_slow(), ..reading }
    }
}

impl Stage for WriteStage<'_> {
    fn needs(&self) -> Needs {
        let (fixed, voxels) = (self.fixed_needs(), self.spec.array.space.grid(self.spec.piece).cell_voxels());
        Needs { per_task: fixed.per_task + voxels.div_ceil(16) * BYTES_PER_RUN, ..fixed }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut read = self.source.reader(RunLimit::new(memory, self.fixed_needs().per_task, BYTES_PER_RUN));
        let (mut runs, mut encoder) = (Runs::default(), Encoder::new(&self.spec.array)?);
        let (mut read_chunk, mut encoded) = (self.source.chunk_reader(&self.spec.array), Vec::new());
        Ok(Box::new(move |task, outcome| {
            let region = self.spec.grid().region(task);
            let mut files = OpenFiles { writer: &self.writer, open: FxHashMap::default(), stored: 0 };
            outcome.record.fixed(self.source.stamp(&region)?);
            for piece in region.tiles(self.spec.piece) {
                if let Some(read_chunk) = &mut read_chunk {
                    files.add(&piece, read_chunk(&piece, &mut encoded)?.then_some(&encoded), outcome)?;
                    continue;
                }
                read(&piece, &mut runs)?;
                for chunk in piece.tiles(self.spec.array.chunks) {
                    files.add(&chunk, encoder.encode_runs(&runs, chunk.offset_in(&piece))?, outcome)?;
                }
            }
            outcome.record.fixed(files.stored);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok([stamp, stored]) = record.header() else { return Ok(false) };
        let region = self.spec.grid().region(record.task());
        let present = region
            .tiles(self.spec.array.files().cell)
            .map(|file| Ok(u64::from(self.writer.file(&file).stamp()?.is_some())));
        Ok(stamp == self.source.stamp(&region)? && stored == present.sum::<Result<u64>>()?)
    }

    fn schedule(&self, tasks: &mut [u64]) {
        blocks::schedule(tasks, &self.spec.grid(), self.source.frames_in_chunk(), self.source.read_unit());
    }
}
