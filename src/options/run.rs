//! What a run may use, and where it keeps its work.

use super::Setting;
use crate::{Cleanup, Info, Label, Merge, Observer};
use clap::{ArgAction, Args};
use derive_setters::Setters;
use segtools_base::{Result, ensure, text};
use segtools_blockwise::{Engine, Monitor, Resources};
use segtools_volume::store::Access;
use std::path::PathBuf;
use std::sync::Arc;

/// More threads than this are a mistake, and would exhaust the system.
const MOST_THREADS: usize = 4096;

#[derive(Args, Clone, Debug, Default, Setters)]
#[command(next_help_heading = "Resources")]
#[setters(strip_option)]
#[setters(generate_delegates(ty = "Label", field = "run"), generate_delegates(ty = "Merge", field = "run"))]
#[setters(generate_delegates(ty = "Cleanup", field = "run"), generate_delegates(ty = "Info", field = "run"))]
#[setters(generate_delegates(ty = "crate::Measure", field = "run"))]
#[setters(generate_delegates(ty = "crate::Filter", field = "run"))]
#[setters(generate_delegates(ty = "crate::Preview", field = "run"))]
#[setters(generate_delegates(ty = "crate::Convert", field = "run"))]
#[setters(generate_delegates(ty = "crate::Pyramid", field = "run"))]
#[setters(generate_delegates(ty = "crate::Stitch", field = "run"))]
#[setters(generate_delegates(ty = "crate::FillHoles", field = "run"))]
#[setters(generate_delegates(ty = "crate::Distance", field = "run"))]
#[setters(generate_delegates(ty = "crate::ApplyField", field = "run"))]
pub(crate) struct RunOptions {
    /// The number of threads. Default: the CPUs that this process may use.
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// A ceiling on peak memory, such as `500M` or `8G`. Default: half of what the machine or cgroup allows.
    #[arg(long, value_name = "SIZE")]
    #[setters(into)]
    pub memory: Option<Setting>,
    /// Send no credentials to S3 or Google Cloud Storage.
    #[arg(long)]
    pub anonymous: bool,
    /// Who is told of progress and warnings, and may cancel the run.
    #[arg(skip)]
    pub observer: Option<Arc<dyn Observer>>,
}

impl RunOptions {
    pub(crate) fn engine(&self) -> Result<Engine> {
        let is_valid = self.threads.is_none_or(|threads| (1..=MOST_THREADS).contains(&threads));
        ensure!(is_valid, Usage, "--threads must be from 1 to {MOST_THREADS}");
        let memory = self.memory.as_ref().map(|memory| text::parse_size(&memory.0)).transpose();
        let resources = Resources::or_detected(self.threads, memory.map_err(|cause| cause.about("--memory"))?);
        Ok(Engine::new(resources, Monitor::new(self.observer.clone())))
    }

    pub(crate) fn access(&self) -> Access {
        Access { anonymous: self.anonymous }
    }
}

#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Work folder")]
#[setters(strip_option, generate_delegates(ty = "Label", field = "work"))]
#[setters(generate_delegates(ty = "crate::Measure", field = "work"))]
#[setters(generate_delegates(ty = "crate::Filter", field = "work"))]
#[setters(generate_delegates(ty = "crate::Convert", field = "work"))]
#[setters(generate_delegates(ty = "crate::Pyramid", field = "work"))]
#[setters(generate_delegates(ty = "crate::Stitch", field = "work"))]
#[setters(generate_delegates(ty = "crate::FillHoles", field = "work"))]
#[setters(generate_delegates(ty = "crate::Distance", field = "work"))]
#[setters(generate_delegates(ty = "crate::ApplyField", field = "work"))]
pub(crate) struct WorkOptions {
    /// The folder for temporary data: absent, empty or an earlier run's. Default: `OUT.work`.
    #[arg(long, value_name = "DIR")]
    #[setters(into)]
    #[serde(skip)]
    pub work: Option<PathBuf>,
    /// Keep the work folder after success.
    #[arg(long)]
    #[serde(skip)]
    pub keep_work: bool,
    /// Discard an interrupted run's work instead of resuming it.
    #[arg(long)]
    #[serde(skip)]
    pub restart: bool,
    /// The unit of work. Default: chosen from the chunks and the memory.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set)]
    #[setters(into)]
    pub block_shape: Vec<u64>,
    /// Where to note the output before it is published, for a run that is a task of another.
    #[arg(skip)]
    #[setters(skip)]
    #[serde(skip)]
    pub receipt: Option<crate::session::Receipt>,
}
