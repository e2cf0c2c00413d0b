//! Connected components of one block's runs.
//!
//! Runs are visited in C order. Each takes the label of a run that it touches in the (at most four) neighbouring
//! rows already visited, and different labels that meet are joined. The older label always becomes the root, so
//! numbering the roots in order numbers the objects by their first voxel. A block with only one value takes the
//! shorter way in `binary`.

use crate::Instructions;
use crate::binary::BinaryJoiner;
use rustc_hash::FxHashMap;
use segtools_grid::{Connectivity, RowFinder, Runs};
use std::ops::Range;

/// How many runs of a neighbouring row are looked at in one step.
pub(crate) const WINDOW: usize = 8;
/// Objects are described from this many rows at a time.
const ROWS_AT_ONCE: usize = 128;
/// The label of a run that touches none.
pub(crate) const NO_LABEL: u32 = u32::MAX;

/// The objects of a block, by local id less one.
#[derive(Debug, Default)]
pub struct Objects {
    /// The number of voxels.
    pub sizes: Vec<u32>,
    /// The first voxel's place in the block's C order.
    pub firsts: Vec<u32>,
    /// The value that the object's runs had.
    pub values: Vec<u64>,
    row_finder: RowFinder,
}

impl Objects {
    /// The number of objects.
    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// Gives each run the local id that `id_of` picks from its number, and describes the objects.
    /// Ids must first appear in the order 1, 2, 3.
    #[inline]
    pub fn assign(&mut self, runs: &mut Runs, count: usize, mut id_of: impl FnMut(usize) -> u32) {
        self.sizes.clear();
        self.sizes.resize(count, 0);
        self.firsts.clear();
        self.firsts.resize(count, 0);
        self.values.clear();
        self.values.resize(count, 0);
        // Backwards, so that the first run is the last to write, and no branch is needed.
        let (sizes, firsts, values) = (&mut self.sizes[..count], &mut self.firsts[..count], &mut self.values[..count]);
        let width = runs.dims[2] as u32;
        for first_row in (0..runs.row_count()).step_by(ROWS_AT_ONCE).rev() {
            let bounds = &runs.rows[first_row..=runs.row_count().min(first_row + ROWS_AT_ONCE)];
            let rows = self.row_finder.rows(bounds);
            let first = bounds[0] as usize;
            let starts = &runs.starts[first..][..rows.len()];
            let ends = &runs.ends[first..][..rows.len()];
            let run_values = &mut runs.values[first..][..rows.len()];
            for run in (0..rows.len()).rev() {
                let id = id_of(first + run);
                let object = id as usize - 1;
                sizes[object] += ends[run] - starts[run];
                firsts[object] = (first_row as u32 + rows[run]) * width + starts[run];
                values[object] = std::mem::replace(&mut run_values[run], id.into());
            }
        }
    }
}

/// The runs of a neighbouring row that may still touch the current row's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Neighbours {
    pub next: usize,
    pub end: usize,
    /// 1 if runs that meet only diagonally along x touch, else 0.
    pub reach: u32,
}

/// The runs as the search sees them. Each array is followed by a spare window.
pub(crate) struct Visited<'a> {
    pub starts: &'a [u32],
    pub ends: &'a [u32],
    pub keys: &'a [u32],
    pub labels: &'a mut [u32],
    /// For each provisional label, an older one that it is joined to, or itself.
    pub parents: &'a mut [u32],
    /// The number of provisional labels.
    pub count: u32,
}

impl Visited<'_> {
    /// Gives a run the label that it touches, or else a new one.
    #[inline(always)]
    pub fn settle(&mut self, run: usize, found: u32) {
        // A new label is prepared in any case, which spares a branch.
        self.parents[self.count as usize] = self.count;
        self.labels[run] = found.min(self.count);
        self.count += u32::from(found == NO_LABEL);
    }
}

/// Labels blocks, reusing its buffers.
#[derive(Debug, Default)]
pub struct Labeller {
    /// The instructions to use.
    pub instructions: Instructions,
    /// For each run, a short stand-in for its value.
    keys: Vec<u32>,
    /// For each run, a provisional label.
    labels: Vec<u32>,
    parents: Vec<u32>,
    binary: BinaryJoiner,
}

impl Labeller {
    /// The bytes needed for each run, beside the run itself, if each is an object of its own.
    pub const BYTES_PER_RUN: u64 = 32;

