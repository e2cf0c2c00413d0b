//! `filter`: keeping some of a label volume's objects.

mod choice;
mod kept_rows;

use crate::builder::{Builder, image_methods};
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::measuring::{Asked, Measuring};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::{InBlocks, Job, Operation, Setup, Stages};
use crate::options::{ExtraTableOptions, GivenIds, IdFile, ImageOptions, RelativeOptions, SizeOptions, TableOptions};
use crate::sources::cast::id_bits;
use crate::sources::id_map::{self, IdMap, Mapped};
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use crate::stages::reduce::Sorter;
use crate::stages::write::Content;
use choice::Tests;
use kept_rows::KeptRows;
use segtools_base::text::{count, join, plural};
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::bits_of;
use segtools_macros::options;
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
    /// Keep only these ids: `3,7`, or a file with a list or with a table that has a `label` column.
    #[arg(long, value_name = "FILE|IDS")]
    keep_ids: Option<IdFile>,
    /// Drop these ids, which are given likewise.
    #[arg(long, value_name = "FILE|IDS")]
    drop_ids: Option<IdFile>,
    /// Of the objects that pass the other tests, keep the N with the most voxels in each time point and channel.
    #[arg(long, value_name = "N")]
    largest: Option<u64>,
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
    table: ExtraTableOptions,
    #[command(flatten)]
    measuring: TableOptions,
    #[command(flatten)]
    relatives: RelativeOptions,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(FilterOptions => FilterReport, labels);

impl Builder<'_, FilterOptions> {
    /// Keeps only these ids, beside any in the `keep_ids` file.
    #[must_use]
    pub fn keep_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.keep_id_list = Some(GivenIds::of(ids));
        self
    }

    /// Drops these ids, beside any in the `drop_ids` file.
    #[must_use]
    pub fn drop_id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.drop_id_list = Some(GivenIds::of(ids));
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
    /// The absolute path or URL of the table, if one was written.
    #[serde(default)]
    pub table: Option<String>,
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
        let table = self.table.as_ref().map(|table| format!("their table in {table}\n")).unwrap_or_default();
        format!("{kept} kept in {}, {} dropped\n{table}{coordinates}\n{effort}", self.output, count(self.dropped))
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
            "mito.zarr largest.zarr --largest 10 --table largest.csv",
            "mito.zarr checked.zarr --drop-ids false_positives.csv --renumber",
            "plate.zarr --labels-name nuclei --out-name bright --keep-ids bright.parquet",
        ],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = FilterReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, FilterReport>> {
        let input = setup.open_labels()?;
        ensure!(self.largest != Some(0), Usage, "--largest must be 1 or more");
        let measuring = Measuring::plan(setup, self.asked()?, &input.template, input.dtype())?;
        measuring.decides_blocks(setup);
        record_ids("keep_ids", self.keep_ids.as_ref(), self.keep_id_list.as_ref(), setup);
        record_ids("drop_ids", self.drop_ids.as_ref(), self.drop_id_list.as_ref(), setup);
        let target = setup.plan_image(&input.template, Contents::Ids(input.dtype()))?;
        let table_target = self.table.table.as_ref().map(|path| setup.plan_extra_table(path)).transpose()?;
        let tests = Tests {
            sizes: self.size.range(input.space())?,
            keep: setup.read_ids(self.keep_ids.as_ref(), self.keep_id_list.as_ref(), &input)?,
            drop: setup.read_ids(self.drop_ids.as_ref(), self.drop_id_list.as_ref(), &input)?,
            largest: self.largest,
        };
        Ok(Box::new(move |job| {
            if let Some(largest) = self.largest {
                job.expect_at_most(input.space().frames().into_iter().fold(largest, u64::saturating_mul));
            }
            let labels: SharedRuns = Arc::new(input.labels());
            let measure = |block, job: &mut Job| measuring.measure(&*labels, block, &job.engine);
            let InBlocks { block, result: measured } = job.in_blocks(&*labels, target.stored_chunks(), measure)?;
            let table = measuring.complete(measured, &labels, job)?;
            let choice = tests.apply(&table, &job.engine)?;
            tests.warn_of_absent_ids(&job.engine.monitor)?;
            let dtype = target.array.dtype;
            let mapped =
                Mapped::new(labels, input.dtype(), self.new_ids(choice.objects, [input.dtype(), dtype], &job.engine)?);
            job.write_image(Content::Runs(&mapped), block, &target)?;
            if let Some(table_target) = &table_target {
                let columns = measuring.columns_for_ids(dtype)?;
                job.write_table(&KeptRows { table: &table, map: &mapped.map, dtype, columns }, table_target)?;
            }
            Ok(FilterReport {
                objects: choice.kept,
                dropped: choice.dropped,
                blocks: table.measured.blocks(),
                voxel_size: input.space().stated_voxel_size(),
                unit: unit_of(input.space()),
                ..FilterReport::default()
            })
        }))
    }
}

/// Has the record give a list of ids as its flag takes them, after any file.
fn record_ids(flag: &str, file: Option<&IdFile>, list: Option<&GivenIds>, setup: &mut Setup) {
    if let Some(GivenIds(ids)) = list {
        let file = file.map(|file| file.0.display().to_string());
        setup.record_option(flag, &join(file.into_iter().chain(ids.iter().map(i128::to_string)), ","));
    }
}

impl FilterOptions {
    fn asked(&self) -> Result<Asked<'_>> {
        if self.table.table.is_some() {
            return Ok(Asked::for_table(&self.measuring, &self.relatives, self.table.properties.as_deref()));
        }
        ensure!(self.table.properties.is_none(), Usage, "--properties describes a table; pass --table FILE");
        Asked::for_condition(&self.measuring, &self.relatives)
    }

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
