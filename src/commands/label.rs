//! `label`: connected components.

use super::merge::Finishing;
use crate::input::{Element, Input, dtype_of};
use crate::options::{
    ForegroundOptions, OutputOptions, RunOptions, SelectOptions, SizeOptions, Template, WorkOptions, check_ids_fit,
};
use crate::pipeline::local::{Grouping, LocalLabels};
use crate::pipeline::relabelled::Relabelled;
use crate::pipeline::scan::{Scan, ScanSpec};
use crate::pipeline::{RunSource, blocks, paint};
use crate::session::{BlockCounts, Request, Seconds, Session, describe_job, to_json};
use clap::Args;
use derive_setters::Setters;
use ndarray::ArrayD;
use segtools_grid::{Connectivity, Index, Result, Space, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

/// Finds connected objects, and numbers them as `scipy.ndimage.label` does.
///
/// Ids run from 1 in the C order of each object's first voxel, whatever the chunks, blocks or threads. Nothing
/// connects across time points or channels.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Label {
    /// Connect neighbours only where their values are equal, to split an existing segmentation.
    #[arg(long)]
    #[setters(generate)]
    multilabel: bool,
    /// Which voxels are neighbours: 1, 2 or 3; or 4, 8 in 2D and 6, 18, 26 in 3D. Default: all that touch.
    #[arg(long, value_name = "N")]
    #[setters(generate)]
    connectivity: Option<u8>,
    #[command(flatten)]
    pub(crate) foreground: ForegroundOptions,
    #[command(flatten)]
    pub(crate) size: SizeOptions,
    #[command(flatten)]
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
}

/// What [`Label`] or [`Merge`](crate::Merge) did.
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
    /// The work folder, if it was kept.
    pub work: Option<String>,
    /// The voxel size along each spatial axis, in `unit`; `None` if the input has no coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl LabelReport {
    pub(crate) fn new(space: &Space, blocks: BlockCounts) -> Self {
        let voxel_size = space.has_coordinates().then(|| space.voxel_size()[3 - space.ndim()..].to_vec());
        Self { blocks, voxel_size, unit: space.unit().map(str::to_owned), ..Self::default() }
    }
}

/// An opened input, and the options that have been checked against it.
struct Prepared<'a> {
    scan: Scan<'a>,
    connectivity: Connectivity,
    job: Value,
}

