//! Zip archives. Only their list of entries is read with the zip crate, so that threads can read entries at once.

use super::container::{self, Contents};
use super::zip_index::{self, IndexPlace};
use super::{Node, Span};
use crate::codec::crc32;
use flate2::bufread::DeflateDecoder;
use segtools_base::{IoContext, Result, bail, ensure, error};
use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use zip::{CompressionMethod, ZipArchive};

/// The most that is inflated to read a part of an entry.
const MOST_INFLATED_BYTES: u64 = 1 << 30;

/// One file in an archive.
pub(super) struct ZipEntry {
    pub archive: Node,
    /// The size once inflated.
    pub size: u64,
    pub is_deflated: bool,
    stored_start: u64,
    stored_len: u64,
    crc32: u32,
}

/// The root of the store that an archive holds.
pub(super) fn open(file: &Node) -> Result<Node> {
    let Some(path) = file.local_path() else {
        bail!(Input, "{file} is a remote zip, which is not supported; download it");
    };
    let damaged = |cause| error!(Input, "{file} is not a readable zip ({cause}); restore it");
    let opened = std::fs::File::open(&path).cannot("read", &path)?;
    let mut archive = ZipArchive::new(&opened).map_err(damaged)?;
    let mut last_record = None;
    let mut contents = BTreeMap::new();
    for index in 0..archive.len() {
        let listed = archive.by_index_raw(index).map_err(damaged)?;
        last_record = last_record.max(Some(listed.central_header_start()));
        let name = listed.name().map_err(damaged)?;
        let method = listed.compression();
        ensure!(
            !listed.encrypted() && [CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&method),
            Input,
            "{file} is encrypted, or compressed with {method}, which is not supported; unzip it"
        );
        if name.ends_with('/') || name.starts_with("__MACOSX/") {
            continue;
        }
        let key = name.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_owned();
        let entry = ZipEntry {
            archive: file.clone(),
            size: listed.size(),
            is_deflated: method == CompressionMethod::DEFLATE,
            stored_start: listed.data_start().unwrap_or(0),
            stored_len: listed.compressed_size(),
            crc32: listed.crc32(),
        };
        contents.insert(key, Contents::Zipped(entry));
    }
    let place =
        IndexPlace { archive_start: archive.offset(), first_record: archive.central_directory_start(), last_record };
    zip_index::check(&opened, &place).map_err(|cause| damaged(cause.into()))?;
    container::root(file, contents, Vec::new())
}

impl ZipEntry {
    /// Replaces `into` by some of the entry's bytes. Returns whether the archive still exists.
    pub fn read(&self, wanted: Range<u64>, into: &mut Vec<u8>) -> Result<bool> {
        let stored = if self.is_deflated {
            let is_sound = self.size <= MOST_INFLATED_BYTES && self.stored_len <= 2 * self.size + 1024;
            ensure!(is_sound, Input, "it is too large to read from a deflated zip; unzip it");
            0..self.stored_len
        } else {
            wanted.clone()
        };
        if !self.archive.read(Span::shifted(stored, self.stored_start), into)? {
            return Ok(false);
        }
        if self.is_deflated {
            *into = inflate(into, &wanted);
        }
        let wanted_len = wanted.end - wanted.start;
        // The checksum covers only the whole entry.
        let is_intact = into.len() as u64 == wanted_len && (wanted_len < self.size || crc32(into) == self.crc32);
        ensure!(is_intact, Input, "it is damaged; restore the zip");
        Ok(true)
    }
}

/// Some of the bytes that a stream inflates to, or fewer if it is damaged.
fn inflate(deflated: &[u8], wanted: &Range<u64>) -> Vec<u8> {
    let mut inflated = Vec::new();
    let _ = DeflateDecoder::new(deflated).take(wanted.end).read_to_end(&mut inflated);
    inflated.drain(..inflated.len().min(wanted.start as usize));
    inflated
}
