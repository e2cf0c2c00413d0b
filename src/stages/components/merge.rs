//! The merge: a stage of one task, which turns the blocks' records into the table of final ids.
//!
//! Only objects on a block's face go through the union-find, so memory follows their number and not that of all.

use super::block_labels::{BlockLabels, BlockLabelsSpec, Grouping};
use super::final_ids::{FinalIdWriter, FinalIds, FinalIdsShape};
use super::record::BlockRecord;
use super::{holes, numbering, seams, stitch};
use crate::options::SizeRange;
use crate::sources::rebuild::{Named, Part, Rebuilder};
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

const NAME: &str = "merge";

/// The most memory that a linked object takes at any step.
fn bytes_per_linked(spec: &BlockLabelsSpec) -> u64 {
    match spec.grouping {
        Grouping::Connected(_) => 28,
        Grouping::Holes(_) => 32,
        Grouping::Tiles { .. } => stitch::BYTES_PER_PIECE,
    }
}

/// A record takes up to this many times its size when it is decoded.
const DECODED_RECORD_FACTOR: u64 = 6;

/// With a cluster, a merge that needs more than this runs as a job.
const LARGE_MERGE_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MergeSpec {
    pub blocks: BlockLabelsSpec,
    /// A checksum of the blocks' records.
    pub records_digest: u64,
    pub sizes: SizeRange,
}

impl MergeSpec {
    pub fn ids_path(&self, work: &Path) -> PathBuf {
        StageFolder::of(work, self.blocks.pass.merge_name(), &Named::new(NAME, self).0).0.join("table")
    }
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: MergeSpec, rebuilder: &Rebuilder) -> Result<()> {
    let assignment = rebuilder.assignment;
    let mut blocks = None;
    assignment.patience.until(&assignment.work, || {
        let loaded = BlockLabels::load(&assignment.work, spec.blocks.pass)?;
        blocks = loaded.filter(|blocks| blocks.records.digest() == spec.records_digest);
        Ok(blocks.is_some())
    })?;
    let blocks = blocks.ok_or_else(damaged)?;
    let stage = MergeStage {
        spec: &spec,
        records: &blocks.records,
        monitor: &assignment.monitor,
        ids_path: Some(spec.ids_path(&assignment.work)),
        in_memory: Mutex::default(),
    };
    assignment.run(NAME, &stage)
}

/// What the merge found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct MergeResult {
    /// The number of objects in the result.
    pub objects: u64,
    /// The number of joins across tiles, or of holes filled.
    pub changes: u64,
    pub shape: FinalIdsShape,
    pub digest: u64,
}

impl MergeResult {
    fn read(record: Record) -> Result<Self> {
        let [objects, changes, blocks, width, len, digest] = record.header()?;
        Ok(Self { objects, changes, shape: FinalIdsShape { blocks, width, len }, digest })
    }
}

/// The blocks that have objects, by place, and the numbers of their linked objects among all blocks'.
pub(crate) struct Blocks<'a> {
    pub space: &'a Space,
    pub grid: Grid,
    pub monitor: &'a Monitor,
    records: &'a Records,
    places: Vec<BlockPlace>,
    pub objects: Vec<u32>,
    /// Block `n` has the linked objects `linked[n]..linked[n + 1]`.
    pub linked: Vec<u64>,
}

struct BlockPlace {
    block: u64,
    /// Its place among all blocks' records.
    record: u32,
}

