//! Reading boxes of voxels from a volume's chunks.

use crate::array::{Array, ChunkBuffers};
use crate::volume::{Backing, PIECE_BYTES, Volume};
use segtools_base::Result;
use segtools_grid::{Index, Region, Voxels, copy_strided, with_size};
use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

/// A decoded chunk, or `None` if it is absent.
pub(crate) type Decoded = Option<Arc<Vec<u8>>>;

/// One thread's buffers for reading one volume.
#[derive(Default)]
pub struct ReadBuffers {
    chunks: ChunkBuffers,
    decoded: Vec<u8>,
    shared: Decoded,
    assembled: Vec<u8>,
}

/// How often each voxel is read. A chunk that several boxes share is dropped after the last of them.
#[derive(Clone, Copy)]
enum Visits {
    Once,
    /// Once for each cell of a grid that has it within its halo.
    Padded {
        cell: Index,
        halo: Index,
    },
    Unknown,
}

impl Visits {
    /// How many voxels are read in all from a stretch of a spatial axis of length `len`.
    fn along(self, axis: usize, stretch: Range<u64>, len: u64) -> u64 {
        let Self::Padded { cell, halo } = self else { return stretch.end - stretch.start };
        let first = stretch.start.saturating_sub(halo[axis]) / cell[axis];
        let end = (stretch.end + halo[axis]).min(len).div_ceil(cell[axis]);
        let shared_with = |place: u64| {
            let start = (place * cell[axis]).saturating_sub(halo[axis]).max(stretch.start);
            let end = ((place + 1) * cell[axis] + halo[axis]).min(stretch.end);
            end.saturating_sub(start)
        };
        (first..end).map(shared_with).sum()
    }
}

/// Where the voxels of a chunk are, once fetched.
#[derive(PartialEq)]
enum Fetched {
    Absent,
    InBuffer,
    Shared,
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

/// A box that pieces are copied into.
struct Assembly<'a> {
    region: Region,
    bytes: &'a mut [u8],
}

