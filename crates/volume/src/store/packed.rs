//! Stores whose keys are listed in one file: zip archives and kerchunk references.

use super::{Entry, Node, Span, Stamp, Store};
use segtools_base::encoding::mix;
use segtools_base::{IoContext, Result, ensure, error};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

/// The most that is inflated to read a part of a zip's entry.
const MOST_INFLATED_BYTES: u64 = 1 << 30;

/// Where a value is.
pub(super) enum Value {
    Inline(Vec<u8>),
    Whole(Node),
    /// `len` bytes of a file. A zip's entry has a CRC-32, and may be deflated from a `size`.
    Part {
        file: Node,
        start: u64,
        len: u64,
        size: u64,
        crc: Option<u32>,
        is_deflated: bool,
    },
}

struct Packed {
    container: Node,
    stamp: Stamp,
    values: BTreeMap<String, Value>,
}

/// The root of a store.
pub(super) fn root(container: &Node, values: BTreeMap<String, Value>) -> Result<Node> {
    let stamp = container.stamp()?.unwrap_or(0);
    Ok(Node { store: Arc::new(Packed { container: container.clone(), stamp, values }), key: String::new() })
}

pub(super) fn open_zip(file: &Node) -> Result<Node> {
    let path = file
        .local_path()
        .ok_or_else(|| error!(Input, "{file} is a remote zip, which is not supported; download it"))?;
    let damaged = |cause| error!(Input, "{file} is not a readable zip ({cause}); restore it");
    let mut archive = zip::ZipArchive::new(std::fs::File::open(&path).cannot("read", &path)?).map_err(damaged)?;
    let mut values = BTreeMap::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let (name, method) = (entry.name().map_err(damaged)?, entry.compression());
        let is_deflated = method == zip::CompressionMethod::DEFLATE;
        let is_readable = !entry.encrypted() && (is_deflated || method == zip::CompressionMethod::STORE);
        ensure!(
            is_readable,
            Input,
            "{file} is encrypted, or compressed with {method}, which is not supported; unzip it"
        );
        let (start, len, size, crc) =
            (entry.data_start().unwrap_or(0), entry.compressed_size(), entry.size(), Some(entry.crc32()));
        if !name.ends_with('/') && !name.starts_with("__MACOSX/") {
            let key = name.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_owned();
            values.insert(key, Value::Part { file: file.clone(), start, len, size, crc, is_deflated });
        }
    }
    root(file, values)
}

impl Store for Packed {
    fn locate(&self, key: &str) -> String {
        self.container.child(key).to_string()
    }

    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        let within = |size| span.within(size).map_err(|cause| cause.about(self.locate(key)));
        // What a listed key refers to must exist: it is lost data, not an absent chunk.
        let fetch = |file: &Node, span, into: &mut Vec<u8>| {
            ensure!(
                file.read(span, into)?,
                Input,
                "{} refers to {file}, which is missing; restore it",
                self.locate(key)
            );
            Ok(())
        };
        match self.values.get(key) {
            None => return Ok(false),
            Some(Value::Whole(file)) => fetch(file, span, into)?,
            Some(Value::Inline(bytes)) => {
                *into =
                    within(bytes.len() as u64).map(|(start, len)| bytes[start as usize..][..len as usize].to_vec())?
            }
            Some(&Value::Part { ref file, start, len, size, crc, is_deflated }) => {
                let (offset, wanted) = within(size)?;
                if is_deflated {
                    let is_sound = size <= MOST_INFLATED_BYTES && len <= 2 * size + 1024;
                    ensure!(is_sound, Input, "{} is too large to read from a deflated zip; unzip it", self.locate(key));
                    fetch(file, Span::Range { start, len }, into)?;
                    let mut inflated = Vec::new();
                    let _ = flate2::bufread::DeflateDecoder::new(&into[..])
                        .take(offset + wanted)
                        .read_to_end(&mut inflated);
                    *into = inflated.split_off(inflated.len().min(offset as usize));
                } else {
                    fetch(file, Span::Range { start: start.saturating_add(offset), len: wanted }, into)?;
                }
                let is_intact = crc.filter(|_| wanted == size).is_none_or(|expected| {
                    let mut found = flate2::Crc::new();
                    found.update(into);
                    found.sum() == expected
                });
                ensure!(
                    is_intact && into.len() as u64 == wanted,
                    Input,
                    "{} is damaged; restore the zip",
                    self.locate(key)
                );
            }
        }
        Ok(true)
    }

    fn stamp(&self, key: &str) -> Result<Option<Stamp>> {
        Ok(match self.values.get(key) {
            None => None,
            Some(Value::Inline(_)) => Some(self.stamp),
            Some(Value::Whole(file) | Value::Part { file, .. }) => Some(mix([self.stamp, file.stamp()?.unwrap_or(0)])),
        })
    }

    fn list(&self, key: &str, visit: &mut dyn FnMut(Entry) -> bool) -> Result<bool> {
        let prefix = if key.is_empty() { String::new() } else { format!("{key}/") };
        let mut from = prefix.clone();
        while let Some(rest) = self.values.range(from..).next().and_then(|(key, _)| key.strip_prefix(&prefix)) {
            let (name, is_folder) = rest.split_once('/').map_or((rest, false), |(name, _)| (name, true));
            // '0' is the character after '/', so this skips all of a folder.
            from = format!("{prefix}{name}{}", if is_folder { '0' } else { '\0' });
            if !visit(Entry { name: name.to_owned(), is_folder, stamp: None }) {
                break;
            }
        }
        Ok(true)
    }

    fn is_seekable(&self, key: &str) -> bool {
        !matches!(self.values.get(key), Some(Value::Part { is_deflated: true, .. }))
    }

    fn is_slow(&self, _: &str) -> bool {
        let file = self.values.values().rev().find_map(|value| {
            if let Value::Whole(file) | Value::Part { file, .. } = value { Some(file) } else { None }
        });
        file.is_some_and(Node::is_slow)
    }

    fn local_path(&self, _: &str) -> Option<PathBuf> {
        self.container.local_path()
    }
}
