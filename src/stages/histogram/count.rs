//! The histogram stage: one pass that counts a volume's values into some bins.

use super::NAME;
use crate::sources::mask::{self, MaskBuffers, MaskSpec, Masks};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::RunLimit;
use crate::sources::shapes::{grow, voxels};
use crate::sources::voxels::{Reading, VoxelReader, VoxelSource, VoxelSpec};
use crate::stages::blocks;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_kernels::tally::{Bins, Tally};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::sync::{Mutex, PoisonError};

/// The voxels of a task.
const USUAL_VOXELS: u64 = 1 << 21;
/// A task's record can be large, so beyond this many tasks they grow,
const MANY_TASKS: usize = 4096;
/// up to this many times.
const MOST_GROWTH: u64 = 64;
/// What a bin takes: its count, and its part of a record.
const BYTES_PER_BIN: u64 = 16;

/// The voxels that are counted.
#[derive(Clone, Copy)]
pub(crate) struct Counted<'a> {
    pub voxels: &'a dyn VoxelSource,
    pub masks: &'a Masks<'a>,
    /// The shape of a task, if the user has one.
    pub block: Option<Index>,
}

#[derive(Serialize, Deserialize)]
struct CountSpec {
    voxels: VoxelSpec,
    masks: Vec<MaskSpec>,
    bins: Bins,
    grid: Grid,
}

pub(crate) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: CountSpec, rebuilder: &Rebuilder) -> Result<()> {
    let voxels = rebuilder.voxels(&spec.voxels)?;
    let masks = Masks::rebuild(&spec.masks, rebuilder)?;
    let counted = Counted { voxels: &*voxels, masks: &masks, block: None };
    let piece =
        counted.piece(&spec.grid, &Engine::new(rebuilder.assignment.resources, rebuilder.assignment.monitor.clone()));
    rebuilder.assignment.run(NAME, &CountStage { spec: &spec, counted, piece, total: None })
}

impl Counted<'_> {
    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        if self.masks.is_empty() { self.voxels.occupied(grid, most) } else { self.masks.occupied(grid, most) }
    }

    /// The tasks' boxes. They do not depend on the memory, so that a run with more still finds its counts.
    fn grid(&self, is_slow: bool, engine: &Engine) -> Result<Grid> {
        let space = self.voxels.space();
        let grid_of = |voxels| space.grid(grow(self.voxels.locality().unit, space.shape(), voxels, u64::MAX));
        let usual = self.block.map_or_else(|| grid_of(USUAL_VOXELS), |block| space.grid(block));
        let growth = usual.count().div_ceil(MANY_TASKS as u64);
        let stays = self.block.is_some()
            || growth <= 1
            || blocks::listing(is_slow, engine, || self.occupied(&usual, MANY_TASKS))?.is_some();
        Ok(if stays { usual } else { grid_of(voxels(usual.cell).saturating_mul(growth.min(MOST_GROWTH))) })
    }

    /// The box that a task reads at a time.
    fn piece(&self, grid: &Grid, engine: &Engine) -> Index {
        let piece = blocks::for_voxels(self.voxels, [1; 3], engine);
        from_fn(|axis| piece[axis].min(grid.cell[axis]))
    }

    /// Runs the stage under a name.
    pub(super) fn count(self, name: &str, bins: &Bins, engine: &Engine) -> Result<Tally> {
        let is_slow = self.voxels.needs(Reading::layers([1; 3])).is_slow;
        let grid = self.grid(is_slow, engine)?;
        let tasks = blocks::list(&grid, is_slow, engine, |most| self.occupied(&grid, most))?;
        let spec = CountSpec { voxels: self.voxels.spec(), masks: self.masks.spec(), bins: bins.clone(), grid };
        let total = Mutex::new(Tally::new(bins));
        let piece = self.piece(&grid, engine);
        let stage = CountStage { spec: &spec, counted: self, piece, total: engine.work().is_none().then_some(&total) };
        let records = engine.run(name, &Named::new(NAME, &spec).0, &tasks, &stage)?;

        let mut total = total.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = Vec::new();
        for record in records.iter().filter(|record| record.size() > 0) {
            record.read(0..record.size(), &mut bytes)?;
            add_record(&bytes, &mut total)?;
        }
        let read: u64 = tasks.iter().map(|&task| grid.region(task).voxels()).sum();
        let mut all = voxels(grid.shape) * grid.frames[0] * grid.frames[1];
        if let Some(rehearsal) = &engine.monitor.rehearsal {
            // A sample stands for as large a part of the empty space.
            all = (all as f64 / rehearsal.factor()).round() as u64;
        }
        let unread = all.saturating_sub(read);
        if self.masks.is_empty() && unread > 0 {
            let dtype = self.voxels.dtype();
            total.add(bins, dtype, &self.voxels.fill().to_le_bytes()[..dtype.size()], unread);
        }
        Ok(total)
    }
}

