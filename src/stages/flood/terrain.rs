//! What is flooded, and in which blocks.

use crate::options::Threshold;
use crate::sources::mask::{self, MaskSpec, Masks};
use crate::sources::rebuild::{Named, Rebuilder};
use crate::sources::runs::{RunSource, SharedRuns};
use crate::sources::shapes::{grow, voxels};
use crate::sources::voxels::{Reading, SharedVoxels, VoxelSpec};
use crate::stages::blocks;
use crate::stages::components::Temporary;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Engine, Needs};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use segtools_kernels::flood::{FloodRule, Flooder};
use segtools_kernels::foreground::{Bound, Foreground};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Larger blocks miss the CPU's cache, and smaller ones take more rounds.
const USUAL_VOXELS: u64 = 1 << 21;
/// A block of whole chunks may have this many,
const MOST_VOXELS: u64 = 1 << 23;
/// unless it is thinner than this, and so mostly sides.
const LEAST_DEPTH: u64 = 32;
/// Blocks of this size get no smaller to let more threads run.
const SMALL_VOXELS: u64 = 1 << 18;
const LEAST_VOXELS: u64 = 1 << 12;
/// What the runs take for each voxel of a usual block,
const USUAL_RUN_BYTES: u64 = 8;
/// and of one so fragmented that it has to be done alone.
const MOST_RUN_BYTES: u64 = 56;

/// Where there may be water.
#[derive(Clone)]
pub(crate) enum Land<'a> {
    /// Where the masks allow it and the height passes the threshold. Without a threshold, all heights but NaN do.
    Within { threshold: Threshold, masks: Masks<'a> },
    /// In each of these objects by itself.
    Objects(SharedRuns<'a>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LandSpec {
    Within { threshold: Threshold, masks: Vec<MaskSpec> },
    Objects(Named),
}

#[derive(Clone)]
pub(crate) struct Terrain<'a> {
    pub heights: SharedVoxels<'a>,
    pub land: Land<'a>,
}

/// The heights that a [`Land::Within`] has.
pub(super) fn passing_heights(threshold: &Threshold, dtype: DataType) -> Foreground {
    match threshold.is_unset() {
        true => Foreground::new(dtype, Some(Bound::Float(f64::NEG_INFINITY)), None, false),
        false => threshold.foreground(dtype),
    }
}

impl Terrain<'_> {
    pub fn space(&self) -> &Space {
        self.heights.space()
    }

    /// What reading and flooding a block takes, beside its runs.
    fn needs(&self, block: Index) -> Needs {
        let of_land = match &self.land {
            Land::Within { masks, .. } => masks.needs(block),
            Land::Objects(objects) => objects.needs(block),
        };
        let has_zones = matches!(self.land, Land::Objects(_));
        let flooding = Flooder::memory(block, self.space().shape(), self.heights.dtype(), has_zones);
        let own = Needs { per_task: flooding + 32 * block[0] * block[1], ..Needs::default() };
        self.heights.needs(Reading::whole(block)) + of_land + own
    }

    /// The shape for the blocks of a flood, from some seeds if those are known.
    pub fn choose_block(&self, seeds: Option<&dyn RunSource>, engine: &Engine) -> Index {
        let resources = engine.task_resources();
        let fits = |block: Index| {
            let needs = self.needs(block) + seeds.map_or_else(Needs::default, |seeds| seeds.needs(block));
            let with_runs =
                |bytes_per_voxel| needs.per_task + Temporary::WORKING_BYTES + voxels(block) * bytes_per_voxel;
            let threads = if voxels(block) > SMALL_VOXELS { resources.threads.min(4) as u64 } else { 1 };
            let most = (threads * with_runs(USUAL_RUN_BYTES)).max(with_runs(MOST_RUN_BYTES));
            resources.require("", needs.shared.saturating_add(most), "").is_ok()
        };
        let mut block = self.block_within(MOST_VOXELS);
        while voxels(block) > LEAST_VOXELS && !fits(block) {
            block = self.block_within(voxels(block) / 2);
        }
        block
    }

    /// A block of at most some voxels: of whole chunks if those are compact, and else near a cube.
    fn block_within(&self, most: u64) -> Index {
        let shape = self.space().shape();
        let mut unit = self.heights.locality().unit;
        if let Land::Objects(objects) = &self.land {
            unit = from_fn(|axis| unit[axis].max(objects.locality().unit[axis]));
        }
        let cube = grow([1; 3], shape, USUAL_VOXELS, most);
        let of_chunks = grow(unit, shape, USUAL_VOXELS, most);
        let is_thin = (0..3).any(|axis| of_chunks[axis] < cube[axis].min(LEAST_DEPTH));
        if is_thin { grow(from_fn(|axis| unit[axis].min(cube[axis])), shape, USUAL_VOXELS, most) } else { of_chunks }
    }

    /// The cells of a grid that may have land.
    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        match &self.land {
            Land::Objects(objects) => objects.occupied(grid, most),
            Land::Within { threshold, masks } => {
                let is_fill_land = passing_heights(threshold, self.heights.dtype()).contains(self.heights.fill());
                let of_heights = if is_fill_land { None } else { self.heights.occupied(grid, most)? };
                Ok([of_heights, masks.occupied(grid, most)?].into_iter().flatten().min_by_key(Vec::len))
            }
        }
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        let of_heights = self.heights.stamp(region)?;
        match &self.land {
            Land::Within { masks, .. } => masks.stamp(region, of_heights),
            Land::Objects(objects) => Ok(mix([of_heights, objects.stamp(region)?])),
        }
    }
}

