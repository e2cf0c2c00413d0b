//! One module for each operation: its options, its plan, its report. [`crate::registry`] lists them.

pub(crate) mod apply_field;
pub(crate) mod compare;
pub(crate) mod contacts;
pub(crate) mod convert;
pub(crate) mod custom_measurement;
pub(crate) mod distance;
pub(crate) mod fill_holes;
pub(crate) mod filter;
pub(crate) mod label;
pub(crate) mod measure;
pub(crate) mod merge;
pub(crate) mod morphology;
pub(crate) mod objects;
pub(crate) mod overlap;
pub(crate) mod pyramid;
pub(crate) mod relabel;
pub(crate) mod smooth;
pub(crate) mod split;
pub(crate) mod stitch;
pub(crate) mod watershed;
