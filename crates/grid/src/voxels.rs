//! Dense boxes of voxels, as little-endian bytes.

use crate::{DataType, with_size};

/// A borrowed box of voxels whose rows are contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Voxels<'a> {
    /// The bytes from the first voxel on.
    pub bytes: &'a [u8],
    /// The voxels' type.
    pub dtype: DataType,
    /// The box's extent.
    pub dims: [usize; 3],
    /// The bytes from one plane to the next, and from one row to the next.
    pub strides: [usize; 2],
}

impl<'a> Voxels<'a> {
    /// A box stored in C order without gaps.
    pub fn packed(bytes: &'a [u8], dtype: DataType, dims: [usize; 3]) -> Self {
        let row = dims[2] * dtype.size();
        Self { bytes, dtype, dims, strides: [row * dims[1], row] }
    }

    /// The bytes of one row.
    #[inline]
    pub fn row(&self, z: usize, y: usize) -> &'a [u8] {
        &self.bytes[z * self.strides[0] + y * self.strides[1]..][..self.dims[2] * self.dtype.size()]
    }

    /// Every row, in C order.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.dims[0]).flat_map(move |z| (0..self.dims[1]).map(move |y| self.row(z, y)))
    }

    /// A part of the box.
    pub fn crop(&self, start: [usize; 3], dims: [usize; 3]) -> Self {
        let offset = start[0] * self.strides[0] + start[1] * self.strides[1] + start[2] * self.dtype.size();
        Self { bytes: &self.bytes[offset..], dims, ..*self }
    }

    /// All the bytes, if they lie without gaps.
    pub fn contiguous(&self) -> Option<&'a [u8]> {
        let packed = Self::packed(self.bytes, self.dtype, self.dims).strides;
        let gapless = (0..2).all(|axis| self.dims[axis] == 1 || self.strides[axis] == packed[axis]);
        gapless.then(|| &self.bytes[..packed[0] * self.dims[0]])
    }

    /// Copies the box into a packed box of extent `dims`, at `offset`.
    pub fn copy_into(&self, target: &mut [u8], dims: [usize; 3], offset: [usize; 3]) {
        let size = self.dtype.size();
        copy_strided(self.bytes, [self.strides[0], self.strides[1], size], self.dims, size, target, dims, offset);
    }
}

/// Copies a box of `size`-byte voxels with any byte strides into a packed box of extent `target_dims`, at `offset`.
pub fn copy_strided(
    source: &[u8],
    strides: [usize; 3],
    dims: [usize; 3],
    size: usize,
    target: &mut [u8],
    target_dims: [usize; 3],
    offset: [usize; 3],
) {
    let row_start = |z, y| (((z + offset[0]) * target_dims[1] + y + offset[1]) * target_dims[2] + offset[2]) * size;
    if strides[2] == size {
        let len = dims[2] * size;
        for z in 0..dims[0] {
            for y in 0..dims[1] {
                target[row_start(z, y)..][..len].copy_from_slice(&source[z * strides[0] + y * strides[1]..][..len]);
            }
        }
    } else {
        with_size!(size, N => copy_transposed::<N>(source, strides, dims, target, row_start));
    }
}

/// Copies voxels of `N` bytes whose rows are not contiguous. `row_start` gives a row's place in `target`.
fn copy_transposed<const N: usize>(
    source: &[u8],
    strides: [usize; 3],
    dims: [usize; 3],
    target: &mut [u8],
    row_start: impl Fn(usize, usize) -> usize,
) {
    // Short pieces of rows, taken along the source's densest axis, stay in the cache.
    const PIECE: usize = 16;
    let z_is_denser = strides[0] < strides[1];
    let [outer, inner] = if z_is_denser { [dims[1], dims[0]] } else { [dims[0], dims[1]] };
    for far in 0..outer {
        for x in (0..dims[2]).step_by(PIECE) {
            for near in 0..inner {
                let [z, y] = if z_is_denser { [near, far] } else { [far, near] };
                let from = z * strides[0] + y * strides[1] + x * strides[2];
                let piece = &mut target[row_start(z, y) + x * N..][..PIECE.min(dims[2] - x) * N];
                for (step, voxel) in piece.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                    voxel.copy_from_slice(&source[from + step * strides[2]..][..N]);
                }
            }
        }
    }
}
