//! A TIFF stack as an array. A chunk is a rectangle of one plane, whatever strips, tiles and files lie behind it.

use super::axis::{self, Dimension, StackAxis};
use super::file::TiffFile;
use super::page::{PlaneShape, SegmentShape};
use super::pixels::{PlaneReader, Rectangle, RowPart};
use super::planes::{PlaneLocation, StackFile};
use crate::array::{Array, ChunkBuffers, Format, Layout};
use crate::store::Stamp;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_grid::Region;

/// About how much a chunk holds.
const CHUNK_BYTES: u64 = 1 << 20;
/// About how wide a chunk is, where tiles allow a choice.
const CHUNK_WIDTH: u64 = 2048;

/// How files, pages and samples make up the array's axes.
pub(super) struct Arrangement {
    /// The axes that the files run over.
    pub file_axes: Vec<StackAxis>,
    /// The axes that each file's pages run over.
    pub page_axes: Vec<StackAxis>,
    /// What a pixel's samples run over, if not the channels.
    pub sample_dimension: Option<Dimension>,
    pub plane: PlaneShape,
    /// What is decoded at a time.
    pub segment: SegmentShape,
}

impl Arrangement {
    /// The number of files or pages along a dimension, if they run over it.
    pub fn len_along(&self, dimension: Dimension) -> Option<u64> {
        axis::len_along(&self.file_axes, dimension).or(axis::len_along(&self.page_axes, dimension))
    }

    /// The array's first axes: those along which planes are stacked.
    fn stacked_axes(&self) -> Vec<StackAxis> {
        let axis_of = |dimension| Some(StackAxis::new(dimension, self.len_along(dimension)?));
        Dimension::STACKED.into_iter().filter_map(axis_of).collect()
    }

    /// The array's axis that the samples run over, if there are several: before y, or last if they are channels.
    fn sample_axis(&self) -> Option<usize> {
        let stacked = self.stacked_axes().len();
        let axis = if self.sample_dimension.is_some() { stacked } else { stacked + 2 };
        (self.plane.samples > 1).then_some(axis)
    }

    /// The name of each of the array's axes.
    pub fn letters(&self) -> Vec<char> {
        let mut letters: Vec<char> = self.stacked_axes().iter().map(|axis| axis.dimension.letter()).collect();
        letters.extend(['y', 'x']);
        if let Some(axis) = self.sample_axis() {
            letters.insert(axis, self.sample_dimension.unwrap_or(Dimension::Channel).letter());
        }
        letters
    }

    fn layout(&self) -> Layout {
        let plane = self.plane;
        let mut shape: Vec<u64> = self.stacked_axes().iter().map(|axis| axis.len).collect();
        let mut chunks = vec![1; shape.len()];
        shape.push(plane.height * self.len_along(Dimension::Row).unwrap_or(1));
        shape.push(plane.width * self.len_along(Dimension::Column).unwrap_or(1));

        let chunk_width = CHUNK_WIDTH.next_multiple_of(self.segment.width).min(plane.width);
        let rows_that_fit = (CHUNK_BYTES / (chunk_width * plane.pixel_bytes())).max(1).next_power_of_two();
        let chunk_height = rows_that_fit.next_multiple_of(self.segment.height).min(plane.height);
        chunks.extend([chunk_height, chunk_width]);

        let mut order: Vec<usize> = (0..shape.len()).collect();
        if let Some(sample_axis) = self.sample_axis() {
            shape.insert(sample_axis, plane.samples);
            chunks.insert(sample_axis, plane.samples);
            // Samples come last in a decoded chunk, wherever their axis is.
            order = (0..shape.len()).filter(|&axis| axis != sample_axis).collect();
            order.push(sample_axis);
        }
        let dtype = plane.dtype;
        Layout { format: Format::Tiff, shape, chunks, shards: None, dtype, fill: 0, codecs: Vec::new(), order }
    }
}

pub(super) struct TiffArray {
    layout: Layout,
    arrangement: Arrangement,
    /// In the C order of the files' axes.
    files: Vec<StackFile>,
    stacked_axes: Vec<StackAxis>,
    y_axis: usize,
}

