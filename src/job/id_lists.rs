//! Lists of ids from files and from the caller, sorted within the memory limit however long they are.

use super::fingerprint::ReadFile;
use super::{OpenedInput, Setup};
use crate::options::{GivenIds, IdFile};
use crate::sources::id_map::ANY;
use crate::sources::sorted_rows::{Finder, SortedRows};
use crate::stages::reduce::{Scratch, Sorter};
use segtools_base::Result;
use segtools_base::text::count;
use segtools_blockwise::Monitor;
use segtools_grid::DataType;
use segtools_kernels::foreground::{bits_of, key};
use segtools_system::paths::absolute;
use segtools_table::objects::ObjectKey;
use segtools_table::read::{FieldName, ListedId, READER_BYTES, TableSource, for_each_id};
use segtools_volume::Volume;
use segtools_volume::image::plate::Field;
use segtools_volume::store::Node;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The pages that a lookup keeps. Ids are looked up in ascending order, so few are needed.
const PAGES: usize = 8;

/// Ids of one volume's objects. It notes which of them are looked up.
pub(crate) struct IdList {
    /// Each row is an id in the form that sorts, its time point and its channel.
    rows: SortedRows<3>,
    dtype: DataType,
    /// A bit for each row.
    found: Vec<AtomicU64>,
    /// Those that the volume's type cannot hold.
    impossible: AbsentIds,
}

#[derive(Clone, Copy, Default)]
struct AbsentIds {
    count: u64,
    smallest: Option<i128>,
}

impl AbsentIds {
    fn add(&mut self, id: i128) {
        self.count += 1;
        self.smallest = Some(self.smallest.map_or(id, |smallest| smallest.min(id)));
    }
}

/// A file of ids, or a table in memory, that is to be read.
pub(super) struct IdTable<'a> {
    pub source: TableSource<'a>,
    /// The field of a plate whose rows are wanted.
    pub field: Option<Field>,
}

pub(super) fn name_of(field: &Field) -> FieldName<'_> {
    FieldName { well: &field.well, field: &field.name }
}

impl<'a> Setup<'a> {
    /// Reads the ids of `labels` that are in a file or `given`, unless both are left out. On a plate, a table gives this
    /// field's.
    pub fn read_ids(
        &mut self,
        file: Option<&IdFile>,
        given: Option<&GivenIds>,
        labels: &OpenedInput,
    ) -> Result<Option<IdList>> {
        if file.is_none() && given.is_none() {
            return Ok(None);
        }
        let dtype = labels.dtype();
        let mut sorter = Sorter::new(self.scratch()?);
        let mut impossible = AbsentIds::default();
        let mut add = |listed: ListedId| {
            let Some([t, c]) = in_selection(&listed, labels.volume()) else { return Ok(()) };
            match dtype.exact_bits(listed.id) {
                None => impossible.add(listed.id),
                Some(0) => {}
                Some(bits) => sorter.push([key(dtype, bits), t, c])?,
            }
            Ok(())
        };
        let inline = file.and_then(IdFile::inline);
        for &id in given.into_iter().flat_map(|given| &given.0).chain(inline.iter().flatten()) {
            add(ListedId { id, t: None, c: None })?;
        }
        if let Some(IdFile(path)) = file.filter(|_| inline.is_none())
            && let Some(IdTable { field, .. }) = self.open_id_table(path, false)?
        {
            self.warn_of_id_table(for_each_id(path, field.as_ref().map(name_of), &mut add)?);
        }
        let rows = sorter.into_rows()?;
        let found = (0..rows.len().div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Some(IdList { rows, dtype, found, impossible }))
    }

