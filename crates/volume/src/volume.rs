//! A selected part of an image: its axes, its chunks, and what reading it takes.

use crate::array::{Array, Layout, LentArray};
use crate::channel::{Channel, find_channel};
use crate::geometry::{Geometry, Guess, Reference, Resolved};
use crate::image::Image;
use crate::listing::{BoxTest, Listing};
use crate::selection::Selection;
use crate::sharing::Sharing;
use crate::write::ome::ImageKind;
use segtools_base::{Result, ensure};
use segtools_grid::{Axis, AxisKind, DataType, Index, Region, Space};
use serde_json::{Value, json};
use std::array::from_fn;
use std::sync::OnceLock;

/// Uncompressed chunks larger than this are read in pieces, by byte range.
pub(crate) const LARGEST_WHOLE_PLAIN_CHUNK: u64 = 16 << 20;
/// About how much is read at a time from such a chunk.
pub(crate) const PIECE_BYTES: u64 = 4 << 20;
/// What is read at a time from a volume that has no chunks to go by.
const TILE_WITHOUT_CHUNKS: Index = [4, 256, 1024];

pub(crate) enum Backing<'a> {
    Stored(Box<Image>),
    Memory { bytes: &'a [u8], geometry: Box<Geometry> },
    Lent { array: &'a LentArray, geometry: Box<Geometry> },
}

impl Backing<'_> {
    pub fn geometry(&self) -> &Geometry {
        match self {
            Self::Stored(image) => &image.geometry,
            Self::Memory { geometry, .. } | Self::Lent { geometry, .. } => geometry,
        }
    }

    /// What decodes the chunks, unless the voxels lie in memory as they are needed.
    pub fn array(&self) -> Option<&dyn Array> {
        match self {
            Self::Stored(image) => Some(&*image.array),
            Self::Lent { array, .. } => Some(*array),
            Self::Memory { .. } => None,
        }
    }
}

/// A 2D or 3D image with optional time and channel axes, cropped to a selection. Regions count from the crop.
pub struct Volume<'a> {
    /// The axes of the selected part.
    pub space: Space,
    /// The axes before cropping.
    pub uncropped: Space,
    /// How the whole array is stored.
    pub layout: Layout,
    /// Where the selected part starts in time, channel, z, y and x.
    pub offset: [u64; 5],
    /// What the coordinates count from.
    pub reference: Reference,
    /// What the metadata left open.
    pub guesses: Vec<Guess>,
    /// What the user should know about the selection.
    pub warnings: Vec<String>,
    /// The axes as they are stored, and what was asked of them.
    pub(crate) selected_from: (Vec<Axis>, Selection),
    pub(crate) backing: Backing<'a>,
    pub(crate) listing: OnceLock<Listing>,
    /// Which chunks are not read, though they may be stored.
    pub(crate) pretended_absent: OnceLock<Box<BoxTest>>,
    /// A chunk's extent, and its bytes from one voxel to the next, in time, channel, z, y and x.
    pub(crate) chunk: [u64; 5],
    pub(crate) strides: [usize; 5],
    pub(crate) sharing: Sharing,
    /// The stamp of what is lent or in memory. It is random, since nothing tells whether an earlier run read the same.
    pub(crate) memory_stamp: u64,
}

impl Volume<'static> {
    /// Selects a part of an image.
    ///
    /// # Errors
    /// If the image is no 2D or 3D volume, or the selection does not suit it.
    pub fn new(image: Image, selection: &Selection) -> Result<Self> {
        let root = image.root().clone();
        let layout = image.array.layout().clone();
        Volume::select(Backing::Stored(Box::new(image)), layout, selection).map_err(|cause| cause.about(root))
    }
}

impl<'a> Volume<'a> {
    /// Selects a part of an array in memory, whose `bytes` are in C order.
    ///
    /// # Errors
    /// If the array is no 2D or 3D volume, or the selection does not suit it.
    pub fn in_memory(bytes: &'a [u8], dtype: DataType, geometry: Geometry, selection: &Selection) -> Result<Self> {
        let layout = Layout::in_memory(geometry.shape(), dtype);
        Self::select_unstored(Backing::Memory { bytes, geometry: Box::new(geometry) }, layout, selection)
    }

    /// Selects a part of a lent array.
    ///
    /// # Errors
    /// As [`Self::in_memory`].
    pub fn lent(array: &'a LentArray, geometry: Geometry, selection: &Selection) -> Result<Self> {
        let backing = Backing::Lent { array, geometry: Box::new(geometry) };
        Self::select_unstored(backing, array.layout().clone(), selection)
    }

    fn select_unstored(backing: Backing<'a>, layout: Layout, selection: &Selection) -> Result<Self> {
        ensure!(selection.level == 0, Usage, "an array in memory has no level {}", selection.level);
        Self::select(backing, layout, selection)
    }

