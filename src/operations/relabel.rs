//! `relabel`: giving objects other ids, or the values of a measurement.

use crate::builder::{Builder, image_methods};
use crate::input::{Element, Input};
use crate::job::command::{Operand, Product, Signature};
use crate::job::id_maps::NewValues;
use crate::job::image::{Contents, ImageTarget};
use crate::job::report::{OperationReport, Report, Seconds, effort};
use crate::job::{InBlocks, Job, OpenedInput, Operation, Setup, Stages};
use crate::options::{ImageOptions, Setting, TablePath};
use crate::sources::cast::id_bits;
use crate::sources::id_map::{self, MapRule, Mapped, Unlisted};
use crate::stages::blocks::BlockCounts;
use crate::stages::measure::{Measured, Objects, Subject};
use crate::stages::reduce::{Scratch, Sorter};
use crate::stages::write::Content;
use segtools_base::text::plural;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::key;
use segtools_macros::options;
use segtools_table::objects::ObjectKey;
use segtools_volume::write::ome::ImageKind;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Gives objects the values in a table, or joins the pairs in one. The background stays 0.
///
/// ```
/// use ndarray::array;
/// use segtools::Relabel;
///
/// let labels = array![[4_u16, 6, 0, 9]];
/// assert_eq!(Relabel::new().merge_pairs([(9, 4)]).to_array::<u16>(&labels)?, array![[4, 6, 0, 4]].into_dyn());
/// assert_eq!(Relabel::new().map_pairs([(6, 0.5)]).to_array::<f32>(&labels)?, array![[0.0, 0.5, 0.0, 0.0]].into_dyn());
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Relabel)]
pub struct RelabelOptions {
    /// Give each `label` in this table its value in --column. Floats give a float32 map of that measurement.
    #[arg(long, value_name = "FILE")]
    map: Option<TablePath>,
    /// The map's column of values. Default: the only one.
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// What the ids become that the map does not list. Default: they stay, or among floats become 0.
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    unlisted: Option<Setting>,
    /// Join the pairs in this table's `label_a` and `label_b`, or in its two columns. A group takes its smallest id.
    #[arg(long, value_name = "FILE")]
    merge: Option<TablePath>,
    /// Number the resulting objects from 1, in the order of their ids.
    #[arg(long)]
    renumber: bool,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(RelabelOptions => RelabelReport, labels);

impl Builder<'_, RelabelOptions> {
    /// Sets `map` to some ids and their values.
    #[must_use]
    pub fn map_pairs<I: Element, V: Element>(mut self, pairs: impl IntoIterator<Item = (I, V)>) -> Self {
        self.options.map = Some(TablePath(self.arrays.keep(Input::of_pairs(["label", "value"], pairs))));
        self
    }

    /// Sets `merge` to some pairs of ids.
    #[must_use]
    pub fn merge_pairs<I: Element>(mut self, pairs: impl IntoIterator<Item = (I, I)>) -> Self {
        self.options.merge = Some(TablePath(self.arrays.keep(Input::of_pairs(["label_a", "label_b"], pairs))));
        self
    }
}

/// What [`Relabel`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelabelReport {
    /// The number of ids that the map lists, or that are joined to a smaller one. The volume need not have them.
    pub mapped: u64,
    /// The number of ids in the result, if they were renumbered.
    pub objects: Option<u64>,
    /// The result's type.
    pub dtype: String,
    /// How many blocks were written.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the image.
    pub output: String,
}

impl Report for RelabelReport {
    fn summary(&self) -> String {
        let objects = self.objects.map(|objects| format!(", and {} numbered", plural(objects, "object")));
        let done = format!("{} mapped{}", plural(self.mapped, "id"), objects.unwrap_or_default());
        format!("{done}, as {} in {}\n{}", self.dtype, self.output, effort(self.blocks, &self.seconds))
    }
}

impl OperationReport for RelabelReport {
    const COUNTS: &[&str] = &["mapped", "objects"];
}

