//! Rows as Parquet. Each batch becomes a row group, encoded apart from the file so that threads can share the work.

use crate::Table;
use crate::column::{Cells, Column, Kind};
use arrow_array::{Array, StringArray};
use bytes::Bytes;
use parquet::basic::{ConvertedType, Encoding, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriterImpl};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnPath, SchemaDescriptor, Type};
use std::io::{BufWriter, Write};
use std::sync::Arc;

pub(super) struct ParquetEncoder {
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
}

pub(super) struct EncodedColumn {
    pages: Bytes,
    summary: ColumnCloseResult,
}

impl ParquetEncoder {
    pub fn new(empty: &Table) -> Result<Self> {
        let fields = empty.columns.iter().map(|column| field(column).map(Arc::new)).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("objects").with_fields(fields).build()?;
        Ok(Self { schema: SchemaDescriptor::new(Arc::new(schema)), properties: Arc::new(properties(empty)) })
    }

    pub fn encode(&self, batch: &Table) -> Result<Vec<EncodedColumn>> {
        batch.columns.iter().enumerate().map(|(place, column)| self.encode_column(place, column)).collect()
    }

    /// Appends a whole file that has only these columns.
    pub fn pack(&self, columns: Vec<EncodedColumn>, into: &mut Vec<u8>) -> Result<()> {
        let mut file = ParquetFile::new(self, into)?;
        file.append(columns)?;
        file.finish()
    }

    fn encode_column(&self, place: usize, column: &Column) -> Result<EncodedColumn> {
        match &column.cells {
            Cells::Int(array) => self.encode_values::<Int64Type>(place, column, array.values()),
            Cells::UInt(array) => self.encode_values::<Int64Type>(place, column, bytemuck::cast_slice(array.values())),
            Cells::Float(array) => self.encode_values::<DoubleType>(place, column, array.values()),
            Cells::Bool(array) => self.encode_values::<BoolType>(place, column, &Vec::from_iter(array.values())),
            Cells::Text(array) => self.encode_values::<ByteArrayType>(place, column, &byte_arrays(array)),
        }
    }

    /// `values` has one for each row, null or not.
    fn encode_values<T: DataType>(&self, place: usize, column: &Column, values: &[T::T]) -> Result<EncodedColumn> {
        let mut pages = TrackedWrite::new(Vec::new());
        let page_writer = Box::new(SerializedPageWriter::new(&mut pages));
        let mut writer = ColumnWriterImpl::<T>::new(self.schema.column(place), self.properties.clone(), page_writer);
        if column.is_nullable {
            // Parquet stores only the values that are there, and a level of 0 or 1 for each row.
            let array = column.cells.array();
            let rows = 0..values.len();
            let levels = Vec::from_iter(rows.clone().map(|row| i16::from(array.is_valid(row))));
            let present = Vec::from_iter(rows.filter(|&row| array.is_valid(row)).map(|row| values[row].clone()));
            writer.write_batch(&present, Some(&levels), None)?;
        } else {
            writer.write_batch(values, None, None)?;
        }
        let summary = writer.close()?;
        Ok(EncodedColumn { pages: pages.into_inner()?.into(), summary })
    }
}

/// The columns in what [`ParquetEncoder::pack`] wrote. Their pages are not decoded.
pub(super) fn unpack(file: Vec<u8>) -> Result<Vec<EncodedColumn>> {
    let pages = Bytes::from(file);
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&pages)?;
    let mut columns = Vec::new();
    for group in metadata.row_groups() {
        for column in group.columns() {
            let summary = ColumnCloseResult {
                bytes_written: column.compressed_size() as u64,
                rows_written: group.num_rows() as u64,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            columns.push(EncodedColumn { pages: pages.clone(), summary });
        }
    }
    Ok(columns)
}

fn field(column: &Column) -> Result<Type> {
    let (physical, converted) = match column.cells.kind() {
        Kind::Int => (Physical::INT64, ConvertedType::NONE),
        Kind::UInt => (Physical::INT64, ConvertedType::UINT_64),
        Kind::Float => (Physical::DOUBLE, ConvertedType::NONE),
        Kind::Bool => (Physical::BOOLEAN, ConvertedType::NONE),
        Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
    };
    let repetition = if column.is_nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    Type::primitive_type_builder(&column.name, physical)
        .with_repetition(repetition)
        .with_converted_type(converted)
        .build()
}

fn properties(empty: &Table) -> WriterProperties {
    let notes = Vec::from(empty.scale.notes().map(|(key, value)| KeyValue::new(key, value)));
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("label".into(), EnabledStatistics::Chunk)
        .set_column_statistics_enabled("label_a".into(), EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(notes));
    for column in &empty.columns {
        let encoding = if column.cells.kind() == Kind::Int { Encoding::DELTA_BINARY_PACKED } else { Encoding::PLAIN };
        properties = properties.set_column_encoding(ColumnPath::new(vec![column.name.clone()]), encoding);
    }
    properties.build()
}

/// The texts as slices of one allocation.
fn byte_arrays(texts: &StringArray) -> Vec<ByteArray> {
    let letters = Bytes::copy_from_slice(texts.value_data());
    let ends = texts.value_offsets();
    (0..texts.len()).map(|row| letters.slice(ends[row] as usize..ends[row + 1] as usize).into()).collect()
}

pub(super) struct ParquetFile<W: Write + Send>(SerializedFileWriter<BufWriter<W>>);

impl<W: Write + Send> ParquetFile<W> {
    pub fn new(encoder: &ParquetEncoder, sink: W) -> Result<Self> {
        let sink = BufWriter::with_capacity(1 << 20, sink);
        SerializedFileWriter::new(sink, encoder.schema.root_schema_ptr(), encoder.properties.clone()).map(Self)
    }

    pub fn append(&mut self, columns: Vec<EncodedColumn>) -> Result<()> {
        let mut group = self.0.next_row_group()?;
        for column in columns {
            group.append_column(&column.pages, column.summary)?;
        }
        group.close()?;
        Ok(())
    }

    pub fn add_note(&mut self, key: &str, value: String) {
        self.0.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.into_inner()?.flush()?)
    }
}
