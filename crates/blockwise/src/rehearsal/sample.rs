//! The boxes that a dry run works on, in place of a whole volume.

use segtools_grid::{Grid, Region};
use std::array::from_fn;
use std::collections::BTreeSet;
use std::sync::Arc;

/// One cell in this many is taken,
const ONE_IN: usize = 40;
/// but no more than this many, or than have this many voxels,
const MOST_CELLS: usize = 256;
const MOST_VOXELS: u64 = 1 << 30;
/// and no fewer than this many, unless those have over this many voxels.
const LEAST_CELLS: usize = 8;
const FEW_VOXELS: u64 = 1 << 27;
/// Every dry run of a job takes the same cells.
const SEED: u64 = 1;

/// Some of a stage's cells, which stand for all of them, in that stage and in later ones.
#[derive(Clone)]
pub(super) struct Sample {
    grid: Grid,
    /// The cells that it was drawn from.
    population: Arc<[u64]>,
    /// The cells that were drawn, or what is left of them after narrowing.
    sites: Vec<Region>,
    pub is_narrowed: bool,
    /// How many times as many voxels the population has as the sites.
    pub factor: f64,
    /// The same before any narrowing.
    pub drawn_factor: f64,
    /// The voxels that were drawn.
    pub drawn_voxels: f64,
}

/// Up to `count` items, one at random from each of that many equal stretches.
pub fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    let mut random = fastrand::Rng::with_seed(SEED);
    let start = |stretch: usize| stretch * items.len() / count;
    (0..count).map(|stretch| items[random.usize(start(stretch)..start(stretch + 1))]).collect()
}

pub(super) fn voxels_of(cells: impl IntoIterator<Item = u64>, grid: &Grid) -> f64 {
    cells.into_iter().map(|cell| grid.region(cell).voxels() as f64).sum()
}

/// The same part of another grid's extent, such as a coarser level's.
fn moved(region: &Region, from: &Grid, to: &Grid) -> Region {
    let scaled = |index: u64, axis: usize| (index as f64 * to.shape[axis] as f64 / from.shape[axis] as f64).round();
    let start: [u64; 3] = from_fn(|axis| (scaled(region.start[axis], axis) as u64).min(to.shape[axis].max(1) - 1));
    Region {
        frame: from_fn(|slot| region.frame[slot] * to.frames[slot] / from.frames[slot]),
        start,
        end: from_fn(|axis| (scaled(region.end[axis], axis) as u64).max(start[axis] + 1).min(to.shape[axis])),
    }
}

