//! Joins touching runs where all have the same value, 64 voxels at a time.
//!
//! Two runs in neighbouring rows touch exactly if the later start lies on or beside the other run. So bit operations
//! on whole rows find each contact once, and counting the starts before it names the two runs.
//!
//! How many contacts a word has, and how many steps a union takes, is not predictable. So neither has a loop of its
//! own: each pass over a list takes one step for every entry, and keeps those that are not done.

use segtools_grid::{Connectivity, RowFinder, Runs};
use std::hint::select_unpredictable;

/// A plane as words of 64 voxels, between two empty rows.
#[derive(Debug, Default)]
struct Plane {
    /// The first voxel of each run.
    starts: Vec<u64>,
    /// The voxels on which a start touches a run. For a reach of 0, those in runs; for 1, also those just after.
    near: [Vec<u64>; 2],
    /// The number of the run before the first that starts in each word.
    runs_before: Vec<u32>,
}

/// The rows of a plane, or as many that lie one row earlier or later.
#[derive(Clone, Copy)]
struct Rows<'a> {
    starts: &'a [u64],
    near: &'a [u64],
    runs_before: &'a [u32],
}

impl Rows<'_> {
    /// The last run that starts within the bits `up_to` of a word, or before them.
    #[inline(always)]
    fn run(&self, word: usize, up_to: u64) -> u32 {
        self.runs_before[word].wrapping_add((self.starts[word] & up_to).count_ones())
    }
}

impl Plane {
    /// Makes it empty, with so many words.
    fn reset(&mut self, len: usize) {
        let [inside, near] = &mut self.near;
        for words in [&mut self.starts, inside, near] {
            words.clear();
            words.resize(len, 0);
        }
        self.runs_before.resize(len, 0);
    }

    /// `len` words from the `first` on.
    #[inline(always)]
    fn rows(&self, first: usize, len: usize, reach: usize) -> Rows<'_> {
        Rows {
            starts: &self.starts[first..][..len],
            near: &self.near[reach][first..][..len],
            runs_before: &self.runs_before[first..][..len],
        }
    }

    /// Makes this the plane `z`, with `stride` words to a row.
    #[inline(always)]
    fn set(&mut self, runs: &Runs, z: usize, stride: usize, row_finder: &mut RowFinder) {
        let height = runs.dims[1];
        let len = height * stride;
        let [inside, near] = &mut self.near;
        let starts = &mut self.starts[stride..][..len];
        let inside = &mut inside[stride..][..len];
        let near = &mut near[stride..][..len];
        let runs_before = &mut self.runs_before[stride..][..len];
        starts.fill(0);
        inside.fill(0);

        let bounds = &runs.rows[z * height..][..=height];
        let first = bounds[0] as usize;
        // For now, `inside` marks each run's last voxel.
        for ((&row, &start), &end) in row_finder.rows(bounds).iter().zip(&runs.starts[first..]).zip(&runs.ends[first..])
        {
            let row_start = row as usize * stride;
            starts[row_start + start as usize / 64] |= 1 << (start % 64);
            inside[row_start + (end - 1) as usize / 64] |= 1 << ((end - 1) % 64);
        }
        let mut run_before = bounds[0].wrapping_sub(1);
        let mut borrow = 0;
        let mut carry = 0;
        let mut column = 0;
        for word in 0..len {
            // The voxels of a run but its last are 2^last - 2^start.
            let all_but_last = inside[word].wrapping_sub(starts[word]).wrapping_sub(borrow);
            borrow = all_but_last >> 63;
            inside[word] |= all_but_last;
            near[word] = inside[word] | inside[word] << 1 | carry;
            column = if column + 1 == stride { 0 } else { column + 1 };
            carry = (inside[word] >> 63) & u64::from(column != 0);
            runs_before[word] = run_before;
            run_before = run_before.wrapping_add(starts[word].count_ones());
        }
    }
}

/// Two runs, or their ancestors, that are yet to be joined.
type Pair = [u32; 2];

/// The words that have contacts left, and the unions that have steps left.
#[derive(Debug, Default)]
struct Unfinished {
    /// For each word in the list, the voxels at which its contacts are.
    contacts: Vec<u64>,
    words: Vec<u32>,
    pairs: Vec<Pair>,
}

