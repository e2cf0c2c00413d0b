//! The merge: a stage of one task, which turns the blocks' records into the table of final ids.
//!
//! Only objects on a block's face go through the union-find, so memory follows their number and not that of all.

mod holes;
mod numbering;
pub(crate) mod seams;
mod stitch;

use super::StageSpec;
use super::local::{Grouping, LocalLabels, LocalSpec};
use super::record::BlockRecord;
use super::table::{Table, TableShape, TableWriter};
use crate::options::SizeRange;
use crate::session::to_json;
use rayon::prelude::*;
use segtools_base::encoding::{Put, damaged};
use segtools_base::{ErrorKind, IoContext, Result, error};
use segtools_blockwise::{
    Cluster, Engine, Monitor, Needs, RandomAccess, Record, Records, Resources, Stage, StageFolder, Worker,
};
use segtools_grid::{Grid, Space};
use segtools_kernels::components::Joiner;
use segtools_system::files::PartialFile;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The most memory that a linked object takes at any step.
fn bytes_per_linked(spec: &LocalSpec) -> u64 {
    match spec.grouping {
        Grouping::Connected(_) => 28,
        Grouping::Holes(_) => 32,
        Grouping::Tiles { .. } => stitch::BYTES_PER_PIECE,
    }
}

/// With a cluster, a merge that needs more than this runs as a job.
const LARGE_MERGE_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MergeSpec {
    pub blocks: LocalSpec,
    /// A checksum of the blocks' records.
    pub records_digest: u64,
    pub sizes: SizeRange,
}

impl MergeSpec {
    fn name(&self) -> String {
        self.blocks.name.replace("blocks", "merge")
    }

    pub fn table_path(&self, work: &Path) -> PathBuf {
        StageFolder::of(work, &self.name(), &to_json(&StageSpec::Merge(self.clone()))).0.join("table")
    }
}

/// What the merge found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Merged {
    /// The number of objects in the result.
    pub objects: u64,
    /// The number of joins across tiles, or of holes filled.
    pub changes: u64,
    pub shape: TableShape,
    pub digest: u64,
}

impl Merged {
    fn read(record: Record) -> Result<Self> {
        let [objects, changes, blocks, width, len, digest] = record.header()?;
        Ok(Self { objects, changes, shape: TableShape { blocks, width, len }, digest })
    }
}

/// The blocks that have objects, by place, and the numbers of their linked objects among all blocks'.
pub(crate) struct Blocks<'a> {
    pub space: &'a Space,
    pub grid: Grid,
    pub monitor: &'a Monitor,
    records: &'a Records,
    /// For each block, its number and its place in `records`.
    places: Vec<(u64, u32)>,
    pub objects: Vec<u32>,
    /// Block `n` has the linked objects `linked[n]..linked[n + 1]`.
    pub linked: Vec<u64>,
}

impl<'a> Blocks<'a> {
    fn new(spec: &'a LocalSpec, records: &'a Records, monitor: &'a Monitor) -> Result<Self> {
        let counts =
            |place| BlockRecord::open(records.at(place)).map(|record| (record.objects as u32, record.linked as u32));
        let counts = (0..records.count()).into_par_iter().map(counts).collect::<Result<Vec<_>>>()?;
        let (space, grid) = (&spec.space, spec.grid());
        let mut blocks =
            Self { space, grid, monitor, records, places: Vec::new(), objects: Vec::new(), linked: vec![0] };
        for (place, (objects, linked)) in (0..).zip(counts).filter(|(_, counts)| counts.0 > 0) {
            let block =
                Some(records.at(place as usize).task()).filter(|&block| block < grid.count()).ok_or_else(damaged)?;
            blocks.places.push((block, place));
            blocks.objects.push(objects);
            blocks.linked.push(blocks.linked_count() + u64::from(linked));
        }
        Ok(blocks)
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub fn linked_count(&self) -> u64 {
        self.linked[self.linked.len() - 1]
    }

    pub fn number(&self, place: usize) -> u64 {
        self.places[place].0
    }

    pub fn find(&self, block: u64) -> Option<usize> {
        self.places.binary_search_by_key(&block, |place| place.0).ok()
    }

    /// A block's record. Every step reads through here, so this is where a cancelled run stops.
    pub fn record(&self, place: usize) -> Result<BlockRecord<'a>> {
        self.monitor.check()?;
        BlockRecord::open(self.records.at(self.places[place].1 as usize))
    }

    /// Cuts a list with an item for each linked object into each block's part.
    pub fn split<'b, T>(&self, mut list: &'b mut [T]) -> Vec<&'b mut [T]> {
        self.linked.windows(2).filter_map(|bounds| list.split_off_mut(..(bounds[1] - bounds[0]) as usize)).collect()
    }
}

pub(crate) struct MergeStage<'a> {
    pub spec: &'a MergeSpec,
    pub records: &'a Records,
    pub monitor: &'a Monitor,
    /// Where the table goes. Without a file, it is left in `in_memory`.
    pub table_path: Option<PathBuf>,
    pub in_memory: Mutex<Option<RandomAccess>>,
}

