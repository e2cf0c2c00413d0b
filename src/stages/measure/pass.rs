//! The tasks of the measuring stage.

use super::{RecordBuilder, Subject};
use crate::sources::Locality;
use crate::sources::aligned::Intensity;
use crate::sources::runs::RunLimit;
use crate::stages::blocks;
use crate::stages::components::extract_faces;
use crate::stages::overlap::BlockOverlaps;
use crate::stages::reduce::Appendix;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Needs, Record, Resources, Stage, Worker};
use segtools_grid::{Grid, Region, Runs};
use segtools_kernels::measure::BlockMeasurer;
use segtools_volume::SampleBuffers;

const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 4;

pub(super) struct MeasureStage<'a> {
    pub subject: Subject<'a>,
    pub grid: Grid,
}

impl MeasureStage<'_> {
    fn fixed_needs(&self) -> Needs {
        let Subject { labels, intensity, companions, .. } = self.subject;
        let block = self.grid.cell;
        let rows = Needs { per_task: 4 * block[0] * block[1] + (2 << 20), ..Needs::default() };
        let of_companions = companions.iter().map(|companion| companion.labels.needs(block));
        let of_image = intensity.map(|image| image.overlay.needs(block));
        of_companions.chain(of_image).fold(labels.needs(block) + rows, |all, needs| all + needs)
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        let Subject { labels, intensity, companions, .. } = self.subject;
        let mut stamp = labels.stamp(region)?;
        for companion in companions {
            stamp = mix([stamp, companion.labels.stamp(region)?]);
        }
        intensity.map_or(Ok(stamp), |image| image.stamp(region, stamp))
    }

    fn add_intensity(
        &self,
        region: &Region,
        runs: &Runs,
        samples: &mut SampleBuffers,
        measurer: &mut BlockMeasurer,
    ) -> Result<()> {
        let Some(Intensity { overlay, channels }) = self.subject.intensity else { return Ok(()) };
        let covered = overlay.aligned.covered(region);
        if runs.is_empty() || covered.voxels() == 0 {
            return Ok(());
        }
        for (place, &channel) in channels.iter().enumerate() {
            let voxels = overlay.aligned.read(&covered, Some(channel), samples)?;
            measurer.add_intensity(runs, place, voxels, covered.offset_in(region), region.start);
        }
        Ok(())
    }
}

impl Stage for MeasureStage<'_> {
    fn needs(&self) -> Needs {
        self.fixed_needs() + Needs { per_task: self.grid.planned_runs() * BYTES_PER_RUN, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let Self { subject: Subject { labels, dtype, wanted, companions, .. }, grid } = *self;
        let fixed = self.fixed_needs().per_task;
        // Buffers keep their largest size, so runs and pieces each have a share of their own. So have companions' runs
        // and pairs.
        let shares = if companions.is_empty() { 2 } else { 4 };
        let share = memory.saturating_sub(fixed) / shares;
        let piece_bytes = BlockMeasurer::bytes_per_piece(wanted);
        let limit = RunLimit::new(memory, fixed, shares * BYTES_PER_RUN);
        let mut read = labels.reader(grid.cell, limit);
        let mut read_others = Vec::from_iter(companions.iter().map(|other| other.labels.reader(grid.cell, limit)));
        let mut runs = Runs::default();
        let mut others = Runs::default();
        let mut samples = SampleBuffers::default();
        let mut builder = RecordBuilder::default();
        let mut overlaps = BlockOverlaps::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            let stamp = self.stamp(&region)?;
            read(&region, &mut runs)?;
            let measurer = &mut builder.measurer;
            measurer.reset(wanted);
            measurer.find_pieces(&runs, (share / piece_bytes) as usize).map_err(|pieces| {
                let what = format!("the block at {:?}, with about {pieces} objects,", region.start);
                // A later block may have an object in every voxel.
                Resources::shortfall(&what, shares * (grid.cell_voxels() * piece_bytes).saturating_sub(share))
            })?;
            measurer.add_geometry(&runs);
            self.add_intensity(&region, &runs, &mut samples, measurer)?;
            if wanted.pairs {
                extract_faces(&runs, &grid, block, &mut builder.faces);
            }
            builder.build(stamp, dtype, &mut outcome.record);

            let mut appendix = Appendix::new(&mut outcome.record);
            for (companion, read_other) in companions.iter().zip(&mut read_others) {
                match runs.is_empty() {
                    true => others.reset_empty(region.dims()),
                    false => read_other(&region, &mut others)?,
                }
                overlaps.count(&region, [&runs, &others], &companion.lookout, share)?;
                overlaps.write(&companion.lookout, &mut appendix);
            }
            appendix.finish();
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.stamp(&self.grid.region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        let of_companions = self.subject.companions.iter().map(|companion| companion.labels.locality());
        let of_others = of_companions.chain(self.subject.intensity.map(|image| image.overlay.locality()));
        blocks::schedule(tasks, &self.grid, of_others.fold(self.subject.labels.locality(), Locality::beside))
    }
}
