//! Numbers the objects from 1 in the C order of their first voxels, without ever sorting all of them.
//!
//! An object is *led* by its piece with the earliest voxel. A *strip* is a row of blocks along x; its part of each
//! plane is one stretch of the array's C order. So counting the leaders in each such stretch gives every stretch its
//! first id, and then each strip numbers its own leaders, in parallel: by counting those in each row, or where a
//! channel axis comes after y and interleaves the rows, by sorting them.

use super::final_ids::FinalIdWriter;
use super::merge::Blocks;
use super::record::{LinkedObject, RecordedObjects};
use crate::options::SizeRange;
use rayon::prelude::*;
use segtools_base::encoding::damaged;
use segtools_base::{Error, Result};
use segtools_blockwise::Resources;
use segtools_kernels::components::Flat;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What an object of a strip takes while the strip is numbered.
pub(super) const BYTES_IN_STRIP: u64 = 40;
/// The leader of a linked object whose component fails the size filter.
const DROPPED: u32 = u32::MAX;

/// Turns places in a block's C order into places in the array's.
pub(super) struct Placer {
    corner: u64,
    strides: [u64; 3],
    width: u32,
    height: u32,
}

impl Placer {
    pub fn new(blocks: &Blocks, place: usize) -> Self {
        let region = blocks.grid.region(blocks.number(place));
        let [time, channel, strides @ ..] = blocks.space.strides();
        let corner = region.frame[0] * time
            + region.frame[1] * channel
            + (0..3).map(|axis| region.start[axis] * strides[axis]).sum::<u64>();
        Self { corner, strides, width: region.shape()[2] as u32, height: region.shape()[1] as u32 }
    }

    #[inline]
    pub fn offsets(&self, local: u32) -> [u64; 3] {
        let row = local / self.width;
        [row / self.height, row % self.height, local % self.width].map(u64::from)
    }

    #[inline]
    pub fn place(&self, local: u32) -> u64 {
        let offsets = self.offsets(local);
        (0..3).fold(self.corner, |place, axis| place.wrapping_add(offsets[axis].wrapping_mul(self.strides[axis])))
    }
}

struct Numbering<'a> {
    blocks: &'a Blocks<'a>,
    sizes: SizeRange,
    /// The leader of each linked object's component.
    leaders: Vec<u32>,
    /// The final id of each linked object that is a leader.
    ids: Vec<AtomicU64>,
}

/// Writes the table, and returns the number of objects. Strips may take `memory` bytes.
pub(super) fn number(
    blocks: &Blocks,
    components: Flat,
    sizes: SizeRange,
    memory: u64,
    final_ids: &FinalIdWriter,
) -> Result<u64> {
    let numbering = Numbering::new(blocks, components, sizes)?;
    let strips = strips(blocks);
    let mut stretches = strips.par_iter().map(|strip| numbering.count_leaders(strip)).collect::<Result<Vec<_>>>()?;

    let mut in_order: Vec<&mut Stretch> = stretches.iter_mut().flatten().collect();
    in_order.par_sort_unstable_by_key(|stretch| stretch.start);
    let mut objects = 0;
    for stretch in in_order {
        stretch.first_id = objects + 1;
        objects += u64::from(stretch.leaders);
    }

    let bytes = |strip: &Vec<usize>| {
        let each = strip.iter().map(|&place| u64::from(blocks.objects[place]) * BYTES_IN_STRIP);
        if is_one_frame(blocks, strip) { each.max().unwrap_or(0) } else { each.sum() }
    };
    let largest: u64 = strips.iter().map(bytes).max().unwrap_or(0);
    if largest > memory {
        return Err(Resources::shortfall("numbering a row of blocks", largest - memory));
    }
    let at_once = (memory / largest.max(1)).min(rayon::current_num_threads() as u64) as usize;
    (0..at_once).into_par_iter().try_for_each(|lane| {
        let mut buffers = StripBuffers::default();
        let mut ours = strips.iter().zip(&stretches).skip(lane).step_by(at_once);
        ours.try_for_each(|(strip, stretches)| match is_one_frame(blocks, strip) {
            true => numbering.number_by_rows(strip, stretches, final_ids, &mut buffers),
            false => numbering.number_by_sorting(strip, stretches, final_ids, &mut buffers),
        })
    })?;
    numbering.follow_leaders(final_ids)?;
    Ok(objects)
}

