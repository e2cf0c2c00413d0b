//! What may be written, replaced or deleted.

use super::claim::CLAIM_FILE;
use super::output::Output;
use segtools_base::{ErrorKind, Result, bail, ensure};
use segtools_system::files::{PARTIAL_SUFFIX, is_system_litter, names_in};
use segtools_system::paths::{Url, absolute};
use segtools_volume::array::Document;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::store::Node;
use std::path::{Path, PathBuf};

/// Far more than an image has levels and files of its own.
const MOST_ENTRIES_OF_IMAGE: usize = 1000;

/// The absolute path of a work folder. A link as its last part is kept, so that it can be refused.
pub(crate) fn work_path(work: &Path) -> Result<PathBuf> {
    ensure!(Url::parse(work).is_none(), Usage, "the work folder {} must be a local path", work.display());
    match (work.parent().filter(|parent| !parent.as_os_str().is_empty()), work.file_name()) {
        (parent, Some(name)) => Ok(absolute(parent.unwrap_or(".".as_ref()))?.join(name)),
        (_, None) => absolute(work),
    }
}

/// Fails if the work folder, the inputs and the outputs overlap in a way that could lose data.
pub(crate) fn check_places(work: &Path, inputs: &[Node], outputs: &[Output]) -> Result<()> {
    let work = Node::on_disk(work)?;
    check_outputs(inputs, outputs)?;
    let outputs: Vec<&Node> = outputs.iter().filter_map(Output::node).collect();
    for (role, other) in
        inputs.iter().map(|input| ("input", input)).chain(outputs.iter().map(|&output| ("output", output)))
    {
        ensure!(!work.contains(other), Refused, "the work folder {work} holds the {role} {other}; pass another --work");
        ensure!(
            !other.contains(&work),
            Refused,
            "the work folder {work} lies in the {role} {other}; pass another --work"
        );
    }
    Ok(())
}

/// Fails if an output overlaps an input or another output.
pub(crate) fn check_outputs(inputs: &[Node], outputs: &[Output]) -> Result<()> {
    let outputs: Vec<&Node> = outputs.iter().filter(|output| !output.is_level()).filter_map(Output::node).collect();
    for (place, &output) in outputs.iter().enumerate() {
        for input in inputs {
            ensure!(
                !output.contains(input),
                Refused,
                "the output {output} is or contains the input {input}; write elsewhere"
            );
            let list = output.parent().filter(|parent| parent.name() == "labels");
            let is_labels = list.and_then(|list| list.parent()).is_some_and(|image| image.is_same(input));
            ensure!(
                !input.contains(output) || is_labels && Multiscale::at(input)?.is_some(),
                Refused,
                "the output {output} lies inside the input {input}; write beside it, or to labels/NAME of an image"
            );
        }
        for other in &outputs[..place] {
            let overlap = output.contains(other) || other.contains(output);
            ensure!(!overlap, Refused, "the outputs {output} and {other} overlap; write them side by side");
        }
    }
    Ok(())
}

