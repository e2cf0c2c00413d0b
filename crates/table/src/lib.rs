//! Tables: their columns, conditions on them, and their files.
//!
//! A [`Table`] holds Arrow arrays. [`objects`] and [`pairs`] make its rows from measurements, [`mod@write`]
//! encodes it a batch at a time, and [`read`] streams the tables that people hand in.

pub mod column;
pub mod condition;
pub mod format_1;
pub mod objects;
pub mod pairs;
pub mod read;
mod table;
mod values;
pub mod write;

pub use table::{Row, Table};
pub use values::{Texts, Truths, Values};
