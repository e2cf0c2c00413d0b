//! Batches that the driver has cut, in a file from which workers take them.
//!
//! Each batch is its bounds and the places of its pages, as varints. The file ends with the batches' own bounds in it.

use super::Key;
use super::batches::{Batch, ListedPage};
use super::lists::Page;
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::{Put, Take, checksum, damaged, mix};
use segtools_blockwise::{Patience, RandomAccess};
use segtools_grid::Index;
use segtools_system::files::{PartialFile, random_name};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// What a worker needs to find the batches.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SharedBatches {
    pub count: u64,
    /// The greatest [`Batch::weight`].
    pub heaviest: u64,
    /// Tells these batches from others of the same lists.
    pub digest: u64,
    path: PathBuf,
    /// Where the batches' bounds start in that file.
    bounds_start: u64,
    /// The files that the pages are in.
    files: Vec<PathBuf>,
}

pub(super) struct BatchWriter {
    shared: SharedBatches,
    file: PartialFile,
    /// The place of each in the list of files.
    places: FxHashMap<PathBuf, u64>,
    bounds: Vec<u64>,
}

fn put_key<const N: usize>(bytes: &mut Vec<u8>, key: Key<N>) {
    bytes.varints(key.frame);
    bytes.varints(key.words);
}

fn take_key<const N: usize>(take: &mut Take) -> Result<Key<N>> {
    Ok(Key { frame: take.varints()?, words: take.varints()? })
}

impl BatchWriter {
    pub fn new(folder: &Path) -> Result<Self> {
        // No cache can hold an earlier file under this name.
        let path = folder.join(format!("batches-{}", random_name()));
        let file = PartialFile::create(folder, path.clone())?;
        let shared = SharedBatches { count: 0, heaviest: 0, digest: 0, path, bounds_start: 0, files: Vec::new() };
        Ok(Self { shared, file, places: FxHashMap::default(), bounds: vec![0] })
    }

    pub fn count(&self) -> usize {
        self.shared.count as usize
    }

    pub fn add<R: super::Reduction, const N: usize>(&mut self, batch: &Batch<R, N>) -> Result<()> {
        let mut bytes = Vec::new();
        put_key(&mut bytes, batch.start);
        bytes.varint(batch.end.is_some().into());
        put_key(&mut bytes, batch.end.unwrap_or(batch.start));
        // Where the pages lie may change from run to run, and which they are may not.
        let mut digest = checksum(&bytes);
        for ListedPage { list, page } in &batch.pages {
            digest = mix([digest, *list as u64]);
            let file = self.place_of(page.file.path().ok_or_else(damaged)?);
            bytes.varints([*list as u64, file, page.bytes.start, page.bytes.end, page.pieces.into()]);
            bytes.varint(page.corner.is_some().into());
            bytes.varints(page.corner.unwrap_or_default());
            put_key(&mut bytes, page.first);
            put_key(&mut bytes, page.last);
        }
        self.file.write(&bytes)?;
        let shared = &mut self.shared;
        shared.count += 1;
        shared.heaviest = shared.heaviest.max(batch.weight());
        shared.digest = mix([shared.digest, digest]);
        shared.bounds_start += bytes.len() as u64;
        self.bounds.push(shared.bounds_start);
        Ok(())
    }

    fn place_of(&mut self, file: &Path) -> u64 {
        if !self.places.contains_key(file) {
            self.places.insert(file.to_owned(), self.shared.files.len() as u64);
            self.shared.files.push(file.to_owned());
        }
        self.places[file]
    }

    pub fn finish(mut self) -> Result<SharedBatches> {
        self.file.write(bytemuck::cast_slice(&self.bounds))?;
        self.file.commit()?;
        Ok(self.shared)
    }
}

/// A [`ListedPage`] whose file is not open yet.
struct PagePlace<const N: usize> {
    list: usize,
    file: u64,
    bytes: Range<u64>,
    corner: Option<Index>,
    first: Key<N>,
    last: Key<N>,
    pieces: u32,
}

impl<const N: usize> PagePlace<N> {
    fn take(take: &mut Take) -> Result<Self> {
        let [list, file, start, end, pieces] = take.varints()?;
        let has_corner = take.varint()? != 0;
        let corner = Some(take.varints()?).filter(|_| has_corner);
        let first = take_key(take)?;
        let last = take_key(take)?;
        Ok(Self { list: list as usize, file, bytes: start..end, corner, first, last, pieces: pieces as u32 })
    }

    fn in_file(self, file: &RandomAccess) -> ListedPage<'_, N> {
        let Self { list, bytes, corner, first, last, pieces, .. } = self;
        ListedPage { list, page: Page { file, bytes, corner, first, last, pieces } }
    }
}

impl SharedBatches {
    /// Opens the batch that has a number, for `visit`. `patience` is for files that other machines have stored.
    pub(super) fn visit<R, const N: usize>(
        &self,
        number: u64,
        reduction: &R,
        patience: &Patience,
        visit: impl FnOnce(Batch<R, N>) -> Result<()>,
    ) -> Result<()> {
        let open = |path: &PathBuf| patience.wait_for(path).and_then(|()| RandomAccess::open(path));
        let own_file = open(&self.path)?;
        let mut bounds = [0_u64; 2];
        own_file.read(self.bounds_start + 8 * number, bytemuck::cast_slice_mut(&mut bounds))?;
        let len = bounds[1].checked_sub(bounds[0]).filter(|&len| len <= self.bounds_start).ok_or_else(damaged)?;
        let mut bytes = vec![0; len as usize];
        own_file.read(bounds[0], &mut bytes)?;

        let mut take = Take(&bytes);
        let start = take_key(&mut take)?;
        let has_end = take.varint()? != 0;
        let end = Some(take_key(&mut take)?).filter(|_| has_end);
        let mut places = Vec::new();
        let mut files = FxHashMap::default();
        while !take.0.is_empty() {
            let place = PagePlace::take(&mut take)?;
            if let std::collections::hash_map::Entry::Vacant(entry) = files.entry(place.file) {
                entry.insert(open(self.files.get(place.file as usize).ok_or_else(damaged)?)?);
            }
            places.push(place);
        }
        let open_page = |place: PagePlace<N>| {
            let file = &files[&place.file];
            place.in_file(file)
        };
        visit(Batch { reduction, start, end, pages: places.into_iter().map(open_page).collect() })
    }
}
