//! What part of the input is drawn, through which voxel, and how large.

use segtools_grid::{Index, Region, Space, units};
use std::array::from_fn;

/// A small view is enlarged to about this many pixels along its longest side.
const USUAL_SIDE: f64 = 512.0;
/// Up to so many pixels, each of the finest voxels has one: in the slices of a volume,
const LONGEST_SIDE_IN_3D: f64 = 1024.0;
/// and in a 2D image.
const LONGEST_SIDE_IN_2D: f64 = 4096.0;
/// The frame around an object is this many times as large as the object,
const FRAME_FACTOR: f64 = 1.6;
/// and at least this many of the finest voxels wide.
const LEAST_FRAME: f64 = 32.0;

/// How a slice lies among z, y and x.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    /// The axis that it cuts.
    pub across: usize,
    pub vertical: usize,
    pub horizontal: usize,
}

impl Plane {
    /// The first slice of a volume.
    pub const TOP: Self = Self { across: 0, vertical: 1, horizontal: 2 };
    /// It shares its columns with the first, and goes below that.
    pub const FRONT: Self = Self { across: 1, vertical: 0, horizontal: 2 };
    /// It shares its rows with the first, and goes beside that.
    pub const SIDE: Self = Self { across: 2, vertical: 1, horizontal: 0 };
    pub const ALL: [Self; 3] = [Self::TOP, Self::FRONT, Self::SIDE];
}

/// Positions count the voxels of the selected part of the input.
pub(super) struct View {
    pub region: Region,
    /// The voxel that all slices go through.
    pub place: Index,
    /// An axis along which the input has one voxel, so that one slice shows it all.
    pub flat_axis: Option<usize>,
    /// The side of a pixel, in the input's unit.
    pub pixel_size: f64,
    /// The pixels along each axis.
    pub pixels: [usize; 3],
}

impl View {
    /// `room` is how many pixels there is memory for.
    pub fn of_whole(space: &Space, place: Index, room: u64) -> Self {
        Self::new(space, Region::whole([0, 0], space.shape()), place, room)
    }

    /// A cube around an object's box, as far as the input reaches.
    pub fn framing(space: &Space, object: &Region, place: Index, room: u64) -> Self {
        let side = (FRAME_FACTOR * longest_side(space, object)).max(LEAST_FRAME * finest_voxel_side(space));
        let mut region = *object;
        for (axis, whole_len) in space.shape().into_iter().enumerate() {
            let len = ((side / space.voxel_size()[axis]).ceil() as u64).max(object.shape()[axis]).min(whole_len);
            let centred = (object.start[axis] + object.end[axis]).saturating_sub(len) / 2;
            let start = centred.min(whole_len - len);
            region = region.with(axis, start, start + len);
        }
        Self::new(space, region, place, room)
    }

    fn new(space: &Space, region: Region, place: Index, room: u64) -> Self {
        let flat_axis = flat_axis(space);
        let finest = finest_voxel_side(space);
        let own_size = longest_side(space, &region) / finest;
        let most_pixels = match flat_axis {
            Some(_) => (room as f64).sqrt().clamp(USUAL_SIDE, LONGEST_SIDE_IN_2D),
            // Three slices and the legend take two sides each way.
            None => ((room as f64).sqrt() / 2.0).clamp(USUAL_SIDE, LONGEST_SIDE_IN_3D),
        };
        // Whole factors keep all voxels the same size, and powers of 2 meet the levels of a pyramid.
        let pixel_size = match own_size > most_pixels * (1.0 + units::TOLERANCE) {
            true => finest * libm::exp2((libm::log2(own_size / most_pixels) - units::TOLERANCE).ceil()),
            false => finest / (USUAL_SIDE / own_size).round().max(1.0),
        };
        let pixels = from_fn(|axis| {
            let extent = region.shape()[axis] as f64 * space.voxel_size()[axis];
            ((extent / pixel_size).round() as usize).clamp(1, LONGEST_SIDE_IN_2D as usize)
        });
        Self { region, place, flat_axis, pixel_size, pixels }
    }

    /// The slices that there are to draw.
    pub fn planes(&self) -> Vec<Plane> {
        self.flat_axis.map_or(Plane::ALL.to_vec(), |flat| vec![Plane::ALL[flat]])
    }

    /// The axes that run along a side of a slice.
    pub fn drawn_axes(&self) -> impl Iterator<Item = usize> {
        (0..3).filter(|&axis| Some(axis) != self.flat_axis)
    }

    pub fn most_pixels_along_an_axis(&self) -> usize {
        self.drawn_axes().map(|axis| self.pixels[axis]).max().unwrap_or(1)
    }

    pub fn voxels_per_pixel(&self, axis: usize) -> f64 {
        self.region.shape()[axis] as f64 / self.pixels[axis] as f64
    }

    /// The centres of a slice's pixels along an axis. A voxel's own centre is at its index.
    pub fn positions(&self, plane: Plane, axis: usize) -> Vec<f64> {
        if axis == plane.across {
            return vec![self.place[axis] as f64];
        }
        let edge = self.region.start[axis] as f64 - 0.5;
        (0..self.pixels[axis]).map(|pixel| edge + (pixel as f64 + 0.5) * self.voxels_per_pixel(axis)).collect()
    }

    /// The pixel at a voxel's centre.
    pub fn pixel_of(&self, axis: usize, index: u64) -> i32 {
        (((index - self.region.start[axis]) as f64 + 0.5) / self.voxels_per_pixel(axis)) as i32
    }
}

fn flat_axis(space: &Space) -> Option<usize> {
    space.shape().iter().position(|&len| len == 1)
}

fn drawn_axes(space: &Space) -> impl Iterator<Item = usize> {
    (0..3).filter(|&axis| Some(axis) != flat_axis(space))
}

fn finest_voxel_side(space: &Space) -> f64 {
    drawn_axes(space).map(|axis| space.voxel_size()[axis]).fold(f64::INFINITY, f64::min)
}

fn longest_side(space: &Space, region: &Region) -> f64 {
    drawn_axes(space).map(|axis| region.shape()[axis] as f64 * space.voxel_size()[axis]).fold(0.0, f64::max)
}
