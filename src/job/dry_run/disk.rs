//! What the whole run would store, from what a dry run's scratch folder holds.

use super::OUTPUTS;
use segtools_base::{IoContext, Result};
use segtools_blockwise::WorkFolder;
use segtools_blockwise::rehearsal::Stored;
use segtools_volume::array::Document;
use std::path::Path;
use walkdir::WalkDir;

#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub bytes: f64,
    pub files: f64,
}

impl Amount {
    fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.files += other.files;
    }

    fn scaled(self, stored: &Stored) -> Self {
        let files = (self.files * stored.factor).min(stored.most_files).max(self.files);
        Self { bytes: self.bytes * stored.factor, files }
    }
}

#[derive(Default)]
pub(super) struct Usage {
    pub output: Amount,
    pub work: Amount,
    /// The files that the scratch folder really has.
    pub found_files: f64,
}

/// Whether a file is as large whatever the number of blocks.
fn is_metadata(name: &str) -> bool {
    Document::FILES.contains(&name) || WorkFolder::is_own_file(name) || name.ends_with(".json")
}

impl Usage {
    /// What lies in none of the `noted` places has a file for each block, of which there are `factor` times as many.
    pub fn of(scratch: &Path, noted: &[Stored], factor: f64) -> Result<Self> {
        let rest = Stored { path: scratch.to_owned(), factor, most_files: f64::INFINITY };
        let outputs = Stored { path: scratch.join(OUTPUTS), ..rest };
        let places = Vec::from_iter([&rest, &outputs].into_iter().chain(noted));
        let mut found = vec![Amount::default(); places.len()];
        let mut usage = Self::default();
        for entry in WalkDir::new(scratch) {
            let entry = entry.map_err(std::io::Error::from).cannot("read", scratch)?;
            let metadata = entry.metadata().map_err(std::io::Error::from).cannot("read", entry.path())?;
            if !metadata.is_file() {
                continue;
            }
            usage.found_files += 1.0;
            let file = Amount { bytes: metadata.len() as f64, files: 1.0 };
            match places.iter().rposition(|place| entry.path().starts_with(&place.path)) {
                Some(place) if !is_metadata(&entry.file_name().to_string_lossy()) => found[place].add(file),
                _ => usage.total_for(entry.path(), scratch).add(file),
            }
        }
        for (place, found) in places.into_iter().zip(found) {
            usage.total_for(&place.path, scratch).add(found.scaled(place));
        }
        Ok(usage)
    }

    fn total_for(&mut self, path: &Path, scratch: &Path) -> &mut Amount {
        if path.starts_with(scratch.join(OUTPUTS)) { &mut self.output } else { &mut self.work }
    }
}
