//! What would make an output invalid OME-Zarr, and how to get one that is valid.

use segtools_base::text::join;
use segtools_grid::DataType;
use segtools_volume::write::ArraySpec;
use segtools_volume::write::ome::ImageKind;
use serde_json::Value;
use std::collections::BTreeSet;

/// A warning for each fault.
pub(super) fn faults(array: &ArraySpec, kind: &ImageKind) -> Vec<String> {
    let mut faults = Vec::new();
    if array.space != array.space.in_ome_order() {
        let names = join(array.space.axes().iter().map(|axis| &axis.name), ", ");
        faults
            .push(format!("it keeps the input's axes {names}, and time and channel must come first; pass --ome-axes"));
    }
    if kind.is_labels && (array.dtype == DataType::Bool || array.dtype.is_float()) {
        faults.push(format!("labels must be integers, and not {}; pass --dtype uint32", array.dtype));
    }
    if kind.is_labels && !are_notes_valid(&kind.label_notes) {
        faults.push(
            "the input's colors and properties are copied, and do not list the same labels once each, with an rgba of \
             four bytes; correct or remove them under the input's image-label"
                .to_owned(),
        );
    }
    faults.into_iter().map(|fault| format!("the output will not be valid OME-Zarr: {fault}")).collect()
}

fn are_notes_valid(notes: &[(String, Value)]) -> bool {
    let mut lists = Vec::new();
    for (name, entries) in notes.iter().filter(|(_, entries)| !entries.is_null()) {
        let Some(entries) = entries.as_array() else { return false };
        let label = |entry: &Value| entry["label-value"].as_number()?.as_i128();
        let Some(labels) = entries.iter().map(label).collect::<Option<BTreeSet<_>>>() else { return false };
        if name == "colors" && (labels.len() < entries.len() || !entries.iter().all(has_colour)) {
            return false;
        }
        lists.push(labels);
    }
    lists.windows(2).all(|pair| pair[0] == pair[1])
}

fn has_colour(entry: &Value) -> bool {
    let is_byte = |part: &Value| part.as_u64().is_some_and(|part| part < 256);
    entry["rgba"].as_array().is_some_and(|parts| parts.len() == 4 && parts.iter().all(is_byte))
}
