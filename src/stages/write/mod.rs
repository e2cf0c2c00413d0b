//! The write stage: stores a source as a Zarr array. A task owns whole chunks or shards.

mod record;
mod stored;

use super::blocks::{self, BlockCounts};
use crate::sources::Locality;
use crate::sources::rebuild::{Named, Part, Rebuilder, from_json, to_json};
use crate::sources::runs::{RunLimit, RunSource};
use crate::sources::voxels::{Reading, TransformedSpec, VoxelSource, VoxelSpec};
use record::WriteRecord;
use rustc_hash::FxHashMap;
use segtools_base::encoding::checksum;
use segtools_base::{Result, error};
use segtools_blockwise::{Engine, Needs, Outcome, Record, Stage, StageFolder, Worker};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::store::{Access, Node};
use segtools_volume::write::{ArraySpec, ArrayWriter, Encoder, FileWriter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::array::from_fn;
use stored::{is_unwritten, present_files};

pub(crate) use stored::StoredArray;

const NAME: &str = "write";
/// What work folders call the transform of voxels that are written as they are.
const COPY: &str = "copy";
/// A run, and its share of an encoded chunk.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 12;

/// What is written.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Runs(&'a dyn RunSource),
    Voxels(&'a dyn VoxelSource),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ContentSpec {
    Runs(Named),
    Voxels(Box<TransformedSpec>),
}

impl Content<'_> {
    fn spec(&self) -> ContentSpec {
        match self {
            Self::Runs(source) => ContentSpec::Runs(source.spec()),
            Self::Voxels(source) => ContentSpec::Voxels(match source.spec() {
                VoxelSpec::Transformed(transformed) => transformed,
                origin => Box::new(TransformedSpec { origin, operation: Named(COPY.into()) }),
            }),
        }
    }

    pub fn space(&self) -> &Space {
        match self {
            Self::Runs(source) => source.space(),
            Self::Voxels(source) => source.space(),
        }
    }

    /// What reading whole boxes takes, beside any runs.
    pub fn needs(&self, piece: Index) -> Needs {
        match self {
            Self::Runs(source) => source.needs(piece),
            Self::Voxels(source) => source.needs(Reading::whole(piece)),
        }
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        match self {
            Self::Runs(source) => source.stamp(region),
            Self::Voxels(source) => source.stamp(region),
        }
    }

    fn locality(&self) -> Locality {
        match self {
            Self::Runs(source) => source.locality(),
            Self::Voxels(source) => source.locality(),
        }
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        match self {
            Self::Runs(source) => source.occupied(grid, most),
            Self::Voxels(source) => source.occupied(grid, most),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct WriteSpec {
    content: ContentSpec,
    access: Access,
    array: ArraySpec,
    /// The folder that workers may write in.
    root: String,
    /// The array's path below that.
    path: String,
    /// The box that is read at a time: whole chunks.
    piece: Index,
}

impl WriteSpec {
    /// The tasks' boxes: whole files.
    fn grid(&self) -> Grid {
        let file = self.array.files().cell;
        self.array.space.grid(from_fn(|axis| self.piece[axis].next_multiple_of(file[axis])))
    }
}

/// What workers are told beside the spec.
#[derive(Serialize, Deserialize)]
struct Briefing {
    /// Whether the array had no files when the stage began.
    is_new: bool,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: WriteSpec, rebuilder: &Rebuilder) -> Result<()> {
    let briefing: Briefing = from_json(&rebuilder.assignment.briefing)?;
    let run = |content: Content| rebuilder.assignment.run(NAME, &WriteStage::open(&spec, content, &briefing)?);
    match &spec.content {
        ContentSpec::Runs(runs) => run(Content::Runs(&*rebuilder.runs(runs)?)),
        ContentSpec::Voxels(voxels) if voxels.operation.0 == COPY => {
            run(Content::Voxels(&*rebuilder.voxels(&voxels.origin)?))
        }
        ContentSpec::Voxels(voxels) => {
            run(Content::Voxels(&*rebuilder.voxels(&VoxelSpec::Transformed(voxels.clone()))?))
        }
    }
}

/// What writing did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Written {
    pub blocks: BlockCounts,
    /// The voxels that had no defined value.
    pub undefined: u64,
}

/// Where an array goes: to `path` below `root`, which must exist.
pub(crate) struct ArrayPlace<'a> {
    pub root: &'a Node,
    pub path: &'a str,
    pub access: &'a Access,
}

/// A write stage that does not know yet where it writes.
pub(crate) struct Writing<'a> {
    spec: WriteSpec,
    content: Content<'a>,
    tasks: Vec<u64>,
}

