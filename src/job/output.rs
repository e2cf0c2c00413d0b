//! Where a result goes, and how it gets there whole.
//!
//! A result is written to a staging folder on its own file system, and renamed into place when it is complete.

use super::{guards, removal};
use segtools_base::encoding::checksum;
use segtools_base::{IoContext, Result, bail, ensure};
use segtools_blockwise::{Engine, Resources, WorkFolder};
use segtools_system::files::{self, if_present, names_in, with_suffix};
use segtools_volume::array::{Document, Format};
use segtools_volume::image::ome::{Level, Multiscale};
use segtools_volume::store::{Access, Node, Span};
use segtools_volume::write::metadata::{drop_consolidated, edit_group, is_consolidated};
use segtools_volume::write::ome::VERSION_WITH_SYSTEMS;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

/// While an object store has this file under an output, the output is unfinished. It holds the key of the content.
const UNFINISHED_FILE: &str = "segtools-unfinished";

/// A file that holds an output's stamp, by which that very output is known later.
#[derive(Clone, Debug)]
pub(crate) struct Receipt(pub PathBuf);

impl Receipt {
    pub fn write(&self, stamp: Option<u64>) -> Result<()> {
        files::write_whole(&self.0, json!(stamp).to_string().as_bytes())
    }

    pub fn names(&self, output: &Output) -> Result<bool> {
        let Ok(noted) = fs::read(&self.0) else { return Ok(false) };
        Ok(noted == json!(output.stamp()?).to_string().as_bytes())
    }
}

#[derive(Clone)]
enum Kind {
    Image,
    /// A new level of an image, with its entry for `datasets`.
    Level {
        image: Box<Multiscale>,
        dataset: Value,
    },
    File,
    Stdout,
}

#[derive(Clone)]
pub(crate) struct Output {
    kind: Kind,
    node: Node,
    overwrite: bool,
    /// The image whose `labels/` this goes under.
    pub labels_of: Option<Multiscale>,
    /// Whether it is added to that image's list of labels.
    pub is_listed: bool,
}

impl Output {
    fn new(kind: Kind, node: Node, overwrite: bool) -> Self {
        Self { kind, node, overwrite, labels_of: None, is_listed: true }
    }

    /// An OME-Zarr image.
    pub fn image(path: &Path, overwrite: bool, access: &Access) -> Result<Self> {
        segtools_volume::foreign::check_output_name(path)?;
        let node = Node::writable(path, access)?;
        let parent = node.parent().filter(|parent| parent.name() == "labels");
        let labels_of =
            parent.and_then(|labels| labels.parent()).map(|image| Multiscale::at(&image)).transpose()?.flatten();
        if let Some(Level { image, number }) = Multiscale::holding(&node, &mut Vec::new())? {
            bail!(Refused, "the output {node} is level {number} of the image {}; write elsewhere", image.node);
        }
        let output = Self { labels_of, ..Self::new(Kind::Image, node, overwrite) };
        if let Some((array, _)) = output.enclosing().find(|(_, document)| document.array.is_some()) {
            bail!(Refused, "the output {} lies inside the array {array}; write elsewhere", output.node);
        }
        Ok(output)
    }

    /// A table or another single file; stdout for `-`.
    pub fn file(path: &Path, overwrite: bool, access: &Access) -> Result<Self> {
        if path == Path::new("-") {
            // The name only places the work folder. No later run can resume it, so it is a temporary one.
            let node = Node::at(&std::env::temp_dir().join(format!("segtools-{}", files::random_name())), access)?;
            return Ok(Self::new(Kind::Stdout, node, overwrite));
        }
        Ok(Self::new(Kind::File, Node::writable(path, access)?, overwrite))
    }

    pub fn node(&self) -> Option<&Node> {
        (!matches!(self.kind, Kind::Stdout)).then_some(&self.node)
    }

    /// A new level of an image, with its entry for the image's `datasets`.
    pub fn level(image: &Multiscale, path: &str, dataset: Value) -> Self {
        Self::new(Kind::Level { image: Box::new(image.clone()), dataset }, image.node.child(path), false)
    }

