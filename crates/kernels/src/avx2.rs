//! The kernels' inner steps in AVX2. The modules that use them test them against their portable versions.
#![allow(unsafe_code)]

use crate::Instructions;
use crate::binary::BinaryJoiner;
use crate::gaussian::{Emit, Passes};
use crate::label::{NO_LABEL, Neighbours, Visited, WINDOW, join, link_with};
use crate::measure::BlockMeasurer;
use crate::morphology::stamps::{self, Stamp};
use crate::scan::{Flags, Rule, append_runs_with};
use segtools_base::Result;
use segtools_grid::{Connectivity, Runs, Voxels};
use std::arch::x86_64::*;
use std::hint::select_unpredictable;
use std::ops::Range;

/// Proof that this CPU has the features that the functions here enable.
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub fn detect(instructions: Instructions) -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        (present && instructions == Instructions::Best).then_some(Self(()))
    }

    pub fn append_runs(self, voxels: Voxels, rule: Rule, runs: &mut Runs, max_runs: usize) -> bool {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { append_runs(voxels, rule, runs, max_runs) }
    }

    pub fn join_binary(self, runs: &Runs, connectivity: Connectivity, parents: &mut [u32], joiner: &mut BinaryJoiner) {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { join_binary(runs, connectivity, parents, joiner) }
    }

    pub fn link(self, runs: &Runs, visited: Visited, connectivity: Connectivity) -> usize {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { link(runs, visited, connectivity) }
    }

    pub fn find_pieces(self, measurer: &mut BlockMeasurer, runs: &Runs, most: usize) -> Result<(), u64> {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { find_pieces(measurer, runs, most) }
    }

    pub fn smooth(self, passes: Passes, emit: &mut Emit) -> Result<()> {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { smooth(passes, emit) }
    }

    pub fn stamp(self, stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32]) {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { stamp(stamps, before, after, plane) }
    }
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn find_pieces(measurer: &mut BlockMeasurer, runs: &Runs, most: usize) -> Result<(), u64> {
    measurer.find_pieces_inline(runs, most)
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn stamp(stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32]) {
    stamps::stamp(stamps, before, after, plane);
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn smooth(passes: Passes, emit: &mut Emit) -> Result<()> {
    passes.run(emit, |address| _mm_prefetch::<_MM_HINT_T1>(address.cast()))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn append_runs(voxels: Voxels, rule: Rule, runs: &mut Runs, max_runs: usize) -> bool {
    let pack = |flags: &Flags| {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*flags);
        u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
    };
    append_runs_with(voxels, rule, runs, max_runs, pack, |address| _mm_prefetch::<_MM_HINT_T1>(address.cast()))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn link(runs: &Runs, visited: Visited, connectivity: Connectivity) -> usize {
    link_with(runs, visited, connectivity, |visited, runs, neighbours| settle_runs(visited, runs, neighbours))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn join_binary(runs: &Runs, connectivity: Connectivity, parents: &mut [u32], joiner: &mut BinaryJoiner) {
    joiner.join_runs(runs, connectivity, parents);
}

/// The next eight runs of a neighbouring row.
#[derive(Clone, Copy)]
struct Window {
    /// A run touches those whose bounds it lies within. Lanes beyond the row have the greatest low bound.
    lows: __m256i,
    highs: __m256i,
    keys: __m256i,
    labels: __m256i,
}

#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn splat(value: u32) -> __m256i {
    _mm256_set1_epi32(value as i32)
}

/// One bit for each lane of a mask.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn lanes(mask: __m256i) -> u32 {
    _mm256_movemask_ps(_mm256_castsi256_ps(mask)) as u32
}

impl Window {
    #[inline]
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    fn load(visited: &Visited, row: &Neighbours) -> Self {
        let load =
            |list: &[u32]| bytemuck::pod_read_unaligned(bytemuck::cast_slice(&list[row.next..row.next + WINDOW]));
        let places = _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8);
        let beyond_row = _mm256_cmpgt_epi32(places, splat((row.end - row.next) as u32));
        let lows = _mm256_sub_epi32(load(visited.starts), splat(row.reach));
        Self {
            lows: _mm256_blendv_epi8(lows, splat(i32::MAX as u32), beyond_row),
            highs: _mm256_add_epi32(load(visited.ends), splat(row.reach)),
            keys: load(visited.keys),
            labels: load(visited.labels),
        }
    }

    /// The lanes whose runs are not beyond one that ends here.
    #[inline]
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    fn reached(&self, end: __m256i) -> __m256i {
        _mm256_cmpgt_epi32(end, self.lows)
    }

    /// The lanes whose runs are not before one that starts here.
    #[inline]
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    fn not_passed(&self, start: __m256i) -> __m256i {
        _mm256_cmpgt_epi32(self.highs, start)
    }
}

