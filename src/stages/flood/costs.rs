//! The rounds that find when the water reaches each block's sides.
//!
//! A round floods the blocks of one colour of a checkerboard, so that each sees its neighbours' latest. A block is
//! flooded again only if a neighbour offers it something lower.

use super::catalogue::{Catalogue, CatalogueSpec, Entry, Noted};
use super::landscapes::{LandscapeReader, is_wet, steps_around};
use super::rounds::{Effort, RoundStage, Rounds};
use super::terrain::{Flood, FloodSpec};
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::RunLimit;
use crate::stages::blocks::{BlockCounts, has_neighbour};
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_kernels::flood::{Flooder, Goal, Shell, side_towards};
use serde::{Deserialize, Serialize};

const NAME: &str = "flood";
/// These have every block once.
const FIRST_ROUNDS: u64 = 2;

#[derive(Serialize, Deserialize)]
struct CostsSpec {
    settled: SettledSpec,
    round: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SettledSpec {
    flood: FloodSpec,
    costs: CatalogueSpec,
}

/// A flood, with each block's shell of zones, levels and steps.
pub(super) struct Settled<'a> {
    pub flood: Flood<'a>,
    pub costs: Catalogue,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: CostsSpec, rebuilder: &Rebuilder) -> Result<()> {
    let Settled { flood, costs } = Settled::rebuild(&spec.settled, rebuilder)?;
    rebuilder.assignment.run(NAME, &flood.over(&costs, spec.round))
}

impl<'a> Settled<'a> {
    /// Runs the rounds.
    pub fn find(flood: Flood<'a>, effort: &mut Effort, engine: &Engine) -> Result<Self> {
        let name = if flood.rule.goal == Goal::Basins { NAME } else { "minima" };
        let grid = flood.grid();
        let blocks = flood.blocks(engine)?;
        let mut costs = Catalogue::create(&format!("{name}-costs"), grid, blocks.iter().copied(), engine)?;
        let colour = |block: u64| (grid.locate(block).1.iter().sum::<u64>() % 2) as usize;
        // The blocks of each colour that may have something to gain. One that is alone in its frame has not.
        let mut waiting = [Vec::new(), Vec::new()];
        for block in blocks.into_iter().filter(|_| grid.counts() != [1; 3]) {
            waiting[colour(block)].push(block);
        }
        let mut rounds = Rounds::new(name, &flood, FIRST_ROUNDS, engine);
        let mut number = 0;
        let mut first_counts = BlockCounts::default();
        while waiting.iter().any(|blocks| !blocks.is_empty()) {
            let mut tasks = std::mem::take(&mut waiting[number as usize % 2]);
            number += 1;
            tasks.sort_unstable();
            tasks.dedup();
            tasks.retain(|&block| costs.find(block).is_some());
            if tasks.is_empty() {
                continue;
            }
            let wake_neighbours = |&Noted { entry, note: changed_sides }: &Noted| {
                let has_changed = |step: &[i64; 3]| changed_sides >> side_towards(*step) & 1 == 1;
                let steps = steps_around(flood.rule.connectivity).filter(has_changed);
                for neighbour in steps.filter_map(|step| grid.neighbour(entry.block, step)) {
                    waiting[colour(neighbour)].push(neighbour);
                }
            };
            let counts = rounds.run(number, &tasks, &mut costs, wake_neighbours)?;
            effort.rounds += 1;
            if number <= FIRST_ROUNDS {
                first_counts = first_counts.plus(counts);
            }
        }
        drop(rounds);
        effort.note_blocks(first_counts);
        costs.share(engine)?;
        Ok(Self { flood, costs })
    }

    pub fn spec(&self) -> SettledSpec {
        SettledSpec { flood: self.flood.spec(), costs: self.costs.spec() }
    }

    pub fn rebuild(spec: &SettledSpec, rebuilder: &Rebuilder) -> Result<Self> {
        let costs = Catalogue::open(&spec.costs, rebuilder.assignment)?;
        Ok(Self { flood: Flood::rebuild(&spec.flood, rebuilder)?, costs })
    }
}

impl RoundStage for Flood<'_> {
    fn over<'a>(&'a self, costs: &'a Catalogue, round: u64) -> impl Stage + 'a {
        CostsStage { flood: self, costs, round }
    }

    fn spec(&self, costs: &Catalogue, round: u64) -> Named {
        Named::new(NAME, &CostsSpec { settled: SettledSpec { flood: self.spec(), costs: costs.spec() }, round })
    }
}

struct CostsStage<'a> {
    flood: &'a Flood<'a>,
    costs: &'a Catalogue,
    round: u64,
}

/// One thread's buffers.
struct Relaxer<'a> {
    stage: &'a CostsStage<'a>,
    reader: LandscapeReader<'a>,
    flooder: Flooder,
    before: Shell<3>,
    after: Shell<3>,
}

impl Relaxer<'_> {
    /// Floods a block if that can change it. The note has a bit for each side that has changed.
    fn relax(&mut self, block: u64) -> Result<Noted> {
        let CostsStage { flood, costs, round } = *self.stage;
        let known = costs.find(block).ok_or_else(damaged)?;
        let stamp = self.reader.stamp(block)?;
        let has_shell = costs.read_shell(block, None, &mut self.before)?;
        if has_shell {
            self.reader.gather_inflows(block, known.round)?;
            if !self.reader.inflows.iter().any(|inflow| flood.rule.improves(inflow, &self.before)) {
                return Ok(Noted { entry: known, note: 0 });
            }
        }
        let entry = Entry { block, stamp, round, ..Entry::default() };
        let Some(landscape) = self.reader.read(block)? else { return Ok(Noted { entry, note: 0 }) };
        self.after.reset(landscape.heights.dims, |side| has_neighbour(costs.grid(), block, side));
        self.flooder.find_costs(landscape, &mut self.after);
        let has_changed = |&side: &usize| match has_shell {
            true => self.after.side(side) != self.before.side(side),
            false => self.after.side(side).iter().any(is_wet),
        };
        let note = (0..6).filter(has_changed).map(|side| 1 << side).sum();
        Ok(Noted { entry: costs.store_shell(entry, &self.after)?, note })
    }
}

impl Stage for CostsStage<'_> {
    fn needs(&self) -> Needs {
        self.flood.needs() + self.costs.needs() + self.flood.usual_runs()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let limit = RunLimit::new(memory, self.flood.needs().per_task, self.flood.bytes_per_run());
        let mut relaxer = Relaxer {
            stage: self,
            reader: LandscapeReader::new(self.flood, self.costs, limit),
            flooder: Flooder::new(self.flood.rule, self.flood.grid().shape),
            before: Shell::default(),
            after: Shell::default(),
        };
        Ok(Box::new(move |block, outcome| {
            relaxer.relax(block).map(|Noted { entry, note }| entry.put(note, &mut outcome.record))
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok(Noted { entry, .. }) = Entry::of(record) else { return Ok(false) };
        Ok(entry.stamp == self.flood.stamp(&self.flood.grid().region(record.task()))? && self.costs.holds(&entry)?)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        self.flood.schedule(tasks)
    }
}
