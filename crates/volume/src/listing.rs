//! Which of a volume's files are stored, and whether they have changed.

use crate::Volume;
use crate::array::{Array, ravel, unravel};
use crate::store::Stamp;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_grid::{Frame, Grid, Index, Region};
use std::array::from_fn;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Up to this many files are looked up one by one, since their folders may hold far more.
const MOST_FILES_LOOKED_UP: u64 = 1024;
/// A listing of more files than this is not kept.
const MOST_FILES_REMEMBERED: usize = 100_000;

/// Every stored file of the selected part, by its position in time, channel, z, y and x.
pub(crate) type Listing = FxHashMap<[u64; 5], Option<Stamp>>;

/// Visits the stored files within `bounds`. Returns false if they cannot be found at a cost that follows their number.
pub(crate) fn visit_files(array: &dyn Array, bounds: &[Range<u64>], visit: &crate::array::FileVisitor) -> Result<bool> {
    let counts: Vec<u64> = bounds.iter().map(|bounds| bounds.end - bounds.start).collect();
    let total = counts.iter().product::<u64>();
    if total > MOST_FILES_LOOKED_UP {
        return array.list(bounds, visit);
    }
    (0..total).into_par_iter().try_for_each(|number| {
        let position: Vec<u64> =
            unravel(number, &counts).iter().zip(bounds).map(|(at, bounds)| at + bounds.start).collect();
        array.stamp(&position).map(|stamp| stamp.into_iter().for_each(|stamp| visit(&position, Some(stamp))))
    })?;
    Ok(true)
}

impl Volume<'_> {
    fn file_shape(&self) -> [u64; 5] {
        self.space.to_slots(self.layout.files(), 1)
    }

    pub(crate) fn is_known_absent(&self, &[t, c]: &Frame, &[z, y, x]: &Index) -> bool {
        let file = self.file_shape();
        self.listing
            .get()
            .is_some_and(|listing| !listing.contains_key(&from_fn(|slot| [t, c, z, y, x][slot] / file[slot])))
    }

    /// The cells of `grid` that touch a stored file, ascending. All others hold only the fill value.
    /// `None` if that cannot be known cheaply, or if there are more than `most`.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn stored_cells(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let Some(image) = self.image() else { return Ok(None) };
        let (file, [times, channels], [depth, height, width]) = (self.file_shape(), grid.frames, grid.shape);
        let lens = [times, channels, depth, height, width];
        let ends: [u64; 5] = from_fn(|slot| (self.offset[slot] + lens[slot]).div_ceil(file[slot]));
        let in_axes = |[t, c, z, y, x]: [u64; 5]| self.space.to_axes([t, c], [z, y, x]);
        let starts = in_axes(from_fn(|slot| self.offset[slot] / file[slot]));
        let bounds: Vec<_> = starts.into_iter().zip(in_axes(ends)).map(|(start, end)| start..end).collect();

        let found = Mutex::new((FxHashSet::default(), Listing::default()));
        let is_listed = visit_files(&*image.array, &bounds, &|position, stamp| {
            let position = self.space.to_slots(position, 0);
            let crop = |slot: usize, index: u64| (index * file[slot]).saturating_sub(self.offset[slot]).min(lens[slot]);
            let [times, channels, z, y, x] = from_fn(|slot| crop(slot, position[slot])..crop(slot, position[slot] + 1));
            let (cells, listing) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
            let frames = times.flat_map(|t| channels.clone().map(move |c| [t, c]));
            for frame in frames.take(if cells.len() > most { 0 } else { usize::MAX }) {
                let region = Region { frame, start: [z.start, y.start, x.start], end: [z.end, y.end, x.end] };
                cells.extend(grid.touching(&region).take(most + 1));
                if cells.len() > most {
                    break;
                }
            }
            if listing.len() <= MOST_FILES_REMEMBERED {
                listing.insert(position, stamp);
            }
        })?;
        let (cells, listing) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        if is_listed && listing.len() <= MOST_FILES_REMEMBERED {
            let _ = self.listing.set(listing);
        }
        let mut cells = Vec::from_iter(cells);
        cells.sort_unstable();
        Ok((is_listed && cells.len() <= most).then_some(cells))
    }

    /// A number that changes when a file that holds part of a region does. It is 0 if there is none.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn stamp(&self, region: &Region) -> Result<Stamp> {
        let Some(image) = self.image() else { return Ok(1) };
        let (region, [times, channels, spatial @ ..]) = (self.uncrop(region), self.file_shape());
        let ([t, c], counts) = ([region.frame[0] / times, region.frame[1] / channels], self.layout.file_counts());
        let mut sum: Stamp = 0;
        for [z, y, x] in region.cells(spatial).positions() {
            let listed = self.listing.get().map(|listing| listing.get(&[t, c, z, y, x]));
            if listed == Some(None) {
                continue;
            }
            let position = self.space.to_axes([t, c], [z, y, x]);
            let known = listed.flatten().copied().flatten();
            if let Some(stamp) = known.map_or_else(|| image.array.stamp(&position), |stamp| Ok(Some(stamp)))? {
                sum = sum.wrapping_add(mix([ravel(&position, &counts), stamp]));
            }
        }
        Ok(sum)
    }
}
