//! Reading boxes of voxels from a volume's chunks.

mod fetch;
mod visits;

use crate::array::{Array, ChunkBuffers, Layout, LentArray};
use crate::cache::BOOKKEEPING_BYTES;
use crate::rechunk::TiledChunk;
use crate::sharing::Shared;
use crate::volume::{Backing, PIECE_BYTES, Volume};
use fetch::Fetched;
use segtools_base::Result;
use segtools_base::encoding::{damaged, mix};
use segtools_grid::{Index, Region, Voxels, copy_strided, with_size};
use std::array::from_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use visits::Visits;

pub(crate) use fetch::{Kept, KeptKey};

/// One thread's buffers for reading one volume.
#[derive(Default)]
pub struct ReadBuffers {
    shared: Option<Arc<Shared>>,
    /// The shape of the largest box so far.
    boxes: Index,
    own: PieceBuffers,
}

/// The buffers of a thread or of a lane.
#[derive(Default)]
pub(crate) struct PieceBuffers {
    chunks: ChunkBuffers,
    decoded: Vec<u8>,
    /// The last chunk, if that is shared.
    kept: Option<Arc<Vec<u8>>>,
    tile: Vec<u8>,
    assembled: Vec<u8>,
}

/// The part of a box that lies in one chunk, in the coordinates of the whole array.
#[derive(Clone, Copy)]
struct Piece {
    region: Region,
    /// The chunk's position in time, channel, z, y and x.
    chunk: [u64; 5],
    /// Where the piece's first voxel lies in the decoded chunk.
    first_byte: usize,
}

/// A box that pieces are copied into, from any thread.
struct Assembly<'a> {
    region: Region,
    bytes: Mutex<&'a mut [u8]>,
}

impl<'a> Assembly<'a> {
    fn new(region: Region, voxel_bytes: usize, bytes: &'a mut Vec<u8>) -> Self {
        bytes.resize(region.voxels() as usize * voxel_bytes, 0);
        Self { region, bytes: Mutex::new(bytes) }
    }

    fn bytes(&self) -> MutexGuard<'_, &'a mut [u8]> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A read that is under way.
#[derive(Clone, Copy)]
struct Reader<'a> {
    volume: &'a Volume<'a>,
    shared: &'a Shared,
    visits: Visits,
    /// The shape of the boxes that are read.
    boxes: Index,
}

impl Volume<'_> {
    /// Reads a region that is not empty. One that lies in a single chunk is not copied.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read<'b>(&'b self, region: &Region, buffers: &'b mut ReadBuffers) -> Result<Voxels<'b>> {
        self.read_padded(region, region.shape(), [0; 3], buffers)
    }

    /// Reads one of the regions that are each a `cell` of a grid with a `halo` around it, or a layer of one.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read_padded<'b>(
        &'b self,
        region: &Region,
        cell: Index,
        halo: Index,
        buffers: &'b mut ReadBuffers,
    ) -> Result<Voxels<'b>> {
        let visits = if halo == [0; 3] { Visits::Once } else { Visits::Padded { cell, halo } };
        let (reader, own) = self.reader(visits, from_fn(|axis| cell[axis] + 2 * halo[axis]), buffers);
        reader.read(region, own)
    }

    /// Reads the `count` parts of a box of some shape, and visits each with its number, from any thread and in any
    /// order. Each must lie in one chunk. Other boxes may read the same voxels again.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub(crate) fn read_parts(
        &self,
        shape: Index,
        count: usize,
        part: impl Fn(usize) -> Region + Sync,
        buffers: &mut ReadBuffers,
        visit: impl Fn(usize, Voxels) + Sync,
    ) -> Result<()> {
        let (reader, own) = self.reader(Visits::Unknown, shape, buffers);
        reader.for_each(count, part(0).start, own, |number, buffers| {
            visit(number, reader.read(&part(number), buffers)?);
            Ok(())
        })
    }

    /// Reads every voxel once, and visits them in boxes, from any thread and in any order.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read_all(&self, visit: impl Fn(&Region, Voxels) + Sync) -> Result<()> {
        let grid = self.space.grid(self.tile_shape());
        let mut buffers = ReadBuffers::default();
        let (reader, own) = self.reader(Visits::Once, grid.cell, &mut buffers);
        reader.for_each(grid.count() as usize, [0; 3], own, |number, buffers| {
            let region = grid.region(number as u64);
            visit(&region, reader.read(&region, buffers)?);
            Ok(())
        })
    }

    fn reader<'b>(
        &'b self,
        visits: Visits,
        shape: Index,
        ReadBuffers { shared, boxes, own }: &'b mut ReadBuffers,
    ) -> (Reader<'b>, &'b mut PieceBuffers) {
        *boxes = from_fn(|axis| boxes[axis].max(shape[axis].min(self.space.shape()[axis])).max(1));
        let shared = shared.get_or_insert_with(|| self.sharing.join());
        (Reader { volume: self, shared, visits, boxes: *boxes }, own)
    }

    fn spatial_strides(&self) -> [usize; 3] {
        from_fn(|axis| self.strides[axis + 2])
    }

    fn piece(&self, region: Region) -> Piece {
        let [t, c] = region.frame;
        let [z, y, x] = region.start;
        let corner = [t, c, z, y, x];
        let first_byte = (0..5).map(|slot| (corner[slot] % self.chunk[slot]) as usize * self.strides[slot]).sum();
        Piece { region, chunk: from_fn(|slot| corner[slot] / self.chunk[slot]), first_byte }
    }

    fn array_position(&self, [t, c, z, y, x]: [u64; 5]) -> Vec<u64> {
        self.space.to_axes([t, c], [z, y, x])
    }
}

