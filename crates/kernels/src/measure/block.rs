//! The pieces of one block. Each run adds to its object's sums in closed form.

use super::{Intensity, MOMENT_AXES, Wanted};
use crate::faces::{Stretch, for_each_touching};
use rustc_hash::FxHashMap;
use segtools_base::encoding::Put;
use segtools_grid::{Connectivity, Index, Runs, Scalar, Voxels, with_scalar};

/// The most ids in the plain list.
const MOST_LISTED: u64 = 1 << 19;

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

/// Measures blocks, reusing its buffers.
#[derive(Default)]
pub struct BlockMeasurer {
    wanted: Wanted,
    /// Each piece's id.
    pub ids: Vec<u64>,
    /// Each id's piece.
    places: FxHashMap<u64, u32>,
    /// The same for each id from the block's least on, where it is used instead.
    listed: Vec<u32>,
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
        let mut least = u64::MAX;
        let mut greatest = 0;
        for &id in &runs.values {
            least = least.min(id);
            greatest = greatest.max(id);
        }
        // Ids that lie close together are looked up in a plain list, which is faster than hashing them.
        let span = greatest.checked_sub(least).filter(|&span| span < (8 * runs.len() as u64).min(MOST_LISTED));
        self.listed.clear();
        self.listed.resize(span.map_or(0, |span| span as usize + 1), u32::MAX);
        for ids in runs.values.chunks(1024) {
            if span.is_some() {
                self.add_listed_owners(ids, least);
            } else {
                for &id in ids {
                    let place = self.place(id);
                    self.owners.push(place);
                }
            }
            if self.ids.len() > most {
                return Err((self.ids.len() * runs.len() / self.owners.len()) as u64);
            }
        }
        self.make_room();
        Ok(())
    }

    /// Finds some runs' pieces in the plain list, without a branch on whether an id is new.
    #[inline]
    fn add_listed_owners(&mut self, ids: &[u64], least: u64) {
        let mut count = self.ids.len();
        self.ids.resize(count + ids.len(), 0);
        self.owners.extend(ids.iter().map(|&id| {
            let place = &mut self.listed[(id - least) as usize];
            self.ids[count] = id;
            *place = (count as u32).min(*place);
            count += usize::from(*place as usize == count);
            *place
        }));
        self.ids.truncate(count);
    }

    /// Takes the geometric sums, after [`Self::find_pieces`].
    pub fn add_geometry(&mut self, runs: &Runs) {
        for [z, y] in runs.row_positions() {
            let row = runs.row(z, y);
            for ((start, end, _), &owner) in runs.slice(row.clone()).zip(&self.owners[row]) {
                let piece = &mut self.pieces[owner as usize];
                let first = [z as u32, y as u32, start];
                let beyond = [z as u32 + 1, y as u32 + 1, end];
                let len = u64::from(end - start);
                let [z, y, x] = first.map(u64::from);
                let sums = [len * z, len * y, len * (2 * x + len - 1) / 2];
                piece.voxels += len;
                for axis in 0..3 {
                    piece.sums[axis] += sums[axis];
                    piece.min[axis] = piece.min[axis].min(first[axis]);
                    piece.max[axis] = piece.max[axis].max(beyond[axis]);
                }
                if let Some(moments) = self.moments.get_mut(owner as usize) {
                    let x_squares = len * x * (x + len - 1) + (len - 1) * len * (2 * len - 1) / 6;
                    let added = [sums[0] * z, sums[1] * y, x_squares, sums[1] * z, sums[2] * z, sums[2] * y];
                    for (moment, added) in moments.iter_mut().zip(added) {
                        *moment += added;
                    }
                }
            }
            if self.wanted.pairs {
                self.add_pairs_from(runs, z, y);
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
