//! Labels that are grown or shrunk by a ball, as a source of runs.

mod by_tiles;

use crate::sources::Locality;
use crate::sources::cast::convert_id;
use crate::sources::halo::{pad, within_reach};
use crate::sources::mask::{self, MaskBuffers, MaskSpec, Masks};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use crate::sources::shapes::{grow, voxels};
use crate::sources::surroundings::Surroundings;
use crate::sources::voxels::Reading;
use by_tiles::{MOST_TILE_VOXELS, TileReader, tile_shape};
use segtools_base::{ErrorKind, Result};
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use segtools_kernels::Instructions;
use segtools_kernels::morphology::{Ball, Morphologist, TooManyRuns, Window, lay_over};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "morphology";
/// Reading by tiles saves memory where the surroundings make a box this many times as large,
const WIDE_GROWTH: u64 = 3;
/// and time too where they do this to one of the usual size.
const VERY_WIDE_GROWTH: u64 = 8;

/// How a box's surroundings are read.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Window,
    WindowIfItFits,
    Tiles,
}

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

    /// Whether the steps may lose voxels that have to stay.
    fn restores_original(&self) -> bool {
        self.morphing.change == Change::Closing || !self.masks.is_empty()
    }

    fn way(&self, cell: Index) -> Way {
        let growth =
            |cell: Index| voxels(self.labels.shape_around(cell)) / self.space().grid(cell).cell_voxels().max(1);
        let usual = grow([1; 3], self.space().shape(), MOST_TILE_VOXELS, MOST_TILE_VOXELS);
        if growth(usual) >= VERY_WIDE_GROWTH {
            Way::Tiles
        } else if growth(cell) >= WIDE_GROWTH {
            Way::WindowIfItFits
        } else {
            Way::Window
        }
    }
}

fn rebuild(spec: MorphedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let masks = Masks::rebuild(&spec.masks, rebuilder)?;
    Ok(Arc::new(Morphed::new(rebuilder.runs(&spec.source)?, spec.morphing, masks, rebuilder.assignment.resources)))
}

/// Reads a box with all that is around it, and takes the steps on that.
struct WindowReader<'a> {
    read_around: RunReader<'a>,
    morphologist: Morphologist,
    /// What the next step works on.
    before: Runs,
}

struct Reader<'a> {
    source: &'a Morphed<'a>,
    cell: Index,
    limit: RunLimit,
    /// `None` until it is used, and while the memory goes to reading by tiles.
    of_windows: Option<WindowReader<'a>>,
    masking: MaskBuffers,
    /// The box as it was.
    original: Runs,
}

impl Reader<'_> {
    fn read(&mut self, region: &Region, runs: &mut Runs) -> Result<()> {
        let Morphed { morphing, masks, .. } = self.source;
        match self.source.way(self.cell) {
            Way::Window => self.change_in_window(region, runs),
            Way::WindowIfItFits => self.change_in_window(region, runs).or_else(|cause| match cause.kind() {
                ErrorKind::Memory => self.change_by_tiles(region, runs),
                _ => Err(cause),
            }),
            Way::Tiles => self.change_by_tiles(region, runs),
        }?;
        if !masks.is_empty() && !runs.is_empty() {
            self.masking.read(masks, region, self.limit)?;
            self.masking.apply(runs);
        }
        if self.source.restores_original() {
            lay_over(&self.original, &runs.clone(), runs);
        }
        if morphing.dtypes[0] != morphing.dtypes[1] {
            runs.values.iter_mut().try_for_each(|id| convert_id(*id, morphing.dtypes).map(|bits| *id = bits))?;
        }
        Ok(())
    }

    fn change_in_window(&mut self, region: &Region, runs: &mut Runs) -> Result<()> {
        let Self { source: Morphed { labels, morphing, .. }, cell, limit, .. } = *self;
        let WindowReader { read_around, morphologist, before } = self.of_windows.get_or_insert_with(|| WindowReader {
            read_around: labels.reader(cell, limit),
            morphologist: Morphologist::new(morphing.ball, morphing.dtypes[0], Instructions::Best),
            before: Runs::default(),
        });
        let mut outer = labels.around(region);
        read_around(region, runs)?;
        if self.source.restores_original() {
            self.original.copy_box(runs, region.offset_in(&outer), region.dims());
        }
        for (steps_left, &step) in morphing.change.steps().iter().rev().enumerate().rev() {
            let inner = pad(region, morphing.reach(steps_left), labels.source.space().shape());
            std::mem::swap(before, runs);
            let window = Window { runs: before, offset: inner.offset_in(&outer), dims: inner.dims() };
            let apply = if step == Change::Dilate { Morphologist::dilate } else { Morphologist::erode };
            apply(morphologist, window, limit.runs(), runs)
                .map_err(|TooManyRuns| limit.exceeded(region, 2 * limit.runs() as u64))?;
            outer = inner;
        }
        Ok(())
    }

    fn change_by_tiles(&mut self, region: &Region, runs: &mut Runs) -> Result<()> {
        let Morphed { labels, morphing, .. } = self.source;
        self.of_windows = None;
        *runs = Runs::default();
        let mut tiles = TileReader::new(labels, morphing, self.limit);
        if self.source.restores_original() {
            tiles.read(0, region, &mut self.original)?;
        }
        tiles.read(morphing.change.steps().len(), region, runs)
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
        let tile = tile_shape(&self.labels, &self.morphing);
        let of_labels = if self.way(tile) == Way::Tiles { Locality::of_units(tile) } else { self.labels.locality() };
        self.masks.locality(of_labels)
    }

    fn needs(&self, cell: Index) -> Needs {
        let halo = self.morphing.reach(self.morphing.change.steps().len() - 1);
        let largest_result = Reading { halo, ..Reading::whole(cell) }.shape(self.space());
        let window = self.labels.shape_around(cell);
        let per_task = Morphologist::memory(largest_result, window) + 8 * window[0] * window[1];
        let in_window = self.labels.needs(cell) + Needs { per_task, ..Needs::default() };
        let by_tiles = TileReader::needs(&self.labels, &self.morphing, cell);
        let needs = match self.way(cell) {
            Way::Window => in_window,
            // Only one of the two readers exists at a time.
            Way::WindowIfItFits => Needs {
                per_task: in_window.per_task.max(by_tiles.per_task),
                shared: in_window.shared.max(by_tiles.shared),
                ..in_window
            },
            Way::Tiles => by_tiles,
        };
        needs + self.masks.needs(cell)
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let for_masks = if self.masks.is_empty() { 0 } else { mask::BYTES_PER_RUN };
        let limit = limit.with_more_per_run(2 * Runs::BYTES_PER_RUN + Morphologist::BYTES_PER_RUN + for_masks);
        let (of_windows, masking, original) = Default::default();
        let mut reader = Reader { source: self, cell, limit, of_windows, masking, original };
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
