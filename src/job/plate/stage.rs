//! The stage whose tasks are a plate's fields. Each runs the whole operation.
//!
//! A record is a stamp of the field's inputs and outputs, and then its report as JSON, with its warnings.

use super::format_1;
use super::spec::{Creation, FieldRun, PlateCommand, PlateSpec};
use super::warnings::{self, FieldObserver, FieldWarnings};
use crate::input::NO_ARRAYS;
use crate::job::command::{Call, Destination, Product};
use crate::job::dry_run::{self, DryRunReport};
use crate::job::output::{Output, Receipt};
use crate::job::settings::Settings;
use crate::job::{Operation, Setup};
use crate::sources::rebuild::{Named, Part, Rebuilder, from_json, to_json};
use crate::stages::blocks::looking_pool;
use rayon::prelude::*;
use segtools_base::encoding::{Put, damaged, mix};
use segtools_base::{IoContext, Result};
use segtools_blockwise::{Engine, Monitor, Needs, Record, Records, Resources, Stage, StageFolder, WorkFolder, Worker};
use segtools_grid::Space;
use segtools_system::files::create_parents_below;
use segtools_volume::acquisition::Acquisition;
use segtools_volume::image::plate::{Field, fields};
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What a field needs at least. One that needs more is done alone.
const FIELD_BYTES: u64 = 40 << 20;
/// The stamp of a field whose inputs have none, and which is therefore never reused.
const UNKNOWN: u64 = 0;

#[derive(Serialize, Deserialize)]
struct FieldsSpec {
    plate: PlateSpec,
    options: Value,
}

/// Names the labels that a field's task may replace: its own, or those that `--overwrite` gave up.
pub(super) fn receipt(work: &Path, task: u64) -> Receipt {
    Receipt(work.join(format!("field-{task}.stamp")))
}

pub(super) fn table_path(work: &Path, task: u64) -> PathBuf {
    work.join(format!("fields/{task}.parquet"))
}

/// Whether an operation adds to its input, as `pyramid` does.
pub(super) fn works_in_place<O: Operation>() -> bool {
    O::SIGNATURE.product == Product::Nothing
}

fn part_name<O: Operation>() -> String {
    format!("{} on a plate", O::SIGNATURE.name)
}

fn stage_name<O: Operation>() -> &'static str {
    if O::SIGNATURE.product == Product::Table { "measure" } else { "fields" }
}

pub(in crate::job) fn part<O: Operation>() -> Part {
    Part::stage(&part_name::<O>(), work::<O>)
}

fn work<O: Operation>(spec: FieldsSpec, Rebuilder { assignment, .. }: &Rebuilder) -> Result<()> {
    let operation: O = from_json(&spec.options)?;
    let plate = Plate::open(&operation, spec.plate, assignment.resources, &assignment.monitor)?;
    assignment.run(stage_name::<O>(), &FieldsStage { plate: &plate, work: &assignment.work })
}

/// An operation, and the plate that it runs on.
pub(super) struct Plate<'a, O> {
    pub operation: &'a O,
    pub spec: PlateSpec,
    pub node: Node,
    pub fields: Vec<Field>,
    pub warnings: Arc<FieldWarnings>,
    /// While this is held, the fields share one reading of the instrument's records.
    _acquisition: Option<Arc<Acquisition>>,
    /// What the process that runs the fields may use.
    resources: Resources,
    monitor: Monitor,
}

impl<'a, O: Operation> Plate<'a, O> {
    pub fn open(operation: &'a O, spec: PlateSpec, resources: Resources, monitor: &Monitor) -> Result<Self> {
        let node = Node::at(spec.plate.as_ref(), &spec.access)?;
        let pool = looking_pool(node.is_slow(), resources)?;
        let acquisition = if spec.creation.is_some() { pool.install(|| Acquisition::shared_at(&node))? } else { None };
        let fields = match acquisition.as_ref().zip(spec.creation.as_ref()) {
            Some((acquisition, creation)) => acquisition.images(creation.is_mosaic),
            None => pool.install(|| fields(&node, &|warning| monitor.warn(warning)))?,
        };
        let warnings = FieldWarnings::new(monitor);
        Ok(Self {
            operation,
            fields,
            warnings,
            node,
            spec,
            _acquisition: acquisition,
            resources,
            monitor: monitor.clone(),
        })
    }

    /// A field's labels of a name, or else its image.
    fn path(&self, field: &Field, name: Option<&String>) -> PathBuf {
        let image = self.node.child(&field.path());
        name.map_or(image.clone(), |name| image.child("labels").child(name)).to_string().into()
    }

    fn input_path(&self, field: &Field) -> PathBuf {
        match &self.spec.creation {
            Some(Creation { is_mosaic: true, .. }) => self.node.child(&field.well).to_string().into(),
            _ => self.path(field, self.spec.labels_name.as_ref()),
        }
    }

