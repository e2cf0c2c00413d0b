//! Measurements that the caller defines.

use super::measure::MeasureOptions;
use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::Setup;
use crate::job::command::{Call, Destination};
use crate::sources::aligned::Intensity;
use crate::sources::runs::{RunLimit, RunSource};
use crate::stages::blocks;
use rustc_hash::FxHashMap;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Needs, Stage, Worker};
use segtools_grid::{DataType, Region, Voxels};
use segtools_grid::{Grid, Runs, Scalar, with_scalar};
use segtools_volume::SampleBuffers;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

/// A property of objects that is gathered block by block. See `custom` of [`Measure`](crate::Measure).
pub trait Measurement: Sync {
    /// What is known of an object from some of its voxels. The default stands for none.
    type State: Default + Send;

    /// Adds a run of an object's voxels. Within a block, runs come in C order.
    fn accumulate(&self, state: &mut Self::State, run: &Run);

    /// Adds what a later block knows of the same object. Blocks come in C order, whatever the threads.
    fn combine(&self, state: &mut Self::State, later: Self::State);
}

/// Neighbouring voxels of one object, along the last spatial axis.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The first voxel's index along each spatial axis.
    pub start: &'a [u64],
    /// The number of voxels.
    pub len: u64,
    /// The intensity image's value at each voxel: NaN outside it, and empty without one.
    pub intensity: &'a [f64],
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
    labels: &'a dyn RunSource,
    /// The type of the ids.
    dtype: DataType,
    /// It has one channel.
    intensity: Option<&'a Intensity<'a>>,
    grid: Grid,
    tasks: &'a [u64],
    gathered: Mutex<Gathered<M::State>>,
}

impl Builder<'_, MeasureOptions> {
    /// Takes a measurement of the caller's own over every object, on this machine's threads.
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
    /// image with several channels chosen.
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
    let stage = CustomStage {
        measurement,
        labels: &*labels,
        dtype: input.dtype(),
        intensity: intensity.as_ref(),
        grid,
        tasks: &tasks,
        gathered: Mutex::new(Gathered { objects: BTreeMap::new(), waiting: BTreeMap::new(), next: 0 }),
    };
    engine.run("measure", &serde_json::Value::Null, &tasks, &stage)?;
    Ok(stage.gathered.into_inner().unwrap_or_else(PoisonError::into_inner).objects)
}

/// The intensity image over the part of a block that it covers.
struct Covered<'a> {
    region: Region,
    voxels: Voxels<'a>,
}

impl Covered<'_> {
    /// Writes what it has of a row of the block over `values`.
    fn fill_row(&self, [z, y]: [u64; 2], block: &Region, values: &mut [f64]) {
        let Region { start, end, .. } = self.region;
        if (start[0]..end[0]).contains(&z) && (start[1]..end[1]).contains(&y) {
            let row = self.voxels.row((z - start[0]) as usize, (y - start[1]) as usize);
            let values = values[self.region.offset_in(block)[2]..].iter_mut();
            with_scalar!(self.voxels.dtype, T => values.zip(T::all(row)).for_each(|(value, voxel)| *value = Scalar::to_f64(voxel)));
        }
    }
}

impl<M: Measurement> CustomStage<'_, M> {
    fn read_intensity<'b>(&'b self, block: &Region, samples: &'b mut SampleBuffers) -> Result<Option<Covered<'b>>> {
        let Some(Intensity { overlay, channels }) = self.intensity else { return Ok(None) };
        let region = overlay.aligned.covered(block);
        if region.voxels() == 0 {
            return Ok(None);
        }
        Ok(Some(Covered { region, voxels: overlay.aligned.read(&region, Some(channels[0]), samples)? }))
    }

    /// The state of each object of a block.
    fn accumulate(&self, block: &Region, runs: &Runs, image: Option<Covered>) -> FxHashMap<u64, M::State> {
        let skipped_axes = 3 - self.labels.space().ndim();
        let mut values = vec![f64::NAN; if self.intensity.is_some() { runs.dims[2] } else { 0 }];
        let mut states = FxHashMap::default();
        for [z, y, _] in block.with(2, 0, 1).positions() {
            values.fill(f64::NAN);
            if let Some(image) = &image {
                image.fill_row([z, y], block, &mut values);
            }
            for (start, end, id) in runs.slice(runs.row((z - block.start[0]) as usize, (y - block.start[1]) as usize)) {
                let first = [z, y, block.start[2] + u64::from(start)];
                let intensity = values.get(start as usize..end as usize).unwrap_or_default();
                let run = Run { start: &first[skipped_axes..], len: (end - start).into(), intensity };
                self.measurement.accumulate(states.entry(id).or_default(), &run);
            }
        }
        states
    }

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
        let cell = self.grid.cell;
        self.labels.needs(cell) + self.intensity.map(|intensity| intensity.overlay.needs(cell)).unwrap_or_default()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let limit = RunLimit::new(memory, self.needs().per_task, Runs::BYTES_PER_RUN);
        let mut read = self.labels.reader(self.grid.cell, limit);
        let mut runs = Runs::default();
        let mut samples = SampleBuffers::default();
        Ok(Box::new(move |block, _| {
            let region = self.grid.region(block);
            read(&region, &mut runs)?;
            let image = if runs.is_empty() { None } else { self.read_intensity(&region, &mut samples)? };
            self.gather(block, self.accumulate(&region, &runs, image));
            Ok(())
        }))
    }
}
