//! How much of a chunk the boxes of a stage read in all.

use crate::Volume;
use segtools_grid::Index;
use std::ops::Range;

/// How often each voxel is read. A chunk that several boxes share is dropped after the last of them.
#[derive(Clone, Copy)]
pub(super) enum Visits {
    Once,
    /// Once for each cell of a grid that has it within its halo.
    Padded {
        cell: Index,
        halo: Index,
    },
    Unknown,
}

impl Visits {
    /// How many voxels are read in all from a stretch of a spatial axis of length `len`.
    fn along(self, axis: usize, stretch: Range<u64>, len: u64) -> u64 {
        let Self::Padded { cell, halo } = self else { return stretch.end - stretch.start };
        let first = stretch.start.saturating_sub(halo[axis]) / cell[axis];
        let end = (stretch.end + halo[axis]).min(len).div_ceil(cell[axis]);
        let shared_with = |place: u64| {
            let start = (place * cell[axis]).saturating_sub(halo[axis]).max(stretch.start);
            let end = ((place + 1) * cell[axis] + halo[axis]).min(stretch.end);
            end.saturating_sub(start)
        };
        (first..end).map(shared_with).sum()
    }
}

impl Volume<'_> {
    /// How many voxels all boxes together read from a chunk.
    pub(super) fn wanted_from(&self, chunk: [u64; 5], visits: Visits) -> u64 {
        let along = |slot: usize| {
            let len = self.space.slot(slot).map_or(1, |axis| axis.len);
            let crop = |index: u64| (index * self.chunk[slot]).saturating_sub(self.offset[slot]).min(len);
            let stretch = crop(chunk[slot])..crop(chunk[slot] + 1);
            if slot < 2 { stretch.end - stretch.start } else { visits.along(slot - 2, stretch, len) }
        };
        (0..5).map(along).fold(1, u64::saturating_mul)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padded_cells_read_as_many_voxels_as_are_counted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [len, cell, halo] = [40, 12, 20].map(|most| random.u64(1..most));
            let start = random.u64(0..len);
            let stretch = start..random.u64(start + 1..=len);
            let readers = |index: u64| {
                let has_it = |first: &u64| (first.saturating_sub(halo)..first + cell + halo).contains(&index);
                (0..len).step_by(cell as usize).filter(has_it).count() as u64
            };
            let visits = Visits::Padded { cell: [cell; 3], halo: [halo; 3] };
            assert_eq!(visits.along(1, stretch.clone(), len), stretch.map(readers).sum::<u64>());
        }
    }
}
