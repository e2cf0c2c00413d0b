//! What a dry run reports.

use crate::job::report::{Report, Seconds, duration};
use segtools_base::text::{count, plural, size};
use serde::{Deserialize, Serialize};

/// What a run would take, from a sample of its blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunEstimate {
    /// The time from start to end. On a cluster it leaves out any wait in the queue.
    pub seconds: f64,
    /// The bytes of memory that are enough. On a cluster they are each worker's.
    pub peak_memory: u64,
    /// The size of all outputs.
    pub output_bytes: u64,
    /// The number of their files.
    pub output_files: u64,
    /// The size of the work folder, without the outputs.
    pub work_bytes: u64,
    /// The number of its files.
    pub work_files: u64,
    /// The number of objects, for a command that counts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct DryRunReport {
    pub estimate: RunEstimate,
    /// The part of the work that was done.
    pub sampled: f64,
    #[serde(skip)]
    pub workers: Option<usize>,
    /// What the dry run itself took.
    pub seconds: Seconds,
}

/// Two digits, since more would feign precision.
fn roughly(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

impl Report for DryRunReport {
    const IS_ANSWER: bool = true;

    fn summary(&self) -> String {
        let estimate = &self.estimate;
        let is_whole = self.sampled == 1.0;
        let rounded = |number: u64| if is_whole { number } else { roughly(number as f64) as u64 };
        let stored = |bytes, files| format!("{} in {}", size(bytes), plural(rounded(files), "file"));
        let basis = if is_whole { "all".to_owned() } else { format!("{}%", roughly(100.0 * self.sampled)) };
        let on_workers =
            self.workers.map(|workers| format!(" on {}, without the queue", plural(workers as u64, "worker")));
        let each = if self.workers.is_some() { " for each worker" } else { "" };
        let mut lines = vec![
            format!("dry run: nothing was written; estimated from {basis} of the blocks"),
            format!("time     {}{}", duration(estimate.seconds), on_workers.unwrap_or_default()),
            format!("memory   up to {}{each}", size(estimate.peak_memory)),
        ];
        if estimate.output_files > 0 {
            lines.push(format!("output   {}", stored(estimate.output_bytes, estimate.output_files)));
        }
        lines.push(format!("work     {}", stored(estimate.work_bytes, estimate.work_files)));
        lines.extend(estimate.objects.map(|objects| format!("objects  {}", count(rounded(objects)))));
        lines.join("\n")
    }
}
