//! Bytes under keys: local folders, and whatever else can stand in for one.
//!
//! Only "not found" means that a key is absent. Every other failure is an error.

mod container;
#[cfg(test)]
mod damage_tests;
mod file;
mod file_system;
mod lent;
mod references;
mod remote;
mod span;
mod templates;
mod zip_archive;
mod zip_index;

use crate::array::Document;
use file_system::FileSystem;
use rayon::prelude::*;
use segtools_base::{Error, Result, ensure, error};
use segtools_system::identity;
use segtools_system::paths::{self, Url};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use file::OpenedFile;
pub use lent::KeyReader;
pub(crate) use remote::part_bytes;
pub use span::Span;

/// How to reach stores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// Send no credentials.
    pub anonymous: bool,
}

/// A number that changes when a value does: a digest of its size, and its time or ETag.
pub type Stamp = u64;

/// One entry of a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name in the folder.
    pub name: String,
    /// Whether it holds other entries.
    pub is_folder: bool,
    /// Its stamp, where listing gives that for free.
    pub stamp: Option<Stamp>,
}

/// What a listing is worth as evidence that other entries do not exist.
pub(crate) enum Listed {
    /// It has every entry, as far as they were wanted.
    Whole,
    /// This kind of store has no listings.
    Unsupported,
    /// It was denied, or may have been cut off.
    Incomplete(Error),
}

/// A value being written. It appears whole on [`Upload::commit`], or not at all.
pub trait Upload: Send {
    /// Says, before any is written, about how many bytes there can be.
    fn expect(&mut self, _bytes: u64) {}
    /// Appends bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Stores the value. Returns its file, if that still has to be synced to the disk.
    fn commit(self: Box<Self>) -> Result<Option<PathBuf>>;
}

/// Keys have `/` between their parts, and none at either end.
pub(crate) trait Store: Send + Sync {
    /// The path or URL of a key.
    fn locate(&self, key: &str) -> String;
    /// Replaces `into` by a part of a value. Returns whether the key exists.
    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool>;
    /// A value's stamp, if the key exists.
    fn stamp(&self, key: &str) -> Result<Option<Stamp>>;
    /// Visits a folder's entries while `visit` returns true.
    fn list(&self, key: &str, visit: &mut dyn FnMut(Entry) -> bool) -> Result<Listed>;
    /// Whether requests spend most of their time waiting.
    fn is_slow(&self, key: &str) -> bool;
    /// The local file or folder that holds a key.
    fn local_path(&self, key: &str) -> Option<PathBuf>;

    /// A value's length, if the key exists and the store can tell.
    fn size(&self, _key: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether reading a part of a value costs only that part.
    fn is_seekable(&self, _key: &str) -> bool {
        true
    }

    /// What the user should know about how the store was opened.
    fn warnings(&self) -> &[String] {
        &[]
    }

    fn as_remote(&self) -> Option<&remote::Remote> {
        None
    }

    fn is_lent(&self) -> bool {
        false
    }

    fn is_writable(&self) -> bool {
        false
    }

    /// Starts writing a value.
    fn create(&self, key: &str) -> Result<Box<dyn Upload>> {
        Err(read_only(self.locate(key)))
    }

    /// Likewise, where a reader may see half of it.
    fn create_in_place(&self, key: &str) -> Result<Box<dyn Upload>> {
        self.create(key)
    }

    /// Deletes a value, if the key exists.
    fn remove(&self, key: &str) -> Result<()> {
        Err(read_only(self.locate(key)))
    }
}

fn read_only(location: String) -> Error {
    error!(Usage, "{location} cannot be written; write to a folder, or to an s3:// or gs:// URL")
}

/// A key in a store: a file or a folder, which need not exist.
#[derive(Clone)]
pub struct Node {
    store: Arc<dyn Store>,
    key: String,
}

impl Node {
    /// The node at a path or URL.
    ///
    /// # Errors
    /// If it is malformed, or its store cannot be opened.
    pub fn at(location: &Path, access: &Access) -> Result<Self> {
        let node = Self::plain(location, access)?;
        for file in node.ancestors() {
            let Some(root) = file.open_container(access)? else { continue };
            let inside = &node.key[file.key.len()..];
            // Zipping a folder puts everything under that folder's name.
            if inside.is_empty()
                && let [only] = &root.entries(2)?[..]
                && only.is_folder
            {
                return Ok(root.child(&only.name));
            }
            return Ok(root.child(inside));
        }
        Ok(node)
    }

