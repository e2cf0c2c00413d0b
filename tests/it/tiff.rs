//! Damaged TIFF metadata gives a result or an error: never a panic, a hang or a huge allocation.
//!
//! The Python suite compares sound files with tifffile.

use crate::support::*;
use fastrand::Rng;
use std::process::Command;

const SHORT: u16 = 3;
const LONG: u16 = 4;
/// A page's pixels, as 4 rows of 6.
const PLANE_BYTES: u64 = 24;

/// An entry of a page.
#[derive(Clone, Copy)]
struct Tag {
    id: u16,
    value_type: u16,
    count: u64,
    value: u64,
}

/// A little-endian TIFF of 8-bit planes, whose tags `edit` may change. The pixels come first, and the description next.
fn tiff(is_big: bool, pages: u64, description: &[u8], mut edit: impl FnMut(&mut Vec<Tag>)) -> Vec<u8> {
    let size = if is_big { 8 } else { 4 };
    let put = |file: &mut Vec<u8>, number: u64, size: usize| file.extend(&number.to_le_bytes()[..size]);
    let mut file = if is_big { b"II+\0\x08\0\0\0".to_vec() } else { b"II*\0".to_vec() };
    let pixels = 2 * size as u64;
    let text = pixels + pages * PLANE_BYTES;
    put(&mut file, text + description.len() as u64, size);
    file.extend((0..pages * PLANE_BYTES).map(|pixel| pixel as u8));
    file.extend(description);
    for page in 0..pages {
        let number = |id, value_type, value| Tag { id, value_type, count: 1, value };
        let mut tags = vec![number(256, LONG, 6), number(257, LONG, 4), number(258, SHORT, 8), number(259, SHORT, 1)];
        tags.extend(
            (!description.is_empty()).then_some(Tag { count: description.len() as u64, ..number(270, 2, text) }),
        );
        tags.extend([number(273, LONG, pixels + page * PLANE_BYTES), number(277, SHORT, 1), number(278, LONG, 4)]);
        tags.push(number(279, LONG, PLANE_BYTES));
        edit(&mut tags);
        put(&mut file, tags.len() as u64, if is_big { 8 } else { 2 });
        for tag in tags {
            for (number, size) in [(tag.id.into(), 2), (tag.value_type.into(), 2), (tag.count, size), (tag.value, size)]
            {
                put(&mut file, number, size);
            }
        }
        let next = if page + 1 < pages { (file.len() + size) as u64 } else { 0 };
        put(&mut file, next, size);
    }
    file
}

pub fn plain_tiff(pages: u64, description: &str) -> Vec<u8> {
    tiff(false, pages, description.as_bytes(), |_| {})
}

/// Numbers at which something may overflow, or be allocated.
fn awkward_number(random: &mut Rng) -> u64 {
    match random.u8(..3) {
        0 => random.u64(..9),
        1 => (1_u64 << random.choice([8, 16, 21, 22, 31, 32, 62, 63]).unwrap()) - random.u64(..2),
        _ => random.choice([u64::MAX, 5, 8, 24, 32773, 34925, 50000]).unwrap(),
    }
}

