//! Parquet files, a page of each chosen column at a time.

use super::{Batch, MAX_CELL_BYTES, Position, too_long};
use crate::column::{Cells, Column, Kind};
use arrow_array::builder::StringBuilder;
use arrow_array::{ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;
use half::f16;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, Decimal};
use parquet::file::metadata::{FileMetaData, ParquetStatisticsPolicy};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use segtools_base::panics::catch_quietly;
use segtools_base::{Error, Result, bail, error};
use std::fmt::Display;
use std::fs::File;

fn unreadable(cause: impl Display) -> Error {
    error!(Input, "cannot read this Parquet file ({cause}); save the ids as CSV")
}

pub(super) struct ParquetRows {
    file: SerializedFileReader<File>,
    next_group: usize,
    /// The chosen columns of the current row group.
    columns: Vec<OpenColumn>,
    rows_left_in_group: usize,
    rows_read: u64,
}

impl ParquetRows {
    pub fn open(file: File) -> Result<Self> {
        let options = ReadOptionsBuilder::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let opened = catch_quietly(|| SerializedFileReader::new_with_options(file, options.build()));
        let file = opened.ok_or_else(|| unreadable("its footer is damaged"))?.map_err(unreadable)?;
        Ok(Self { file, next_group: 0, columns: Vec::new(), rows_left_in_group: 0, rows_read: 0 })
    }

    fn metadata(&self) -> &FileMetaData {
        self.file.metadata().file_metadata()
    }

    pub fn names(&self) -> Vec<String> {
        self.metadata().schema().get_fields().iter().map(|field| field.name().to_owned()).collect()
    }

    pub fn rows(&self) -> u64 {
        self.metadata().num_rows().max(0) as u64
    }

    /// A value in the file's metadata.
    pub fn note(&self, key: &str) -> Option<&str> {
        self.metadata().key_value_metadata()?.iter().find(|note| note.key == key)?.value.as_deref()
    }

    /// The column at a place, without rows.
    pub fn empty_column(&self, place: usize) -> Result<Column> {
        let leaf = self.leaf(place)?;
        Ok(Column {
            name: leaf.descriptor.name().to_owned(),
            is_nullable: leaf.is_nullable(),
            cells: Cells::empty(leaf.kind),
        })
    }

    /// Reads up to the end of a row group.
    pub fn read(&mut self, chosen: &[usize], most: usize) -> Result<Batch> {
        catch_quietly(|| self.decode(chosen, most)).unwrap_or_else(|| Err(unreadable("a page is damaged")))
    }

    fn decode(&mut self, chosen: &[usize], most: usize) -> Result<Batch> {
        while self.rows_left_in_group == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(Batch { columns: Vec::new(), positions: Vec::new() });
            }
            self.open_next_group(chosen)?;
        }
        let rows = most.min(self.rows_left_in_group);
        let first = self.rows_read + 1;
        let columns = self.columns.iter_mut().map(|column| column.read(first, rows)).collect::<Result<_>>()?;
        self.rows_left_in_group -= rows;
        self.rows_read += rows as u64;
        Ok(Batch { columns, positions: (first..=self.rows_read).map(Position::Row).collect() })
    }

    fn open_next_group(&mut self, chosen: &[usize]) -> Result<()> {
        let group = self.file.get_row_group(self.next_group).map_err(unreadable)?;
        self.columns.clear();
        for &place in chosen {
            let leaf = self.leaf(place)?;
            let stored = group.metadata().column(leaf.index);
            let start = stored.dictionary_page_offset().unwrap_or(stored.data_page_offset());
            if start < 0 || stored.compressed_size() < 0 {
                return Err(unreadable("its footer is damaged"));
            }
            let reader = group.get_column_reader(leaf.index).map_err(unreadable)?;
            self.columns.push(OpenColumn { leaf, reader });
        }
        self.rows_left_in_group = group.metadata().num_rows().try_into().map_err(unreadable)?;
        self.next_group += 1;
        Ok(())
    }

    fn leaf(&self, place: usize) -> Result<Leaf> {
        let schema = self.metadata().schema_descr();
        let field = &schema.root_schema().get_fields()[place];
        if field.is_primitive()
            && let Some(index) = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == place)
            && let Some(kind) = kind_of(&schema.column(index))
        {
            return Ok(Leaf { index, descriptor: schema.column(index), kind });
        }
        bail!(Input, "the column '{}' holds neither numbers nor text; convert or rename it", field.name())
    }
}

/// A column as the file stores it. Nested columns have several leaves, so its index may differ from its place.
struct Leaf {
    index: usize,
    descriptor: ColumnDescPtr,
    kind: Kind,
}

impl Leaf {
    fn is_nullable(&self) -> bool {
        self.descriptor.max_def_level() > 0
    }
}

/// What a column is read as. Decimals become text, which keeps all their digits.
fn kind_of(column: &ColumnDescPtr) -> Option<Kind> {
    use ConvertedType::*;
    let is_half = column.logical_type_ref() == Some(&LogicalType::Float16) && column.type_length() == 2;
    match (column.physical_type(), column.converted_type()) {
        _ if column.max_rep_level() > 0 => None,
        (_, DECIMAL) | (Physical::BYTE_ARRAY, NONE | UTF8 | ENUM | JSON) => Some(Kind::Text),
        (Physical::INT32 | Physical::INT64, NONE | INT_8 | INT_16 | INT_32 | INT_64) => Some(Kind::Int),
        (Physical::INT32 | Physical::INT64, UINT_8 | UINT_16 | UINT_32 | UINT_64) => Some(Kind::UInt),
        (Physical::FLOAT | Physical::DOUBLE, _) => Some(Kind::Float),
        (Physical::FIXED_LEN_BYTE_ARRAY, _) if is_half => Some(Kind::Float),
        (Physical::BOOLEAN, _) => Some(Kind::Bool),
        _ => None,
    }
}

