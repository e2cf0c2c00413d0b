//! Hands objects to Python: in batches to `objects()`, and one by one to `extra_properties`.

use crate::host::Callbacks;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use segtools::embedded::ExtraProperties;
use segtools::{Column, Object};
use std::sync::Arc;

/// A batch ends with this many objects, or voxels. Taking the GIL for each would cost more than a small one does.
const MOST_OBJECTS: usize = 256;
const MOST_VOXELS: usize = 1 << 18;

/// An `Object` of `_object.py`, which takes over the arrays.
fn to_python(py: Python<'_>, object: Object) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, "segtools._object", "Object")?;
    let Object { label, t, c, slice, image, voxel_size, origin, unit, stored_intensity, .. } = object;
    let starts = Vec::from_iter(slice.iter().map(|along| along.start));
    let intensity = stored_intensity.map(|stored| (stored.bytes.into_pyarray(py), stored.dtype.to_string()));
    class.call1((label, t, c, starts, image.into_pyarray(py), intensity, voxel_size, origin, unit))
}

/// Calls a function with lists of objects.
pub struct Batcher<'a> {
    take: Py<PyAny>,
    callbacks: &'a Callbacks,
    objects: Vec<Object>,
    voxels: usize,
}

impl<'a> Batcher<'a> {
    pub fn new(take: Py<PyAny>, callbacks: &'a Callbacks) -> Self {
        Self { take, callbacks, objects: Vec::new(), voxels: 0 }
    }

    pub fn push(&mut self, object: Object) -> segtools::Result<()> {
        self.voxels += object.image.len();
        self.objects.push(object);
        if self.objects.len() < MOST_OBJECTS && self.voxels < MOST_VOXELS { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> segtools::Result<()> {
        self.voxels = 0;
        self.callbacks.call(|py| {
            let batch = self.objects.drain(..).map(|object| to_python(py, object));
            self.take.call1(py, (batch.collect::<PyResult<Vec<_>>>()?,)).map(drop)
        })
    }
}

/// An `ExtraProperties` of `_extra_properties.py`.
pub struct Functions {
    pub functions: Py<PyAny>,
    pub callbacks: Arc<Callbacks>,
}

impl ExtraProperties for Functions {
    fn values(&self, object: &Object) -> segtools::Result<Vec<f64>> {
        self.callbacks.call(|py| {
            let object = to_python(py, object.clone())?;
            self.functions.bind(py).call_method1("values", (object,))?.extract()
        })
    }

    fn columns(&self) -> segtools::Result<Vec<Column>> {
        let columns: Vec<(String, char)> =
            self.callbacks.call(|py| self.functions.bind(py).call_method0("columns")?.extract())?;
        let column = |(name, kind)| match kind {
            'b' => Column::boolean(name),
            'i' => Column::integer(name),
            _ => Column::float(name),
        };
        Ok(columns.into_iter().map(column).collect())
    }
}
