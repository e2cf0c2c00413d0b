//! Drives the real command and the public library, against plain in-memory oracles.

mod bounded;
mod cleanup;
mod command_line;
mod components;
mod conformance;
mod filter;
mod float_ids;
mod geometry;
mod guards;
mod images;
mod label_cases;
mod label_properties;
mod layers;
mod masks;
mod measure;
mod merge;
mod oracle;
mod plates;
mod postprocess;
mod release;
mod resume;
mod smooth;
mod stubs;
mod support;
mod typed;
mod workers;
