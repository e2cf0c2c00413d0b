//! Giving ids to the pieces that objects were split into.
//!
//! [`survey`] notes what each block has of each piece. That is sorted by object, so that only one is looked at at a
//! time, and [`joining`] rids it of small pieces.

mod joining;
mod survey;

use super::reduce::{Scratch, Sorter};
use crate::sources::cast::id_bits;
use crate::sources::id_map::{self, IdMap};
use joining::{Joined, Joining};
use segtools_base::Result;
use segtools_blockwise::{Engine, Resources};
use segtools_grid::{DataType, Frame};
use survey::{Sighting, read_sightings};

pub(crate) use survey::{Pieces, part};

/// A sighting in the form that sorts: time point, channel, object, kind, piece, and two numbers.
type Row = [u64; 7];
/// The kind of a row of voxels. Those of faces come after, and each block and axis has its own.
const VOXELS: u64 = 0;

/// Which id each piece gets.
pub(crate) struct Numbering {
    /// The type of the objects' ids.
    dtype: DataType,
    /// The pieces that keep their object's id: the piece, its time point and channel, and the id's bits.
    kept: Sorter<4>,
    /// The others: the first voxel of their group, and then the piece, its time point and channel.
    fresh: Sorter<4>,
    largest_id: u64,
    new_ids: u64,
    /// The objects that there were.
    old_objects: u64,
    /// Those of them that are several now.
    pub split: u64,
}

impl Pieces<'_> {
    /// Numbers the pieces, having joined those of under `least_voxels` to others. The objects' ids have the `dtype`.
    pub fn number(self, dtype: DataType, least_voxels: u64, engine: &Engine) -> Result<Numbering> {
        let joins = least_voxels > 1;
        let records = self.survey(joins, engine)?;
        let mut rows: Sorter<7> = Sorter::new(Scratch::of(engine));
        for record in records.iter() {
            let ([t, c], _) = self.grid().locate(record.task());
            read_sightings(record, |object, piece, sighting| {
                rows.push(match sighting {
                    Sighting::Voxels { first, count } => [t, c, object, VOXELS, piece, first, count],
                    Sighting::Faces { other, axis, count } => {
                        [t, c, object, 1 + 3 * record.task() + axis as u64, piece, other, count]
                    }
                })
            })?;
        }
        let [dz, dy, dx] = self.pieces.space().voxel_size();
        let mut walk = Walk {
            numbering: Numbering::new(dtype, engine),
            rule: joins.then_some(JoinRule { least_voxels, face_areas: [dy * dx, dz * dx, dz * dy] }),
            resources: engine.resources,
            object: None,
        };
        rows.for_each(|row| walk.add(row))?;
        walk.end_object()?;
        Ok(walk.numbering)
    }
}

#[derive(Clone, Copy)]
struct JoinRule {
    least_voxels: u64,
    face_areas: [f64; 3],
}

#[derive(Clone, Copy)]
struct Piece {
    number: u64,
    first_voxel: u64,
    voxels: u64,
}

/// The object whose rows are coming.
struct OpenObject {
    frame: Frame,
    id: u64,
    /// The piece whose rows are coming.
    piece: Option<Piece>,
    /// The earliest of its groups so far, which may yet keep the id.
    earliest: Option<Joined>,
    groups: u64,
    /// Only where pieces are joined are they held.
    joining: Joining,
}

/// Goes through the sorted rows.
struct Walk {
    numbering: Numbering,
    rule: Option<JoinRule>,
    resources: Resources,
    object: Option<OpenObject>,
}

