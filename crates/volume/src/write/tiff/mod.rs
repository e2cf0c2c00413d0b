//! Writing one OME-TIFF file. Its strips may come in any order, and the pages that list them are written last.

mod description;
mod page;

use super::metadata::{GZIP_LEVEL, ZSTD_LEVEL};
use super::ome::ImageKind;
use super::{ArraySpec, Codec};
use crate::formats::has_ending;
use flate2::write::ZlibEncoder;
use page::{Dialect, Page};
use segtools_grid::{DataType, Index, Region, Space, Voxels};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

/// About how much a strip holds, and how much the strips hold that are made together.
const STRIP_BYTES: u64 = 256 << 10;
const SLAB_BYTES: u64 = 4 << 20;
/// The least width, and about the least size, of a chunk of the array that the strips are made from.
const LEAST_CHUNK_WIDTH: u64 = 512;
const LEAST_CHUNK_VOXELS: u64 = 1 << 18;

/// Whether an output's name asks for a TIFF.
pub fn is_named(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    has_ending(name, ".tif") || has_ending(name, ".tiff")
}

/// The chunks of the array that a TIFF is made from. They are as high as a strip, and a row of them is a slab.
pub fn chunks_for(space: &Space, dtype: DataType) -> Index {
    let [depth, height, width] = space.shape().map(|len| len.max(1));
    let row_bytes = width * dtype.size() as u64;
    let fitting = |bytes: u64, each: u64| 1 << (bytes / each).max(1).ilog2();
    let rows = height.min(fitting(STRIP_BYTES, row_bytes));
    let planes = depth.min(fitting(SLAB_BYTES, rows * row_bytes));
    [planes, rows, width.min(LEAST_CHUNK_WIDTH.max(fitting(LEAST_CHUNK_VOXELS, planes * rows)))]
}

/// Whether OME has a name for a type, so that Fiji opens it.
pub fn is_known_to_ome(dtype: DataType) -> bool {
    !matches!(dtype, DataType::Int64 | DataType::Uint64 | DataType::Float16)
}

/// A strip of each of some planes, compressed.
pub struct Slab {
    region: Region,
    strips: Vec<Vec<u8>>,
}

impl Slab {
    /// Compresses a region of whole rows that is as high as a strip.
    ///
    /// # Errors
    /// If the compressor fails.
    pub fn encode(region: Region, voxels: Voxels, codec: Codec) -> io::Result<Self> {
        let [depth, height, width] = region.dims();
        let encode = |z: usize| {
            let plane = Vec::from_iter(voxels.crop([z, 0, 0], [1, height, width]).rows()).concat();
            match codec {
                Codec::None => Ok(plane),
                Codec::Zstd => zstd::bulk::compress(&plane, ZSTD_LEVEL),
                Codec::Gzip | Codec::Blosc => deflate(&plane),
            }
        };
        Ok(Self { region, strips: (0..depth).map(encode).collect::<io::Result<_>>()? })
    }

    /// Its size in the file.
    pub fn bytes(&self) -> u64 {
        self.strips.iter().map(|strip| strip.len() as u64).sum()
    }
}

/// libdeflate, which reads faster, takes far longer to write labels.
fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL));
    encoder.write_all(bytes)?;
    encoder.finish()
}

#[derive(Clone, Copy, Default)]
struct Strip {
    offset: u64,
    len: u64,
}

/// A TIFF that is being written.
pub struct TiffWriter<'a, W> {
    target: W,
    /// The voxels, in the chunks of [`chunks_for`], and the TIFF's compression.
    array: &'a ArraySpec,
    position: u64,
    /// By plane, and then from the top.
    strips: Vec<Strip>,
}

fn strips_in_plane(array: &ArraySpec) -> u64 {
    array.space.shape()[1].div_ceil(array.chunks[1])
}

fn strip_count(array: &ArraySpec) -> u64 {
    array.space.frames().iter().product::<u64>() * array.space.shape()[0] * strips_in_plane(array)
}

/// The memory that a writer takes.
pub fn writer_memory(array: &ArraySpec) -> u64 {
    strip_count(array).saturating_mul(size_of::<Strip>() as u64)
}

impl<'a, W: Write + Seek> TiffWriter<'a, W> {
    /// Starts a file, with room for either kind of header.
    ///
    /// # Errors
    /// Here and below, if writing fails.
    pub fn new(target: W, array: &'a ArraySpec) -> io::Result<Self> {
        let strips = vec![Strip::default(); strip_count(array) as usize];
        let mut writer = Self { target, array, position: 0, strips };
        writer.append(&Dialect::Big.header(0))?;
        Ok(writer)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.target.write_all(bytes)
    }

