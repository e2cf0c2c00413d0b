//! How a result gets to its place whole.
//!
//! It is written to a staging folder on its own file system, and renamed into place when it is complete. On an object
//! store it is written in its place, under a claim.

use super::{Kind, Output};
use crate::job::claim::{CLAIM_FILE, Claim};
use crate::job::{guards, registering, removal};
use segtools_base::encoding::checksum;
use segtools_base::{IoContext, Result};
use segtools_blockwise::{Engine, Resources, WorkFolder};
use segtools_system::files::{if_present, names_in, with_suffix};
use segtools_system::renaming::{can_rename, rename, rename_new};
use segtools_system::syncing;
use segtools_volume::array::Document;
use segtools_volume::store::Node;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

impl Output {
    pub(in crate::job) fn staging(
        &self,
        work: &mut WorkFolder,
        key: &str,
        is_own: bool,
        engine: &Engine,
    ) -> Result<Node> {
        let Some(path) = self.node.local_path() else { return self.stage_in_place(work, key, is_own, engine) };
        let mut holder = work.path().to_owned();
        let landing = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&path);
        if !can_rename(&holder, landing, &work.marker.id)? {
            holder = self.beside(".partial")?;
            if !holder.parent().is_some_and(|parent| can_rename(parent, landing, &work.marker.id).unwrap_or(false)) {
                holder = with_suffix(&path, ".partial");
            }
            work.annex(&holder)?;
        }
        self.staging_in(&holder.join("staging"), key, engine)
    }

    /// Its own place in a local folder that several outputs may share.
    pub(in crate::job) fn staging_in(&self, folder: &Path, key: &str, engine: &Engine) -> Result<Node> {
        let root = keyed_folder(folder, &format!("{:016x}", checksum(self.location().as_bytes())), key, engine)?;
        Ok(if self.is_file() { root.child("file") } else { root })
    }

    /// An object store cannot rename, so an image is written in its place, and opens only once its metadata is there.
    fn stage_in_place(&self, work: &WorkFolder, key: &str, is_own: bool, engine: &Engine) -> Result<Node> {
        self.take_claim(work)?;
        // Hours may have passed since the first check.
        let is_in_the_way = self.check_free(is_own)? && !is_own;
        let claim = self.claim();
        let Some(claim) = claim.as_ref() else { return Ok(self.node.clone()) };
        let node = claim.guard(&self.node);
        if !self.is_file() && (is_in_the_way || !claim.has_content(key)) {
            let _progress = engine.monitor.stage("replace", None);
            claim.begin_deleting(guards::levels_at(&node)?)?;
            Resources::pool(32)?.install(|| node.remove_contents(CLAIM_FILE))?;
            claim.set_content(key)?;
        }
        Ok(node)
    }

    fn claim(&self) -> MutexGuard<'_, Option<Claim>> {
        self.claim.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps other runs from an output on an object store, until it is registered.
    pub(in crate::job) fn take_claim(&self, work: &WorkFolder) -> Result<()> {
        if self.node.local_path().is_some() {
            return Ok(());
        }
        let file = match self.node.parent() {
            Some(folder) if self.is_file() => folder.child(&format!("{}.{CLAIM_FILE}", self.name())),
            _ => self.node.child(CLAIM_FILE),
        };
        *self.claim() = self.unless_optional(Claim::take(file, &self.node, work))?;
        Ok(())
    }

    /// A single file appears whole even without a claim, so the right to write that one key is enough for it.
    fn unless_optional<T>(&self, claiming: Result<T>) -> Result<Option<T>> {
        match claiming {
            Err(cause) if cause.is_denied() && self.is_file() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Makes sure that a complete output which is not to be published does not open. On an object store it would.
    pub(in crate::job) fn withdraw(&self, staged: &Node) -> Result<()> {
        match staged.local_path() {
            Some(_) => Ok(()),
            None if self.is_file() => staged.remove(),
            None => Document::FILES.iter().try_for_each(|name| staged.child(name).remove()),
        }
    }

    /// Moves an existing output beside the staged one, to be deleted with the work folder.
    pub(in crate::job) fn make_way(&self, staged: &Node, is_own: bool) -> Result<()> {
        let Some(path) = self.node.local_path() else { return Ok(()) };
        // Hours may have passed since the first check.
        if !self.check_free(is_own)? {
            return Ok(());
        }
        if self.is_file() {
            // A rename replaces a file. An earlier run's goes now, since the marker is about to forget it.
            return if is_own { self.node.remove() } else { Ok(()) };
        }
        if_present(rename(&path, &with_suffix(staged.to_string().as_ref(), "-replaced")))
            .map(drop)
            .cannot("replace", &path)
    }

    /// `is_repeated` says that an earlier run may have been killed while it did the same.
    pub(in crate::job) fn publish(&self, staged: &Node, is_repeated: bool) -> Result<()> {
        if let Some((path, staged)) = self.node.local_path().zip(staged.local_path()) {
            let parent = path.parent().unwrap_or(&path);
            syncing::path(&staged)?;
            fs::create_dir_all(parent).cannot("create", parent)?;
            let replaces_file = self.is_file() && self.overwrite && matches!(self.first_found.get(), Some(Some(_)));
            // No rename replaces a folder that holds anything.
            let renamed =
                if replaces_file || !self.is_file() { rename(&staged, &path) } else { rename_new(&staged, &path) };
            match renamed {
                Err(cause)
                    if matches!(cause.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty) =>
                {
                    return Err(self.written_meanwhile());
                }
                other => other.cannot("write", &path)?,
            }
            syncing::path(parent)?;
        }
        self.register(is_repeated)
    }

    /// Lists a published level in its image, and labels in their image's list.
    pub(in crate::job) fn register(&self, is_repeated: bool) -> Result<()> {
        if let Some(claim) = self.claim().take() {
            self.unless_optional(claim.release())?;
        }
        match (&self.kind, &self.labels_of) {
            (Kind::Level { image, dataset }, _) => registering::list_level(image, dataset, is_repeated),
            (_, Some(image)) => registering::list_labels(image, self.name(), self.is_listed, is_repeated),
            _ => Ok(()),
        }
    }
}

/// Makes the folder `NAME-KEY` in `parent`, and deletes those that were made for the name under other keys.
/// The name has no hyphen.
pub(in crate::job) fn keyed_folder(parent: &Path, name: &str, key: &str, engine: &Engine) -> Result<Node> {
    let root = parent.join(format!("{name}-{key}"));
    let is_outdated = |other: &&String| other.split_once('-').is_some_and(|(stem, rest)| stem == name && rest != key);
    for other in names_in(parent)?.iter().filter(is_outdated) {
        removal::delete_folder(&parent.join(other), engine)?;
    }
    fs::create_dir_all(&root).cannot("create", &root)?;
    Node::local(&root, &root)
}
