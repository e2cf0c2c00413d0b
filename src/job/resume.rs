//! Beginning a job: claiming its work folder, and deciding which of an earlier run's work still holds.

use super::block_shape::has_done_blocks;
use super::fingerprint::{Fingerprint, Inputs};
use super::output::Output;
use super::publishing::Publishing;
use super::{Job, Setup, format_1, guards, removal};
use crate::sources::rebuild::to_json;
use segtools_base::{Result, ensure};
use segtools_blockwise::cleanup::remove_tree;
use segtools_blockwise::{Engine, Lease, Marker, StageFolder, WorkFolder};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::path::Path;

/// Where the marker's job keeps the inputs' fingerprints.
const FINGERPRINTS: &str = "fingerprints";

/// What tells a run from others, and what an earlier one left of it.
#[derive(Default)]
pub(super) struct Request {
    /// A key of the command, its inputs, all its options and its outputs.
    pub key: String,
    /// The marker's note of a run that had begun to publish.
    pub earlier: Option<Publishing>,
    /// Whether that run was of this request.
    pub is_repeated: bool,
}

impl Request {
    /// Whether an earlier run of this request put there what is at `output`.
    pub fn owns(&self, output: &Output) -> Result<bool> {
        // A pyramid's request changes as its levels are added.
        let earlier = self.earlier.as_ref().filter(|_| self.is_repeated || output.is_level());
        let stamp = earlier.and_then(|earlier| *earlier.stamps.get(&output.location())?);
        Ok(stamp.is_some() && output.stamp()? == stamp)
    }
}

impl<'a> Setup<'a> {
    /// Checks the outputs and the work folder, changing nothing if they are refused, and then claims the folder.
    /// `options` is a checksum of all the operation's options.
    pub(super) fn begin(self, options: u64) -> Result<Job<'a>> {
        let is_stored = self.outputs.iter().any(|output| output.node().is_some());
        if self.settings.work.keep_work && self.settings.work.work.is_none() && !is_stored {
            self.warn(
                "--keep-work has no effect, since a result that is not stored leaves no work folder; pass --work",
            );
        }
        let Some(work) = self.work_folder()? else { return Ok(Job::new(self, Request::default())) };
        let request = self.check_places(&work, options)?;
        self.claim(&work, request)
    }

    pub(super) fn check_places(&self, work: &Path, options: u64) -> Result<Request> {
        if self.engine.cluster.is_some() {
            ensure!(
                !self.inputs.any_in_memory(),
                Usage,
                "workers cannot read an array in memory; save it as Zarr first"
            );
            let is_shared =
                self.settings.work.work.is_some() || self.outputs.first().is_none_or(|first| first.node().is_some());
            ensure!(
                is_shared,
                Usage,
                "on a cluster, a table on stdout needs --work: a folder that the workers can reach"
            );
        }
        guards::check_places(work, &self.inputs.protected, &self.outputs)?;
        WorkFolder::check_usable(work)?;
        if !self.settings.is_dry_run {
            WorkFolder::restore_marker(work)?;
        }
        let locations = Vec::from_iter(self.outputs.iter().map(Output::location));
        let key = StageFolder::key(&json!([self.command, self.block_options.get("input"), options, locations]));
        let mut request = Request { key, ..Request::default() };
        if let Ok(Some(marker)) = Marker::read(work)
            && let Ok(earlier) = Publishing::deserialize(&marker.publishing)
        {
            request.is_repeated = match format_1::is_unkeyed(&earlier) {
                true => differences(&marker.job["options"], &self.block_options).is_empty(),
                false => earlier.request == request.key,
            };
            request.earlier = Some(earlier);
        }
        for output in &self.outputs {
            output.check_free(request.owns(output)?)?;
        }
        Ok(request)
    }

    /// Fails where claiming and resuming a work folder would, and changes nothing.
    pub(super) fn check_resumable(&self, work: &Path) -> Result<()> {
        Lease::check_free(work)?;
        if self.settings.work.restart {
            return Ok(());
        }
        Marker::read(work)?.map_or(Ok(()), |marker| check_same_run(work, &marker, &self.block_options))
    }

    pub(super) fn claim(mut self, work: &Path, request: Request) -> Result<Job<'a>> {
        self.engine.folder = Some(WorkFolder::claim(work, self.settings.work.restart)?);
        Ok(Job::new(self, request))
    }
}

