//! One run of a command: its checks, its work folder, and the publishing of its results.
//!
//! A command calls [`Session::begin`] once it has checked its options, runs stages on the engine, writing to
//! [`Session::staging`], and ends with [`Session::finish`].

pub(crate) mod guards;
mod output;

use crate::commands::cleanup;
use crate::input::{Input, Source};
use crate::options::{ClusterOptions, RunOptions, WorkOptions};
pub(crate) use output::{Output, Receipt};
use segtools_base::{ErrorKind, Result, bail, ensure, error, text};
use segtools_blockwise::{Engine, Marker, StageFolder, WorkFolder};
use segtools_grid::{Index, Space};
use segtools_volume::store::{Access, Node};
use segtools_volume::{Selection, Volume};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

/// The seconds that each stage took, by its name, and under `total` the whole run's. Later versions may add stages.
pub type Seconds = BTreeMap<String, f64>;

/// How many blocks a run had, and how many an earlier run had finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockCounts {
    /// The blocks that needed work. Those known to be background from the stored chunks alone are not counted.
    pub total: u64,
    /// Those that this run did.
    pub computed: u64,
    /// Those that an earlier run did.
    pub reused: u64,
}

impl BlockCounts {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            computed: self.computed + other.computed,
            reused: self.reused + other.reused,
        }
    }

    pub(crate) fn of(records: &segtools_blockwise::Records) -> Self {
        let total = records.count() as u64;
        Self { total, computed: total - records.reused, reused: records.reused }
    }
}

/// Serialises plans and reports, which hold nothing that JSON cannot.
pub(crate) fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

pub(crate) fn from_json<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|cause| {
        error!(Input, "the work folder's plan is damaged ({cause}); run the command that made it with --restart")
    })
}

/// What a command is about to do.
pub(crate) struct Request<'a> {
    /// The command and every option that changes the blocks' results, under the flags' names.
    pub job: Value,
    /// Every other option that changes the outputs.
    pub finishing: Value,
    pub outputs: &'a [Output],
    pub work: &'a WorkOptions,
}

/// What the marker holds while outputs are moved into place and the folder is deleted.
#[derive(Serialize, Deserialize)]
struct Publishing {
    request: String,
    report: Value,
    /// Each output's location, and the stamp by which to know it there.
    stamps: BTreeMap<String, Option<u64>>,
}

/// Whether a marker's note says that an earlier run of this request put there what is at `output`.
fn is_published(output: &Output, note: &Value, request: &str) -> Result<bool> {
    // A pyramid's request changes as its levels are added.
    let earlier = Publishing::deserialize(note).ok().filter(|earlier| earlier.request == request || output.is_level());
    let stamp = earlier.and_then(|earlier| *earlier.stamps.get(&output.location())?);
    Ok(stamp.is_some() && output.stamp()? == stamp)
}

pub(crate) struct Session {
    pub engine: Engine,
    pub access: Access,
    /// Everything that is read: images, and the arrays in them.
    pub inputs: Vec<Node>,
    reads_memory: bool,
    request: String,
    keep_work: bool,
    receipt: Option<Receipt>,
    /// Whether no later run could find the work folder.
    is_throwaway: bool,
    started: Instant,
}

impl Session {
    pub fn new(options: &RunOptions, cluster: &ClusterOptions) -> Result<Self> {
        Ok(Self {
            engine: cluster.engine(options)?,
            access: options.access(),
            inputs: Vec::new(),
            reads_memory: false,
            request: String::new(),
            keep_work: false,
            receipt: None,
            is_throwaway: false,
            started: Instant::now(),
        })
    }

