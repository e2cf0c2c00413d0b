//! Masks: second volumes that say where there may be foreground.

use super::Locality;
use super::aligned::{Overlay, OverlaySpec};
use super::rebuild::Rebuilder;
use super::runs::RunLimit;
use super::second_labels::{OverlayScanner, occupied};
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::Needs;
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_kernels::scan::apply_mask;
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

#[derive(Clone)]
pub(crate) struct Mask<'a> {
    pub overlay: Arc<Overlay<'a>>,
    pub rule: MaskRule,
}

/// All of an operation's masks. There may be foreground only where each allows it.
#[derive(Clone, Default)]
pub(crate) struct Masks<'a>(pub Vec<Mask<'a>>);

impl Masks<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spec(&self) -> Vec<MaskSpec> {
        self.0.iter().map(|mask| MaskSpec { overlay: mask.overlay.spec.clone(), rule: mask.rule.clone() }).collect()
    }

    pub fn rebuild(specs: &[MaskSpec], rebuilder: &Rebuilder) -> Result<Self> {
        let rebuild = |spec: &MaskSpec| {
            Ok(Mask { overlay: Overlay::rebuild(&spec.overlay, rebuilder)?, rule: spec.rule.clone() })
        };
        specs.iter().map(rebuild).collect::<Result<_>>().map(Self)
    }

    /// What reading them over blocks of this shape takes, beside the runs.
    pub fn needs(&self, block: Index) -> Needs {
        self.0.iter().fold(Needs::default(), |needs, mask| needs + mask.overlay.needs(block))
    }

    /// The locality of what they mask, with theirs.
    pub fn locality(&self, of_masked: Locality) -> Locality {
        self.0.iter().map(|mask| mask.overlay.locality()).fold(of_masked, Locality::beside)
    }

    /// The cells of a grid where they may allow foreground, if a mask's stored chunks show that.
    pub fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let mut of_each = self.0.iter().filter(|mask| mask.rule.inside).map(|mask| occupied(&mask.overlay, grid, most));
        of_each.find_map(Result::transpose).transpose()
    }

    /// Adds their stamps over a region to that of what they mask.
    pub fn stamp(&self, region: &Region, of_masked: u64) -> Result<u64> {
        self.0.iter().try_fold(of_masked, |stamp, mask| Ok(mix([stamp, mask.overlay.aligned.stamp(region, None)?])))
    }
}

#[derive(Default)]
pub(crate) struct MaskBuffers {
    scanners: Vec<OverlayScanner>,
    of_mask: Runs,
    spare: Runs,
    /// Where the last region may have foreground.
    pub allowed: Runs,
}

/// The bytes that masking takes for each run.
pub(crate) const BYTES_PER_RUN: u64 = 4 * Runs::BYTES_PER_RUN;

impl MaskBuffers {
    /// Finds where all the masks allow foreground in a region.
    pub fn read(&mut self, masks: &Masks, region: &Region, limit: RunLimit) -> Result<()> {
        self.scanners.resize_with(masks.0.len(), Default::default);
        self.allowed.reset(region.dims());
        for _ in 0..self.allowed.row_count() {
            self.allowed.push(0, region.dims()[2] as u32, 1);
            self.allowed.end_row();
        }
        for (mask, scanner) in masks.0.iter().zip(&mut self.scanners) {
            if self.allowed.is_empty() {
                break;
            }
            match &mask.rule.values {
                Some(values) => {
                    scanner.read_ids(&mask.overlay, region, limit, &mut self.of_mask)?;
                    self.of_mask.map_values(|value| values.binary_search(&value).is_ok().into());
                }
                None => scanner.read_nonzero(&mask.overlay, region, limit, &mut self.of_mask)?,
            }
            apply_mask(&self.allowed, &self.of_mask, mask.rule.inside, &mut self.spare);
            std::mem::swap(&mut self.allowed, &mut self.spare);
        }
        Ok(())
    }

    /// Cuts the last region's runs to where they are allowed.
    pub fn apply(&mut self, runs: &mut Runs) {
        apply_mask(runs, &self.allowed, true, &mut self.spare);
        std::mem::swap(runs, &mut self.spare);
    }
}
