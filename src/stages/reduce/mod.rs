//! A reduction: adds up, for each key, the pieces that many blocks have of it. Keys may be ids, or pairs of them.
//!
//! Each block leaves a *list* of its pieces, sorted by key and cut into pages. The reduction takes one range of keys at
//! a time, a *batch*, from the pages that reach into it. Where those would be too many, because the lists are very
//! many or their keys are shuffled, groups of lists are first merged on disk, as often as it takes. So memory stays
//! within the limit for any number of blocks and any order of keys.

mod appendix;
mod batches;
pub(crate) mod groups;
mod lists;
mod numbers;
mod object_bytes;
mod shared;
mod sorter;
mod spread;

use batches::Cutter;
use lists::ListWriter;
use rayon::prelude::*;
use segtools_base::encoding::Take;
use segtools_base::{IoContext, Result};
use segtools_blockwise::{Engine, Monitor, RandomAccess, Records, Resources};
use segtools_grid::{Frame, Index};
use std::ops::Range;
use std::path::PathBuf;

pub(crate) use appendix::{Appended, Appendix};
pub(crate) use batches::Batch;
pub(crate) use lists::{List, write_pieces};
pub(crate) use numbers::{FrameNumbers, NumberLookup, NumberWriter, ObjectNumbers};
pub(crate) use object_bytes::{BytesLookup, BytesWriter, Checksums, ObjectBytes};
pub(crate) use shared::SharedBatches;
pub(crate) use sorter::Sorter;
pub(crate) use spread::{BatchStage, Step, sort_batch};

/// The most lists that are merged into one at a time. More would no longer be sorted in the CPU's cache.
const MOST_MERGED: u64 = 256;
/// There is memory for at least this many batches at once, whatever the threads, so that those change no result.
const LEAST_AT_ONCE: u64 = 4;

/// What a piece belongs to. Nothing is added up across frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<const N: usize> {
    pub frame: Frame,
    pub words: [u64; N],
}

/// How pieces add up. They come in the order of their lists, but may be grouped in any way.
pub(crate) trait Reduction: Sync {
    /// What is known of a key from some of its pieces.
    type State: Default;

    /// The pieces in a batch, where there is room. The default is enough for a Parquet row group.
    const USUAL_PIECES: u64 = 1 << 16;

    /// About the most bytes that an encoded piece or state takes. A larger one counts as several.
    fn encoded_bytes(&self) -> u64;

    /// Makes a state stand for no pieces.
    fn reset(&self, state: &mut Self::State);

    /// Adds a piece of the block that starts at `corner`.
    fn add_piece(&self, state: &mut Self::State, piece: Take, corner: Index) -> Result<()>;

    fn encode(&self, state: &Self::State, into: &mut Vec<u8>);

    /// Adds what [`Self::encode`] wrote.
    fn add_encoded(&self, state: &mut Self::State, encoded: Take) -> Result<()>;
}

/// What a reduction may use: memory, threads, and a folder for files that have no name and so need no cleanup.
#[derive(Clone)]
pub(crate) struct Scratch {
    pub resources: Resources,
    pub monitor: Monitor,
    pub folder: PathBuf,
}

impl Scratch {
    pub fn of(engine: &Engine) -> Self {
        Self { resources: engine.resources, monitor: engine.monitor.clone(), folder: engine.scratch_folder() }
    }

    /// What is left beside so many records, and some tables that are looked up.
    pub fn beside(records: usize, tables: &[&ObjectNumbers], engine: &Engine) -> Self {
        let of_tables = |threads| tables.iter().map(|table| table.bytes(threads)).sum::<u64>();
        let mut resources = engine.resources.without(records as u64 * Records::BYTES_PER_TASK / 2);
        // Each thread has lookups of its own.
        while resources.threads > 1 && of_tables(resources.threads) - of_tables(0) > resources.usable() / 4 {
            resources.threads /= 2;
        }
        let resources = resources.without(of_tables(resources.threads));
        Self { resources, ..Self::of(engine) }
    }

    pub fn file(&self) -> Result<RandomAccess> {
        let file = tempfile::tempfile_in(&self.folder).cannot("write a temporary file in", &self.folder)?;
        Ok(RandomAccess::File(file, self.folder.clone()))
    }

    /// Freed buffers of the stage before may still be resident, so only half is planned for.
    fn memory(&self) -> u64 {
        self.resources.usable() / 2
    }
}

/// Lists that are opened one by one, since there may be too many to hold.
pub(crate) trait Lists: Sync {
    fn count(&self) -> usize;

    fn open(&self, number: usize) -> Result<List<'_>>;
}

/// Lists in scratch files.
#[derive(Default)]
struct Spilled {
    files: Vec<RandomAccess>,
    lists: Vec<SpilledList>,
}

struct SpilledList {
    file: usize,
    bytes: Range<u64>,
}

impl Lists for Spilled {
    fn count(&self) -> usize {
        self.lists.len()
    }

    fn open(&self, number: usize) -> Result<List<'_>> {
        let list = &self.lists[number];
        Ok(List::spilled(&self.files[list.file], list.bytes.clone()))
    }
}