    /// The root of the store in this file, if it is a zip or a reference file.
    fn open_container(&self, access: &Access) -> Result<Option<Self>> {
        let name = self.name().to_lowercase();
        let is_zip = name.ends_with(".zip") || name.ends_with(".ozx");
        let is_reference_file = name.ends_with(".json") && !Document::FILES.contains(&self.name());
        if is_zip && self.is_file()? {
            zip_archive::open(self).map(Some)
        } else if is_reference_file && self.is_file()? {
            references::open(self, access).map(Some)
        } else {
            Ok(None)
        }
    }

    fn is_file(&self) -> Result<bool> {
        match self.local_path() {
            Some(path) => Ok(path.is_file()),
            None => Ok(self.stamp()?.is_some()),
        }
    }

    /// Whether the store shows this file. A store that fails to answer does not.
    pub(crate) fn is_visible(&self) -> bool {
        self.stamp().is_ok_and(|stamp| stamp.is_some())
    }

    /// The node at a path or URL that is to be written.
    ///
    /// # Errors
    /// If it is malformed, or its store cannot be written.
    pub fn writable(location: &Path, access: &Access) -> Result<Self> {
        let node = Self::at(location, access)?;
        if node.store.is_writable() { Ok(node) } else { Err(read_only(node.to_string())) }
    }

    /// The node at a path or URL, without looking into zips and reference files.
    fn plain(location: &Path, access: &Access) -> Result<Self> {
        match Url::parse(location) {
            Some(url) if url.scheme == "file" => Self::on_disk(&paths::absolute(&url.file_path())?),
            // Neuroglancer names a format before the place.
            Some(url) if url.scheme == "precomputed" => Self::plain(url.rest.as_ref(), access),
            Some(url) => remote::open(&url.scheme.to_lowercase(), url.rest, access),
            None => Self::on_disk(&paths::absolute(location)?),
        }
    }

    /// The node at an absolute path, with all the folders above it.
    ///
    /// # Errors
    /// If the path is not text.
    pub fn on_disk(path: &Path) -> Result<Self> {
        Self::local(paths::root_of(path), path)
    }

    /// The node at `path`, an absolute path at or below `root`. Writing makes missing folders, but never `root`.
    ///
    /// # Errors
    /// If the path is not text.
    pub fn local(root: &Path, path: &Path) -> Result<Self> {
        let not_text = || error!(Usage, "{} is not valid UTF-8; rename it", path.display());
        // The root is shown in messages, so it must be text as well.
        path.to_str().ok_or_else(not_text)?;
        let key = paths::key_of(root, path).ok_or_else(not_text)?;
        Ok(Self { store: Arc::new(FileSystem::new(root)), key })
    }

    /// The top of this node's store.
    fn store_root(self) -> Self {
        Self { store: self.store, key: String::new() }
    }

    /// The node at a relative path below this one.
    pub fn child(&self, path: &str) -> Self {
        let mut key = self.key.clone();
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if !key.is_empty() {
                key.push('/');
            }
            key.push_str(part);
        }
        Self { store: self.store.clone(), key }
    }

    /// The folder that holds this node.
    pub fn parent(&self) -> Option<Self> {
        let key = self.key.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned();
        (!self.key.is_empty()).then(|| Self { store: self.store.clone(), key })
    }

    /// This node, and then the folders above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// The last part of the key.
    pub fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    /// Whether `other` is this node or lies below it, under whatever name.
    pub fn contains(&self, other: &Self) -> bool {
        let [outer, inner] = [self, other].map(|node| PathBuf::from(node.to_string()));
        if outer.is_absolute() && inner.is_absolute() {
            identity::contains(&outer, &inner)
        } else {
            inner.starts_with(outer)
        }
    }