struct OpenColumn {
    leaf: Leaf,
    reader: ColumnReader,
}

impl OpenColumn {
    /// Reads `rows` rows, of which the first has the number `first`.
    fn read(&mut self, first: u64, rows: usize) -> Result<Cells> {
        use ColumnReader::*;
        let stretch = Stretch { first, rows, is_nullable: self.leaf.is_nullable() };
        let column = &self.leaf.descriptor;
        let decimal = |number: i64| {
            Field::Decimal(Decimal::from_i64(number, column.type_precision(), column.type_scale())).to_string()
        };
        let text = |bytes: &ByteArray| match column.converted_type() {
            ConvertedType::DECIMAL => {
                let number = Decimal::from_bytes(bytes.clone(), column.type_precision(), column.type_scale());
                Field::Decimal(number).to_string()
            }
            _ => String::from_utf8_lossy(bytes.data()).into_owned(),
        };
        Ok(match (&mut self.reader, self.leaf.kind) {
            (Int32ColumnReader(reader), Kind::Int) => Cells::Int(stretch.numbers(reader, 0, i64::from)?),
            (Int64ColumnReader(reader), Kind::Int) => Cells::Int(stretch.numbers(reader, 0, |value| value)?),
            (Int32ColumnReader(reader), Kind::UInt) => {
                Cells::UInt(stretch.numbers(reader, 0, |value| value.cast_unsigned().into())?)
            }
            (Int64ColumnReader(reader), Kind::UInt) => Cells::UInt(stretch.numbers(reader, 0, i64::cast_unsigned)?),
            (FloatColumnReader(reader), _) => Cells::Float(stretch.numbers(reader, f64::NAN, f64::from)?),
            (DoubleColumnReader(reader), _) => Cells::Float(stretch.numbers(reader, f64::NAN, |value| value)?),
            (FixedLenByteArrayColumnReader(reader), Kind::Float) => {
                Cells::Float(stretch.numbers(reader, f64::NAN, |bytes| half_float(bytes.data()))?)
            }
            (BoolColumnReader(reader), _) => Cells::Bool(stretch.values(reader)?.into_rows().collect()),
            (Int32ColumnReader(reader), _) => stretch.texts(reader, |&value| decimal(value.into()))?,
            (Int64ColumnReader(reader), _) => stretch.texts(reader, |&value| decimal(value))?,
            (ByteArrayColumnReader(reader), _) => stretch.texts(reader, text)?,
            (FixedLenByteArrayColumnReader(reader), _) => stretch.texts(reader, |bytes| text(bytes))?,
            (Int96ColumnReader(_), _) => return Err(unreadable("a column holds times")),
        })
    }
}

fn half_float(bytes: &[u8]) -> f64 {
    bytes.try_into().map_or(f64::NAN, |bytes| f16::from_le_bytes(bytes).into())
}

/// The rows that are read from each column in turn.
struct Stretch {
    first: u64,
    rows: usize,
    is_nullable: bool,
}

/// Values as Parquet stores them, without the nulls.
struct Packed<T> {
    values: Vec<T>,
    rows: usize,
    /// `None` if every row has a value.
    nulls: Option<NullBuffer>,
}

impl<T> Packed<T> {
    fn into_rows(self) -> impl Iterator<Item = Option<T>> {
        let mut values = self.values.into_iter();
        (0..self.rows).map(move |row| match &self.nulls {
            Some(nulls) if nulls.is_null(row) => None,
            _ => values.next(),
        })
    }
}

impl Stretch {
    fn values<T: DataType>(&self, reader: &mut ColumnReaderImpl<T>) -> Result<Packed<T::T>> {
        let mut values = Vec::new();
        let mut levels = Vec::new();
        let outcome = reader.read_records(self.rows, self.is_nullable.then_some(&mut levels), None, &mut values);
        let (rows, ..) = outcome.map_err(unreadable)?;
        if rows != self.rows {
            return Err(unreadable("a column ends early"));
        }
        let nulls = (values.len() < rows).then(|| levels.iter().map(|&level| level == 1).collect());
        Ok(Packed { values, rows, nulls })
    }

    /// `filler` stands in the rows that are null.
    fn numbers<T: DataType, A: ArrowPrimitiveType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        filler: A::Native,
        convert: impl Fn(T::T) -> A::Native,
    ) -> Result<PrimitiveArray<A>> {
        let packed = self.values(reader)?;
        let nulls = packed.nulls.clone();
        let numbers = match nulls {
            None => Vec::from_iter(packed.values.into_iter().map(convert)),
            Some(_) => Vec::from_iter(packed.into_rows().map(|value| value.map_or(filler, &convert))),
        };
        PrimitiveArray::try_new(numbers.into(), nulls).map_err(unreadable)
    }

    fn texts<T: DataType>(&self, reader: &mut ColumnReaderImpl<T>, convert: impl Fn(&T::T) -> String) -> Result<Cells> {
        let mut texts = StringBuilder::new();
        for (row, value) in (self.first..).zip(self.values(reader)?.into_rows()) {
            let text = value.as_ref().map(&convert);
            if text.as_ref().is_some_and(|text| text.len() > MAX_CELL_BYTES) {
                return Err(too_long(Position::Row(row)));
            }
            texts.append_option(text);
        }
        Ok(Cells::Text(texts.finish()))
    }
}
