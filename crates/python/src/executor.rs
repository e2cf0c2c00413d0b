//! Starts workers through a Python executor. See `_executor.py`.

use pyo3::prelude::*;
use segtools::{Error, ErrorKind};
use segtools_blockwise::cluster::{Job, Launched, Launcher};

/// A Python object that starts workers, or one that stands for those that it started.
pub struct Executor(pub Py<PyAny>);

fn executor_failed(cause: PyErr) -> Error {
    Error::new(ErrorKind::Cluster, format!("the executor failed: {cause}"))
}

impl Launcher for Executor {
    fn launch(&self, job: &Job) -> segtools::Result<Box<dyn Launched>> {
        let started = Python::attach(|py| self.0.call1(py, (job.folder.to_string_lossy(), job.workers)));
        Ok(Box::new(Self(started.map_err(executor_failed)?)))
    }
}

impl Launched for Executor {
    fn is_alive(&mut self) -> segtools::Result<bool> {
        Python::attach(|py| self.0.call_method0(py, "is_alive")?.is_truthy(py)).map_err(executor_failed)
    }

    fn cancel(&mut self) {
        let _ = Python::attach(|py| self.0.call_method0(py, "cancel"));
    }
}
