//! `filter`: keeping some of a label volume's objects.

use super::measure::open_labels;
use crate::input::{Element, Input, dtype_of};
use crate::options::{
    ClusterOptions, OutputOptions, RunOptions, SelectOptions, SizeOptions, SizeRange, TableOptions, Template,
    WorkOptions,
};
use crate::pipeline::image::write_image;
use crate::pipeline::kept::{Kept, KeptIds};
use crate::pipeline::measure::reduce::{Collector, ObjectKey};
use crate::pipeline::scan::Scan;
use crate::pipeline::write::Content;
use crate::pipeline::{RunSource, blocks, paint};
use crate::session::{BlockCounts, Output, Request, Seconds, Session, describe_job};
use crate::table::ids::{self, Listed};
use crate::table::plan::TablePlan;
use clap::Args;
use derive_setters::Setters;
use ndarray::ArrayD;
use rustc_hash::{FxHashMap, FxHashSet};
use segtools_base::{Result, ensure, text};
use segtools_grid::{DataType, Index};
use segtools_kernels::foreground::bits_of;
use segtools_kernels::measure::Totals;
use segtools_volume::write::metadata::ImageKind;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Keeps the objects that pass every given test, with their ids and type.
///
/// ```
/// let labels = ndarray::array![[4_u16, 4, 0], [9, 0, 7]];
/// let kept = segtools::Filter::new().max_size(1).drop_id_list([9]).to_array::<u16>(&labels)?;
/// assert_eq!(kept, ndarray::array![[0, 0, 0], [0, 0, 7]].into_dyn());
/// # Ok::<(), segtools::Error>(())
/// ```
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Filter {
    /// Keep only the ids in this file: a list, or a table with a `label` column.
    #[arg(long, value_name = "FILE")]
    #[setters(generate, into)]
    keep_ids: Option<PathBuf>,
    /// Drop the ids in this file.
    #[arg(long, value_name = "FILE")]
    #[setters(generate, into)]
    drop_ids: Option<PathBuf>,
    /// Number the kept objects from 1, in the order of their ids.
    #[arg(long)]
    #[setters(generate)]
    renumber: bool,
    /// The ids to keep and to drop, where they are not in files.
    #[arg(skip)]
    lists: [Option<Vec<i128>>; 2],
    #[command(flatten)]
    pub(crate) size: SizeOptions,
    #[command(flatten)]
    pub(crate) measuring: TableOptions,
    #[command(flatten)]
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    pub(crate) cluster: ClusterOptions,
}

/// What [`Filter`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FilterReport {
    /// The number of objects kept.
    pub objects: u64,
    /// The number of objects dropped.
    pub dropped: u64,
    /// How many blocks were measured.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
    /// The voxel size along each spatial axis, in `unit`; `None` if sizes are in voxels.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

/// Listed ids, each with whether the volume has it.
type IdSet = FxHashMap<Listed, AtomicBool>;

/// The opened input and the tests.
struct Prepared<'a> {
    scan: Scan<'a>,
    plan: TablePlan<'a>,
    sizes: SizeRange,
    /// The ids to keep, and those to drop.
    sets: [Option<IdSet>; 2],
}

/// Which objects passed.
struct Verdict {
    ids: KeptIds,
    distinct: Vec<u64>,
    block: Index,
    report: FilterReport,
}

