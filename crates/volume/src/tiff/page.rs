//! One page of a TIFF or BigTIFF file: its tags, and its strips or tiles.
//!
//! Values come out as they are stored, as tifffile and ImageJ give them. Image libraries apply palettes and inversion,
//! which would change labels and intensities.

use crate::codec::{Compressor, DecodeBuffers, Fault, swap};
use crate::store::{Node, Span};
use segtools_base::{Error, Result, ensure, error};
use segtools_grid::DataType;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

const MOST_PAGES: usize = 1 << 22;
const MOST_TAG_BYTES: u64 = 256 << 20;
/// The largest strip or tile, once decoded.
const MOST_SEGMENT_BYTES: u64 = 4 << 30;

#[derive(Clone)]
pub(super) struct File {
    pub node: Node,
    is_big_endian: bool,
    /// The bytes of an offset: 4, or 8 in BigTIFF.
    word: u64,
    first: u64,
}

/// A tag's type, its number of values, and where in the file they are.
type Tag = (u64, u64, u64);

pub(super) struct Page<'a> {
    pub file: &'a File,
    tags: BTreeMap<u64, Tag>,
    next: u64,
    /// What has been read of the tags and their values, by offset, since each read may be a request to a server.
    known: RefCell<BTreeMap<u64, Vec<u8>>>,
}

/// What all pages of a stack must share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Plane {
    pub height: u64,
    pub width: u64,
    pub samples: u64,
    pub dtype: DataType,
}

impl File {
    pub fn open(node: Node) -> Result<Self> {
        ensure!(
            node.is_seekable(),
            Input,
            "{node} is a TIFF in a compressed zip, which cannot be read in parts; unzip it"
        );
        let mut file = Self { node, is_big_endian: false, word: 4, first: 0 };
        (file.is_big_endian, file.word) = match file.bytes(0, 4)?[..] {
            [b'I', b'I', version @ (42 | 43), 0] => (false, 4 << (version - 42)),
            [b'M', b'M', 0, version @ (42 | 43)] => (true, 4 << (version - 42)),
            _ => return Err(file.fault("it is not a TIFF file")),
        };
        file.first = file.number(&file.bytes(file.word, file.word)?);
        Ok(file)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        error!(Input, "cannot read {}: {cause}; restore it, or save it as a plain TIFF", self.node)
    }

    fn bytes(&self, start: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        ensure!(
            self.node.read(Span::Range { start, len }, &mut bytes)?,
            Input,
            "{} does not exist; check the path",
            self.node
        );
        Ok(bytes)
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.is_big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rev().fold(0, shift_in) }
    }

    pub fn page(&self, offset: u64) -> Result<Page<'_>> {
        let (word, count_len) = (self.word, if self.word == 4 { 2 } else { 8 });
        let (count, entry_len) = (self.number(&self.bytes(offset, count_len)?).min(1 << 16), 4 + 2 * word);
        let bytes = self.bytes(offset + count_len, count * entry_len + word)?;
        let (entries, next) = bytes.split_at((count * entry_len) as usize);
        // Of a repeated tag the first counts, as for Micro-Manager's two descriptions.
        let tags = entries.chunks(entry_len as usize).enumerate().rev().map(|(place, entry)| {
            let (kind, (count, value)) = (self.number(&entry[2..4]), entry[4..].split_at(word as usize));
            let is_inline = self.number(count).saturating_mul(value_size(kind)) <= word;
            let at =
                if is_inline { offset + count_len + place as u64 * entry_len + 4 + word } else { self.number(value) };
            (self.number(&entry[..2]), (kind, self.number(count), at))
        });
        let (tags, next) = (tags.collect(), self.number(next));
        Ok(Page { file: self, tags, next, known: RefCell::new([(offset + count_len, bytes)].into()) })
    }

    /// The offsets of the pages at full resolution.
    pub fn pages(&self) -> Result<Vec<u64>> {
        let (mut offsets, mut seen, mut offset) = (Vec::new(), rustc_hash::FxHashSet::default(), self.first);
        while offset != 0 {
            if !seen.insert(offset) || seen.len() > MOST_PAGES {
                return Err(self.fault("its pages run in a circle, or are more than 2^22"));
            }
            let page = self.page(offset)?;
            offsets.extend((page.number(254, 0)? & 1 == 0).then_some(offset));
            offset = page.next;
        }
        if offsets.is_empty() { Err(self.fault("it has no pages")) } else { Ok(offsets) }
    }
}

fn value_size(kind: u64) -> u64 {
    match kind {
        3 | 8 => 2,
        4 | 9 | 11 | 13 => 4,
        5 | 10 | 12 | 16..=18 => 8,
        _ => 1,
    }
}

