//! `filter`: keeping some of a label volume's objects.

use crate::builder::{Builder, image_methods};
use crate::job::command::{Operand, Product, Signature};
use crate::job::id_lists::IdList;
use crate::job::image::Contents;
use crate::job::measuring::{Asked, Measuring, ObjectTable, RelatedObjects};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::{InBlocks, Job, OpenedInput, Operation, Setup, Stages};
use crate::options::{IdFile, ImageOptions, RelativeOptions, SizeOptions, SizeRange, TableOptions};
use crate::sources::cast::id_bits;
use crate::sources::id_map::{self, IdMap, Mapped};
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use crate::stages::reduce::{Scratch, Sorter};
use crate::stages::write::Content;
use segtools_base::text::{count, plural};
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::bits_of;
use segtools_macros::options;
use segtools_table::objects::ObjectKey;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Keeps the objects that pass every given test, with their ids and type.
///
/// ```
/// let labels = ndarray::array![[4_u16, 4, 0], [9, 0, 7]];
/// let kept = segtools::Filter::new().max_size(1).drop_id_list([9]).to_array::<u16>(&labels)?;
/// assert_eq!(kept, ndarray::array![[0, 0, 0], [0, 0, 7]].into_dyn());
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Filter)]
pub struct FilterOptions {
    /// Keep only the ids in this file: a list, or a table with a `label` column.
    #[arg(long, value_name = "FILE")]
    keep_ids: Option<IdFile>,
    /// Drop the ids in this file.
    #[arg(long, value_name = "FILE")]
    drop_ids: Option<IdFile>,
    /// Number the kept objects from 1, in the order of their ids.
    #[arg(long)]
    renumber: bool,
    #[arg(skip)]
    #[no_setter]
    keep_id_list: Option<GivenIds>,
    #[arg(skip)]
    #[no_setter]
    drop_id_list: Option<GivenIds>,
    #[command(flatten)]
    size: SizeOptions,
    #[command(flatten)]
    measuring: TableOptions,
    #[command(flatten)]
    relatives: RelativeOptions,
    #[command(flatten)]
    image: ImageOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct GivenIds(#[serde(with = "crate::options::ids_as_text")] Vec<i128>);

image_methods!(FilterOptions => FilterReport, labels);

impl Builder<'_, FilterOptions> {
    /// Keeps only these ids, beside any in the `keep_ids` file.
    #[must_use]
    pub fn keep_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.keep_id_list = Some(GivenIds(ids.into_iter().map(Into::into).collect()));
        self
    }

    /// Drops these ids, beside any in the `drop_ids` file.
    #[must_use]
    pub fn drop_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.drop_id_list = Some(GivenIds(ids.into_iter().map(Into::into).collect()));
        self
    }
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

impl Report for FilterReport {
    fn summary(&self) -> String {
        let kept = plural(self.objects, "object");
        let coordinates = coordinates(self.voxel_size.as_deref(), self.unit.as_deref());
        let effort = effort(self.blocks, &self.seconds);
        format!("{kept} kept in {}, {} dropped\n{coordinates}\n{effort}", self.output, count(self.dropped))
    }
}

impl OperationReport for FilterReport {
    const COUNTS: &[&str] = &["objects", "dropped"];
}

