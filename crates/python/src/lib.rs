//! The native half of the Python package. It passes words and arrays to the library, and holds no logic of its own.
#![cfg(feature = "extension")]

mod executor;
mod host;
mod inputs;
mod objects;
mod table;

use executor::Executor;
use host::{Callbacks, exception};
use inputs::{LentNode, Passed};
use numpy::{IntoPyArray, PyReadonlyArray1};
use objects::{Batcher, Functions};
use pyo3::prelude::*;
use segtools::Input;
use segtools::embedded::{self, Caller, ExtraProperties, Painted, Returned};
use segtools_blockwise::cluster::Launcher;
use std::sync::Arc;

/// Runs a command, and returns a kind and a value.
#[pyfunction]
fn call<'py>(
    words: Vec<String>,
    passed: Vec<Passed<'py>>,
    host: &Bound<'py, PyAny>,
    launch: Option<Py<PyAny>>,
    extra_properties: Option<Py<PyAny>>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let py = host.py();
    let callbacks = Arc::<Callbacks>::default();
    let inputs = inputs_of(&passed, host, &callbacks)?;
    let launcher = launch.map(|launch| Arc::new(Executor(launch)) as Arc<dyn Launcher>);
    let extra_properties = extra_properties
        .map(|functions| Arc::new(Functions { functions, callbacks: callbacks.clone() }) as Arc<dyn ExtraProperties>);
    let job = |observer| embedded::call(words, inputs, Caller { observer, launcher, extra_properties });
    Ok(match host::run(host, &callbacks, job)? {
        Returned::Report(json) => ("report".to_owned(), json.into_pyobject(py)?.into_any()),
        Returned::Table(table) => ("table".to_owned(), table::to_pyarrow(py, &table)?),
        Returned::Volume(volume) => {
            (volume.dtype().to_string(), to_bits(py, volume).map_err(|error| exception(host, error))?)
        }
    })
}

/// Calls `take` with one list of objects after another, on another thread.
#[pyfunction(name = "objects")]
fn take_objects(words: Vec<String>, passed: Vec<Passed>, host: &Bound<PyAny>, take: Py<PyAny>) -> PyResult<()> {
    let callbacks = Arc::<Callbacks>::default();
    let inputs = inputs_of(&passed, host, &callbacks)?;
    let mut batcher = Batcher::new(take, &callbacks);
    host::run(host, &callbacks, |observer| {
        embedded::objects(words, inputs, observer.into(), &mut |object| batcher.push(object))?;
        batcher.flush()
    })
}

fn inputs_of<'a>(passed: &'a [Passed], host: &Bound<PyAny>, callbacks: &Arc<Callbacks>) -> PyResult<Vec<Input<'a>>> {
    let inputs = passed.iter().map(|passed| passed.input(host.py(), callbacks));
    inputs.collect::<segtools::Result<_>>().map_err(|error| exception(host, error))
}

/// Whether the library can decode the chunks of an array in a lent store.
#[pyfunction]
fn can_decode(py: Python, node: LentNode) -> PyResult<bool> {
    let callbacks = Arc::<Callbacks>::default();
    let reader = node.reader(py, &callbacks);
    let can_decode = py.detach(|| embedded::can_decode(reader, &node.key));
    callbacks.reraise()?;
    Ok(can_decode)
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

/// What users call a stage, and the seconds for which it runs before it is shown.
#[pyfunction]
fn activity(stage: &str) -> (&'static str, f64) {
    let activity = embedded::Activity::of(stage);
    (activity.name, activity.seconds_unshown())
}

/// Does one worker's share of an attempt.
#[pyfunction]
fn work(attempt: std::path::PathBuf, number: usize, host: &Bound<PyAny>) -> PyResult<()> {
    host::run(host, &Arc::default(), |observer| embedded::work(&attempt, number, observer))
}

/// Groups nodes by edges, which are given as a flat list of pairs. Returns the offsets and the members.
#[pyfunction]
fn connected_ids<'py>(
    nodes: PyReadonlyArray1<'py, u64>,
    edges: PyReadonlyArray1<'py, u64>,
    host: &Bound<'py, PyAny>,
) -> PyResult<[Bound<'py, PyAny>; 2]> {
    let py = host.py();
    let nodes = nodes.as_slice()?;
    let (edges, _) = edges.as_slice()?.as_chunks();
    let found = py.detach(|| segtools::connected_ids(nodes, edges.iter().map(|&[a, b]| (a, b))));
    let (offsets, members) = found.map_err(|error| exception(host, error))?.into_parts();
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
    module.add_function(wrap_pyfunction!(activity, module)?)?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(can_decode, module)?)?;
    module.add_function(wrap_pyfunction!(connected_ids, module)?)?;
    module.add_function(wrap_pyfunction!(functions, module)?)?;
    module.add_function(wrap_pyfunction!(take_objects, module)?)?;
    module.add_function(wrap_pyfunction!(work, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
