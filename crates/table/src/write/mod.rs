//! Writing tables as CSV, TSV and Parquet, a batch at a time.
//!
//! A [`TableEncoder`] does the costly part, on any number of threads. A [`TableWriter`] puts its results in order.

mod parquet;
#[cfg(test)]
mod tests;
mod text;

use self::parquet::{EncodedColumn, ParquetEncoder, ParquetFile};
use crate::Table;
use crate::table::PROVENANCE_NOTE;
use segtools_base::encoding::{Put, Take};
use segtools_base::{Error, Result, bail, ensure, error};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;

/// A table's file format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    /// Text with this delimiter.
    Text(u8),
    /// Parquet, with a row group for each batch.
    Parquet,
}

impl Format {
    /// The format that a path's ending names. `-`, which stands for stdout, is CSV.
    ///
    /// # Errors
    /// If the ending is unknown.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            _ if path == Path::new("-") => Ok(Self::Text(b',')),
            "csv" => Ok(Self::Text(b',')),
            "tsv" => Ok(Self::Text(b'\t')),
            "parquet" => Ok(Self::Parquet),
            _ => bail!(Usage, "the table {} must end in .csv, .tsv or .parquet, or be - for stdout", path.display()),
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Io, "cannot write the table: {cause}")
}

/// Turns batches of rows into the bytes of a file.
pub struct TableEncoder {
    empty: Table,
    encoding: Encoding,
}

enum Encoding {
    Text { delimiter: u8 },
    Parquet(ParquetEncoder),
}

/// A batch of rows, ready to be written.
pub struct EncodedRows {
    count: u64,
    bytes: EncodedBytes,
}

enum EncodedBytes {
    Text(Vec<u8>),
    Parquet(Vec<EncodedColumn>),
}

impl TableEncoder {
    /// An encoder for batches with the layout of `empty`, whose unit and voxel size the file gets.
    pub fn new(format: Format, empty: &Table) -> Result<Self> {
        let encoding = match format {
            Format::Text(delimiter) => Encoding::Text { delimiter },
            Format::Parquet => Encoding::Parquet(ParquetEncoder::new(empty).map_err(failed)?),
        };
        Ok(Self { empty: empty.clone(), encoding })
    }

    /// Encodes a batch.
    ///
    /// # Errors
    /// If it has another layout.
    pub fn encode(&self, batch: &Table) -> Result<EncodedRows> {
        ensure!(batch.has_layout_of(&self.empty), Input, "rows with different columns or units cannot share a table");
        let bytes = match &self.encoding {
            Encoding::Text { delimiter } => EncodedBytes::Text(text::rows(batch, *delimiter)),
            Encoding::Parquet(encoder) => EncodedBytes::Parquet(encoder.encode(batch).map_err(failed)?),
        };
        Ok(EncodedRows { count: batch.len() as u64, bytes })
    }

    /// Appends encoded rows to a buffer, for [`Self::unpack`] in another process.
    pub fn pack(&self, rows: EncodedRows, into: &mut Vec<u8>) -> Result<()> {
        into.fixed(rows.count);
        match (&self.encoding, rows.bytes) {
            (Encoding::Parquet(encoder), EncodedBytes::Parquet(columns)) => encoder.pack(columns, into).map_err(failed),
            (Encoding::Text { .. }, EncodedBytes::Text(text)) => into.write_all(&text).map_err(failed),
            _ => Err(failed("the rows were encoded for another format")),
        }
    }

    /// The rows that an encoder of the same format and layout has packed.
    pub fn unpack(&self, mut packed: Vec<u8>) -> Result<EncodedRows> {
        let count = Take(&packed).fixed()?;
        packed.drain(..size_of::<u64>());
        let bytes = match &self.encoding {
            Encoding::Text { .. } => EncodedBytes::Text(packed),
            Encoding::Parquet(_) => EncodedBytes::Parquet(self::parquet::unpack(packed).map_err(failed)?),
        };
        Ok(EncodedRows { count, bytes })
    }
}

/// Writes encoded batches one after another.
pub struct TableWriter<W: Write + Send> {
    file: OpenFile<W>,
    rows: u64,
}

enum OpenFile<W: Write + Send> {
    Text(W),
    Parquet(Box<ParquetFile<W>>),
}

impl<W: Write + Send> TableWriter<W> {
    /// Starts the file.
    pub fn new(encoder: &TableEncoder, mut sink: W) -> Result<Self> {
        let file = match &encoder.encoding {
            Encoding::Text { delimiter } => {
                sink.write_all(&text::header(&encoder.empty, *delimiter)).map_err(failed)?;
                OpenFile::Text(sink)
            }
            Encoding::Parquet(encoder) => OpenFile::Parquet(Box::new(ParquetFile::new(encoder, sink).map_err(failed)?)),
        };
        Ok(Self { file, rows: 0 })
    }

    /// Writes a batch that this writer's encoder has made.
    pub fn append(&mut self, rows: EncodedRows) -> Result<()> {
        if rows.count == 0 {
            return Ok(());
        }
        self.rows += rows.count;
        match (&mut self.file, rows.bytes) {
            (OpenFile::Text(sink), EncodedBytes::Text(text)) => sink.write_all(&text).map_err(failed),
            (OpenFile::Parquet(file), EncodedBytes::Parquet(columns)) => file.append(columns).map_err(failed),
            _ => Err(failed("the rows were encoded for another format")),
        }
    }

    /// Adds a record of how the table was made, if its format has a place for that.
    pub fn record(&mut self, provenance: &serde_json::Value) {
        if let OpenFile::Parquet(file) = &mut self.file {
            file.add_note(PROVENANCE_NOTE, provenance.to_string());
        }
    }

    /// Ends the file and flushes the sink. Returns the number of rows.
    pub fn finish(self) -> Result<u64> {
        match self.file {
            OpenFile::Text(mut sink) => sink.flush().map_err(failed)?,
            OpenFile::Parquet(file) => file.finish().map_err(failed)?,
        }
        Ok(self.rows)
    }
}
