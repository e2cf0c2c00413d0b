//! The write stage for a result in memory: paints a source into an array.

use super::write::{Content, Written};
use crate::sources::runs::{RunLimit, RunSource};
use crate::sources::voxels::{Reading, VoxelSource};
use bytemuck::Pod;
use ndarray::{ArrayD, IxDyn};
use segtools_base::{Result, error};
use segtools_blockwise::{Engine, Needs, Stage, Worker};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space, with_size};
use serde_json::Value;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// A volume in memory.
pub struct Painted {
    dtype: DataType,
    space: Space,
    /// In the order time, channel, z, y and x.
    voxels: Bits,
}

/// Voxels of any type, as the unsigned integers of their size, so that they are aligned.
enum Bits {
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

impl Painted {
    fn zeroed(space: &Space, dtype: DataType) -> Result<Self> {
        let count = space.lens().iter().product::<u64>() as usize;
        let voxels = match dtype.size() {
            1 => bytemuck::try_zeroed_vec(count).map(Bits::One),
            2 => bytemuck::try_zeroed_vec(count).map(Bits::Two),
            4 => bytemuck::try_zeroed_vec(count).map(Bits::Four),
            _ => bytemuck::try_zeroed_vec(count).map(Bits::Eight),
        };
        let too_large =
            |()| error!(Memory, "an array of {count} voxels does not fit in memory; write to a path instead");
        Ok(Self { dtype, space: space.clone(), voxels: voxels.map_err(too_large)? })
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.voxels {
            Bits::One(voxels) => voxels,
            Bits::Two(voxels) => bytemuck::cast_slice_mut(voxels),
            Bits::Four(voxels) => bytemuck::cast_slice_mut(voxels),
            Bits::Eight(voxels) => bytemuck::cast_slice_mut(voxels),
        }
    }

    /// The voxels' type.
    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    /// The array, with its axes in the input's order and without a copy.
    ///
    /// # Errors
    /// Unless `T` has the size of the voxels.
    pub fn into_array<T: Pod>(self) -> Result<ArrayD<T>> {
        let voxels = match self.voxels {
            Bits::One(voxels) => bytemuck::try_cast_vec(voxels).ok(),
            Bits::Two(voxels) => bytemuck::try_cast_vec(voxels).ok(),
            Bits::Four(voxels) => bytemuck::try_cast_vec(voxels).ok(),
            Bits::Eight(voxels) => bytemuck::try_cast_vec(voxels).ok(),
        };
        let shape: Vec<usize> = (0..5).filter_map(|slot| Some(self.space.slot(slot)?.len as usize)).collect();
        let array = voxels.and_then(|voxels| ArrayD::from_shape_vec(IxDyn(&shape), voxels).ok());
        let array = array.ok_or_else(|| error!(Usage, "the result holds {}; ask for that type", self.dtype))?;
        let slots = self.space.to_axes([0, 1], [2, 3, 4]);
        let order: Vec<usize> = slots.iter().map(|slot| slots.iter().filter(|other| *other < slot).count()).collect();
        Ok(array.permuted_axes(IxDyn(&order)))
    }
}

/// Paints content into a new array, whose type must be able to hold it. `block` is the box to read at a time.
pub(crate) fn paint(content: Content, block: Index, dtype: DataType, engine: &Engine) -> Result<(Painted, Written)> {
    let space = content.space();
    let mut painted = Painted::zeroed(space, dtype)?;
    let bytes = painted.bytes_mut();
    if bytes.is_empty() {
        return Ok((painted, Written::default()));
    }
    segtools_system::pages::prefer_huge(bytes);
    let strips = space.grid([block[0], block[1], space.shape()[2]]);
    let targets = cut_into_strips(bytes, &strips, dtype);
    let stage = PaintStage { content, block, strips, dtype, targets, undefined: AtomicU64::new(0) };
    // No earlier run has painted this array, and no worker can, so the work folder and the cluster play no part.
    engine.detached().run("write", &Value::Null, &engine.all_tasks(strips.count())?, &stage)?;
    let written = Written { undefined: stage.undefined.into_inner(), ..Written::default() };
    Ok((painted, written))
}

/// A strip's part of each of its planes.
type Strip<'a> = Vec<&'a mut [u8]>;

fn cut_into_strips<'a>(bytes: &'a mut [u8], strips: &Grid, dtype: DataType) -> Vec<Mutex<Strip<'a>>> {
    let [depth, height, width] = strips.shape;
    let row_bytes = width as usize * dtype.size();
    let mut targets: Vec<Strip> = (0..strips.count()).map(|_| Vec::new()).collect();
    for (plane, bytes) in (0_u64..).zip(bytes.chunks_mut(height as usize * row_bytes)) {
        let frame = [plane / depth / strips.frames[1], plane / depth % strips.frames[1]];
        for (y, part) in (0..).zip(bytes.chunks_mut(strips.cell[1] as usize * row_bytes)) {
            targets[strips.number(frame, [plane % depth / strips.cell[0], y, 0]) as usize].push(part);
        }
    }
    targets.into_iter().map(Mutex::new).collect()
}

