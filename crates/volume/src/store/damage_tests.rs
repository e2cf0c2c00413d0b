//! Damaged references and zip indexes give an error or a result, and never a panic or a hang.

use super::{Access, Node, Span};
use crate::array::{ChunkBuffers, Document};
use crate::codec::crc32;
use fastrand::Rng;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use segtools_base::Result;
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;

const TRIALS: u64 = 2000;
const VOXELS: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Of four chunks of two voxels.
fn array_metadata() -> String {
    let metadata = json!({
        "zarr_format": 2, "shape": [8], "chunks": [2], "dtype": "|u1",
        "fill_value": 0, "order": "C", "filters": null, "compressor": null,
    });
    metadata.to_string()
}

/// Asks everything of each file that a store lists. Any of it may fail.
fn visit_all(folder: &Node) {
    for entry in folder.entries(100).unwrap_or_default().iter().filter(|entry| !matches!(&*entry.name, "" | ".")) {
        let node = folder.child(&entry.name);
        if entry.is_folder {
            visit_all(&node);
        }
        let _ = node.stamp();
        for span in [Span::Whole { limit: 1 << 20 }, Span::Range { start: 1, len: 1 }, Span::Tail { len: 2 }] {
            let _ = node.read(span, &mut Vec::new());
        }
    }
}

/// The voxels of the array `a` in a file, with 0 for an absent chunk.
fn read_array(file: &Path) -> Result<Vec<u8>> {
    visit_all(&Node::at(file, &Access::default())?);
    let node = Node::at(&file.join("a"), &Access::default())?;
    let Some(document) = Document::read(&node)? else { return Ok(Vec::new()) };
    let array = document.open(&node)?;
    let mut voxels = Vec::new();
    for chunk in (0..4).filter(|_| array.layout().shape == [8]) {
        let mut bytes = Vec::new();
        let is_stored = array.decode(&[chunk], &mut ChunkBuffers::default(), &mut bytes)?;
        voxels.extend(if is_stored { bytes } else { vec![0; 2] });
    }
    Ok(voxels)
}

fn references() -> Value {
    json!({
        "version": 1,
        "templates": {"u": "raw", "f": "{{stem}}.bin"},
        "refs": {"a/.zarray": array_metadata(), "a/0": "base64:AQI=", "a/1": ["{{f(stem='raw')}}", 2, 2], "all": ["raw.bin"]},
        "gen": [{
            "key": "a/{{i + j}}", "url": "{{u}}.bin", "offset": "{{i * 2}}", "length": "2",
            "dimensions": {"i": {"start": 2, "stop": 4, "step": 1}, "j": [0]},
        }],
    })
}

/// None of these is a URL, so nothing leaves the machine.
fn odd_value(random: &mut Rng) -> Value {
    let values = json!([
        null, true, 0, -1, 1.5, 1e300, u64::MAX, i64::MAX, i64::MIN, 1_u64 << 40, [], {}, [[]], [null, 1, 2], {"stop": -3},
        "", ".", "..", "/", "a//b", "\u{0}", "é", "base64:", "base64:=", "refs.json", "missing.bin", "18446744073709551615",
        "{{", "}}", "{{}}", "{{f}}", "{{f(stem=f)}}", "{{f(1)}}", "{{u * 99999999999}}", "{{1 // 0}}", "{{2 ** 9999}}",
        "{{-9223372036854775807 - 2}}", "{% for a in u %}", "{#",
        ["raw.bin", u64::MAX, u64::MAX], ["raw.bin", 0, 1_u64 << 40], ["raw.bin", 7, 0],
    ]);
    random.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Replaces, removes or renames something at any depth.
fn damage_value(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Array(items) if !items.is_empty() && random.u8(..8) > 0 => {
            let place = random.usize(..items.len());
            if random.u8(..6) == 0 { drop(items.remove(place)) } else { damage_value(&mut items[place], random) }
        }
        Value::Object(fields) if !fields.is_empty() && random.u8(..12) > 0 => {
            let name = random.choice(fields.keys()).unwrap().clone();
            if random.u8(..6) > 0 {
                return damage_value(&mut fields[&name], random);
            }
            if let (Some(removed), Value::String(new_name)) = (fields.shift_remove(&name), odd_value(random)) {
                fields.insert(new_name, removed);
            }
        }
        _ => *value = odd_value(random),
    }
}

/// Changes, overwrites with an extreme, or cuts out some bytes.
fn damage_bytes(bytes: &mut Vec<u8>, from: usize, random: &mut Rng) {
    let start = random.usize(from.min(bytes.len() - 1)..bytes.len());
    let end = bytes.len().min(start + random.usize(1..=8));
    match random.u8(..8) {
        0 => bytes[start..end].fill(0),
        1 | 2 => bytes[start..end].fill(0xff),
        3 => drop(bytes.drain(start..end)),
        _ => bytes[start] = random.u8(..),
    }
}

