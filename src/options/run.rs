//! What a run may use, and where it keeps its work.

use super::Setting;
use clap::ArgAction;
use segtools_base::{Result, ensure};
use segtools_grid::{Index, Space};
use segtools_macros::options;
use std::array::from_fn;
use std::path::PathBuf;

/// The most voxels in any block, since positions in it have 32 bits.
const MOST_BLOCK_VOXELS: u64 = 1 << 30;

#[options]
#[command(next_help_heading = "Resources")]
pub(crate) struct RunOptions {
    /// The number of threads. Default: the CPUs that this process may use.
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// A ceiling on peak memory, such as `500M` or `8G`. Default: half of what the machine or cgroup allows.
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Setting>,
    /// Send no credentials to S3 or Google Cloud Storage.
    #[arg(long)]
    pub anonymous: bool,
    /// Who is told of progress and warnings, and may cancel the run.
    #[arg(skip)]
    #[serde(skip)]
    pub observer: Option<std::sync::Arc<dyn segtools_blockwise::Observer>>,
}

#[options]
#[command(next_help_heading = "Resources")]
pub(crate) struct DryRunOptions {
    /// Check everything, and estimate the time, memory and disk from a sample of blocks. Writes nothing.
    #[arg(long)]
    #[no_setter]
    pub dry_run: bool,
}

#[options]
#[command(next_help_heading = "Work folder")]
pub(crate) struct WorkOptions {
    /// The folder for temporary data: absent, empty or an earlier run's. Default: `OUT.work`.
    #[arg(long, value_name = "DIR")]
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
    pub block_shape: Vec<u64>,
}

impl WorkOptions {
    /// `--block-shape`, cut to the volume.
    pub fn given_block_shape(&self, space: &Space) -> Result<Option<Index>> {
        if self.block_shape.is_empty() {
            return Ok(None);
        }
        let given = space.spatial_shape("--block-shape", &self.block_shape)?;
        let shape = from_fn(|axis| given[axis].min(space.shape()[axis]).max(1));
        check_block_shape(shape)?;
        Ok(Some(shape))
    }
}

pub(crate) fn check_block_shape(shape: Index) -> Result<()> {
    let voxels = shape.into_iter().fold(1, u64::saturating_mul);
    ensure!((1..=MOST_BLOCK_VOXELS).contains(&voxels), Usage, "--block-shape is too large: the limit is 2^30 voxels");
    Ok(())
}
