//! The trait for properties that are gathered run by run, and the groups of columns that are built on it.

mod correlation;
mod ellipse;
pub(crate) mod erased;
pub(crate) mod groups;
mod hull;
mod quantiles;
pub(crate) mod run;
mod thickness;
mod topology;

use run::Run;
use segtools_table::column::Kind;
use segtools_table::condition::Heading;

/// A property of objects that is gathered block by block.
///
/// `measurement` of [`Measure`](crate::Measure) adds its columns to the table. The states then go through the work
/// folder, so that any number of objects fit in `memory`, as long as one state stays small: up to about 100 kB.
/// `custom` returns the states themselves, and needs only [`Self::accumulate`] and [`Self::combine`].
///
/// ```
/// use segtools::{Column, Measure, Measurement, Results, Run};
///
/// /// The length of an object's longest stretch along x within a block.
/// struct LongestRun;
///
/// impl Measurement for LongestRun {
///     type State = u64;
///
///     fn accumulate(&self, longest: &mut u64, run: &Run) {
///         *longest = run.len.max(*longest);
///     }
///
///     fn combine(&self, longest: &mut u64, later: u64) {
///         *longest = later.max(*longest);
///     }
///
///     fn columns(&self) -> Vec<Column> {
///         vec![Column::integer("longest_run")]
///     }
///
///     fn finish(&self, longest: &u64, results: &mut Results) -> Option<u64> {
///         results.values[0] = *longest as f64;
///         None
///     }
/// }
///
/// let labels = ndarray::array![[1_u8, 1, 0], [1, 0, 2]];
/// let table = Measure::new().measurement(LongestRun).condition("longest_run > 1").to_table(&labels)?;
/// assert_eq!(Vec::from_iter(table.rows().map(|row| row.integer("longest_run"))), [Some(2)]);
/// # Ok::<(), segtools::Error>(())
/// ```
pub trait Measurement: Sync {
    /// What is known of an object from some of its voxels. The default stands for none.
    type State: Default + Send;

    /// Adds a run of an object's voxels. Within a block, runs come in C order.
    fn accumulate(&self, state: &mut Self::State, run: &Run);

    /// Adds what a later block knows of the same object. Blocks come in C order, whatever the threads. For a table,
    /// either state may already stand for several blocks.
    fn combine(&self, state: &mut Self::State, later: Self::State);

    /// What a [`Run`] must have, beside its place.
    #[doc(hidden)]
    fn uses(&self) -> &[Context] {
        &[Context::Intensity]
    }

    /// Follows an object's last run in a block. It may make the state smaller.
    #[doc(hidden)]
    fn end_block(&self, _state: &mut Self::State) {}

    /// The columns that it adds to a table.
    fn columns(&self) -> Vec<Column> {
        Vec::new()
    }

    /// Gives an object's value in each of those columns, and returns `None`.
    ///
    /// To see the object's voxels once more, it returns the state that each block is then to begin with.
    fn finish(&self, _state: &Self::State, _results: &mut Results) -> Option<Self::State> {
        None
    }
}

/// What takes time to give a [`Run`], and so is given only where a [`Measurement`] uses it.
///
/// It is not exported: only the built-in groups need more than the intensity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// [`Run::intensity`] and [`Run::channels`].
    Intensity,
    /// [`Run::neighbours`].
    Neighbours,
    /// [`Run::distance`].
    Distance,
}

/// A column of a [`Measurement`].
#[derive(Clone, Debug)]
pub struct Column(Heading);

impl Column {
    /// A column of floats without a unit.
    pub fn float(name: impl Into<String>) -> Self {
        Self::physical(name, 0)
    }

    /// A column of lengths, areas or volumes, for a `power` of 1, 2 or 3. A condition may give its limit a unit.
    pub fn physical(name: impl Into<String>, power: u8) -> Self {
        Self(Heading { name: name.into(), kind: Kind::Float, power: power.into() })
    }

    /// A column of whole numbers, which are exact up to 2^53.
    pub fn integer(name: impl Into<String>) -> Self {
        Self(Heading { name: name.into(), kind: Kind::Int, power: 0 })
    }

    /// A column of truths, whose values are 1 and 0.
    pub fn boolean(name: impl Into<String>) -> Self {
        Self(Heading { name: name.into(), kind: Kind::Bool, power: 0 })
    }

    /// As a table knows them.
    pub(crate) fn headings(columns: Vec<Self>) -> Vec<Heading> {
        columns.into_iter().map(|column| column.0).collect()
    }
}

/// Where [`Measurement::finish`] puts an object's values.
#[derive(Debug)]
#[non_exhaustive]
pub struct Results<'a> {
    /// One for each column. They begin as NaN.
    pub values: &'a mut [f64],
    /// The voxel's size along each spatial axis, in the table's unit.
    pub voxel_size: &'a [f64],
}
