//! Maps and files of pairs, sorted within the memory limit however long they are.

use super::id_lists::{IdTable, in_selection, name_of};
use super::{OpenedInput, Setup};
use crate::options::TablePath;
use crate::sources::cast::convert_id;
use crate::sources::id_map::{ANY, IdMap};
use crate::sources::sorted_rows::RowWriter;
use crate::stages::reduce::{Sorter, groups};
use segtools_base::text::plural;
use segtools_base::{Error, Result, bail, error};
use segtools_blockwise::RandomAccess;
use segtools_grid::DataType;
use segtools_kernels::foreground::{bits_of, key};
use segtools_table::read::{MapRequest, Mapping, Position, Value, for_each_mapping, for_each_pair};

/// An id in the form that sorts, its time point and its channel, and an [`Entry`].
type Row = [u64; 5];

/// A value, and where it is in its file. It packs into two numbers, which sort by that place.
#[derive(Clone, Copy)]
struct Entry {
    value: Value,
    position: Position,
}

impl Entry {
    const IS_ROW: u64 = 1;
    const IS_FLOAT: u64 = 2;
    const IS_NEGATIVE: u64 = 4;
    const FLAG_BITS: u32 = 3;

    /// `None` for an integer of more than 64 bits.
    #[inline]
    fn pack(self) -> Option<[u64; 2]> {
        let place = match self.position {
            Position::Line(line) => line << Self::FLAG_BITS,
            Position::Row(row) => row << Self::FLAG_BITS | Self::IS_ROW,
        };
        Some(match self.value {
            Value::Integer(negative @ ..0) => [place | Self::IS_NEGATIVE, i64::try_from(negative).ok()? as u64],
            Value::Integer(integer) => [place, integer.try_into().ok()?],
            Value::Float(float) => [place | Self::IS_FLOAT, float.to_bits()],
            Value::Empty => [place | Self::IS_FLOAT, f64::NAN.to_bits()],
        })
    }

    #[inline]
    fn unpack([place, bits]: [u64; 2]) -> Self {
        let number = place >> Self::FLAG_BITS;
        let value = match place & (Self::IS_FLOAT | Self::IS_NEGATIVE) {
            Self::IS_FLOAT => Value::Float(f64::from_bits(bits)),
            Self::IS_NEGATIVE => Value::Integer((bits as i64).into()),
            _ => Value::Integer(bits.into()),
        };
        Self { value, position: if place & Self::IS_ROW == 0 { Position::Line(number) } else { Position::Row(number) } }
    }

    /// The value's bits in a type. For an integer type, a float must be known to be whole.
    #[inline]
    fn bits(self, dtype: DataType) -> Result<u64> {
        let of_float = |float: f64| {
            let bits = dtype.float_bits(float);
            (dtype.float(bits).is_finite() == float.is_finite()).then_some(bits)
        };
        let bits = match self.value {
            Value::Integer(integer) if dtype.is_float() => of_float(integer as f64),
            Value::Float(float) if dtype.is_float() => of_float(float),
            Value::Empty if dtype.is_float() => of_float(f64::NAN),
            Value::Integer(integer) => dtype.exact_bits(integer),
            Value::Float(float) => dtype.exact_bits(float as i128),
            Value::Empty => Some(0),
        };
        bits.ok_or_else(|| self.unfit(dtype))
    }

    fn unfit(self, dtype: DataType) -> Error {
        let remedy = match self.value {
            _ if dtype.is_float() => "scale the column down",
            Value::Integer(..0) | Value::Float(..0.0) => "pass --dtype int64",
            _ => "pass a wider --dtype, such as uint64",
        };
        error!(Input, "{}: {dtype} cannot hold {}; {remedy}", self.position, self.value)
    }
}

/// A map whose values have no type yet.
pub(crate) struct ReadMap {
    rows: Sorter<5>,
    /// What messages call it.
    name: String,
    /// The type of the volume's ids.
    ids: DataType,
    /// Whether the column holds measurements.
    pub is_of_floats: bool,
    /// Why it cannot be taken as ids, if it cannot.
    no_id: Option<Error>,
}

/// New values for some of a volume's ids.
pub(crate) struct NewValues {
    pub map: IdMap,
    /// Whether they hold for any time point, and for any channel.
    pub is_for_any: [bool; 2],
}

impl NewValues {
    fn of(map: IdMap) -> Result<Self> {
        let [_, t, c, _] = if map.len() > 0 { map.finder(1).row(0)? } else { [ANY; 4] };
        Ok(Self { map, is_for_any: [t == ANY, c == ANY] })
    }

    /// For no id at all.
    pub fn none() -> Result<Self> {
        Self::of(RowWriter::new(RandomAccess::in_memory()).finish()?)
    }
}

/// The rows of a file that can have no effect.
#[derive(Default)]
struct PassedOver {
    count: u64,
    first: Option<Position>,
}

impl PassedOver {
    fn add(&mut self, position: Position) {
        self.count += 1;
        self.first.get_or_insert(position);
    }

    fn warn(&self, setup: &Setup, name: &str, reason: &str) {
        if let Some(first) = self.first {
            setup.warn(format!("{name}: {} passed over, from {first} on: {reason}", plural(self.count, "row")));
        }
    }
}

