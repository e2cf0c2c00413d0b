//! The kernels' inner steps, compiled for the CPU's vector instructions: AVX2 or NEON. The modules that use them test
//! them against their portable versions.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod native;
mod neighbours;

use crate::Instructions;
use crate::binary::BinaryJoiner;
use crate::gaussian::{Emit, Passes};
use crate::label::{Visited, link_with};
use crate::measure::BlockMeasurer;
use crate::morphology::stamps::{self, Stamp};
use crate::scan::{Rule, append_runs_with};
use neighbours::settle_runs;
use segtools_base::Result;
use segtools_grid::{Connectivity, Runs, Voxels};

impl native::Lanes {
    #[inline]
    fn of(numbers: [u32; 8]) -> Self {
        Self(bytemuck::cast(numbers))
    }

    #[inline]
    fn numbers(self) -> [u32; 8] {
        bytemuck::cast(self.0)
    }
}

/// Proof that this CPU has the features that the functions here enable.
#[derive(Clone, Copy)]
pub(crate) struct Vectors(());

impl Vectors {
    pub fn detect(instructions: Instructions) -> Option<Self> {
        (instructions == Instructions::Best && native::is_present()).then_some(Self(()))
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

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn find_pieces(measurer: &mut BlockMeasurer, runs: &Runs, most: usize) -> Result<(), u64> {
    measurer.find_pieces_inline(runs, most)
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn stamp(stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32]) {
    stamps::stamp(stamps, before, after, plane);
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn smooth(passes: Passes, emit: &mut Emit) -> Result<()> {
    passes.run(emit, |address| native::prefetch(address))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn append_runs(voxels: Voxels, rule: Rule, runs: &mut Runs, max_runs: usize) -> bool {
    append_runs_with(voxels, rule, runs, max_runs, |flags| native::pack(flags), |address| native::prefetch(address))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn link(runs: &Runs, visited: Visited, connectivity: Connectivity) -> usize {
    link_with(runs, visited, connectivity, |visited, runs, neighbours| settle_runs(visited, runs, neighbours))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn join_binary(runs: &Runs, connectivity: Connectivity, parents: &mut [u32], joiner: &mut BinaryJoiner) {
    joiner.join_runs(runs, connectivity, parents);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Otherwise the other tests would compare the portable versions with themselves.
    #[test]
    fn the_vectors_are_used_unless_refused() {
        assert!(Vectors::detect(Instructions::Portable).is_none());
        assert_eq!(
            Vectors::detect(Instructions::Best).is_some(),
            cfg!(target_arch = "aarch64") || native::is_present()
        );
    }
}
