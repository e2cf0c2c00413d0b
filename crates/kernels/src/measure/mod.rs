//! Sums over each object's voxels, from which its properties follow.
//!
//! A block gives a *piece* for each id in it. Pieces add up to [`Totals`] exactly, so in any order.

mod block;
mod intensity;
pub mod shape;
pub mod surface;
#[cfg(test)]
mod tests;

use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_grid::Index;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

pub use block::BlockMeasurer;
pub use intensity::Intensity;

/// The longest side of a block whose sums are sure to fit in 64 bits.
pub const MAX_BLOCK_EXTENT: u64 = 1 << 16;

/// A block has fewer voxels than this.
const BLOCK_VOXEL_LIMIT: u64 = 1 << 32;

/// The axes of each second moment.
pub const MOMENT_AXES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

/// Which sums are taken, beside the count, the box and the first moments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wanted {
    /// The second moments.
    pub moments: bool,
    /// The pairs of neighbouring voxels.
    pub pairs: bool,
    /// The number of intensity channels.
    pub channels: usize,
}

/// An object's sums, in the volume's indices.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The number of voxels.
    pub voxels: u64,
    /// The first voxel of the box.
    pub min: Index,
    /// One past the last voxel of the box.
    pub max: Index,
    /// The sums of the indices.
    pub sums: [i128; 3],
    /// The sums of the products of the indices along [`MOMENT_AXES`]. They may wrap, and are exact once centred.
    pub moments: [i128; 6],
    /// For each of the 13 forward steps, the voxels that have another of the object's there.
    pub pairs: [u64; 13],
    /// For each channel.
    pub intensities: Vec<Intensity>,
}

impl Totals {
    /// Starts another object.
    #[inline]
    pub fn reset(&mut self, wanted: Wanted) {
        self.voxels = 0;
        self.min = [u64::MAX; 3];
        self.max = [0; 3];
        self.sums = [0; 3];
        if wanted.moments {
            self.moments = [0; 6];
        }
        if wanted.pairs {
            self.pairs = [0; 13];
        }
        self.intensities.clear();
        self.intensities.resize(wanted.channels, Intensity::default());
    }

    /// Makes this a copy of another, with the room for intensities that it has.
    #[inline]
    pub fn copy_from(&mut self, other: &Self, wanted: Wanted) {
        self.voxels = other.voxels;
        self.min = other.min;
        self.max = other.max;
        self.sums = other.sums;
        if wanted.moments {
            self.moments = other.moments;
        }
        if wanted.pairs {
            self.pairs = other.pairs;
        }
        if wanted.channels > 0 {
            self.intensities.clone_from(&other.intensities);
        }
    }

    /// Adds a piece that [`BlockMeasurer::encode`] wrote for the block that starts at `corner`.
    ///
    /// # Errors
    /// If the bytes end too soon.
    #[inline]
    pub fn add_piece(&mut self, mut piece: Take, corner: Index, wanted: Wanted) -> Result<()> {
        if wanted.pairs {
            self.add_pairs(&mut piece)?;
        }
        let voxels = piece.below(BLOCK_VOXEL_LIMIT)?;
        if voxels == 0 {
            return Ok(());
        }
        self.voxels += voxels;
        let offsets = piece.varints::<3>()?;
        let extents_and_sums = piece.varints::<6>()?;
        let mut min = [0; 3];
        let mut sums = [0; 3];
        for axis in 0..3 {
            let extent = extents_and_sums[axis];
            if offsets[axis] >= MAX_BLOCK_EXTENT || extent > MAX_BLOCK_EXTENT {
                return Err(damaged());
            }
            let start = corner[axis] + offsets[axis];
            self.min[axis] = self.min[axis].min(start);
            self.max[axis] = self.max[axis].max(start + extent);
            min[axis] = i128::from(start);
            sums[axis] = i128::from(extents_and_sums[3 + axis]);
            self.sums[axis] += sums[axis] + i128::from(voxels) * min[axis];
        }
        if wanted.moments {
            for ((moment, &[a, b]), own) in self.moments.iter_mut().zip(&MOMENT_AXES).zip(&piece.varints::<6>()?) {
                // The piece's sums count from the corner of its box.
                let shift = min[a]
                    .wrapping_mul(sums[b] + i128::from(voxels) * min[b])
                    .wrapping_add(min[b].wrapping_mul(sums[a]));
                *moment = moment.wrapping_add(shift).wrapping_add((*own).into());
            }
        }
        self.add_intensities(&mut piece, BLOCK_VOXEL_LIMIT)
    }

