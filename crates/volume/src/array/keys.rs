//! The keys of an array's chunk files.

use super::{FileVisitor, ravel, unravel};
use crate::store::{Entry, Node};
use rayon::prelude::*;
use segtools_base::Result;
use std::ops::Range;
use std::sync::OnceLock;
use zarrs::array::ChunkKeyEncoding;

/// A bucket lists a thousand files in a request. Folders with more than this are listed in parallel, by their folders.
const MOST_FILES_LISTED_DEEP: u64 = 2000;

/// An array's own chunk-key encoding. Everything that reads, writes or deletes a chunk gets its key from here.
#[derive(Clone, Debug)]
pub struct ChunkKeys {
    encoding: ChunkKeyEncoding,
    /// Whether keys name the axes last to first, as N5's do.
    reversed: bool,
    /// The files along each axis.
    counts: Vec<u64>,
    /// Only where neither the metadata nor a listing tells the separator: the one that the first file found has.
    found_separator: Option<OnceLock<&'static str>>,
}

impl ChunkKeys {
    pub(super) fn new(encoding: ChunkKeyEncoding, counts: Vec<u64>) -> Self {
        Self { encoding, reversed: false, counts, found_separator: None }
    }

    /// The same keys, but naming the axes last to first.
    pub(super) fn reversed(self) -> Self {
        Self { reversed: true, ..self }
    }

    /// The same keys, whose dots may turn out to be slashes.
    pub(super) fn with_unknown_separator(self) -> Self {
        Self { found_separator: Some(OnceLock::new()), ..self }
    }

    /// The key of the file at a position, relative to the array.
    pub fn key(&self, position: &[u64]) -> String {
        let mut position = position.to_vec();
        if self.reversed {
            position.reverse();
        }
        self.encoding.encode(&position).as_str().to_owned()
    }

    /// The file at a position.
    pub(super) fn file(&self, array: &Node, position: &[u64]) -> Result<Node> {
        let key = self.key(position);
        let Some(found_separator) = &self.found_separator else { return Ok(array.child(&key)) };
        let file_with = |separator| array.child(&key.replace('.', separator));
        for separator in [".", "/"] {
            if found_separator.get().is_none() && file_with(separator).stamp()?.is_some() {
                found_separator.get_or_init(|| separator);
            }
        }
        Ok(file_with(found_separator.get().unwrap_or(&".")))
    }

    /// The position whose key this is, if any.
    pub fn position(&self, key: &str) -> Option<Vec<u64>> {
        let mut position: Vec<u64> = indices(key).take(self.counts.len()).collect();
        if self.reversed {
            position.reverse();
        }
        let in_grid =
            position.len() == self.counts.len() && position.iter().zip(&self.counts).all(|(at, count)| at < count);
        (in_grid && self.key(&position) == key).then_some(position)
    }

    /// The key of the file that has a number in C order.
    pub fn key_of_number(&self, number: u64) -> String {
        self.key(&unravel(number, &self.counts))
    }

    /// The number of the file whose key this is, if any.
    pub fn number_of_key(&self, key: &str) -> Option<u64> {
        self.position(key).map(|position| ravel(&position, &self.counts))
    }

    /// Whether the keys are spread over folders.
    pub(crate) fn are_nested(&self) -> bool {
        self.key(&vec![0; self.counts.len()]).contains('/')
    }

    /// Visits the stored files within `bounds`, skipping other folders. Returns false, perhaps after some
    /// files, if the store cannot list them all.
    pub(crate) fn list(&self, array: &Node, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        self.list_below(array, "", bounds, visit)
    }

    fn list_below(&self, array: &Node, prefix: &str, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        let mut folders = Vec::new();
        let is_deep = array.is_in_bucket() && self.is_worth_listing_deep(prefix, bounds);
        let visit_entry = |entry: Entry| {
            let key = format!("{prefix}{}", entry.name);
            if let Some(position) = self.position(&key) {
                if is_within(&position, bounds) {
                    visit(&position, entry.stamp);
                }
            } else if (entry.is_folder || !is_deep) && self.leads_into(&key, bounds) {
                folders.push(key + "/");
            }
            true
        };
        let folder = array.child(prefix);
        let listed = if is_deep { folder.try_list_deep(visit_entry)? } else { folder.try_list(visit_entry)? };
        if !listed {
            return Ok(false);
        }
        let below = folders.par_iter().map(|folder| self.list_below(array, folder, bounds, visit));
        below.try_reduce(|| true, |all, listed| Ok(all && listed))
    }

    /// Whether the files in all folders below one are few, and many of them within `bounds`.
    fn is_worth_listing_deep(&self, folder: &str, bounds: &[Range<u64>]) -> bool {
        let rank = self.counts.len();
        let axes = (indices(folder).count()..rank).map(|depth| if self.reversed { rank - 1 - depth } else { depth });
        let all: u64 = axes.clone().map(|axis| self.counts[axis]).product();
        let wanted: u64 = axes.map(|axis| bounds[axis].end - bounds[axis].start).product();
        all <= MOST_FILES_LISTED_DEEP && all <= 4 * wanted
    }

    /// Whether `folder` is the beginning of some key within `bounds`.
    fn leads_into(&self, folder: &str, bounds: &[Range<u64>]) -> bool {
        let mut position: Vec<u64> = bounds.iter().map(|bounds| bounds.start).collect();
        let rank = position.len();
        for (depth, index) in indices(folder).take(rank).enumerate() {
            let axis = if self.reversed { rank - 1 - depth } else { depth };
            position[axis] = index;
        }
        is_within(&position, bounds)
            && self.key(&position).strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    }
}

fn is_within(position: &[u64], bounds: &[Range<u64>]) -> bool {
    position.iter().zip(bounds).all(|(index, bounds)| bounds.contains(index))
}

/// The numbers in a key, or in the beginning of one.
fn indices(key: &str) -> impl Iterator<Item = u64> {
    key.split(['/', '.']).filter_map(|part| part.parse().ok())
}
