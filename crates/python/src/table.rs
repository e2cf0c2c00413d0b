//! Hands a table to pyarrow without copying it, through Arrow's C stream interface.

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// A `pyarrow.Table` that shares the table's memory, and keeps it alive.
pub fn to_pyarrow<'py>(py: Python<'py>, table: &segtools::Table) -> PyResult<Bound<'py, PyAny>> {
    py.import("pyarrow")?.call_method1("table", (ArrowSource(table.record_batch()),))
}

/// What Arrow's PyCapsule protocol asks of an object that has a table to give.
#[pyclass(frozen)]
struct ArrowSource(RecordBatch);

#[pymethods]
impl ArrowSource {
    /// The protocol lets a source ignore the schema that is requested.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }
}
