//! Turning the user's choice of a threshold into numbers.

use super::guesses::Remark;
use super::{Job, OpenedInput, Setup};
use crate::options::{Limit, Threshold, ThresholdChoice};
use crate::sources::mask::Masks;
use crate::sources::voxels::SharedVoxels;
use crate::stages::histogram::{Counted, Distribution};
use segtools_base::{Result, ensure};
use segtools_kernels::foreground::Bound;
use serde_json::Number;

const OWN_THRESHOLDS: &str = "each field of the plate gets its own automatic threshold; to compare the fields, pass \
                              one number, such as `segtools info FIELD --histogram` suggests";

pub(crate) struct ChosenThreshold {
    pub threshold: Threshold,
    pub found: FoundLimits,
}

/// What the automatic limits stood for, as a report gives them.
#[derive(Default)]
pub(crate) struct FoundLimits {
    pub min: Option<Number>,
    pub max: Option<Number>,
}

impl Setup<'_> {
    /// Warns of a threshold that may not do what is meant.
    pub fn check_threshold(&self, choice: &ThresholdChoice, input: &OpenedInput) {
        choice.warn_if_unsuited(input.dtype(), &self.engine.monitor);
        if choice.is_automatic() && self.is_on_field() {
            self.remark(Remark::warning(input.volume().name(), OWN_THRESHOLDS));
        }
    }
}

impl Job<'_> {
    /// Finds any automatic limits, from the voxels that the masks allow.
    pub fn choose_threshold(
        &self,
        choice: &ThresholdChoice,
        voxels: &SharedVoxels,
        masks: &Masks,
    ) -> Result<ChosenThreshold> {
        let mut threshold = choice.given();
        if !choice.is_automatic() {
            return Ok(ChosenThreshold { threshold, found: FoundLimits::default() });
        }
        let counted = Counted { voxels: &**voxels, masks, block: self.given_block_shape(voxels.space())? };
        let mut distribution = Distribution::measure(counted, &self.engine)?;
        let is_sampled = self.rehearsal().is_some_and(|rehearsal| rehearsal.is_partial());
        let among = if is_sampled { ", in the blocks that this dry run sampled" } else { "" };
        let mut find = |flag: &str, limit: Option<Limit>| {
            let Some(Limit::Automatic(method)) = limit else { return Ok(None) };
            distribution.threshold(method)?.map(Some).map_err(|cause| cause.about(format!("{flag} {method}{among}")))
        };
        let min = find("--threshold", choice.min)?;
        let max = find("--threshold-max", choice.max)?;
        self.begin_unrelated_stages();
        threshold.min = threshold.min.or(min);
        threshold.max = threshold.max.or(max);
        let [low, high] = [threshold.min, threshold.max].map(|limit| limit.map_or(0.0, Bound::to_f64));
        ensure!(
            threshold.is_ordered(),
            Usage,
            "--threshold comes to {low} and --threshold-max to {high}, so nothing is foreground; pass other limits"
        );
        // No one field's number would repeat a plate's run.
        let reported = |limit: Option<Bound>| limit.filter(|_| self.settings.field.is_none()).and_then(as_number);
        Ok(ChosenThreshold { threshold, found: FoundLimits { min: reported(min), max: reported(max) } })
    }
}

/// A bound as reports give it. `None` unless it is finite.
pub(crate) fn as_number(bound: Bound) -> Option<Number> {
    match bound {
        Bound::Integer(integer) => Some(integer.into()),
        Bound::Large(large) => Some(large.into()),
        Bound::Float(float) => Number::from_f64(float),
    }
}
