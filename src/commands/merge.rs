//! `merge`: from labelled blocks to a label image. `label` ends the same way.

use crate::options::{
    ClusterOptions, ExtraTableOptions, OutputOptions, RunOptions, SizeOptions, SizeRange, TableOptions, Template,
    WorkOptions,
};
use crate::pipeline::RunSource;
use crate::pipeline::image::{ImagePlan, write_image};
use crate::pipeline::local::LocalLabels;
use crate::pipeline::relabelled::Relabelled;
use crate::pipeline::write::Content;
use crate::session::{BlockCounts, Output, Request, Session, from_json, guards};
use crate::table::files::{self, Format};
use crate::table::plan::TablePlan;
use crate::{Input, LabelReport};
use clap::Args;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::{Marker, StageFolder};
use segtools_grid::DataType;
use segtools_volume::store::Node;
use segtools_volume::write::metadata::ImageKind;
use serde_json::{Value, json};
use std::path::Path;

/// Joins the blocks that [`Label::run_blocks`](crate::Label::run_blocks) left in a work folder into a label image.
///
/// It does not read the input and leaves the folder, so it can be run again with other sizes.
#[derive(Args, Clone, Debug, Default, derive_setters::Setters)]
#[setters(generate_private = false)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct Merge {
    /// Fill each hole with the label around it, after the size filter.
    #[arg(long)]
    #[setters(generate)]
    fill_holes: bool,
    #[command(flatten)]
    pub(crate) size: SizeOptions,
    #[command(flatten)]
    pub(crate) table: ExtraTableOptions,
    #[command(flatten)]
    pub(crate) measuring: TableOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    pub(crate) cluster: ClusterOptions,
}

impl Merge {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Merges the blocks in `work` into an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// If `work` holds no complete blocks, the output may not be written, the job does not fit in memory, or the
    /// observer cancels it.
    pub fn run(&self, work: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<LabelReport> {
        let mut session = Session::new(&self.run, &self.cluster)?;
        let work = guards::work_path(work.as_ref())?;
        let shown = work.display();
        ensure!(
            work.exists(),
            Input,
            "the work folder {shown} does not exist; make it with `segtools label --no-merge`"
        );
        let marker = Marker::read(&work)?.filter(|marker| marker.job["options"]["command"] == "label");
        let job = marker.ok_or_else(|| error!(Input, "{shown} is not the work folder of a `segtools label` run"))?.job;
        let unfinished = || {
            error!(Input, "the blocks in {shown} are incomplete; run the same `segtools label` again to finish them")
        };
        if job["inputs"].is_null() {
            return Err(unfinished());
        }
        for input in from_json::<Vec<String>>(&job["inputs"])? {
            session.inputs.extend(Node::at(input.as_ref(), &session.access).ok());
        }
        let template: Template = from_json(&job["template"])?;
        ensure!(
            job["template_key"] == StageFolder::key(&job["template"]),
            Input,
            "the plan in {shown} is damaged; run the same `segtools label` again"
        );
        let finishing = Finishing {
            fill_holes: self.fill_holes,
            size: &self.size,
            output: &self.output,
            table: &self.table,
            measuring: &self.measuring,
        };
        let plan = finishing.plan(output.as_ref(), &template, &mut session)?;
        let options = WorkOptions { work: Some(work.clone()), keep_work: true, ..WorkOptions::default() };
        let request = Request {
            job: job["options"].clone(),
            finishing: finishing.describe(),
            outputs: &plan.outputs,
            work: &options,
        };
        if let Some(report) = session.begin(request)? {
            return Ok(report);
        }

        let blocks = LocalLabels::load(&work, "blocks")?.ok_or_else(unfinished)?;
        ensure!(
            blocks.spec.space == template.space,
            Input,
            "the plans in {shown} disagree; label again with --restart"
        );
        let report = LabelReport {
            work: Some(shown.to_string()),
            ..LabelReport::new(&template.space, BlockCounts::of(&blocks.records))
        };
        finishing.run(plan, blocks, report, &mut session)
    }
}

/// The options for everything after the blocks.
pub(super) struct Finishing<'a> {
    pub fill_holes: bool,
    pub size: &'a SizeOptions,
    pub output: &'a OutputOptions,
    pub table: &'a ExtraTableOptions,
    pub measuring: &'a TableOptions,
}

/// Those options, checked against the input.
pub(super) struct Plan<'a> {
    /// The image, and then the table if there is one.
    pub outputs: Vec<Output>,
    /// Its type may still widen.
    pub image: ImagePlan,
    sizes: SizeRange,
    table: Option<(TablePlan<'a>, Format)>,
}

impl<'a> Finishing<'a> {
    pub fn describe(&self) -> Value {
        let TableOptions { condition, intensity, intensity_channel, .. } = self.measuring;
        let intensity = intensity.as_ref().map(Input::path);
        json!([
            format!("{:?} {:?}", self.size, self.table),
            self.fill_holes,
            self.output,
            condition,
            intensity,
            intensity_channel
        ])
    }

    pub fn check_table_options(&self) -> Result<()> {
        ensure!(
            self.measuring.condition.is_none(),
            Usage,
            "--where is not for labelling; use `segtools filter` or `measure` on the result"
        );
        let is_unused = self.table.properties.is_none() && self.measuring.intensity.is_none();
        ensure!(
            is_unused || self.table.table.is_some(),
            Usage,
            "--properties and --intensity describe a table; pass --table FILE"
        );
        Ok(())
    }

    pub fn plan(&self, output: &Path, template: &Template, session: &mut Session) -> Result<Plan<'a>> {
        let sizes = self.size.range(&template.space)?;
        let mut outputs = vec![Output::image(output, self.output.overwrite, &session.access)?];
        let image = self.output.image(template, self.output.label_dtype(0)?, ImageKind::labels(), &outputs[0])?;
        self.check_table_options()?;
        let Some(path) = &self.table.table else {
            return Ok(Plan { outputs, image, sizes, table: None });
        };
        let (format, place) = (Format::of(path)?, (&template.space, &template.placement));
        outputs.push(Output::table(path, self.output.overwrite, &session.access)?);
        // Ids from 1 sort and print alike in every type.
        let plan = TablePlan::new(self.measuring, self.table.properties.as_slice(), place, DataType::Int64, session)?;
        Ok(Plan { outputs, image, sizes, table: Some((plan, format)) })
    }

    pub fn run(
        &self,
        mut plan: Plan,
        blocks: LocalLabels,
        mut report: LabelReport,
        session: &mut Session,
    ) -> Result<LabelReport> {
        let labels = Relabelled::merge(blocks, plan.sizes, &session.engine)?;
        let (objects, block) = (labels.spec.merged.objects, labels.read_unit());
        plan.image.array.dtype = self.output.label_dtype(objects)?;
        let labels =
            if self.fill_holes { labels.with_holes_filled(plan.image.array.dtype, &session.engine)? } else { labels };
        let mut staged = vec![write_image(session, Content::Runs(&labels), block, &plan.image, &plan.outputs[0])?.0];
        if let Some((table, format)) = &plan.table {
            let measured = table.measure(&labels, block, &session.engine)?;
            staged.extend(files::write(&(&table.columns, &measured), *format, &plan.outputs[1], session)?.0);
        }
        // Network file systems cannot delete files that are still open.
        drop(labels);
        (report.objects, report.output) = (Some(objects), Some(plan.outputs[0].location()));
        report.table = plan.outputs.get(1).map(Output::location);
        session.finish(&Vec::from_iter(plan.outputs.iter().zip(staged)), &report)?;
        Ok(LabelReport { seconds: session.seconds(), ..report })
    }
}