/// Everything that decides a flood's result, and its blocks.
#[derive(Clone)]
pub(crate) struct Flood<'a> {
    pub terrain: Terrain<'a>,
    /// `None` where minima are sought.
    pub seeds: Option<SharedRuns<'a>>,
    pub rule: FloodRule,
    pub block: Index,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FloodSpec {
    heights: VoxelSpec,
    land: LandSpec,
    seeds: Option<Named>,
    rule: FloodRule,
    block: Index,
}

impl Flood<'_> {
    pub(super) fn spec(&self) -> FloodSpec {
        let land = match &self.terrain.land {
            Land::Within { threshold, masks } => LandSpec::Within { threshold: *threshold, masks: masks.spec() },
            Land::Objects(objects) => LandSpec::Objects(objects.spec()),
        };
        let seeds = self.seeds.as_ref().map(|seeds| seeds.spec());
        FloodSpec { heights: self.terrain.heights.spec(), land, seeds, rule: self.rule, block: self.block }
    }

    pub(super) fn rebuild(spec: &FloodSpec, rebuilder: &Rebuilder) -> Result<Self> {
        let land = match &spec.land {
            LandSpec::Within { threshold, masks } => {
                Land::Within { threshold: *threshold, masks: Masks::rebuild(masks, rebuilder)? }
            }
            LandSpec::Objects(objects) => Land::Objects(rebuilder.runs(objects)?),
        };
        let terrain = Terrain { heights: rebuilder.voxels(&spec.heights)?, land };
        let seeds = spec.seeds.as_ref().map(|seeds| rebuilder.runs(seeds)).transpose()?;
        Ok(Self { terrain, seeds, rule: spec.rule, block: spec.block })
    }

    pub(super) fn grid(&self) -> Grid {
        self.terrain.space().grid(self.block)
    }

    /// The blocks that may have land.
    pub(super) fn blocks(&self, engine: &Engine) -> Result<Vec<u64>> {
        let grid = self.grid();
        blocks::list(&grid, self.needs().is_slow, engine, |most| self.terrain.occupied(&grid, most))
    }

    /// What reading and flooding a block takes, beside its runs.
    pub(super) fn needs(&self) -> Needs {
        self.terrain.needs(self.block)
            + self.seeds.as_ref().map_or_else(Needs::default, |seeds| seeds.needs(self.block))
    }

    /// What it takes for each run of the zones or the seeds.
    pub(super) fn bytes_per_run(&self) -> u64 {
        let is_masked = matches!(&self.terrain.land, Land::Within { masks, .. } if !masks.is_empty());
        3 * Runs::BYTES_PER_RUN + Flooder::BYTES_PER_RUN + if is_masked { mask::BYTES_PER_RUN } else { 0 }
    }

    /// Room for the runs of a usual block.
    pub(super) fn usual_runs(&self) -> Needs {
        Needs { per_task: self.grid().cell_voxels() * USUAL_RUN_BYTES, ..Needs::default() }
    }

    /// A number that changes when the stored data behind a box does.
    pub(super) fn stamp(&self, region: &Region) -> Result<u64> {
        let of_seeds = self.seeds.as_ref().map_or(Ok(0), |seeds| seeds.stamp(region))?;
        Ok(mix([self.terrain.stamp(region)?, of_seeds]))
    }

    pub(super) fn schedule(&self, tasks: &mut [u64]) -> usize {
        let of_heights = self.terrain.heights.locality();
        let of_terrain = match &self.terrain.land {
            Land::Within { masks, .. } => masks.locality(of_heights),
            Land::Objects(objects) => of_heights.beside(objects.locality()),
        };
        let locality = self.seeds.as_ref().map_or(of_terrain, |seeds| of_terrain.beside(seeds.locality()));
        blocks::schedule(tasks, &self.grid(), locality)
    }
}
