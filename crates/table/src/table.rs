//! A table in memory, and its rows.

use crate::Values;
use crate::column::{Cell, Cells, Column};
use crate::condition::Heading;
use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use segtools_base::{Result, ensure};
use segtools_grid::Space;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The key of the unit of length in a table's metadata.
pub(crate) const UNIT_NOTE: &str = "unit";
/// The key of the voxel size, a JSON list.
pub(crate) const VOXEL_SIZE_NOTE: &str = "voxel_size";
/// The key, in a Parquet file's metadata, of the record of how it was made.
pub(crate) const PROVENANCE_NOTE: &str = "segtools";
/// A cell with room to grow, and its text.
const BYTES_PER_CELL: u64 = 36;

/// What a table's lengths are measured in.
#[derive(Clone, Debug)]
pub(crate) struct Scale {
    pub unit: Option<String>,
    /// Along each spatial axis.
    pub voxel_size: Vec<f64>,
}

impl Scale {
    pub fn of(space: &Space) -> Self {
        Self { unit: space.unit().map(str::to_owned), voxel_size: space.spatial_voxel_size() }
    }

    /// The scale that a file's notes describe.
    pub fn from_notes(unit: &str, voxel_size: Vec<f64>) -> Self {
        let without_unit = Self { unit: None, voxel_size };
        if without_unit.unit_note() == unit { without_unit } else { Self { unit: Some(unit.into()), ..without_unit } }
    }

    /// The keys and values that a file or an Arrow table has in its metadata.
    pub fn notes(&self) -> [(String, String); 2] {
        let unit = self.unit_note().to_owned();
        let voxel_size = serde_json::json!(self.voxel_size).to_string();
        [(UNIT_NOTE.to_owned(), unit), (VOXEL_SIZE_NOTE.to_owned(), voxel_size)]
    }

    /// The unit as a file names it, even if there is none.
    pub fn unit_note(&self) -> &str {
        let is_in_voxels = self.voxel_size.iter().all(|&size| size == 1.0);
        self.unit.as_deref().unwrap_or(if is_in_voxels { "voxel" } else { "unknown" })
    }
}

/// Objects, or pairs of them, and their properties, sorted by time point, channel and label.
#[derive(Clone, Debug)]
pub struct Table {
    /// At least one, and all of the same length.
    pub(crate) columns: Vec<Column>,
    pub(crate) scale: Scale,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.unit() == other.unit()
    }
}

impl Table {
    /// The number of objects.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.array().len())
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The unit of length; `None` if the volume has none.
    pub fn unit(&self) -> Option<&str> {
        self.scale.unit.as_deref()
    }

    /// Each column's name and values.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Values<'_>)> {
        self.columns.iter().map(|column| (column.name.as_str(), column.cells.values()))
    }

    /// The values of the column with a name.
    pub fn column(&self, name: &str) -> Option<Values<'_>> {
        self.find(name).map(Cells::values)
    }

    /// Each object.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|row| Row { table: self, row })
    }

    /// Joins batches that have the layout of `empty`. It goes a column at a time, so only one is ever held twice.
    #[doc(hidden)]
    pub fn concat(empty: &Table, batches: Vec<Table>) -> Result<Table> {
        let mut parts = vec![Vec::new(); empty.columns.len()];
        for batch in batches {
            ensure!(batch.has_layout_of(empty), Input, "tables with different columns or units cannot be joined");
            for (parts, column) in parts.iter_mut().zip(batch.columns) {
                parts.push(column.cells);
            }
        }
        let joined = empty.columns.iter().zip(parts).map(|(column, parts)| Cells::concat(column.cells.kind(), parts));
        Ok(empty.with_cells(joined.collect::<Result<_>>()?))
    }

    /// The same table, with columns that name a plate's field after those that name the object.
    #[doc(hidden)]
    pub fn with_field(&self, well: &str, field: &str) -> Result<Table> {
        let is_naming = |column: &&Column| matches!(&*column.name, "label" | "label_a" | "label_b" | "t" | "c");
        let place = self.columns.iter().take_while(is_naming).count();
        let mut table = self.clone();
        table.columns.insert(place, Column::required("well", Cells::repeat(well, self.len())?));
        table.columns.insert(place + 1, Column::required("field", Cells::repeat(field, self.len())?));
        Ok(table)
    }

    /// The same table, with floats in place of integers wherever another's column of that name has floats.
    #[doc(hidden)]
    pub fn with_floats_of(&self, other: &Table) -> Table {
        let widen = |column: &Column| match (&column.cells, other.find(&column.name)) {
            (Cells::Int(integers), Some(Cells::Float(_))) => Cells::Float(integers.unary(|value| value as f64)),
            (Cells::UInt(integers), Some(Cells::Float(_))) => Cells::Float(integers.unary(|value| value as f64)),
            (cells, _) => cells.clone(),
        };
        self.with_cells(self.columns.iter().map(widen).collect())
    }

    /// Whether the columns' names and types, and the unit, are the same.
    #[doc(hidden)]
    pub fn has_layout_of(&self, other: &Table) -> bool {
        self.unit() == other.unit()
            && self.columns.len() == other.columns.len()
            && self.columns.iter().zip(&other.columns).all(|(ours, theirs)| ours.has_layout_of(theirs))
    }

    /// The same memory as Arrow's own kind of table, with the metadata that a Parquet file of it has.
    #[doc(hidden)]
    pub fn record_batch(&self) -> RecordBatch {
        let field =
            |column: &Column| Field::new(&column.name, column.cells.array().data_type().clone(), column.is_nullable);
        let metadata = HashMap::from(self.scale.notes());
        let schema = Schema::new_with_metadata(Vec::from_iter(self.columns.iter().map(field)), metadata);
        let arrays = self.columns.iter().map(|column| column.cells.shared()).collect();
        RecordBatch::try_new(Arc::new(schema), arrays).expect("a table has columns, and all are of one length")
    }

    /// The columns' names.
    #[doc(hidden)]
    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// A row's memory while it is built and encoded.
    #[doc(hidden)]
    pub fn bytes_per_row(&self) -> u64 {
        BYTES_PER_CELL * self.columns.len() as u64
    }

    /// A table without rows, of what lies in a space.
    pub(crate) fn empty<'a>(headings: impl IntoIterator<Item = &'a Heading>, space: &Space) -> Self {
        let column = |heading: &Heading| Column::required(&heading.name, Cells::empty(heading.kind));
        Self { columns: headings.into_iter().map(column).collect(), scale: Scale::of(space) }
    }

    /// A table of the same layout, from the bits of each column's values.
    pub(crate) fn with_bits(&self, bits: Vec<Vec<u64>>) -> Self {
        let cells = |(mut bits, column): (Vec<u64>, &Column)| {
            // The batch may be kept for long, and a condition may have left most of the room unused.
            if bits.len() < bits.capacity() / 2 {
                bits.shrink_to_fit();
            }
            Cells::from_bits(column.cells.kind(), bits)
        };
        self.with_cells(bits.into_iter().zip(&self.columns).map(cells).collect())
    }

    /// A table of the same layout, with other cells in each column.
    pub(crate) fn with_cells(&self, cells: Vec<Cells>) -> Self {
        let columns = self.columns.iter().zip(cells).map(|(column, cells)| column.with_cells(cells));
        Self { columns: columns.collect(), scale: self.scale.clone() }
    }

    fn find(&self, name: &str) -> Option<&Cells> {
        self.columns.iter().find(|column| column.name == name).map(|column| &column.cells)
    }

    /// The spatial axes that have a column such as `centroid_z` for a `prefix`. `None` if there are none.
    fn axes(&self, prefix: &str) -> Option<Vec<&str>> {
        let suffixes = self.columns.iter().filter_map(|column| column.name.strip_prefix(prefix));
        let axes = Vec::from_iter(suffixes.filter(|suffix| !suffix.starts_with("weighted_")));
        (!axes.is_empty()).then_some(axes)
    }
}

