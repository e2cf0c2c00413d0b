//! A block's outer planes, and the contacts between those of neighbouring blocks.
//!
//! A face is a [`Runs`] of one plane. Its rows and columns are the two axes that it spans, in order.

use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_grid::{Connectivity, Runs};
use std::ops::Range;

/// The axes of the rows and columns of a face across `axis`.
#[inline]
pub fn spanned(axis: usize) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][axis]
}

/// Copies the plane at `index` along `axis` to `face`.
pub fn extract(runs: &Runs, axis: usize, index: usize, face: &mut Runs) {
    let [rows, columns] = spanned(axis).map(|spanned| runs.dims[spanned]);
    face.reset([1, rows, columns]);
    let is_outer = index == 0 || index + 1 == runs.dims[2];
    let mut values = Vec::new();
    for row in 0..rows {
        if axis == 2 && is_outer && !runs.is_empty() {
            outer_values(runs, row, index, &mut values);
            let mut start = 0;
            for same in values.chunk_by(|a, b| a == b) {
                let end = start + same.len() as u32;
                if same[0] != 0 {
                    face.push(start, end, same[0]);
                }
                start = end;
            }
        } else if axis == 2 {
            for y in 0..columns {
                if let Some(value) = value_at(runs, runs.row(row, y), index) {
                    face.push_joined(y as u32, y as u32 + 1, value);
                }
            }
        } else {
            let line = if axis == 0 { runs.row(index, row) } else { runs.row(row, index) };
            for (start, end, value) in runs.slice(line) {
                face.push(start, end, value);
            }
        }
        face.end_row();
    }
}

/// Replaces `values` by those at the first or the last `x` of each row of a plane, without a branch for any.
#[inline]
fn outer_values(runs: &Runs, z: usize, x: usize, values: &mut Vec<u64>) {
    let bounds = &runs.rows[z * runs.dims[1]..][..=runs.dims[1]];
    values.clear();
    values.extend(bounds.windows(2).map(|row| {
        let run = if x == 0 { row[0] } else { row[1].wrapping_sub(1) };
        let run = (run as usize).min(runs.len() - 1);
        let covers = (row[0] < row[1]) & (runs.starts[run] <= x as u32) & (runs.ends[run] > x as u32);
        u64::from(covers) * runs.values[run]
    }));
}

/// The value of the run of a row that covers `x`, if any.
#[inline]
pub fn value_at(runs: &Runs, row: Range<usize>, x: usize) -> Option<u64> {
    // The outer planes are by far the most wanted, and need no search.
    let run = match x {
        0 => row.start,
        _ if x + 1 == runs.dims[2] => row.end.wrapping_sub(1),
        _ => row.start + runs.ends[row.clone()].partition_point(|&end| end <= x as u32),
    };
    let covers = row.contains(&run) && (runs.starts[run]..runs.ends[run]).contains(&(x as u32));
    covers.then(|| runs.values[run])
}

/// Appends a face to a record. A face without runs takes no bytes.
pub fn encode(face: &Runs, record: &mut Vec<u8>) {
    if face.is_empty() {
        return;
    }
    for row in 0..face.dims[1] {
        let line = face.row(0, row);
        record.varint(line.len() as u64);
        let mut column = 0;
        for (start, end, value) in face.slice(line) {
            record.varint((start - column).into());
            record.varint((end - start).into());
            record.varint(value);
            column = end;
        }
    }
}

/// Reads what [`encode`] wrote for the face across `axis` of a block of extent `dims`.
///
/// # Errors
/// If the bytes are no such face, or hold a value outside `1..=max_value`.
pub fn decode(bytes: &[u8], dims: [usize; 3], axis: usize, max_value: u64, face: &mut Runs) -> Result<()> {
    let [rows, columns] = spanned(axis).map(|spanned| dims[spanned]);
    if bytes.is_empty() {
        face.reset_empty([1, rows, columns]);
        return Ok(());
    }
    face.reset([1, rows, columns]);
    let mut take = Take(bytes);
    let columns = columns as u64;
    for _ in 0..rows {
        let mut column = 0;
        for _ in 0..take.below(columns + 1)? {
            let start = column + take.below(columns - column)?;
            column = start + take.below(columns - start + 1)?;
            let value = take.varint()?;
            if !(1..=max_value).contains(&value) {
                return Err(damaged());
            }
            face.push(start as u32, column as u32, value);
        }
        face.end_row();
    }
    Ok(())
}

