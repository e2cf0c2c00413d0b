//! Paints a source of runs into an array in memory.

use super::{RunLimit, RunSource};
use ndarray::{ArrayD, IxDyn};
use segtools_base::{Result, error};
use segtools_blockwise::{Engine, Needs, Stage, Worker};
use segtools_grid::{Grid, Index, Runs, Space, with_size};
use serde_json::Value;
use std::sync::{Mutex, PoisonError};

struct PaintStage<'a> {
    source: &'a dyn RunSource,
    block: Index,
    /// Rows of blocks along x.
    strips: Grid,
    voxel_bytes: usize,
    /// For each strip, its part of each of its planes.
    targets: Vec<Mutex<Vec<&'a mut [u8]>>>,
}

/// Paints over zeroed `voxels`, whose axes are time, channel, z, y and x.
fn paint(source: &dyn RunSource, block: Index, voxels: &mut [u8], voxel_bytes: usize, engine: &Engine) -> Result<()> {
    if voxels.is_empty() {
        return Ok(());
    }
    let [depth, height, width] = source.space().shape();
    let strips = source.space().grid([block[0], block[1], width]);
    let mut targets: Vec<Vec<&mut [u8]>> = (0..strips.count()).map(|_| Vec::new()).collect();
    let row_bytes = width as usize * voxel_bytes;
    for (plane, voxels) in (0_u64..).zip(voxels.chunks_mut(height as usize * row_bytes)) {
        let frame = [plane / depth / strips.frames[1], plane / depth % strips.frames[1]];
        for (y, part) in (0..).zip(voxels.chunks_mut(block[1] as usize * row_bytes)) {
            targets[strips.number(frame, [plane % depth / block[0], y, 0]) as usize].push(part);
        }
    }
    let stage =
        PaintStage { source, block, strips, voxel_bytes, targets: targets.into_iter().map(Mutex::new).collect() };
    engine.run("write", &Value::Null, &engine.all_tasks(strips.count())?, &stage).map(drop)
}

/// Paints a source into a new array, which must be able to hold its ids.
pub(crate) fn labels_to_ndarray<T: bytemuck::Pod>(
    source: &dyn RunSource,
    block: Index,
    engine: &Engine,
) -> Result<ArrayD<T>> {
    to_ndarray(source.space(), |voxels| paint(source, block, voxels, size_of::<T>(), engine))
}

/// Makes an array with the axes of `space`, from voxels that `fill` writes in the order time, channel, z, y and x.
pub(crate) fn to_ndarray<T: bytemuck::Pod>(
    space: &Space,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<ArrayD<T>> {
    let count = space.lens().iter().product::<u64>() as usize;
    let too_large = || error!(Memory, "an array of {count} voxels does not fit in memory; write to a path instead");
    let mut voxels = bytemuck::try_zeroed_vec::<T>(count).map_err(|()| too_large())?;
    segtools_system::pages::prefer_huge(bytemuck::cast_slice_mut(&mut voxels));
    fill(bytemuck::cast_slice_mut(&mut voxels))?;
    let slots = space.to_axes([0, 1], [2, 3, 4]);
    let shape: Vec<usize> = (0..5).filter_map(|slot| Some(space.slot(slot)?.len as usize)).collect();
    let order: Vec<usize> = slots.iter().map(|slot| slots.iter().filter(|other| *other < slot).count()).collect();
    Ok(ArrayD::from_shape_vec(IxDyn(&shape), voxels).map_err(|_| too_large())?.permuted_axes(IxDyn(&order)))
}

impl Stage for PaintStage<'_> {
    fn needs(&self) -> Needs {
        self.source.needs(self.block)
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut read = self.source.reader(RunLimit::new(memory, self.needs().per_task, Runs::BYTES_PER_RUN));
        let mut runs = Runs::default();
        Ok(Box::new(move |strip, _| {
            let mut planes = self.targets[strip as usize].lock().unwrap_or_else(PoisonError::into_inner);
            for block in self.strips.region(strip).tiles(self.block) {
                read(&block, &mut runs)?;
                with_size!(self.voxel_bytes, N => for (z, plane) in planes.iter_mut().enumerate() {
                    for (y, row) in plane.as_chunks_mut::<N>().0.chunks_mut(self.strips.shape[2] as usize).enumerate() {
                        runs.paint_row(z, y, &mut row[block.start[2] as usize..]);
                    }
                });
            }
            Ok(())
        }))
    }

    /// Strips of the same planes share huge pages, which two threads would both clear if they came at once.
    fn schedule(&self, strips: &mut [u64]) {
        strips.sort_by_key(|&strip| self.strips.locate(strip).1[1]);
    }
}
