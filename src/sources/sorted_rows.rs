//! A sorted list of rows of numbers that stays in a file, for lists of ids of any length.

use segtools_base::Result;
use segtools_base::encoding::{checksum, damaged, mix};
use segtools_base::words::order;
use segtools_blockwise::RandomAccess;
use std::ops::Range;

/// The rows that are read at a time.
const PAGE_ROWS: usize = 256;
/// The rows that are read for one that lies far from the last.
const GLANCE_ROWS: usize = 16;

/// Ascending rows of `N` numbers, which are found by their first ones.
pub(crate) struct SortedRows<const N: usize> {
    contents: RandomAccess,
    len: u64,
    /// Each page's last row.
    page_ends: Vec<[u64; N]>,
    checksum: u64,
}

impl<const N: usize> SortedRows<N> {
    const ROW_BYTES: u64 = 8 * N as u64;

    fn empty(contents: RandomAccess) -> Self {
        Self { contents, len: 0, page_ends: Vec::new(), checksum: 0 }
    }

    /// Opens what a [`RowWriter`] wrote. Fails unless it has the checksum.
    pub fn open(contents: RandomAccess, expected: u64) -> Result<Self> {
        let len = contents.size()? / Self::ROW_BYTES;
        let mut rows = Self::empty(contents);
        let mut page = Vec::new();
        while rows.len < len {
            page.resize((len - rows.len).min(PAGE_ROWS as u64) as usize, [0; N]);
            rows.contents.read(rows.len * Self::ROW_BYTES, bytemuck::cast_slice_mut(&mut page))?;
            rows.count_page(&page);
        }
        if rows.checksum == expected { Ok(rows) } else { Err(damaged()) }
    }

    fn count_page(&mut self, page: &[[u64; N]]) {
        self.len += page.len() as u64;
        self.page_ends.extend(page.last());
        self.checksum = mix([self.checksum, checksum(bytemuck::cast_slice(page))]);
    }

    /// Lets other machines see the rows.
    pub fn sync(&self) -> Result<()> {
        self.contents.sync()
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> u64 {
        Self::ROW_BYTES * self.page_ends.capacity() as u64
    }

    /// One thread's way to the rows, which keeps up to `pages` pages: a power of two.
    pub fn finder(&self, pages: usize) -> Finder<'_, N> {
        Finder { rows: self, pages: vec![Page::default(); pages], last_found: 0 }
    }

    /// Visits the rows at some places.
    pub fn for_each(&self, places: Range<u64>, mut visit: impl FnMut([u64; N]) -> Result<()>) -> Result<()> {
        let mut finder = self.finder(1);
        places.into_iter().try_for_each(|place| visit(finder.row(place)?))
    }

    /// The memory of a finder.
    pub const fn finder_bytes(pages: usize) -> u64 {
        (pages * PAGE_ROWS) as u64 * Self::ROW_BYTES
    }
}

#[derive(Clone, Default)]
struct Page<const N: usize> {
    number: Option<usize>,
    rows: Vec<[u64; N]>,
}

pub(crate) struct Finder<'a, const N: usize> {
    rows: &'a SortedRows<N>,
    /// A page can only be in the slot of its number, modulo their count.
    pages: Vec<Page<N>>,
    last_found: u64,
}

