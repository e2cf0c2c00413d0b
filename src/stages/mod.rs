//! The stages that operations are made of. Each takes sources and an engine, and knows no command.

pub(crate) mod blocks;
pub(crate) mod components;
pub(crate) mod contacts;
pub(crate) mod crops;
pub(crate) mod flood;
pub(crate) mod histogram;
pub(crate) mod measure;
pub(crate) mod overlap;
pub(crate) mod paint;
pub(crate) mod pieces;
pub(crate) mod properties;
pub(crate) mod reduce;
pub(crate) mod relatives;
pub(crate) mod write;

use crate::sources::cast::Cast;
use crate::sources::downsample::Downsample;
use crate::sources::id_map::Mapped;
use crate::sources::rebuild::Part;
use crate::sources::resampled::Resampled;
use crate::sources::second_labels::SecondLabels;
use crate::sources::threshold::Thresholded;

/// The stages and sources that any operation may use.
pub(crate) fn parts() -> Vec<Part> {
    let mut parts = vec![Thresholded::part(), Mapped::part(), Downsample::part(), Cast::part(), SecondLabels::part()];
    parts.extend([Resampled::part(), write::part(), histogram::part(), pieces::part(), properties::part()]);
    parts.extend(measure::parts());
    parts.extend(overlap::parts());
    parts.extend(flood::parts());
    parts.extend(components::parts());
    parts
}
