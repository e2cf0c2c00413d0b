//! Convex hulls of voxels, in exact integers.
//!
//! As in scikit-image, an object's hull is that of the centres of its voxels' faces, and its *convex image* is the
//! voxels whose centres lie in that hull or on it.

mod diameter;
mod lattice;
mod polyhedron;
#[cfg(test)]
mod tests;

use polyhedron::Polyhedron;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// The most voxels in an object's box. Beyond that, a product of three lengths could pass 64 bits.
pub const MOST_BOX_VOXELS: u64 = 1 << 54;
/// So many voxels may be added before those inside the hull are dropped again.
const SPARE_POINTS: usize = 2048;
/// Fewer points than this are not worth a solid hull to thin them out.
const FEW_POINTS: usize = 32;

/// The steps from a voxel towards its faces.
const SIDES: [Point; 6] = [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]];

/// A position along z, y and x.
pub type Point = [i64; 3];

/// Some of an object's voxels, among which are all the corners of their hull.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Corners {
    points: Vec<Point>,
    /// How many points the last thinning left.
    thinned: usize,
}

/// The sizes of a convex image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConvexImage {
    /// The number of its voxels.
    pub voxels: u64,
    /// The largest distance between two centres of its voxels' faces.
    pub diameter: f64,
}

impl Corners {
    /// Adds `len` voxels along x.
    #[inline]
    pub fn add_run(&mut self, [z, y, x]: Point, len: i64) {
        self.points.push([z, y, x]);
        if len > 1 {
            self.points.push([z, y, x + len - 1]);
        }
        self.thin_if_grown();
    }

    /// Adds the voxels of another part of the object.
    pub fn add(&mut self, other: &Self) {
        self.points.extend(&other.points);
        self.thin_if_grown();
    }

    #[inline]
    fn thin_if_grown(&mut self) {
        if self.points.len() > 2 * self.thinned + SPARE_POINTS {
            self.thin();
        }
    }

    /// Drops the voxels that are no corners, but for a few.
    pub fn thin(&mut self) {
        self.thin_planes();
        // Points without a solid hull lie in one plane. Then each z has two of them at most, or has them all.
        if self.points.len() > FEW_POINTS
            && let Some(hull) = Polyhedron::of(&self.points)
        {
            self.points = hull.corners();
        }
        self.thinned = self.points.len();
    }

    /// Keeps only the corners of each plane's own hull, which is far cheaper than a solid one.
    fn thin_planes(&mut self) {
        self.points.sort_unstable();
        self.points.dedup();
        let mut kept = Vec::new();
        for plane in self.points.chunk_by(|a, b| a[0] == b[0]) {
            if plane.len() <= 2 {
                kept.extend(plane);
            } else {
                append_side(plane.iter(), &mut kept);
                append_side(plane.iter().rev(), &mut kept);
            }
        }
        self.points = kept;
    }

    /// Measures the convex image. `voxel_size` is 0 along the z of a 2D image. There must be voxels.
    pub fn convex_image(&self, voxel_size: [f64; 3]) -> ConvexImage {
        let mut outline = Self::default();
        let mut voxels = 0;
        lattice::for_each_row(&self.clone().face_centres(), |start, len| {
            voxels += len as u64;
            outline.add_run(start, len);
        });
        outline.thin_planes();
        ConvexImage { voxels, diameter: diameter::of(&mut outline.points, voxel_size) }
    }

    /// The centres of the voxels' faces, in half voxels from the corner of the box. Those that are sure to lie inside
    /// the hull of the others are left out.
    fn face_centres(mut self) -> Vec<Point> {
        self.thin_planes();
        let least: Point = from_fn(|axis| self.points.iter().map(|point| point[axis]).min().unwrap_or(0));
        let mut centres = Vec::new();
        for (point, rivals) in self.points.iter().zip(rivals(&self.points)) {
            for side in (0..6).filter(|&side| rivals[side] == 0) {
                centres.push(from_fn(|axis| 2 * (point[axis] - least[axis]) + SIDES[side][axis]));
            }
        }
        centres
    }
}

/// For each side of each voxel, a bit for each other side that reaches at least as far, in all the directions in which
/// the voxel is the object's outermost. Those lie between the normals of the triangles that meet there.
fn rivals(points: &[Point]) -> Vec<[u8; 6]> {
    let Some(hull) = Polyhedron::of(points) else { return vec![[0; 6]; points.len()] };
    let mut rivals = vec![[u8::MAX; 6]; points.len()];
    for face in hull.faces() {
        let reaches = SIDES.map(|side| dot(side, hull.normal(face)));
        let is_rival = |side: usize, other: usize| other != side && reaches[other] >= reaches[side];
        let bits: [u8; 6] = from_fn(|side| (0..6).map(|other| u8::from(is_rival(side, other)) << other).sum());
        for place in hull.places(face) {
            rivals[place] = from_fn(|side| rivals[place][side] & bits[side]);
        }
    }
    rivals
}

/// Appends one side of the hull of a plane's sorted points, without its last corner: Andrew's monotone chain.
fn append_side<'a>(points: impl Iterator<Item = &'a Point>, kept: &mut Vec<Point>) {
    let first = kept.len();
    for &point in points {
        while let [.., before, last] = kept[first..]
            && cross(minus(last, before), minus(point, before))[0] <= 0
        {
            kept.pop();
        }
        kept.push(point);
    }
    kept.pop();
}

#[inline]
fn minus(a: Point, b: Point) -> Point {
    from_fn(|axis| a[axis] - b[axis])
}

#[inline]
fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
fn dot(a: Point, b: Point) -> i64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
