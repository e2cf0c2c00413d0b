//! A store that another language lends, since only that knows how to reach it.

use super::{Entry, Listed, Node, Span, Stamp, Store};
use segtools_base::{Result, ensure};
use std::path::PathBuf;
use std::sync::Arc;

/// What a lender does. It is called from several threads at once.
pub trait KeyReader: Send + Sync {
    /// Replaces `into` by as much of a span as the value has. Returns whether the key exists.
    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool>;

    /// Whether a key exists.
    fn exists(&self, key: &str) -> Result<bool>;

    /// What to call the top of the store in messages.
    fn name(&self) -> &str;

    /// Whether requests spend most of their time waiting.
    fn is_slow(&self) -> bool;
}

struct LentStore(Box<dyn KeyReader>);

impl Node {
    /// The top of a lent store. It cannot be written, and no path leads to it.
    pub fn lent(reader: Box<dyn KeyReader>) -> Self {
        Self { store: Arc::new(LentStore(reader)), key: String::new() }
    }

    /// Whether it lies in a lent store.
    pub fn is_lent(&self) -> bool {
        self.store.is_lent()
    }
}

impl Store for LentStore {
    fn locate(&self, key: &str) -> String {
        format!("{}/{key}", self.0.name()).trim_end_matches('/').to_owned()
    }

    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        if !self.0.read(key, span, into)? {
            return Ok(false);
        }
        let least_size = match span {
            Span::Range { start, .. } => start.saturating_add(into.len() as u64),
            Span::Whole { .. } | Span::WholeGzip { .. } | Span::Tail { .. } => into.len() as u64,
        };
        let wanted = span.within(least_size).map_err(|cause| cause.about(self.locate(key)))?;
        let is_exact = wanted.end - wanted.start == into.len() as u64;
        ensure!(is_exact, Io, "{} gave more bytes than were asked for; its store must heed ranges", self.locate(key));
        Ok(true)
    }

    /// Nothing tells whether a value has changed, so it always seems to have.
    fn stamp(&self, key: &str) -> Result<Option<Stamp>> {
        Ok(self.0.exists(key)?.then(|| fastrand::u64(..)))
    }

    /// A lender may answer from a cache of listings, and a chunk that is missing there would read as the fill value.
    fn list(&self, _: &str, _: &mut dyn FnMut(Entry) -> bool) -> Result<Listed> {
        Ok(Listed::Unsupported)
    }

    fn is_slow(&self, _: &str) -> bool {
        self.0.is_slow()
    }

    fn local_path(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn is_lent(&self) -> bool {
        true
    }
}
