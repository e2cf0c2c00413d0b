//! A source of runs on another grid: each voxel takes the nearest of the source's.

use super::Locality;
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::shapes::grow;
use super::surroundings::Surroundings;
use rustc_hash::FxHashSet;
use segtools_base::Result;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_volume::Lattice;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::sync::Arc;

const NAME: &str = "resampled";
/// The source is the coarser volume, so a small share of the memory holds its runs.
const SHARE: u64 = 4;
/// It is read in tiles of about this many voxels,
const TILE_VOXELS: u64 = 1 << 18;
/// or in larger chunks of up to this many.
const MOST_TILE_VOXELS: u64 = 1 << 21;

#[derive(Serialize, Deserialize)]
struct ResampledSpec {
    source: Named,
    lattice: Lattice,
}

/// It is 0 where the source does not reach.
pub(crate) struct Resampled<'a> {
    tiles: Surroundings<'a>,
    lattice: Lattice,
    covered: Region,
}

impl<'a> Resampled<'a> {
    pub fn new(source: SharedRuns<'a>, lattice: Lattice, resources: Resources) -> Self {
        let covered = lattice.covered(source.space().shape());
        Self { tiles: Surroundings::one_of(SHARE, source, [0; 3], resources), lattice, covered }
    }

    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }

    /// The source's voxels that are nearest to a box's. `None` if it has none of them.
    fn footprint(&self, region: &Region) -> Option<Region> {
        let covered = Some(region.intersect(&self.covered)).filter(|covered| covered.voxels() > 0)?;
        let ranges: [_; 3] =
            from_fn(|axis| self.lattice.to_first[axis].footprint(covered.start[axis]..covered.end[axis]));
        Some(Region {
            frame: region.frame,
            start: from_fn(|axis| ranges[axis].start),
            end: ranges.map(|range| range.end),
        })
    }

    /// The boxes that the source is read in, for cells of a shape.
    fn source_cell(&self, cell: Index) -> Index {
        let source = &self.tiles.source;
        let shape = source.space().shape();
        let tile = grow(source.locality().unit, shape, TILE_VOXELS, MOST_TILE_VOXELS);
        let footprint = |axis: usize| (cell[axis] as f64 * self.lattice.to_first[axis].scale().abs()).ceil() as u64;
        from_fn(|axis| footprint(axis).min(shape[axis]).max(1).next_multiple_of(tile[axis]))
    }

    /// Where each of the footprint's columns begins or ends among the box's, and last where the last one does.
    fn column_edges(&self, region: &Region, footprint: &Region, edges: &mut Vec<u32>) {
        let map = &self.lattice.to_first[2];
        let in_box = |column: u64| {
            let edge = map.span(column..column).start.clamp(region.start[2] as i64, region.end[2] as i64);
            (edge - region.start[2] as i64) as u32
        };
        edges.clear();
        edges.extend((footprint.start[2]..=footprint.end[2]).map(in_box));
    }

    /// Replaces `runs` by a box's, from those of its footprint. Gives up if there are more than `most`.
    fn expand(&self, region: &Region, footprint: Footprint, most: usize, runs: &mut Runs) -> bool {
        let Footprint { region: within, runs: coarse, edges } = footprint;
        let nearest = |axis: usize| {
            let inside = |index| self.lattice.to_first[axis].nearest(index).wrapping_sub(within.start[axis] as i64);
            Vec::from_iter((region.start[axis]..region.end[axis]).map(|index| inside(index) as usize))
        };
        let [planes, rows] = [0, 1].map(nearest);
        let is_flipped = self.lattice.to_first[2].scale() < 0.0;
        runs.reset(region.dims());
        for (z, y) in planes.iter().flat_map(|&z| rows.iter().map(move |&y| (z, y))) {
            let row = if z < coarse.dims[0] && y < coarse.dims[1] { coarse.row(z, y) } else { 0..0 };
            for step in 0..row.len() {
                let run = if is_flipped { row.end - 1 - step } else { row.start + step };
                let [from, to] = [coarse.starts[run], coarse.ends[run]].map(|column| edges[column as usize]);
                if from != to {
                    runs.push_joined(from.min(to), from.max(to), coarse.values[run]);
                }
            }
            runs.end_row();
            if runs.len() > most {
                return false;
            }
        }
        true
    }
}

/// What the source has of a box.
struct Footprint<'a> {
    region: Region,
    runs: &'a Runs,
    edges: &'a [u32],
}

fn rebuild(spec: ResampledSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    Ok(Arc::new(Resampled::new(rebuilder.runs(&spec.source)?, spec.lattice, rebuilder.assignment.resources)))
}

impl RunSource for Resampled<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &ResampledSpec { source: self.tiles.source.spec(), lattice: self.lattice.clone() })
    }

    fn space(&self) -> &Space {
        &self.lattice.space
    }

    /// It has no chunks of its own.
    fn locality(&self) -> Locality {
        Locality::of_units([1; 3]).sharing(self.source_cell([1; 3]), &self.lattice.to_first)
    }

    fn needs(&self, cell: Index) -> Needs {
        self.tiles.needs(self.source_cell(cell))
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let mut read = self.tiles.reader_of_any_box(self.source_cell(cell), limit);
        let mut coarse = Runs::default();
        let mut edges = Vec::new();
        Box::new(move |region, runs| {
            let Some(within) = self.footprint(region) else {
                runs.reset_empty(region.dims());
                return Ok(());
            };
            read(&within, &mut coarse)?;
            self.column_edges(region, &within, &mut edges);
            let footprint = Footprint { region: within, runs: &coarse, edges: &edges };
            let fits = self.expand(region, footprint, limit.runs(), runs);
            if fits { Ok(()) } else { Err(limit.exceeded(region, 2 * limit.runs() as u64)) }
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.footprint(region).map_or(Ok(0), |footprint| self.tiles.stamp(&footprint))
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let source = &self.tiles.source;
        let coarse = source.space().grid(self.source_cell(grid.cell));
        let stored = match source.occupied(&coarse, most)? {
            Some(stored) => stored,
            None if coarse.count() <= most as u64 => (0..coarse.count()).collect(),
            None => return Ok(None),
        };
        let mut cells = FxHashSet::default();
        for region in stored.into_iter().map(|cell| coarse.region(cell)) {
            let spans: [_; 3] = from_fn(|axis| self.lattice.to_first[axis].span(region.start[axis]..region.end[axis]));
            let start = from_fn(|axis| spans[axis].start.max(0) as u64);
            let end = spans.map(|span| span.end.max(0) as u64);
            for cell in grid.touching(&Region { start, end, ..region }.intersect(&self.covered)) {
                if cells.insert(cell) && cells.len() > most {
                    return Ok(None);
                }
            }
        }
        let mut cells = Vec::from_iter(cells);
        cells.sort_unstable();
        Ok(Some(cells))
    }
}