/// A piece, and its place in a sort.
fn bytes_per_piece<const N: usize>(reduction: &impl Reduction) -> u64 {
    reduction.encoded_bytes() + 16 * (N as u64 + 1)
}

/// Reduces lists whose keys have `N` words.
pub(crate) struct Reducer<'a, R, const N: usize> {
    pub reduction: &'a R,
    pub scratch: &'a Scratch,
    /// What the progress calls the last step.
    pub name: &'a str,
    /// What the caller takes for each key of a batch.
    pub bytes_per_key: u64,
}

impl<R: Reduction, const N: usize> Reducer<'_, R, N> {
    /// Has `map` work on several batches at once, and hands its results to `consume` in the order of the keys.
    pub fn run<T: Send>(
        &self,
        lists: &dyn Lists,
        map: impl Fn(Batch<R, N>) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let resources = self.scratch.resources;
        let per_piece = self.checked_bytes_per_piece()?;
        let room = self.room(per_piece);
        let mut merged: Option<Spilled> = None;
        loop {
            let lists = merged.as_ref().map_or(lists, |merged| merged);
            let Some(sizes) = self.try_cutting(lists, lists.count(), room)? else {
                merged = Some(self.merge_groups(lists)?);
                continue;
            };
            let at_once =
                (self.scratch.memory() / per_piece / sizes.heaviest.max(1)).clamp(1, 2 * resources.threads as u64);
            self.expect_memory(lists.count(), &sizes, per_piece);
            let progress = self.scratch.monitor.growing_stage(self.name, Some(sizes.count));
            let batches = Cutter::new(self.reduction, lists, 0..lists.count(), room)?;
            let consume = |mapped| consume(mapped).and_then(|()| progress.advance(1));
            return resources.map_in_order(batches, at_once as usize, |batch| map(batch?), consume);
        }
    }

    /// Visits each key with its state, in order and on this thread.
    pub fn for_each(self, lists: &dyn Lists, mut visit: impl FnMut(Key<N>, R::State) -> Result<()>) -> Result<()>
    where
        R::State: Copy + Send,
    {
        let gather = |batch: Batch<R, N>| {
            let mut gathered = Vec::with_capacity(batch.weight() as usize);
            batch.for_each(|key, &state| {
                gathered.push((key, state));
                Ok(())
            })?;
            Ok(gathered)
        };
        let bytes_per_key = self.bytes_per_key + size_of::<(Key<N>, R::State)>() as u64;
        let visit_all = |gathered: Vec<_>| gathered.into_iter().try_for_each(|(key, state)| visit(key, state));
        Self { bytes_per_key, ..self }.run(lists, gather, visit_all)
    }

    /// Tells a dry run how much more the batches would take with the lists of all blocks.
    fn expect_memory(&self, lists: usize, sampled: &BatchSizes, bytes_per_piece: u64) {
        let Some(rehearsal) = &self.scratch.monitor.rehearsal else { return };
        let factor = rehearsal.drawn_factor();
        let at_once = 2.0 * self.scratch.resources.threads as f64;
        let pieces = (sampled.count * sampled.heaviest) as f64;
        let held = |pieces: f64| pieces.min(at_once * R::USUAL_PIECES as f64);
        let of_batches = (held(pieces * factor) - held(pieces)) * bytes_per_piece as f64;
        // A page of every list may reach into each batch.
        let in_pages = (at_once * (lists * lists::PAGE_PIECES) as f64).min(pieces) * factor;
        let of_pages = in_pages * self.bytes_per_piece() as f64;
        rehearsal.expect_memory((of_batches + of_pages).min(self.scratch.memory() as f64));
    }

    fn bytes_per_piece(&self) -> u64 {
        bytes_per_piece::<N>(self.reduction)
    }

    /// The same with what the caller takes. Fails unless a small batch fits.
    fn checked_bytes_per_piece(&self) -> Result<u64> {
        let per_piece = self.bytes_per_piece() + self.bytes_per_key;
        self.scratch.resources.require("the table", 2048 * per_piece, "ask for fewer --properties")?;
        Ok(per_piece)
    }

    /// How many pieces a batch may add to those in the pages that reach into it, which may be as many again.
    fn room(&self, bytes_per_piece: u64) -> u64 {
        (self.scratch.memory() / bytes_per_piece / 2 / LEAST_AT_ONCE).max(256)
    }

    /// The sizes of the batches, unless one would be too large. No key is in more than `overlapping` lists.
    fn try_cutting(&self, lists: &dyn Lists, overlapping: usize, room: u64) -> Result<Option<BatchSizes>> {
        let is_sure_to_fit = overlapping as u64 <= batches::most_lists(room);
        if !is_sure_to_fit && lists.count() as u64 * batches::BYTES_PER_LIST > self.scratch.memory() / 4 {
            return Ok(None);
        }
        let mut sizes = BatchSizes::default();
        for batch in Cutter::<R, N>::new(self.reduction, lists, 0..lists.count(), room)? {
            self.scratch.monitor.check()?;
            sizes.count += 1;
            sizes.heaviest = sizes.heaviest.max(batch?.weight());
            // Two such batches still fit at once, which is quicker than merging first.
            if sizes.heaviest > LEAST_AT_ONCE * room && !is_sure_to_fit {
                return Ok(None);
            }
        }
        Ok(Some(sizes))
    }

    /// Merges neighbouring lists into fewer, in which each key is one piece.
    fn merge_groups(&self, lists: &dyn Lists) -> Result<Spilled> {
        let room = self.room(self.bytes_per_piece());
        let group_len = batches::most_lists(room).min(MOST_MERGED) as usize;
        let groups = lists.count().div_ceil(group_len);
        let lanes = self.scratch.resources.threads.min(LEAST_AT_ONCE as usize).min(groups);
        let progress = self.scratch.monitor.growing_stage("sort", Some(groups as u64));
        let files = (0..lanes).map(|_| self.scratch.file()).collect::<Result<Vec<_>>>()?;
        let merge_lane = |lane: usize| {
            let mut writer = ListWriter::<N>::default();
            let mut written = Vec::new();
            for group in groups * lane / lanes..groups * (lane + 1) / lanes {
                let members = group * group_len..lists.count().min((group + 1) * group_len);
                for batch in Cutter::new(self.reduction, lists, members, room)? {
                    batch?.for_each(|key, state| {
                        writer.push(&files[lane], key, |into| self.reduction.encode(state, into))
                    })?;
                    progress.advance(0)?;
                }
                written.push(SpilledList { file: lane, bytes: writer.end_list(&files[lane])? });
                progress.advance(1)?;
            }
            Ok(written)
        };
        let written = Resources::pool(lanes)?
            .install(|| (0..lanes).into_par_iter().map(merge_lane).collect::<Result<Vec<_>>>())?;
        Ok(Spilled { files, lists: written.into_iter().flatten().collect() })
    }
}

