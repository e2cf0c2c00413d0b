//! This process, and whether others still run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// The status of a process that Ctrl-C has ended.
pub const INTERRUPTED_STATUS: u8 = 130;

/// Has Ctrl-C and requests to end set a flag. A second Ctrl-C ends the process at once.
#[cfg(unix)]
pub fn note_interrupts(flag: &Arc<AtomicBool>) {
    use signal_hook::consts::signal::{SIGINT, SIGTERM};
    let _ = signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED_STATUS.into(), flag.clone());
    for signal in [SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, flag.clone());
    }
}

/// Has Ctrl-C and Ctrl-Break set a flag. A second one ends the process at once.
#[cfg(windows)]
pub fn note_interrupts(flag: &Arc<AtomicBool>) {
    // This listens to the console itself. Through the C runtime, as with signal-hook, Ctrl-C crashes under Wine.
    let flag = flag.clone();
    let _ = ctrlc::set_handler(move || {
        let was_set = flag.swap(true, std::sync::atomic::Ordering::SeqCst);
        if was_set {
            std::process::exit(INTERRUPTED_STATUS.into());
        }
    });
}

/// Raises the limit on open files as far as this process may.
pub fn allow_many_open_files() {
    let _ = rlimit::increase_nofile_limit(u64::MAX);
}

/// The machine's name.
pub fn host() -> String {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_string_lossy().into_owned();
    #[cfg(windows)]
    return sysinfo::System::host_name().unwrap_or_default();
}

/// A text that is the same for processes that can see each other's ids.
pub fn scope_of_ids() -> String {
    if !cfg!(target_os = "linux") {
        return host();
    }
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {boot} {}", host(), namespace.display())
}

/// When a live process began, which tells it from a later one with the same id. 0 where that cannot be known.
#[cfg(target_os = "linux")]
pub fn start_time(pid: u32) -> Option<u64> {
    let Ok(stat) = std::fs::read_to_string(format!("/proc/{pid}/stat")) else { return is_hidden(pid).then_some(0) };
    // The program's name may hold spaces. The state is the first field after it, and the start the twentieth.
    let (_, after_name) = stat.rsplit_once(')')?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let has_ended = matches!(*fields.first()?, "Z" | "X");
    if has_ended { None } else { fields.get(19)?.parse().ok() }
}

/// When a live process began, which tells it from a later one with the same id. 0 where that cannot be known.
#[cfg(not(target_os = "linux"))]
pub fn start_time(pid: u32) -> Option<u64> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
    let id = Pid::from_u32(pid);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, ProcessRefreshKind::nothing());
    let Some(process) = system.process(id) else { return is_hidden(pid).then_some(0) };
    (process.status() != ProcessStatus::Zombie).then(|| process.start_time())
}

/// Whether a process exists that the system does not describe, such as another user's.
#[cfg(unix)]
fn is_hidden(pid: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Windows lists every process.
#[cfg(windows)]
fn is_hidden(_pid: u32) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::{Command, Stdio};

    #[test]
    fn only_a_live_process_has_a_start_time() {
        let own = start_time(std::process::id());
        assert!(own > Some(0));
        assert_eq!(start_time(std::process::id()), own);

        // A shell waits for as long as its input is open.
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        assert!(start_time(child.id()).is_some());
        child.kill().and(child.wait()).unwrap();
        assert_eq!(start_time(child.id()), None);
    }
}