impl<const N: usize> Finder<'_, N> {
    #[inline]
    fn page(&mut self, number: usize) -> Result<&[[u64; N]]> {
        let slot = number & (self.pages.len() - 1);
        if self.pages[slot].number != Some(number) {
            self.load(number, slot)?;
        }
        Ok(&self.pages[slot].rows)
    }

    #[cold]
    fn load(&mut self, number: usize, slot: usize) -> Result<()> {
        let page = &mut self.pages[slot];
        let first = (number * PAGE_ROWS) as u64;
        page.rows.resize((self.rows.len - first).min(PAGE_ROWS as u64) as usize, [0; N]);
        self.rows.contents.read(first * SortedRows::<N>::ROW_BYTES, bytemuck::cast_slice_mut(&mut page.rows))?;
        page.number = Some(number);
        Ok(())
    }

    /// The row at a place.
    #[inline]
    pub fn row(&mut self, place: u64) -> Result<[u64; N]> {
        Ok(self.page(place as usize / PAGE_ROWS)?[place as usize % PAGE_ROWS])
    }

    /// The place of the first row that starts with `start`, which is not empty.
    #[inline]
    pub fn find<const M: usize>(&mut self, start: &[u64; M]) -> Result<Option<u64>> {
        Ok(self.find_row(start)?.map(|_| self.last_found))
    }

    /// That row itself.
    #[inline]
    pub fn find_row<const M: usize>(&mut self, start: &[u64; M]) -> Result<Option<[u64; N]>> {
        let is_before = |row: &[u64; N]| order(row, start).is_lt();
        // Rows are mostly sought in order, so the search begins where the last one ended.
        let ends = &self.rows.page_ends;
        let last_page = self.last_found as usize / PAGE_ROWS;
        let number = partition_near(ends, last_page, is_before);
        if number == ends.len() {
            return Ok(None);
        }
        let is_far = number.abs_diff(last_page) > self.pages.len();
        let row = match if is_far { self.glance(number, start)? } else { None } {
            Some(row) => row,
            None => {
                let hint = (self.last_found as usize).saturating_sub(number * PAGE_ROWS);
                let page = self.page(number)?;
                let place = partition_near(page, hint, is_before);
                let row = page[place];
                self.last_found = (number * PAGE_ROWS + place) as u64;
                row
            }
        };
        Ok(order(&row, start).is_eq().then_some(row))
    }

    /// The first row from `start` on, if it is near where an even spread over its page would put it. Reading whole
    /// pages for shuffled ids would take several times as long.
    #[inline(never)]
    fn glance<const M: usize>(&mut self, number: usize, start: &[u64; M]) -> Result<Option<[u64; N]>> {
        let ends = &self.rows.page_ends;
        let is_kept = self.pages[number & (self.pages.len() - 1)].number == Some(number);
        if is_kept || number == 0 || number + 1 == ends.len() {
            return Ok(None);
        }
        let [before, end] = [ends[number - 1], ends[number]];
        let Some(word) = (0..M).find(|&word| before[word] != end[word]) else { return Ok(None) };
        let part = (start[word] - before[word]) as f64 / (end[word] - before[word]) as f64;
        let first = number * PAGE_ROWS + (part * PAGE_ROWS as f64) as usize - GLANCE_ROWS / 2;
        let first = first.min(self.rows.len as usize - GLANCE_ROWS);
        let mut rows = [[0; N]; GLANCE_ROWS];
        self.rows.contents.read(first as u64 * SortedRows::<N>::ROW_BYTES, bytemuck::cast_slice_mut(&mut rows))?;
        let place = rows.partition_point(|row| order(row, start).is_lt());
        self.last_found = (first + place) as u64;
        Ok(rows.get(place).copied().filter(|_| place > 0))
    }
}

/// The number of items that are before some other, which is quickly found if it is `hint` or the next.
#[inline]
fn partition_near<T>(items: &[T], hint: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let has_before = |place: usize| items.get(place).is_some_and(&is_before);
    if has_before(hint) {
        if !has_before(hint + 1) {
            return hint + 1;
        }
    } else if hint == 0 || has_before(hint - 1) {
        return hint;
    }
    items.partition_point(is_before)
}

/// Stores rows that come in ascending order.
pub(crate) struct RowWriter<const N: usize> {
    rows: SortedRows<N>,
    page: Vec<[u64; N]>,
}

impl<const N: usize> RowWriter<N> {
    pub fn new(contents: RandomAccess) -> Self {
        Self { rows: SortedRows::empty(contents), page: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, row: [u64; N]) -> Result<()> {
        self.page.push(row);
        if self.page.len() == PAGE_ROWS { self.write_page() } else { Ok(()) }
    }

    pub fn last(&self) -> Option<&[u64; N]> {
        self.page.last().or(self.rows.page_ends.last())
    }

    fn write_page(&mut self) -> Result<()> {
        self.rows.contents.write(self.rows.len * SortedRows::<N>::ROW_BYTES, bytemuck::cast_slice(&self.page))?;
        self.rows.count_page(&self.page);
        self.page.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<SortedRows<N>> {
        if !self.page.is_empty() {
            self.write_page()?;
        }
        self.rows.page_ends.shrink_to_fit();
        Ok(self.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn rows_are_found_as_a_scan_finds_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, firsts) in [(0, 5), (1, 5), (256, 1000), (3000, 4), (3000, 5000), (9000, 60)] {
            let all = BTreeSet::from_iter((0..count).map(|_| [random.u64(1..firsts), random.u64(0..2000)]));
            let mut writer = RowWriter::new(RandomAccess::in_memory());
            all.iter().for_each(|&row| writer.push(row).unwrap());
            let written = writer.finish().unwrap();
            let rows = SortedRows::<2>::open(written.contents, written.checksum).unwrap();
            let mut finder = rows.finder(2);
            for _ in 0..500 {
                let wanted = [random.u64(0..=firsts), random.u64(0..2000)];
                let place_of =
                    |start: &[u64]| all.iter().position(|row| row.starts_with(start)).map(|place| place as u64);
                assert_eq!(finder.find(&[wanted[0]]).unwrap(), place_of(&wanted[..1]));
                assert_eq!(finder.find(&wanted).unwrap(), place_of(&wanted));
            }
        }
    }
}
