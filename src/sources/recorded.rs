//! An array that an earlier stage wrote, checked against what its records say was stored.
//!
//! A missing chunk means the fill value. But a chunk may also be lost, or hidden by a network file system's cache. So
//! the driver makes a list of the stored files, and a reader that misses a file looks it up there.

use super::volume::VolumeSource;
use super::voxels::{VoxelSpec, WrittenSpec};
use segtools_base::encoding::damaged;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Patience, RandomAccess, Resources};
use segtools_grid::{Grid, Region};
use segtools_system::files::PartialFile;
use segtools_volume::array::{Array, ChunkBuffers, FileVisitor, Layout};
use segtools_volume::store::{Node, Stamp};
use segtools_volume::write::ArrayWriter;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many of a list's numbers are read or written at a time.
const NUMBERS_AT_ONCE: usize = 8192;

/// The numbers of an array's stored files, as `u64`s in a file. They ascend by task, and then by number.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileList {
    path: PathBuf,
    pub count: u64,
    /// The boxes of the tasks that wrote the array.
    tasks: Grid,
}

impl FileList {
    /// Writes a list at `path`, from the files of each task in turn.
    pub fn write(path: PathBuf, tasks: Grid, files: impl Iterator<Item = Result<Vec<u64>>>) -> Result<Self> {
        let mut list = PartialFile::create(path.parent().unwrap_or(&path), path.clone())?;
        let mut waiting = Vec::new();
        let mut count = 0;
        for of_task in files {
            waiting.extend(of_task?);
            if waiting.len() >= NUMBERS_AT_ONCE {
                count += waiting.len() as u64;
                list.write(bytemuck::cast_slice(&waiting))?;
                waiting.clear();
            }
        }
        list.write(bytemuck::cast_slice(&waiting))?;
        list.commit()?;
        Ok(Self { path, count: count + waiting.len() as u64, tasks })
    }
}

/// An array that this run has written. Workers are briefed with it, since a stage's spec has no place for the list.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// What later stages' specs call the array.
    pub known_as: VoxelSpec,
    pub written: WrittenSpec,
    pub files: FileList,
}

impl Recorded {
    pub fn open(&self, resources: Resources, patience: Patience) -> Result<VolumeSource<'static>> {
        let WrittenSpec { location, array, access } = &self.written;
        let node = Node::at(location.as_ref(), access)?;
        let keys = ArrayWriter::new(array.clone(), node.clone())?;
        let numbers = RandomAccess::open(&self.files.path)?;
        let list = self.files.clone();
        let is_local = node.local_path().is_some();
        let check = |inner| Arc::new(CheckedArray { inner, keys, list, numbers, is_local, patience }) as Arc<dyn Array>;
        Ok(VolumeSource::new(array.open(&node, check)?, self.known_as.clone(), resources))
    }
}

/// An array whose files are absent only if they are not listed.
struct CheckedArray {
    inner: Arc<dyn Array>,
    /// Names the files.
    keys: ArrayWriter,
    list: FileList,
    numbers: RandomAccess,
    is_local: bool,
    patience: Patience,
}

impl CheckedArray {
    /// The voxels of the file at a position along the array's axes.
    fn file_region(&self, position: &[u64]) -> Region {
        let [t, c, z, y, x] = self.keys.spec.space.to_slots(position, 0);
        Region::cell([t, c], [z, y, x], self.keys.spec.files().cell)
    }

    /// What the list is sorted by: the file's task, and its own number.
    fn sort_key(&self, file: &Region) -> [u64; 2] {
        [self.list.tasks, self.keys.spec.files()].map(|grid| grid.number(file.frame, file.cells(grid.cell).start))
    }

    /// Reads numbers from a place in the list on.
    fn read_numbers(&self, first: u64, into: &mut [u64]) -> Result<()> {
        self.numbers.read(8 * first, bytemuck::cast_slice_mut(into))?;
        let count = self.keys.spec.files().count();
        if into.iter().all(|&number| number < count) { Ok(()) } else { Err(damaged()) }
    }

