//! The table of objects: which columns it has, and how an object's sums become a row.

mod catalogue;
mod group;
#[cfg(test)]
mod tests;

use crate::Table;
use crate::column::{Cells, Column};
use crate::condition::Condition;
use crate::table::Scale;
use catalogue::{Definition, Object};
use group::Group;
use segtools_base::Result;
use segtools_grid::{DataType, Frame, Space};
use segtools_kernels::measure::shape::Principal;
use segtools_kernels::measure::{Totals, Wanted};

/// A cell with room to grow, and its text.
const BYTES_PER_CELL: u64 = 36;

/// Names an object. Keys sort as the table's rows do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    /// The time point and channel.
    pub frame: Frame,
    /// The id, in the form that sorts.
    pub key: u64,
}

/// The measured channels of an intensity image.
#[derive(Clone, Debug)]
pub struct Channels {
    /// The image's type.
    pub dtype: DataType,
    /// What each adds to its columns' names.
    pub suffixes: Vec<String>,
    /// Whether every voxel has a value, so that no column needs NaN.
    pub cover_all: bool,
}

/// What a table of objects is to hold.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The axes of the labels.
    pub space: &'a Space,
    /// The type of the labels.
    pub ids: DataType,
    /// The groups of columns to show, with commas between them; `None` for the usual ones.
    pub properties: Option<&'a str>,
    /// The text of `--where`.
    pub condition: Option<&'a str>,
    /// The intensity image's channels, if there is one.
    pub channels: Option<&'a Channels>,
}

/// Turns objects into rows.
pub struct ObjectColumns {
    all: Vec<Definition>,
    /// The places of those that the table has.
    shown: Vec<usize>,
    condition: Option<Condition>,
    wanted: Wanted,
    /// The voxel size, which is negative along a flipped axis.
    steps: [f64; 3],
    empty: Table,
}

impl ObjectColumns {
    /// Chooses the columns and parses the condition.
    ///
    /// # Errors
    /// If a property is unknown or lacks its image, or the condition is malformed.
    pub fn new(request: Request) -> Result<Self> {
        let groups = Group::chosen(request.properties, request.channels.is_some())?;
        let all = catalogue::all(request.space, request.ids, request.channels);
        let shown = Vec::from_iter((0..all.len()).filter(|&place| groups.contains(&all[place].group)));
        let headings = Vec::from_iter(all.iter().map(|column| column.heading.clone()));
        let condition =
            request.condition.map(|text| Condition::parse(text, &headings, request.space.unit())).transpose()?;

        let is_tested = |place| condition.as_ref().is_some_and(|condition| condition.reads(place));
        let needs = |group| {
            (0..all.len()).any(|place| all[place].group == group && (groups.contains(&group) || is_tested(place)))
        };
        let channels = request.channels.filter(|_| needs(Group::Intensity));
        let wanted = Wanted {
            moments: needs(Group::Shape),
            pairs: needs(Group::Surface),
            channels: channels.map_or(0, |channels| channels.suffixes.len()),
        };

        let column = |&place: &usize| Column::required(&headings[place].name, Cells::empty(headings[place].kind));
        let empty = Table { columns: shown.iter().map(column).collect(), scale: Scale::of(request.space) };
        Ok(Self { all, shown, condition, wanted, steps: request.space.steps(), empty })
    }

    /// The sums that the columns and the condition need.
    pub fn wanted(&self) -> Wanted {
        self.wanted
    }

    /// The table without rows.
    pub fn empty(&self) -> Table {
        self.empty.clone()
    }

    /// Whether an object meets the condition.
    #[inline]
    pub fn admits(&self, key: ObjectKey, totals: &Totals) -> bool {
        self.condition.is_none() || self.passes(&self.object(key, totals))
    }

    /// A row's memory while it is built and encoded.
    pub fn bytes_per_row(&self) -> u64 {
        BYTES_PER_CELL * self.shown.len() as u64
    }

    /// Starts a batch of rows.
    pub fn rows(&self) -> Rows<'_> {
        Rows { columns: self, bits: vec![Vec::new(); self.shown.len()] }
    }

    #[inline]
    fn object<'a>(&self, key: ObjectKey, totals: &'a Totals) -> Object<'a> {
        let principal = if self.wanted.moments { Principal::of(totals, self.steps) } else { Principal::default() };
        Object { key, totals, principal }
    }

    #[inline]
    fn passes(&self, object: &Object) -> bool {
        self.condition.as_ref().is_none_or(|condition| condition.holds(&|place| self.all[place].cell(object)))
    }
}

/// A batch of rows while it is built.
pub struct Rows<'a> {
    columns: &'a ObjectColumns,
    /// The bits of each shown column's values.
    bits: Vec<Vec<u64>>,
}

impl Rows<'_> {
    /// Makes room for more objects.
    pub fn reserve(&mut self, objects: usize) {
        for column in &mut self.bits {
            column.reserve(objects);
        }
    }

    /// Adds an object's row, if it meets the condition.
    #[inline]
    pub fn add(&mut self, key: ObjectKey, totals: &Totals) {
        let object = self.columns.object(key, totals);
        if !self.columns.passes(&object) {
            return;
        }
        for (column, &place) in self.bits.iter_mut().zip(&self.columns.shown) {
            column.push((self.columns.all[place].formula)(&object));
        }
    }

    /// The rows that were added.
    pub fn finish(self) -> Result<Table> {
        let empty = &self.columns.empty;
        let mut cells = Vec::new();
        for (mut bits, column) in self.bits.into_iter().zip(&empty.columns) {
            // The batch may be kept for long, and a condition may have left most of the room unused.
            if bits.len() < bits.capacity() / 2 {
                bits.shrink_to_fit();
            }
            cells.push(Cells::from_bits(column.cells.kind(), bits));
        }
        Ok(empty.with_cells(cells))
    }
}
