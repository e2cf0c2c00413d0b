//! Labels that are grown or shrunk by a ball, as a source of runs.

use super::Locality;
use super::cast::convert_id;
use super::halo::{pad, within_reach};
use super::mask::{self, MaskBuffers, MaskSpec, Masks};
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::surroundings::Surroundings;
use super::voxels::Reading;
use segtools_base::Result;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use segtools_kernels::Instructions;
use segtools_kernels::morphology::{Ball, Morphologist, TooManyRuns, Window, lay_over};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "morphology";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Dilate,
    Erode,
    Opening,
    Closing,
}

impl Change {
    /// What it consists of, in order.
    fn steps(self) -> &'static [Self] {
        match self {
            Self::Dilate => &[Self::Dilate],
            Self::Erode => &[Self::Erode],
            Self::Opening => &[Self::Erode, Self::Dilate],
            Self::Closing => &[Self::Dilate, Self::Erode],
        }
    }

    /// Whether it only adds to the background. Otherwise it only takes away.
    fn adds(self) -> bool {
        self.steps()[0] == Self::Dilate
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Morphing {
    pub change: Change,
    pub ball: Ball,
    /// The type of the source's ids, and of the result's.
    pub dtypes: [DataType; 2],
}

impl Morphing {
    /// How far a number of its steps reach.
    fn reach(&self, steps: usize) -> Index {
        self.ball.reach().map(|voxels| voxels * steps as u64)
    }
}

#[derive(Serialize, Deserialize)]
struct MorphedSpec {
    source: Named,
    morphing: Morphing,
    masks: Vec<MaskSpec>,
}

pub(crate) struct Morphed<'a> {
    labels: Surroundings<'a>,
    morphing: Morphing,
    /// Where the background may be added to.
    masks: Masks<'a>,
}

impl<'a> Morphed<'a> {
    pub fn new(labels: SharedRuns<'a>, morphing: Morphing, masks: Masks<'a>, resources: Resources) -> Self {
        let halo = morphing.reach(morphing.change.steps().len());
        Self { labels: Surroundings::new(labels, halo, resources), morphing, masks }
    }

    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }
}

fn rebuild(spec: MorphedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let masks = Masks::rebuild(&spec.masks, rebuilder)?;
    Ok(Arc::new(Morphed::new(rebuilder.runs(&spec.source)?, spec.morphing, masks, rebuilder.assignment.resources)))
}

struct Reader<'a> {
    source: &'a Morphed<'a>,
    read_around: RunReader<'a>,
    limit: RunLimit,
    morphologist: Morphologist,
    masking: MaskBuffers,
    /// What the next step works on.
    before: Runs,
    /// The box as it was.
    original: Runs,
}

impl Reader<'_> {
    fn read(&mut self, region: &Region, runs: &mut Runs) -> Result<()> {
        let Morphed { labels, morphing, masks } = self.source;
        let mut outer = labels.around(region);
        (self.read_around)(region, runs)?;
        let keeps_original = morphing.change == Change::Closing || !masks.is_empty();
        if keeps_original {
            self.original.copy_box(runs, region.offset_in(&outer), region.dims());
        }
        for (steps_left, &step) in morphing.change.steps().iter().rev().enumerate().rev() {
            let inner = pad(region, morphing.reach(steps_left), labels.source.space().shape());
            std::mem::swap(&mut self.before, runs);
            let window = Window { runs: &self.before, offset: inner.offset_in(&outer), dims: inner.dims() };
            let apply = if step == Change::Dilate { Morphologist::dilate } else { Morphologist::erode };
            let most = self.limit.runs();
            apply(&mut self.morphologist, window, most, runs)
                .map_err(|TooManyRuns| self.limit.exceeded(region, 2 * most as u64))?;
            outer = inner;
        }
        if !masks.is_empty() && !runs.is_empty() {
            self.masking.read(masks, region, self.limit)?;
            self.masking.apply(runs);
        }
        if keeps_original {
            std::mem::swap(&mut self.before, runs);
            lay_over(&self.original, &self.before, runs);
        }
        if morphing.dtypes[0] != morphing.dtypes[1] {
            runs.values.iter_mut().try_for_each(|id| convert_id(*id, morphing.dtypes).map(|bits| *id = bits))?;
        }
        Ok(())
    }
}

impl RunSource for Morphed<'_> {
    fn spec(&self) -> Named {
        let source = self.labels.source.spec();
        Named::new(NAME, &MorphedSpec { source, morphing: self.morphing, masks: self.masks.spec() })
    }

    fn space(&self) -> &Space {
        self.labels.source.space()
    }

    fn locality(&self) -> Locality {
        self.labels.locality()
    }

    fn needs(&self, cell: Index) -> Needs {
        let halo = self.morphing.reach(self.morphing.change.steps().len() - 1);
        let largest_result = Reading { halo, ..Reading::whole(cell) }.shape(self.space());
        let window = self.labels.shape_around(cell);
        let per_task = Morphologist::memory(largest_result, window) + 8 * window[0] * window[1];
        self.labels.needs(cell) + self.masks.needs(cell) + Needs { per_task, ..Needs::default() }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let for_masks = if self.masks.is_empty() { 0 } else { mask::BYTES_PER_RUN };
        let limit = limit.with_more_per_run(2 * Runs::BYTES_PER_RUN + Morphologist::BYTES_PER_RUN + for_masks);
        let mut reader = Reader {
            source: self,
            read_around: self.labels.reader(cell, limit),
            limit,
            morphologist: Morphologist::new(self.morphing.ball, self.morphing.dtypes[0], Instructions::Best),
            masking: MaskBuffers::default(),
            before: Runs::default(),
            original: Runs::default(),
        };
        Box::new(move |region, runs| reader.read(region, runs))
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.masks.stamp(region, self.labels.stamp(region)?)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let reach = self.morphing.reach(self.morphing.change.adds().into());
        Ok(self.labels.source.occupied(grid, most)?.and_then(|stored| within_reach(&stored, grid, reach, most)))
    }
}
