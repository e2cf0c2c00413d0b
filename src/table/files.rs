//! Writing tables as CSV, TSV and Parquet, a batch at a time. Batches are encoded in parallel.

use super::plan::Columns;
use super::{Kind, Table, Values};
use crate::pipeline::measure::Measured;
use crate::session::{Output, Session};
use parquet::basic::{ConvertedType, Encoding, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnPath, Type};
use segtools_base::{Error, Result, error};
use segtools_blockwise::Engine;
use segtools_grid::Space;
use segtools_system::files;
use segtools_volume::store::{Node, Upload};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    /// Text with this delimiter.
    Text(u8),
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            _ if path == Path::new("-") => Ok(Self::Text(b',')),
            Some("csv") => Ok(Self::Text(b',')),
            Some("tsv") => Ok(Self::Text(b'\t')),
            Some("parquet") => Ok(Self::Parquet),
            _ => Err(error!(
                Usage,
                "the table {} must end in .csv, .tsv or .parquet, or be - for stdout",
                path.display()
            )),
        }
    }
}

/// A table that comes in batches of rows.
pub(crate) trait Batches {
    /// The table without rows.
    fn empty(&self) -> Table;
    fn space(&self) -> &Space;
    /// Has `prepare` work on several batches at once, and hands its results to `consume` in order.
    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()>;
}

impl Batches for (&Columns, &Measured) {
    fn empty(&self) -> Table {
        self.0.empty()
    }

    fn space(&self) -> &Space {
        &self.0.space
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.0.for_each_batch(self.1, engine, prepare, consume)
    }
}

/// Writes the table to the output's staging folder, or to stdout. Returns the staged file and the number of rows.
pub(crate) fn write(
    batches: &impl Batches,
    format: Format,
    output: &Output,
    session: &mut Session,
) -> Result<(Option<Node>, u64)> {
    let staged = output.node().map(|_| session.staging(output, "table")).transpose()?;
    let mut sink = Sink { upload: staged.as_ref().map(Node::create).transpose()? };
    let rows = match format {
        Format::Text(delimiter) => write_text(batches, delimiter, &mut sink, &session.engine),
        Format::Parquet => write_parquet(batches, &mut sink, &session.engine),
    }?;
    if let Some(path) = sink.upload.map(|upload| upload.commit()).transpose()?.flatten() {
        files::sync(&path)?;
    }
    Ok((staged, rows))
}

/// A file, or else stdout.
struct Sink {
    upload: Option<Box<dyn Upload>>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.upload {
            Some(upload) => upload.write(bytes).map_err(io::Error::other)?,
            // A reader that has closed its pipe has all that it wants.
            None => io::stdout()
                .write_all(bytes)
                .or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Io, "cannot write the table: {cause}")
}

fn write_text(batches: &impl Batches, delimiter: u8, sink: &mut Sink, engine: &Engine) -> Result<u64> {
    let mut header = csv::WriterBuilder::new().delimiter(delimiter).from_writer(&mut *sink);
    header.write_record(batches.empty().columns().map(|(name, _)| name)).map_err(failed)?;
    header.into_inner().map_err(|cause| failed(cause.error()))?;
    let mut rows = 0;
    batches.for_each(
        engine,
        |table| Ok((table.len(), to_text(&table, delimiter))),
        |(count, text)| {
            rows += count as u64;
            sink.write_all(&text).map_err(failed)
        },
    )?;
    Ok(rows)
}

