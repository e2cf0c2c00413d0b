//! The three passes over one box.
//!
//! They work on *strips* of [`LANES`] columns. A strip is widened to `f64` in a *tile*, where the lines under the
//! filter lie side by side in the fastest cache. All is inlined, so that it is compiled for each set of instructions.

use super::filter::{Filter, LANES};
use super::{Emit, PaddedBox};
use bytemuck::{Pod, Zeroable};
use segtools_base::Result;
use segtools_grid::{Scalar, with_one_nan, with_scalar};
use std::ops::Range;

/// The planes that are smoothed along z together. They share the widening of their neighbours.
const SLAB_PLANES: usize = 16;

/// One line of a strip, between passes. It fills a cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// One line of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct WideLine([f64; LANES]);

/// The working memory of [`Gaussian::smooth`](super::Gaussian::smooth), to be reused from box to box.
#[derive(Default)]
pub struct GaussianBuffers {
    tile: Vec<WideLine>,
    /// A slab smoothed along z, in the order of plane, strip and padded row.
    along_z: Vec<Line>,
    /// One of its planes smoothed along y too, in the order of row and strip.
    along_y: Vec<Line>,
    /// That plane smoothed along x too, packed.
    finished: Vec<f32>,
}

/// The shapes of the buffers for one box.
pub(super) struct Layout {
    slab_planes: usize,
    strips: usize,
    padded_height: usize,
    height: usize,
    width: usize,
    tile_lines: usize,
}

impl Layout {
    pub fn new(filters: &[Filter; 3], dims: [usize; 3], padded_dims: [usize; 3]) -> Self {
        let [z_filter, y_filter, x_filter] = filters;
        let [depth, height, width] = dims;
        let slab_planes = if z_filter.radius() == 0 { 1 } else { SLAB_PLANES.min(depth) };
        let z_lines = slab_planes + 2 * z_filter.radius();
        let y_lines = height + 2 * y_filter.radius();
        let x_lines = width.div_ceil(LANES) + (2 * x_filter.radius()).div_ceil(LANES);
        Self {
            slab_planes,
            strips: padded_dims[2].div_ceil(LANES),
            padded_height: padded_dims[1],
            height,
            width,
            tile_lines: z_lines.max(y_lines).max(x_lines),
        }
    }

    /// The lines in each plane of the slab.
    fn plane_lines(&self) -> usize {
        self.strips * self.padded_height
    }

    /// The bytes that [`Self::fit`] makes the buffers hold.
    pub fn bytes(&self) -> usize {
        let lines = self.slab_planes * self.plane_lines() + self.height * self.strips;
        self.tile_lines * size_of::<WideLine>()
            + lines * size_of::<Line>()
            + self.height * self.width * size_of::<f32>()
    }

    fn fit(&self, buffers: &mut GaussianBuffers) {
        resize_exactly(&mut buffers.tile, self.tile_lines);
        resize_exactly(&mut buffers.along_z, self.slab_planes * self.plane_lines());
        resize_exactly(&mut buffers.along_y, self.height * self.strips);
        resize_exactly(&mut buffers.finished, self.height * self.width);
    }
}

/// Reserves no room to spare, which [`Layout::bytes`] would not count.
fn resize_exactly<T: Pod>(list: &mut Vec<T>, len: usize) {
    list.reserve_exact(len.saturating_sub(list.len()));
    list.resize(len, T::zeroed());
}

/// The smoothing of one box.
pub(crate) struct Passes<'a> {
    filters: &'a [Filter; 3],
    source: PaddedBox<'a>,
    layout: Layout,
    buffers: &'a mut GaussianBuffers,
}

impl<'a> Passes<'a> {
    /// The padding of `source` must not reach beyond the filters' radii.
    pub(super) fn new(filters: &'a [Filter; 3], source: PaddedBox<'a>, buffers: &'a mut GaussianBuffers) -> Self {
        let layout = Layout::new(filters, source.dims, source.padded.dims);
        layout.fit(buffers);
        Self { filters, source, layout, buffers }
    }