#[test]
fn damaged_references() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("refs.json");
    std::fs::write(folder.path().join("raw.bin"), VOXELS).unwrap();
    std::fs::write(&file, references().to_string()).unwrap();
    assert_eq!(read_array(&file).unwrap(), VOXELS);
    let mut refused = 0;
    for seed in 0..TRIALS {
        let random = &mut Rng::with_seed(seed);
        let mut document = references();
        (0..random.u8(..3)).for_each(|_| damage_value(&mut document, random));
        let mut bytes = document.to_string().into_bytes();
        if document == references() {
            damage_bytes(&mut bytes, 0, random);
        }
        std::fs::write(&file, bytes).unwrap();
        refused += u64::from(read_array(&file).is_err());
    }
    assert!((TRIALS / 4..TRIALS - 100).contains(&refused), "{refused}");
}

fn put(bytes: &mut Vec<u8>, len: usize, numbers: &[usize]) {
    numbers.iter().for_each(|&number| bytes.extend(&(number as u64).to_le_bytes()[..len]));
}

struct Archive {
    bytes: Vec<u8>,
    index_start: usize,
}

/// Every other entry is deflated. With `is_zip64`, the index has each entry's sizes and place in 64 bits.
fn archive(is_zip64: bool) -> Archive {
    let mut files = vec![("a/.zarray".to_owned(), array_metadata().into_bytes())];
    files.extend(VOXELS.chunks(2).enumerate().map(|(chunk, voxels)| (format!("a/{chunk}"), voxels.to_vec())));
    let (mut bytes, mut index) = (Vec::new(), Vec::new());
    for (number, (name, contents)) in files.iter().enumerate() {
        let mut deflater = DeflateEncoder::new(Vec::new(), Compression::fast());
        deflater.write_all(contents).unwrap();
        let (method, stored) = if number % 2 == 0 { (8, deflater.finish().unwrap()) } else { (0, contents.clone()) };
        let checksum = crc32(contents) as usize;
        let narrow = |number: usize| if is_zip64 { u32::MAX as usize } else { number };

        index.extend(b"PK\x01\x02");
        put(&mut index, 2, &[45, 45, 0, method, 0, 33]);
        put(&mut index, 4, &[checksum, narrow(stored.len()), narrow(contents.len())]);
        put(&mut index, 2, &[name.len(), if is_zip64 { 28 } else { 0 }, 0, 0, 0]);
        put(&mut index, 4, &[0, narrow(bytes.len())]);
        index.extend(name.bytes());
        if is_zip64 {
            put(&mut index, 2, &[1, 24]);
            put(&mut index, 8, &[contents.len(), stored.len(), bytes.len()]);
        }

        bytes.extend(b"PK\x03\x04");
        put(&mut bytes, 2, &[45, 0, method, 0, 33]);
        put(&mut bytes, 4, &[checksum, stored.len(), contents.len()]);
        put(&mut bytes, 2, &[name.len(), 0]);
        bytes.extend(name.bytes().chain(stored));
    }
    let index_start = bytes.len();
    bytes.extend(&index);
    bytes.extend(b"PK\x05\x06");
    put(&mut bytes, 2, &[0, 0, files.len(), files.len()]);
    put(&mut bytes, 4, &[index.len(), index_start]);
    put(&mut bytes, 2, &[0]);
    Archive { bytes, index_start }
}

#[test]
fn a_damaged_zip_index_gives_the_voxels_or_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.zip");
    for is_zip64 in [false, true] {
        let Archive { bytes: intact, index_start } = archive(is_zip64);
        std::fs::write(&file, &intact).unwrap();
        assert_eq!(read_array(&file).unwrap(), VOXELS);
        let mut refused = 0;
        for seed in 0..TRIALS {
            let random = &mut Rng::with_seed(seed);
            let mut bytes = intact.clone();
            let from = if seed % 4 == 0 { 0 } else { index_start };
            (0..random.u8(1..3)).for_each(|_| damage_bytes(&mut bytes, from, random));
            std::fs::write(&file, bytes).unwrap();
            match read_array(&file) {
                Ok(voxels) => assert!(voxels == VOXELS || voxels.is_empty(), "seed {seed}: {voxels:?}"),
                Err(_) => refused += 1,
            }
        }
        assert!((TRIALS / 4..TRIALS - 100).contains(&refused), "{refused}");
    }
}
