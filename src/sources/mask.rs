//! Masks: second volumes that say where there may be foreground.

use super::aligned::{Overlay, OverlaySpec};
use super::cast::Cast;
use super::rebuild::Rebuilder;
use super::runs::RunLimit;
use segtools_base::Result;
use segtools_grid::{Region, Runs, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::scan::{Rule, append_runs, apply_mask};
use segtools_volume::SampleBuffers;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MaskSpec {
    #[serde(rename = "second")]
    overlay: OverlaySpec,
    rule: MaskRule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MaskRule {
    /// Whether foreground may lie inside the mask, or only outside it.
    pub inside: bool,
    /// The bits of the values that make up the mask, ascending. `None` for all but 0.
    pub values: Option<Vec<u64>>,
}

pub(crate) struct Mask<'a> {
    pub overlay: Arc<Overlay<'a>>,
    pub rule: MaskRule,
}

impl Mask<'_> {
    pub fn spec(&self) -> MaskSpec {
        MaskSpec { overlay: self.overlay.spec.clone(), rule: self.rule.clone() }
    }

    pub fn rebuild(spec: MaskSpec, rebuilder: &Rebuilder) -> Result<Self> {
        Ok(Self { overlay: Overlay::rebuild(&spec.overlay, rebuilder)?, rule: spec.rule })
    }

    /// Replaces `runs` by the mask's in a box that it covers. Returns false if they are more than `most`.
    fn find(&self, covered: &Region, samples: &mut SampleBuffers, most: usize, runs: &mut Runs) -> Result<bool> {
        runs.reset(covered.dims());
        if covered.voxels() == 0 {
            return Ok(true);
        }
        let voxels = self.overlay.aligned.read(covered, None, samples)?;
        if self.rule.values.is_some() {
            self.check_ids(voxels, covered)?;
        }
        let rule =
            if self.rule.values.is_some() { Rule::Values } else { Rule::Binary(Foreground::nonzero(voxels.dtype)) };
        if !append_runs(voxels, rule, runs, most, Instructions::Best) {
            return Ok(false);
        }
        if let Some(values) = &self.rule.values {
            runs.map_values(|value| values.binary_search(&value).is_ok().into());
        }
        Ok(true)
    }

    /// Fails if the mask's voxels over a box are floats that are no ids.
    fn check_ids(&self, voxels: Voxels, covered: &Region) -> Result<()> {
        let mask = &self.overlay.aligned;
        let Some(cast) = Cast::to_ids(&mask.volume) else { return Ok(()) };
        let index = |axis: usize, within: usize| mask.maps[axis].nearest(covered.start[axis] + within as u64) as u64;
        cast.apply(voxels, (&mask.volume.space, mask.frame(covered.frame, None)), index, &mut |_| {})
    }
}

/// Replaces `placed` by the runs of a region, from those `found` in its `covered` part. Outside that a mask is 0.
fn place(found: &Runs, covered: &Region, region: &Region, placed: &mut Runs) {
    placed.reset(region.dims());
    for [z, y, _] in region.with(2, 0, 1).positions() {
        let covers = |axis: usize, index: u64| (covered.start[axis]..covered.end[axis]).contains(&index);
        if covered.voxels() > 0 && covers(0, z) && covers(1, y) {
            let row = found.row((z - covered.start[0]) as usize, (y - covered.start[1]) as usize);
            let x = covered.offset_in(region)[2] as u32;
            found.slice(row).for_each(|(start, end, _)| placed.push_joined(x + start, x + end, 1));
        }
        placed.end_row();
    }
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
            let covered = mask.overlay.aligned.covered(region);
            if !mask.find(&covered, samples, limit.runs(), &mut self.found)? {
                return Err(limit.exceeded(region, 2 * limit.runs() as u64));
            }
            place(&self.found, &covered, region, &mut self.placed);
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