    /// Opens an input, and protects it from being written over.
    pub fn open<'a>(&mut self, input: &'a Input, selection: &Selection) -> Result<(Volume<'a>, Source)> {
        let (volume, source) = input.open(selection, &self.access)?;
        self.reads_memory |= source.path.is_none();
        if let Some(image) = volume.image() {
            image.warnings.iter().for_each(|warning| self.engine.monitor.warn(warning));
            // Opening the array's path anew resolves a level that is a link.
            self.inputs.extend([image.root().clone(), Node::at(image.node.to_string().as_ref(), &self.access)?]);
        }
        Ok((volume, source))
    }

    /// Checks the outputs and the work folder, changing nothing if they are refused, and then claims the folder.
    ///
    /// Returns the report of an earlier run of the same request, if that was killed after publishing its outputs.
    pub fn begin<R: DeserializeOwned>(&mut self, request: Request) -> Result<Option<R>> {
        let Request { job, finishing, outputs, work: options } = request;
        let work = work_folder(options, outputs)?;
        if self.engine.cluster.is_some() {
            ensure!(!self.reads_memory, Usage, "workers cannot read an array in memory; save it as Zarr first");
            let is_shared = options.work.is_some() || outputs.iter().any(|output| output.node().is_some());
            ensure!(
                is_shared,
                Usage,
                "on a cluster, a table on stdout needs --work: a folder that the workers can reach"
            );
        }
        guards::check_places(&work, &self.inputs, outputs)?;
        WorkFolder::check_usable(&work)?;
        (self.keep_work, self.receipt) = (options.keep_work, options.receipt.clone());
        self.is_throwaway = options.work.is_none() && outputs.iter().all(|output| output.node().is_none());
        self.request = StageFolder::key(&json!([job, finishing, Vec::from_iter(outputs.iter().map(Output::location))]));

        let note = Marker::read(&work).ok().flatten().map(|marker| marker.publishing).unwrap_or_default();
        let mut all_published = !outputs.is_empty();
        for output in outputs {
            let is_published = is_published(output, &note, &self.request)?;
            output.check_free(is_published)?;
            all_published &= is_published;
        }

        // Nothing tells whether an array in memory is the one that an earlier run read.
        let restart = options.restart || self.reads_memory;
        let mut folder = WorkFolder::claim(&work, options.restart)?;
        if let Ok(earlier) = Publishing::deserialize(&note)
            && all_published
            && !restart
            && earlier.request == self.request
            && outputs.iter().all(|output| !output.overwrite)
            && let Ok(report) = R::deserialize(&earlier.report)
        {
            self.engine.folder = Some(folder);
            outputs.iter().try_for_each(Output::register)?;
            self.end()?;
            return Ok(Some(report));
        }
        let differences = differences(&folder.marker.job["options"], &job);
        if restart || !differences.is_empty() {
            ensure!(
                options.restart
                    || differences.is_empty()
                    || folder.marker.job.is_null()
                    || !StageFolder::any_records(&work)?,
                Refused,
                "{} holds a run with other options: {}. Use those to resume it, or pass --restart to discard it",
                work.display(),
                differences.join("; ")
            );
            if !folder.marker.job.is_null() || restart {
                cleanup::empty(&mut folder, &self.engine)?;
            }
            folder.marker.job = json!({"options": job});
            folder.save()?;
        }
        self.engine.folder = Some(folder);
        Ok(None)
    }

    /// The shape of the blocks: the work folder's if it has one, else the user's, else one from `choose`.
    pub fn block_shape(
        &mut self,
        options: &WorkOptions,
        space: &Space,
        choose: impl FnOnce(&Engine) -> Result<Index>,
    ) -> Result<Index> {
        let given = options.given_block_shape(space)?;
        let Some(folder) = &self.engine.folder else { return given.map_or_else(|| choose(&self.engine), Ok) };
        let fixed = Index::deserialize(&folder.marker.job["block_shape"]).ok();
        let fixed = fixed.filter(|fixed| crate::pipeline::blocks::check_shape(*fixed).is_ok());
        let has_results = StageFolder::any_records(folder.path())?;
        let shape = match (fixed.filter(|_| has_results), given) {
            (Some(fixed), Some(given)) if fixed != given => bail!(
                Refused,
                "{} holds a run with --block-shape {}. Use that to resume it, or pass --restart to discard it",
                folder.path().display(),
                text::join(&fixed[3 - space.ndim()..], ",")
            ),
            (Some(shape), _) | (_, Some(shape)) => shape,
            (None, None) => choose(&self.engine)?,
        };
        let engine = self.engine.detached();
        if let Some(folder) = self.engine.folder.as_mut().filter(|_| fixed != Some(shape)) {
            if fixed.is_some() {
                cleanup::empty(folder, &engine)?;
            }
            folder.marker.job["block_shape"] = json!(shape);
            folder.save()?;
        }
        Ok(shape)
    }

    /// Keeps something in the work folder's marker for a later command.
    pub fn note(&mut self, name: &str, value: Value) -> Result<()> {
        let Some(folder) = self.engine.folder.as_mut().filter(|folder| folder.marker.job[name] != value) else {
            return Ok(());
        };
        folder.marker.job[name] = value;
        folder.save()
    }

    /// The work folder's path. Fails for a run without one.
    pub fn work(&self) -> Result<PathBuf> {
        self.engine.work().map(PathBuf::from).ok_or_else(|| error!(Usage, "this needs a work folder; write to a path"))
    }

    /// Where an output is written until it is complete. What was staged for it under another key is discarded.
    pub fn staging(&mut self, output: &Output, key: &str) -> Result<Node> {
        let engine = self.engine.detached();
        let folder =
            self.engine.folder.as_mut().ok_or_else(|| error!(Usage, "writing an output needs a work folder"))?;
        let is_own = is_published(output, &folder.marker.publishing, &self.request)?;
        output.staging(folder, key, is_own, &engine)
    }

    /// A folder for a temporary array. What was made for the name under another key is discarded.
    pub fn temporary(&self, name: &str, key: &str) -> Result<Node> {
        output::keyed_folder(&self.work()?, name, &format!("{key}.zarr"), &self.engine)
    }

    /// The seconds so far.
    pub fn seconds(&self) -> Seconds {
        let total = ("total".to_owned(), self.started.elapsed().as_secs_f64());
        self.engine.monitor.seconds().into_iter().chain([total]).collect()
    }

    /// Moves complete outputs into place, and deletes the work folder. `report` is kept until that is done.
    pub fn finish(&mut self, staged: &[(&Output, Node)], report: &impl Serialize) -> Result<()> {
        self.publish(staged, report)?;
        self.end()
    }

    /// Moves complete outputs into place.
    pub fn publish(&mut self, staged: &[(&Output, Node)], report: &impl Serialize) -> Result<()> {
        self.engine.monitor.check()?;
        if let Some(folder) = &mut self.engine.folder {
            let stamps = staged.iter().map(|(output, staged)| Ok((output.location(), output.stamp_at(staged)?)));
            let stamps: BTreeMap<_, _> = stamps.collect::<Result<_>>()?;
            for (output, staged) in staged {
                output.make_way(staged, is_published(output, &folder.marker.publishing, &self.request)?)?;
            }
            if let Some((receipt, &stamp)) = self.receipt.as_ref().zip(stamps.values().next()) {
                receipt.write(stamp)?;
            }
            folder.marker.publishing =
                to_json(&Publishing { request: self.request.clone(), report: to_json(report), stamps });
            folder.save()?;
            staged.iter().try_for_each(|(output, staged)| output.publish(staged))?;
            if let Some(group) = staged.iter().find_map(|(output, _)| output.hidden_by()) {
                let remedy = "run zarr.consolidate_metadata on it";
                self.engine.monitor.warn(format!("the consolidated metadata of {group} is out of date now; {remedy}"));
            }
        }
        Ok(())
    }

    /// Deletes the work folder. The results are safe by now, so a failure to do so is only a warning.
    pub fn end(&mut self) -> Result<()> {
        let Some(work) = self.engine.work().map(PathBuf::from) else { return Ok(()) };
        let cleaned = match self.keep_work {
            true => cleanup::drop_staging(&mut self.engine),
            false => cleanup::delete_work_folder(&mut self.engine).map(drop),
        };
        match cleaned {
            Err(cause) if cause.kind() != ErrorKind::Interrupted => {
                let work = work.display();
                self.engine
                    .monitor
                    .warn(format!("the result is complete, but {work} is left ({cause}); run segtools cleanup on it"));
                Ok(())
            }
            other => other,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_throwaway {
            self.engine.monitor = segtools_blockwise::Monitor::new(None);
            let _ = cleanup::delete_work_folder(&mut self.engine);
        }
    }
}

