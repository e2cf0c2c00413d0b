//! Which voxels are foreground.

use super::Setting;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::Monitor;
use segtools_grid::DataType;
use segtools_kernels::foreground::{Bound, Foreground};
use segtools_macros::options;
use serde::{Deserialize, Serialize};
use std::fmt;

#[options]
#[command(next_help_heading = "Foreground")]
pub(crate) struct ForegroundOptions {
    /// Voxels of at least this value are foreground: a number, `otsu`, `multiotsu`, `triangle`, or a percentile such
    /// as `99.5%`. Without a threshold, all but 0 are.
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

/// The same as the user gave them, where a limit may have yet to be found.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ThresholdChoice {
    #[serde(rename = "threshold")]
    pub min: Option<Limit>,
    #[serde(rename = "threshold_max")]
    pub max: Option<Limit>,
    pub invert: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Limit {
    Given(Bound),
    Automatic(Automatic),
}

/// How a threshold follows from the voxels.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Automatic {
    Otsu,
    Multiotsu,
    Triangle,
    /// From 0 to 100.
    Percentile(f64),
}

impl fmt::Display for Automatic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Otsu => formatter.write_str("otsu"),
            Self::Multiotsu => formatter.write_str("multiotsu"),
            Self::Triangle => formatter.write_str("triangle"),
            Self::Percentile(percent) => write!(formatter, "{percent}%"),
        }
    }
}

impl Automatic {
    /// Those that look at the histogram's shape.
    pub const NAMED: [Self; 3] = [Self::Otsu, Self::Multiotsu, Self::Triangle];
}

impl Limit {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Some(percent) = text.strip_suffix('%') {
            let percent = percent.trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent))?;
            return Some(Self::Automatic(Automatic::Percentile(percent)));
        }
        let named = Automatic::NAMED.into_iter().find(|method| method.to_string().eq_ignore_ascii_case(text));
        named.map(Self::Automatic).or_else(|| text.parse().ok().map(Self::Given))
    }

    fn given(self) -> Option<Bound> {
        if let Self::Given(bound) = self { Some(bound) } else { None }
    }
}

impl ForegroundOptions {
    pub fn parse(&self) -> Result<ThresholdChoice> {
        let parse = |flag: &str, setting: &Option<Setting>| {
            let Some(Setting(text)) = setting else { return Ok(None) };
            Limit::parse(text).map(Some).ok_or_else(|| {
                error!(
                    Usage,
                    "{flag} {text} is not a finite number, a method, or a percentile from 0% to 100%; \
                     write it as 128, 0.7, otsu, multiotsu, triangle or 99.5%"
                )
            })
        };
        let min = parse("--threshold", &self.threshold)?;
        let max = parse("--threshold-max", &self.threshold_max)?;
        let choice = ThresholdChoice { min, max, invert: self.invert };
        ensure!(
            choice.given().is_ordered(),
            Usage,
            "--threshold must be less than --threshold-max, or nothing is foreground"
        );
        Ok(choice)
    }

    /// The same for a command that has `--multilabel`.
    pub fn parse_beside(&self, multilabel: bool) -> Result<ThresholdChoice> {
        let choice = self.parse()?;
        ensure!(
            !(multilabel && choice.invert && choice.is_unset()),
            Usage,
            "--invert leaves only 0, which --multilabel treats as background; leave out one of them"
        );
        Ok(choice)
    }
}

impl Threshold {
    pub fn foreground(&self, dtype: DataType) -> Foreground {
        Foreground::new(dtype, self.min, self.max, self.invert)
    }

    pub fn is_unset(&self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    /// Whether there is room between the limits.
    pub fn is_ordered(&self) -> bool {
        self.min.zip(self.max).is_none_or(|(min, max)| min != max && min.to_f64() <= max.to_f64())
    }
}

impl ThresholdChoice {
    /// Only the limits that are numbers.
    pub fn given(&self) -> Threshold {
        Threshold { min: self.min.and_then(Limit::given), max: self.max.and_then(Limit::given), invert: self.invert }
    }

    pub fn is_unset(&self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    pub fn is_automatic(&self) -> bool {
        self.min.iter().chain(&self.max).any(|limit| limit.given().is_none())
    }

    /// Warns of a threshold that was probably meant for another type.
    pub fn warn_if_unsuited(&self, dtype: DataType, monitor: &Monitor) {
        if self.is_unset() && dtype.is_float() {
            monitor
                .warn(format!("the input is {dtype} and there is no --threshold, so every value but 0 is foreground"));
        }
        let Threshold { min, max, .. } = self.given();
        for bound in min.iter().chain(&max).map(|bound| bound.to_f64()).filter(|_| !dtype.is_float()) {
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
