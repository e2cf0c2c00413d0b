//! Which files a write stage has stored.

use super::Written;
use super::record::WriteRecord;
use crate::sources::recorded::FileList;
use crate::stages::blocks;
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Engine, Record, Records};
use segtools_grid::{Grid, Region};
use segtools_volume::array::Document;
use segtools_volume::store::Node;
use segtools_volume::write::ArrayWriter;
use std::path::PathBuf;

/// An array whose write stage has ended.
pub(crate) struct StoredArray {
    pub written: Written,
    pub(super) writer: ArrayWriter,
    /// The tasks' boxes.
    pub(super) grid: Grid,
    pub(super) records: Records,
    /// The stage's folder.
    pub(super) folder: PathBuf,
}

impl StoredArray {
    /// Fails if a file that the records name is gone, as it can be where old files are purged from a scratch disk.
    pub fn check_files(&self, engine: &Engine) -> Result<()> {
        let files = self.writer.spec.files();
        if blocks::are_too_many_for_driver(files.count(), engine) {
            return Ok(());
        }
        let patience = engine.patience();
        let check = |record: Record| {
            for number in WriteRecord::read(record)?.files.unwrap_or_default() {
                let Some(path) = self.writer.file(&files.region(number)).local_path() else { break };
                ensure!(
                    patience.until(&path, || Ok(path.exists()))?,
                    Input,
                    "{} is missing, though this run stored it; run the command again, to redo it",
                    path.display()
                );
            }
            Ok(())
        };
        self.records.iter().try_for_each(check)
    }

    /// Lists the files that the records name, for a later stage that reads the array.
    pub fn list_files(&self) -> Result<FileList> {
        let files_of = |record: Record| {
            // A record of 0.1.0 only counts its files, which have been found to be all there.
            let WriteRecord { files, file_count, .. } = WriteRecord::read(record)?;
            let files = files.map_or_else(|| present_files(&self.writer, &self.grid.region(record.task())), Ok)?;
            if files.len() as u64 == file_count { Ok(files) } else { Err(damaged()) }
        };
        // No cache can hold an earlier list under this name.
        let path = self.folder.join(format!("stored-{:016x}", self.records.digest()));
        FileList::write(path, self.grid, self.records.iter().map(files_of))
    }
}

/// The numbers of the files that are found in a region, ascending.
pub(super) fn present_files(writer: &ArrayWriter, region: &Region) -> Result<Vec<u64>> {
    let files = writer.spec.files();
    let if_present = |number| Ok(writer.file(&files.region(number)).stamp()?.map(|_| number));
    files.touching(region).filter_map(|number| if_present(number).transpose()).collect()
}

/// Whether a listing of `root` shows that the array at `path` in it has no files.
pub(super) fn is_unwritten(root: &Node, path: &str) -> bool {
    let mut is_begun = false;
    let is_listed = root.list(|entry| {
        is_begun |= if path.is_empty() { !Document::FILES.contains(&entry.name.as_str()) } else { entry.name == path };
        !is_begun
    });
    is_listed.unwrap_or(false) && !is_begun
}