    /// Where a field's image goes, if the operation writes one.
    fn image_path(&self, field: &Field) -> Option<PathBuf> {
        match &self.spec.creation {
            Some(creation) => Some(Path::new(&creation.target).join(field.path())),
            None => self.spec.out_name.as_ref().map(|name| self.path(field, Some(name))),
        }
    }

    fn output(&self, field: &Field) -> Result<Option<Output>> {
        self.image_path(field).map(|path| Output::image(&path, false, &self.spec.access)).transpose()
    }

    /// Every field's image, if the operation writes one.
    pub fn outputs(&self) -> Result<Vec<Output>> {
        let outputs = self.map_tasks(|task| self.output(&self.fields[task]))?;
        Ok(outputs.into_iter().flatten().collect())
    }

    /// Looks at something of each field, by its place. That is mostly waiting, so it is done for several at a time.
    pub fn map_tasks<T: Send>(&self, look: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let look = |task| self.monitor.check().and_then(|()| look(task));
        let pool = looking_pool(self.node.is_slow(), self.resources)?;
        pool.install(|| (0..self.fields.len()).into_par_iter().with_max_len(1).map(look).collect())
    }

    fn command(&self) -> PlateCommand {
        let PlateSpec { plate, others, labels_name, out_name, creation, .. } = self.spec.clone();
        let mut operands = Vec::from_iter([plate.into()].into_iter().chain(others.into_iter().map(|other| other.0)));
        operands.extend(creation.map(|creation| creation.location.into()));
        // No field knows where the plate's table goes, and no field's image depends on that.
        operands.extend((O::SIGNATURE.product == Product::Table).then(|| "-".into()));
        PlateCommand { operands, labels_name, out_name }
    }

    /// A trial of the operation on one field.
    fn call(&self, task: u64, work: &Path) -> Result<Call<'static>> {
        let field = self.fields.get(task as usize).ok_or_else(damaged)?;
        let mut settings = Settings::of(self.operation);
        settings.run.anonymous = self.spec.access.anonymous;
        settings.work.work = Some(work.join(format!("fields/{task}")));
        // Only a field's marker knows what was added to it in place. If the field is run again, that is redone.
        settings.work.keep_work = works_in_place::<O>();
        settings.work.restart = works_in_place::<O>();
        settings.field = Some(FieldRun {
            field: field.clone(),
            resources: self.resources,
            monitor: Monitor::new(None),
            table: table_path(work, task),
            image: self.image_path(field),
            receipt: receipt(work, task),
            is_trial: true,
            plate_command: self.command(),
        });
        let destination = match O::SIGNATURE.product {
            Product::Table => Destination::Path(table_path(work, task)),
            Product::Image => Destination::Path(self.image_path(field).ok_or_else(damaged)?),
            Product::Picture | Product::Report | Product::Nothing => Destination::Unnamed,
        };
        let first = self.input_path(field);
        let inputs = [first].into_iter().chain(self.spec.others.iter().map(|other| other.0.clone())).collect();
        Ok(Call { inputs, arrays: &NO_ARRAYS, destination, settings })
    }

    /// Plans a field without running it, and looks at the plan.
    pub fn try_field<T>(&self, task: u64, work: &Path, look: impl FnOnce(&Setup) -> Result<T>) -> Result<T> {
        let mut setup = Setup::new(O::SIGNATURE.name, self.call(task, work)?.shortened())?;
        drop(self.operation.plan(&mut setup)?);
        look(&setup)
    }

    /// The same for every field, several at a time.
    pub fn map_fields<T: Send>(&self, work: &Path, look: impl Fn(&Setup) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.map_tasks(|task| self.try_field(task as u64, work, &look))
    }

    pub fn needs(&self) -> Needs {
        Needs { per_task: FIELD_BYTES, shared: 0, is_slow: self.node.is_slow() }
    }

    /// Turns a trial into the real thing, which may take `memory`. Returns who is told of its warnings.
    fn equip(&self, run: &mut FieldRun, memory: u64) -> Arc<FieldObserver> {
        run.is_trial = false;
        run.resources = Resources::with_usable(self.resources.threads.div_ceil(self.fields.len()), memory);
        let observer = FieldObserver::new(&self.warnings, &run.field);
        run.monitor = Monitor::new(Some(observer.clone()));
        observer
    }

    /// The dry run of a field. Its table has the format of the plate's, whose name ends in `table_extension`.
    pub fn estimate_field(
        &self,
        task: u64,
        scratch: &Path,
        memory: u64,
        table_extension: Option<&OsStr>,
    ) -> Result<DryRunReport> {
        let mut call = self.call(task, scratch)?;
        let run = call.settings.field.as_mut().ok_or_else(damaged)?;
        self.equip(run, memory);
        run.table.set_extension(table_extension.unwrap_or_default());
        call.settings.is_dry_run = true;
        // What is in the way has been checked for the whole plate.
        call.settings.overwrite = true;
        call.settings.work.restart = false;
        dry_run::of_volume(self.operation, call)
    }

    /// Returns the report as it is stored.
    fn run_field(&self, task: u64, work: &Path, memory: u64) -> Result<Value> {
        let mut call = self.call(task, work)?;
        let Settings { field: Some(run), work: options, overwrite, .. } = &mut call.settings else {
            return Err(damaged());
        };
        let observer = self.equip(run, memory);
        if let Some(folder) = &options.work {
            create_parents_below(work, folder).cannot("create", folder)?;
            // A twin of this task has to end first, and a killed one's lease to lapse.
            while WorkFolder::holder(folder)?.is_some() {
                self.monitor.check()?;
                std::thread::sleep(Duration::from_millis(200));
            }
        }
        // All that lies in a new plate is this job's own.
        *overwrite = self.spec.creation.is_some()
            || self.output(&run.field)?.map_or(Ok(false), |output| run.receipt.names(&output))?;
        let mut report = to_json(&crate::job::run(self.operation, call)?.report);
        report[warnings::KEY] = observer.messages().into();
        Ok(report)
    }

    /// Runs the fields that have no current record.
    pub fn run(&self, work: &Path, engine: &Engine) -> Result<Records> {
        let spec =
            Named::new(&part_name::<O>(), &FieldsSpec { plate: self.spec.clone(), options: to_json(self.operation) }).0;
        format_1::adopt_records(work, &StageFolder::of(work, stage_name::<O>(), &spec))?;
        let tasks = engine.all_tasks(self.fields.len() as u64)?;
        engine.run(stage_name::<O>(), &spec, &tasks, &FieldsStage { plate: self, work })
    }

    /// What [`stamp_of_all`] would give for records that were made now.
    pub fn stamp_now(&self, work: &Path) -> Result<Option<u64>> {
        Ok(combine(self.map_fields(work, |field| FieldState::of(field).stamp())?))
    }
}

