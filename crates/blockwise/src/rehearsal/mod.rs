//! A dry run's bookkeeping: the real stages run on a sample of their tasks, and what they take is scaled up.

mod sample;

use crate::threads::Worked;
use crate::{Needs, Records};
use sample::{Sample, all_voxels, voxels_of};
use segtools_grid::{Grid, Index, Region};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use sample::spread;

/// What an empty voxel of a dense box costs, where any other costs 1.
const COST_OF_EMPTY: f64 = 0.5;
/// A stage of dense boxes takes no more than this many times the voxels that were drawn.
const MOST_DENSE_FACTOR: f64 = 2.0;
/// What the driver holds for each task, with its place in lists and catalogues.
const BYTES_PER_TASK: f64 = 4.0 * Records::BYTES_PER_TASK as f64;

/// What the cost of a task follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    /// What its box holds, as for runs.
    Contents,
    /// The size of its box as well, as for dense voxels.
    Voxels,
}

/// A file or folder that the sample has filled, and how much larger the whole run's would be.
#[derive(Clone)]
pub struct Stored {
    /// Where it is.
    pub path: PathBuf,
    /// How many times as many bytes and files it would have.
    pub factor: f64,
    /// The files beyond which it would not grow.
    pub most_files: f64,
}

/// What the whole run would take beyond what the sample did.
#[derive(Clone, Default)]
pub struct Forecast {
    /// The time for the tasks that were left out, and for starting workers.
    pub extra_seconds: f64,
    /// The most memory that the tasks of a stage plan for, all together.
    pub task_bytes: u64,
    /// The most that they share, if their caches fill.
    pub cache_bytes: u64,
    /// The most other memory that a stage fills only as more blocks pass through it.
    pub growing_bytes: f64,
    /// The part of that which cannot go to the disk when memory is short.
    pub needed_bytes: f64,
    /// What has been stored.
    pub stored: Vec<Stored>,
}

/// The workers that a stage would have.
#[derive(Clone, Copy)]
pub(crate) struct Workers {
    pub count: usize,
    /// How many times as many threads each has as the sample had.
    pub speed: f64,
    pub startup_seconds: f64,
}

#[derive(Default)]
struct State {
    sample: Option<Sample>,
    work_factor: Option<f64>,
    /// Work that the current stage's tasks have left out themselves.
    unrun_seconds: f64,
    forecast: Forecast,
}

/// Is shared by all the stages of one dry run.
#[derive(Default)]
pub struct Rehearsal(Mutex<State>);

impl Rehearsal {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those of a stage's ascending cells that are run. The first stage draws the sample, of at least `at_once` cells,
    /// and later ones follow it.
    pub fn choose(&self, grid: &Grid, cells: Vec<u64>, cost: Cost, at_once: usize) -> Vec<u64> {
        let State { sample, work_factor, .. } = &mut *self.state();
        let sample = sample.get_or_insert_with(|| Sample::draw(grid, cells.clone(), at_once));
        *work_factor = Some(sample.factor);
        if sample.is_whole() {
            return cells;
        }
        let mut chosen = sample.touched(grid, &cells);
        if cost == Cost::Contents && sample.is_narrowed && !chosen.is_empty() {
            // Such a stage reads all of the input that lies in its cells.
            sample.widen(grid, &chosen);
            *work_factor = Some(sample.factor);
        }
        if cost == Cost::Contents || chosen.is_empty() {
            return chosen;
        }
        // A few columns touch every plane, for example.
        let affordable = (MOST_DENSE_FACTOR * sample.drawn_voxels / grid.cell_voxels() as f64) as usize;
        if chosen.len() > affordable.max(at_once) {
            chosen = spread(&chosen, affordable.max(at_once));
            sample.narrow(grid, &chosen);
        }
        let work = |filled: f64, voxels: f64| filled + COST_OF_EMPTY * (voxels - filled).max(0.0);
        let filled: f64 = sample.sites_in(grid).iter().map(|site| site.voxels() as f64).sum();
        let whole = work(filled * sample.factor, sample.covered_part(grid) * all_voxels(grid));
        *work_factor = Some((whole / work(filled, voxels_of(chosen.iter().copied(), grid))).max(1.0));
        chosen
    }

