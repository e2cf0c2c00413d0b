//! Connected components, and the other ways of grouping voxels that take the same three steps.
//!
//! [`block_labels`] numbers each block's objects into a temporary array. [`merge`] maps those numbers to final ids.
//! [`merged`] is the result, as a source of runs.

mod block_labels;
mod final_ids;
mod holes;
mod merge;
mod merged;
mod numbering;
mod record;
mod seams;
mod stitch;
mod temporary;

use crate::sources::rebuild::Part;

pub(crate) use block_labels::{BlockLabels, Grouping, Pass};
pub(crate) use merged::MergedLabels;
pub(super) use record::extract_faces;
pub(super) use seams::{reaches, seams_of};
pub(super) use temporary::{StoredChunk, Temporary};

pub(super) fn parts() -> [Part; 3] {
    [block_labels::part(), merge::part(), merged::part()]
}
