//! The work folder, and the marker that makes it one. `docs/work-folder.md` describes the format.

use crate::lease::{self, Lease};
use segtools_base::{IoContext, Result, ensure, error};
use segtools_system::files::{self, PARTIAL_SUFFIX, if_present, names_in};
use segtools_system::renaming::rename;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

/// The version of the folder's format.
const FORMAT: u64 = 1;

/// What a work folder says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker {
    format: u64,
    /// A random name for this folder's work.
    pub id: String,
    /// What is being done, as the operation describes it. Null until it has said so.
    pub job: Value,
    /// Set while results are being moved into place, so that a rerun can tell them from older ones.
    pub publishing: Value,
    /// Folders elsewhere that belong to this one. Each is marked with the same id.
    pub annexes: Vec<PathBuf>,
}

impl Marker {
    /// The marker's file name.
    pub const FILE: &str = "segtools-work.json";

    /// Reads a folder's marker, if it has one. Fails if that is damaged, or of a later format.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE);
        let Some(marker) = read_json::<Value>(&path)? else { return Ok(None) };
        let format = marker["format"].as_u64().unwrap_or(FORMAT);
        ensure!(format <= FORMAT, Refused, "{} has format {format}, from a newer segtools; use that", folder.display());
        let marker: Self = serde_json::from_value(marker).map_err(|cause| unreadable(&path, &cause))?;
        let is_sound = (marker.job.is_null() || marker.job.is_object())
            && marker.id.bytes().all(|digit| digit.is_ascii_hexdigit());
        if is_sound { Ok(Some(marker)) } else { Err(unreadable(&path, &"its job or id is malformed")) }
    }

    fn blank() -> Self {
        Self {
            format: FORMAT,
            id: files::random_name(),
            job: Value::Null,
            publishing: Value::Null,
            annexes: Vec::new(),
        }
    }
}

fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> segtools_base::Error {
    error!(Input, "{} is damaged ({cause}); run the command that made it with --restart", path.display())
}

/// Reads one of the folder's JSON files, if it exists.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = if_present(fs::read(path)).cannot("read", path)?;
    bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(|cause| unreadable(path, &cause))).transpose()
}

/// Writes one of the folder's JSON files.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text =
        serde_json::to_vec_pretty(value).map_err(|cause| error!(Usage, "cannot write {}: {cause}", path.display()))?;
    files::write_whole(path, &text)
}

/// Whether a name is one that a run leaves if it is killed before its folder is marked, or after it is unmarked.
pub(crate) fn is_leftover(name: &str) -> bool {
    name.starts_with(lease::PREFIX) || name.starts_with(Marker::FILE) && name.ends_with(PARTIAL_SUFFIX)
}

fn parked_marker(work: &Path) -> PathBuf {
    files::with_suffix(work, ".segtools-done")
}

/// A work folder that this run holds the lease on.
#[derive(Debug)]
pub struct WorkFolder {
    path: PathBuf,
    /// What the folder says about itself. [`Self::save`] stores changes.
    pub marker: Marker,
    pub(crate) lease: Lease,
}

impl WorkFolder {
    /// Whether a folder has a marker, damaged or not.
    pub fn is_marked(path: &Path) -> bool {
        path.join(Marker::FILE).symlink_metadata().is_ok_and(|marker| marker.is_file())
    }

    /// Whether a folder holds only what a run leaves that is killed just before marking it or after unmarking it.
    pub fn is_remnant(path: &Path) -> Result<bool> {
        let names = names_in(path)?;
        Ok(names.iter().all(|name| is_leftover(name))
            && (!names.is_empty() || path.extension().is_some_and(|end| end == "work")))
    }

    /// Whether a name in the folder is its marker or a lease.
    pub fn is_own_file(name: &str) -> bool {
        name == Marker::FILE || name.starts_with(lease::PREFIX)
    }

