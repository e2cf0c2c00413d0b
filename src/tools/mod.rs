//! The commands that are not operations: they work on no blocks, and leave nothing to resume.

pub(crate) mod cleanup;
pub(crate) mod demo;
pub(crate) mod info;
mod picture;
pub(crate) mod preview;
pub(crate) mod status;
