//! The seeds' basins as a source of runs: each block's origins, seen through its neighbours' shells.

use super::catalogue::{Catalogue, CatalogueSpec};
use super::costs::Settled;
use super::links::{self, PathFollower};
use super::origins::{self, Inside, Origins};
use super::rounds::Effort;
use super::terrain::Flood;
use crate::sources::cast::convert_id;
use crate::sources::rebuild::{Named, Part, Rebuilder};
use crate::sources::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use crate::sources::{Locality, assembly};
use crate::stages::components::Temporary;
use segtools_base::Result;
use segtools_base::encoding::{damaged, mix};
use segtools_blockwise::{Engine, Needs};
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "basins";

#[derive(Serialize, Deserialize)]
struct BasinsSpec {
    insides: CatalogueSpec,
    shells: CatalogueSpec,
    space: Space,
    dtypes: [DataType; 2],
}

pub(crate) struct Basins {
    insides: Catalogue,
    shells: Catalogue,
    space: Space,
    /// The type of the seeds' ids, and of the result's.
    dtypes: [DataType; 2],
}

pub(super) fn part() -> Part {
    Part::runs(NAME, rebuild)
}

fn rebuild(spec: BasinsSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let insides = Catalogue::open(&spec.insides, rebuilder.assignment)?;
    let shells = Catalogue::open(&spec.shells, rebuilder.assignment)?;
    Ok(Arc::new(Basins { insides, shells, space: spec.space, dtypes: spec.dtypes }))
}

impl Basins {
    /// Runs a flood from seeds. Their ids are turned from the first type into the second.
    pub fn find(flood: Flood, dtypes: [DataType; 2], effort: &mut Effort, engine: &Engine) -> Result<Self> {
        let space = flood.terrain.space().clone();
        let settled = Settled::find(flood, effort, engine)?;
        let Origins { mut insides, mut shells, unlinked, counts } = Origins::find(&settled, engine)?;
        drop(settled);
        effort.note_blocks(counts);
        links::link(&mut shells, unlinked, engine)?;
        insides.share(engine)?;
        shells.share(engine)?;
        Ok(Self { insides, shells, space, dtypes })
    }

    fn wet_blocks(&self) -> impl Iterator<Item = u64> {
        self.insides.entries().filter(|entry| entry.file.len > 0).map(|entry| entry.block)
    }

    /// Whether no seed lay on land.
    pub fn is_empty(&self) -> bool {
        self.wet_blocks().next().is_none()
    }
}

struct Reader<'a> {
    source: &'a Basins,
    follower: PathFollower<'a>,
    limit: RunLimit,
    bytes: Vec<u8>,
    inside: Inside,
}

impl Reader<'_> {
    fn read_block(&mut self, block: u64, runs: &mut Runs) -> Result<()> {
        let Basins { insides, dtypes, .. } = self.source;
        let region = insides.grid().region(block);
        if !insides.read(block, &mut self.bytes)? {
            runs.reset_empty(region.dims());
            return Ok(());
        }
        self.inside.decode(&self.bytes, insides.grid(), block)?;
        let Inside { owners, runs: numbered } = &mut self.inside;
        if numbered.len() > self.limit.runs() {
            return Err(self.limit.exceeded(&region, numbered.len() as u64));
        }
        self.follower.step(block, owners)?;
        for owner in owners.iter_mut() {
            owner.label = if owner.is_elsewhere() { Err(damaged()) } else { convert_id(owner.label, *dtypes) }?;
        }
        runs.reset(region.dims());
        for [z, y] in numbered.row_positions() {
            let row = numbered.slice(numbered.row(z, y));
            row.for_each(|(start, end, number)| runs.push_joined(start, end, owners[number as usize - 1].label));
            runs.end_row();
        }
        Ok(())
    }
}

impl RunSource for Basins {
    fn spec(&self) -> Named {
        let Self { insides, shells, space, dtypes } = self;
        let spec = BasinsSpec { insides: insides.spec(), shells: shells.spec(), space: space.clone(), dtypes: *dtypes };
        Named::new(NAME, &spec)
    }

    fn space(&self) -> &Space {
        &self.space
    }

    fn locality(&self) -> Locality {
        Locality::of_units(self.insides.grid().cell)
    }

    fn needs(&self, cell: Index) -> Needs {
        let grid = self.insides.grid();
        let per_task = Temporary::WORKING_BYTES + PathFollower::memory(grid) + assembly::memory(grid.cell, cell);
        self.insides.needs() + self.shells.needs() + Needs { per_task, ..Needs::default() }
    }

    fn reader(&self, _: Index, limit: RunLimit) -> RunReader<'_> {
        // A block's runs as they are stored, as they are joined, and its part of the box.
        let limit = limit.with_more_per_run(origins::BYTES_PER_RUN + 2 * Runs::BYTES_PER_RUN);
        let follower = PathFollower::new(&self.shells);
        let mut reader = Reader { source: self, follower, limit, bytes: Vec::new(), inside: Inside::default() };
        assembly::reader_of_blocks(*self.insides.grid(), limit, move |block, runs| reader.read_block(block, runs))
    }

    fn stamp(&self, _: &Region) -> Result<u64> {
        Ok(mix([self.insides.digest(), self.shells.digest()]))
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        assembly::cells_touching(self.insides.grid(), self.wet_blocks().map(Ok), grid, most)
    }
}
