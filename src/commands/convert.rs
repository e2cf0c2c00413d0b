//! `convert`: any input to OME-Zarr, in any chunks.

use crate::input::{Element, Input, dtype_of};
use crate::options::{ClusterOptions, OutputOptions, RunOptions, SelectOptions, Template, WorkOptions};
use crate::pipeline::dense::{Dense, DenseSpec, Operation, Origin};
use crate::pipeline::image::{ImagePlan, dense_piece, write_image, write_temporary};
use crate::pipeline::write::Content;
use crate::session::{BlockCounts, Output, Request, Seconds, Session, describe_job, to_json};
use clap::Args;
use segtools_base::{Result, ensure};
use segtools_grid::{DataType, Index, Space};
use segtools_volume::array::Document;
use segtools_volume::store::Node;
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::path::Path;

/// Writes any input as an OME-Zarr image, with its type, coordinates and channel names. It also rechunks and shards.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct Convert {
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

/// What a command that writes an image did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageReport {
    /// The absolute path or URL of the image.
    pub output: String,
    /// The number of levels that it has.
    pub levels: usize,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The voxel size along each spatial axis, in `unit`; `None` if sizes are in voxels.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl Convert {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Converts `input`, which may also be a TIFF file, a folder of planes or a pattern such as `img_{c}_{z}.tif`.
    ///
    /// # Errors
    /// If an option does not suit the input, the input cannot be read, the output may not be written, the job does
    /// not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, input: impl Into<Input<'a>>, output: impl AsRef<Path>) -> Result<ImageReport> {
        let (input, mut session) = (input.into(), Session::new(&self.run, &self.cluster)?);
        let (volume, source) = session.open(&input, &self.select.selection())?;
        let (dtype, outputs) =
            (volume.dtype(), [Output::image(output.as_ref(), self.output.overwrite, &session.access)?]);
        ensure!(
            self.output.parsed_dtype()?.is_none_or(|given| given == dtype),
            Usage,
            "convert keeps the type, {dtype}; leave out --dtype"
        );
        let labels = volume.image().map(|image| image.root().child("labels"));
        if let Some(labels) = labels.filter(|labels| Document::read(labels).is_ok_and(|found| found.is_some())) {
            session.engine.monitor.warn(format!("{labels} is not copied; convert each of its images as well"));
        }
        let space = Space::try_from(Vec::from_iter((0..5).filter_map(|slot| volume.space.slot(slot).cloned())))?;
        let mut plan = self.output.image(
            &Template { space, ..Template::of(&volume, &source) },
            dtype,
            volume.kind(),
            &outputs[0],
        )?;
        plan.array.fill = volume.layout.fill;
        self.work.given_block_shape(&volume.space)?;
        let job = describe_job("convert", &source, &volume, &[]);
        if let Some(report) =
            session.begin(Request { job, finishing: to_json(&self.output), outputs: &outputs, work: &self.work })?
        {
            return Ok(report);
        }

        let resources = session.engine.task_resources();
        let mut dense =
            Dense::new(DenseSpec { origin: Origin::Input(source), operation: Operation::Copy }, volume, resources);
        let (array, shape) = (&plan.array, plan.array.space.shape().map(|len| len.max(1)));
        let (read, chunks): (Index, Index) = (
            from_fn(|axis| dense.read_unit()[axis].min(shape[axis])),
            from_fn(|axis| array.chunks[axis].min(shape[axis])),
        );
        let mut block = session.block_shape(&self.work, &array.space, |engine| {
            let piece = dense_piece(&dense, array, engine);
            let is_one_pass =
                (0..3).all(|axis| piece[axis] >= read[axis]) || (0..3).all(|axis| read[axis] >= chunks[axis]);
            // Else a first pass reads as many whole input chunks as fit.
            let most = (resources.usable() / resources.threads.min(4) as u64 / 2 / dtype.size() as u64).min(1 << 29);
            let mut block = read;
            while let Some(axis) =
                (0..3).find(|&axis| block[axis] < chunks[axis]).filter(|_| 2 * block.iter().product::<u64>() <= most)
            {
                block[axis] = chunks[axis].min(2 * block[axis]);
            }
            Ok(if is_one_pass { piece } else { block })
        })?;
        if self.work.block_shape.is_empty() && (0..3).any(|axis| block[axis] < chunks[axis]) {
            let between = ArraySpec {
                fill: array.fill,
                ..ArraySpec::temporary(&array.space, dtype, from_fn(|axis| block[axis].min(chunks[axis])))
            };
            dense = Dense::open(
                write_temporary(&mut session, "rechunk", Content::Voxels(&dense), block, between)?,
                Operation::Copy,
                resources,
            )?;
            block = dense_piece(&dense, array, &session.engine);
        }
        let (staged, written) = write_image(&mut session, Content::Voxels(&dense), block, &plan, &outputs[0])?;
        ImageReport::finish(&mut session, &outputs[0], staged, &plan, written.blocks)
    }

    /// Reads the input into an array in memory, with its own order of axes.
    ///
    /// # Errors
    /// If the input cannot be read, or its type is not `T`.
    pub fn to_array<'a, T: Element + bytemuck::Pod>(&self, input: impl Into<Input<'a>>) -> Result<ndarray::ArrayD<T>> {
        self.to_bits(input.into(), dtype_of::<T>())
    }

    /// The same for a type that is known only at run time. `T` has its size.
    pub(crate) fn to_bits<T: bytemuck::Pod>(&self, input: Input, dtype: DataType) -> Result<ndarray::ArrayD<T>> {
        let mut session = Session::new(&self.run, &self.cluster)?;
        let (volume, _) = session.open(&input, &self.select.selection())?;
        ensure!(volume.dtype() == dtype, Usage, "{} holds {}, not {}", volume.name(), volume.dtype(), dtype);
        let mut buffers = Default::default();
        crate::pipeline::paint::to_ndarray(&volume.space, |mut target| {
            for layer in volume.space.whole_frames().flat_map(|frame| volume.layers(&frame)) {
                let part = target.split_off_mut(..layer.voxels() as usize * size_of::<T>()).unwrap_or_default();
                session.engine.monitor.check().and_then(|()| volume.read(&layer, &mut buffers))?.copy_into(
                    part,
                    layer.dims(),
                    [0; 3],
                );
            }
            Ok(())
        })
    }
}

impl ImageReport {
    pub(super) fn new(output: String, levels: usize, space: &Space) -> Self {
        let (voxel_size, unit) = (space.stated_voxel_size(), space.unit().map(str::to_owned));
        Self { output, levels, voxel_size, unit, ..Self::default() }
    }

    /// Publishes a staged image, and ends its session.
    pub(super) fn finish(
        session: &mut Session,
        output: &Output,
        staged: Node,
        plan: &ImagePlan,
        blocks: BlockCounts,
    ) -> Result<Self> {
        let report = Self { blocks, ..Self::new(output.location(), 1 + plan.coarser.len(), &plan.array.space) };
        session.finish(&[(output, staged)], &report)?;
        Ok(Self { seconds: session.seconds(), ..report })
    }
}
