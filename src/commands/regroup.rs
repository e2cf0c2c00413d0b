//! `stitch` and `fill-holes`: `label`'s pipeline with other rules for what belongs together.

use super::measure::open_labels;
use crate::input::{Element, Input, dtype_of};
use crate::options::{
    ClusterOptions, OutputOptions, RunOptions, SelectOptions, SizeRange, Template, WorkOptions, check_ids_fit,
};
use crate::pipeline::image::write_image;
use crate::pipeline::local::{Grouping, LocalLabels};
use crate::pipeline::relabelled::Relabelled;
use crate::pipeline::scan::Scan;
use crate::pipeline::write::Content;
use crate::pipeline::{RunSource, blocks, paint};
use crate::session::{BlockCounts, Output, Request, Seconds, Session, describe_job, to_json};
use clap::{ArgAction, Args};
use derive_setters::Setters;
use ndarray::ArrayD;
use segtools_base::{Result, ensure};
use segtools_grid::{DataType, Index};
use segtools_volume::write::metadata::ImageKind;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;

const USUAL_MIN_IOU: f64 = 0.25;

/// Joins ids that are local to each tile, as a tiled Cellpose or StarDist run leaves them.
///
/// Two join when they are each other's best match by IoU on the two planes beside a seam, so cells that merely touch
/// there stay apart. The result is numbered as [`Label`](crate::Label) numbers.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Stitch {
    /// The shape of the tiles that were segmented one by one.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set, required = true)]
    #[setters(generate, into)]
    tile_shape: Vec<u64>,
    /// The least intersection over union for a join. Default: 0.25.
    #[arg(long, value_name = "IOU")]
    #[setters(generate)]
    min_iou: Option<f64>,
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

/// Fills each hole with the label around it.
///
/// A hole is a face-connected piece of background that does not reach the array's border, and shares faces with
/// exactly one label.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct FillHoles {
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

/// What [`Stitch`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StitchReport {
    /// The number of objects in the result.
    pub objects: u64,
    /// By how many the joins across seams reduced the number of objects.
    pub joined: u64,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
}

/// What [`FillHoles`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FillHolesReport {
    /// The number of holes that were filled.
    pub holes: u64,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
}

/// What the two commands share. Without `tiles`, it fills holes.
struct Regroup<'a> {
    tiles: Option<(&'a [u64], f64)>,
    select: &'a SelectOptions,
    output: &'a OutputOptions,
    work: &'a WorkOptions,
    session: Session,
}

impl Regroup<'_> {
    /// Opens the input. The result has the type `target`, or else the one that the options give.
    fn open<'a>(&mut self, labels: &'a Input, target: Option<DataType>) -> Result<(Scan<'a>, Grouping, DataType)> {
        let (volume, source) = open_labels(labels, self.select, &mut self.session)?;
        self.work.given_block_shape(&volume.space)?;
        let usual =
            if self.tiles.is_some() { self.output.label_dtype(0) } else { self.output.id_dtype(volume.dtype()) }?;
        let dtype = target.unwrap_or(usual);
        ensure!(!dtype.is_float(), Usage, "{dtype} cannot hold labels; use an integer type");
        let grouping = match self.tiles {
            None => Grouping::Holes([volume.dtype(), dtype]),
            Some((tile, min_iou)) => {
                ensure!((0.0..=1.0).contains(&min_iou), Usage, "--min-iou must be from 0 to 1");
                let tile = volume.space.spatial_shape("--tile-shape", tile)?;
                let is_aligned = (0..3).all(|axis| volume.offset[axis + 2].is_multiple_of(tile[axis]));
                if !is_aligned {
                    self.session
                        .engine
                        .monitor
                        .warn("tiles count from the start of --roi, which is not at a multiple of --tile-shape");
                }
                Grouping::Tiles { tile, min_iou }
            }
        };
        Ok((Scan::labels(source, volume, self.session.engine.task_resources()), grouping, dtype))
    }

    fn compute(&mut self, scan: &Scan, grouping: Grouping, chunks: Option<Index>) -> Result<(Relabelled, BlockCounts)> {
        let block = self.session.block_shape(self.work, scan.space(), |engine| blocks::choose(scan, chunks, engine))?;
        let local = LocalLabels::compute("blocks", scan, grouping, block, &self.session.engine)?;
        let counts = BlockCounts::of(&local.records);
        Ok((Relabelled::merge(local, SizeRange::ALL, &self.session.engine)?, counts))
    }

    /// `joined` in the result counts the holes, if those were filled.
    fn run(mut self, labels: &Input, output: &Path) -> Result<StitchReport> {
        let (scan, grouping, dtype) = self.open(labels, None)?;
        let outputs = [Output::image(output, self.output.overwrite, &self.session.access)?];
        let mut image =
            self.output.image(&Template::of(&scan.volume, scan.source()), dtype, ImageKind::labels(), &outputs[0])?;
        let options =
            json!({"tile_shape": self.tiles.map(|tiles| tiles.0), "min_iou": self.tiles.map(|tiles| tiles.1)});
        let job = describe_job(
            if self.tiles.is_some() { "stitch" } else { "fill-holes" },
            scan.source(),
            &scan.volume,
            &[options],
        );
        if let Some(report) =
            self.session.begin(Request { job, finishing: to_json(self.output), outputs: &outputs, work: self.work })?
        {
            return Ok(report);
        }
        let (result, blocks) = self.compute(&scan, grouping, Some(image.array.chunks))?;
        let merged = result.spec.merged;
        if self.tiles.is_some() {
            image.array.dtype = self.output.label_dtype(merged.objects)?;
        }
        let (staged, _) =
            write_image(&mut self.session, Content::Runs(&result), result.read_unit(), &image, &outputs[0])?;
        drop(result);
        let report = StitchReport {
            objects: merged.objects,
            joined: merged.changes,
            blocks,
            seconds: Seconds::new(),
            output: outputs[0].location(),
        };
        self.session.finish(&[(&outputs[0], staged)], &report)?;
        Ok(StitchReport { seconds: self.session.seconds(), ..report })
    }

    fn into_array<T: bytemuck::Pod>(mut self, labels: &Input, dtype: DataType) -> Result<ArrayD<T>> {
        let (scan, grouping, dtype) = self.open(labels, Some(dtype))?;
        let (result, _) = self.compute(&scan, grouping, None)?;
        check_ids_fit(dtype, result.spec.merged.objects)?;
        paint::labels_to_ndarray(&result, result.read_unit(), &self.session.engine)
    }
}

