//! Any operation on an HCS plate. Each field is a task of one stage, so that all share the threads or the workers.

pub(super) mod creation;
mod dry_run;
mod format_1;
mod joined;
mod spec;
mod stage;
mod warnings;

use super::command::{Call, Destination, Finished, Product};
use super::dry_run::DryRunReport;
use super::fingerprint::ReadFile;
use super::id_lists::name_of;
use super::output::Output;
use super::publishing::set_field;
use super::report::OperationReport;
use super::resume::Request;
use super::settings::Settings;
use super::table::TableTarget;
use super::{Job, Operation, Setup, checksum_of, removal};
use crate::options::VolumePath;
use crate::sources::rebuild::{from_json, to_json};
use crate::stages::blocks::BlockCounts;
use joined::JoinedTables;
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::{Monitor, Records};
use segtools_system::files::is_stream;
use segtools_table::read::{FieldName, TableSource, first_unknown_field, for_each_id, for_each_pair};
use segtools_volume::image::plate::{Field, is_plate};
use segtools_volume::store::Node;
use serde_json::Value;
use spec::PlateSpec;
use stage::Plate;
use std::path::{Path, PathBuf};

pub(super) use spec::FieldRun;
pub(super) use stage::part;

/// The options that describe a table beside an image. A resumed run may have others.
const TABLE_OPTIONS: [&str; 8] =
    ["table", "properties", "intensity", "intensity_channel", "percentiles", "parent", "children", "parent_by"];

/// Whether a call is for a plate's fields. An operation that works in place needs no name for that.
pub(super) fn is_asked_for<O: Operation>(call: &Call) -> bool {
    let is_named = call.settings.labels_name.is_some() || call.settings.out_name.is_some();
    let is_on_plate = || Node::at(&call.inputs[0], &call.settings.access()).is_ok_and(|node| is_plate(&node));
    is_named || stage::works_in_place::<O>() && is_on_plate()
}

/// The path of a second volume: in the run on a field, that of the same field if it is a plate, and that of the same
/// field's labels if it is `PLATE/labels/NAME`.
pub(super) fn field_of_second(path: &Path, settings: &Settings) -> Result<PathBuf> {
    let Some(FieldRun { field, .. }) = &settings.field else { return Ok(path.to_owned()) };
    let is_plate_at = |path: &Path| Node::at(path, &settings.access()).map(|node| is_plate(&node));
    if let Some(name) = path.file_name()
        && let Some(plate) = path.parent().filter(|group| group.ends_with("labels")).and_then(Path::parent)
        && is_plate_at(plate).unwrap_or(false)
    {
        return Ok(plate.join(field.path()).join("labels").join(name));
    }
    Ok(if is_plate_at(path)? { path.join(field.path()) } else { path.to_owned() })
}

/// A job on a plate that has been found possible. No file has changed yet.
struct Checked<'a, O> {
    setup: Setup<'a>,
    plate: Plate<'a, O>,
    table: Option<TableTarget>,
    work: PathBuf,
    request: Request,
    /// Each field's image, and whether it has one to replace.
    outputs: Vec<Output>,
    replaced: Vec<bool>,
}

fn check<'a, O: Operation>(operation: &'a O, call: Call<'a>) -> Result<Checked<'a, O>> {
    let spec = describe::<O>(&call)?;
    let mut setup = Setup::new(O::SIGNATURE.name, call)?;
    let plate = Plate::open(operation, spec, setup.engine.task_resources(), &setup.engine.monitor)?;
    let table = plan(&plate, &mut setup)?;
    let work = setup.work_folder()?.ok_or_else(|| error!(Usage, "a plate needs a work folder; pass --work"))?;
    let request = setup.check_places(&work, checksum_of(operation))?;
    let outputs = plate.outputs()?;
    let replaced = check_outputs(&plate, &outputs, &work, &request, &setup.settings)?;
    Ok(Checked { setup, plate, table, work, request, outputs, replaced })
}

pub(super) fn dry_run<O: Operation>(operation: &O, call: Call) -> Result<DryRunReport> {
    let Checked { setup, plate, work, .. } = check(operation, call.shortened())?;
    dry_run::run(&plate, setup, &work)
}

pub(super) fn run<O: Operation>(operation: &O, call: Call) -> Result<Finished<O::Report>> {
    let Checked { setup, plate, table, work, request, outputs, replaced } = check(operation, call.shortened())?;
    let mut job = setup.claim(&work, request)?;
    if job.was_published()?
        && let Some(finished) = job.finish_published(plate.stamp_now(&work)?)?
    {
        return Ok(finished);
    }
    // The fields' own folders have to outlast `--restart`, to undo what was done in place.
    job.resume_or_discard(if stage::works_in_place::<O>() { removal::drop_stages } else { removal::empty })?;
    plate.map_tasks(|task| match replaced[task] {
        true => stage::receipt(&work, task as u64).write(outputs[task].stamp()?),
        false => Ok(()),
    })?;
    let records = plate.run(&work, &job.engine)?;
    let report = add_up(&plate, &records, &work)?;
    let stamp = stage::stamp_of_all(&records)?;
    // Network file systems cannot delete files that are still open.
    drop(records);
    finish(job, &plate, table, report, stamp)
}

