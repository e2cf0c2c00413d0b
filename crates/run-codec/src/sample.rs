//! The items that an entropy table is fitted to.

/// All of a few items, or an even sample of many.
pub(crate) struct Sample<'a, T> {
    items: &'a [T],
    /// One in this many batches of items is taken.
    step: usize,
}

impl<'a, T> Sample<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        Self { items, step: (items.len() / 4096).max(1) }
    }

    /// Whether items are left out, so that the table must have room for what was not seen.
    pub fn is_partial(&self) -> bool {
        self.step > 1
    }

    pub fn items(&self) -> impl Iterator<Item = &'a T> {
        self.items.chunks(64).step_by(self.step).flatten()
    }
}
