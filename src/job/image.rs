//! An output image, as it follows from the input and the output options.

use super::command::Destination;
use super::guesses::Remark;
use super::levels::{Level, halvings, levels_of_image, lie_apart, space_of_level};
use super::output::Output;
use super::provenance::Source;
use super::{Setup, tiff, validity};
use crate::options::OutputOptions;
use crate::sources::cast::IDS_OF_FLOATS;
use crate::sources::shapes::voxels;
use segtools_base::{Error, Result, ensure, text};
use segtools_grid::{DataType, Index, Space};
use segtools_kernels::downsample::Method;
use segtools_volume::image::Image;
use segtools_volume::write::ArraySpec;
use segtools_volume::write::ome::ImageKind;
use segtools_volume::{Placement, Selection, Volume};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::path::Path;

/// Chunks under this many voxels are too small to inherit, if there would also be more than [`MANY_CHUNKS`].
const SMALL_CHUNK: u64 = 4096;
const MANY_CHUNKS: u64 = 4096;
/// Chunks over this many voxels are too large to inherit.
const LARGE_CHUNK: u64 = 1 << 24;
/// Shards over this many voxels are too large to inherit.
const LARGE_SHARD: u64 = 1 << 33;
/// The voxels in a chunk that is chosen afresh.
const USUAL_CHUNK: u64 = 1 << 21;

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
    pub(super) fn of(volume: &Volume, selection: &Selection) -> Self {
        let chunks = volume.chunk_shape();
        let shards = volume.shard_shape();
        let files = volume.space.grid(shards.unwrap_or(chunks)).count();
        let is_small = voxels(chunks) < SMALL_CHUNK && files > MANY_CHUNKS;
        let inherits = volume.has_own_chunks() && !is_small && voxels(chunks) <= LARGE_CHUNK;
        Self {
            space: volume.space.clone(),
            placement: volume.placement(),
            is_part: selection.roi.is_some() || selection.level > 0,
            zarr_format: volume.image().map_or(3, |image| image.zarr_format()),
            chunks: if inherits { chunks } else { usual_chunks(volume.space.shape()) },
            shards: shards.filter(|&shards| inherits && voxels(shards) <= LARGE_SHARD),
        }
    }
}

/// As near a cube of the usual size as the shape allows.
fn usual_chunks(shape: Index) -> Index {
    let mut chunks = [1; 3];
    while 2 * voxels(chunks) <= USUAL_CHUNK
        && let Some(axis) = (0..3).rev().filter(|&axis| chunks[axis] < shape[axis]).min_by_key(|&axis| chunks[axis])
    {
        chunks[axis] = shape[axis].min(2 * chunks[axis]);
    }
    chunks
}

/// What an image holds, which decides its type and its metadata.
pub(crate) enum Contents {
    /// Ids from 1, in any integer type.
    NewIds,
    /// Ids of an input that has this type, in any integer type.
    Ids(DataType),
    /// Computed values, in float32.
    Floats(ImageKind),
    /// An input's values, in this type unless another is asked for.
    Copied(DataType, ImageKind),
}

impl Contents {
    fn dtype(&self, asked: Option<DataType>) -> Result<DataType> {
        let usual = match *self {
            Self::NewIds => DataType::Uint32,
            Self::Ids(DataType::Bool) => DataType::Uint8,
            Self::Floats(_) => DataType::Float32,
            Self::Ids(dtype) | Self::Copied(dtype, _) => dtype,
        };
        let dtype = asked.unwrap_or(usual);
        match self {
            Self::Copied(_, kind) if !kind.is_labels || dtype == usual => {}
            Self::NewIds | Self::Ids(_) | Self::Copied(..) => {
                ensure!(
                    matches!(dtype.kind(), 'u' | 'i'),
                    Usage,
                    "--dtype {dtype} cannot hold labels; use an integer type"
                );
            }
            Self::Floats(_) => {
                ensure!(dtype == usual, Usage, "the result is {usual}; leave out --dtype");
            }
        }
        Ok(dtype)
    }

    /// The same for a place where only ids may be, as which copied floats are then taken.
    fn into_labels(self) -> Self {
        match self {
            Self::Copied(dtype, kind) if dtype.is_float() => Self::Copied(IDS_OF_FLOATS, kind),
            other => other,
        }
    }

