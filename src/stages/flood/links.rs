//! The links stage: follows the water on each block's sides back to its seed, from block to block.
//!
//! A round takes some steps along each path, over the shells of the round before. So the steps lengthen many times
//! over from round to round, and even a path through every block takes only a few.

use super::catalogue::{Catalogue, CatalogueSpec, Entry, Noted};
use super::rounds::{RoundStage, Rounds};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::stages::blocks::has_neighbour;
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Index};
use segtools_kernels::flood::Shell;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

const NAME: &str = "links";
const STEPS_PER_ROUND: usize = 32;
/// A path that this many rounds do not end is longer than any volume has voxels, and so a circle.
const MOST_ROUNDS: u64 = 16;
/// A thread keeps the decoded sides of this many shells.
const SHELLS_KEPT: u64 = 3;

/// Whom a voxel's water belongs to: a seed, or whoever has that of a voxel on the side of another block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Owner {
    /// The seed's, or else 0.
    pub label: u64,
    /// The other voxel's number in its frame from 1, or else 0.
    voxel: u64,
}

impl Owner {
    pub fn seed(label: u64) -> Self {
        Self { label, voxel: 0 }
    }

    pub fn that_of([z, y, x]: Index, shape: Index) -> Self {
        Self { label: 0, voxel: (z * shape[1] + y) * shape[2] + x + 1 }
    }

    pub fn is_elsewhere(&self) -> bool {
        self.voxel != 0
    }

    fn position(&self, [_, height, width]: Index) -> Index {
        let number = self.voxel - 1;
        [number / width / height, number / width % height, number % width]
    }

    pub fn to_words(self) -> [u64; 2] {
        [self.label, self.voxel]
    }

    pub fn from_words([label, voxel]: [u64; 2]) -> Self {
        Self { label, voxel }
    }
}

/// The voxels on all sides of a block.
fn shell_voxels(grid: &Grid) -> u64 {
    let [depth, height, width] = grid.cell;
    let sides = [height * width, depth * width, depth * height];
    (0..3).filter(|&axis| grid.counts()[axis] > 1).map(|axis| 2 * sides[axis]).sum()
}

/// One side of one block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Side {
    block: u64,
    number: usize,
}

/// Where the next step of a path is looked up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lookup {
    side: Side,
    /// The voxel, within its block.
    position: [i32; 3],
    /// The path's place among those that are followed.
    path: u32,
}

/// One thread's way to the owners in the shells.
pub(super) struct PathFollower<'a> {
    shells: &'a Catalogue,
    decoded: FxHashMap<Side, Shell<2>>,
    decoded_voxels: u64,
    lookups: Vec<Lookup>,
}

impl<'a> PathFollower<'a> {
    pub fn new(shells: &'a Catalogue) -> Self {
        Self { shells, decoded: FxHashMap::default(), decoded_voxels: 0, lookups: Vec::new() }
    }

    /// What it takes, with a file as it is read.
    pub fn memory(grid: &Grid) -> u64 {
        shell_voxels(grid) * ((SHELLS_KEPT + 2) * size_of::<Owner>() as u64 + size_of::<Lookup>() as u64)
    }

    /// Takes one step for each owner that is elsewhere in the frame of `block`. Returns whether there was any.
    pub fn step(&mut self, block: u64, owners: &mut [Owner]) -> Result<bool> {
        let mut lookups = std::mem::take(&mut self.lookups);
        lookups.clear();
        for (path, owner) in (0..).zip(&*owners).filter(|(_, owner)| owner.is_elsewhere()) {
            lookups.push(self.locate(block, owner, path).ok_or_else(damaged)?);
        }
        lookups.sort_unstable_by_key(|lookup| lookup.side);
        for together in lookups.chunk_by(|one, other| one.side == other.side) {
            let shell = self.side(together[0].side)?;
            for lookup in together {
                let found = shell.get(lookup.position).filter(|&words| words != [0; 2]).ok_or_else(damaged)?;
                owners[lookup.path as usize] = Owner::from_words(found);
            }
        }
        self.lookups = lookups;
        Ok(!self.lookups.is_empty())
    }

