//! The voxels that lie between the objects of two volumes, as a source of runs.

use super::Locality;
use super::halo::within_reach;
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::surroundings::Surroundings;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_kernels::morphology::{Ball, GapFinder, TooManyRuns, Window};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "gaps";

#[derive(Serialize, Deserialize)]
struct GapsSpec {
    sides: [Named; 2],
    ball: Ball,
}

/// It is 1 where the distances to the two volumes' objects add up to at most the ball's radius.
pub(crate) struct Gaps<'a> {
    sides: [Surroundings<'a>; 2],
    ball: Ball,
}

impl<'a> Gaps<'a> {
    pub fn new(sides: [SharedRuns<'a>; 2], ball: Ball, resources: Resources) -> Self {
        Self { sides: sides.map(|side| Surroundings::one_of(2, side, ball.reach(), resources)), ball }
    }

    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }
}

fn rebuild(GapsSpec { sides: [first, second], ball }: GapsSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    Ok(Arc::new(Gaps::new([rebuilder.runs(&first)?, rebuilder.runs(&second)?], ball, rebuilder.assignment.resources)))
}

impl RunSource for Gaps<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &GapsSpec { sides: self.sides.each_ref().map(|side| side.source.spec()), ball: self.ball })
    }

    fn space(&self) -> &Space {
        self.sides[0].source.space()
    }

    fn locality(&self) -> Locality {
        self.sides[0].locality()
    }

    fn needs(&self, cell: Index) -> Needs {
        let [first, second] = &self.sides;
        let per_task = GapFinder::memory(cell, first.shape_around(cell));
        first.needs(cell) + second.needs(cell) + Needs { per_task, ..Needs::default() }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        // Each side has its window, and what its reader holds.
        let limit = limit.with_more_per_run(2 * (2 * Runs::BYTES_PER_RUN + GapFinder::BYTES_PER_RUN));
        let mut readers = self.sides.each_ref().map(|side| side.reader(cell, limit));
        let mut around: [Runs; 2] = Default::default();
        let mut finder = GapFinder::default();
        Box::new(move |region, runs| {
            readers.iter_mut().zip(&mut around).try_for_each(|(read, around)| read(region, around))?;
            let offset = region.offset_in(&self.sides[0].around(region));
            let windows = around.each_ref().map(|runs| Window { runs, offset, dims: region.dims() });
            let found = finder.find(&self.ball, windows, limit.runs(), runs);
            found.map_err(|TooManyRuns| limit.exceeded(region, 2 * limit.runs() as u64))
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        Ok(mix([self.sides[0].stamp(region)?, self.sides[1].stamp(region)?]))
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let near = |side: &Surroundings| -> Result<_> {
            Ok(side.source.occupied(grid, most)?.and_then(|cells| within_reach(&cells, grid, self.ball.reach(), most)))
        };
        Ok(match [near(&self.sides[0])?, near(&self.sides[1])?] {
            [Some(mut cells), Some(others)] => {
                cells.retain(|cell| others.binary_search(cell).is_ok());
                Some(cells)
            }
            [first, second] => first.or(second),
        })
    }
}
