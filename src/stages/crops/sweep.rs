//! The order in which boxes are read. A *sweep* goes through the tiles once, in C order. A box is *open* from its first
//! tile to its last, and one that there is no room to open waits for another sweep.

use crate::sources::sorted_rows::{Finder, RowWriter};
use segtools_base::Result;
use segtools_grid::{Grid, Index, Region};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// An object's box, at one of the tiles that it touches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Visit {
    pub tile: u64,
    /// The id, in the form that sorts.
    pub key: u64,
    pub start: Index,
    pub end: Index,
}

impl Visit {
    pub fn row(self) -> [u64; 8] {
        let ([z, y, x], [end_z, end_y, end_x]) = (self.start, self.end);
        [self.tile, self.key, z, y, x, end_z, end_y, end_x]
    }

    fn of_row([tile, key, z, y, x, end @ ..]: [u64; 8]) -> Self {
        Self { tile, key, start: [z, y, x], end }
    }

    pub fn region(&self, grid: &Grid) -> Region {
        Region { frame: grid.locate(self.tile).0, start: self.start, end: self.end }
    }

    /// The same box at its next tile.
    pub fn next(&self, grid: &Grid) -> Option<Self> {
        let (frame, mut position) = grid.locate(self.tile);
        let tiles = self.region(grid).cells(grid.cell);
        let axis = (0..3).rev().find(|&axis| position[axis] + 1 < tiles.end[axis])?;
        position[axis] += 1;
        position[axis + 1..].copy_from_slice(&tiles.start[axis + 1..]);
        Some(Self { tile: grid.number(frame, position), ..*self })
    }
}

/// Yields the visits of one tile after another.
pub(super) struct Sweep<'a> {
    grid: Grid,
    /// Each box at its first tile, ascending.
    boxes: Finder<'a, 8>,
    places: std::ops::Range<u64>,
    upcoming: BinaryHeap<Reverse<Visit>>,
    bytes_of: &'a dyn Fn(&Region) -> u64,
    /// What more boxes may take.
    room: u64,
    /// The boxes that are left for the next sweep.
    pub waiting: RowWriter<8>,
}

impl<'a> Sweep<'a> {
    /// Each of the `count` boxes must fit in the `room` by itself.
    pub fn new(
        grid: Grid,
        boxes: Finder<'a, 8>,
        count: u64,
        bytes_of: &'a dyn Fn(&Region) -> u64,
        room: u64,
        waiting: RowWriter<8>,
    ) -> Self {
        Self { grid, boxes, places: 0..count, upcoming: BinaryHeap::new(), bytes_of, room, waiting }
    }

    /// A box within one tile is handed over at once, and so takes no room.
    fn held_bytes(&self, visit: &Visit) -> u64 {
        let region = visit.region(&self.grid);
        if region.cells(self.grid.cell).voxels() > 1 { (self.bytes_of)(&region) } else { 0 }
    }

    fn next_tile(&self) -> Option<u64> {
        self.upcoming.peek().map(|Reverse(visit)| visit.tile)
    }

    /// Opens the boxes that begin at the next tile, or before it.
    fn open_boxes(&mut self) -> Result<()> {
        while !self.places.is_empty() {
            let visit = Visit::of_row(self.boxes.row(self.places.start)?);
            if self.next_tile().is_some_and(|tile| tile < visit.tile) {
                break;
            }
            self.places.start += 1;
            match self.room.checked_sub(self.held_bytes(&visit)) {
                Some(left) => {
                    self.room = left;
                    self.upcoming.push(Reverse(visit));
                }
                None => self.waiting.push(visit.row())?,
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<Option<Vec<Visit>>> {
        self.open_boxes()?;
        let Some(tile) = self.next_tile() else { return Ok(None) };
        let mut visits = Vec::new();
        while self.next_tile() == Some(tile)
            && let Some(Reverse(visit)) = self.upcoming.pop()
        {
            visits.push(visit);
            match visit.next(&self.grid) {
                Some(next) => self.upcoming.push(Reverse(next)),
                None => self.room += self.held_bytes(&visit),
            }
        }
        Ok(Some(visits))
    }
}

impl Iterator for Sweep<'_> {
    type Item = Result<Vec<Visit>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step().transpose()
    }
}