impl Job<'_> {
    /// Discards what no longer holds of an earlier run's work, and describes this run in the marker.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.resume_or_discard(removal::empty)
    }

    /// The same, given how to discard a whole run.
    pub(super) fn resume_or_discard(&mut self, discard: fn(&mut WorkFolder, &Engine) -> Result<()>) -> Result<()> {
        let engine = self.engine.detached();
        let Some(folder) = &mut self.engine.folder else { return Ok(()) };
        let before = to_json(&folder.marker);
        let differences = differences(&folder.marker.job["options"], &self.block_options);
        let is_new = folder.marker.job.is_null();
        let restart = self.settings.work.restart;
        if !restart {
            check_same_run(folder.path(), &folder.marker, &self.block_options)?;
        }
        if restart || !differences.is_empty() {
            if restart || !is_new {
                discard(folder, &engine)?;
            }
            folder.marker.job = json!({"options": self.block_options});
        }
        for path in update_fingerprints(&self.inputs, folder) {
            if discard_stages_with(folder.path(), &path.as_str().into())? {
                engine.monitor.warn(format!("the metadata of {path} has changed, so the work that read it is redone"));
            }
        }
        self.notes.iter().for_each(|(name, value)| folder.marker.job[name] = value.clone());
        // The work goes on, so an earlier result no longer speaks for it.
        if let Some(note) = folder.marker.publishing.as_object_mut() {
            note.insert("report".to_owned(), Value::Null);
        }
        if to_json(&folder.marker) == before { Ok(()) } else { folder.save() }
    }
}

/// Fails if a work folder holds blocks that were done with other options.
fn check_same_run(work: &Path, marker: &Marker, options: &Map<String, Value>) -> Result<()> {
    let differences = differences(&marker.job["options"], options);
    ensure!(
        differences.is_empty() || marker.job.is_null() || !has_done_blocks(Some(work))?,
        Refused,
        "{} holds a run that differs from this one: {}. Undo that to resume it, or pass --restart to discard it",
        work.display(),
        differences.join("; ")
    );
    Ok(())
}

/// Puts the inputs' fingerprints in the marker, without saving it. Returns the paths of those that have changed.
fn update_fingerprints(inputs: &Inputs, folder: &mut WorkFolder) -> Vec<String> {
    let mut known = Vec::<Fingerprint>::deserialize(&folder.marker.job[FINGERPRINTS]).unwrap_or_default();
    let mut changed = Vec::new();
    for watched in &inputs.volumes {
        let Some(now) = watched.fingerprint() else { continue };
        let is_changed = match known.extract_if(.., |earlier| earlier.is_of_same_array(&now)).next() {
            Some(earlier) => earlier != now,
            None => format_1::may_have_changed(watched, folder),
        };
        changed.extend(is_changed.then(|| now.path.clone()));
        known.push(now);
    }
    folder.marker.job[FINGERPRINTS] = to_json(&known);
    changed
}

/// Deletes the stages whose specs hold a value. Returns whether there were any.
fn discard_stages_with(work: &Path, value: &Value) -> Result<bool> {
    let mut any = false;
    for stage in StageFolder::all(work)? {
        if stage.spec().is_some_and(|spec| holds(&spec, value)) {
            remove_tree(&stage.0)?;
            any = true;
        }
    }
    Ok(any)
}

fn holds(spec: &Value, value: &Value) -> bool {
    match spec {
        Value::Array(items) => items.iter().any(|item| holds(item, value)),
        Value::Object(fields) => fields.values().any(|field| holds(field, value)),
        other => other == value,
    }
}

/// How the options of two jobs differ, in the terms of the command line.
fn differences(earlier: &Value, now: &Map<String, Value>) -> Vec<String> {
    let describe = |value: &Value| if value.is_null() { "not given".to_owned() } else { value.to_string() };
    let is_changed = |&(name, value): &(&String, &Value)| match earlier.get(name) {
        Some(earlier) => earlier != value,
        None => !format_1::may_be_missing(name, value),
    };
    let differences = now.iter().filter(is_changed).map(|(name, value)| {
        let change = format!("was {}, and is now {}", describe(&earlier[name]), describe(value));
        match name.as_str() {
            "metadata" => "the input's metadata has changed".to_owned(),
            "command" | "input" | "truth" => format!("the {name} {change}"),
            "second" => format!("the second volume {change}"),
            "condition" => format!("--where {change}"),
            _ => format!("--{} {change}", name.replace('_', "-")),
        }
    });
    let is_same_command = now.get("command") == earlier.get("command");
    differences.take(if is_same_command { usize::MAX } else { 1 }).collect()
}
