//! A source of runs with other ids. Those that the map does not list become background.

use super::Locality;
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::shapes::voxels;
use super::sorted_rows::{Finder, RowWriter, SortedRows};
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_blockwise::{Engine, Needs, RandomAccess};
use segtools_grid::{DataType, Frame, Grid, Index, Region, Space};
use segtools_kernels::foreground::{bits_of, key};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "id_map";
/// Where the map lies in a work folder, for workers.
const FILE: &str = "id-map";
/// The pages of the map that a thread keeps.
const PAGES: usize = 128;
/// The most ids that a thread looks up together.
const MOST_IDS_AT_ONCE: u64 = 1 << 17;
/// What each of them takes, in a hash table and in a sorted list.
const BYTES_PER_ID: u64 = 48;

/// Each row is an id in the form that sorts, its time point, its channel, and the bits of its new value.
pub(crate) type IdMap = SortedRows<4>;

/// Begins a map: where workers find it if there are any, and else in `storage`.
pub(crate) fn begin(engine: &Engine, storage: RandomAccess) -> Result<RowWriter<4>> {
    Ok(RowWriter::new(match engine.work().filter(|_| engine.cluster.is_some()) {
        Some(work) => RandomAccess::create(&work.join(FILE))?,
        None => storage,
    }))
}

/// Ends what [`begin`] began.
pub(crate) fn finish(rows: RowWriter<4>, engine: &Engine) -> Result<IdMap> {
    let map = rows.finish()?;
    if engine.cluster.is_some() {
        map.sync()?;
    }
    Ok(map)
}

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
}

fn rebuild(spec: MappedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let map = IdMap::open(RandomAccess::open(&rebuilder.assignment.work.join(FILE))?, spec.checksum)?;
    Ok(Arc::new(Mapped { source: rebuilder.runs(&spec.source)?, dtype: spec.dtype, map }))
}

/// One thread's way to the map. It looks a box's ids up in ascending order, so that each page is read once however
/// they are shuffled.
struct Translator<'a> {
    finder: Finder<'a, 4>,
    dtype: DataType,
    new_values: FxHashMap<u64, u64>,
    keys: Vec<u64>,
}

impl Translator<'_> {
    fn translate(&mut self, frame: Frame, mut ids: &mut [u64]) -> Result<()> {
        while !ids.is_empty() {
            let (gathered, rest) = ids.split_at_mut(self.gather(ids));
            self.look_up(frame)?;
            gathered.iter_mut().for_each(|id| *id = self.new_values[id]);
            ids = rest;
        }
        Ok(())
    }

    /// Notes the first ids, as many as there is room for. Returns their number.
    fn gather(&mut self, ids: &[u64]) -> usize {
        self.new_values.clear();
        let has_room = |id: &&u64| {
            let is_full = self.new_values.len() as u64 == MOST_IDS_AT_ONCE;
            if !is_full {
                self.new_values.insert(**id, 0);
            }
            !is_full
        };
        ids.iter().take_while(has_room).count()
    }

    fn look_up(&mut self, [t, c]: Frame) -> Result<()> {
        self.keys.clear();
        self.keys.extend(self.new_values.keys().map(|&id| key(self.dtype, id)));
        self.keys.sort_unstable();
        for &key in &self.keys {
            if let Some(place) = self.finder.find(&[key, t, c])? {
                let [.., value] = self.finder.row(place)?;
                self.new_values.insert(bits_of(self.dtype, key), value);
            }
        }
        Ok(())
    }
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
        let per_task = IdMap::finder_bytes(PAGES) + voxels(cell).min(MOST_IDS_AT_ONCE) * BYTES_PER_ID;
        self.source.needs(cell) + Needs { per_task, shared: self.map.bytes(), is_slow: false }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let mut read = self.source.reader(cell, limit);
        let finder = self.map.finder(PAGES);
        let mut translator =
            Translator { finder, dtype: self.dtype, new_values: FxHashMap::default(), keys: Vec::new() };
        Box::new(move |region, runs| {
            read(region, runs)?;
            translator.translate(region.frame, &mut runs.values)?;
            // This drops the runs that are background now.
            runs.map_values(|value| value);
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.source.stamp(region)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        if self.map.len() == 0 { Ok(Some(Vec::new())) } else { self.source.occupied(grid, most) }
    }
}
