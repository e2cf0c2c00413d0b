//! Visiting every stored voxel of an array of any rank, in no particular order.

use crate::array::{Array, ChunkBuffers, Layout, ravel, unravel};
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
    piece_bytes: u64,
}

/// Some of the bytes of one chunk: all of them, unless it is huge and uncompressed.
struct Part {
    chunk: Vec<u64>,
    bytes: Range<u64>,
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
        let files_along = |(voxels, &len): (&Range<u64>, &u64)| voxels.start / len..voxels.end.div_ceil(len);
        let files: Vec<Range<u64>> = bounds.iter().zip(array.layout().files()).map(files_along).collect();
        let first_file: Vec<u64> = files.iter().map(|files| files.start).collect();
        let file_counts: Vec<u64> = files.iter().map(|files| files.end - files.start).collect();
        let stored = Mutex::new(Vec::new());
        let is_listed = visit_files(array, &files, &|position, _| {
            let within: Vec<u64> = position.iter().zip(&first_file).map(|(at, first)| at - first).collect();
            stored.lock().unwrap_or_else(PoisonError::into_inner).push(ravel(&within, &file_counts));
        })?;
        let stored = is_listed.then(|| stored.into_inner().unwrap_or_else(PoisonError::into_inner));
        let piece_bytes = if is_read_in_pieces(array) { PIECE_BYTES } else { array.layout().chunk_bytes() };
        Ok(Self { array, bounds, first_file, file_counts, stored, piece_bytes })
    }

    /// The numbers of files, of chunks in a file, and of pieces in a chunk.
    fn counts(&self) -> [u64; 3] {
        let layout = self.array.layout();
        let files = self.stored.as_ref().map_or(self.file_counts.iter().product(), |stored| stored.len() as u64);
        [files, layout.chunks_in_file().iter().product(), layout.chunk_bytes().div_ceil(self.piece_bytes)]
    }

    /// The number of parts.
    pub fn parts(&self) -> u64 {
        self.counts().into_iter().fold(1, u64::saturating_mul)
    }

    /// The part that has a number.
    fn part(&self, number: u64) -> Part {
        let layout = self.array.layout();
        let [_, chunks, pieces] = self.counts();
        let piece = number % pieces;
        let chunk_number = number / pieces % chunks;
        let visited_file = number / pieces / chunks;
        let file_number = self.stored.as_ref().map_or(visited_file, |stored| stored[visited_file as usize]);

        let file = unravel(file_number, &self.file_counts);
        let chunks_in_file = layout.chunks_in_file();
        let mut chunk = unravel(chunk_number, &chunks_in_file);
        for axis in 0..chunk.len() {
            chunk[axis] += (self.first_file[axis] + file[axis]) * chunks_in_file[axis];
        }
        let start = piece * self.piece_bytes;
        Part { chunk, bytes: start..(start + self.piece_bytes).min(layout.chunk_bytes()) }
    }

    /// The voxels of a chunk that are within the bounds, with the axes in the order of its bytes.
    fn wanted_in(&self, chunk: &[u64]) -> Vec<Range<u64>> {
        let layout = self.array.layout();
        let wanted_along = |&axis: &usize| {
            let len = layout.chunks[axis];
            let in_chunk = |index: u64| index.saturating_sub(chunk[axis] * len).min(len);
            in_chunk(self.bounds[axis].start)..in_chunk(self.bounds[axis].end)
        };
        layout.order.iter().map(wanted_along).collect()
    }

    /// Calls `visit` with stretches of a part's voxels. Absent chunks are left out.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn visit(
        &self,
        part: u64,
        (buffers, bytes): &mut (ChunkBuffers, Vec<u8>),
        visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        let part = self.part(part);
        let wanted = self.wanted_in(&part.chunk);
        if wanted.iter().any(Range::is_empty) {
            return Ok(());
        }
        let is_present = if is_read_in_pieces(self.array) {
            self.array.read_plain(&part.chunk, part.bytes.clone(), buffers, bytes)?
        } else {
            self.array.decode(&part.chunk, buffers, bytes)?
        };
        if is_present {
            part.visit_wanted(bytes, &wanted, self.array.layout(), visit);
        }
        Ok(())
    }
}

impl Part {
    /// Calls `visit` with the longest stretches of this part's `voxels` that are wanted.
    fn visit_wanted(&self, voxels: &[u8], wanted: &[Range<u64>], layout: &Layout, mut visit: impl FnMut(&[u8])) {
        let shape: Vec<u64> = layout.order.iter().map(|&axis| layout.chunks[axis]).collect();
        let Some(cut_axis) = (0..shape.len()).rfind(|&axis| wanted[axis] != (0..shape[axis])) else {
            return visit(voxels);
        };
        // A line spans the fastest axis that is cut and all faster ones, so what is wanted of it is one stretch.
        let step_bytes = shape[cut_axis + 1..].iter().product::<u64>() * layout.dtype.size() as u64;
        let line_bytes = shape[cut_axis] * step_bytes;
        let Range { start, end } = self.bytes;
        for line in start / line_bytes..end.div_ceil(line_bytes) {
            let position = unravel(line, &shape[..cut_axis]);
            if position.iter().zip(wanted).all(|(index, wanted)| wanted.contains(index)) {
                let offset = |index: u64| ((line * line_bytes + index * step_bytes).clamp(start, end) - start) as usize;
                visit(&voxels[offset(wanted[cut_axis].start)..offset(wanted[cut_axis].end)]);
            }
        }
    }
}