    /// Appends the totals so far, without loss, for [`Self::add_encoded`].
    pub fn encode(&self, wanted: Wanted, into: &mut Vec<u8>) {
        if wanted.pairs {
            into.varints(self.pairs);
        }
        into.varint(self.voxels);
        if self.voxels == 0 {
            return;
        }
        into.varints(self.min);
        into.varints::<3>(from_fn(|axis| self.max[axis] - self.min[axis]));
        // Counted from the corner of the box, the sums are short.
        let mut local = Moments { voxels: self.voxels, first: self.sums, second: self.moments };
        local.shift(self.min.map(|start| -i128::from(start)), wanted);
        for sum in local.first {
            into.wide_varint(sum as u128);
        }
        if wanted.moments {
            for moment in local.second {
                into.wide_varint(moment as u128);
            }
        }
        for intensity in &self.intensities {
            intensity.encode(into);
        }
    }

    /// Adds totals that [`Self::encode`] wrote.
    ///
    /// # Errors
    /// If the bytes end too soon, or hold a count or a box that no volume can have.
    pub fn add_encoded(&mut self, mut encoded: Take, wanted: Wanted) -> Result<()> {
        if wanted.pairs {
            self.add_pairs(&mut encoded)?;
        }
        let voxels = encoded.varint()?;
        if voxels == 0 {
            return Ok(());
        }
        self.voxels = self.voxels.checked_add(voxels).ok_or_else(damaged)?;
        let min = encoded.varints::<3>()?;
        let extents = encoded.varints::<3>()?;
        for axis in 0..3 {
            let end = min[axis].checked_add(extents[axis]).ok_or_else(damaged)?;
            self.min[axis] = self.min[axis].min(min[axis]);
            self.max[axis] = self.max[axis].max(end);
        }
        let mut added = Moments { voxels, first: [0; 3], second: [0; 6] };
        for sum in &mut added.first {
            *sum = encoded.wide_varint()? as i128;
        }
        if wanted.moments {
            for moment in &mut added.second {
                *moment = encoded.wide_varint()? as i128;
            }
        }
        added.shift(min.map(i128::from), wanted);
        self.sums = from_fn(|axis| self.sums[axis].wrapping_add(added.first[axis]));
        self.moments = from_fn(|moment| self.moments[moment].wrapping_add(added.second[moment]));
        self.add_intensities(&mut encoded, voxels.saturating_add(1))
    }

    #[inline]
    fn add_pairs(&mut self, encoded: &mut Take) -> Result<()> {
        for pairs in &mut self.pairs {
            *pairs = pairs.wrapping_add(encoded.varint()?);
        }
        Ok(())
    }

    /// Each channel must count fewer voxels than `voxel_limit`.
    #[inline]
    fn add_intensities(&mut self, encoded: &mut Take, voxel_limit: u64) -> Result<()> {
        for intensity in &mut self.intensities {
            intensity.add_encoded(encoded, voxel_limit)?;
        }
        Ok(())
    }

    /// The mean index along an axis.
    #[inline]
    pub fn mean(&self, axis: usize) -> f64 {
        to_f64(self.sums[axis]) / self.voxels as f64
    }
}

/// The sums of some voxels' indices, and of their products along [`MOMENT_AXES`].
struct Moments {
    voxels: u64,
    first: [i128; 3],
    second: [i128; 6],
}

impl Moments {
    /// Moves every voxel by `step`. The sums may wrap; moving back undoes that.
    #[inline]
    fn shift(&mut self, step: [i128; 3], wanted: Wanted) {
        let before = self.first;
        self.first = from_fn(|axis| before[axis].wrapping_add(step[axis].wrapping_mul(self.voxels.into())));
        if wanted.moments {
            for (moment, [a, b]) in self.second.iter_mut().zip(MOMENT_AXES) {
                let change = step[a].wrapping_mul(self.first[b]).wrapping_add(step[b].wrapping_mul(before[a]));
                *moment = moment.wrapping_add(change);
            }
        }
    }
}

/// The conversion from 128 bits is a slow call, and seldom needed.
#[inline]
fn to_f64(number: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(number: i128) -> f64 {
        number as f64
    }
    i64::try_from(number).map_or_else(|_| wide(number), |number| number as f64)
}
