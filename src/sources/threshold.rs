//! The foreground of a source of voxels, as a source of runs.

use super::Locality;
use super::mask::{self, MaskBuffers, MaskSpec, Masks};
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::voxels::{InputSpec, Reading, SharedVoxels, VoxelReader, VoxelSpec};
use crate::options::Threshold;
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::scan::{Rule, append_runs};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "scan";

#[derive(Serialize, Deserialize)]
struct ThresholdedSpec {
    source: Scanned,
    threshold: Threshold,
    keep_values: bool,
    masks: Vec<MaskSpec>,
}

/// Work folders name a plain input without a tag.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Scanned {
    Input(InputSpec),
    Other(VoxelSpec),
}

pub(crate) struct Thresholded<'a> {
    pub voxels: SharedVoxels<'a>,
    pub threshold: Threshold,
    /// Whether runs keep their values. Otherwise all foreground is 1.
    pub keep_values: bool,
    pub masks: Masks<'a>,
}

impl<'a> Thresholded<'a> {
    /// A source's non-zero values, as they are.
    pub fn labels(voxels: SharedVoxels<'a>) -> Self {
        Self { voxels, threshold: Threshold::default(), keep_values: true, masks: Masks::default() }
    }

    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }

    fn foreground(&self) -> Foreground {
        self.threshold.foreground(self.voxels.dtype())
    }

    fn is_fill_background(&self) -> bool {
        let fill = self.voxels.fill();
        !self.foreground().contains(fill) || self.keep_values && fill == 0
    }

    fn scan(
        &self,
        reader: &mut dyn VoxelReader,
        foreground: Foreground,
        region: &Region,
        limit: RunLimit,
        runs: &mut Runs,
    ) -> Result<()> {
        // Most of a halo is like this in a sparse volume, and all of it in a dry run.
        if self.voxels.is_known_blank(region) && self.is_fill_background() {
            runs.reset_empty(region.dims());
            return Ok(());
        }
        let rule = if self.keep_values { Rule::Values } else { Rule::Binary(foreground) };
        runs.reset(region.dims());
        reader.read_layers(region, &mut |_, voxels| {
            if append_runs(voxels, rule, runs, limit.runs(), Instructions::Best) {
                return Ok(());
            }
            let rows_read = runs.rows.len() as u64 - 1;
            Err(limit.exceeded(region, runs.len() as u64 * runs.row_count() as u64 / rows_read))
        })?;
        let dtype = self.voxels.dtype();
        if self.keep_values && (dtype.is_float() || !self.threshold.is_unset()) {
            runs.map_values(|value| if foreground.contains(value) && dtype.float(value) != 0.0 { value } else { 0 });
        }
        Ok(())
    }
}

fn rebuild(spec: ThresholdedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let voxels = rebuilder.voxels(&match spec.source {
        Scanned::Input(input) => VoxelSpec::Input(input),
        Scanned::Other(other) => other,
    })?;
    let masks = Masks::rebuild(&spec.masks, rebuilder)?;
    Ok(Arc::new(Thresholded { voxels, threshold: spec.threshold, keep_values: spec.keep_values, masks }))
}

impl RunSource for Thresholded<'_> {
    fn spec(&self) -> Named {
        let source = match self.voxels.spec() {
            VoxelSpec::Input(input) => Scanned::Input(input),
            other => Scanned::Other(other),
        };
        let masks = self.masks.spec();
        Named::new(NAME, &ThresholdedSpec { source, threshold: self.threshold, keep_values: self.keep_values, masks })
    }

    fn space(&self) -> &Space {
        self.voxels.space()
    }

    fn locality(&self) -> Locality {
        self.masks.locality(self.voxels.locality())
    }

    fn needs(&self, cell: Index) -> Needs {
        self.voxels.needs(Reading::layers(cell)) + self.masks.needs(cell)
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let mut reader = self.voxels.reader(Reading::layers(cell));
        let foreground = self.foreground();
        if self.masks.is_empty() {
            return Box::new(move |region, runs| self.scan(&mut *reader, foreground, region, limit, runs));
        }
        let limit = limit.with_more_per_run(mask::BYTES_PER_RUN);
        let mut masking = MaskBuffers::default();
        Box::new(move |region, runs| {
            masking.read(&self.masks, region, limit)?;
            // What the masks rule out is not read.
            runs.reset_empty(region.dims());
            if !masking.allowed.is_empty() {
                self.scan(&mut *reader, foreground, region, limit, runs)?;
                masking.apply(runs);
            }
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.masks.stamp(region, self.voxels.stamp(region)?)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        if self.is_fill_background() { self.voxels.occupied(grid, most) } else { Ok(None) }
    }
}
