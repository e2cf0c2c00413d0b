//! Keeps two live runs from sharing a folder, without `flock`, which is not safe on NFS.
//!
//! A run first makes a lease file of its own, and then looks for others. Of two that start together at least one
//! sees the other, so at most one goes on. The holder rewrites its file as a heartbeat.

use segtools_base::encoding::checksum;
use segtools_base::{Error, IoContext, Result, ensure, error};
use segtools_system::files::{if_present, names_in, random_name};
use segtools_system::process::{host, scope_of_ids, start_time};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

/// How the name of a lease file begins. The rest is `MACHINE_PID_STARTED_RANDOM_HOST`.
pub(crate) const PREFIX: &str = "segtools-lease_";
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A lease from another machine lapses after this long without a heartbeat. NFS may cache times for a minute.
const LAPSE: Duration = Duration::from_secs(90);

/// The right to change a folder, until dropped.
#[derive(Debug)]
pub struct Lease {
    path: PathBuf,
    heartbeat: Option<Heartbeat>,
}

/// The thread that keeps a lease fresh.
#[derive(Debug)]
struct Heartbeat {
    /// Dropping this ends the thread.
    stop: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Lease {
    /// Takes the lease on a folder. Fails if a live run holds it.
    pub fn take(folder: &Path) -> Result<Self> {
        let name = new_name();
        let path = folder.join(&name);
        let mut tries_left = 3;
        loop {
            let mut lease = Self { path: path.clone(), heartbeat: None };
            let now =
                File::create_new(&path).and_then(|file| file.metadata()?.modified()).cannot("write in", folder)?;
            let Some(holder) = clear_dead_leases(folder, &name, now)? else {
                lease.start_heartbeat()?;
                return Ok(lease);
            };
            drop(lease);
            if tries_left == 0 {
                return Err(in_use(folder, &holder));
            }
            // Two runs that saw each other have both stepped back. A random pause lets one through.
            std::thread::sleep(Duration::from_millis(fastrand::u64(1..40)));
            tries_left -= 1;
        }
    }

    /// A name that is the same for processes that can see each other's ids.
    pub fn machine() -> String {
        machine()
    }

    fn start_heartbeat(&mut self) -> Result<()> {
        let (stop, stopped) = mpsc::channel();
        let path = self.path.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                // Writing takes the file server's time, which all machines agree on.
                let _ = File::options().write(true).open(&path).and_then(|mut file| file.write_all(b"\n"));
            }
        });
        let thread = thread.cannot("start a thread for", &self.path)?;
        self.heartbeat = Some(Heartbeat { stop, thread });
        Ok(())
    }

    /// Fails if the lease has lapsed and another run has taken over.
    pub fn check(&self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path).display();
        ensure!(
            self.path.exists(),
            Refused,
            "{folder} was taken over or deleted by another run while this one used it"
        );
        Ok(())
    }

    /// Fails as [`Self::take`] would if a live run holds a folder, and changes nothing.
    pub fn check_free(folder: &Path) -> Result<()> {
        Self::holder(folder)?.map_or(Ok(()), |holder| Err(in_use(folder, &holder)))
    }

    /// Describes the live run that holds a folder, if any.
    pub fn holder(folder: &Path) -> Result<Option<String>> {
        let mut leases = names_in(folder)?.into_iter().filter(|name| name.starts_with(PREFIX));
        Ok(leases.find_map(|name| describe_if_live(folder, &name, SystemTime::now())))
    }
}

fn in_use(folder: &Path, holder: &str) -> Error {
    error!(Refused, "{} is in use by another run ({holder}); wait for it to end, or stop it", folder.display())
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(Heartbeat { stop, thread }) = self.heartbeat.take() {
            drop(stop);
            let _ = thread.join();
        }
        let _ = fs::remove_file(&self.path);
    }
}

/// A name for a lease of this process.
fn new_name() -> String {
    let pid = std::process::id();
    let started = start_time(pid).unwrap_or(0);
    let host: String =
        host().chars().filter(|letter| letter.is_ascii_alphanumeric() || ".-".contains(*letter)).collect();
    format!("{PREFIX}{}_{pid}_{started}_{}_{host}", machine(), random_name())
}

/// Deletes the leases that dead runs left in a folder, and describes a live one beside our `own`, if any.
fn clear_dead_leases(folder: &Path, own: &str, now: SystemTime) -> Result<Option<String>> {
    let mut holder = None;
    for name in names_in(folder)?.iter().filter(|name| name.starts_with(PREFIX) && *name != own) {
        if let Some(live) = describe_if_live(folder, name, now) {
            holder = Some(live);
        } else {
            if_present(fs::remove_file(folder.join(name))).cannot("write in", folder)?;
        }
    }
    Ok(holder)
}

/// Describes the run that has the lease `name`, unless it is dead.
fn describe_if_live(folder: &Path, name: &str, now: SystemTime) -> Option<String> {
    let [on_machine, pid, started, _, host] = name[PREFIX.len()..].splitn(5, '_').collect::<Vec<_>>()[..] else {
        return None;
    };
    if on_machine == machine() {
        let running_since = start_time(pid.parse().ok()?)?;
        let started: u64 = started.parse().ok()?;
        let may_be_same = running_since == started || running_since == 0 || started == 0;
        return may_be_same.then(|| format!("process {pid} on this host"));
    }
    // Opening refreshes what NFS has cached. Another user's lease may allow only a look at its times.
    let path = folder.join(name);
    let found = File::open(&path).and_then(|file| file.metadata()).or_else(|_| path.metadata());
    let beat = if_present(found.and_then(|found| found.modified())).unwrap_or(Some(now))?;
    let left = LAPSE.checked_sub(now.duration_since(beat).unwrap_or_default())?;
    Some(format!("process {pid} on {host}; if that is dead, its hold ends in {} s", left.as_secs() + 1))
}

/// Is the same for processes that can see each other's ids.
fn machine() -> String {
    format!("{:016x}", checksum(scope_of_ids().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_holder_keeps_others_out() {
        let folder = tempfile::tempdir().unwrap();
        let held = Lease::take(folder.path()).unwrap();
        assert!(Lease::take(folder.path()).unwrap_err().to_string().contains("in use"));
        held.check().unwrap();
        drop(held);

        let same_id_reused = format!("{PREFIX}{}_{}_1_0_here", machine(), std::process::id());
        File::create(folder.path().join(same_id_reused)).unwrap();
        let elsewhere = File::create(folder.path().join(format!("{PREFIX}0_1_1_0_node7"))).unwrap();
        assert!(Lease::take(folder.path()).unwrap_err().to_string().contains("node7"));
        elsewhere.set_modified(SystemTime::now() - 2 * LAPSE).unwrap();
        drop(elsewhere);
        let _taken = Lease::take(folder.path()).unwrap();
        assert_eq!(names_in(folder.path()).unwrap().len(), 1);
    }
}
