//! One block's pieces of contacts.

use super::contact_totals::{ContactsWanted, Faces, Near, Values};
use super::nearness::{Nearness, NearnessFinder};
use super::{Joint, PairValues, TooManyPairs};
use crate::contacts::{self, Contact};
use crate::foreground::key;
use crate::morphology::Window;
use crate::sum::Sum;
use segtools_grid::{DataType, Runs, Scalar, Voxels, with_scalar};
use std::array::from_fn;

/// Where labels may share faces.
#[derive(Clone, Copy)]
pub enum Meeting<'a> {
    /// Inside a block.
    Within(&'a Runs),
    /// Between its last plane across an axis, which has the index `plane`, and the next block's first.
    Across {
        /// The two planes, as faces.
        faces: [&'a Runs; 2],
        /// The axis.
        axis: usize,
        /// The first one's index.
        plane: usize,
    },
}

impl Meeting<'_> {
    #[inline]
    fn for_each(self, visit: impl FnMut(Contact)) {
        match self {
            Self::Within(runs) => contacts::between_labels(runs, runs.dims, visit),
            Self::Across { faces, axis, plane } => contacts::between_faces(faces, axis, plane, visit),
        }
    }
}

/// A part of an image.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    /// Its voxels.
    pub voxels: Voxels<'a>,
    /// Where it starts, counted from the block's corner.
    pub offset: [usize; 3],
}

impl Patch<'_> {
    /// Adds those that it has of `len` voxels from `first` on along an axis.
    #[inline]
    fn add_line<T: Scalar>(&self, first: [usize; 3], along: usize, len: usize, values: &mut Values) {
        // What lies before the patch wraps around, and so lies after it.
        let mut at: [usize; 3] = from_fn(|axis| first[axis].wrapping_sub(self.offset[axis]));
        for _ in 0..len {
            if (0..3).all(|axis| at[axis] < self.voxels.dims[axis]) {
                values.count += 1;
                values.sum += Sum::of_voxel(T::at(self.voxels.row(at[0], at[1]), at[2]));
            }
            at[along] = at[along].wrapping_add(1);
        }
    }
}

/// Counts one block after another, reusing its buffers.
pub struct ContactCounter {
    wanted: ContactsWanted,
    naming: Naming,
    /// By their ids in the form that sorts.
    shared: PairValues<Faces<u64>>,
    /// For each pair and channel.
    intensities: Vec<Values>,
    near: Vec<Near<u64>>,
}

/// How labels name a pair.
#[derive(Clone, Copy)]
struct Naming {
    first: DataType,
    /// The type of the second volume's ids, if pairs are of two volumes.
    second: Option<DataType>,
}

impl Naming {
    /// The pair of two objects, and which of the two comes first in it.
    #[inline]
    fn pair(self, [first, second]: [u64; 2]) -> ([u64; 2], usize) {
        let keys = [key(self.first, first), key(self.second.unwrap_or(self.first), second)];
        if self.second.is_none() && keys[0] > keys[1] { ([keys[1], keys[0]], 1) } else { (keys, 0) }
    }

    /// Visits the pairs that share the faces between two labels. With two volumes, those are a [`Joint`]'s, and
    /// objects share a face where one ends and the other begins.
    #[inline]
    fn for_each_pair(self, labels: [u64; 2], joint: &Joint, mut visit: impl FnMut([u64; 2])) {
        if self.second.is_none() {
            return visit(self.pair(labels).0);
        }
        let [before, after] = labels.map(|label| joint.ids(label));
        if before[0] != after[0] && before[1] != after[1] {
            let crossed = [[before[0], after[1]], [after[0], before[1]]];
            crossed.into_iter().filter(|ids| !ids.contains(&0)).for_each(|ids| visit(self.pair(ids).0));
        }
    }
}

impl ContactCounter {
    /// The bytes that each pair takes, here and encoded.
    pub fn bytes_per_pair(wanted: ContactsWanted) -> u64 {
        let near = if wanted.nearness { 3 * size_of::<Near<u64>>() } else { 0 };
        (360 + 3 * size_of::<Values>() * wanted.channels + near) as u64
    }

