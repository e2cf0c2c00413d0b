//! The write stage: stores a source as a Zarr array. A task owns whole chunks or shards.

use super::dense::{Dense, DenseBuffers, DenseSpec};
use super::{RunLimit, RunSource, RunSpec, StageSpec, blocks};
use crate::session::{BlockCounts, Session, to_json};
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::{Put, checksum};
use segtools_blockwise::{Engine, Needs, Outcome, Record, Stage, StageFolder, Worker};
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_volume::store::{Access, Node};
use segtools_volume::write::{ArraySpec, ArrayWriter, Encoder, FileWriter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::array::from_fn;

/// A run, and its share of an encoded chunk.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 12;

/// What is written.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Runs(&'a dyn RunSource),
    Voxels(&'a Dense<'a>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ContentSpec {
    Runs(RunSpec),
    Voxels(Box<DenseSpec>),
}

impl Content<'_> {
    fn needs(&self, piece: Index) -> Needs {
        match self {
            Self::Runs(source) => source.needs(piece),
            Self::Voxels(dense) => dense.needs(piece),
        }
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        match self {
            Self::Runs(source) => source.stamp(region),
            Self::Voxels(dense) => dense.stamp(region),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WriteSpec {
    pub content: ContentSpec,
    pub access: Access,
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
    spec: &'a WriteSpec,
    content: Content<'a>,
    writer: ArrayWriter,
}

pub(crate) struct Written {
    pub blocks: BlockCounts,
    /// The voxels that had no defined value.
    pub undefined: u64,
}

/// A write stage that does not know yet where it writes.
pub(crate) struct Writing<'a> {
    spec: WriteSpec,
    content: Content<'a>,
    tasks: Vec<u64>,
}

impl<'a> Writing<'a> {
    /// `block` is about the box to read at a time.
    pub fn new(content: Content<'a>, block: Index, array: ArraySpec, engine: &Engine) -> Result<Self> {
        let piece = from_fn(|axis| block[axis].next_multiple_of(array.chunks[axis]));
        let described = match content {
            Content::Runs(source) => ContentSpec::Runs(source.spec()),
            Content::Voxels(dense) => ContentSpec::Voxels(Box::new(dense.spec.clone())),
        };
        let spec = WriteSpec {
            content: described,
            access: Access::default(),
            array,
            root: String::new(),
            path: String::new(),
            piece,
        };
        let grid = spec.grid();
        let tasks = match content {
            Content::Runs(source) => blocks::tasks(source, &grid, engine)?,
            Content::Voxels(dense) => {
                blocks::list(&grid, dense.volume.is_slow(), engine, |most| dense.occupied(&grid, most))?
            }
        };
        Ok(Self { spec, content, tasks })
    }

    /// A name for what is written.
    pub fn key(&self, more: &Value) -> String {
        StageFolder::key(&json!([self.spec, checksum(bytemuck::cast_slice(&self.tasks)), more]))
    }

    /// Writes the chunks of the array at `path` below `root`.
    pub fn run(self, name: &str, root: &Node, path: &str, session: &Session) -> Result<Written> {
        let (spec, engine) = (
            WriteSpec { root: root.to_string(), path: path.to_owned(), access: session.access.clone(), ..self.spec },
            &session.engine,
        );
        let description = to_json(&StageSpec::Write(spec.clone()));
        let is_resumed = engine
            .work()
            .is_some_and(|work| StageFolder::all(work).is_ok_and(|all| all.iter().any(|stage| stage.0 == name)));
        // A task that an earlier run had, and this one has not, may have left files. Doing it again removes them.
        let earlier = engine.work().map(|work| StageFolder::of(work, name, &description).tasks()).transpose()?;
        let mut tasks = self.tasks;
        tasks.extend(earlier.into_iter().flatten().filter(|&task| task < spec.grid().count()));
        tasks.sort();
        tasks.dedup();
        // No twin of a task, and no earlier record, can then vouch for half a file.
        let mut stage = WriteStage::open(&spec, self.content)?;
        stage.writer.in_place = !is_resumed && engine.cluster.is_none();
        let records = engine.run(name, &description, &tasks, &stage)?;
        if let Some(path) = root.child(path).local_path().filter(|_| !stage.writer.in_place) {
            segtools_blockwise::cleanup::remove_partial_files(&path)?;
        }
        let undefined =
            records.iter().map(|record| record.header().map(|[_, _, undefined]| undefined)).sum::<Result<u64>>()?;
        Ok(Written { blocks: BlockCounts::of(&records), undefined })
    }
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
    pub fn open(spec: &'a WriteSpec, content: Content<'a>) -> Result<Self> {
        let path = spec.root.as_ref();
        let root =
            if spec.root.starts_with('/') { Node::local(path, path)? } else { Node::writable(path, &spec.access)? };
        Ok(Self { spec, content, writer: ArrayWriter::new(spec.array.clone(), root.child(&spec.path))? })
    }

    /// A piece of several chunks has some of its runs a second time, cut to them.
    fn bytes_per_run(&self) -> u64 {
        BYTES_PER_RUN + if self.spec.piece == self.spec.array.chunks { 0 } else { Runs::BYTES_PER_RUN }
    }

    /// What a task takes beside any runs.
    fn fixed_needs(&self) -> Needs {
        let ([depth, height, width], array) = (self.spec.piece, &self.spec.array);
        let encoding = if let Content::Runs(_) = self.content {
            let cuts = array.chunks[0] * array.chunks[1] * (width / array.chunks[2] - 1);
            4 * depth * height + cuts * (4 + Runs::BYTES_PER_RUN) + Encoder::memory_for_runs(array)
        } else {
            Encoder::memory(array)
        };
        self.content.needs(self.spec.piece)
            + Needs { per_task: encoding + self.writer.memory(), shared: 0, is_slow: self.writer.is_slow() }
    }

    /// Encodes one piece after another into its files.
    fn piece_writer(&self, memory: u64) -> Result<PieceWriter<'_>> {
        let (array, mut encoder) = (&self.spec.array, Encoder::new(&self.spec.array)?);
        let source = match self.content {
            Content::Runs(source) => source,
            Content::Voxels(dense) => {
                let mut buffers = DenseBuffers::default();
                return Ok(Box::new(move |piece, add| {
                    let (voxels, undefined) = dense.read(piece, &mut buffers)?;
                    piece
                        .tiles(array.chunks)
                        .try_for_each(|chunk| {
                            add(&chunk, encoder.encode_voxels(voxels.crop(chunk.offset_in(piece), chunk.dims()))?)
                        })
                        .map(|()| undefined)
                }));
            }
        };
        let (mut runs, mut encoded) = (Runs::default(), Vec::new());
        if let Some(mut read) = source.chunk_reader(array).filter(|_| self.spec.piece == array.chunks) {
            return Ok(Box::new(move |piece, add| {
                add(piece, read(piece, &mut encoded)?.then_some(&encoded)).map(|()| 0)
            }));
        }
        let mut read = source.reader(RunLimit::new(memory, self.fixed_needs().per_task, self.bytes_per_run()));
        let mut parts = Vec::new();
        Ok(Box::new(move |piece, add| {
            read(piece, &mut runs)?;
            if self.spec.piece == array.chunks {
                return add(piece, encoder.encode_runs(&runs)?).map(|()| 0);
            }
            for band in piece.tiles([array.chunks[0], array.chunks[1], u64::MAX]) {
                let ([z, y, _], [depth, height, _]) = (band.offset_in(piece), band.dims());
                runs.cut_rows([z, y], [depth, height], array.chunks[2] as usize, &mut parts);
                band.tiles(array.chunks)
                    .zip(&parts)
                    .try_for_each(|(chunk, part)| add(&chunk, encoder.encode_runs(part)?))?;
            }
            Ok(0)
        }))
    }
}

/// Is given a piece, and what to call with each of its chunks' bytes. Returns its undefined voxels.
type PieceWriter<'a> =
    Box<dyn FnMut(&Region, &mut dyn FnMut(&Region, Option<&[u8]>) -> Result<()>) -> Result<u64> + 'a>;

impl Stage for WriteStage<'_> {
    fn needs(&self) -> Needs {
        let voxels = if let Content::Runs(_) = self.content {
            self.spec.array.space.grid(self.spec.piece).cell_voxels()
        } else {
            0
        };
        self.fixed_needs() + Needs { per_task: voxels.div_ceil(16) * self.bytes_per_run(), ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut write = self.piece_writer(memory)?;
        Ok(Box::new(move |task, outcome| {
            let region = self.spec.grid().region(task);
            let mut files = OpenFiles { writer: &self.writer, open: FxHashMap::default(), stored: 0 };
            outcome.record.fixed(self.content.stamp(&region)?);
            let pieces = region
                .tiles(self.spec.piece)
                .map(|piece| write(&piece, &mut |chunk, encoded| files.add(chunk, encoded, outcome)));
            let undefined = pieces.sum::<Result<u64>>()?;
            outcome.record.fixed(files.stored);
            outcome.record.fixed(undefined);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok([stamp, stored]) = record.header() else { return Ok(false) };
        let region = self.spec.grid().region(record.task());
        let present = region
            .tiles(self.spec.array.files().cell)
            .map(|file| Ok(u64::from(self.writer.file(&file).stamp()?.is_some())));
        Ok(stamp == self.content.stamp(&region)? && stored == present.sum::<Result<u64>>()?)
    }

    fn schedule(&self, tasks: &mut [u64]) {
        let (frames, unit) = match self.content {
            Content::Runs(source) => (source.frames_in_chunk(), source.read_unit()),
            Content::Voxels(dense) => (dense.volume.frames_in_chunk(), dense.read_unit()),
        };
        blocks::schedule(tasks, &self.spec.grid(), frames, unit);
    }
}
