//! The part of a value that is read.

use segtools_base::{Result, ensure};
use std::ops::Range;

/// A part of a value.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Span {
    /// All of it. A value longer than `limit` is an error.
    Whole { limit: u64 },
    /// Likewise, for a value that is itself a gzip stream, which a server may mistake for a `Content-Encoding`.
    WholeGzip { limit: u64 },
    /// Exactly these bytes.
    Range { start: u64, len: u64 },
    /// Exactly the last `len` bytes.
    Tail { len: u64 },
}

impl Span {
    /// A range of bytes that counts from `offset`.
    pub(super) fn shifted(range: Range<u64>, offset: u64) -> Self {
        Self::Range { start: offset.saturating_add(range.start), len: range.end - range.start }
    }

    /// The most bytes of a span that is the whole value.
    pub(super) fn limit(self) -> Option<u64> {
        match self {
            Self::Whole { limit } | Self::WholeGzip { limit } => Some(limit),
            Self::Range { .. } | Self::Tail { .. } => None,
        }
    }

    /// The span's bytes in a value of `size` bytes.
    pub(super) fn within(self, size: u64) -> Result<Range<u64>> {
        let range = match self {
            Self::Whole { limit } | Self::WholeGzip { limit } => {
                ensure!(size <= limit, Input, "it holds {size} bytes, where at most {limit} can be right; restore it");
                0..size
            }
            Self::Range { start, len } => start..start.saturating_add(len),
            Self::Tail { len } => size.saturating_sub(len)..size.max(len),
        };
        let end = range.end;
        ensure!(end <= size, Input, "it is cut short ({size} bytes, where at least {end} are needed); restore it");
        Ok(range)
    }
}