    fn locate(&self, asking: u64, owner: &Owner, path: u32) -> Option<Lookup> {
        let grid = self.shells.grid();
        let voxel = owner.position(grid.shape);
        let block = grid.number(grid.locate(asking).0, from_fn(|axis| voxel[axis] / grid.cell[axis]));
        let position = from_fn(|axis| (voxel[axis] % grid.cell[axis]) as i32);
        let is_on = |&side: &usize| {
            let axis = side / 2;
            let edge = if side % 2 == 1 { grid.cell[axis] - 1 } else { 0 };
            position[axis] as u64 == edge && has_neighbour(grid, block, side)
        };
        Some(Lookup { side: Side { block, number: (0..6).find(is_on)? }, position, path })
    }

    fn side(&mut self, side: Side) -> Result<&Shell<2>> {
        if !self.decoded.contains_key(&side) {
            let mut shell = Shell::default();
            if !self.shells.read_shell(side.block, Some(side.number), &mut shell)? {
                return Err(damaged());
            }
            if self.decoded_voxels >= SHELLS_KEPT * shell_voxels(self.shells.grid()) {
                self.decoded.clear();
                self.decoded_voxels = 0;
            }
            self.decoded_voxels += shell.side(side.number).len() as u64;
            self.decoded.insert(side, shell);
        }
        Ok(&self.decoded[&side])
    }
}

#[derive(Serialize, Deserialize)]
struct LinksSpec {
    shells: CatalogueSpec,
    round: u64,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: LinksSpec, rebuilder: &Rebuilder) -> Result<()> {
    let shells = Catalogue::open(&spec.shells, rebuilder.assignment)?;
    rebuilder.assignment.run(NAME, &Linking.over(&shells, spec.round))
}

/// Runs rounds until every owner in the shells is a seed. `unlinked` are the blocks that have others.
pub(super) fn link(shells: &mut Catalogue, mut unlinked: Vec<u64>, engine: &Engine) -> Result<()> {
    let mut rounds = Rounds::new(NAME, &Linking, 0, engine);
    for number in 1..=MOST_ROUNDS {
        if unlinked.is_empty() {
            return Ok(());
        }
        let tasks = std::mem::take(&mut unlinked);
        let note_unlinked = |noted: &Noted| unlinked.extend((noted.note != 0).then_some(noted.entry.block));
        rounds.run(number, &tasks, shells, note_unlinked)?;
    }
    Err(damaged())
}

struct Linking;

impl RoundStage for Linking {
    fn over<'a>(&'a self, shells: &'a Catalogue, round: u64) -> impl Stage + 'a {
        LinksStage { shells, round }
    }

    fn spec(&self, shells: &Catalogue, round: u64) -> Named {
        Named::new(NAME, &LinksSpec { shells: shells.spec(), round })
    }
}

struct LinksStage<'a> {
    shells: &'a Catalogue,
    round: u64,
}

impl Stage for LinksStage<'_> {
    fn needs(&self) -> Needs {
        let grid = self.shells.grid();
        // The shell, its file, and the start and the end of each path.
        let per_task = PathFollower::memory(grid) + 4 * shell_voxels(grid) * size_of::<Owner>() as u64;
        self.shells.needs() + Needs { per_task, ..Needs::default() }
    }

    fn worker(&self, _: u64) -> Result<Worker<'_>> {
        let mut follower = PathFollower::new(self.shells);
        let mut shell = Shell::default();
        Ok(Box::new(move |block, outcome| {
            let known = self.shells.find(block).ok_or_else(damaged)?;
            self.shells.read_shell(block, None, &mut shell)?;
            let mut starts = Vec::from_iter(shell.voxels().copied().map(Owner::from_words).filter(Owner::is_elsewhere));
            starts.dedup();
            starts.sort_unstable();
            starts.dedup();
            let mut ends = starts.clone();
            for _ in 0..STEPS_PER_ROUND {
                if !follower.step(block, &mut ends)? {
                    break;
                }
            }
            shell.map(|words| {
                starts.binary_search(&Owner::from_words(words)).map_or(words, |path| ends[path].to_words())
            });
            // The origins stage has stored the first files.
            let entry = self.shells.store_shell(Entry { round: self.round + 1, ..known }, &shell)?;
            entry.put(ends.iter().any(Owner::is_elsewhere).into(), &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        Entry::of(record).map_or(Ok(false), |noted| self.shells.holds(&noted.entry))
    }
}
