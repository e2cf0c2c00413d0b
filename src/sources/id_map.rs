//! A source of runs with other ids.

use super::Locality;
use super::cast::convert_id;
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use super::shapes::voxels;
use super::sorted_rows::{Finder, RowWriter, SortedRows};
use segtools_base::Result;
use segtools_blockwise::{Engine, Needs, RandomAccess};
use segtools_grid::{DataType, Frame, Grid, Index, Region, Space};
use segtools_kernels::foreground::{bits_of, key};
use segtools_kernels::recent::Recent;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "id_map";
/// Where the map lies in a work folder, for workers.
const FILE: &str = "id-map";
/// The pages of the map that a thread keeps.
const PAGES: usize = 128;
/// The most ids that a thread looks up together.
const MOST_IDS_AT_ONCE: u64 = 1 << 17;
/// What each of them takes, with its value and in a sorted list.
const BYTES_PER_ID: u64 = 48;

/// Stands for every time point, or every channel.
pub(crate) const ANY: u64 = u64::MAX;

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

/// Copies a map to where workers find it, if there are any.
pub(crate) fn share(map: &IdMap, engine: &Engine) -> Result<()> {
    if engine.cluster.is_none() {
        return Ok(());
    }
    let mut copy = begin(engine, RandomAccess::in_memory())?;
    map.for_each(0..map.len(), |row| copy.push(row))?;
    finish(copy, engine).map(drop)
}

/// What becomes of the ids that a map does not list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Unlisted {
    /// The value with these bits.
    Become(u64),
    /// They stay, in this type.
    Stay(DataType),
}

/// How a map is applied.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MapRule {
    pub unlisted: Unlisted,
    /// Whether its rows have [`ANY`] as their time point, and as their channel.
    pub is_for_any: [bool; 2],
}

impl Default for MapRule {
    /// It lists each object that is not to become background.
    fn default() -> Self {
        Self { unlisted: Unlisted::Become(0), is_for_any: [false; 2] }
    }
}

impl MapRule {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The bits of an object's new value. Its id is in the form that sorts, and of the type `dtype`.
    #[inline]
    pub fn apply(&self, map: &mut Finder<4>, frame: Frame, key: u64, dtype: DataType) -> Result<u64> {
        let [t, c] = [0, 1].map(|slot| if self.is_for_any[slot] { ANY } else { frame[slot] });
        match (map.find_row(&[key, t, c])?, self.unlisted) {
            (Some([.., value]), _) | (None, Unlisted::Become(value)) => Ok(value),
            (None, Unlisted::Stay(to)) => convert_id(bits_of(dtype, key), [dtype, to]),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct MappedSpec {
    source: Named,
    dtype: DataType,
    checksum: u64,
    #[serde(default, skip_serializing_if = "MapRule::is_default")]
    rule: MapRule,
}

pub(crate) struct Mapped<'a> {
    pub source: SharedRuns<'a>,
    /// The type of the source's ids.
    pub dtype: DataType,
    pub map: IdMap,
    pub rule: MapRule,
}

impl<'a> Mapped<'a> {
    /// The ids that the map does not list become background.
    pub fn new(source: SharedRuns<'a>, dtype: DataType, map: IdMap) -> Self {
        Self { source, dtype, map, rule: MapRule::default() }
    }

    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }
}

fn rebuild(spec: MappedSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    let map = IdMap::open(RandomAccess::open(&rebuilder.assignment.work.join(FILE))?, spec.checksum)?;
    Ok(Arc::new(Mapped { source: rebuilder.runs(&spec.source)?, dtype: spec.dtype, map, rule: spec.rule }))
}

/// One thread's way to the map. It looks a box's ids up in ascending order, so that each page is read once however
/// they are shuffled.
struct Translator<'a> {
    finder: Finder<'a, 4>,
    dtype: DataType,
    rule: MapRule,
    /// Ids, and their new values.
    gathered: Recent<1, u64>,
    /// Those ids in the form that sorts, with their places.
    sorted: Vec<(u64, u32)>,
}

impl Translator<'_> {
    fn translate(&mut self, frame: Frame, mut ids: &mut [u64]) -> Result<()> {
        while !ids.is_empty() {
            let gathered = self.gather(ids);
            let (places, rest) = ids.split_at_mut(gathered);
            self.look_up(frame)?;
            places.iter_mut().for_each(|place| *place = self.gathered.entries[*place as usize].1);
            ids = rest;
        }
        Ok(())
    }

    /// Replaces the first ids, as many as there is room for, by their places among the gathered. Returns their number.
    fn gather(&mut self, ids: &mut [u64]) -> usize {
        self.gathered.entries.clear();
        for (count, id) in ids.iter_mut().enumerate() {
            if self.gathered.entries.len() as u64 == MOST_IDS_AT_ONCE {
                return count;
            }
            *id = self.gathered.place([*id]) as u64;
        }
        ids.len()
    }

    fn look_up(&mut self, frame: Frame) -> Result<()> {
        let entries = &mut self.gathered.entries;
        self.sorted.clear();
        self.sorted.extend(entries.iter().map(|&([id], _)| key(self.dtype, id)).zip(0..));
        self.sorted.sort_unstable_by_key(|&(key, _)| key);
        for &(key, place) in &self.sorted {
            entries[place as usize].1 = self.rule.apply(&mut self.finder, frame, key, self.dtype)?;
        }
        Ok(())
    }
}

impl RunSource for Mapped<'_> {
    fn spec(&self) -> Named {
        let Self { dtype, rule, .. } = *self;
        Named::new(NAME, &MappedSpec { source: self.source.spec(), dtype, checksum: self.map.checksum(), rule })
    }

    fn space(&self) -> &Space {
        self.source.space()
    }

    fn locality(&self) -> Locality {
        self.source.locality()
    }

    fn needs(&self, cell: Index) -> Needs {
        let per_task =
            IdMap::finder_bytes(PAGES) + Recent::<1, u64>::BYTES + voxels(cell).min(MOST_IDS_AT_ONCE) * BYTES_PER_ID;
        self.source.needs(cell) + Needs { per_task, shared: self.map.bytes(), is_slow: false }
    }

    fn reader(&self, cell: Index, limit: RunLimit) -> RunReader<'_> {
        let mut read = self.source.reader(cell, limit);
        let finder = self.map.finder(PAGES);
        let mut translator =
            Translator { finder, dtype: self.dtype, rule: self.rule, gathered: Recent::default(), sorted: Vec::new() };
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
        let drops_all = self.map.len() == 0 && self.rule.unlisted == Unlisted::Become(0);
        if drops_all { Ok(Some(Vec::new())) } else { self.source.occupied(grid, most) }
    }
}
