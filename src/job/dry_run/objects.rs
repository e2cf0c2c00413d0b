//! How many objects a volume has, from those in a sample of its blocks.
//!
//! An object that lies in several blocks must count once. So it counts in the block where it touches none of the three
//! low faces, as in the counting frame of stereology. A branching one may do so in several.

use crate::job::Job;
use crate::sources::runs::{RunLimit, RunSource};
use rustc_hash::FxHashMap;
use segtools_base::{ErrorKind, Result};
use segtools_blockwise::rehearsal::spread;
use segtools_grid::{Index, Region, Runs};

/// So many blocks show well enough which part of the objects the faces cut.
const MOST_BLOCKS: usize = 8;
/// A run, and its entry in the map if it is an object of its own.
const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 32;

/// Where ids come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ids {
    /// They may have been numbered within the sample.
    Made,
    /// They are the input's, so there are no more objects in a frame than the largest id.
    Given,
}

/// How the objects of the whole run follow from the sample's.
#[derive(Clone, Copy)]
pub(in crate::job) struct ObjectScale {
    factor: f64,
    most: f64,
}

impl ObjectScale {
    pub fn whole(self, sampled: u64) -> f64 {
        (sampled as f64 * self.factor).min(self.most).max(sampled as f64)
    }
}

#[derive(Default)]
struct Census {
    /// The objects in each block, added up.
    pieces: u64,
    /// Those that begin in their block.
    beginnings: u64,
    largest_id: u64,
}

impl Census {
    fn of(runs: &Runs, region: &Region) -> Self {
        let mut comes_from_before = FxHashMap::<u64, bool>::default();
        for [z, y] in runs.row_positions() {
            for (x, _, id) in runs.slice(runs.row(z, y)) {
                let is_on_face = |(axis, at): (usize, usize)| at == 0 && region.start[axis] > 0;
                *comes_from_before.entry(id).or_default() |= [z, y, x as usize].into_iter().enumerate().any(is_on_face);
            }
        }
        Self {
            pieces: comes_from_before.len() as u64,
            beginnings: comes_from_before.values().filter(|comes| !**comes).count() as u64,
            largest_id: comes_from_before.into_keys().max().unwrap_or(0),
        }
    }

    fn add(&mut self, other: Self) {
        self.pieces += other.pieces;
        self.beginnings += other.beginnings;
        self.largest_id = self.largest_id.max(other.largest_id);
    }
}

impl Job<'_> {
    /// In a dry run, finds how many of these objects the whole run would have for each that the sample has.
    pub fn sample_objects(&mut self, labels: &dyn RunSource, block: Index, ids: Ids) -> Result<()> {
        let Some(dry_run) = self.dry_run.as_mut().filter(|dry_run| dry_run.counts_objects) else { return Ok(()) };
        let grid = labels.space().grid(block);
        let Some(sites) = dry_run.rehearsal.sites(&grid) else {
            dry_run.objects = Some(ObjectScale { factor: 1.0, most: f64::INFINITY });
            return Ok(());
        };
        let boxes = Vec::from_iter(sites.iter().flat_map(|site| site.tiles(block)));
        let counted = spread(&boxes, MOST_BLOCKS);
        let needs = labels.needs(block);
        let resources = self.engine.resources;
        let (at_once, memory) = resources.share("objects", needs, resources.threads.min(counted.len()))?;
        let count = |region: &Region| {
            let mut runs = Runs::default();
            match labels.reader(block, RunLimit::new(memory, needs.per_task, BYTES_PER_RUN))(region, &mut runs) {
                Err(cause) if cause.kind() == ErrorKind::Memory => Ok(Census::default()),
                read => read.map(|()| Census::of(&runs, region)),
            }
        };
        let mut census = Census::default();
        resources.map_in_order(counted.iter(), at_once, count, |of_block| {
            census.add(of_block);
            Ok(())
        })?;

        let mut scale = ObjectScale { factor: dry_run.rehearsal.factor(), most: f64::INFINITY };
        if census.pieces > 0 {
            scale.factor *= census.beginnings as f64 / census.pieces as f64;
        }
        if census.pieces > 0 && ids == Ids::Given {
            scale.most = census.largest_id as f64 * (grid.frames[0] * grid.frames[1]) as f64;
        }
        dry_run.objects = Some(scale);
        Ok(())
    }
}