    /// Notes that a file of ids is read. `None` if it need not be yet, since a plate's field is only being planned.
    pub(super) fn open_id_table<'p>(&mut self, path: &'p Path, is_of_pairs: bool) -> Result<Option<IdTable<'p>>>
    where
        'a: 'p,
    {
        let in_memory = self.arrays.find_table(path);
        if in_memory.is_none() {
            // A pipe's path cannot be resolved.
            let resolved = absolute(path).unwrap_or_else(|_| path.to_owned());
            self.protect(Node::local(&resolved, &resolved)?);
        }
        self.inputs.id_files.push(ReadFile { path: path.to_owned(), is_of_pairs });
        let run = self.settings.field.as_ref();
        if run.is_some_and(|run| run.is_trial) {
            return Ok(None);
        }
        self.engine.resources.require("reading ids", READER_BYTES, "")?;
        let source = in_memory.map_or(TableSource::File(path), TableSource::Memory);
        Ok(Some(IdTable { source, field: run.map(|run| run.field.clone()) }))
    }

    /// Gives the warnings about a file as a whole. A plate gives those itself, before its fields run.
    pub(super) fn warn_of_id_table(&self, warnings: Vec<String>) {
        warnings.into_iter().filter(|_| !self.is_on_field()).for_each(|warning| self.warn(warning));
    }

    /// Its files go beside the work folder where they can, since that may not exist yet, or be about to be deleted. On
    /// shares, an open file has a name, and cannot be deleted.
    pub(super) fn scratch(&self) -> Result<Scratch> {
        let mut scratch = Scratch::of(&self.engine);
        if let Some(work) = self.work_folder()?
            && let Some(beside) = work.ancestors().skip(1).find(|folder| folder.is_dir())
        {
            scratch.folder = beside.to_owned();
            if work.is_dir() && scratch.file().is_err() {
                scratch.folder = work;
            }
        }
        Ok(scratch)
    }
}

/// The time point and channel that an id is limited to, counted from the selected part. `None` if it lies in another.
#[inline]
pub(super) fn in_selection(listed: &ListedId, volume: &Volume) -> Option<[u64; 2]> {
    let mut frame = [ANY; 2];
    for (slot, index) in [listed.t, listed.c].into_iter().enumerate() {
        // A table's t and c say nothing about a volume that has only one of either.
        let Some(index) = index.filter(|_| volume.uncropped.frames()[slot] > 1) else { continue };
        if volume.space.frames()[slot] > 1 {
            frame[slot] = index.min(ANY - 1);
        } else if index != volume.offset[slot] {
            return None;
        }
    }
    Some(frame)
}

impl IdList {
    /// One thread's way to look objects up.
    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { list: self, finder: self.rows.finder(PAGES) }
    }

    /// Warns of the ids that were never found. `which` follows "the ids".
    pub fn warn_of_absent(&self, which: &str, monitor: &Monitor) -> Result<()> {
        let absent = self.absent()?;
        if let Some(example) = absent.smallest {
            monitor
                .warn(format!("{} of the ids {which} are not in the volume, such as {example}", count(absent.count)));
        }
        Ok(())
    }

    /// The ids that were never found by a lookup.
    fn absent(&self) -> Result<AbsentIds> {
        let mut absent = self.impossible;
        let mut finder = self.rows.finder(1);
        let mut last = None;
        for place in
            (0..self.rows.len()).filter(|place| self.found[*place as usize / 64].load(Relaxed) >> (place % 64) & 1 == 0)
        {
            let [key, ..] = finder.row(place)?;
            if last.replace(key) != Some(key) {
                absent.add(self.dtype.integer(bits_of(self.dtype, key)));
            }
        }
        Ok(absent)
    }
}

pub(crate) struct Lookup<'a> {
    list: &'a IdList,
    finder: Finder<'a, 3>,
}

impl Lookup<'_> {
    pub fn contains(&mut self, ObjectKey { frame: [t, c], key }: ObjectKey) -> Result<bool> {
        let Some(first) = self.finder.find(&[key])? else { return Ok(false) };
        // The row for every frame sorts last, so if it is first, there is no other.
        if self.finder.row(first)? == [key, ANY, ANY] {
            self.note_found(first);
            return Ok(true);
        }
        let mut is_listed = false;
        for row in [[key, t, c], [key, t, ANY], [key, ANY, c], [key, ANY, ANY]] {
            if let Some(place) = self.finder.find(&row)? {
                self.note_found(place);
                is_listed = true;
            }
        }
        Ok(is_listed)
    }

    fn note_found(&self, place: u64) {
        self.list.found[place as usize / 64].fetch_or(1 << (place % 64), Relaxed);
    }
}
