//! Making a new plate of an instrument's files. Its fields are written to a staged plate, which is published whole.

use super::spec::{Creation, PlateSpec};
use super::stage::{self, Plate};
use super::{add_up, check_fields, depend_on_options};
use crate::job::command::{Call, Destination, Finished};
use crate::job::dry_run::DryRunReport;
use crate::job::output::Output;
use crate::job::{Operation, Setup, checksum_of};
use crate::sources::rebuild::{from_json, to_json};
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure};
use segtools_blockwise::StageFolder;
use segtools_volume::acquisition::Acquisition;
use segtools_volume::image::plate::Field;
use segtools_volume::store::Node;
use segtools_volume::write::ome::write_plate;
use serde_json::json;
use std::sync::Arc;

/// The instrument's files that a call names, if it is to make a plate of them.
pub(in crate::job) fn acquisition_of<O: Operation>(call: &Call) -> Result<Option<Arc<Acquisition>>> {
    let is_stored = matches!(call.destination, Destination::Path(_)) && call.arrays.find(&call.inputs[0]).is_none();
    if !O::MAKES_PLATES || !is_stored {
        return Ok(None);
    }
    Acquisition::at(&Node::at(&call.inputs[0], &call.settings.access())?)
}

/// The making of a plate, with every field's options checked. No file has changed yet.
struct Planned<'a, O> {
    setup: Setup<'a>,
    plate: Plate<'a, O>,
    output: Output,
    creation: Creation,
}

fn plan<'a, O: Operation>(operation: &'a O, acquisition: &Acquisition, call: Call<'a>) -> Result<Planned<'a, O>> {
    let access = call.settings.access();
    let source = Node::at(&call.inputs[0], &access)?;
    let output = Output::plate(call.destination.path()?, call.settings.overwrite, &access)?;
    let mut setup = Setup::new(O::SIGNATURE.name, call)?;
    acquisition.warnings().iter().for_each(|warning| setup.warn(warning));
    let is_mosaic = operation.makes_mosaics();
    let key = StageFolder::key(&json!([
        checksum_of(operation),
        Vec::from_iter(acquisition.images(is_mosaic).iter().map(Field::path))
    ]));
    let creation = Creation { target: output.location(), location: output.location(), is_mosaic, key };
    let spec = PlateSpec {
        plate: source.to_string(),
        others: Vec::new(),
        labels_name: None,
        out_name: None,
        access,
        creation: Some(creation.clone()),
    };
    let plate = Plate::open(operation, spec, setup.engine.task_resources(), &setup.engine.monitor)?;
    setup.add_output(&output);
    check_fields(&plate, &mut setup)?;
    setup.blocks_depend_on("input", &plate.spec.plate);
    depend_on_options(&to_json(operation), &mut setup);
    Ok(Planned { setup, plate, output, creation })
}

pub(in crate::job) fn dry_run<O: Operation>(
    operation: &O,
    acquisition: &Acquisition,
    call: Call,
) -> Result<DryRunReport> {
    let Planned { setup, plate, .. } = plan(operation, acquisition, call.shortened())?;
    let work = setup.work_folder()?.ok_or_else(damaged)?;
    setup.check_places(&work, checksum_of(operation))?;
    super::dry_run::run(&plate, setup, &work)
}

pub(in crate::job) fn run<O: Operation>(
    operation: &O,
    acquisition: &Acquisition,
    call: Call,
) -> Result<Finished<O::Report>> {
    let Planned { setup, mut plate, output, creation } = plan(operation, acquisition, call.shortened())?;
    let mut job = setup.begin(checksum_of(operation))?;
    let work = job.folder()?.path().to_owned();
    if job.was_published()?
        && let Some(finished) = job.finish_published(plate.stamp_now(&work)?)?
    {
        return Ok(finished);
    }
    job.resume()?;
    let staged = job.staging(&output, &creation.key)?;
    plate.spec.creation = Some(Creation { target: staged.to_string(), ..creation });
    let records = plate.run(&work, &job.engine)?;
    let mut report = add_up(&plate, &records, &work)?;
    let stamp = stage::stamp_of_all(&records)?;
    // Network file systems cannot delete files that are still open.
    drop(records);
    let patience = job.engine.patience();
    for field in plate.outputs()? {
        let location = field.location();
        let is_found = patience.until(location.as_ref(), || Ok(field.stamp()?.is_some()))?;
        ensure!(is_found, Input, "{location} is missing, though this run stored it; run the command again, to redo it");
    }
    let zarr_format = job.settings.output.zarr_format.unwrap_or(3);
    let run = job.name_of_run(&staged)?;
    write_plate(&staged, output.name(), acquisition, &plate.fields, zarr_format, run.as_deref())?;
    let staged = job.sweep(&output, staged)?;
    job.staged.push(staged);
    report["wells"] = acquisition.wells().count().into();
    report["fields"] = plate.fields.len().into();
    job.finish(from_json(&report)?, stamp)
}
