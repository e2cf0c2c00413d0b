//! A dry run on a plate: some of its fields each have a dry run of their own.

use super::stage::Plate;
use crate::job::dry_run::{DryRunReport, RunEstimate};
use crate::job::{Operation, Setup};
use crate::stages::blocks;
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::rehearsal::Rehearsal;
use segtools_blockwise::{Needs, Stage, Worker};
use segtools_grid::Grid;
use serde_json::Value;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

struct FieldEstimates<'a, O> {
    plate: &'a Plate<'a, O>,
    scratch: &'a Path,
    /// That of the plate's table, if it has one.
    table_extension: Option<OsString>,
    rehearsal: &'a Rehearsal,
    found: Mutex<Vec<DryRunReport>>,
}

impl<O: Operation> Stage for FieldEstimates<'_, O> {
    fn needs(&self) -> Needs {
        self.plate.needs()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        Ok(Box::new(move |task, _| {
            let field = self.plate.estimate_field(task, self.scratch, memory, self.table_extension.as_deref())?;
            self.rehearsal.note_unrun(field.estimate.seconds - field.seconds["total"]);
            self.found.lock().unwrap_or_else(PoisonError::into_inner).push(field);
            Ok(())
        }))
    }
}

/// `work` is the job's real work folder.
pub(super) fn run<O: Operation>(plate: &Plate<O>, setup: Setup, work: &Path) -> Result<DryRunReport> {
    let table = setup.outputs.iter().find(|output| output.is_file());
    let table_extension = table.map(|table| Path::new(table.name()).extension().unwrap_or("csv".as_ref()).to_owned());
    let has_table = table_extension.is_some();
    let mut job = setup.rehearse::<O>(Some(work))?;
    let scratch = job.folder()?.path().to_owned();
    let count = plate.fields.len() as u64;
    let fields = Grid { frames: [1, 1], shape: [1, 1, count], cell: [1; 3] };
    let tasks = blocks::all(&fields, plate.needs().is_slow, &job.engine)?;
    let rehearsal = job.rehearsal().ok_or_else(damaged)?;
    let stage = FieldEstimates { plate, scratch: &scratch, table_extension, rehearsal, found: Mutex::default() };
    job.engine.run("fields", &Value::Null, &tasks, &stage)?;
    let found = stage.found.into_inner().unwrap_or_else(PoisonError::into_inner);
    let workers = job.engine.cluster.as_ref().map_or(1, |cluster| cluster.workers);
    let at_once = (job.engine.task_resources().share("fields", plate.needs(), count as usize)?.0 * workers) as u64;
    let mut report = job.estimate(None)?;

    let total = |of: fn(&RunEstimate) -> u64| {
        found.iter().map(|field| of(&field.estimate)).sum::<u64>() * count / found.len().max(1) as u64
    };
    // A field's own work folder is deleted as soon as it is done. Its receipt and its table stay.
    let while_running = |total: u64| total * at_once.min(count) / count.max(1);
    let tables = u64::from(has_table) * count;
    let estimate = &mut report.estimate;
    estimate.output_bytes = total(|field| field.output_bytes);
    estimate.output_files = total(|field| field.output_files).saturating_sub(tables) + u64::from(has_table);
    estimate.work_bytes += while_running(total(|field| field.work_bytes));
    estimate.work_files += while_running(total(|field| field.work_files)) + count + tables;
    if estimate.output_files == u64::from(has_table) {
        estimate.work_bytes += estimate.output_bytes;
    }
    let has_objects = found.iter().any(|field| field.estimate.objects.is_some());
    estimate.objects = has_objects.then(|| total(|field| field.objects.unwrap_or(0)));
    report.sampled *= found.iter().map(|field| field.sampled).sum::<f64>() / found.len().max(1) as f64;
    Ok(report)
}