impl Filter {
    /// The default options, which keep every object.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only these ids, beside any in the `keep_ids` file.
    #[must_use]
    pub fn keep_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.lists[0] = Some(ids.into_iter().map(Into::into).collect());
        self
    }

    /// Drops these ids, beside any in the `drop_ids` file.
    #[must_use]
    pub fn drop_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.lists[1] = Some(ids.into_iter().map(Into::into).collect());
        self
    }

    /// Writes the kept objects to an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// If an option or id file does not suit the input, the input cannot be read or holds floats, the output may not
    /// be written, the job does not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, labels: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<FilterReport> {
        let (labels, mut session) = (labels.into(), Session::new(&self.run, &self.cluster)?);
        let prepared = self.prepare(&labels, &mut session)?;
        let (scan, outputs) =
            (&prepared.scan, [Output::image(output.as_ref(), self.output.overwrite, &session.access)?]);
        let (template, dtype) = (Template::of(&scan.volume, scan.source()), self.output.id_dtype(scan.volume.dtype())?);
        let image = self.output.image(&template, dtype, ImageKind::labels(), &outputs[0])?;
        let job = describe_job("filter", scan.source(), &scan.volume, &[prepared.plan.describe()]);
        let listed =
            prepared.sets.each_ref().map(|set| set.as_ref().map(|set| format!("{:?}", Vec::from_iter(set.keys()))));
        let finishing = json!([listed, prepared.sizes, self.measuring.condition, self.renumber, self.output]);
        if let Some(report) = session.begin(Request { job, finishing, outputs: &outputs, work: &self.work })? {
            return Ok(report);
        }
        let verdict = self.judge(&prepared, Some(image.array.chunks), &mut session)?;
        let kept = self.kept(scan, &verdict, dtype)?;
        verdict.ids.save(&session.work()?)?;
        let (staged, _) = write_image(&mut session, Content::Runs(&kept), verdict.block, &image, &outputs[0])?;
        let report = FilterReport { output: outputs[0].location(), ..verdict.report.clone() };
        session.finish(&[(&outputs[0], staged)], &report)?;
        Ok(FilterReport { seconds: session.seconds(), ..report })
    }

    /// Paints the kept objects into an array in memory, without a work folder.
    ///
    /// # Errors
    /// As [`Self::run`], and if `T` cannot hold the ids.
    pub fn to_array<'a, T: Element + bytemuck::Pod>(&self, labels: impl Into<Input<'a>>) -> Result<ArrayD<T>> {
        self.to_bits(labels.into(), dtype_of::<T>())
    }

    /// The same for a type that is known only at run time. `T` has its size.
    pub(crate) fn to_bits<T: bytemuck::Pod>(&self, labels: Input, dtype: DataType) -> Result<ArrayD<T>> {
        let mut session = Session::new(&self.run, &self.cluster)?;
        let prepared = self.prepare(&labels, &mut session)?;
        let verdict = self.judge(&prepared, None, &mut session)?;
        paint::labels_to_ndarray(&self.kept(&prepared.scan, &verdict, dtype)?, verdict.block, &session.engine)
    }

    fn prepare<'a>(&'a self, labels: &'a Input, session: &mut Session) -> Result<Prepared<'a>> {
        let (volume, source) = open_labels(labels, &self.select, session)?;
        self.work.given_block_shape(&volume.space)?;
        let plan = TablePlan::new(
            &self.measuring,
            &["voxels".to_owned()],
            (&volume.space, &volume.placement()),
            volume.dtype(),
            session,
        )?;
        let mut sets = [None, None];
        for (set, (file, list)) in sets.iter_mut().zip([&self.keep_ids, &self.drop_ids].into_iter().zip(&self.lists)) {
            let mut listed = file.as_deref().map(ids::read).transpose()?;
            if let Some(file) = file.as_ref().filter(|_| listed.as_ref().is_some_and(Vec::is_empty)) {
                session.engine.monitor.warn(format!("{} holds no ids", file.display()));
            }
            session
                .inputs
                .extend(file.iter().filter_map(|file| segtools_volume::store::Node::at(file, &session.access).ok()));
            list.iter().for_each(|list| listed.get_or_insert_default().extend(list.iter().map(|&id| (id, [None; 2]))));
            *set = listed.map(|listed| {
                let selected = listed.into_iter().filter_map(|listed| in_selection(listed, &volume));
                selected.map(|listed| (listed, AtomicBool::new(false))).collect()
            });
        }
        let sizes = self.size.range(&volume.space)?;
        Ok(Prepared { scan: Scan::labels(source, volume, session.engine.task_resources()), plan, sizes, sets })
    }

    fn judge(&self, prepared: &Prepared, output_chunks: Option<Index>, session: &mut Session) -> Result<Verdict> {
        let Prepared { scan, plan, sets, .. } = prepared;
        let block =
            session.block_shape(&self.work, scan.space(), |engine| blocks::choose(scan, output_chunks, engine))?;
        let (engine, mut ids) = (&session.engine, KeptIds::default());
        let measured = plan.measure(scan, block, engine)?;
        let (voxel_size, unit) = (scan.space().stated_voxel_size(), scan.space().unit().map(str::to_owned));
        let mut report =
            FilterReport { blocks: BlockCounts::of(&measured.blocks), voxel_size, unit, ..FilterReport::default() };
        measured.reduce(
            engine,
            48,
            || Judge { prepared, kept: Vec::new(), dropped: 0 },
            |(kept, dropped)| {
                (report.objects, report.dropped) = (report.objects + kept.len() as u64, report.dropped + dropped);
                kept.into_iter().for_each(|key| ids.push(key));
                engine.resources.require("the list of kept objects", 32 * report.objects, "")
            },
        )?;
        for (set, verb) in sets.iter().zip(["keep", "drop"]) {
            let absent = set.iter().flatten().filter(|(listed, is_found)| listed.0 != 0 && !is_found.load(Relaxed));
            let absent: FxHashSet<i128> = absent.map(|(listed, _)| listed.0).collect();
            if let Some(example) = absent.iter().min() {
                let count = text::count(absent.len() as u64);
                engine.monitor.warn(format!("{count} of the ids to {verb} are not in the volume, such as {example}"));
            }
        }
        Ok(Verdict { distinct: ids.distinct(), ids, block, report })
    }

    fn kept<'a>(
        &self,
        scan: &'a Scan,
        Verdict { ids, distinct, .. }: &'a Verdict,
        target: DataType,
    ) -> Result<Kept<'a>> {
        let dtype = scan.volume.dtype();
        let ends =
            [distinct.first(), distinct.last()].map(|key| key.map_or(0, |&key| dtype.integer(bits_of(dtype, key))));
        for id in if self.renumber { [0, distinct.len() as i128] } else { ends } {
            let fits = !target.is_float() && target.integer(target.integer_bits(id)) == id;
            ensure!(fits, Refused, "{target} cannot hold the id {id}; pass a wider integer --dtype, or none");
        }
        Ok(Kept::new(scan, [dtype, target], ids, self.renumber.then_some(distinct)))
    }
}

