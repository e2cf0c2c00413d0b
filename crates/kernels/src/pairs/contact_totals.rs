//! The sums over a contact, from which its properties follow. They add up in any order.

use crate::sum::Sum;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::Index;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Which sums are taken, beside those over the shared faces.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ContactsWanted {
    /// The number of intensity channels.
    pub channels: usize,
    /// The least distance, and the faces that are near the other object.
    pub nearness: bool,
}

/// Some faces of voxels. Positions count half voxels from the first voxel's corner, so that they are whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faces<T> {
    /// How many lie across each axis.
    pub counts: [u64; 3],
    /// For those across each axis, the sum of their centres' positions.
    sums: [[T; 3]; 3],
}

impl Faces<u64> {
    /// Adds `count` faces across an axis, of voxels whose indices add up to `indices`.
    #[inline]
    pub(super) fn add(&mut self, axis: usize, is_after_voxel: bool, count: u64, indices: [u64; 3]) {
        self.counts[axis] += count;
        for along in 0..3 {
            let from_corner = if along == axis { 2 * u64::from(is_after_voxel) } else { 1 };
            self.sums[axis][along] += 2 * indices[along] + from_corner * count;
        }
    }
}

impl<T: Copy + Into<u128>> Faces<T> {
    pub(super) fn encode(&self, into: &mut Vec<u8>) {
        for (count, sums) in self.counts.into_iter().zip(self.sums) {
            into.varint(count);
            if count > 0 {
                sums.into_iter().for_each(|sum| into.wide_varint(sum.into()));
            }
        }
    }
}

impl Faces<u128> {
    fn add_encoded(&mut self, take: &mut Take, corner: Index) -> Result<()> {
        for axis in 0..3 {
            let count = take.varint()?;
            if count == 0 {
                continue;
            }
            self.counts[axis] = self.counts[axis].wrapping_add(count);
            for (sum, start) in self.sums[axis].iter_mut().zip(corner) {
                *sum = sum.wrapping_add(take.wide_varint()?).wrapping_add(u128::from(2 * start) * u128::from(count));
            }
        }
        Ok(())
    }

    /// These and others together.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            counts: from_fn(|axis| self.counts[axis] + other.counts[axis]),
            sums: from_fn(|axis| from_fn(|along| self.sums[axis][along] + other.sums[axis][along])),
        }
    }

    /// Their area, given that of one face across each axis.
    pub fn area(&self, areas: [f64; 3]) -> f64 {
        (0..3).map(|axis| self.counts[axis] as f64 * areas[axis]).sum()
    }

    /// The index of their centre of area along an axis. NaN if there are none.
    pub fn centre(&self, along: usize, areas: [f64; 3]) -> f64 {
        let weighted: f64 = (0..3).map(|axis| self.sums[axis][along] as f64 * areas[axis]).sum();
        weighted / self.area(areas) / 2.0 - 0.5
    }
}

/// Some values of an image.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Values {
    pub count: u64,
    pub sum: Sum,
}

impl Values {
    pub fn encode(&self, into: &mut Vec<u8>) {
        into.varint(self.count);
        self.sum.encode(into);
    }
}

/// How near two objects come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Near<T> {
    /// Each object's exposed faces that are within reach of the other.
    pub exposed: [Faces<T>; 2],
    pub least_square: f64,
    pub is_within_reach: bool,
}

impl<T: Copy + Default> Default for Near<T> {
    fn default() -> Self {
        Self { exposed: [Faces::default(); 2], least_square: f64::INFINITY, is_within_reach: false }
    }
}

impl<T: Copy + Into<u128>> Near<T> {
    pub fn encode(&self, into: &mut Vec<u8>) {
        self.exposed.iter().for_each(|faces| faces.encode(into));
        into.fixed(self.least_square.to_bits());
        into.varint(self.is_within_reach.into());
    }
}

/// A contact's sums, in the volume's indices.
#[derive(Clone, Debug, Default)]
pub struct ContactTotals {
    /// The faces that the two objects share.
    pub shared: Faces<u128>,
    /// For each channel, the voxels on both sides of each of those.
    intensities: Vec<Values>,
    near: Near<u128>,
}

impl ContactTotals {
    /// Starts another contact.
    #[inline]
    pub fn reset(&mut self, wanted: ContactsWanted) {
        self.shared = Faces::default();
        self.intensities.clear();
        self.intensities.resize(wanted.channels, Values::default());
        if wanted.nearness {
            self.near = Near::default();
        }
    }

    /// Appends the totals so far, as the piece of a block at the volume's corner.
    pub fn encode(&self, wanted: ContactsWanted, into: &mut Vec<u8>) {
        self.shared.encode(into);
        self.intensities.iter().for_each(|values| values.encode(into));
        if wanted.nearness {
            self.near.encode(into);
        }
    }

    /// Adds a piece of the block that starts at `corner`.
    ///
    /// # Errors
    /// If the bytes end too soon.
    #[inline]
    pub fn add_piece(&mut self, mut piece: Take, corner: Index, wanted: ContactsWanted) -> Result<()> {
        self.shared.add_encoded(&mut piece, corner)?;
        for values in &mut self.intensities {
            values.count = values.count.wrapping_add(piece.varint()?);
            values.sum += Sum::decode(&mut piece)?;
        }
        if wanted.nearness {
            let near = &mut self.near;
            near.exposed.iter_mut().try_for_each(|faces| faces.add_encoded(&mut piece, corner))?;
            near.least_square = near.least_square.min(f64::from_bits(piece.fixed()?));
            near.is_within_reach |= piece.varint()? != 0;
        }
        Ok(())
    }

    /// The mean of a channel. NaN where the image has none of the voxels.
    pub fn intensity_mean(&self, channel: usize) -> f64 {
        let Values { count, sum } = self.intensities[channel];
        sum.value() / count as f64
    }

    /// Whether the objects come within reach of each other.
    pub fn is_within_reach(&self) -> bool {
        self.near.is_within_reach
    }

    /// The least distance between their voxels' centres.
    pub fn distance(&self) -> f64 {
        self.near.least_square.sqrt()
    }

    /// Each object's exposed faces that are within reach of the other.
    pub fn exposed(&self) -> &[Faces<u128>; 2] {
        &self.near.exposed
    }
}
