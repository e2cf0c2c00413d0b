//! Finds the runs in dense voxels.
//!
//! Each 64 voxels become 64 flags in a loop that the compiler vectorises, the flags are packed into one word, and
//! runs are read off that word's edges.

use crate::Instructions;
use crate::foreground::Foreground;
use segtools_grid::{Runs, Voxels};

/// Runs are written this many at a time, so the arrays need room for as many more.
const SPARE_RUNS: usize = 4;
/// Rows are taken together until they have about this many words.
const WORDS_AT_ONCE: usize = 64;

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
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(vectors) = crate::vector::Vectors::detect(instructions) {
        return vectors.append_runs(voxels, rule, runs, max_runs);
    }
    let _ = instructions;
    append_runs_with(voxels, rule, runs, max_runs, pack, |_| {})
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

/// [`append_runs`] with a given way to pack flags, and to have the CPU fetch an address that will soon be read.
#[inline(always)]
pub(crate) fn append_runs_with(
    voxels: Voxels,
    rule: Rule,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64 + Copy,
    prefetch: impl Fn(*const u8) + Copy,
) -> bool {
    macro_rules! scan {
        ($word:ty, $signed:ty) => {{
            const N: usize = size_of::<$word>();
            let read = <$word>::from_le_bytes;
            match rule {
                Rule::Values => value_runs::<N>(voxels, runs, max_runs, pack, prefetch, |voxel| read(voxel) as u64),
                Rule::Binary(Foreground { dtype, low, span, outside, infinity }) => {
                    let low = low as $word;
                    let span = span as $word;
                    // This is `Foreground::contains` in the voxel's own width, which vectorises.
                    if dtype.is_float() {
                        let infinity = infinity as $word;
                        let sign = <$signed>::MIN as $word;
                        binary_runs::<N>(voxels, runs, max_runs, pack, prefetch, |voxel| {
                            let bits = read(voxel);
                            let key = bits ^ ((bits as $signed >> (<$word>::BITS - 1)) as $word | sign);
                            ((key.wrapping_sub(low) <= span) != outside) & (bits & !sign <= infinity)
                        })
                    } else {
                        let test = |voxel| (read(voxel).wrapping_sub(low) <= span) != outside;
                        binary_runs::<N>(voxels, runs, max_runs, pack, prefetch, test)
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

/// The bits of the first `count` voxels of a word.
#[inline(always)]
fn first_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count.min(64))
}

/// The flags of 64 voxels that pass `test`.
#[inline(always)]
fn flags_of(test: impl Fn(usize) -> bool) -> Flags {
    let mut flags = [0; 64];
    for place in 0..64 {
        flags[place] = if test(place) { 0xff } else { 0 };
    }
    flags
}

/// Where runs begin and end among 64 voxels of a row.
#[derive(Clone, Copy, Default)]
struct Edges {
    starts: u64,
    /// The voxels just after runs.
    ends: u64,
}

/// What 64 voxels are.
struct Word {
    /// Those that are in runs.
    inside: u64,
    /// Those that differ from the voxel before, though both may be in runs.
    changes: u64,
}

/// Calls `write` with the numbers from `*len` on, and the place of each set bit. To spare a branch, it is called for
/// up to [`SPARE_RUNS`] more numbers, with the place 64.
#[inline(always)]
fn for_each_bit(mut bits: u64, len: &mut usize, mut write: impl FnMut(usize, [u32; SPARE_RUNS])) {
    let mut at = *len;
    *len += bits.count_ones() as usize;
    loop {
        let mut places = [0; SPARE_RUNS];
        for place in &mut places {
            *place = bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        write(at, places);
        at += SPARE_RUNS;
        if bits == 0 {
            return;
        }
    }
}

/// Adds the runs of all rows. `word_at` describes the voxels from one with a number on, and `value_of` gives a voxel's
/// value, unless all runs have the value 1.
#[inline(always)]
fn scan_rows<const N: usize>(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    prefetch: impl Fn(*const u8),
    mut word_at: impl FnMut(usize) -> Word,
    value_of: Option<impl Fn([u8; N]) -> u64>,
) -> bool {
    let all = voxels.bytes.as_chunks::<N>().0;
    let [depth, height, width] = voxels.dims;
    let stride = width.div_ceil(64);
    let rows_at_once = WORDS_AT_ONCE.div_ceil(stride.max(1));
    let mut edges = vec![Edges::default(); rows_at_once * stride];
    for z in 0..depth {
        for first_y in (0..height).step_by(rows_at_once) {
            let ys = first_y..height.min(first_y + rows_at_once);
            let row_start = |y: usize| (z * voxels.strides[0] + y * voxels.strides[1]) / N;
            // This loop waits for memory, and the next mispredicts. Apart, neither holds up the other.
            let mut count = 0;
            for (y, row) in ys.clone().zip(edges.chunks_exact_mut(stride.max(1))) {
                let mut carry = 0;
                for (x, edges) in (0..width).step_by(64).zip(row) {
                    let Word { inside, changes } = word_at(row_start(y) + x);
                    let inside = inside & first_bits(width - x);
                    let before = inside << 1 | carry;
                    carry = inside >> 63;
                    *edges = Edges { starts: inside & (changes | !before), ends: before & (changes | !inside) };
                    count += edges.starts.count_ones() as usize;
                }
            }

            let mut started = runs.len();
            let room = started + count + SPARE_RUNS;
            runs.starts.resize(room, 0);
            runs.ends.resize(room, 0);
            runs.values.resize(room, 1);
            let Runs { starts, ends, values, rows, .. } = runs;
            let (starts, ends, values) = (&mut starts[..room], &mut ends[..room], &mut values[..room]);
            for y in ys {
                let row = &all[row_start(y)..][..width];
                let mut ended = started;
                for (x, edges) in (0_u32..).step_by(64).zip(&edges[(y - first_y) * stride..][..stride]) {
                    // The next rows come from memory meanwhile.
                    let next = voxels.bytes.as_ptr().wrapping_add((row_start(y + rows_at_once) + x as usize) * N);
                    (0..N).for_each(|line| prefetch(next.wrapping_add(64 * line)));
                    for_each_bit(edges.starts, &mut started, |at, places| {
                        let xs = places.map(|place| x + place);
                        starts[at..at + SPARE_RUNS].copy_from_slice(&xs);
                        if let Some(value_of) = &value_of {
                            let found = xs.map(|x| value_of(row[(x as usize).min(width - 1)]));
                            values[at..at + SPARE_RUNS].copy_from_slice(&found);
                        }
                    });
                    for_each_bit(edges.ends, &mut ended, |at, places| {
                        ends[at..at + SPARE_RUNS].copy_from_slice(&places.map(|place| x + place));
                    });
                }
                // Ends a run that reaches the end of the last word, and is spare otherwise.
                ends[ended] = width as u32;
                rows.push(started as u32);
            }
            runs.truncate(started);
            if started > max_runs {
                return false;
            }
        }
    }
    true
}

/// Finds the stretches of voxels that pass `test`.
#[inline(always)]
fn binary_runs<const N: usize>(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64,
    prefetch: impl Fn(*const u8),
    test: impl Fn([u8; N]) -> bool,
) -> bool {
    let all = voxels.bytes.as_chunks::<N>().0;
    let mut spare = [[0; N]; 64];
    scan_rows::<N>(
        voxels,
        runs,
        max_runs,
        prefetch,
        #[inline(always)]
        |first| {
            let voxels = window(all, first as isize, &mut spare);
            Word { inside: pack(&flags_of(|place| test(voxels[place]))), changes: 0 }
        },
        None::<fn([u8; N]) -> u64>,
    )
}

/// Finds the stretches of one value other than 0.
#[inline(always)]
fn value_runs<const N: usize>(
    voxels: Voxels,
    runs: &mut Runs,
    max_runs: usize,
    pack: impl Fn(&Flags) -> u64,
    prefetch: impl Fn(*const u8),
    read: impl Fn([u8; N]) -> u64 + Copy,
) -> bool {
    let all = voxels.bytes.as_chunks::<N>().0;
    let mut spare = [[0; N]; 64];
    let mut spare_before = [[0; N]; 64];
    scan_rows::<N>(
        voxels,
        runs,
        max_runs,
        prefetch,
        #[inline(always)]
        |first| {
            let voxels = window(all, first as isize, &mut spare);
            let before = window(all, first as isize - 1, &mut spare_before);
            let zeros = pack(&flags_of(|place| read(voxels[place]) == 0));
            let repeats = pack(&flags_of(|place| read(voxels[place]) == read(before[place])));
            Word { inside: !zeros, changes: !repeats }
        },
        Some(read),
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
