//! The shape of a job's blocks, which its work folder keeps so that a rerun has the same.

use super::{Job, removal};
use crate::options::check_block_shape;
use crate::sources::runs::RunSource;
use crate::sources::shapes;
use crate::sources::voxels::Reading;
use crate::stages::components::{BlockLabels, Grouping, MergedLabels, Pass};
use crate::stages::{blocks, histogram};
use segtools_base::{ErrorKind, Result, bail, text};
use segtools_blockwise::{Engine, StageFolder, WorkFolder};
use segtools_grid::{Index, Space};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;

/// Blocks are not shrunk below this many voxels,
const LEAST_SHRUNK_VOXELS: u64 = 1 << 12;
/// or so far that their halo makes them this many times as large.
const MOST_HALO_FACTOR: u64 = 8;
/// With more blocks done, it is for the user to choose between more memory and beginning again.
const MOST_BLOCKS_REDONE: usize = 256;

/// What a stage gave, and the shape of its blocks.
pub(crate) struct InBlocks<T> {
    pub block: Index,
    pub result: T,
}

/// The next block to try, unless that would not be worth a task.
fn smaller_than(block: Index, source: &dyn RunSource) -> Option<Index> {
    let block = shapes::shrink(block, (shapes::voxels(block) / 4).max(1));
    let padded = Reading { halo: source.locality().halo, ..Reading::whole(block) }.shape(source.space());
    let voxels = shapes::voxels(block);
    (voxels >= LEAST_SHRUNK_VOXELS && shapes::voxels(padded) <= MOST_HALO_FACTOR * voxels).then_some(block)
}

/// The block shape that the marker keeps under a key, if it has a valid one.
fn noted_shape(folder: &WorkFolder, key: &str) -> Option<Index> {
    Index::deserialize(&folder.marker.job[key]).ok().filter(|shape| check_block_shape(*shape).is_ok())
}

/// The stages that have begun, but for those that count values: they have blocks of their own.
fn block_stages(work: Option<&Path>) -> Result<Vec<StageFolder>> {
    let mut stages = work.map(StageFolder::all).transpose()?.unwrap_or_default();
    stages.retain(|stage| !stage.name().starts_with(histogram::NAME));
    Ok(stages)
}

pub(super) fn has_done_blocks(work: Option<&Path>) -> Result<bool> {
    block_stages(work)?.iter().try_fold(false, |any, stage| Ok(any || stage.has_records()?))
}

