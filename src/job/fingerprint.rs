//! Everything that a job reads, and how a change in it is noticed.
//!
//! A block's record has the stamp of the chunks that it read. That leaves two things: the inputs' metadata, whose
//! fingerprints the marker keeps, and a result that is published while its records are being deleted, for which the
//! marker keeps one stamp of all inputs. That stamp also shows a change during the run.

use crate::input::Arrays;
use crate::sources::aligned::Overlay;
use crate::sources::volume::{InputVolume, VolumeSource};
use crate::sources::voxels::InputSpec;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_system::paths::absolute;
use segtools_volume::Volume;
use segtools_volume::array::Format;
use segtools_volume::store::Node;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A checksum of all the metadata of one level of an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub path: String,
    pub level: usize,
    pub metadata: u64,
}

impl Fingerprint {
    pub fn is_of_same_array(&self, other: &Self) -> bool {
        self.path == other.path && self.level == other.level
    }
}

pub(super) enum Watched<'a> {
    First(Arc<VolumeSource<'a>>),
    Second(Arc<Overlay<'a>>),
}

pub(super) struct WatchedVolume<'a> {
    pub spec: InputSpec,
    pub held: Watched<'a>,
}

impl<'a> WatchedVolume<'a> {
    pub fn volume(&self) -> &Volume<'a> {
        match &self.held {
            Watched::First(source) => &source.volume,
            Watched::Second(overlay) => overlay.volume(),
        }
    }

    /// `None` for an array in memory.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        let metadata = self.volume().metadata_checksum();
        Some(Fingerprint { path: self.spec.path.clone()?, level: self.spec.selection.level, metadata })
    }

    /// Whether opening it again, as each worker does, gives something else.
    fn has_other_metadata(&self) -> bool {
        let volume = self.volume();
        // A TIFF's metadata lies in the same files as its voxels, which are stamped.
        if self.spec.path.is_none() || volume.layout.format == Format::Tiff {
            return false;
        }
        !InputVolume::reopen(&self.spec).is_ok_and(|now| now.volume.metadata_checksum() == volume.metadata_checksum())
    }
}

/// A table or a list, as it was named.
pub(super) struct ReadFile {
    pub path: PathBuf,
    pub is_of_pairs: bool,
}

#[derive(Default)]
pub(super) struct Inputs<'a> {
    pub volumes: Vec<WatchedVolume<'a>>,
    pub id_files: Vec<ReadFile>,
    /// The places that must not be written: images, the arrays in them, and files.
    pub protected: Vec<Node>,
}

impl<'a> Inputs<'a> {
    pub fn watch(&mut self, spec: InputSpec, held: Watched<'a>) {
        self.volumes.push(WatchedVolume { spec, held });
    }

    pub fn any_in_memory(&self) -> bool {
        self.volumes.iter().any(|watched| watched.spec.path.is_none())
    }

    pub fn any_slow(&self) -> bool {
        self.volumes.iter().any(|watched| watched.volume().is_slow())
    }

    /// The number of files that the volumes can have.
    pub fn most_files(&self) -> u64 {
        self.volumes.iter().map(|watched| watched.volume().most_files()).fold(0, u64::saturating_add)
    }

    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.volumes.iter().filter_map(WatchedVolume::fingerprint).collect()
    }

    /// A number that changes when any metadata, chunk or file does. `None` where that cannot be told, as for a pipe,
    /// or a store that allows no listing. What cannot be read fails later, if it is needed at all.
    pub fn stamp(&self) -> Option<u64> {
        self.stamp_with(Volume::whole_stamp)
    }

    /// Whether they are no longer what they were when they had a stamp.
    pub fn have_changed_since(&self, stamp: u64) -> bool {
        let (has_other_metadata, stamp_now) = rayon::join(
            || self.volumes.iter().any(WatchedVolume::has_other_metadata),
            || self.stamp_with(Volume::whole_stamp_now),
        );
        has_other_metadata || stamp_now != Some(stamp)
    }

    fn stamp_with(&self, of_chunks: impl Fn(&Volume<'a>) -> Result<Option<u64>>) -> Option<u64> {
        let metadata = self.fingerprints().into_iter().map(|fingerprint| Ok(Some(fingerprint.metadata)));
        let chunks = self.volumes.iter().map(|watched| of_chunks(watched.volume()));
        let files = self.id_files.iter().map(|file| stamp_of_file(&file.path));
        metadata.chain(chunks).chain(files).try_fold(0, |all, stamp| Some(mix([all, stamp.ok()??])))
    }
}

fn stamp_of_file(file: &Path) -> Result<Option<u64>> {
    if Arrays::number(file).is_some() {
        return Ok(None);
    }
    let file = absolute(file)?;
    if file.is_file() { Node::local(&file, &file)?.stamp() } else { Ok(None) }
}

#[cfg(test)]
mod tests {
    use super::stamp_of_file;

    #[test]
    fn a_file_of_ids_has_a_stamp_that_changes_with_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("ids.txt");
        let [before, after] = ["1", "1 2"].map(|ids| {
            std::fs::write(&file, ids).unwrap();
            stamp_of_file(&file).unwrap().unwrap()
        });
        assert_ne!(before, after);
    }
}
