//! Measurements without their types, so that one pass takes several, and their states go to disk.

use super::run::Run;
use super::{Column, Context, Measurement, Results};
use segtools_base::{Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;

pub(crate) type SharedMeasurement = Arc<dyn AnyMeasurement>;

/// A [`Measurement`] whose state can be stored.
pub(crate) trait AnyMeasurement: Send + Sync {
    fn uses(&self) -> &[Context];

    fn columns(&self) -> Vec<Column>;

    /// A place for one object's state, which has none yet.
    fn slot(&self) -> Box<dyn Slot + '_>;
}

/// Holds an object's state, or none. Without one, it ignores runs and is stored as no bytes.
pub(crate) trait Slot {
    fn clear(&mut self);

    /// Takes the default state.
    fn begin(&mut self);

    fn accumulate(&mut self, run: &Run);

    fn end_block(&mut self);

    /// Adds a later state that [`Self::encode`] wrote.
    fn add_encoded(&mut self, encoded: &[u8]) -> Result<()>;

    fn encode(&self, into: &mut Vec<u8>);

    /// Returns whether the results are final. If not, it has appended any state that the next pass begins with.
    fn finish(&self, results: &mut Results, next: &mut Vec<u8>) -> bool;
}

impl std::fmt::Debug for dyn AnyMeasurement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.columns()).finish()
    }
}

impl<M: Measurement<State: Serialize + DeserializeOwned> + Send> AnyMeasurement for M {
    fn uses(&self) -> &[Context] {
        Measurement::uses(self)
    }

    fn columns(&self) -> Vec<Column> {
        Measurement::columns(self)
    }

    fn slot(&self) -> Box<dyn Slot + '_> {
        Box::new(TypedSlot { measurement: self, state: None })
    }
}

struct TypedSlot<'a, M: Measurement> {
    measurement: &'a M,
    state: Option<M::State>,
}

/// What comes before a state. That tells a state of no bytes from none, and shows whether all of it was written.
const WHOLE: u8 = 1;
const BROKEN_OFF: u8 = 0;

fn encode(state: &impl Serialize, into: &mut Vec<u8>) {
    let mark = into.len();
    into.push(WHOLE);
    if postcard::to_io(state, &mut *into).is_err() {
        into[mark] = BROKEN_OFF;
    }
}

impl<M: Measurement<State: Serialize + DeserializeOwned>> Slot for TypedSlot<'_, M> {
    fn clear(&mut self) {
        self.state = None;
    }

    fn begin(&mut self) {
        self.state = Some(M::State::default());
    }

    fn accumulate(&mut self, run: &Run) {
        if let Some(state) = &mut self.state {
            self.measurement.accumulate(state, run);
        }
    }

    fn end_block(&mut self) {
        if let Some(state) = &mut self.state {
            self.measurement.end_block(state);
        }
    }

    fn add_encoded(&mut self, encoded: &[u8]) -> Result<()> {
        let Some((&mark, bytes)) = encoded.split_first() else { return Ok(()) };
        let later = postcard::from_bytes(bytes).ok().filter(|_| mark == WHOLE).ok_or_else(|| {
            let name = std::any::type_name::<M>();
            error!(
                Usage,
                "the state of {name} cannot be stored; derive serde's traits without skip, flatten or untagged"
            )
        })?;
        match &mut self.state {
            Some(state) => self.measurement.combine(state, later),
            None => self.state = Some(later),
        }
        Ok(())
    }

    fn encode(&self, into: &mut Vec<u8>) {
        if let Some(state) = &self.state {
            encode(state, into);
        }
    }

    fn finish(&self, results: &mut Results, next: &mut Vec<u8>) -> bool {
        let Some(state) = &self.state else { return false };
        self.measurement.finish(state, results).map(|start| encode(&start, next)).is_none()
    }
}
