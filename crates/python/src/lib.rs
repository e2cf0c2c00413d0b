//! The native half of the Python package. It passes words and arrays to the library, and holds no logic of its own.
#![cfg(feature = "extension")]

mod table;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use segtools::embedded::{self, Painted, Returned};
use segtools::{Error, ErrorKind, Observer};
use segtools_blockwise::cluster::{Job, Launched, Launcher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

/// Shows progress as the command does, and keeps warnings for the calling thread.
struct Watcher {
    terminal: Arc<dyn Observer>,
    warnings: Mutex<Vec<String>>,
    is_cancelled: AtomicBool,
}

impl Observer for Watcher {
    fn stage_started(&self, name: &str, total: Option<u64>) {
        self.terminal.stage_started(name, total);
    }

    fn advanced(&self, steps: u64) {
        self.terminal.advanced(steps);
    }

    fn stage_ended(&self) {
        self.terminal.stage_ended();
    }

    fn note(&self, message: &str) {
        self.terminal.note(message);
    }

    fn warning(&self, message: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

/// A Python object that starts workers, or one that stands for those that it started.
struct Executor(Py<PyAny>);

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

fn raise(py: Python, error: Error) -> PyErr {
    let made = py
        .import("segtools._errors")
        .and_then(|errors| errors.call_method1("from_kind", (format!("{:?}", error.kind()), error.to_string())));
    made.map_or_else(|cause| cause, PyErr::from_value)
}

/// Runs `job` on a thread of its own without the GIL, while this one passes on warnings and Ctrl-C.
fn watch<T: Send>(
    py: Python,
    quiet: bool,
    job: impl FnOnce(Arc<dyn Observer>) -> segtools::Result<T> + Send,
) -> PyResult<T> {
    let watcher = Arc::new(Watcher {
        terminal: embedded::terminal(quiet),
        warnings: Mutex::default(),
        is_cancelled: AtomicBool::new(false),
    });
    let poll = |py: Python| {
        let warnings = std::mem::take(&mut *watcher.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        warnings
            .into_iter()
            .try_for_each(|message| py.import("segtools._errors")?.call_method1("warn", (message,)).map(drop))?;
        py.check_signals()
    };
    let (result, raised) = py.detach(|| {
        let (ended, waiting) = mpsc::channel::<()>();
        let observer = watcher.clone();
        let mut raised = None;
        std::thread::scope(|scope| {
            let running = scope.spawn(move || {
                let result = job(observer);
                drop(ended);
                result
            });
            while waiting.recv_timeout(Duration::from_millis(50)) == Err(mpsc::RecvTimeoutError::Timeout) {
                raised = raised.or_else(|| Python::attach(poll).err());
                watcher.is_cancelled.store(raised.is_some(), Relaxed);
            }
            (running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), raised)
        })
    });
    raised.map_or_else(|| poll(py), Err)?;
    result.map_err(|error| raise(py, error))
}

/// What a path `memory:N` stands for.
#[derive(FromPyObject)]
enum InMemory<'py> {
    /// Its bytes, its type's name and its axes.
    Array(PyReadonlyArray1<'py, u8>, String, String),
    /// Each column's name, bytes and type's name.
    Table(Vec<(String, PyReadonlyArray1<'py, u8>, String)>),
}

impl InMemory<'_> {
    fn input(&self, py: Python) -> PyResult<segtools::Input<'_>> {
        let input = match self {
            Self::Array(bytes, dtype, axes) => embedded::array(bytes.as_slice()?, dtype, axes),
            Self::Table(columns) => {
                let columns = columns.iter().map(|(name, bytes, dtype)| Ok((&**name, bytes.as_slice()?, &**dtype)));
                embedded::table(columns.collect::<PyResult<Vec<_>>>()?)
            }
        };
        input.map_err(|error| raise(py, error))
    }
}

/// Runs a command, and returns a kind and a value.
#[pyfunction]
fn call<'py>(
    py: Python<'py>,
    words: Vec<String>,
    arrays: Vec<InMemory<'py>>,
    quiet: bool,
    launch: Option<Py<PyAny>>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let inputs = arrays.iter().map(|array| array.input(py)).collect::<PyResult<Vec<_>>>()?;
    let launcher = launch.map(|launch| Arc::new(Executor(launch)) as Arc<dyn Launcher>);
    Ok(match watch(py, quiet, |observer| embedded::call(words, inputs, observer, launcher))? {
        Returned::Report(json) => ("report".to_owned(), json.into_pyobject(py)?.into_any()),
        Returned::Table(table) => ("table".to_owned(), table::to_pyarrow(py, &table)?),
        Returned::Volume(volume) => {
            (volume.dtype().to_string(), to_bits(py, volume).map_err(|error| raise(py, error))?)
        }
    })
}

/// A NumPy array of unsigned integers that have the voxels' bits.
fn to_bits(py: Python<'_>, volume: Painted) -> segtools::Result<Bound<'_, PyAny>> {
    Ok(match volume.dtype().size() {
        1 => volume.into_array::<u8>()?.into_pyarray(py).into_any(),
        2 => volume.into_array::<u16>()?.into_pyarray(py).into_any(),
        4 => volume.into_array::<u32>()?.into_pyarray(py).into_any(),
        _ => volume.into_array::<u64>()?.into_pyarray(py).into_any(),
    })
}

/// Describes every command's function, as JSON.
#[pyfunction]
fn functions() -> String {
    embedded::functions::as_json()
}

/// Does one worker's share of an attempt.
#[pyfunction]
fn work(py: Python, attempt: std::path::PathBuf, number: usize) -> PyResult<()> {
    watch(py, true, |observer| embedded::work(&attempt, number, observer))
}

/// Groups nodes by edges, which are given as a flat list of pairs. Returns the offsets and the members.
#[pyfunction]
fn connected_ids<'py>(
    py: Python<'py>,
    nodes: PyReadonlyArray1<'py, u64>,
    edges: PyReadonlyArray1<'py, u64>,
) -> PyResult<[Bound<'py, PyAny>; 2]> {
    let nodes = nodes.as_slice()?;
    let (edges, _) = edges.as_slice()?.as_chunks();
    let found = py.detach(|| segtools::connected_ids(nodes, edges.iter().map(|&[a, b]| (a, b))));
    let (offsets, members) = found.map_err(|error| raise(py, error))?.into_parts();
    Ok([offsets.into_pyarray(py).into_any(), members.into_pyarray(py).into_any()])
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| segtools::cli::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    let python: Option<String> = module.py().import("sys")?.getattr("executable")?.extract()?;
    if let Some(python) = python {
        embedded::set_own_command(vec![python, "-m".to_owned(), "segtools".to_owned()]);
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(connected_ids, module)?)?;
    module.add_function(wrap_pyfunction!(functions, module)?)?;
    module.add_function(wrap_pyfunction!(work, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
