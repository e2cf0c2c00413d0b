//! Contacts: the faces that objects share, and how near they come.
//!
//! [`within`] counts what lies inside each block, and records the block's sides. [`seams`] counts the faces between
//! those, so that no chunk is read twice for them. The reduction adds both up.

mod seams;
mod sides;
mod within;

use super::blocks::{self, BlockCounts};
use super::reduce::{Appended, Appendix, Batch, Lists, Reducer, Reduction, Scratch};
use crate::sources::Locality;
use crate::sources::aligned::{Intensity, IntensitySpec};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::SharedRuns;
use crate::sources::surroundings::Surroundings;
use segtools_base::encoding::Take;
use segtools_base::{Error, Result};
use segtools_blockwise::{Engine, Resources};
use segtools_grid::{DataType, Grid, Index, Region};
use segtools_kernels::pairs::{ContactCounter, ContactTotals, ContactsWanted, Reach};
use segtools_table::pairs::PairKey;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use within::WithinStage;

const NAME: &str = "contacts";
/// The section of a record that has its pieces.
const PIECES: usize = 0;

/// What is sought.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sought {
    /// The type of each volume's ids. With one volume, the contacts are among its objects.
    pub dtypes: Vec<DataType>,
    /// The place of the volume that the blocks should suit.
    pub finer: usize,
    /// How near objects must come, if they need not share a face.
    pub reach: Option<Reach>,
}

#[derive(Serialize, Deserialize)]
struct ContactsSpec {
    volumes: Vec<Named>,
    sought: Sought,
    intensity: Option<IntensitySpec>,
    block: Index,
}

pub(crate) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: ContactsSpec, rebuilder: &Rebuilder) -> Result<()> {
    let volumes = spec.volumes.iter().map(|volume| rebuilder.runs(volume)).collect::<Result<_>>()?;
    let intensity = spec.intensity.as_ref().map(|image| Intensity::rebuild(image, rebuilder)).transpose()?;
    let search = ContactSearch::new(volumes, spec.sought, intensity, rebuilder.assignment.resources);
    rebuilder.assignment.run(NAME, &WithinStage { search: &search, grid: search.grid(spec.block) })
}

/// One or two volumes on one grid, and the contacts that are sought in them.
pub(crate) struct ContactSearch<'a> {
    volumes: Vec<Surroundings<'a>>,
    sought: Sought,
    intensity: Option<Intensity<'a>>,
}

impl<'a> ContactSearch<'a> {
    pub fn new(
        volumes: Vec<SharedRuns<'a>>,
        sought: Sought,
        intensity: Option<Intensity<'a>>,
        resources: Resources,
    ) -> Self {
        let halo = sought.reach.map_or([0; 3], |reach| reach.halo());
        let count = volumes.len() as u64;
        let volumes = volumes.into_iter().map(|volume| Surroundings::one_of(count, volume, halo, resources)).collect();
        Self { volumes, sought, intensity }
    }

    /// The volume that the blocks should suit.
    pub fn finer(&self) -> &SharedRuns<'a> {
        &self.volumes[self.sought.finer].source
    }

    fn locality(&self) -> Locality {
        let finer = &self.volumes[self.sought.finer];
        let of_sources = self.volumes.iter().map(|volume| volume.source.locality());
        let of_image = self.intensity.as_ref().map(|image| image.overlay.locality());
        let of_finer = if self.sought.reach.is_some() { finer.locality() } else { finer.source.locality() };
        of_sources.chain(of_image).fold(of_finer, Locality::beside)
    }

    fn grid(&self, block: Index) -> Grid {
        self.finer().space().grid(block)
    }

    fn wanted(&self) -> ContactsWanted {
        let channels = self.intensity.as_ref().map_or(0, |intensity| intensity.channels.len());
        ContactsWanted { channels, nearness: self.sought.reach.is_some() }
    }

    fn counter(&self) -> ContactCounter {
        ContactCounter::new(self.wanted(), self.sought.dtypes[0], self.sought.dtypes.get(1).copied())
    }

    /// The most pairs that fit in so many bytes.
    fn most_pairs(&self, memory: u64) -> usize {
        (memory / ContactCounter::bytes_per_pair(self.wanted())) as usize
    }

    /// Runs the stages.
    pub fn run(&self, block: Index, engine: &Engine) -> Result<Contacts> {
        let grid = self.grid(block);
        let sources = Vec::from_iter(self.volumes.iter().map(|volume| volume.source.clone()));
        let spec = ContactsSpec {
            volumes: sources.iter().map(|source| source.spec()).collect(),
            sought: self.sought.clone(),
            intensity: self.intensity.as_ref().map(Intensity::spec),
            block,
        };
        let stage = WithinStage { search: self, grid };
        let occupied = |most| blocks::occupied_by_any(&sources, &grid, most);
        let tasks = blocks::list(&grid, stage.fixed_needs().is_slow, engine, occupied)?;
        let within = engine.run(NAME, &Named::new(NAME, &spec).0, &tasks, &stage)?;
        let across = seams::run(self, grid, &within, &tasks, engine)?;
        let stages = [within, across].map(|records| Appended { grid, records: Arc::new(records), section: PIECES });
        Ok(Contacts { wanted: self.wanted(), stages: stages.into() })
    }
}

