//! An array whose voxels follow one another in one file, in C order.

use super::{Array, ChunkBuffers, Format, Layout, ravel};
use crate::codec::{ByteOrder, ElementType, swap};
use crate::store::{OpenedFile, Stamp};
use flate2::bufread::MultiGzDecoder;
use segtools_base::{IoContext, Result};
use segtools_grid::DataType;
use segtools_system::positioned;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The array is cut into slabs of at most this size, which count as its chunks and are read by byte range.
const SLAB_BYTES: u64 = 1 << 30;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// No byte of deflated data stands for more than this many.
const GZIP_MOST_EXPANSION: u64 = 1032;

/// The bytes of a file, which may be compressed as a whole.
pub(crate) struct PlainBytes {
    pub file: OpenedFile,
    is_gzip: bool,
    scratch_folder: OnceLock<PathBuf>,
    /// Gzip can only be read from its start, so it is inflated once, to a file without a name.
    inflated: OnceLock<Result<File>>,
}

impl PlainBytes {
    /// A file's bytes as they are.
    pub fn stored(file: OpenedFile) -> Self {
        Self { file, is_gzip: false, scratch_folder: OnceLock::new(), inflated: OnceLock::new() }
    }

    /// The same, or what they inflate to if they are gzip.
    pub fn maybe_gzip(file: OpenedFile) -> Result<Self> {
        let mut start = Vec::new();
        file.read(0, GZIP_MAGIC.len() as u64, &mut start)?;
        Ok(Self { is_gzip: start == GZIP_MAGIC, ..Self::stored(file) })
    }

    /// The first bytes, without inflating the rest.
    pub fn header(&self, len: usize) -> Result<Vec<u8>> {
        let mut header = vec![0; len];
        if self.is_gzip {
            MultiGzDecoder::new(self.file.stream()).read_exact(&mut header).map_err(|cause| self.failure(&cause))?;
        } else {
            self.file.read(0, len as u64, &mut header)?;
        }
        Ok(header)
    }

    fn failure(&self, cause: &io::Error) -> segtools_base::Error {
        if cause.kind() == io::ErrorKind::UnexpectedEof { self.cut_short() } else { self.file.failure(cause) }
    }

    fn cut_short(&self) -> segtools_base::Error {
        self.file.damaged("it is cut short")
    }

    /// Fails if there cannot be so many bytes.
    fn check_may_hold(&self, bytes: u64) -> Result<()> {
        match self.is_gzip {
            true if bytes / GZIP_MOST_EXPANSION > self.file.size => Err(self.cut_short()),
            true => Ok(()),
            false => self.file.check_holds(bytes),
        }
    }

    /// Reads a range. Nothing beyond `end` will ever be asked for.
    fn read(&self, range: Range<u64>, end: u64, into: &mut Vec<u8>) -> Result<()> {
        let len = range.end - range.start;
        if !self.is_gzip {
            return self.file.read(range.start, len, into);
        }
        let folder = self.scratch_folder.get_or_init(std::env::temp_dir);
        let inflated = self.inflated.get_or_init(|| self.inflate(folder, end)).as_ref().map_err(Clone::clone)?;
        into.resize(len as usize, 0);
        positioned::read(inflated, range.start, into).cannot("read a temporary file in", folder)
    }

    fn inflate(&self, folder: &Path, len: u64) -> Result<File> {
        const ACTION: &str = "write a temporary file in";
        let mut inflated = tempfile::tempfile_in(folder).cannot(ACTION, folder)?;
        let mut decoder = MultiGzDecoder::new(self.file.stream());
        let mut buffer = vec![0; 1 << 18];
        for start in (0..len).step_by(buffer.len()) {
            let part = (len - start).min(buffer.len() as u64) as usize;
            decoder.read_exact(&mut buffer[..part]).map_err(|cause| self.failure(&cause))?;
            inflated.write_all(&buffer[..part]).cannot(ACTION, folder)?;
        }
        // The checksum comes at the very end.
        io::copy(&mut decoder, &mut io::sink()).map_err(|cause| self.failure(&cause))?;
        Ok(inflated)
    }
}

