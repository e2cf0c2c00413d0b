//! How much memory this process may use, and how much it holds.

/// The least of the machine's memory and the limits of this process's control groups.
#[cfg(target_os = "linux")]
pub fn allowed() -> Option<u64> {
    use std::fs::read_to_string;
    let machine = bytes_in(&read_to_string("/proc/meminfo").ok()?, "MemTotal:")?;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some(("/sys/fs/cgroup", group, "memory.max")),
        [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
            Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
        }
        _ => None,
    });
    let limits = limits.flat_map(|(mount, group, file)| {
        let groups = std::path::Path::new(group).ancestors();
        groups.filter_map(move |group| {
            read_to_string(format!("{mount}{}/{file}", group.display())).ok()?.trim().parse().ok()
        })
    });
    limits.chain([machine]).min()
}

/// The machine's memory.
#[cfg(not(target_os = "linux"))]
pub fn allowed() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    Some(system.total_memory()).filter(|&bytes| bytes > 0)
}

/// The resident memory, in bytes.
#[derive(Clone, Copy)]
pub struct Resident {
    /// At this moment.
    pub now: u64,
    /// At most so far.
    pub peak: u64,
}

impl Resident {
    /// `None` except on Linux.
    pub fn measure() -> Option<Self> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        Some(Self { now: bytes_in(&status, "VmRSS:")?, peak: bytes_in(&status, "VmHWM:")? })
    }
}

/// An amount in one of Linux's lists, which give it in KiB.
fn bytes_in(list: &str, name: &str) -> Option<u64> {
    let kibibytes = list.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
    kibibytes.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_allowed_memory_is_in_bytes() {
        assert!((64 << 20..1 << 46).contains(&super::allowed().unwrap()));
    }
}
