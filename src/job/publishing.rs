//! Ending a job: moving its outputs into place, and deleting its work folder.

use super::command::Finished;
use super::output::Output;
use super::report::OperationReport;
use super::{Job, removal};
use crate::sources::rebuild::{from_json, to_json};
use crate::stages::blocks::{self, BlockCounts};
use segtools_base::{ErrorKind, Result};
use segtools_blockwise::Monitor;
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What the marker holds while outputs are moved into place and the folder is deleted.
#[derive(Serialize, Deserialize)]
pub(super) struct Publishing {
    pub request: String,
    /// Null unless the run was complete.
    report: Value,
    /// Each output's location, and the stamp by which to know it there.
    pub stamps: BTreeMap<String, Option<u64>>,
    /// The stamp of all inputs, from before they were read.
    #[serde(default, deserialize_with = "present")]
    pub inputs: Option<Option<u64>>,
}

/// Tells a field that is null from one that is missing.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<u64>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// A complete output that is not in its place yet.
pub(super) struct Staged {
    pub output: Output,
    pub node: Node,
}

/// Replaces a field of a report, if it has that.
pub(super) fn set_field(report: &mut Value, name: &str, value: &impl Serialize) {
    if let Some(field) = report.get_mut(name) {
        *field = to_json(value);
    }
}

