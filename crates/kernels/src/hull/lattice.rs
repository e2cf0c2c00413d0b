//! The voxels in a hull, plane by plane, so that its box is never held.

use super::polyhedron::Polyhedron;
use super::{Point, dot};
use std::ops::RangeInclusive;

struct Triangle {
    /// Ascending.
    corners: [Point; 3],
    normal: Point,
}

/// The part of a face that lies in one plane.
struct Crossing {
    triangle: Triangle,
    /// The rows that pass through it.
    rows: RangeInclusive<i64>,
}

/// Visits the first voxel and the length of each row in the hull of points that count half voxels, in C order.
pub(super) fn for_each_row(points: &[Point], mut visit: impl FnMut(Point, i64)) {
    let Some(hull) = Polyhedron::of(points) else { return };
    // A face along x ends no row.
    let mut waiting = Vec::from_iter(hull.faces().filter(|&face| hull.normal(face)[2] != 0));
    let corners_of = |face: u32| hull.places(face).map(|place| points[place]);
    let lowest = |face: u32| corners_of(face).iter().fold(i64::MAX, |lowest, corner| lowest.min(corner[0]));
    waiting.sort_by_cached_key(|&face| -lowest(face));

    let mut crossings: Vec<Crossing> = Vec::new();
    let mut row_ends = Vec::new();
    let mut z = 0;
    while !(waiting.is_empty() && crossings.is_empty()) {
        while let Some(face) = waiting.pop_if(|face| lowest(*face) <= 2 * z) {
            let mut corners = corners_of(face);
            corners.sort_unstable();
            crossings.push(Crossing { triangle: Triangle { corners, normal: hull.normal(face) }, rows: 0..=0 });
        }
        crossings.retain(|crossing| crossing.triangle.corners[2][0] >= 2 * z);
        crossings.iter_mut().for_each(|crossing| crossing.rows = rows_through(&crossing.triangle, z));
        let first_y = crossings.iter().map(|crossing| *crossing.rows.start()).min().unwrap_or(0);
        let end_y = crossings.iter().map(|crossing| crossing.rows.end() + 1).max().unwrap_or(0);
        row_ends.clear();
        row_ends.resize((end_y - first_y).max(0) as usize, [0, -1]);
        for Crossing { triangle, rows } in &crossings {
            for y in rows.clone() {
                row_ends[(y - first_y) as usize][usize::from(triangle.normal[2] > 0)] = last_inside(triangle, z, y);
            }
        }
        for (y, &[first, last]) in (first_y..).zip(&row_ends).filter(|(_, [first, last])| first <= last) {
            visit([z, y, first], last - first + 1);
        }
        z += 1;
    }
}

/// For a triangle that reaches the plane.
#[inline]
fn rows_through(triangle: &Triangle, z: i64) -> RangeInclusive<i64> {
    let [low, middle, high] = triangle.corners;
    let mut first = i64::MAX;
    let mut last = i64::MIN;
    for [from, to] in [[low, high], [low, middle], [middle, high]] {
        let rise = to[0] - from[0];
        if rise > 0 && (from[0]..=to[0]).contains(&(2 * z)) {
            // The edge crosses the plane at the row `scaled / (2 * rise)`.
            let scaled = from[1] * rise + (to[1] - from[1]) * (2 * z - from[0]);
            let below = scaled.div_euclid(2 * rise);
            first = first.min(below + i64::from(below * 2 * rise != scaled));
            last = last.max(below);
        }
    }
    first..=last
}

/// The x of the voxel of a row that lies nearest to a face, on it or on its inner side.
#[inline]
fn last_inside(Triangle { corners, normal }: &Triangle, z: i64, y: i64) -> i64 {
    let room = dot(*normal, corners[0]) - dot(*normal, [2 * z, 2 * y, 0]);
    normal[2].signum() * room.div_euclid(2 * normal[2].abs())
}
