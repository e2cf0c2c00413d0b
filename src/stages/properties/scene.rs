//! What measurements are shown: the labels, and as far as they use them, a halo, an image and the distances.

use crate::measurements::run::{Place, Run};
use crate::sources::Locality;
use crate::sources::aligned::{ChannelBoxes, Intensity, IntensitySpec};
use crate::sources::rebuild::{Named, Rebuilder};
use crate::sources::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use crate::sources::surroundings::Surroundings;
use crate::sources::voxels::{BoxedReader, Reading, SharedVoxels, VoxelSpec};
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Index, Region, Runs, Scalar, Voxels, with_scalar};
use segtools_volume::SampleBuffers;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

#[derive(Serialize, Deserialize)]
pub(super) struct SceneSpec {
    labels: Named,
    has_halo: bool,
    intensity: Option<IntensitySpec>,
    distance: Option<VoxelSpec>,
}

pub(crate) struct Scene<'a> {
    labels: SharedRuns<'a>,
    /// The same, with a voxel around each block.
    surroundings: Option<Surroundings<'a>>,
    pub intensity: Option<Intensity<'a>>,
    pub distance: Option<SharedVoxels<'a>>,
}

impl<'a> Scene<'a> {
    /// Only the labels.
    pub fn new(labels: SharedRuns<'a>, has_halo: bool, resources: Resources) -> Self {
        let surroundings = has_halo.then(|| Surroundings::new(labels.clone(), [1; 3], resources));
        Self { labels, surroundings, intensity: None, distance: None }
    }

    pub(super) fn spec(&self) -> SceneSpec {
        SceneSpec {
            labels: self.labels.spec(),
            has_halo: self.surroundings.is_some(),
            intensity: self.intensity.as_ref().map(Intensity::spec),
            distance: self.distance.as_ref().map(|distance| distance.spec()),
        }
    }

    pub(super) fn rebuild(spec: &SceneSpec, rebuilder: &Rebuilder) -> Result<Self> {
        Ok(Self {
            intensity: spec.intensity.as_ref().map(|image| Intensity::rebuild(image, rebuilder)).transpose()?,
            distance: spec.distance.as_ref().map(|distance| rebuilder.voxels(distance)).transpose()?,
            ..Self::new(rebuilder.runs(&spec.labels)?, spec.has_halo, rebuilder.assignment.resources)
        })
    }

    pub fn labels(&self) -> &dyn RunSource {
        &*self.labels
    }

    pub(super) fn channels(&self) -> usize {
        self.intensity.as_ref().map_or(0, |image| image.channels.len())
    }

    /// What reading blocks takes, beside their runs.
    pub fn needs(&self, cell: Index) -> Needs {
        let of_labels = self.surroundings.as_ref().map_or_else(|| self.labels.needs(cell), |around| around.needs(cell));
        let of_image = self.intensity.as_ref().map(|image| image.needs_of_all(cell));
        let of_distance = self.distance.as_ref().map(|distance| distance.needs(Reading::whole(cell)));
        let of_rows =
            Needs { per_task: 4 * cell[0] * cell[1] + 8 * cell[2] * self.channels() as u64, ..Needs::default() };
        of_labels + of_rows + of_image.unwrap_or_default() + of_distance.unwrap_or_default()
    }

    pub(super) fn locality(&self) -> Locality {
        let of_labels = self.surroundings.as_ref().map_or_else(|| self.labels.locality(), Surroundings::locality);
        self.intensity.iter().map(|image| image.overlay.locality()).fold(of_labels, Locality::beside)
    }

    /// A number that changes when the stored data that a block is shown does.
    pub(super) fn stamp(&self, block: &Region) -> Result<u64> {
        let mut stamp = self.labels.stamp(&self.around(block))?;
        if let Some(distance) = &self.distance {
            stamp = mix([stamp, distance.stamp(block)?]);
        }
        self.intensity.as_ref().map_or(Ok(stamp), |image| image.stamp(block, stamp))
    }

    fn around(&self, block: &Region) -> Region {
        self.surroundings.as_ref().map_or(*block, |surroundings| surroundings.around(block))
    }

    /// One thread's way to blocks of a shape.
    pub fn reader(&self, cell: Index, limit: RunLimit) -> SceneReader<'_> {
        SceneReader {
            scene: self,
            read_runs: match &self.surroundings {
                Some(surroundings) => surroundings.reader(cell, limit),
                None => self.labels.reader(cell, limit),
            },
            read_distance: self.distance.as_ref().map(|distance| distance.reader(Reading::whole(cell))),
            runs: Runs::default(),
            samples: SampleBuffers::default(),
            image: ChannelBoxes::default(),
        }
    }
}

