//! A reduction on a cluster's workers. The driver reads only the lists' directories, and cuts the batches.
//!
//! Each batch is a task. Where groups of lists have to be merged first, that is a stage of such tasks too, whose
//! records are the next lists.

use super::batches::{self, Batch, Cutter};
use super::lists::{List, ListWriter};
use super::shared::{BatchWriter, SharedBatches};
use super::{Lists, MOST_MERGED, Reducer, Reduction};
use crate::sources::rebuild::to_json;
use segtools_base::Result;
use segtools_blockwise::{Needs, Patience, RandomAccess, Records, Stage, Worker};
use segtools_system::process::allow_many_open_files;
use serde_json::Value;
use std::path::Path;

/// What a stage does with its batches.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// It has [`sort_batch`] make the records. Rounds count from 1.
    Sort { round: usize },
    /// It makes the result.
    Last,
}

impl Lists for Records {
    fn count(&self) -> usize {
        Records::count(self)
    }

    fn open(&self, number: usize) -> Result<List<'_>> {
        Ok(List::sorted(self.at(number)))
    }
}

impl<R: Reduction, const N: usize> Reducer<'_, R, N> {
    /// Has `run` do one stage after another, and returns the last one's records, in the order of the keys. The scratch
    /// must have a worker's resources. `folder` is for files that workers read.
    pub fn spread(
        &self,
        lists: &dyn Lists,
        folder: &Path,
        mut run: impl FnMut(Step, &SharedBatches) -> Result<Records>,
    ) -> Result<Records> {
        let room = self.room(self.checked_bytes_per_piece()?);
        let group_len = batches::most_lists(room).min(MOST_MERGED) as usize;
        let mut sorted: Option<Records> = None;
        // The bounds of the *chains*: lists that follow one another in their keys, and so count as one.
        let mut chains = Vec::from_iter(0..=lists.count());
        let mut round = 0;
        loop {
            let lists = sorted.as_ref().map_or(lists, |sorted| sorted);
            let progress = self.scratch.monitor.stage("cut", None);
            let is_last = self.try_cutting(lists, chains.len() - 1, room)?.is_some();
            let mut groups = Vec::from_iter(chains.into_iter().step_by(if is_last { usize::MAX } else { group_len }));
            groups.push(lists.count());
            groups.dedup();

            let mut writer = BatchWriter::new(folder)?;
            chains = vec![0];
            for bounds in groups.windows(2) {
                for batch in Cutter::<R, N>::new(self.reduction, lists, bounds[0]..bounds[1], room)? {
                    writer.add(&batch?.counting_lists_from(bounds[0]))?;
                    progress.advance(1)?;
                }
                chains.push(writer.count());
            }
            chains.dedup();
            drop(progress);
            if is_last {
                return run(Step::Last, &writer.finish()?);
            }
            round += 1;
            sorted = Some(run(Step::Sort { round }, &writer.finish()?)?);
        }
    }
}

impl<R, const N: usize> Batch<'_, R, N> {
    /// The same with the lists' numbers among all, of which those of its group begin at `first`.
    fn counting_lists_from(mut self, first: usize) -> Self {
        self.pages.iter_mut().for_each(|listed| listed.list += first);
        self
    }
}

/// Makes a record that is a list with one piece for each of a batch's keys.
pub(crate) fn sort_batch<R: Reduction, const N: usize>(batch: Batch<R, N>, record: &mut Vec<u8>) -> Result<()> {
    let reduction = batch.reduction;
    let list = RandomAccess::in_memory();
    let mut writer = ListWriter::<N>::default();
    batch.for_each(|key, state| writer.push(&list, key, |into| reduction.encode(state, into)))?;
    record.resize(writer.end_list(&list)?.end as usize, 0);
    list.read(0, record)
}

/// The stage whose tasks are batches.
pub(crate) struct BatchStage<'a, R, const N: usize> {
    pub reduction: &'a R,
    pub batches: &'a SharedBatches,
    pub patience: Patience,
    /// What `make_record` takes for each key.
    pub bytes_per_key: u64,
    pub make_record: &'a RecordMaker<'a, R, N>,
}

type RecordMaker<'a, R, const N: usize> = dyn Fn(Batch<R, N>, &mut Vec<u8>) -> Result<()> + Sync + 'a;

impl<R: Reduction, const N: usize> Stage for BatchStage<'_, R, N> {
    fn needs(&self) -> Needs {
        let per_piece = super::bytes_per_piece::<N>(self.reduction) + self.bytes_per_key;
        // The record is one more copy.
        Needs { per_task: self.batches.heaviest * per_piece / 2 * 3, ..Needs::default() }
    }

    fn worker(&self, _: u64) -> Result<Worker<'_>> {
        // A batch may have pages in the records of every worker.
        allow_many_open_files();
        Ok(Box::new(|task, outcome| {
            let make_record = |batch: Batch<R, N>| (self.make_record)(batch, &mut outcome.record);
            self.batches.visit(task, self.reduction, &self.patience, make_record)
        }))
    }

    fn briefing(&self) -> Value {
        to_json(self.batches)
    }
}
