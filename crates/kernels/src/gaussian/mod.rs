//! Gaussian smoothing, as `scipy.ndimage.gaussian_filter` does it for an image cast to `float32`.
//!
//! There is a pass along z, then y, then x. Each takes its weighted sums in `f64` and rounds them to `f32`. A voxel's
//! sum is taken in one fixed order, so the result depends neither on the processor nor on how the volume is cut.

mod filter;
mod passes;
#[cfg(test)]
mod tests;

use crate::Instructions;
use filter::Filter;
use passes::Layout;
use segtools_base::Result;
use segtools_grid::{Index, Voxels};
use std::array::from_fn;

pub use passes::GaussianBuffers;
pub(crate) use passes::Passes;

/// Takes a finished plane and its number.
pub(crate) type Emit<'a> = dyn FnMut(usize, &[f32]) -> Result<()> + 'a;

/// A Gaussian filter in three dimensions.
#[derive(Clone, Debug)]
pub struct Gaussian {
    /// Along z, y and x.
    filters: [Filter; 3],
}

/// The box to smooth, among the voxels that its filters reach.
#[derive(Clone, Copy)]
struct PaddedBox<'a> {
    padded: Voxels<'a>,
    offset: [usize; 3],
    dims: [usize; 3],
}

impl Gaussian {
    /// `sigma` is in voxels along z, y and x, each from 0 to 256. An axis whose sigma is 0 is left alone.
    pub fn new(sigma: [f64; 3]) -> Self {
        Self { filters: sigma.map(Filter::new) }
    }

    /// How many voxels the filter reaches on either side: four times sigma, rounded.
    pub fn radius(&self) -> Index {
        from_fn(|axis| self.filters[axis].radius() as u64)
    }

    /// An upper bound on the bytes of [`GaussianBuffers`] for result boxes of at most this shape.
    pub fn memory(&self, shape: Index) -> u64 {
        let dims = shape.map(|extent| extent as usize);
        let padded_dims = from_fn(|axis| dims[axis] + 2 * self.filters[axis].radius());
        Layout::new(&self.filters, dims, padded_dims).bytes() as u64
    }

    /// Smooths the box of extent `dims` that starts at `offset` in `padded`.
    ///
    /// Each finished plane goes to `emit` in order, packed, with its z in the box. `padded` must reach the radius
    /// beyond the box on every side, except where it ends at the array's border. Beyond its ends it is reflected.
    ///
    /// # Errors
    /// The first that `emit` returns.
    pub fn smooth(
        &self,
        padded: Voxels,
        offset: [usize; 3],
        dims: [usize; 3],
        buffers: &mut GaussianBuffers,
        instructions: Instructions,
        emit: &mut dyn FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        if dims.contains(&0) {
            return Ok(());
        }
        let source = self.within_reach(PaddedBox { padded, offset, dims });
        let passes = Passes::new(&self.filters, source, buffers);
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if let Some(vectors) = crate::vector::Vectors::detect(instructions) {
            return vectors.smooth(passes, emit);
        }
        let _ = instructions;
        passes.run(emit, |_| {})
    }

    /// Drops the padding that lies beyond the radius.
    fn within_reach<'a>(&self, source: PaddedBox<'a>) -> PaddedBox<'a> {
        let PaddedBox { padded, offset, dims } = source;
        let before: [usize; 3] = from_fn(|axis| self.filters[axis].radius().min(offset[axis]));
        let after = |axis: usize| self.filters[axis].radius().min(padded.dims[axis] - offset[axis] - dims[axis]);
        let start = from_fn(|axis| offset[axis] - before[axis]);
        let padded_dims = from_fn(|axis| before[axis] + dims[axis] + after(axis));
        PaddedBox { padded: padded.crop(start, padded_dims), offset: before, dims }
    }
}
