//! Cutting sorted lists into ranges of keys, and adding up the pieces in one.

use super::lists::{List, PAGE_PIECES, Page, take_piece};
use super::{Key, Lists, Reduction};
use segtools_base::Result;
use segtools_base::encoding::Take;
use segtools_base::words::order;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// Keeping track of a page takes as much memory as this many pieces.
const PAGE_WEIGHT: u64 = 2;
/// What a cutter takes for each list.
pub(super) const BYTES_PER_LIST: u64 = 1280;

/// So few lists give batches of at most about twice the `room`, whatever their keys: each list has one page that
/// reaches into a batch, and one that starts with the batch's first key.
pub(super) fn most_lists(room: u64) -> u64 {
    (room / 2 / (PAGE_PIECES as u64 + PAGE_WEIGHT)).max(2)
}

#[derive(Clone)]
pub(super) struct ListedPage<'a, const N: usize> {
    pub list: usize,
    pub page: Page<'a, N>,
}

impl<const N: usize> ListedPage<'_, N> {
    fn weight(&self, reduction: &impl Reduction) -> u64 {
        let Page { pieces, bytes, .. } = &self.page;
        u64::from(*pieces).max((bytes.end - bytes.start) / reduction.encoded_bytes()) + PAGE_WEIGHT
    }
}

/// Walks the pages of several lists in the order of their first keys, and makes batches of them.
pub(super) struct Cutter<'a, R, const N: usize> {
    reduction: &'a R,
    lists: Vec<List<'a>>,
    next_pages: Vec<Option<Page<'a, N>>>,
    /// The first key of each list's next page, with the list's number.
    upcoming: BinaryHeap<Reverse<(Key<N>, usize)>>,
    /// The pages that reach beyond the last batch.
    open: Vec<ListedPage<'a, N>>,
    room: u64,
}

impl<'a, R: Reduction, const N: usize> Cutter<'a, R, N> {
    pub fn new(reduction: &'a R, lists: &'a dyn Lists, members: Range<usize>, room: u64) -> Result<Self> {
        let mut cutter = Self {
            reduction,
            next_pages: vec![None; members.len()],
            lists: members.map(|number| lists.open(number)).collect::<Result<_>>()?,
            upcoming: BinaryHeap::new(),
            open: Vec::new(),
            room,
        };
        (0..cutter.lists.len()).try_for_each(|list| cutter.advance(list).map(drop))?;
        Ok(cutter)
    }

    /// Takes a list's next page, and looks at the one after it.
    fn advance(&mut self, list: usize) -> Result<Option<Page<'a, N>>> {
        let after = self.lists[list].next_page()?;
        self.upcoming.extend(after.as_ref().map(|page| Reverse((page.first, list))));
        Ok(std::mem::replace(&mut self.next_pages[list], after))
    }

    fn next_key(&self) -> Option<Key<N>> {
        self.upcoming.peek().map(|&Reverse((key, _))| key)
    }

    fn cut(&mut self, start: Key<N>) -> Result<Batch<'a, R, N>> {
        let mut pages = std::mem::take(&mut self.open);
        // Open pages are read again, so where they are many, batches grow.
        let of_open = pages.iter().map(|listed| listed.weight(self.reduction)).sum();
        let mut room = R::USUAL_PIECES.max(of_open).min(self.room);
        while (room > 0 || self.next_key() == Some(start))
            && let Some(Reverse((_, list))) = self.upcoming.pop()
            && let Some(page) = self.advance(list)?
        {
            let listed = ListedPage { list, page };
            room = room.saturating_sub(listed.weight(self.reduction));
            pages.push(listed);
        }
        let end = self.next_key();
        self.open = pages.iter().filter(|listed| end.is_some_and(|end| listed.page.last >= end)).cloned().collect();
        Ok(Batch { reduction: self.reduction, start, end, pages })
    }
}

impl<'a, R: Reduction, const N: usize> Iterator for Cutter<'a, R, N> {
    type Item = Result<Batch<'a, R, N>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_key().map(|start| self.cut(start))
    }
}

/// The keys from `start` up to `end`, and the pages that may have pieces of them.
pub(crate) struct Batch<'a, R, const N: usize> {
    pub(super) reduction: &'a R,
    pub(super) start: Key<N>,
    pub(super) end: Option<Key<N>>,
    pub(super) pages: Vec<ListedPage<'a, N>>,
}

