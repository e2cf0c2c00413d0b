//! The records of a plate's fields, as release 0.1.0 wrote them.
//!
//! After the stamp, one of `label` holds the number of objects, and one of `measure` the field's whole table.

use crate::job::Setup;
use crate::job::format_1::{began, is_older};
use crate::job::output::Output;
use crate::job::report::ImageReport;
use crate::sources::rebuild::to_json;
use crate::stages::blocks::BlockCounts;
use segtools_base::encoding::mix;
use segtools_base::{IoContext, Result};
use segtools_blockwise::StageFolder;
use segtools_grid::Space;
use segtools_system::files::{create_parents_below, write_whole};
use segtools_system::renaming::rename;
use segtools_table::write::{Format, TableEncoder, TableWriter};
use serde_json::{Value, json};
use std::path::Path;

/// Whether what follows a record's stamp is of that release. Later ones hold a report.
pub(super) fn is_result(stored: &Value) -> bool {
    !stored.is_object()
}

/// Moves the records to the folder that their stage has now. The marker's options have been compared by then.
pub(super) fn adopt_records(work: &Path, stage: &StageFolder) -> Result<()> {
    let earlier = StageFolder::named(work, stage.name())?;
    match earlier.filter(|earlier| earlier.spec().is_some_and(|spec| spec["plate"]["task"].is_object())) {
        Some(earlier) => rename(&earlier.0, &stage.0).cannot("write in", work),
        None => Ok(()),
    }
}

/// The stamp that a field's record would get now. It does not cover metadata, so that must be older than the folder.
pub(super) fn stamp(field: &Setup, work: &Path) -> Result<Option<u64>> {
    let mut stamp = 0;
    for volume in field.inputs.volumes.iter().map(|watched| watched.volume()) {
        if !is_older(volume, began(work)) {
            return Ok(None);
        }
        for frame in volume.space.whole_frames() {
            stamp = mix([stamp, volume.stamp(&frame)?]);
        }
    }
    // The labels are what `label` writes, and what `measure` reads.
    let labels = match field.outputs.iter().find(|output| !output.is_file()) {
        Some(written) => written.clone(),
        None => Output::image(&field.operand(0), false, &field.settings.access())?,
    };
    Ok(Some(mix([stamp, labels.stamp()?.unwrap_or(0)])))
}

/// Puts a table that a record holds where a field's table is looked for now.
pub(super) fn restore_table(stored: &Value, space: &Space, work: &Path, path: &Path) -> Result<()> {
    let Some(table) = segtools_table::format_1::read(stored, space) else { return Ok(()) };
    let encoder = TableEncoder::new(Format::of(path)?, &table)?;
    let mut bytes = Vec::new();
    let mut writer = TableWriter::new(&encoder, &mut bytes)?;
    writer.append(encoder.encode(&table)?)?;
    writer.finish()?;
    create_parents_below(work, path).cannot("create", path)?;
    write_whole(path, &bytes)
}

/// The report of `label` or `measure` that a record stands for, for a field in this space.
pub(super) fn report(stored: &Value, space: &Space) -> Value {
    let mut report = to_json(&ImageReport::new(space, 1, BlockCounts::default()));
    report["objects"] = stored.clone();
    if let Some(rows) = stored[0][0]["cells"].as_array() {
        report["objects"] = json!(rows.len());
        report["columns"] = json!([]);
        report["table"] = json!("");
    }
    report
}
