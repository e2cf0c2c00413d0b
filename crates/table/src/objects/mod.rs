//! The table of objects: which columns it has, and how an object's sums become a row.

mod catalogue;
mod extras;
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

pub use extras::Extra;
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
    /// The columns that do not follow from the objects' sums.
    pub extras: &'a [Extra],
}

/// What an object has beside its sums.
#[derive(Clone, Debug, Default)]
pub struct Attached {
    /// For each relative.
    pub related: Vec<Related>,
    /// For each slot of the extras, unless the table needs none of those.
    pub extra: Vec<f64>,
}

/// Turns objects into rows.
pub struct ObjectColumns {
    all: Vec<Definition>,
    /// The places of those that the table has.
    shown: Vec<usize>,
    condition: Option<Condition>,
    wanted: Wanted,
    /// The first slot of each extra that is shown or tested.
    first_slots: Vec<Option<usize>>,
    slots: usize,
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
        let groups = Group::chosen(request.properties, request.channels.is_some(), request.extras)?;
        let all = catalogue::all(request);
        check_names(&all, &groups, request.extras)?;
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

        let mut slots = 0;
        let mut first_slots = Vec::new();
        for (place, extra) in request.extras.iter().enumerate() {
            first_slots.push(needs(Group::Extra(place)).then_some(slots));
            slots += extra.headings.len();
        }

        let empty = Table::empty(shown.iter().map(|&place| &headings[place]), request.space);
        Ok(Self { all, shown, condition, wanted, first_slots, slots, steps: request.space.steps(), empty })
    }

    /// The sums that the columns and the condition need.
    pub fn wanted(&self) -> Wanted {
        self.wanted
    }

    /// Where the values of the extra at a place begin, if the columns or the condition need them.
    pub fn first_slot_if_needed(&self, extra: usize) -> Option<usize> {
        self.first_slots[extra]
    }

    /// The number of all extras' columns.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// The table without rows.
    pub fn empty(&self) -> Table {
        self.empty.clone()
    }

    /// Whether an object meets the condition.
    #[inline]
    pub fn admits(&self, key: ObjectKey, totals: &Totals, attached: &Attached) -> bool {
        self.condition.is_none() || {
            let mut object = Object::default();
            self.describe(&mut object, key, totals, attached);
            self.passes(&object)
        }
    }

    /// Starts a batch of rows.
    pub fn rows(&self) -> Rows<'_> {
        let waiting = Vec::from_iter((0..OBJECTS_AT_ONCE).map(|_| Object::default()));
        Rows { columns: self, bits: vec![Vec::new(); self.shown.len()], waiting, count: 0 }
    }

    #[inline]
    fn describe(&self, object: &mut Object, key: ObjectKey, totals: &Totals, attached: &Attached) {
        object.key = key;
        object.totals.copy_from(totals, self.wanted);
        if self.wanted.moments {
            object.principal = Principal::of(totals, self.steps);
        }
        if !attached.related.is_empty() {
            object.attached.related.clone_from(&attached.related);
        }
        if !attached.extra.is_empty() {
            object.attached.extra.clone_from(&attached.extra);
        }
    }

    #[inline]
    fn passes(&self, object: &Object) -> bool {
        self.condition.as_ref().is_none_or(|condition| condition.holds(&|place| self.all[place].cell(object)))
    }
}

/// Fails if a column that the user has named has the name of another.
fn check_names(all: &[Definition], shown: &[Group], extras: &[Extra]) -> Result<()> {
    for (place, column) in all.iter().enumerate() {
        let remedy = match column.group {
            Group::Relatives => "give --parent or --children another NAME",
            Group::Extra(extra) if extras[extra].group.is_none() => "give your own property another name",
            _ => continue,
        };
        let name = column.heading.name.as_str();
        // The caller's own column may stand in for one that is not shown.
        let is_in_the_way = |other: &Definition| column.group == Group::Relatives || shown.contains(&other.group);
        let mut others = all[..place].iter().chain(&all[place + 1..]);
        if RESERVED.contains(&name) || others.any(|other| other.heading.name == name && is_in_the_way(other)) {
            bail!(Usage, "the column name '{name}' is taken; {remedy}");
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
    pub fn add(&mut self, key: ObjectKey, totals: &Totals, attached: &Attached) {
        let object = &mut self.waiting[self.count];
        self.columns.describe(object, key, totals, attached);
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
