//! Reading boxes of voxels from a selected part of an image.

use crate::array::{Array, ChunkBuffers, Format, Layout};
use crate::cache::{ChunkCache, Decoded};
use crate::image::{Image, name_axes};
use crate::listing::Listing;
use crate::selection::{Selection, find_channel};
use crate::write::metadata::ImageKind;
use segtools_base::{Result, ensure};
use segtools_grid::{Axis, DataType, Index, Region, Space, Voxels, copy_strided, with_size};
use std::array::from_fn;
use std::sync::{Arc, OnceLock};

/// Uncompressed chunks larger than this are read in pieces, by byte range.
pub(crate) const LARGEST_WHOLE_PLAIN_CHUNK: u64 = 16 << 20;
/// About how much is read at a time from such a chunk.
pub(crate) const PIECE_BYTES: u64 = 4 << 20;

pub(crate) enum Backing<'a> {
    Stored(Box<Image>),
    Memory(&'a [u8]),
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
    /// The axes as they are stored, and what was asked of them.
    pub(crate) selected_from: (Vec<Axis>, Selection),
    pub(crate) backing: Backing<'a>,
    pub(crate) listing: OnceLock<Listing>,
    chunk: [u64; 5],
    strides: [usize; 5],
    cache: ChunkCache,
}

/// One thread's buffers for reading one volume.
#[derive(Default)]
pub struct ReadBuffers {
    chunks: ChunkBuffers,
    decoded: Vec<u8>,
    shared: Decoded,
    assembled: Vec<u8>,
}

/// Where the voxels of a chunk are, once fetched.
enum Fetched {
    Absent,
    InBuffer,
    Shared,
}

impl Volume<'static> {
    /// Selects a part of an image.
    ///
    /// # Errors
    /// If the image is no 2D or 3D volume, or the selection does not suit it.
    pub fn new(image: Image, selection: &Selection) -> Result<Self> {
        let (root, names) = (image.root().clone(), image.channel_names());
        let (axes, layout) = (image.axes.clone(), image.array.layout().clone());
        Volume::select(Backing::Stored(Box::new(image)), layout, axes, &names, selection)
            .map_err(|cause| cause.about(root))
    }
}

impl<'a> Volume<'a> {
    /// Selects a part of an array in memory, whose `bytes` are in C order.
    ///
    /// # Errors
    /// If the array is no 2D or 3D volume, or the selection does not suit it.
    pub fn in_memory(bytes: &'a [u8], dtype: DataType, shape: &[u64], selection: &Selection) -> Result<Self> {
        ensure!(selection.level == 0, Usage, "an array in memory has no level {}", selection.level);
        let layout = Layout {
            format: Format::Memory,
            shape: shape.to_vec(),
            chunks: shape.iter().map(|&len| len.max(1)).collect(),
            shards: None,
            dtype,
            fill: 0,
            codecs: Vec::new(),
            order: (0..shape.len()).collect(),
        };
        Self::select(Backing::Memory(bytes), layout, name_axes(shape, |_| (None, None)), &[], selection)
    }