/// One object of a [`Table`]. A property that was not measured, or whose cell is empty, is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    row: usize,
}

impl<'a> Row<'a> {
    /// The object's id. The type holds any signed or unsigned one. A pair's are in `label_a` and `label_b`.
    pub fn label(&self) -> i128 {
        self.integer("label").unwrap_or(0)
    }

    /// The time point.
    pub fn t(&self) -> u64 {
        self.integer("t").unwrap_or(0) as u64
    }

    /// The channel.
    pub fn c(&self) -> u64 {
        self.integer("c").unwrap_or(0) as u64
    }

    /// The number of voxels.
    pub fn voxels(&self) -> Option<u64> {
        self.integer("voxels").map(|voxels| voxels as u64)
    }

    /// The physical volume, or in 2D the area.
    pub fn volume(&self) -> Option<f64> {
        self.get("volume").or_else(|| self.get("area"))
    }

    /// The physical centroid, along each spatial axis.
    pub fn centroid(&self) -> Option<Vec<f64>> {
        self.table.axes("centroid_")?.iter().map(|axis| self.get(&format!("centroid_{axis}"))).collect()
    }

    /// The range of indices along each spatial axis.
    pub fn bbox(&self) -> Option<Vec<Range<u64>>> {
        let end = |end: &str, axis: &str| self.integer(&format!("bbox_{end}_{axis}")).map(|index| index as u64);
        self.table.axes("bbox_min_")?.iter().map(|axis| Some(end("min", axis)?..end("max", axis)?)).collect()
    }

    /// Whether the object reaches the array's border.
    pub fn touches_border(&self) -> Option<bool> {
        self.integer("touches_border").map(|truth| truth != 0)
    }

    /// The value in any column of numbers or truths, such as `intensity_mean`.
    pub fn get(&self, column: &str) -> Option<f64> {
        match self.cell(column) {
            Cell::Integer(integer) => Some(integer as f64),
            Cell::Float(float) => Some(float),
            Cell::Bool(truth) => Some(u8::from(truth).into()),
            Cell::Null | Cell::Text(_) => None,
        }
    }

    /// The exact value in a column of integers.
    pub fn integer(&self, column: &str) -> Option<i128> {
        match self.cell(column) {
            Cell::Integer(integer) => Some(integer),
            Cell::Bool(truth) => Some(truth.into()),
            Cell::Null | Cell::Float(_) | Cell::Text(_) => None,
        }
    }

    /// The value in a column of text, such as `well`.
    pub fn text(&self, column: &str) -> Option<&'a str> {
        if let Cell::Text(text) = self.cell(column) { Some(text) } else { None }
    }

    fn cell(&self, column: &str) -> Cell<'a> {
        self.table.find(column).map_or(Cell::Null, |cells| cells.get(self.row))
    }
}
