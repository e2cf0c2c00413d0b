//! The columns that a caller computes with code of its own.

use crate::measurements::erased::SharedMeasurement;
use crate::object::ExtraProperties;
use segtools_macros::options;
use std::sync::Arc;

#[options]
pub(crate) struct OwnColumns {
    #[arg(skip)]
    #[serde(skip)]
    #[no_setter]
    pub measurements: Vec<SharedMeasurement>,
    #[arg(skip)]
    #[serde(skip)]
    #[no_setter]
    pub functions: Vec<Arc<dyn ExtraProperties>>,
}

impl OwnColumns {
    pub fn is_empty(&self) -> bool {
        self.measurements.is_empty() && self.functions.is_empty()
    }
}