/// Each voxel is `stored * slope + intercept`, in float64.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    pub slope: f64,
    pub intercept: f64,
}

pub(crate) struct PlainArray {
    layout: Layout,
    bytes: PlainBytes,
    /// Where the voxels are among the bytes.
    place: Range<u64>,
    stored: ElementType,
    scaling: Option<Scaling>,
}

impl PlainArray {
    /// Fails if the bytes end before the voxels do.
    pub fn new(format: Format, shape: Vec<u64>, stored: ElementType, bytes: PlainBytes, offset: u64) -> Result<Self> {
        let mut chunks = vec![1; shape.len()];
        let mut step_bytes = stored.size() as u64;
        for (chunk, &len) in chunks.iter_mut().zip(&shape).rev() {
            *chunk = len.min(SLAB_BYTES / step_bytes.max(1)).max(1);
            step_bytes = step_bytes.saturating_mul(len);
        }
        let mut layout = Layout::chunked(format, shape, chunks, stored.dtype);
        layout.codecs.extend(bytes.is_gzip.then(|| "gzip".to_owned()));
        layout.check().map_err(|cause| cause.about(&bytes.file.node))?;
        let place = offset..offset.saturating_add(step_bytes);
        bytes.check_may_hold(place.end)?;
        Ok(Self { layout, bytes, place, stored, scaling: None })
    }

    pub fn scale(&mut self, scaling: Scaling) {
        self.layout.dtype = DataType::Float64;
        self.scaling = Some(scaling);
    }

    /// Reads some voxels, counted from the array's first, as little-endian values of the stored type.
    fn read_stored(&self, voxels: Range<u64>, into: &mut Vec<u8>) -> Result<()> {
        let size = self.stored.size() as u64;
        // The last slab may reach beyond the array.
        let byte_of = |voxel: u64| (self.place.start + voxel * size).min(self.place.end);
        self.bytes.read(byte_of(voxels.start)..byte_of(voxels.end), self.place.end, into)?;
        into.resize(((voxels.end - voxels.start) * size) as usize, 0);
        if self.stored.byte_order == ByteOrder::Big {
            swap(into, self.stored.size());
        }
        Ok(())
    }
}

impl Array for PlainArray {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        self.read_plain(chunk, 0..self.layout.chunk_bytes(), buffers, into)
    }

    fn decode_memory(&self) -> u64 {
        2 * self.layout.chunk_bytes()
    }

    fn stamp(&self, _: &[u64]) -> Result<Option<Stamp>> {
        self.bytes.file.stamp()
    }

    fn is_slow(&self) -> bool {
        !self.bytes.is_gzip && self.bytes.file.node.is_slow()
    }

    fn has_own_chunks(&self) -> bool {
        false
    }

    fn is_one_file(&self) -> bool {
        true
    }

    fn use_scratch_folder(&self, folder: &Path) {
        self.bytes.scratch_folder.get_or_init(|| folder.to_owned());
    }

    fn is_plain(&self) -> bool {
        true
    }

    fn read_plain(
        &self,
        chunk: &[u64],
        bytes: Range<u64>,
        buffers: &mut ChunkBuffers,
        into: &mut Vec<u8>,
    ) -> Result<bool> {
        let Layout { shape, chunks, dtype, .. } = &self.layout;
        let corner = Vec::from_iter(chunk.iter().zip(chunks).map(|(index, len)| index * len));
        let first = ravel(&corner, shape);
        let size = dtype.size() as u64;
        let voxels = first + bytes.start / size..first + bytes.end / size;
        let Some(Scaling { slope, intercept }) = self.scaling else {
            return self.read_stored(voxels, into).map(|()| true);
        };
        self.read_stored(voxels, &mut buffers.encoded)?;
        into.clear();
        for stored in buffers.encoded.chunks_exact(self.stored.size()) {
            let value = self.stored.dtype.float(ByteOrder::Little.read(stored));
            into.extend((value * slope + intercept).to_le_bytes());
        }
        Ok(true)
    }
}
