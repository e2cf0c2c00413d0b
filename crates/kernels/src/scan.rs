//! Finds the runs in dense voxels.
//!
//! Each 64 voxels become 64 flags in a loop that the compiler vectorises, the flags are packed into one word, and
//! runs are read off that word's edges.

use crate::Instructions;
use crate::foreground::Foreground;
use segtools_grid::{Runs, Voxels};

/// What makes a run.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// A stretch of foreground, which gets the value 1.
    Binary(Foreground),
    /// A stretch of one value other than 0.
    Values,
}

/// Adds the rows of `voxels` to `runs`. Gives up, returning false, once there are more than `max_runs`.
#[must_use]
pub fn append_runs(voxels: Voxels, rule: Rule, runs: &mut Runs, max_runs: usize, instructions: Instructions) -> bool {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = crate::avx2::Avx2::detect(instructions) {
        return avx2.append_runs(voxels, rule, runs, max_runs);
    }
    let _ = instructions;
    append_runs_with(voxels, rule, runs, max_runs, pack)
}

/// One byte for each of 64 voxels: all ones or all zeros.
pub(crate) type Flags = [u8; 64];

/// Packs the flags into one bit each.
fn pack(flags: &Flags) -> u64 {
    let mut bits = 0;
    for (place, &eight) in flags.as_chunks().0.iter().enumerate() {
        let ones = u64::from_le_bytes(eight) & 0x0101_0101_0101_0101;
        // The product gathers the lowest bit of each byte in its highest byte.
        bits |= (ones.wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * place);
    }
    bits
}

/// [`append_runs`] with a given way to pack flags.
#[inline(always)]
pub(crate) fn append_runs_with(
    voxels: Voxels,
    rule: Rule,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64 + Copy,
) -> bool {
    macro_rules! scan {
        ($word:ty, $signed:ty) => {{
            const N: usize = size_of::<$word>();
            let read = <$word>::from_le_bytes;
            match rule {
                Rule::Values => value_runs::<N>(voxels, runs, max_runs, pack, |voxel| read(voxel) as u64),
                Rule::Binary(Foreground { dtype, low, span, outside, infinity }) => {
                    let low = low as $word;
                    let span = span as $word;
                    // This is `Foreground::contains` in the voxel's own width, which vectorises.
                    if dtype.is_float() {
                        let infinity = infinity as $word;
                        let sign = <$signed>::MIN as $word;
                        binary_runs::<N>(voxels, runs, max_runs, pack, |voxel| {
                            let bits = read(voxel);
                            let key = bits ^ ((bits as $signed >> (<$word>::BITS - 1)) as $word | sign);
                            ((key.wrapping_sub(low) <= span) != outside) & (bits & !sign <= infinity)
                        })
                    } else {
                        let test = |voxel| (read(voxel).wrapping_sub(low) <= span) != outside;
                        binary_runs::<N>(voxels, runs, max_runs, pack, test)
                    }
                }
            }
        }};
    }
    match voxels.dtype.size() {
        1 => scan!(u8, i8),
        2 => scan!(u16, i16),
        4 => scan!(u32, i32),
        _ => scan!(u64, i64),
    }
}

/// The 64 voxels from the `first`th on. Those outside the slice, which callers mask off, are arbitrary.
#[inline(always)]
fn window<'a, const N: usize>(all: &'a [[u8; N]], first: isize, spare: &'a mut [[u8; N]; 64]) -> &'a [[u8; N]; 64] {
    if let Some(whole) = all.get(first as usize..).and_then(<[_]>::first_chunk) {
        return whole;
    }
    let inside = &all[first.max(0) as usize..];
    let target = &mut spare[usize::from(first < 0)..];
    let len = inside.len().min(target.len());
    target[..len].copy_from_slice(&inside[..len]);
    spare
}

/// Writes `base` plus the place of each set bit to `target[*len..]`. It may write up to 3 more, to spare a branch.
#[inline(always)]
fn write_places(mut bits: u64, base: usize, target: &mut [u32], len: &mut usize) {
    let mut at = *len;
    *len += bits.count_ones() as usize;
    loop {
        for place in &mut target[at..at + 4] {
            *place = base as u32 + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        at += 4;
        if bits == 0 {
            return;
        }
    }
}

/// The bits of the first `count` voxels of a word.
#[inline(always)]
fn first_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count.min(64))
}

/// Calls `scan_row` with the number of each row's first voxel, the run arrays and how much of them is used.
/// The arrays have room for a run at every voxel of the row.
#[inline(always)]
fn for_each_row(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    mut scan_row: impl FnMut(usize, &mut Runs, &mut usize),
) -> bool {
    let size = voxels.dtype.size();
    let room = voxels.dims[2] + 8;
    let mut len = runs.len();
    for z in 0..voxels.dims[0] {
        for y in 0..voxels.dims[1] {
            if len + room > runs.len() {
                let grown = len + room + 1024;
                runs.starts.resize(grown, 0);
                runs.ends.resize(grown, 0);
                runs.values.resize(grown, 1);
            }
            scan_row((z * voxels.strides[0] + y * voxels.strides[1]) / size, runs, &mut len);
            runs.rows.push(len as u32);
            if len > max_runs {
                runs.truncate(len);
                return false;
            }
        }
    }
    runs.truncate(len);
    true
}

