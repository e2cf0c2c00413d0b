//! Measurements that the caller defines.

use super::measure::MeasureOptions;
use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::Setup;
use crate::job::command::{Call, Destination};
use crate::measurements::{Column, Context, Measurement};
use crate::object::{ExtraProperties, Object};
use crate::sources::runs::RunLimit;
use crate::stages::blocks;
use crate::stages::properties::{Scene, SceneReader};
use rustc_hash::FxHashMap;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Needs, Stage, Worker};
use segtools_grid::{DataType, Grid};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

/// A Rust caller's function of each object.
struct Function<F> {
    column: Column,
    function: F,
}

impl<F: Fn(&Object) -> f64 + Send + Sync> ExtraProperties for Function<F> {
    fn values(&self, object: &Object) -> Result<Vec<f64>> {
        Ok(vec![(self.function)(object)])
    }

    fn columns(&self) -> Result<Vec<Column>> {
        Ok(vec![self.column.clone()])
    }
}

/// Which object a result belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ObjectId {
    /// The time point.
    pub t: u64,
    /// The channel.
    pub c: u64,
    /// The id in the label volume.
    pub label: i128,
}

/// The objects so far, and the blocks that finished before their turn.
struct Gathered<S> {
    objects: BTreeMap<ObjectId, S>,
    waiting: BTreeMap<u64, FxHashMap<u64, S>>,
    next: usize,
}

struct CustomStage<'a, M: Measurement> {
    measurement: &'a M,
    scene: &'a Scene<'a>,
    /// The type of the ids.
    dtype: DataType,
    grid: Grid,
    tasks: &'a [u64],
    gathered: Mutex<Gathered<M::State>>,
}

impl Builder<'_, MeasureOptions> {
    /// Adds the columns of a [`Measurement`], which the `condition` may test. It is taken on this machine's threads,
    /// and anew when a run is resumed.
    #[must_use]
    pub fn measurement<M>(mut self, measurement: M) -> Self
    where
        M: Measurement<State: Serialize + DeserializeOwned> + Send + 'static,
    {
        self.options.own.measurements.push(Arc::new(measurement));
        self
    }

    /// Adds a column with a function's value for each object that meets the `condition`, as one of scikit-image's
    /// `extra_properties` does. The function gets what [`Objects`](crate::Objects) gives, so each box must fit in `memory`.
    ///
    /// ```
    /// use segtools::{Column, Measure};
    ///
    /// let labels = ndarray::array![[1_u8, 1], [1, 2]];
    /// let gaps = |object: &segtools::Object| object.image.iter().filter(|&&is_inside| !is_inside).count() as f64;
    /// let table = Measure::new().extra_property(Column::integer("gaps"), gaps).to_table(&labels)?;
    /// assert_eq!(Vec::from_iter(table.rows().map(|row| row.integer("gaps"))), [Some(1), Some(0)]);
    /// # Ok::<(), segtools::Error>(())
    /// ```
    #[must_use]
    pub fn extra_property(mut self, column: Column, function: impl Fn(&Object) -> f64 + Send + Sync + 'static) -> Self {
        self.options.own.functions.push(Arc::new(Function { column, function }));
        self
    }

    /// Returns every object's state of a measurement, after one pass on this machine's threads. The states do not count
    /// towards `memory`.
    ///
    /// ```
    /// use segtools::{Measure, Measurement, Run};
    ///
    /// /// The number of voxels brighter than a level.
    /// struct Brighter(f64);
    ///
    /// impl Measurement for Brighter {
    ///     type State = usize;
    ///
    ///     fn accumulate(&self, count: &mut usize, run: &Run) {
    ///         *count += run.intensity.iter().filter(|&&value| value > self.0).count();
    ///     }
    ///
    ///     fn combine(&self, count: &mut usize, later: usize) {
    ///         *count += later;
    ///     }
    /// }
    ///
    /// let (labels, image) = (ndarray::array![[1_u8, 1], [1, 2]], ndarray::array![[9_u16, 2], [7, 3]]);
    /// let counts = Measure::new().intensity(image).custom(&labels, &Brighter(5.0))?;
    /// assert_eq!(Vec::from_iter(counts.iter().map(|(object, count)| (object.label, *count))), [(1, 2), (2, 0)]);
    /// # Ok::<(), segtools::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Self::run`], and if there is a `condition`, a `labels_name`, a `parent` or `children`, or an intensity
    /// image with several channels chosen; and if the measurement uses the distance.
    pub fn custom<'a, M: Measurement>(
        &self,
        labels: impl Into<Input<'a>>,
        measurement: &M,
    ) -> Result<BTreeMap<ObjectId, M::State>> {
        let operands = Operands::new([labels.into()], Destination::Unnamed);
        builder::with_call(self, operands, |call| measure(&self.options, call, measurement))
    }
}

