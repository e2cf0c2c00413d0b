//! All that differs between Linux, macOS and Windows. The other crates are the same code on every system.

mod close;
pub mod files;
pub mod heap;
pub mod identity;
pub mod memory;
pub mod mounts;
pub mod pages;
pub mod paths;
pub mod positioned;
pub mod process;
pub mod removing;
pub mod renaming;
pub mod shell;
pub mod syncing;
