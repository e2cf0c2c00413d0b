//! Counts the faces between each block and the next ones, from the sides that their records have.

use super::sides::{plane, side};
use super::{ContactSearch, too_many_pairs, write_pieces};
use crate::sources::aligned::Intensity;
use crate::stages::reduce::Appendix;
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::{Engine, Needs, Record, Records, Stage, Worker};
use segtools_grid::{Grid, Runs, Voxels};
use segtools_kernels::faces;
use segtools_kernels::pairs::{ContactCounter, Joint, Meeting, Patch, TooManyPairs};
use serde_json::json;

/// It reads only the records, which the driver has at hand, so it runs there.
pub(super) fn run(
    search: &ContactSearch,
    grid: Grid,
    blocks: &Records,
    tasks: &[u64],
    engine: &Engine,
) -> Result<Records> {
    let spec = json!({"contact_seams": blocks.digest(), "grid": grid, "sought": search.sought});
    engine.run_here("seams", &spec, tasks, &SeamStage { search, grid, blocks })
}

struct SeamStage<'a> {
    search: &'a ContactSearch<'a>,
    grid: Grid,
    blocks: &'a Records,
}

impl SeamStage<'_> {
    /// The runs of two faces of each volume and of both joined, were each voxel one.
    fn face_bytes(&self) -> u64 {
        let Grid { cell, .. } = self.grid;
        let across = (0..3).filter(|&axis| self.grid.counts()[axis] > 1);
        let largest = across.map(|axis| faces::spanned(axis).map(|spanned| cell[spanned]).iter().product()).max();
        largest.unwrap_or(0) * Runs::BYTES_PER_RUN * if self.search.volumes.len() > 1 { 9 } else { 3 }
    }
}

impl Stage for SeamStage<'_> {
    fn needs(&self) -> Needs {
        Needs { per_task: 2 * self.face_bytes() + (1 << 20), ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut counter = SeamCounter {
            stage: self,
            for_pairs: memory.saturating_sub(self.face_bytes()),
            counter: self.search.counter(),
            faces: [(); 2].map(|()| vec![Runs::default(); self.search.volumes.len()]),
            joint: Joint::default(),
            joined: Default::default(),
            bytes: Vec::new(),
        };
        Ok(Box::new(move |block, outcome| {
            counter.counter.reset();
            for axis in 0..3 {
                let next = self.grid.neighbour(block, std::array::from_fn(|along| i64::from(along == axis)));
                if let Some((near, far)) = self.blocks.find(block).zip(next.and_then(|next| self.blocks.find(next))) {
                    counter.count([near, far].map(|place| self.blocks.at(place)), axis)?;
                }
            }
            let mut appendix = Appendix::new(&mut outcome.record);
            write_pieces(&counter.counter, &mut appendix);
            appendix.finish();
            Ok(())
        }))
    }
}

/// One thread's buffers.
struct SeamCounter<'a> {
    stage: &'a SeamStage<'a>,
    for_pairs: u64,
    counter: ContactCounter,
    /// Each volume's face before the seam, and each one's after it.
    faces: [Vec<Runs>; 2],
    joint: Joint,
    joined: [Runs; 2],
    bytes: Vec<u8>,
}

impl SeamCounter<'_> {
    /// Adds the faces between a block and the next along an axis.
    fn count(&mut self, records: [Record; 2], axis: usize) -> Result<()> {
        let SeamStage { search, grid, .. } = self.stage;
        let block = grid.region(records[0].task());
        let sides = [side(axis, true), side(axis, false)];
        for ((record, side), faces) in records.into_iter().zip(sides).zip(&mut self.faces) {
            for (volume, face) in faces.iter_mut().enumerate() {
                Appendix::read_bytes(record, search.section_of_labels(volume, side), &mut self.bytes)?;
                faces::decode(&self.bytes, block.dims(), axis, u64::MAX, face)?;
            }
        }
        self.joint.clear();
        let [near, far] = &mut self.joined;
        let faces = [self.joint.as_one(&self.faces[0], near), self.joint.as_one(&self.faces[1], far)];
        let meeting = Meeting::Across { faces, axis, plane: block.dims()[axis] - 1 };
        let counted = self.counter.add_faces(meeting, &self.joint, search.most_pairs(self.for_pairs));
        counted.map_err(|TooManyPairs| too_many_pairs(&block, self.for_pairs))?;

        let Some(Intensity { overlay, channels }) = &search.intensity else { return Ok(()) };
        let dtype = overlay.volume().dtype();
        for (record, side) in records.into_iter().zip(sides) {
            let covered = overlay.aligned.covered(&plane(&grid.region(record.task()), side));
            if covered.voxels() == 0 || faces.iter().any(|face| face.is_empty()) {
                continue;
            }
            for channel in 0..channels.len() {
                Appendix::read_bytes(record, search.section_of_image(channel, side), &mut self.bytes)?;
                if self.bytes.len() != covered.voxels() as usize * dtype.size() {
                    return Err(damaged());
                }
                let voxels = Voxels::packed(&self.bytes, dtype, covered.dims());
                let patch = Patch { voxels, offset: covered.offset_in(&block) };
                self.counter.add_intensity(meeting, &self.joint, channel, patch);
            }
        }
        Ok(())
    }
}
