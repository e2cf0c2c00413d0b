//! Drives the real command and the public library, against plain in-memory oracles.

mod cleanup;
mod command_line;
mod components;
mod filter;
mod guards;
mod images;
mod label_cases;
mod label_properties;
mod masks;
mod measure;
mod merge;
mod oracle;
mod plates;
mod postprocess;
mod release;
mod resume;
mod support;
mod workers;
