//! Getting at a chunk's voxels: by decoding it, from another thread that has, or from its tiles.

use super::{Piece, PieceBuffers, Reader, Visits};
use crate::array::{Array, LentArray, ravel};
use crate::cache::BOOKKEEPING_BYTES;
use crate::rechunk::{TiledChunk, Tiling};
use crate::volume::Backing;
use segtools_base::Result;
use std::array::from_fn;
use std::sync::Arc;

/// A chunk that lies across so many boxes is rechunked sooner than others.
const MANY_BOXES: u64 = 4;
/// Reading all of a chunk's tiles is no quicker than decoding it from a local disk, so that is put off the longest.
const MOST_WHOLE_DECODES: u8 = 6;

/// Where the voxels of a chunk are, once fetched.
pub(super) enum Fetched<'a> {
    Absent,
    /// In the buffers, or in the array in memory.
    Whole,
    Tiled(TiledChunk),
    /// Still in its file, where it is not compressed.
    Plain(&'a dyn Array),
    /// Still with a lender, which gives any box.
    Lent(&'a LentArray),
}

/// What threads share of a chunk.
#[derive(Clone)]
pub(crate) enum Kept {
    Absent,
    Voxels(Arc<Vec<u8>>),
    Tiled(TiledChunk),
}

/// A chunk's number, and that of one of its tiles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct KeptKey {
    pub chunk: u64,
    pub tile: Option<u64>,
}

impl<'a> Reader<'a> {
    pub(super) fn fetch(&self, piece: Piece, buffers: &mut PieceBuffers) -> Result<Fetched<'a>> {
        let volume = self.volume;
        let Some(array) = volume.backing.array() else { return Ok(Fetched::Whole) };
        buffers.kept = None;
        if volume.is_known_absent(&piece.region.frame, &piece.region.start) {
            return Ok(Fetched::Absent);
        }
        if volume.is_read_in_pieces() {
            return Ok(match volume.backing {
                Backing::Lent { array, .. } => Fetched::Lent(array),
                Backing::Stored(_) | Backing::Memory { .. } => Fetched::Plain(array),
            });
        }
        let number = self.chunk_number(piece);
        if let Some(tiled) = self.shared.rechunker.find(number) {
            return Ok(Fetched::Tiled(tiled));
        }
        let wanted = volume.wanted_from(piece.chunk, self.visits);
        let reading = if let Visits::Unknown = self.visits { 0 } else { piece.region.voxels() };
        if reading == wanted {
            return self.decode(array, piece, buffers);
        }

        let decode_for_all = || {
            // Another thread may have rechunked it since this one looked.
            let tiled = self.shared.rechunker.find(number).map(Fetched::Tiled);
            Ok(match tiled.map_or_else(|| self.decode(array, piece, buffers), Ok)? {
                Fetched::Absent => Kept::Absent,
                Fetched::Tiled(tiled) => Kept::Tiled(tiled),
                Fetched::Whole | Fetched::Plain(_) | Fetched::Lent(_) => {
                    Kept::Voxels(Arc::new(std::mem::take(&mut buffers.decoded)))
                }
            })
        };
        let weight = |kept: &Kept| match kept {
            Kept::Voxels(_) => volume.kept_chunk_bytes() as usize,
            Kept::Absent | Kept::Tiled(_) => BOOKKEEPING_BYTES as usize,
        };
        let key = KeptKey { chunk: number, tile: None };
        Ok(match self.shared.cache.get(key, reading, wanted, decode_for_all, weight)? {
            Kept::Absent => Fetched::Absent,
            Kept::Tiled(tiled) => {
                // Its file must close once the rechunker is done with it.
                self.shared.cache.forget(key);
                Fetched::Tiled(tiled)
            }
            Kept::Voxels(voxels) => {
                buffers.kept = Some(voxels);
                Fetched::Whole
            }
        })
    }

    pub(super) fn chunk_number(&self, piece: Piece) -> u64 {
        let volume = self.volume;
        let len = |slot: usize| volume.uncropped.slot(slot).map_or(1, |axis| axis.len);
        let counts: [u64; 5] = from_fn(|slot| len(slot).div_ceil(volume.chunk[slot]));
        ravel(&piece.chunk, &counts)
    }

    /// Decodes a chunk into the buffers, and rechunks it if it would otherwise be decoded too often.
    fn decode(&self, array: &dyn Array, piece: Piece, buffers: &mut PieceBuffers) -> Result<Fetched<'a>> {
        let volume = self.volume;
        if !array.decode(&volume.array_position(piece.chunk), &mut buffers.chunks, &mut buffers.decoded)? {
            volume.check_absence(&piece.region, &buffers.chunks)?;
            return Ok(Fetched::Absent);
        }
        let rechunker = &self.shared.rechunker;
        let number = self.chunk_number(piece);
        let Some(host) = volume.sharing.host.get() else { return Ok(Fetched::Whole) };
        if rechunker.count_decode(number) < self.most_decodes(piece) {
            return Ok(Fetched::Whole);
        }
        rechunker.tiling.get_or_init(|| Tiling::new(volume, self.boxes, volume.sharing.cache_bytes));
        rechunker.keep(number, &buffers.decoded, &**host, &mut buffers.chunks.encoded).map(Fetched::Tiled)
    }

    /// How often a chunk is decoded before it is rechunked, which costs about as much as decoding it twice.
    fn most_decodes(&self, piece: Piece) -> u8 {
        let volume = self.volume;
        let along = |axis: usize| (volume.chunk[axis + 2].min(volume.space.shape()[axis]) / self.boxes[axis]).max(1);
        let boxes_in_chunk: u64 = (0..3).map(along).chain(volume.frames_in_chunk()).product();
        let is_read_whole =
            boxes_in_chunk == 1 && piece.region.voxels() == volume.wanted_from(piece.chunk, self.visits);
        if is_read_whole && !volume.sharing.is_slow {
            return MOST_WHOLE_DECODES;
        }
        let is_sure_to_be_dropped = volume.chunks_in(self.boxes) > volume.shared_chunks();
        match (boxes_in_chunk >= MANY_BOXES, is_sure_to_be_dropped) {
            (true, true) => 1,
            (true, false) => 2,
            (false, _) => 3,
        }
    }
}
