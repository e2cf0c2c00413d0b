//! The files that make up a stack: one, or a folder of planes.

use super::axis::{Dimension, StackAxis};
use super::description::Stack;
use super::file::MOST_PAGES;
use super::numbering::{first_gap, natural_order, pieces};
use super::pattern::placeholder;
use super::suggestion::{self, dimension_before};
use crate::store::Node;
use segtools_base::{Result, bail, ensure};
use segtools_system::shell;

/// The last three are BigTIFF's.
const EXTENSIONS: [&str; 5] = [".tif", ".tiff", ".btf", ".tf2", ".tf8"];

/// Files in the C order of some axes. There is at least one.
#[derive(Default)]
pub(super) struct Series {
    pub axes: Vec<StackAxis>,
    pub nodes: Vec<Node>,
    pub channel_names: Vec<String>,
    /// The folder, if these are simply all the TIFF files in one.
    pub folder: Option<Node>,
}

impl Series {
    pub fn of_file(file: &Node) -> Self {
        Self { nodes: vec![file.clone()], ..Self::default() }
    }

    /// The TIFF files in a folder, or the one that a node names, if any.
    pub fn at(node: &Node) -> Result<Option<Self>> {
        let entries = match node.all_entries(MOST_PAGES) {
            Err(cause) if cause.is_denied() && is_file(node) => Vec::new(),
            other => other?,
        };
        let files = entries.into_iter().filter(|entry| !entry.is_folder);
        let mut names: Vec<String> = files.map(|file| file.name).filter(|name| is_tiff(name)).collect();
        if names.is_empty() {
            return Ok(is_tiff(node.name()).then(|| Self::of_file(node)));
        }
        names.sort_by_cached_key(|name| natural_order(name));
        let nodes = names.iter().map(|name| node.child(name)).collect();
        let axes = Vec::from_iter((names.len() > 1).then(|| StackAxis::new(Dimension::Z, names.len() as u64)));
        Ok(Some(Self { axes, nodes, channel_names: Vec::new(), folder: Some(node.clone()) }))
    }

    /// Whether the files come from a folder or a pattern.
    pub fn is_listed(&self) -> bool {
        self.folder.is_some() || !self.axes.is_empty()
    }

    /// Whether this is a folder of just these files.
    pub fn is_folder_of(&self, sorted_names: &[String]) -> bool {
        let mut names = self.names();
        names.sort_unstable();
        self.folder.is_some() && names == sorted_names
    }

    fn names(&self) -> Vec<&str> {
        self.nodes.iter().map(Node::name).collect()
    }

    /// How to say what the files run over, where that cannot be the dimensions that are `taken`.
    pub fn remedy(&self, taken: &[Dimension]) -> String {
        let free = Vec::from_iter(Dimension::STACKED.into_iter().filter(|dimension| !taken.contains(dimension)));
        if free.is_empty() {
            return "name one file at a time".to_owned();
        }
        if let Some(folder) = &self.folder
            && let Some(pattern) = suggestion::pattern(&self.names(), &free)
        {
            return format!("use a pattern such as {}", shell::quote(&folder.child(&pattern).to_string()));
        }
        let placeholders = Vec::from_iter(free.into_iter().map(placeholder)).join(" or ");
        format!("name the files by a pattern, with {placeholders} in place of each part that varies")
    }

    /// Checks that a folder's files, each a `stack`, look like planes along z with none left out. Returns warnings.
    pub fn check_names(&self, stack: &Stack) -> Result<Vec<String>> {
        let (Some(folder), [first, second, ..]) = (&self.folder, &self.names()[..]) else { return Ok(Vec::new()) };
        let split = Vec::from_iter(self.names().into_iter().map(pieces));
        let varies = |index: &usize| split.iter().any(|other| other.get(*index) != split[0].get(*index));
        let varying = Vec::from_iter((0..split[0].len()).filter(varies));
        if let [index] = varying[..] {
            check_numbering(folder, &split, index)?;
        }
        let in_file = Vec::from_iter(stack.axes.iter().map(|axis| axis.dimension).chain(stack.sample_dimension));
        let remedy = || self.remedy(&in_file);
        let example = format!("{first} and {second}");
        ensure!(
            stack.beyond_file.iter().all(|&dimension| dimension == Dimension::Z),
            Input,
            "the files in {folder} are of several channels or time points; {}",
            remedy()
        );
        let stands_for = |index: usize, dimension| dimension_before(&split[0][..index]) == Some(dimension);
        if varying.len() > 1 || split.iter().any(|name| name.len() != split[0].len()) {
            let is_repeated = |index: usize| split[1..].iter().any(|name| name.get(index) == split[0].get(index));
            let has_channels = varying.iter().any(|&index| stands_for(index, Dimension::Channel) && is_repeated(index));
            ensure!(
                !has_channels,
                Input,
                "{folder} holds several channels, as in {example}; {} to keep the channels apart",
                remedy()
            );
            return Ok(vec![format!(
                "the names in {folder} differ in more than a number, as {example} do, so a missing or stray plane goes \
                 unnoticed; they are stacked along z, unless you {}",
                remedy()
            )]);
        }
        let is_not_z = |&index: &usize| stands_for(index, Dimension::Channel) || stands_for(index, Dimension::Time);
        Ok(Vec::from_iter(varying.iter().any(is_not_z).then(|| {
            format!(
                "the names in {folder} look like those of channels or time points, as {example} do; they are stacked \
                 along z, unless you {}",
                remedy()
            )
        })))
    }
}

/// Whether a server shows a TIFF file here. One that cannot be listed denies access to whatever would lie below it.
fn is_file(node: &Node) -> bool {
    node.local_path().is_none() && is_tiff(node.name()) && node.is_visible()
}

pub(crate) fn is_tiff(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.starts_with('.') && EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

/// Checks that no number is left out in the one piece in which some sorted names differ.
fn check_numbering(folder: &Node, names: &[Vec<&str>], index: usize) -> Result<()> {
    let numbers: Vec<&str> = names.iter().map(|name| name.get(index).copied().unwrap_or_default()).collect();
    if let Some(number) = first_gap(&numbers) {
        let mut missing = names[0].clone();
        missing[index] = &number;
        bail!(Input, "the plane {} is missing; restore it, or rename the others", folder.child(&missing.concat()));
    }
    Ok(())
}
