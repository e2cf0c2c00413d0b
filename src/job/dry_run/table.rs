//! The whole run's table, from the sample's.

use crate::job::Job;
use crate::job::table::WrittenTable;
use segtools_base::{IoContext, Result};
use segtools_blockwise::rehearsal::Stored;
use segtools_table::write::{TableEncoder, TableWriter};
use serde_json::Value;
use std::path::Path;

/// About this part of a table's time goes to its rows. The rest goes to adding up the blocks' pieces.
const PART_FOR_ROWS: f64 = 0.5;

impl Job<'_> {
    /// In a dry run, notes how much larger the table at `path` would be.
    pub(in crate::job) fn note_sampled_table(
        &self,
        path: &Path,
        WrittenTable { rows, seconds }: WrittenTable,
        encoder: &TableEncoder,
        provenance: &Value,
    ) -> Result<()> {
        let Some(dry_run) = &self.dry_run else { return Ok(()) };
        let pieces_factor = dry_run.rehearsal.drawn_factor();
        let scale = dry_run.objects.filter(|_| rows > 0);
        let rows_factor = scale.map_or(pieces_factor, |scale| scale.whole(rows) / rows as f64);
        // The reduction has scaled all of its time as the pieces grow.
        dry_run.rehearsal.add_seconds(seconds * PART_FOR_ROWS * (rows_factor - pieces_factor).min(0.0));

        let mut without_rows = Vec::new();
        let mut writer = TableWriter::new(encoder, &mut without_rows)?;
        writer.record(provenance);
        writer.finish()?;
        let fixed_part = without_rows.len() as f64 / path.metadata().cannot("read", path)?.len() as f64;
        let factor = fixed_part + (1.0 - fixed_part) * rows_factor;
        dry_run.rehearsal.note_stored(Stored { path: path.to_owned(), factor, most_files: 1.0 });
        Ok(())
    }
}