/// The space of a planned field's first input.
pub(super) fn first_space<'s>(field: &'s Setup) -> Result<&'s Space> {
    Ok(&field.inputs.volumes.first().ok_or_else(damaged)?.volume().space)
}

/// A field's inputs as they were at one time, and its outputs.
struct FieldState {
    inputs: Option<u64>,
    outputs: Vec<Output>,
}

impl FieldState {
    fn of(setup: &Setup) -> Self {
        Self { inputs: setup.inputs.stamp(), outputs: setup.outputs.clone() }
    }

    /// Adds what changes when the field's image is written again.
    fn stamp(&self) -> Result<u64> {
        let Some(inputs) = self.inputs else { return Ok(UNKNOWN) };
        Ok(mix([inputs, self.image_stamp()?]))
    }

    fn image_stamp(&self) -> Result<u64> {
        let image = self.outputs.iter().find(|output| !output.is_file());
        Ok(image.map(Output::stamp).transpose()?.flatten().unwrap_or(0))
    }

    fn has_tables(&self) -> Result<bool> {
        let mut tables = self.outputs.iter().filter(|output| output.is_file());
        tables.try_fold(true, |all, table| Ok(all && table.stamp()?.is_some()))
    }
}

fn combine(stamps: Vec<u64>) -> Option<u64> {
    stamps.into_iter().try_fold(0, |all, stamp| (stamp != UNKNOWN).then(|| mix([all, stamp])))
}

/// One stamp of all fields' inputs and images.
pub(super) fn stamp_of_all(records: &Records) -> Result<Option<u64>> {
    Ok(combine(records.iter().map(|record| record.header().map(|[stamp]| stamp)).collect::<Result<_>>()?))
}

/// What follows a record's stamp.
pub(super) fn stored_report(record: Record) -> Result<Value> {
    let mut bytes = Vec::new();
    record.read(8..record.size(), &mut bytes)?;
    serde_json::from_slice(&bytes).map_err(|_| damaged())
}

struct FieldsStage<'a, O> {
    plate: &'a Plate<'a, O>,
    work: &'a Path,
}

impl<O: Operation> Stage for FieldsStage<'_, O> {
    fn needs(&self) -> Needs {
        self.plate.needs()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        Ok(Box::new(move |task, outcome| {
            // Taken before reading, so that a change during the read shows later.
            let state = self.plate.try_field(task, self.work, |setup| Ok(FieldState::of(setup)))?;
            let report = self.plate.run_field(task, self.work, memory)?;
            outcome.record.fixed(state.stamp()?);
            outcome.record.extend(report.to_string().bytes());
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let (Ok([recorded]), Ok(report)) = (record.header(), stored_report(record)) else { return Ok(false) };
        self.plate.try_field(record.task(), self.work, |setup| {
            let state = FieldState::of(setup);
            if !format_1::is_result(&report) {
                return Ok(recorded != UNKNOWN && state.stamp()? == recorded && state.has_tables()?);
            }
            if format_1::stamp(setup, self.work)? != Some(recorded) {
                return Ok(false);
            }
            format_1::restore_table(&report, first_space(setup)?, self.work, &table_path(self.work, record.task()))?;
            state.has_tables()
        })
    }
}
