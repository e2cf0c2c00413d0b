//! What the paths `memory:N` stand for. Each has a Python class with the same attributes.

use crate::host::Callbacks;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use segtools::embedded::{self, BoxReader, KeyReader, Span};
use segtools::{Error, ErrorKind, Input};
use std::ops::Range;
use std::sync::Arc;

type Bytes<'py> = PyReadonlyArray1<'py, u8>;

#[derive(FromPyObject)]
pub enum Passed<'py> {
    /// See `_arrays.py`.
    BorrowedArray { bytes: Bytes<'py>, dtype: String, axes: String },
    /// See `_arrays.py`.
    LentArray { read_box: Py<PyAny>, dtype: String, axes: String, chunks: Option<Vec<u64>> },
    #[pyo3(transparent)]
    LentNode(LentNode),
    #[pyo3(transparent)]
    Table(Vec<Column<'py>>),
}

/// See `_stores.py`.
#[derive(FromPyObject)]
pub struct LentNode {
    read: Py<PyAny>,
    exists: Py<PyAny>,
    name: String,
    pub key: String,
    is_slow: bool,
}

/// See `_tables.py`.
#[derive(FromPyObject)]
pub struct Column<'py> {
    name: String,
    bytes: Bytes<'py>,
    dtype: String,
}

impl Passed<'_> {
    pub fn input(&self, py: Python, callbacks: &Arc<Callbacks>) -> segtools::Result<Input<'_>> {
        match self {
            Self::BorrowedArray { bytes, dtype, axes } => embedded::array(as_slice(bytes)?, dtype, axes),
            Self::LentArray { read_box, dtype, axes, chunks } => {
                let reader = ArrayReader { read_box: read_box.clone_ref(py), callbacks: callbacks.clone() };
                embedded::lent_array(Box::new(reader), dtype, axes, chunks.clone())
            }
            Self::LentNode(node) => Ok(embedded::lent_node(node.reader(py, callbacks), &node.key)),
            Self::Table(columns) => {
                let parts = columns.iter().map(|column| Ok((&*column.name, as_slice(&column.bytes)?, &*column.dtype)));
                embedded::table(parts.collect::<segtools::Result<Vec<_>>>()?)
            }
        }
    }
}

fn as_slice<'a>(bytes: &'a Bytes) -> segtools::Result<&'a [u8]> {
    bytes.as_slice().map_err(|cause| Error::new(ErrorKind::Usage, cause))
}

struct ArrayReader {
    read_box: Py<PyAny>,
    callbacks: Arc<Callbacks>,
}

impl BoxReader for ArrayReader {
    fn read(&self, ranges: &[Range<u64>], into: &mut Vec<u8>) -> segtools::Result<()> {
        let starts = Vec::from_iter(ranges.iter().map(|range| range.start));
        let stops = Vec::from_iter(ranges.iter().map(|range| range.end));
        self.callbacks.call(|py| {
            let bytes: Bytes = self.read_box.bind(py).call1((starts, stops))?.extract()?;
            bytes.as_slice()?.clone_into(into);
            Ok(())
        })
    }
}

impl LentNode {
    pub fn reader(&self, py: Python, callbacks: &Arc<Callbacks>) -> Box<dyn KeyReader> {
        Box::new(StoreReader {
            read: self.read.clone_ref(py),
            exists: self.exists.clone_ref(py),
            name: self.name.clone(),
            is_slow: self.is_slow,
            callbacks: callbacks.clone(),
        })
    }
}

struct StoreReader {
    read: Py<PyAny>,
    exists: Py<PyAny>,
    name: String,
    is_slow: bool,
    callbacks: Arc<Callbacks>,
}

/// What a store answers for a key that is not known to be absent.
#[derive(FromPyObject)]
enum Answer<'py> {
    Value(Bytes<'py>),
    Denial(String),
}

impl KeyReader for StoreReader {
    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> segtools::Result<bool> {
        // As the ends of a slice.
        let (start, stop) = match span {
            Span::Whole { .. } | Span::WholeGzip { .. } => (0, None),
            Span::Range { start, len } => (i128::from(start), Some(start.saturating_add(len))),
            Span::Tail { len } => (-i128::from(len), None),
        };
        self.callbacks.call(|py| {
            Ok(match self.read.bind(py).call1((key, start, stop))?.extract()? {
                None => Ok(false),
                Some(Answer::Value(bytes)) => {
                    bytes.as_slice()?.clone_into(into);
                    Ok(true)
                }
                Some(Answer::Denial(reason)) => Err(Error::new(ErrorKind::Io, reason).denied_if(true)),
            })
        })?
    }

    fn exists(&self, key: &str) -> segtools::Result<bool> {
        self.callbacks.call(|py| self.exists.bind(py).call1((key,))?.is_truthy())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn is_slow(&self) -> bool {
        self.is_slow
    }
}
