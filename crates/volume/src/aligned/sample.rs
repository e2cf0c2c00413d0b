//! Reading a volume at chosen indices along each axis.

use crate::{ReadBuffers, Volume};
use segtools_base::Result;
use segtools_grid::{Frame, Region, Voxels, with_size};
use std::array::from_fn;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// One thread's buffers for sampling one volume.
#[derive(Default)]
pub struct SampleBuffers {
    pub(super) read: ReadBuffers,
    sampled: Vec<u8>,
}

impl Volume<'_> {
    /// The voxels at all combinations of indices along z, y and x, which ascend or descend and are not empty. It
    /// reads a chunk at a time, and keeps chunks for other threads, so that a coarse volume is decoded once.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn sample<'b>(
        &self,
        frame: Frame,
        indices: &[Vec<u64>; 3],
        buffers: &'b mut SampleBuffers,
    ) -> Result<Voxels<'b>> {
        let dims: [usize; 3] = from_fn(|axis| indices[axis].len());
        let size = self.dtype().size();
        buffers.sampled.resize(dims.iter().product::<usize>() * size, 0);
        let tile = self.tile_shape();
        let [_, _, offset @ ..] = self.offset;
        let groups: [_; 3] = from_fn(|axis| group_by_tile(&indices[axis], offset[axis], tile[axis]));
        let tiles = Region::whole(frame, from_fn(|axis| groups[axis].len() as u64));
        let part = |number: usize| {
            let position = tiles.position(number as u64);
            Part { indices, ranges: from_fn(|axis| groups[axis][position[axis] as usize].clone()) }
        };
        let sampled = Mutex::new(&mut buffers.sampled);
        let copy = |number, voxels: Voxels| {
            let mut sampled = sampled.lock().unwrap_or_else(PoisonError::into_inner);
            with_size!(size, N => part(number).copy(&voxels, sampled.as_chunks_mut::<N>().0));
        };
        let whole = Part { indices, ranges: dims.map(|len| 0..len) }.footprint(frame);
        let footprint = |number| part(number).footprint(frame);
        self.read_parts(whole.shape(), tiles.voxels() as usize, footprint, &mut buffers.read, copy)?;
        Ok(Voxels::packed(&buffers.sampled, self.dtype(), dims))
    }
}

/// Cuts a sorted list of indices, which count from `offset`, into the ranges that fall into one tile each.
fn group_by_tile(indices: &[u64], offset: u64, tile_len: u64) -> Vec<Range<usize>> {
    let tile_of = |index: &u64| (index + offset) / tile_len;
    let mut ranges = Vec::new();
    let mut start = 0;
    for group in indices.chunk_by(|a, b| tile_of(a) == tile_of(b)) {
        ranges.push(start..start + group.len());
        start += group.len();
    }
    ranges
}

/// The samples that come from one tile.
struct Part<'a> {
    /// Those of all the samples.
    indices: &'a [Vec<u64>; 3],
    /// Which of the indices are this part's.
    ranges: [Range<usize>; 3],
}

impl Part<'_> {
    /// The smallest region that holds the samples.
    fn footprint(&self, frame: Frame) -> Region {
        let first = |axis: usize| self.indices[axis][self.ranges[axis].start];
        let last = |axis: usize| self.indices[axis][self.ranges[axis].end - 1];
        let start = from_fn(|axis| first(axis).min(last(axis)));
        let end = from_fn(|axis| first(axis).max(last(axis)) + 1);
        Region { frame, start, end }
    }

    /// Copies from the voxels of the footprint to this part's places among all the samples.
    fn copy<const N: usize>(&self, footprint: &Voxels, samples: &mut [[u8; N]]) {
        let [zs, ys, xs] = self.indices;
        let [planes, rows, columns] = self.ranges.clone();
        let width = xs.len();
        let xs = &xs[columns.clone()];
        let [first_z, first_y, first_x] = self.footprint([0, 0]).start;
        for plane in planes.clone() {
            for row in rows.clone() {
                let start = (plane * ys.len() + row) * width + columns.start;
                if row > rows.start && ys[row] == ys[row - 1] {
                    let above = start - width;
                    samples.copy_within(above..above + xs.len(), start);
                    continue;
                }
                let z = (zs[plane] - first_z) as usize;
                let y = (ys[row] - first_y) as usize;
                let source = footprint.row(z, y).as_chunks().0;
                for (sample, x) in samples[start..][..xs.len()].iter_mut().zip(xs) {
                    *sample = source[(x - first_x) as usize];
                }
            }
        }
    }
}
