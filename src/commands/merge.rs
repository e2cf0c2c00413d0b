//! `merge`: from labelled blocks to a label image. `label` ends the same way.

use crate::LabelReport;
use crate::options::{OutputOptions, RunOptions, SizeOptions, SizeRange, Template, WorkOptions};
use crate::pipeline::local::LocalLabels;
use crate::pipeline::relabelled::Relabelled;
use crate::pipeline::temporary::Temporary;
use crate::pipeline::{RunSource, StageSpec, write};
use crate::session::{BlockCounts, Output, Request, Session, from_json, guards};
use clap::Args;
use segtools_blockwise::{Marker, StageFolder};
use segtools_grid::{Result, bail, ensure, error};
use segtools_volume::store::Node;
use segtools_volume::write::ArraySpec;
use serde_json::{Value, json};
use std::path::Path;

/// Joins the blocks that [`Label::run_blocks`](crate::Label::run_blocks) left in a work folder into a label image.
///
/// It does not read the input and leaves the folder, so it can be run again with other sizes.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct Merge {
    #[command(flatten)]
    pub(crate) size: SizeOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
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
        let mut session = Session::new(&self.run)?;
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
        let finishing = Finishing { size: &self.size, output: &self.output };
        let plan = finishing.plan(output.as_ref(), &template, &session)?;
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

        let stage = StageFolder::all(&work)?.into_iter().find(|(name, _)| name == "blocks").ok_or_else(unfinished)?.1;
        let (spec, _, records) = stage.load(true)?.ok_or_else(unfinished)?;
        let StageSpec::Local(spec) = from_json(&spec)? else {
            bail!(Input, "the plan in {shown} is damaged; label again with --restart")
        };
        let report = LabelReport {
            work: Some(shown.to_string()),
            ..LabelReport::new(&template.space, BlockCounts::of(&records))
        };
        finishing.run(
            plan,
            LocalLabels { temporary: Temporary::open(&work, &spec)?, spec, records },
            report,
            &mut session,
        )
    }
}

/// The options for everything after the blocks.
pub(super) struct Finishing<'a> {
    pub size: &'a SizeOptions,
    pub output: &'a OutputOptions,
}

/// Those options, checked against the input.
pub(super) struct Plan {
    pub outputs: Vec<Output>,
    /// The output, whose type may still widen.
    pub array: ArraySpec,
    sizes: SizeRange,
}

impl Finishing<'_> {
    pub fn describe(&self) -> Value {
        json!([format!("{:?}", self.size), self.output])
    }

    pub fn plan(&self, output: &Path, template: &Template, session: &Session) -> Result<Plan> {
        let sizes = self.size.range(&template.space)?;
        let output = Output::image(output, self.output.overwrite, &session.access)?;
        let array = self.output.array(template, self.output.label_dtype(0)?, output.image_format())?;
        Ok(Plan { outputs: vec![output], array, sizes })
    }

    pub fn run(
        &self,
        plan: Plan,
        blocks: LocalLabels,
        mut report: LabelReport,
        session: &mut Session,
    ) -> Result<LabelReport> {
        let labels = Relabelled::merge(blocks, plan.sizes, &session.engine)?;
        let objects = labels.spec.merged.objects;
        let array = ArraySpec { dtype: self.output.label_dtype(objects)?, ..plan.array };
        let output = &plan.outputs[0];
        let (staged, _) = write::write_labels(session, &labels, labels.read_unit(), array, output)?;
        // Network file systems cannot delete files that are still open.
        drop(labels);
        (report.objects, report.output) = (Some(objects), Some(output.location()));
        session.finish(&[(output, staged)], &report)?;
        Ok(LabelReport { seconds: session.seconds(), ..report })
    }
}
