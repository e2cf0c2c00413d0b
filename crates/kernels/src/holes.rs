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
            Self::Nothing => notes.extend([0, 0]),
            Self::Open => notes.extend([0, 1]),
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
    /// The background and the labels together.
    all: Runs,
    labeller: Labeller,
    /// For each piece of background.
    around: Vec<Around>,
}

impl HoleFinder {
    /// Replaces `runs` by runs that cover the block. The pieces of background get the first local ids, and each label
    /// one of those after. `notes` gets each piece's [`Around`], and then each label.
    /// `borders` says which of the block's low and high sides along each axis are the array's.
    pub fn find(&mut self, runs: &mut Runs, borders: [[bool; 2]; 3], objects: &mut Objects, notes: &mut Vec<u8>) {
        self.find_background(runs);
        self.labeller.label(&mut self.background, Connectivity::FACES, objects);
        self.find_around(runs, borders, objects.count());

        notes.clear();
        notes.varint(self.around.len() as u64);
        for around in &self.around {
            around.encode(notes);
        }
        self.interleave(runs, objects, notes);
        std::mem::swap(runs, &mut self.all);
    }

    /// Makes a run of each gap between the labels.
    fn find_background(&mut self, labels: &Runs) {
        let width = labels.dims[2] as u32;
        self.background.reset(labels.dims);
        for [z, y] in labels.row_positions() {
            let mut x = 0;
            for (start, end, _) in labels.slice(labels.row(z, y)) {
                if start > x {
                    self.background.push(x, start, 1);
                }
                x = end;
            }
            if width > x {
                self.background.push(x, width, 1);
            }
            self.background.end_row();
        }
    }

    fn find_around(&mut self, labels: &Runs, borders: [[bool; 2]; 3], pieces: usize) {
        // With one label in the block, every piece touches it, and nothing need be searched.
        let only = labels.values.first().filter(|first| labels.values.iter().all(|value| value == *first));
        self.around.clear();
        self.around.resize(pieces, only.map_or(Around::Nothing, |&label| Around::Only(label)));
        for [z, y] in labels.row_positions() {
            let are_all_open = self.open_at_borders(z, y, borders);
            if !are_all_open && only.is_none() {
                self.add_touching_labels(labels, z, y);
            }
        }
    }

    /// Opens the pieces that reach the array's border in a row. Returns whether all the row's pieces are open now.
    #[inline]
    fn open_at_borders(&mut self, z: usize, y: usize, borders: [[bool; 2]; 3]) -> bool {
        let background = &self.background;
        let reaches_border = |axis: usize, start: usize, end: usize| {
            let [is_low_border, is_high_border] = borders[axis];
            is_low_border && start == 0 || is_high_border && end == background.dims[axis]
        };
        let is_border_row = reaches_border(0, z, z + 1) || reaches_border(1, y, y + 1);
        let mut are_all_open = true;
        for (start, end, piece) in background.slice(background.row(z, y)) {
            let around = &mut self.around[piece as usize - 1];
            if is_border_row || reaches_border(2, start as usize, end as usize) {
                *around = Around::Open;
            }
            are_all_open &= *around == Around::Open;
        }
        are_all_open
    }

    /// Adds the labels that share a face with a row's background.
    #[inline]
    fn add_touching_labels(&mut self, labels: &Runs, z: usize, y: usize) {
        let [depth, height, _] = labels.dims;
        let gaps = self.background.row(z, y);
        for [dz, dy] in [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]] {
            let z = z.wrapping_add_signed(dz);
            let y = y.wrapping_add_signed(dy);
            if z >= depth || y >= height {
                continue;
            }
            // In its own row a gap touches the runs beside it, and in the others those that it overlaps.
            let reach = i64::from([dz, dy] == [0, 0]);
            for_each_touching(&self.background, gaps.clone(), labels, labels.row(z, y), 0, reach, |_, piece, label| {
                let around = &mut self.around[piece.value as usize - 1];
                *around = around.and(Around::Only(label.value));
            });
        }
    }

    /// Puts the background and the labels together. Each label gets a local id, and is added to the notes.
    fn interleave(&mut self, labels: &Runs, objects: &mut Objects, notes: &mut Vec<u8>) {
        objects.values.fill(0);
        let mut ids = FxHashMap::default();
        self.all.reset(labels.dims);
        for [z, y] in labels.row_positions() {
            let mut gaps = self.background.slice(self.background.row(z, y)).peekable();
            for (start, end, label) in labels.slice(labels.row(z, y)) {
                if let Some((gap_start, gap_end, piece)) = gaps.next_if(|&(gap_start, ..)| gap_start < start) {
                    self.all.push(gap_start, gap_end, piece);
                }
                let id = *ids.entry(label).or_insert_with(|| {
                    notes.varint(label);
                    objects.values.push(label);
                    objects.values.len() as u64
                });
                self.all.push(start, end, id);
            }
            for (gap_start, gap_end, piece) in gaps {
                self.all.push(gap_start, gap_end, piece);
            }
            self.all.end_row();
        }
        objects.sizes.resize(objects.values.len(), 0);
        objects.firsts.resize(objects.values.len(), 0);
    }
}
