//! A block's pieces of background, and the labels around each.

use crate::faces::for_each_touching;
use crate::label::{Labeller, Objects};
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take};
use segtools_grid::{Connectivity, Runs};

/// What a piece of background shares faces with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Around {
    /// No label so far.
    Nothing,
    /// Just this label, so it is a hole in that.
    Only(u64),
    /// Several labels, or the array's border.
    Open,
}

impl Around {
    /// What is around two pieces together.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, either) | (either, Self::Nothing) => either,
            _ if self == other => self,
            _ => Self::Open,
        }
    }

    fn encode(self, notes: &mut Vec<u8>) {
        match self {
            Self::Only(label) => notes.varint(label),
            _ => notes.extend([0, u8::from(self == Self::Open)]),
        }
    }

    /// Takes one piece's off a block's notes.
    ///
    /// # Errors
    /// If they end too soon.
    pub fn decode(notes: &mut Take) -> Result<Self> {
        Ok(match notes.varint()? {
            0 if notes.varint()? == 0 => Self::Nothing,
            0 => Self::Open,
            label => Self::Only(label),
        })
    }
}

/// Finds blocks' background, reusing its buffers.
#[derive(Default)]
pub struct HoleFinder {
    background: Runs,
    all: Runs,
    labeller: Labeller,
    around: Vec<Around>,
}

impl HoleFinder {
    /// Replaces `runs` by runs that cover the block. The pieces of background get the first local ids, and each label
    /// one of those after. `notes` gets each piece's [`Around`], and then each label.
    /// `borders` says which of the block's low and high sides along each axis are the array's.
    pub fn find(&mut self, runs: &mut Runs, borders: [[bool; 2]; 3], objects: &mut Objects, notes: &mut Vec<u8>) {
        let ([depth, height, width], background) = (runs.dims, &mut self.background);
        let rows = || (0..depth).flat_map(|z| (0..height).map(move |y| (z, y)));
        background.reset(runs.dims);
        for (z, y) in rows() {
            let mut x = 0;
            for (start, end, _) in runs.slice(runs.row(z, y)).chain([(width as u32, 0, 0)]) {
                if start > x {
                    background.push(x, start, 1);
                }
                x = end;
            }
            background.end_row();
        }
        self.labeller.label(background, Connectivity::FACES, objects);

        // With one label in the block, every piece touches it, and nothing need be searched.
        let only = runs.values.first().filter(|first| runs.values.iter().all(|value| value == *first));
        self.around.clear();
        self.around.resize(objects.count(), only.map_or(Around::Nothing, |&label| Around::Only(label)));
        for (z, y) in rows() {
            let row = background.row(z, y);
            let is_at = |axis: usize, start: usize, end: usize| {
                borders[axis][0] && start == 0 || borders[axis][1] && end == runs.dims[axis]
            };
            let (is_border_row, mut is_settled) = (is_at(0, z, z + 1) || is_at(1, y, y + 1), true);
            for (start, end, piece) in background.slice(row.clone()) {
                let around = &mut self.around[piece as usize - 1];
                *around = if is_border_row || is_at(2, start as usize, end as usize) { Around::Open } else { *around };
                is_settled &= *around == Around::Open;
            }
            if is_settled || only.is_some() {
                continue;
            }
            for (z, y, reach) in
                [(z, y, 1), (z.wrapping_sub(1), y, 0), (z + 1, y, 0), (z, y.wrapping_sub(1), 0), (z, y + 1, 0)]
            {
                if z < depth && y < height {
                    for_each_touching(background, row.clone(), runs, runs.row(z, y), 0, reach, |_, piece, label| {
                        let around = &mut self.around[piece.value as usize - 1];
                        *around = around.and(Around::Only(label.value));
                    });
                }
            }
        }

        notes.clear();
        notes.varint(self.around.len() as u64);
        self.around.iter().for_each(|around| around.encode(notes));
        objects.values.fill(0);
        let mut ids = FxHashMap::default();
        self.all.reset(runs.dims);
        for (z, y) in rows() {
            let mut gaps = background.slice(background.row(z, y)).peekable();
            for (start, end, label) in runs.slice(runs.row(z, y)) {
                gaps.next_if(|gap| gap.0 < start)
                    .into_iter()
                    .for_each(|(start, end, piece)| self.all.push(start, end, piece));
                let id = *ids.entry(label).or_insert_with(|| {
                    notes.varint(label);
                    objects.values.push(label);
                    objects.values.len() as u64
                });
                self.all.push(start, end, id);
            }
            gaps.for_each(|(start, end, piece)| self.all.push(start, end, piece));
            self.all.end_row();
        }
        objects.sizes.resize(objects.values.len(), 0);
        objects.firsts.resize(objects.values.len(), 0);
        std::mem::swap(runs, &mut self.all);
    }
}