    /// Whether `other` is this node, under whatever name.
    pub fn is_same(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|node| PathBuf::from(node.to_string()));
        if own.is_absolute() && other.is_absolute() { identity::is_same(&own, &other) } else { own == other }
    }

    /// The path from `top` down to this node, with `/` between its parts, if its name begins with that of `top`.
    pub(crate) fn key_below(&self, top: &Self) -> Option<String> {
        paths::key_of(top.to_string().as_ref(), self.to_string().as_ref())
    }

    /// The local file or folder that holds this node.
    pub fn local_path(&self) -> Option<PathBuf> {
        self.store.local_path(&self.key)
    }

    /// Whether requests spend most of their time waiting.
    pub fn is_slow(&self) -> bool {
        self.store.is_slow(&self.key)
    }

    /// Whether reading a part of the file costs only that part.
    pub fn is_seekable(&self) -> bool {
        self.store.is_seekable(&self.key)
    }

    /// Replaces `into` by a part of the file. Returns whether the file exists.
    pub fn read(&self, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        self.store.read(&self.key, span, into)
    }

    /// The file's stamp, if it exists.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        self.store.stamp(&self.key)
    }

    /// Visits the folder's entries while `visit` returns true. Returns false if the store has no listings.
    ///
    /// # Errors
    /// If the listing fails, is denied, or may have been cut off.
    pub fn list(&self, mut visit: impl FnMut(Entry) -> bool) -> Result<bool> {
        match self.store.list(&self.key, &mut visit)? {
            Listed::Whole => Ok(true),
            Listed::Unsupported => Ok(false),
            Listed::Incomplete(cause) => Err(cause),
        }
    }

    /// The same for a caller that can do without a listing. Returns false, perhaps after some entries, unless it is
    /// whole.
    pub(crate) fn try_list(&self, mut visit: impl FnMut(Entry) -> bool) -> Result<bool> {
        Ok(matches!(self.store.list(&self.key, &mut visit)?, Listed::Whole))
    }

    /// Whether every look at it is a request to a server.
    pub(crate) fn is_remote(&self) -> bool {
        self.store.as_remote().is_some()
    }

    /// Whether it lies in a bucket of an object store.
    pub(crate) fn is_in_bucket(&self) -> bool {
        self.store.as_remote().is_some_and(remote::Remote::is_bucket)
    }

    /// As [`Self::try_list`], but in a bucket it gives the files in all folders below, with their paths as names.
    pub(crate) fn try_list_deep(&self, mut visit: impl FnMut(Entry) -> bool) -> Result<bool> {
        let Some(bucket) = self.store.as_remote().filter(|remote| remote.is_bucket()) else {
            return self.try_list(visit);
        };
        Ok(matches!(bucket.list_pages(&self.key, remote::Depth::Files, &mut visit)?, Listed::Whole))
    }

    /// What the user should know about how the store was opened.
    pub(crate) fn warnings(&self) -> &[String] {
        self.store.warnings()
    }

    /// The first `most` entries of the folder, sorted by name.
    pub fn entries(&self, most: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.list(|entry| {
            entries.push(entry);
            entries.len() < most
        })?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// All the folder's entries, sorted by name. More than `most` are an error.
    pub(crate) fn all_entries(&self, most: usize) -> Result<Vec<Entry>> {
        let entries = self.entries(most + 1)?;
        ensure!(entries.len() <= most, Input, "{self} has more than {most} entries; split it");
        Ok(entries)
    }

    /// Starts writing the file.
    pub fn create(&self) -> Result<Box<dyn Upload>> {
        self.store.create(&self.key)
    }

    /// Likewise, where a reader may see half of it.
    pub(crate) fn create_in_place(&self) -> Result<Box<dyn Upload>> {
        self.store.create_in_place(&self.key)
    }

    /// Writes the file whole. Returns its path, if that still has to be synced to the disk.
    pub fn write(&self, bytes: &[u8]) -> Result<Option<PathBuf>> {
        let mut upload = self.create()?;
        upload.write(bytes)?;
        upload.commit()
    }

    /// Deletes everything under a folder of an object store but the file `keep`. Its own files go first, since they
    /// are what makes it open.
    pub fn remove_contents(&self, keep: &str) -> Result<()> {
        let (folders, files): (Vec<_>, Vec<_>) =
            self.entries(usize::MAX)?.into_iter().partition(|entry| entry.is_folder);
        files.par_iter().filter(|file| file.name != keep).try_for_each(|file| self.child(&file.name).remove())?;
        folders.par_iter().try_for_each(|folder| self.child(&folder.name).remove_contents(""))
    }

    /// Deletes the file, if it exists.
    pub fn remove(&self) -> Result<()> {
        self.store.remove(&self.key)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.store.locate(&self.key))
    }
}
