//! The ids that one volume has at the centroids of another's objects.
//!
//! The centroids are sorted by the block that they fall in, so that each block is read once however many there are.
//! A block's record is a stamp, and a list of those objects with their ids.

use crate::sources::runs::{RunLimit, RunSource};
use crate::sources::sorted_rows::SortedRows;
use crate::stages::blocks;
use crate::stages::measure::{Measured, Objects};
use crate::stages::reduce::{Appended, Appendix, Lists, Reducer, Reduction, Scratch, Sorter};
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::{Engine, Needs, Record, Resources, Stage, Worker};
use segtools_grid::{Grid, Index, Runs};
use segtools_kernels::faces::value_at;
use segtools_kernels::measure::Totals;
use segtools_table::objects::ObjectKey;
use segtools_volume::AxisMap;
use serde_json::json;
use std::array::from_fn;
use std::sync::Arc;

/// A centroid's object and id, in their lists and encoded, with room to grow.
const BYTES_PER_POINT: u64 = 96;

/// A block, the id of an object whose centroid lies in it, and the place of that voxel in the block.
type Point = [u64; 3];

pub(crate) struct Centroids<'a> {
    pub objects: &'a Measured,
    /// The volume that is looked at.
    pub labels: &'a dyn RunSource,
    /// Where the objects' voxels lie in it.
    pub to_labels: [AxisMap; 3],
}

impl Centroids<'_> {
    /// Runs a stage of this name. It needs the sorted centroids, which only the driver has, so it runs there.
    pub fn look_up(&self, name: &str, block: Index, engine: &Engine) -> Result<IdsAtCentroids> {
        let grid = self.labels.space().grid(block);
        let points = self.sorted_points(&grid, engine)?;
        let mut tasks = Vec::new();
        points.for_each(0..points.len(), |[block, ..]| {
            tasks.extend((tasks.last() != Some(&block)).then_some(block));
            Ok(())
        })?;
        let spec = json!({"centroids": points.checksum(), "labels": self.labels.spec(), "grid": grid});
        let records = engine.run_here(name, &spec, &tasks, &CentroidStage { labels: self.labels, grid, points })?;
        Ok(IdsAtCentroids(vec![Appended { grid, records: Arc::new(records), section: 0 }]))
    }

    fn sorted_points(&self, grid: &Grid, engine: &Engine) -> Result<SortedRows<3>> {
        let points_of = |objects: Objects| {
            let mut points = Vec::with_capacity(objects.most());
            objects.for_each(|object, totals| {
                points.extend(self.point(grid, object, totals));
                Ok(())
            })?;
            Ok(points)
        };
        let mut sorter = Sorter::new(Scratch::of(engine));
        let keep = |points: Vec<Point>| points.into_iter().try_for_each(|point| sorter.push(point));
        self.objects.reduce(engine, &[], size_of::<Point>() as u64, points_of, keep)?;
        sorter.into_rows()
    }

    /// `None` if the centroid lies outside the volume.
    fn point(&self, grid: &Grid, object: ObjectKey, totals: &Totals) -> Option<Point> {
        // What lies before the volume wraps around, and so lies after it.
        let voxel: Index = from_fn(|axis| self.to_labels[axis].nearest_to(totals.mean(axis)) as u64);
        (0..3).all(|axis| voxel[axis] < grid.shape[axis]).then(|| {
            let block = grid.number(object.frame, from_fn(|axis| voxel[axis] / grid.cell[axis]));
            [block, object.key, voxels_of_block(grid).number([0, 0], from_fn(|axis| voxel[axis] % grid.cell[axis]))]
        })
    }
}

/// Numbers the voxels of a block.
fn voxels_of_block(grid: &Grid) -> Grid {
    Grid { frames: [1, 1], shape: grid.cell, cell: [1; 3] }
}

struct CentroidStage<'a> {
    labels: &'a dyn RunSource,
    grid: Grid,
    points: SortedRows<3>,
}

impl CentroidStage<'_> {
    /// Adds the list of a block that has these runs to its record. It may take `memory` bytes.
    fn list_ids(&self, block: u64, runs: &Runs, memory: u64, mut appendix: Appendix) -> Result<()> {
        let mut finder = self.points.finder(1);
        let mut objects = Vec::new();
        let mut ids = Vec::new();
        for place in finder.find(&[block])?.ok_or_else(damaged)?..self.points.len() {
            let [of_point, object, voxel] = finder.row(place)?;
            if of_point != block {
                break;
            }
            if ids.len() as u64 * BYTES_PER_POINT > memory {
                return Err(Resources::shortfall("a block with very many centroids", 2 * memory));
            }
            let (_, [z, y, x]) = voxels_of_block(&self.grid).locate(voxel);
            if let Some(id) = value_at(runs, runs.row(z as usize, y as usize), x as usize) {
                objects.push(([object], ids.len() as u32));
                ids.push(id);
            }
        }
        appendix.add_list(&objects, |place, record| record.varint(ids[place]));
        appendix.finish();
        Ok(())
    }
}

impl Stage for CentroidStage<'_> {
    fn needs(&self) -> Needs {
        // Enough for a run at every sixteenth voxel. A block that has more is done alone.
        let per_task = self.grid.cell_voxels().div_ceil(16) * 2 * Runs::BYTES_PER_RUN;
        self.labels.needs(self.grid.cell) + Needs { per_task, shared: self.points.bytes(), is_slow: false }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let fixed = self.labels.needs(self.grid.cell).per_task;
        // Runs and centroids each have half.
        let mut read = self.labels.reader(self.grid.cell, RunLimit::new(memory, fixed, 2 * Runs::BYTES_PER_RUN));
        let mut runs = Runs::default();
        Ok(Box::new(move |block, outcome| {
            let region = self.grid.region(block);
            outcome.record.fixed(self.labels.stamp(&region)?);
            read(&region, &mut runs)?;
            self.list_ids(block, &runs, memory.saturating_sub(fixed) / 2, Appendix::new(&mut outcome.record))
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Ok(record.header().ok() == Some([self.labels.stamp(&self.grid.region(record.task()))?]))
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.grid, self.labels.locality())
    }
}

/// Every block's list.
pub(crate) struct IdsAtCentroids(Vec<Appended>);

impl IdsAtCentroids {
    /// Visits, in order, each object whose centroid's nearest voxel is not background, with that voxel's id.
    pub fn for_each(&self, engine: &Engine, mut visit: impl FnMut(ObjectKey, u64) -> Result<()>) -> Result<()> {
        let scratch = Scratch::beside(self.0.count(), &[], engine);
        let reducer = Reducer::<_, 1> { reduction: self, scratch: &scratch, name: "sort", bytes_per_key: 0 };
        reducer.for_each(&self.0, |key, id| visit(ObjectKey { frame: key.frame, key: key.words[0] }, id))
    }
}

/// Each object has one piece.
impl Reduction for IdsAtCentroids {
    type State = u64;

    fn encoded_bytes(&self) -> u64 {
        24
    }

    fn reset(&self, _: &mut u64) {}

    fn add_piece(&self, id: &mut u64, piece: Take, _: Index) -> Result<()> {
        self.add_encoded(id, piece)
    }

    fn encode(&self, id: &u64, into: &mut Vec<u8>) {
        into.varint(*id);
    }

    fn add_encoded(&self, id: &mut u64, mut encoded: Take) -> Result<()> {
        encoded.varint().map(|found| *id = found)
    }
}
