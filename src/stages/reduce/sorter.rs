//! Sorting any number of rows within the memory limit: the reduction, for keys that have no state.

use super::lists::ListWriter;
use super::{Key, Reducer, Reduction, Scratch, Spilled, SpilledList};
use crate::sources::sorted_rows::{RowWriter, SortedRows};
use segtools_base::Result;
use segtools_base::encoding::Take;
use segtools_base::words::order;
use segtools_blockwise::RandomAccess;
use segtools_grid::Index;
use std::cmp::Ordering;

/// The most memory for rows that wait to be sorted, however much there is.
const MOST_WAITING_BYTES: u64 = 32 << 20;

struct KeysOnly;

impl Reduction for KeysOnly {
    type State = ();

    fn encoded_bytes(&self) -> u64 {
        32
    }

    fn reset(&self, (): &mut ()) {}

    fn add_piece(&self, (): &mut (), _: Take, _: Index) -> Result<()> {
        Ok(())
    }

    fn encode(&self, (): &(), _: &mut Vec<u8>) {}

    fn add_encoded(&self, (): &mut (), _: Take) -> Result<()> {
        Ok(())
    }
}

/// Takes rows of `N` numbers in any order, and gives them back ascending, each once.
pub(crate) struct Sorter<const N: usize> {
    scratch: Scratch,
    waiting: Vec<[u64; N]>,
    most_waiting: usize,
    /// Rows that came in order, as long as all have. They are kept as they are, since they need no merging.
    ascending: Option<RowWriter<N>>,
    spilled: Spilled,
    writer: ListWriter<N>,
}

impl<const N: usize> Sorter<N> {
    pub fn new(scratch: Scratch) -> Self {
        let bytes = (scratch.resources.usable() / 16).clamp(1 << 16, MOST_WAITING_BYTES);
        let most_waiting = bytes as usize / size_of::<[u64; N]>();
        Self {
            scratch,
            waiting: Vec::new(),
            most_waiting,
            ascending: None,
            spilled: Spilled::default(),
            writer: ListWriter::default(),
        }
    }

    #[inline]
    pub fn push(&mut self, row: [u64; N]) -> Result<()> {
        if let Some(ascending) = &mut self.ascending {
            match ascending.last().map(|last| order(&row, last)) {
                Some(Ordering::Less) => self.give_up_order()?,
                Some(Ordering::Equal) => return Ok(()),
                _ => return ascending.push(row),
            }
        }
        self.waiting.push(row);
        if self.waiting.len() == self.most_waiting { self.make_room() } else { Ok(()) }
    }

    fn make_room(&mut self) -> Result<()> {
        if !self.spilled.files.is_empty() || !self.waiting.is_sorted_by(|a, b| order(a, b).is_le()) {
            return self.spill();
        }
        self.ascending = Some(RowWriter::new(self.scratch.file()?));
        std::mem::take(&mut self.waiting).into_iter().try_for_each(|row| self.push(row))
    }

    /// Makes the rows that came in order the first of the lists that are merged.
    fn give_up_order(&mut self) -> Result<()> {
        let Some(rows) = self.ascending.take().map(RowWriter::finish).transpose()? else { return Ok(()) };
        let mut finder = rows.finder(1);
        self.write_list((0..rows.len()).map(|place| finder.row(place)))
    }

    fn sort_waiting(&mut self) {
        self.waiting.sort_unstable_by(order);
        self.waiting.dedup_by(|a, b| order(a, b).is_eq());
    }

    fn spill(&mut self) -> Result<()> {
        self.scratch.monitor.check()?;
        self.sort_waiting();
        let mut waiting = std::mem::take(&mut self.waiting);
        self.write_list(waiting.drain(..).map(Ok))?;
        self.waiting = waiting;
        Ok(())
    }

    fn write_list(&mut self, rows: impl Iterator<Item = Result<[u64; N]>>) -> Result<()> {
        if self.spilled.files.is_empty() {
            self.spilled.files.push(self.scratch.file()?);
        }
        let file = &self.spilled.files[0];
        for words in rows {
            self.writer.push(file, Key { frame: [0, 0], words: words? }, |_| ())?;
        }
        self.spilled.lists.push(SpilledList { file: 0, bytes: self.writer.end_list(file)? });
        Ok(())
    }

    /// A place for as many rows again: in memory if they are few.
    pub fn storage(&self) -> Result<RandomAccess> {
        let are_few = self.spilled.files.is_empty() && self.ascending.is_none();
        if are_few { Ok(RandomAccess::in_memory()) } else { self.scratch.file() }
    }

    pub fn for_each(mut self, mut visit: impl FnMut([u64; N]) -> Result<()>) -> Result<()> {
        if let Some(rows) = self.ascending.take().map(RowWriter::finish).transpose()? {
            return rows.for_each(0..rows.len(), visit);
        }
        if self.spilled.files.is_empty() {
            self.sort_waiting();
            return self.waiting.into_iter().try_for_each(visit);
        }
        self.spill()?;
        drop(self.waiting);
        let reducer = Reducer { reduction: &KeysOnly, scratch: &self.scratch, name: "sort", bytes_per_key: 0 };
        reducer.for_each(&self.spilled, |key, ()| visit(key.words))
    }

    pub fn into_rows(self) -> Result<SortedRows<N>> {
        let storage = self.storage()?;
        self.store(storage)
    }

    /// The same in a file even if they are few, for a caller that holds many such lists.
    pub fn into_rows_in_file(self) -> Result<SortedRows<N>> {
        let file = self.scratch.file()?;
        self.store(file)
    }

    fn store(self, storage: RandomAccess) -> Result<SortedRows<N>> {
        if let Some(ascending) = self.ascending {
            return ascending.finish();
        }
        let mut writer = RowWriter::new(storage);
        self.for_each(|row| writer.push(row))?;
        writer.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn rows_come_back_sorted_and_once_each() {
        let mut random = fastrand::Rng::with_seed(2);
        for (count, ordered) in [(0, 0), (100, 0), (150_000, 0), (150_000, 30_000), (30_000, 30_000)] {
            let mut rows = Vec::from_iter((0..count).map(|_| [random.u64(0..30_000) << 40, random.u64(0..4)]));
            rows[..ordered].sort_unstable();
            let mut sorter = Sorter::new(super::super::tests::scratch(16 << 20));
            rows.iter().for_each(|&row| sorter.push(row).unwrap());
            assert_eq!(sorter.spilled.lists.len() > 10, count - ordered > 100);
            let sorted = sorter.into_rows().unwrap();
            let mut finder = sorted.finder(1);
            assert!((0..sorted.len()).map(|place| finder.row(place).unwrap()).eq(BTreeSet::from_iter(rows)));
        }
    }
}
