//! What describes a job on a plate, and its part on one field.

use crate::job::output::Receipt;
use crate::options::VolumePath;
use segtools_blockwise::{Monitor, Resources};
use segtools_volume::image::plate::Field;
use segtools_volume::store::Access;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Which volumes of a plate are read and written.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PlateSpec {
    pub plate: String,
    /// The operation's further inputs.
    pub others: Vec<VolumePath>,
    pub labels_name: Option<String>,
    pub out_name: Option<String>,
    pub access: Access,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
}

/// Says that the plate is an instrument's files, whose fields go to a new plate.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Creation {
    /// Where the new plate is while it is written.
    pub target: String,
    /// Where it is in the end.
    pub location: String,
    pub is_mosaic: bool,
    /// Changes with the list of fields, since a task is known by its place in that.
    pub key: String,
}

/// How the run on a field differs from any other.
#[derive(Clone)]
pub(in crate::job) struct FieldRun {
    pub field: Field,
    pub resources: Resources,
    pub monitor: Monitor,
    /// Where the field's table goes, if it has one.
    pub table: PathBuf,
    /// Where its image goes, if it has one.
    pub image: Option<PathBuf>,
    /// Where its image is noted before it is published.
    pub receipt: Receipt,
    /// Whether it is only planned, to check it or to stamp its inputs.
    pub is_trial: bool,
    pub plate_command: PlateCommand,
}

/// What the command for a whole plate has beside the operation's own options.
#[derive(Clone)]
pub(in crate::job) struct PlateCommand {
    pub operands: Vec<PathBuf>,
    pub labels_name: Option<String>,
    pub out_name: Option<String>,
}
