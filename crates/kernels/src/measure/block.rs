//! The pieces of one block. Each run adds to its object's sums in closed form.

use super::{Intensity, MOMENT_AXES, Wanted};
use crate::Instructions;
use crate::faces::{Stretch, for_each_touching};
use rustc_hash::FxHashMap;
use segtools_base::encoding::Put;
use segtools_grid::{Connectivity, Index, RowFinder, Runs, Scalar, Voxels, with_scalar};

/// The most ids that there is a bit for.
const MOST_MARKED: u64 = 1 << 22;
/// The runs of this many rows are added in one loop.
const ROWS_AT_ONCE: usize = 128;

/// The count, the sums of the indices and the box of an id's voxels, in the block's own indices.
#[derive(Clone, Copy)]
struct Piece {
    voxels: u64,
    sums: [u64; 3],
    min: [u32; 3],
    max: [u32; 3],
}

impl Piece {
    const EMPTY: Self = Self { voxels: 0, sums: [0; 3], min: [u32::MAX; 3], max: [0; 3] };
}

/// Which of 64 ids that follow one another a block has.
#[derive(Clone, Copy, Default)]
struct MarkedIds {
    bits: u64,
    /// How many lower ids it has.
    before: u32,
}

/// Measures blocks, reusing its buffers.
#[derive(Default)]
pub struct BlockMeasurer {
    /// The instructions to use.
    pub instructions: Instructions,
    wanted: Wanted,
    /// Each piece's id.
    pub ids: Vec<u64>,
    /// Each id's piece.
    places: FxHashMap<u64, u32>,
    /// The same for the ids from the block's least on, where it is used instead.
    marked: Vec<MarkedIds>,
    row_finder: RowFinder,
    /// Each run's piece.
    owners: Vec<u32>,
    pieces: Vec<Piece>,
    moments: Vec<[u64; 6]>,
    pairs: Vec<[u64; 13]>,
    intensities: Vec<Intensity>,
}

impl BlockMeasurer {
    /// The bytes that each piece takes, here and encoded.
    pub fn bytes_per_piece(wanted: Wanted) -> u64 {
        let intensities = (2 * size_of::<Intensity>() * wanted.channels) as u64;
        140 + 64 * u64::from(wanted.moments) + 128 * u64::from(wanted.pairs) + intensities
    }

    /// Starts a block, without pieces.
    pub fn reset(&mut self, wanted: Wanted) {
        self.wanted = wanted;
        self.places.clear();
        self.ids.clear();
        self.owners.clear();
        self.pieces.clear();
        self.moments.clear();
        self.pairs.clear();
        self.intensities.clear();
    }