pub(crate) struct SceneReader<'a> {
    scene: &'a Scene<'a>,
    read_runs: RunReader<'a>,
    read_distance: Option<BoxedReader<'a>>,
    runs: Runs,
    samples: SampleBuffers,
    image: ChannelBoxes,
}

/// One of a block's runs.
#[derive(Clone, Copy)]
pub(crate) struct ListedRun {
    pub id: u64,
    /// The numbers of its row and of itself, among those of the block with its halo.
    row: u32,
    run: u32,
}

impl SceneReader<'_> {
    /// The memory for each run, with its place in a list that is sorted.
    pub const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 2 * size_of::<ListedRun>() as u64;

    /// Reads a block's labels, and replaces `listed` by its runs in C order.
    pub fn list_runs(&mut self, block: &Region, listed: &mut Vec<ListedRun>) -> Result<()> {
        (self.read_runs)(block, &mut self.runs)?;
        let runs = &self.runs;
        let [first_z, first_y, first_x] = block.offset_in(&self.scene.around(block));
        let [depth, height, width] = block.dims();
        let is_inside =
            |&run: &usize| runs.ends[run] as usize > first_x && (runs.starts[run] as usize) < first_x + width;
        listed.clear();
        for z in first_z..first_z + depth {
            for y in first_y..first_y + height {
                let row = (z * runs.dims[1] + y) as u32;
                let list = |run: usize| ListedRun { id: runs.values[run], row, run: run as u32 };
                listed.extend(runs.row(z, y).filter(is_inside).map(list));
            }
        }
        Ok(())
    }

    /// Reads the rest of the block whose runs were listed last.
    pub fn view(&mut self, block: &Region) -> Result<View<'_>> {
        if let Some(image) = &self.scene.intensity {
            image.read_all(block, &mut self.samples, &mut self.image)?;
        }
        Ok(View {
            block: *block,
            around: self.scene.around(block),
            ndim: self.scene.labels.space().ndim(),
            runs: &self.runs,
            image: &self.image,
            distance: self.read_distance.as_mut().map(|reader| reader.read(block)).transpose()?,
            start: [0; 3],
            values: Vec::new(),
            distances: Vec::new(),
        })
    }
}

/// A block that has been read.
pub(crate) struct View<'a> {
    block: Region,
    around: Region,
    ndim: usize,
    runs: &'a Runs,
    image: &'a ChannelBoxes,
    distance: Option<Voxels<'a>>,
    /// These are of the run last shown.
    start: Index,
    values: Vec<f64>,
    distances: Vec<f64>,
}

impl View<'_> {
    #[inline]
    pub fn show(&mut self, ListedRun { id, row, run }: ListedRun) -> Run<'_> {
        let height = self.runs.dims[1] as u32;
        let corner = self.around.start;
        let first = [row / height, row % height, self.runs.starts[run as usize]];
        let beyond = [first[0] + 1, first[1] + 1, self.runs.ends[run as usize]];
        let whole = Region {
            frame: self.block.frame,
            start: from_fn(|axis| corner[axis] + u64::from(first[axis])),
            end: from_fn(|axis| corner[axis] + u64::from(beyond[axis])),
        };
        let line = whole.intersect(&self.block);
        let len = line.dims()[2];
        self.start = line.start;
        let covered = self.copy_intensities(&line);
        if let Some(distance) = self.distance {
            self.distances.resize(len, 0.0);
            copy_row(distance, line.offset_in(&self.block), &mut self.distances);
        }
        let [z, y, x] = line.offset_in(&self.around);
        Run {
            start: &self.start[3 - self.ndim..],
            len: len as u64,
            intensity: self.values.get(..len).unwrap_or_default(),
            distance: &self.distances,
            values: &self.values,
            covered: [covered.start, covered.end],
            place: Place { runs: self.runs, row: [z, y], x: x as u32, id },
        }
    }

    /// Returns which of the line's voxels the image covers.
    #[inline]
    fn copy_intensities(&mut self, line: &Region) -> Range<usize> {
        let len = line.dims()[2];
        self.values.clear();
        self.values.resize(len * self.image.count(), f64::NAN);
        let Some(part) = self.image.part_of(line) else { return 0..0 };
        let first = part.region.offset_in(line)[2];
        let covered = first..first + part.region.dims()[2];
        for (channel, values) in self.values.chunks_exact_mut(len).enumerate() {
            copy_row(self.image.channel(channel), part.offset, &mut values[covered.clone()]);
        }
        covered
    }
}

/// Fills `into` with the voxels from a place on.
#[inline]
fn copy_row(voxels: Voxels, [z, y, x]: [usize; 3], into: &mut [f64]) {
    let bytes = &voxels.row(z, y)[x * voxels.dtype.size()..];
    with_scalar!(voxels.dtype, T => into.iter_mut().zip(T::all(bytes)).for_each(|(value, voxel)| *value = Scalar::to_f64(voxel)));
}