impl Operation for RelabelOptions {
    const SIGNATURE: Signature = Signature {
        name: "relabel",
        about: "Give objects the values in a table, or join pairs of them",
        examples: &[
            "mito.zarr by_cell.zarr --map mito.parquet --column cell",
            "mito.zarr roundness.zarr --map mito.parquet --column sphericity",
            "fragments.zarr neurons.zarr --merge merges.csv --renumber",
        ],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = RelabelReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, RelabelReport>> {
        self.check()?;
        let input = setup.open_labels()?;
        let Relabelling { values, dtype, mut target } = self.read_values(&input, setup)?;
        let rule = MapRule { unlisted: self.unlisted(dtype)?, is_for_any: values.is_for_any };
        setup.blocks_depend_on("renumber", &self.renumber);
        Ok(Box::new(move |job| {
            let mut report = RelabelReport { mapped: values.map.len(), ..RelabelReport::default() };
            let mapped = Mapped { source: Arc::new(input.labels()), dtype: input.dtype(), map: values.map, rule };
            let written = if self.renumber {
                let subject = Subject::plain(&*mapped.source, mapped.dtype);
                let measure = |block, job: &mut Job| Measured::compute("", subject, block, &job.engine);
                let InBlocks { block, result: measured } =
                    job.in_blocks(subject.labels, target.stored_chunks(), measure)?;
                let Renumbered { source, objects } = renumber(&mapped, &measured, dtype, &job.engine)?;
                target.make_room_for(objects)?;
                report.objects = Some(objects);
                job.write_image(Content::Runs(&source), block, &target)?
            } else {
                job.warn_of_idle_workers(&target);
                // Beginning again with smaller blocks empties the work folder.
                let write = |block, job: &mut Job| {
                    id_map::share(&mapped.map, &job.engine)?;
                    job.write_image(Content::Runs(&mapped), block, &target)
                };
                job.in_blocks(&mapped, target.stored_chunks(), write)?.result
            };
            Ok(RelabelReport { dtype: target.array.dtype.to_string(), blocks: written.report.blocks, ..report })
        }))
    }
}

/// What the ids become.
struct Relabelling {
    values: NewValues,
    /// The type of those values. It is the image's, unless they are renumbered.
    dtype: DataType,
    target: ImageTarget,
}

impl RelabelOptions {
    fn check(&self) -> Result<()> {
        ensure!(self.map.is_none() || self.merge.is_none(), Usage, "give only one of --map and --merge");
        ensure!(
            self.map.is_some() || self.merge.is_some() || self.renumber,
            Usage,
            "this needs --map, --merge or --renumber"
        );
        let describes_map = self.column.is_some() || self.unlisted.is_some();
        ensure!(self.map.is_some() || !describes_map, Usage, "--column and --unlisted need --map");
        Ok(())
    }

    fn read_values(&self, input: &OpenedInput, setup: &mut Setup) -> Result<Relabelling> {
        let asks_floats = setup.asked_dtype()?.map(DataType::is_float);
        let read = |map| setup.read_map(map, self.column.as_deref(), asks_floats == Some(true), input);
        let map = self.map.as_ref().map(read).transpose()?;
        let is_of_floats = map.as_ref().is_some_and(|map| asks_floats.unwrap_or(map.is_of_floats));
        ensure!(
            !(is_of_floats && self.renumber),
            Usage,
            "--renumber is for ids, and the map gives floats; leave it out"
        );
        let contents = if is_of_floats { Contents::Floats(ImageKind::default()) } else { Contents::Ids(input.dtype()) };
        let target = setup.plan_image(&input.template, contents)?;
        let widest = if input.dtype().is_signed() { DataType::Int64 } else { DataType::Uint64 };
        let dtype = if self.renumber { widest } else { target.array.dtype };
        let values = match (map, &self.merge) {
            (Some(map), _) => map.into_values(dtype)?,
            (None, Some(pairs)) => setup.read_merges(pairs, input, dtype)?,
            (None, None) => NewValues::none()?,
        };
        Ok(Relabelling { values, dtype, target })
    }

    fn unlisted(&self, dtype: DataType) -> Result<Unlisted> {
        let Some(Setting(text)) = &self.unlisted else {
            return Ok(if dtype.is_float() { Unlisted::Become(0) } else { Unlisted::Stay(dtype) });
        };
        if let Ok(id) = text.trim().parse()
            && !dtype.is_float()
        {
            return id_bits(id, dtype).map(Unlisted::Become).map_err(|cause| cause.about("--unlisted"));
        }
        let number: f64 = text.trim().parse().map_err(|_| error!(Usage, "--unlisted takes a number, not {text}"))?;
        ensure!(dtype.is_float(), Usage, "--unlisted {text} is no id; give a whole number, or pass --dtype float32");
        Ok(Unlisted::Become(dtype.float_bits(number)))
    }
}

struct Renumbered<'a> {
    source: Mapped<'a>,
    objects: u64,
}

/// Numbers the values of type `dtype` that the measured objects are mapped to. One that several frames have gets the
/// same number in all.
fn renumber<'a>(mapped: &Mapped<'a>, measured: &Measured, dtype: DataType, engine: &Engine) -> Result<Renumbered<'a>> {
    let with_values = |objects: Objects| {
        let mut finder = mapped.map.finder(1);
        let mut rows = Vec::with_capacity(objects.most());
        objects.for_each(|ObjectKey { frame: frame @ [t, c], key: id }, _| {
            let value = mapped.rule.apply(&mut finder, frame, id, mapped.dtype)?;
            rows.extend((value != 0).then(|| [key(dtype, value), id, t, c]));
            Ok(())
        })?;
        Ok(rows)
    };
    let mut by_value = Sorter::new(Scratch::of(engine));
    let keep = |rows: Vec<_>| rows.into_iter().try_for_each(|row| by_value.push(row));
    measured.reduce(engine, &[], size_of::<[u64; 4]>() as u64, with_values, keep)?;

    let mut by_id = Sorter::new(Scratch::of(engine));
    let mut last_value = None;
    let mut objects = 0;
    by_value.for_each(|[value, id, t, c]| {
        objects += u64::from(last_value.replace(value) != Some(value));
        by_id.push([id, t, c, objects])
    })?;
    let mut map = id_map::begin(engine, by_id.storage()?)?;
    by_id.for_each(|row| map.push(row))?;
    Ok(Renumbered { source: Mapped::new(mapped.source.clone(), mapped.dtype, id_map::finish(map, engine)?), objects })
}
