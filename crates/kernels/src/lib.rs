//! Image algorithms for one block, in memory, on one thread. Nothing here does I/O.

mod binary;
pub mod cast;
pub mod components;
pub mod contacts;
pub mod distance;
pub mod downsample;
pub mod faces;
pub mod flood;
pub mod foreground;
pub mod gaussian;
pub mod histogram;
pub mod holes;
pub mod hull;
pub mod label;
pub mod label_distance;
pub mod matching;
pub mod measure;
pub mod morphology;
pub mod pairs;
mod ranking;
pub mod ranks;
pub mod recent;
pub mod scan;
pub mod sum;
pub mod summary;
pub mod tally;
#[cfg(test)]
mod testing;
pub mod tiles;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

/// Which instructions the kernels use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Instructions {
    /// The best that this CPU has.
    #[default]
    Best,
    /// Only those that every CPU has.
    Portable,
}