/// A run and its value, in the columns of the nearer of two faces.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Stretch {
    pub start: i64,
    pub end: i64,
    pub value: u64,
}

impl Stretch {
    /// How many of its voxels have one of `other`'s, `shift` columns on.
    #[inline]
    pub fn overlap(&self, other: &Self, shift: i64) -> u64 {
        ((self.end + shift).min(other.end) - (self.start + shift).max(other.start)).max(0) as u64
    }
}

/// Calls `visit` for each run of `near` and run of `far` that touch, with the step in rows from one to the other.
///
/// The faces lie one voxel apart, and `far`'s first row and column lie at `offset` from `near`'s.
#[inline]
pub fn for_each_contact(
    near: &Runs,
    far: &Runs,
    offset: [i64; 2],
    connectivity: Connectivity,
    mut visit: impl FnMut(Stretch, Stretch, i64),
) {
    for row_step in (-1..=1).filter(|&row_step| connectivity.allows([1, row_step, 0])) {
        let reach = i64::from(connectivity.allows([1, row_step, 1]));
        let shift = offset[0] - row_step;
        for row in shift.max(0)..(shift + far.dims[1] as i64).min(near.dims[1] as i64) {
            let mut ours = near.row(0, row as usize);
            let mut theirs = far.row(0, (row - shift) as usize);
            // Beside a diagonal neighbour, only the runs at the ends of the rows can touch.
            match offset[1].signum() {
                1 => ours.start = ours.start.max(ours.end.saturating_sub(1)),
                -1 => theirs.start = theirs.start.max(theirs.end.saturating_sub(1)),
                _ => {}
            }
            for_each_touching(near, ours, far, theirs, offset[1], reach, |_, ours, theirs| {
                visit(ours, theirs, row_step)
            });
        }
    }
}

/// Calls `visit` for each run of one row and run of another that overlap once widened by `reach`, with the first's
/// number. The other row starts `shift` columns on.
#[inline]
pub fn for_each_touching(
    near: &Runs,
    ours: Range<usize>,
    far: &Runs,
    mut theirs: Range<usize>,
    shift: i64,
    reach: i64,
    mut visit: impl FnMut(usize, Stretch, Stretch),
) {
    let stretch = |runs: &Runs, run: usize, shift: i64| Stretch {
        start: i64::from(runs.starts[run]) + shift,
        end: i64::from(runs.ends[run]) + shift,
        value: runs.values[run],
    };
    for run in ours {
        let own = stretch(near, run, 0);
        for other in theirs.clone() {
            let other = stretch(far, other, shift);
            if other.start >= own.end + reach {
                break;
            }
            // A run that ends before this one does can touch none of the later ones.
            theirs.start += usize::from(other.end < own.end);
            if other.end + reach > own.start {
                visit(run, own, other);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{random_block, runs_of};

    #[test]
    fn faces_survive_a_record_and_damage_is_an_error() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let (dims, values) = random_block(&mut random, [5, 5, 9], &[0, 1, 300]);
            let axis = random.usize(0..3);
            let index = random.usize(0..dims[axis]);
            let on_plane = |&at: &usize| [at / dims[2] / dims[1], at / dims[2] % dims[1], at % dims[2]][axis] == index;
            let plane: Vec<u64> = (0..values.len()).filter(on_plane).map(|at| values[at]).collect();
            let mut face = Runs::default();
            let mut record = Vec::new();
            extract(&runs_of(dims, &values), axis, index, &mut face);
            encode(&face, &mut record);
            decode(&record, dims, axis, 300, &mut face).unwrap();
            assert_eq!(face, runs_of(face.dims, &plane));

            random.fill(&mut record);
            if decode(&record, dims, axis, 300, &mut face).is_ok() {
                assert!(face.slice(0..face.len()).all(|(_, end, value)| end as usize <= face.dims[2] && value <= 300));
            }
        }
    }
}