impl Page<'_> {
    /// One of a tag's numbers.
    fn nth(&self, tag: u64, place: u64) -> Result<Option<u64>> {
        let Some(&(kind, count, at)) = self.tags.get(&tag).filter(|tag| place < tag.1) else { return Ok(None) };
        let (size, mut known) = (value_size(kind), self.known.borrow_mut());
        let at = at.saturating_add(place.saturating_mul(size));
        let held = known.range(..=at).next_back().and_then(|(start, bytes)| bytes.get((at - start) as usize..));
        if let Some(bytes) = held.and_then(|bytes| bytes.get(..size as usize)) {
            return Ok(Some(self.file.number(bytes)));
        }
        let bytes = self.file.bytes(at, size * (count - place).min(512))?;
        let number = self.file.number(&bytes[..size as usize]);
        known.insert(at, bytes);
        Ok(Some(number))
    }

    pub fn number(&self, tag: u64, usual: u64) -> Result<u64> {
        Ok(self.nth(tag, 0)?.unwrap_or(usual))
    }

    pub fn description(&self) -> Result<String> {
        let bytes =
            self.tags.get(&270).map(|&(_, count, at)| self.file.bytes(at, count.min(MOST_TAG_BYTES))).transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_end_matches('\0').to_owned())
    }

    /// The size of a pixel along y and x, in the unit of the resolution.
    pub fn pixel_size(&self) -> Result<[Option<f64>; 2]> {
        let size = |tag| {
            let bytes =
                self.tags.get(&tag).filter(|tag| tag.0 == 5).map(|tag| self.file.bytes(tag.2, 8)).transpose()?;
            let size = bytes.map(|bytes| self.file.number(&bytes[4..]) as f64 / self.file.number(&bytes[..4]) as f64);
            Ok::<_, Error>(size.filter(|size| size.is_normal()))
        };
        Ok([size(283)?, size(282)?])
    }

    pub fn plane(&self) -> Result<Plane> {
        let (bits, format, compression) = (self.number(258, 1)?, self.number(339, 1)?, self.number(259, 1)?);
        let kind =
            [(1, 'u'), (2, 'i'), (3, 'f'), (4, 'u')].into_iter().find(|known| known.0 == format && bits % 8 == 0);
        let dtype = kind
            .and_then(|kind| DataType::from_kind(kind.1, bits as usize / 8))
            .or((bits == 1).then_some(DataType::Bool));
        let dtype = dtype
            .ok_or_else(|| self.file.fault(format!("samples of {bits} bits in format {format} are not supported")))?;
        if ![1, 5, 8, 32946, 32773, 34925, 50000].contains(&compression) || self.number(266, 1)? != 1 {
            let name = if matches!(compression, 6 | 7) { "JPEG".to_owned() } else { compression.to_string() };
            return Err(self.file.fault(format!("the compression {name} is not supported")));
        }
        if self.number(32997, 1)? > 1 {
            return Err(self.file.fault("a page that is a whole volume is not supported"));
        }
        let plane =
            Plane { height: self.number(257, 0)?, width: self.number(256, 0)?, samples: self.number(277, 1)?, dtype };
        let is_sound = [plane.height, plane.width].iter().all(|len| (1..1 << 32).contains(len))
            && (1..=256).contains(&plane.samples);
        if is_sound { Ok(plane) } else { Err(self.file.fault("a page has an absurd size")) }
    }

    /// The height and width of what is decoded at a time. Uncompressed strips are read by the row.
    pub fn segment(&self, plane: Plane) -> Result<[u64; 2]> {
        let shape = [self.number(323, self.number(278, u64::MAX)?.min(plane.height))?, self.number(322, plane.width)?];
        let bytes =
            shape.iter().fold(plane.samples * plane.dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len));
        let is_sound = bytes > 0 && (bytes <= MOST_SEGMENT_BYTES || self.is_plain()? && !self.tags.contains_key(&322));
        if is_sound { Ok(shape) } else { Err(self.file.fault("a strip or tile is empty, or over 4 GiB")) }
    }

    pub fn is_plain(&self) -> Result<bool> {
        Ok(self.number(259, 1)? == 1)
    }

    /// Calls `put` with each row's part of a rectangle: its y and first x, its first sample and number of samples, and
    /// its bytes. `skipped` planes lie before this one's data, where ImageJ gives a whole stack one page.
    pub fn read(
        &self,
        plane: Plane,
        [rows, columns]: [Range<u64>; 2],
        skipped: u64,
        (buffers, decoded): (&mut DecodeBuffers, &mut Vec<u8>),
        mut put: impl FnMut([u64; 4], &[u8]),
    ) -> Result<()> {
        let ([height, width], size) = (self.segment(plane)?, plane.dtype.size());
        let (is_tiled, is_plain, predictor) = (self.tags.contains_key(&322), self.is_plain()?, self.number(317, 1)?);
        let samples = if self.number(284, 1)? == 2 { 1 } else { plane.samples };
        let row_len =
            if plane.dtype == DataType::Bool { (width * samples).div_ceil(8) } else { width * samples * size as u64 };
        let (down, across) = (plane.height.div_ceil(height), plane.width.div_ceil(width));
        let touched = segtools_grid::Region {
            frame: [0; 2],
            start: [0, rows.start, columns.start],
            end: [plane.samples / samples, rows.end, columns.end],
        };
        for [sample, y, x] in touched.cells([1, height, width]).positions() {
            let (index, top, left) =
                ((sample * down + y).saturating_mul(across).saturating_add(x), y * height, x * width);
            let [start, len] = if is_tiled { [324, 325] } else { [273, 279] }.map(|tag| self.nth(tag, index));
            let start = start?.ok_or_else(|| self.file.fault("a strip or tile is not listed"))?;
            let wanted = rows.start.max(top) - top..rows.end.min(top + height) - top;
            let first = if is_plain { wanted.start } else { 0 };
            let (needed, limit) = (((wanted.end - first) * row_len) as usize, height.saturating_mul(row_len));
            match len? {
                // A tile that was never written holds zeros.
                Some(0) if start == 0 => *decoded = vec![0; needed],
                _ if is_plain => {
                    let before = skipped.saturating_mul(plane.height).saturating_add(first).saturating_mul(row_len);
                    *decoded = self.file.bytes(start.saturating_add(before), needed as u64)?;
                }
                len => {
                    let encoded = self.file.bytes(start, len.unwrap_or(0).min(2 * limit + 4096))?;
                    decompress(self.number(259, 1)?, &encoded, limit as usize, buffers, decoded)
                        .map_err(|cause| self.file.fault(cause))?;
                }
            }
            let stored = decoded.get_mut(..needed).ok_or_else(|| self.file.fault("a strip or tile is cut short"))?;
            for (y, row) in (first..).zip(stored.chunks_mut(row_len as usize)).skip((wanted.start - first) as usize) {
                let unpacked: Vec<u8>;
                let row = if plane.dtype == DataType::Bool {
                    unpacked = row.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1)).collect();
                    &unpacked[..]
                } else {
                    undo_predictor(row, predictor, size, samples as usize, self.file.is_big_endian)
                        .map_err(|cause| self.file.fault(cause))?;
                    row
                };
                let [from, to] = [columns.start.max(left), columns.end.min(left + width)];
                put(
                    [top + y, from, sample, samples],
                    &row[((from - left) * samples) as usize * size..((to - left) * samples) as usize * size],
                );
            }
        }
        Ok(())
    }
}