    #[inline]
    fn place(&mut self, id: u64) -> u32 {
        *self.places.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() as u32 - 1
        })
    }

    fn make_room(&mut self) {
        let count = self.ids.len();
        let wanted = self.wanted;
        self.pieces.resize(count, Piece::EMPTY);
        self.moments.resize(count * usize::from(wanted.moments), [0; 6]);
        self.pairs.resize(count * usize::from(wanted.pairs), [0; 13]);
        self.intensities.resize(count * wanted.channels, Intensity::default());
    }

    /// Finds the block's ids. Gives up, returning how many it expects, if there are more than `most`.
    pub fn find_pieces(&mut self, runs: &Runs, most: usize) -> Result<(), u64> {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if let Some(vectors) = crate::vector::Vectors::detect(self.instructions) {
            return vectors.find_pieces(self, runs, most);
        }
        self.find_pieces_inline(runs, most)
    }

    /// [`Self::find_pieces`], with the instructions of its caller.
    #[inline(always)]
    pub(crate) fn find_pieces_inline(&mut self, runs: &Runs, most: usize) -> Result<(), u64> {
        let mut least = u64::MAX;
        let mut greatest = 0;
        for &id in &runs.values {
            least = least.min(id);
            greatest = greatest.max(id);
        }
        // Ids that lie close together are numbered by counting bits, which is faster than hashing them.
        match greatest.checked_sub(least).filter(|&span| span < (64 * runs.len() as u64).min(MOST_MARKED)) {
            Some(span) => self.find_by_counting(&runs.values, least, span, most)?,
            None => self.find_by_hashing(&runs.values, most)?,
        }
        self.make_room();
        Ok(())
    }

    fn find_by_hashing(&mut self, values: &[u64], most: usize) -> Result<(), u64> {
        for ids in values.chunks(1024) {
            for &id in ids {
                let place = self.place(id);
                self.owners.push(place);
            }
            if self.ids.len() > most {
                return Err((self.ids.len() * values.len() / self.owners.len()) as u64);
            }
        }
        Ok(())
    }

    /// For ids from `least` to `span` more. Their pieces are in ascending order.
    #[inline(always)]
    fn find_by_counting(&mut self, values: &[u64], least: u64, span: u64, most: usize) -> Result<(), u64> {
        self.marked.clear();
        self.marked.resize(span as usize / 64 + 1, MarkedIds::default());
        for offset in values.iter().map(|id| id - least) {
            self.marked[offset as usize / 64].bits |= 1 << (offset % 64);
        }
        let mut count = 0;
        for ids in &mut self.marked {
            ids.before = count;
            count += ids.bits.count_ones();
        }
        if count as usize > most {
            return Err(count.into());
        }
        self.ids.resize(count as usize, 0);
        let (marked, ids) = (&self.marked[..], &mut self.ids[..]);
        self.owners.resize(values.len(), 0);
        for (owner, &id) in self.owners.iter_mut().zip(values) {
            let offset = id - least;
            let MarkedIds { bits, before } = marked[offset as usize / 64];
            *owner = before + (bits & ((1 << (offset % 64)) - 1)).count_ones();
            ids[*owner as usize] = id;
        }
        Ok(())
    }

    /// Takes the geometric sums, after [`Self::find_pieces`].
    pub fn add_geometry(&mut self, runs: &Runs) {
        let [depth, height, _] = runs.dims;
        for z in 0..depth {
            for first_y in (0..height).step_by(ROWS_AT_ONCE) {
                let end_y = height.min(first_y + ROWS_AT_ONCE);
                self.add_rows(runs, z as u32, first_y as u32, &runs.rows[z * height + first_y..=z * height + end_y]);
            }
        }
        if self.wanted.pairs {
            runs.row_positions().for_each(|[z, y]| self.add_pairs_from(runs, z, y));
        }
    }

    /// Adds the runs of some rows of a plane, which lie within `bounds`.
    fn add_rows(&mut self, runs: &Runs, z: u32, first_y: u32, bounds: &[u32]) {
        let rows = self.row_finder.rows(bounds);
        let first_run = bounds[0] as usize;
        let edges = runs.starts[first_run..].iter().zip(&runs.ends[first_run..]);
        let (pieces, all_moments) = (&mut self.pieces[..], &mut self.moments[..]);
        for ((&row, &owner), (&start, &end)) in rows.iter().zip(&self.owners[first_run..]).zip(edges) {
            let piece = &mut pieces[owner as usize];
            let first = [z, first_y + row, start];
            let beyond = [z + 1, first_y + row + 1, end];
            let len = u64::from(end - start);
            let [z, y, x] = first.map(u64::from);
            let sums = [len * z, len * y, len * (2 * x + len - 1) / 2];
            piece.voxels += len;
            for axis in 0..3 {
                piece.sums[axis] += sums[axis];
                piece.min[axis] = piece.min[axis].min(first[axis]);
                piece.max[axis] = piece.max[axis].max(beyond[axis]);
            }
            if let Some(moments) = all_moments.get_mut(owner as usize) {
                let x_squares = len * x * (x + len - 1) + (len - 1) * len * (2 * len - 1) / 6;
                let added = [sums[0] * z, sums[1] * y, x_squares, sums[1] * z, sums[2] * z, sums[2] * y];
                for (moment, added) in moments.iter_mut().zip(added) {
                    *moment += added;
                }
            }
        }
    }

    /// Counts the pairs of neighbours whose first voxel lies in a row.
    fn add_pairs_from(&mut self, runs: &Runs, z: usize, y: usize) {
        for [dz, dy] in [[0, 0], [0, 1], [1, -1], [1, 0], [1, 1]] {
            let next_z = z + dz as usize;
            let next_y = y.wrapping_add(dy as usize);
            if next_z >= runs.dims[0] || next_y >= runs.dims[1] {
                continue;
            }
            for_each_touching(runs, runs.row(z, y), runs, runs.row(next_z, next_y), 0, 1, |run, ours, theirs| {
                if ours.value != theirs.value {
                    return;
                }
                let pairs = &mut self.pairs[self.owners[run] as usize];
                for dx in [-1, 0, 1] {
                    let step = [dz, dy, dx];
                    if is_forward(step) {
                        pairs[Connectivity::step_number(step)] += ours.overlap(&theirs, dx);
                    }
                }
            });
        }
    }

    /// Counts the pairs between two runs on the faces beside a seam across `axis`, `row_step` rows apart.
    pub fn add_seam_pairs(&mut self, near: Stretch, far: Stretch, axis: usize, row_step: i64) {
        if near.value != far.value {
            return;
        }
        let place = self.place(near.value) as usize;
        let [rows, columns] = crate::faces::spanned(axis);
        self.make_room();
        for column_step in -1..=1 {
            let mut step = [1; 3];
            step[rows] = row_step;
            step[columns] = column_step;
            let forward = if is_forward(step) { step } else { step.map(|along| -along) };
            self.pairs[place][Connectivity::step_number(forward)] += near.overlap(&far, column_step);
        }
    }

    /// Adds one channel's voxels, which start at `offset` in the block that starts at `corner`.
    pub fn add_intensity(&mut self, runs: &Runs, channel: usize, voxels: Voxels, offset: [usize; 3], corner: Index) {
        with_scalar!(voxels.dtype, T => self.add_intensity_of::<T>(runs, channel, voxels, offset, corner));
    }

    fn add_intensity_of<T: Scalar>(
        &mut self,
        runs: &Runs,
        channel: usize,
        voxels: Voxels,
        offset: [usize; 3],
        corner: Index,
    ) {
        let [depth, height, width] = voxels.dims;
        let left = offset[2] as u32;
        let right = left + width as u32;
        for z in offset[0]..offset[0] + depth {
            for y in offset[1]..offset[1] + height {
                let row = runs.row(z, y);
                let bytes = voxels.row(z - offset[0], y - offset[1]);
                for ((start, end, _), &owner) in runs.slice(row.clone()).zip(&self.owners[row]) {
                    let start = start.max(left);
                    let end = end.min(right);
                    if start < end {
                        let at = [corner[0] + z as u64, corner[1] + y as u64, corner[2] + u64::from(start)];
                        let stretch = &bytes[(start - left) as usize * T::SIZE..(end - left) as usize * T::SIZE];
                        let intensity = &mut self.intensities[owner as usize * self.wanted.channels + channel];
                        intensity.add::<T>(voxels.dtype, stretch, at);
                    }
                }
            }
        }
    }

    /// Appends a piece. Its sums count from the corner of its box, which keeps them short.
    #[inline]
    pub fn encode(&self, place: usize, record: &mut Vec<u8>) {
        if let Some(&pairs) = self.pairs.get(place) {
            record.varints(pairs);
        }
        let Piece { voxels, sums, min, max } = self.pieces[place];
        record.varint(voxels);
        if voxels == 0 {
            return;
        }
        let min = min.map(u64::from);
        let shifted: [u64; 3] = std::array::from_fn(|axis| sums[axis] - voxels * min[axis]);
        let extent = |axis: usize| u64::from(max[axis]) - min[axis];
        record.varints(min);
        record.varints([extent(0), extent(1), extent(2), shifted[0], shifted[1], shifted[2]]);
        if let Some(moments) = self.moments.get(place) {
            record.varints::<6>(std::array::from_fn(|moment| {
                let [a, b] = MOMENT_AXES[moment];
                moments[moment] - min[a] * sums[b] - min[b] * shifted[a]
            }));
        }
        for intensity in &self.intensities[place * self.wanted.channels..][..self.wanted.channels] {
            intensity.encode(record);
        }
    }
}

/// Whether a step leads forward in C order. Each pair of neighbours is counted from its first voxel.
#[inline]
fn is_forward(step: [i64; 3]) -> bool {
    step > [0; 3]
}
