//! A source of runs with other ids. Those that the map does not list become background.

use super::Locality;
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::sorted_rows::{Finder, SortedRows};
use segtools_base::Result;
use segtools_blockwise::{Needs, RandomAccess};
use segtools_grid::{DataType, Frame, Grid, Index, Region, Space};
use segtools_kernels::foreground::key;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "id_map";
/// Where the map lies in a work folder, for workers.
pub(crate) const FILE: &str = "id-map";
/// The pages of the map that a thread keeps.
const PAGES: usize = 128;
/// The ids whose new values a thread remembers. An object's runs come row after row, so few are needed.
const RECENT_IDS: usize = 1 << 12;

/// Each row is an id in the form that sorts, its time point, its channel, and the bits of its new value.
pub(crate) type IdMap = SortedRows<4>;

#[derive(Serialize, Deserialize)]
struct MappedSpec {
    source: Named,
    dtype: DataType,
    checksum: u64,
}

pub(crate) struct Mapped<'a> {
    pub source: SharedRuns<'a>,
    /// The type of the source's ids.
    pub dtype: DataType,
    pub map: IdMap,
}

impl Mapped<'_> {
    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }

    fn look_up(&self, finder: &mut Finder<4>, [t, c]: Frame, id: u64) -> Result<u64> {
        let Some(place) = finder.find(&[key(self.dtype, id), t, c])? else { return Ok(0) };
        let [.., value] = finder.row(place)?;
        Ok(value)
    }
}

fn rebuild(spec: MappedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let map = IdMap::open(RandomAccess::open(&rebuilder.assignment.work.join(FILE))?, spec.checksum)?;
    Ok(Arc::new(Mapped { source: rebuilder.runs(&spec.source)?, dtype: spec.dtype, map }))
}

#[derive(Clone, Copy, Default)]
struct Recent {
    id: u64,
    value: u64,
}

impl RunSource for Mapped<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &MappedSpec { source: self.source.spec(), dtype: self.dtype, checksum: self.map.checksum() })
    }

    fn space(&self) -> &Space {
        self.source.space()
    }

    fn locality(&self) -> Locality {
        self.source.locality()
    }

    fn needs(&self, cell: Index) -> Needs {
        let per_task = IdMap::finder_bytes(PAGES) + (RECENT_IDS * size_of::<Recent>()) as u64;
        self.source.needs(cell) + Needs { per_task, shared: self.map.bytes(), is_slow: false }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let mut read = self.source.reader(cell, limit);
        let mut finder = self.map.finder(PAGES);
        let mut recent = vec![Recent::default(); RECENT_IDS];
        Box::new(move |region, runs| {
            read(region, runs)?;
            recent.fill(Recent::default());
            let mut failure = None;
            runs.map_values(|id| {
                let known = &mut recent[id as usize % RECENT_IDS];
                if known.id != id {
                    let value = self.look_up(&mut finder, region.frame, id);
                    *known = Recent { id, value: value.map_err(|cause| failure = Some(cause)).unwrap_or(0) };
                }
                known.value
            });
            failure.map_or(Ok(()), Err)
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.source.stamp(region)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        if self.map.len() == 0 { Ok(Some(Vec::new())) } else { self.source.occupied(grid, most) }
    }
}
