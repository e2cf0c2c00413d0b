//! Reading a volume's value at each pixel of the slices.

use super::levels::{Factors, Level};
use super::view::{Plane, View};
use crate::sources::cast::{Cast, IDS_OF_FLOATS};
use segtools_base::Result;
use segtools_blockwise::Progress;
use segtools_grid::{DataType, Region, Voxels, units, with_size};
use segtools_volume::{Aligned, SampleBuffers};
use std::array::from_fn;
use std::ops::Range;

/// A value for each pixel.
pub(super) struct Slice {
    pub plane: Plane,
    pub dtype: DataType,
    /// In the order of z, y and x, whichever way up the slice is drawn.
    bytes: Vec<u8>,
    /// The voxel of the level that each pixel was read from, along z, y and x.
    indices: [Vec<u64>; 3],
    /// The pixels that the volume reaches, along z, y and x.
    covered: [Range<usize>; 3],
}

impl Slice {
    pub fn width(&self) -> usize {
        self.indices[self.plane.horizontal].len()
    }

    pub fn height(&self) -> usize {
        self.indices[self.plane.vertical].len()
    }

    /// The bits of a pixel's value, unless the volume does not reach there.
    pub fn bits(&self, row: usize, column: usize) -> Option<u64> {
        let Plane { across, vertical, horizontal } = self.plane;
        let covered = &self.covered;
        if covered[across].is_empty() || !covered[vertical].contains(&row) || !covered[horizontal].contains(&column) {
            return None;
        }
        let is_turned = horizontal < vertical;
        let number = if is_turned { column * self.height() + row } else { row * self.width() + column };
        let mut bits = [0; 8];
        with_size!(self.dtype.size(), N => bits[..N].copy_from_slice(&self.bytes.as_chunks::<N>().0[number]));
        Some(u64::from_le_bytes(bits))
    }

    /// The same for all pixels, row by row.
    pub fn all_bits(&self) -> impl Iterator<Item = u64> {
        (0..self.height()).flat_map(move |row| (0..self.width()).filter_map(move |column| self.bits(row, column)))
    }

    /// The same for one row, with each voxel once however many pixels it takes.
    pub fn voxels_in_row(&self, row: usize) -> impl Iterator<Item = u64> {
        let indices = &self.indices[self.plane.horizontal];
        let is_new = move |&column: &usize| column == 0 || indices[column] != indices[column - 1];
        (0..self.width()).filter(is_new).filter_map(move |column| self.bits(row, column))
    }

    /// The same slice of floats as integers. Fails, and says where, if one is no id.
    pub fn to_ids(&self, cast: &Cast, level: &Level) -> Result<Self> {
        let voxels = Voxels::packed(&self.bytes, self.dtype, from_fn(|axis| self.indices[axis].len()));
        let mut bytes = Vec::with_capacity(self.width() * self.height() * IDS_OF_FLOATS.size());
        let index = |axis: usize, pixel: usize| self.indices[axis][pixel];
        cast.apply(voxels, (&level.volume.space, level.frame), index, &mut |row| bytes.extend_from_slice(row))?;
        Ok(Self { bytes, dtype: IDS_OF_FLOATS, indices: self.indices.clone(), covered: self.covered.clone(), ..*self })
    }
}

/// How the pixels of a view fall on a volume.
#[derive(Clone, Copy)]
pub(super) struct Sampler<'a> {
    pub view: &'a View,
    /// How the volume lies over the input, unless it is the input.
    pub aligned: Option<&'a Aligned<'a>>,
}

impl<'a> Sampler<'a> {
    pub fn of_input(view: &'a View) -> Self {
        Self { view, aligned: None }
    }

    /// Whether a level is as sharp as the picture. In a volume one axis may be coarser, or a thin stack would never
    /// get to use its pyramid.
    pub fn is_served_by(&self, factors: Factors) -> bool {
        let is_sharp = |&axis: &usize| {
            let scale = self.aligned.map_or(1.0, |aligned| aligned.maps[axis].scale().abs());
            let voxels_per_pixel = (self.view.voxels_per_pixel(axis) * scale).max(1.0);
            // The number of pixels is rounded, by up to one.
            let rounding = 1.0 / self.view.pixels[axis] as f64;
            factors[axis] <= voxels_per_pixel * (1.0 + rounding + units::TOLERANCE)
        };
        self.view.drawn_axes().filter(is_sharp).count() >= 2
    }

    /// Reads only the chunks that hold a pixel's voxel.
    pub fn read(&self, level: &Level, planes: &[Plane], progress: &Progress) -> Result<Vec<Slice>> {
        // With the same buffers, the chunks where two slices cross are kept for the second.
        let mut buffers = SampleBuffers::default();
        let mut slices = Vec::new();
        for &plane in planes {
            let positions: [Vec<f64>; 3] = from_fn(|axis| self.view.positions(plane, axis));
            let index_at = |axis: usize, position: f64| level.index_of(axis, self.finest_index(axis, position));
            let indices = from_fn(|axis| positions[axis].iter().map(|&position| index_at(axis, position)).collect());
            let covered = from_fn(|axis| self.covered_pixels(axis, &positions[axis]));
            let voxels = level.volume.sample(level.frame, &indices, &mut buffers)?;
            slices.push(Slice { plane, dtype: voxels.dtype, bytes: voxels.bytes.to_vec(), indices, covered });
            progress.advance(1)?;
        }
        Ok(slices)
    }

    /// The nearest voxel of the volume's finest level to a position in the input.
    fn finest_index(&self, axis: usize, position: f64) -> u64 {
        match self.aligned {
            Some(aligned) => aligned.maps[axis].nearest_to(position).max(0) as u64,
            None => (position + 0.5) as u64,
        }
    }

    fn covered_pixels(&self, axis: usize, positions: &[f64]) -> Range<usize> {
        let region = &self.view.region;
        let Region { start, end, .. } = self.aligned.map_or(*region, |aligned| aligned.covered(region));
        let pixels_before = |index: u64| positions.partition_point(|position| position + 0.5 < index as f64);
        pixels_before(start[axis])..pixels_before(end[axis])
    }
}
