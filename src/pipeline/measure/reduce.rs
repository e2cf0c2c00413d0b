//! Adds the blocks' pieces up to objects, one range of ids at a time, so that they are never all in memory.

use super::{HEADER_BYTES, Measured, read_section};
use segtools_base::Result;
use segtools_base::encoding::{Take, damaged};
use segtools_blockwise::{Engine, Record};
use segtools_grid::{Frame, Index};
use segtools_kernels::measure::Totals;
use std::ops::Range;

/// A batch of this many pieces is large enough for a Parquet row group.
const BATCH_PIECES: u64 = 1 << 16;

/// A frame, and an id in the form that sorts.
pub(crate) type ObjectKey = (Frame, u64);

struct Page<'a> {
    record: Record<'a>,
    first: ObjectKey,
    last: u64,
    bytes: Range<u32>,
    pieces: u32,
}

/// The objects from `start` up to `end`, and the pages that may have pieces of them.
struct Batch<'a> {
    start: ObjectKey,
    end: Option<ObjectKey>,
    pages: Vec<&'a Page<'a>>,
}

/// Receives a batch's objects in order, and makes something of them.
pub(crate) trait Collector {
    type Output: Send;

    /// Says that at most this many objects follow.
    fn expect(&mut self, _objects: usize) {}

    fn add(&mut self, key: ObjectKey, totals: &Totals);

    fn finish(self) -> Result<Self::Output>;
}

impl Measured {
    /// Feeds each batch to a new collector, several at once, and hands their results to `consume` in order.
    /// A collector may take `bytes_per_object`.
    pub fn reduce<C: Collector>(
        &self,
        engine: &Engine,
        bytes_per_object: u64,
        collector: impl Fn() -> C + Sync,
        mut consume: impl FnMut(C::Output) -> Result<()>,
    ) -> Result<()> {
        let pages = self.pages()?;
        let resources = engine.resources.without((pages.len() * (size_of::<Page>() + 16)) as u64);
        // Freed buffers of the stage before may still be resident, so only half is planned for.
        let (memory, per_piece) =
            (resources.usable() / 2, bytes_per_object + 96 + 100 * self.spec.wanted.channels as u64);
        resources.require("the table", 2048 * per_piece, "ask for fewer --properties")?;
        // The batches, and so a Parquet file's row groups, do not depend on the threads.
        let batches = cut(&pages, (memory / per_piece / 4).max(256));
        let at_once = (2 * resources.threads).min((memory / per_piece / BATCH_PIECES).max(4) as usize);
        let progress = engine.monitor.stage("table", Some(batches.len() as u64));
        let collect = |batch: &Batch| self.collect(batch, collector());
        resources.map_in_order(&batches, at_once, collect, |output| consume(output).and_then(|()| progress.advance(1)))
    }

    fn pages(&self) -> Result<Vec<Page<'_>>> {
        let (mut pages, mut directory, grid) = (Vec::new(), Vec::new(), self.spec.grid());
        for record in self.blocks.iter().chain(self.seams.iter()) {
            read_section(record, 1, &mut directory)?;
            let (mut take, mut start, frame) = (Take(&directory), HEADER_BYTES as u32, grid.locate(record.task()).0);
            while !take.0.is_empty() {
                let (first, last, end, pieces) =
                    (take.fixed()?, take.fixed()?, take.fixed()? as u32, take.fixed()? as u32);
                pages.push(Page {
                    record,
                    first: (frame, first),
                    last,
                    bytes: std::mem::replace(&mut start, end)..end,
                    pieces,
                });
            }
        }
        pages.sort_by_key(|page| page.first);
        Ok(pages)
    }

    fn collect<C: Collector>(&self, batch: &Batch, mut collector: C) -> Result<C::Output> {
        let (grid, wanted) = (self.spec.grid(), self.spec.wanted);
        let (mut page_bytes, mut bytes, mut totals) = (Vec::new(), Vec::new(), Totals::default());
        let mut pages = batch.pages.clone();
        // A block's pages together form one ascending stretch, so the stable sort below has few to merge.
        pages.sort_by_key(|page| page.record.task());
        let corners: Vec<Index> = pages.iter().map(|page| grid.region(page.record.task()).start).collect();
        let mut numbered = (0_u32..).zip(&pages);
        for frame_pages in pages.chunk_by(|a, b| a.first.0 == b.first.0) {
            let (frame, listed) = (frame_pages[0].first.0, frame_pages.iter().map(|page| u64::from(page.pieces)).sum());
            // Each piece's id, page, and place in `bytes`.
            let mut pieces: Vec<(u64, u32, u32)> = Vec::with_capacity((2 * BATCH_PIECES).min(listed) as usize);
            bytes.clear();
            for (number, page) in numbered.by_ref().take(frame_pages.len()) {
                page.record.read(page.bytes.start.into()..page.bytes.end.into(), &mut page_bytes)?;
                let (mut take, mut key, mut kept) = (Take(&page_bytes), page.first.1, page_bytes.len()..0);
                while !take.0.is_empty() {
                    key = key.checked_add(take.varint()?).ok_or_else(damaged)?;
                    let len = take.below(1 << 32)? as usize;
                    let at = page_bytes.len() - take.0.len();
                    take.bytes(len)?;
                    if (frame, key) >= batch.start && batch.end.is_none_or(|end| (frame, key) < end) {
                        kept = kept.start.min(at)..at + len;
                        pieces.push((key, number, (bytes.len() + at - kept.start) as u32));
                    }
                }
                bytes.extend_from_slice(page_bytes.get(kept).unwrap_or_default());
            }
            pieces.sort_by_key(|piece| piece.0);
            collector.expect(pieces.len());
            for object in pieces.chunk_by(|a, b| a.0 == b.0) {
                totals.reset(wanted);
                for &(_, page, at) in object {
                    totals.add_piece(Take(&bytes[at as usize..]), corners[page as usize], wanted)?;
                }
                if totals.voxels == 0 {
                    return Err(damaged());
                }
                collector.add((frame, object[0].0), &totals);
            }
        }
        collector.finish()
    }
}

/// Cuts sorted pages into batches of about [`BATCH_PIECES`] pieces, and at most about `most`.
fn cut<'a>(pages: &'a [Page<'a>], most: u64) -> Vec<Batch<'a>> {
    let mut batches: Vec<Batch> = Vec::new();
    let mut room = 0;
    for page in pages {
        if room == 0 && batches.last().is_none_or(|batch| batch.start < page.first) {
            let open = batches.last().into_iter().flat_map(|batch| &batch.pages);
            let open: Vec<_> = open.copied().filter(|earlier| (earlier.first.0, earlier.last) >= page.first).collect();
            // Pages that reach into the next batch are read again, so where they are many, batches grow.
            room = BATCH_PIECES.max(open.iter().map(|page| u64::from(page.pieces)).sum()).min(most);
            batches.last_mut().into_iter().for_each(|batch| batch.end = Some(page.first));
            batches.push(Batch { start: page.first, end: None, pages: open });
        }
        room = room.saturating_sub(page.pieces.into());
        batches.last_mut().into_iter().for_each(|batch| batch.pages.push(page));
    }
    batches
}
