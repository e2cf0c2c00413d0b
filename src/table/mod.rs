//! The table of objects: its columns, conditions on them, and its file formats.

pub(crate) mod columns;
pub(crate) mod condition;
pub(crate) mod files;
pub(crate) mod ids;
pub(crate) mod plan;

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Kind {
    /// The same text in every row. Only the files of plates have it.
    Text,
    Int,
    UInt,
    Float,
    Bool,
}

/// A column's values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Counts, indices and ids.
    Int(&'a [i64]),
    /// Ids and values of `uint64` volumes.
    UInt(&'a [u64]),
    /// Measurements. NaN stands for none.
    Float(&'a [f64]),
    /// Truths.
    Bool(Truths<'a>),
}

/// A column of truths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truths<'a>(&'a [u64]);

impl Truths<'_> {
    /// The truth in a row.
    pub fn get(&self, row: usize) -> Option<bool> {
        self.0.get(row).map(|&truth| truth != 0)
    }

    /// The truth in each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> {
        self.0.iter().map(|&truth| truth != 0)
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// The bits of each value.
    pub cells: Vec<u64>,
    pub text: String,
}

impl Column {
    pub fn values(&self) -> Values<'_> {
        match self.kind {
            Kind::Int => Values::Int(bytemuck::cast_slice(&self.cells)),
            Kind::UInt | Kind::Text => Values::UInt(&self.cells),
            Kind::Float => Values::Float(bytemuck::cast_slice(&self.cells)),
            Kind::Bool => Values::Bool(Truths(&self.cells)),
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        match self.kind {
            Kind::Int => Some((self.cells[row] as i64).into()),
            Kind::UInt | Kind::Bool => Some(self.cells[row].into()),
            Kind::Float | Kind::Text => None,
        }
    }

    fn float(&self, row: usize) -> f64 {
        self.integer(row).map_or(f64::from_bits(self.cells[row]), |integer| integer as f64)
    }
}

/// Objects and their properties, sorted by time point, channel and label.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    /// The names of the spatial axes.
    pub(crate) axes: Vec<String>,
    pub(crate) unit: Option<String>,
}

impl Table {
    /// The number of objects.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The unit of length; `None` if the volume has none.
    pub fn unit(&self) -> Option<&str> {
        self.unit.as_deref()
    }

    /// Each column's name and values.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Values<'_>)> {
        self.columns.iter().map(|column| (column.name.as_str(), column.values()))
    }

    /// The values of the column with a name.
    pub fn column(&self, name: &str) -> Option<Values<'_>> {
        self.find(name).map(Column::values)
    }

    /// Each object.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|row| Row { table: self, row })
    }

    fn find(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub(crate) fn into_parts(self) -> (Vec<Column>, Vec<String>, Option<String>) {
        (self.columns, self.axes, self.unit)
    }

    pub(crate) fn from_parts((columns, axes, unit): (Vec<Column>, Vec<String>, Option<String>)) -> Self {
        Self { columns, axes, unit }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, other)| column.cells.extend(&other.cells));
    }
}

/// One object of a [`Table`]. A property that was not measured is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    row: usize,
}

impl Row<'_> {
    /// The object's id. The type holds any signed or unsigned one.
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
        self.table.axes.iter().map(|axis| self.get(&format!("centroid_{axis}"))).collect()
    }

    /// The range of indices along each spatial axis.
    pub fn bbox(&self) -> Option<Vec<std::ops::Range<u64>>> {
        let end = |end: &str, axis: &str| self.integer(&format!("bbox_{end}_{axis}")).map(|index| index as u64);
        self.table.axes.iter().map(|axis| Some(end("min", axis)?..end("max", axis)?)).collect()
    }

    /// Whether the object reaches the array's border.
    pub fn touches_border(&self) -> Option<bool> {
        self.integer("touches_border").map(|truth| truth != 0)
    }

    /// The value in any column, such as `intensity_mean`.
    pub fn get(&self, column: &str) -> Option<f64> {
        self.table.find(column).map(|column| column.float(self.row))
    }

    /// The exact value in a column of integers.
    pub fn integer(&self, column: &str) -> Option<i128> {
        self.table.find(column)?.integer(self.row)
    }
}
