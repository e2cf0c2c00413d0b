//! Masks: second volumes that say where there may be foreground.

use super::RunLimit;
use super::second::{Second, SecondSpec};
use segtools_base::Result;
use segtools_grid::{Region, Runs};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::scan::{Rule, append_runs, apply_mask};
use segtools_volume::SampleBuffers;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MaskSpec {
    pub second: SecondSpec,
    pub rule: MaskRule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MaskRule {
    /// Whether foreground may lie inside the mask, or only outside it.
    pub inside: bool,
    /// The bits of the values that make up the mask, ascending. `None` for all but 0.
    pub values: Option<Vec<u64>>,
}

pub(crate) struct Mask<'a> {
    pub second: Second<'a>,
    pub rule: MaskRule,
}

#[derive(Default)]
pub(crate) struct MaskBuffers {
    samples: Vec<SampleBuffers>,
    found: Runs,
    placed: Runs,
    /// Where the last region may have foreground.
    pub allowed: Runs,
}

/// The bytes that masking takes for each run.
pub(crate) const BYTES_PER_RUN: u64 = 3 * Runs::BYTES_PER_RUN;

impl MaskBuffers {
    /// Finds where all the masks allow foreground in a region.
    pub fn read(&mut self, masks: &[Mask], region: &Region, limit: RunLimit) -> Result<()> {
        self.samples.resize_with(masks.len(), Default::default);
        self.allowed.reset(region.dims());
        for _ in 0..self.allowed.row_count() {
            self.allowed.push(0, region.dims()[2] as u32, 1);
            self.allowed.end_row();
        }
        for (mask, samples) in masks.iter().zip(&mut self.samples) {
            if self.allowed.is_empty() {
                break;
            }
            let covered = mask.second.aligned.covered(region);
            self.found.reset(covered.dims());
            if covered.voxels() > 0 {
                let voxels = mask.second.aligned.read(&covered, None, samples)?;
                let rule = if mask.rule.values.is_some() {
                    Rule::Values
                } else {
                    Rule::Binary(Foreground::nonzero(voxels.dtype))
                };
                if !append_runs(voxels, rule, &mut self.found, limit.runs(), Instructions::Best) {
                    return Err(limit.exceeded(region, 2 * limit.runs() as u64));
                }
            }
            if let Some(values) = &mask.rule.values {
                self.found.map_values(|value| values.binary_search(&value).is_ok().into());
            }
            // Outside its extent a mask is 0.
            self.placed.reset(region.dims());
            for [z, y, _] in region.with(2, 0, 1).positions() {
                if covered.voxels() > 0
                    && (covered.start[0]..covered.end[0]).contains(&z)
                    && (covered.start[1]..covered.end[1]).contains(&y)
                {
                    let (row, x) = (
                        self.found.row((z - covered.start[0]) as usize, (y - covered.start[1]) as usize),
                        covered.offset_in(region)[2] as u32,
                    );
                    self.found.slice(row).for_each(|(start, end, _)| self.placed.push_joined(x + start, x + end, 1));
                }
                self.placed.end_row();
            }
            apply_mask(&self.allowed, &self.placed, mask.rule.inside, &mut self.found);
            std::mem::swap(&mut self.allowed, &mut self.found);
        }
        Ok(())
    }

    /// Cuts the last region's runs to where they are allowed.
    pub fn apply(&mut self, runs: &mut Runs) {
        apply_mask(runs, &self.allowed, true, &mut self.found);
        std::mem::swap(runs, &mut self.found);
    }
}