fn describe<O: Operation>(call: &Call) -> Result<PlateSpec> {
    let mut labels_name = call.settings.labels_name.clone();
    let mut out_name = call.settings.out_name.clone();
    if O::WRITES_LABELS_NAME && out_name.is_none() {
        out_name = labels_name.take();
    }
    for name in labels_name.iter().chain(&out_name) {
        let is_plain = !name.is_empty() && !name.contains(std::path::is_separator) && !name.starts_with('.');
        ensure!(is_plain, Usage, "'{name}' cannot name labels; --labels-name and --out-name take a plain name");
    }
    if O::SIGNATURE.product == Product::Image {
        let is_unnamed = matches!(call.destination, Destination::Unnamed);
        ensure!(
            out_name.is_some() && is_unnamed,
            Usage,
            "on a plate, the result goes to every field's labels/NAME; pass --out-name NAME in place of an output"
        );
    }
    ensure!(call.arrays.0.is_empty(), Usage, "a plate and its second volumes must be stored, not in memory");
    ensure!(call.settings.own.is_empty(), Usage, "properties of your own take no plate; measure each field's labels");
    let access = call.settings.access();
    let plate = Node::at(&call.inputs[0], &access)?.to_string();
    let others = call.inputs[1..].iter().cloned().map(VolumePath).collect();
    Ok(PlateSpec { plate, others, labels_name, out_name, access, creation: None })
}

/// Checks the options on every field.
fn check_fields<O: Operation>(plate: &Plate<O>, setup: &mut Setup) -> Result<()> {
    setup.protect(plate.node.clone());
    let check = |field: &Setup| field.check_outputs().map(|()| field.settings.guesses.all());
    let remarks = plate.map_fields(Path::new("."), check)?;
    setup.settings.guesses.add_of_fields(remarks.into_iter().flatten(), &setup.engine.monitor);
    Ok(())
}

/// The same, and names the plate's table if it has one.
fn plan<O: Operation>(plate: &Plate<O>, setup: &mut Setup) -> Result<Option<TableTarget>> {
    check_fields(plate, setup)?;
    let extra_table = plate.try_field(0, Path::new("."), |first| {
        for file in &first.inputs.id_files {
            check_id_file(file, &plate.fields, &setup.engine.monitor)?;
        }
        first.sources().into_iter().for_each(|source| setup.record_source(source));
        Ok(first.extra_table.clone())
    })?;
    let table = match (O::SIGNATURE.product, extra_table) {
        (Product::Table, _) => Some(setup.plan_table()?),
        (_, extra) => extra.map(|path| setup.plan_extra_table(&path)).transpose()?,
    };
    let PlateSpec { labels_name, out_name, .. } = &plate.spec;
    if matches!(table, Some(TableTarget::Caller)) || O::SIGNATURE.product == Product::Report {
        setup.needs_work_folder();
    } else if table.is_none() && setup.settings.work.work.is_none() {
        let name = out_name.as_deref().or(labels_name.as_deref()).unwrap_or(O::SIGNATURE.name);
        setup.settings.work.work = Some(Output::beside_node(&plate.node, &format!(".{name}.work"))?);
    }
    setup.record(plate.operation);
    setup.blocks_depend_on("input", &plate.spec.plate);
    setup.blocks_depend_on("labels_name", &labels_name.as_ref().or(out_name.as_ref()));
    setup.blocks_depend_on("out_name", &labels_name.as_ref().and(out_name.as_ref()));
    depend_on_options(&to_json(plate.operation), setup);
    if O::SIGNATURE.product == Product::Image {
        setup.block_options.retain(|name, _| !TABLE_OPTIONS.contains(&name.as_str()));
    }
    Ok(table)
}

/// Each field reads the file anew, and takes only its own rows.
fn check_id_file(ReadFile { path: file, is_of_pairs }: &ReadFile, fields: &[Field], monitor: &Monitor) -> Result<()> {
    let shown = file.display();
    let is_pipe = is_stream(file);
    ensure!(!is_pipe, Usage, "{shown} is not a plain file, and on a plate each field reads it; save the ids to a file");
    let names = Vec::from_iter(fields.iter().map(name_of));
    let doubts = match is_of_pairs {
        true => for_each_pair(TableSource::File(file), Some(names[0]), &mut |_| Ok(()))?,
        false => for_each_id(file, Some(names[0]), &mut |_| Ok(()))?,
    };
    doubts.iter().for_each(|doubt| monitor.warn(doubt));
    if let Some(position) = first_unknown_field(file, *is_of_pairs, &names)? {
        let FieldName { well, field } = names[0];
        monitor.warn(format!(
            "{shown}, {position}: the plate has no such well or field, so rows like this are passed over; \
             its first is the well {well}, field {field}"
        ));
    }
    Ok(())
}