impl Setup<'_> {
    /// Reads a column of a map for `labels`. With `takes_floats`, the caller wants floats whatever it holds.
    pub fn read_map(
        &mut self,
        TablePath(path): &TablePath,
        column: Option<&str>,
        takes_floats: bool,
        labels: &OpenedInput,
    ) -> Result<ReadMap> {
        let ids = labels.dtype();
        let mut rows = Sorter::new(self.scratch()?);
        let Some(IdTable { source, field }) = self.open_id_table(path, false)? else {
            return Ok(ReadMap { rows, name: String::new(), ids, is_of_floats: takes_floats, no_id: None });
        };
        let name = source.to_string();
        let mut of_background = PassedOver::default();
        let mut impossible = PassedOver::default();
        let mut add = |Mapping { listed, value, position }| {
            let Some([t, c]) = in_selection(&listed, labels.volume()) else { return Ok(()) };
            let entry = Entry { value, position };
            let too_long = || error!(Input, "{name}: {position}: {value} has more than 64 bits; correct it");
            match ids.exact_bits(listed.id) {
                Some(0) if matches!(value, Value::Integer(0) | Value::Float(0.0)) => {}
                Some(0) => of_background.add(position),
                None => impossible.add(position),
                Some(bits) => {
                    let [place, value] = entry.pack().ok_or_else(too_long)?;
                    rows.push([key(ids, bits), t, c, place, value])?;
                }
            }
            Ok(())
        };
        let request = MapRequest { column, takes_floats, field: field.as_ref().map(name_of) };
        let summary = for_each_mapping(source, request, &mut add)?;

        self.warn_of_id_table(summary.warnings);
        of_background.warn(self, &name, "0 is the background, which stays 0");
        impossible.warn(self, &name, &format!("the volume's {ids} cannot hold their labels"));
        if summary.is_of_floats && summary.no_id.is_none() && self.asked_dtype()?.is_none() {
            self.warn(format!(
                "{name}: the column '{}' has whole numbers as floats, so the result is float32; if they are ids, pass \
                 an integer --dtype",
                summary.column
            ));
        }
        Ok(ReadMap { rows, name, ids, is_of_floats: summary.is_of_floats, no_id: summary.no_id })
    }

    /// Reads pairs of the ids of `labels`, and maps each to the smallest of its group, as a value of `dtype`.
    pub fn read_merges(
        &mut self,
        TablePath(path): &TablePath,
        labels: &OpenedInput,
        dtype: DataType,
    ) -> Result<NewValues> {
        let ids = labels.dtype();
        let scratch = self.scratch()?;
        let Some(IdTable { source, field }) = self.open_id_table(path, true)? else { return NewValues::none() };
        let mut pairs = Sorter::new(scratch.clone());
        let mut with_background = PassedOver::default();
        let warnings = for_each_pair(source, field.as_ref().map(name_of), &mut |pair| {
            let Some([t, c]) = in_selection(&pair.listed, labels.volume()) else { return Ok(()) };
            if pair.listed.id == 0 || pair.other == 0 {
                with_background.add(pair.position);
                return Ok(());
            }
            let key_of = |id| match ids.exact_bits(id) {
                Some(bits) => Ok(key(ids, bits)),
                None => bail!(
                    Input,
                    "{source}: {}: the volume's {ids} cannot hold the id {id}; remove the pair",
                    pair.position
                ),
            };
            pairs.push([key_of(pair.listed.id)?, t, c, key_of(pair.other)?])
        })?;
        self.warn_of_id_table(warnings);
        with_background.warn(self, &source.to_string(), "0 is the background, which joins nothing");

        let links = groups::smallest_of_groups(&pairs.into_rows()?, &scratch)?;
        let mut map = RowWriter::new(scratch.file()?);
        links.for_each(0..links.len(), |[key, t, c, smallest]| {
            map.push([key, t, c, convert_id(bits_of(ids, smallest), [ids, dtype])?])
        })?;
        NewValues::of(map.finish()?)
    }
}

impl ReadMap {
    /// Fails if the type cannot hold a value, or an id has two.
    pub fn into_values(self, dtype: DataType) -> Result<NewValues> {
        let Self { rows, name, ids, .. } = self;
        if let Some(problem) = self.no_id.filter(|_| !dtype.is_float()) {
            return Err(problem.about(name));
        }
        let mut map = RowWriter::new(rows.storage()?);
        let mut last: Option<Row> = None;
        rows.for_each(|row @ [key, t, c, packed @ ..]| {
            let entry = Entry::unpack(packed);
            let bits = entry.bits(dtype).map_err(|problem| problem.about(&name))?;
            let Some([.., place, value]) = last.replace(row).filter(|last| last[..3] == row[..3]) else {
                return map.push([key, t, c, bits]);
            };
            let earlier = Entry::unpack([place, value]);
            if earlier.bits(dtype)? != bits {
                bail!(
                    Input,
                    "{name}: the id {} has two values: {} in {}, and {} in {}; keep one",
                    ids.integer(bits_of(ids, key)),
                    earlier.value,
                    earlier.position,
                    entry.value,
                    entry.position
                );
            }
            Ok(())
        })?;
        NewValues::of(map.finish()?)
    }
}
