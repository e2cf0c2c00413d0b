//! A worker: a process that knows nothing of the run but one stage's spec.

use crate::job::removal;
use crate::registry::COMMANDS;
use crate::sources::rebuild::{Rebuilder, from_json};
use crate::sources::recorded::Recorded;
use crate::stages;
use segtools_base::Result;
use segtools_blockwise::Observer;
use segtools_blockwise::cluster::Assignment;
use std::path::Path;
use std::sync::Arc;

/// Does one worker's share of an attempt.
///
/// # Errors
/// If the attempt cannot be read, or a task fails.
pub fn work(attempt: &Path, number: usize, observer: Arc<dyn Observer>) -> Result<()> {
    let mut parts = stages::parts();
    parts.push(removal::part());
    parts.extend(COMMANDS.iter().flat_map(|entry| (entry.parts)()));
    Assignment::work(attempt, number, Some(observer), |assignment| {
        let recorded: Option<Vec<Recorded>> = from_json(&assignment.run_briefing)?;
        Rebuilder { assignment, parts: &parts, recorded: &recorded.unwrap_or_default() }.run_stage()
    })
}
