//! The contacts stage. A record is a stamp, the pieces, and the block's [`sides`](super::sides).

use super::sides::{SIDES, plane};
use super::{ContactSearch, too_many_pairs, write_pieces};
use crate::sources::aligned::Intensity;
use crate::sources::runs::{RunLimit, RunReader};
use crate::sources::surroundings::Surroundings;
use crate::stages::blocks;
use crate::stages::components::extract_faces;
use crate::stages::reduce::Appendix;
use segtools_base::Result;
use segtools_base::encoding::{Put, mix};
use segtools_blockwise::{Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Region, Runs};
use segtools_kernels::faces;
use segtools_kernels::morphology::Window;
use segtools_kernels::pairs::{ContactCounter, Joint, Meeting, NearnessFinder, Patch, TooManyPairs};
use segtools_volume::SampleBuffers;

pub(super) struct WithinStage<'a> {
    pub search: &'a ContactSearch<'a>,
    pub grid: Grid,
}

impl WithinStage<'_> {
    pub fn fixed_needs(&self) -> Needs {
        let ContactSearch { volumes, sought, intensity } = self.search;
        let block @ [depth, height, width] = self.grid.cell;
        let of_volume = |volume: &Surroundings| match sought.reach {
            Some(_) => volume.needs(block),
            None => volume.source.needs(block),
        };
        let of_image = intensity.as_ref().map(|Intensity { overlay, channels }| {
            let sides = 2 * (depth * height + depth * width + height * width) * overlay.volume().dtype().size() as u64;
            overlay.needs(block) + Needs { per_task: 3 * sides * channels.len() as u64, ..Needs::default() }
        });
        let own = Needs {
            per_task: 16 * depth * height + sought.reach.map_or(0, |reach| reach.memory()),
            ..Needs::default()
        };
        volumes.iter().map(of_volume).chain(of_image).fold(own, |all, needs| all + needs)
    }

    /// For each volume a run in the block, and one in its window. Two volumes have those of both joined too.
    fn bytes_per_run(&self) -> u64 {
        let ContactSearch { volumes, sought, .. } = self.search;
        let joined = if volumes.len() > 1 { 6 } else { 0 };
        Runs::BYTES_PER_RUN * (volumes.len() as u64 * (1 + u64::from(sought.reach.is_some())) + joined)
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        let labels = self.search.volumes.iter().try_fold(0, |all, volume| Ok(mix([all, volume.stamp(region)?])))?;
        self.search.intensity.as_ref().map_or(Ok(labels), |image| image.stamp(region, labels))
    }
}