/// The places of each strip's blocks. Frames share a strip if their axis comes after y in the array.
fn strips(blocks: &Blocks) -> Vec<Vec<usize>> {
    let strides = blocks.space.strides();
    let strip_of = |&place: &usize| {
        let (frame, [z, y, _]) = blocks.grid.locate(blocks.number(place));
        ([0, 1].map(|slot| if strides[slot] >= strides[3] { frame[slot] } else { 0 }), z, y)
    };
    let mut places: Vec<usize> = (0..blocks.count()).collect();
    places.sort_by_key(strip_of);
    places.chunk_by(|a, b| strip_of(a) == strip_of(b)).map(<[_]>::to_vec).collect()
}

fn is_one_frame(blocks: &Blocks, strip: &[usize]) -> bool {
    let frame = |place: &usize| blocks.grid.locate(blocks.number(*place)).0;
    strip.first().map(frame) == strip.last().map(frame)
}

/// The part of a strip in one plane.
struct Stretch {
    /// The place of one of its voxels in the array's C order.
    start: u64,
    leaders: u32,
    first_id: u64,
}

struct Leader {
    /// The place of its first voxel in the array's C order.
    first: u64,
    /// Its place among the strip's ids.
    slot: u32,
}

#[derive(Default)]
struct StripBuffers {
    objects: RecordedObjects,
    is_leader: Vec<bool>,
    leaders: Vec<Leader>,
    ids: Vec<u64>,
    bytes: Vec<u8>,
}

impl<'a> Numbering<'a> {
    fn new(blocks: &'a Blocks, components: Flat, sizes: SizeRange) -> Result<Self> {
        let count = blocks.linked_count() as usize;
        let mut voxels = vec![0_u32; count];
        let mut firsts = vec![0_u64; count];
        let parts = blocks.split(&mut voxels).into_par_iter().zip(blocks.split(&mut firsts)).enumerate();
        parts.try_for_each_init(RecordedObjects::default, |objects, (place, (voxels, firsts))| {
            blocks.record(place)?.read_objects(objects)?;
            let placer = Placer::new(blocks, place);
            for (linked, &LinkedObject { object, .. }) in objects.linked.iter().enumerate() {
                voxels[linked] = objects.sizes[object];
                firsts[linked] = placer.place(objects.firsts[object]);
            }
            Ok::<_, Error>(())
        })?;
        for members in components.iter() {
            let size = members.iter().map(|&member| u64::from(voxels[member as usize])).sum();
            let leader = members.iter().copied().min_by_key(|&member| firsts[member as usize]);
            let leader = leader.filter(|_| sizes.contains(size)).unwrap_or(DROPPED);
            members.iter().for_each(|&member| voxels[member as usize] = leader);
        }
        // Both lists are reused in place.
        Ok(Self { blocks, sizes, leaders: voxels, ids: firsts.into_iter().map(|_| AtomicU64::new(0)).collect() })
    }

    /// Reads a block's objects, and marks those that lead an object of the result.
    fn read(&self, place: usize, objects: &mut RecordedObjects, is_leader: &mut Vec<bool>) -> Result<()> {
        let record = self.blocks.record(place)?;
        is_leader.clear();
        if self.sizes == SizeRange::ALL {
            record.read_firsts(objects)?;
            is_leader.resize(record.objects, true);
        } else {
            record.read_objects(objects)?;
            is_leader.extend(objects.sizes.iter().map(|&size| self.sizes.contains(size.into())));
        }
        for (linked, &LinkedObject { object, .. }) in (self.blocks.linked[place]..).zip(&objects.linked) {
            is_leader[object] = u64::from(self.leaders[linked as usize]) == linked;
        }
        Ok(())
    }

    fn count_leaders(&self, strip: &[usize]) -> Result<Vec<Stretch>> {
        let mut objects = RecordedObjects::default();
        let mut is_leader = Vec::new();
        let mut counts = vec![0; self.blocks.grid.cell[0] as usize];
        for &place in strip {
            self.read(place, &mut objects, &mut is_leader)?;
            let placer = Placer::new(self.blocks, place);
            // Objects are in the order of their first voxels, so each plane's follow one another.
            let mut start = 0;
            for (count, planes) in counts.iter_mut().zip(1..) {
                let plane_end = planes * u64::from(placer.width) * u64::from(placer.height);
                let end = start + objects.firsts[start..].partition_point(|&first| u64::from(first) < plane_end);
                *count += is_leader[start..end].iter().map(|&is_leader| u32::from(is_leader)).sum::<u32>();
                start = end;
            }
        }
        let placer = Placer::new(self.blocks, strip[0]);
        let stretch = |(z, leaders)| Stretch { start: placer.corner + z * placer.strides[0], leaders, first_id: 0 };
        Ok((0..).zip(counts).filter(|&(_, leaders)| leaders > 0).map(stretch).collect())
    }

