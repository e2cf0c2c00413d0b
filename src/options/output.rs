//! How an output volume is stored.

use crate::input::Source;
use crate::pipeline::image::{ImagePlan, halvings, levels_of_image};
use crate::session::Output;
use crate::{Label, Merge};
use clap::{ArgAction, Args};
use derive_setters::Setters;
use segtools_base::{Result, ensure, text};
use segtools_grid::{DataType, Index, Space};
use segtools_kernels::downsample::Method;
use segtools_volume::write::metadata::ImageKind;
use segtools_volume::write::{ArraySpec, Codec};
use segtools_volume::{Placement, Volume};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

/// Chunks under this many voxels are too small to inherit, if there would also be more than [`MANY_CHUNKS`].
const SMALL_CHUNK: u64 = 4096;
const MANY_CHUNKS: u64 = 4096;
/// Chunks over this many voxels are too large to inherit.
const LARGE_CHUNK: u64 = 1 << 24;
/// Shards over this many voxels are too large to inherit.
const LARGE_SHARD: u64 = 1 << 33;
/// The voxels in a chunk that is chosen afresh.
const USUAL_CHUNK: u64 = 1 << 21;

#[derive(Args, Clone, Debug, Default, Setters, Serialize, serde::Deserialize)]
#[command(next_help_heading = "Output")]
#[setters(strip_option)]
#[setters(generate_delegates(ty = "Label", field = "output"), generate_delegates(ty = "Merge", field = "output"))]
#[setters(generate_delegates(ty = "crate::Filter", field = "output"))]
#[setters(generate_delegates(ty = "crate::Convert", field = "output"))]
#[setters(generate_delegates(ty = "crate::Stitch", field = "output"))]
#[setters(generate_delegates(ty = "crate::FillHoles", field = "output"))]
#[setters(generate_delegates(ty = "crate::Distance", field = "output"))]
#[setters(generate_delegates(ty = "crate::ApplyField", field = "output"))]
pub(crate) struct OutputOptions {
    /// Replace an existing output, once the new one is complete.
    #[arg(long)]
    #[serde(skip)]
    pub overwrite: bool,
    /// The output's type. Default for labels: uint32, or uint64 when the ids need it.
    #[arg(long, value_name = "TYPE")]
    #[setters(into)]
    pub dtype: Option<String>,
    /// 2 for OME-Zarr 0.4, or 3 for OME-Zarr 0.5. Default: the input's.
    #[arg(long, value_name = "2|3")]
    pub zarr_format: Option<u8>,
    /// The output's chunks. Default: the input's, unless they are unreasonably small or large.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set)]
    #[setters(into)]
    pub chunks: Vec<u64>,
    /// Store the chunks in shards of this shape. Default: the input's.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set)]
    #[setters(into)]
    pub shards: Vec<u64>,
    /// The compression: zstd (the default), blosc, gzip or none.
    #[arg(long, value_name = "NAME")]
    #[setters(into)]
    pub codec: Option<String>,
    /// The number of levels, or `auto` to stop when no axis is over 256. Default: 1; under an image's `labels/`, its.
    #[arg(long, value_name = "N|auto")]
    #[setters(into)]
    pub num_levels: Option<super::Setting>,
}

/// What an output takes over from its input by default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Template {
    pub space: Space,
    pub placement: Placement,
    /// Whether this is a crop or a coarser level of the input.
    pub is_part: bool,
    pub zarr_format: u8,
    pub chunks: Index,
    pub shards: Option<Index>,
}

impl Template {
    pub fn of(volume: &Volume, source: &Source) -> Self {
        let (space, mut chunks, mut shards) = (volume.space.clone(), volume.chunk_shape(), volume.shard_shape());
        let shape = space.shape().map(|len| len.max(1));
        let voxels = |cell: Index| cell.iter().fold(1_u64, |product, &len| product.saturating_mul(len));
        let files = space.grid(shards.unwrap_or(chunks)).count();
        let is_small = voxels(chunks) < SMALL_CHUNK && files > MANY_CHUNKS;
        if is_small || voxels(chunks) > LARGE_CHUNK || !volume.has_own_chunks() {
            (chunks, shards) = ([1; 3], None);
            let unfinished = |chunks: Index| {
                (0..3).rev().filter(|&axis| chunks[axis] < shape[axis]).min_by_key(|&axis| chunks[axis])
            };
            while let Some(axis) = unfinished(chunks).filter(|_| 2 * voxels(chunks) <= USUAL_CHUNK) {
                chunks[axis] = shape[axis].min(2 * chunks[axis]);
            }
        }
        let shards = shards.filter(|&shards| voxels(shards) <= LARGE_SHARD);
        Self {
            is_part: source.selection.roi.is_some() || source.selection.level > 0,
            space,
            placement: volume.placement(),
            zarr_format: volume.image().map_or(3, |image| image.zarr_format()),
            chunks,
            shards,
        }
    }
}

