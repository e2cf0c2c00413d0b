//! Which of a volume's files are stored, and whether they have changed.

use crate::Volume;
use crate::array::{Array, ChunkBuffers, FileVisitor, ravel, unravel};
use crate::lanes::Lanes;
use crate::store::Stamp;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_grid::{Frame, Grid, Index, Region};
use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Up to this many files are looked up one by one, since their folders may hold far more.
const MOST_FILES_LOOKED_UP: u64 = 1024;
/// Looking up this many takes no longer than a listing, since all the requests are under way at once.
const FEW_FILES: u64 = 32;
/// A listing of more files than this is not kept.
const MOST_FILES_REMEMBERED: usize = 100_000;

/// The files whose stamps are looked up at once, in parallel.
const STAMPS_AT_ONCE: usize = 4096;

/// Every stored file of the selected part, by its position in time, channel, z, y and x.
pub(crate) type Listing = FxHashMap<[u64; 5], Option<Stamp>>;

pub(crate) type BoxTest = dyn Fn(&Region) -> bool + Send + Sync;

/// Is given such a position, and the file's stamp if the listing has that.
type StoredVisitor<'a> = dyn Fn([u64; 5], Option<Stamp>) + Sync + 'a;

/// Visits the stored files within `bounds`. Returns false if they cannot be found at a cost that follows their number.
pub(crate) fn visit_files(array: &dyn Array, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
    let counts: Vec<u64> = bounds.iter().map(|bounds| bounds.end - bounds.start).collect();
    let total = counts.iter().product::<u64>();
    if total > MOST_FILES_LOOKED_UP {
        return array.list(bounds, visit);
    }
    let is_much_of_array = 4 * total >= array.layout().file_counts().iter().product();
    if total > FEW_FILES && is_much_of_array && array.lists_stamps() {
        // A listing may break off, and no file must be visited twice.
        let found = Mutex::new(Vec::new());
        let add: &FileVisitor = &|position, stamp| {
            found.lock().unwrap_or_else(PoisonError::into_inner).push((position.to_vec(), stamp));
        };
        if array.list(bounds, add)? {
            let found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
            found.iter().for_each(|(position, stamp)| visit(position, *stamp));
            return Ok(true);
        }
    }
    (0..total).into_par_iter().try_for_each(|number| {
        let position: Vec<u64> =
            unravel(number, &counts).iter().zip(bounds).map(|(at, bounds)| at + bounds.start).collect();
        if let Some(stamp) = array.stamp(&position)? {
            visit(&position, Some(stamp));
        }
        Ok::<_, segtools_base::Error>(())
    })?;
    Ok(true)
}