impl Unfinished {
    /// Joins the runs of `ours` to those of `theirs` that they touch, but not at the voxels that are `known`.
    #[inline(always)]
    fn join_rows(&mut self, ours: Rows, theirs: Rows, known: Option<&[u64]>, parents: &mut [u32]) {
        let len = ours.starts.len();
        let contacts = &mut self.contacts[..len];
        let words = &mut self.words[..len];
        let pairs = &mut self.pairs[..len];
        for word in 0..len {
            contacts[word] = ours.starts[word] & theirs.near[word] | theirs.starts[word] & ours.near[word];
        }
        if let Some(known) = known {
            contacts.iter_mut().zip(known).for_each(|(contacts, known)| *contacts &= !known);
        }
        let mut left = 0;
        for word in 0..len {
            let bits = contacts[word];
            contacts[left] = bits;
            words[left] = word as u32;
            left += usize::from(bits != 0);
        }
        while left > 0 {
            let count = std::mem::take(&mut left);
            for place in 0..count {
                let bits = contacts[place];
                let word = words[place];
                let up_to = bits ^ (bits - 1);
                pairs[place] = [ours.run(word as usize, up_to), theirs.run(word as usize, up_to)];
                contacts[left] = bits & !up_to;
                words[left] = word;
                left += usize::from(bits & !up_to != 0);
            }
            join_pairs(&mut pairs[..count], parents);
        }
    }
}

/// Rem's union: climbs both paths in step, and hangs the later on the earlier as it goes. The steps of several unions
/// may mix, since whatever a step parts is still joined by the pair that it leaves.
#[inline(always)]
fn join_pairs(mut pairs: &mut [Pair], parents: &mut [u32]) {
    while !pairs.is_empty() {
        let mut left = 0;
        for place in 0..pairs.len() {
            let [a, b] = pairs[place];
            let above_a = parents[a as usize];
            let above_b = parents[b as usize];
            let later = select_unpredictable(above_a > above_b, a, b);
            let least = above_a.min(above_b);
            let greatest = above_a.max(above_b);
            parents[later as usize] = least;
            pairs[left] = [greatest, least];
            left += usize::from((greatest != least) & (greatest != later));
        }
        pairs = &mut pairs[..left];
    }
}

/// Joins blocks' runs, reusing its buffers.
#[derive(Debug, Default)]
pub(crate) struct BinaryJoiner {
    /// The current plane, and the one before it.
    planes: [Plane; 2],
    unfinished: Unfinished,
    row_finder: RowFinder,
}

impl BinaryJoiner {
    /// The bytes that it takes for each word of a plane.
    pub const BYTES_PER_WORD: u64 = 2 * 28 + 20;

    /// Leaves each run's parent, which is never a later run, in `parents`. Runs in a row must not touch.
    #[inline(always)]
    pub fn join_runs(&mut self, runs: &Runs, connectivity: Connectivity, parents: &mut [u32]) {
        let Self { planes, unfinished, row_finder } = self;
        let [depth, height, width] = runs.dims;
        let stride = width.div_ceil(64);
        let len = height * stride;
        planes.iter_mut().for_each(|plane| plane.reset(len + 2 * stride));
        unfinished.contacts.resize(len, 0);
        unfinished.words.resize(len, 0);
        unfinished.pairs.resize(len, [0; 2]);
        for (parent, run) in parents.iter_mut().zip(0..) {
            *parent = run;
        }
        // How far along x runs reach into the rows that lie one step away, and into those that lie diagonally.
        let straight = usize::from(connectivity.allows([1, 0, 1]));
        let diagonal = connectivity.allows([1, 1, 0]).then(|| usize::from(connectivity.allows([1, 1, 1])));
        let has_runs = |z: usize| runs.rows[z * height] < runs.rows[(z + 1) * height];
        for z in (0..depth).filter(|&z| has_runs(z)) {
            planes.swap(0, 1);
            let [plane, before] = planes;
            plane.set(runs, z, stride, row_finder);
            let ours = |reach| plane.rows(stride, len, reach);
            let mut known = None;
            if z > 0 && has_runs(z - 1) {
                unfinished.join_rows(ours(straight), before.rows(stride, len, straight), None, parents);
                // With corners, a voxel just behind a contact touches both runs, and joins them already.
                known = (connectivity == Connectivity::FULL).then(|| before.rows(stride, len, 1).near);
                if let Some(reach) = diagonal {
                    for first in [0, 2 * stride] {
                        unfinished.join_rows(ours(reach), before.rows(first, len, reach), known, parents);
                    }
                }
            }
            unfinished.join_rows(ours(straight), plane.rows(0, len, straight), known, parents);
        }
    }
}