/// Reads every voxel of an input, on Linux with 2 GiB of addresses and 20 seconds of CPU. Returns whether that
/// succeeded.
#[track_caller]
fn is_read(sandbox: &Sandbox, input: &str, seed: u64) -> bool {
    let arguments = format!("info {input} --stats --threads 1 --memory 200M --quiet");
    let mut command = sandbox.command(&arguments);
    if cfg!(target_os = "linux") {
        command = Command::new("sh");
        command.args(["-c", r#"ulimit -v 2097152; ulimit -t 20; exec "$0" $1"#, PROGRAM, &arguments]);
    }
    let output = command.env("RAYON_NUM_THREADS", "2").current_dir(sandbox.path("")).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let is_error = matches!(output.status.code(), Some(1 | 2)) && stderr.contains("error: ");
    assert!((output.status.success() || is_error) && !stderr.contains("panicked"), "seed {seed}: {output:?}");
    output.status.success()
}

/// Has `damage` write files and name an input, for many seeds. Both results and errors must occur.
fn try_seeds(damage: impl Fn(&Sandbox, &mut Rng) -> String) {
    let sandbox = Sandbox::new();
    let seeds = 0..200;
    let read = seeds.clone().filter(|&seed| is_read(&sandbox, &damage(&sandbox, &mut Rng::with_seed(seed)), seed));
    let count = read.count() as u64;
    assert!((10..seeds.end - 10).contains(&count), "{count} were read");
}

/// Replaces some of the numbers, words or signs in a text.
fn damage_text(text: &str, random: &mut Rng) -> Vec<u8> {
    let kind = |letter: &u8| (letter.is_ascii_digit(), letter.is_ascii_alphabetic());
    let sound = Vec::from_iter(text.as_bytes().chunk_by(|a, b| kind(a) == kind(b)));
    let numbers = Vec::from_iter((0..sound.len()).filter(|&place| sound[place][0].is_ascii_digit()));
    let mut pieces = Vec::from_iter(sound.iter().map(|piece| piece.to_vec()));
    for _ in 0..random.usize(1..4) {
        let place = if random.bool() { *random.choice(&numbers).unwrap() } else { random.usize(..pieces.len()) };
        pieces[place] = match random.u8(..6) {
            0..3 => awkward_number(random).to_string().into_bytes(),
            3 => random.choice(&sound).unwrap().to_vec(),
            4 => random.choice(["", "-1", "1e308", "NaN", "0.5", "\\u", "é", "XYZZCC"]).unwrap().into(),
            _ => vec![random.u8(..)],
        };
    }
    pieces.concat()
}

/// Tries a description of six planes, in a file with all their pages or one, by itself or in a folder.
fn try_description(text: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("in.tif", plain_tiff(6, text));
    assert_eq!(sandbox.ok("info in.tif --stats")["max"], 6 * PLANE_BYTES - 1);
    try_seeds(|sandbox, random| {
        let pages = random.choice([1, 6, 6]).unwrap();
        let file = tiff(random.bool(), pages, &damage_text(text, random), |_| {});
        sandbox.write("all/1.tif", &file);
        sandbox.write("all/2.tif", &file);
        random.choice(["all/1.tif", "all/1.tif", "all/1.tif --axes tzyx", "all", "all/{t}.tif"]).unwrap().to_owned()
    });
}

#[test]
fn damaged_bytes() {
    try_seeds(|sandbox, random| {
        let mut file = tiff(random.bool(), 2, b"", |_| {});
        for _ in 0..random.usize(1..4) {
            let place = if random.u8(..4) == 0 { random.usize(..16) } else { random.usize(..file.len()) };
            file[place] = awkward_number(random) as u8;
        }
        file.truncate(if random.u8(..8) == 0 { random.usize(..file.len()) } else { file.len() });
        sandbox.write("in.tif", file);
        "in.tif".to_owned()
    });
}

#[test]
fn damaged_tags() {
    let ids = [254, 256, 257, 258, 259, 266, 270, 273, 277, 278, 279, 282, 284, 296, 317, 322, 323, 324, 325, 339];
    try_seeds(|sandbox, random| {
        let mut changes = Vec::new();
        for _ in 0..random.usize(1..4) {
            let value_type = random.choice([LONG, LONG, LONG, 16, 5, 0]).unwrap();
            let count = if random.u8(..4) == 0 { awkward_number(random) } else { 1 };
            changes.push(Tag { id: random.choice(ids).unwrap(), value_type, count, value: awkward_number(random) });
        }
        let description = random.choice(["", "ImageJ=1\nimages=2\nslices=2"]).unwrap();
        let is_in_all_pages = random.bool();
        let file = tiff(random.bool(), random.u64(1..3), description.as_bytes(), |tags| {
            // Of a repeated tag the first counts.
            tags.splice(..0, changes.iter().copied().filter(|_| is_in_all_pages || random.bool()));
        });
        sandbox.write("in.tif", file);
        "in.tif".to_owned()
    });
}

#[test]
fn damaged_imagej_settings() {
    try_description(
        "ImageJ=1\nimages=6\nchannels=2\nslices=3\nframes=1\norder=zct\nunit=\\u00B5m\nspacing=2\ncf=0\nc0=5\nc1=1\n",
    );
}

#[test]
fn damaged_json_of_tifffile() {
    try_description(r#"{"shape": [1, 3, 2, 4, 6], "axes": "TZEYX", "truncated": false}"#);
    try_description(r#"{"shape": [6, 4, 6, 1], "axes": "QYXS", "note": true}"#);
}

const PIXELS: &str = r#"Pixels DimensionOrder="XYZCT" SizeX="6" SizeY="4" SizeZ="6" PhysicalSizeZ="2""#;

#[test]
fn damaged_ome_xml() {
    try_description(&format!(
        r#"<OME><Image><{PIXELS} SizeC="1" SizeT="1"><Channel Name="a"/><TiffData IFD="2" PlaneCount="4"/>
        <TiffData FirstZ="4" FirstC="0" IFD="0" PlaneCount="2"/></Pixels><AnnotationRef ID="m"/></Image>
        <XMLAnnotation ID="m"><ModuloAlongZ Type="lambda" Start="0" End="1" Step="1"/></XMLAnnotation></OME>"#
    ));
}

#[test]
fn damaged_companion_files() {
    let data = |c| format!(r#"<TiffData FirstC="{c}" PlaneCount="6"><UUID FileName="{c}.tif">u{c}</UUID></TiffData>"#);
    let companion = format!(r#"<OME><Image><{PIXELS} SizeC="2">{}{}</Pixels></Image></OME>"#, data(0), data(1));
    try_seeds(|sandbox, random| {
        for c in 0..2 {
            let pointer = format!(r#"<OME UUID="u{c}"><BinaryOnly MetadataFile="set.ome"/></OME>"#);
            sandbox.write(&format!("all/{c}.tif"), plain_tiff(6, &pointer));
        }
        sandbox.write("all/set.ome", damage_text(&companion, random));
        random.choice(["all/0.tif", "all/1.tif", "all", "all/{c}.tif"]).unwrap().to_owned()
    });
}