impl Volume<'_> {
    fn file_shape(&self) -> [u64; 5] {
        match self.is_one_file() {
            true => self.space.to_slots(&self.layout.shape, 1).map(|len| len.max(1)),
            false => self.space.to_slots(self.layout.files(), 1),
        }
    }

    fn is_one_file(&self) -> bool {
        self.backing.array().is_some_and(Array::is_one_file)
    }

    /// Whether the listing has the file that holds a voxel of the whole array. `None` if no listing is kept.
    fn is_listed(&self, &[t, c]: &Frame, &[z, y, x]: &Index) -> Option<bool> {
        let file = self.file_shape();
        Some(self.listing.get()?.contains_key(&from_fn(|slot| [t, c, z, y, x][slot] / file[slot])))
    }

    pub(crate) fn is_known_absent(&self, frame: &Frame, voxel: &Index) -> bool {
        self.is_listed(frame, voxel) == Some(false)
            || self.pretended_absent.get().is_some_and(|is_absent| is_absent(&self.chunk_around(frame, voxel)))
    }

    /// Whether all of a region's chunks are known to be absent, without asking the store.
    pub fn is_known_blank(&self, region: &Region) -> bool {
        self.uncrop(region).tiles(self.chunk_shape()).all(|piece| self.is_known_absent(&piece.frame, &piece.start))
    }

    /// Has the chunks that pass a test read as the fill value, for a dry run.
    pub fn pretend_absent(&self, test: impl Fn(&Region) -> bool + Send + Sync + 'static) {
        let _ = self.pretended_absent.set(Box::new(test));
    }

    /// The chunk that holds a voxel of the whole array, counted from the crop.
    fn chunk_around(&self, frame: &Frame, voxel: &Index) -> Region {
        let chunk = self.chunk_shape();
        let corner = |axis: usize, after| (voxel[axis] / chunk[axis] + after) * chunk[axis];
        Region {
            frame: from_fn(|slot| frame[slot] - self.offset[slot]),
            start: from_fn(|axis| corner(axis, 0).saturating_sub(self.offset[axis + 2])),
            end: from_fn(|axis| corner(axis, 1) - self.offset[axis + 2]),
        }
    }

    /// For a chunk that was not found: fails if its file was listed, and is gone by now.
    pub(crate) fn check_absence(&self, part: &Region, buffers: &ChunkBuffers) -> Result<()> {
        ensure!(
            buffers.has_shard() || self.is_one_file() || self.is_listed(&part.frame, &part.start) != Some(true),
            Input,
            "a chunk of {} vanished while it was being read; run the command again once nothing changes it",
            self.name()
        );
        Ok(())
    }

    /// The positions of the files that hold the selected part, along each of the array's axes.
    fn file_bounds(&self) -> Vec<Range<u64>> {
        let file = self.file_shape();
        let [t, c, z, y, x] = from_fn(|slot| {
            let len = self.space.slot(slot).map_or(1, |axis| axis.len);
            [self.offset[slot] / file[slot], (self.offset[slot] + len).div_ceil(file[slot])]
        });
        self.space.to_axes([t, c], [z, y, x]).into_iter().map(|[start, end]| start..end).collect()
    }

    /// The number of files that the selected part can have.
    pub fn most_files(&self) -> u64 {
        self.file_bounds().iter().map(|bounds| bounds.end - bounds.start).product()
    }

    /// Visits the stored files of the selected part, by their position in time, channel, z, y and x. Returns false if
    /// the store cannot list them.
    fn visit_stored(&self, visit: &StoredVisitor) -> Result<bool> {
        if let Some(listing) = self.listing.get() {
            listing.iter().for_each(|(&position, &stamp)| visit(position, stamp));
            return Ok(true);
        }
        let listing = Mutex::new(Listing::default());
        let is_listed = self.list_anew(&|position, stamp| {
            visit(position, stamp);
            let mut listing = listing.lock().unwrap_or_else(PoisonError::into_inner);
            if listing.len() <= MOST_FILES_REMEMBERED {
                listing.insert(position, stamp);
            }
        })?;
        let listing = listing.into_inner().unwrap_or_else(PoisonError::into_inner);
        if is_listed && listing.len() <= MOST_FILES_REMEMBERED {
            let _ = self.listing.set(listing);
        }
        Ok(is_listed)
    }

    /// The same, without regard to an earlier listing.
    fn list_anew(&self, visit: &StoredVisitor) -> Result<bool> {
        let Some(image) = self.image_at_path() else { return Ok(false) };
        visit_files(&*image.array, &self.file_bounds(), &|position, stamp| {
            visit(self.space.to_slots(position, 0), stamp)
        })
    }

    /// The cells of `grid` that touch a stored file, ascending. All others hold only the fill value.
    /// `None` if that cannot be known cheaply, or if there are more than `most`.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn stored_cells(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let file = self.file_shape();
        let [times, channels] = grid.frames;
        let [depth, height, width] = grid.shape;
        let lens = [times, channels, depth, height, width];
        let cells = Mutex::new(FxHashSet::default());
        let is_listed = self.visit_stored(&|position, _| {
            let crop = |slot: usize, index: u64| (index * file[slot]).saturating_sub(self.offset[slot]).min(lens[slot]);
            let [times, channels, z, y, x] = from_fn(|slot| crop(slot, position[slot])..crop(slot, position[slot] + 1));
            let mut cells = cells.lock().unwrap_or_else(PoisonError::into_inner);
            for frame in times.flat_map(|t| channels.clone().map(move |c| [t, c])) {
                if cells.len() > most {
                    break;
                }
                let region = Region { frame, start: [z.start, y.start, x.start], end: [z.end, y.end, x.end] };
                cells.extend(grid.touching(&region).take(most + 1));
            }
        })?;
        let mut cells = Vec::from_iter(cells.into_inner().unwrap_or_else(PoisonError::into_inner));
        cells.sort_unstable();
        Ok((is_listed && cells.len() <= most).then_some(cells))
    }

    /// A number that changes when any file of the selected part does. `None` if the store cannot list them.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn whole_stamp(&self) -> Result<Option<Stamp>> {
        self.stamp_of_files(Self::visit_stored)
    }

    /// The same of the files as they are now, and not as they were first listed.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn whole_stamp_now(&self) -> Result<Option<Stamp>> {
        self.stamp_of_files(Self::list_anew)
    }

    fn stamp_of_files(&self, list: fn(&Self, &StoredVisitor) -> Result<bool>) -> Result<Option<Stamp>> {
        let Some(image) = self.image_at_path() else { return Ok(None) };
        let stamp_of = |&(position, listed): &([u64; 5], Option<Stamp>)| {
            let [t, c, z, y, x] = position;
            let stamp =
                if listed.is_some() { listed } else { image.array.stamp(&self.space.to_axes([t, c], [z, y, x]))? };
            Ok(mix([mix(position), stamp.unwrap_or(0)]))
        };
        let sums = Mutex::new(Vec::<Result<Stamp>>::new());
        let add_up = |files: Vec<_>| {
            let sum = files.par_iter().map(stamp_of).try_reduce(|| 0, |a, b| Ok(a ^ b));
            sums.lock().unwrap_or_else(PoisonError::into_inner).push(sum);
        };
        let waiting = Mutex::new(Vec::new());
        let is_listed = list(self, &|position, stamp| {
            let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.push((position, stamp));
            if waiting.len() == STAMPS_AT_ONCE {
                let files = std::mem::take(&mut *waiting);
                drop(waiting);
                add_up(files);
            }
        })?;
        add_up(waiting.into_inner().unwrap_or_else(PoisonError::into_inner));
        let sums = sums.into_inner().unwrap_or_else(PoisonError::into_inner);
        let whole = sums.into_iter().try_fold(0, |whole, sum| sum.map(|sum| whole ^ sum))?;
        Ok(is_listed.then_some(whole))
    }

    /// A number that changes when a file that holds part of a region does. It is 0 if there is none.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn stamp(&self, region: &Region) -> Result<Stamp> {
        let Some(image) = self.image_at_path() else { return Ok(self.memory_stamp) };
        let region = self.uncrop(region);
        let [times, channels, spatial @ ..] = self.file_shape();
        let [t, c] = [region.frame[0] / times, region.frame[1] / channels];
        let counts = self.layout.file_counts();
        let files = region.cells(spatial);
        let sum = AtomicU64::new(0);
        let add = |number: usize, _: &mut ()| {
            let [z, y, x] = files.position(number as u64);
            let position = self.space.to_axes([t, c], [z, y, x]);
            let stamp = match self.listing.get().map(|listing| listing.get(&[t, c, z, y, x])) {
                Some(None) => None,
                Some(Some(&Some(listed))) => Some(listed),
                Some(Some(None)) | None => image.array.stamp(&position)?,
            };
            if let Some(stamp) = stamp {
                sum.fetch_add(mix([ravel(&position, &counts), stamp]), Relaxed);
            }
            Ok(())
        };
        // An object store's listing has the stamps, and a network file system remembers them.
        let lanes = if self.listing.get().is_none() { self.sharing.lanes } else { 0 };
        Lanes::new(lanes as usize).for_each(files.voxels() as usize, &mut (), add)?;
        Ok(sum.into_inner())
    }
}
