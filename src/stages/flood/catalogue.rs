//! A file for each block, which later rounds replace by another, and the list of the latest ones.
//!
//! No file changes once a record names it, so a resumed run finds each round as it was.

use crate::stages::components::StoredChunk;
use segtools_base::encoding::{Put, checksum, damaged};
use segtools_base::{IoContext, Result, error};
use segtools_blockwise::cluster::Assignment;
use segtools_blockwise::{Engine, Needs, Patience, Record};
use segtools_grid::Grid;
use segtools_kernels::flood::Shell;
use segtools_system::files::write_whole;
use segtools_system::mounts::is_network_folder;
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The blocks whose files share a folder.
const BLOCKS_PER_FOLDER: u64 = 256;

/// What is known of a block. A task's record begins with it.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub block: u64,
    /// That of the inputs which the file was made from.
    pub stamp: u64,
    /// The round that stored the file, from 1. It is 0 until there is one.
    pub round: u64,
    pub file: StoredChunk,
}

impl Entry {
    fn to_words(self) -> [u64; 5] {
        [self.block, self.stamp, self.round, self.file.len, self.file.checksum]
    }

    fn from_words([block, stamp, round, len, checksum]: [u64; 5]) -> Self {
        Self { block, stamp, round, file: StoredChunk { len, checksum } }
    }

    /// Begins a record with this entry and a number whose meaning is the stage's.
    pub fn put(self, note: u64, record: &mut Vec<u8>) {
        self.to_words().into_iter().chain([note]).for_each(|word| record.fixed(word));
    }

    /// Reads what [`Self::put`] wrote.
    pub fn of(record: Record) -> Result<Noted> {
        let [words @ .., note] = record.header::<6>()?;
        Ok(Noted { entry: Self::from_words(words), note })
    }

    /// Reads what a second call of [`Self::put`] wrote.
    pub fn second_of(record: Record) -> Result<Self> {
        let [_, _, _, _, _, _, words @ .., _] = record.header::<12>()?;
        Ok(Self::from_words(words))
    }
}

pub(super) struct Noted {
    pub entry: Entry,
    pub note: u64,
}

/// Its digest keys whatever is made from the files.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CatalogueSpec {
    name: String,
    digest: u64,
    pub grid: Grid,
}

pub(super) struct Catalogue {
    spec: CatalogueSpec,
    folder: PathBuf,
    root: Node,
    /// The words of each entry, by block. A block that is not listed has no land.
    entries: Vec<[u64; 5]>,
    patience: Patience,
    is_slow: bool,
}

impl Catalogue {
    /// Begins one for some ascending blocks, in the work folder.
    pub fn create(name: &str, grid: Grid, blocks: impl Iterator<Item = u64>, engine: &Engine) -> Result<Self> {
        let work = engine.work().ok_or_else(|| error!(Usage, "this needs a work folder; pass --work"))?;
        std::fs::create_dir_all(work.join(name)).cannot("create", &work.join(name))?;
        let entries = blocks.map(|block| Entry { block, ..Entry::default() }.to_words()).collect();
        Self::new(work, CatalogueSpec { name: name.to_owned(), digest: 0, grid }, entries, engine.patience())
    }

    /// Opens what [`Self::share`] has stored.
    pub fn open(spec: &CatalogueSpec, assignment: &Assignment) -> Result<Self> {
        let mut catalogue = Self::new(&assignment.work, spec.clone(), Vec::new(), assignment.patience.clone())?;
        let path = catalogue.list_path();
        assignment.patience.wait_for(&path)?;
        let bytes = std::fs::read(&path).cannot("read", &path)?;
        if checksum(&bytes) != spec.digest {
            return Err(damaged());
        }
        catalogue.entries = bytemuck::pod_collect_to_vec(&bytes);
        Ok(catalogue)
    }

    fn new(work: &Path, spec: CatalogueSpec, entries: Vec<[u64; 5]>, patience: Patience) -> Result<Self> {
        let folder = work.join(&spec.name);
        let root = Node::local(&folder, &folder)?;
        Ok(Self { spec, folder, root, entries, patience, is_slow: is_network_folder(work) })
    }

    fn list_path(&self) -> PathBuf {
        self.folder.join(format!("list-{:016x}", self.spec.digest))
    }

    /// Brings the spec up to date, and stores the list for any workers.
    pub fn share(&mut self, engine: &Engine) -> Result<()> {
        let bytes = bytemuck::cast_slice(&self.entries);
        self.spec.digest = checksum(bytes);
        if engine.cluster.is_some() { write_whole(&self.list_path(), bytes) } else { Ok(()) }
    }

    /// As of the last [`Self::share`].
    pub fn spec(&self) -> CatalogueSpec {
        self.spec.clone()
    }

    pub fn digest(&self) -> u64 {
        self.spec.digest
    }

    pub fn grid(&self) -> &Grid {
        &self.spec.grid
    }

    pub fn needs(&self) -> Needs {
        Needs { per_task: 0, shared: size_of_val(&self.entries[..]) as u64, is_slow: self.is_slow }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().copied().map(Entry::from_words)
    }

    fn place(&self, block: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&block, |words| words[0]).ok()
    }

    pub fn find(&self, block: u64) -> Option<Entry> {
        self.place(block).map(|place| Entry::from_words(self.entries[place]))
    }

    pub fn update(&mut self, entry: Entry) -> Result<()> {
        let place = self.place(entry.block).ok_or_else(damaged)?;
        self.entries[place] = entry.to_words();
        Ok(())
    }

    fn file(&self, Entry { block, round, .. }: &Entry) -> Node {
        self.root.child(&format!("{}/{block}-{round}", block / BLOCKS_PER_FOLDER))
    }

    /// Stores the file of an entry, unless there are no bytes, and returns the entry that names it.
    pub fn store(&self, entry: Entry, bytes: &[u8]) -> Result<Entry> {
        if !bytes.is_empty() {
            // It is not synced: after a crash the checksum tells whether it survived.
            self.file(&entry).write(bytes)?;
        }
        Ok(Entry { file: StoredChunk::of(bytes), ..entry })
    }

    /// Whether an entry's file is as recorded.
    pub fn holds(&self, entry: &Entry) -> Result<bool> {
        entry.file.read(&self.file(entry), &mut Vec::new())
    }

    /// Replaces `bytes` by a block's latest file. Returns whether it has one.
    pub fn read(&self, block: u64, bytes: &mut Vec<u8>) -> Result<bool> {
        let Some(entry) = self.find(block).filter(|entry| entry.file.len > 0) else { return Ok(false) };
        entry.file.fetch(&self.file(&entry), &self.patience, bytes).map(|()| true)
    }

    /// The same where the file is a shell, of which only one side is decoded if that is given.
    pub fn read_shell<const N: usize>(&self, block: u64, side: Option<usize>, shell: &mut Shell<N>) -> Result<bool> {
        let mut bytes = Vec::new();
        let is_stored = self.read(block, &mut bytes)?;
        if is_stored {
            shell.decode(&bytes, self.grid().region(block).dims(), |other| side.is_none_or(|side| side == other))?;
        }
        Ok(is_stored)
    }

    /// Stores a shell as [`Self::store`] does bytes.
    pub fn store_shell<const N: usize>(&self, entry: Entry, shell: &Shell<N>) -> Result<Entry> {
        let mut bytes = Vec::new();
        shell.encode(&mut bytes);
        self.store(entry, &bytes)
    }
}
