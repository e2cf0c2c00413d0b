//! An output table: a file, stdout, or batches of rows for the caller.

use super::command::Destination;
use super::id_lists::IdList;
use super::object_table::ObjectTable;
use super::output::Output;
use super::publishing::Staged;
use super::{Job, Setup};
use crate::stages::crops::Cropper;
use segtools_base::{Result, bail, ensure};
use segtools_blockwise::{Engine, Records};
use segtools_system::syncing;
use segtools_table::Table;
use segtools_table::write::{Format, TableEncoder, TableWriter};
use segtools_volume::store::{Node, Upload};
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

pub(crate) enum TableTarget {
    File { output: Box<Output>, format: Format },
    Caller,
}

/// What writing a table took.
#[derive(Clone, Copy)]
pub(super) struct WrittenTable {
    pub rows: u64,
    pub seconds: f64,
}

/// A table that comes in batches of rows.
pub(crate) trait Batches {
    /// The table without rows.
    fn empty(&self) -> Table;

    /// Has `prepare` work on several batches at once, and hands its results to `consume` in order.
    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()>;

    /// Has a cluster's workers encode the batches, if that is possible and pays. Each record has one, packed.
    fn encode_on_workers(&self, _format: Format, _engine: &Engine) -> Result<Option<Records>> {
        Ok(None)
    }
}

impl Setup<'_> {
    /// Names the product: a table, which is stored or goes to memory as the caller asked.
    pub fn plan_table(&mut self) -> Result<TableTarget> {
        if let Destination::Rows(_) = self.destination {
            return Ok(TableTarget::Caller);
        }
        let path = self.destination.path()?.to_owned();
        self.plan_table_file(&path)
    }

    /// Names a table that is written beside the product.
    pub fn plan_extra_table(&mut self, path: &Path) -> Result<TableTarget> {
        let is_in_memory = matches!(self.destination, Destination::Array(_));
        ensure!(!is_in_memory, Usage, "a table needs an output path; or call measure on the result");
        self.extra_table = Some(path.to_owned());
        self.plan_table_file(path)
    }

    fn plan_table_file(&mut self, path: &Path) -> Result<TableTarget> {
        // A field's table waits in the work folder to be joined with the others.
        let field = self.settings.field.as_ref();
        let path = field.map_or(path, |field| &field.table);
        let format = Format::of(path)?;
        let output = Output::file(path, self.settings.overwrite || field.is_some(), &self.settings.access())?;
        self.add_output(&output);
        Ok(TableTarget::File { output: Box::new(output), format })
    }
}

impl Job<'_> {
    /// Writes a table, which is published when the stages have ended. Returns the number of its rows.
    pub fn write_table(&mut self, batches: &impl Batches, target: &TableTarget) -> Result<u64> {
        let TableTarget::File { output, format } = target else { return self.pass_rows(batches) };
        let is_stored = output.node().is_some() || self.dry_run.is_some();
        let staged = is_stored.then(|| self.staging(output, "table")).transpose()?;
        let mut sink = Sink { upload: staged.as_ref().map(Node::create).transpose()? };
        let encoder = TableEncoder::new(*format, &batches.empty())?;
        let mut writer = TableWriter::new(&encoder, &mut sink)?;
        let provenance = self.provenance_of(output);
        writer.record(&provenance);
        let started = Instant::now();
        if let Some(records) = batches.encode_on_workers(*format, &self.engine)? {
            let progress = self.engine.monitor.stage("join", Some(records.count() as u64));
            for record in records.iter() {
                let mut packed = Vec::new();
                record.read(0..record.size(), &mut packed)?;
                writer.append(encoder.unpack(packed)?)?;
                progress.advance(1)?;
            }
        } else {
            batches.for_each(&self.engine, |batch| encoder.encode(&batch), |encoded| writer.append(encoded))?;
        }
        let written = WrittenTable { rows: writer.finish()?, seconds: started.elapsed().as_secs_f64() };
        if let Some(upload) = sink.upload
            && let Some(path) = upload.commit()?
        {
            syncing::path(&path)?;
            self.note_sampled_table(&path, written, &encoder, &provenance)?;
        }
        self.staged.extend(staged.map(|node| Staged { output: (**output).clone(), node }));
        Ok(written.rows)
    }

    /// Hands a table's objects to the caller, as [`ObjectTable::crop`] does.
    pub fn pass_objects(&mut self, table: &ObjectTable, cropper: Cropper, ids: Option<&IdList>) -> Result<u64> {
        let Destination::Objects(visit) = &mut self.destination else { bail!(Usage, "this needs a caller") };
        table.crop(cropper, ids, &self.engine, &mut |_, object| visit(object))
    }

    fn pass_rows(&mut self, batches: &impl Batches) -> Result<u64> {
        let mut rows = 0;
        if let Destination::Rows(visit) = &mut self.destination {
            visit(batches.empty())?;
            batches.for_each(&self.engine, Ok, |batch| {
                rows += batch.len() as u64;
                visit(batch)
            })?;
        }
        Ok(rows)
    }
}

/// A file, or else stdout.
struct Sink {
    upload: Option<Box<dyn Upload>>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.upload {
            Some(upload) => upload.write(bytes).map_err(io::Error::other)?,
            None => match io::stdout().write_all(bytes) {
                // A reader that has closed its pipe has all that it wants.
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
                written => written?,
            },
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
