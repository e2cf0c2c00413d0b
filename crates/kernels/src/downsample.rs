//! Coarser versions of dense voxels.

use segtools_grid::{Scalar, Voxels, with_one_nan, with_scalar};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// How a window of voxels becomes one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The commonest value, 0 included. Ties go to the smallest.
    Mode,
    /// The mean. Integers round half to even.
    Mean,
    /// The first voxel.
    Nearest,
}

/// Writes one voxel for each combination of `windows` along z, y and x into a packed box of extent `dims`, at `offset`.
pub fn downsample(
    source: Voxels,
    windows: &[Vec<Range<usize>>; 3],
    method: Method,
    target: &mut [u8],
    dims: [usize; 3],
    offset: [usize; 3],
) {
    let size = source.dtype.size();
    let mut rows = Vec::new();
    // The windows along x, from the first on, that are two voxels wide and lie side by side.
    let pairs = windows[2].iter().enumerate().take_while(|(x, window)| **window == (2 * x..2 * x + 2)).count();
    for (z, planes) in windows[0].iter().enumerate() {
        for (y, lines) in windows[1].iter().enumerate() {
            rows.clear();
            rows.extend(planes.clone().flat_map(|z| lines.clone().map(move |y| source.row(z, y))));
            let start = ((z + offset[0]) * dims[1] + y + offset[1]) * dims[2] + offset[2];
            let target = &mut target[start * size..][..windows[2].len() * size];
            with_scalar!(source.dtype, T => reduce_row::<T>(&rows, &windows[2], pairs, method, target));
        }
    }
}

/// Reduces `rows` to one, with a voxel for each window along x. The first `pairs` windows are the usual ones.
#[inline]
fn reduce_row<T: Scalar>(rows: &[&[u8]], windows: &[Range<usize>], pairs: usize, method: Method, target: &mut [u8]) {
    let done = match *rows {
        [a, b] => reduce_pairs::<T, 2>([a, b], method, &mut target[..pairs * T::SIZE]),
        [a, b, c, d] => reduce_pairs::<T, 4>([a, b, c, d], method, &mut target[..pairs * T::SIZE]),
        _ => 0,
    };
    for (voxel, window) in target.chunks_exact_mut(T::SIZE).zip(windows).skip(done) {
        let values = rows.iter().flat_map(|row| window.clone().map(|x| T::at(row, x)));
        reduce(values, rows.len() * window.len(), method).put(voxel);
    }
}

/// The usual windows, whose fixed size lets the compiler unroll and vectorise. Returns how many it did.
fn reduce_pairs<T: Scalar, const ROWS: usize>(rows: [&[u8]; ROWS], method: Method, target: &mut [u8]) -> usize {
    let count = target.len() / T::SIZE;
    let rows = rows.map(|row| &row[..2 * count * T::SIZE]);
    if method == Method::Mode {
        return vote_in_batches::<T, ROWS>(rows, target);
    }
    let windows = (0..count).map(|x| rows.map(|row| [T::at(row, 2 * x), T::at(row, 2 * x + 1)]));
    let voxels = target.chunks_exact_mut(T::SIZE).zip(windows);
    if method == Method::Mean {
        voxels.for_each(|(voxel, window)| mean(window.as_flattened().iter().copied(), 2 * ROWS).put(voxel));
    } else {
        voxels.for_each(|(voxel, window)| window[0][0].put(voxel));
    }
    count
}

/// Takes the modes of many windows side by side, without a branch. Returns how many it did: whole batches only.
fn vote_in_batches<T: Scalar, const ROWS: usize>(rows: [&[u8]; ROWS], target: &mut [u8]) -> usize {
    const LANES: usize = 16;
    for (batch, target) in target.chunks_exact_mut(LANES * T::SIZE).enumerate() {
        let mut values = [[[T::default(); LANES]; 2]; ROWS];
        for (values, row) in values.iter_mut().zip(rows) {
            let row = &row[batch * 2 * LANES * T::SIZE..][..2 * LANES * T::SIZE];
            for lane in 0..LANES {
                values[0][lane] = T::at(row, 2 * lane);
                values[1][lane] = T::at(row, 2 * lane + 1);
            }
        }
        let values = values.as_flattened();
        let mut best = values[0];
        let mut most = [0_i32; LANES];
        for (place, candidate) in values.iter().enumerate() {
            // A value's first place counts all its votes, so earlier places need not be looked at.
            let mut votes = [0_i32; LANES];
            for other in &values[place..] {
                for lane in 0..LANES {
                    votes[lane] += i32::from(other[lane] == candidate[lane]);
                }
            }
            for lane in 0..LANES {
                let is_better =
                    (votes[lane] > most[lane]) | (votes[lane] == most[lane]) & (candidate[lane] < best[lane]);
                best[lane] = std::hint::select_unpredictable(is_better, candidate[lane], best[lane]);
                most[lane] = most[lane].max(votes[lane]);
            }
        }
        for (voxel, value) in target.chunks_exact_mut(T::SIZE).zip(best) {
            value.put(voxel);
        }
    }
    target.len() / T::SIZE / LANES * LANES
}

/// Integers are summed in the narrowest type that is sure to hold the sum, which vectorises best.
#[inline(always)]
fn mean<T: Scalar>(values: impl Iterator<Item = T>, count: usize) -> T {
    macro_rules! rounded {
        ($integer:ty) => {{
            let sum = values.map(|value| value.to_i128() as $integer).sum::<$integer>();
            let count = count as $integer;
            let floor = sum.div_euclid(count);
            let rest = sum.rem_euclid(count);
            let rounds_up = 2 * rest + (floor & 1) > count;
            T::from_i128((floor + <$integer>::from(rounds_up)).into())
        }};
    }
    match T::SIZE {
        _ if T::FLOAT => with_one_nan(T::from_f64(values.map(T::to_f64).sum::<f64>() / count as f64)),
        ..=2 if count <= 8 => rounded!(i32),
        ..=4 => rounded!(i64),
        _ => rounded!(i128),
    }
}

#[inline(always)]
fn reduce<T: Scalar>(values: impl Iterator<Item = T> + Clone, count: usize, method: Method) -> T {
    match method {
        Method::Mode => mode(values, count),
        Method::Mean => mean(values, count),
        Method::Nearest => values.clone().next().unwrap_or_default(),
    }
}

#[inline(always)]
fn mode<T: Scalar>(values: impl Iterator<Item = T> + Clone, count: usize) -> T {
    let votes_for = |candidate: T| values.clone().filter(|&value| value == candidate).count();
    let mut best = values.clone().next().unwrap_or_default();
    let mut most = votes_for(best);
    if 2 * most > count {
        return best;
    }
    values.clone().for_each(|value| {
        let votes = votes_for(value);
        if votes > most || votes == most && value < best {
            best = value;
            most = votes;
        }
    });
    best
}
