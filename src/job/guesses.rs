//! What a run had to guess of its inputs. The summary lists that, so that no guess passes as a fact.

use segtools_blockwise::Monitor;
use segtools_volume::geometry::Guess;
use std::sync::{Arc, Mutex, PoisonError};

/// A run's guesses, each as a sentence. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct Guesses(Arc<Mutex<Vec<String>>>);

impl Guesses {
    /// Adds one about the first input, which has this name.
    pub fn add(&self, guess: &Guess, name: &str, monitor: &Monitor) {
        let remedy = guess.flag.map(|flag| format!("; if that is wrong, pass {flag}")).unwrap_or_default();
        self.add_sentence(format!("{name}: {}{remedy}", guess.what), guess.is_doubtful, monitor);
    }

    /// Adds one about a second volume, which the flags do not reach.
    pub fn add_of_second(&self, guess: &Guess, name: &str, monitor: &Monitor) {
        let sentence = match guess.flag {
            Some(flag) => format!("{name}: {}; if that is wrong, `segtools convert` it with {flag}", guess.what),
            None => guess.what.clone(),
        };
        self.add_sentence(sentence, guess.is_doubtful, monitor);
    }

    fn add_sentence(&self, sentence: String, is_doubtful: bool, monitor: &Monitor) {
        if self.all().contains(&sentence) {
            return;
        }
        if is_doubtful {
            monitor.warn(&sentence);
        }
        self.extend([sentence]);
    }

    pub fn extend(&self, sentences: impl IntoIterator<Item = String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(sentences);
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
