//! What a plate's fields warn of, whether they run here, ran on a worker, or were done by an earlier run.

use segtools_blockwise::{Monitor, Observer};
use segtools_volume::image::plate::Field;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

/// The key under which a field's stored report lists its warnings.
pub(super) const KEY: &str = "warnings";

/// A warning that several fields share is given for the first, and counted for all.
pub(super) struct FieldWarnings {
    monitor: Monitor,
    fields_by_message: Mutex<BTreeMap<String, BTreeSet<String>>>,
    noted: Once,
}

impl FieldWarnings {
    pub fn new(monitor: &Monitor) -> Arc<Self> {
        Arc::new(Self { monitor: monitor.clone(), fields_by_message: Mutex::default(), noted: Once::new() })
    }

    fn fields_by_message(&self) -> MutexGuard<'_, BTreeMap<String, BTreeSet<String>>> {
        self.fields_by_message.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, field: &Field, message: &str) {
        let mut fields_by_message = self.fields_by_message();
        let fields = fields_by_message.entry(message.to_owned()).or_default();
        if fields.is_empty() {
            self.monitor.warn(format!("{}: {message}", field.path()));
        }
        fields.insert(field.path());
    }

    pub fn tell_of_repeats(&self) {
        for (message, fields) in self.fields_by_message().iter().filter(|(_, fields)| fields.len() > 1) {
            self.monitor.warn(format!("{} fields in all: {message}", fields.len()));
        }
    }
}

/// Passes on a field's warnings and the run's cancellation, but not the field's stages.
pub(super) struct FieldObserver {
    of_plate: Arc<FieldWarnings>,
    field: Field,
    messages: Mutex<Vec<String>>,
}

impl FieldObserver {
    pub fn new(of_plate: &Arc<FieldWarnings>, field: &Field) -> Arc<Self> {
        Arc::new(Self { of_plate: of_plate.clone(), field: field.clone(), messages: Mutex::default() })
    }

    /// The warnings so far.
    pub fn messages(&self) -> Vec<String> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Observer for FieldObserver {
    fn warning(&self, message: &str) {
        self.of_plate.add(&self.field, message);
        self.messages.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }

    /// The other fields would most likely say the same.
    fn note(&self, message: &str) {
        self.of_plate.noted.call_once(|| self.of_plate.monitor.note(message));
    }

    fn is_cancelled(&self) -> bool {
        self.of_plate.monitor.check().is_err()
    }
}