/// Finds the stretches of voxels that pass `test`.
#[inline(always)]
fn binary_runs<const N: usize>(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64,
    test: impl Fn([u8; N]) -> bool,
) -> bool {
    let all = voxels.bytes.as_chunks::<N>().0;
    let width = voxels.dims[2];
    let mut spare = [[0; N]; 64];
    for_each_row(
        voxels,
        runs,
        max_runs,
        #[inline(always)]
        |row, runs, started| {
            let mut ended = *started;
            let mut carry = 0;
            for x in (0..width).step_by(64) {
                let voxels = window(all, (row + x) as isize, &mut spare);
                let mut flags = [0; 64];
                for place in 0..64 {
                    flags[place] = if test(voxels[place]) { 0xff } else { 0 };
                }
                let bits = pack(&flags) & first_bits(width - x);
                let before = bits << 1 | carry;
                carry = bits >> 63;
                write_places(bits & !before, x, &mut runs.starts, started);
                write_places(before & !bits, x, &mut runs.ends, &mut ended);
            }
            // Ends a run that reaches the end of the last word, and is spare otherwise.
            runs.ends[ended] = width as u32;
        },
    )
}

/// Finds where the value changes along each row, and keeps the stretches between that are not 0.
#[inline(always)]
fn value_runs<const N: usize>(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64,
    read: impl Fn([u8; N]) -> u64,
) -> bool {
    let all = voxels.bytes.as_chunks::<N>().0;
    let width = voxels.dims[2];
    let mut spare = [[0; N]; 64];
    let mut spare_before = [[0; N]; 64];
    let mut changes = vec![0; width + 8];
    for_each_row(
        voxels,
        runs,
        max_runs,
        #[inline(always)]
        |row, runs, len| {
            let mut count = 0;
            for x in (0..width).step_by(64) {
                let voxels = window(all, (row + x) as isize, &mut spare);
                let before = window(all, (row + x) as isize - 1, &mut spare_before);
                let mut flags = [0; 64];
                for place in 0..64 {
                    flags[place] = if read(voxels[place]) != read(before[place]) { 0xff } else { 0 };
                }
                let bits = (pack(&flags) | u64::from(x == 0)) & first_bits(width - x);
                write_places(bits, x, &mut changes, &mut count);
            }
            changes[count] = width as u32;
            let row = &all[row..row + width];
            let starts = &mut runs.starts[*len..][..count];
            let ends = &mut runs.ends[*len..][..count];
            let values = &mut runs.values[*len..][..count];
            let mut kept = 0;
            for bounds in changes[..=count].windows(2) {
                let value = read(row[bounds[0] as usize]);
                starts[kept] = bounds[0];
                ends[kept] = bounds[1];
                values[kept] = value;
                kept += usize::from(value != 0);
            }
            *len += kept;
        },
    )
}

/// Keeps the parts of `runs` that lie inside the runs of `mask`, or with `inside` false, outside them.
pub fn apply_mask(runs: &Runs, mask: &Runs, inside: bool, result: &mut Runs) {
    result.reset(runs.dims);
    for z in 0..runs.dims[0] {
        for y in 0..runs.dims[1] {
            let mut covers = mask.row(z, y);
            for (mut start, end, value) in runs.slice(runs.row(z, y)) {
                while !covers.is_empty() && mask.ends[covers.start] <= start {
                    covers.start += 1;
                }
                for (cover_start, cover_end, _) in mask.slice(covers.clone()) {
                    if cover_start >= end {
                        break;
                    }
                    if inside {
                        result.push_joined(start.max(cover_start), end.min(cover_end), value);
                    } else if start < cover_start {
                        result.push_joined(start, cover_start, value);
                    }
                    start = cover_end;
                }
                if !inside && start < end {
                    result.push_joined(start, end, value);
                }
            }
            result.end_row();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foreground::Bound;
    use crate::testing::{random_block, runs_of};
    use segtools_grid::DataType::*;

    #[test]
    fn both_versions_find_the_runs_of_a_plain_scan() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..600 {
            let dtype = random.choice([Uint8, Int8, Int16, Uint32, Int64, Float16, Float32, Float64]).unwrap();
            let palette = [0.0, 1.0, -2.0, 100.0, -0.0, f64::NAN].map(|value| dtype.float_bits(value));
            let (dims, values) = random_block(&mut random, [3, 3, 200], &palette);
            let bytes: Vec<u8> = values.iter().flat_map(|bits| bits.to_le_bytes()[..dtype.size()].to_vec()).collect();
            let min = random.bool().then_some(Bound::Float(0.5));
            let foreground = Foreground::new(dtype, min, None, random.bool());
            let binary: Vec<u64> = values.iter().map(|&bits| foreground.contains(bits).into()).collect();
            for (rule, expected) in [(Rule::Values, &values), (Rule::Binary(foreground), &binary)] {
                for instructions in [Instructions::Best, Instructions::Portable] {
                    let mut runs = Runs::default();
                    runs.reset(dims);
                    let voxels = Voxels::packed(&bytes, dtype, dims);
                    assert!(append_runs(voxels, rule, &mut runs, usize::MAX, instructions));
                    assert_eq!(runs, runs_of(dims, expected), "{dtype} {rule:?} {instructions:?}");
                }
            }
        }
    }

    #[test]
    fn masks_cut_runs() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let (dims, values) = random_block(&mut random, [2, 3, 30], &[0, 4, 5]);
            let mask: Vec<u64> = values.iter().map(|_| random.u64(0..3)).collect();
            for inside in [true, false] {
                let kept =
                    values.iter().zip(&mask).map(|(&value, &mask)| if (mask != 0) == inside { value } else { 0 });
                let mut result = Runs::default();
                apply_mask(&runs_of(dims, &values), &runs_of(dims, &mask), inside, &mut result);
                assert_eq!(result, runs_of(dims, &kept.collect::<Vec<_>>()));
            }
        }
    }
}
