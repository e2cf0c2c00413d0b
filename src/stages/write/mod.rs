//! The write stage: stores a source as a Zarr array. A task owns whole chunks or shards.

mod encoding;
mod files;
mod record;
mod stage;
mod stored;

use super::blocks::{self, BlockCounts};
use crate::sources::Locality;
use crate::sources::rebuild::{Named, Part, Rebuilder, from_json};
use crate::sources::runs::RunSource;
use crate::sources::voxels::{Reading, TransformedSpec, VoxelSource, VoxelSpec};
use record::WriteRecord;
use segtools_base::encoding::checksum;
use segtools_base::{Result, error};
use segtools_blockwise::rehearsal::Cost;
use segtools_blockwise::{Engine, Needs, StageFolder};
use segtools_grid::{Grid, Index, Region, Space};
use segtools_volume::store::{Access, Node};
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stage::WriteStage;
use std::array::from_fn;
use stored::is_unwritten;

pub(crate) use stored::StoredArray;

const NAME: &str = "write";
/// What work folders call the transform of voxels that are written as they are.
const COPY: &str = "copy";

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
        let cost = if let Content::Runs(_) = content { Cost::Contents } else { Cost::Voxels };
        let is_slow = content.needs(spec.piece).is_slow;
        let tasks = blocks::list_at_cost(cost, &grid, is_slow, engine, |most| content.occupied(&grid, most))?;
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
        if let Some((rehearsal, folder)) = engine.monitor.rehearsal.as_ref().zip(root.child(path).local_path()) {
            rehearsal.note_array(&folder, &spec.array.files());
        }
        let undefined = records.iter().map(|record| Ok(WriteRecord::read(record)?.undefined));
        let written = Written { blocks: BlockCounts::of(&records), undefined: undefined.sum::<Result<u64>>()? };
        Ok(StoredArray { written, writer: stage.writer, grid: spec.grid(), records, folder: folder.0 })
    }
}