    /// The bytes needed beside those, for blocks whose planes have this shape.
    pub fn memory(height: u64, width: u64) -> u64 {
        (height + 2) * width.div_ceil(64) * BinaryJoiner::BYTES_PER_WORD
    }

    /// Joins touching runs of equal value, and replaces each value by a local id from 1, in order of first voxel.
    /// The block must have fewer than 2^31 voxels, and each run must be as long as it can be.
    pub fn label(&mut self, runs: &mut Runs, connectivity: Connectivity, objects: &mut Objects) {
        let len = runs.len();
        if runs.values.iter().fold(true, |all_ones, &value| all_ones & (value == 1)) {
            self.parents.resize(len, 0);
            join_binary(runs, connectivity, &mut self.parents, &mut self.binary, self.instructions);
            let count = number_roots(&mut self.parents);
            return objects.assign(runs, count, |run| self.parents[run]);
        }
        self.find_keys(&runs.values);
        for list in [&mut runs.starts, &mut runs.ends, &mut self.keys, &mut self.labels, &mut self.parents] {
            list.resize(len + WINDOW, 0);
        }
        let visited = Visited {
            starts: &runs.starts,
            ends: &runs.ends,
            keys: &self.keys,
            labels: &mut self.labels,
            parents: &mut self.parents,
            count: 0,
        };
        let provisional = link(runs, visited, connectivity, self.instructions);
        runs.truncate(len);

        let count = number_roots(&mut self.parents[..provisional]);
        objects.assign(runs, count, |run| self.parents[self.labels[run] as usize]);
    }

    /// Gives equal values, and only those, equal 32-bit keys.
    fn find_keys(&mut self, values: &[u64]) {
        self.keys.clear();
        if values.iter().fold(0, |all, value| all | value) <= u64::from(u32::MAX) {
            self.keys.extend(values.iter().map(|&value| value as u32));
            return;
        }
        let mut known = FxHashMap::default();
        self.keys.extend(values.iter().map(|&value| {
            let next = known.len() as u32;
            *known.entry(value).or_insert(next)
        }));
    }
}

/// Replaces each parent by its root's number from 1, and returns how many roots there are.
fn number_roots(parents: &mut [u32]) -> usize {
    let mut count = 0;
    for label in 0..parents.len() {
        let parent = parents[label] as usize;
        count += u32::from(parent == label);
        parents[label] = std::hint::select_unpredictable(parent == label, count, parents[parent]);
    }
    count as usize
}

fn join_binary(
    runs: &Runs,
    connectivity: Connectivity,
    parents: &mut [u32],
    joiner: &mut BinaryJoiner,
    instructions: Instructions,
) {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(vectors) = crate::vector::Vectors::detect(instructions) {
        return vectors.join_binary(runs, connectivity, parents, joiner);
    }
    let _ = instructions;
    joiner.join_runs(runs, connectivity, parents);
}

fn link(runs: &Runs, visited: Visited, connectivity: Connectivity, instructions: Instructions) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(vectors) = crate::vector::Vectors::detect(instructions) {
        return vectors.link(runs, visited, connectivity);
    }
    let _ = instructions;
    link_with(runs, visited, connectivity, |_, row, _| row.start)
}

/// Gives every run a provisional label, and returns how many labels there are.
///
/// `shortcut` settles the common runs, which touch at most one label, from the first of some on. It returns the first
/// that it leaves to the general search.
#[inline(always)]
pub(crate) fn link_with(
    runs: &Runs,
    mut visited: Visited,
    connectivity: Connectivity,
    shortcut: impl Fn(&mut Visited, Range<usize>, &mut [Neighbours; 4]) -> usize,
) -> usize {
    // Along z and y, to the neighbouring rows that have been visited.
    const STEPS: [[i64; 2]; 4] = [[0, -1], [-1, 0], [-1, -1], [-1, 1]];
    let touch = STEPS.map(|[dz, dy]| connectivity.allows([dz, dy, 0]));
    let reach = STEPS.map(|[dz, dy]| u32::from(connectivity.allows([dz, dy, 1])));
    let [depth, height, _] = runs.dims;
    for z in 0..depth {
        for y in 0..height {
            let mut row = runs.row(z, y);
            if row.is_empty() {
                continue;
            }
            let mut neighbours = [Neighbours::default(); 4];
            for (side, [dz, dy]) in STEPS.into_iter().enumerate() {
                let z = z.wrapping_add(dz as usize);
                let y = y.wrapping_add(dy as usize);
                if touch[side] && z < depth && y < height {
                    let row = runs.row(z, y);
                    neighbours[side] = Neighbours { next: row.start, end: row.end, reach: reach[side] };
                }
            }
            while !row.is_empty() {
                row.start = shortcut(&mut visited, row.clone(), &mut neighbours);
                if let Some(run) = row.next() {
                    let found = join_touching(&mut visited, run, &mut neighbours);
                    visited.settle(run, found);
                }
            }
        }
        // Runs that still had labels which are joined by now would send the next plane's to the general search.
        for label in &mut visited.labels[runs.rows[z * height] as usize..runs.rows[(z + 1) * height] as usize] {
            *label = visited.parents[*label as usize];
        }
    }
    visited.count as usize
}

