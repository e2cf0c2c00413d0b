//! One module for each command: options in, report out.

pub(crate) mod apply_field;
pub(crate) mod cleanup;
pub(crate) mod convert;
pub(crate) mod custom;
pub(crate) mod demo;
pub(crate) mod distance;
pub(crate) mod filter;
pub(crate) mod info;
pub(crate) mod label;
pub(crate) mod measure;
pub(crate) mod merge;
pub(crate) mod plate;
pub(crate) mod preview;
pub(crate) mod pyramid;
pub(crate) mod regroup;
pub(crate) mod status;
