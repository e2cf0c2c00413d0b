//! What a block's task records: all that the merge needs, so that it decodes no chunk.
//!
//! A record is a header of fixed-size numbers and then its sections. A *linked* object is one that may continue in
//! another block. Faces name linked objects by their place among those, from 1.

use super::temporary::StoredChunk;
use crate::stages::blocks::has_neighbour;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::Record;
use segtools_grid::{Grid, Runs};
use segtools_kernels::faces;
use segtools_kernels::label::Objects;

/// The sections, in order: objects, linked objects, the low and high face across z, y and x, and notes.
const SECTIONS: usize = 9;
const OBJECTS: usize = 0;
const LINKED: usize = 1;
const FACES: usize = 2;
const NOTES: usize = 8;
const HEADER_FIELDS: usize = 5 + SECTIONS;

/// Builds records, reusing its buffers.
#[derive(Default)]
pub(crate) struct RecordBuilder {
    faces: [Runs; 6],
    /// For each local id, its place among the linked objects from 1, or 0.
    places: Vec<u32>,
}

/// A block's result, before it is a record.
pub(crate) struct BlockResult<'a> {
    pub stamp: u64,
    pub chunk: StoredChunk,
    pub runs: &'a Runs,
    pub objects: &'a Objects,
    /// Whether every object is linked, and not only those on a face.
    pub link_all: bool,
    /// Whatever else the operation's merge needs.
    pub notes: &'a [u8],
}

/// Copies those of a block's six faces that have a neighbouring block. The others are left without runs.
pub(crate) fn extract_faces(runs: &Runs, grid: &Grid, block: u64, faces: &mut [Runs; 6]) {
    for (side, face) in faces.iter_mut().enumerate() {
        let axis = side / 2;
        let is_high = side % 2 == 1;
        match has_neighbour(grid, block, side) && !runs.is_empty() {
            true => faces::extract(runs, axis, if is_high { runs.dims[axis] - 1 } else { 0 }, face),
            false => face.reset([0; 3]),
        }
    }
}

impl RecordBuilder {
    pub fn build(&mut self, result: BlockResult, grid: &Grid, block: u64, record: &mut Vec<u8>) {
        let BlockResult { stamp, chunk, runs, objects, link_all, notes } = result;
        extract_faces(runs, grid, block, &mut self.faces);
        self.places.clear();
        self.places.resize(objects.count() + 1, link_all.into());
        self.faces.iter().flat_map(|face| &face.values).for_each(|&id| self.places[id as usize] = 1);

        let mut ends = Vec::with_capacity(SECTIONS);
        record.resize(8 * HEADER_FIELDS, 0);
        record.extend(bytemuck::cast_slice::<_, u8>(&objects.sizes));
        record.extend(bytemuck::cast_slice::<_, u8>(&objects.firsts));
        ends.push(record.len());
        let mut linked = 0;
        for (object, place) in self.places[1..].iter_mut().enumerate().filter(|(_, place)| **place != 0) {
            linked += 1;
            *place = linked;
            record.varint(object as u64);
            record.varint(objects.values[object]);
        }
        ends.push(record.len());
        for face in &mut self.faces {
            face.values.iter_mut().for_each(|id| *id = self.places[*id as usize].into());
            faces::encode(face, record);
            ends.push(record.len());
        }
        record.extend(notes);
        ends.push(record.len());

        let fields = [stamp, chunk.len, chunk.checksum, objects.count() as u64, linked.into()];
        let header = fields.into_iter().chain(ends.iter().map(|&end| end as u64)).flat_map(u64::to_le_bytes);
        record.iter_mut().zip(header).for_each(|(byte, value)| *byte = value);
    }
}

/// A stored record, read section by section.
#[derive(Clone, Copy)]
pub(crate) struct BlockRecord<'a> {
    record: Record<'a>,
    pub stamp: u64,
    pub chunk: StoredChunk,
    pub objects: usize,
    pub linked: usize,
    ends: [u64; SECTIONS],
}

/// A block's objects, by local id less one.
#[derive(Default)]
pub(crate) struct RecordedObjects {
    bytes: Vec<u8>,
    pub sizes: Vec<u32>,
    pub firsts: Vec<u32>,
    /// Ascending.
    pub linked: Vec<LinkedObject>,
}

#[derive(Clone, Copy)]
pub(crate) struct LinkedObject {
    /// Its local id less one.
    pub object: usize,
    pub value: u64,
}

impl<'a> BlockRecord<'a> {
    pub fn open(record: Record<'a>) -> Result<Self> {
        let [stamp, len, checksum, objects, linked, ends @ ..] = record.header::<HEADER_FIELDS>()?;
        let is_consistent =
            linked <= objects && objects <= record.size() / 8 && ends[OBJECTS] == 8 * (HEADER_FIELDS as u64 + objects);
        if !is_consistent {
            return Err(damaged());
        }
        let chunk = StoredChunk { len, checksum };
        Ok(Self { record, stamp, chunk, objects: objects as usize, linked: linked as usize, ends })
    }

    pub fn block(&self) -> u64 {
        self.record.task()
    }

    fn section(&self, section: usize, into: &mut Vec<u8>) -> Result<()> {
        let start = section.checked_sub(1).map_or(8 * HEADER_FIELDS as u64, |before| self.ends[before]);
        self.record.read(start..self.ends[section], into)
    }

    /// Reads the linked objects only.
    pub fn read_linked(&self, into: &mut RecordedObjects) -> Result<()> {
        self.section(LINKED, &mut into.bytes)?;
        let mut take = Take(&into.bytes);
        into.linked.clear();
        for _ in 0..self.linked {
            into.linked.push(LinkedObject { object: take.below(self.objects as u64)? as usize, value: take.varint()? });
        }
        Ok(())
    }

    pub fn read_objects(&self, into: &mut RecordedObjects) -> Result<()> {
        self.read_numbers(0, &mut into.sizes)?;
        self.read_firsts(into)
    }

    /// The same without the sizes.
    pub fn read_firsts(&self, into: &mut RecordedObjects) -> Result<()> {
        self.read_numbers(self.objects, &mut into.firsts)?;
        self.read_linked(into)
    }

    /// Reads a number for each object, from the `first` of those after the header on.
    fn read_numbers(&self, first: usize, into: &mut Vec<u32>) -> Result<()> {
        into.resize(self.objects, 0);
        self.record.read_into((8 * HEADER_FIELDS + 4 * first) as u64, bytemuck::cast_slice_mut(into))
    }

    pub fn read_face(
        &self,
        grid: &Grid,
        axis: usize,
        is_high: bool,
        bytes: &mut Vec<u8>,
        face: &mut Runs,
    ) -> Result<()> {
        self.section(FACES + 2 * axis + usize::from(is_high), bytes)?;
        faces::decode(bytes, grid.region(self.block()).dims(), axis, self.linked as u64, face)
    }

    pub fn read_notes(&self, into: &mut Vec<u8>) -> Result<()> {
        self.section(NOTES, into)
    }
}