impl<'a> Reader<'a> {
    fn read(self, region: &Region, buffers: &'a mut PieceBuffers) -> Result<Voxels<'a>> {
        let volume = self.volume;
        let dtype = volume.dtype();
        let region = volume.uncrop(region);
        let chunk_shape = volume.chunk_shape();
        let chunks = region.cells(chunk_shape);
        if chunks.voxels() == 1 {
            return self.read_piece(volume.piece(region), buffers);
        }
        let mut assembled = std::mem::take(&mut buffers.assembled);
        let assembly = Assembly::new(region, dtype.size(), &mut assembled);
        self.for_each(chunks.voxels() as usize, region.start, buffers, |number, buffers| {
            let chunk = Region::cell(region.frame, chunks.position(number as u64), chunk_shape);
            let piece = volume.piece(chunk.intersect(&region));
            self.assemble(piece, self.fetch(piece, buffers)?, buffers, &assembly)
        })?;
        buffers.assembled = assembled;
        Ok(Voxels::packed(&buffers.assembled, dtype, region.dims()))
    }

    /// Reads a box that lies in one chunk.
    fn read_piece(self, piece: Piece, buffers: &'a mut PieceBuffers) -> Result<Voxels<'a>> {
        let dtype = self.volume.dtype();
        let dims = piece.region.dims();
        let fetched = self.fetch(piece, buffers)?;
        let [plane_stride, row_stride, voxel_stride] = self.volume.spatial_strides();
        let target: fn(&mut PieceBuffers) -> &mut Vec<u8> = match fetched {
            Fetched::Whole if voxel_stride == dtype.size() => {
                let bytes = &self.whole_chunk(buffers)[piece.first_byte..];
                return Ok(Voxels { bytes, dtype, dims, strides: [plane_stride, row_stride] });
            }
            // No memory may be planned for a copy, but the buffer for the decoded chunk is free.
            Fetched::Absent | Fetched::Tiled(_) => |buffers| &mut buffers.decoded,
            Fetched::Whole | Fetched::Plain(_) | Fetched::Lent(_) => |buffers| &mut buffers.assembled,
        };
        let mut bytes = std::mem::take(target(buffers));
        self.assemble(piece, fetched, buffers, &Assembly::new(piece.region, dtype.size(), &mut bytes))?;
        let target = target(buffers);
        *target = bytes;
        Ok(Voxels::packed(target, dtype, dims))
    }

    /// Visits the numbers of the `count` parts of the box at `corner`.
    fn for_each(
        &self,
        count: usize,
        corner: Index,
        buffers: &mut PieceBuffers,
        visit: impl Fn(usize, &mut PieceBuffers) -> Result<()> + Sync,
    ) -> Result<()> {
        // Boxes that share their chunks begin with different ones, or all threads would wait while one decodes.
        let first = mix(corner) as usize % count.max(1);
        self.shared.lanes.for_each(count, buffers, |step, buffers| visit((first + step) % count, buffers))
    }

    /// The chunk that has just been fetched whole.
    fn whole_chunk<'b>(&self, buffers: &'b PieceBuffers) -> &'b [u8]
    where
        'a: 'b,
    {
        match (&self.volume.backing, &buffers.kept) {
            (Backing::Memory { bytes, .. }, _) => bytes,
            (_, Some(kept)) => kept,
            (_, None) => &buffers.decoded,
        }
    }

    fn assemble(&self, piece: Piece, fetched: Fetched, buffers: &mut PieceBuffers, assembly: &Assembly) -> Result<()> {
        match fetched {
            Fetched::Absent => self.fill(&piece.region, assembly),
            Fetched::Whole => {
                let source = &self.whole_chunk(buffers)[piece.first_byte..];
                self.copy(source, self.volume.spatial_strides(), &piece.region, assembly);
            }
            Fetched::Tiled(chunk) => self.read_tiles(&chunk, piece, buffers, assembly)?,
            Fetched::Plain(array) => self.read_by_range(array, piece, buffers, assembly)?,
            Fetched::Lent(array) => self.read_from_lender(array, &piece.region, buffers, assembly)?,
        }
        Ok(())
    }

    /// Copies a piece of a chunk that has been rechunked.
    fn read_tiles(
        &self,
        chunk: &TiledChunk,
        piece: Piece,
        buffers: &mut PieceBuffers,
        assembly: &Assembly,
    ) -> Result<()> {
        let tiling = self.shared.rechunker.tiling.get().ok_or_else(damaged)?;
        let PieceBuffers { chunks: ChunkBuffers { encoded, .. }, tile, .. } = buffers;
        for part in tiling.parts(piece.region) {
            let copy =
                |tile: &[u8]| self.copy(&tile[part.first_byte..], tiling.spatial_strides(), &part.region, assembly);
            if !tiling.is_shared {
                chunk.read(tiling, part.tile, encoded, tile)?;
                copy(tile);
                continue;
            }
            let key = KeptKey { chunk: self.chunk_number(piece), tile: Some(part.tile) };
            let read = || chunk.read(tiling, part.tile, encoded, tile).map(|()| Kept::Voxels(Arc::new(tile.clone())));
            let weight = |_: &Kept| tiling.tile_bytes() + BOOKKEEPING_BYTES as usize;
            let Kept::Voxels(kept) = self.shared.cache.get(key, 0, u64::MAX, read, weight)? else {
                return Err(damaged());
            };
            copy(&kept);
        }
        Ok(())
    }

    /// Copies a piece of an uncompressed chunk, halving it until reads are small.
    fn read_by_range(
        &self,
        array: &dyn Array,
        piece: Piece,
        buffers: &mut PieceBuffers,
        assembly: &Assembly,
    ) -> Result<()> {
        let volume = self.volume;
        let size = volume.dtype().size();
        let dims = piece.region.dims();
        let strides = volume.spatial_strides();
        let last_byte: usize = (0..3).map(|axis| (dims[axis] - 1) * strides[axis]).sum();
        let len = (last_byte + size) as u64;
        // Reading across gaps beats more requests, up to a point.
        if len > PIECE_BYTES || len > (4 * piece.region.voxels() * size as u64).max(16 << 10) {
            return self
                .halves(&piece.region)
                .into_iter()
                .try_for_each(|half| self.read_by_range(array, volume.piece(half), buffers, assembly));
        }
        let bytes = piece.first_byte as u64..piece.first_byte as u64 + len;
        match array.read_plain(&volume.array_position(piece.chunk), bytes, &mut buffers.chunks, &mut buffers.decoded)? {
            true => self.copy(&buffers.decoded, strides, &piece.region, assembly),
            false => {
                volume.check_absence(&piece.region, &buffers.chunks)?;
                self.fill(&piece.region, assembly);
            }
        }
        Ok(())
    }

    /// Copies a box of a lent array that has no chunks, halving it until reads are small.
    fn read_from_lender(
        &self,
        array: &LentArray,
        region: &Region,
        buffers: &mut PieceBuffers,
        assembly: &Assembly,
    ) -> Result<()> {
        let space = &self.volume.space;
        let size = self.volume.dtype().size();
        if region.voxels() * size as u64 > PIECE_BYTES {
            let halves = self.halves(region);
            return halves.iter().try_for_each(|half| self.read_from_lender(array, half, buffers, assembly));
        }
        let starts = space.to_axes(region.frame, region.start);
        let lens = space.to_axes([1, 1], region.shape());
        let ranges = Vec::from_iter(starts.iter().zip(&lens).map(|(&start, len)| start..start + len));
        array.read_box(&ranges, &mut buffers.decoded)?;
        let [_, _, strides @ ..] = space.to_slots(&Layout::in_memory(lens, self.volume.dtype()).strides(), 0);
        self.copy(&buffers.decoded, strides, region, assembly);
        Ok(())
    }

    /// Cuts a box across the axis along which its voxels lie furthest apart.
    fn halves(&self, region: &Region) -> [Region; 2] {
        let dims = region.dims();
        let strides = self.volume.spatial_strides();
        let axis = (0..3).filter(|&axis| dims[axis] > 1).max_by_key(|&axis| strides[axis]).unwrap_or(0);
        let Region { start, end, .. } = *region;
        let middle = start[axis].midpoint(end[axis]);
        [region.with(axis, start[axis], middle), region.with(axis, middle, end[axis])]
    }

    fn copy(&self, source: &[u8], strides: [usize; 3], part: &Region, assembly: &Assembly) {
        let size = self.volume.dtype().size();
        let region = &assembly.region;
        copy_strided(source, strides, part.dims(), size, &mut assembly.bytes(), region.dims(), part.offset_in(region));
    }

    fn fill(&self, part: &Region, assembly: &Assembly) {
        let [_, height, width] = assembly.region.dims();
        let [depth, rows, columns] = part.dims();
        let [z0, y0, x0] = part.offset_in(&assembly.region);
        let mut bytes = assembly.bytes();
        with_size!(self.volume.dtype().size(), N => {
            let fill: [u8; N] = from_fn(|byte| self.volume.layout.fill.to_le_bytes()[byte]);
            for z in z0..z0 + depth {
                for y in y0..y0 + rows {
                    bytes.as_chunks_mut().0[(z * height + y) * width + x0..][..columns].fill(fill);
                }
            }
        })
    }
}