    fn select(backing: Backing<'a>, layout: Layout, selection: &Selection) -> Result<Self> {
        let geometry = backing.geometry();
        // Where it is not needed the flag is dropped, so that it does not rename a work folder's stages.
        let ignores_faults = selection.ignores_faults && !geometry.is_usable(selection);
        let selected_from = (geometry.stored_axes(), Selection { ignores_faults, ..selection.clone() });
        let Resolved { mut axes, reference, guesses } = geometry.resolve(selection)?;
        for axis in axes.iter_mut().filter(|axis| axis.kind == AxisKind::Space && axis.scale == 0.0) {
            ensure!(ignores_faults, Input, "the voxel size along {} is 0; pass --voxel-size", axis.name);
            axis.scale = 1.0;
        }
        let uncropped = Space::try_from(axes)?;
        let names = if let Backing::Stored(image) = &backing { image.channel_names() } else { Vec::new() };
        let channel = selection.channel.as_ref().map(|wanted| find_channel(wanted, uncropped.frames()[1], &names));
        let channel = channel.transpose()?;
        let ranges = selection.ranges(&uncropped, channel.as_ref().map(|channel| channel.index))?;
        let mut space = uncropped.clone();
        for (slot, range) in ranges.iter().enumerate() {
            space.edit(slot, |axis| axis.len = range.end - range.start);
            if slot >= 2 && range.start > 0 {
                space.edit(slot, |axis| axis.origin += range.start as f64 * axis.scale);
            }
        }
        Ok(Self {
            chunk: space.to_slots(&layout.chunks, 1),
            strides: space.to_slots(&layout.strides(), 0),
            offset: ranges.map(|range| range.start),
            listing: OnceLock::new(),
            pretended_absent: OnceLock::new(),
            sharing: Sharing::default(),
            memory_stamp: fastrand::u64(..),
            space,
            uncropped,
            reference,
            guesses,
            warnings: channel.and_then(|channel| channel.warning).into_iter().collect(),
            layout,
            selected_from,
            backing,
        })
    }

    /// Puts the axes of an uncropped volume in other slots.
    pub(crate) fn use_slots(&mut self, space: Space) {
        self.chunk = space.to_slots(&self.layout.chunks, 1);
        self.strides = space.to_slots(&self.layout.strides(), 0);
        self.uncropped = space.clone();
        self.space = space;
    }

    /// What selects this volume again.
    pub fn selection(&self) -> &Selection {
        &self.selected_from.1
    }

    /// The image that this is a part of, unless it is a bare array that is lent or in memory.
    pub fn image(&self) -> Option<&Image> {
        match &self.backing {
            Backing::Stored(image) => Some(image),
            Backing::Memory { .. } | Backing::Lent { .. } => None,
        }
    }

    /// The same, if a path leads to it, so that it can be listed, stamped and opened again.
    pub fn image_at_path(&self) -> Option<&Image> {
        self.image().filter(|image| !image.node.is_lent())
    }

    /// Whether all its voxels are in memory.
    pub fn is_in_memory(&self) -> bool {
        matches!(self.backing, Backing::Memory { .. })
    }

    /// What to call the volume in a message.
    pub fn name(&self) -> String {
        self.image().map_or_else(|| "the array".to_owned(), |image| image.root().to_string())
    }

    /// What an image made of these voxels is.
    pub fn kind(&self) -> ImageKind {
        let channels = self.image().map_or(&[][..], |image| &image.channels);
        let count = self.space.frames()[1] as usize;
        let channels = channels.iter().skip(self.offset[1] as usize).take(count).cloned().collect();
        let described = self.image().and_then(|image| image.multiscale.as_ref()?.document.ome().get("image-label"));
        let notes = ["colors", "properties"].map(|name| Some((name.to_owned(), described?.get(name)?.clone())));
        let label_notes = notes.into_iter().flatten().collect();
        let is_labels = self.image().is_some_and(Image::is_labels);
        ImageKind { is_labels, label_notes, channels, ..ImageKind::default() }
    }

    /// A checksum of all the metadata that decides what is read, or that an output inherits, whatever the selection.
    pub fn metadata_checksum(&self) -> u64 {
        segtools_base::encoding::checksum(self.metadata().to_string().as_bytes())
    }

    fn metadata(&self) -> Value {
        let Some(image) = self.image() else { return json!(self.layout) };
        json!({
            "array": image.node.to_string(),
            "layout": self.layout,
            "description": image.description,
            "axes": self.selected_from.0,
            "reference": image.geometry.reference,
            "channels": image.channels,
            "is_labels": image.is_labels(),
            "label_notes": self.kind().label_notes,
        })
    }

    /// The voxels' type.
    pub fn dtype(&self) -> DataType {
        self.layout.dtype
    }

    /// The channel with an index or name. Its index counts from before cropping.
    ///
    /// # Errors
    /// If there is no such channel.
    pub fn find_channel(&self, wanted: &str) -> Result<Channel> {
        let names = self.image().map(Image::channel_names).unwrap_or_default();
        find_channel(wanted, self.uncropped.frames()[1], &names).map_err(|cause| cause.about(self.name()))
    }

    /// Whether reading spends most of its time waiting.
    pub fn is_slow(&self) -> bool {
        self.image().is_some_and(|image| image.array.is_slow())
    }

    /// The spatial shape of a chunk.
    pub fn chunk_shape(&self) -> Index {
        from_fn(|axis| self.chunk[axis + 2])
    }