    /// One for the contacts among ids of the type `first`, or between those and a second volume's.
    pub fn new(wanted: ContactsWanted, first: DataType, second: Option<DataType>) -> Self {
        let naming = Naming { first, second };
        Self { wanted, naming, shared: PairValues::default(), intensities: Vec::new(), near: Vec::new() }
    }

    /// Starts a block, without pairs.
    pub fn reset(&mut self) {
        self.shared.clear();
        self.intensities.clear();
        self.near.clear();
    }

    /// Each pair's ids in the form that sorts, in the order of the pairs' numbers.
    pub fn pairs(&self) -> impl Iterator<Item = [u64; 2]> {
        self.shared.entries.iter().map(|&(keys, _)| keys)
    }

    /// Counts shared faces.
    ///
    /// # Errors
    /// If there are more than `most` pairs.
    pub fn add_faces(&mut self, meeting: Meeting, joint: &Joint, most: usize) -> Result<(), TooManyPairs> {
        meeting.for_each(|contact| {
            if self.shared.entries.len() > most {
                return;
            }
            let Contact { labels, axis, faces, first, along } = contact;
            let mut indices = first.map(|index| index as u64 * faces);
            indices[along] += faces * (faces - 1) / 2;
            self.naming.for_each_pair(labels, joint, |pair| self.shared.of(pair).add(axis, true, faces, indices));
        });
        self.check(most)
    }

    /// Adds what a patch of a channel has of the voxels on both sides of the faces, after [`Self::add_faces`].
    pub fn add_intensity(&mut self, meeting: Meeting, joint: &Joint, channel: usize, patch: Patch) {
        let channels = self.wanted.channels;
        self.intensities.resize(self.shared.entries.len() * channels, Values::default());
        meeting.for_each(|Contact { labels, axis, faces, first, along }| {
            let mut beyond = first;
            beyond[axis] += 1;
            self.naming.for_each_pair(labels, joint, |pair| {
                let values = &mut self.intensities[self.shared.place(pair) * channels + channel];
                for start in [first, beyond] {
                    with_scalar!(patch.voxels.dtype, T => patch.add_line::<T>(start, along, faces as usize, values));
                }
            });
        });
    }

    /// Finds what is near the block's objects. There is a window for each volume, and both are of one box.
    ///
    /// # Errors
    /// If there are more than `most` pairs.
    pub fn add_nearness(
        &mut self,
        windows: &[Window],
        finder: &mut NearnessFinder,
        most: usize,
    ) -> Result<(), TooManyPairs> {
        for (side, &window) in windows.iter().enumerate() {
            let others = windows.get(1 - side).map(|other| other.runs);
            finder.find(window, others, |nearness: &Nearness| {
                if self.shared.entries.len() > most {
                    return;
                }
                let ids = if side == 0 { [nearness.own, nearness.other] } else { [nearness.other, nearness.own] };
                let (pair, swapped) = self.naming.pair(ids);
                let place = self.shared.place(pair);
                self.near.resize(self.shared.entries.len(), Near::default());
                nearness.add_to(&mut self.near[place], side + swapped);
            });
        }
        self.check(most)
    }

    fn check(&self, most: usize) -> Result<(), TooManyPairs> {
        if self.shared.entries.len() > most { Err(TooManyPairs) } else { Ok(()) }
    }

    /// Appends a pair's piece, for [`ContactTotals::add_piece`](super::ContactTotals::add_piece).
    pub fn encode(&self, pair: usize, into: &mut Vec<u8>) {
        let channels = self.wanted.channels;
        self.shared.entries[pair].1.encode(into);
        for channel in 0..channels {
            self.intensities.get(pair * channels + channel).copied().unwrap_or_default().encode(into);
        }
        if self.wanted.nearness {
            self.near.get(pair).copied().unwrap_or_default().encode(into);
        }
    }
}
