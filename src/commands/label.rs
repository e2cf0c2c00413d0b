//! `label`: connected components.

use super::merge::Finishing;
use crate::input::{Element, Input, dtype_of};
use crate::options::{
    ClusterOptions, ExtraTableOptions, ForegroundOptions, OutputOptions, RunOptions, SelectOptions, SizeOptions,
    TableOptions, Template, WorkOptions, check_ids_fit,
};
use crate::pipeline::local::{Grouping, LocalLabels};
use crate::pipeline::mask::{Mask, MaskRule, MaskSpec};
use crate::pipeline::relabelled::Relabelled;
use crate::pipeline::scan::{Scan, ScanSpec};
use crate::pipeline::second::{Second, parse_align};
use crate::pipeline::{RunSource, blocks, paint};
use crate::session::{BlockCounts, Request, Seconds, Session, describe_job, to_json};
use clap::Args;
use derive_setters::Setters;
use ndarray::ArrayD;
use segtools_base::{Result, bail, ensure};
use segtools_grid::{Connectivity, DataType, Index, Space};
use segtools_volume::Placement;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// Finds connected objects, and numbers them as `scipy.ndimage.label` does.
///
/// Ids run from 1 in the C order of each object's first voxel, whatever the chunks, blocks or threads. Nothing
/// connects across time points or channels.
#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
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
    /// Foreground only where this volume is not 0. It may have another resolution. Repeatable.
    #[arg(long, value_name = "M")]
    pub(crate) mask: Vec<Input<'static>>,
    /// Foreground only where the masks have one of these values.
    #[arg(long, value_name = "IDS", value_delimiter = ',', requires = "mask", allow_hyphen_values = true)]
    #[serde(with = "crate::options::ids_as_text")]
    mask_ids: Vec<i128>,
    /// Foreground only where this volume is 0. Repeatable.
    #[arg(long, value_name = "M")]
    pub(crate) exclude_mask: Vec<Input<'static>>,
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
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) output: OutputOptions,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub(crate) cluster: ClusterOptions,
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
    /// The absolute path or URL of the table, if one was written.
    pub table: Option<String>,
    /// The work folder, if it was kept.
    pub work: Option<String>,
    /// The voxel size along each spatial axis, in `unit`; `None` if the input has no coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl LabelReport {
    pub(crate) fn new(space: &Space, blocks: BlockCounts) -> Self {
        Self { blocks, voxel_size: space.stated_voxel_size(), unit: space.unit().map(str::to_owned), ..Self::default() }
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

    /// Allows foreground only where a volume, of any resolution, is not 0. It may be called again for more.
    #[must_use]
    pub fn mask(mut self, mask: impl Into<Input<'static>>) -> Self {
        self.mask.push(mask.into());
        self
    }

    /// Allows foreground only where the masks have one of these values.
    #[must_use]
    pub fn mask_ids(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.mask_ids = ids.into_iter().map(Into::into).collect();
        self
    }

    /// Allows foreground only where a volume is 0. It may be called again for more.
    #[must_use]
    pub fn exclude_mask(mut self, mask: impl Into<Input<'static>>) -> Self {
        self.exclude_mask.push(mask.into());
        self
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
        self.to_bits(input.into(), dtype_of::<T>())
    }

    /// The same for a type that is known only at run time. `T` has its size.
    pub(crate) fn to_bits<T: bytemuck::Pod>(&self, input: Input, dtype: DataType) -> Result<ArrayD<T>> {
        ensure!(!dtype.is_float(), Usage, "{dtype} cannot hold labels; use an integer type");
        let mut session = Session::new(&self.run, &self.cluster)?;
        let prepared = self.prepare(&input, &mut session)?;
        let sizes = self.size.range(prepared.scan.space())?;
        let labels = Relabelled::merge(self.label_blocks(prepared, None, &mut session)?, sizes, &session.engine)?;
        check_ids_fit(dtype, labels.spec.merged.objects)?;
        let labels = if self.fill_holes { labels.with_holes_filled(dtype, &session.engine)? } else { labels };
        paint::labels_to_ndarray(&labels, labels.read_unit(), &session.engine)
    }

    pub(super) fn finishing(&self) -> Finishing<'_> {
        Finishing {
            fill_holes: self.fill_holes,
            size: &self.size,
            output: &self.output,
            table: &self.table,
            measuring: &self.measuring,
        }
    }

    fn run_to(&self, input: &Input, output: Option<&Path>) -> Result<LabelReport> {
        let mut session = Session::new(&self.run, &self.cluster)?;
        let prepared = self.prepare(input, &mut session)?;
        let (template, finishing) = (Template::of(&prepared.scan.volume, prepared.scan.source()), self.finishing());
        let plan = output.map(|output| finishing.plan(output, &template, &mut session)).transpose()?;
        let work = WorkOptions { keep_work: self.work.keep_work || plan.is_none(), ..self.work.clone() };
        let outputs = plan.as_ref().map_or(&[][..], |plan| &plan.outputs);
        let request = Request { job: prepared.job.clone(), finishing: finishing.describe(), outputs, work: &work };
        if let Some(report) = session.begin::<LabelReport>(request)? {
            let blocks = BlockCounts { computed: 0, reused: report.blocks.total, ..report.blocks };
            return Ok(LabelReport { blocks, seconds: session.seconds(), ..report });
        }
        session.note("template", to_json(&template))?;
        session.note("template_key", segtools_blockwise::StageFolder::key(&to_json(&template)).into())?;
        session.note("inputs", json!(Vec::from_iter(session.inputs.iter().map(ToString::to_string))))?;

        let chunks = plan.as_ref().map_or(template.chunks, |plan| plan.image.array.chunks);
        let labels = self.label_blocks(prepared, Some(chunks), &mut session)?;
        let mut report = LabelReport::new(&template.space, BlockCounts::of(&labels.records));
        report.work = work.keep_work.then(|| session.work().map(|work| work.display().to_string())).transpose()?;
        match plan {
            Some(plan) => finishing.run(plan, labels, report, &mut session),
            None => Ok(LabelReport { seconds: session.seconds(), ..report }),
        }
    }

    fn prepare<'a>(&'a self, input: &'a Input, session: &mut Session) -> Result<Prepared<'a>> {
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
        let masks = self.open_masks(&volume.placement(), session)?;
        let paths = |inside| {
            Vec::from_iter(
                masks.iter().filter(|mask| mask.rule.inside == inside).map(|mask| &mask.second.spec.source.path),
            )
        };
        let masking = json!({
            "mask": paths(true),
            "exclude_mask": paths(false),
            "mask_ids": segtools_base::text::join(&self.mask_ids, ","),
            "align": masks.first().map(|mask| mask.second.spec.align),
        });
        let options =
            [to_json(&threshold), json!({"multilabel": self.multilabel, "connectivity": connectivity}), masking];
        let job = describe_job("label", &source, &volume, &options);
        let specs =
            masks.iter().map(|mask| MaskSpec { second: mask.second.spec.clone(), rule: mask.rule.clone() }).collect();
        let spec = ScanSpec { source, threshold, keep_values: self.multilabel, masks: specs };
        Ok(Prepared { scan: Scan::new(spec, volume, masks, session.engine.task_resources()), connectivity, job })
    }

    fn open_masks(&self, first: &Placement, session: &mut Session) -> Result<Vec<Mask<'_>>> {
        ensure!(self.mask_ids.is_empty() || !self.mask.is_empty(), Usage, "--mask-ids needs --mask");
        ensure!(
            !self.mask_ids.contains(&0),
            Usage,
            "--mask-ids cannot hold 0; use --exclude-mask for where a mask is 0"
        );
        let (align, count) = (parse_align(self.measuring.align.as_deref())?, self.mask.len() + self.exclude_mask.len());
        let inputs =
            self.mask.iter().map(|mask| (mask, true)).chain(self.exclude_mask.iter().map(|mask| (mask, false)));
        let open = |(input, inside): (_, bool)| {
            let second = Second::open(input, first, align, true, count, session)?;
            let (dtype, ids) = (second.aligned.volume.dtype(), if inside { &self.mask_ids[..] } else { &[] });
            if let Some(id) = ids.iter().find(|&&id| !dtype.is_float() && dtype.integer(dtype.integer_bits(id)) != id) {
                bail!(
                    Usage,
                    "--mask-ids has {id}, which the {dtype} mask {} cannot hold",
                    second.aligned.volume.name()
                );
            }
            let values = BTreeSet::from_iter(ids.iter().map(|&id| dtype.integer_bits(id)));
            Ok(Mask { second, rule: MaskRule { inside, values: (!ids.is_empty()).then(|| Vec::from_iter(values)) } })
        };
        inputs.map(open).collect()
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