impl<'a> Writing<'a> {
    /// `block` is about the box to read at a time. For voxels, the array's fill value must be the source's.
    pub fn new(content: Content<'a>, block: Index, array: ArraySpec, engine: &Engine) -> Result<Self> {
        let spec = WriteSpec {
            content: content.spec(),
            access: Access::default(),
            root: String::new(),
            path: String::new(),
            piece: from_fn(|axis| block[axis].next_multiple_of(array.chunks[axis])),
            array,
        };
        let grid = spec.grid();
        let tasks =
            blocks::list(&grid, content.needs(spec.piece).is_slow, engine, |most| content.occupied(&grid, most))?;
        Ok(Self { spec, content, tasks })
    }

    /// A name for what is written, and for whatever `more` describes.
    pub fn key(&self, more: &Value) -> String {
        StageFolder::key(&json!([self.spec, checksum(bytemuck::cast_slice(&self.tasks)), more]))
    }

    /// Writes the array's chunks, as the stage `name`.
    pub fn run(self, name: &str, place: ArrayPlace, engine: &Engine) -> Result<StoredArray> {
        let ArrayPlace { root, path, access } = place;
        let spec = WriteSpec { root: root.to_string(), path: path.to_owned(), access: access.clone(), ..self.spec };
        let description = Named::new(NAME, &spec).0;
        let mut tasks = self.tasks;
        let work = engine.work().ok_or_else(|| error!(Usage, "this needs a work folder; pass --work"))?;
        let is_resumed = StageFolder::named(work, name)?.is_some();
        let folder = StageFolder::of(work, name, &description);
        // A task that an earlier run had, and this one has not, may have left files. Doing it again removes them.
        tasks.extend(folder.tasks()?.into_iter().filter(|&task| task < spec.grid().count()));
        tasks.sort();
        tasks.dedup();
        let briefing = Briefing { is_new: !is_resumed && is_unwritten(root, path) };
        let mut stage = WriteStage::open(&spec, self.content, &briefing)?;
        // No twin of a task, and no earlier record, can then vouch for half a file.
        stage.writer.in_place = !is_resumed && engine.cluster.is_none();
        let records = engine.run(name, &description, &tasks, &stage)?;
        let undefined = records.iter().map(|record| Ok(WriteRecord::read(record)?.undefined));
        let written = Written { blocks: BlockCounts::of(&records), undefined: undefined.sum::<Result<u64>>()? };
        Ok(StoredArray { written, writer: stage.writer, grid: spec.grid(), records, folder: folder.0 })
    }
}

struct OpenFile<'a> {
    writer: FileWriter<'a>,
    voxels_left: u64,
}

/// The files of one task, each open until its last chunk has come.
struct OpenFiles<'a> {
    writer: &'a ArrayWriter,
    open: FxHashMap<Index, OpenFile<'a>>,
    /// The numbers of the finished files that have chunks.
    stored: Vec<u64>,
}

impl OpenFiles<'_> {
    fn add(&mut self, chunk: &Region, encoded: Option<&[u8]>, outcome: &mut Outcome) -> Result<()> {
        let files = self.writer.spec.files();
        let position = chunk.cells(files.cell).start;
        let number = files.number(chunk.frame, position);
        let mut file = self.open.remove(&position).unwrap_or_else(|| OpenFile {
            writer: self.writer.begin(chunk),
            voxels_left: files.region(number).voxels(),
        });
        if let Some(encoded) = encoded {
            file.writer.add(chunk.start, encoded)?;
        }
        file.voxels_left -= chunk.voxels();
        if file.voxels_left > 0 {
            self.open.insert(position, file);
            return Ok(());
        }
        self.stored.extend(file.writer.has_chunks().then_some(number));
        outcome.unsynced.extend(file.writer.finish()?);
        Ok(())
    }
}

/// Is given each chunk, and its bytes unless it holds only the fill value.
type ChunkVisitor<'a> = dyn FnMut(&Region, Option<&[u8]>) -> Result<()> + 'a;

/// Encodes one piece after another, and returns the number of its undefined voxels.
type PieceEncoder<'a> = Box<dyn FnMut(&Region, &mut ChunkVisitor) -> Result<u64> + 'a>;

struct WriteStage<'a> {
    spec: &'a WriteSpec,
    content: Content<'a>,
    briefing: &'a Briefing,
    writer: ArrayWriter,
}

impl<'a> WriteStage<'a> {
    fn open(spec: &'a WriteSpec, content: Content<'a>, briefing: &'a Briefing) -> Result<Self> {
        let path = spec.root.as_ref();
        let root =
            if spec.root.starts_with('/') { Node::local(path, path)? } else { Node::writable(path, &spec.access)? };
        let mut writer = ArrayWriter::new(spec.array.clone(), root.child(&spec.path))?;
        writer.is_new = briefing.is_new;
        Ok(Self { spec, content, briefing, writer })
    }

    fn is_one_chunk(&self) -> bool {
        self.spec.piece == self.spec.array.chunks
    }

