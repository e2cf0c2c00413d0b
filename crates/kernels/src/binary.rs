//! Joins touching runs where all have the same value, 64 voxels at a time.
//!
//! Two runs in neighbouring rows touch exactly if the later start lies on or beside the other run. So bit operations
//! on whole rows find each contact once, and counting the starts before it names the two runs.

use segtools_grid::{Connectivity, Runs};

/// 64 voxels of a row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Word {
    /// The first voxel of each run.
    starts: u64,
    /// The voxels on which a start touches a run. For a reach of 0, those in runs; for 1, also those just after.
    near: [u64; 2],
    /// The number of the run before the first that starts here.
    run_before: u32,
}

impl Word {
    /// The last run that starts within the bits `up_to`, or before them.
    #[inline(always)]
    fn run(&self, up_to: u64) -> u32 {
        self.run_before.wrapping_add((self.starts & up_to).count_ones())
    }
}

/// Leaves each run's parent, which is never a later run, in `parents`. Runs in a row must not touch.
#[inline(always)]
pub(crate) fn join_runs(runs: &Runs, connectivity: Connectivity, parents: &mut [u32], words: &mut Vec<Word>) {
    let [depth, height, width] = runs.dims;
    let stride = width.div_ceil(64);
    // Two planes take turns, each between two empty rows.
    let plane_len = (height + 2) * stride;
    words.clear();
    words.resize(2 * plane_len, Word::default());
    for (parent, run) in parents.iter_mut().zip(0..) {
        *parent = run;
    }
    // How far along x runs reach into the rows that lie one step away, and into those that lie diagonally.
    let straight = usize::from(connectivity.allows([1, 0, 1]));
    let diagonal = connectivity.allows([1, 1, 0]).then(|| usize::from(connectivity.allows([1, 1, 1])));
    let mut contacts = Vec::new();
    for z in 0..depth {
        let (first, second) = words.split_at_mut(plane_len);
        let (plane, before) = if z % 2 == 0 { (first, second) } else { (second, first) };
        set_words(runs, z, &mut plane[stride..plane_len - stride], stride);
        for at in stride..plane_len - stride {
            let ours = &plane[at];
            let behind = &before[at];
            if ours.near[1] == 0 {
                continue;
            }
            let mut add = |theirs: &Word, reach: usize, known: u64| {
                let mut bits = (ours.starts & theirs.near[reach] | theirs.starts & ours.near[reach]) & !known;
                while bits != 0 {
                    let up_to = bits ^ (bits - 1);
                    contacts.push((ours.run(up_to), theirs.run(up_to)));
                    bits &= bits - 1;
                }
            };
            add(behind, straight, 0);
            // With corners, a voxel just behind a contact touches both runs, and joins them already.
            let known = if connectivity == Connectivity::FULL { behind.near[1] } else { 0 };
            add(&plane[at - stride], straight, known);
            if let Some(reach) = diagonal {
                add(&before[at - stride], reach, known);
                add(&before[at + stride], reach, known);
            }
        }
        contacts.drain(..).for_each(|(ours, theirs)| join(parents, ours, theirs));
    }
}

/// Sets the words of the plane `z`, `stride` to a row.
#[inline(always)]
fn set_words(runs: &Runs, z: usize, words: &mut [Word], stride: usize) {
    for (y, row) in words.chunks_exact_mut(stride).enumerate() {
        let line = runs.row(z, y);
        row.fill(Word::default());
        // For now, `near[0]` marks the ends.
        for (&start, &end) in runs.starts[line.clone()].iter().zip(&runs.ends[line.clone()]) {
            row[start as usize / 64].starts |= 1 << (start % 64);
            if let Some(word) = row.get_mut(end as usize / 64) {
                word.near[0] |= 1 << (end % 64);
            }
        }
        // A run's voxels are 2^end - 2^start.
        let mut run_before = (line.start as u32).wrapping_sub(1);
        let mut carry = 0;
        for word in row {
            let ends = word.near[0];
            let inside = ends.wrapping_sub(word.starts).wrapping_sub(carry);
            word.near = [inside, inside | ends];
            word.run_before = run_before;
            run_before = run_before.wrapping_add(word.starts.count_ones());
            carry = inside >> 63;
        }
    }
}

/// Rem's union: climbs both paths in step, and hangs the later on the earlier as it goes.
#[inline(always)]
fn join(parents: &mut [u32], mut a: u32, mut b: u32) {
    loop {
        let above_a = parents[a as usize];
        let above_b = parents[b as usize];
        let (later, earlier) = std::hint::select_unpredictable(above_a > above_b, (a, b), (b, a));
        parents[later as usize] = above_a.min(above_b);
        if (above_a == above_b) | (above_a.max(above_b) == later) {
            return;
        }
        a = above_a.max(above_b);
        b = earlier;
    }
}
