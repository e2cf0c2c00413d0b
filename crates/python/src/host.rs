//! Runs a job without the GIL, and is its one way back into Python.
//!
//! All that the job has to say goes to a host object, on the thread that made the call. See `Host` in `_host.py`.

use pyo3::prelude::*;
use segtools::{Error, Observer};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How often the host hears of progress, and is asked whether to stop.
const INTERVAL: Duration = Duration::from_millis(50);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls Python from any thread of one job. The first exception stops the job, and is kept for the caller.
#[derive(Default)]
pub struct Callbacks {
    exception: Mutex<Option<PyErr>>,
    is_stopped: AtomicBool,
}

impl Callbacks {
    /// Runs `callback` with the GIL, unless the job has been stopped.
    pub fn call<T>(&self, callback: impl FnOnce(Python) -> PyResult<T>) -> segtools::Result<T> {
        if self.is_stopped.load(Relaxed) {
            return Err(Error::interrupted());
        }
        Python::attach(callback).map_err(|exception| {
            lock(&self.exception).get_or_insert(exception);
            self.stop();
            Error::interrupted()
        })
    }

    fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// Raises the exception that was kept, if any.
    pub fn reraise(&self) -> PyResult<()> {
        lock(&self.exception).take().map_or(Ok(()), Err)
    }
}

/// How far a stage has come.
#[derive(Clone)]
struct Stage {
    name: String,
    done: u64,
    total: Option<u64>,
}

enum Event {
    Progress(Stage),
    Warning(String),
    Note(String),
    JobEnded,
}

/// Hands the job's events to the calling thread.
struct Relay {
    /// It has no room, so the job cannot run on unheard while the host decides to stop it.
    events: SyncSender<Event>,
    stage: Mutex<Option<Stage>>,
    callbacks: Arc<Callbacks>,
}

impl Relay {
    fn send(&self, event: Event) {
        // Nobody listens once the job has ended.
        let _ = self.events.send(event);
    }

    /// The next event, or else after a while the current stage's progress.
    fn next(&self, events: &Receiver<Event>) -> Option<Event> {
        events.recv_timeout(INTERVAL).ok().or_else(|| lock(&self.stage).clone().map(Event::Progress))
    }
}

impl Observer for Relay {
    fn stage_started(&self, name: &str, total: Option<u64>) {
        let stage = Stage { name: name.to_owned(), done: 0, total };
        self.send(Event::Progress(stage.clone()));
        *lock(&self.stage) = Some(stage);
    }

    fn advanced(&self, steps: u64) {
        if let Some(stage) = &mut *lock(&self.stage) {
            stage.done += steps;
        }
    }

    fn stage_ended(&self) {
        let ended = lock(&self.stage).take();
        if let Some(stage) = ended {
            self.send(Event::Progress(stage));
        }
    }

    fn warning(&self, message: &str) {
        self.send(Event::Warning(message.to_owned()));
    }

    fn note(&self, message: &str) {
        self.send(Event::Note(message.to_owned()));
    }

    fn is_cancelled(&self) -> bool {
        self.callbacks.is_stopped.load(Relaxed)
    }
}

/// Runs `job` on a thread of its own, while this one tells the host of it and looks out for Ctrl-C.
pub fn run<T: Send>(
    host: &Bound<PyAny>,
    callbacks: &Arc<Callbacks>,
    job: impl FnOnce(Arc<dyn Observer>) -> segtools::Result<T> + Send,
) -> PyResult<T> {
    let unbound_host = host.as_unbound();
    let result = host.py().detach(|| {
        let (sender, events) = mpsc::sync_channel(0);
        let relay = Arc::new(Relay { events: sender, stage: Mutex::default(), callbacks: callbacks.clone() });
        std::thread::scope(|scope| {
            let running = scope.spawn(|| {
                let result = job(relay.clone());
                relay.send(Event::JobEnded);
                result
            });
            // A job that panics ends without saying so.
            while !running.is_finished() {
                let event = relay.next(&events);
                if let Some(Event::JobEnded) = event {
                    break;
                }
                if let Ok(true) = callbacks.call(|py| tell(unbound_host.bind(py), event)) {
                    callbacks.stop();
                }
            }
            running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    });
    callbacks.reraise()?;
    result.map_err(|error| exception(host, error))
}

/// Returns whether the host wants the job to stop.
fn tell(host: &Bound<PyAny>, event: Option<Event>) -> PyResult<bool> {
    match event {
        Some(Event::Progress(Stage { name, done, total })) => drop(host.call_method1("progress", (name, done, total))?),
        Some(Event::Warning(message)) => drop(host.call_method1("warn", (message,))?),
        Some(Event::Note(message)) => drop(host.call_method1("note", (message,))?),
        Some(Event::JobEnded) | None => {}
    }
    host.py().check_signals()?;
    host.call_method0("should_stop")?.is_truthy()
}

/// The exception that the host makes of an error.
pub fn exception(host: &Bound<PyAny>, error: Error) -> PyErr {
    let made = host.call_method1("error", (format!("{:?}", error.kind()), error.to_string()));
    made.map_or_else(|cause| cause, PyErr::from_value)
}