    pub fn is_level(&self) -> bool {
        matches!(self.kind, Kind::Level { .. })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Stdout)
    }

    pub fn name(&self) -> &str {
        self.node.name()
    }

    pub fn location(&self) -> String {
        self.node().map_or_else(|| "-".to_owned(), Node::to_string)
    }

    /// The Zarr version of the image whose `labels/` this goes under.
    pub fn image_format(&self) -> Option<u8> {
        self.labels_of.as_ref().map(zarr_format)
    }

    /// The local Zarr groups and arrays that this lies in, from the innermost.
    fn enclosing(&self) -> impl Iterator<Item = (Node, Document)> {
        let ancestors =
            std::iter::successors(self.node.parent().filter(|node| node.local_path().is_some()), Node::parent);
        ancestors.filter_map(|node| Some((node.clone(), Document::read(&node).ok()??)))
    }

    /// A group further up whose consolidated metadata does not know this image or level.
    pub(super) fn hidden_by(&self) -> Option<Node> {
        if self.is_file() {
            return None;
        }
        self.enclosing().map(|(group, _)| group).find(is_consolidated)
    }

    /// A path with a name of this output's own, outside any Zarr group, where other tools would trip over it.
    pub fn beside(&self, suffix: &str) -> Result<PathBuf> {
        let unique = format!("{}-{:08x}{suffix}", self.node.name(), checksum(self.location().as_bytes()) as u32);
        match (self.enclosing().last().and_then(|(group, _)| group.local_path()), self.node.local_path()) {
            (Some(group), _) => Ok(with_suffix(&group, &format!(".{unique}"))),
            (None, Some(path)) => Ok(with_suffix(&path, suffix)),
            (None, None) => guards::work_path(unique.as_ref()),
        }
    }

    /// The same for an image or plate that is changed in place.
    pub fn beside_node(node: &Node, suffix: &str) -> Result<PathBuf> {
        Self::new(Kind::Image, node.clone(), false).beside(suffix)
    }

    /// A number that tells this very result from any other, also after it is renamed.
    pub(super) fn stamp_at(&self, node: &Node) -> Result<Option<u64>> {
        match self.kind {
            Kind::File | Kind::Stdout => node.stamp(),
            Kind::Image | Kind::Level { .. } => {
                node.child("zarr.json").stamp()?.map_or_else(|| node.child(".zattrs").stamp(), |stamp| Ok(Some(stamp)))
            }
        }
    }

    pub fn stamp(&self) -> Result<Option<u64>> {
        self.stamp_at(&self.node)
    }

    /// Returns whether something is in the way, and fails if that may not be replaced. `is_own` says that an unfinished
    /// run put it there.
    pub fn check_free(&self, is_own: bool) -> Result<bool> {
        let exists = match self.node.local_path() {
            Some(path) => if_present(path.symlink_metadata()).cannot("write", &path)?.is_some(),
            None if self.is_file() => self.node.stamp()?.is_some(),
            None => !self.node.entries(1)?.is_empty() && self.node.child(UNFINISHED_FILE).stamp()?.is_none(),
        };
        if !exists {
            return Ok(false);
        }
        ensure!(is_own || !self.is_level(), Refused, "{} is in the way of a new level; move it away", self.node);
        ensure!(self.overwrite || is_own, Refused, "{} already exists; pass --overwrite to replace it", self.node);
        if !self.is_file() {
            return guards::check_replaceable(&self.node, "overwrite").map(|()| true);
        }
        ensure!(
            self.node.local_path().is_none_or(|path| path.is_file()),
            Refused,
            "refusing to overwrite {}: it is not a plain file",
            self.node
        );
        Ok(true)
    }

    pub(super) fn staging(&self, work: &mut WorkFolder, key: &str, is_own: bool, engine: &Engine) -> Result<Node> {
        let Some(path) = self.node.local_path() else {
            // Hours may have passed since the first check.
            self.check_free(is_own)?;
            return self.stage_in_place(key, engine);
        };
        let mut holder = work.path().to_owned();
        let landing = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&path);
        if !can_rename(&holder, landing, &work.marker.id)? {
            holder = self.beside(".partial")?;
            if !holder.parent().is_some_and(|parent| can_rename(parent, landing, &work.marker.id).unwrap_or(false)) {
                holder = with_suffix(&path, ".partial");
            }
            work.annex(&holder)?;
        }
        let root = keyed_folder(
            &holder.join("staging"),
            &format!("{:016x}", checksum(self.location().as_bytes())),
            key,
            engine,
        )?;
        Ok(if self.is_file() { root.child("file") } else { root })
    }

    /// An object store cannot rename, so an image is written in its place, and opens only once its metadata is there.
    fn stage_in_place(&self, key: &str, engine: &Engine) -> Result<Node> {
        let marker = self.node.child(UNFINISHED_FILE);
        let mut found = Vec::new();
        if !self.is_file() && (!marker.read(Span::Whole { limit: 1024 }, &mut found)? || found != key.as_bytes()) {
            let _progress = engine.monitor.stage("replace", None);
            marker.write(b"")?;
            Resources::pool(32)?.install(|| self.node.remove_contents(UNFINISHED_FILE))?;
            marker.write(key.as_bytes())?;
        }
        Ok(self.node.clone())
    }

    /// Moves an existing output beside the staged one, to be deleted with the work folder.
    pub(super) fn make_way(&self, staged: &Node, is_own: bool) -> Result<()> {
        let Some(path) = self.node.local_path() else { return Ok(()) };
        // Hours may have passed since the first check.
        self.check_free(is_own)?;
        if self.is_file() {
            // A rename replaces a file. An earlier run's goes now, since the marker is about to forget it.
            return if is_own { self.node.remove() } else { Ok(()) };
        }
        if_present(fs::rename(&path, with_suffix(staged.to_string().as_ref(), "-replaced")))
            .map(drop)
            .cannot("replace", &path)
    }

    /// `is_repeated` says that an earlier run may have been killed while it did the same.
    pub(super) fn publish(&self, staged: &Node, is_repeated: bool) -> Result<()> {
        if let Some((path, staged)) = self.node.local_path().zip(staged.local_path()) {
            let parent = path.parent().unwrap_or(&path);
            files::sync(&staged)?;
            fs::create_dir_all(parent).cannot("create", parent)?;
            fs::rename(&staged, &path).cannot("write", &path)?;
            files::sync(parent)?;
        }
        self.register(is_repeated)
    }

    /// Lists a published level in its image, and labels in their image's list.
    pub(super) fn register(&self, is_repeated: bool) -> Result<()> {
        if self.node.local_path().is_none() && !self.is_file() {
            self.node.child(UNFINISHED_FILE).remove()?;
        }
        let edit = |group: &Node, image: &Multiscale, change: &dyn Fn(&mut Value)| {
            if is_repeated {
                remove_unfinished_metadata(group)?;
                remove_unfinished_metadata(&image.node)?;
            }
            edit_group(group, zarr_format(image), change)
        };
        if let Kind::Level { image, dataset } = &self.kind {
            return edit(&image.node, image, &|ome| {
                if let Some(Value::Array(datasets)) = ome.pointer_mut("/multiscales/0/datasets") {
                    match datasets.iter_mut().find(|listed| listed["path"] == dataset["path"]) {
                        Some(redone) => *redone = dataset.clone(),
                        None => datasets.push(dataset.clone()),
                    }
                }
            });
        }
        let Some((image, labels)) = self.labels_of.as_ref().zip(self.node.parent()) else { return Ok(()) };
        drop_consolidated(&image.node)?;
        edit(&labels, image, &|ome| {
            let mut names = ome["labels"].as_array().cloned().unwrap_or_default();
            names.retain(|name| self.is_listed || name != self.node.name());
            if self.is_listed && !names.contains(&json!(self.node.name())) {
                names.push(json!(self.node.name()));
            }
            if image.own_system().is_some() && ome["labels"].is_null() {
                ome["version"] = VERSION_WITH_SYSTEMS.into();
            }
            ome["labels"] = names.into();
        })
    }
}