/// Adds a counter's pieces to a record, as its first section.
fn write_pieces(counter: &ContactCounter, appendix: &mut Appendix) {
    let mut sorted = Vec::from_iter(counter.pairs().zip(0..));
    sorted.sort_unstable();
    appendix.add_list(&sorted, |pair, record| counter.encode(pair, record));
}

/// The error for a block whose pairs take more than `memory` bytes.
fn too_many_pairs(block: &Region, memory: u64) -> Error {
    Resources::shortfall(&format!("the block at {:?}, with its many contacts,", block.start), 2 * memory)
}

/// Every block's pieces.
pub(crate) struct Contacts {
    wanted: ContactsWanted,
    stages: Vec<Appended>,
}

/// Some contacts that follow one another.
pub(crate) struct ContactBatch<'a> {
    batch: Batch<'a, Contacts, 2>,
    needs_reach: bool,
}

impl ContactBatch<'_> {
    /// An upper bound on their number.
    pub fn most(&self) -> usize {
        self.batch.weight() as usize
    }

    pub fn for_each(self, mut visit: impl FnMut(PairKey, &ContactTotals)) -> Result<()> {
        self.batch.for_each(|key, totals| {
            // Objects that share a face may still be further apart than a short reach.
            if !self.needs_reach || totals.is_within_reach() {
                visit(PairKey { frame: key.frame, keys: key.words }, totals);
            }
            Ok(())
        })
    }
}

impl Contacts {
    pub fn blocks(&self) -> BlockCounts {
        BlockCounts::of(&self.stages[0].records)
    }

    /// Has `map` work on several batches of contacts at once, and hands its results to `consume` in order.
    /// It may take `bytes_per_pair`.
    pub fn reduce<T: Send>(
        &self,
        engine: &Engine,
        bytes_per_pair: u64,
        map: impl Fn(ContactBatch) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let scratch = Scratch::beside(self.stages.count(), &[], engine);
        let reducer = Reducer { reduction: self, scratch: &scratch, name: "table", bytes_per_key: bytes_per_pair };
        reducer.run(&self.stages, |batch| map(ContactBatch { batch, needs_reach: self.wanted.nearness }), consume)
    }
}

impl Reduction for Contacts {
    type State = ContactTotals;

    fn encoded_bytes(&self) -> u64 {
        64 + 24 * self.wanted.channels as u64 + 128 * u64::from(self.wanted.nearness)
    }

    #[inline]
    fn reset(&self, totals: &mut ContactTotals) {
        totals.reset(self.wanted);
    }

    #[inline]
    fn add_piece(&self, totals: &mut ContactTotals, piece: Take, corner: Index) -> Result<()> {
        totals.add_piece(piece, corner, self.wanted)
    }

    fn encode(&self, totals: &ContactTotals, into: &mut Vec<u8>) {
        totals.encode(self.wanted, into);
    }

    fn add_encoded(&self, totals: &mut ContactTotals, encoded: Take) -> Result<()> {
        self.add_piece(totals, encoded, [0; 3])
    }
}