    /// Whether the chunks are ones that somebody chose, and so worth handing on to an output.
    pub fn has_own_chunks(&self) -> bool {
        self.backing.array().is_some_and(Array::has_own_chunks)
    }

    /// The spatial shape of a shard.
    pub fn shard_shape(&self) -> Option<Index> {
        let shard = self.space.to_slots(self.layout.shards.as_ref()?, 1);
        Some(from_fn(|axis| shard[axis + 2]))
    }

    /// The number of time points and channels in a chunk.
    pub fn frames_in_chunk(&self) -> [u64; 2] {
        from_fn(|slot| self.chunk[slot].min(self.space.frames()[slot]).max(1))
    }

    /// Whether any box can be read without decoding more than it holds.
    pub(crate) fn is_read_in_pieces(&self) -> bool {
        match &self.backing {
            Backing::Stored(image) => image.array.is_plain() && self.layout.chunk_bytes() > LARGEST_WHOLE_PLAIN_CHUNK,
            Backing::Memory { .. } => true,
            Backing::Lent { array, .. } => !array.has_chunks(),
        }
    }

    /// The smallest box worth reading: a chunk, or a stretch of a row where chunks are read in pieces.
    pub fn read_unit(&self) -> Index {
        match self.is_read_in_pieces() {
            true => [1, 1, self.chunk[4].min(2048)],
            false => self.chunk_shape(),
        }
    }

    /// What is read at a time where any shape would do: a chunk, unless chunks are read in pieces.
    pub(crate) fn tile_shape(&self) -> Index {
        if self.is_read_in_pieces() { TILE_WITHOUT_CHUNKS } else { self.chunk_shape() }
    }

    /// Whether blocks of shape `block` each hold whole chunks, so that none is decoded twice.
    pub fn is_aligned(&self, block: Index) -> bool {
        let shape = self.space.shape();
        let chunk = self.chunk_shape();
        let fits = |axis: usize| {
            block[axis] >= shape[axis]
                || block[axis].is_multiple_of(chunk[axis]) && self.offset[axis + 2].is_multiple_of(chunk[axis])
        };
        self.is_read_in_pieces() || self.frames_in_chunk() == [1, 1] && (0..3).all(fits)
    }

    /// The memory that a thread takes to decode chunks.
    pub fn decode_memory(&self) -> u64 {
        match self.backing.array() {
            None => 0,
            Some(_) if self.is_read_in_pieces() => 2 * PIECE_BYTES.min(self.layout.chunk_bytes()),
            Some(array) => array.decode_memory(),
        }
    }

    /// The memory that a thread takes to read blocks of shape `block` through [`Self::layers`].
    pub fn layer_memory(&self, block: Index) -> u64 {
        let shape = self.space.shape();
        let size = self.dtype().size() as u64;
        let [depth, height, width] = from_fn(|axis| block[axis].min(shape[axis]));
        let in_one_column = (1..3).all(|axis| {
            let chunk = self.chunk[axis + 2];
            let offset = self.offset[axis + 2];
            offset % chunk + shape[axis] <= chunk
                || chunk.is_multiple_of(block[axis]) && offset.is_multiple_of(block[axis])
        });
        let layer_depth = self.layer_depth(height, width).min(depth);
        let is_in_one_buffer = self.is_in_memory() || !self.is_read_in_pieces() && layer_depth <= self.chunk[2];
        let is_borrowed = in_one_column && self.strides[4] as u64 == size && is_in_one_buffer;
        self.decode_memory() + if is_borrowed { 0 } else { layer_depth * height * width * size }
    }

    fn layer_depth(&self, height: u64, width: u64) -> u64 {
        let plane_bytes = (height * width * self.dtype().size() as u64).max(1);
        if self.is_read_in_pieces() {
            return (PIECE_BYTES / plane_bytes).max(1);
        }
        // A layer has a chunk for every lane, if those are small.
        let for_lanes = (self.sharing.lanes + 1).div_ceil(self.chunks_in([1, height, width]).max(1));
        self.chunk[2] * for_lanes.min(2 * PIECE_BYTES / (plane_bytes * self.chunk[2])).max(1)
    }

    /// Cuts a region along z into pieces of whole chunks, which take less memory to read than the whole.
    pub fn layers(&self, region: &Region) -> impl Iterator<Item = Region> + use<> {
        let [_, height, width] = region.shape();
        let shift = self.offset[2];
        let region = *region;
        let moved = region.with(0, region.start[0] + shift, region.end[0] + shift);
        let layers = moved.tiles([self.layer_depth(height, width), u64::MAX, u64::MAX]);
        layers.map(move |layer| region.with(0, layer.start[0] - shift, layer.end[0] - shift))
    }

    /// A region in the coordinates of the whole array.
    pub(crate) fn uncrop(&self, region: &Region) -> Region {
        Region {
            frame: from_fn(|slot| region.frame[slot] + self.offset[slot]),
            start: from_fn(|axis| region.start[axis] + self.offset[axis + 2]),
            end: from_fn(|axis| region.end[axis] + self.offset[axis + 2]),
        }
    }
}