/// Files that file managers and tools leave about, which nobody would miss.
fn is_litter(name: &str) -> bool {
    const OF_TOOLS: [&str; 6] = [".snakemake_timestamp", ".gitkeep", ".keep", "_SUCCESS", ".zmetadata", CLAIM_FILE];
    const BEGINNINGS: [&str; 2] = [".nfs", ".fuse_hidden"];
    const ENDINGS: [&str; 3] = [PARTIAL_SUFFIX, ":Zone.Identifier", "_$folder$"];
    is_system_litter(name)
        || OF_TOOLS.contains(&name)
        || BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Files that other writers leave beside an array's chunks.
fn is_writers_leftover(name: &str) -> bool {
    name.ends_with(".partial") || name.ends_with(".__lock")
}

/// Fails unless `node` is one array, or an image that holds nothing but its own levels. `verb` is for the message.
pub(crate) fn check_replaceable(node: &Node, verb: &str) -> Result<()> {
    let refuse = |reason: String| -> Result<()> {
        bail!(
            Refused,
            "refusing to {verb} {node}: {reason}. Only one array, or an image with just its own levels, can go"
        )
    };
    let document = match Document::read(node) {
        Err(cause) if cause.kind() != ErrorKind::Io => return refuse(cause.to_string()),
        other => other?,
    };
    let Some(document) = document else {
        let is_all_litter = |names: Vec<String>| names.iter().all(|name| is_litter(name));
        let is_empty_folder =
            node.local_path().is_some_and(|path| path.is_dir() && names_in(&path).is_ok_and(is_all_litter));
        return if is_empty_folder { Ok(()) } else { refuse("it is not a Zarr array or image".to_owned()) };
    };
    let Some(levels) = levels_in(node, &document)? else { return refuse("it is a group, but not an image".to_owned()) };
    match foreign_entry(node, "", &levels)? {
        Some(entry) => refuse(format!("it also holds {entry}")),
        None => Ok(()),
    }
}

/// The paths of an image's levels, or the empty one of an array. `None` for any other group.
fn levels_in(node: &Node, document: &Document) -> Result<Option<Vec<String>>> {
    if document.array.is_some() {
        return Ok(Some(vec![String::new()]));
    }
    Ok(Multiscale::parse(node, document)?.map(|image| image.levels))
}

/// The same for what lies at a node. There are none if its metadata is half deleted.
pub(super) fn levels_at(node: &Node) -> Result<Vec<String>> {
    match Document::read(node).and_then(|found| found.map_or(Ok(None), |document| levels_in(node, &document))) {
        Err(cause) if cause.kind() == ErrorKind::Io => Err(cause),
        other => Ok(other.ok().flatten().unwrap_or_default()),
    }
}

/// Fails unless an unfinished output holds nothing but what a run writes there, and these further `levels`.
pub(super) fn check_unfinished(node: &Node, mut levels: Vec<String>) -> Result<()> {
    levels.extend(levels_at(node)?);
    let folders = node.entries(MOST_ENTRIES_OF_IMAGE)?.into_iter().filter(|entry| entry.is_folder);
    levels.extend(folders.map(|folder| folder.name).filter(|name| name.parse::<u8>().is_ok()));
    if let Some(entry) = foreign_entry(node, "", &levels)? {
        bail!(Refused, "{node} is an unfinished output, but also holds {entry}; move that away, or write elsewhere");
    }
    Ok(())
}

/// Fails unless a plate, whole or unfinished, holds nothing but rows of wells of fields with just their own levels.
pub(super) fn check_only_fields(plate: &Node) -> Result<()> {
    let mut groups = vec![plate.clone()];
    let is_digit: fn(&u8) -> bool = u8::is_ascii_digit;
    for is_in_name in [u8::is_ascii_uppercase, is_digit, is_digit] {
        for group in std::mem::take(&mut groups) {
            for entry in group.entries(usize::MAX)? {
                let node = group.child(&entry.name);
                let is_group = entry.is_folder && entry.name.as_bytes().iter().all(is_in_name);
                let is_harmless = is_litter(&entry.name) || Document::FILES.contains(&entry.name.as_str());
                ensure!(
                    is_group || is_harmless,
                    Refused,
                    "refusing to overwrite {plate}: it also holds {node}; move that away"
                );
                groups.extend(is_group.then_some(node));
            }
        }
    }
    groups.iter().try_for_each(|field| match Multiscale::at(field)? {
        Some(_) => check_replaceable(field, "overwrite"),
        None => check_unfinished(field, Vec::new()),
    })
}

/// Something under `folder` that is not a part of one of the arrays at `levels`.
fn foreign_entry(root: &Node, folder: &str, levels: &[String]) -> Result<Option<String>> {
    let is_array = levels.iter().any(|level| level.trim_matches('/') == folder);
    ensure!(
        !is_array
            || folder.is_empty()
            || Document::read(&root.child(folder))?.is_none_or(|level| level.array.is_some()),
        Refused,
        "{} is a group, where {root} lists an array; move it away first",
        root.child(folder)
    );
    let mut entries = Vec::new();
    root.child(folder).list(|entry| {
        let is_chunks = entry.name.split('.').all(|part| part == "c" || part.parse::<u64>().is_ok());
        if !(is_array && (is_chunks || !entry.is_folder && is_writers_leftover(&entry.name))) {
            entries.push(entry);
        }
        true
    })?;
    for entry in
        entries.iter().filter(|entry| !is_litter(&entry.name) && !Document::FILES.contains(&entry.name.as_str()))
    {
        let path = if folder.is_empty() { entry.name.clone() } else { format!("{folder}/{}", entry.name) };
        let foreign = match is_array {
            // Deleting a link loses nothing.
            true => (!root.child(&path).local_path().is_some_and(|local| local.is_symlink())).then_some(path),
            false if levels.iter().any(|level| Path::new(level).starts_with(&path)) => {
                foreign_entry(root, &path, levels)?
            }
            false => Some(path),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}
