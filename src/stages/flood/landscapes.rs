//! Reading all that the flood of one block needs.

use super::catalogue::Catalogue;
use super::terrain::{Flood, Land, passing_heights};
use crate::sources::mask::MaskBuffers;
use crate::sources::runs::{RunLimit, RunReader};
use crate::sources::voxels::{BoxedReader, Reading};
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure};
use segtools_grid::{Connectivity, Region, Runs};
use segtools_kernels::Instructions;
use segtools_kernels::flood::{Cost, Inflow, Landscape, Shell, side_towards};
use segtools_kernels::scan::{Rule, append_runs, apply_mask};
use std::array::from_fn;

/// The steps from a block to each that can hold neighbours of its voxels.
pub(super) fn steps_around(connectivity: Connectivity) -> impl Iterator<Item = [i64; 3]> {
    let forward = Connectivity::STEPS.into_iter().filter(move |step| connectivity.allows(*step));
    forward.flat_map(|step| [step, step.map(|along| -along)])
}

/// Whether the water has reached a voxel of a shell.
pub(super) fn is_wet(&[zone, level, steps]: &[u64; 3]) -> bool {
    zone != 0 && Cost { level, steps } != Cost::NEVER
}

/// One thread's buffers.
pub(super) struct LandscapeReader<'a> {
    flood: &'a Flood<'a>,
    costs: &'a Catalogue,
    limit: RunLimit,
    read_heights: BoxedReader<'a>,
    read_objects: Option<RunReader<'a>>,
    read_seeds: Option<RunReader<'a>>,
    masking: MaskBuffers,
    zones: Runs,
    all_seeds: Runs,
    seeds: Runs,
    of_neighbour: Shell<3>,
    pub inflows: Vec<Inflow>,
}

impl<'a> LandscapeReader<'a> {
    pub fn new(flood: &'a Flood<'a>, costs: &'a Catalogue, limit: RunLimit) -> Self {
        let read_objects = match &flood.terrain.land {
            Land::Objects(objects) => Some(objects.reader(flood.block, limit)),
            Land::Within { .. } => None,
        };
        Self {
            flood,
            costs,
            limit,
            read_heights: flood.terrain.heights.reader(Reading::whole(flood.block)),
            read_objects,
            read_seeds: flood.seeds.as_ref().map(|seeds| seeds.reader(flood.block, limit)),
            masking: MaskBuffers::default(),
            zones: Runs::default(),
            all_seeds: Runs::default(),
            seeds: Runs::default(),
            of_neighbour: Shell::default(),
            inflows: Vec::new(),
        }
    }

    /// A block's stamp. Fails unless earlier rounds have read the same, since their costs would be wrong now.
    pub fn stamp(&self, block: u64) -> Result<u64> {
        let stamp = self.flood.stamp(&self.flood.grid().region(block))?;
        let is_same = self.costs.find(block).is_none_or(|entry| entry.round == 0 || entry.stamp == stamp);
        ensure!(is_same, Input, "an input changed during the flood; run the command again once nothing writes to it");
        Ok(stamp)
    }

    /// Replaces the inflows by those from the neighbours whose shells were stored in a round or later.
    pub fn gather_inflows(&mut self, block: u64, since_round: u64) -> Result<()> {
        let grid = self.flood.grid();
        self.inflows.clear();
        for step in steps_around(self.flood.rule.connectivity) {
            let neighbour = grid.neighbour(block, step).and_then(|neighbour| self.costs.find(neighbour));
            let Some(neighbour) = neighbour.filter(|entry| entry.round >= since_round) else { continue };
            let facing = side_towards(step.map(|along| -along));
            if self.costs.read_shell(neighbour.block, Some(facing), &mut self.of_neighbour)? {
                self.add_inflows(&grid.region(block), &grid.region(neighbour.block))?;
            }
        }
        Ok(())
    }

    /// Adds the flooded voxels that lie next to a block, of the neighbour whose shell has been read.
    fn add_inflows(&mut self, own: &Region, neighbour: &Region) -> Result<()> {
        let around = Region { start: own.start.map(|at| at.saturating_sub(1)), end: own.end.map(|at| at + 1), ..*own };
        for voxel in around.intersect(neighbour).positions() {
            let within = |region: &Region| from_fn(|axis| voxel[axis].wrapping_sub(region.start[axis]) as i32);
            let found @ [zone, level, steps] = self.of_neighbour.get(within(neighbour)).ok_or_else(damaged)?;
            if is_wet(&found) {
                self.inflows.push(Inflow { position: within(own), zone, cost: Cost { level, steps } });
            }
        }
        Ok(())
    }

    /// Reads a block with all its inflows. `None` if it stays dry, for which as little is read as can be.
    pub fn read(&mut self, block: u64) -> Result<Option<Landscape<'_>>> {
        let region = self.flood.grid().region(block);
        self.gather_inflows(block, 0)?;
        self.all_seeds.reset_empty(region.dims());
        if let Some(read_seeds) = &mut self.read_seeds {
            read_seeds(&region, &mut self.all_seeds)?;
            if self.all_seeds.is_empty() && self.inflows.is_empty() {
                return Ok(None);
            }
        }
        if !self.read_land(&region)? {
            return Ok(None);
        }
        let heights = self.read_heights.read(&region)?;
        if let Land::Within { threshold, masks } = &self.flood.terrain.land {
            let rule = Rule::Binary(passing_heights(threshold, heights.dtype));
            self.zones.reset(region.dims());
            if !append_runs(heights, rule, &mut self.zones, self.limit.runs(), Instructions::Best) {
                return Err(self.limit.exceeded(&region, 2 * self.limit.runs() as u64));
            }
            if !masks.is_empty() {
                self.masking.apply(&mut self.zones);
            }
        }
        apply_mask(&self.all_seeds, &self.zones, true, &mut self.seeds);
        let landscape = Landscape { heights, zones: &self.zones, seeds: &self.seeds, inflows: &self.inflows };
        Ok(Some(landscape).filter(|_| !self.zones.is_empty()))
    }

    /// Reads the objects or the masks. Returns whether they leave any land.
    fn read_land(&mut self, region: &Region) -> Result<bool> {
        match (&self.flood.terrain.land, &mut self.read_objects) {
            (Land::Within { masks, .. }, _) => {
                self.masking.read(masks, region, self.limit).map(|()| !self.masking.allowed.is_empty())
            }
            (_, Some(read_objects)) => read_objects(region, &mut self.zones).map(|()| !self.zones.is_empty()),
            _ => Ok(false),
        }
    }
}
