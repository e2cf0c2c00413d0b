//! Sums over each object's voxels, from which its properties follow.
//!
//! A block gives a *piece* for each id in it. Pieces add up to [`Totals`] exactly, so in any order.

mod block;
mod intensity;
pub mod shape;
pub mod surface;

use segtools_base::Result;
use segtools_base::encoding::{Take, damaged};
use segtools_grid::Index;
use serde::{Deserialize, Serialize};

pub use block::BlockMeasurer;
pub use intensity::Intensity;

/// The longest side of a block whose sums are sure to fit in 64 bits.
pub const MAX_BLOCK_EXTENT: u64 = 1 << 16;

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
        (self.voxels, self.min, self.max, self.sums) = (0, [u64::MAX; 3], [0; 3], [0; 3]);
        if wanted.moments {
            self.moments = [0; 6];
        }
        if wanted.pairs {
            self.pairs = [0; 13];
        }
        self.intensities.clear();
        self.intensities.resize(wanted.channels, Intensity::default());
    }

    /// Adds a piece that [`BlockMeasurer::encode`] wrote for the block that starts at `corner`.
    ///
    /// # Errors
    /// If the bytes end too soon.
    #[inline]
    pub fn add_piece(&mut self, mut piece: Take, corner: Index, wanted: Wanted) -> Result<()> {
        if wanted.pairs {
            for pairs in &mut self.pairs {
                *pairs = pairs.wrapping_add(piece.varint()?);
            }
        }
        let voxels = piece.below(1 << 32)?;
        if voxels == 0 {
            return Ok(());
        }
        self.voxels += voxels;
        let (offsets, extents_and_sums) = (piece.varints::<3>()?, piece.varints::<6>()?);
        let (mut min, mut sums) = ([0; 3], [0; 3]);
        for axis in 0..3 {
            if offsets[axis] >= MAX_BLOCK_EXTENT || extents_and_sums[axis] > MAX_BLOCK_EXTENT {
                return Err(damaged());
            }
            let start = corner[axis] + offsets[axis];
            self.min[axis] = self.min[axis].min(start);
            self.max[axis] = self.max[axis].max(start + extents_and_sums[axis]);
            (min[axis], sums[axis]) = (i128::from(start), i128::from(extents_and_sums[3 + axis]));
            self.sums[axis] += sums[axis] + i128::from(voxels) * min[axis];
        }
        if wanted.moments {
            for ((moment, &[a, b]), own) in self.moments.iter_mut().zip(&MOMENT_AXES).zip(&piece.varints::<6>()?) {
                let shift = min[a]
                    .wrapping_mul(sums[b] + i128::from(voxels) * min[b])
                    .wrapping_add(min[b].wrapping_mul(sums[a]));
                *moment = moment.wrapping_add(shift).wrapping_add((*own).into());
            }
        }
        self.intensities.iter_mut().try_for_each(|intensity| intensity.add_encoded(&mut piece))
    }

    /// The mean index along an axis.
    #[inline]
    pub fn mean(&self, axis: usize) -> f64 {
        to_f64(self.sums[axis]) / self.voxels as f64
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