/// A listed id with its frame counted from the selected part, unless it lies in another.
fn in_selection((id, mut frame): Listed, volume: &segtools_volume::Volume) -> Option<Listed> {
    for (slot, index) in frame.iter_mut().enumerate() {
        // A table's t and c say nothing about a volume that has only one of either.
        *index = index.filter(|_| volume.uncropped.frames()[slot] > 1);
        if volume.space.frames()[slot] == 1 && index.take().is_some_and(|index| index != volume.offset[slot]) {
            return None;
        }
    }
    Some((id, frame))
}

struct Judge<'a> {
    prepared: &'a Prepared<'a>,
    kept: Vec<ObjectKey>,
    dropped: u64,
}

impl Collector for Judge<'_> {
    type Output = (Vec<ObjectKey>, u64);

    fn add(&mut self, key: ObjectKey, totals: &Totals) {
        let (Prepared { scan, plan, sizes, sets }, [t, c]) = (self.prepared, key.0.map(Some));
        let id = scan.volume.dtype().integer(bits_of(scan.volume.dtype(), key.1));
        let [keep, drop] = sets.each_ref().map(|set| {
            let entries = [[None, None], [t, None], [None, c], [t, c]]
                .into_iter()
                .filter_map(|frame| set.as_ref()?.get(&(id, frame)));
            set.as_ref().map(|_| entries.map(|is_found| is_found.store(true, Relaxed)).count() > 0)
        });
        match keep != Some(false)
            && drop != Some(true)
            && sizes.contains(totals.voxels)
            && plan.columns.admit(key, totals).is_some()
        {
            true => self.kept.push(key),
            false => self.dropped += 1,
        }
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.kept, self.dropped))
    }
}