fn zarr_format(image: &Multiscale) -> u8 {
    if image.document.format == Format::Zarr2 { 2 } else { 3 }
}

/// Removes what a run left of a group's metadata when it was killed while writing that.
fn remove_unfinished_metadata(group: &Node) -> Result<()> {
    let Some(folder) = group.local_path() else { return Ok(()) };
    let is_unfinished = |name: &&String| {
        name.ends_with(files::PARTIAL_SUFFIX) && Document::FILES.iter().any(|file| name.starts_with(file))
    };
    names_in(&folder)?.iter().filter(is_unfinished).try_for_each(|name| group.child(name).remove())
}

/// Makes the folder `NAME-KEY` in `parent`, and deletes those that were made for the name under other keys.
/// The name has no hyphen.
pub(super) fn keyed_folder(parent: &Path, name: &str, key: &str, engine: &Engine) -> Result<Node> {
    let root = parent.join(format!("{name}-{key}"));
    let is_outdated = |other: &&String| other.split_once('-').is_some_and(|(stem, rest)| stem == name && rest != key);
    for other in names_in(parent)?.iter().filter(is_outdated) {
        removal::delete_folder(&parent.join(other), engine)?;
    }
    fs::create_dir_all(&root).cannot("create", &root)?;
    Node::local(&root, &root)
}

/// Whether a rename leads from one folder to another. Only trying tells, since mounts and quotas can forbid it.
/// The probe is named after the work folder's `id`, so that a rerun finds what a killed run left of it.
fn can_rename(from: &Path, to: &Path, id: &str) -> Result<bool> {
    let name = format!(".{id}{}", files::PARTIAL_SUFFIX);
    if from.parent() == Some(to) || from == to {
        return Ok(is_same_device(from, to));
    }
    let source = from.join(&name);
    let target = to.join(&name);
    fs::create_dir_all(&source).cannot("write in", from)?;
    let renamed = fs::rename(&source, &target);
    let _ = fs::remove_dir(if renamed.is_ok() { &target } else { &source });
    match renamed {
        Err(cause) if cause.kind() == std::io::ErrorKind::CrossesDevices => Ok(false),
        other => other.map(|()| true).cannot("write in", to),
    }
}

fn is_same_device(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    a.metadata().ok().map(|found| found.dev()) == b.metadata().ok().map(|found| found.dev())
}