impl Job<'_> {
    /// `--block-shape`, cut to a volume.
    pub fn given_block_shape(&self, space: &Space) -> Result<Option<Index>> {
        self.settings.work.given_block_shape(space)
    }

    /// The shape of the blocks: the work folder's if it has one, else the user's, else one from `choose`.
    pub fn block_shape(&mut self, space: &Space, choose: impl FnOnce(&Engine) -> Result<Index>) -> Result<Index> {
        let given = self.given_block_shape(space)?;
        let Some(folder) = &self.engine.folder else { return given.map_or_else(|| choose(&self.engine), Ok) };
        let noted = noted_shape(folder, "block_shape");
        let has_results = self.has_done_blocks()?;
        let shape = match (noted.filter(|_| has_results), given) {
            (Some(fixed), Some(given)) if fixed != given => bail!(
                Refused,
                "{} holds a run with --block-shape {}. Use that to resume it, or pass --restart to discard it",
                folder.path().display(),
                text::join(&fixed[3 - space.ndim()..], ",")
            ),
            (Some(shape), _) | (_, Some(shape)) => shape,
            (None, None) => choose(&self.engine)?,
        };
        if noted != Some(shape) {
            self.note_block_shape(shape, noted.is_some())?;
        }
        Ok(shape)
    }

    /// Runs the first stage over a source of runs, in blocks that hold whole `output_chunks` where that costs little.
    ///
    /// How much a block needs shows only once it is read. If one does not fit, and little work is lost by it, the
    /// stage begins again with smaller blocks. An earlier run's work is never given up for that.
    pub fn in_blocks<T>(
        &mut self,
        source: &dyn RunSource,
        output_chunks: Option<Index>,
        stage: impl Fn(Index, &mut Self) -> Result<T>,
    ) -> Result<InBlocks<T>> {
        let mut block = self.block_shape(source.space(), |engine| blocks::for_runs(source, output_chunks, engine))?;
        let is_resumed = self.has_done_blocks()?;
        let first_block = block;
        let is_ours_to_choose = self.settings.work.block_shape.is_empty() && !is_resumed;
        let mut first_shortfall = None;
        loop {
            let shortfall = match stage(block, self) {
                Err(cause) if cause.kind() == ErrorKind::Memory => first_shortfall.take().unwrap_or(cause),
                finished => return Ok(InBlocks { block, result: finished? }),
            };
            if !is_ours_to_choose || self.tasks_done()? > MOST_BLOCKS_REDONE {
                return Err(shortfall);
            }
            let Some(smaller) = smaller_than(block, source) else {
                // A rerun with the memory that is asked for is not to be left with the smallest blocks.
                self.note_block_shape(first_block, block != first_block)?;
                return Err(shortfall);
            };
            first_shortfall = Some(shortfall);
            block = smaller;
            self.note_block_shape(block, true)?;
        }
    }

    /// Runs a later stage, over a source on another grid, in blocks whose shape the work folder keeps under a name.
    /// If one does not fit, the stage begins again with smaller ones.
    pub fn in_blocks_of_its_own<T>(
        &mut self,
        name: &str,
        source: &dyn RunSource,
        stage: impl Fn(Index, &Self) -> Result<T>,
    ) -> Result<T> {
        self.in_later_blocks(name, source, |engine| blocks::for_runs(source, None, engine), stage)
    }

    /// The same over labels that an earlier stage has stored in blocks, which are tried first.
    pub fn in_blocks_of_labels<T>(
        &mut self,
        name: &str,
        labels: &MergedLabels,
        stage: impl Fn(Index, &Self) -> Result<T>,
    ) -> Result<T> {
        self.in_later_blocks(name, labels, |_| Ok(labels.block_shape()), stage)
    }

    fn in_later_blocks<T>(
        &mut self,
        name: &str,
        source: &dyn RunSource,
        choose: impl FnOnce(&Engine) -> Result<Index>,
        stage: impl Fn(Index, &Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(given) = self.given_block_shape(source.space())? {
            return stage(given, self);
        }
        let key = format!("block_shape_of_{name}");
        let noted = self.engine.folder.as_ref().and_then(|folder| noted_shape(folder, &key));
        let mut block = noted.map_or_else(|| choose(&self.engine), Ok)?;
        let first_block = block;
        let mut first_shortfall = None;
        loop {
            self.note_later_shape(&key, block)?;
            match (stage(block, self), smaller_than(block, source)) {
                (Err(cause), Some(smaller)) if cause.kind() == ErrorKind::Memory => {
                    first_shortfall.get_or_insert(cause);
                    block = smaller;
                }
                (Err(cause), None) if cause.kind() == ErrorKind::Memory => {
                    // With the memory that the first shortfall asks for, a rerun is to take the first blocks.
                    self.note_later_shape(&key, first_block)?;
                    return Err(first_shortfall.unwrap_or(cause));
                }
                (finished, _) => return finished,
            }
        }
    }

    fn note_later_shape(&mut self, key: &str, block: Index) -> Result<()> {
        let Some(folder) = &mut self.engine.folder else { return Ok(()) };
        folder.marker.job[key] = json!(block);
        folder.save()
    }

    /// [`Self::in_blocks`] for the stage that groups each block's runs.
    pub fn label_blocks(
        &mut self,
        source: &dyn RunSource,
        grouping: Grouping,
        output_chunks: Option<Index>,
    ) -> Result<BlockLabels> {
        let stage = |block, job: &mut Self| BlockLabels::compute(Pass::First, source, grouping, block, &job.engine);
        Ok(self.in_blocks(source, output_chunks, stage)?.result)
    }

    /// A choice that the blocks' results depend on, which the work folder keeps under a name. Work that began without
    /// one has the default.
    pub fn lasting_choice<T: Default + Serialize + DeserializeOwned>(&mut self, name: &str, fresh: T) -> Result<T> {
        let has_results = self.has_done_blocks()?;
        let Some(folder) = &mut self.engine.folder else { return Ok(fresh) };
        if has_results {
            return Ok(T::deserialize(&folder.marker.job[name]).unwrap_or_default());
        }
        folder.marker.job[name] = json!(fresh);
        folder.save().map(|()| fresh)
    }

    pub(super) fn has_done_blocks(&self) -> Result<bool> {
        has_done_blocks(self.engine.work())
    }

    fn tasks_done(&self) -> Result<usize> {
        let mut done = 0;
        for stage in block_stages(self.engine.work())? {
            done += stage.load()?.map_or(0, |stored| stored.records.count());
        }
        Ok(done)
    }

    /// Keeps the shape in the marker. The work that was done under an earlier one is discarded.
    fn note_block_shape(&mut self, shape: Index, had_another: bool) -> Result<()> {
        let engine = self.engine.detached();
        let Some(folder) = &mut self.engine.folder else { return Ok(()) };
        if had_another {
            removal::empty(folder, &engine)?;
        }
        folder.marker.job["block_shape"] = json!(shape);
        folder.save()
    }
}