    /// `prefetch` may start to load the cache line at an address, which need not be valid.
    #[inline(always)]
    pub fn run(mut self, emit: &mut Emit, prefetch: impl Fn(*const u8)) -> Result<()> {
        let depth = self.source.dims[0];
        let dtype = self.source.padded.dtype;
        for first in (0..depth).step_by(self.layout.slab_planes) {
            let slab = first..depth.min(first + self.layout.slab_planes);
            with_scalar!(dtype, T => self.along_z::<T>(slab.clone(), &prefetch));
            for z in slab {
                self.along_y(z - first);
                self.along_x();
                if dtype.is_float() {
                    for value in &mut self.buffers.finished {
                        *value = with_one_nan(*value);
                    }
                }
                emit(z, &self.buffers.finished)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn along_z<T: Scalar>(&mut self, slab: Range<usize>, prefetch: impl Fn(*const u8)) {
        let PaddedBox { padded, offset, .. } = self.source;
        let filter = &self.filters[0];
        let tile = &mut self.buffers.tile[..slab.len() + 2 * filter.radius()];
        let first_z = (offset[0] + slab.start) as isize - filter.radius() as isize;
        let plane_starts: Vec<usize> =
            (first_z..).take(tile.len()).map(|z| reflect(z, padded.dims[0]) * padded.strides[0]).collect();

        for y in 0..self.layout.padded_height {
            for strip in 0..self.layout.strips {
                let columns = LANES.min(padded.dims[2] - strip * LANES);
                let bytes = &padded.bytes[y * padded.strides[1] + strip * LANES * T::SIZE..];
                for (line, &plane_start) in tile.iter_mut().zip(&plane_starts) {
                    widen_voxels::<T>(&bytes[plane_start..], columns, line);
                    // The processor cannot follow so many planes on its own.
                    prefetch(bytes.as_ptr().wrapping_add(plane_start + padded.strides[1]));
                }
                let results = &mut self.buffers.along_z[strip * self.layout.padded_height + y..];
                filter_tile(filter, tile, results, self.layout.plane_lines());
            }
        }
    }

    /// `plane` is counted in the slab.
    #[inline(always)]
    fn along_y(&mut self, plane: usize) {
        let Layout { strips, padded_height, height, .. } = self.layout;
        let filter = &self.filters[1];
        let tile = &mut self.buffers.tile[..height + 2 * filter.radius()];
        let first_y = self.source.offset[1] as isize - filter.radius() as isize;

        for strip in 0..strips {
            let lines = &self.buffers.along_z[(plane * strips + strip) * padded_height..][..padded_height];
            for (y, line) in (first_y..).zip(tile.iter_mut()) {
                line.0 = lines[reflect(y, padded_height)].0.map(f64::from);
            }
            filter_tile(filter, tile, &mut self.buffers.along_y[strip..], strips);
        }
    }

    /// Here the tile is one row.
    #[inline(always)]
    fn along_x(&mut self) {
        let Layout { strips, width, .. } = self.layout;
        let filter = &self.filters[2];
        let tile: &mut [f64] = bytemuck::cast_slice_mut(&mut self.buffers.tile);
        let padded_width = self.source.padded.dims[2];
        let row_start = filter.radius() - self.source.offset[2];
        let beyond_border = (0..row_start).chain(row_start + padded_width..width + 2 * filter.radius());

        let rows = self.buffers.along_y.chunks_exact(strips);
        for (lines, results) in rows.zip(self.buffers.finished.chunks_exact_mut(width)) {
            let row: &[f32] = &bytemuck::cast_slice(lines)[..padded_width];
            for (wide, &narrow) in tile[row_start..].iter_mut().zip(row) {
                *wide = narrow.into();
            }
            for place in beyond_border.clone() {
                tile[place] = row[reflect(place as isize - row_start as isize, padded_width)].into();
            }
            filter_row(filter, tile, results);
        }
    }
}

/// Widens the first `columns` voxels. Each is rounded to `f32` first, like an image that is cast to `float32`.
#[inline(always)]
fn widen_voxels<T: Scalar>(bytes: &[u8], columns: usize, line: &mut WideLine) {
    // Only a loop of a known length becomes a few vector instructions.
    if columns == LANES {
        let bytes = &bytes[..LANES * T::SIZE];
        let mut values = [0.0; LANES];
        for lane in 0..LANES {
            values[lane] = T::at(bytes, lane).to_f32().into();
        }
        line.0 = values;
    } else {
        for (value, voxel) in line.0.iter_mut().zip(T::all(&bytes[..columns * T::SIZE])) {
            *value = voxel.to_f32().into();
        }
    }
}

/// Filters across the lines of a tile, and stores the results `stride` lines apart.
#[inline(always)]
fn filter_tile(filter: &Filter, tile: &[WideLine], results: &mut [Line], stride: usize) {
    for (number, window) in tile.windows(2 * filter.radius() + 1).enumerate() {
        results[number * stride].0 = filter.apply(|tap| &window[tap].0);
    }
}

/// Filters along a row, which has room for whole groups of [`LANES`] results.
#[inline(always)]
fn filter_row(filter: &Filter, row: &[f64], results: &mut [f32]) {
    let (groups, rest) = results.as_chunks_mut::<LANES>();
    for (number, group) in groups.iter_mut().enumerate() {
        *group = filter_group(filter, &row[number * LANES..]);
    }
    if !rest.is_empty() {
        let last = filter_group(filter, &row[groups.len() * LANES..]);
        rest.copy_from_slice(&last[..rest.len()]);
    }
}

#[inline(always)]
fn filter_group(filter: &Filter, row: &[f64]) -> [f32; LANES] {
    let window = &row[..2 * filter.radius() + LANES];
    filter.apply(|tap| &window[tap..tap + LANES])
}

/// The index that `index` stands for along an axis that is mirrored at its ends: `c b a | a b c | c b a`.
#[inline]
fn reflect(index: isize, len: usize) -> usize {
    if (0..len as isize).contains(&index) {
        return index as usize;
    }
    let in_period = index.rem_euclid(2 * len as isize) as usize;
    in_period.min(2 * len - 1 - in_period)
}

#[cfg(test)]
impl GaussianBuffers {
    pub(super) fn reserved_bytes(&self) -> usize {
        self.tile.capacity() * size_of::<WideLine>()
            + (self.along_z.capacity() + self.along_y.capacity()) * size_of::<Line>()
            + self.finished.capacity() * size_of::<f32>()
    }
}
