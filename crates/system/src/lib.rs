//! The operating system's calls: writing files safely, and asking for large pages.

#[cfg(not(unix))]
compile_error!("segtools needs a Unix system");

mod close;
pub mod files;
pub mod pages;
