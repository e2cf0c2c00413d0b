//! A source of runs that keeps only some objects.

use super::measure::reduce::ObjectKey;
use super::{RunLimit, RunReader, RunSource, RunSpec};
use crate::components::IdIndex;
use rustc_hash::FxHashMap;
use segtools_base::encoding::{checksum, damaged};
use segtools_base::{IoContext, Result};
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Frame, Grid, Index, Region, Space};
use segtools_kernels::foreground::key;
use segtools_system::files;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptSpec {
    pub source: RunSpec,
    /// The type of the ids as they are read, and as they are written.
    pub dtypes: [DataType; 2],
    pub renumber: bool,
    /// A checksum of the [`KeptIds`].
    pub checksum: u64,
}

/// For each frame with objects: its time point, its channel, their number, and their ids in the form that sorts.
#[derive(Default)]
pub(crate) struct KeptIds {
    pub words: Vec<u64>,
    /// Where the last frame starts.
    last: usize,
}

impl KeptIds {
    /// Adds an object, which must come after all earlier ones.
    pub fn push(&mut self, (frame, key): ObjectKey) {
        if !self.words[self.last..].starts_with(&frame) {
            self.last = self.words.len();
            self.words.extend([frame[0], frame[1], 0]);
        }
        self.words[self.last + 2] += 1;
        self.words.push(key);
    }

    /// Leaves the ids in a work folder, for workers.
    pub fn save(&self, work: &Path) -> Result<()> {
        files::write_whole(&work.join("kept-ids"), bytemuck::cast_slice(&self.words))
    }

    pub fn load(work: &Path, expected: u64) -> Result<Self> {
        let path = work.join("kept-ids");
        let ids = Self { words: bytemuck::pod_collect_to_vec(&std::fs::read(&path).cannot("read", &path)?), last: 0 };
        if ids.checksum() == expected { Ok(ids) } else { Err(damaged()) }
    }

    fn checksum(&self) -> u64 {
        checksum(bytemuck::cast_slice(&self.words))
    }

    fn frames(&self) -> impl Iterator<Item = (Frame, &[u64])> {
        let mut rest = &self.words[..];
        std::iter::from_fn(move || {
            let &[t, c, count] = rest.split_off(..3)?.first_chunk()?;
            Some(([t, c], rest.split_off(..count as usize)?))
        })
    }

    /// Every id once, ascending. An id that several frames have gets the same new number in all.
    pub fn distinct(&self) -> Vec<u64> {
        let mut all: Vec<u64> = self.frames().flat_map(|(_, keys)| keys).copied().collect();
        all.sort();
        all.dedup();
        all
    }
}

pub(crate) struct Kept<'a> {
    spec: KeptSpec,
    source: &'a dyn RunSource,
    frames: FxHashMap<Frame, IdIndex<'a>>,
    /// The ids in the order of their new numbers.
    numbered: IdIndex<'a>,
    bytes: u64,
}

impl<'a> Kept<'a> {
    /// `numbered` is [`KeptIds::distinct`] when renumbering.
    pub fn new(
        source: &'a dyn RunSource,
        dtypes: [DataType; 2],
        ids: &'a KeptIds,
        numbered: Option<&'a [u64]>,
    ) -> Self {
        Self {
            spec: KeptSpec { source: source.spec(), dtypes, renumber: numbered.is_some(), checksum: ids.checksum() },
            source,
            frames: ids.frames().map(|(frame, keys)| (frame, IdIndex::new(keys))).collect(),
            numbered: IdIndex::new(numbered.unwrap_or_default()),
            bytes: 10 * (ids.words.len() + numbered.map_or(0, <[_]>::len)) as u64,
        }
    }
}

impl RunSource for Kept<'_> {
    fn spec(&self) -> RunSpec {
        RunSpec::Kept(Box::new(self.spec.clone()))
    }

    fn space(&self) -> &Space {
        self.source.space()
    }

    fn read_unit(&self) -> Index {
        self.source.read_unit()
    }

    fn needs(&self, shape: Index) -> Needs {
        self.source.needs(shape) + Needs { shared: self.bytes, ..Needs::default() }
    }

    fn reader(&self, limit: RunLimit) -> RunReader<'_> {
        let (mut read, KeptSpec { dtypes: [dtype, target], renumber, .. }) =
            (self.source.reader(limit), self.spec.clone());
        Box::new(move |region, runs| {
            let Some(kept) = self.frames.get(&region.frame) else {
                runs.reset_empty(region.dims());
                return Ok(());
            };
            read(region, runs)?;
            runs.map_values(|id| match kept.place(key(dtype, id)) {
                None => 0,
                Some(_) if renumber => self.numbered.place(key(dtype, id)).map_or(0, |place| u64::from(place) + 1),
                Some(_) => target.integer_bits(dtype.integer(id)),
            });
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.source.stamp(region)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        self.source.occupied(grid, most)
    }

    fn frames_in_chunk(&self) -> [u64; 2] {
        self.source.frames_in_chunk()
    }
}
