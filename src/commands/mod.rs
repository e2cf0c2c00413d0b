//! One module for each command: options in, report out.

pub(crate) mod cleanup;
pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod label;
pub(crate) mod merge;
