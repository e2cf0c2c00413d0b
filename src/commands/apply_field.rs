//! `apply-field`: a coarse field on a full-resolution image.

use crate::ImageReport;
use crate::input::Input;
use crate::options::{ClusterOptions, OutputOptions, RunOptions, SelectOptions, Template, WorkOptions};
use crate::pipeline::dense::{Dense, DenseSpec, Operation, Origin};
use crate::pipeline::field::{Field, FieldSpec};
use crate::pipeline::image::{dense_piece, write_image};
use crate::pipeline::second::{Second, parse_align};
use crate::pipeline::write::Content;
use crate::session::{Output, Request, Session, describe_job, to_json};
use clap::Args;
use derive_setters::Setters;
use segtools_base::{Result, error, text};
use segtools_volume::write::metadata::ImageKind;
use serde_json::json;
use std::path::Path;

/// Applies a coarse field, such as a bias field, with linear interpolation that is clamped at the field's edges.
/// The result is float32.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, into, generate_private = false)]
pub struct ApplyField {
    /// What the field does to the image: `divide`, `multiply`, `subtract` or `add`. Division by 0 gives 0.
    #[arg(long, value_name = "divide|multiply|subtract|add", required = true)]
    #[setters(generate)]
    op: Option<String>,
    /// How the field is laid over the image: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    #[setters(generate)]
    align: Option<String>,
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

impl ApplyField {
    /// The default options. `op` must still be set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the corrected image to `output`.
    ///
    /// # Errors
    /// If an input cannot be read, the field cannot be aligned or does not fit in memory, the output may not be
    /// written, or the observer cancels the job.
    pub fn run<'a>(
        &self,
        image: impl Into<Input<'a>>,
        field: impl Into<Input<'a>>,
        output: impl AsRef<Path>,
    ) -> Result<ImageReport> {
        let (image, field, mut session) = (image.into(), field.into(), Session::new(&self.run, &self.cluster)?);
        let arithmetic = serde_json::from_value(json!(self.op))
            .map_err(|_| error!(Usage, "--op is divide, multiply, subtract or add"))?;
        let (volume, source) = session.open(&image, &self.select.selection())?;
        let second =
            Second::open(&field, &volume.placement(), parse_align(self.align.as_deref())?, true, 4, &mut session)?;
        let (outputs, kind) =
            ([Output::image(output.as_ref(), self.output.overwrite, &session.access)?], volume.kind());
        let plan = self.output.image(
            &Template::of(&volume, &source),
            self.output.float_dtype()?,
            ImageKind { is_labels: false, ..kind },
            &outputs[0],
        )?;
        self.work.given_block_shape(&volume.space)?;
        let options = json!({"field": second.spec.source.path, "op": arithmetic, "align": second.spec.align});
        let (job, resources) =
            (describe_job("apply-field", &source, &volume, &[options]), session.engine.task_resources());
        let operation = Operation::Field(Box::new(FieldSpec { second: second.spec.clone(), arithmetic }));
        let mut dense = Dense::new(DenseSpec { origin: Origin::Input(source), operation }, volume, resources);
        dense.field = Some(Field::load(second, arithmetic, resources)?);
        if let Some(report) =
            session.begin(Request { job, finishing: to_json(&self.output), outputs: &outputs, work: &self.work })?
        {
            return Ok(report);
        }
        let block = session
            .block_shape(&self.work, &plan.array.space, |engine| Ok(dense_piece(&dense, &plan.array, engine)))?;
        let (staged, written) = write_image(&mut session, Content::Voxels(&dense), block, &plan, &outputs[0])?;
        if written.undefined > 0 {
            session.engine.monitor.warn(format!(
                "the field is 0 at {}; division by zero gives 0 there",
                text::plural(written.undefined, "voxel")
            ));
        }
        ImageReport::finish(&mut session, &outputs[0], staged, &plan, written.blocks)
    }
}