impl Walk {
    fn add(&mut self, [t, c, id, kind, number, first_or_other, count]: Row) -> Result<()> {
        if self.object.as_ref().is_some_and(|open| (open.frame, open.id) != ([t, c], id)) {
            self.end_object()?;
        }
        let joining = Joining::default();
        let begun = OpenObject { frame: [t, c], id, piece: None, earliest: None, groups: 0, joining };
        let object = self.object.get_or_insert(begun);
        if let Some(piece) = object.piece.as_mut().filter(|piece| kind == VOXELS && piece.number == number) {
            piece.voxels += count;
            return Ok(());
        }
        object.end_piece(self.rule.is_some(), &mut self.numbering)?;
        match kind {
            VOXELS => object.piece = Some(Piece { number, first_voxel: first_or_other, voxels: count }),
            _ => object.joining.add_faces([number, first_or_other], ((kind - 1) % 3) as usize, count),
        }
        // The sorting takes the other half.
        let remedy = "a larger --min-depth with --restart, or no --min-size";
        self.resources.require("joining the small pieces of one object", 2 * object.joining.bytes(), remedy)
    }

    fn end_object(&mut self) -> Result<()> {
        let Some(mut object) = self.object.take() else { return Ok(()) };
        let numbering = &mut self.numbering;
        object.end_piece(self.rule.is_some(), numbering)?;
        if let Some(JoinRule { least_voxels, face_areas }) = self.rule {
            let groups = std::mem::take(&mut object.joining).finish(least_voxels, face_areas);
            groups.into_iter().try_for_each(|group| object.add_group(group, numbering))?;
        }
        let [t, c] = object.frame;
        let mut kept = object.earliest.iter().flat_map(|group| &group.pieces);
        kept.try_for_each(|&piece| numbering.kept.push([piece, t, c, object.id]))?;
        numbering.largest_id = numbering.largest_id.max(numbering.dtype.integer(object.id).max(0) as u64);
        numbering.old_objects += 1;
        numbering.split += u64::from(object.groups > 1);
        Ok(())
    }
}

impl OpenObject {
    fn end_piece(&mut self, joins: bool, numbering: &mut Numbering) -> Result<()> {
        let Some(Piece { number, first_voxel, voxels }) = self.piece.take() else { return Ok(()) };
        if joins {
            self.joining.add_piece(number, first_voxel, voxels);
            return Ok(());
        }
        self.add_group(Joined { first_voxel, pieces: vec![number] }, numbering)
    }

    /// Whichever of this group and the earliest one is later gets a new id.
    fn add_group(&mut self, mut group: Joined, numbering: &mut Numbering) -> Result<()> {
        self.groups += 1;
        let Some(earliest) = &mut self.earliest else {
            self.earliest = Some(group);
            return Ok(());
        };
        if group.first_voxel < earliest.first_voxel {
            std::mem::swap(earliest, &mut group);
        }
        numbering.new_ids += 1;
        let [t, c] = self.frame;
        group.pieces.iter().try_for_each(|&piece| numbering.fresh.push([group.first_voxel, piece, t, c]))
    }
}

impl Numbering {
    fn new(dtype: DataType, engine: &Engine) -> Self {
        let [kept, fresh] = [(); 2].map(|()| Sorter::new(Scratch::of(engine)));
        Self { dtype, kept, fresh, largest_id: 0, new_ids: 0, old_objects: 0, split: 0 }
    }

    /// The objects that there are now.
    pub fn objects(&self) -> u64 {
        self.old_objects + self.new_ids
    }

    /// The largest of the new ids, if there are any.
    pub fn largest_new_id(&self) -> Option<i128> {
        (self.new_ids > 0).then_some(i128::from(self.largest_id) + i128::from(self.new_ids))
    }

    /// Maps each piece to its id in a type.
    pub fn into_map(self, to: DataType, engine: &Engine) -> Result<IdMap> {
        let mut rows = Sorter::new(Scratch::of(engine));
        self.kept.for_each(|[piece, t, c, id]| rows.push([piece, t, c, id_bits(self.dtype.integer(id), to)?]))?;
        let mut id = i128::from(self.largest_id);
        let mut last_group = None;
        self.fresh.for_each(|[first_voxel, piece, t, c]| {
            id += i128::from(last_group.replace(first_voxel) != Some(first_voxel));
            rows.push([piece, t, c, id_bits(id, to)?])
        })?;
        let mut map = id_map::begin(engine, rows.storage()?)?;
        rows.for_each(|row| map.push(row))?;
        id_map::finish(map, engine)
    }
}
