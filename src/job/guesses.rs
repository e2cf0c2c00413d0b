//! What a run had to guess of its inputs. The summary lists that, so that no guess passes as a fact.

use segtools_blockwise::Monitor;
use segtools_volume::geometry::Guess;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// A guess about a volume, with what to do if it is wrong.
#[derive(Clone, PartialEq)]
pub(crate) struct Remark {
    volume: String,
    text: String,
    is_doubtful: bool,
    is_guess: bool,
}

impl Remark {
    pub fn on_first(volume: String, guess: &Guess) -> Self {
        Self::new(volume, guess, "pass")
    }

    /// The flags do not reach a second volume.
    pub fn on_second(volume: String, guess: &Guess) -> Self {
        Self::new(volume, guess, "`segtools convert` it with")
    }

    fn new(volume: String, guess: &Guess, how: &str) -> Self {
        let remedy = guess.flag.map(|flag| format!("; if that is wrong, {how} {flag}")).unwrap_or_default();
        Self { volume, text: format!("{}{remedy}", guess.what), is_doubtful: guess.is_doubtful, is_guess: true }
    }

    /// A warning that is no guess, but that a plate should give as seldom.
    pub fn warning(volume: String, text: &str) -> Self {
        Self { volume, text: text.to_owned(), is_doubtful: true, is_guess: false }
    }

    pub fn is_guess(&self) -> bool {
        self.is_guess
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.volume, self.text)
    }
}

/// A run's remarks. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct Guesses(Arc<Mutex<Vec<Remark>>>);

impl Guesses {
    /// Adds a remark that is new, and warns of a doubtful one.
    pub fn add(&self, remark: Remark, monitor: &Monitor) {
        if self.all().contains(&remark) {
            return;
        }
        if remark.is_doubtful {
            monitor.warn(remark.to_string());
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(remark);
    }

    /// Adds those of a plate's fields. What holds for several is said of the first.
    pub fn add_of_fields(&self, remarks: impl IntoIterator<Item = Remark>, monitor: &Monitor) {
        let mut distinct: Vec<Remark> = Vec::new();
        for remark in remarks {
            if distinct.iter().all(|earlier| earlier.text != remark.text) {
                distinct.push(remark);
            }
        }
        distinct.into_iter().for_each(|remark| self.add(remark, monitor));
    }

    pub fn all(&self) -> Vec<Remark> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