/// Runs the merge, and opens its table.
pub(crate) fn merge(labels: &LocalLabels, sizes: SizeRange, engine: &Engine) -> Result<(MergeSpec, Merged, Table)> {
    let spec = MergeSpec { blocks: labels.spec.clone(), records_digest: labels.records.digest(), sizes };
    let table_path = engine.work().map(|work| spec.table_path(work));
    let stage = MergeStage {
        spec: &spec,
        records: &labels.records,
        monitor: &engine.monitor,
        table_path,
        in_memory: Mutex::default(),
    };
    let job = merge_job(labels, engine)?;
    let records = engine.run_on(job.as_ref(), &spec.name(), &to_json(&StageSpec::Merge(spec.clone())), &[0], &stage);
    let records = records.map_err(|cause| match cause.kind() {
        ErrorKind::Memory if job.is_some() => {
            error!(Memory, "{}", cause.to_string().replace("--memory", "--merge-memory"))
        }
        _ => cause,
    })?;
    let merged = Merged::read(records.at(0))?;
    let blob = match stage.table_path {
        Some(path) => RandomAccess::open(&path)?,
        None => stage.in_memory.into_inner().unwrap_or_else(PoisonError::into_inner).ok_or_else(damaged)?,
    };
    Ok((spec, merged, Table { shape: merged.shape, blob }))
}

/// The cluster, cut to one worker of the right size, if the merge is too large for a login node.
fn merge_job(labels: &LocalLabels, engine: &Engine) -> Result<Option<Cluster>> {
    let Some(cluster) = &engine.cluster else { return Ok(None) };
    let blocks = Blocks::new(&labels.spec, &labels.records, &engine.monitor)?;
    let in_strip = blocks.objects.iter().max().map_or(0, |&most| u64::from(most)) * cluster.resources.threads as u64;
    let bytes = blocks.linked_count() * bytes_per_linked(&labels.spec)
        + in_strip * numbering::BYTES_IN_STRIP
        + labels.records.count() as u64 * 2048;
    let memory =
        engine
            .merge_memory
            .or((bytes > LARGE_MERGE_BYTES.min(engine.resources.usable()))
                .then(|| cluster.resources.memory.max(2 * bytes)));
    Ok(memory.map(|memory| Cluster {
        workers: 1,
        resources: Resources::or_detected(Some(cluster.resources.threads), Some(memory)),
        ..cluster.clone()
    }))
}

impl MergeStage<'_> {
    fn run(&self, memory: u64, record: &mut Vec<u8>) -> Result<()> {
        let blocks = Blocks::new(&self.spec.blocks, self.records, self.monitor)?;
        let (linked, pieces) = (blocks.linked_count(), blocks.objects.iter().map(|&count| u64::from(count)).sum());
        let Some(spare) = memory.checked_sub(linked * bytes_per_linked(&self.spec.blocks)) else {
            let what = format!("merging {} objects on block faces", segtools_base::text::count(linked));
            return Err(Resources::shortfall(&what, linked * bytes_per_linked(&self.spec.blocks) - memory));
        };
        let file = self
            .table_path
            .as_ref()
            .map(|path| PartialFile::create(path.parent().unwrap_or(path), path.clone()))
            .transpose()?;
        let blob = match file.as_ref().zip(self.table_path.as_ref()) {
            Some((partial, path)) => RandomAccess::File(partial.file.try_clone().cannot("write", path)?, path.clone()),
            None => RandomAccess::in_memory(),
        };
        let counts = blocks.objects.iter().map(|&count| count.into());
        let is_wide = matches!(self.spec.blocks.grouping, Grouping::Holes([_, to]) if to.size() == 8);
        let writer = TableWriter::new(blob, counts, if is_wide { u64::MAX } else { pieces });
        let number = |joiner: Joiner| numbering::number(&blocks, joiner.finish(), self.spec.sizes, spare, &writer);
        let (objects, changes) = match self.spec.blocks.grouping {
            Grouping::Connected(connectivity) => (number(seams::join_equal_values(&blocks, connectivity)?)?, 0),
            Grouping::Tiles { tile, min_iou } => {
                let (joiner, joined) = stitch::join(&blocks, tile, min_iou)?;
                (number(joiner)?, joined)
            }
            Grouping::Holes(dtypes) => (0, holes::fill(&blocks, dtypes, &writer)?),
        };
        let (TableShape { blocks, width, len }, digest) = (writer.table.shape, writer.table.digest()?);
        [objects, changes, blocks, width, len, digest].into_iter().for_each(|field| record.fixed(field));
        match file {
            Some(file) => {
                // Closing is what sends a file to an NFS server.
                drop(writer);
                file.commit()?;
            }
            None => *self.in_memory.lock().unwrap_or_else(PoisonError::into_inner) = Some(writer.table.blob),
        }
        Ok(())
    }
}

impl Stage for MergeStage<'_> {
    fn needs(&self) -> Needs {
        Needs {
            per_task: 1 << 20,
            shared: self.records.count() as u64 * (Records::BYTES_PER_TASK + 64),
            is_slow: false,
        }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        Ok(Box::new(move |_, outcome| self.run(memory, &mut outcome.record)))
    }

    /// The table is not synced, so all of it is checked.
    fn is_current(&self, record: Record) -> Result<bool> {
        let check = |path: &PathBuf| {
            let merged = Merged::read(record)?;
            let table = Table { shape: merged.shape, blob: RandomAccess::open(path)? };
            if table.blob.size()? != merged.shape.len || table.digest()? != merged.digest {
                return Err(damaged());
            }
            let (mut bytes, mut ids) = Default::default();
            (0..merged.shape.blocks).try_for_each(|place| table.read(&table.entry(place)?, &mut bytes, &mut ids))
        };
        Ok(self.table_path.as_ref().is_some_and(|path| check(path).is_ok()))
    }
}