impl Volume<'_> {
    /// Reads a region that is not empty. One that lies in a single chunk is not copied.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read<'b>(&'b self, region: &Region, buffers: &'b mut ReadBuffers) -> Result<Voxels<'b>> {
        self.read_counting(region, Visits::Once, buffers)
    }

    /// Reads a region that may be read again, so that its chunks are worth keeping.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read_shared<'b>(&'b self, region: &Region, buffers: &'b mut ReadBuffers) -> Result<Voxels<'b>> {
        self.read_counting(region, Visits::Unknown, buffers)
    }

    /// Reads one of the regions that are each a `cell` of a grid with a `halo` around it.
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
        self.read_counting(region, visits, buffers)
    }

    fn read_counting<'b>(
        &'b self,
        region: &Region,
        visits: Visits,
        buffers: &'b mut ReadBuffers,
    ) -> Result<Voxels<'b>> {
        let region = self.uncrop(region);
        let dtype = self.dtype();
        let len = region.voxels() as usize * dtype.size();
        let [plane_stride, row_stride, voxel_stride] = self.spatial_strides();
        let mut assembled = std::mem::take(&mut buffers.assembled);
        for piece in region.tiles(self.chunk_shape()).map(|part| self.piece(part)) {
            let fetched = match &self.backing {
                Backing::Memory { .. } => Fetched::InBuffer,
                Backing::Stored(image) if self.is_read_in_pieces() => {
                    assembled.resize(len, 0);
                    let mut assembly = Assembly { region, bytes: &mut assembled };
                    self.read_by_range(&*image.array, piece, buffers, &mut assembly)?;
                    continue;
                }
                Backing::Stored(image) => self.fetch(&*image.array, piece, visits, buffers)?,
            };
            if piece.region == region && voxel_stride == dtype.size() && fetched != Fetched::Absent {
                buffers.assembled = assembled;
                let bytes = &self.bytes(&fetched, buffers)[piece.first_byte..];
                return Ok(Voxels { bytes, dtype, dims: region.dims(), strides: [plane_stride, row_stride] });
            }
            assembled.resize(len, 0);
            let mut assembly = Assembly { region, bytes: &mut assembled };
            match fetched {
                Fetched::Absent => self.fill(&piece.region, &mut assembly),
                _ => self.copy(&self.bytes(&fetched, buffers)[piece.first_byte..], &piece.region, &mut assembly),
            }
        }
        buffers.assembled = assembled;
        Ok(Voxels::packed(&buffers.assembled, dtype, region.dims()))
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

    fn bytes<'b>(&'b self, fetched: &Fetched, buffers: &'b ReadBuffers) -> &'b [u8] {
        match (&self.backing, fetched, &buffers.shared) {
            (Backing::Memory { bytes, .. }, ..) => bytes,
            (_, Fetched::Shared, Some(shared)) => shared,
            _ => &buffers.decoded,
        }
    }

    fn array_position(&self, [t, c, z, y, x]: [u64; 5]) -> Vec<u64> {
        self.space.to_axes([t, c], [z, y, x])
    }

    /// How many voxels all boxes together read from a chunk.
    fn wanted_from(&self, chunk: [u64; 5], visits: Visits) -> u64 {
        let along = |slot: usize| {
            let len = self.space.slot(slot).map_or(1, |axis| axis.len);
            let crop = |index: u64| (index * self.chunk[slot]).saturating_sub(self.offset[slot]).min(len);
            let stretch = crop(chunk[slot])..crop(chunk[slot] + 1);
            if slot < 2 { stretch.end - stretch.start } else { visits.along(slot - 2, stretch, len) }
        };
        (0..5).map(along).fold(1, u64::saturating_mul)
    }

    fn fetch(&self, array: &dyn Array, piece: Piece, visits: Visits, buffers: &mut ReadBuffers) -> Result<Fetched> {
        if self.is_known_absent(&piece.region.frame, &piece.region.start) {
            return Ok(Fetched::Absent);
        }
        let position = self.array_position(piece.chunk);
        let wanted = self.wanted_from(piece.chunk, visits);
        let reading = if let Visits::Unknown = visits { 0 } else { piece.region.voxels() };
        buffers.shared = None;
        let decode = |chunks: &mut ChunkBuffers, into: &mut Vec<u8>| match array.decode(&position, chunks, into)? {
            true => Ok(true),
            false => self.check_absence(&piece.region, chunks).map(|()| false),
        };
        if reading == wanted {
            let is_present = decode(&mut buffers.chunks, &mut buffers.decoded)?;
            return Ok(if is_present { Fetched::InBuffer } else { Fetched::Absent });
        }
        let decode_for_all = || {
            let is_present = decode(&mut buffers.chunks, &mut buffers.decoded)?;
            Ok(is_present.then(|| Arc::new(std::mem::take(&mut buffers.decoded))))
        };
        buffers.shared = self.cache.get(piece.chunk, reading, wanted, decode_for_all, |_| 1)?;
        Ok(if buffers.shared.is_some() { Fetched::Shared } else { Fetched::Absent })
    }

    /// Copies a piece of an uncompressed chunk, halving it until reads are small.
    fn read_by_range(
        &self,
        array: &dyn Array,
        piece: Piece,
        buffers: &mut ReadBuffers,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let size = self.dtype().size();
        let dims = piece.region.dims();
        let strides = self.spatial_strides();
        let last_byte: usize = (0..3).map(|axis| (dims[axis] - 1) * strides[axis]).sum();
        let len = (last_byte + size) as u64;
        // Reading across gaps beats more requests, up to a point.
        if len > PIECE_BYTES || len > (4 * piece.region.voxels() * size as u64).max(16 << 10) {
            let axis = (0..3).filter(|&axis| dims[axis] > 1).max_by_key(|&axis| strides[axis]).unwrap_or(0);
            let Region { start, end, .. } = piece.region;
            let middle = start[axis].midpoint(end[axis]);
            let halves = [piece.region.with(axis, start[axis], middle), piece.region.with(axis, middle, end[axis])];
            return halves
                .into_iter()
                .try_for_each(|half| self.read_by_range(array, self.piece(half), buffers, assembly));
        }
        let bytes = piece.first_byte as u64..piece.first_byte as u64 + len;
        match array.read_plain(&self.array_position(piece.chunk), bytes, &mut buffers.chunks, &mut buffers.decoded)? {
            true => self.copy(&buffers.decoded, &piece.region, assembly),
            false => {
                self.check_absence(&piece.region, &buffers.chunks)?;
                self.fill(&piece.region, assembly);
            }
        }
        Ok(())
    }

    fn copy(&self, source: &[u8], part: &Region, Assembly { region, bytes }: &mut Assembly) {
        let strides = self.spatial_strides();
        copy_strided(source, strides, part.dims(), self.dtype().size(), bytes, region.dims(), part.offset_in(region));
    }

    fn fill(&self, part: &Region, Assembly { region, bytes }: &mut Assembly) {
        let [_, height, width] = region.dims();
        let [depth, rows, columns] = part.dims();
        let [z0, y0, x0] = part.offset_in(region);
        with_size!(self.dtype().size(), N => {
            let fill: [u8; N] = from_fn(|byte| self.layout.fill.to_le_bytes()[byte]);
            for z in z0..z0 + depth {
                for y in y0..y0 + rows {
                    bytes.as_chunks_mut().0[(z * height + y) * width + x0..][..columns].fill(fill);
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padded_cells_read_as_many_voxels_as_are_counted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [len, cell, halo] = [40, 12, 20].map(|most| random.u64(1..most));
            let start = random.u64(0..len);
            let stretch = start..random.u64(start + 1..=len);
            let readers = |index: u64| {
                let has_it = |first: &u64| (first.saturating_sub(halo)..first + cell + halo).contains(&index);
                (0..len).step_by(cell as usize).filter(has_it).count() as u64
            };
            let visits = Visits::Padded { cell: [cell; 3], halo: [halo; 3] };
            assert_eq!(visits.along(1, stretch.clone(), len), stretch.map(readers).sum::<u64>());
        }
    }
}