impl<'a> Blocks<'a> {
    fn new(spec: &'a BlockLabelsSpec, records: &'a Records, monitor: &'a Monitor) -> Result<Self> {
        let counts =
            |place| BlockRecord::open(records.at(place)).map(|record| [record.objects as u32, record.linked as u32]);
        let counts = (0..records.count()).into_par_iter().map(counts).collect::<Result<Vec<_>>>()?;
        let grid = spec.grid();
        let mut blocks = Self {
            space: &spec.space,
            grid,
            monitor,
            records,
            places: Vec::new(),
            objects: Vec::new(),
            linked: vec![0],
        };
        for (place, [objects, linked]) in (0..).zip(counts).filter(|&(_, [objects, _])| objects > 0) {
            let block =
                Some(records.at(place as usize).task()).filter(|&block| block < grid.count()).ok_or_else(damaged)?;
            blocks.places.push(BlockPlace { block, record: place });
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
        self.places[place].block
    }

    pub fn find(&self, block: u64) -> Option<usize> {
        self.places.binary_search_by_key(&block, |place| place.block).ok()
    }

    /// A block's record. Every step reads through here, so this is where a cancelled run stops.
    pub fn record(&self, place: usize) -> Result<BlockRecord<'a>> {
        self.monitor.check()?;
        BlockRecord::open(self.records.at(self.places[place].record as usize))
    }

    /// Cuts a list with an item for each linked object into each block's part.
    pub fn split<'b, T>(&self, mut list: &'b mut [T]) -> Vec<&'b mut [T]> {
        self.linked.windows(2).filter_map(|bounds| list.split_off_mut(..(bounds[1] - bounds[0]) as usize)).collect()
    }
}

struct MergeStage<'a> {
    pub spec: &'a MergeSpec,
    pub records: &'a Records,
    pub monitor: &'a Monitor,
    /// Where the table goes. Without a file, it is left in `in_memory`.
    pub ids_path: Option<PathBuf>,
    pub in_memory: Mutex<Option<RandomAccess>>,
}

/// Runs the merge, and opens the final ids.
pub(super) fn merge(spec: &MergeSpec, labels: &BlockLabels, engine: &Engine) -> Result<(MergeResult, FinalIds)> {
    let ids_path = engine.work().map(|work| spec.ids_path(work));
    let stage =
        MergeStage { spec, records: &labels.records, monitor: &engine.monitor, ids_path, in_memory: Mutex::default() };
    let job = merge_job(labels, engine)?;
    let records = engine.run_on(job.as_ref(), spec.blocks.pass.merge_name(), &Named::new(NAME, spec).0, &[0], &stage);
    let records = records.map_err(|cause| match cause.kind() {
        ErrorKind::Memory if job.is_some() => {
            error!(Memory, "{}", cause.to_string().replace("--memory", "--merge-memory"))
        }
        _ => cause,
    })?;
    let merged = MergeResult::read(records.at(0))?;
    let contents = match stage.ids_path {
        Some(path) => engine.patience().wait_for(&path).and_then(|()| RandomAccess::open(&path))?,
        None => stage.in_memory.into_inner().unwrap_or_else(PoisonError::into_inner).ok_or_else(damaged)?,
    };
    Ok((merged, FinalIds { shape: merged.shape, contents }))
}

/// The cluster, cut to one worker of the right size, if the merge is too large for a login node.
fn merge_job(labels: &BlockLabels, engine: &Engine) -> Result<Option<Cluster>> {
    let Some(cluster) = &engine.cluster else { return Ok(None) };
    let blocks = Blocks::new(&labels.spec, &labels.records, &engine.monitor)?;
    let in_strip = blocks.objects.iter().max().map_or(0, |&most| u64::from(most)) * cluster.resources.threads as u64;
    let bytes = blocks.linked_count() * bytes_per_linked(&labels.spec)
        + in_strip * numbering::BYTES_IN_STRIP
        + labels.records.count() as u64 * 2048;
    let is_large = bytes > LARGE_MERGE_BYTES.min(engine.resources.usable());
    let memory = engine.merge_memory.or(is_large.then(|| cluster.resources.memory.max(2 * bytes)));
    Ok(memory.map(|memory| Cluster {
        workers: 1,
        resources: Resources::or_detected(Some(cluster.resources.threads), Some(memory)),
        ..cluster.clone()
    }))
}

/// As in [`MergeResult`].
struct Counts {
    objects: u64,
    changes: u64,
}

