//! Runs any operation: opens and fingerprints its inputs, guards its outputs, resumes its work and publishes it.
//!
//! An [`Operation`] works in two steps. Its plan gets a [`Setup`], through which alone it can open inputs and name
//! outputs, and which changes no file. The stages that it returns get a [`Job`], through which alone they can write.
//! So nothing is read that is not fingerprinted, and nothing is written that was not checked.

mod added_levels;
mod block_shape;
mod claim;
pub(crate) mod command;
pub(crate) mod distance_passes;
pub(crate) mod dry_run;
mod fingerprint;
mod format_1;
pub(crate) mod guards;
pub(crate) mod guesses;
pub(crate) mod id_lists;
pub(crate) mod id_maps;
pub(crate) mod image;
pub(crate) mod intensity;
pub(crate) mod levels;
mod masks;
pub(crate) mod measuring;
pub(crate) mod object_table;
pub(crate) mod output;
mod pairing;
mod plate;
mod properties;
pub(crate) mod provenance;
mod publishing;
mod registering;
mod relatives;
pub(crate) mod removal;
pub(crate) mod report;
mod resume;
mod running;
pub(crate) mod settings;
mod setup;
pub(crate) mod table;
pub(crate) mod threshold;
mod tiff;
mod validity;

use crate::options::Options;
use crate::sources::rebuild::Part;
use command::{Call, Command, Finished, Signature};
use dry_run::DryRunReport;
use report::OperationReport;
use segtools_base::encoding::checksum;
use segtools_base::{ErrorKind, Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use block_shape::InBlocks;
pub(crate) use running::Job;
pub(crate) use setup::{OpenedInput, Setup};

/// What is left to do once an operation's plan has been checked.
pub(crate) type Stages<'a, R> = Box<dyn FnOnce(&mut Job) -> Result<R> + 'a>;

/// A command that works block by block. Its options are the type itself.
pub(crate) trait Operation: Options + Serialize + DeserializeOwned {
    const SIGNATURE: Signature;
    /// Whether `--labels-name` alone names what is written on a plate, and not what is read.
    const WRITES_LABELS_NAME: bool = false;

    /// Whether it makes a new plate of an instrument's folder, or of a pattern with `{well}`.
    const MAKES_PLATES: bool = false;

    type Report: OperationReport;

    /// Whether such a plate has one image of each well, and not of each field.
    fn makes_mosaics(&self) -> bool {
        false
    }

    /// The sources and stages of its own, for workers to rebuild.
    fn parts() -> Vec<Part> {
        Vec::new()
    }

    /// Opens the inputs, checks the options against them, and names the outputs.
    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, Self::Report>>;
}

impl<O: Operation> Command for O {
    const SIGNATURE: Signature = <O as Operation>::SIGNATURE;

    type Report = <O as Operation>::Report;

    fn execute(&self, call: Call) -> Result<Finished<Self::Report>> {
        if plate::is_asked_for::<O>(&call) {
            return plate::run(self, call);
        }
        match plate::creation::acquisition_of::<O>(&call)? {
            Some(acquisition) => plate::creation::run(self, &acquisition, call),
            None => run(self, call),
        }
    }

    fn dry_run(&self, mut call: Call) -> Result<DryRunReport> {
        dry_run::check_destination(&call)?;
        call.settings.is_dry_run = true;
        rehearse(self, call).map_err(|cause| match cause.kind() {
            // The usual message offers to resume.
            ErrorKind::Interrupted => error!(Interrupted, "interrupted; the dry run has left nothing"),
            _ => cause,
        })
    }
}

fn rehearse<O: Operation>(operation: &O, call: Call) -> Result<DryRunReport> {
    if plate::is_asked_for::<O>(&call) {
        return plate::dry_run(operation, call);
    }
    match plate::creation::acquisition_of::<O>(&call)? {
        Some(acquisition) => plate::creation::dry_run(operation, &acquisition, call),
        None => dry_run::of_volume(operation, call),
    }
}

/// Everything that workers may have to rebuild for an operation.
pub(crate) fn parts_of<O: Operation>() -> Vec<Part> {
    O::parts().into_iter().chain([plate::part::<O>()]).collect()
}

/// Runs an operation on one volume.
fn run<O: Operation>(operation: &O, call: Call) -> Result<Finished<O::Report>> {
    let resumed = call.resumed();
    if let Some(finished) = attempt(operation, call)? {
        return Ok(finished);
    }
    let finished = resumed.map(|call| attempt(operation, call)).transpose()?.flatten();
    finished.ok_or_else(|| error!(Input, "the input keeps changing; run the command again once nothing writes to it"))
}

/// `None` if an input changed meanwhile. Nothing is published then, and resuming redoes the work that read it.
fn attempt<O: Operation>(operation: &O, call: Call) -> Result<Option<Finished<O::Report>>> {
    let mut setup = Setup::new(<O as Operation>::SIGNATURE.name, call.shortened())?;
    let stages = operation.plan(&mut setup)?;
    setup.record(operation);
    // Nothing tells whether the caller's own code is the same as in an earlier run.
    let request = if setup.settings.own.is_empty() { checksum_of(operation) } else { fastrand::u64(..) };
    let mut job = setup.begin(request)?;
    let inputs_stamp = job.stamp_inputs()?;
    if let Some(finished) = job.finish_published(inputs_stamp)? {
        return Ok(Some(finished));
    }
    job.resume()?;
    let report = stages(&mut job)?;
    if job.withdraw_if_outdated(inputs_stamp)? {
        job.warn("an input changed while it was being read, so the work that read it is done again");
        return Ok(None);
    }
    job.finish(report, inputs_stamp).map(Some)
}

/// Tells one request from another by all its options, so that none can be forgotten.
fn checksum_of(operation: &impl Operation) -> u64 {
    checksum(&serde_json::to_vec(operation).unwrap_or_default())
}