#[derive(Clone, Copy)]
struct Piece<const N: usize> {
    key: [u64; N],
    /// The place of its page among those of its frame.
    page: u32,
    /// Where it starts in [`Pieces::bytes`].
    at: u32,
}

/// A batch's pieces in one frame.
#[derive(Default)]
struct Pieces<const N: usize> {
    list: Vec<Piece<N>>,
    bytes: Vec<u8>,
    page_bytes: Vec<u8>,
}

impl<const N: usize> Pieces<N> {
    /// Sorts by key, and keeps the order of equal ones.
    fn sort(&mut self) {
        let words = || self.list.iter().map(|piece| piece.key[0]);
        let least = words().min().unwrap_or(0);
        let span = words().max().unwrap_or(0) - least;
        if N > 1 || span >= self.list.len() as u64 {
            return self.list.sort_by(|a, b| order(&a.key, &b.key));
        }
        // Ids that follow one another are counted into their places.
        let mut next_places = vec![0_u32; span as usize + 1];
        words().for_each(|word| next_places[(word - least) as usize] += 1);
        let mut place = 0;
        for next in &mut next_places {
            place += std::mem::replace(next, place);
        }
        for piece in self.list.clone() {
            let next = &mut next_places[(piece.key[0] - least) as usize];
            self.list[*next as usize] = piece;
            *next += 1;
        }
    }
}

impl<R: Reduction, const N: usize> Batch<'_, R, N> {
    /// An upper bound on its pieces, and so on its keys.
    pub fn weight(&self) -> u64 {
        self.pages.iter().map(|listed| listed.weight(self.reduction)).sum()
    }

    /// Adds up each key's pieces, and visits the keys in order.
    pub fn for_each(mut self, mut visit: impl FnMut(Key<N>, &R::State) -> Result<()>) -> Result<()> {
        // A list's pages together form one ascending stretch, so the stable sort of the pieces has few to merge.
        self.pages.sort_by_key(|listed| (listed.page.first.frame, listed.list));
        let mut pieces = Pieces::default();
        let mut state = R::State::default();
        for pages in self.pages.chunk_by(|a, b| a.page.first.frame == b.page.first.frame) {
            self.read_pieces(pages, &mut pieces)?;
            pieces.sort();
            for same_key in pieces.list.chunk_by(|a, b| order(&a.key, &b.key).is_eq()) {
                self.reduction.reset(&mut state);
                for piece in same_key {
                    let bytes = Take(&pieces.bytes[piece.at as usize..]);
                    match pages[piece.page as usize].page.corner {
                        Some(corner) => self.reduction.add_piece(&mut state, bytes, corner)?,
                        None => self.reduction.add_encoded(&mut state, bytes)?,
                    }
                }
                visit(Key { frame: pages[0].page.first.frame, words: same_key[0].key }, &state)?;
            }
        }
        Ok(())
    }

    /// Replaces `pieces` by those of some pages that lie in the batch.
    fn read_pieces(&self, pages: &[ListedPage<N>], pieces: &mut Pieces<N>) -> Result<()> {
        let Pieces { list, bytes, page_bytes } = pieces;
        list.clear();
        list.reserve(pages.iter().map(|listed| listed.page.pieces as usize).sum());
        bytes.clear();
        for (number, ListedPage { page, .. }) in (0..).zip(pages) {
            page.read(page_bytes)?;
            let is_inside = |key: Key<N>| key >= self.start && self.end.is_none_or(|end| key < end);
            let is_all_inside = is_inside(page.first) && is_inside(page.last);
            let mut rest = Take(page_bytes);
            let mut key = page.first;
            // The pieces that are inside follow one another, and are copied together.
            let mut kept = page_bytes.len()..0;
            while !rest.0.is_empty() {
                let len = take_piece(&mut rest, &mut key.words)?.len();
                if is_all_inside || is_inside(key) {
                    let end = page_bytes.len() - rest.0.len();
                    kept = kept.start.min(end - len)..end;
                    list.push(Piece {
                        key: key.words,
                        page: number,
                        at: (bytes.len() + end - len - kept.start) as u32,
                    });
                }
            }
            bytes.extend_from_slice(page_bytes.get(kept).unwrap_or_default());
        }
        Ok(())
    }
}
