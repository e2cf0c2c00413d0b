//! The stage whose tasks are a plate's fields. Each runs a whole command.

use crate::input::{Input, Source};
use crate::options::RunOptions;
use crate::session::{Output, Receipt, to_json};
use crate::{Label, Measure, Observer};
use segtools_base::encoding::{Put, damaged, mix};
use segtools_base::{IoContext, Result};
use segtools_blockwise::{Monitor, Needs, Record, Stage, WorkFolder, Worker};
use segtools_system::files::create_parents_below;
use segtools_volume::Selection;
use segtools_volume::image::plate::{Field, fields};
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What a field needs at least. One that needs more is done alone.
const FIELD_BYTES: u64 = 96 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Task {
    Label(Box<Label>),
    Measure(Box<Measure>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlateSpec {
    pub(super) plate: Source,
    pub(super) labels_name: String,
    pub(super) task: Task,
}

pub(crate) struct PlateStage<'a> {
    spec: &'a PlateSpec,
    plate: Node,
    fields: Vec<Field>,
    work: PathBuf,
    threads: usize,
    monitor: Monitor,
}

/// Passes on a field's warnings and the run's cancellation, but not the field's stages.
struct Within(Monitor, String);

impl Observer for Within {
    fn warning(&self, message: &str) {
        self.0.warn(format!("{}: {message}", self.1));
    }

    fn is_cancelled(&self) -> bool {
        self.0.check().is_err()
    }
}

/// Names the labels that a field's task may replace: its own, or those that `--overwrite` gave up.
pub(super) fn receipt(work: &Path, task: u64) -> Receipt {
    Receipt(work.join(format!("field-{task}.stamp")))
}

impl<'a> PlateStage<'a> {
    pub fn open(spec: &'a PlateSpec, work: &Path, threads: usize, monitor: &Monitor) -> Result<Self> {
        let plate = Node::at(spec.plate.path.as_deref().unwrap_or_default().as_ref(), &spec.plate.access)?;
        let fields = fields(&plate)?;
        Ok(Self {
            spec,
            threads: threads.div_ceil(fields.len()),
            plate,
            fields,
            work: work.to_owned(),
            monitor: monitor.clone(),
        })
    }

    fn labels(&self, field: &Field) -> Node {
        self.plate.child(&field.path()).child("labels").child(&self.spec.labels_name)
    }

    fn output(&self, field: &Field) -> Result<Output> {
        Output::image(self.labels(field).to_string().as_ref(), false, &self.spec.plate.access)
    }

    /// The field's part of the intensity plate.
    pub(super) fn intensity(measure: &Measure, field: &Field) -> Option<Input<'static>> {
        measure.measuring.intensity.as_ref()?.path().map(|plate| plate.join(field.path()).into())
    }

    /// Changes when any chunk that the field's task reads does.
    fn input_stamp(&self, field: &Field) -> Result<u64> {
        let (first, selection, others) = match &self.spec.task {
            Task::Label(label) => (
                self.plate.child(&field.path()),
                label.select.selection(),
                [&label.mask[..], &label.exclude_mask].concat(),
            ),
            Task::Measure(measure) => {
                (self.labels(field), measure.select.selection(), Vec::from_iter(Self::intensity(measure, field)))
            }
        };
        let others = others.into_iter().map(|input| (input, Selection::default()));
        let mut stamp = 0;
        for (input, selection) in [(Input::from(first.to_string()), selection)].into_iter().chain(others) {
            let volume = input.open(&selection, &self.spec.plate.access)?.0;
            for frame in volume.space.whole_frames() {
                stamp = mix([stamp, volume.stamp(&frame)?]);
            }
        }
        Ok(stamp)
    }

    /// Adds what changes when the field's labels are written again.
    fn stamp(&self, field: &Field, input_stamp: u64) -> Result<u64> {
        Ok(mix([input_stamp, self.output(field)?.stamp()?.unwrap_or(0)]))
    }

    /// A field's own work folder, once a twin of its task has ended or a killed one's lease has lapsed.
    fn field_work(&self, task: u64) -> Result<PathBuf> {
        let work = self.work.join(format!("fields/{task}"));
        create_parents_below(&self.work, &work).cannot("create", &work)?;
        while WorkFolder::holder(&work)?.is_some() {
            self.monitor.check()?;
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(work)
    }

    fn run(&self, task: u64, field: &Field, memory: u64) -> Result<Value> {
        let (image, labels) = (self.plate.child(&field.path()).to_string(), self.labels(field).to_string());
        let (observer, anonymous) =
            (Arc::new(Within(self.monitor.clone(), field.path())), self.spec.plate.access.anonymous);
        let run = RunOptions {
            threads: Some(self.threads),
            memory: Some(memory.into()),
            anonymous,
            observer: Some(observer),
        };
        match self.spec.task.clone() {
            Task::Label(mut label) => {
                (label.run, label.work.work) = (run, Some(self.field_work(task)?));
                label.output.overwrite = receipt(&self.work, task).names(&self.output(field)?)?;
                label.work.receipt = Some(receipt(&self.work, task));
                Ok(json!(label.run(image, labels)?.objects))
            }
            Task::Measure(mut measure) => {
                (measure.run, measure.measuring.intensity) = (run, Self::intensity(&measure, field));
                Ok(to_json(&measure.to_table(labels)?.into_parts()))
            }
        }
    }
}

impl Stage for PlateStage<'_> {
    fn needs(&self) -> Needs {
        Needs { per_task: FIELD_BYTES, ..Needs::default() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        Ok(Box::new(move |task, outcome| {
            let field = self.fields.get(task as usize).ok_or_else(damaged)?;
            // Taken before reading, so that a change during the read shows later.
            let input_stamp = self.input_stamp(field)?;
            let result = self.run(task, field, memory)?;
            outcome.record.fixed(self.stamp(field, input_stamp)?);
            outcome.record.extend(result.to_string().bytes());
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let field = self.fields.get(record.task() as usize);
        let stamp = field.map(|field| self.stamp(field, self.input_stamp(field)?)).transpose()?;
        Ok(stamp.is_some() && record.header().ok().map(|[recorded]| recorded) == stamp)
    }
}

pub(super) fn result<T: serde::de::DeserializeOwned>(record: Record) -> Result<T> {
    let mut bytes = Vec::new();
    record.read(8..record.size(), &mut bytes)?;
    serde_json::from_slice(&bytes).map_err(|_| damaged())
}
