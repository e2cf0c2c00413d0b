//! Columns: the five kinds of Arrow array that tables hold.

use crate::{Texts, Truths, Values};
use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, Int64Array, PrimitiveArray, StringArray,
    UInt64Array,
};
use arrow_buffer::{BooleanBuffer, Buffer};
use segtools_base::{Result, ensure};
use segtools_grid::{DataType, with_one_nan};
use std::fmt;
use std::sync::Arc;

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Int,
    UInt,
    Float,
    Bool,
    Text,
}

impl Kind {
    /// The kind that holds the integers of a type.
    pub(crate) fn of_integers(dtype: DataType) -> Self {
        if dtype == DataType::Uint64 { Self::UInt } else { Self::Int }
    }

    /// The value that has some bits.
    #[inline]
    pub(crate) fn cell(self, bits: u64) -> Cell<'static> {
        match self {
            Self::Int => Cell::Integer((bits as i64).into()),
            Self::UInt => Cell::Integer(bits.into()),
            Self::Float => Cell::Float(f64::from_bits(bits)),
            Self::Bool => Cell::Bool(bits != 0),
            Self::Text => Cell::Null,
        }
    }
}

/// One value of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Null,
    Integer(i128),
    Float(f64),
    Bool(bool),
    Text(&'a str),
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Float(float) => float.fmt(formatter),
            Self::Bool(truth) => truth.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

/// All the values of a column. Floats are equal if their bits are, so NaN equals itself.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Cells {
    Int(Int64Array),
    UInt(UInt64Array),
    Float(Float64Array),
    Bool(BooleanArray),
    Text(StringArray),
}

impl Cells {
    pub(crate) fn empty(kind: Kind) -> Self {
        Self::from_bits(kind, Vec::new())
    }

    /// Takes over the bits of each value, without copying numbers. Bits hold no text, so text cells are null.
    pub(crate) fn from_bits(kind: Kind, bits: Vec<u64>) -> Self {
        match kind {
            Kind::Int => Self::Int(Int64Array::new(Buffer::from_vec(bits).into(), None)),
            Kind::UInt => Self::UInt(bits.into()),
            Kind::Float => {
                let floats = Vec::from_iter(bits.into_iter().map(f64::from_bits).map(with_one_nan));
                Self::Float(floats.into())
            }
            Kind::Bool => Self::Bool(BooleanBuffer::collect_bool(bits.len(), |row| bits[row] != 0).into()),
            Kind::Text => Self::Text(StringArray::new_null(bits.len())),
        }
    }

    /// The same text in every row.
    pub(crate) fn repeat(text: &str, rows: usize) -> Result<Self> {
        check_text_size(text.len() * rows)?;
        Ok(Self::Text(StringArray::from_iter_values(std::iter::repeat_n(text, rows))))
    }

    /// Joins parts that are all of `kind`, and frees each as soon as it is copied.
    pub(crate) fn concat(kind: Kind, parts: Vec<Self>) -> Result<Self> {
        let rows = parts.iter().map(|part| part.array().len()).sum();
        Ok(match kind {
            Kind::Int => Self::Int(concat_numbers(parts, rows)),
            Kind::UInt => Self::UInt(concat_numbers(parts, rows)),
            Kind::Float => Self::Float(concat_numbers(parts, rows)),
            Kind::Bool => {
                let mut joined = BooleanBuilder::with_capacity(rows);
                for part in parts {
                    joined.append_array(part.array().as_boolean());
                }
                Self::Bool(joined.finish())
            }
            Kind::Text => {
                let bytes = parts.iter().map(|part| part.array().as_string::<i32>().value_data().len()).sum();
                check_text_size(bytes)?;
                let mut joined = StringBuilder::with_capacity(rows, bytes);
                for part in parts {
                    joined.extend(part.array().as_string::<i32>());
                }
                Self::Text(joined.finish())
            }
        })
    }

    /// The type of the values.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Int(_) => Kind::Int,
            Self::UInt(_) => Kind::UInt,
            Self::Float(_) => Kind::Float,
            Self::Bool(_) => Kind::Bool,
            Self::Text(_) => Kind::Text,
        }
    }

    /// The value in a row.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Int(array) if array.is_valid(row) => Cell::Integer(array.value(row).into()),
            Self::UInt(array) if array.is_valid(row) => Cell::Integer(array.value(row).into()),
            Self::Float(array) if array.is_valid(row) => Cell::Float(array.value(row)),
            Self::Bool(array) if array.is_valid(row) => Cell::Bool(array.value(row)),
            Self::Text(array) if array.is_valid(row) => Cell::Text(array.value(row)),
            _ => Cell::Null,
        }
    }

    pub(crate) fn values(&self) -> Values<'_> {
        match self {
            Self::Int(array) => Values::Int(array.values()),
            Self::UInt(array) => Values::UInt(array.values()),
            Self::Float(array) => Values::Float(array.values()),
            Self::Bool(array) => Values::Bool(Truths(array)),
            Self::Text(array) => Values::Text(Texts(array)),
        }
    }

    pub(crate) fn array(&self) -> &dyn Array {
        match self {
            Self::Int(array) => array,
            Self::UInt(array) => array,
            Self::Float(array) => array,
            Self::Bool(array) => array,
            Self::Text(array) => array,
        }
    }

    /// Another handle to the same memory.
    pub(crate) fn shared(&self) -> ArrayRef {
        match self.clone() {
            Self::Int(array) => Arc::new(array),
            Self::UInt(array) => Arc::new(array),
            Self::Float(array) => Arc::new(array),
            Self::Bool(array) => Arc::new(array),
            Self::Text(array) => Arc::new(array),
        }
    }
}

fn concat_numbers<T: ArrowPrimitiveType>(parts: Vec<Cells>, rows: usize) -> PrimitiveArray<T> {
    let mut joined = PrimitiveBuilder::with_capacity(rows);
    for part in parts {
        joined.append_array(part.array().as_primitive());
    }
    joined.finish()
}

/// Arrow counts a column's letters in 31 bits.
fn check_text_size(bytes: usize) -> Result<()> {
    ensure!(i32::try_from(bytes).is_ok(), Memory, "a column has more than 2 GiB of text; write the table to a file");
    Ok(())
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    /// Whether cells may be null. All batches of a table agree on it, since a file states it once.
    pub is_nullable: bool,
    pub cells: Cells,
}

impl Column {
    /// A column with a value in every row.
    pub fn required(name: &str, cells: Cells) -> Self {
        Self { name: name.to_owned(), is_nullable: false, cells }
    }

    pub fn with_cells(&self, cells: Cells) -> Self {
        Self { name: self.name.clone(), is_nullable: self.is_nullable, cells }
    }

    pub fn has_layout_of(&self, other: &Self) -> bool {
        self.name == other.name && self.is_nullable == other.is_nullable && self.cells.kind() == other.cells.kind()
    }
}