impl Stitch {
    /// The default options. `tile_shape` must still be set.
    pub fn new() -> Self {
        Self::default()
    }

    fn regroup(&self) -> Result<Regroup<'_>> {
        let (tiles, session) = (
            Some((&self.tile_shape[..], self.min_iou.unwrap_or(USUAL_MIN_IOU))),
            Session::new(&self.run, &self.cluster)?,
        );
        Ok(Regroup { tiles, select: &self.select, output: &self.output, work: &self.work, session })
    }

    /// Writes the stitched labels to an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// If an option does not suit the input, the input cannot be read or holds floats, the output may not be written,
    /// the job does not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, labels: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<StitchReport> {
        self.regroup()?.run(&labels.into(), output.as_ref())
    }

    /// Stitches into an array in memory, without a work folder.
    ///
    /// # Errors
    /// As [`Self::run`], and if `T` cannot hold the ids.
    pub fn to_array<'a, T: Element + bytemuck::Pod>(&self, labels: impl Into<Input<'a>>) -> Result<ArrayD<T>> {
        self.to_bits(labels.into(), dtype_of::<T>())
    }

    /// The same for a type that is known only at run time. `T` has its size.
    pub(crate) fn to_bits<T: bytemuck::Pod>(&self, labels: Input, dtype: DataType) -> Result<ArrayD<T>> {
        self.regroup()?.into_array(&labels, dtype)
    }
}

impl FillHoles {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    fn regroup(&self) -> Result<Regroup<'_>> {
        Ok(Regroup {
            tiles: None,
            select: &self.select,
            output: &self.output,
            work: &self.work,
            session: Session::new(&self.run, &self.cluster)?,
        })
    }

    /// Writes the filled labels, with their ids and type, to an OME-Zarr image at `output`.
    ///
    /// # Errors
    /// As [`Stitch::run`].
    pub fn run<'a>(&self, labels: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<FillHolesReport> {
        let StitchReport { joined: holes, blocks, seconds, output, .. } =
            self.regroup()?.run(&labels.into(), output.as_ref())?;
        Ok(FillHolesReport { holes, blocks, seconds, output })
    }

    /// Fills into an array in memory, without a work folder.
    ///
    /// # Errors
    /// As [`Self::run`], and if `T` cannot hold the ids.
    pub fn to_array<'a, T: Element + bytemuck::Pod>(&self, labels: impl Into<Input<'a>>) -> Result<ArrayD<T>> {
        self.to_bits(labels.into(), dtype_of::<T>())
    }

    /// The same for a type that is known only at run time. `T` has its size.
    pub(crate) fn to_bits<T: bytemuck::Pod>(&self, labels: Input, dtype: DataType) -> Result<ArrayD<T>> {
        self.regroup()?.into_array(&labels, dtype)
    }
}
