//! The origins stage: floods each block a last time, and stores where each voxel's water comes from.

use super::catalogue::{Catalogue, CatalogueSpec, Entry, Noted};
use super::costs::{Settled, SettledSpec};
use super::landscapes::LandscapeReader;
use super::links::Owner;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::RunLimit;
use crate::stages::blocks::{BlockCounts, has_neighbour};
use crate::stages::components::Temporary;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, damaged};
use segtools_blockwise::{Engine, Needs, Record, Stage, Worker};
use segtools_grid::{Grid, Index, Region, Runs};
use segtools_kernels::Instructions;
use segtools_kernels::flood::{Flooder, Landscape, Origin, Shell};
use segtools_kernels::scan::{Rule, append_runs};
use segtools_run_codec::{RunCodec, Tuning};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

const NAME: &str = "origins";
/// A run of the result, with its encoded bytes.
pub(super) const BYTES_PER_RUN: u64 = Runs::BYTES_PER_RUN + 12;

#[derive(Serialize, Deserialize)]
struct OriginsSpec {
    settled: SettledSpec,
    insides: CatalogueSpec,
    shells: CatalogueSpec,
}

/// Whom each voxel's water belongs to, as far as its own block knows.
pub(super) struct Origins {
    /// Each block's owners, and its voxels by their numbers.
    pub insides: Catalogue,
    /// The owners of the voxels on its sides.
    pub shells: Catalogue,
    /// The blocks whose shells have owners that are not seeds.
    pub unlinked: Vec<u64>,
    pub counts: BlockCounts,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: OriginsSpec, rebuilder: &Rebuilder) -> Result<()> {
    let settled = Settled::rebuild(&spec.settled, rebuilder)?;
    let insides = Catalogue::open(&spec.insides, rebuilder.assignment)?;
    let shells = Catalogue::open(&spec.shells, rebuilder.assignment)?;
    rebuilder.assignment.run(NAME, &OriginsStage { settled: &settled, insides: &insides, shells: &shells })
}

impl Origins {
    /// Runs the stage.
    pub fn find(settled: &Settled, engine: &Engine) -> Result<Self> {
        let may_be_wet = |entry: &Entry| entry.round == 0 || entry.file.len > 0;
        let tasks = Vec::from_iter(settled.costs.entries().filter(may_be_wet).map(|entry| entry.block));
        let create = |name| -> Result<Catalogue> {
            let mut catalogue = Catalogue::create(name, settled.flood.grid(), tasks.iter().copied(), engine)?;
            catalogue.share(engine).map(|()| catalogue)
        };
        let mut insides = create(NAME)?;
        let mut shells = create("owners")?;
        let spec = OriginsSpec { settled: settled.spec(), insides: insides.spec(), shells: shells.spec() };
        let stage = OriginsStage { settled, insides: &insides, shells: &shells };
        let records = engine.run(NAME, &Named::new(NAME, &spec).0, &tasks, &stage)?;
        let mut unlinked = Vec::new();
        for record in records.iter() {
            let Noted { entry, note: is_unlinked } = Entry::of(record)?;
            shells.update(entry)?;
            insides.update(Entry::second_of(record)?)?;
            unlinked.extend((is_unlinked != 0).then_some(entry.block));
        }
        Ok(Self { insides, shells, unlinked, counts: BlockCounts::of(&records) })
    }
}

/// Floods a region of a volume of `shape`. Replaces `runs` by its voxels, with the numbers of their `owners` from 1.
pub(super) fn find_origins(
    flooder: &mut Flooder,
    landscape: Landscape,
    region: &Region,
    shape: Index,
    limit: RunLimit,
    runs: &mut Runs,
    owners: &mut Vec<Owner>,
) -> Result<()> {
    let origins = flooder.find_origins(landscape);
    runs.reset(region.dims());
    if !append_runs(origins.numbers, Rule::Values, runs, limit.runs(), Instructions::Best) {
        return Err(limit.exceeded(region, (2 * limit.runs() as u64).min(region.voxels())));
    }
    let owner_of = |origin: Origin| match origin {
        Origin::Label(label) => Owner::seed(label),
        Origin::Outside(at) => {
            Owner::that_of(from_fn(|axis| region.start[axis].wrapping_add_signed(at[axis].into())), shape)
        }
    };
    // Most inflows bring no water, and get no number.
    let mut numbers = vec![0_u32; origins.list.len()];
    owners.clear();
    runs.map_values(|origin| {
        let number = &mut numbers[origin as usize - 1];
        if *number == 0 {
            owners.push(owner_of(origins.list[origin as usize - 1]));
            *number = owners.len() as u32;
        }
        (*number).into()
    });
    Ok(())
}

