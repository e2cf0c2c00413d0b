//! The sizes of an object's convex hull.

use super::run::Run;
use super::{Column, Context, Measurement, Results};
use segtools_kernels::hull::Corners;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hull {
    pub(super) ndim: u8,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    voxels: u64,
    corners: Corners,
}

impl Measurement for Hull {
    type State = Outline;

    fn accumulate(&self, outline: &mut Outline, run: &Run) {
        outline.voxels += run.len;
        outline.corners.add_run(run.first_voxel(), run.len as i64);
    }

    fn end_block(&self, outline: &mut Outline) {
        outline.corners.thin();
    }

    fn combine(&self, outline: &mut Outline, later: Outline) {
        outline.voxels += later.voxels;
        outline.corners.add(&later.corners);
    }

    fn uses(&self) -> &[Context] {
        &[]
    }

    fn columns(&self) -> Vec<Column> {
        let size = Column::physical(if self.ndim == 3 { "convex_volume" } else { "convex_area" }, self.ndim);
        vec![size, Column::float("solidity"), Column::physical("feret_diameter_max", 1)]
    }

    fn finish(&self, outline: &Outline, Results { values, voxel_size }: &mut Results) -> Option<Outline> {
        let mut solid_size = [0.0; 3];
        solid_size[3 - voxel_size.len()..].copy_from_slice(voxel_size);
        let convex = outline.corners.convex_image(solid_size);
        let size = convex.voxels as f64 * voxel_size.iter().product::<f64>();
        let solidity = outline.voxels as f64 / convex.voxels as f64;
        values.copy_from_slice(&[size, solidity, convex.diameter]);
        None
    }
}
