//! The driver's side of an attempt: following its workers, and collecting their records.

use super::{Assigning, Job, Launched, STARTUP_FILE, worker};
use crate::folder::{read_json, write_json};
use crate::{Records, Resources};
use segtools_base::Result;
use segtools_system::files::names_in;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Follows the records until each of the job's tasks has one, or no worker is left.
pub(super) fn follow(
    assigning: &Assigning,
    job: &Job,
    launched: &mut dyn Launched,
    records: &mut Records,
) -> Result<()> {
    let goal = records.count() + job.tasks.len();
    let pool = Resources::pool(assigning.engine.resources.threads)?;
    let submitted = Instant::now();
    let mut has_started = false;
    let mut last_asked = Instant::now();
    let mut ended: Option<Instant> = None;
    // A file server may show the last records only some time after their writer has gone.
    let grace = Duration::from_millis(300);
    loop {
        // Long jobs are polled less often, to spare the scheduler and the file server.
        let pause = (submitted.elapsed() / 20).clamp(Duration::from_millis(50), Duration::from_secs(5));
        for _ in 0..pause.as_millis() / 50 {
            std::thread::sleep(Duration::from_millis(50));
            assigning.progress.advance(0)?;
        }
        if !has_started && names_in(job.folder)?.iter().any(|name| name.ends_with(".started")) {
            has_started = true;
            write_json(&assigning.work.path().join(STARTUP_FILE), &submitted.elapsed().as_secs_f64())?;
        }
        let known = records.count();
        pool.install(|| records.scan(&assigning.stage.records_folder(), job.generation))?;
        let is_over = ended.is_some_and(|ended| ended.elapsed() > grace);
        if is_over {
            collect_hidden(assigning, job, records)?;
        }
        assigning.progress.advance((records.count() - known) as u64)?;
        assigning.work.lease.check()?;
        if records.count() >= goal || is_over {
            return Ok(());
        }
        if ended.is_none() && last_asked.elapsed() > 5 * pause {
            last_asked = Instant::now();
            ended = (!launched.is_alive()?).then(Instant::now);
        }
    }
}

/// Reads the records of finished workers that a stale listing has left out.
///
/// A finished worker leaves a note that names its file. Nothing has looked for that note before, so no cache hides it.
fn collect_hidden(assigning: &Assigning, job: &Job, records: &mut Records) -> Result<()> {
    let mut lacking = BTreeMap::<usize, Vec<u64>>::new();
    for (place, &task) in job.tasks.iter().enumerate().filter(|(_, task)| records.find(**task).is_none()) {
        lacking.entry(job.dealing.owner(place)).or_default().push(task);
    }
    let folder = assigning.stage.records_folder();
    for (number, tasks) in lacking {
        let Some(name) = read_json::<String>(&worker::done_file(job.folder, number))? else { continue };
        assigning.engine.patience().until(&folder, || {
            records.scan_files(&folder, [&name])?;
            Ok(tasks.iter().all(|&task| records.find(task).is_some()))
        })?;
    }
    Ok(())
}

/// Returns whether the workers have ended in time.
pub(super) fn wait_for_end(launched: &mut dyn Launched, seconds: u64) -> bool {
    let started = Instant::now();
    while launched.is_alive().unwrap_or(true) {
        if started.elapsed().as_secs() >= seconds {
            return false;
        }
        std::thread::sleep((started.elapsed() / 2).max(Duration::from_millis(20)));
    }
    true
}
