//! `merge`: from labelled blocks to a label image. `label` ends the same way.

use crate::builder::{self, Builder, Operands};
use crate::job::command::{Operand, Product, Signature};
use crate::job::dry_run::RunEstimate;
use crate::job::image::{Contents, ImageTarget, Template};
use crate::job::measuring::{Asked, Measuring};
use crate::job::provenance::{NOTE_OF_BLOCKS, Source};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, thresholds, unit_of};
use crate::job::table::TableTarget;
use crate::job::{Job, Operation, Setup, Stages, guards};
use crate::options::{ClusterOptions, DryRunOptions, FinishingOptions, OutputOptions, RunOptions, SizeRange};
use crate::sources::rebuild::{from_json, to_json};
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use crate::stages::components::{BlockLabels, MergedLabels, Pass};
use crate::stages::write::Content;
use segtools_base::text::plural;
use segtools_base::{Error, Result, ensure, error};
use segtools_blockwise::{Marker, StageFolder};
use segtools_grid::{DataType, Index};
use segtools_macros::options;
use segtools_system::shell;
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use std::path::Path;
use std::sync::Arc;

/// Joins the blocks that `run_blocks` of [`Label`](crate::Label) left in a work folder into a label image.
///
/// It does not read the input and leaves the folder, so it can be run again with other sizes.
#[options(Merge)]
#[command(mut_arg("condition", |flag| flag.hide(true)))]
pub struct MergeOptions {
    #[command(flatten)]
    finishing: FinishingOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    #[serde(skip)]
    run: RunOptions,
    #[command(flatten)]
    #[serde(skip)]
    dry_run: DryRunOptions,
    #[command(flatten)]
    #[serde(skip)]
    cluster: ClusterOptions,
}

impl Builder<'_, MergeOptions> {
    /// Merges the blocks in `work` into an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// If `work` holds no complete blocks, the output may not be written, the job does not fit in memory, or the
    /// observer cancels it.
    pub fn run(&self, work: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<LabelReport> {
        builder::report(self, Operands::to_path([work.as_ref().into()], output))
    }

    /// What [`Self::run`] would take, from a sample of the blocks. Nothing is written.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn estimate(&self, work: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<RunEstimate> {
        builder::estimate(self, Operands::to_path([work.as_ref().into()], output))
    }
}

/// What [`Label`](crate::Label) or [`Merge`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabelReport {
    /// The number of objects after filtering; `None` if the blocks have not been merged.
    pub objects: Option<u64>,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: Option<String>,
    /// The absolute path or URL of the table, if one was written.
    pub table: Option<String>,
    /// The work folder, if it was kept.
    pub work: Option<String>,
    /// The voxel size along each spatial axis, in `unit`; `None` if the input has no coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
    /// The number that an automatic `threshold` stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Number>,
    /// The same for `threshold_max`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold_max: Option<Number>,
}

impl LabelReport {
    pub(super) fn of_blocks(blocks: &BlockLabels) -> Self {
        let space = blocks.space();
        Self { blocks: blocks.counts(), voxel_size: space.stated_voxel_size(), unit: unit_of(space), ..Self::default() }
    }
}

impl Report for LabelReport {
    fn summary(&self) -> String {
        let work = self.work.as_deref().map(shell::quote);
        let mut lines = match self.objects.zip(self.output.as_ref()) {
            Some((objects, output)) => vec![format!("{} in {output}", plural(objects, "object"))],
            None => {
                vec![format!("the blocks are labelled; next: segtools merge {} OUT", work.clone().unwrap_or_default())]
            }
        };
        lines.extend(self.table.iter().map(|table| format!("their table in {table}")));
        lines.extend(thresholds(self.threshold.as_ref(), self.threshold_max.as_ref()));
        lines.push(coordinates(self.voxel_size.as_deref(), self.unit.as_deref()));
        lines.push(effort(self.blocks, &self.seconds));
        lines.extend(work.map(|work| format!("the work folder is kept; delete it with: segtools cleanup {work}")));
        lines.join("\n")
    }
}

impl OperationReport for LabelReport {
    const COUNTS: &[&str] = &["objects"];
}

impl Operation for MergeOptions {
    const SIGNATURE: Signature = Signature {
        name: "merge",
        about: "Join the blocks in a work folder into a label image, without reading the input again",
        examples: &["job mito.zarr --min-size 100", "job mito.zarr --min-size 500 --overwrite"],
        inputs: &[Operand::new("work", "WORK", "The work folder of `label --no-merge` or `label --keep-work`")],
        product: Product::Image,
    };

    type Report = LabelReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, LabelReport>> {
        let work = guards::work_path(&setup.operand(0))?;
        let template = take_over(&work, setup)?;
        let finishing = Finishing::plan(&self.finishing, &template, setup)?;
        Ok(Box::new(move |job| {
            let mut blocks = BlockLabels::load(&work, Pass::First)?.ok_or_else(|| unfinished(&work))?;
            let agrees = *blocks.space() == template.space;
            ensure!(agrees, Input, "the plans in {} disagree; label again with --restart", work.display());
            blocks.keep_those_to_run(&job.engine);
            finishing.run(blocks, job)
        }))
    }
}