/// Floats get the fewest digits that read back exactly.
fn to_text(table: &Table, delimiter: u8) -> Vec<u8> {
    let (mut text, mut integers, mut floats) = (Vec::new(), itoa::Buffer::new(), zmij::Buffer::new());
    let needs_quotes = |text: &str| text.contains([delimiter.into(), '"', '\n', '\r']);
    let quote =
        |text: &str| if needs_quotes(text) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.to_owned() };
    let quoted = Vec::from_iter(table.columns.iter().map(|column| quote(&column.text)));
    for row in 0..table.len() {
        for (column, quoted) in table.columns.iter().zip(&quoted) {
            let bits = column.cells[row];
            text.extend_from_slice(match column.kind {
                Kind::Int => integers.format(bits as i64).as_bytes(),
                Kind::UInt => integers.format(bits).as_bytes(),
                Kind::Float => floats.format(f64::from_bits(bits)).as_bytes(),
                Kind::Text => quoted.as_bytes(),
                Kind::Bool if bits == 0 => b"false",
                Kind::Bool => b"true",
            });
            text.push(delimiter);
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

fn write_parquet(batches: &impl Batches, sink: &mut Sink, engine: &Engine) -> Result<u64> {
    let (empty, space) = (batches.empty(), batches.space());
    let unit = empty.unit().unwrap_or(if space.stated_voxel_size().is_some() { "unknown" } else { "voxel" });
    let voxel_size = serde_json::json!(space.voxel_size()[3 - space.ndim()..]).to_string();
    let notes = [("unit", unit.to_owned()), ("voxel_size", voxel_size)]
        .map(|(key, value)| KeyValue::new(key.to_owned(), value));
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("label".into(), EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(notes.into()));
    let mut fields = Vec::new();
    for column in &empty.columns {
        let (physical, converted, encoding) = match column.kind {
            Kind::Int => (Physical::INT64, ConvertedType::NONE, Encoding::DELTA_BINARY_PACKED),
            Kind::UInt => (Physical::INT64, ConvertedType::UINT_64, Encoding::PLAIN),
            Kind::Float => (Physical::DOUBLE, ConvertedType::NONE, Encoding::PLAIN),
            Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8, Encoding::PLAIN),
            Kind::Bool => (Physical::BOOLEAN, ConvertedType::NONE, Encoding::PLAIN),
        };
        let field = Type::primitive_type_builder(&column.name, physical).with_repetition(Repetition::REQUIRED);
        fields.push(Arc::new(field.with_converted_type(converted).build().map_err(failed)?));
        properties = properties.set_column_encoding(ColumnPath::new(vec![column.name.clone()]), encoding);
    }
    let schema = Arc::new(Type::group_type_builder("objects").with_fields(fields).build().map_err(failed)?);
    let properties = Arc::new(properties.build());
    let mut file = SerializedFileWriter::new(io::BufWriter::with_capacity(1 << 20, sink), schema, properties.clone())
        .map_err(failed)?;
    let descriptors = file.schema_descr().columns().to_vec();

    let encode = |table: &Table| -> Result<Vec<(bytes::Bytes, ColumnCloseResult)>, ParquetError> {
        let mut encoded = Vec::new();
        for (column, descriptor) in table.columns.iter().zip(&descriptors) {
            let mut buffer = TrackedWrite::new(Vec::new());
            let mut writer = get_column_writer(
                descriptor.clone(),
                properties.clone(),
                Box::new(SerializedPageWriter::new(&mut buffer)),
            );
            match (&mut writer, column.values()) {
                (ColumnWriter::DoubleColumnWriter(writer), Values::Float(values)) => {
                    writer.write_batch(values, None, None)
                }
                (ColumnWriter::ByteArrayColumnWriter(writer), _) => {
                    writer.write_batch(&vec![column.text.as_str().into(); table.len()], None, None)
                }
                (ColumnWriter::BoolColumnWriter(writer), _) => {
                    writer.write_batch(&Vec::from_iter(column.cells.iter().map(|&truth| truth != 0)), None, None)
                }
                (ColumnWriter::Int64ColumnWriter(writer), _) => {
                    writer.write_batch(bytemuck::cast_slice(&column.cells), None, None)
                }
                _ => Err(ParquetError::General(format!("{} has an unexpected type", column.name))),
            }?;
            let closed = writer.close()?;
            encoded.push((buffer.into_inner()?.into(), closed));
        }
        Ok(encoded)
    };
    let mut rows = 0;
    batches.for_each(
        engine,
        |table| Ok((table.len(), encode(&table).map_err(failed)?)),
        |(count, encoded)| {
            if count > 0 {
                rows += count as u64;
                let mut group = file.next_row_group().map_err(failed)?;
                encoded
                    .into_iter()
                    .try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))
                    .map_err(failed)?;
                group.close().map_err(failed)?;
            }
            Ok(())
        },
    )?;
    file.into_inner().map_err(failed)?.flush().map_err(failed)?;
    Ok(rows)
}