/// Settles runs by comparing each with eight of every neighbouring row at once. Returns the first that it leaves,
/// because that may touch runs beyond the eight.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn settle_runs(visited: &mut Visited, mut runs: Range<usize>, neighbours: &mut [Neighbours; 4]) -> usize {
    loop {
        let [a, b, c, d] = &*neighbours;
        let windows =
            [Window::load(visited, a), Window::load(visited, b), Window::load(visited, c), Window::load(visited, d)];
        // A run that ends no later than this touches none beyond the windows.
        let mut last_end = u32::MAX;
        for row in &*neighbours {
            let beyond = (row.next + WINDOW).min(row.end);
            last_end = last_end.min(select_unpredictable(
                beyond < row.end,
                visited.starts[beyond].wrapping_sub(row.reach),
                u32::MAX,
            ));
        }
        while visited.ends[runs.start] <= last_end {
            let found = touched_label(visited, runs.start, &windows);
            visited.settle(runs.start, found);
            runs.start += 1;
            if runs.is_empty() {
                return runs.end;
            }
        }
        let start = splat(visited.starts[runs.start]);
        let mut has_moved = false;
        for (row, window) in neighbours.iter_mut().zip(&windows) {
            let passed = (lanes(window.not_passed(start)) | 1 << WINDOW).trailing_zeros() as usize;
            let next = row.end.min(row.next + passed);
            has_moved |= std::mem::replace(&mut row.next, next) != next;
        }
        if !has_moved {
            return runs.start;
        }
    }
}

/// The label that a run touches in the windows, or all ones for none. If it touches several, those are joined.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn touched_label(visited: &mut Visited, run: usize, windows: &[Window; 4]) -> u32 {
    let start = splat(visited.starts[run]);
    let end = splat(visited.ends[run]);
    let key = splat(visited.keys[run]);
    let mut touched = [splat(0); 4];
    // The least and the greatest label that each lane has touched. The least is inverted, so that 0 stands for none.
    let mut least = splat(0);
    let mut most = splat(0);
    for (window, touched) in windows.iter().zip(&mut touched) {
        let overlaps = _mm256_and_si256(window.reached(end), window.not_passed(start));
        *touched = _mm256_and_si256(overlaps, _mm256_cmpeq_epi32(window.keys, key));
        least = _mm256_max_epu32(least, _mm256_andnot_si256(window.labels, *touched));
        most = _mm256_max_epu32(most, _mm256_and_si256(window.labels, *touched));
    }
    let least = least_in_every_lane(_mm256_xor_si256(least, splat(u32::MAX)));
    let label = _mm256_cvtsi256_si32(least) as u32;
    if lanes(_mm256_cmpeq_epi32(_mm256_max_epu32(most, least), least)) == 0xff {
        return label;
    }
    let labels: [u32; 4 * WINDOW] = bytemuck::cast(windows.map(|window| window.labels));
    let mut others = 0;
    for (place, (window, &touched)) in windows.iter().zip(&touched).enumerate() {
        others |= lanes(_mm256_andnot_si256(_mm256_cmpeq_epi32(window.labels, least), touched)) << (WINDOW * place);
    }
    let mut root = join(visited.parents, NO_LABEL, label);
    while others != 0 {
        root = join(visited.parents, root, labels[others.trailing_zeros() as usize]);
        others &= others - 1;
    }
    root
}

#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn least_in_every_lane(values: __m256i) -> __m256i {
    let of_two = _mm256_min_epu32(values, _mm256_permute2x128_si256::<1>(values, values));
    let of_four = _mm256_min_epu32(of_two, _mm256_shuffle_epi32::<0b01_00_11_10>(of_two));
    _mm256_min_epu32(of_four, _mm256_shuffle_epi32::<0b10_11_00_01>(of_four))
}