impl OutputOptions {
    pub(crate) fn parsed_dtype(&self) -> Result<Option<DataType>> {
        self.dtype.as_deref().map(str::parse).transpose().map_err(|cause: segtools_base::Error| cause.about("--dtype"))
    }

    /// The type for ids up to `largest`.
    pub(crate) fn label_dtype(&self, largest: u64) -> Result<DataType> {
        let usual = if largest <= u32::MAX.into() { DataType::Uint32 } else { DataType::Uint64 };
        let dtype = self.parsed_dtype()?.unwrap_or(usual);
        ensure!(matches!(dtype.kind(), 'u' | 'i'), Usage, "--dtype {dtype} cannot hold labels; use an integer type");
        check_ids_fit(dtype, largest)?;
        Ok(dtype)
    }

    /// The type for computed values.
    pub(crate) fn float_dtype(&self) -> Result<DataType> {
        ensure!(
            self.parsed_dtype()?.is_none_or(|dtype| dtype == DataType::Float32),
            Usage,
            "the result is float32; leave out --dtype"
        );
        Ok(DataType::Float32)
    }

    /// The type for ids that had the type `input`.
    pub(crate) fn id_dtype(&self, input: DataType) -> Result<DataType> {
        match self.dtype {
            Some(_) => self.label_dtype(0),
            None => Ok(if input == DataType::Bool { DataType::Uint8 } else { input }),
        }
    }

    /// The output's arrays.
    pub(crate) fn image(
        &self,
        template: &Template,
        dtype: DataType,
        mut kind: ImageKind,
        output: &Output,
    ) -> Result<ImagePlan> {
        let mut array = self.array(template, dtype, output)?;
        let count = self.num_levels.as_ref().map(|count| count.0.as_str());
        let Some(image) = &output.labels_of else {
            return Ok(ImagePlan {
                coarser: halvings(&array.space, 1, count.unwrap_or("1"), Method::Mean)?,
                array,
                kind,
            });
        };
        ensure!(
            !template.is_part,
            Usage,
            "labels under an image cover all of it, so --roi and --level are refused there"
        );
        ensure!(!dtype.is_float(), Usage, "only integer labels can go under an image's labels/; write elsewhere");
        let coarser = levels_of_image(&mut array.space, image)?;
        let is_same = count.is_none_or(|count| count == "auto" || count == (coarser.len() + 1).to_string());
        ensure!(is_same, Usage, "labels under an image have its levels; leave out --num-levels");
        kind.is_labels = true;
        Ok(ImagePlan { array, coarser, kind })
    }

    fn array(&self, template: &Template, dtype: DataType, output: &Output) -> Result<ArraySpec> {
        let (space, image_format) = (template.space.clone(), output.image_format());
        let given = |flag, list: &[u64]| (!list.is_empty()).then(|| space.spatial_shape(flag, list)).transpose();
        let (chunks, shards) = (given("--chunks", &self.chunks)?, given("--shards", &self.shards)?);
        let zarr_format =
            self.zarr_format.or(image_format).unwrap_or(if shards.is_some() { 3 } else { template.zarr_format });
        ensure!(matches!(zarr_format, 2 | 3), Usage, "--zarr-format must be 2 or 3");
        ensure!(
            image_format.is_none_or(|format| format == zarr_format),
            Usage,
            "labels under an image must have its Zarr version; leave out --zarr-format"
        );
        ensure!(shards.is_none() || zarr_format == 3, Usage, "--shards needs Zarr version 3; pass --zarr-format 3");
        // Inherited chunks give way to the shards that were asked for, and inherited shards to the chunks.
        let divisor =
            |shard: u64, chunk: u64| (1..=chunk.min(shard)).rev().find(|&len| shard.is_multiple_of(len)).unwrap_or(1);
        let fitted = |shards: Index| from_fn(|axis| divisor(shards[axis], template.chunks[axis]));
        let chunks = chunks.or(shards.map(fitted)).unwrap_or(template.chunks);
        let holds_chunks = |shards: &Index| (0..3).all(|axis| shards[axis].is_multiple_of(chunks[axis]));
        ensure!(shards.iter().all(holds_chunks), Usage, "--shards must be a multiple of --chunks along every axis");
        let shards = shards.or(template.shards.filter(|shards| zarr_format == 3 && holds_chunks(shards)));
        let voxels = chunks.iter().fold(1_u64, |product, &len| product.saturating_mul(len));
        ensure!(voxels <= 1 << 30, Usage, "--chunks is too large: the limit is 2^30 voxels");
        let codec =
            self.codec.as_deref().map_or(Ok(Codec::Zstd), str::parse).map_err(|cause| cause.about("--codec"))?;
        let spec = ArraySpec { space, dtype, fill: 0, zarr_format, chunks, shards, codec };
        spec.check()?;
        Ok(spec)
    }
}

pub(crate) fn check_ids_fit(dtype: DataType, largest: u64) -> Result<()> {
    ensure!(
        largest <= dtype.max_id(),
        Refused,
        "the labels need {largest} ids, and {dtype} holds only {}; pass a wider --dtype, or none",
        text::count(dtype.max_id())
    );
    Ok(())
}
