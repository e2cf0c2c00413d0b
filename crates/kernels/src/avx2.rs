//! The kernels' inner steps in AVX2. The modules that use them test them against their portable versions.
#![allow(unsafe_code)]

use crate::Instructions;
use crate::binary::{Word, join_runs};
use crate::gaussian::{Emit, Passes};
use crate::label::{Neighbours, Visited, WINDOW, link_with};
use crate::morphology::stamps::{self, Stamp};
use crate::scan::{Flags, Rule, append_runs_with};
use segtools_base::Result;
use segtools_grid::{Connectivity, Runs, Voxels};
use std::arch::x86_64::*;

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

    pub fn join_binary(self, runs: &Runs, connectivity: Connectivity, parents: &mut [u32], words: &mut Vec<Word>) {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { join_binary(runs, connectivity, parents, words) }
    }

    pub fn link(self, runs: &Runs, visited: Visited, parents: &mut [u32], connectivity: Connectivity) -> usize {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { link(runs, visited, parents, connectivity) }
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
fn stamp(stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32]) {
    stamps::stamp(stamps, before, after, plane);
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn smooth(passes: Passes, emit: &mut Emit) -> Result<()> {
    passes.run(emit, |address| _mm_prefetch::<_MM_HINT_T1>(address.cast()))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn append_runs(voxels: Voxels, rule: Rule, runs: &mut Runs, max_runs: usize) -> bool {
    append_runs_with(voxels, rule, runs, max_runs, |flags: &Flags| {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*flags);
        u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
    })
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn link(runs: &Runs, visited: Visited, parents: &mut [u32], connectivity: Connectivity) -> usize {
    link_with(runs, visited, parents, connectivity, |visited, run, neighbours| only_label(visited, run, neighbours))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn join_binary(runs: &Runs, connectivity: Connectivity, parents: &mut [u32], words: &mut Vec<Word>) {
    join_runs(runs, connectivity, parents, words);
}

/// Compares a run with the next eight of each neighbouring row at once. Returns the one label that it touches, or
/// all ones for none. Returns `None` if it touches several, or may touch runs beyond the eight.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn only_label(visited: &Visited, run: usize, neighbours: &mut [Neighbours; 4]) -> Option<u32> {
    let splat = |value: u32| _mm256_set1_epi32(value as i32);
    let lanes = |mask: __m256i| _mm256_movemask_ps(_mm256_castsi256_ps(mask));
    let start = splat(visited.starts[run]);
    let end = splat(visited.ends[run]);
    let key = splat(visited.keys[run]);
    let places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);

    // The least and the greatest label that each lane has touched.
    let mut least = splat(u32::MAX);
    let mut most = splat(0);
    let mut reached = splat(0);
    let mut passed = [0; 4];
    for (row, passed) in neighbours.iter().zip(&mut passed) {
        let load =
            |list: &[u32]| bytemuck::pod_read_unaligned(bytemuck::cast_slice(&list[row.next..row.next + WINDOW]));
        let starts = load(visited.starts);
        let ends = load(visited.ends);
        let labels = load(visited.labels);
        let reach = splat(row.reach);
        let in_row = _mm256_cmpgt_epi32(splat((row.end - row.next) as u32), places);
        let near = _mm256_and_si256(in_row, _mm256_cmpgt_epi32(_mm256_add_epi32(end, reach), starts));
        let overlaps = _mm256_and_si256(near, _mm256_cmpgt_epi32(_mm256_add_epi32(ends, reach), start));
        let touches = _mm256_and_si256(overlaps, _mm256_cmpeq_epi32(load(visited.keys), key));
        least = _mm256_min_epu32(least, _mm256_or_si256(labels, _mm256_xor_si256(touches, splat(u32::MAX))));
        most = _mm256_max_epu32(most, _mm256_and_si256(labels, touches));
        reached = _mm256_or_si256(reached, near);
        *passed = lanes(_mm256_and_si256(in_row, _mm256_cmpgt_epi32(end, ends))).count_ones() as usize;
    }
    let least = least_in_every_lane(least);
    let has_one_label = lanes(_mm256_cmpeq_epi32(_mm256_max_epu32(most, least), least)) == 0xff;
    let reaches_last_lane = lanes(reached) & 0x80 != 0;
    if !has_one_label || reaches_last_lane {
        return None;
    }
    for (row, passed) in neighbours.iter_mut().zip(passed) {
        row.next += passed;
    }
    Some(_mm256_cvtsi256_si32(least) as u32)
}

#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn least_in_every_lane(values: __m256i) -> __m256i {
    let of_two = _mm256_min_epu32(values, _mm256_permute2x128_si256::<1>(values, values));
    let of_four = _mm256_min_epu32(of_two, _mm256_shuffle_epi32::<0b01_00_11_10>(of_two));
    _mm256_min_epu32(of_four, _mm256_shuffle_epi32::<0b10_11_00_01>(of_four))
}