impl MergeStage<'_> {
    /// Writes every block's final ids. Numbering may take `spare` bytes.
    fn assign_ids(&self, blocks: &Blocks, spare: u64, writer: &FinalIdWriter) -> Result<Counts> {
        let number = |joiner: Joiner| numbering::number(blocks, joiner.finish(), self.spec.sizes, spare, writer);
        Ok(match self.spec.blocks.grouping {
            Grouping::Connected(connectivity) => {
                Counts { objects: number(seams::join_equal_values(blocks, connectivity)?)?, changes: 0 }
            }
            Grouping::Tiles { tile, min_iou } => {
                let mut joiner = Joiner::new(blocks.linked_count())?;
                let changes = stitch::join(blocks, tile, min_iou, &mut joiner)?;
                Counts { objects: number(joiner)?, changes }
            }
            Grouping::Holes(dtypes) => Counts { objects: 0, changes: holes::fill(blocks, dtypes, writer)? },
        })
    }

    fn run(&self, memory: u64, record: &mut Vec<u8>) -> Result<()> {
        let blocks = Blocks::new(&self.spec.blocks, self.records, self.monitor)?;
        let linked = blocks.linked_count();
        let pieces = blocks.objects.iter().map(|&count| u64::from(count)).sum();
        if let Some(rehearsal) = &self.monitor.rehearsal {
            let whole = |bytes: u64| bytes as f64 * rehearsal.factor();
            rehearsal.require_memory(whole(linked * bytes_per_linked(&self.spec.blocks)));
        }
        let Some(spare) = memory.checked_sub(linked * bytes_per_linked(&self.spec.blocks)) else {
            let what = format!("merging {} objects on block faces", segtools_base::text::count(linked));
            return Err(Resources::shortfall(&what, linked * bytes_per_linked(&self.spec.blocks) - memory));
        };
        let file = self
            .ids_path
            .as_ref()
            .map(|path| PartialFile::create(path.parent().unwrap_or(path), path.clone()))
            .transpose()?;
        let contents = match file.as_ref().zip(self.ids_path.as_ref()) {
            Some((partial, path)) => RandomAccess::File(partial.file.try_clone().cannot("write", path)?, path.clone()),
            None => RandomAccess::in_memory(),
        };
        let counts = blocks.objects.iter().map(|&count| count.into());
        let is_wide = matches!(self.spec.blocks.grouping, Grouping::Holes([_, to]) if to.size() == 8);
        let writer = FinalIdWriter::new(contents, counts, if is_wide { u64::MAX } else { pieces });
        // Each thread holds a record or two, decoded. They get up to half of what is spare, and numbering the rest.
        let per_thread =
            DECODED_RECORD_FACTOR * self.records.iter().map(|record| record.size()).max().unwrap_or(0) + (1 << 20);
        let threads = rayon::current_num_threads().min((spare / 2 / per_thread) as usize).max(1);
        let assign_ids = || self.assign_ids(&blocks, spare - (threads as u64 - 1) * per_thread, &writer);
        let Counts { objects, changes } = match threads < rayon::current_num_threads() {
            true => Resources::pool(threads)?.install(assign_ids)?,
            false => assign_ids()?,
        };
        let FinalIdsShape { blocks, width, len } = writer.final_ids.shape;
        let digest = writer.final_ids.digest()?;
        [objects, changes, blocks, width, len, digest].into_iter().for_each(|field| record.fixed(field));
        match file {
            Some(file) => {
                // Closing is what sends a file to an NFS server.
                drop(writer);
                file.commit()?;
            }
            None => *self.in_memory.lock().unwrap_or_else(PoisonError::into_inner) = Some(writer.final_ids.contents),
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
            let merged = MergeResult::read(record)?;
            let final_ids = FinalIds { shape: merged.shape, contents: RandomAccess::open(path)? };
            if final_ids.contents.size()? != merged.shape.len || final_ids.digest()? != merged.digest {
                return Err(damaged());
            }
            let mut bytes = Vec::new();
            let mut ids = Vec::new();
            (0..merged.shape.blocks)
                .try_for_each(|place| final_ids.read(&final_ids.entry(place)?, &mut bytes, &mut ids))
        };
        Ok(self.ids_path.as_ref().is_some_and(|path| check(path).is_ok()))
    }
}