#[derive(Default)]
struct BatchSizes {
    count: u64,
    heaviest: u64,
}

#[cfg(test)]
mod tests {
    use super::*;
    use segtools_base::encoding::Put;
    use std::collections::BTreeMap;

    /// Lists each key's pieces, so that a lost, repeated or misplaced one shows.
    struct Gathering;

    impl Reduction for Gathering {
        type State = Vec<u64>;

        fn encoded_bytes(&self) -> u64 {
            64
        }

        fn reset(&self, state: &mut Vec<u64>) {
            state.clear();
        }

        fn add_piece(&self, _: &mut Vec<u64>, _: Take, _: Index) -> Result<()> {
            unreachable!("the lists of this test are spilled")
        }

        fn encode(&self, state: &Vec<u64>, into: &mut Vec<u8>) {
            into.varint(state.len() as u64);
            state.iter().for_each(|&piece| into.varint(piece));
        }

        fn add_encoded(&self, state: &mut Vec<u64>, mut encoded: Take) -> Result<()> {
            (0..encoded.varint()?).try_for_each(|_| encoded.varint().map(|piece| state.push(piece)))
        }
    }

    pub fn scratch(memory: u64) -> Scratch {
        Scratch::of(&Engine::new(Resources::or_detected(Some(2), Some(memory)), Monitor::new(None)))
    }

    #[test]
    fn every_key_gets_its_pieces_in_order_in_batches_that_fit() {
        let mut random = fastrand::Rng::with_seed(1);
        let scratch = scratch(16 << 20);
        for (count, most_pieces, span) in
            [(0, 1, 1), (3, 2000, 5000), (60, 900, u64::MAX), (3000, 4, 3), (700, 40, 500)]
        {
            let mut lists = Spilled { files: vec![scratch.file().unwrap()], lists: Vec::new() };
            let mut writer = ListWriter::default();
            let mut expected = BTreeMap::<Key<2>, Vec<u64>>::new();
            for list in 0..count {
                let len = random.usize(0..most_pieces);
                let key = |_| Key { frame: [random.u64(0..2), 0], words: [random.u64(0..span), random.u64(0..2)] };
                for key in std::collections::BTreeSet::from_iter((0..len).map(key)) {
                    writer.push(&lists.files[0], key, |into| Gathering.encode(&vec![list], into)).unwrap();
                    expected.entry(key).or_default().push(list);
                }
                lists.lists.push(SpilledList { file: 0, bytes: writer.end_list(&lists.files[0]).unwrap() });
            }
            let reducer = Reducer { reduction: &Gathering, scratch: &scratch, name: "test", bytes_per_key: 0 };
            let gather = |batch: Batch<Gathering, 2>| {
                assert!(batch.weight() * reducer.bytes_per_piece() <= scratch.memory());
                let mut keys = Vec::new();
                batch.for_each(|key, state| {
                    keys.push((key, state.clone()));
                    Ok(())
                })?;
                Ok(keys)
            };
            let mut found = Vec::new();
            let keep = |keys| {
                found.extend(keys);
                Ok(())
            };
            reducer.run(&lists, gather, keep).unwrap();
            assert!(found == Vec::from_iter(expected), "{count} lists");
        }
    }
}
