//! Zstandard frames (RFC 8878) written straight from runs, and read back to runs, with no dense array between.
//!
//! A stretch of equal voxels is one *sequence*: the value's low bytes as literals, and a match that repeats the voxel
//! before. The high bytes are 0 in every voxel, so the match supplies those too. A stretch too short for a match is
//! all literals. Any zstd decoder reads the result. A general compressor spends its time searching for what the runs
//! already say, and libzstd's own interface for sequences rebuilds its tables for every block.
//!
//! [`RunCodec`] has three methods, each in the module of its name:
//!
//! - [`RunCodec::encode`] writes a frame.
//! - [`RunCodec::decode`] reads one that was written with [`Tuning::Reading`] back to runs.
//! - [`RunCodec::translate`] gives such a frame other labels.
//!
//! `stretches` turns voxels into sequences and literals. The other modules are the parts of the format, from the
//! outside in: `frame`, the two sections of a block (`huffman` and `sequences`), `fse` and `bits`.

mod bits;
mod decode;
mod encode;
mod frame;
mod fse;
mod huffman;
mod sample;
mod sequences;
mod stretches;
#[cfg(test)]
mod tests;
mod translate;

use sequences::Sequence;

/// What a frame is tuned for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tuning {
    /// Fitted tables and coded literals: the smaller frame.
    Size,
    /// Fixed tables, and whole voxels as plain literals: what [`RunCodec::decode`] and [`RunCodec::translate`] read.
    Reading,
}

/// Encodes and decodes chunks of labels, reusing its buffers.
#[derive(Default)]
pub struct RunCodec {
    sequences: Vec<Sequence>,
    literals: Vec<u8>,
    /// Holds a bit stream until its length is known.
    scratch: Vec<u8>,
}