impl Sample {
    /// Draws at least `at_once` cells, so that the machine is as busy as in the whole run.
    pub fn draw(grid: &Grid, population: Vec<u64>, at_once: usize) -> Self {
        let cells_with = |voxels: u64| (voxels / grid.cell_voxels().max(1)) as usize;
        let least = LEAST_CELLS.min(cells_with(FEW_VOXELS)).max(at_once).max(2);
        let count = (population.len() / ONE_IN).min(MOST_CELLS).min(cells_with(MOST_VOXELS)).max(least);
        let drawn = spread(&population, count);
        let drawn_voxels = voxels_of(drawn.iter().copied(), grid);
        let is_whole = drawn.len() == population.len();
        let factor = if is_whole { 1.0 } else { voxels_of(population.iter().copied(), grid) / drawn_voxels };
        let sites = drawn.iter().map(|&cell| grid.region(cell)).collect();
        Self {
            grid: *grid,
            population: population.into(),
            is_narrowed: false,
            sites,
            factor,
            drawn_factor: factor,
            drawn_voxels,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.drawn_factor == 1.0
    }

    pub fn sites_in(&self, grid: &Grid) -> Vec<Region> {
        self.sites.iter().map(|site| moved(site, &self.grid, grid)).collect()
    }

    /// Those of some ascending cells that hold a part of a site.
    pub fn touched(&self, grid: &Grid, cells: &[u64]) -> Vec<u64> {
        let touched = BTreeSet::from_iter(self.sites_in(grid).iter().flat_map(|site| grid.touching(site)));
        touched.into_iter().filter(|cell| cells.binary_search(cell).is_ok()).collect()
    }

    /// Whether a box of a volume lies outside all sites. Only a volume of the sample's own shape can tell.
    pub fn leaves_out(&self, shape: [u64; 3], region: &Region) -> bool {
        let touches = |site: &Region| site.intersect(region).voxels() > 0;
        !self.is_whole() && shape == self.grid.shape && !self.sites.iter().any(touches)
    }

    /// Keeps only what lies in some ascending cells.
    pub fn narrow(&mut self, grid: &Grid, cells: &[u64]) {
        let sites = self.sites_in(grid);
        let pieces = sites.iter().flat_map(|site| site.tiles(grid.cell));
        let is_kept = |piece: &Region| grid.touching(piece).any(|cell| cells.binary_search(&cell).is_ok());
        self.replace_sites(pieces.filter(is_kept).map(|piece| moved(&piece, grid, &self.grid)).collect());
        self.is_narrowed = true;
    }

    /// Takes these whole cells in place of the parts of them that narrowing left.
    pub fn widen(&mut self, grid: &Grid, cells: &[u64]) {
        self.replace_sites(cells.iter().map(|&cell| moved(&grid.region(cell), grid, &self.grid)).collect());
        self.is_narrowed = false;
    }

    fn replace_sites(&mut self, sites: Vec<Region>) {
        let voxels = |sites: &[Region]| sites.iter().map(|site| site.voxels() as f64).sum::<f64>();
        self.factor = (self.factor * voxels(&self.sites) / voxels(&sites)).max(1.0);
        self.sites = sites;
    }

    /// The part of a grid's voxels that lies in cells which the whole run would touch.
    pub fn covered_part(&self, grid: &Grid) -> f64 {
        if self.is_whole() {
            return 1.0;
        }
        // Smaller cells than the sample's own are all touched where that is.
        let own = moved(&self.grid.region(0), &self.grid, grid).shape();
        let coarse = Grid { cell: from_fn(|axis| own[axis].max(1).next_multiple_of(grid.cell[axis])), ..*grid };
        let mut cells = Vec::new();
        for &cell in self.population.iter() {
            cells.extend(coarse.touching(&moved(&self.grid.region(cell), &self.grid, grid)));
        }
        cells.sort_unstable();
        cells.dedup();
        voxels_of(cells, &coarse) / all_voxels(grid)
    }
}

pub(super) fn all_voxels(grid: &Grid) -> f64 {
    grid.shape.iter().chain(&grid.frames).map(|&len| len as f64).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Grid = Grid { frames: [1, 1], shape: [80, 80, 100], cell: [10; 3] };

    #[test]
    fn a_sample_is_spread_over_the_cells_and_stands_for_them() {
        let sample = Sample::draw(&GRID, (0..640).collect(), 2);
        let cells = sample.touched(&GRID, &Vec::from_iter(0..640));
        assert_eq!(Vec::from_iter(cells.iter().map(|cell| cell / 40)), Vec::from_iter(0..16));
        assert_eq!(sample.factor, 40.0);
        assert!(Sample::draw(&GRID, vec![3, 5, 9], 2).is_whole());
    }

    #[test]
    fn narrowing_raises_the_factor_by_what_it_drops() {
        let mut sample = Sample::draw(&GRID, (0..640).collect(), 2);
        sample.narrow(&Grid { cell: [5, 80, 100], ..GRID }, &[0, 9]);
        assert_eq!(sample.factor, 40.0 * 8.0);
        sample.widen(&GRID, &sample.touched(&GRID, &Vec::from_iter(0..640)));
        assert_eq!(sample.factor, 40.0 * 4.0);
    }

    #[test]
    fn large_cells_cover_more_of_a_sparse_volume() {
        let sample = Sample::draw(&GRID, (0..20).collect(), 2);
        assert_eq!(sample.covered_part(&Grid { cell: [5; 3], ..GRID }), 20.0 / 640.0);
        assert_eq!(sample.covered_part(&Grid { cell: [40, 40, 50], ..GRID }), 0.25);
    }
}
