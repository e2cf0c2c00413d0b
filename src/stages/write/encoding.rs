//! Reading a *piece* of what is written, which is whole chunks, and encoding those.

use super::{Content, WriteSpec};
use crate::sources::runs::{RunLimit, RunReader, RunSource};
use crate::sources::shapes::{shrink, voxels};
use crate::sources::voxels::{Reading, VoxelSource};
use segtools_base::{ErrorKind, Result};
use segtools_blockwise::Needs;
use segtools_grid::{Index, Region, Runs, Voxels, with_size};
use segtools_volume::write::Encoder;

/// A run, and its share of an encoded chunk.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 12;
/// A piece with too many runs is read in parts of at least this many voxels.
const LEAST_PART_VOXELS: u64 = 1 << 12;

/// Is given each chunk, and its bytes unless it holds only the fill value.
pub(super) type ChunkVisitor<'a> = dyn FnMut(&Region, Option<&[u8]>) -> Result<()> + 'a;

/// Encodes one piece after another, and returns the number of its undefined voxels.
pub(super) type PieceEncoder<'a> = Box<dyn FnMut(&Region, &mut ChunkVisitor) -> Result<u64> + 'a>;

#[derive(Clone, Copy)]
pub(super) struct Encoding<'a> {
    pub spec: &'a WriteSpec,
    pub content: Content<'a>,
}

/// One thread's buffers for whole pieces of runs.
struct RunBuffers<'a> {
    read: RunReader<'a>,
    encoder: Encoder,
    runs: Runs,
    parts: Vec<Runs>,
}

impl<'a> Encoding<'a> {
    /// What an encoder takes. It has room for a run at every sixteenth voxel.
    pub fn needs(&self) -> Needs {
        let runs = match self.content {
            Content::Runs(_) => self.piece_voxels().div_ceil(16),
            Content::Voxels(_) => 0,
        };
        self.fixed_needs() + Needs { per_task: runs * self.bytes_per_run(), ..Needs::default() }
    }

    pub fn piece_voxels(&self) -> u64 {
        self.spec.array.space.grid(self.spec.piece).cell_voxels()
    }

