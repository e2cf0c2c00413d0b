//! Waiting for what another machine has written.
//!
//! A network file system remembers that a name was missing, and what a folder held. So a file that is known to be
//! stored can stay hidden for a while, and not finding it proves nothing at first.

use crate::Monitor;
use segtools_base::Result;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// By default, NFS trusts what it knows of a folder for up to a minute.
pub(crate) const LONGEST_CACHED: Duration = Duration::from_secs(70);

/// How long to look for something that is known to be stored.
#[derive(Clone)]
pub struct Patience {
    longest: Duration,
    monitor: Monitor,
}

impl Default for Patience {
    /// For a run on one machine, which sees its own writes at once.
    fn default() -> Self {
        Self::new(Duration::ZERO, Monitor::new(None))
    }
}

impl Patience {
    pub(crate) fn new(longest: Duration, monitor: Monitor) -> Self {
        Self { longest, monitor }
    }

    /// Repeats a look at `path` until it returns true. Returns false if it never does.
    pub fn until(&self, path: &Path, mut look: impl FnMut() -> Result<bool>) -> Result<bool> {
        if look()? {
            return Ok(true);
        }
        let started = Instant::now();
        loop {
            refresh(path);
            let is_found = look()?;
            if is_found || started.elapsed() >= self.longest {
                return Ok(is_found);
            }
            self.monitor.check()?;
            std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(500)));
        }
    }

    /// Waits until a file shows. If it never does, reading it will say so.
    pub fn wait_for(&self, path: &Path) -> Result<()> {
        self.until(path, || Ok(path.exists())).map(drop)
    }
}

/// Opens each folder on the way to `path`, which makes NFS ask its server whether that folder has changed.
fn refresh(path: &Path) {
    let folders = Vec::from_iter(path.ancestors().filter(|folder| folder.is_absolute()));
    for folder in folders.into_iter().rev() {
        let _ = fs::read_dir(folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observer;
    use segtools_base::ErrorKind;
    use std::sync::Arc;

    fn found_at_look(patience: &Patience, number: u32) -> Result<bool> {
        let mut looks = 0;
        patience.until(Path::new("nowhere"), || {
            looks += 1;
            Ok(looks == number)
        })
    }

    #[test]
    fn it_looks_until_found_out_of_time_or_cancelled() {
        struct Cancelled;
        impl Observer for Cancelled {
            fn is_cancelled(&self) -> bool {
                true
            }
        }
        assert!(found_at_look(&Patience::default(), 2).unwrap());
        assert!(!found_at_look(&Patience::default(), 3).unwrap());
        assert!(found_at_look(&Patience::new(LONGEST_CACHED, Monitor::new(None)), 5).unwrap());
        assert!(!found_at_look(&Patience::new(Duration::from_millis(30), Monitor::new(None)), 1000).unwrap());
        let cancelled = Patience::new(LONGEST_CACHED, Monitor::new(Some(Arc::new(Cancelled))));
        assert_eq!(found_at_look(&cancelled, 5).unwrap_err().kind(), ErrorKind::Interrupted);
    }
}