    /// Fails unless `path` is absent, empty or a work folder.
    pub fn check_usable(path: &Path) -> Result<()> {
        let Some(found) = if_present(path.symlink_metadata()).cannot("use", path)? else { return Ok(()) };
        let shown = path.display();
        ensure!(!found.is_symlink(), Refused, "the work folder {shown} is a link; pass the folder that it points to");
        ensure!(found.is_dir(), Refused, "the work folder {shown} is a file; pass another --work");
        ensure!(
            Self::is_marked(path) || names_in(path)?.iter().all(|name| is_leftover(name)),
            Refused,
            "{shown} holds other files, and is not a segtools work folder; pass an empty or new folder as --work"
        );
        Ok(())
    }

    /// Makes or opens a work folder, and takes its lease. With `forgiving`, a damaged marker counts as blank.
    pub fn claim(path: &Path, forgiving: bool) -> Result<Self> {
        Self::check_usable(path)?;
        fs::create_dir_all(path).cannot("create the work folder", path)?;
        let lease = Lease::take(path)?;
        let found = match Marker::read(path) {
            Err(cause) if forgiving && cause.kind() == segtools_base::ErrorKind::Input => None,
            other => other?,
        };
        let is_new = found.is_none();
        let folder = Self { path: path.to_owned(), marker: found.unwrap_or_else(Marker::blank), lease };
        if is_new { folder.save() } else { crate::cluster::stop_strays(&folder) }?;
        Ok(folder)
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stores the marker. Fails if another run has taken the folder over.
    pub fn save(&self) -> Result<()> {
        self.lease.check()?;
        write_json(&self.path.join(Marker::FILE), &self.marker)
    }

    /// Makes a folder elsewhere that is deleted with this one. Fails if other files, or another run's, are there.
    pub fn annex(&mut self, path: &Path) -> Result<()> {
        if !self.marker.annexes.iter().any(|known| known == path) {
            self.marker.annexes.push(path.to_owned());
            self.save()?;
        }
        let mut annex = Self::claim(path, true)?;
        if let Some(owner) = annex.marker.job["annex_of"].as_str().filter(|_| annex.marker.id != self.marker.id) {
            let holder = Self::holder(Path::new(owner)).ok().flatten().filter(|_| Path::new(owner) != self.path);
            ensure!(
                holder.is_none(),
                Refused,
                "{} is in use by the run in {owner}; wait for it to end",
                path.display()
            );
        }
        let is_free = annex.marker.job.is_null() || annex.marker.job["annex_of"].is_string();
        ensure!(is_free, Refused, "{} is another job's work folder; clean it up first", path.display());
        annex.marker.id = self.marker.id.clone();
        annex.marker.job = serde_json::json!({"annex_of": self.path});
        annex.save()
    }

    /// Removes a folder that holds only its marker by now, and whatever runs leave beside that.
    ///
    /// The marker goes last of all, and waits beside the folder meanwhile. A run killed before the folder is gone can
    /// therefore always be told from one that never was.
    pub fn remove_emptied(path: &Path) -> Result<()> {
        let parked = parked_marker(path);
        let is_parked = rename(&path.join(Marker::FILE), &parked).is_ok();
        let removed = crate::cleanup::delete_root(path, &[Marker::FILE]);
        if is_parked && removed.is_ok() {
            fs::remove_file(&parked).cannot("delete", &parked)?;
        }
        removed
    }

    /// Makes a work folder again of one whose removal was interrupted at its very end.
    pub fn restore_marker(path: &Path) -> Result<()> {
        let parked = parked_marker(path);
        if !read_json::<Marker>(&parked).is_ok_and(|marker| marker.is_some()) || Self::is_marked(path) {
            return Ok(());
        }
        Self::check_usable(path)?;
        fs::create_dir_all(path).cannot("create the work folder", path)?;
        rename(&parked, &path.join(Marker::FILE)).cannot("write in", path)
    }

    /// Describes the live run that holds a folder, if any.
    pub fn holder(path: &Path) -> Result<Option<String>> {
        Lease::holder(path)
    }
}
