//! How much memory this process holds.

/// The resident memory, in bytes.
#[derive(Clone, Copy)]
pub struct Resident {
    /// At this moment.
    pub now: u64,
    /// At most so far.
    pub peak: u64,
}

impl Resident {
    /// `None` where the system does not tell.
    pub fn measure() -> Option<Self> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let bytes = |name: &str| {
            let kibibytes = status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
            kibibytes.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
        };
        Some(Self { now: bytes("VmRSS:")?, peak: bytes("VmHWM:")? })
    }
}