fn unfinished(work: &Path) -> Error {
    error!(Input, "the blocks in {} are incomplete; run the same `segtools label` again to finish them", work.display())
}

/// Leaves in the work folder what `merge` needs to know of the input.
pub(super) fn leave_notes(template: &Template, setup: &mut Setup) {
    let inputs = Vec::from_iter(setup.protected().iter().map(Node::to_string));
    setup.note("template", template);
    setup.note("template_key", &StageFolder::key(&to_json(template)));
    setup.note("inputs", &inputs);
}

/// Makes this the job of the `label` that left a work folder, and returns what that noted of its input.
fn take_over(work: &Path, setup: &mut Setup) -> Result<Template> {
    let shown = work.display();
    ensure!(work.exists(), Input, "the work folder {shown} does not exist; make it with `segtools label --no-merge`");
    let marker = Marker::read(work)?.filter(|marker| marker.job["options"]["command"] == "label");
    let job = marker.ok_or_else(|| error!(Input, "{shown} is not the work folder of a `segtools label` run"))?.job;
    let is_plate = !job["options"]["labels_name"].is_null();
    ensure!(
        !is_plate,
        Input,
        "{shown} is of a run on a plate, which merges each field itself; run that `segtools label` again"
    );
    if job["inputs"].is_null() {
        return Err(unfinished(work));
    }
    for input in from_json::<Vec<String>>(&job["inputs"])? {
        // An input that is gone by now needs no protection.
        if let Ok(node) = Node::at(input.as_ref(), &setup.settings.access()) {
            setup.protect(node);
        }
    }
    let is_sound = job["template_key"] == StageFolder::key(&job["template"]);
    ensure!(is_sound, Input, "the plan in {shown} is damaged; run the same `segtools label` again");
    setup.blocks_depend_on_all(&job["options"]);
    setup.record_source(Source::new(Some(&shown.to_string()), &job[NOTE_OF_BLOCKS]));
    setup.settings.work.work = Some(work.to_owned());
    setup.settings.work.keep_work = true;
    from_json(&job["template"])
}

/// Everything after the blocks, checked against the input.
pub(super) struct Finishing<'a> {
    sizes: SizeRange,
    fill_holes: bool,
    image: ImageTarget,
    table: Option<ExtraTable<'a>>,
}

struct ExtraTable<'a> {
    measuring: Measuring<'a>,
    target: TableTarget,
}

impl<'a> Finishing<'a> {
    pub fn plan(options: &FinishingOptions, template: &Template, setup: &mut Setup<'a>) -> Result<Self> {
        let sizes = options.size.range(&template.space)?;
        let image = setup.plan_image(template, Contents::NewIds)?;
        let FinishingOptions { table, measuring, relatives, .. } = options;
        ensure!(
            measuring.condition.is_none(),
            Usage,
            "--where is not for labelling; use `segtools filter` or `measure` on the result"
        );
        let mut finishing = Self { sizes, fill_holes: options.fill_holes, image, table: None };
        let Some(path) = &table.table else {
            let is_unused =
                table.properties.is_none() && measuring.intensity.is_none() && measuring.intensity_channel.is_empty();
            ensure!(is_unused, Usage, "--properties and --intensity describe a table; pass --table FILE");
            ensure!(
                measuring.percentiles.is_empty(),
                Usage,
                "--percentiles adds columns to a table; pass --table FILE"
            );
            let has_none = relatives.count() == 0 && relatives.parent_by.is_none();
            ensure!(has_none, Usage, "--parent and --children add columns to a table; pass --table FILE");
            return Ok(finishing);
        };
        let target = setup.plan_extra_table(path)?;
        let asked = Asked::for_table(measuring, relatives, table.properties.as_deref());
        // Ids from 1 sort and print alike in every type.
        let measuring = Measuring::plan(setup, asked, template, DataType::Int64)?;
        finishing.table = Some(ExtraTable { measuring, target });
        Ok(finishing)
    }

    pub fn stored_chunks(&self) -> Option<Index> {
        self.image.stored_chunks()
    }

    pub fn run(mut self, blocks: BlockLabels, job: &mut Job) -> Result<LabelReport> {
        let report = LabelReport::of_blocks(&blocks);
        let mut labels = MergedLabels::merge(blocks, self.sizes, &job.engine)?;
        let objects = labels.objects();
        self.image.make_room_for(objects)?;
        if self.fill_holes {
            let find_holes = |block, job: &Job| labels.find_holes(self.image.array.dtype, block, &job.engine);
            let holes = job.in_blocks_of_labels("holes", &labels, find_holes)?;
            labels = MergedLabels::merge(holes, SizeRange::ALL, &job.engine)?;
        }
        job.write_image(Content::Runs(&labels), labels.block_shape(), &self.image)?;
        if let Some(ExtraTable { measuring, target }) = &self.table {
            let measure = |block, job: &Job| measuring.measure(&labels, block, &job.engine);
            let measured = job.in_blocks_of_labels("table", &labels, measure)?;
            let table = measuring.complete(measured, &(Arc::new(labels) as SharedRuns), job)?;
            job.write_table(&table, target)?;
        }
        Ok(LabelReport { objects: Some(objects), ..report })
    }
}
