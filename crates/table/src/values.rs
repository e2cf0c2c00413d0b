//! A column as the library's users see it, without any Arrow type.

use arrow_array::{Array, BooleanArray, StringArray};

/// A column's values. An empty cell holds 0, NaN, false or no letters here; [`Row`](crate::Row) gives `None` for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Counts, indices and ids.
    Int(&'a [i64]),
    /// Ids and values of `uint64` volumes.
    UInt(&'a [u64]),
    /// Measurements. NaN stands for none.
    Float(&'a [f64]),
    /// Truths.
    Bool(Truths<'a>),
    /// Names, such as those of a plate's wells.
    Text(Texts<'a>),
}

/// A column of truths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truths<'a>(pub(crate) &'a BooleanArray);

impl Truths<'_> {
    /// The truth in a row.
    pub fn get(&self, row: usize) -> Option<bool> {
        (row < self.0.len() && self.0.is_valid(row)).then(|| self.0.value(row))
    }

    /// The truth in each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> {
        (0..self.0.len()).map(|row| self.0.value(row))
    }
}

/// A column of text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texts<'a>(pub(crate) &'a StringArray);

impl<'a> Texts<'a> {
    /// The text in a row.
    pub fn get(&self, row: usize) -> Option<&'a str> {
        (row < self.0.len() && self.0.is_valid(row)).then(|| self.0.value(row))
    }

    /// The text in each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let texts = self.0;
        (0..texts.len()).map(|row| texts.value(row))
    }
}