/// The states can be neither stored nor sent, so this needs no job: it has no work folder and no workers.
fn measure<M: Measurement>(
    options: &MeasureOptions,
    call: Call,
    measurement: &M,
) -> Result<BTreeMap<ObjectId, M::State>> {
    ensure!(!options.has_condition(), Usage, "a custom measurement takes no condition; filter its results instead");
    ensure!(
        !options.has_relatives(),
        Usage,
        "a custom measurement takes no parent or children; use to_table for those"
    );
    ensure!(
        call.settings.labels_name.is_none(),
        Usage,
        "a custom measurement takes no plate; pass each field's labels"
    );
    let uses = |context| measurement.uses().contains(&context);
    ensure!(!uses(Context::Distance), Usage, "the distance needs a work folder; add the measurement to a table");
    let mut setup = Setup::new("measure", call)?;
    if setup.engine.cluster.take().is_some() || setup.settings.work.work.is_some() {
        setup.warn("a custom measurement runs on this machine's threads, without a cluster or a work folder");
    }
    let input = setup.open_labels()?;
    let measuring = options.measuring(&input, &mut setup)?;
    let intensity = &measuring.intensity;
    let is_one_channel = intensity.as_ref().is_none_or(|intensity| intensity.channels.len() == 1);
    ensure!(is_one_channel, Usage, "a custom measurement reads one channel; choose it with intensity_channel");

    let engine = &setup.engine;
    let labels = measuring.on_grid(Arc::new(input.labels()), engine);
    let given = setup.settings.work.given_block_shape(labels.space())?;
    let block = given.map_or_else(|| blocks::for_runs(&*labels, measuring.chunks_of_grid(), engine), Ok)?;
    let grid = labels.space().grid(block);
    let tasks = blocks::tasks(&*labels, &grid, engine)?;
    let mut scene = Scene::new(labels, uses(Context::Neighbours), engine.resources);
    scene.intensity = intensity.clone().filter(|_| uses(Context::Intensity));
    let stage = CustomStage {
        measurement,
        scene: &scene,
        dtype: input.dtype(),
        grid,
        tasks: &tasks,
        gathered: Mutex::new(Gathered { objects: BTreeMap::new(), waiting: BTreeMap::new(), next: 0 }),
    };
    engine.run("measure", &serde_json::Value::Null, &tasks, &stage)?;
    Ok(stage.gathered.into_inner().unwrap_or_else(PoisonError::into_inner).objects)
}

impl<M: Measurement> CustomStage<'_, M> {
    fn gather(&self, block: u64, states: FxHashMap<u64, M::State>) {
        let Gathered { objects, waiting, next } = &mut *self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(block, states);
        while let Some((block, states)) = self.tasks.get(*next).and_then(|block| waiting.remove_entry(block)) {
            let [t, c] = self.grid.locate(block).0;
            for (id, state) in states {
                match objects.entry(ObjectId { t, c, label: self.dtype.integer(id) }) {
                    Entry::Vacant(entry) => drop(entry.insert(state)),
                    Entry::Occupied(entry) => self.measurement.combine(entry.into_mut(), state),
                }
            }
            *next += 1;
        }
    }
}

impl<M: Measurement> Stage for CustomStage<'_, M> {
    fn needs(&self) -> Needs {
        self.scene.needs(self.grid.cell)
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let limit = RunLimit::new(memory, self.needs().per_task, SceneReader::BYTES_PER_RUN);
        let mut reader = self.scene.reader(self.grid.cell, limit);
        let mut runs = Vec::new();
        Ok(Box::new(move |block, _| {
            let region = self.grid.region(block);
            reader.list_runs(&region, &mut runs)?;
            let mut states = FxHashMap::default();
            if !runs.is_empty() {
                let mut view = reader.view(&region)?;
                for &run in &runs {
                    self.measurement.accumulate(states.entry(run.id).or_default(), &view.show(run));
                }
            }
            states.values_mut().for_each(|state| self.measurement.end_block(state));
            self.gather(block, states);
            Ok(())
        }))
    }
}
