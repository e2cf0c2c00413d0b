//! The extended minima, numbered as objects are.

use super::costs::{Settled, SettledSpec};
use super::landscapes::LandscapeReader;
use super::origins::find_origins;
use super::rounds::Effort;
use super::terrain::Flood;
use crate::options::SizeRange;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use crate::sources::{Locality, assembly};
use crate::stages::components::{BlockLabels, Grouping, MergedLabels, Pass};
use segtools_base::Result;
use segtools_blockwise::{Engine, Needs};
use segtools_grid::{Grid, Index, Region, Space};
use segtools_kernels::flood::{FloodRule, Flooder, Goal};
use std::sync::Arc;

const NAME: &str = "minima";

pub(super) fn part() -> Part {
    Part::runs(NAME, rebuild)
}

fn rebuild(spec: SettledSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    Ok(Arc::new(Minima(Settled::rebuild(&spec, rebuilder)?)))
}

/// Finds the seeds for a flood that has none: its basins that are deeper than `depth`.
pub(crate) fn find_minima(unseeded: &Flood, depth: f64, effort: &mut Effort, engine: &Engine) -> Result<MergedLabels> {
    let flood = Flood { rule: FloodRule { goal: Goal::Minima { depth }, ..unseeded.rule }, ..unseeded.clone() };
    let grouping = Grouping::Connected(flood.rule.connectivity);
    let block = flood.block;
    let minima = Minima(Settled::find(flood, effort, engine)?);
    let blocks = BlockLabels::compute(Pass::First, &minima, grouping, block, engine)?;
    effort.note_blocks(blocks.counts());
    MergedLabels::merge(blocks, SizeRange::ALL, engine)
}

/// The voxels that lie in a minimum, each with its zone. Reading a block floods it once more.
struct Minima<'a>(Settled<'a>);

impl RunSource for Minima<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &self.0.spec())
    }

    fn space(&self) -> &Space {
        self.0.flood.terrain.space()
    }

    fn locality(&self) -> Locality {
        Locality { unit: self.0.flood.block, ..self.0.flood.terrain.heights.locality() }
    }

    fn needs(&self, cell: Index) -> Needs {
        let Settled { flood, costs } = &self.0;
        flood.needs() + costs.needs() + Needs { per_task: assembly::memory(flood.block, cell), ..Needs::default() }
    }

    fn reader(&self, _: Index, limit: RunLimit) -> RunReader<'_> {
        let Settled { flood, costs } = &self.0;
        let limit = limit.with_more_per_run(flood.bytes_per_run());
        let mut reader = LandscapeReader::new(flood, costs, limit);
        let mut flooder = Flooder::new(flood.rule, flood.grid().shape);
        let mut owners = Vec::new();
        assembly::reader_of_blocks(flood.grid(), limit, move |block, runs| {
            let region = flood.grid().region(block);
            reader.stamp(block)?;
            runs.reset_empty(region.dims());
            if let Some(landscape) = reader.read(block)? {
                find_origins(&mut flooder, landscape, &region, flood.grid().shape, limit, runs, &mut owners)?;
                runs.map_values(|number| owners[number as usize - 1].label);
            }
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.0.flood.stamp(region)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let blocks = self.0.costs.entries().map(|entry| Ok(entry.block));
        assembly::cells_touching(self.0.costs.grid(), blocks, grid, most)
    }
}
