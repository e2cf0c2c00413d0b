//! Measurements that the caller defines.

use crate::pipeline::{RunLimit, RunSource, blocks};
use crate::session::Session;
use crate::{Input, Measure};
use rustc_hash::FxHashMap;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Needs, Stage, Worker};
use segtools_grid::{Grid, Runs, Scalar, with_scalar};
use segtools_volume::SampleBuffers;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Mutex, PoisonError};

/// A property of objects that is gathered block by block. See [`Measure::custom`].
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
    scan: &'a crate::pipeline::scan::Scan<'a>,
    intensity: Option<(&'a crate::pipeline::second::Second<'a>, u64)>,
    grid: Grid,
    tasks: &'a [u64],
    gathered: Mutex<Gathered<M::State>>,
}

impl Measure {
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
    /// As [`Self::run`], and if there is a `condition`, or an intensity image with several channels chosen.
    pub fn custom<'a, M: Measurement>(
        &self,
        labels: impl Into<Input<'a>>,
        measurement: &M,
    ) -> Result<BTreeMap<ObjectId, M::State>> {
        let (labels, mut session) = (labels.into(), Session::new(&self.run, &Default::default())?);
        let (scan, plan) = self.prepare(&labels, &mut session)?;
        ensure!(
            self.measuring.condition.is_none(),
            Usage,
            "a custom measurement takes no condition; filter its results instead"
        );
        ensure!(
            plan.channels.len() <= 1,
            Usage,
            "a custom measurement reads one channel; choose it with intensity_channel"
        );
        let grid = scan
            .space()
            .grid(session.block_shape(&self.work, scan.space(), |engine| blocks::choose(&scan, None, engine))?);
        let tasks = blocks::tasks(&scan, &grid, &session.engine)?;
        let gathered = Mutex::new(Gathered { objects: BTreeMap::new(), waiting: BTreeMap::new(), next: 0 });
        let intensity = plan.intensity.as_ref().zip(plan.channels.first().copied());
        let stage = CustomStage { measurement, scan: &scan, intensity, grid, tasks: &tasks, gathered };
        session.engine.run_here("measure", &serde_json::Value::Null, &tasks, &stage)?;
        Ok(stage.gathered.into_inner().unwrap_or_else(PoisonError::into_inner).objects)
    }
}

impl<M: Measurement> CustomStage<'_, M> {
    fn gather(&self, block: u64, states: FxHashMap<u64, M::State>) {
        let Gathered { objects, waiting, next } = &mut *self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(block, states);
        while let Some((block, states)) = self.tasks.get(*next).and_then(|block| waiting.remove_entry(block)) {
            let [t, c] = self.grid.locate(block).0;
            for (id, state) in states {
                match objects.entry(ObjectId { t, c, label: self.scan.volume.dtype().integer(id) }) {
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
        self.scan.needs(self.grid.cell)
            + self.intensity.map(|(second, _)| second.needs(self.grid.cell)).unwrap_or_default()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let mut read = self.scan.reader(RunLimit::new(memory, self.needs().per_task, Runs::BYTES_PER_RUN));
        let (mut runs, mut samples, mut values) = (Runs::default(), SampleBuffers::default(), Vec::new());
        let skipped_axes = 3 - self.scan.space().ndim();
        Ok(Box::new(move |block, _| {
            let region = self.grid.region(block);
            read(&region, &mut runs)?;
            let covered = self.intensity.map(|(second, channel)| (second, channel, second.aligned.covered(&region)));
            let image = covered.filter(|(.., covered)| covered.voxels() > 0 && !runs.is_empty());
            let image = image.map(|(second, channel, covered)| {
                second.aligned.read(&covered, Some(channel), &mut samples).map(|voxels| (covered, voxels))
            });
            let (image, mut states) = (image.transpose()?, FxHashMap::default());
            for [z, y, _] in region.with(2, 0, 1).positions() {
                values.clear();
                values.resize(if self.intensity.is_some() { runs.dims[2] } else { 0 }, f64::NAN);
                if let Some((covered, voxels)) = image
                    .filter(|(covered, _)| covered.intersect(&region.with(0, z, z + 1).with(1, y, y + 1)).voxels() > 0)
                {
                    let row = voxels.row((z - covered.start[0]) as usize, (y - covered.start[1]) as usize);
                    let values = values[covered.offset_in(&region)[2]..].iter_mut();
                    with_scalar!(voxels.dtype, T => values.zip(T::all(row)).for_each(|(value, voxel)| *value = Scalar::to_f64(voxel)));
                }
                for (start, end, id) in
                    runs.slice(runs.row((z - region.start[0]) as usize, (y - region.start[1]) as usize))
                {
                    let (at, intensity) =
                        ([z, y, region.start[2] + u64::from(start)], values.get(start as usize..end as usize));
                    let run = Run {
                        start: &at[skipped_axes..],
                        len: (end - start).into(),
                        intensity: intensity.unwrap_or_default(),
                    };
                    self.measurement.accumulate(states.entry(id).or_default(), &run);
                }
            }
            self.gather(block, states);
            Ok(())
        }))
    }
}