impl Job<'_> {
    /// The stamp of all inputs, if a rerun could have a use for it.
    pub(super) fn stamp_inputs(&self) -> Result<Option<u64>> {
        let is_too_slow = blocks::are_too_many_for_driver(self.inputs.most_files(), &self.engine);
        if self.outputs.iter().all(|output| output.node().is_none() || output.is_level()) || is_too_slow {
            return Ok(None);
        }
        let inputs = &self.inputs;
        blocks::listing(inputs.any_slow(), &self.engine, || Ok(inputs.stamp()))
    }

    /// Whether the inputs have changed since they had a stamp. If so, what is staged may be a mixture, and is given up.
    pub(super) fn withdraw_if_outdated(&mut self, inputs_stamp: Option<u64>) -> Result<bool> {
        let Some(stamp) = inputs_stamp else { return Ok(false) };
        let inputs = &self.inputs;
        let has_changed = blocks::listing(inputs.any_slow(), &self.engine, || Ok(inputs.have_changed_since(stamp)))?;
        if has_changed {
            self.staged.drain(..).try_for_each(|Staged { output, node }| output.withdraw(&node))?;
        }
        Ok(has_changed)
    }

    /// Whether an earlier run of this request was killed after it had published all its outputs.
    pub(super) fn was_published(&self) -> Result<bool> {
        let is_complete = self.request.earlier.as_ref().is_some_and(|earlier| !earlier.report.is_null());
        let is_all_stored = self.destination.is_stored() && !self.settings.overwrite && !self.settings.work.restart;
        if !(self.request.is_repeated && is_complete && is_all_stored) {
            return Ok(false);
        }
        self.outputs.iter().try_fold(true, |all, output| Ok(all && self.request.owns(output)?))
    }

    /// Ends such a run, unless the inputs have changed since it read them.
    pub(super) fn finish_published<R: OperationReport>(
        &mut self,
        inputs_stamp: Option<u64>,
    ) -> Result<Option<Finished<R>>> {
        let Some(earlier) = self.request.earlier.as_ref().filter(|earlier| earlier.inputs == Some(inputs_stamp)) else {
            return Ok(None);
        };
        if inputs_stamp.is_none() || !self.was_published()? || R::deserialize(&earlier.report).is_err() {
            return Ok(None);
        }
        let mut report = earlier.report.clone();
        let total = BlockCounts::deserialize(&report["blocks"]).unwrap_or_default().total;
        set_field(&mut report, "blocks", &BlockCounts { total, computed: 0, reused: total });
        for output in self.outputs.clone() {
            // The killed run may have left its claim.
            output.take_claim(self.folder()?)?;
            output.register(true)?;
        }
        self.end(report).map(Some)
    }

    /// Moves the staged outputs into place, and deletes the work folder.
    pub(super) fn finish<R: OperationReport>(mut self, report: R, inputs_stamp: Option<u64>) -> Result<Finished<R>> {
        let mut report = to_json(&report);
        for output in self.outputs.iter().filter(|output| !output.is_level()) {
            let is_table = output.is_file() && !output.is_tiff();
            set_field(&mut report, if is_table { "table" } else { "output" }, &output.location());
        }
        if !self.staged.is_empty() || !self.placed.is_empty() {
            self.publish(&report, inputs_stamp)?;
        }
        self.end(report)
    }

    /// Moves an output into place now, for a later stage to read.
    pub(super) fn publish_early(&mut self, staged: Staged) -> Result<()> {
        self.staged.push(staged);
        if self.dry_run.is_some() { Ok(()) } else { self.publish(&Value::Null, None) }
    }

    fn publish(&mut self, report: &Value, inputs_stamp: Option<u64>) -> Result<()> {
        self.engine.monitor.check()?;
        let staged = std::mem::take(&mut self.staged);
        let mut stamps = BTreeMap::new();
        // Levels are published one by one, and the earlier ones stay this run's own.
        if staged.iter().any(|staged| staged.output.is_level()) {
            stamps =
                Publishing::deserialize(&self.folder()?.marker.publishing).map(|note| note.stamps).unwrap_or_default();
        }
        stamps.extend(self.placed.clone());
        for Staged { output, node } in &staged {
            let stamp = output.stamp_at(node)?;
            stamps.insert(output.location(), stamp);
            output.make_way(node, self.request.owns(output)?)?;
            if let Some(field) = self.settings.field.as_ref().filter(|_| !output.is_file()) {
                field.receipt.write(stamp)?;
            }
        }
        let note = Publishing {
            request: self.request.key.clone(),
            report: report.clone(),
            stamps,
            inputs: Some(inputs_stamp),
        };
        let folder = self.folder()?;
        folder.marker.publishing = to_json(&note);
        folder.save()?;
        for Staged { output, node } in &staged {
            output.publish(node, self.request.earlier.is_some())?;
        }
        if let Some(group) = staged.iter().find_map(|staged| staged.output.hidden_by()) {
            self.warn(format!(
                "the consolidated metadata of {group} is out of date now; run zarr.consolidate_metadata on it"
            ));
        }
        Ok(())
    }

    fn end<R: OperationReport>(&mut self, mut report: Value) -> Result<Finished<R>> {
        let work = self.engine.work().map(PathBuf::from);
        let kept = work.as_ref().filter(|_| self.keeps_work());
        set_field(&mut report, "work", &kept.map(|work| work.display().to_string()));
        self.close_inputs();
        let cleaned = match kept {
            Some(_) => removal::drop_staging(&mut self.engine, self.settings.field.is_none()),
            None => removal::delete_work_folder(&mut self.engine),
        };
        match (cleaned, work) {
            // The results are safe by now, so this is only a warning.
            (Err(cause), Some(work)) if cause.kind() != ErrorKind::Interrupted => {
                let work = work.display();
                self.warn(format!("the result is complete, but {work} is left ({cause}); run segtools cleanup on it"));
            }
            (cleaned, _) => cleaned?,
        }
        set_field(&mut report, "seconds", &self.seconds());
        Ok(Finished { report: from_json(&report)?, array: self.array.take() })
    }

    /// An input may have a temporary file open in the work folder, which on a share would keep that from being deleted.
    fn close_inputs(&mut self) {
        self.inputs.volumes.clear();
    }

    fn keeps_work(&self) -> bool {
        self.settings.work.keep_work && !self.is_throwaway()
    }

    /// Whether no later run could find the work folder.
    fn is_throwaway(&self) -> bool {
        self.settings.work.work.is_none() && self.outputs.iter().all(|output| output.node().is_none())
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if self.dry_run.is_some() {
            self.engine.cluster = None;
        }
        if self.is_throwaway() || self.dry_run.is_some() {
            // The observer may have cancelled the run, but must not cancel this.
            self.engine.monitor = Monitor::new(None);
            self.close_inputs();
            let _ = removal::delete_work_folder(&mut self.engine);
        }
    }
}