    fn select(
        backing: Backing<'a>,
        layout: Layout,
        mut axes: Vec<Axis>,
        channels: &[String],
        selection: &Selection,
    ) -> Result<Self> {
        let selected_from = (axes.clone(), selection.clone());
        selection.correct(&mut axes)?;
        let uncropped = Space::try_from(axes)?;
        for (_, axis) in uncropped.spatial() {
            let is_usable = axis.scale > 0.0 && axis.scale.is_finite() && axis.origin.is_finite();
            ensure!(is_usable, Input, "the voxel size along {} is {}; pass --voxel-size", axis.name, axis.scale);
        }
        let ranges = selection.ranges(&uncropped, channels)?;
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
            cache: ChunkCache::default(),
            space,
            uncropped,
            layout,
            selected_from,
            backing,
        })
    }

    /// Puts the axes of an uncropped volume in other slots.
    pub(crate) fn use_slots(&mut self, space: Space) {
        (self.chunk, self.strides) =
            (space.to_slots(&self.layout.chunks, 1), space.to_slots(&self.layout.strides(), 0));
        (self.uncropped, self.space) = (space.clone(), space);
    }

    /// The image that this is a part of, unless it is in memory.
    pub fn image(&self) -> Option<&Image> {
        match &self.backing {
            Backing::Stored(image) => Some(image),
            Backing::Memory(_) => None,
        }
    }

    /// What to call the volume in a message.
    pub fn name(&self) -> String {
        self.image().map_or_else(|| "the array".to_owned(), |image| image.root().to_string())
    }

    /// What an image made of these voxels is.
    pub fn kind(&self) -> ImageKind {
        let (channels, count) =
            (self.image().map_or(&[][..], |image| &image.channels), self.space.frames()[1] as usize);
        let channels = channels.iter().skip(self.offset[1] as usize).take(count).cloned().collect();
        let described = self.image().and_then(|image| image.multiscale.as_ref()?.document.ome().get("image-label"));
        let notes = ["colors", "properties"].map(|name| Some((name.to_owned(), described?.get(name)?.clone())));
        let label_notes = notes.into_iter().flatten().collect();
        ImageKind { is_labels: self.image().is_some_and(Image::is_labels), has_source: false, label_notes, channels }
    }

    /// The voxels' type.
    pub fn dtype(&self) -> DataType {
        self.layout.dtype
    }

    /// The index, before cropping, of the channel with an index or name.
    ///
    /// # Errors
    /// If there is no such channel.
    pub fn find_channel(&self, wanted: &str) -> Result<u64> {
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
        !matches!(self.layout.format, Format::Memory | Format::Tiff)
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
        self.image().is_none_or(|image| image.array.is_plain() && self.layout.chunk_bytes() > LARGEST_WHOLE_PLAIN_CHUNK)
    }

    /// The smallest box worth reading: a chunk, or a stretch of a row where chunks are read in pieces.
    pub fn read_unit(&self) -> Index {
        match self.is_read_in_pieces() {
            true => [1, 1, self.chunk[4].min(2048)],
            false => self.chunk_shape(),
        }
    }

    /// Whether blocks of shape `block` each hold whole chunks, so that none is decoded twice.
    pub fn is_aligned(&self, block: Index) -> bool {
        let (shape, chunk) = (self.space.shape(), self.chunk_shape());
        let fits = |axis: usize| {
            block[axis] >= shape[axis]
                || block[axis].is_multiple_of(chunk[axis]) && self.offset[axis + 2].is_multiple_of(chunk[axis])
        };
        self.is_read_in_pieces() || self.frames_in_chunk() == [1, 1] && (0..3).all(fits)
    }

    /// The memory that a thread takes to decode chunks.
    pub fn decode_memory(&self) -> u64 {
        match self.image() {
            None => 0,
            Some(_) if self.is_read_in_pieces() => 2 * PIECE_BYTES,
            Some(image) => image.array.decode_memory(),
        }
    }

    /// The memory that a thread takes to read blocks of shape `block` through [`Self::layers`].
    pub fn layer_memory(&self, block: Index) -> u64 {
        let (shape, size) = (self.space.shape(), self.dtype().size() as u64);
        let [depth, height, width] = from_fn(|axis| block[axis].min(shape[axis]));
        let in_one_column = (1..3).all(|axis| {
            let (chunk, offset) = (self.chunk[axis + 2], self.offset[axis + 2]);
            offset % chunk + shape[axis] <= chunk
                || chunk.is_multiple_of(block[axis]) && offset.is_multiple_of(block[axis])
        });
        let is_borrowed =
            in_one_column && self.strides[4] as u64 == size && (self.image().is_none() || !self.is_read_in_pieces());
        let layer = self.layer_depth(height * width).min(depth) * height * width * size;
        self.decode_memory() + if is_borrowed { 0 } else { layer }
    }

    /// Lets the threads share about `bytes` of decoded chunks that several blocks need. Returns how much that takes.
    pub fn share_chunks(&mut self, bytes: u64) -> u64 {
        if self.is_read_in_pieces() {
            return 0;
        }
        let (chunk_bytes, lens) = (self.layout.chunk_bytes(), self.uncropped.lens());
        let all_chunks = lens.iter().zip(&self.layout.chunks).map(|(len, chunk)| len.div_ceil(*chunk)).product::<u64>();
        // The bookkeeping of a tiny chunk outweighs it.
        let capacity = (bytes / (chunk_bytes + 256)).min(all_chunks).max(1);
        self.cache.capacity = capacity as usize;
        capacity * (chunk_bytes + 256)
    }

    fn layer_depth(&self, plane_voxels: u64) -> u64 {
        match self.is_read_in_pieces() {
            true => (PIECE_BYTES / (plane_voxels * self.dtype().size() as u64).max(1)).max(1),
            false => self.chunk[2],
        }
    }

    /// Cuts a region along z into pieces one chunk deep, which take less memory to read than the whole.
    pub fn layers(&self, region: &Region) -> impl Iterator<Item = Region> + use<> {
        let [_, height, width] = region.shape();
        let (shift, region) = (self.offset[2], *region);
        let moved = region.with(0, region.start[0] + shift, region.end[0] + shift);
        let layers = moved.tiles([self.layer_depth(height * width), u64::MAX, u64::MAX]);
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

    /// Reads a region that is not empty. One that lies in a single chunk is not copied.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read<'b>(&'b self, region: &Region, buffers: &'b mut ReadBuffers) -> Result<Voxels<'b>> {
        self.read_counting(region, true, buffers)
    }

    /// Reads a region that may be read again, so that its chunks are worth keeping.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read_shared<'b>(&'b self, region: &Region, buffers: &'b mut ReadBuffers) -> Result<Voxels<'b>> {
        self.read_counting(region, false, buffers)
    }

    fn read_counting<'b>(
        &'b self,
        region: &Region,
        is_only_read: bool,
        buffers: &'b mut ReadBuffers,
    ) -> Result<Voxels<'b>> {
        let (region, dtype, dims) = (self.uncrop(region), self.dtype(), region.dims());
        let (size, strides) = (dtype.size(), [self.strides[2], self.strides[3], self.strides[4]]);
        let mut assembled = std::mem::take(&mut buffers.assembled);
        for piece in region.tiles(self.chunk_shape()) {
            let corner = [piece.frame[0], piece.frame[1], piece.start[0], piece.start[1], piece.start[2]];
            let position: [u64; 5] = from_fn(|slot| corner[slot] / self.chunk[slot]);
            let first: usize = (0..5).map(|slot| (corner[slot] % self.chunk[slot]) as usize * self.strides[slot]).sum();
            let fetched = match &self.backing {
                Backing::Memory(_) => Fetched::InBuffer,
                Backing::Stored(image) if self.is_read_in_pieces() => {
                    assembled.resize(region.voxels() as usize * size, 0);
                    self.read_by_range(&*image.array, position, first, &piece, &region, buffers, &mut assembled)?;
                    continue;
                }
                Backing::Stored(image) => self.fetch(&*image.array, position, &piece, is_only_read, buffers)?,
            };
            if piece == region && strides[2] == size && !matches!(fetched, Fetched::Absent) {
                buffers.assembled = assembled;
                let bytes = &self.bytes(&fetched, buffers)[first..];
                return Ok(Voxels { bytes, dtype, dims, strides: [strides[0], strides[1]] });
            }
            assembled.resize(region.voxels() as usize * size, 0);
            match fetched {
                Fetched::Absent => self.fill(&piece, &region, &mut assembled),
                _ => {
                    let source = &self.bytes(&fetched, buffers)[first..];
                    copy_strided(source, strides, piece.dims(), size, &mut assembled, dims, piece.offset_in(&region));
                }
            }
        }
        buffers.assembled = assembled;
        Ok(Voxels::packed(&buffers.assembled, dtype, dims))
    }

    fn bytes<'b>(&'b self, fetched: &Fetched, buffers: &'b ReadBuffers) -> &'b [u8] {
        match (&self.backing, fetched, &buffers.shared) {
            (Backing::Memory(bytes), ..) => bytes,
            (_, Fetched::Shared, Some(shared)) => shared,
            _ => &buffers.decoded,
        }
    }

    fn array_position(&self, [t, c, z, y, x]: [u64; 5]) -> Vec<u64> {
        self.space.to_axes([t, c], [z, y, x])
    }

    fn fetch(
        &self,
        array: &dyn Array,
        position: [u64; 5],
        piece: &Region,
        is_only_read: bool,
        buffers: &mut ReadBuffers,
    ) -> Result<Fetched> {
        if self.is_known_absent(&piece.frame, &piece.start) {
            return Ok(Fetched::Absent);
        }
        let ([times, channels], [depth, height, width]) = (self.space.frames(), self.space.shape());
        let selected = |(slot, len): (usize, u64)| {
            let start = position[slot] * self.chunk[slot];
            (start + self.chunk[slot]).min(self.offset[slot] + len) - start.max(self.offset[slot])
        };
        let wanted: u64 = [times, channels, depth, height, width].into_iter().enumerate().map(selected).product();
        let reading = if is_only_read { piece.voxels() } else { 0 };
        buffers.shared = None;
        if reading == wanted {
            let present = array.decode(&self.array_position(position), &mut buffers.chunks, &mut buffers.decoded)?;
            return Ok(if present { Fetched::InBuffer } else { Fetched::Absent });
        }
        buffers.shared = self.cache.get(position, reading, wanted, || {
            let present = array.decode(&self.array_position(position), &mut buffers.chunks, &mut buffers.decoded)?;
            Ok(present.then(|| Arc::new(std::mem::take(&mut buffers.decoded))))
        })?;
        Ok(if buffers.shared.is_some() { Fetched::Shared } else { Fetched::Absent })
    }

    /// Copies a piece of an uncompressed chunk, whose first voxel is at byte `first`, halving it until reads are small.
    #[allow(clippy::too_many_arguments)]
    fn read_by_range(
        &self,
        array: &dyn Array,
        position: [u64; 5],
        first: usize,
        piece: &Region,
        region: &Region,
        buffers: &mut ReadBuffers,
        target: &mut [u8],
    ) -> Result<()> {
        let (size, dims, strides) =
            (self.dtype().size(), piece.dims(), [self.strides[2], self.strides[3], self.strides[4]]);
        let reach: [usize; 3] = from_fn(|axis| (dims[axis] - 1) * strides[axis]);
        let len = (reach.iter().sum::<usize>() + size) as u64;
        // Reading across gaps beats more requests, up to a point.
        if len > PIECE_BYTES || len > (4 * piece.voxels() * size as u64).max(16 << 10) {
            let axis = (0..3).filter(|&axis| dims[axis] > 1).max_by_key(|&axis| strides[axis]).unwrap_or(0);
            let (start, half) = (piece.start[axis], dims[axis] / 2);
            let middle = start + half as u64;
            self.read_by_range(array, position, first, &piece.with(axis, start, middle), region, buffers, target)?;
            let rest = piece.with(axis, middle, piece.end[axis]);
            return self.read_by_range(array, position, first + half * strides[axis], &rest, region, buffers, target);
        }
        let bytes = first as u64..first as u64 + len;
        match array.read_plain(&self.array_position(position), bytes, &mut buffers.chunks, &mut buffers.decoded)? {
            true => copy_strided(&buffers.decoded, strides, dims, size, target, region.dims(), piece.offset_in(region)),
            false => self.fill(piece, region, target),
        }
        Ok(())
    }

    fn fill(&self, piece: &Region, region: &Region, target: &mut [u8]) {
        let ([_, height, width], [depth, rows, columns], [z0, y0, x0]) =
            (region.dims(), piece.dims(), piece.offset_in(region));
        with_size!(self.dtype().size(), N => {
            let fill: [u8; N] = from_fn(|byte| self.layout.fill.to_le_bytes()[byte]);
            for (z, y) in (z0..z0 + depth).flat_map(|z| (y0..y0 + rows).map(move |y| (z, y))) {
                target.as_chunks_mut().0[(z * height + y) * width + x0..][..columns].fill(fill);
            }
        })
    }
}
