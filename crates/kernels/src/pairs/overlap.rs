//! The voxels that the ids of two boxes share.

use super::TooManyPairs;
use crate::recent::Recent;
use rustc_hash::FxHashMap;
use segtools_base::words::order;
use segtools_grid::Runs;
use std::ops::Range;

/// Counts one block after another, reusing its buffers. The background is the id 0.
#[derive(Default)]
pub struct OverlapCounter {
    pairs: Recent<2, u64>,
    /// The voxels of each of the second box's ids that are not counted yet.
    uncounted: FxHashMap<u64, u64>,
}

impl OverlapCounter {
    /// The bytes that each pair takes, with room to grow and to be sorted.
    pub const BYTES_PER_PAIR: u64 = 80;

    /// Starts a block, without pairs.
    pub fn reset(&mut self) {
        self.pairs.entries.clear();
    }

    /// Each pair of ids with its voxels, ascending.
    pub fn pairs(&mut self) -> &[([u64; 2], u64)] {
        let entries = &mut self.pairs.entries;
        entries.sort_by(|a, b| order(&a.0, &b.0));
        entries.dedup_by(|later, first| {
            let is_same = order(&later.0, &first.0).is_eq();
            first.1 += if is_same { later.1 } else { 0 };
            is_same
        });
        entries
    }

    /// Adds voxels to a pair.
    #[inline(always)]
    pub fn add(&mut self, ids: [u64; 2], voxels: u64) {
        if voxels > 0 {
            let place = self.pairs.place(ids);
            self.pairs.entries[place].1 += voxels;
        }
    }

    /// Counts what lies under each of the first box's objects.
    ///
    /// # Errors
    /// If there are more than `most` pairs.
    pub fn add_objects(&mut self, first: &Runs, second: &Runs, most: usize) -> Result<(), TooManyPairs> {
        for [z, y] in first.row_positions() {
            let mut under = second.row(z, y);
            for (start, end, id) in first.slice(first.row(z, y)) {
                self.add_run(start..end, id, second, &mut under);
            }
            // Adding up the repeated pairs is only worth going on with if it frees a good part.
            if self.pairs.entries.len() > most && self.pairs().len() > most / 4 * 3 {
                return Err(TooManyPairs);
            }
        }
        Ok(())
    }

    /// `under` are the second box's runs in the row, of which those are dropped that no later run can meet.
    #[inline]
    fn add_run(&mut self, run: Range<u32>, id: u64, second: &Runs, under: &mut Range<usize>) {
        under.start += second.ends[under.clone()].iter().take_while(|&&end| end <= run.start).count();
        let mut on_background = run.end - run.start;
        for (start, end, other) in second.slice(under.clone()).take_while(|&(start, ..)| start < run.end) {
            let shared = end.min(run.end) - start.max(run.start);
            self.add([id, other], shared.into());
            on_background -= shared;
        }
        self.add([id, 0], on_background.into());
    }

    /// Counts what lies under the first box's background, after [`Self::add_objects`].
    ///
    /// # Errors
    /// If there are more than `most` pairs.
    pub fn add_background(&mut self, second: &Runs, most: usize) -> Result<(), TooManyPairs> {
        let mut uncounted = std::mem::take(&mut self.uncounted);
        let mut background: u64 = second.dims.iter().map(|&len| len as u64).product();
        for first_run in (0..second.len()).step_by(1024) {
            for (start, end, id) in second.slice(first_run..second.len().min(first_run + 1024)) {
                *uncounted.entry(id).or_default() += u64::from(end - start);
                background -= u64::from(end - start);
            }
            if self.pairs.entries.len() + uncounted.len() > most {
                return Err(TooManyPairs);
            }
        }
        uncounted.insert(0, background);
        for &([_, id], voxels) in &self.pairs.entries {
            *uncounted.entry(id).or_default() -= voxels;
        }
        uncounted.drain().for_each(|(id, voxels)| self.add([0, id], voxels));
        self.uncounted = uncounted;
        Ok(())
    }
}