/// A field's task is a whole run, so every option decides its result.
fn depend_on_options(options: &Value, setup: &mut Setup) {
    for (name, value) in options.as_object().into_iter().flatten() {
        if value.is_object() { depend_on_options(value, setup) } else { setup.blocks_depend_on(name, value) }
    }
}

/// Fails if any field's output is in the way. Returns for each whether it has one to replace.
fn check_outputs<O: Operation>(
    plate: &Plate<O>,
    outputs: &[Output],
    work: &Path,
    request: &Request,
    settings: &Settings,
) -> Result<Vec<bool>> {
    plate.map_tasks(|task| {
        let Some(output) = outputs.get(task) else { return Ok(false) };
        let is_own = stage::receipt(work, task as u64).names(output)? || request.owns(output)?;
        output.check_free(settings.overwrite || is_own && !settings.work.restart)
    })
}

/// The report of all fields. Their warnings that have not been given yet are given now.
fn add_up<O: Operation>(plate: &Plate<O>, records: &Records, work: &Path) -> Result<Value> {
    let mut joined: Option<O::Report> = None;
    let mut counts = vec![0; O::Report::COUNTS.len()];
    for record in records.iter() {
        let mut of_field = stage::stored_report(record)?;
        if format_1::is_result(&of_field) {
            of_field = plate
                .try_field(record.task(), work, |field| Ok(format_1::report(&of_field, stage::first_space(field)?)))?;
        }
        for (count, name) in counts.iter_mut().zip(O::Report::COUNTS) {
            *count += of_field[name].as_u64().unwrap_or(0);
        }
        let field = plate.fields.get(record.task() as usize).ok_or_else(damaged)?;
        for message in of_field[warnings::KEY].as_array().into_iter().flatten().filter_map(Value::as_str) {
            plate.warnings.add(field, message);
        }
        joined = Some(from_json::<O::Report>(&of_field)?.with_earlier_fields(field, joined));
    }
    plate.warnings.tell_of_repeats();
    let mut report = to_json(&joined);
    for (count, name) in counts.iter().zip(O::Report::COUNTS) {
        if !report[name].is_null() {
            set_field(&mut report, name, count);
        }
    }
    set_field(&mut report, "blocks", &BlockCounts::of(records));
    let every_field = plate.node.child("*/*/*");
    let written = plate.spec.out_name.as_ref().or(plate.spec.labels_name.as_ref());
    let output = written.map_or(every_field.clone(), |name| every_field.child("labels").child(name));
    if plate.spec.out_name.is_some() || stage::works_in_place::<O>() {
        set_field(&mut report, "output", &output.to_string());
    }
    Ok(report)
}

fn finish<O: Operation>(
    mut job: Job,
    plate: &Plate<O>,
    table: Option<TableTarget>,
    mut report: Value,
    stamp: Option<u64>,
) -> Result<Finished<O::Report>> {
    // Workers have stored these under names that this machine may remember as missing.
    let patience = job.engine.patience();
    let outputs = plate.outputs()?;
    let work = job.folder()?.path().to_owned();
    let placed = plate.map_tasks(|task| {
        let Some(output) = outputs.get(task) else { return Ok(None) };
        let location = output.location();
        let is_found = patience.until(location.as_ref(), || Ok(output.stamp()?.is_some()))?;
        ensure!(is_found, Input, "{location} is missing, though this run stored it; run the command again, to redo it");
        let receipt = stage::receipt(&work, task as u64);
        let is_own = patience.until(&receipt.0, || receipt.names(output))?;
        ensure!(is_own, Refused, "another run has replaced {location} meanwhile; pass --overwrite once it has ended");
        Ok(Some((location, output.stamp()?)))
    })?;
    job.placed = placed.into_iter().flatten().collect();
    if let Some(target) = table {
        for task in 0..plate.fields.len() as u64 {
            patience.wait_for(&stage::table_path(&work, task))?;
        }
        let stage = if O::SIGNATURE.product == Product::Table { "table" } else { "measure" };
        let tables = JoinedTables::open(&plate.fields, &work, stage)?;
        job.write_table(&tables, &target)?;
        set_field(&mut report, "columns", &tables.column_names());
    }
    job.finish(from_json(&report)?, stamp)
}