    fn into_kind(self) -> ImageKind {
        match self {
            Self::NewIds | Self::Ids(_) => ImageKind::labels(),
            Self::Floats(kind) => ImageKind { is_labels: false, ..kind },
            Self::Copied(_, kind) => kind,
        }
    }
}

/// The product of an operation that makes an image.
pub(crate) struct ImageTarget {
    /// The first level.
    pub array: ArraySpec,
    pub(super) coarser: Vec<Level>,
    pub(super) kind: ImageKind,
    /// `None` for a result in memory.
    pub(super) output: Option<Output>,
    /// Whether the user has chosen the type.
    pub(super) has_fixed_dtype: bool,
}

impl ImageTarget {
    /// Its chunks, unless it goes to memory.
    pub fn stored_chunks(&self) -> Option<Index> {
        self.output.is_some().then_some(self.array.chunks)
    }

    /// Widens the type for the ids up to `largest`, or fails if it may not.
    pub fn make_room_for(&mut self, largest: u64) -> Result<()> {
        let dtype = &mut self.array.dtype;
        while largest > dtype.max_id()
            && let Some(wider) = DataType::from_kind(dtype.kind(), 2 * dtype.size()).filter(|_| !self.has_fixed_dtype)
        {
            *dtype = wider;
        }
        ensure!(
            largest <= dtype.max_id(),
            Refused,
            "the labels need {largest} ids, and {dtype} holds only {}; pass a wider --dtype, or none",
            text::count(dtype.max_id())
        );
        Ok(())
    }
}

impl Setup<'_> {
    /// Names the product: an image like the template, which is stored or goes to memory as the caller asked.
    pub fn plan_image(&mut self, template: &Template, contents: Contents) -> Result<ImageTarget> {
        let path = match &self.destination {
            Destination::Array(_) => None,
            other => Some(other.path()?.to_owned()),
        };
        self.plan_image_at(path.as_deref(), template, contents)
    }

    /// Names any image, such as one beside the product. Without a path, it goes to memory.
    pub fn plan_image_at(
        &mut self,
        path: Option<&Path>,
        template: &Template,
        contents: Contents,
    ) -> Result<ImageTarget> {
        let output =
            path.map(|path| Output::image(path, self.settings.overwrite, &self.settings.access())).transpose()?;
        let asked = self.asked_dtype()?;
        let is_under_labels = output.as_ref().is_some_and(|output| output.labels_of.is_some());
        let contents = if is_under_labels && self.settings.field.is_none() { contents.into_labels() } else { contents };
        let array = plan_array(&self.settings.output, template, contents.dtype(asked)?, output.as_ref())?;
        let mut target = ImageTarget {
            array,
            coarser: Vec::new(),
            kind: ImageKind { reference: template.placement.reference_of_output(), ..contents.into_kind() },
            output,
            has_fixed_dtype: asked.is_some(),
        };
        self.plan_levels(template, &mut target)?;
        match &target.output {
            Some(output) if output.is_tiff() => self.add_output(output),
            Some(output) => {
                self.add_output(output);
                validity::faults(&target.array, &target.kind).into_iter().for_each(|fault| self.warn(fault));
            }
            None => {
                for flag in self.settings.output.storage_flags() {
                    self.warn(format!("{flag} is about stored results, and has no effect on one in memory"));
                }
            }
        }
        Ok(target)
    }

    /// The type that the user or the caller wants the image in, if any.
    pub fn asked_dtype(&self) -> Result<Option<DataType>> {
        let given = self.settings.output.dtype.as_deref().map(str::parse::<DataType>).transpose();
        let given = given.map_err(|cause| cause.about("--dtype"))?;
        let Destination::Array(Some(element)) = self.destination else { return Ok(given) };
        let dtype = given.unwrap_or(element);
        ensure!(
            dtype == element,
            Usage,
            "the dtype is {dtype}, but the array is to hold {element}; leave out one of them"
        );
        Ok(Some(element))
    }

    fn plan_levels(&mut self, template: &Template, target: &mut ImageTarget) -> Result<()> {
        let count = self.settings.output.num_levels.clone().map(|count| count.0);
        let count = count.as_deref();
        let Some((output, image)) =
            target.output.as_mut().and_then(|output| output.labels_of.clone().map(|image| (output, image)))
        else {
            target.coarser = halvings(&target.array.space, 1, count.unwrap_or("1"), Method::Mean)?;
            return Ok(());
        };
        ensure!(
            !template.is_part,
            Usage,
            "labels under an image cover all of it, so --roi and --level are refused there"
        );
        // A plate has no other place for a field's results. OME-Zarr allows only integers in the list of labels.
        let is_labels = !target.array.dtype.is_float();
        ensure!(
            is_labels || self.settings.field.is_some(),
            Usage,
            "only integer labels can go under an image's labels/; write elsewhere"
        );
        output.is_listed = is_labels;
        target.kind.is_labels = is_labels;
        target.kind.has_source = true;
        let system = target.kind.reference.system.as_ref().map(|system| system.name.clone());
        target.kind.system = image.own_system().map(|of_image| system.unwrap_or(of_image));
        target.coarser = levels_of_image(&mut target.array.space, &image)?;
        if !target.coarser.is_empty() {
            // The labels get the image's levels, so whatever made those is a part of their history.
            let last = Image::open(&image.node, image.levels.len() - 1).map(|level| level.provenance);
            self.record_source(Source::new(Some(&image.node.to_string()), &last.unwrap_or_default()));
        }
        if target.kind.system == image.own_system() && lie_apart(&target.array.space, &space_of_level(&image, 0)?) {
            let what = "the new labels have other coordinates than this image, so they will not lie on it; to use the \
                        two together, pass --align extent";
            self.remark(Remark::warning(image.node.to_string(), what));
        }
        let is_same = count.is_none_or(|count| count == "auto" || count == (target.coarser.len() + 1).to_string());
        ensure!(is_same, Usage, "labels under an image have its levels; leave out --num-levels");
        Ok(())
    }
}