/// A record is the stamp of a task's box, and then its tally.
fn add_record(record: &[u8], total: &mut Tally) -> Result<()> {
    let mut take = Take(record);
    let _stamp = take.fixed()?;
    total.add_put(take)
}

struct CountStage<'a> {
    spec: &'a CountSpec,
    counted: Counted<'a>,
    piece: Index,
    /// Where the counts go at once, if their records would only fill the memory.
    total: Option<&'a Mutex<Tally>>,
}

impl CountStage<'_> {
    fn stamp(&self, region: &Region) -> Result<u64> {
        self.counted.masks.stamp(region, self.counted.voxels.stamp(region)?)
    }

    fn fixed_needs(&self) -> Needs {
        let of_bins = self.spec.bins.count() as u64 * BYTES_PER_BIN;
        let own = Needs { per_task: of_bins + 12 * self.piece[0] * self.piece[1], shared: of_bins, is_slow: false };
        self.counted.voxels.needs(Reading::layers(self.piece)) + self.counted.masks.needs(self.piece) + own
    }

    /// Counts a piece's voxels: those in the runs of `allowed`, or else all.
    fn count(
        &self,
        reader: &mut dyn VoxelReader,
        piece: &Region,
        allowed: Option<&Runs>,
        tally: &mut Tally,
    ) -> Result<()> {
        reader.read_layers(piece, &mut |layer, voxels| {
            let size = voxels.dtype.size();
            let mut add = |bytes: &[u8]| tally.add(&self.spec.bins, voxels.dtype, bytes, 1);
            let Some(allowed) = allowed else {
                voxels.rows().for_each(add);
                return Ok(());
            };
            let first_plane = layer.offset_in(piece)[0];
            for (number, row) in voxels.rows().enumerate() {
                let runs = allowed.row(first_plane + number / voxels.dims[1], number % voxels.dims[1]);
                allowed.slice(runs).for_each(|(start, end, _)| add(&row[start as usize * size..end as usize * size]));
            }
            Ok(())
        })
    }
}

impl Stage for CountStage<'_> {
    fn needs(&self) -> Needs {
        let runs = if self.counted.masks.is_empty() { 0 } else { voxels(self.piece).div_ceil(32) };
        self.fixed_needs() + Needs { per_task: runs * mask::BYTES_PER_RUN, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let Counted { voxels, masks, .. } = self.counted;
        let limit = RunLimit::new(memory, self.fixed_needs().per_task, mask::BYTES_PER_RUN);
        let mut reader = voxels.reader(Reading::layers(self.piece));
        let mut masking = MaskBuffers::default();
        Ok(Box::new(move |task, outcome| {
            let region = self.spec.grid.region(task);
            outcome.record.fixed(self.stamp(&region)?);
            let mut tally = Tally::new(&self.spec.bins);
            for piece in region.tiles(self.piece) {
                if masks.is_empty() {
                    self.count(&mut *reader, &piece, None, &mut tally)?;
                    continue;
                }
                masking.read(masks, &piece, limit)?;
                if !masking.allowed.is_empty() {
                    self.count(&mut *reader, &piece, Some(&masking.allowed), &mut tally)?;
                }
            }
            tally.put(&mut outcome.record);
            if let Some(total) = self.total {
                add_record(&outcome.record, &mut total.lock().unwrap_or_else(PoisonError::into_inner))?;
                outcome.record.clear();
            }
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok([stamp]) = record.header() else { return Ok(false) };
        Ok(stamp == self.stamp(&self.spec.grid.region(record.task()))?)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.spec.grid, self.counted.masks.locality(self.counted.voxels.locality()))
    }
}
