//! Counts the pairs of neighbouring voxels across block borders, so that those add no surface.

use super::{FACES, MeasureSpec, RecordBuilder, section};
use crate::stages::components::{reaches, seams_of};
use segtools_base::Result;
use segtools_blockwise::{Engine, Needs, Records, Stage, Worker};
use segtools_grid::{Connectivity, Runs};
use segtools_kernels::faces;
use serde_json::json;

struct SeamStage<'a> {
    spec: &'a MeasureSpec,
    blocks: &'a Records,
}

/// It reads only the records, which the driver has at hand, so it runs there.
pub(super) fn run(spec: &MeasureSpec, blocks: &Records, tasks: &[u64], engine: &Engine) -> Result<Records> {
    engine.run_here("seams", &json!({"seams": blocks.digest()}), tasks, &SeamStage { spec, blocks })
}

impl Stage for SeamStage<'_> {
    fn needs(&self) -> Needs {
        let [depth, height, width] = self.spec.grid().cell;
        let faces = (0..3)
            .filter(|&axis| self.spec.grid().counts()[axis] > 1)
            .map(|axis| [height * width, depth * width, depth * height][axis]);
        Needs { per_task: faces.sum::<u64>() * Runs::BYTES_PER_RUN, ..Needs::default() }
    }

    fn worker(&self, _: u64) -> Result<Worker<'_>> {
        let grid = self.spec.grid();
        let mut builder = RecordBuilder::default();
        let mut near = Runs::default();
        let mut far = Runs::default();
        let mut bytes = Vec::new();
        Ok(Box::new(move |block, outcome| {
            let mut read_face = |block: u64, axis: usize, is_high: bool, face: &mut Runs| {
                let Some(place) = self.blocks.find(block) else { return Ok(false) };
                let record = self.blocks.at(place);
                record.read(section(record, FACES + 2 * axis + usize::from(is_high))?, &mut bytes)?;
                faces::decode(&bytes, grid.region(block).dims(), axis, u64::MAX, face).map(|()| true)
            };
            builder.measurer.reset(self.spec.wanted);
            let mut loaded_axis = None;
            for seam in seams_of(grid, block, Connectivity::FULL) {
                if loaded_axis.replace(seam.axis) != Some(seam.axis) {
                    read_face(block, seam.axis, true, &mut near)?;
                }
                if reaches(&near, seam.offset) && read_face(seam.neighbour, seam.axis, false, &mut far)? {
                    faces::for_each_contact(&near, &far, seam.offset, Connectivity::FULL, |ours, theirs, row_step| {
                        builder.measurer.add_seam_pairs(ours, theirs, seam.axis, row_step);
                    });
                }
            }
            builder.build(0, self.spec.dtype, &mut outcome.record);
            Ok(())
        }))
    }
}
