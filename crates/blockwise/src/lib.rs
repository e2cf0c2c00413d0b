//! Runs stages of repeatable tasks and keeps their results in a work folder. It knows no image algorithm.

pub mod cleanup;
pub mod cluster;
mod engine;
mod folder;
mod lease;
mod observer;
mod patience;
mod random_access;
mod records;
pub mod rehearsal;
mod resources;
mod stage;
mod threads;

pub use cluster::Cluster;
pub use engine::{Engine, StageFolder, StoredStage};
pub use folder::{Marker, WorkFolder};
pub use lease::Lease;
pub use observer::{Monitor, Observer, Progress};
pub use patience::Patience;
pub use random_access::RandomAccess;
pub use records::{Record, Records};
pub use resources::Resources;
pub use stage::{Needs, Outcome, Stage, Worker};
