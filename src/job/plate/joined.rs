//! The tables of a plate's fields as one, with the columns `well` and `field`.

use super::stage::table_path;
use crate::job::table::Batches;
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_table::Table;
use segtools_table::read::StoredTable;
use segtools_volume::image::plate::Field;
use std::path::{Path, PathBuf};

/// A cell as it is read, as an array, and as text.
const BYTES_PER_CELL: u64 = 64;
const BATCHES_AT_ONCE: u64 = 4;
/// A batch of this many rows is large enough for a Parquet row group.
const USUAL_ROWS: u64 = 1 << 16;

pub(super) struct JoinedTables<'a> {
    fields: &'a [Field],
    work: PathBuf,
    /// What the progress and the report call the joining.
    stage: &'static str,
    /// A field's table, without rows.
    layout: Table,
    empty: Table,
}

impl<'a> JoinedTables<'a> {
    pub fn open(fields: &'a [Field], work: &Path, stage: &'static str) -> Result<Self> {
        let mut layout = StoredTable::open(&table_path(work, 0))?.empty();
        // Where an image covers only a part of one field's labels, its least and greatest values are floats.
        for task in 1..fields.len() as u64 {
            layout = layout.with_floats_of(&StoredTable::open(&table_path(work, task))?.empty());
        }
        Ok(Self { fields, work: work.to_owned(), stage, empty: layout.with_field("", "")?, layout })
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.empty.columns().map(|(name, _)| name).collect()
    }

    /// A field's table in batches of at most `rows`.
    fn batches(&self, task: usize, rows: usize) -> Result<impl Iterator<Item = Result<Table>>> {
        let field = &self.fields[task];
        let stored = StoredTable::open(&table_path(&self.work, task as u64))?;
        let is_alike = stored.empty().with_floats_of(&self.layout).has_layout_of(&self.layout);
        ensure!(
            is_alike,
            Input,
            "{} has other axes, channels or units than the first field; measure it alone",
            field.path()
        );
        Ok(stored.batches(rows).map(|batch| batch?.with_floats_of(&self.layout).with_field(&field.well, &field.name)))
    }
}

impl Batches for JoinedTables<'_> {
    fn empty(&self) -> Table {
        self.empty.clone()
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        // Freed buffers of the fields may still be resident, so only half of the memory is planned for.
        let row_bytes = BYTES_PER_CELL * self.empty.columns().len() as u64;
        let rows = (engine.resources.usable() / 2 / BATCHES_AT_ONCE / row_bytes).clamp(16, USUAL_ROWS);
        let progress = engine.monitor.stage(self.stage, Some(self.fields.len() as u64));
        let batches = (0..self.fields.len()).flat_map(|task| {
            let opened = progress.advance(1).and_then(|()| self.batches(task, rows as usize));
            let failure = opened.as_ref().err().cloned().map(Err);
            opened.into_iter().flatten().chain(failure)
        });
        engine.resources.map_in_order(batches, BATCHES_AT_ONCE as usize, |batch| prepare(batch?), &mut consume)
    }
}