/// What is stored of a block's inside.
#[derive(Default)]
pub(super) struct Inside {
    pub owners: Vec<Owner>,
    /// Their values number the owners from 1.
    pub runs: Runs,
}

impl Inside {
    fn encode(&self, grid: &Grid, codec: &mut RunCodec) -> Vec<u8> {
        let mut bytes = Vec::new();
        codec.encode(&self.runs, grid.cell.map(|len| len as usize), 4, Tuning::Reading, &mut bytes);
        let runs_len = bytes.len() as u64;
        self.owners.iter().for_each(|owner| bytes.varints(owner.to_words()));
        bytes.fixed(runs_len);
        bytes
    }

    pub fn decode(&mut self, bytes: &[u8], grid: &Grid, block: u64) -> Result<()> {
        let (bytes, runs_len) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let mut take = Take(bytes);
        let runs = take.bytes(u64::from_le_bytes(*runs_len) as usize)?;
        let chunk = grid.cell.map(|len| len as usize);
        RunCodec::decode(runs, chunk, grid.region(block).dims(), &mut self.runs).ok_or_else(damaged)?;
        self.owners.clear();
        while !take.0.is_empty() {
            self.owners.push(Owner::from_words([take.varint()?, take.varint()?]));
        }
        if self.runs.values.iter().all(|&number| number <= self.owners.len() as u64) { Ok(()) } else { Err(damaged()) }
    }
}

struct OriginsStage<'a> {
    settled: &'a Settled<'a>,
    insides: &'a Catalogue,
    shells: &'a Catalogue,
}

impl OriginsStage<'_> {
    fn fixed_needs(&self) -> Needs {
        let lists = self.settled.costs.needs() + self.insides.needs() + self.shells.needs();
        self.settled.flood.needs() + lists + Needs { per_task: Temporary::WORKING_BYTES, ..Needs::default() }
    }
}

impl Stage for OriginsStage<'_> {
    fn needs(&self) -> Needs {
        self.fixed_needs() + self.settled.flood.usual_runs()
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        let Settled { flood, costs } = self.settled;
        let grid = flood.grid();
        // The zones and seeds may have half of the memory for runs, and the result gets what they leave.
        let fixed = self.fixed_needs().per_task;
        let mut reader = LandscapeReader::new(flood, costs, RunLimit::new(memory, fixed, 2 * flood.bytes_per_run()));
        let mut most_read = 0;
        let mut flooder = Flooder::new(flood.rule, grid.shape);
        let mut codec = RunCodec::default();
        let mut inside = Inside::default();
        let mut shell = Shell::default();
        Ok(Box::new(move |block, outcome| {
            let region = grid.region(block);
            let dry = Entry { block, stamp: reader.stamp(block)?, round: 1, ..Entry::default() };
            let Inside { owners, runs } = &mut inside;
            runs.reset_empty(region.dims());
            if let Some(landscape) = reader.read(block)? {
                most_read = most_read.max(landscape.zones.len() + landscape.seeds.len());
                let limit = RunLimit::new(memory, fixed + most_read as u64 * flood.bytes_per_run(), BYTES_PER_RUN);
                find_origins(&mut flooder, landscape, &region, grid.shape, limit, runs, owners)?;
            }
            if runs.is_empty() {
                [dry; 2].into_iter().for_each(|entry| entry.put(0, &mut outcome.record));
                return Ok(());
            }
            shell.reset(region.dims(), |side| has_neighbour(&grid, block, side));
            shell.fill_from(runs, |number| owners[number as usize - 1].to_words());
            let is_unlinked = shell.voxels().any(|&words| Owner::from_words(words).is_elsewhere());
            self.shells.store_shell(dry, &shell)?.put(is_unlinked.into(), &mut outcome.record);
            self.insides.store(dry, &inside.encode(&grid, &mut codec))?.put(0, &mut outcome.record);
            Ok(())
        }))
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let (Ok(of_shell), Ok(inside)) = (Entry::of(record), Entry::second_of(record)) else { return Ok(false) };
        let flood = &self.settled.flood;
        Ok(inside.stamp == flood.stamp(&flood.grid().region(record.task()))?
            && self.insides.holds(&inside)?
            && self.shells.holds(&of_shell.entry)?)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        self.settled.flood.schedule(tasks)
    }
}
