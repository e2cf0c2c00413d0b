//! An object's principal axes.

use super::{MOMENT_AXES, Totals, to_f64};
use std::array::from_fn;

type Matrix = [[f64; 3]; 3];

/// The eigenvalues of the covariance of an object's voxel centres, and the direction of the largest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Principal {
    /// Descending.
    pub variances: [f64; 3],
    /// A unit vector whose largest component is positive.
    pub major: [f64; 3],
}

impl Principal {
    /// The principal axes for a voxel size, which is negative along a flipped axis.
    pub fn of(totals: &Totals, voxel_size: [f64; 3]) -> Self {
        let (values, vectors) = eigen(covariance(totals, voxel_size));
        // Of equal variances the later axis comes first, so that a 2D object's is never along the missing z.
        let mut order = [2, 1, 0];
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        // What is left of a variance of 0 is rounding, which a square root would magnify.
        let rounding = 8.0 * f64::EPSILON * values[order[0]];
        let variances = order.map(|place| if values[place] > rounding { values[place] } else { 0.0 });
        let major = vectors.map(|row| row[order[0]]);
        let largest = major.into_iter().reduce(|a, b| if b.abs() > a.abs() { b } else { a }).unwrap_or(1.0);
        // Adding 0 turns -0 into 0.
        Self { variances, major: major.map(|along| along * largest.signum() + 0.0) }
    }
}

/// The covariance of an object's voxel centres.
fn covariance(totals: &Totals, voxel_size: [f64; 3]) -> Matrix {
    let count = totals.voxels as f64;
    // Moving to the nearest voxel of the centroid is exact, and leaves nothing large to cancel in floats.
    let centre: [i128; 3] = from_fn(|axis| i128::from((totals.mean(axis) + 0.5) as i64));
    let rest: [i128; 3] = from_fn(|axis| totals.sums[axis] - centre[axis] * i128::from(totals.voxels));
    let mut matrix = [[0.0; 3]; 3];
    for (moment, [a, b]) in totals.moments.into_iter().zip(MOMENT_AXES) {
        let shift = centre[a].wrapping_mul(totals.sums[b]).wrapping_add(centre[b].wrapping_mul(rest[a]));
        let centred = moment.wrapping_sub(shift);
        let covariance = (to_f64(centred) - to_f64(rest[a]) * to_f64(rest[b]) / count) / count;
        matrix[a][b] = covariance * voxel_size[a] * voxel_size[b];
        matrix[b][a] = matrix[a][b];
    }
    matrix
}

/// The eigenvalues of a symmetric matrix, and its eigenvectors as columns, by Jacobi's rotations.
fn eigen(mut matrix: Matrix) -> ([f64; 3], Matrix) {
    let mut vectors = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let negligible = 1e-18 * (matrix[0][0] + matrix[1][1] + matrix[2][2]);
    for _ in 0..20 {
        let mut is_diagonal = true;
        for [p, q, other] in [[0, 1, 2], [0, 2, 1], [1, 2, 0]] {
            if matrix[p][q].abs() <= negligible {
                continue;
            }
            is_diagonal = false;
            rotate(&mut matrix, &mut vectors, [p, q, other]);
        }
        if is_diagonal {
            break;
        }
    }
    (from_fn(|axis| matrix[axis][axis]), vectors)
}

/// Rotates about the axis `other` by the angle that makes `matrix[p][q]` 0.
#[inline]
fn rotate(matrix: &mut Matrix, vectors: &mut Matrix, [p, q, other]: [usize; 3]) {
    let off = matrix[p][q];
    let gap = (matrix[q][q] - matrix[p][p]) / 2.0;
    let tangent = off / (gap + (gap * gap + off * off).sqrt().copysign(gap));
    let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
    let rotate_row = |row: &mut [f64; 3]| {
        let before = *row;
        row[p] = cosine * (before[p] - tangent * before[q]);
        row[q] = cosine * (before[q] + tangent * before[p]);
    };
    matrix[p][p] -= tangent * off;
    matrix[q][q] += tangent * off;
    matrix[p][q] = 0.0;
    matrix[q][p] = 0.0;
    rotate_row(&mut matrix[other]);
    matrix[p][other] = matrix[other][p];
    matrix[q][other] = matrix[other][q];
    vectors.iter_mut().for_each(rotate_row);
}
