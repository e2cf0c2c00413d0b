//! The table of objects: which columns it has, and how an object's sums become a row.

mod catalogue;
mod group;
mod relatives;
#[cfg(test)]
mod tests;

use crate::Table;
use crate::condition::Condition;
use catalogue::{Definition, Object};
use group::Group;
use segtools_base::{Result, bail};
use segtools_grid::{DataType, Frame, Space};
use segtools_kernels::measure::shape::Principal;
use segtools_kernels::measure::{Totals, Wanted};
use serde::{Deserialize, Serialize};

pub use relatives::{Kinship, Related, Relative};

/// The columns that readers take to name an object, even in a table that does without them.
const RESERVED: [&str; 6] = ["t", "c", "well", "field", "label_a", "label_b"];

/// Columns are computed for this many objects at a time, which fit in the CPU's nearest cache.
const OBJECTS_AT_ONCE: usize = 64;

/// Names an object. Keys sort as the table's rows do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    /// The time point and channel.
    pub frame: Frame,
    /// The id, in the form that sorts.
    pub key: u64,
}

/// The measured channels of an intensity image.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// The volumes that hold the objects' parents and children.
    pub relatives: &'a [Relative],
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
    /// If a property is unknown or lacks its image, a relative's name is taken, or the condition is malformed.
    pub fn new(request: Request) -> Result<Self> {
        let groups = Group::chosen(request.properties, request.channels.is_some())?;
        let all = catalogue::all(request);
        check_names(&all)?;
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

        let empty = Table::empty(shown.iter().map(|&place| &headings[place]), request.space);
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
    pub fn admits(&self, key: ObjectKey, totals: &Totals, related: &[Related]) -> bool {
        self.condition.is_none() || {
            let mut object = Object::default();
            self.describe(&mut object, key, totals, related);
            self.passes(&object)
        }
    }

    /// Starts a batch of rows.
    pub fn rows(&self) -> Rows<'_> {
        let waiting = Vec::from_iter((0..OBJECTS_AT_ONCE).map(|_| Object::default()));
        Rows { columns: self, bits: vec![Vec::new(); self.shown.len()], waiting, count: 0 }
    }

    #[inline]
    fn describe(&self, object: &mut Object, key: ObjectKey, totals: &Totals, related: &[Related]) {
        object.key = key;
        object.totals.copy_from(totals, self.wanted);
        if self.wanted.moments {
            object.principal = Principal::of(totals, self.steps);
        }
        if !related.is_empty() {
            related.clone_into(&mut object.related);
        }
    }

    #[inline]
    fn passes(&self, object: &Object) -> bool {
        self.condition.as_ref().is_none_or(|condition| condition.holds(&|place| self.all[place].cell(object)))
    }
}

/// Fails if a relative's column has the name of another.
fn check_names(all: &[Definition]) -> Result<()> {
    for (place, column) in all.iter().enumerate().filter(|(_, column)| column.group == Group::Relatives) {
        let name = column.heading.name.as_str();
        if RESERVED.contains(&name) || all[..place].iter().any(|earlier| earlier.heading.name == name) {
            bail!(Usage, "the column name '{name}' is taken; give --parent or --children another NAME");
        }
    }
    Ok(())
}

/// A batch of rows while it is built.
pub struct Rows<'a> {
    columns: &'a ObjectColumns,
    /// The bits of each shown column's values.
    bits: Vec<Vec<u64>>,
    /// The first `count` of these are not in the columns yet.
    waiting: Vec<Object>,
    count: usize,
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
    pub fn add(&mut self, key: ObjectKey, totals: &Totals, related: &[Related]) {
        let object = &mut self.waiting[self.count];
        self.columns.describe(object, key, totals, related);
        self.count += usize::from(self.columns.passes(object));
        if self.count == OBJECTS_AT_ONCE {
            self.add_waiting();
        }
    }

    fn add_waiting(&mut self) {
        let objects = &self.waiting[..std::mem::take(&mut self.count)];
        for (column, &place) in self.bits.iter_mut().zip(&self.columns.shown) {
            self.columns.all[place].formula.append(objects, column);
        }
    }

    /// The rows that were added.
    pub fn finish(mut self) -> Table {
        self.add_waiting();
        self.columns.empty.with_bits(self.bits)
    }
}
