//! Reading back the Parquet tables that this crate writes.

use super::{Rows, TableReader};
use crate::Table;
use crate::table::{PROVENANCE_NOTE, Scale, UNIT_NOTE, VOXEL_SIZE_NOTE};
use segtools_base::{Result, error};
use std::path::Path;

/// A Parquet file of a [`TableWriter`](crate::write::TableWriter), with the types, unit and voxel size that it had.
pub struct StoredTable {
    reader: TableReader<'static>,
    empty: Table,
}

impl StoredTable {
    /// Reads the file's layout.
    ///
    /// # Errors
    /// If it is missing, damaged, or another program's.
    pub fn open(path: &Path) -> Result<Self> {
        let mut reader = TableReader::open(path, "table", "label")?;
        let empty = layout(&reader).map_err(|cause| cause.about(path.display()))?;
        for place in 0..empty.columns.len() {
            reader.choose(place);
        }
        Ok(Self { reader, empty })
    }

    /// The table without rows.
    pub fn empty(&self) -> Table {
        self.empty.clone()
    }

    /// The rows, in batches of at most `rows`. An error is the last item.
    pub fn batches(mut self, rows: usize) -> impl Iterator<Item = Result<Table>> + Send {
        let mut has_failed = false;
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let batch = self.reader.next_batch(rows).transpose()?;
            has_failed = batch.is_err();
            Some(batch.map(|batch| self.empty.with_cells(batch.columns)))
        })
    }
}

/// What the footer of a Parquet file says.
pub struct TableFacts {
    /// The number of rows.
    pub rows: u64,
    /// The columns' names.
    pub columns: Vec<String>,
    /// What it records of how segtools made it, or null.
    pub provenance: serde_json::Value,
}

impl TableFacts {
    /// `None` for a table in another format.
    ///
    /// # Errors
    /// If the file is missing or damaged.
    pub fn of_parquet(path: &Path) -> Result<Option<Self>> {
        let reader = TableReader::open(path, "table", "label")?;
        let Rows::Parquet(file) = &reader.rows else { return Ok(None) };
        let provenance = file.note(PROVENANCE_NOTE).and_then(|note| note.parse().ok()).unwrap_or_default();
        Ok(Some(Self { rows: file.rows(), columns: reader.names().to_vec(), provenance }))
    }
}

fn layout(reader: &TableReader) -> Result<Table> {
    let foreign = || error!(Input, "this is not a Parquet table that segtools wrote");
    let Rows::Parquet(file) = &reader.rows else { return Err(foreign()) };
    let unit = file.note(UNIT_NOTE).ok_or_else(foreign)?;
    let voxel_size = file.note(VOXEL_SIZE_NOTE).and_then(|note| serde_json::from_str(note).ok()).ok_or_else(foreign)?;
    let columns = (0..reader.names().len()).map(|place| file.empty_column(place)).collect::<Result<Vec<_>>>()?;
    if columns.is_empty() {
        return Err(foreign());
    }
    Ok(Table { columns, scale: Scale::from_notes(unit, voxel_size) })
}
