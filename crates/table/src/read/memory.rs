//! Tables that a caller holds in memory.

use super::{Batch, Position};
use crate::column::{Cells, Kind};
use segtools_grid::{DataType, Scalar, with_scalar};
use std::borrow::Cow;

/// A column of numbers in memory.
#[derive(Clone, Debug)]
pub struct MemoryColumn<'a> {
    /// Its name.
    pub name: String,
    /// The numbers' type.
    pub dtype: DataType,
    /// Their bytes.
    pub bytes: Cow<'a, [u8]>,
}

impl MemoryColumn<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The same, without a copy of its bytes.
    pub fn borrowed(&self) -> MemoryColumn<'_> {
        MemoryColumn { name: self.name.clone(), dtype: self.dtype, bytes: Cow::Borrowed(&self.bytes) }
    }

    fn cells(&self, first: usize, rows: usize) -> Cells {
        let size = self.dtype.size();
        let bytes = &self.bytes[first * size..][..rows * size];
        let bits = with_scalar!(self.dtype, T => {
            let widen = |number: T| if T::FLOAT { number.to_f64().to_bits() } else { number.to_i128() as u64 };
            T::all(bytes).map(widen).collect()
        });
        let kind = match self.dtype {
            DataType::Bool => Kind::Bool,
            dtype if dtype.is_float() => Kind::Float,
            dtype => Kind::of_integers(dtype),
        };
        Cells::from_bits(kind, bits)
    }
}

pub(super) struct MemoryRows<'a> {
    /// All are of one length.
    pub columns: &'a [MemoryColumn<'a>],
    pub rows_read: usize,
}

impl MemoryRows<'_> {
    pub fn read(&mut self, chosen: &[usize], most: usize) -> Batch {
        let first = self.rows_read;
        let rows = most.min(self.columns.first().map_or(0, MemoryColumn::rows) - first);
        self.rows_read += rows;
        Batch {
            columns: chosen.iter().map(|&place| self.columns[place].cells(first, rows)).collect(),
            positions: (first + 1..=self.rows_read).map(|row| Position::Row(row as u64)).collect(),
        }
    }
}
