//! `--threshold`: the foregrounds that are compared.

use crate::job::{OpenedInput, Setup};
use crate::options::{ForegroundOptions, Limit, Setting, Threshold, ThresholdChoice};
use crate::sources::mask::Masks;
use crate::stages::histogram::{Counted, Distribution};
use segtools_base::{Result, ensure};
use segtools_grid::DataType;
use segtools_kernels::foreground::{Bound, Foreground};

/// One of the thresholds, as numbers.
pub(super) struct Trial {
    pub threshold: Threshold,
    pub foreground: Foreground,
    /// Such as `≥ 97 (otsu)`.
    pub title: String,
}

/// Takes the options as `label` does, once for each of the thresholds that commas part.
pub(super) fn parse(options: &ForegroundOptions) -> Result<Vec<ThresholdChoice>> {
    let Some(Setting(list)) = &options.threshold else {
        let is_asked_for = options.threshold_max.is_some() || options.invert;
        return Ok(Vec::from_iter(is_asked_for.then(|| options.parse()).transpose()?));
    };
    list.split(',').map(|one| ForegroundOptions { threshold: Some(one.into()), ..options.clone() }.parse()).collect()
}

/// An automatic threshold takes reading all of the input, since it has to be the one that `label` finds.
pub(super) fn resolve(choices: &[ThresholdChoice], input: &OpenedInput, setup: &Setup) -> Result<Vec<Trial>> {
    let voxels = input.voxels();
    let masks = Masks::default();
    let counted = Counted { voxels: &*voxels, masks: &masks, block: None };
    let is_any_automatic = choices.iter().any(ThresholdChoice::is_automatic);
    let mut distribution = is_any_automatic.then(|| Distribution::measure(counted, &setup.engine)).transpose()?;
    let mut find = |flag: &str, limit: Option<Limit>| match (limit, &mut distribution) {
        (Some(Limit::Given(bound)), _) => Ok(Some(bound)),
        (Some(Limit::Automatic(method)), Some(distribution)) => {
            distribution.threshold(method)?.map(Some).map_err(|cause| cause.about(format!("{flag} {method}")))
        }
        _ => Ok(None),
    };
    let mut trials = Vec::new();
    for choice in choices {
        setup.check_threshold(choice, input);
        let min = find("--threshold", choice.min)?;
        let max = find("--threshold-max", choice.max)?;
        let threshold = Threshold { min, max, invert: choice.invert };
        let title = title(choice, &threshold, input.dtype());
        ensure!(threshold.is_ordered(), Usage, "no value is {title}; pass other limits");
        trials.push(Trial { threshold, foreground: threshold.foreground(input.dtype()), title });
    }
    Ok(trials)
}

fn title(choice: &ThresholdChoice, threshold: &Threshold, dtype: DataType) -> String {
    let spell = |bound: Option<Bound>, limit: Option<Limit>| {
        let number = match bound? {
            Bound::Integer(integer) => integer.to_string(),
            Bound::Large(large) => large.to_string(),
            // A narrower type has no use for more digits.
            Bound::Float(float) if dtype.is_float() && dtype.size() <= 4 => (float as f32).to_string(),
            Bound::Float(float) => float.to_string(),
        };
        Some(if let Some(Limit::Automatic(method)) = limit { format!("{number} ({method})") } else { number })
    };
    let [at_min, at_max, joint] = if threshold.invert { ["<", "≥", " or "] } else { ["≥", "<", " and "] };
    match (spell(threshold.min, choice.min), spell(threshold.max, choice.max)) {
        (Some(min), Some(max)) => format!("{at_min} {min}{joint}{at_max} {max}"),
        (Some(min), None) => format!("{at_min} {min}"),
        (None, Some(max)) => format!("{at_max} {max}"),
        (None, None) => "= 0".to_owned(),
    }
}