impl Operation for FilterOptions {
    const SIGNATURE: Signature = Signature {
        name: "filter",
        about: "Keep only the objects that pass every given test",
        examples: &[
            "mito.zarr round.zarr --where 'sphericity > 0.8'",
            "mito.zarr checked.zarr --drop-ids false_positives.csv --renumber",
            "plate.zarr --labels-name nuclei --out-name bright --keep-ids bright.parquet",
        ],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = FilterReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, FilterReport>> {
        let input = setup.open_labels()?;
        let has_use = self.relatives.count() == 0 || self.measuring.condition.is_some();
        ensure!(has_use, Usage, "--parent and --children give columns to test; pass --where");
        let asked = Asked {
            table: &self.measuring,
            relatives: &self.relatives,
            properties: Some("voxels"),
            on_finest_grid: false,
        };
        let measuring = Measuring::plan(setup, asked, &input.template, input.dtype())?;
        measuring.decides_blocks(setup);
        let target = setup.plan_image(&input.template, Contents::Ids(input.dtype()))?;
        let tests = Tests {
            measuring,
            sizes: self.size.range(input.space())?,
            keep: read_ids(setup, &input, self.keep_ids.as_ref(), self.keep_id_list.as_ref())?,
            drop: read_ids(setup, &input, self.drop_ids.as_ref(), self.drop_id_list.as_ref())?,
        };
        Ok(Box::new(move |job| {
            let labels: SharedRuns = Arc::new(input.labels());
            let measure = |block, job: &mut Job| tests.measuring.measure(&*labels, block, &job.engine);
            let InBlocks { block, result: measured } = job.in_blocks(&*labels, target.stored_chunks(), measure)?;
            let mut report = FilterReport {
                blocks: measured.blocks(),
                voxel_size: input.space().stated_voxel_size(),
                unit: unit_of(input.space()),
                ..FilterReport::default()
            };
            let table = tests.measuring.relate(measured, &labels, job)?;
            let kept = tests.apply(&table, &job.engine, &mut report)?;
            tests.warn_of_absent_ids(job)?;
            let map = self.new_ids(kept, [input.dtype(), target.array.dtype], &job.engine)?;
            job.write_image(Content::Runs(&Mapped::new(labels, input.dtype(), map)), block, &target)?;
            Ok(report)
        }))
    }
}

fn read_ids(
    setup: &mut Setup,
    input: &OpenedInput,
    file: Option<&IdFile>,
    given: Option<&GivenIds>,
) -> Result<Option<IdList>> {
    if file.is_none() && given.is_none() {
        return Ok(None);
    }
    setup.read_ids(file, given.map_or(&[], |given| &given.0), input).map(Some)
}

impl FilterOptions {
    /// Maps each kept object to its id in the output. An id that several frames have gets the same number in all.
    fn new_ids(&self, kept: Sorter<3>, [from, to]: [DataType; 2], engine: &Engine) -> Result<IdMap> {
        let mut map = id_map::begin(engine, kept.storage()?)?;
        let mut last_key = None;
        let mut number = 0;
        kept.for_each(|[key, t, c]| {
            number += i128::from(last_key.replace(key) != Some(key));
            let id = if self.renumber { number } else { from.integer(bits_of(from, key)) };
            map.push([key, t, c, id_bits(id, to)?])
        })?;
        id_map::finish(map, engine)
    }
}

struct Tests<'a> {
    measuring: Measuring<'a>,
    sizes: SizeRange,
    keep: Option<IdList>,
    drop: Option<IdList>,
}

/// What became of a batch of objects.
#[derive(Default)]
struct Verdicts {
    kept: Vec<ObjectKey>,
    dropped: u64,
}

impl Tests<'_> {
    /// Returns each object that passes, as its id in the form that sorts, its time point and its channel.
    fn apply(&self, table: &ObjectTable, engine: &Engine, report: &mut FilterReport) -> Result<Sorter<3>> {
        let mut kept = Sorter::new(Scratch::of(engine));
        let gather = |verdicts: Verdicts| {
            report.objects += verdicts.kept.len() as u64;
            report.dropped += verdicts.dropped;
            verdicts.kept.into_iter().try_for_each(|ObjectKey { frame: [t, c], key }| kept.push([key, t, c]))
        };
        table.reduce(engine, 2 * size_of::<ObjectKey>() as u64, |objects| self.judge(objects), gather)?;
        Ok(kept)
    }

    fn judge(&self, objects: RelatedObjects) -> Result<Verdicts> {
        let mut keep = self.keep.as_ref().map(IdList::lookup);
        let mut drop = self.drop.as_ref().map(IdList::lookup);
        let mut verdicts = Verdicts::default();
        objects.for_each(|key, totals, related| {
            // Both lists are always looked at, to learn which of their ids the volume has.
            let is_kept = keep.as_mut().map_or(Ok(true), |list| list.contains(key))?;
            let is_dropped = drop.as_mut().map_or(Ok(false), |list| list.contains(key))?;
            if is_kept
                && !is_dropped
                && self.sizes.contains(totals.voxels)
                && self.measuring.columns.admits(key, totals, related)
            {
                verdicts.kept.push(key);
            } else {
                verdicts.dropped += 1;
            }
            Ok(())
        })?;
        Ok(verdicts)
    }

    fn warn_of_absent_ids(&self, job: &Job) -> Result<()> {
        for (list, verb) in [(&self.keep, "keep"), (&self.drop, "drop")] {
            let absent = list.as_ref().map(IdList::absent).transpose()?.unwrap_or_default();
            if let Some(example) = absent.smallest {
                job.warn(format!(
                    "{} of the ids to {verb} are not in the volume, such as {example}",
                    count(absent.count)
                ));
            }
        }
        Ok(())
    }
}