fn decompress(
    compression: u64,
    mut encoded: &[u8],
    limit: usize,
    buffers: &mut DecodeBuffers,
    into: &mut Vec<u8>,
) -> Result<(), Fault> {
    let compressor = match compression {
        5 => {
            into.clear();
            into.resize(limit.min(encoded.len().saturating_mul(4096)), 0);
            let (mut decoder, mut len) = (weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8), 0);
            while len < into.len() {
                let step = decoder.decode_bytes(encoded, &mut into[len..]);
                (encoded, len) = (&encoded[step.consumed_in..], len + step.consumed_out);
                if !matches!(step.status?, weezl::LzwStatus::Ok) {
                    break;
                }
            }
            into.truncate(len);
            return Ok(());
        }
        32773 => {
            into.clear();
            while let Some(&count) = encoded.split_off_first().filter(|_| into.len() < limit) {
                match count {
                    ..128 => into.extend(encoded.split_off(..usize::from(count) + 1).ok_or("a strip is cut short")?),
                    128 => {}
                    _ => into.resize(
                        into.len() + 257 - usize::from(count),
                        *encoded.split_off_first().ok_or("a strip is cut short")?,
                    ),
                }
            }
            return Ok(());
        }
        34925 => Compressor::Lzma,
        50000 => Compressor::Zstd,
        _ => Compressor::Zlib,
    };
    compressor.decompress(encoded, limit, &mut buffers.zstd, into)
}

/// Also makes the row little-endian.
fn undo_predictor(
    row: &mut [u8],
    predictor: u64,
    size: usize,
    samples: usize,
    is_big_endian: bool,
) -> Result<(), String> {
    if is_big_endian && predictor != 3 {
        swap(row, size);
    }
    match predictor {
        1 => {}
        2 => segtools_grid::with_size!(size, N => {
            let widen = |bytes: [u8; N]| u64::from_le_bytes(std::array::from_fn(|byte| bytes.get(byte).copied().unwrap_or(0)));
            let row = row.as_chunks_mut::<N>().0;
            for at in samples..row.len() {
                let sum = widen(row[at]).wrapping_add(widen(row[at - samples]));
                row[at].copy_from_slice(&sum.to_le_bytes()[..N]);
            }
        }),
        // The bytes are differences, and sorted from all the most significant to all the least.
        3 => {
            (samples..row.len()).for_each(|at| row[at] = row[at].wrapping_add(row[at - samples]));
            let (sorted, count) = (row.to_vec(), row.len() / size);
            row.iter_mut()
                .enumerate()
                .for_each(|(at, byte)| *byte = sorted[(size - 1 - at % size) * count + at / size]);
        }
        _ => return Err(format!("the predictor {predictor} is not supported")),
    }
    Ok(())
}