    /// An encoder that may use `memory`.
    pub fn encoder(self, memory: u64) -> Result<PieceEncoder<'a>> {
        match self.content {
            Content::Runs(source) => Ok(self.run_encoder(source, memory)),
            Content::Voxels(source) => self.voxel_encoder(source),
        }
    }

    fn is_one_chunk(&self) -> bool {
        self.spec.piece == self.spec.array.chunks
    }

    /// A piece of several chunks has some of its runs a second time, cut to them.
    fn bytes_per_run(&self) -> u64 {
        BYTES_PER_RUN + if self.is_one_chunk() { 0 } else { Runs::BYTES_PER_RUN }
    }

    /// What an encoder takes beside any runs.
    fn fixed_needs(&self) -> Needs {
        let [depth, height, width] = self.spec.piece;
        let array = &self.spec.array;
        let per_task = match self.content {
            Content::Runs(_) => {
                let cuts = array.chunks[0] * array.chunks[1] * (width / array.chunks[2] - 1);
                4 * depth * height + cuts * (4 + Runs::BYTES_PER_RUN) + Encoder::memory_for_runs(array)
            }
            Content::Voxels(_) => Encoder::memory(array),
        };
        self.content.needs(self.spec.piece) + Needs { per_task, ..Needs::default() }
    }

    fn voxel_encoder(self, source: &'a dyn VoxelSource) -> Result<PieceEncoder<'a>> {
        let mut encoder = Encoder::new(&self.spec.array)?;
        let mut reader = source.reader(Reading::whole(self.spec.piece));
        Ok(Box::new(move |piece, visit| {
            let voxels = reader.read(piece)?;
            for chunk in piece.tiles(self.spec.array.chunks) {
                visit(&chunk, encoder.encode_voxels(voxels.crop(chunk.offset_in(piece), chunk.dims()))?)?;
            }
            Ok(reader.take_undefined())
        }))
    }

    fn run_encoder(self, source: &'a dyn RunSource, memory: u64) -> PieceEncoder<'a> {
        let array = &self.spec.array;
        if let Some(mut read) = source.chunk_reader(array, memory).filter(|_| self.is_one_chunk()) {
            let mut encoded = Vec::new();
            return Box::new(move |piece, visit| {
                visit(piece, read(piece, &mut encoded)?.then_some(&encoded))?;
                Ok(0)
            });
        }
        let limit = RunLimit::new(memory, self.fixed_needs().per_task, self.bytes_per_run());
        let mut kept = None;
        Box::new(move |piece, visit| {
            let mut buffers = match kept.take() {
                Some(buffers) => buffers,
                None => RunBuffers {
                    read: source.reader(self.spec.piece, limit),
                    encoder: Encoder::new(array)?,
                    runs: Runs::default(),
                    parts: Vec::new(),
                },
            };
            match (buffers.read)(piece, &mut buffers.runs) {
                Ok(()) => self.encode_runs(piece, kept.insert(buffers), visit)?,
                Err(cause) if cause.kind() == ErrorKind::Memory => {
                    drop(buffers);
                    self.encode_in_parts(source, piece, memory, visit)?.ok_or(cause)?;
                }
                Err(cause) => return Err(cause),
            }
            Ok(0)
        })
    }

    /// Encodes the piece whose runs are in the buffers.
    fn encode_runs(&self, piece: &Region, buffers: &mut RunBuffers, visit: &mut ChunkVisitor) -> Result<()> {
        let RunBuffers { encoder, runs, parts, .. } = buffers;
        if self.is_one_chunk() {
            return visit(piece, encoder.encode_runs(runs)?);
        }
        let chunks = self.spec.array.chunks;
        for band in piece.tiles([chunks[0], chunks[1], u64::MAX]) {
            let [z, y, _] = band.offset_in(piece);
            let [depth, height, _] = band.dims();
            runs.cut_rows([z, y], [depth, height], chunks[2] as usize, parts);
            for (chunk, part) in band.tiles(chunks).zip(&*parts) {
                visit(&chunk, encoder.encode_runs(part)?)?;
            }
        }
        Ok(())
    }

    /// For a piece whose runs do not fit: paints each chunk from ever smaller parts. `None` if even those do not.
    fn encode_in_parts(
        &self,
        source: &dyn RunSource,
        piece: &Region,
        memory: u64,
        visit: &mut ChunkVisitor,
    ) -> Result<Option<()>> {
        let array = &self.spec.array;
        let for_chunk = Encoder::memory(array) + voxels(array.chunks) * array.dtype.size() as u64;
        let smaller = |part: Index| shrink(part, voxels(part).div_ceil(4));
        let mut part = if self.is_one_chunk() { smaller(array.chunks) } else { array.chunks };
        let mut encoder = Encoder::new(array)?;
        let mut dense = Vec::new();
        for chunk in piece.tiles(array.chunks) {
            loop {
                let fixed = for_chunk + source.needs(part).per_task;
                let limit = RunLimit::new(memory, fixed, Runs::BYTES_PER_RUN);
                match (fixed < memory).then(|| self.paint(source.reader(part, limit), &chunk, part, &mut dense)) {
                    Some(Ok(())) => break,
                    Some(Err(cause)) if cause.kind() != ErrorKind::Memory => return Err(cause),
                    _ if voxels(part) <= LEAST_PART_VOXELS => return Ok(None),
                    _ => part = smaller(part),
                }
            }
            visit(&chunk, encoder.encode_voxels(Voxels::packed(&dense, array.dtype, chunk.dims()))?)?;
        }
        Ok(Some(()))
    }

    /// Replaces `dense` by a chunk's voxels, which are read in the cells of a grid.
    fn paint(&self, mut read: RunReader, chunk: &Region, cell: Index, dense: &mut Vec<u8>) -> Result<()> {
        let size = self.spec.array.dtype.size();
        let [_, height, width] = chunk.dims();
        dense.clear();
        dense.resize(chunk.voxels() as usize * size, 0);
        let mut runs = Runs::default();
        for part in chunk.tiles(cell) {
            read(&part, &mut runs)?;
            let [first_z, first_y, first_x] = part.offset_in(chunk);
            with_size!(size, N => for [z, y] in runs.row_positions() {
                let start = ((first_z + z) * height + first_y + y) * width + first_x;
                runs.paint_row(z, y, &mut dense.as_chunks_mut::<N>().0[start..][..runs.dims[2]]);
            });
        }
        Ok(())
    }
}