    fn number_by_rows(
        &self,
        strip: &[usize],
        stretches: &[Stretch],
        final_ids: &FinalIdWriter,
        buffers: &mut StripBuffers,
    ) -> Result<()> {
        let StripBuffers { objects, is_leader, ids, bytes, .. } = buffers;
        let dims = |place: usize| self.blocks.grid.region(self.blocks.number(place)).dims();
        let [depth, height, _] = dims(strip[0]);
        // First each row's leaders, and then its next id.
        let mut rows = vec![0; depth * height];
        for &place in strip {
            self.read(place, objects, is_leader)?;
            let width = dims(place)[2] as u32;
            for (first, &is_leader) in objects.firsts.iter().zip(&*is_leader) {
                *rows.get_mut((first / width) as usize).ok_or_else(damaged)? += u64::from(is_leader);
            }
        }
        for (plane, stretch) in
            rows.chunks_mut(height).filter(|plane| plane.iter().any(|&leaders| leaders > 0)).zip(stretches)
        {
            let mut next = stretch.first_id;
            for row in plane {
                next += std::mem::replace(row, next);
            }
        }
        for &place in strip {
            self.read(place, objects, is_leader)?;
            let width = dims(place)[2] as u32;
            ids.clear();
            ids.extend(objects.firsts.iter().zip(&*is_leader).map(|(first, &is_leader)| {
                let next = &mut rows[(first / width) as usize];
                u64::from(is_leader) * std::mem::replace(next, *next + u64::from(is_leader))
            }));
            self.store(place, objects, ids, final_ids, bytes)?;
        }
        Ok(())
    }

    /// Writes a block's ids, and notes those of its linked objects.
    fn store(
        &self,
        place: usize,
        objects: &RecordedObjects,
        ids: &[u64],
        final_ids: &FinalIdWriter,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        for (slot, &LinkedObject { object, .. }) in
            self.ids[self.blocks.linked[place] as usize..].iter().zip(&objects.linked)
        {
            slot.store(ids[object], Relaxed);
        }
        final_ids.write(place, &self.blocks.record(place)?, ids, bytes)
    }

    fn number_by_sorting(
        &self,
        strip: &[usize],
        stretches: &[Stretch],
        final_ids: &FinalIdWriter,
        buffers: &mut StripBuffers,
    ) -> Result<()> {
        let StripBuffers { objects, is_leader, leaders, ids, bytes } = buffers;
        leaders.clear();
        ids.clear();
        for &place in strip {
            self.read(place, objects, is_leader)?;
            let placer = Placer::new(self.blocks, place);
            let all = (ids.len() as u32..).zip(&objects.firsts).zip(&*is_leader);
            leaders.extend(
                all.filter(|(_, is_leader)| **is_leader)
                    .map(|((slot, &first), _)| Leader { first: placer.place(first), slot }),
            );
            ids.resize(ids.len() + objects.firsts.len(), 0);
        }
        // Each block's leaders are in order already, which the stable sort exploits.
        leaders.sort_by_key(|leader| leader.first);
        let in_order =
            stretches.iter().flat_map(|stretch| stretch.first_id..stretch.first_id + u64::from(stretch.leaders));
        leaders.iter().zip(in_order).for_each(|(leader, id)| ids[leader.slot as usize] = id);

        let mut rest = &ids[..];
        for &place in strip {
            let record = self.blocks.record(place)?;
            let ids = rest.split_off(..record.objects).ok_or_else(damaged)?;
            record.read_linked(objects)?;
            self.store(place, objects, ids, final_ids, bytes)?;
        }
        Ok(())
    }

    /// Gives each linked object its leader's id, now that every strip is numbered.
    fn follow_leaders(&self, writer: &FinalIdWriter) -> Result<()> {
        (0..self.blocks.count()).into_par_iter().try_for_each_init(StripBuffers::default, |buffers, place| {
            let StripBuffers { objects, ids, bytes, .. } = buffers;
            let record = self.blocks.record(place)?;
            record.read_linked(objects)?;
            writer.final_ids.read(&writer.final_ids.entry(place as u64)?, bytes, ids)?;
            for (&leader, &LinkedObject { object, .. }) in
                self.leaders[self.blocks.linked[place] as usize..].iter().zip(&objects.linked)
            {
                ids[object] = self.ids.get(leader as usize).map_or(0, |id| id.load(Relaxed));
            }
            writer.write(place, &record, ids, bytes)
        })
    }
}
