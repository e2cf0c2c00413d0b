//! The files that one task of the write stage has open.

use rayon::ThreadPool;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_grid::{Index, Region};
use segtools_volume::write::{ArrayWriter, FileWriter};
use std::path::PathBuf;

struct OpenFile<'a> {
    writer: FileWriter<'a>,
    voxels_left: u64,
}

/// Each file is open until its last chunk has come.
pub(super) struct OpenFiles<'a> {
    writer: &'a ArrayWriter,
    /// Where storing a file is mostly waiting, as many are stored at once as this has threads.
    pool: Option<&'a ThreadPool>,
    open: FxHashMap<Index, OpenFile<'a>>,
    complete: Vec<FileWriter<'a>>,
    pub stored: StoredFiles,
}

#[derive(Default)]
pub(super) struct StoredFiles {
    /// The numbers of those that have chunks.
    pub numbers: Vec<u64>,
    /// Those that are not yet sure to be on the disk.
    pub unsynced: Vec<PathBuf>,
}

impl<'a> OpenFiles<'a> {
    pub fn new(writer: &'a ArrayWriter, pool: Option<&'a ThreadPool>) -> Self {
        Self { writer, pool, open: FxHashMap::default(), complete: Vec::new(), stored: StoredFiles::default() }
    }

    /// Adds a chunk, with its bytes unless it holds only the fill value.
    pub fn add(&mut self, chunk: &Region, encoded: Option<&[u8]>) -> Result<()> {
        let files = self.writer.spec.files();
        let position = chunk.cells(files.cell).start;
        let number = files.number(chunk.frame, position);
        let mut file = self.open.remove(&position).unwrap_or_else(|| OpenFile {
            writer: self.writer.begin(chunk),
            voxels_left: files.region(number).voxels(),
        });
        if let Some(encoded) = encoded {
            file.writer.add(chunk.start, encoded)?;
        }
        file.voxels_left -= chunk.voxels();
        if file.voxels_left > 0 {
            self.open.insert(position, file);
            return Ok(());
        }
        self.stored.numbers.extend(file.writer.has_chunks().then_some(number));
        self.complete.push(file.writer);
        if self.complete.len() >= self.pool.map_or(1, ThreadPool::current_num_threads) {
            self.store_complete()?;
        }
        Ok(())
    }

    /// Stores the files that have all their chunks.
    pub fn store_complete(&mut self) -> Result<()> {
        let complete = std::mem::take(&mut self.complete);
        let unsynced: Result<Vec<_>> = match self.pool {
            Some(pool) => pool.install(|| complete.into_par_iter().with_max_len(1).map(FileWriter::finish).collect()),
            None => complete.into_iter().map(FileWriter::finish).collect(),
        };
        self.stored.unsynced.extend(unsynced?.into_iter().flatten());
        Ok(())
    }
}
