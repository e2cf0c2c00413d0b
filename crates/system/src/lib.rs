//! The operating system's calls: writing files safely, and managing memory.

#[cfg(not(unix))]
compile_error!("segtools needs a Unix system");

mod close;
pub mod files;
pub mod heap;
pub mod pages;
pub mod resident;
pub mod writeback;
