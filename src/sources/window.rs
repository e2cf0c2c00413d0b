//! Reading a source in larger boxes than are wanted, for one whose values are wrong near a box's ends.

use super::halo::{Kernel, Padded, PlaneVisitor, Stencil};
use segtools_base::Result;
use segtools_grid::{DataType, Index};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Window {
    pub halo: Index,
    /// The source's.
    pub dtype: DataType,
}

impl Stencil for Window {
    const NAME: &str = "window";

    fn halo(&self) -> Index {
        self.halo
    }

    fn dtype(&self, input: DataType) -> DataType {
        input
    }

    fn fill(&self, _: DataType, fill: u64) -> Option<u64> {
        Some(fill)
    }

    fn memory(&self, [_, height, width]: Index) -> u64 {
        height * width * self.dtype.size() as u64
    }

    fn kernel(&self) -> Kernel<'_> {
        let mut plane = Vec::new();
        Box::new(move |padded, visit| visit_inside(padded, &mut plane, visit))
    }
}

/// Visits the planes of a box as they are, without its halo.
pub(super) fn visit_inside(padded: Padded, plane: &mut Vec<u8>, visit: &mut PlaneVisitor) -> Result<()> {
    let inside = padded.voxels.crop(padded.offset, padded.dims);
    let [depth, height, width] = padded.dims;
    plane.resize(height * width * inside.dtype.size(), 0);
    (0..depth).try_for_each(|z| {
        inside.crop([z, 0, 0], [1, height, width]).copy_into(plane, [1, height, width], [0; 3]);
        visit(z, plane)
    })
}