/// Joins the labels of all the runs that `run` touches, and returns their root.
#[inline(always)]
fn join_touching(visited: &mut Visited, run: usize, neighbours: &mut [Neighbours; 4]) -> u32 {
    let start = visited.starts[run];
    let end = visited.ends[run];
    let key = visited.keys[run];
    let mut root = NO_LABEL;
    for row in neighbours {
        for other in row.next..row.end {
            if visited.starts[other] >= end + row.reach {
                break;
            }
            row.next += usize::from(visited.ends[other] < end);
            if visited.ends[other] + row.reach > start && visited.keys[other] == key {
                root = join(visited.parents, root, visited.labels[other]);
            }
        }
    }
    root
}

/// Joins `label` to `root`, which may be [`NO_LABEL`], and returns the older root.
#[inline(always)]
pub(crate) fn join(parents: &mut [u32], root: u32, mut label: u32) -> u32 {
    while parents[label as usize] != label {
        let grandparent = parents[parents[label as usize] as usize];
        parents[label as usize] = grandparent;
        label = grandparent;
    }
    if root != NO_LABEL {
        parents[root.max(label) as usize] = root.min(label);
    }
    root.min(label)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{random_block, runs_of};

    fn flood_fill(dims: [usize; 3], values: &[u64], connectivity: Connectivity) -> Vec<u64> {
        let dims = dims.map(|extent| extent as i64);
        let mut labels = vec![0; values.len()];
        let mut count = 0;
        for seed in 0..values.len() {
            if values[seed] == 0 || labels[seed] != 0 {
                continue;
            }
            count += 1;
            labels[seed] = count;
            let mut stack = vec![seed as i64];
            while let Some(at) = stack.pop() {
                for step in (0..27).map(|n| [n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1]) {
                    let z = at / dims[2] / dims[1] + step[0];
                    let y = at / dims[2] % dims[1] + step[1];
                    let x = at % dims[2] + step[2];
                    let inside = [z, y, x].iter().zip(dims).all(|(&index, extent)| (0..extent).contains(&index));
                    let next = ((z * dims[1] + y) * dims[2] + x) as usize;
                    if inside && connectivity.allows(step) && labels[next] == 0 && values[next] == values[seed] {
                        labels[next] = count;
                        stack.push(next as i64);
                    }
                }
            }
        }
        labels
    }

    #[test]
    fn both_versions_equal_a_flood_fill() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut labellers = [Instructions::Best, Instructions::Portable]
            .map(|instructions| Labeller { instructions, ..Labeller::default() });
        for _ in 0..500 {
            let palettes: [&[u64]; 4] = [&[0, 1], &[0, 0, 0, 1], &[0, 1, 2, 3], &[1, 1 << 32 | 1, u64::MAX]];
            let palette = random.choice(palettes).unwrap();
            let (dims, values) = random_block(&mut random, [6, 6, 140], palette);
            let connectivity = Connectivity(random.u8(1..=3));
            let expected = flood_fill(dims, &values, connectivity);
            for labeller in &mut labellers {
                let mut runs = runs_of(dims, &values);
                let mut objects = Objects::default();
                labeller.label(&mut runs, connectivity, &mut objects);
                assert_eq!(runs, runs_of(dims, &expected));
                for (object, id) in (0..objects.count()).zip(1..) {
                    let first = expected.iter().position(|&label| label == id).unwrap();
                    assert_eq!(objects.firsts[object] as usize, first);
                    assert_eq!(objects.values[object], values[first]);
                    assert_eq!(objects.sizes[object] as usize, expected.iter().filter(|&&label| label == id).count());
                }
            }
        }
    }
}
