//! Visiting every stored voxel of an array of any rank, in no particular order.

use crate::array::{Array, ChunkBuffers, ravel, unravel};
use crate::listing::visit_files;
use crate::volume::{LARGEST_WHOLE_PLAIN_CHUNK, PIECE_BYTES};
use segtools_base::Result;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The stored chunks within some bounds, as parts that can be visited in parallel.
pub struct ChunkWalk<'a> {
    array: &'a dyn Array,
    bounds: &'a [Range<u64>],
    /// The first file within the bounds, and the number of files, along each axis.
    first_file: Vec<u64>,
    file_counts: Vec<u64>,
    /// The stored ones among those files, if the store can tell.
    stored: Option<Vec<u64>>,
    /// The bytes of a chunk that are read at a time.
    piece: u64,
}

fn is_read_in_pieces(array: &dyn Array) -> bool {
    array.is_plain() && array.layout().chunk_bytes() > LARGEST_WHOLE_PLAIN_CHUNK
}

impl<'a> ChunkWalk<'a> {
    /// The memory that a visit takes.
    pub fn memory(array: &dyn Array) -> u64 {
        if is_read_in_pieces(array) { 2 * PIECE_BYTES } else { array.decode_memory() }
    }

    /// Finds the stored files that hold voxels within `bounds`.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn new(array: &'a dyn Array, bounds: &'a [Range<u64>]) -> Result<Self> {
        let files = bounds
            .iter()
            .zip(array.layout().files())
            .map(|(bounds, file)| bounds.start / file..bounds.end.div_ceil(*file));
        let files: Vec<_> = files.collect();
        let (first_file, file_counts): (Vec<_>, Vec<_>) =
            files.iter().map(|files| (files.start, files.end - files.start)).unzip();
        let stored = Mutex::new(Vec::new());
        let is_listed = visit_files(array, &files, &|position, _| {
            let within: Vec<u64> = position.iter().zip(&first_file).map(|(at, first)| at - first).collect();
            stored.lock().unwrap_or_else(PoisonError::into_inner).push(ravel(&within, &file_counts));
        })?;
        let stored = is_listed.then(|| stored.into_inner().unwrap_or_else(PoisonError::into_inner));
        let piece = if is_read_in_pieces(array) { PIECE_BYTES } else { array.layout().chunk_bytes() };
        Ok(Self { array, bounds, first_file, file_counts, stored, piece })
    }

    /// The numbers of files, of chunks in a file, and of pieces in a chunk.
    fn counts(&self) -> [u64; 3] {
        let layout = self.array.layout();
        let files = self.stored.as_ref().map_or(self.file_counts.iter().product(), |stored| stored.len() as u64);
        [files, layout.chunks_in_file().iter().product(), layout.chunk_bytes().div_ceil(self.piece)]
    }

    /// The number of parts.
    pub fn parts(&self) -> u64 {
        self.counts().into_iter().fold(1, u64::saturating_mul)
    }

    /// Calls `visit` with stretches of a part's voxels. Absent chunks are left out.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn visit(
        &self,
        part: u64,
        (buffers, bytes): &mut (ChunkBuffers, Vec<u8>),
        mut visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        let (layout, part) = (self.array.layout(), unravel(part, &self.counts()));
        let (in_file, rank, size) = (layout.chunks_in_file(), self.bounds.len(), layout.dtype.size() as u64);
        let file = unravel(self.stored.as_ref().map_or(part[0], |stored| stored[part[0] as usize]), &self.file_counts);
        let inner = unravel(part[1], &in_file);
        let chunk: Vec<u64> =
            (0..rank).map(|axis| (self.first_file[axis] + file[axis]) * in_file[axis] + inner[axis]).collect();
        // The chunk's extents and the wanted part of it, with the axes in the order of its bytes.
        let extents: Vec<u64> = layout.order.iter().map(|&axis| layout.chunks[axis]).collect();
        let within =
            |axis: usize, at: u64| at.saturating_sub(chunk[axis] * layout.chunks[axis]).min(layout.chunks[axis]);
        let wanted: Vec<_> = layout
            .order
            .iter()
            .map(|&axis| within(axis, self.bounds[axis].start)..within(axis, self.bounds[axis].end))
            .collect();
        let span = part[2] * self.piece..((part[2] + 1) * self.piece).min(layout.chunk_bytes());
        let mut read = || match is_read_in_pieces(self.array) {
            true => self.array.read_plain(&chunk, span.clone(), buffers, bytes),
            false => self.array.decode(&chunk, buffers, bytes),
        };
        if wanted.iter().any(Range::is_empty) || !read()? {
            return Ok(());
        }
        let Some(cut) = (0..rank).rfind(|&axis| wanted[axis] != (0..extents[axis])) else {
            visit(bytes);
            return Ok(());
        };
        let step = extents[cut + 1..].iter().product::<u64>() * size;
        let line_bytes = extents[cut] * step;
        for line in span.start / line_bytes..span.end.div_ceil(line_bytes) {
            if unravel(line, &extents[..cut]).iter().zip(&wanted).all(|(at, wanted)| wanted.contains(at)) {
                let offset =
                    |at: u64| ((line * line_bytes + at * step).clamp(span.start, span.end) - span.start) as usize;
                visit(&bytes[offset(wanted[cut].start)..offset(wanted[cut].end)]);
            }
        }
        Ok(())
    }
}
