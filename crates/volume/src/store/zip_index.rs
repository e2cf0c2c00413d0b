//! Checking a zip's index, which has no checksum. A name that is damaged or passed over would read as an absent chunk.

use segtools_system::positioned::{self, Place};
use std::fs::File;
use std::io::{self, BufReader, Read};

const RECORD_SIGNATURE: &[u8] = b"PK\x01\x02";
/// The bytes before the name, in a record of the index and in an entry's own header.
const RECORD_BYTES: usize = 46;
const HEADER_BYTES: usize = 30;
const ZIP64_FIELD: u64 = 1;

/// Where the zip crate has found the index.
pub(super) struct IndexPlace {
    /// The bytes in front of the archive, which its offsets leave out.
    pub archive_start: u64,
    pub first_record: u64,
    pub last_record: Option<u64>,
}

/// Fails unless the index ends with its last known record, and has each name as the entry's own header has it.
pub(super) fn check(file: &File, place: &IndexPlace) -> io::Result<()> {
    let mut index = BufReader::new(Place { file, offset: place.first_record });
    let mut position = place.first_record;
    loop {
        let mut record = take(&mut index, RECORD_SIGNATURE.len())?;
        if record != RECORD_SIGNATURE {
            return Ok(());
        }
        if Some(position) > place.last_record {
            return Err(io::Error::other("its index has more entries than it states"));
        }
        record.extend(take(&mut index, RECORD_BYTES - record.len())?);
        let name = take(&mut index, number(&record[28..30]) as usize)?;
        let extra = take(&mut index, number(&record[30..32]) as usize)?;
        let comment = take(&mut index, number(&record[32..34]) as usize)?;
        position += (RECORD_BYTES + name.len() + extra.len() + comment.len()) as u64;

        let offset = header_offset(&record, &extra).ok_or(io::ErrorKind::InvalidData)?;
        let mut header = vec![0; HEADER_BYTES + name.len()];
        positioned::read(file, offset.saturating_add(place.archive_start), &mut header)?;
        if header[26..28] != record[28..30] || !is_same_name(&header[HEADER_BYTES..], &name) {
            return Err(io::Error::other(format!("its index is damaged at {:.100}", name.escape_ascii().to_string())));
        }
    }
}

fn take(reader: &mut impl Read, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Some writers on Windows turn the slashes in only one of the two names.
fn is_same_name(a: &[u8], b: &[u8]) -> bool {
    let forward = |&byte: &u8| if byte == b'\\' { b'/' } else { byte };
    a.iter().map(forward).eq(b.iter().map(forward))
}

/// Where a record says that its entry's header is.
fn header_offset(record: &[u8], mut extra: &[u8]) -> Option<u64> {
    let is_in_extra = |field: &[u8]| field == [0xff; 4];
    if !is_in_extra(&record[42..46]) {
        return Some(number(&record[42..46]));
    }
    // The two sizes come first, as far as they too have overflowed.
    let start = 8 * record[20..28].chunks(4).filter(|size| is_in_extra(size)).count();
    loop {
        let (head, rest) = extra.split_at_checked(4)?;
        let (data, later) = rest.split_at_checked(number(&head[2..]) as usize)?;
        if number(&head[..2]) == ZIP64_FIELD {
            return data.get(start..start + 8).map(number);
        }
        extra = later;
    }
}