/// The pixels of a chunk that come from one plane. Only in a mosaic does a chunk have several such parts.
struct ChunkPart<'a> {
    /// The pixels, counted in the array.
    region: Region,
    file: &'a TiffFile,
    location: PlaneLocation,
}

impl TiffArray {
    pub fn new(arrangement: Arrangement, files: Vec<StackFile>) -> Result<Self> {
        let layout = arrangement.layout();
        layout.check()?;
        let stacked_axes = arrangement.stacked_axes();
        let y_axis = stacked_axes.len() + usize::from(arrangement.sample_dimension.is_some());
        Ok(Self { layout, arrangement, files, stacked_axes, y_axis })
    }

    /// The pixels of a chunk that lie within the array, as a region one plane deep.
    fn region(&self, chunk: &[u64]) -> Region {
        let Layout { shape, chunks, .. } = &self.layout;
        let y = self.y_axis;
        let x = y + 1;
        let whole = Region::whole([0; 2], [1, shape[y], shape[x]]);
        Region::cell([0; 2], [0, chunk[y], chunk[x]], [1, chunks[y], chunks[x]]).intersect(&whole)
    }

    fn parts(&self, chunk: &[u64]) -> impl Iterator<Item = ChunkPart<'_>> {
        let Arrangement { file_axes, page_axes, plane, .. } = &self.arrangement;
        self.region(chunk).tiles([1, plane.height, plane.width]).map(move |region| {
            let [_, y, x] = region.start;
            let index = |dimension| match self.stacked_axes.iter().position(|axis| axis.dimension == dimension) {
                Some(axis) => chunk[axis],
                None if dimension == Dimension::Row => y / plane.height,
                None => x / plane.width,
            };
            let StackFile { file, planes } = &self.files[axis::number(file_axes, index) as usize];
            ChunkPart { region, file, location: planes[axis::number(page_axes, index) as usize] }
        })
    }
}

/// Copies a part of a row to the start of `pixels`.
fn copy_row(row: &RowPart, plane: PlaneShape, pixels: &mut [u8]) {
    let Some(sample) = row.only_sample else {
        pixels[..row.bytes.len()].copy_from_slice(row.bytes);
        return;
    };
    let size = plane.dtype.size();
    let targets = pixels[sample as usize * size..].chunks_mut(plane.pixel_bytes() as usize);
    for (target, value) in targets.zip(row.bytes.chunks(size)) {
        target[..size].copy_from_slice(value);
    }
}

impl Array for TiffArray {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let plane = self.arrangement.plane;
        let chunk_width = self.layout.chunks[self.y_axis + 1];
        let [_, chunk_top, chunk_left] = self.region(chunk).start;
        into.resize(self.layout.chunk_bytes() as usize, 0);
        for ChunkPart { region, file, location } in self.parts(chunk) {
            let plane_top = region.start[1] / plane.height * plane.height;
            let plane_left = region.start[2] / plane.width * plane.width;
            let wanted = Rectangle {
                rows: region.start[1] - plane_top..region.end[1] - plane_top,
                columns: region.start[2] - plane_left..region.end[2] - plane_left,
            };
            let reader = PlaneReader::new(file.page(location.page_offset)?, plane, location.planes_before)?;
            reader.read(&wanted, buffers, |row| {
                let y = plane_top + row.y - chunk_top;
                let x = plane_left + row.first_x - chunk_left;
                let first_byte = (y * chunk_width + x) * plane.pixel_bytes();
                copy_row(&row, plane, &mut into[first_byte as usize..]);
            })?;
        }
        Ok(true)
    }

    fn decode_memory(&self) -> u64 {
        let Arrangement { segment, plane, .. } = &self.arrangement;
        2 * (self.layout.chunk_bytes() + segment.height * segment.width * plane.pixel_bytes())
    }

    fn stamp(&self, chunk: &[u64]) -> Result<Option<Stamp>> {
        let mut stamp = 0;
        for part in self.parts(chunk) {
            stamp = mix([stamp, part.file.node.stamp()?.unwrap_or(0)]);
        }
        Ok(Some(stamp))
    }

    fn is_slow(&self) -> bool {
        self.files[0].file.node.is_slow()
    }
}
