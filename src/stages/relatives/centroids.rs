//! The ids that one volume has at the centroids of another's objects.
//!
//! The centroids are sorted by the block that they fall in, so that each block is read once however many there are.

use crate::sources::runs::{RunLimit, RunSource};
use crate::sources::shapes::shrink;
use crate::sources::sorted_rows::SortedRows;
use crate::stages::blocks;
use crate::stages::measure::{Measured, Objects};
use crate::stages::reduce::{FrameNumbers, Scratch, Sorter};
use segtools_base::{ErrorKind, Result};
use segtools_blockwise::{Engine, Needs};
use segtools_grid::{Grid, Index, Runs};
use segtools_kernels::faces::value_at;
use segtools_kernels::measure::Totals;
use segtools_table::objects::ObjectKey;
use segtools_volume::AxisMap;
use std::array::from_fn;
use std::ops::Range;

/// The most centroids that are looked up together.
const MOST_AT_ONCE: u64 = 1 << 16;
/// Smaller parts of a block are not cut further.
const LEAST_PART_VOXELS: u64 = 1 << 12;

/// A block, a voxel's place in it, and the id of the object whose centroid that is.
type Point = [u64; 3];

pub(crate) struct AtCentroids<'a> {
    pub objects: &'a Measured,
    /// The volume that is looked at.
    pub labels: &'a dyn RunSource,
    /// Where the objects' voxels lie in it.
    pub to_labels: [AxisMap; 3],
}

impl AtCentroids<'_> {
    /// Visits, in order, each object whose centroid's nearest voxel is not background, with that voxel's id.
    pub fn for_each(&self, engine: &Engine, mut visit: impl FnMut(ObjectKey, u64) -> Result<()>) -> Result<()> {
        // This runs on the driver, whose memory may not be the workers'.
        let engine_here = engine.detached();
        let grid = self.labels.space().grid(blocks::for_runs(self.labels, None, &engine_here)?);
        let points = self.sorted_points(&grid, engine)?;
        let frames = FrameNumbers::new(grid.frames);
        let mut found = Sorter::new(Scratch::of(engine));

        let resources = engine.resources.without(engine.resources.usable() / 8 + points.bytes());
        let fixed = self.labels.needs(grid.cell) + Needs { per_task: 3 * 8 * MOST_AT_ONCE, ..Needs::default() };
        let runs = Needs { per_task: grid.cell_voxels().div_ceil(4) * Runs::BYTES_PER_RUN, ..Needs::default() };
        let (at_once, memory) = resources.share("centroids", fixed + runs, usize::MAX)?;
        let limit = RunLimit::new(memory, fixed.per_task, Runs::BYTES_PER_RUN);
        let progress = engine.monitor.stage("centroids", Some(points.len()));
        let look_up = |group: Result<Range<u64>>| {
            let group = group?;
            progress.advance(group.end - group.start)?;
            self.look_up(&grid, &points, group, limit).map_err(|cause| resources.explain(cause))
        };
        let keep = |ids: Vec<_>| ids.into_iter().try_for_each(|row| found.push(row));
        resources.map_in_order(groups(&points), at_once, look_up, keep)?;
        drop(progress);
        found.for_each(|[frame, key, id]| visit(ObjectKey { frame: frames.frame(frame), key }, id))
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
            [block, voxels_of_block(grid).number([0, 0], from_fn(|axis| voxel[axis] % grid.cell[axis])), object.key]
        })
    }

    /// For some points in one block, the frame's number, the object, and the id there.
    fn look_up(
        &self,
        grid: &Grid,
        points: &SortedRows<3>,
        group: Range<u64>,
        limit: RunLimit,
    ) -> Result<Vec<[u64; 3]>> {
        let mut finder = points.finder(1);
        let [block, ..] = finder.row(group.start)?;
        let block = grid.region(block);
        let frame = FrameNumbers::new(grid.frames).number(block.frame);
        let mut read = self.labels.reader(grid.cell, limit);
        let mut runs = Runs::default();
        let mut found = Vec::new();
        let mut parts = vec![block];
        while let Some(part) = parts.pop() {
            if let Err(cause) = read(&part, &mut runs) {
                // A part that has too many runs is read in smaller ones.
                if cause.kind() != ErrorKind::Memory || part.voxels() < LEAST_PART_VOXELS {
                    return Err(cause);
                }
                parts.extend(part.tiles(shrink(part.shape(), part.voxels() / 4)));
                continue;
            }
            for place in group.clone() {
                let [_, voxel, key] = finder.row(place)?;
                let (_, in_block) = voxels_of_block(grid).locate(voxel);
                let at = from_fn(|axis| (block.start[axis] + in_block[axis]).wrapping_sub(part.start[axis]) as usize);
                let [z, y, x] = at;
                if (0..3).all(|axis| at[axis] < runs.dims[axis]) {
                    found.extend(value_at(&runs, runs.row(z, y), x).map(|id| [frame, key, id]));
                }
            }
        }
        Ok(found)
    }
}

/// Numbers the voxels of a block.
fn voxels_of_block(grid: &Grid) -> Grid {
    Grid { frames: [1, 1], shape: grid.cell, cell: [1; 3] }
}

/// The places of the points, in groups that are each in one block.
fn groups(points: &SortedRows<3>) -> impl Iterator<Item = Result<Range<u64>>> {
    let mut finder = points.finder(1);
    let mut end = 0;
    let mut next_group = move || {
        let start = end;
        let mut block = None;
        while end < points.len().min(start + MOST_AT_ONCE) {
            let [of_point, ..] = finder.row(end)?;
            if *block.get_or_insert(of_point) != of_point {
                break;
            }
            end += 1;
        }
        Ok((end > start).then_some(start..end))
    };
    std::iter::from_fn(move || next_group().transpose())
}