    fn is_listed(&self, file: &Region) -> Result<bool> {
        let wanted = self.sort_key(file);
        let mut places = 0..self.list.count;
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            let mut number = [0];
            self.read_numbers(middle, &mut number)?;
            match self.sort_key(&self.keys.spec.files().region(number[0])).cmp(&wanted) {
                std::cmp::Ordering::Equal => return Ok(true),
                std::cmp::Ordering::Less => places.start = middle + 1,
                std::cmp::Ordering::Greater => places.end = middle,
            }
        }
        Ok(false)
    }

    /// Returns whether the file at a position is stored, having repeated `look` until it finds one that is.
    fn find(&self, position: &[u64], mut look: impl FnMut() -> Result<bool>) -> Result<bool> {
        if look()? {
            return Ok(true);
        }
        let region = self.file_region(position);
        if !self.is_listed(&region)? {
            return Ok(false);
        }
        let file = self.keys.file(&region).to_string();
        ensure!(
            self.patience.until(Path::new(&file), look)?,
            Input,
            "{file} is missing, though an earlier stage stored it; run the command again, to redo it"
        );
        Ok(true)
    }

    /// Returns whether `read` finds a chunk, once that chunk's file has been found or is known to be absent.
    fn find_chunk(
        &self,
        chunk: &[u64],
        buffers: &mut ChunkBuffers,
        mut read: impl FnMut(&mut ChunkBuffers) -> Result<bool>,
    ) -> Result<bool> {
        let in_file = self.layout().chunks_in_file();
        let position = Vec::from_iter(chunk.iter().zip(in_file).map(|(index, count)| index / count));
        let mut is_present = false;
        let mut is_repeated = false;
        self.find(&position, || {
            if std::mem::replace(&mut is_repeated, true) {
                buffers.forget_shard();
            }
            is_present = read(buffers)?;
            Ok(is_present || buffers.has_shard())
        })?;
        Ok(is_present)
    }
}

impl Array for CheckedArray {
    fn layout(&self) -> &Layout {
        self.inner.layout()
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        self.find_chunk(chunk, buffers, |buffers| self.inner.decode(chunk, buffers, into))
    }

    fn decode_memory(&self) -> u64 {
        self.inner.decode_memory()
    }

    fn stamp(&self, file: &[u64]) -> Result<Option<Stamp>> {
        let mut stamp = None;
        self.find(file, || {
            stamp = self.inner.stamp(file)?;
            Ok(stamp.is_some())
        })?;
        Ok(stamp)
    }

    fn is_slow(&self) -> bool {
        self.inner.is_slow()
    }

    /// The array is always read whole, so every file is within `bounds`.
    fn list(&self, bounds: &[Range<u64>], visit: &FileVisitor) -> Result<bool> {
        let array = &self.keys.spec;
        for first in (0..self.list.count).step_by(NUMBERS_AT_ONCE) {
            let mut numbers = vec![0; NUMBERS_AT_ONCE.min((self.list.count - first) as usize)];
            self.read_numbers(first, &mut numbers)?;
            for (frame, position) in numbers.into_iter().map(|number| array.files().locate(number)) {
                visit(&array.space.to_axes(frame, position), None);
            }
        }
        // An object store's own listing adds the stamps, which would otherwise take a request each.
        if !self.is_local {
            self.inner.list(bounds, visit)?;
        }
        Ok(true)
    }

    fn lists_stamps(&self) -> bool {
        self.inner.lists_stamps()
    }

    fn is_plain(&self) -> bool {
        self.inner.is_plain()
    }

    fn read_plain(
        &self,
        chunk: &[u64],
        bytes: Range<u64>,
        buffers: &mut ChunkBuffers,
        into: &mut Vec<u8>,
    ) -> Result<bool> {
        self.find_chunk(chunk, buffers, |buffers| self.inner.read_plain(chunk, bytes.clone(), buffers, into))
    }
}