    /// Runs stages that no later one builds on, and then undoes any narrowing.
    pub fn aside<T>(&self, stages: impl FnOnce() -> T) -> T {
        let sample = self.state().sample.clone();
        let result = stages();
        self.state().sample = sample;
        result
    }

    /// How many times as much work the latest listed stage has as its part of the sample.
    pub fn work_factor(&self) -> f64 {
        self.state().work_factor.unwrap_or(1.0)
    }

    /// Has the next stage draw a sample of its own, since it builds on no earlier one's blocks.
    pub fn forget_sample(&self) {
        self.state().sample = None;
    }

    /// How many times as many voxels the whole run works on as the sample has now.
    pub fn factor(&self) -> f64 {
        self.state().sample.as_ref().map_or(1.0, |sample| sample.factor)
    }

    /// The same for the sample as it was drawn.
    pub fn drawn_factor(&self) -> f64 {
        self.state().sample.as_ref().map_or(1.0, |sample| sample.drawn_factor)
    }

    /// Whether a sample has been drawn that leaves something out.
    pub fn is_partial(&self) -> bool {
        self.state().sample.as_ref().is_some_and(|sample| !sample.is_whole())
    }

    /// The sample's boxes on a grid. `None` unless it leaves something out.
    pub fn sites(&self, grid: &Grid) -> Option<Vec<Region>> {
        self.state().sample.as_ref().filter(|sample| !sample.is_whole()).map(|sample| sample.sites_in(grid))
    }

    /// Whether a box of an input that has some shape lies outside the sample.
    pub fn leaves_out(&self, shape: Index, region: &Region) -> bool {
        self.state().sample.as_ref().is_some_and(|sample| sample.leaves_out(shape, region))
    }

    /// Notes an array that has been written, with a file for each cell of a grid.
    pub fn note_array(&self, path: &Path, files: &Grid) {
        let covered = self.state().sample.as_ref().map_or(1.0, |sample| sample.covered_part(files));
        let most_files = covered * files.count() as f64;
        self.note_stored(Stored { path: path.to_owned(), factor: self.factor(), most_files });
    }

    /// Notes anything else that has been written.
    pub fn note_stored(&self, stored: Stored) {
        self.state().forecast.stored.push(stored);
    }

    /// Notes memory that the whole run would fill, if it is there.
    pub fn expect_memory(&self, bytes: f64) {
        let forecast = &mut self.state().forecast;
        forecast.growing_bytes = forecast.growing_bytes.max(bytes);
    }

    /// Notes memory without which the whole run would fail.
    pub fn require_memory(&self, bytes: f64) {
        self.expect_memory(bytes);
        let forecast = &mut self.state().forecast;
        forecast.needed_bytes = forecast.needed_bytes.max(bytes);
    }

    /// Notes time that one of the current stage's tasks has saved, by running only a sample of its own.
    pub fn note_unrun(&self, seconds: f64) {
        self.state().unrun_seconds += seconds;
    }

    /// Adds time that the whole run would take outside any task.
    pub fn add_seconds(&self, seconds: f64) {
        self.state().forecast.extra_seconds += seconds;
    }

    /// Notes a stage that has run its sample.
    pub(crate) fn note_stage(&self, tasks: usize, needs: Needs, worked: Worked, workers: Option<Workers>) {
        let State { work_factor, unrun_seconds, forecast, .. } = &mut *self.state();
        let factor = work_factor.unwrap_or(1.0);
        let at_once = worked.at_once as f64;
        let mut seconds = (worked.seconds + std::mem::take(unrun_seconds) / at_once) * factor;
        let all_tasks = tasks as f64 * factor;
        if let Some(Workers { count, speed, startup_seconds }) = workers {
            seconds = startup_seconds + seconds / (count as f64 * speed).min(all_tasks / at_once);
        }
        forecast.extra_seconds += seconds - worked.seconds;
        let speed = workers.map_or(1.0, |workers| workers.speed);
        forecast.task_bytes = forecast.task_bytes.max((at_once * speed) as u64 * needs.per_task);
        forecast.cache_bytes = forecast.cache_bytes.max(needs.shared);
        forecast.growing_bytes = forecast.growing_bytes.max(all_tasks * BYTES_PER_TASK);
    }

    /// All that has been noted.
    pub fn forecast(&self) -> Forecast {
        self.state().forecast.clone()
    }
}