fn plan_array(
    options: &OutputOptions,
    template: &Template,
    dtype: DataType,
    output: Option<&Output>,
) -> Result<ArraySpec> {
    let codec = options.codec.as_deref().map(str::parse).transpose().map_err(|cause: Error| cause.about("--codec"))?;
    if output.is_some_and(Output::is_tiff) {
        return tiff::plan_array(options, &template.space, dtype, codec);
    }
    let is_reordered = options.ome_axes && output.is_some();
    let space = if is_reordered { template.space.in_ome_order() } else { template.space.clone() };
    let given = |flag, list: &[u64]| (!list.is_empty()).then(|| space.spatial_shape(flag, list)).transpose();
    let chunks = given("--chunks", &options.chunks)?;
    let shards = given("--shards", &options.shards)?;

    let image_format = output.and_then(Output::image_format);
    let usual_format = if shards.is_some() { 3 } else { template.zarr_format };
    let zarr_format = options.zarr_format.or(image_format).unwrap_or(usual_format);
    ensure!(matches!(zarr_format, 2 | 3), Usage, "--zarr-format must be 2 or 3");
    let suits_image = image_format.is_none_or(|format| format == zarr_format);
    ensure!(suits_image, Usage, "labels under an image must have its Zarr version; leave out --zarr-format");
    let or_other_version = if image_format.is_some() { "" } else { ", or pass --zarr-format 3" };
    ensure!(shards.is_none() || zarr_format == 3, Usage, "--shards needs Zarr 3; leave out --shards{or_other_version}");

    // Inherited chunks give way to the shards that were asked for, and inherited shards to the chunks.
    let divisor =
        |shard: u64, chunk: u64| (1..=chunk.min(shard)).rev().find(|&len| shard.is_multiple_of(len)).unwrap_or(1);
    let fitted = |shards: Index| from_fn(|axis| divisor(shards[axis], template.chunks[axis]));
    let chunks = chunks.or(shards.map(fitted)).unwrap_or(template.chunks);
    let holds_chunks = |shards: &Index| (0..3).all(|axis| shards[axis].is_multiple_of(chunks[axis]));
    ensure!(shards.iter().all(holds_chunks), Usage, "--shards must be a multiple of --chunks along every axis");
    let shards = shards.or(template.shards.filter(|shards| zarr_format == 3 && holds_chunks(shards)));
    ensure!(voxels(chunks) <= 1 << 30, Usage, "--chunks is too large: the limit is 2^30 voxels");

    let array = ArraySpec { space, dtype, fill: 0, zarr_format, chunks, shards, codec: codec.unwrap_or_default() };
    array.check()?;
    Ok(array)
}
