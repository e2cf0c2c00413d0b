//! Second volumes that limit where there may be objects.

use super::VolumePath;
use segtools_macros::options;

#[options]
#[command(next_help_heading = "Masks")]
pub(crate) struct MaskOptions {
    /// Only where this volume is not 0. It may have another resolution. Repeatable.
    #[arg(long, value_name = "M")]
    pub mask: Vec<VolumePath>,
    /// Only where the masks have one of these values.
    #[arg(long, value_name = "IDS", value_delimiter = ',', requires = "mask", allow_hyphen_values = true)]
    #[serde(with = "crate::options::ids_as_text")]
    #[no_setter]
    pub mask_ids: Vec<i128>,
    /// Only where this volume is 0. Repeatable.
    #[arg(long, value_name = "M")]
    pub exclude_mask: Vec<VolumePath>,
}

#[options]
#[command(next_help_heading = "Masks")]
pub(crate) struct AlignOptions {
    /// How a second volume is laid over the input: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    pub align: Option<String>,
}

impl MaskOptions {
    /// The number of volumes.
    pub fn count(&self) -> usize {
        self.mask.len() + self.exclude_mask.len()
    }
}
