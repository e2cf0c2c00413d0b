//! `compare`: scores for a segmentation against the truth.

mod report;

use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::command::{Destination, Operand, Product, Signature};
use crate::job::dry_run::RunEstimate;
use crate::job::{Job, Operation, Setup, Stages};
use crate::options::{AlignOptions, JobOptions, SelectOptions};
use crate::sources::aligned::Alignment;
use crate::stages::overlap::scores::{self, Agreement};
use crate::stages::overlap::{Counting, Extent};
use segtools_base::{Result, ensure};
use segtools_macros::options;
use std::path::Path;
use std::sync::Arc;

pub use report::{CompareReport, Mistake};

const USUAL_MIN_IOU: f64 = 0.5;

/// Scores a segmentation against the truth, as `skimage.metrics` does when it ignores the truth's 0.
///
/// ```
/// use ndarray::array;
///
/// let scores = segtools::Compare::new().run(&array![[1_u8, 1, 2, 2]], &array![[5_u8, 5, 5, 5]])?;
/// assert_eq!((scores.vi_split, scores.vi_merge, scores.dice), (Some(1.0), Some(0.0), Some(1.0)));
/// assert_eq!(scores.worst_splits[0].label, 5);
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Compare)]
#[command(mut_arg("align", |flag| flag.help_heading("Input")))]
pub struct CompareOptions {
    /// Two objects can match if their intersection over union is over this. Default: 0.5.
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    min_iou: Option<f64>,
    #[command(flatten)]
    second: AlignOptions,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    job: JobOptions,
}

impl Builder<'_, CompareOptions> {
    /// Gives the scores.
    ///
    /// # Errors
    /// If an option does not suit the input, the two cannot be read or aligned, the job does not fit in memory, or the
    /// observer cancels it.
    pub fn run<'i>(&self, result: impl Into<Input<'i>>, truth: impl Into<Input<'i>>) -> Result<CompareReport> {
        builder::report(self, Operands::new([result.into(), truth.into()], Destination::Unnamed))
    }

    /// What [`Self::run`] would take, from a sample of the blocks. Nothing is written.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn estimate<'i>(&self, result: impl Into<Input<'i>>, truth: impl Into<Input<'i>>) -> Result<RunEstimate> {
        builder::estimate(self, Operands::new([result.into(), truth.into()], Destination::Unnamed))
    }

    /// Gives the scores of `labels/LABELS_NAME` over all fields of an HCS plate. `truth` may be `PLATE/labels/NAME`.
    ///
    /// # Errors
    /// As [`Self::run`], and if this is no plate.
    pub fn run_plate(
        &self,
        plate: impl AsRef<Path>,
        truth: impl AsRef<Path>,
        labels_name: &str,
    ) -> Result<CompareReport> {
        let operands = Operands::new([plate.as_ref().into(), truth.as_ref().into()], Destination::Unnamed);
        builder::report(self, Operands { labels_name: Some(labels_name.to_owned()), ..operands })
    }
}

impl Operation for CompareOptions {
    const SIGNATURE: Signature = Signature {
        name: "compare",
        about: "Score a segmentation against the truth, and name its worst splits and merges",
        examples: &["neurons.zarr truth.zarr", "nuclei.zarr truth.zarr --min-iou 0.75 --json"],
        inputs: &[
            Operand::new("result", "RESULT", Operand::LABELS.help),
            Operand::new("truth", "TRUTH", "The right ids, at any resolution"),
        ],
        product: Product::Report,
    };

    type Report = CompareReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, CompareReport>> {
        let min_iou = self.min_iou.unwrap_or(USUAL_MIN_IOU);
        ensure!((0.0..1.0).contains(&min_iou), Usage, "--min-iou must be at least 0, and less than 1");
        let input = setup.open_labels()?;
        let alignment = Alignment::new(&input.template.placement, self.second.align.as_deref())?;
        let pairing = setup.open_pairing("truth", &setup.operand(1), &input.template, alignment)?;
        setup.warn_of_extents(&pairing, "only the region that both cover is scored");
        // The blocks' pairs may be too many for memory, unless the volumes are there too.
        if !(input.volume().is_in_memory() && pairing.overlay.volume().is_in_memory()) {
            setup.needs_work_folder();
        }
        let is_on_field = setup.is_on_field();
        Ok(Box::new(move |job| {
            let dtypes = [input.dtype(), pairing.second_dtype()];
            let labels = Arc::new(input.labels());
            let counting = Counting::new(labels, &pairing, scores::lookout(dtypes), Extent::Shared, &job.engine);
            let count = |block, job: &mut Job| counting.run("", block, &job.engine);
            let overlaps = job.in_blocks(counting.finer(), None, count)?.result;
            let agreement = Agreement::of(&overlaps, min_iou, &job.engine)?;
            let mut report = CompareReport::new(&agreement, dtypes, pairing.space());
            report.min_iou = min_iou;
            report.blocks = overlaps.blocks();
            Ok(if is_on_field { report.for_plate() } else { report })
        }))
    }
}