impl Label {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Labels `input` into an OME-Zarr image at `output`. Running it again after an interruption resumes it.
    ///
    /// # Errors
    /// If an option does not suit the input, the input cannot be read, the output may not be written, the job does
    /// not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, input: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<LabelReport> {
        self.run_to(&input.into(), Some(output.as_ref()))
    }

    /// Labels only the blocks, into the folder given as `work`. [`Merge`](crate::Merge) does the rest.
    ///
    /// # Errors
    /// As [`Self::run`], and if there is no `work` folder or an option applies only to merging.
    pub fn run_blocks<'a>(&self, input: impl Into<Input<'a>>) -> Result<LabelReport> {
        ensure!(self.work.work.is_some(), Usage, "--no-merge needs --work, the folder to leave the blocks in");
        let only_blocks = self.finishing().describe() == Self::new().finishing().describe();
        ensure!(
            only_blocks,
            Usage,
            "with --no-merge, give the size, table and output options to `segtools merge` instead"
        );
        self.run_to(&input.into(), None)
    }

    /// Labels `input` into an array in memory, without a work folder. The array does not count towards `memory`.
    ///
    /// # Errors
    /// As [`Self::run`], and if `T` cannot hold the ids.
    pub fn to_array<'a, T: Element + bytemuck::Pod>(&self, input: impl Into<Input<'a>>) -> Result<ArrayD<T>> {
        let (input, dtype) = (input.into(), dtype_of::<T>());
        ensure!(!dtype.is_float(), Usage, "{dtype} cannot hold labels; use an integer type");
        let mut session = Session::new(&self.run)?;
        let prepared = self.prepare(&input, &mut session)?;
        let (space, sizes) = (prepared.scan.space().clone(), self.size.range(prepared.scan.space())?);
        let labels = Relabelled::merge(self.label_blocks(prepared, None, &mut session)?, sizes, &session.engine)?;
        check_ids_fit(dtype, labels.spec.merged.objects)?;
        paint::to_ndarray(&space, |voxels| {
            paint::paint(&labels, labels.read_unit(), voxels, dtype.size(), &session.engine)
        })
    }

    fn finishing(&self) -> Finishing<'_> {
        Finishing { size: &self.size, output: &self.output }
    }

    fn run_to(&self, input: &Input, output: Option<&Path>) -> Result<LabelReport> {
        let mut session = Session::new(&self.run)?;
        let prepared = self.prepare(input, &mut session)?;
        let (template, finishing) = (Template::of(&prepared.scan.volume), self.finishing());
        let plan = output.map(|output| finishing.plan(output, &template, &session)).transpose()?;
        let work = WorkOptions { keep_work: self.work.keep_work || plan.is_none(), ..self.work.clone() };
        let outputs = plan.as_ref().map_or(&[][..], |plan| &plan.outputs);
        let request = Request { job: prepared.job.clone(), finishing: finishing.describe(), outputs, work: &work };
        if let Some(report) = session.begin::<LabelReport>(request)? {
            let blocks = BlockCounts { computed: 0, reused: report.blocks.total, ..report.blocks };
            return Ok(LabelReport { blocks, seconds: session.seconds(), ..report });
        }
        session.note("template", to_json(&template))?;
        session.note("inputs", json!(Vec::from_iter(session.inputs.iter().map(ToString::to_string))))?;

        let chunks = plan.as_ref().map_or(template.chunks, |plan| plan.array.chunks);
        let labels = self.label_blocks(prepared, Some(chunks), &mut session)?;
        let mut report = LabelReport::new(&template.space, BlockCounts::of(&labels.records));
        report.work = work.keep_work.then(|| session.work().map(|work| work.display().to_string())).transpose()?;
        match plan {
            Some(plan) => finishing.run(plan, labels, report, &mut session),
            None => Ok(LabelReport { seconds: session.seconds(), ..report }),
        }
    }

    fn prepare<'a>(&self, input: &'a Input, session: &mut Session) -> Result<Prepared<'a>> {
        let threshold = self.foreground.parse()?;
        ensure!(
            !(self.multilabel && threshold.invert && threshold.is_unset()),
            Usage,
            "--invert leaves only 0, which --multilabel treats as background; leave out one of them"
        );
        let (volume, source) = session.open(input, &self.select.selection())?;
        let connectivity = parse_connectivity(self.connectivity, &volume.space)?;
        self.work.given_block_shape(&volume.space)?;
        if !(self.multilabel && threshold.is_unset()) || volume.dtype().is_float() {
            threshold.warn_if_unsuited(volume.dtype(), &session.engine.monitor);
        }
        let options = [to_json(&threshold), json!({"multilabel": self.multilabel, "connectivity": connectivity})];
        let job = describe_job("label", &source, &volume, &options);
        let spec = ScanSpec { source, threshold, keep_values: self.multilabel };
        Ok(Prepared { scan: Scan::new(spec, volume, session.engine.task_resources()), connectivity, job })
    }

    fn label_blocks(
        &self,
        prepared: Prepared,
        output_chunks: Option<Index>,
        session: &mut Session,
    ) -> Result<LocalLabels> {
        let Prepared { scan, connectivity, .. } = prepared;
        let block =
            session.block_shape(&self.work, scan.space(), |engine| blocks::choose(&scan, output_chunks, engine))?;
        LocalLabels::compute("blocks", &scan, Grouping::Connected(connectivity), block, &session.engine)
    }
}

fn parse_connectivity(given: Option<u8>, space: &Space) -> Result<Connectivity> {
    let is_flat = space.shape().contains(&1);
    Ok(Connectivity(match (given, space.ndim()) {
        (None, rank) => rank as u8,
        (Some(1), _) | (Some(6), 3) => 1,
        (Some(2), _) | (Some(18), 3) => 2,
        (Some(3 | 26), 3) => 3,
        (Some(4), _) if is_flat => 1,
        (Some(8), _) if is_flat => 2,
        (Some(given), 2) => bail!(Usage, "--connectivity {given} does not suit a 2D image; use 4 or 8 (also 1 or 2)"),
        (Some(given), _) => {
            bail!(Usage, "--connectivity {given} does not suit a 3D image; use 6, 18 or 26 (also 1, 2 or 3)")
        }
    }))
}