    /// A piece of several chunks has some of its runs a second time, cut to them.
    fn bytes_per_run(&self) -> u64 {
        BYTES_PER_RUN + if self.is_one_chunk() { 0 } else { Runs::BYTES_PER_RUN }
    }

    /// What a task takes beside any runs.
    fn fixed_needs(&self) -> Needs {
        let [depth, height, width] = self.spec.piece;
        let array = &self.spec.array;
        let encoding = match self.content {
            Content::Runs(_) => {
                let cuts = array.chunks[0] * array.chunks[1] * (width / array.chunks[2] - 1);
                4 * depth * height + cuts * (4 + Runs::BYTES_PER_RUN) + Encoder::memory_for_runs(array)
            }
            Content::Voxels(_) => Encoder::memory(array),
        };
        let own = Needs { per_task: encoding + self.writer.memory(), shared: 0, is_slow: self.writer.is_slow() };
        self.content.needs(self.spec.piece) + own
    }

    fn voxel_encoder(&self, source: &'a dyn VoxelSource) -> Result<PieceEncoder<'_>> {
        let mut encoder = Encoder::new(&self.spec.array)?;
        let mut reader = source.reader(Reading::whole(self.spec.piece));
        Ok(Box::new(move |piece, visit| {
            let voxels = reader.read(piece)?;
            for chunk in piece.tiles(self.spec.array.chunks) {
                visit(&chunk, encoder.encode_voxels(voxels.crop(chunk.offset_in(piece), chunk.dims()))?)?;
            }
            Ok(reader.take_undefined())
        }))
    }

    fn run_encoder(&self, source: &'a dyn RunSource, memory: u64) -> Result<PieceEncoder<'_>> {
        let array = &self.spec.array;
        if let Some(mut read) = source.chunk_reader(array).filter(|_| self.is_one_chunk()) {
            let mut encoded = Vec::new();
            return Ok(Box::new(move |piece, visit| {
                visit(piece, read(piece, &mut encoded)?.then_some(&encoded))?;
                Ok(0)
            }));
        }
        let limit = RunLimit::new(memory, self.fixed_needs().per_task, self.bytes_per_run());
        let mut read = source.reader(self.spec.piece, limit);
        let mut encoder = Encoder::new(array)?;
        let mut runs = Runs::default();
        let mut parts = Vec::new();
        Ok(Box::new(move |piece, visit| {
            read(piece, &mut runs)?;
            if self.is_one_chunk() {
                visit(piece, encoder.encode_runs(&runs)?)?;
                return Ok(0);
            }
            for band in piece.tiles([array.chunks[0], array.chunks[1], u64::MAX]) {
                let [z, y, _] = band.offset_in(piece);
                let [depth, height, _] = band.dims();
                runs.cut_rows([z, y], [depth, height], array.chunks[2] as usize, &mut parts);
                for (chunk, part) in band.tiles(array.chunks).zip(&parts) {
                    visit(&chunk, encoder.encode_runs(part)?)?;
                }
            }
            Ok(0)
        }))
    }
}

impl Stage for WriteStage<'_> {
    fn needs(&self) -> Needs {
        // Enough for a run at every sixteenth voxel. A piece that has more is done alone.
        let runs = match self.content {
            Content::Runs(_) => self.spec.array.space.grid(self.spec.piece).cell_voxels().div_ceil(16),
            Content::Voxels(_) => 0,
        };
        self.fixed_needs() + Needs { per_task: runs * self.bytes_per_run(), ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut encode = match self.content {
            Content::Runs(source) => self.run_encoder(source, memory)?,
            Content::Voxels(source) => self.voxel_encoder(source)?,
        };
        Ok(Box::new(move |task, outcome| {
            let region = self.spec.grid().region(task);
            let mut files = OpenFiles { writer: &self.writer, open: FxHashMap::default(), stored: Vec::new() };
            let stamp = self.content.stamp(&region)?;
            let mut undefined = 0;
            for piece in region.tiles(self.spec.piece) {
                undefined += encode(&piece, &mut |chunk, encoded| files.add(chunk, encoded, outcome))?;
            }
            WriteRecord::put(stamp, undefined, &mut files.stored, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok(recorded) = WriteRecord::read(record) else { return Ok(false) };
        let region = self.spec.grid().region(record.task());
        if recorded.stamp != self.content.stamp(&region)? {
            return Ok(false);
        }
        let present = present_files(&self.writer, &region)?;
        Ok(present.len() as u64 == recorded.file_count && recorded.files.is_none_or(|files| files == present))
    }

    fn briefing(&self) -> Value {
        to_json(self.briefing)
    }

    fn schedule(&self, tasks: &mut [u64]) {
        blocks::schedule(tasks, &self.spec.grid(), self.content.locality());
    }
}