/// Where the work folder of a run is.
pub(crate) fn work_folder(options: &WorkOptions, outputs: &[Output]) -> Result<PathBuf> {
    match (&options.work, outputs.first()) {
        (Some(work), _) => guards::work_path(work),
        (None, Some(output)) => output.default_work(),
        (None, None) => bail!(Usage, "there is no output to put a work folder beside; pass --work"),
    }
}

/// How the options of two jobs differ, in the terms of the command line.
fn differences(earlier: &Value, now: &Value) -> Vec<String> {
    let describe = |value: &Value| if value.is_null() { "not given".to_owned() } else { value.to_string() };
    let options = now.as_object().into_iter().flatten();
    let changed = options.filter(|(name, value)| earlier[name] != **value);
    let differences = changed.map(|(name, value)| match name.as_str() {
        "metadata" => "the input's metadata has changed".to_owned(),
        "command" | "input" => format!("the {name} was {}, and is now {}", describe(&earlier[name]), describe(value)),
        _ => format!("--{} was {}, and is now {}", name.replace('_', "-"), describe(&earlier[name]), describe(value)),
    });
    differences.take(if earlier["command"] == now["command"] { usize::MAX } else { 1 }).collect()
}

/// Describes a job on a volume. `options` is an object of whatever else changes the blocks' results.
pub(crate) fn describe_job(command: &str, source: &Source, volume: &Volume, options: &[Value]) -> Value {
    let metadata = StageFolder::key(&json!([volume.layout, volume.uncropped.lens()]));
    let mut job = json!({"command": command, "input": source.path});
    for object in [to_json(&source.selection)].iter().chain(options).filter_map(Value::as_object) {
        object.iter().for_each(|(name, value)| job[name] = value.clone());
    }
    job["metadata"] = metadata.into();
    job
}