impl Stage for WithinStage<'_> {
    fn needs(&self) -> Needs {
        // Enough for a run at every sixteenth voxel. A block that has more is done alone.
        let per_task =
            self.grid.cell_voxels().div_ceil(16) * 2 * Runs::BYTES_PER_RUN * self.search.volumes.len() as u64;
        self.fixed_needs() + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let ContactSearch { volumes, sought, .. } = self.search;
        let fixed = self.fixed_needs().per_task;
        // Buffers keep their largest size, so runs and pairs each have a share of their own. Windows need the larger.
        let for_pairs = memory.saturating_sub(fixed) / if sought.reach.is_some() { 4 } else { 2 };
        let limit = RunLimit::new(memory, fixed + for_pairs, self.bytes_per_run());
        let reader = |volume| match sought.reach {
            Some(_) => Surroundings::reader(volume, self.grid.cell, limit),
            None => volume.source.reader(self.grid.cell, limit),
        };
        let mut counter = BlockCounter {
            stage: self,
            for_pairs,
            readers: volumes.iter().map(reader).collect(),
            windows: vec![Runs::default(); volumes.len()],
            blocks: vec![Runs::default(); volumes.len()],
            finder: sought.reach.map(NearnessFinder::new),
            counter: self.search.counter(),
            joint: Joint::default(),
            joined: Runs::default(),
            samples: SampleBuffers::default(),
            faces: Default::default(),
        };
        Ok(Box::new(move |block, outcome| {
            outcome.record.fixed(self.stamp(&self.grid.region(block))?);
            counter.count(block, Appendix::new(&mut outcome.record))
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.stamp(&self.grid.region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.grid, self.search.locality())
    }
}

/// One thread's buffers.
struct BlockCounter<'a> {
    stage: &'a WithinStage<'a>,
    for_pairs: u64,
    readers: Vec<RunReader<'a>>,
    /// Each volume's runs around the block, if there is a reach.
    windows: Vec<Runs>,
    /// Those in the block.
    blocks: Vec<Runs>,
    finder: Option<NearnessFinder>,
    counter: ContactCounter,
    joint: Joint,
    joined: Runs,
    samples: SampleBuffers,
    faces: [Runs; SIDES],
}

impl BlockCounter<'_> {
    fn count(&mut self, block: u64, mut appendix: Appendix) -> Result<()> {
        let WithinStage { search, grid } = self.stage;
        let region = grid.region(block);
        let read_into = if self.finder.is_some() { &mut self.windows } else { &mut self.blocks };
        self.readers.iter_mut().zip(read_into).try_for_each(|(read, runs)| read(&region, runs))?;
        self.count_pairs(&region).map_err(|TooManyPairs| too_many_pairs(&region, self.for_pairs))?;
        let image_sides = search.intensity.as_ref().map(|image| self.add_intensity(image, block)).transpose()?;

        write_pieces(&self.counter, &mut appendix);
        for runs in &self.blocks {
            extract_faces(runs, grid, block, &mut self.faces);
            self.faces.iter().for_each(|face| appendix.add_bytes(|record| faces::encode(face, record)));
        }
        image_sides.into_iter().flatten().for_each(|bytes| appendix.add_bytes(|record| record.extend(bytes)));
        appendix.finish();
        Ok(())
    }

    fn count_pairs(&mut self, region: &Region) -> Result<(), TooManyPairs> {
        let search = self.stage.search;
        let most = search.most_pairs(self.for_pairs);
        self.counter.reset();
        if let Some(finder) = &mut self.finder {
            let offset = region.offset_in(&search.volumes[0].around(region));
            let dims = region.dims();
            self.blocks.iter_mut().zip(&self.windows).for_each(|(block, window)| block.copy_box(window, offset, dims));
            let windows = Vec::from_iter(self.windows.iter().map(|runs| Window { runs, offset, dims }));
            self.counter.add_nearness(&windows, finder, most)?;
        }
        self.joint.clear();
        let labels = self.joint.as_one(&self.blocks, &mut self.joined);
        self.counter.add_faces(Meeting::Within(labels), &self.joint, most)
    }

    /// Returns each channel's voxels on each side of the block.
    fn add_intensity(&mut self, image: &Intensity, block: u64) -> Result<Vec<Vec<u8>>> {
        let grid = &self.stage.grid;
        let region = grid.region(block);
        let covered = image.overlay.aligned.covered(&region);
        let labels = if let [only] = &self.blocks[..] { only } else { &self.joined };
        let mut sides = vec![Vec::new(); SIDES * image.channels.len()];
        if labels.is_empty() || covered.voxels() == 0 {
            return Ok(sides);
        }
        for (place, (&channel, sides)) in image.channels.iter().zip(sides.chunks_mut(SIDES)).enumerate() {
            let voxels = image.overlay.aligned.read(&covered, Some(channel), &mut self.samples)?;
            let patch = Patch { voxels, offset: covered.offset_in(&region) };
            self.counter.add_intensity(Meeting::Within(labels), &self.joint, place, patch);
            for (side, bytes) in sides.iter_mut().enumerate() {
                let plane = plane(&region, side).intersect(&covered);
                if plane.voxels() > 0 && blocks::has_neighbour(grid, block, side) {
                    voxels.crop(plane.offset_in(&covered), plane.dims()).rows().for_each(|row| bytes.extend(row));
                }
            }
        }
        Ok(sides)
    }
}