    /// Adds some strips.
    pub fn add(&mut self, slab: Slab) -> io::Result<()> {
        let [_, channels] = self.array.space.frames();
        let [depth, height, width] = self.array.space.shape();
        let row_bytes = width * self.array.dtype.size() as u64;
        let Region { frame: [time, channel], start: [first_z, y, _], .. } = slab.region;
        for (z, strip) in (first_z..).zip(slab.strips) {
            let plane = (time * channels + channel) * depth + z;
            let number = plane * strips_in_plane(self.array) + y / self.array.chunks[1];
            // ImageJ reads an uncompressed file from front to back, whatever its pages say.
            if self.array.codec == Codec::None {
                self.go_to(Dialect::Big.header(0).len() as u64 + (plane * height + y) * row_bytes)?;
            }
            self.strips[number as usize] = Strip { offset: self.position, len: strip.len() as u64 };
            self.append(&strip)?;
        }
        Ok(())
    }

    fn go_to(&mut self, offset: u64) -> io::Result<()> {
        self.position = self.target.seek(SeekFrom::Start(offset))?;
        Ok(())
    }

    /// Writes the pages, and then the header that leads to them.
    pub fn finish(mut self, name: &str, kind: &ImageKind) -> io::Result<W> {
        let description = description::ome_xml(name, &self.array.space, self.array.dtype, kind);
        self.position = self.target.seek(SeekFrom::End(0))?;
        // A page starts at an even offset.
        self.append(&[0][..(self.position % 2) as usize])?;
        let first_page = self.position;
        let array = self.array;
        let strips = std::mem::take(&mut self.strips);
        let pages = || {
            let described = std::iter::once(Some(description.as_str())).chain(std::iter::repeat(None));
            let of_planes = strips.chunks(strips_in_plane(array) as usize);
            of_planes.zip(described).map(|(strips, description)| Page { array, strips, description })
        };
        let classic_end =
            pages().fold(first_page, |end, page| end + page.bytes(Dialect::Classic, 0, true).len() as u64);
        let dialect = if classic_end > u64::from(u32::MAX) { Dialect::Big } else { Dialect::Classic };
        let mut pages = pages().peekable();
        while let Some(page) = pages.next() {
            self.append(&page.bytes(dialect, self.position, pages.peek().is_none()))?;
        }
        self.go_to(0)?;
        self.target.write_all(&dialect.header(first_page))?;
        self.target.flush()?;
        Ok(self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Image;
    use crate::store::{Access, Node};
    use crate::{ReadBuffers, Selection, Volume};
    use segtools_grid::{Axis, AxisKind};

    /// The strips of a large file lie after a hole, which takes no room on the disk.
    #[test]
    fn a_file_is_big_tiff_only_beyond_4_gib_and_reads_back_either_way() {
        let folder = tempfile::tempdir().unwrap();
        let axes = [("z", 2), ("y", 3), ("x", 5)].map(|(name, len)| Axis::new(name, AxisKind::Space, len));
        let array = ArraySpec::temporary(&Vec::from(axes).try_into().unwrap(), DataType::Uint8, [2, 2, 5]);
        let voxels = Vec::from_iter(0..30);
        let whole = Voxels::packed(&voxels, DataType::Uint8, [2, 3, 5]);
        for (start, version) in [(1 << 31, 42), (1 << 32, 43)] {
            let path = folder.path().join(format!("{version}.tif"));
            let mut writer = TiffWriter::new(std::fs::File::create(&path).unwrap(), &array).unwrap();
            writer.go_to(start).unwrap();
            for region in Region::whole([0; 2], [2, 3, 5]).tiles(array.chunks) {
                let part = whole.crop(region.start.map(|at| at as usize), region.dims());
                writer.add(Slab::encode(region, part, array.codec).unwrap()).unwrap();
            }
            writer.finish("name", &ImageKind::default()).unwrap();

            let node = Node::at(&path, &Access::default()).unwrap();
            let mut header = Vec::new();
            node.read(crate::store::Span::Range { start: 0, len: 4 }, &mut header).unwrap();
            assert_eq!(header, [b'I', b'I', version, 0]);
            let volume = Volume::new(Image::open(&node, 0).unwrap(), &Selection::default()).unwrap();
            let mut buffers = ReadBuffers::default();
            let found = volume.read(&Region::whole([0; 2], [2, 3, 5]), &mut buffers).unwrap();
            assert_eq!(Vec::from_iter(found.rows()).concat(), voxels);
        }
    }
}