/// Paints one block after another into its strip.
type Painter<'a> = Box<dyn FnMut(&Region, &mut Strip) -> Result<()> + 'a>;

struct PaintStage<'a> {
    content: Content<'a>,
    block: Index,
    /// Rows of blocks along x, which are the tasks.
    strips: Grid,
    dtype: DataType,
    targets: Vec<Mutex<Strip<'a>>>,
    undefined: AtomicU64,
}

impl<'a> PaintStage<'a> {
    fn run_painter(&self, source: &'a dyn RunSource, memory: u64) -> Painter<'_> {
        let mut read = source.reader(self.block, RunLimit::new(memory, self.needs().per_task, Runs::BYTES_PER_RUN));
        let mut runs = Runs::default();
        let width = self.strips.shape[2] as usize;
        Box::new(move |block, strip| {
            read(block, &mut runs)?;
            with_size!(self.dtype.size(), N => for (z, plane) in strip.iter_mut().enumerate() {
                for (y, row) in plane.as_chunks_mut::<N>().0.chunks_mut(width).enumerate() {
                    runs.paint_row(z, y, &mut row[block.start[2] as usize..]);
                }
            });
            Ok(())
        })
    }

    fn voxel_painter(&self, source: &'a dyn VoxelSource) -> Painter<'_> {
        let mut reader = source.reader(Reading::layers(self.block));
        let width = self.strips.shape[2] as usize;
        Box::new(move |block, strip| {
            reader.read_layers(block, &mut |layer, voxels| {
                let [depth, height, columns] = voxels.dims;
                for (z, plane) in strip[layer.offset_in(block)[0]..][..depth].iter_mut().enumerate() {
                    let offset = [0, 0, block.start[2] as usize];
                    voxels.crop([z, 0, 0], [1, height, columns]).copy_into(plane, [1, height, width], offset);
                }
                Ok(())
            })?;
            self.undefined.fetch_add(reader.take_undefined(), Relaxed);
            Ok(())
        })
    }
}

impl Stage for PaintStage<'_> {
    fn needs(&self) -> Needs {
        match self.content {
            Content::Runs(source) => source.needs(self.block),
            Content::Voxels(source) => source.needs(Reading::layers(self.block)),
        }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut paint = match self.content {
            Content::Runs(source) => self.run_painter(source, memory),
            Content::Voxels(source) => self.voxel_painter(source),
        };
        Ok(Box::new(move |strip, _| {
            let mut target = self.targets[strip as usize].lock().unwrap_or_else(PoisonError::into_inner);
            self.strips.region(strip).tiles(self.block).try_for_each(|block| paint(&block, &mut target))
        }))
    }

    /// Strips of the same planes share huge pages, which two threads would both clear if they came at once.
    fn schedule(&self, strips: &mut [u64]) -> usize {
        if let Content::Runs(_) = self.content {
            strips.sort_by_key(|&strip| self.strips.region(strip).start[1]);
        }
        1
    }
}
