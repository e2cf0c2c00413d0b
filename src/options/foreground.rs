//! Which voxels are foreground.

use super::Setting;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::Monitor;
use segtools_grid::DataType;
use segtools_kernels::foreground::{Bound, Foreground};
use segtools_macros::options;
use serde::{Deserialize, Serialize};

#[options]
#[command(next_help_heading = "Foreground")]
pub(crate) struct ForegroundOptions {
    /// Voxels of at least this value are foreground. Without a threshold, all but 0 are.
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub threshold: Option<Setting>,
    /// Only voxels below this value are foreground.
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    pub threshold_max: Option<Setting>,
    /// Swap foreground and background. NaN stays background.
    #[arg(long)]
    pub invert: bool,
}

/// The foreground options, parsed. The default passes every value but 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Threshold {
    #[serde(rename = "threshold")]
    pub min: Option<Bound>,
    #[serde(rename = "threshold_max")]
    pub max: Option<Bound>,
    pub invert: bool,
}

impl ForegroundOptions {
    pub fn parse(&self) -> Result<Threshold> {
        let parse = |flag: &str, setting: &Option<Setting>| {
            let Some(Setting(text)) = setting else { return Ok(None) };
            let bound = text.parse().ok();
            bound.map(Some).ok_or_else(|| error!(Usage, "{flag} {text} is not a finite number; write it as 128 or 0.7"))
        };
        let min: Option<Bound> = parse("--threshold", &self.threshold)?;
        let max: Option<Bound> = parse("--threshold-max", &self.threshold_max)?;
        let is_ordered = min.zip(max).is_none_or(|(min, max)| min != max && min.to_f64() <= max.to_f64());
        ensure!(is_ordered, Usage, "--threshold must be less than --threshold-max, or nothing is foreground");
        Ok(Threshold { min, max, invert: self.invert })
    }
}

impl Threshold {
    pub fn foreground(&self, dtype: DataType) -> Foreground {
        Foreground::new(dtype, self.min, self.max, self.invert)
    }

    pub fn is_unset(&self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    /// Warns of a threshold that was probably meant for another type.
    pub fn warn_if_unsuited(&self, dtype: DataType, monitor: &Monitor) {
        if self.is_unset() && dtype.is_float() {
            monitor
                .warn(format!("the input is {dtype} and there is no --threshold, so every value but 0 is foreground"));
        }
        for bound in self.min.iter().chain(&self.max).map(|bound| bound.to_f64()).filter(|_| !dtype.is_float()) {
            if bound > 0.0 && bound < 1.0 {
                let scaled = if dtype == DataType::Uint8 {
                    format!(" ({} for 0 to 255)", (bound * 255.0).ceil())
                } else {
                    String::new()
                };
                monitor.warn(format!(
                    "the threshold {bound} lies between 0 and 1, but the input holds {dtype} integers; \
                     if they are scaled probabilities, scale the threshold too{scaled}"
                ));
            } else if bound > dtype.max_id() as f64 + 1.0 {
                monitor.warn(format!("the threshold {bound} is above every {dtype} value"));
            }
        }
    }
}
